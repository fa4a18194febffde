"""The letters of each syllable."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyframe.language import ENGLISH, PhoneSet, syllabify
from pyframe.language.syllables import split_spelling

PHONES = PhoneSet.load(ENGLISH)


@pytest.mark.parametrize(
    ("expected", "phones"),
    [
        ("ho-tel", "HH OW T EH L"),
        ("RAB-BIT", "R AE B IH T"),
        ("e-le-phant", "EH L AH F AH N T"),
        ("ma-chine", "M AH SH IY N"),
        ("ex-am-ple", "IH G Z AE M P AH L"),
        ("qui-et", "K W AY AH T"),
        ("daugh-ter", "D AO T ER"),
        ("ca-fé", "K AE F EY"),
        ("through", "TH R UW"),
    ],
)
def test_spelling_splits_at_syllables(expected, phones):
    assert split_spelling(expected.replace("-", ""), PHONES.parse(phones), PHONES) == tuple(expected.split("-"))


def test_abbreviation_has_no_split():
    assert split_spelling("Mr", PHONES.parse("M IH S T ER"), PHONES) is None


@given(
    st.text("abeioqu'xİß-", min_size=1, max_size=12), st.lists(st.integers(1, len(PHONES) - 1), min_size=1, max_size=9)
)
def test_parts_join_to_the_spelling(text, phones):
    if parts := split_spelling(text, tuple(phones), PHONES):
        assert "".join(parts) == text and all(parts) and len(parts) == syllabify(phones, PHONES)[-1] + 1
