"""One recording as HTML, which the report and the service's page both show."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from pyframe._utils.errors import InputError
from pyframe._utils.exception_messages import describe_exception
from pyframe.audio.reading import read_utterance
from pyframe.records import feedback, prosody_feedback
from pyframe.records.reading import TextSpan, is_word_correct, mark_text
from pyframe.records.results import PhoneResult, Result
from pyframe.writers.pages import render_macro
from pyframe.writers.report_media import PITCH_RANGE, Passage, WordAttempt, list_attempts, split_passages

#: A layout choice: more passages than this are collapsed, and the text serves as the overview.
_MAX_EXPANDED_PASSAGE_COUNT = 6
#: A layout choice: a text of at least this many lines, none with more characters than fit a column, is set in columns.
_MIN_LIST_LINE_COUNT, _MAX_LIST_LINE_LENGTH = 8, 16


@dataclass
class RecordingView:
    """One `result` with its `passages`. `audio_error` says why it cannot be played."""

    result: Result
    passages: list[Passage]
    audio_error: str | None = None

    @classmethod
    def from_result(cls, result: Result) -> RecordingView:
        """Return the view of `result`, reading its recording again for the audio and the spectrograms."""
        source, samples = result.source, result.source_samples
        if result.status == "error":
            return cls(result, [])
        try:
            if samples is None:
                if source is None or not (source.command or Path(source.audio).is_file()):  # a pipe is read only once
                    raise InputError("it is not in a file")
                samples = read_utterance(source)
            return cls(result, list(split_passages(result, samples)))
        except Exception as error:
            cause = str(error) if isinstance(error, InputError) else describe_exception(error)
            return cls(result, list(split_passages(result, None)), cause)

    def render(self, style_attribute: str = "style") -> str:
        """Return the content of its `<article>`, with the timelines' positions in the attribute `style_attribute`."""
        return render_macro(
            "recording.html",
            "render_recording",
            self,
            style_attribute=style_attribute,
            messages=self.result.messages,
            format_message=self.format_message,
            feedback=feedback,
            prosody_feedback=prosody_feedback,
            get_worst_verdict=get_worst_verdict,
            pitch_range=PITCH_RANGE,
        )

    def format_message(self, key: str, /, **values: object) -> str:
        """Return the text of `key` in the table `[report]` of the result's translation."""
        return self.result.messages.format(f"report.{key}", **values)

    @property
    def audio_file(self) -> Path | None:
        """The file that its audio was read from, or None if that came from memory or from a command."""
        source = self.result.source
        return Path(source.audio) if source and not source.command and self.result.source_samples is None else None

    @property
    def has_audio(self) -> bool:
        """Whether any passage can be played."""
        return any(passage.audio for passage in self.passages)

    @property
    def is_judged(self) -> bool:
        """Whether it has verdicts to show."""
        return self.result.status == "ok" and self.result.score is not None

    @property
    def shown_passage_count(self) -> int:
        """The number of passages that are visible before any review."""
        return sum(passage.is_shown for passage in self.passages)

    @property
    def is_long(self) -> bool:
        """Whether its passages are collapsed."""
        return self.result.status == "ok" and self.shown_passage_count > _MAX_EXPANDED_PASSAGE_COUNT

    @property
    def is_word_list(self) -> bool:
        """Whether its text is many short lines."""
        lines = (self.result.text or "").splitlines()
        return len(lines) >= _MIN_LIST_LINE_COUNT and max(map(len, lines)) <= _MAX_LIST_LINE_LENGTH

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of phones with each verdict, in the words that were said."""
        said_words = (word for word in self.result.words if word.end > word.start)
        return Counter(get_worst_verdict([phone]) for word in said_words for phone in word.phones)

    @property
    def correct_word_count(self) -> int:
        """The number of words that were read correctly."""
        return sum(is_word_correct(word.phones) for word in self.result.words)

    @cached_property
    def text_spans(self) -> list[TextSpan]:
        """The marked text, or nothing where a single passage already shows all of it."""
        result = self.result
        if result.status != "ok":
            return []
        spans = mark_text(result if any(word.character_span for word in result.words) else _join_words(result))
        has_marks = any(mark != "misread" for span in spans for mark in span.marks)
        return spans if has_marks or self.shown_passage_count > 1 else []

    @property
    def speaker_samples(self) -> dict[str, WordAttempt]:
        """The longest attempt of each speaker, by label, so that a listener can tell who is who."""
        attempts = sorted(list_attempts(self.result), key=lambda attempt: attempt.end - attempt.start)
        return dict(sorted({a.speaker_label: a for a in attempts if a.speaker_label}.items()))


def get_worst_verdict(phones: Iterable[PhoneResult]) -> str:
    """Return the worst verdict of `phones` as a CSS class: "wrong", "doubt", "good", or "plain" if none was judged."""
    judged = [phone for phone in phones if phone.accepted is not None and phone.judged is not False]
    if any(phone.sure for phone in judged):
        return "wrong"
    if not all(phone.accepted for phone in judged):
        return "doubt"
    return "good" if judged else "plain"


def _join_words(result: Result) -> Result:
    """Return a copy of `result` whose text is its words joined by spaces, for words without a `character_span`."""
    offsets = accumulate((len(word.text) + 1 for word in result.words), initial=0)
    words = [replace(w, character_span=[o, o + len(w.text)]) for w, o in zip(result.words, offsets, strict=False)]
    return replace(result, text=" ".join(word.text for word in words), words=words)
