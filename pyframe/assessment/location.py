"""The stage `align_attempts`: cuts attempts out of a recording, so that the scorer and the rater hear nothing else."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyframe._utils.spans import find_runs
from pyframe.assessment.alignment import EmissionScores, align_prompt
from pyframe.assessment.attempt_selection import SelectedAttempts
from pyframe.assessment.viterbi import Costs
from pyframe.audio.preprocessing import MARGIN_TICKS, PreprocessedAudio
from pyframe.frontend import Frontend, compute_streams
from pyframe.language import SILENCE, Word
from pyframe.plugin.context import Context
from pyframe.plugin.streams import PHONE_STREAM, Streams
from pyframe.records.alignment import PhoneAlignment

#: Rows of silence on either side of a cut. They keep adjacent excerpts apart, and every time within its own.
_GUARD_TICKS = 4
#: Up to this many words without an attempt, inside connected speech, are left for the aligner to find.
MAX_BRIDGED_WORDS = 2
#: Attempts that are more than this fraction of a recording are not worth the time of a second encoding.
_MAX_SEPARATE_FRACTION = 0.7
#: For an attempt that the aligner would skip altogether, because it sounds little like its word.
_FORCED_COSTS = Costs(omission=1e3, extra_phones=1e5, extra_words=1e5, start_skipping=1e5)


@dataclass(frozen=True)
class LocatedPrompt:
    """Some words of a prompt, aligned to the parts of a recording that hold them.

    Attributes:
        audio: The recording, with the tick of each row of `context`.
        context: The words and their rows.
        word_indices: The index in the prompt of each of `context.words`.
        other_speech: Shape `(span_count, 2)`: when anyone else speaks, in seconds. None where nobody does.
    """

    audio: PreprocessedAudio
    context: Context
    word_indices: Sequence[int]
    other_speech: np.ndarray | None = None


class _Excerpt(NamedTuple):
    """The rows `start:end`, which hold the words `word_indices` in order."""

    start: int
    end: int
    word_indices: range


def align_attempts(
    emissions: EmissionScores,
    audio: PreprocessedAudio,
    words: Sequence[Word],
    selected: SelectedAttempts,
    indices: np.ndarray,
) -> LocatedPrompt:
    """Align some attempts, each within its own span of the recording, and join those spans.

    Args:
        emissions: Those of the whole recording.
        audio: The whole recording.
        words: The whole prompt.
        selected: From `select_attempts`.
        indices: `selected.list_assessed()` or `selected.list_alternatives()`, not empty. Between assessed attempts, a
            word or two that have none are aligned as well.
    """
    excerpts = list(_group_attempts(words, selected, indices))
    silent_row = int(emissions.streams[PHONE_STREAM][:, SILENCE].argmax())
    guard = np.arange(_GUARD_TICKS)
    rows, ticks, alignments = list[np.ndarray](), list[np.ndarray](), list[PhoneAlignment]()
    for index, excerpt in enumerate(excerpts):
        is_cut_before = index == 0 or excerpts[index - 1].end != excerpt.start
        is_cut_after = index + 1 == len(excerpts) or excerpts[index + 1].start != excerpt.end
        padding = _GUARD_TICKS * is_cut_before, _GUARD_TICKS * is_cut_after
        own_ticks = audio.tick_indices[excerpt.start : excerpt.end]
        rows.append(np.pad(np.arange(excerpt.start, excerpt.end), padding, constant_values=silent_row))
        ticks += [own_ticks[0] - _GUARD_TICKS + guard[: padding[0]], own_ticks, own_ticks[-1] + 1 + guard[: padding[1]]]
        alignments.append(_pad_alignment(_align_excerpt(emissions, words, excerpt), padding))

    joined_rows, word_indices = np.concatenate(rows), [i for excerpt in excerpts for i in excerpt.word_indices]
    streams = Streams(emissions.streams.kinds, lambda name: emissions.streams[name][joined_rows])
    context = Context(streams, emissions.phone_set, _join_alignments(alignments), [words[i] for i in word_indices])
    tick_indices = np.concatenate(ticks).clip(-1, audio.tick_indices[-1])
    located_audio = PreprocessedAudio(audio.samples, tick_indices, [0, len(tick_indices)])
    is_other_speaker = (selected.tick_speaker >= 0) & ~selected.is_selected(selected.tick_speaker)
    other_speech = np.column_stack(audio.convert_to_seconds(*find_runs(is_other_speaker)))
    return LocatedPrompt(located_audio, context, word_indices, other_speech)


def encode_separately(
    frontend: Frontend, audio: PreprocessedAudio, located: LocatedPrompt, required: Collection[str]
) -> LocatedPrompt:
    """Compute the streams of `located` again from its own samples, if much of the recording `audio` is other sound.

    The encoder attends to its whole chunk, which has one loudness, so a louder voice nearby lowers the scores.
    `required` is as for `compute_streams` with `frontend`.
    """
    if located.audio.tick_count > _MAX_SEPARATE_FRACTION * audio.tick_count:
        return located
    streams = compute_streams(frontend, audio.select_ticks(located.audio.tick_indices.clip(0)), required)
    return replace(located, context=replace(located.context, streams=streams))


def _group_attempts(words: Sequence[Word], selected: SelectedAttempts, indices: np.ndarray) -> Iterator[_Excerpt]:
    """Yield an excerpt for each run of `indices` that is connected speech, with some of the silence around it."""
    first_index = indices[0]
    tokens, attempts, is_assessed = selected.tokens, selected.attempts, selected.is_assessed[first_index]
    word_index = attempts.word_index[indices].tolist()
    first_token = np.searchsorted(tokens.start, attempts.start[indices]).tolist()
    end_token = np.searchsorted(tokens.start, attempts.end[indices]).tolist()
    is_after_pause, is_before_pause = tokens.detect_adjacent_pauses(attempts.start[indices], attempts.end[indices])
    is_isolated = is_after_pause & is_before_pause

    def is_joined(i: int) -> bool:
        """Whether the attempt `indices[i]` continues the excerpt of the one before."""
        bridged, filler_count = range(word_index[i - 1] + 1, word_index[i]), first_token[i] - end_token[i - 1]
        if indices[i] != indices[i - 1] + 1 or word_index[i] <= word_index[i - 1]:
            return False
        if not bridged:
            return not filler_count and not is_after_pause[i]
        if not is_assessed or len(bridged) > MAX_BRIDGED_WORDS or is_isolated[i - 1 : i + 1].all():
            return False
        return filler_count <= 2 * sum(len(words[index].pronunciations[0]) for index in bridged)

    gap_start, gap_end = np.append(0, tokens.end), np.append(tokens.start, np.iinfo(np.int32).max)
    starts = [0, *(i for i in range(1, len(indices)) if not is_joined(i)), len(indices)]
    for first, last in ((start, end - 1) for start, end in pairwise(starts)):
        before, after = first_token[first], end_token[last]
        earliest = (gap_start[before] + gap_end[before]) // 2 if before else 0
        latest = min((gap_start[after] + gap_end[after]) // 2, tokens.tick_count)
        start, end = max(gap_end[before] - MARGIN_TICKS, earliest), min(gap_start[after] + MARGIN_TICKS, latest)
        first_word, end_word = word_index[first], word_index[last] + 1
        if is_assessed and first == 0 and first_word == 1 and not is_isolated[first]:
            first_word = 0  # a reduced first word, such as "a", may have no token
        yield _Excerpt(int(start), int(end), range(first_word, end_word))


def _align_excerpt(emissions: EmissionScores, words: Sequence[Word], excerpt: _Excerpt) -> PhoneAlignment:
    start, end, word_indices = excerpt
    own = EmissionScores(emissions.streams.slice_rows(start, end), emissions.phone_set, emissions.log_scores[start:end])
    own_words = [words[index] for index in word_indices]
    alignment = align_prompt(own, own_words).alignment
    return alignment if alignment.is_realized.any() else align_prompt(own, own_words, _FORCED_COSTS).alignment


def _shift_spans(alignment: PhoneAlignment, offset: int) -> PhoneAlignment:
    names = "start", "end", "scored_start", "scored_end"
    return replace(alignment, **{name: getattr(alignment, name) + offset for name in names})


def _pad_alignment(alignment: PhoneAlignment, padding: tuple[int, int]) -> PhoneAlignment:
    return replace(
        _shift_spans(alignment, padding[0]),
        insertion_mask=np.pad(alignment.insertion_mask, padding),
        pause_mask=np.pad(alignment.pause_mask, padding, constant_values=True),
    )


def _join_alignments(alignments: Sequence[PhoneAlignment]) -> PhoneAlignment:
    parts, tick_offset, word_offset = [], 0, 0
    for alignment in alignments:
        parts.append(replace(_shift_spans(alignment, tick_offset), word_index=alignment.word_index + word_offset))
        tick_offset, word_offset = tick_offset + len(alignment.pause_mask), parts[-1].word_index[-1] + 1
    return PhoneAlignment(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(PhoneAlignment)))
