from dataclasses import replace

import numpy as np
import pytest

from pyframe.plugin import Ratings, Segments
from pyframe.plugin.registry import OWN_PACKAGE, Registry
from pyframe.testing import check_plugin, make_frames, make_rated_utterances, make_segments, run_checks
from pyframe.testing.detector_checker import DetectorChecker
from pyframe.testing.feature_checker import FeatureChecker
from pyframe.testing.rater_checker import RaterChecker
from pyframe.testing.scorer_checker import ScorerChecker
from tests.testing.sample_plugins import (
    SCORER_SOURCE,
    CentroidDetector,
    CentroidScorer,
    ContextScorer,
    EnergyFeature,
    LinearRater,
    invoke_cli,
)

BUILT_IN = [entry for entry in Registry() if entry.package == OWN_PACKAGE]
#: Where a plugin has these settings, they shorten its training.
FAST_SETTINGS = {"width": 8, "depth": 1, "rate": 0.02, "frames": 5000, "most_vectors": 200}


@pytest.mark.parametrize("entry", BUILT_IN, ids=lambda entry: f"{entry.kind}-{entry.name}")
def test_built_in_passes_checks(entry):
    check_plugin(entry, **{name: value for name, value in FAST_SETTINGS.items() if hasattr(entry.factory, name)})


VALID_PLUGINS = {CentroidScorer: ScorerChecker, CentroidDetector: DetectorChecker, EnergyFeature: FeatureChecker}


def make_faulty_plugin(base, corrupt_output, initialize_state=None):
    """Subclass `base` to pass its output through `corrupt_output`, and to call `initialize_state` once."""
    method = VALID_PLUGINS[base].method_name

    def compute_faulty_output(self, argument):
        return corrupt_output(self, argument, getattr(base, method)(self, argument))

    def fit(self, data):
        initialize_state(self)
        return base.fit(self, data)

    hooks = {} if initialize_state is None else {"prepare": initialize_state} if base is EnergyFeature else {"fit": fit}
    return type("Faulty", (base,), {method: compute_faulty_output, **hooks})


def overwrite_input(self, argument, output):
    target = argument if isinstance(argument, np.ndarray) else argument.streams["attributes"]
    target += 1
    return output


def count_calls(self, argument, output):
    self.calls = getattr(self, "calls", 0) + 1
    return output - self.calls


def draw_unseeded_shift(self):
    self.shift_ = np.random.default_rng().uniform(0, 1e3)


FAULTS = [
    *[
        (base, "shapes", "gave the shape", make_faulty_plugin(base, lambda s, x, out: out[1:]))
        for base in VALID_PLUGINS
    ],
    *[
        (base, "finite", "NaN or infinity", make_faulty_plugin(base, lambda s, x, out: out * np.nan))
        for base in VALID_PLUGINS
    ],
    *[
        (base, "seed", "self.seed", make_faulty_plugin(base, lambda s, x, out: out - s.shift_, draw_unseeded_shift))
        for base in VALID_PLUGINS
    ],
    *[(base, "batch", "keep nothing in self", make_faulty_plugin(base, count_calls)) for base in VALID_PLUGINS],
    *[(base, "input", "work on a copy", make_faulty_plugin(base, overwrite_input)) for base in VALID_PLUGINS],
    *[
        (
            base,
            "saving",
            "underscore",
            make_faulty_plugin(base, lambda s, x, out: out - s.shift, lambda s: setattr(s, "shift", 1)),
        )
        for base in (CentroidScorer, CentroidDetector)
    ],
    (
        EnergyFeature,
        "saving",
        "cannot be saved",
        make_faulty_plugin(EnergyFeature, lambda s, x, out: out, lambda s: setattr(s, "f_", print)),
    ),
    (
        CentroidDetector,
        "finite",
        "return the log",
        make_faulty_plugin(CentroidDetector, lambda s, x, out: np.exp(out) + 0.1),
    ),
    (
        CentroidDetector,
        "direction",
        "order of names_",
        make_faulty_plugin(CentroidDetector, lambda s, x, out: out[:, ::-1]),
    ),
    (CentroidScorer, "direction", "return minus", make_faulty_plugin(CentroidScorer, lambda s, x, out: -out)),
    (
        CentroidScorer,
        "direction",
        "score like correct ones",
        make_faulty_plugin(CentroidScorer, lambda s, x, out: 0 * out),
    ),
    (
        CentroidScorer,
        "batch",
        "rest of the batch",
        make_faulty_plugin(CentroidScorer, lambda s, x, out: out - out.mean()),
    ),
    (
        CentroidScorer,
        "batch",
        "rest of the batch",
        make_faulty_plugin(CentroidScorer, lambda s, x, out: out + x.streams["features"].std()),
    ),
    *[
        (CentroidScorer, "context", "needs_context = True", make_faulty_plugin(CentroidScorer, corrupt_output))
        for corrupt_output in (
            lambda s, x, out: out + x.map_contexts(lambda context: context.stress),
            lambda s, x, out: out + x.phone_index,
            lambda s, x, out: out + bool(x.contexts),
        )
    ],
    (
        CentroidScorer,
        "rare_phones",
        "fall back",
        make_faulty_plugin(CentroidScorer, lambda s, x, out: out + np.zeros(35)[x.phone]),
    ),
    (
        CentroidScorer,
        "without_phone",
        "needs_phone = True",
        make_faulty_plugin(CentroidScorer, lambda s, x, out: out * (x.phone > 0)),
    ),
    (
        CentroidScorer,
        "shapes",
        "Did you mean 'phones'",
        make_faulty_plugin(CentroidScorer, lambda s, x, out: x.frames("phone")),
    ),
    (
        CentroidScorer,
        "shapes",
        "ZeroDivisionError in <lambda>, test_checks.py",
        make_faulty_plugin(CentroidScorer, lambda s, x, out: 1 / 0),
    ),
    (CentroidScorer, "shapes", "return self", type("Faulty", (CentroidScorer,), {"fit": lambda self, segments: None})),
]


@pytest.mark.parametrize("base", VALID_PLUGINS)
def test_valid_plugin_passes_and_every_check_has_a_fault_case(base):
    check_plugin(base)
    assert {check for kind, check, _, _ in FAULTS if kind is base} == set(VALID_PLUGINS[base].check_names)


@pytest.mark.parametrize(("base", "check", "advice", "plugin"), FAULTS)
def test_faulty_plugin_gets_advice(base, check, advice, plugin):
    assert advice in ({outcome.check: outcome.problem for outcome in run_checks(plugin)}[check] or "")


def test_synthetic_streams_match_labels():
    segments, data = make_segments(2), make_frames(2, hop=4)
    assert (segments.pooled("phones").argmax(axis=1) == segments.phone).all()
    assert [len(labels) for labels in data.labels] == [4 * len(frames) for frames in data.frames]


def test_check_exits_with_1_for_a_fault(tmp_path):
    (file := tmp_path / "mine.py").write_text(SCORER_SOURCE.replace("-segments", "segments"))
    checked = invoke_cli("plugins", "check", "Brief", "--plugin", file)
    assert checked.exit_code == 1 and "FAILED  direction: wrong segments score higher" in checked.stdout


def collect_problems(plugin, **settings):
    return {outcome.check: outcome.problem for outcome in run_checks(plugin, **settings) if outcome.problem}


class InvertedPromptScorer(ContextScorer):
    def score_context(self, context):
        return -super().score_context(context)


class PromptIgnoringScorer(ContextScorer):
    def score(self, segments):
        return segments.pooled("phones").max(axis=1)


class FirstPromptScorer(ContextScorer):
    """Assumes that a recording has one prompt in a batch."""

    def score(self, segments):
        by_utterance, scores = {}, np.empty(len(segments))
        for context, indices, phone_index in segments.group_by_context():
            values = by_utterance.setdefault(segments.utterance[indices[0]], self.score_context(context))
            scores[indices] = values[phone_index]
        return scores


class TableDependentScorer(ContextScorer):
    def score(self, segments):
        return super().score(segments) + len(segments.contexts)


class SliceDependentScorer(ContextScorer):
    def score(self, segments):
        scores = np.empty(len(segments))
        for context, indices, _ in segments.group_by_context():
            scores[indices] = self.score_context(context)[: len(indices)]
        return scores


@pytest.mark.parametrize(
    ("plugin", "check", "advice"),
    [
        (InvertedPromptScorer, "context", "it must fall"),
        (PromptIgnoringScorer, "context", "read the phones"),
        (FirstPromptScorer, "batch", "other contexts"),
        (TableDependentScorer, "batch", "rest of the batch"),
        (SliceDependentScorer, "batch", "rest of the batch"),
    ],
)
def test_faulty_context_scorer_gets_advice(plugin, check, advice):
    assert advice in collect_problems(plugin)[check]


def make_faulty_rater(corrupt_output=lambda self, utterance, ratings: ratings, update_state=lambda self, ratings: None):
    class FaultyRater(LinearRater):
        def fit(self, utterances, ratings):
            update_state(super().fit(utterances, ratings), ratings)
            return self

        def predict(self, utterance):
            return corrupt_output(self, utterance, super().predict(utterance))

    return FaultyRater


RATER_FAULTS = [
    ("shapes", "must return Ratings", make_faulty_rater(lambda s, u, r: r.phones)),
    ("shapes", "for phones", make_faulty_rater(lambda s, u, r: Ratings(r.phones[1:]))),
    ("shapes", "for words['total']", make_faulty_rater(lambda s, u, r: replace(r, words={"total": r.phones}))),
    ("shapes", "for utterance['total']", make_faulty_rater(lambda s, u, r: replace(r, utterance={"total": [1]}))),
    (
        "finite",
        "a skipped word",
        make_faulty_rater(lambda s, u, r: Ratings(np.where(u.context.alignment.is_realized, r.phones, np.nan))),
    ),
    ("direction", "not rated above", make_faulty_rater(lambda s, u, r: Ratings(2 - r.phones))),
    (
        "missing_targets",
        "out of the loss",
        make_faulty_rater(update_state=lambda s, ratings: setattr(s, "slope_", np.mean([r.phones for r in ratings]))),
    ),
    ("missing_targets", "KeyError", make_faulty_rater(update_state=lambda s, all: [r.words["total"] for r in all])),
    ("lengths", "phone_count=1:", make_faulty_rater(lambda s, u, r: Ratings(r.phones.squeeze()))),
    ("lengths", "in windows", make_faulty_rater(lambda s, u, r: Ratings(r.phones[:512]))),
    (
        "seed",
        "self.seed",
        make_faulty_rater(lambda s, u, r: Ratings(r.phones + s.shift_), lambda s, _: draw_unseeded_shift(s)),
    ),
    ("batch", "keep nothing in self", make_faulty_rater(lambda s, u, r: Ratings(count_calls(s, u, r.phones)))),
    ("input", "work on a copy", make_faulty_rater(lambda s, u, r: overwrite_input(s, u.scores, r))),
    (
        "saving",
        "underscore",
        make_faulty_rater(lambda s, u, r: Ratings(r.phones + s.shift), lambda s, _: setattr(s, "shift", 1)),
    ),
]


def test_valid_context_scorer_and_rater_pass_and_every_rater_check_has_a_fault_case():
    check_plugin(ContextScorer)
    check_plugin(LinearRater)
    assert {check for check, _, _ in RATER_FAULTS} == set(RaterChecker.check_names)


@pytest.mark.parametrize(("check", "advice", "plugin"), RATER_FAULTS)
def test_faulty_rater_gets_advice(check, advice, plugin):
    assert advice in collect_problems(plugin)[check]


def test_declared_streams_exist_with_their_kinds():
    class MultiStreamScorer(CentroidScorer):
        input_streams = ("mfcc", "pitch", "stacked-phones")

        def score(self, segments):
            kinds = [segments.get_stream_kind(name) for name in self.input_streams]
            assert kinds == ["features", "features", "log_posteriors"]
            assert segments.frames("pitch").max() > 0 >= segments.frames("stacked-phones").max()
            return super().score(segments)

    check_plugin(MultiStreamScorer)
    check_plugin("gmm", stream="mfcc", most_vectors=200)
    check_plugin(CentroidDetector, stream="mfcc")


def test_synthetic_contexts_match_segments():
    segments = make_segments(2)
    for context, indices, phone_index in segments.group_by_context():
        own = Segments.from_context(context)
        np.testing.assert_array_equal(own.phone[phone_index], segments.phone[indices])
        np.testing.assert_array_equal(own.frames("features"), segments[indices].frames("features"))
        best_path = context.streams["sequence"][::2].argmax(axis=1)
        np.testing.assert_array_equal(best_path[best_path > 0], context.phone)
        np.testing.assert_array_equal(context.stress >= 0, context.phone_set.is_vowel[context.phone])
        assert context.syllable_index[-1] + 1 >= len(context.words) == 5
    (utterance,), (ratings,) = make_rated_utterances(1, seed=4, phone_count=200)
    is_recognized = utterance.segments.pooled("phones").argmax(axis=1) == utterance.context.phone
    np.testing.assert_array_equal(2 * is_recognized, ratings.phones)
