"""Results as text for a terminal. Colour only repeats the rejection signs."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import typer

from pyframe.records.feedback import (
    Finding,
    describe_heteronyms,
    describe_speaker_selection,
    get_rejection_sign,
    list_findings,
)

if TYPE_CHECKING:  # `pyframe --help` imports this module, and needs no record
    from pyframe.records.messages import Messages
    from pyframe.records.reading import TextSpan
    from pyframe.records.results import PhoneResult, Result, WordResult

#: Half of a common terminal's width. A longer name is clipped, and a longer cell does not widen its column.
_MAX_COLUMN_WIDTH = 60
#: A longer run of omitted words, about a line of text, is reported in one note.
_MAX_LISTED_OMISSION_COUNT = 10
#: The details after a word's phones line up for words of up to this many phones, which fill half a terminal.
_MAX_ALIGNED_PHONE_COUNT = 6
#: Enough phones to recognize a few added words by.
_MAX_INSERTED_PHONE_COUNT = 30
#: The aspects that have a translated name. A plugin's others are shown as they are.
_TRANSLATED_ASPECTS = ("accuracy", "stress", "fluency", "prosody", "total")
#: IPA's marks of primary and secondary stress.
_STRESS_MARKS: Mapping[int | None, str] = {1: "ˈ", 2: "ˌ"}


def escape_unprintable(text: str) -> str:
    """Return `text` with its control characters escaped, so that a terminal does not interpret them."""
    return "".join(c if c.isprintable() or c in "\u200c\u200d\xa0" else ascii(c)[1:-1] for c in text)


def clip_text(text: str) -> str:
    """Return `text`, or its two ends around an ellipsis if it is wider than a column."""
    half = (_MAX_COLUMN_WIDTH - 1) // 2
    return text if len(text) <= _MAX_COLUMN_WIDTH else f"{text[:half]}…{text[-half:]}"


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Return `rows` as left-aligned columns."""
    cells = [[escape_unprintable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _MAX_COLUMN_WIDTH) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in cells)


def describe_result(result: Result) -> str:
    """Return the terminal view of `result`: a heading, a line for each word, the marked text, and the findings."""
    listed_words, omission_notes = _collapse_omissions(result)
    texts = [clip_text(escape_unprintable(word.text)) + "*" * bool(word.guessed) for word in listed_words]
    width = max(map(len, texts), default=0)
    column_count = min(max((len(word.phones) for word in listed_words), default=0), _MAX_ALIGNED_PHONE_COUNT)
    word_lines = [
        f"{text:{width}}  {_format_word(word, column_count, result.messages)}"
        for text, word in zip(texts, listed_words, strict=True)
    ]
    notes = list(_list_notes(result, listed_words, omission_notes))
    heading, *details = _list_heading_lines(result)
    blocks = [word_lines, _list_marked_lines(result), notes]
    lines = [*details, *(line for block in blocks if block for line in ("", *block))]
    return "\n".join([heading, *(f"  {line}".rstrip() for line in lines)])


def describe_words(result: Result, include_times: bool) -> str:
    """Return the recognized text of `result` on one line, and a line for each word if `include_times`."""
    text = result.text or f"({result.message or result.messages.format('terminal.no_words')})"
    rows = [
        ("", word.text, _format_interval(word, result.messages), _format_confidence(word, result.messages))
        for word in result.words
        if include_times
    ]
    return escape_unprintable(f"{result.id}: {text}") + (f"\n\n{format_table(rows)}" if rows else "")


def format_marked_text(result: Result) -> list[str]:
    """Return the lines of the prompt of `result`, with marks such as "the [skipped: red] rabbit"."""
    from pyframe.records.reading import mark_text

    runs: list[TextSpan] = []
    for span in mark_text(result):
        # Words with the same marks share one bracket, with the punctuation between them.
        follows_separator = len(runs) > 1 and not (runs[-1].marks or runs[-1].word_indices)
        if follows_separator and span.word_indices and span.marks and span.marks == runs[-2].marks:
            runs[-2:] = [span._replace(text=runs[-2].text + runs[-1].text + span.text)]
        else:
            runs.append(span)
    text = "".join(_format_span(span, result.messages) for span in runs).strip()
    return [escape_unprintable(line.expandtabs()) for line in text.splitlines()]


def _format_span(span: TextSpan, messages: Messages) -> str:
    names = ", ".join(messages.format(f"terminal.mark_{mark}") for mark in span.marks)
    if span.insertion:
        return f" [{names}: {_format_inserted_phones(span.insertion.heard)}]"
    return f"[{names}: {span.text}]" if names else span.text


def _list_heading_lines(result: Result) -> Iterator[str]:
    messages, values = result.messages, {"score": result.score, "rating": result.rating}
    scores = [messages.format(f"terminal.{name}", value=f"{v:.2f}") for name, v in values.items() if v is not None]
    note = f" ({result.message})" if result.message else ""
    yield escape_unprintable(f"{result.id}: {', '.join([result.status, *scores])}{note}")
    if selection := describe_speaker_selection(result):
        is_doubtful = result.speaker_selection_confident is False
        yield (
            typer.style(f"! {escape_unprintable(selection)}", bold=True)
            if is_doubtful
            else escape_unprintable(selection)
        )
    if result.status != "ok":
        return
    if result.aspect_scores:
        yield messages.format("terminal.aspects", scores=_format_aspects(result.aspect_scores, messages))
    if len(result.words) > 1 and result.completeness is not None and result.words_correct_per_minute is not None:
        rate = f"{result.words_correct_per_minute:.0f}"
        yield messages.format("terminal.reading", completeness=f"{result.completeness:.0%}", rate=rate)


def _collapse_omissions(result: Result) -> tuple[list[WordResult], list[str]]:
    """Return the words of `result` that get a line, and a note for each long run of omitted ones."""
    listed_words: list[WordResult] = []
    notes = []
    for is_omitted, group in groupby(result.words, lambda word: word.end == word.start):
        words = list(group)
        if is_omitted and len(words) > _MAX_LISTED_OMISSION_COUNT:
            ends = {"first": words[0].text, "last": words[-1].text}
            notes.append(escape_unprintable(result.messages.format("terminal.words_omitted", count=len(words), **ends)))
        else:
            listed_words += words
    return listed_words, notes


def _list_marked_lines(result: Result) -> list[str]:
    """Return the marked text of a scored reading, unless the findings already say all that it would."""
    from pyframe.records.reading import mark_text

    marks = {mark for span in mark_text(result) for mark in span.marks} if result.score is not None else set()
    return format_marked_text(result) if marks - {"misread"} else []


def _list_notes(result: Result, listed_words: list[WordResult], omission_notes: list[str]) -> Iterator[str]:
    from pyframe.records.prosody_feedback import describe_disfluency, describe_stress_error

    messages = result.messages
    for word in listed_words if result.status == "ok" else ():
        yield from map(_format_finding, list_findings(word, messages))
        if advice := describe_stress_error(word, messages):
            yield typer.style(f"ˈ {escape_unprintable(advice)}", "yellow")
    yield from (f"✗ {note}" for note in omission_notes)
    for insertion in result.insertions or ():
        if insertion.kind is None:
            phones = _format_inserted_phones(insertion.heard)
            yield "+ " + messages.format("terminal.insertion", start=f"{insertion.start:.2f}", phones=phones)
    for disfluency in result.disfluencies or ():
        yield "~ " + messages.format("terminal.disfluency", description=describe_disfluency(disfluency, messages))
    yield from map(escape_unprintable, describe_heteronyms(result))
    if any(word.guessed for word in listed_words):
        yield "* " + messages.format("terminal.guessed")


def _format_inserted_phones(phones: Sequence[str]) -> str:
    return " ".join(phones[:_MAX_INSERTED_PHONE_COUNT]) + " …" * (len(phones) > _MAX_INSERTED_PHONE_COUNT)


def _format_aspects(scores: Mapping[str, float], messages: Messages, width: int = 1) -> str:
    names = [messages.format(f"terminal.aspect_{name}") if name in _TRANSLATED_ASPECTS else name for name in scores]
    return ", ".join(f"{name} {value:{width}.1f}" for name, value in zip(names, scores.values(), strict=True))


def _format_interval(word: WordResult, messages: Messages) -> str:
    return messages.format("terminal.interval", start=f"{word.start:6.2f}", end=f"{word.end:5.2f}")


def _format_confidence(word: WordResult, messages: Messages) -> str:
    return "" if word.confidence is None else messages.format("terminal.confidence", value=f"{word.confidence:.2f}")


def _format_word(word: WordResult, column_count: int, messages: Messages) -> str:
    """Return the phones of `word`, padded to `column_count` phones, and its details."""
    from pyframe.records.reading import find_assessed_attempt

    if word.score is None:
        phones = (f"{p.phone} {p.start:.2f}" if p.end > p.start else f"({p.phone})" for p in word.phones)
        return f"{_format_interval(word, messages)}   {'  '.join(phones)}"
    assessed, is_said = find_assessed_attempt(word), word.end > word.start
    details = (
        _format_aspects(word.aspect_scores or {}, messages, len("10.0")) if is_said else "",
        _format_syllables(word),
        messages.format("terminal.imitation") if assessed and assessed.is_imitation else "",
    )
    cells = [*map(_format_phone, word.phones), *[" " * len(" AH 0.00")] * (column_count - len(word.phones))]
    return "  | ".join(filter(None, (" ".join(cells), *details)))


def _format_syllables(word: WordResult) -> str:
    """Return the stress that was heard, as "ho-ˈtel", or "" for a word that is not assessed for stress."""
    syllables = word.syllables or []
    if all(syllable.predicted_stress is None for syllable in syllables):
        return ""
    key = "predicted_stress" if word.stress_accepted is False else "expected_stress"  # a close call passes
    texts = (_STRESS_MARKS.get(getattr(s, key), "") + (s.text or "").strip("-") or "·" for s in syllables)
    return escape_unprintable("-".join(texts))


def _format_phone(phone: PhoneResult) -> str:
    if phone.judged is False or phone.score is None:
        return f" {phone.phone:2}     "
    if phone.accepted:
        return f" {phone.phone:2} {phone.score:.2f}"
    return _format_rejection(phone, f"{phone.phone:2} {phone.score:.2f}")


def _format_rejection(phone: PhoneResult, text: str) -> str:
    return typer.style(get_rejection_sign(phone) + text, "red" if phone.sure else "yellow", bold=phone.sure or None)


def _format_finding(finding: Finding) -> str:
    phone = finding.phone
    process = f" ({phone.process})" if phone.process else ""
    advice = f": {'; '.join(phone.differences)}" if phone.differences else ""
    return _format_rejection(phone, f" {escape_unprintable(finding.sentence)}{process}{advice}")
