"""Training the speaker feature and the diarizer."""

import json
from pathlib import Path

import numpy as np
import pytest

import pyframe
from pyframe.builtin.features import speaker_training
from pyframe.builtin.features.speaker import SpeakerEmbedding
from pyframe.builtin.features.speaker_input import FREQUENCIES
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.training import diarizer

ROOT = Path(__file__).parents[2]
STATES = "features/speaker", "diarizer"


def test_diarizer_is_added_to_a_model_and_its_speakers_are_recorded(corpora, tmp_path, monkeypatch):
    monkeypatch.setattr(diarizer, "MIN_SPEAKER_COUNT", 20)
    corpus = pyframe.read_corpus(f"{corpora}/an4:train")
    names = sorted({utterance.speaker for utterance in corpus})[:20]
    utterances = [utterance for utterance in corpus if utterance.speaker in names][::3]
    base = ROOT / "tests/models/format-2"
    (tmp_path / "small.toml").write_text("[features.speaker]\ndimension = 8\nwidth = 16\ndepth = 1\nepochs = 3\n")
    assert pyframe.load(base).assessor.diarizer is None
    pyframe.train(utterances, tmp_path / "model", model=base, recipe=tmp_path / "small.toml", diarizer=True, threads=1)
    between_variance = pyframe.load(tmp_path / "model").assessor.diarizer.between_variance_
    assert between_variance.shape == (8,) and (between_variance > 0).all()
    manifest = json.loads((tmp_path / "model/model.json").read_text())
    assert manifest["trained_on"]["scorer_speakers"]["AN4"] == names


def test_few_speakers_get_the_shipped_diarizer():
    model = pyframe.train(ROOT / "examples/corpus/manifest.jsonl", model=ROOT / "tests/models/format-2", diarizer=True)
    shipped_states = ModelCheckpoint.read(None).component_states
    assert all(model.checkpoint.component_states[path] == shipped_states[path] for path in STATES)


def test_untrained_speaker_feature_is_refused():
    with pytest.raises(pyframe.UsageError, match=r"trained last, from the table \[features.speaker\]"):
        SpeakerEmbedding().prepare()


@pytest.mark.parametrize(("formant_scale", "pitch_scale"), [(1.12, 1.0), (1.0, 1.2), (0.9, 0.85)])
def test_warp_scales_formants_and_harmonics_separately(formant_scale, pitch_scale):
    def make_log_spectrum(formant, pitch):
        return 4 * np.exp(-(((FREQUENCIES - formant) / (formant / 4)) ** 2)) + np.cos(2 * np.pi * FREQUENCIES / pitch)

    warped = make_log_spectrum(2500, 250) @ speaker_training._build_warp(formant_scale, pitch_scale)
    expected = make_log_spectrum(2500 * formant_scale, 250 * pitch_scale)
    below_6_khz = np.flatnonzero(FREQUENCIES < 6000)  # the source of a higher bin may lie past the Nyquist frequency
    np.testing.assert_allclose(warped[below_6_khz], expected[below_6_khz], atol=0.2)
