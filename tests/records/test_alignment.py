"""The derived properties of `PhoneAlignment` against plain loops, and its packed form."""

from dataclasses import asdict
from itertools import accumulate, groupby

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pyframe.records.alignment import PhoneAlignment, pack_alignments, unpack_alignments

#: For each word, the tick count of each of its phones. 0 is an omission.
WORD_DURATIONS = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=4), min_size=1, max_size=6)


def make_alignment(words):
    duration = np.concatenate(words)
    end, ticks = np.cumsum(duration), np.arange(duration.sum())
    start, word_index = end - duration, np.repeat(range(len(words)), list(map(len, words)))
    return PhoneAlignment(np.arange(len(end)), word_index, start, end, start + 1, end + 2, ticks % 2 > 0, ticks % 3 > 0)


@given(WORD_DURATIONS)
def test_derived_properties_equal_plain_loops(words):
    alignment, is_realized = make_alignment(words), [duration > 0 for word in words for duration in word]
    runs = [list(run) for _, run in groupby(is_realized)]
    assert alignment.is_realized.tolist() == is_realized
    assert alignment.is_word_skipped.tolist() == [not any(word) for word in words for _ in word]
    assert alignment.omission_run_length.tolist() == [0 if value else len(run) for run in runs for value in run]
    assert alignment.word_boundaries.tolist() == [0, *accumulate(map(len, words))]


@given(st.lists(WORD_DURATIONS, max_size=4))
def test_unpack_inverts_pack(prompts):
    alignments = list(map(make_alignment, prompts))
    unpacked = unpack_alignments(pack_alignments(alignments))
    np.testing.assert_equal(list(map(asdict, unpacked)), list(map(asdict, alignments)))
