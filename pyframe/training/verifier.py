"""Fits the speech detector, and the verifier from held-out recordings with their own, corrupted and other prompts."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from pyframe.assessment.alignment import align_prompt
from pyframe.assessment.verification import UtteranceVerifier, extract_match_features
from pyframe.frontend import SpeechDetector, compute_speech_probability
from pyframe.language import Word
from pyframe.plugin.context import Context
from pyframe.plugin.streams import PHONE_STREAM
from pyframe.training.aligned_corpus import AlignedCorpus
from pyframe.training.substitutions import ConfusionSets, build_complete_confusion_sets

# These constants were chosen on held-out training speakers.
#: The number of excerpts that are drawn, each of which gives a few examples, and the most from one recording.
_DRAW_COUNT, _MAX_DRAWS_PER_RECORDING = 3000, 100
#: The most words in an excerpt. Longer prompts are easy to tell apart.
_MAX_EXCERPT_WORDS = 16
#: The fraction of the excerpts that have fewer than five words.
_SHORT_EXCERPT_FRACTION = 0.3


def fit_speech_detector(corpus: AlignedCorpus) -> SpeechDetector:
    """Fit the speech detector on the longest word of each recording of `corpus`, which is held out."""
    classifier_stream = next((name for name, d in corpus.frontend.detectors.items() if d.needs_non_speech), None)
    words = islice(_extract_longest_words(corpus), _DRAW_COUNT)
    return SpeechDetector().fit(np.array([compute_speech_probability(word) for word in words]), classifier_stream)


def fit_verifier(corpus: AlignedCorpus, seed: int) -> UtteranceVerifier:
    """Fit the verifier on the held-out `corpus`. `seed` decides the excerpts, the prompts and the networks."""
    rng, confusion_sets = np.random.default_rng(seed), build_complete_confusion_sets(corpus.phone_set)
    contexts, features, labels = corpus.contexts, [], []
    draw_count = min(_DRAW_COUNT, _MAX_DRAWS_PER_RECORDING * len(contexts))
    for index in np.resize(rng.permutation(len(contexts)), draw_count).tolist():
        words, start, end = _draw_excerpt(contexts[index], rng)
        if end > start:
            emissions = corpus.aligner.compute_emissions(contexts[index].streams.slice_rows(start, end))
            other_words, _, _ = _draw_excerpt(contexts[rng.integers(len(contexts))], rng)
            for prompt, is_match in _generate_prompts(words, other_words, confusion_sets, rng):
                if len(prompt) > 1:
                    features.append(extract_match_features(emissions, align_prompt(emissions, prompt).alignment))
                    labels.append(is_match)
    return UtteranceVerifier().fit(np.array(features), np.array(labels, bool), seed)


def _extract_longest_words(corpus: AlignedCorpus) -> Iterator[np.ndarray]:
    """Yield the phone posteriors of each recording's longest word."""
    for context in corpus.contexts:
        alignment = context.alignment
        in_word = alignment.word_index == np.bincount(alignment.word_index, alignment.end - alignment.start).argmax()
        if alignment.is_realized[in_word].any():
            yield context.streams[PHONE_STREAM][alignment.start[in_word][0] : alignment.end[in_word][-1]]


def _draw_excerpt(context: Context, rng: np.random.Generator) -> tuple[Sequence[Word], int, int]:
    """Return some consecutive words of a recording, or all, with their first row and the row after their last."""
    words, alignment = context.words, context.alignment
    is_short = rng.random() < _SHORT_EXCERPT_FRACTION
    word_count = min(len(words), int(rng.integers(1, 5) if is_short else rng.integers(6, _MAX_EXCERPT_WORDS + 1)))
    if word_count == len(words):
        return words, 0, len(alignment.pause_mask)
    first = int(rng.integers(len(words) - word_count + 1))
    first_phone, end_phone = alignment.word_boundaries[[first, first + word_count]]
    return words[first : first + word_count], int(alignment.start[first_phone]), int(alignment.end[end_phone - 1])


def _generate_prompts(
    words: Sequence[Word], other_words: Sequence[Word], confusion_sets: ConfusionSets, rng: np.random.Generator
) -> Iterator[tuple[Sequence[Word], bool]]:
    """Yield prompts for a recording of `words`, each with whether it counts as a match."""
    yield words, True
    shared_count = len({word.text for word in words} & {word.text for word in other_words})
    if 2 * shared_count < min(len(words), len(other_words)):
        yield other_words, False
    case = rng.integers(3)
    if case == 0 or len(words) < 5:  # a speaker who stops early
        yield [*words, *other_words], True
    if case == 1:  # one who gets half of the phones wrong
        yield [_corrupt_word(word, confusion_sets, rng) for word in words], True
    elif case == 2 and len(words) > 5:  # other talk before, after or on both sides
        word_count = int(rng.integers(3, len(words) - 1))
        first = int(rng.integers(len(words) - word_count + 1))
        yield words[first : first + word_count], True


def _corrupt_word(word: Word, confusion_sets: ConfusionSets, rng: np.random.Generator) -> Word:
    phones = (int(rng.choice(confusion_sets[p] or [p])) if rng.random() < 0.5 else p for p in word.pronunciations[0])
    return Word(word.text, (tuple(phones),))
