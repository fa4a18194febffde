"""The protocols of verification. A trial is a span of speech, a phone that it should be, and whether it is.

others   Each correct phone as itself, and as many phones of other kinds in its name (Table 2 of Shahin et al.).
swaps    Each correct phone, and the same with the prompt changed to a likely error and aligned again.
marks    Each phone that experts scored.

In every trial, the segment's context holds a prompt that agrees with the trial's expected phone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyframe._utils.cache import digest
from pyframe.language import SILENCE, Word
from pyframe.plugin.context import Context
from pyframe.plugin.segments import Segments
from pyframe.records.alignment import PhoneAlignment
from pyframe.records.ratings import MAX_WRONG_RATING, MIN_CORRECT_RATING
from pyframe.training.aligned_corpus import AlignedCorpus
from pyframe.training.labels import label_ticks
from pyframe.training.substitutions import build_confusion_sets, relabel_segments, simulate_substitutions

#: The name of each protocol, with its description.
PROTOCOLS = {"others": "a phone against all others", "swaps": "simulated substitutions", "marks": "real marks"}


@dataclass(frozen=True)
class TrialTable:
    """Trials, as parallel arrays.

    Attributes:
        segments: The span, expected phone and context of each.
        id: A name that is unique within a comparison.
        word: The text of the word that it is in.
        realized_phone: The phone that was really said, or silence where that is not known.
        human_score: From 0 to 2, or NaN.
    """

    segments: Segments
    id: np.ndarray
    word: np.ndarray
    realized_phone: np.ndarray
    human_score: np.ndarray

    @classmethod
    def concatenate(cls, tables: Sequence[TrialTable]) -> TrialTable:
        """Join `tables` into one."""
        names = ("id", "word", "realized_phone", "human_score")
        columns = (np.concatenate([getattr(table, name) for table in tables]) for name in names)
        return cls(Segments.concatenate([table.segments for table in tables]), *columns)

    @property
    def is_correct(self) -> np.ndarray:
        """Whether the expected phone was said. A human score from 0.5 to 1.8 is neither this nor `is_wrong`."""
        return self.realized_phone == self.segments.phone

    @property
    def is_wrong(self) -> np.ndarray:
        """Whether it was not."""
        return np.where(self.realized_phone == SILENCE, self.human_score < MAX_WRONG_RATING, ~self.is_correct)


class Trials:
    """The trials of every protocol that a corpus allows. One that serves several protocols is there once.

    Args:
        corpus: The test recordings.
        seed: The seed of the simulated errors.
        recording_indices: The position of each recording in the whole test corpus. By default, that in `corpus`.

    Attributes:
        table: The trials, beginning with `corpus.segments`.
        protocols: The indices in `table` of each protocol's trials.
    """

    def __init__(self, corpus: AlignedCorpus, seed: int, recording_indices: np.ndarray | None = None) -> None:
        self.corpus = corpus
        self.recording_indices = np.arange(len(corpus.recordings)) if recording_indices is None else recording_indices
        self._phone_names = np.array(corpus.phone_set.names, object)
        prompted = build_prompted_trials(corpus)
        has_times = all(utterance.phone_times for utterance in corpus.utterances)
        reference = self._build_timed_trials() if has_times else prompted
        is_realized = reference.segments.map_contexts(lambda context: context.alignment.is_realized)
        is_clear = reference.is_correct & is_realized
        blocks = {"prompted": prompted, "swaps": self._build_swap_trials(prompted, seed)}
        blocks |= {"timed": reference} if has_times else {}
        blocks["others"] = self._build_other_phone_trials(reference, is_clear, seed)
        self.table = TrialTable.concatenate(list(blocks.values()))
        ends = np.cumsum([len(block.id) for block in blocks.values()])
        indices = dict(zip(blocks, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        # A protocol is run where the last of its parts, which holds its errors, is not empty.
        parts = {
            "others": [indices["timed" if has_times else "prompted"][is_clear], indices["others"]],
            "swaps": [indices["prompted"][prompted.is_correct], indices["swaps"]],
            "marks": [indices["prompted"][np.isfinite(prompted.human_score)]],
        }
        self.protocols = {name: np.concatenate(arrays) for name, arrays in parts.items() if len(arrays[-1])}

    @cached_property
    def key(self) -> str:
        """A cache key of the speech, the trials, their labels and the annotations."""
        table, segments = self.table, self.table.segments
        arrays = segments.start, segments.end, segments.phone, table.realized_phone, table.human_score
        annotations = [(u.transcribed_phones, u.inserted_phones, u.phone_times) for u in self.corpus.utterances]
        return digest(
            self.corpus.key,
            self.recording_indices,
            annotations,
            *arrays,
            list(self.protocols),
            *self.protocols.values(),
        )

    @cached_property
    def tick_labels(self) -> np.ndarray:
        """The phone of each row of the streams: from the corpus's own times where it has them, or else as aligned."""
        corpus = self.corpus
        pairs = zip(corpus.recordings, corpus.contexts, strict=True)
        return np.concatenate([label_ticks(recording, c.alignment, corpus.phone_set) for recording, c in pairs])

    def sum_by_recording(self, corpus_index: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Add up the rows of `values`, of shape `(row_count, width)`, by their `corpus_index` in `corpus.recordings`.

        Returns:
            Shape `(recording_count, 1 + width)`: each of `recording_indices`, then its sums.
        """
        sums = [np.bincount(corpus_index, column, len(self.recording_indices)) for column in values.T]
        return np.column_stack([self.recording_indices, *sums]).astype(np.int64)

    def _build_timed_trials(self) -> TrialTable:
        """Take the phones at the times that came with the corpus. Their prompt is those phones."""
        corpus = self.corpus
        timed = list(
            map(_build_timed_context, corpus.contexts, np.split(self.tick_labels, corpus.offsets[1:-1]), strict=True)
        )
        segments = corpus.build_segments(timed, np.arange(len(timed)))
        assert segments.phone_index is not None
        named = zip(segments.utterance, segments.phone_index, self._phone_names[segments.phone], strict=True)
        ids = np.array([f"{corpus.utterances[u].id}/t{index + 1}-{name}" for u, index, name in named], object)
        return TrialTable(segments, ids, np.full(len(ids), "", object), segments.phone, np.full(len(ids), np.nan))

    def _build_swap_trials(self, prompted: TrialTable, seed: int) -> TrialTable:
        swaps = simulate_substitutions(self.corpus, build_confusion_sets(self.corpus.phone_set), seed)
        return self._build_error_trials(prompted, swaps.source_index, swaps.segments, "swap")

    def _build_other_phone_trials(self, reference: TrialTable, is_clear: np.ndarray, seed: int) -> TrialTable:
        rng, phones, draws = np.random.default_rng(seed), reference.segments.phone, []
        for phone, count in enumerate(np.bincount(phones[is_clear], minlength=1).tolist()):
            candidates = np.flatnonzero(is_clear & (phones != phone))
            draws.append(np.sort(rng.choice(candidates, min(count, len(candidates)), replace=False)))
        source_index, expected_phone = np.concatenate(draws), np.repeat(np.arange(len(draws)), list(map(len, draws)))
        segments = relabel_segments(reference.segments[source_index], expected_phone)
        return self._build_error_trials(reference, source_index, segments, "as")

    def _build_error_trials(self, source: TrialTable, indices: np.ndarray, segments: Segments, kind: str) -> TrialTable:
        ids = source.id[indices] + f"/{kind}-" + self._phone_names[segments.phone]
        return TrialTable(
            segments, ids, source.word[indices], source.realized_phone[indices], np.full(len(ids), np.nan)
        )


def build_prompted_trials(corpus: AlignedCorpus) -> TrialTable:
    """Return a trial for each of `corpus.segments`."""
    ids, words, phone_names = [], [], np.array(corpus.phone_set.names, object)
    for utterance, context in zip(corpus.utterances, corpus.contexts, strict=True):
        positions = np.arange(len(context.phone)) - context.alignment.word_boundaries[context.word_index]
        names = phone_names[context.phone]
        for word_index, position, name in zip(context.word_index.tolist(), positions.tolist(), names, strict=True):
            ids.append(f"{utterance.id}/w{word_index + 1}p{position + 1}-{name}")
            words.append(context.words[word_index].text)
    is_correct = corpus.is_correct | (corpus.human_scores >= MIN_CORRECT_RATING)
    realized_phone = np.where(is_correct, corpus.segments.phone, SILENCE)
    texts = np.array(ids, object), np.array(words, object)
    return TrialTable(corpus.segments, *texts, realized_phone, corpus.human_scores)


def _build_timed_context(aligned: Context, labels: np.ndarray) -> Context:
    """Make a prompt of the runs in `labels`, so a stop's closure and release are one, with the words of `aligned`."""
    boundaries = np.flatnonzero(np.diff(labels, prepend=-2, append=-2))
    is_phone = labels[boundaries[:-1]] > SILENCE
    start, end = boundaries[:-1][is_phone], boundaries[1:][is_phone]
    phone = labels[start].astype(np.int64)
    nearest_phone = np.maximum(np.searchsorted(aligned.alignment.start, (start + end) // 2, "right") - 1, 0)
    retained_words, word_index = np.unique(aligned.word_index[nearest_phone], return_inverse=True)
    words = [
        Word(aligned.words[original].text, (tuple(phone[word_index == index].tolist()),))
        for index, original in enumerate(retained_words.tolist())
    ]
    alignment = PhoneAlignment(
        phone, word_index, start, end, start, end, np.zeros(len(labels), bool), labels == SILENCE
    )
    return replace(aligned, alignment=alignment, source=words)
