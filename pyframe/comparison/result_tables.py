"""The tables of the task `verify`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from pyframe.comparison.diagnosis import COUNT_NAMES, TRANSCRIPTIONS
from pyframe.comparison.groups import Population
from pyframe.comparison.intervals import MIN_SPEAKER_COUNT, MIN_TRIAL_COUNT
from pyframe.comparison.measurement import (
    measure_aspect,
    measure_attribute,
    measure_diagnosis,
    measure_phones,
    measure_protocol,
    summarize_seeds,
)
from pyframe.comparison.outcomes import System
from pyframe.comparison.table import Table
from pyframe.comparison.trials import PROTOCOLS
from pyframe.plugin.recipe import Recipe

type Row = dict[str, Any]

_METRIC_FORMATS = dict.fromkeys(("FA", "FR", "EER", "raw_EER", "precision", "recall", "DER", "PER", "error"), ".1%")
_METRIC_FORMATS |= dict.fromkeys(("F1", "AUC", "PCC", "MSE", "raw_AUC", "raw_PCC"), ".3f")
_FORMATS = _METRIC_FORMATS | dict.fromkeys(("correct", "wrong", "unclear", "speakers", "count", *COUNT_NAMES), ",")
#: With more pairs than three scorers and the floor make, the differences would fill the terminal.
_MAX_PRINTED_SYSTEM_COUNT = 3
_RESULTS_NOTE = (
    "FA is the fraction of wrong phones accepted, FR that of correct ones rejected, and EER their value where they are "
    "equal. Raw figures are on a scorer's own numbers. The floor gives every trial the same number, so its figures "
    f"come from calibration and omissions alone. Intervals are 95%, from resampling speakers, and need "
    f"{MIN_TRIAL_COUNT} correct and wrong trials from {MIN_SPEAKER_COUNT} speakers."
)
_DIAGNOSIS_NOTE = (
    "Precision, recall and F1 are those of the wrong phones. DER is the fraction of rejected wrong phones that are "
    "named wrongly, and PER the phone error rate against what was said."
)


def build_tables(
    systems: Sequence[System], population: Population, groups: Mapping[tuple[str, str], Population], recipe: Recipe
) -> dict[str, Table]:
    """Measure the systems, and tabulate them.

    Args:
        systems: In the order of the rows.
        population: All the tested recordings.
        groups: Subsets of them, by attribute and value.
        recipe: The recipe of the run.

    Returns:
        The tables, by the stem of their files. One that does not apply is empty.
    """
    axes = list(dict.fromkeys(axis for system in systems for axis in system.settings))

    def build_table(title: str, rows: Iterator[Row], hidden: Sequence[str] = (), **options: Any) -> Table:
        settings = {system.name: system.settings for system in systems}
        columns = (row | {axis: settings[row["scorer"]].get(axis) for axis in axes} for row in rows)
        return Table.from_rows(title, columns, formats=_FORMATS, hidden=[*axes, *hidden], **options)

    builders: dict[str, tuple[str, str, Callable[[Sequence[System], Population], Iterator[Row]], Sequence[str]]] = {
        "results": ("Results", _RESULTS_NOTE, _list_results, ()),
        "diagnosis": ("Detection and diagnosis of wrong phones", _DIAGNOSIS_NOTE, _list_diagnoses, COUNT_NAMES),
        "words": ("Words", "MSE is on the scale of 0 to 10.", partial(_list_aspects, "words"), ()),
        "sentences": ("Sentences", "MSE is on the scale of 0 to 10.", partial(_list_aspects, "sentences"), ()),
    }
    tables = {
        "protocols": Table.from_rows("Protocols", _list_protocols(systems[0]), formats=_FORMATS, shown="terminal")
    }
    for name, (title, note, list_rows, hidden) in builders.items():
        tables[name] = build_table(title, list_rows(systems, population), hidden, note=note)
    # The table of protocols shows these counts once.
    hidden = [*axes, "correct", "wrong", "speakers", "calibrated"]
    tables["results"] = replace(tables["results"], hidden=hidden, shown="terminal")
    tables["diagnosis"] = replace(tables["diagnosis"], shown="terminal")
    tables["differences"] = Table.from_rows(
        "Differences",
        _list_differences(systems, population),
        note="Both systems are measured on the same resamples. An interval that holds 0 shows no clear difference.",
        formats={name: f"+{specification}" for name, specification in _METRIC_FORMATS.items()},
        shown="terminal" if len(systems) <= _MAX_PRINTED_SYSTEM_COUNT else "folded",
    )
    tables["times"] = Table.from_rows(
        "Times",
        _list_times(systems),
        note=f"Processor time, when each was first run. A search may try {recipe.training.budget} settings.",
        formats={"fit_seconds": ".2f", "score_seconds": ".2f"},
        shown="terminal",
    )
    for name, (title, _, list_rows, hidden) in builders.items() if groups else ():
        rows = (
            {"group_by": attribute, "group": group} | row
            for (attribute, group), members in groups.items()
            for row in list_rows(systems, members)
        )
        hidden = [*hidden, "supervision", "calibrated"]
        tables[f"{name}-by-group"] = build_table(f"{title}, by group", rows, hidden, shown="folded")
    if len(systems[0].outcomes) > 1:
        rows = (
            {"seed": outcome.seed} | row
            for system in systems
            for outcome in system.outcomes
            for row in _list_results([replace(system, outcomes=[outcome])], population)
        )
        tables["seeds"] = build_table("Results for each seed", rows, ["supervision", "calibrated"], shown="folded")
    tables["phones"] = build_table("Results for each phone", _list_phones(systems, population), shown="folded")
    attributes = _list_attributes(systems, population)
    tables["attributes"] = Table.from_rows("Attribute frame errors", attributes, formats=_FORMATS, shown="folded")
    return tables | _build_segment_tables(systems)


def _list_entries(systems: Sequence[System]) -> Iterator[tuple[str, System]]:
    return ((protocol, system) for protocol in PROTOCOLS for system in systems if protocol in system.protocols)


def _list_protocols(system: System) -> Iterator[Row]:
    labels = system.outcomes[0].labels
    for name, mask in labels.protocols.items():
        if mask.any():
            correct, wrong = int(labels.is_correct[mask].sum()), int(labels.is_wrong[mask].sum())
            counts = {"correct": correct, "wrong": wrong, "unclear": int(mask.sum()) - correct - wrong}
            yield {"protocol": name, "tests": PROTOCOLS[name]} | counts


def _list_results(systems: Sequence[System], population: Population) -> Iterator[Row]:
    for protocol, system in _list_entries(systems):
        cells = summarize_seeds([measure_protocol(outcome, protocol, population) for outcome in system.outcomes])
        description = {"supervision": system.supervision, "calibrated": system.outcomes[0].output.is_calibrated}
        if cells["speakers"]:
            yield {"protocol": protocol, "scorer": system.name} | cells | description


def _list_differences(systems: Sequence[System], population: Population) -> Iterator[Row]:
    """The later system's metrics less the earlier one's, seed by seed. An outside system has only the first seed."""
    for protocol in PROTOCOLS:
        draws_by_name = {
            system.name: [measure_protocol(outcome, protocol, population) for outcome in system.outcomes]
            for system in systems
            if protocol in system.protocols
        }
        for base, other in combinations(draws_by_name, 2):
            differences = [
                {name: draws[name] - base_draws[name] for name in draws if name in _METRIC_FORMATS}
                for base_draws, draws in zip(draws_by_name[base], draws_by_name[other], strict=False)
            ]
            yield {"protocol": protocol, "scorer": other, "minus": base} | summarize_seeds(differences, True)


def _list_diagnoses(systems: Sequence[System], population: Population) -> Iterator[Row]:
    for protocol in ("swaps", "marks", TRANSCRIPTIONS):
        for system in systems:
            labels, output = system.outcomes[0].labels, system.outcomes[0].output
            has_verdicts = (
                protocol in system.protocols and not np.isnan(output.accepted[labels.protocols[protocol]]).any()
            )
            if has_verdicts or (protocol == TRANSCRIPTIONS and protocol in output.diagnosis_counts):
                cells = summarize_seeds(
                    [measure_diagnosis(outcome, protocol, population) for outcome in system.outcomes]
                )
                if cells["correct"] or cells["wrong"]:
                    yield {"protocol": protocol, "scorer": system.name} | cells


def _list_aspects(level: str, systems: Sequence[System], population: Population) -> Iterator[Row]:
    keys = dict.fromkeys(key for system in systems for key in system.outcomes[0].output.aspect_scores)
    for key in (key for key in keys if key.startswith(f"{level}/")):
        for system in systems:
            rows = system.outcomes[0].output.aspect_scores.get(key)
            if rows is not None and np.isfinite(rows).all():
                cells = summarize_seeds([measure_aspect(outcome, key, population) for outcome in system.outcomes])
                if cells["count"]:
                    yield {"aspect": key.removeprefix(f"{level}/"), "scorer": system.name} | cells


def _list_times(systems: Sequence[System]) -> Iterator[Row]:
    for system in systems:
        output = system.outcomes[0].output
        if not (system.is_floor or np.isnan(output.fit_seconds)):
            times = {"fit_seconds": round(output.fit_seconds, 3), "score_seconds": round(output.score_seconds, 3)}
            yield {"scorer": system.name} | times


def _list_phones(systems: Sequence[System], population: Population) -> Iterator[Row]:
    for protocol, system in _list_entries([system for system in systems if not system.is_floor]):
        for phone, cells in measure_phones(system.outcomes, protocol, population).items():
            counts = {name: cells[name] for name in ("correct", "wrong", "speakers")}
            yield {"protocol": protocol, "scorer": system.name, "phone": phone} | counts | cells


def _list_attributes(systems: Sequence[System], population: Population) -> Iterator[Row]:
    """Each experiment has one floor, which gives its settings and its trials."""
    for floor in (system for system in systems if system.is_floor):
        for name in floor.outcomes[0].labels.attribute_counts:
            draws = [measure_attribute(outcome.labels.attribute_counts[name], population) for outcome in floor.outcomes]
            yield {**floor.settings, "attribute": name} | summarize_seeds(draws)


def _build_segment_tables(systems: Sequence[System]) -> dict[str, Table]:
    """Return the trials of the first seed: a table for each experiment, since each has its own alignments."""
    tables = {}
    for number, floor in enumerate((system for system in systems if system.is_floor), 1):
        labels = floor.outcomes[0].labels
        by_recording = np.argsort(labels.recording_index, kind="stable")
        has_protocol = labels.test_columns["protocols"][by_recording] != ""
        order = by_recording[has_protocol]
        pairs = {name: (column, labels.calibration_columns[name]) for name, column in labels.test_columns.items()}
        missing = np.full(len(labels.calibration_columns["id"]), np.nan)
        for system in systems:
            if system.outcomes[0].labels is labels and not system.is_floor:
                output = system.outcomes[0].output
                verdicts = np.array([0, 1, None])[np.nan_to_num(output.accepted, nan=2).astype(int)]
                pairs[f"score_{system.name}"] = output.score, missing
                pairs[f"accepted_{system.name}"] = verdicts, missing
                pairs[f"raw_{system.name}"] = output.raw_score, output.calibration_raw_score
        columns = {name: np.concatenate([test[order], calibration]) for name, (test, calibration) in pairs.items()}
        tables["segments" if number == 1 else f"segments-{number}"] = Table("Segments", columns, shown="file")
    return tables
