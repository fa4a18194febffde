"""Fine-tuning, on a miniature Whisper model with random weights."""

import shutil

import numpy as np
import pytest

import pyframe
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.builtin import onnx_graph
from pyframe.builtin.features.tuned import TunedEncoder
from pyframe.frontend import compute_streams
from pyframe.plugin import UNLABELLED, AlignedAudio, UsageError

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

RECIPE = """
feature = {plugin = "tuned-encoder", model = "%s", layers = [2], epochs = 1, rate = 0.003}
detectors.phones = {width = 16, depth = 1}
scorers.gop = {}
anti_phonemes = {}
training = {variations = 0, teacher = "default"}
recognizer = {hidden = 8, epochs = 1, trials = 1}
"""


@pytest.fixture(autouse=True)
def isolate_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("PYFRAME_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def pretrained(tmp_path):
    torch.manual_seed(0)
    sizes = {"d_model": 32, "encoder_layers": 2, "encoder_attention_heads": 2, "encoder_ffn_dim": 64, "init_std": 0.1}
    config = transformers.WhisperConfig(decoder_layers=0, decoder_attention_heads=2, **sizes)
    transformers.WhisperModel(config).save_pretrained(tmp_path / "whisper")
    return tmp_path / "whisper"


@pytest.fixture(scope="module")
def data(shipped):
    """Two sentences, labelled by the shipped model, which is also the teacher."""
    recordings = [pyframe.read_audio(f"examples/{name}.wav") for name in ("rabbit", "sun")]
    chunks = [PreprocessedAudio.from_samples(samples).extract_chunk(0) for samples in recordings]
    whole = [PreprocessedAudio(chunk, np.arange(len(chunk) // 160), [0, len(chunk) // 160]) for chunk in chunks]
    teacher = [{"phones": compute_streams(shipped.frontend, audio)["phones"]} for audio in whole]
    labels = [streams["phones"].argmax(axis=1) for streams in teacher]
    samples = [chunk.reshape(-1, 160) for chunk in chunks]
    return AlignedAudio(samples, labels, shipped.language.phones, "examples", teacher.__getitem__)


def fit_encoder(pretrained, data, **settings):
    encoder = TunedEncoder(str(pretrained), **{"layers": [2], "rate": 0.003, "teacher_streams": ["phones"]} | settings)
    encoder.fit(data).prepare()
    return encoder


def compute_probe_error(encoder, data):
    """Return the squared error of the best linear map from the frames to the phones."""
    frames = np.vstack([encoder.extract(samples.ravel()) for samples in data.samples]).repeat(encoder.hop, axis=0)
    labels = np.concatenate(data.labels)
    targets = np.eye(len(data.phone_set))[labels]
    return np.square(frames @ np.linalg.lstsq(frames, targets)[0] - targets).sum()


@pytest.mark.parametrize("pool_after", [0, 1])
def test_exported_graph_matches_the_trained_network(pool_after, pretrained, data, monkeypatch):
    from pyframe.builtin.features.tuned_network import Encoder

    graph_class = onnx_graph.Graph
    monkeypatch.setattr(onnx_graph, "Graph", lambda **_: graph_class(quantised=False))
    encoder, audio = fit_encoder(pretrained, data, pool_after=pool_after), data.samples[0].ravel()
    mel = transformers.WhisperFeatureExtractor()(audio, sampling_rate=16000, padding=False, return_tensors="pt")
    weights = {name: torch.from_numpy(value) for name, value in encoder.weights_.items()}
    network, frames = Encoder(weights, [2], 2, pool_after).eval(), mel.input_features.mT
    expected = network(frames, torch.ones(frames.shape[:2], dtype=torch.bool))[0].detach().numpy()
    assert len(expected) == len(data.labels[0]) // encoder.hop
    np.testing.assert_allclose(encoder.extract(audio), expected, atol=0.02)


@pytest.mark.parametrize("source", ["labels", "teacher"])
def test_frames_learn_the_phones(source, pretrained, data):
    unlabelled = [np.full_like(labels, UNLABELLED) for labels in data.labels]
    labels, teacher = (data.labels, None) if source == "labels" else (unlabelled, data.predict_teacher)
    training_data = AlignedAudio(data.samples, labels, data.phone_set, source, teacher)
    before, after = (fit_encoder(pretrained, training_data, pool_after=0, epochs=epochs) for epochs in (1, 120))
    assert compute_probe_error(after, data) < 0.7 * compute_probe_error(before, data)


def test_stopped_run_resumes_with_the_same_result(pretrained, data, monkeypatch, tmp_path):
    from pyframe.builtin.features import tuned_training

    monkeypatch.setattr(tuned_training, "_MIN_STAGE_STEPS", 2)
    expected, stages = fit_encoder(pretrained, data, epochs=6).weights_, []
    monkeypatch.setenv("PYFRAME_CACHE", str(tmp_path / "empty"))

    def track_until_stopped(steps, *_):
        stages.append(list(steps))
        if len(stages) == 3:
            raise KeyboardInterrupt
        return steps

    monkeypatch.setattr(tuned_training, "track", track_until_stopped)
    with pytest.raises(KeyboardInterrupt):
        fit_encoder(pretrained, data, epochs=6)
    np.testing.assert_equal(fit_encoder(pretrained, data, epochs=6).weights_, expected)
    assert stages == [[0, 1], [2, 3], [4, 5], [4, 5]]


def test_missing_teacher_stream_is_named(pretrained, data):
    with pytest.raises(UsageError, match="the teacher has no stream words, only phones"):
        fit_encoder(pretrained, data, teacher_streams=["words"])


def test_saved_model_scores_without_the_pretrained_files(pretrained, tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text(RECIPE % pretrained.as_posix())
    trained = pyframe.train("examples/corpus", tmp_path / "model", recipe=recipe)
    expected = trained.score("examples/sun.wav", "sun")
    shutil.rmtree(pretrained)
    assert expected.words and pyframe.load(tmp_path / "model").score("examples/sun.wav", "sun") == expected
