"""Protocols that read their figures from `compare`, from a fitted scorer, or from the stages of the pipeline."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pyframe._utils.errors import UsageError
from pyframe.assessment.verdicts import apply_thresholds
from pyframe.comparison.labelling import TEST_SPLIT
from pyframe.comparison.report import Comparison
from pyframe.comparison.suites.figures import Figure, measure_rate
from pyframe.comparison.suites.prompt_edits import ScoringSystem
from pyframe.comparison.table import Table
from pyframe.comparison.trials import Trials
from pyframe.estimators import metrics
from pyframe.records.utterance import Utterance
from pyframe.training.aligned_corpus import align_corpus
from pyframe.training.substitutions import relabel_segments


def extract_verification_figures(comparison: Comparison, *, raw_thresholds: dict[str, float] = {}) -> Iterator[Figure]:  # noqa: B006
    """Yield the figures of the task `verify`. Most metrics are named `PROTOCOL: COLUMN`, such as "swaps: EER".

    Args:
        comparison: The result of `compare`.
        raw_thresholds: For some scorers, a fixed threshold on their raw scores. It gives FA and FR in the protocol
            `others` as means over phones, as in Table 2 of Shahin et al. (2018).
    """
    tables = comparison.tables
    yield from _extract_estimates(tables["results"], "{scorer}", "{protocol}: ")
    yield from _extract_estimates(tables["differences"], "{scorer} minus {minus}", "{protocol}: difference in ")
    phone_rows = [row for row in tables["phones"].to_records() if row["EER"] is not None]
    for protocol, scorer in dict.fromkeys((row["protocol"], row["scorer"]) for row in phone_rows):
        rows = [row for row in phone_rows if (row["protocol"], row["scorer"]) == (protocol, scorer)]
        counts = [row["correct"] + row["wrong"] for row in rows]
        mean = float(np.average([row["EER"] for row in rows], weights=counts))
        yield Figure(f"{protocol}: EER within phones", mean, sample_count=sum(counts), system=scorer)
    for scorer, threshold in raw_thresholds.items():
        yield from _measure_raw_threshold(tables["segments"], scorer, threshold)
    if errors := {
        row["attribute"]: row["error"] for row in tables["attributes"].to_records() if row["error"] is not None
    }:
        yield Figure("attribute frame error: mean", float(np.mean(list(errors.values()))))
        for name, select in ("lowest", min), ("highest", max):
            attribute = select(errors, key=errors.__getitem__)
            yield Figure(f"attribute frame error: {name}", errors[attribute], detail=attribute)
    for row in tables["times"].to_records():
        yield Figure("seconds", row["fit_seconds"] + row["score_seconds"], ".1f", system=row["scorer"])


def extract_recognition_figures(comparison: Comparison) -> Iterator[Figure]:
    """Yield the figures of each anti-phoneme model in `comparison`, of the task `recognize`, and the highest RER."""
    figures = list(_extract_estimates(comparison.tables["results"], "{anti-phoneme}", ""))
    yield from figures
    if best := max((figure for figure in figures if figure.metric == "RER"), key=lambda f: f.value, default=None):
        yield best._replace(metric="highest RER")


def measure_all_others(system: ScoringSystem, utterances: Sequence[Utterance]) -> Iterator[Figure]:
    """Judge each correct phone of `utterances` with `system`, under its own name and that of every other phone."""
    model = system.model
    config = model.configure_scoring(system.scorer, system.rater)
    trials = Trials(align_corpus(model.checkpoint, utterances, model.registry), 0)
    indices = trials.protocols["others"]
    is_correct = trials.table.is_correct[indices]
    correct_indices = indices[is_correct]
    segments = trials.table.segments[correct_indices]
    false_acceptances, false_rejections = [], []
    for phone in np.unique(segments.phone):
        is_own = segments.phone == phone
        others = relabel_segments(segments[~is_own], np.full(np.count_nonzero(~is_own), phone))
        own_rejected, others_rejected = (
            apply_thresholds(config, part.phone, config.scorer.compute_log_odds(part, None)).is_rejected
            for part in (segments[is_own], others)
        )
        false_rejections.append(own_rejected)
        false_acceptances.append(~others_rejected)
    yield measure_rate("a phone against all others: FA", np.concatenate(false_acceptances))
    yield measure_rate("a phone against all others: FR", np.concatenate(false_rejections))


def count_search_choices(
    system: ScoringSystem, _: Sequence[Utterance], *, parameter: str = "kernel"
) -> Iterator[Figure]:
    """Count the phones for which the search of the one-class scorer of `system` chose each value of `parameter`."""
    phone_models = getattr(system.model.configure_scoring(system.scorer).scorer.scorer, "models_", {})
    choices = [fitted["settings"].get(parameter) for phone, fitted in phone_models.items() if phone]
    for value, count in Counter(choice for choice in choices if choice is not None).most_common():
        yield Figure(f"phones with {parameter} = {value}", count, ".0f", len(choices))


def _extract_estimates(table: Table, system_template: str, metric_prefix: str) -> Iterator[Figure]:
    """Yield each cell of `table` that has an interval. The templates are filled from the cell's row."""
    for row in table.to_records():
        for column, value in row.items():
            if f"{column}_low" in row and value is not None:
                low, high = (math.nan if row[key] is None else row[key] for key in (f"{column}_low", f"{column}_high"))
                metric, system = metric_prefix.format_map(row) + column, system_template.format_map(row)
                yield Figure(metric, value, table.formats.get(column, ".3f"), system=system, low=low, high=high)


def _measure_raw_threshold(segments: Table, scorer: str, threshold: float) -> Iterator[Figure]:
    columns: Mapping[str, np.ndarray] = {name: np.asarray(column) for name, column in segments.columns.items()}
    if f"raw_{scorer}" not in columns:
        raise UsageError(f"raw_thresholds names '{scorer}', which is not among the experiment's scorers")
    is_trial = np.array(["others" in protocols.split() for protocols in columns["protocols"]])
    is_trial &= columns["split"] == TEST_SPLIT
    phone, is_correct = columns["phone"][is_trial], columns["label"][is_trial] == "correct"
    is_accepted = columns[f"raw_{scorer}"][is_trial] > threshold
    masks = [phone == name for name in np.unique(phone)]
    for name, compute_rate in (
        ("FA", metrics.compute_false_acceptance_rate),
        ("FR", metrics.compute_false_rejection_rate),
    ):
        mean = float(np.nanmean([compute_rate(is_correct[mask], is_accepted[mask]) for mask in masks]))
        yield Figure(f"others: {name} at the raw threshold", mean, sample_count=len(phone), system=scorer)
