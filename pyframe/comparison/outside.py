"""Another system's scores, from a table with the columns `id` and `score`, and perhaps `accepted` and `supervision`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyframe._utils.errors import InputError, UsageError
from pyframe._utils.progress import log
from pyframe.comparison.trials import Trials
from pyframe.corpora.rows import read_tables
from pyframe.corpora.values import is_missing, normalize_name, parse_number
from pyframe.writers.table import format_cell

#: The spellings of a verdict that spreadsheets and pandas write.
_VERDICTS = {"1": 1.0, "1.0": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "0.0": 0.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True)
class OutsideScores:
    """The file of one outside system.

    Attributes:
        name: The system's name in the tables.
        path: The file.
        supervision: What the file says that the system learned from.
        scores_by_id: The score and the verdict (1, 0 or NaN) of each trial.
    """

    name: str
    path: Path
    supervision: str
    scores_by_id: dict[str, tuple[float, float]]

    @classmethod
    def read(cls, name: str, path: Path) -> OutsideScores:
        """Read the scores of the system `name` from the table or workbook at `path`. Rows without one are skipped."""
        scores_by_id: dict[str, tuple[float, float]] = {}
        supervision = ""
        for origin, row in _read_rows(path, name):
            score, verdict = (row.get(column, "").lower() for column in ("score", "accepted"))
            supervision = supervision or " ".join(row.get("supervision", "").split())
            if is_missing(score):
                continue
            if verdict not in _VERDICTS and not is_missing(verdict):
                raise UsageError(f"{origin}: accepted must be 1, 0, true or false, not '{row['accepted']}'")
            entry = _parse_score(score, origin), _VERDICTS.get(verdict, math.nan)
            if scores_by_id.setdefault(row.get("id", ""), entry) != entry:
                raise UsageError(f"{origin}: the id '{row.get('id', '')}' is repeated with other values")
        if not scores_by_id:
            raise UsageError(f"{path}: it holds no scores")
        return cls(name, path, f"outside: {supervision or 'not stated'}", scores_by_id)

    def look_up(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores and the verdicts of the trials with these `ids`. Each is NaN where the file has none."""
        missing = math.nan, math.nan
        entries = [self.scores_by_id.get(id) or self.scores_by_id.get(str(format_cell(id)), missing) for id in ids]
        scores, verdicts = np.array(entries).reshape(-1, 2).T
        return scores, verdicts

    def check_coverage(self, trials: Trials, scores: np.ndarray) -> None:
        """Warn of each protocol of `trials` in which `scores` has a NaN, and raise `UsageError` if that is all."""
        ids = trials.table.id
        is_missing = np.isnan(scores)
        missing_ids = {}
        for protocol, protocol_indices in trials.protocols.items():
            protocol_mask = is_missing[protocol_indices]
            missing_indices = protocol_indices[protocol_mask]
            missing_ids[protocol] = ids[missing_indices]
        messages = {
            name: f"{self.path} has no score for {len(protocol_ids):,} of the {len(trials.protocols[name]):,} "
            f"trials of '{name}', such as {protocol_ids[0]}"
            for name, protocol_ids in sorted(missing_ids.items(), key=lambda item: len(item[1]))
            if len(protocol_ids)
        }
        if len(messages) == len(missing_ids):
            raise UsageError(f"{next(iter(messages.values()))}: take the ids from the segments.csv of the same run")
        for message in messages.values():
            log.warning("%s, so %s is left out there", message, self.name)


def _read_rows(path: Path, name: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the origin and values of each row below the heading that has the columns of ids and scores."""
    if not (tables := read_tables(path, _score_heading, is_limited=False)):
        raise UsageError(f"{path}: outside scores need a heading with the columns 'id' and 'score'")
    for table in tables:
        columns = _map_columns(table.heading.cells, name, table.heading.origin)
        width = max(index for index, column in enumerate(table.heading.cells) if column) + 1
        for record in table.records:
            if table.delimiter and any(record.cells[width:]):
                raise UsageError(f"{record.origin}: more cells than headings; write decimals with a point")
            yield record.origin, dict(zip(columns, record.cells, strict=False))


def _score_heading(titles: tuple[str, ...]) -> int:
    columns = set(map(normalize_name, titles))
    return int("id" in columns and ("score" in columns or any(title.startswith("score_") for title in titles)))


def _map_columns(titles: list[str], name: str, origin: str) -> list[str]:
    """Normalize `titles`. Without `score`, use another run's export: `score_NAME`, or its only score column."""
    columns = list(map(normalize_name, titles))
    if "score" not in columns:
        exported_names = [title.removeprefix("score_") for title in titles if title.startswith("score_")]
        if len(exported_names) > 1 and name not in exported_names:
            raise UsageError(
                f"{origin}: it has the scores of {', '.join(exported_names)}; rename one column to 'score'"
            )
        selected_name = name if name in exported_names else exported_names[0]
        columns = [normalize_name(title.removesuffix(f"_{selected_name}")) for title in titles]
    for column in ("id", "score", "accepted"):
        if columns.count(column) > 1:
            raise UsageError(f"{origin}: the column '{column}' occurs twice")
    return columns


def _parse_score(text: str, origin: str) -> float:
    try:
        return parse_number(text, "score")
    except InputError as error:
        raise UsageError(f"{origin}: {error}") from None
