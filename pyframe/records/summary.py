"""A summary for each speaker of a corpus."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pyframe._utils.errors import UsageError
from pyframe.records.processes import Process
from pyframe.records.results import Result
from pyframe.records.speaker_summary import RecordingRow, SoundRow, Summary
from pyframe.records.summary_tables import COUNT_COLUMNS, build_table, rank_readings

if TYPE_CHECKING:  # pandas is optional
    import pandas as pd

__all__ = ["Process", "RecordingRow", "SoundRow", "Summaries", "Summary", "summarise"]


class Summaries(dict[str | None, Summary]):
    """A `Summary` under each speaker's name, in order of appearance. Recordings with no speaker are under None."""

    def add(self, result: Result) -> Result:
        """Add `result` to its speaker's summary, and return it."""
        if result.speaker not in self:
            self[result.speaker] = Summary(result.speaker)
        self[result.speaker].add(result)
        return result

    @property
    def readings(self) -> list[RecordingRow]:
        """A row for each recording, the best reading first. Reading less of a text never ranks higher."""
        return rank_readings(self.values())

    def to_dataframe(self, table: str = "speakers") -> pd.DataFrame:
        """Convert one table of all speakers to a DataFrame. It needs pandas.

        Args:
            table: "speakers", "sounds", "inventory", "processes", "history" or "reading".

        Returns:
            The rows and columns that `pyframe summarize --table` writes to a CSV file.
        """
        import pandas as pd

        columns, rows = build_table(self.values(), table)
        nullable_types = {name: "Int64" for name in COUNT_COLUMNS if name in columns}
        return pd.DataFrame(rows, columns=columns).astype(nullable_types | {"speaker_selection_confident": "boolean"})


def summarise(results: Result | Iterable[Result]) -> Summaries:
    """Aggregate scored recordings by speaker.

    Args:
        results: One result, or any iterable of them, which is consumed one at a time.

    Returns:
        A dict with a `Summary` under each speaker's name.

    Raises:
        UsageError: `results` is or holds anything else, such as a path.
    """
    summaries = Summaries()
    for result in results if isinstance(results, Iterable) else [results]:
        if not isinstance(result, Result):
            raise UsageError(f"results must be Result objects, not {type(result).__name__}; read_results reads a file")
        summaries.add(result)
    return summaries
