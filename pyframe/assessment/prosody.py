"""The stages `annotate_prosody` and `add_syllables`: phrasing and stress for the rater, and syllables for a result."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from pyframe.assessment.phrasing import compute_phrasing
from pyframe.assessment.stress import MIN_STRESS_SCORE, PRIMARY_STRESS, StressModel, list_stress_patterns
from pyframe.language import UNKNOWN_STRESS
from pyframe.language.syllables import split_spelling
from pyframe.plugin.context import Context
from pyframe.records.results import Result, Syllable


def annotate_prosody(
    context: Context,
    tick_indices: np.ndarray,
    text: str | None,
    stress_model: StressModel | None,
    other_speech: np.ndarray | None = None,
) -> Context:
    """Return a copy of `context` with its `phrasing` and, if there is a `stress_model`, its `stress_estimate`.

    `tick_indices`, `text` and `other_speech` are as for `compute_phrasing`.
    """
    phrasing = compute_phrasing(context, tick_indices, text, other_speech)
    return replace(context, phrasing=phrasing, stress_estimate=stress_model.predict(context) if stress_model else None)


def add_syllables(result: Result, context: Context) -> Result:
    """Return a copy of `result`, which was built from `context`, whose words have `syllables` and `stress_accepted`."""
    phones, estimate, words = result.phones, context.stress_estimate, []
    boundaries, phone_ids = context.syllable_boundaries.tolist(), context.phone.tolist()
    aligned_stress = np.maximum.reduceat(context.stress, boundaries[:-1]).tolist()
    word_boundaries = np.searchsorted(boundaries, context.alignment.word_boundaries).tolist()
    for index, (word, (first, last)) in enumerate(zip(result.words, pairwise(word_boundaries), strict=True)):
        spelling = split_spelling(word.text, tuple(phone_ids[boundaries[first] : boundaries[last]]), context.phone_set)
        syllables = []
        for offset, (start, end) in enumerate(pairwise(boundaries[first : last + 1])):
            spoken = [phone for phone in phones[start:end] if phone.end > phone.start] or phones[start : start + 1]
            syllables.append(Syllable(spoken[0].start, spoken[-1].end, text=spelling[offset] if spelling else None))
        expected, is_accepted = tuple(aligned_stress[first:last]), None
        if estimate and last - first > 1 and word.end > word.start:
            probability = estimate.syllable_probability[first:last].tolist()
            heard = max(range(last - first), key=lambda i: (syllables[i].end > syllables[i].start, probability[i]))
            for offset, syllable in enumerate(syllables):
                syllable.predicted_stress = PRIMARY_STRESS * (offset == heard)
            if patterns := list_stress_patterns(context.words[index], last - first, context.phone_set):
                expected = max(patterns, key=lambda p: (_get_primary_probability(p, probability), p == expected))
                is_accepted = expected[heard] == PRIMARY_STRESS or bool(estimate.word_score[index] >= MIN_STRESS_SCORE)
        for syllable, stress in zip(syllables, expected, strict=True):
            syllable.expected_stress = None if stress == UNKNOWN_STRESS else stress
        words.append(replace(word, syllables=syllables, stress_accepted=is_accepted))
    return replace(result, words=words)


def _get_primary_probability(pattern: tuple[int, ...], probability: list[float]) -> float:
    return max(value for value, stress in zip(probability, pattern, strict=True) if stress == PRIMARY_STRESS)
