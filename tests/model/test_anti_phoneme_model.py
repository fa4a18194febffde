"""Anti-phoneme models on a caller's own frames: synthetic ones, and MFCCs of TIMIT."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture

import pyframe
from pyframe import UsageError
from pyframe.builtin.features.spectra import Mfcc
from pyframe.estimators import OneClassSVM
from pyframe.plugin import Scorer


def make_constant_segments(seed):
    """Frames that stay near one of five vectors for a while, and the boundaries."""
    rng = np.random.default_rng(seed)
    lengths, sounds = rng.integers(5, 12, 60), np.cumsum(rng.integers(1, 5, 60)) % 5
    return np.repeat(3 * np.eye(5)[sounds], lengths, 0) + rng.normal(0, 0.3, (lengths.sum(), 5)), np.cumsum(
        [0, *lengths]
    )


class NegativeVarianceScorer(Scorer):
    """A third-party scorer without learned state."""

    def score(self, segments):
        assert not self.per_phone and not segments.phone.any()
        frames = segments.frames("features")
        return (segments.average(frames) ** 2 - segments.average(frames**2)).sum(axis=1)


class LengthScorer(Scorer):
    def __init__(self, weight):
        self.weight = weight

    def score(self, segments):
        return self.weight * segments.length


@pytest.mark.parametrize(
    "scorer",
    [
        "segment-sampling",
        "counter-example",
        "gmm",
        "ocsvm",
        GaussianMixture(5),
        OneClassSVM(),
        NegativeVarianceScorer(),
    ],
    ids=lambda scorer: scorer if isinstance(scorer, str) else type(scorer).__name__,
)
def test_standalone_model_fits_saves_and_loads_with_every_scorer_kind(scorer, tmp_path):
    fitted = pyframe.fit_anti_phoneme(*zip(*map(make_constant_segments, range(12)), strict=True), scorer)
    frames, boundaries = make_constant_segments(99)
    spans = np.r_[boundaries[:-1], boundaries[:-2]], np.r_[boundaries[1:], boundaries[2:]]
    actual = fitted.log_probability(frames, *spans)
    assert roc_auc_score(np.arange(119) < 60, actual) > 0.9
    fitted.save(tmp_path / "anti.safetensors")
    plugins = {} if isinstance(scorer, str) else {type(scorer).__name__: scorer}
    if plugins:
        with pytest.raises(pyframe.ModelError, match="pass one like it as plugins="):
            pyframe.AntiPhonemeModel.load(tmp_path / "anti.safetensors")
    loaded = pyframe.AntiPhonemeModel.load(tmp_path / "anti.safetensors", plugins)
    np.testing.assert_array_equal(loaded.log_probability(frames, *spans), actual)
    assert loaded.held_out_auc == fitted.held_out_auc > 0.9


def test_standalone_model_validates_frames_and_segments():
    frames, boundaries = make_constant_segments(0)
    for arguments, message in [
        (([frames], [boundaries]), "two recordings"),
        (([frames, frames * np.nan], [boundaries, boundaries]), "recording 1: the frames hold NaN"),
        (([frames, frames[:, :2]], [boundaries, boundaries]), r"shape \[frames, 5\]"),
        (([frames, frames], [boundaries, boundaries / 100]), "not seconds"),
        (([frames, frames[:9]], [boundaries, boundaries]), "not within 9 frames"),
        (([frames, frames], [boundaries, boundaries], "gop"), "needs the expected phone"),
    ]:
        with pytest.raises(UsageError, match=message):
            pyframe.fit_anti_phoneme(*arguments)


def list_real_and_joined_spans(spans):
    start, end = spans.T
    is_adjacent = end[:-1] == start[1:]
    return np.r_[start, start[:-1][is_adjacent]], np.r_[end, end[1:][is_adjacent]]


@pytest.fixture(scope="module")
def timit(corpora):
    """MFCCs and the labellers' phone spans of six speakers to fit on, their names, and the same of two to test on."""
    corpus = pyframe.read_corpus(corpora / "timit-sample")
    frames = [Mfcc(deltas=1).extract(pyframe.read_audio(utterance.audio)) for utterance in corpus]
    spans = [np.rint(100 * np.array([phone[1:] for phone in u.phone_times[1:-1]])).astype(int) for u in corpus]
    spans = [table[table[:, 1] > table[:, 0]] for table in spans]
    speakers = [utterance.speaker for utterance in corpus]
    assert not set(speakers[:60]) & set(speakers[60:])
    return frames[:60], spans[:60], speakers[:60], list(zip(frames[60:], spans[60:], strict=True))


@pytest.mark.parametrize(
    ("scorer", "min_auc"), [("segment-sampling", 0.88), ("counter-example", 0.78), ("gmm", 0.78), ("ocsvm", 0.78)]
)
def test_default_vectors_rank_real_phones_above_joined_ones_on_mfccs(timit, scorer, min_auc):
    frames, spans, speakers, test = timit
    fitted = pyframe.fit_anti_phoneme(frames, spans, scorer, speakers=speakers)
    scores = [fitted.log_probability(rows, *list_real_and_joined_spans(table)) for rows, table in test]
    labels = [np.arange(len(values)) < len(table) for values, (_, table) in zip(scores, test, strict=True)]
    auc = roc_auc_score(np.concatenate(labels), np.concatenate(scores))
    assert auc > min_auc and fitted.held_out_auc == pytest.approx(auc, abs=0.07)


def test_density_of_mean_mfccs_is_refused_as_no_better_than_chance(timit):
    frames, spans, speakers, _ = timit
    with pytest.raises(UsageError, match=r"'ocsvm' is no better than chance .* two joined phones: AUC 0\.[1-4]"):
        pyframe.fit_anti_phoneme(frames, spans, "ocsvm", speakers=speakers, vectors="segments", nu=[0.1], gamma=[0.01])


def test_segments_of_other_recordings_are_refused_although_their_durations_are_informative(timit):
    frames, spans, speakers, _ = timit
    unrelated = [np.resize(rows, original.shape) for rows, original in zip(frames[::-1], frames, strict=True)]
    with pytest.raises(UsageError, match="no better than chance at telling a phone from a shifted span"):
        pyframe.fit_anti_phoneme(unrelated, spans, "gmm", speakers=speakers, components=[1])


def test_scorer_of_duration_alone_is_accepted_and_a_constant_one_refused():
    recordings = list(zip(*map(make_constant_segments, range(4)), strict=True))
    assert pyframe.fit_anti_phoneme(*recordings, LengthScorer(-1)).held_out_auc > 0.9
    with pytest.raises(UsageError, match=r"no better than chance .* AUC 0\.50 on 60 held-out phones"):
        pyframe.fit_anti_phoneme(*recordings, LengthScorer(0))


@pytest.mark.parametrize("name", ["gop", "missing"])
def test_invalid_scorer_error_lists_only_anti_phoneme_models(name):
    with pytest.raises(UsageError) as caught:
        pyframe.fit_anti_phoneme([], [], name)
    listed = set(str(caught.value).rpartition(": ")[2].split(", "))
    assert {"segment-sampling", "counter-example", "gmm", "ocsvm"} <= listed and not {"gop", "default"} & listed


def test_loading_another_kind_of_file_names_it():
    with pytest.raises(pyframe.ModelError, match=r"cannot read README\.md as an anti-phoneme model"):
        pyframe.AntiPhonemeModel.load("README.md")
