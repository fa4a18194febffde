import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import pearsonr
from sklearn.metrics import f1_score, precision_recall_fscore_support, recall_score, roc_auc_score, roc_curve

from pyframe.comparison.intervals import Estimate, Resampling, require_support
from pyframe.estimators import metrics

labelled_scores = st.lists(st.tuples(st.booleans(), st.integers(0, 8)), max_size=40).map(
    lambda pairs: tuple(map(np.array, zip(*pairs, (True, 5), (False, 3), strict=True)))
)


@given(labelled_scores)
def test_metrics_agree_with_scikit_learn(data):
    correct, scores = data
    accepted = scores > 4
    assert metrics.compute_false_rejection_rate(correct, accepted) == pytest.approx(1 - recall_score(correct, accepted))
    assert metrics.compute_false_acceptance_rate(correct, accepted) == pytest.approx(
        1 - recall_score(~correct, ~accepted)
    )
    assert metrics.compute_f1(correct, accepted) == pytest.approx(f1_score(correct, accepted))
    assert metrics.compute_auc(correct, scores) == pytest.approx(roc_auc_score(correct, scores))
    assert metrics.compute_pcc(correct, scores + 1e9) == pytest.approx(pearsonr(correct * 1.0, scores)[0], abs=1e-9)


@given(labelled_scores)
def test_eer_is_where_the_roc_curve_crosses_the_diagonal(data):
    fa, true_acceptance, _ = roc_curve(*data, drop_intermediate=False)
    steps = np.arange(len(fa))
    crossing = brentq(lambda step: np.interp(step, steps, fa + true_acceptance - 1), 0, steps[-1])
    assert metrics.compute_eer(*data) == pytest.approx(np.interp(crossing, steps, fa), abs=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("correct", [[], [True, True], [False, False]])
def test_metrics_of_a_single_class_are_nan(correct):
    scores = [0.1, 0.7][: len(correct)]
    assert np.isnan(
        [
            metric(correct, scores)
            for metric in (metrics.compute_eer, metrics.compute_auc, metrics.compute_pcc, metrics.compute_f1)
        ]
    ).all()


def test_intervals_cover_the_truth_when_speakers_differ():
    rng, covered = np.random.default_rng(0), 0
    speaker = np.repeat(np.arange(40), 50)
    for seed in range(200):
        errors = rng.random(len(speaker)) < rng.uniform(0, 0.4, 40)[speaker]
        counts = Resampling(40, seed).compute_histograms(speaker, errors, 2)
        estimate = Estimate.from_draws(counts[:, 1] / counts.sum(axis=1))
        assert estimate.value == pytest.approx(errors.mean())
        covered += estimate.low <= 0.2 <= estimate.high
    assert 180 <= covered <= 198  # resampling phones would cover about 120


@pytest.mark.parametrize(("speaker_count", "has_interval"), [(1, False), (5, False), (6, True)])
def test_an_interval_needs_six_speakers(speaker_count, has_interval):
    sums = Resampling(speaker_count, 0).compute_sums(
        np.arange(speaker_count).repeat(2), np.ones((2 * speaker_count, 1))
    )
    estimate = Estimate.from_draws(sums[:, 0])
    assert estimate.value == 2 * speaker_count and np.isfinite([estimate.low, estimate.high]).all() == has_interval


@pytest.mark.parametrize(
    ("wrong_speakers", "has_interval"),
    [(np.arange(9), False), (np.arange(5).repeat(20), False), (np.arange(10) % 6, True), (np.arange(0), False)],
)
def test_an_interval_needs_ten_trials_from_six_speakers_in_each_class(wrong_speakers, has_interval):
    estimate = Estimate.from_draws(require_support(np.linspace(0.5, 1, 101), np.arange(100), wrong_speakers))
    assert estimate.value == 0.5 and np.isfinite(estimate.low) == has_interval


@given(labelled_scores)
def test_detection_metrics_agree_with_scikit_learn(data):
    is_wrong, is_rejected = ~data[0], data[1] < 5
    counts = (np.sum(mask) for mask in (is_wrong & is_rejected, ~is_wrong & is_rejected, is_wrong & ~is_rejected))
    expected = precision_recall_fscore_support(is_wrong, is_rejected, average="binary")[:3]
    assert metrics.compute_detection_from_counts(*counts) == pytest.approx(expected)
