"""Simulated errors: correct speech whose prompt is changed to expect another phone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyframe._utils.spans import group_indices
from pyframe.assessment.alignment import align_prompt
from pyframe.language import PhoneSet, Word
from pyframe.plugin.context import Context
from pyframe.plugin.segments import Segments
from pyframe.records.alignment import pack_alignments, unpack_alignments
from pyframe.training.aligned_corpus import AlignedCorpus

#: For each phone id, the phones that it may be replaced by.
type ConfusionSets = Sequence[Sequence[int]]

#: Phones that are changed in one prompt lie this far apart, about two words, so that neither affects the other.
CHANGE_SPACING = 8


@dataclass(frozen=True)
class SimulatedSubstitutions:
    """Correctly said phones that the prompt was changed not to expect.

    Attributes:
        segments: Where each changed phone was aligned, in the context of its changed prompt.
        source_index: The index of each in `AlignedCorpus.segments`, whose `phone` is what was really said.
    """

    segments: Segments
    source_index: np.ndarray


def simulate_substitutions(corpus: AlignedCorpus, confusion_sets: ConfusionSets, seed: int) -> SimulatedSubstitutions:
    """Replace every correct phone of `corpus`, where that is audible, by one of its `confusion_sets`, and align again.

    Args:
        corpus: The recordings.
        confusion_sets: The replacements to draw from.
        seed: The seed of the draws.
    """

    def align_changed_prompts() -> tuple[np.ndarray, dict]:
        rng = np.random.default_rng(seed)
        indices = range(len(corpus.recordings))
        changed = [(i, context) for i in indices for context in corrupt_prompt(corpus, i, confusion_sets, rng)]
        return np.array([i for i, _ in changed], np.int64), pack_alignments([c.alignment for _, c in changed])

    recording_index, packed = corpus.load_or_compute(["substitutions", confusion_sets, seed], align_changed_prompts)
    originals = [corpus.contexts[index] for index in recording_index.tolist()]
    contexts = list(map(Context.replace_alignment, originals, unpack_alignments(packed), strict=True))
    segments = corpus.build_segments(contexts, recording_index)
    source_index = corpus.segment_offsets[segments.utterance] + segments.phone_index
    is_changed = segments.phone != corpus.segments.phone[source_index]
    return SimulatedSubstitutions(segments[is_changed], source_index[is_changed])


def corrupt_prompt(
    corpus: AlignedCorpus, index: int, confusion_sets: ConfusionSets, rng: np.random.Generator
) -> Iterator[Context]:
    """Yield changed prompts of one recording, aligned, among which each correct phone is changed at most once.

    Args:
        corpus: The recordings.
        index: The index of the recording.
        confusion_sets: The replacements to draw from.
        rng: The source of the draws.
    """
    context = corpus.contexts[index]
    phones, is_word_initial = context.phone.tolist(), np.diff(context.word_index, prepend=-1) > 0
    replacements = context.phone.copy()
    first_segment, end_segment = corpus.segment_offsets[index : index + 2]
    is_correct = corpus.is_correct[first_segment:end_segment]
    for position in np.flatnonzero(is_correct).tolist():
        audible = [
            candidate
            for candidate in confusion_sets[phones[position]]
            if corpus.phone_set.audible_swap(phones, position, is_word_initial[position], candidate)
        ]
        if audible:
            replacements[position] = audible[rng.integers(len(audible))]
    emissions = corpus.compute_emissions(index)
    for offset in range(CHANGE_SPACING):
        is_changed = (replacements != context.phone) & (np.arange(len(phones)) % CHANGE_SPACING == offset)
        if is_changed.any():
            prompt = np.split(
                np.where(is_changed, replacements, context.phone), context.alignment.word_boundaries[1:-1]
            )
            words = [Word("", (tuple(word.tolist()),)) for word in prompt]
            yield context.replace_alignment(align_prompt(emissions, words).alignment)


def relabel_segments(segments: Segments, phone: np.ndarray) -> Segments:
    """Return `segments` with `phone` as their expected phones, each in a context whose prompt agrees with that.

    Changes that are at least `CHANGE_SPACING` apart share a context, so that there are few of them.
    """
    contexts: list[Context] = []
    context_index = np.zeros(len(segments), np.int64)
    for context, indices, phone_index in segments.group_by_context():
        repetition = np.zeros(len(indices), np.int64)  # one phone may be relabelled several times
        for repeated in group_indices(phone_index):
            repetition[repeated] = np.arange(len(repeated))
        for members in group_indices(repetition * CHANGE_SPACING + phone_index % CHANGE_SPACING):
            prompt = context.phone.copy()
            member_positions, member_indices = phone_index[members], indices[members]
            prompt[member_positions] = phone[member_indices]
            context_index[member_indices] = len(contexts)
            contexts.append(context.replace_alignment(replace(context.alignment, phone=prompt)))
    return replace(segments, phone=phone, contexts=contexts, context_index=context_index)


def build_confusion_sets(phone_set: PhoneSet) -> list[list[int]]:
    """Return for each phone those that the substitution table of `phone_set` pairs it with, in either direction."""
    pairs = {pair for first, second, _ in phone_set.substitutions for pair in ((first, second), (second, first))}
    return [sorted(second for first, second in pairs if first == phone) for phone in range(len(phone_set))]


def build_complete_confusion_sets(phone_set: PhoneSet) -> list[list[int]]:
    """Extend `build_confusion_sets(phone_set)`: a phone that has none gets those of the nearest attributes."""
    attributes = np.column_stack([phone_set.attributes, phone_set.is_vowel])
    distance = (attributes[:, None] != attributes).sum(axis=2).astype(float)
    distance[0] = distance[:, 0] = np.inf
    np.fill_diagonal(distance, np.inf)
    confusion_sets = build_confusion_sets(phone_set)
    for phone in [phone for phone in range(1, len(phone_set)) if not confusion_sets[phone]]:
        is_near = (distance[phone] <= distance[phone].min() + 1) & np.isfinite(distance[phone])
        for neighbour in np.flatnonzero(is_near).tolist():
            confusion_sets[phone].append(neighbour)
            confusion_sets[neighbour].append(phone)
    return [sorted(set(phones)) for phones in confusion_sets]
