"""The notation of the International Phonetic Alphabet: base letters, the marks on them, ties and tones."""

import re
import unicodedata
from typing import NamedTuple

TIE, LONG, SYLLABIC, NON_SYLLABIC = "\u0361", "ː", "\u0329", "\u032f"
STRESS_MARKS = {"ˈ": 1, "'": 1, "ˌ": 2}
#: Chao's tone letters, and tone numbers.
TONE_LETTERS = "˥˦˧˨˩⁰¹²³⁴⁵⁶⁷⁸⁹⁻0123456789"
#: Grave, acute, circumflex, macron, double acute, caron, double grave, and the contour diacritics.
TONE_DIACRITICS = "\u0300\u0301\u0302\u0304\u030b\u030c\u030f\u1dc4\u1dc5\u1dc6\u1dc7\u1dc8\u1dc9"


class VowelPosition(NamedTuple):
    """A cell of the IPA vowel chart: `height` from 0 (open) to 6 (close), and `backness` from 0 (front) to 2."""

    height: int
    backness: int


# One row per height, from open to close: front, central and back.
_VOWEL_ROWS = ("aɶ,,ɑɒ", "æ,ɐ,", "ɛœ,ɜɞɝ,ʌɔ", ",əɚ,", "eø,ɘɵ,ɤo", "ɪʏ,ᵻᵿ,ʊ", "iy,ɨʉ,ɯu")
VOWEL_CHART = {
    letter: VowelPosition(height, backness)
    for height, row in enumerate(_VOWEL_ROWS)
    for backness, letters in enumerate(row.split(","))
    for letter in letters
}

_EQUIVALENTS = str.maketrans(
    {":": LONG, "\u035c": TIE, "\u200d": TIE, "\u030d": SYLLABIC, "\u0311": NON_SYLLABIC, "\u030a": "\u0325"}
    | dict(zip("ʦʣʧʤʨʥ", (TIE.join(pair) for pair in ("ts", "dz", "tʃ", "dʒ", "tɕ", "dʑ")), strict=True))
)
# Combining marks, and modifier letters other than the stress marks.
_MARK = f"[\u0300-\u036f\u1dc0-\u1dff\u02b0-\u02c7\u02c9-\u02cb\u02cd-\u02ff\u1d2c-\u1d6a\u1d9b-\u1dbfⁿ{TONE_LETTERS}]"
_MARK_PATTERN = re.compile(_MARK)
_CLUSTER = re.compile(f".{_MARK}*", re.DOTALL)
_MARK_RUN = re.compile(f"{_MARK}{{2,}}")
_NUCLEUS = f"(?:[{''.join(VOWEL_CHART)}]|.{_MARK}*?{SYLLABIC})"
_DETACHED_TONE = re.compile(
    f"({_NUCLEUS}(?:(?![{TONE_LETTERS}]){_MARK})*+)((?:(?!{_NUCLEUS})[^{TONE_LETTERS}.]){{1,12}}+)([{TONE_LETTERS}]+)"
)


def normalize_ipa(text: str) -> str:
    """Return `text` decomposed, with one form for each mark and the marks of each letter in one order."""
    decomposed = unicodedata.normalize("NFD", text).translate(_EQUIVALENTS)
    return _MARK_RUN.sub(lambda match: "".join(sorted(match[0], key=_get_mark_rank)), decomposed)


def split_clusters(text: str) -> list[str]:
    """Split the normalized `text` into its characters, each with the marks that follow it."""
    return _CLUSTER.findall(text)


def is_mark(character: str) -> bool:
    """Return whether `character` modifies a letter."""
    return bool(_MARK_PATTERN.fullmatch(character))


def get_base_letter(cluster: str) -> str:
    """Return the first character of `cluster` that is not a mark, or an empty string."""
    return _MARK_PATTERN.sub("", cluster)[:1]


def attach_tones(text: str) -> str:
    """Move each tone that `text` writes after a coda or a space onto the preceding vowel.

    >>> attach_tones("m a n ˧˥")
    'm a˧˥ n '
    """
    return _DETACHED_TONE.sub(r"\1\3\2", text)


def remove_ties(symbol: str) -> str:
    """Return the normalized `symbol` without the marks that only join its letters into one phone."""
    is_complex = len(split_clusters(symbol)) > 1
    return symbol.replace(TIE, "").replace(NON_SYLLABIC, "") if is_complex else symbol


def _get_mark_rank(mark: str) -> tuple[int, int]:
    """The order within a tone contour is significant, so all tones have one rank."""
    if mark in TONE_LETTERS:
        return 3, 0
    if unicodedata.combining(mark):
        return 0, unicodedata.combining(mark)
    return (2 if mark in "ːˑ" else 1), ord(mark)
