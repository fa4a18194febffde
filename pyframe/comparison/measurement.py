"""The metrics of one system with one seed, on a population and on each of its bootstrap resamples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyframe._utils.cache import digest
from pyframe._utils.serialization import load_or_compute
from pyframe.comparison.diagnosis import COUNT_NAMES
from pyframe.comparison.groups import Population
from pyframe.comparison.intervals import Estimate, Resampling, require_support
from pyframe.comparison.outcomes import Outcome
from pyframe.comparison.table import SD_SUFFIX
from pyframe.estimators import metrics
from pyframe.records.ratings import MAX_PHONE_RATING

#: In the resamples, scores are sorted into at most this many bins, which moves an AUC by about its inverse square.
#: The metric itself is exact.
_BIN_COUNT, _PHONE_BIN_COUNT = 1024, 128


#: For each metric, shape `(1 + resample_count,)`. A count is a plain integer.
type Draws = dict[str, Any]


def summarize_seeds(draws_by_seed: Sequence[Draws], is_difference: bool = False) -> dict[str, Any]:
    """Turn draws into the cells of a row.

    Args:
        draws_by_seed: The same metrics for each seed.
        is_difference: Whether they are differences. Otherwise an interval of no width, which the bootstrap gives for
            a rate of 0 however few the trials, is left out.

    Returns:
        The `Estimate` of each metric's mean, with its standard deviation if there are several seeds, and the first
        seed's counts.
    """
    cells: dict[str, Any] = {}
    for name, first in draws_by_seed[0].items():
        if not isinstance(first, np.ndarray):
            cells[name] = first
            continue
        stacked = np.array([draws[name] for draws in draws_by_seed])
        estimate = Estimate.from_draws(stacked.mean(axis=0))
        is_degenerate = estimate.low == estimate.high and not is_difference
        cells[name] = Estimate(estimate.value, np.nan, np.nan) if is_degenerate else estimate
        if len(stacked) > 1:
            cells[name + SD_SUFFIX] = round(float(stacked[:, 0].std(ddof=1)), 6)
    return cells


def measure_protocol(outcome: Outcome, protocol: str, population: Population) -> Draws:
    """Return the counts and the verification metrics, calibrated and raw, of `outcome` in `protocol`."""

    def compute_draws() -> Draws:
        indices = _select_trials(outcome, protocol, population)
        draws = _measure_trials(outcome, protocol, population, indices, _BIN_COUNT)
        raw_draws = _measure_scores(outcome, outcome.output.raw_score, protocol, population, indices, _BIN_COUNT)
        return draws | {f"raw_{name}": values for name, values in raw_draws.items()}

    draws: Draws = load_or_compute(digest(outcome.key, protocol, population.key), compute_draws)
    return draws


def measure_phones(outcomes: Sequence[Outcome], protocol: str, population: Population) -> dict[str, dict[str, Any]]:
    """Return for each expected phone the cells of one system's `outcomes` in `protocol`, over `population`."""

    def compute_cells() -> dict[str, dict[str, Any]]:
        draws_by_phone: dict[str, list[Draws]] = {}
        for outcome in outcomes:
            indices = _select_trials(outcome, protocol, population)
            phone_names = outcome.labels.phone_name[indices]
            for name in np.unique(phone_names).tolist():
                draws = _measure_trials(outcome, protocol, population, indices[phone_names == name], _PHONE_BIN_COUNT)
                draws_by_phone.setdefault(name, []).append(draws)
        complete = {name: draws for name, draws in draws_by_phone.items() if len(draws) == len(outcomes)}
        summaries = {name: summarize_seeds(draws) for name, draws in complete.items()}
        return {
            name: {column: list(cell) if isinstance(cell, Estimate) else cell for column, cell in cells.items()}
            for name, cells in summaries.items()
        }

    key = digest("phones", [outcome.key for outcome in outcomes], protocol, population.key)
    return {
        name: {column: Estimate(*cell) if isinstance(cell, list) else cell for column, cell in cells.items()}
        for name, cells in load_or_compute(key, compute_cells).items()
    }


def measure_diagnosis(outcome: Outcome, protocol: str, population: Population) -> Draws:
    """Return the detection and diagnosis metrics of `outcome` in `protocol`, over `population`.

    In a protocol without `diagnosis_counts`, nobody said what a wrong phone was, so only detection is measured.
    """
    rows = outcome.output.diagnosis_counts.get(protocol)
    if rows is None:
        labels = outcome.labels
        is_used = labels.protocols[protocol] & (labels.is_correct | labels.is_wrong)
        kind = 2 * labels.is_wrong[is_used] + (outcome.output.accepted[is_used] == 0)
        rows = np.column_stack([labels.recording_index[is_used], kind[:, None] == np.arange(len(COUNT_NAMES))])
    speaker, counts = population.select_rows(rows)
    sums = dict(zip(COUNT_NAMES, population.resampling.compute_sums(speaker, counts).T, strict=True))
    columns = dict(zip(COUNT_NAMES, counts.T, strict=True))

    def list_speakers(*count_names: str) -> np.ndarray:
        return np.repeat(speaker, sum(columns[name] for name in count_names))

    correct = list_speakers("true_acceptances", "false_rejections")
    wrong = list_speakers("false_acceptances", "true_rejections")
    precision, recall, f1 = metrics.compute_detection_from_counts(
        sums["true_rejections"], sums["false_rejections"], sums["false_acceptances"]
    )
    diagnosis_error_rate = metrics.divide_or_nan(sums["diagnosis_errors"], sums["diagnosed"])
    return {
        "precision": require_support(precision, wrong, list_speakers("true_rejections", "false_rejections")),
        "recall": require_support(recall, wrong),
        "F1": require_support(f1, wrong),
        "DER": require_support(diagnosis_error_rate, list_speakers("diagnosed")),
        "PER": require_support(metrics.divide_or_nan(sums["phone_errors"], sums["phones"]), list_speakers("phones")),
        "correct": len(correct),
        "wrong": len(wrong),
    } | {name: int(column.sum()) for name, column in columns.items()}


def measure_aspect(outcome: Outcome, key: str, population: Population) -> Draws:
    """Return the PCC and the MSE of the entry `key` of the `aspect_scores` of `outcome`, over `population`."""
    speaker, rows = population.select_rows(outcome.output.aspect_scores[key])
    human_scores, predictions, is_direct = rows.T
    draws = _measure_agreement(population.resampling, speaker, human_scores, predictions)
    draws["MSE"] = draws["MSE"] if outcome.output.has_unit_scale else draws["MSE"] * np.nan
    draws = {name: require_support(values, speaker) for name, values in draws.items()}
    return draws | {"count": len(speaker), "predicted_by": "rater" if is_direct.any() else "mean of phones"}


def measure_attribute(rows: np.ndarray, population: Population) -> Draws:
    """Return the balanced frame error of one entry, `rows`, of `TrialLabels.attribute_counts`, over `population`."""
    counts = population.resampling.compute_sums(*population.select_rows(rows))
    false_alarm_rate, miss_rate, _ = metrics.compute_rates_from_counts(counts[:, 2:], counts[:, :2])
    return {"error": (false_alarm_rate + miss_rate) / 2}


def _select_trials(outcome: Outcome, protocol: str, population: Population) -> np.ndarray:
    labels = outcome.labels
    return np.flatnonzero(labels.protocols[protocol] & (population.speaker_index[labels.recording_index] >= 0))


def _measure_trials(
    outcome: Outcome, protocol: str, population: Population, indices: np.ndarray, bin_count: int
) -> Draws:
    labels, output, resampling = outcome.labels, outcome.output, population.resampling
    recording_index = labels.recording_index[indices]
    speaker, accepted = population.speaker_index[recording_index], output.accepted[indices]
    is_correct, is_wrong = labels.is_correct[indices], labels.is_wrong[indices]
    correct, wrong = speaker[is_correct], speaker[is_wrong]
    undefined = np.full(len(resampling.weights), np.nan)
    fa = fr = f1 = mse = undefined
    if not np.isnan(accepted).any():
        histograms = (resampling.compute_histograms(speaker[m], accepted[m] > 0, 2) for m in (is_correct, is_wrong))
        fa, fr, f1 = metrics.compute_rates_from_counts(*histograms)
    if protocol == "marks" and output.has_unit_scale:
        predictions = MAX_PHONE_RATING * output.score[indices]
        mse = _measure_agreement(resampling, speaker, labels.human_score[indices], predictions)["MSE"]
    return {
        "FA": require_support(fa, wrong),
        "FR": require_support(fr, correct),
        "F1": require_support(f1, correct, wrong),
        **_measure_scores(outcome, output.score, protocol, population, indices, bin_count),
        "MSE": require_support(mse, speaker),
        "correct": len(correct),
        "wrong": len(wrong),
        "speakers": len(np.unique(speaker)),
    }


def _measure_scores(
    outcome: Outcome, scores: np.ndarray, protocol: str, population: Population, indices: np.ndarray, bin_count: int
) -> Mapping[str, np.ndarray]:
    """Return the metrics that need no threshold and no scale: EER, AUC and PCC."""
    labels, resampling, scores = outcome.labels, population.resampling, scores[indices]
    recording_index = labels.recording_index[indices]
    speaker = population.speaker_index[recording_index]
    is_correct, is_wrong = labels.is_correct[indices], labels.is_wrong[indices]
    boundaries = np.unique(np.sort(scores)[:: len(scores) // bin_count + 1])
    bin_index = np.searchsorted(boundaries, scores)
    correct_counts, wrong_counts, other_counts = (
        resampling.compute_histograms(speaker[mask], bin_index[mask], len(boundaries) + 1)
        for mask in (is_correct, is_wrong, ~is_wrong)
    )
    eer = metrics.compute_eer_from_counts(correct_counts, wrong_counts)
    auc = metrics.compute_auc_from_counts(other_counts, wrong_counts)
    is_clear = is_correct | is_wrong
    eer[0], auc[0] = metrics.compute_eer(is_correct[is_clear], scores[is_clear]), metrics.compute_auc(~is_wrong, scores)
    pcc = np.full(len(eer), np.nan)
    if protocol == "marks":
        pcc = _measure_agreement(resampling, speaker, labels.human_score[indices], scores)["PCC"]
    correct, wrong = speaker[is_correct], speaker[is_wrong]
    return {
        "EER": require_support(eer, correct, wrong),
        "AUC": require_support(auc, correct, wrong),
        # A correlation rests on the marks that are not perfect, unclear ones included.
        "PCC": require_support(pcc, correct, speaker[~is_correct]),
    }


def _measure_agreement(
    resampling: Resampling, speaker: np.ndarray, human_scores: np.ndarray, predictions: np.ndarray
) -> dict[str, np.ndarray]:
    terms = np.column_stack([metrics.compute_moments(human_scores, predictions), (predictions - human_scores) ** 2])
    sums = resampling.compute_sums(speaker, terms)
    return {"PCC": metrics.compute_pcc_from_sums(sums[:, :-1]), "MSE": metrics.divide_or_nan(sums[:, -1], sums[:, 0])}
