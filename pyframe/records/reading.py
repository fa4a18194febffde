"""Oral reading: which words were read correctly, skipped, repeated, added or corrected, in the text as it was given."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pyframe.records.results import Attempt, Insertion, PhoneResult, Result, WordResult

type ReadingMark = Literal["misread", "skipped", "not_reached", "repeated", "corrected", "added"]

#: A single inserted phone is a mispronunciation of the word beside it, not another word.
_MIN_ADDED_WORD_PHONES = 2


class TextSpan(NamedTuple):
    """A substring of a prompt.

    Attributes:
        text: The substring. It is empty for speech that was added.
        word_indices: The indices in `Result.words` of the words that it spells: several for a number such as "21",
            and none for punctuation or white space.
        marks: What happened to those words. Empty where they were read correctly, once.
        insertion: The speech that was added, where `marks` is `("added",)`.
    """

    text: str
    word_indices: tuple[int, ...] = ()
    marks: tuple[ReadingMark, ...] = ()
    insertion: Insertion | None = None


def is_word_correct(phones: Sequence[PhoneResult]) -> bool:
    """Return whether any of the `phones` of one attempt at a word was said, and none has a sure rejection."""
    return any(phone.end > phone.start for phone in phones) and not any(phone.sure for phone in phones)


def find_assessed_attempt(word: WordResult) -> Attempt | None:
    """Return the attempt that `word.phones` belong to, or None if the word was not said or lists no attempts."""
    return next((a for a in word.attempts or () if (a.start, a.end) == (word.start, word.end)), None)


def list_word_marks(result: Result) -> list[tuple[ReadingMark, ...]]:
    """Return the marks of each word of `result`. Those after the last word that was said are `not_reached`."""
    last_said = max((index for index, word in enumerate(result.words) if word.end > word.start), default=-1)
    return [
        tuple(_find_marks(word)) if word.end > word.start else ("skipped",) if index < last_said else ("not_reached",)
        for index, word in enumerate(result.words)
    ]


def _find_marks(word: WordResult) -> Iterator[ReadingMark]:
    if not (is_correct := is_word_correct(word.phones)):
        yield "misread"
    if assessed := find_assessed_attempt(word):
        others = [a for a in word.attempts or () if a is not assessed and a.speaker_label == assessed.speaker_label]
        failed = [a for a in others if a.is_partial or (a.phones and not is_word_correct(a.phones))]
        if is_correct and any(attempt.start < assessed.start for attempt in failed):
            yield "corrected"
        elif others:
            yield "repeated"


def list_added_speech(result: Result) -> list[tuple[int | None, Insertion]]:
    """Return each insertion of `result` that is a word or more, with the index of the word said before it, if any."""
    said = sorted((word.start, word.end, index) for index, word in enumerate(result.words) if word.end > word.start)
    added = []
    for insertion in result.insertions or ():
        earlier_count = bisect_right(said, insertion.start, key=lambda item: item[0])
        _, word_end, word_index = said[earlier_count - 1] if earlier_count else (0.0, 0.0, None)
        if insertion.kind is None and len(insertion.heard) >= _MIN_ADDED_WORD_PHONES and insertion.end > word_end:
            added.append((word_index, insertion))
    return added


def mark_text(result: Result) -> list[TextSpan]:
    """Mark a reading in its prompt.

    Args:
        result: A scored recording.

    Returns:
        Spans whose texts concatenate to `result.text`, with its punctuation and line breaks. Unless the status is
        `ok`, that is one span without marks.
    """
    text = result.text or ""
    if result.status != "ok":
        return [TextSpan(text)]
    word_marks, added_spans = list_word_marks(result), dict[int | None, list[TextSpan]]()
    for word_index, insertion in list_added_speech(result):
        added_spans.setdefault(word_index, []).append(TextSpan("", (), ("added",), insertion))
    spans, offset = added_spans.get(None, []), 0
    for start, end, word_indices in _group_words_by_span(result.words):
        marks = tuple(dict.fromkeys(mark for index in word_indices for mark in word_marks[index]))
        spans += [TextSpan(text[offset:start]), TextSpan(text[start:end], tuple(word_indices), marks)]
        spans += (span for index in word_indices for span in added_spans.get(index, ()))
        offset = end
    return [span for span in (*spans, TextSpan(text[offset:])) if span.text or span.marks]


def _group_words_by_span(words: Sequence[WordResult]) -> list[tuple[int, int, list[int]]]:
    """Return the start offset, the end offset and the word indices of each run of overlapping character spans."""
    groups: list[tuple[int, int, list[int]]] = []
    for (start, end), index in sorted((w.character_span, i) for i, w in enumerate(words) if w.character_span):
        if groups and start < groups[-1][1]:
            groups[-1][2].append(index)
            groups[-1] = groups[-1][0], max(end, groups[-1][1]), groups[-1][2]
        else:
            groups.append((start, end, [index]))
    return groups
