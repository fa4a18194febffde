"""The `distance` scorer, on synthetic vectors and on real speech."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from pyframe._utils.serialization import dump_state
from pyframe.builtin.scorers.distance import DistanceScorer
from pyframe.corpora import read_corpus
from pyframe.estimators.metrics import compute_auc
from pyframe.language import ENGLISH
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin import PhoneSet, Segments, UsageError
from pyframe.plugin.registry import Registry
from pyframe.testing import check_plugin, make_segments
from pyframe.training.aligned_corpus import align_corpus

PHONE_SET = PhoneSet.load(ENGLISH)


def make_vector_segments(vectors, phone):
    index = np.arange(len(vectors))
    return Segments({"features": vectors.astype(np.float32)}, PHONE_SET, index, index + 1, phone, index, index)


def test_passes_the_plugin_checks():
    check_plugin("distance")


def test_scores_equal_the_formula():
    scorer, segments = DistanceScorer().fit(make_segments()), make_segments(seed=1)
    projected = (segments.pooled("features") - scorer.origin_) @ scorer.projection_.astype(float).T
    distances = cdist(projected, scorer.prototypes_.astype(float), "cosine")
    blocks = np.split(distances, np.cumsum(scorer.prototype_counts_)[:-1], axis=1)
    expected = np.column_stack([0.1 * logsumexp(-block / 0.1, axis=1) for block in blocks])
    scores = scorer.score_all_phones(segments)
    np.testing.assert_allclose(scores[:, 1:], expected, atol=1e-3)
    assert np.isneginf(scores[:, 0]).all()
    np.testing.assert_array_equal(scorer.score(segments), scores[np.arange(len(segments)), segments.phone])


def test_unseen_sound_is_far_from_every_phone():
    rng = np.random.default_rng(0)
    centres, phone = rng.normal(size=(len(PHONE_SET), 60)), np.repeat(np.arange(1, len(PHONE_SET)), 30)
    training, test = (make_vector_segments(rng.normal(centres[phone], 0.5), phone) for _ in range(2))
    scores = DistanceScorer().fit(training[phone > 5]).score_all_phones(test).max(axis=1)
    assert scores[phone <= 5].max() < scores[phone > 5].min()


def test_phone_without_examples_gets_those_of_the_nearest_attributes():
    segments = make_segments(phones=["S", "AA", "M"])
    scores = DistanceScorer().fit(segments).score_all_phones(segments)
    s, z = (PHONE_SET.names.index(name) for name in ("S", "Z"))
    assert scores[segments.phone == s, z].min() > scores[segments.phone != s, z].max()


@pytest.mark.parametrize("segment_count", [1, 2, 50])
def test_constant_features_give_finite_scores(segment_count):
    segments = make_vector_segments(np.ones((segment_count, 8)), np.arange(segment_count) % 3 + 1)
    assert np.isfinite(DistanceScorer().fit(segments).score(segments)).all()


def test_state_for_1024_features_is_under_one_megabyte():
    phone = np.repeat(np.arange(1, len(PHONE_SET)), 50)
    scorer = DistanceScorer().fit(make_vector_segments(np.random.default_rng(0).normal(size=(len(phone), 1024)), phone))
    assert (scorer.prototype_counts_ == scorer.prototypes).all() and len(dump_state(scorer)) < 1e6


@pytest.mark.parametrize("name", ["dimensions", "prototypes"])
def test_count_below_one_is_refused(name):
    with pytest.raises(UsageError, match=f"{name} must be at least 1"):
        DistanceScorer(**{name: 0})


def test_left_out_phones_of_real_speech_are_rejected_as_their_neighbours(corpora):
    by_speaker = {utterance.speaker: utterance for utterance in read_corpus(corpora / "LibriSpeech" / "train-clean-5")}
    utterances = [by_speaker[speaker] for speaker in sorted(by_speaker)[:12]]
    corpus = align_corpus(ModelCheckpoint.read(None), utterances, Registry())
    segments = corpus.segments[corpus.is_realized]
    pairs = [[PHONE_SET.names.index(name) for name in pair] for pair in (("F", "S"), ("M", "N"), ("K", "T"))]
    is_training = segments.utterance < 8
    scorer = DistanceScorer().fit(segments[is_training & ~np.isin(segments.phone, [unseen for unseen, _ in pairs])])
    aucs = []
    for unseen, neighbour in pairs:
        trials = segments[~is_training & np.isin(segments.phone, [unseen, neighbour])]
        scores = scorer.score(replace(trials, phone=np.full(len(trials), neighbour)))
        aucs.append(compute_auc(trials.phone == neighbour, scores))
    assert np.mean(aucs) > 0.9
