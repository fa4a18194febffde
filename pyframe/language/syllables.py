"""Syllabification by the maximal onset principle, of a word's phones and of its letters."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from pyframe.language.phones import SILENCE, PhoneSet

_VOWEL_LETTERS = frozenset("aeiouyæøœаеиоуыэюяіαεηιουω")
#: The first of a double consonant, "x" and punctuation stay with the syllable before.
_PREVIOUS_SYLLABLE_LETTER = re.compile(r"([b-df-hj-np-tvz])\1|[x\W]")
#: The costs of pairing a letter with a phone: one that it does not name, of its own class (vowel or consonant) and of
#: the other; then of a silent letter, and of a phone without a letter. Only their order matters much.
_SAME_CLASS_COST, _OTHER_CLASS_COST, _SILENT_LETTER_COST, _UNSPELLED_PHONE_COST = 2, 7, 3, 4
#: Enough for the distinct words of a book's chapter.
_CACHED_WORD_COUNT = 4096


def syllabify(phones: Sequence[int], phone_set: PhoneSet) -> tuple[int, ...]:
    """Assign each phone of one word to a syllable.

    Each vowel is a nucleus. Of the consonants between two vowels, the longest final run that is in `phone_set.onsets`
    starts the second syllable. If the language lists no onsets, the last consonant does.

    Args:
        phones: Phone ids, in any order: they need not form a legal word.
        phone_set: The language's phones.

    Returns:
        The 0-based syllable index of each phone. A sequence without a vowel is one syllable.

    >>> from pyframe.language import ENGLISH
    >>> english = PhoneSet.load(ENGLISH)
    >>> syllabify(english.parse("EH K S T R AH"), english)
    (0, 0, 1, 1, 1, 1)
    """
    return _syllabify_word(tuple(map(int, phones)), phone_set)


@lru_cache(_CACHED_WORD_COUNT)
def split_spelling(text: str, phones: tuple[int, ...], phone_set: PhoneSet) -> tuple[str, ...] | None:
    """Split the spelling of one word at the boundaries of `syllabify`. A double consonant is split in its middle.

    Args:
        text: The spelling.
        phones: The phone ids of one of its pronunciations.
        phone_set: The language's phones.

    Returns:
        The letters of each syllable, which join to `text`. None if one would have no vowel letter, as in "Mr".

    >>> from pyframe.language import ENGLISH
    >>> english = PhoneSet.load(ENGLISH)
    >>> split_spelling("Rabbit", english.parse("R AE B AH T"), english)
    ('Rab', 'bit')
    """
    syllable_index = syllabify(phones, phone_set)
    if not syllable_index[-1]:
        return (text,)
    letters = "".join(unicodedata.normalize("NFD", letter.lower())[0] for letter in text).replace("qu", "kw")
    letter_offsets = _align_spelling(letters, phones, phone_set)
    starts = [letter_offsets[syllable_index.index(index)] for index in range(1, syllable_index[-1] + 1)]
    starts = [start + bool(_PREVIOUS_SYLLABLE_LETTER.match(letters, start)) for start in starts]
    spans = list(pairwise([0, *starts, len(text)]))
    if any(_VOWEL_LETTERS.isdisjoint(letters[start:end]) for start, end in spans):
        return None
    return tuple(text[start:end] for start, end in spans)


def _align_spelling(letters: str, phones: Sequence[int], phone_set: PhoneSet) -> tuple[int, ...]:
    """Return the offset in `letters` of each of `phones`, by weighted edit distance. Ties take the earlier letter."""
    # Each cell holds the cost of a prefix of `letters`, and the offset of each phone so far.
    row: list[tuple[int, tuple[int, ...]]] = [(_SILENT_LETTER_COST * count, ()) for count in range(len(letters) + 1)]
    for phone in phones:
        is_vowel, symbols = phone_set.is_vowel[phone], phone_set.names[phone][0].lower() + phone_set.ipa[phone]
        previous, row = row, [(row[0][0] + _UNSPELLED_PHONE_COST, (*row[0][1], 0))]
        for offset, letter in enumerate(letters):
            is_same_class = (letter in _VOWEL_LETTERS) == is_vowel
            cost = 0 if letter in symbols else _SAME_CLASS_COST if is_same_class else _OTHER_CLASS_COST
            paired = previous[offset][0] + cost, (*previous[offset][1], offset)
            unspelled = previous[offset + 1][0] + _UNSPELLED_PHONE_COST, (*previous[offset + 1][1], offset + 1)
            row.append(min(paired, unspelled, (row[-1][0] + _SILENT_LETTER_COST, row[-1][1])))
    return row[-1][1]


@lru_cache(_CACHED_WORD_COUNT)
def _syllabify_word(phones: tuple[int, ...], phone_set: PhoneSet) -> tuple[int, ...]:
    nucleus_indices = [index for index, phone in enumerate(phones) if phone_set.is_vowel[phone]]
    max_onset_length = max(map(len, phone_set.onsets), default=1)
    syllable_starts = [0]
    for previous_nucleus, nucleus in pairwise(nucleus_indices):
        candidates = range(max(previous_nucleus + 1, nucleus - max_onset_length), nucleus)
        legal_starts = (start for start in candidates if _is_legal_onset(phones[start:nucleus], phone_set))
        syllable_starts.append(next(legal_starts, nucleus))
    spans = pairwise([*syllable_starts, len(phones)])
    return tuple(syllable_index for syllable_index, span in enumerate(spans) for _ in range(*span))


def _is_legal_onset(consonants: tuple[int, ...], phone_set: PhoneSet) -> bool:
    return consonants in phone_set.onsets if phone_set.onsets else SILENCE not in consonants
