from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from pyframe_transformers import TransformersEncoder

import pyframe
from pyframe._utils.serialization import dump_state, restore_state
from pyframe.testing import check_plugin, make_audio

EXAMPLES = Path(__file__).parents[2] / "examples"
MODEL = "facebook/wav2vec2-base-960h"
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
#: Other families, with random weights: another stride, a filterbank as input, and an encoder that pads to 30 s.
FAMILIES = {
    "hubert": lambda: (
        transformers.HubertConfig(**SMALL, conv_dim=[16] * 7, conv_stride=[5, 2, 2, 2, 2, 2, 1]),
        transformers.Wav2Vec2FeatureExtractor(),
    ),
    "w2v-bert": lambda: (transformers.Wav2Vec2BertConfig(**SMALL), transformers.SeamlessM4TFeatureExtractor()),
    "whisper": lambda: (
        transformers.WhisperConfig(d_model=24, encoder_layers=2, decoder_layers=1, encoder_ffn_dim=32),
        transformers.WhisperFeatureExtractor(),
    ),
}


def save_random_encoder(family, directory):
    config, extractor = FAMILIES[family]()
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    extractor.save_pretrained(directory)
    return str(directory)


def prepare_encoder(*settings):
    feature = TransformersEncoder(*settings)
    feature.prepare()
    return feature


def test_wav2vec2_passes_checks():
    check_plugin("transformers", model=MODEL)


def test_frames_match_hidden_states():
    audio = make_audio()
    inputs = transformers.AutoProcessor.from_pretrained(MODEL)(audio=np.pad(audio, 40), sampling_rate=16000)
    network = transformers.Wav2Vec2ForCTC.from_pretrained(MODEL)
    with torch.no_grad():
        states = network(torch.tensor(np.array(inputs["input_values"])), output_hidden_states=True).hidden_states
    expected = np.hstack([torch.layer_norm(states[layer][0], (768,)) for layer in (3, 8)])
    np.testing.assert_allclose(prepare_encoder(MODEL, [3, 8]).extract(audio), expected, atol=0.01)


@pytest.mark.parametrize("family", FAMILIES)
def test_other_families_pass_checks_and_preserve_timing(family, tmp_path):
    torch.manual_seed(0)
    check_plugin(TransformersEncoder, model=save_random_encoder(family, tmp_path))
    feature, audio = prepare_encoder(str(tmp_path), [0]), make_audio(2)
    changed = audio.copy()
    changed[24000:24320] *= -0.1  # frame 75
    assert np.abs(feature.extract(audio) - feature.extract(changed)).sum(axis=1).argmax() in (74, 75, 76)


def test_other_weights_change_the_cache_key_and_bad_settings_are_named(tmp_path):
    first = prepare_encoder(save_random_encoder("hubert", tmp_path)).source
    assert (
        prepare_encoder(str(tmp_path)).source
        == first
        != prepare_encoder(save_random_encoder("hubert", tmp_path)).source
    )
    with pytest.raises(pyframe.ModelError, match="has layers 0 to 2"):
        prepare_encoder(str(tmp_path), [3])
    (tmp_path / "empty").mkdir()
    with pytest.raises(pyframe.ModelError, match="cannot load the encoder"):
        prepare_encoder(str(tmp_path / "empty"))


def test_restored_feature_refuses_other_weights(tmp_path):
    state = dump_state(prepare_encoder(save_random_encoder("hubert", tmp_path)))
    restore_state(restored := TransformersEncoder(str(tmp_path)), state)
    restored.prepare()
    save_random_encoder("hubert", tmp_path)
    with pytest.raises(pyframe.ModelError, match=r"model\.safetensors is not the encoder that the model was trained"):
        restored.prepare()


def test_hub_revision_is_recorded():
    assert len(prepare_encoder(MODEL).revision_) == 40


def test_trained_model_aligns_new_sentence(tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text('[feature]\nplugin = "transformers"\n[detectors.phones]\nwidth = 32\ndepth = 1\n[scorers.gop]\n')
    pyframe.train(EXAMPLES / "corpus", tmp_path / "model", recipe=recipe)
    trained, shipped = (
        [word.start for word in pyframe.load(model).align(EXAMPLES / "rabbit.wav", "the red rabbit runs fast").words]
        for model in (tmp_path / "model", None)
    )
    assert np.median(np.abs(np.subtract(trained, shipped))) < 0.08
