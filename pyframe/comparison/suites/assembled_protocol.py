"""The protocol `assembled`: whether the right person's right attempt is assessed in whole recordings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from pyframe._utils.clock import RATE
from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe._utils.progress import track
from pyframe.comparison.suites.assembly import KINDS, AssembledRecording, assemble_recordings
from pyframe.comparison.suites.figures import Figure, measure_rate
from pyframe.comparison.suites.prompt_edits import ScoringSystem
from pyframe.comparison.suites.voices import load_voices
from pyframe.records.results import Result, WordResult
from pyframe.records.utterance import Utterance

#: In these kinds the speaker says some words several times, and any of those is theirs. Elsewhere the last is expected.
_LIST_KINDS = ("word-list", "word-list-adults", "imitation", "solo-list")
#: A speaker's few dozen words are used up long before this many recordings of them.
_MAX_ROUND_COUNT = 100


def measure_assembled_recordings(
    system: ScoringSystem, utterances: Sequence[Utterance], *, rounds: dict[str, float] | None = None, seed: int = 0
) -> Iterator[Figure]:
    """Assemble recordings from the speakers of a corpus, and compare what is assessed with what was put in.

    Args:
        system: What aligns the corpus and scores the recordings.
        utterances: The test corpus. It needs speakers, and ages to tell the children.
        rounds: For each kind, how many recordings to make for each speaker that it admits. By default, one of each.
        seed: The seed of the generator.
    """
    rounds = rounds or dict.fromkeys(KINDS, 1)
    for kind, round_count in rounds.items():
        if kind not in KINDS:
            raise UsageError(format_unknown_name("kind", kind, KINDS))
        if not 0 < round_count <= _MAX_ROUND_COUNT:
            raise UsageError(f"rounds.{kind} must be above 0 and at most {_MAX_ROUND_COUNT}, got {round_count}")
    voices = load_voices(system.model, utterances)
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for kind, round_count in rounds.items():
        speaker_count = sum(KINDS[kind][1] in (None, voice.is_child) for voice in voices)
        count = max(1, round(round_count * speaker_count))
        for recording in track(assemble_recordings(voices, kind, count, seed), f"Scoring {kind}", count):
            selection = "all" if recording.speaker == "all" else None
            text = " ".join(recording.words)
            result = system.model.score(
                recording.samples, text, RATE, scorer=system.scorer, rater=system.rater, select_speaker=selection
            )
            for metric, outcome in list_outcomes(kind, recording, result):
                outcomes[metric].append(outcome)
    yield from (measure_rate(metric, values) for metric, values in outcomes.items())


def list_outcomes(kind: str, recording: AssembledRecording, result: Result) -> Iterator[tuple[str, bool]]:
    """Yield each metric's name and outcome, for the words and speakers of the `result` of a `recording` of `kind`.

    A word is at a span if its midpoint is inside it. No word of a `mismatch` is found, or reported as never said.
    """
    words: Sequence[WordResult | None] = result.words if result.status == "ok" else [None] * len(recording.words)
    for word, spans in zip(words, recording.said_at, strict=True):
        midpoint = (word.start + word.end) / 2 if word and word.end > word.start else np.nan
        is_at_span = [start <= midpoint <= end for start, end in spans]
        if not spans:
            yield f"{kind}: words never said, reported so", word is not None and word.start == word.end
        elif kind in _LIST_KINDS:
            yield f"{kind}: words found on the speaker", any(is_at_span)
        else:
            yield f"{kind}: words located correctly", is_at_span[-1]
        if kind in _LIST_KINDS:
            yield f"{kind}: words judged on other speech", not (np.isnan(midpoint) or any(is_at_span))
    is_split = any(attempt.speaker_label for word in result.words for attempt in word.attempts or ())
    if len({turn.label for turn in recording.turns}) == 1:
        yield "single speakers that are split", is_split
    elif kind in _LIST_KINDS or recording.speaker == "all":
        yield f"{kind}: speakers told apart", is_split
    if is_split and recording.speaker != "all":
        is_own = [
            any(
                turn.label == recording.speaker and turn.start < word.end and word.start < turn.end
                for turn in recording.turns
            )
            for word in result.words
            if word.end > word.start
        ]
        yield "selections that are confident", bool(result.speaker_selection_confident)
        if result.speaker_selection_confident:
            yield "confident selections of the wrong speaker", 2 * sum(is_own) < len(is_own)
