"""The components of the shahin2018 recipe, against reference implementations."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm

from pyframe._utils.errors import UsageError
from pyframe.builtin.detectors.shahin import AttributeBank
from pyframe.builtin.detectors.stacking import stack_frames
from pyframe.builtin.scorers.phone_loop import PhoneLoopScorer
from pyframe.language import ENGLISH, PhoneSet
from pyframe.plugin import AlignedFrames, Segments
from pyframe.plugin.components import MAIN_FEATURE, ComponentId, Role
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.registry import Registry

PHONES = PhoneSet.load(ENGLISH)


def create_from_recipe(role, name):
    registry = Registry()
    return Recipe.read("shahin2018", registry).create_plugin(ComponentId(role, name), registry)


def make_segments(stream, values, length, phone):
    end = np.cumsum(length)
    index = np.arange(len(end))
    return Segments({stream: np.float32(values)}, PHONES, end - length, end, np.array(phone), index, index % 8)


def test_stacked_input_has_the_papers_702_values():
    frames = create_from_recipe(*MAIN_FEATURE).extract(np.random.default_rng(0).normal(size=3200).astype(np.float32))
    inputs = stack_frames(frames, create_from_recipe(Role.DETECTOR, "attributes").context)
    assert inputs.shape == (12, 702)
    assert np.array_equal(inputs[3], np.concatenate(frames[3:12]))


def test_rare_attribute_is_trained_with_balanced_classes():
    rng = np.random.default_rng(0)
    labels = [(rng.random(500) < 0.05).astype(int) for _ in range(40)]
    frames = [np.float32(np.roll(label, 1)[:, None] * 2 + rng.normal(size=(500, 1))) for label in labels]
    phone_set = SimpleNamespace(attribute_names=("rare", "never"), attributes=np.array([[0, 0], [1, 0]], bool))
    bank = AttributeBank(depth=1, width=16, context=1, frames=40_000)
    bank.fit(AlignedFrames(frames, labels, np.arange(40), 1, phone_set)).prepare()
    rare, never = np.exp(np.concatenate(list(map(bank.predict, frames)))).T > 0.5
    truth = np.concatenate(labels) > 0
    # The next frame holds the evidence, two deviations apart. With equal priors, either error is 16%.
    assert [(~rare[truth]).mean(), rare[~truth].mean()] == pytest.approx([0.16, 0.16], abs=0.05)
    assert not never.any()


def test_a_network_without_layers_is_refused():
    with pytest.raises(UsageError, match="above 0"):
        AttributeBank(depth=0)


@given(st.integers(0, 99), st.sampled_from([0.0, 1.0, 9.0]), st.sampled_from([0.0, 1.0]))
def test_phone_loop_score_matches_brute_force(seed, switch, prior):
    rng = np.random.default_rng(seed)
    length, phone = rng.integers(1, 5, 6), rng.integers(1, 3, 6)
    batch = make_segments("phones", np.log(rng.dirichlet(np.ones(3), length.sum())), length, phone)
    posteriors = batch.streams["phones"]
    likelihoods, expected = posteriors - prior * np.log(np.exp(posteriors).mean(axis=0)), []
    for segment_likelihoods, label in zip(np.split(likelihoods, batch.end[:-1]), phone, strict=True):
        paths = product(range(3), repeat=len(segment_likelihoods))
        best = max(
            segment_likelihoods[range(len(segment_likelihoods)), path].sum() - switch * np.count_nonzero(np.diff(path))
            for path in paths
        )
        expected.append((segment_likelihoods[:, label].sum() - best) / len(segment_likelihoods))
    scorer = PhoneLoopScorer(switch=[switch], prior=[prior]).fit(batch)
    assert scorer.score(batch) == pytest.approx(expected, abs=1e-4)


def test_svm_score_is_the_inlier_fraction_of_frames():
    rng = np.random.default_rng(0)
    phone = rng.integers(1, 3, 200)
    attributes = np.clip(PHONES.attributes[np.repeat(phone, 5)] + rng.normal(0, 0.2, (1000, 26)), 0.01, 0.99)
    batch = make_segments("attributes", np.log(attributes), np.full(200, 5), phone)
    scorer = create_from_recipe(Role.SCORER, "ocsvm").fit(batch)
    assert {setting["kernel"] for setting in scorer.grid()} == {"linear", "sigmoid", "rbf"}
    assert len(scorer.grid()) <= scorer.budget
    fitted = scorer.models_[1]
    scaled = (attributes - fitted["mean"]) / fitted["std"]
    inside = svm.OneClassSVM(**fitted["settings"], tol=1e-6).fit(scaled[np.repeat(phone, 5) == 1]).predict(scaled) > 0
    batch.phone[:] = 1
    inlier_fraction = scorer.score(batch)
    assert (
        np.abs(inlier_fraction - inside.reshape(-1, 5).mean(axis=1)).mean() < 0.02
    )  # a support vector may fall either way
    assert ((inlier_fraction > 0.5) == (phone == 1)).mean() > 0.95
