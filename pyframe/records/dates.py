"""The date of each recording, from the `date` column of its corpus."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from pyframe._utils.progress import log
from pyframe.records.utterance import Utterance

#: The names of the column, in lower case and without separators.
_COLUMN_NAMES = frozenset(("date", "recordingdate", "sessiondate", "testdate", "recordedon", "recordedat"))
#: A time of day after the date, which spreadsheets add.
_TIME = re.compile(r"[T ]\d\d?:\d\d.*")
#: After separators have become spaces. Neither the position of the year nor that of a month's name is in doubt.
_UNAMBIGUOUS_FORMATS = (
    *("%Y %m %d", "%Y%m%d"),
    *(f"{order} {year}" for order in ("%d %b", "%d %B", "%b %d", "%B %d") for year in ("%Y", "%y")),
)
_DAY_FIRST_FORMATS, _MONTH_FIRST_FORMATS = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")


def read_dates(utterances: Sequence[Utterance]) -> list[str | None]:
    """Return the date of each of `utterances` as YYYY-MM-DD, or None where it has none.

    The order of day and month is the one that fits the whole column. If neither does, or both do with different
    results, a warning names the value, and no entry has a date.
    """
    texts = list(map(_find_date_text, utterances))
    origins = {
        text: utterance.origin or utterance.id for text, utterance in zip(texts, utterances, strict=True) if text
    }
    readings = [
        {text: _parse_date(text, (*_UNAMBIGUOUS_FORMATS, *formats)) for text in origins}
        for formats in (_DAY_FIRST_FORMATS, _MONTH_FIRST_FORMATS)
    ]
    complete = [dates for dates in readings if all(dates.values())]
    if complete and complete[0] == complete[-1]:
        return [complete[0].get(text) for text in texts]
    if complete:
        text, cause = next(t for t in origins if complete[0][t] != complete[1][t]), "may have its day or month first"
    else:
        unreadable = min(([t for t in origins if not dates[t]] for dates in readings), key=len)
        text, cause = unreadable[0], "is not a date, or not in the order of the others"
    log.warning("%s: %r %s, so the dates are not used; write them as 2026-03-31", origins[text], text[:40], cause)
    return [None] * len(texts)


def _find_date_text(utterance: Utterance) -> str:
    names = (name for name in utterance.metadata if "".join(filter(str.isalpha, name.lower())) in _COLUMN_NAMES)
    return next((str(utterance.metadata[name]) for name in names), "")


def _parse_date(text: str, formats: Sequence[str]) -> str | None:
    fields = " ".join(re.findall(r"[^\W_]+", _TIME.sub("", text)))
    for date_format in formats:
        with suppress(ValueError):
            return datetime.strptime(fields, date_format).date().isoformat()
    return None
