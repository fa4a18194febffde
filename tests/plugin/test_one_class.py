"""The vectors, the scaling and the migration of `OneClassScorer`. All data here is synthetic."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.fft import dct
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.svm import OneClassSVM

from pyframe._utils.serialization import dump_state, restore_state
from pyframe.builtin.scorers.densities import GaussianMixtureScorer, SupportVectorScorer
from pyframe.estimators.metrics import compute_auc
from pyframe.model.migrations import upgrade_scorer
from pyframe.plugin import EstimatorScorer, OneClassScorer, UsageError
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.registry import Registry
from pyframe.plugin.settings import create_plugin
from pyframe.testing import make_segments

TRAINING, TEST = make_segments(seed=0), make_segments(seed=1)


class Nearest(OneClassScorer):
    def fit_model(self, vectors):
        return vectors[:200]

    def score_model(self, model, vectors):
        return -cdist(vectors, model).min(axis=1)


@dataclass(kw_only=True)
class PhoneNearest(Nearest):
    stream: str = "phones"


@dataclass(kw_only=True)
class SegmentNearest(Nearest):
    vectors: str = "segments"
    logits: bool = False


class FeatureNearest(Nearest):
    stream = "features"

    def __init__(self):
        pass


def test_default_vectors_are_rotated_roots_of_softened_posteriors():
    vectors, segment_index = Nearest().extract_vectors(TEST)
    means = [TEST.streams["phones"][start:end].mean(axis=0) for start, end in zip(TEST.start, TEST.end, strict=True)]
    expected = dct(np.sqrt(softmax(0.5 * np.array(means), axis=1)), type=4, norm="ortho")
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    np.testing.assert_array_equal(segment_index, np.arange(len(TEST)))


@pytest.mark.parametrize(
    ("settings", "stream", "vector_kind"),
    [
        ({}, "phones", "posteriors"),
        ({"stream": "phones", "criterion": "f1", "most_vectors": 50}, "phones", "posteriors"),
        ({"stream": "sequence", "vectors": "posteriors"}, "sequence", "posteriors"),
        ({"stream": "attributes"}, "attributes", "frames"),
        ({"stream": "features"}, "features", "frames"),
        ({"logits": True}, "attributes", "frames"),
        ({"logits": False}, "attributes", "frames"),
        ({"pool": "share"}, "attributes", "frames"),
        ({"vectors": "segments"}, "attributes", "segments"),
        ({"posterior_scale": 0.0}, "attributes", "frames"),
    ],
)
def test_auto_settings_follow_the_explicit_ones(settings, stream, vector_kind):
    scorer = Nearest(**settings)
    assert (scorer.stream, scorer.input_streams, scorer.vector_kind) == (stream, [stream], vector_kind)


def test_features_are_standardized_and_posterior_vectors_are_not():
    phone = int(TRAINING.phone[0])
    standardized = Nearest(stream="features", most_vectors=200).fit(TRAINING).models_[phone]["model"]
    np.testing.assert_allclose(standardized.mean(axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(standardized.std(axis=0), 1, atol=0.02)
    np.testing.assert_allclose(np.linalg.norm(Nearest().fit(TRAINING).models_[phone]["model"], axis=1), 1, atol=1e-5)


def test_scores_do_not_depend_on_the_offset_and_unit_of_each_model():
    class Rescaled(Nearest):
        def score_model(self, model, vectors):
            return len(model) ** 2 * (3 + super().score_model(model, vectors))

    segments = replace(TEST, phone=np.arange(len(TEST)) % (len(TEST.phone_set) - 1) + 1)  # with unseen phones
    expected = Nearest().fit(TRAINING).score(segments)
    np.testing.assert_allclose(Rescaled().fit(TRAINING).score(segments), expected, atol=1e-4)


@pytest.mark.parametrize(
    "scorer",
    [SupportVectorScorer(), GaussianMixtureScorer(), GaussianMixtureScorer(floor=[1.0, 1e-3], components=[1])],
    ids=["ocsvm", "gmm", "gmm-with-floor-search"],
)
def test_built_in_scorer_ranks_a_phone_above_other_phones(scorer):
    substituted = replace(TEST, phone=np.roll(TEST.phone, 1))
    scorer.fit(TRAINING)
    scores = np.concatenate([scorer.score(TEST), scorer.score(substituted[substituted.phone != TEST.phone])])
    assert compute_auc(np.arange(len(scores)) < len(TEST), scores) > 0.99


def test_anti_phoneme_model_gets_logits_of_segments_and_the_grid_of_standardized_vectors():
    tables = {"feature": {"plugin": "mfcc"}, "detectors": {"phones": {}}, "scorers": {"gop": {}}}
    recipe = Recipe.from_dict(tables | {"anti_phonemes": {"ocsvm": {}}})
    scorer = recipe.create_plugin(ComponentId(Role.ANTI_PHONEME, "ocsvm"), Registry())
    expected = Nearest(stream="phones", vectors="segments", logits=True).extract_vectors(TEST)[0]
    np.testing.assert_array_equal(scorer.extract_vectors(TEST)[0], expected)
    assert len(scorer.grid()) == 15


def test_shahin_recipe_scores_attribute_posteriors_of_frames():
    scorer = Recipe.read("shahin2018", Registry()).create_plugin(ComponentId(Role.SCORER, "ocsvm"), Registry())
    np.testing.assert_allclose(scorer.extract_vectors(TEST)[0], np.exp(TEST.frames("attributes")), rtol=1e-6)


@pytest.mark.parametrize(
    ("plugin", "table", "settings_in_force"),
    [
        (Nearest, {}, {}),
        (Nearest, {"stream": "phones"}, {"stream": "phones"}),
        (PhoneNearest, {}, {"stream": "phones"}),
        (SegmentNearest, {}, {"vectors": "segments", "logits": False}),
        (FeatureNearest, {}, {"stream": "features"}),
        (Nearest(), {}, {}),
        (Nearest(stream="phones"), {}, {"stream": "phones"}),
    ],
    ids=["class", "recipe-stream", "own-stream", "own-vectors", "own-constructor", "object", "object-with-stream"],
)
def test_format_2_scorer_of_another_package_keeps_its_vectors(plugin, table, settings_in_force):
    released = Nearest(**{"stream": "attributes", "vectors": "frames", "logits": True} | settings_in_force)
    expected = released.fit(TRAINING).score(TEST)
    for fitted in released.models_.values():
        fitted["deviation"] = fitted.pop("std")
    recorded, state = upgrade_scorer({"plugin": "mine", **table}, dump_state(released), False, None)
    scorer, _ = create_plugin(Registry({"mine": plugin}).get_entry("scorer", "mine"), table, recorded)
    restore_state(scorer, state)
    np.testing.assert_array_equal(scorer.score(TEST), expected)


def test_estimator_gets_posterior_vectors():
    scorer = EstimatorScorer(OneClassSVM()).fit(TRAINING)
    assert scorer.models_[int(TRAINING.phone[0])]["model"].n_features_in_ == len(TRAINING.phone_set)
    own_scores = scorer.score(TRAINING)
    assert np.median(own_scores) == pytest.approx(0, abs=0.01)
    assert np.median(scorer.score(replace(TRAINING, phone=np.roll(TRAINING.phone, 1)))) == pytest.approx(-1, abs=0.05)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vectors": "phones"}, "unknown vectors"),
        ({"vectors": ["frames"]}, "unknown vectors"),
        ({"logits": "no"}, "logits must be true or false"),
        ({"posterior_scale": -1.0}, "posterior_scale must be"),
        ({"posterior_scale": float("nan")}, "posterior_scale must be"),
        ({"vectors": "posteriors", "posterior_scale": 0.0}, "posterior_scale must be"),
        ({"vectors": "posteriors", "stream": "features"}, "requires a detector's stream"),
    ],
)
def test_invalid_setting_is_named(settings, message):
    with pytest.raises(UsageError, match=message):
        Nearest(**settings).fit(TRAINING)
