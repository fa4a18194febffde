"""The part of a language's phonological processes that a result carries, so that it can be summarized alone."""

from collections.abc import Iterable
from functools import lru_cache

from pyframe.language import PhoneSet

#: Room for every phone of a few languages.
_CACHED_PHONE_COUNT = 512


def list_possible_processes(phone_set: PhoneSet, phones: Iterable[int]) -> dict[str, dict[str, str]]:
    """Return `Result.possible_processes` for the expected `phones`, which are ids in `phone_set`."""
    return {phone_set.names[phone]: dict(_group_substitutions(phone_set, phone)) for phone in sorted(set(phones))}


@lru_cache(_CACHED_PHONE_COUNT)
def _group_substitutions(phone_set: PhoneSet, expected: int) -> dict[str, str]:
    realized_by_process: dict[str, list[int]] = {}
    for realized in range(len(phone_set)):
        if process := phone_set.process(expected, realized):
            realized_by_process.setdefault(process, []).append(realized)
    return {process: phone_set.spell(realized) for process, realized in realized_by_process.items()}
