"""Subsets of the test recordings, each with a bootstrap over its own speakers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pyframe._utils.cache import digest
from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe.comparison.intervals import Resampling
from pyframe.corpora.metadata import build_metadata
from pyframe.records.utterance import Utterance

#: The lower bounds of the default age bands after the first, in years: school children, teenagers, adults.
DEFAULT_AGE_BOUNDARIES = (6.0, 13.0, 18.0)
#: More rows than a table can show. speechocean762 has 250 speakers.
MAX_GROUP_COUNT = 500
#: The group of a recording that has no value.
UNKNOWN_GROUP = "unknown"


@dataclass(frozen=True)
class Population:
    """The recordings that metrics are computed over.

    Attributes:
        speaker_index: For each test recording, its speaker in `resampling`, or -1 if it is no member.
        resampling: The bootstrap over the members' speakers.
        key: A cache key of both.
    """

    speaker_index: np.ndarray
    resampling: Resampling
    key: str

    @classmethod
    def select(cls, speaker_indices: np.ndarray, is_member: np.ndarray, seed: int) -> Population:
        """Select the recordings for which `is_member`. `speaker_indices` has the same shape, and `seed` resamples."""
        speaker_index = np.full(len(is_member), -1)
        speakers, speaker_index[is_member] = np.unique(speaker_indices[is_member], return_inverse=True)
        return cls(speaker_index, Resampling(len(speakers), seed), digest(speaker_index, seed))

    def select_rows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the speaker and the other columns of the members' `rows`, whose column 0 is a recording index."""
        speaker = self.speaker_index[rows[:, 0].astype(int)]
        return speaker[speaker >= 0], rows[speaker >= 0, 1:]


def group_recordings(utterances: Sequence[Utterance], attribute: str) -> dict[str, np.ndarray]:
    """Partition recordings by an attribute.

    Args:
        utterances: The test corpus.
        attribute: `"age"`, `"age:8,12"` for bands with those lower bounds, `"speaker"`, `"corpus"`, or a key of
            `Utterance.metadata`.

    Returns:
        For each group, in order, a mask of shape `(len(utterances),)`.
    """
    name, _, boundaries = attribute.partition(":")
    if name.lower() == "age":
        order, values = _assign_age_bands(utterances, boundaries)
    else:
        key = next(iter(build_metadata({attribute: "value"})))  # "gender" and "L1" are spelt as the readers spell them
        records = [{"speaker": u.speaker, "corpus": u.corpus, **u.metadata} for u in utterances]
        values = [record.get(attribute) or record.get(key) for record in records]
        order = sorted(set(filter(None, values)))
    if not any(values):
        available = {key for u in utterances for key in u.metadata}
        available |= {key for key in ("age", "speaker", "corpus") if any(getattr(u, key) for u in utterances)}
        raise UsageError(f"no test recording has that attribute: {format_unknown_name('group', name, available)}")
    if len(order) > MAX_GROUP_COUNT:
        raise UsageError(f"'{attribute}' has {len(order):,} values, and the limit is {MAX_GROUP_COUNT} groups")
    groups = np.array([value or UNKNOWN_GROUP for value in values], object)
    return {group: mask for group in (*order, UNKNOWN_GROUP) if (mask := groups == group).any()}


def _assign_age_bands(utterances: Sequence[Utterance], text: str) -> tuple[list[str], list[str | None]]:
    """Return the names of the bands whose lower bounds `text` lists, and the band of each of `utterances`."""
    try:
        boundaries = sorted(set(map(float, text.split(",")))) if text else list(DEFAULT_AGE_BOUNDARIES)
    except ValueError:
        boundaries = [np.nan]
    if not np.isfinite(boundaries).all():
        raise UsageError(f"age bands are given by their lower bounds in years, as in age:8,12, not 'age:{text}'")
    bands = [f"under {boundaries[0]:g}"]
    bands += [f"{low:g} to under {high:g}" for low, high in pairwise(boundaries)]
    bands.append(f"{boundaries[-1]:g} and over")
    return bands, [None if u.age is None else bands[np.searchsorted(boundaries, u.age, "right")] for u in utterances]
