"""Small synthetic data for each kind of plugin. It has the shapes of real data, and says nothing of accuracy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from pyframe._utils.clock import RATE, SAMPLES_PER_TICK
from pyframe.audio.preprocessing import CHUNK_STEP_TICKS, normalize_loudness
from pyframe.language import ENGLISH, SILENCE, PhoneSet, Word
from pyframe.plugin.context import Context
from pyframe.plugin.interfaces import UNLABELLED, AlignedFrames, ScoredUtterance
from pyframe.plugin.segments import Segments
from pyframe.plugin.streams import MAIN_FEATURE_STREAM, PHONE_STREAM, StreamKind, Streams
from pyframe.records.alignment import PhoneAlignment
from pyframe.records.prosody import Phrasing
from pyframe.records.ratings import MAX_ASPECT_SCORE, MAX_PHONE_RATING, Ratings

#: Two vowels and four consonants of different manners, so that each has enough examples in a small data set.
PHONES = ("AA", "IY", "M", "R", "S", "T")
#: The streams of the default recipe.
STREAM_KINDS: Mapping[str, StreamKind] = {
    MAIN_FEATURE_STREAM: "features",
    PHONE_STREAM: "log_posteriors",
    "attributes": "log_posteriors",
    "sequence": "log_posteriors",
}
#: The widths are small for speed. They differ, so that a plugin that confuses two features fails.
_MAIN_FEATURE_WIDTH, _EXTRA_FEATURE_WIDTH = 24, 16
#: The numbers of phones in consecutive words. Their sum is about one sentence of speechocean762.
_WORD_LENGTHS = (2, 5, 3, 6, 4)
_PHONES_PER_UTTERANCE = sum(_WORD_LENGTHS)
#: The silence at either end of an utterance. It is even, as every phone's length is, so that CTC steps align.
_SILENCE_TICKS = 30
#: Twice the number that `OneClassScorer` needs to validate its search by speaker.
_SPEAKER_COUNT = 8
#: The logit of the spoken phone, against noise of unit variance: a posterior of about 0.97.
_PEAK_LOGIT = 8
#: An utterance's error rate is uniform up to this, so that both its phones' and its own ratings vary.
_MAX_ERROR_RATE = 0.5
#: The aspects that speechocean762 scores.
_WORD_ASPECTS = ("accuracy", "stress", "total")
_UTTERANCE_ASPECTS = ("accuracy", "completeness", "fluency", "prosody", "total")


def make_audio(seconds: float = 1.0, *, seed: int = 0) -> np.ndarray:
    """Synthesize an amplitude-modulated sawtooth wave over faint noise, as a feature receives audio.

    Args:
        seconds: The duration, which is rounded to whole 40 ms steps.
        seed: The seed of the pitch and the noise.

    Returns:
        Float32 samples at 16 kHz and the standard loudness.
    """
    rng, step = np.random.default_rng(seed), CHUNK_STEP_TICKS * SAMPLES_PER_TICK
    time = np.arange(max(round(seconds * RATE / step), 1) * step) / RATE
    sawtooth = (rng.uniform(100, 250) * time + 5 * np.sin(5 * time)) % 1 - 0.5
    envelope = np.sin(10 * time + rng.uniform(1, 2)) ** 2
    return normalize_loudness(sawtooth * envelope + rng.normal(0, 0.01, len(time)))


def make_segments(
    utterances: int = 24,
    *,
    seed: int = 0,
    wrong: bool = False,
    phones: Sequence[str] = PHONES,
    extra_streams: Mapping[str, StreamKind] | None = None,
) -> Segments:
    """Synthesize the input of a scorer, over the streams `features`, `phones`, `attributes` and `sequence`.

    Args:
        utterances: The number of utterances. Each has a context of twenty phones in five words.
        seed: The seed of the phones, their lengths and the noise.
        wrong: Whether each is a blend of two phones that are not among `phones`, too long, with features out of range.
        phones: The names of the phones to draw from.
        extra_streams: The kind of each further stream by name: `"features"`, or `"log_posteriors"` of the phones.

    Returns:
        `20 * utterances` segments, in order.
    """
    is_wrong = np.full((utterances, _PHONES_PER_UTTERANCE), wrong)
    return _synthesize_segments(np.random.default_rng(seed), is_wrong, phones, extra_streams or {})


def make_frames(utterances: int = 24, *, seed: int = 0, hop: int = 2) -> AlignedFrames:
    """Return the features of `make_segments` as a detector receives them.

    Args:
        utterances: The number of utterances.
        seed: As for `make_segments`.
        hop: The number of ticks in a frame.

    Returns:
        Float16 frames and their labels. The first phone of each utterance is `UNLABELLED`.
    """
    segments = make_segments(utterances, seed=seed)
    features = segments.streams[MAIN_FEATURE_STREAM]
    tick_labels = np.full(len(features), SILENCE)
    tick_labels[segments.rows()] = np.repeat(segments.phone, segments.length)
    first_phones = segments[::_PHONES_PER_UTTERANCE]
    tick_labels[first_phones.rows()] = UNLABELLED
    boundaries = first_phones.start[1:] - _SILENCE_TICKS
    labels = [part[: len(part) // hop * hop] for part in np.split(tick_labels, boundaries)]
    frames = [part[hop - 1 :: hop].astype(np.float16) for part in np.split(features, boundaries)]
    return AlignedFrames(frames, labels, first_phones.speaker, hop, segments.phone_set)


def make_rated_utterances(
    utterances: int = 48,
    *,
    seed: int = 0,
    phone_count: int = _PHONES_PER_UTTERANCE,
    phones: Sequence[str] = PHONES,
    extra_streams: Mapping[str, StreamKind] | None = None,
) -> tuple[list[ScoredUtterance], list[Ratings]]:
    """Synthesize the arguments of `Rater.fit`: utterances in which some phones are wrong, as in `make_segments`.

    Args:
        utterances: The number of utterances.
        seed: The seed of the phones, the errors and the noise.
        phone_count: The number of phones in each utterance.
        phones: As for `make_segments`.
        extra_streams: As for `make_segments`.

    Returns:
        The utterances and their targets. A wrong phone has 0 and a correct one 2. Every aspect of a word or an
        utterance is 10 times its fraction of correct phones.
    """
    rng = np.random.default_rng(seed)
    is_wrong = rng.random((utterances, phone_count)) < rng.uniform(0, _MAX_ERROR_RATE, (utterances, 1))
    contexts = _synthesize_segments(rng, is_wrong, phones, extra_streams or {}).contexts
    scored, ratings = [], []
    for index, (context, is_correct) in enumerate(zip(contexts, ~is_wrong, strict=True)):
        scores = (is_correct + rng.random(phone_count)) / 2
        phrasing = Phrasing(np.zeros(len(context.words), int), np.zeros(len(context.words), int))
        scored.append(ScoredUtterance(replace(context, phrasing=phrasing), scores.copy, index % _SPEAKER_COUNT))
        word_scores = MAX_ASPECT_SCORE * np.bincount(context.word_index, is_correct) / np.bincount(context.word_index)
        words = {aspect: word_scores.copy() for aspect in _WORD_ASPECTS}
        overall = dict.fromkeys(_UTTERANCE_ASPECTS, MAX_ASPECT_SCORE * float(is_correct.mean()))
        ratings.append(Ratings(MAX_PHONE_RATING * is_correct.astype(float), words, overall))
    return scored, ratings


def _synthesize_segments(
    rng: np.random.Generator, is_wrong: np.ndarray, phones: Sequence[str], extra_streams: Mapping[str, StreamKind]
) -> Segments:
    """Build one segment for each element of `is_wrong`, whose shape is `(utterance_count, phone_count)`."""
    phone_set, (utterance_count, phone_count) = _load_english_phones(), is_wrong.shape
    phone_ids = [phone_set.index(name) for name in phones]
    expected = rng.choice(phone_ids, is_wrong.shape)
    lengths = 2 * rng.integers(3, 8, is_wrong.shape) * (1 + is_wrong)

    def pad_with_silence(values: np.ndarray, fill: int) -> np.ndarray:
        return np.pad(values, ((0, 0), (1, 1)), constant_values=fill).ravel()

    one_hot, is_garbled = np.eye(len(phone_set)), pad_with_silence(is_wrong, False)
    mixtures = one_hot[pad_with_silence(expected, SILENCE)]
    other_ids = np.setdiff1d(np.arange(1, len(phone_set)), phone_ids)
    mixtures[is_garbled] = one_hot[rng.choice(other_ids, (2, is_garbled.sum()))].mean(axis=0)
    span_lengths = pad_with_silence(lengths, _SILENCE_TICKS)
    streams = _synthesize_streams(rng, mixtures, span_lengths, is_garbled, {**extra_streams, **STREAM_KINDS})

    span_ends = np.cumsum(span_lengths).reshape(utterance_count, phone_count + 2)
    end, offsets = span_ends[:, 1:-1], [0, *span_ends[:, -1].tolist()]
    contexts = [
        _build_context(streams.slice_rows(*rows), expected[index], lengths[index])
        for index, rows in enumerate(pairwise(offsets))
    ]
    utterance, phone_index = np.indices(is_wrong.shape).reshape(2, -1)
    spans, speaker = ((end - lengths).ravel(), end.ravel()), utterance % _SPEAKER_COUNT
    return Segments(
        streams, phone_set, *spans, expected.flatten(), utterance, speaker, contexts, utterance.copy(), phone_index
    )


def _synthesize_streams(
    rng: np.random.Generator,
    mixtures: np.ndarray,
    lengths: np.ndarray,
    is_garbled: np.ndarray,
    kinds: Mapping[str, StreamKind],
) -> Streams:
    """Build the streams `kinds` of spans with these `lengths`, whose weights over the phones are rows of `mixtures`."""
    phone_set, tick_mixtures = _load_english_phones(), np.repeat(mixtures, lengths, axis=0)

    def synthesize_features(width: int) -> np.ndarray:
        centroids = np.random.default_rng(0).normal(0, 2, (len(phone_set), width))
        return rng.normal(tick_mixtures @ centroids, 0.5) * np.repeat(1 + 2 * is_garbled, lengths)[:, None]

    def synthesize_posteriors(weights: np.ndarray) -> np.ndarray:
        logits = rng.normal(_PEAK_LOGIT * weights)
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    # A CTC step is two ticks. Each phone spikes at its middle step, and every other step is the blank.
    spikes = np.eye(len(phone_set))[np.full(len(tick_mixtures) // 2, SILENCE)]
    spikes[(np.cumsum(lengths) - lengths // 2) // 2] = mixtures
    arrays = {
        MAIN_FEATURE_STREAM: synthesize_features(_MAIN_FEATURE_WIDTH),
        PHONE_STREAM: synthesize_posteriors(tick_mixtures),
        "attributes": -np.logaddexp(0, rng.normal(_PEAK_LOGIT * (0.5 - tick_mixtures @ phone_set.attributes))),
        "sequence": np.repeat(synthesize_posteriors(spikes), 2, axis=0),
    }
    for name in sorted(kinds.keys() - arrays.keys()):
        is_feature = kinds[name] == "features"
        arrays[name] = synthesize_features(_EXTRA_FEATURE_WIDTH) if is_feature else synthesize_posteriors(tick_mixtures)
    return Streams(kinds, {name: array.astype(np.float32) for name, array in arrays.items()}.__getitem__)


def _build_context(streams: Streams, phone: np.ndarray, lengths: np.ndarray) -> Context:
    """Group `phone` into words, each stressed on its first vowel, and align them to consecutive `lengths`."""
    phone_set, words = _load_english_phones(), []
    word_index = np.repeat(np.arange(len(phone)), np.resize(_WORD_LENGTHS, len(phone)))[: len(phone)]
    for index in range(word_index[-1] + 1):
        phone_ids = phone[word_index == index]
        is_vowel = phone_set.is_vowel[phone_ids]
        stress = np.where(is_vowel, np.cumsum(is_vowel) == 1, -1)
        text = "".join(phone_set.names[phone_id] for phone_id in phone_ids).lower()
        words.append(Word(text, (tuple(phone_ids.tolist()),), stress=(tuple(stress.tolist()),)))
    end = _SILENCE_TICKS + np.cumsum(lengths)
    start, pause_mask = end - lengths, np.pad(np.zeros(lengths.sum(), bool), _SILENCE_TICKS, constant_values=True)
    alignment = PhoneAlignment(phone, word_index, start, end, start, end, np.zeros_like(pause_mask), pause_mask)
    return Context(streams, phone_set, alignment, words)


@cache
def _load_english_phones() -> PhoneSet:
    return PhoneSet.load(ENGLISH)
