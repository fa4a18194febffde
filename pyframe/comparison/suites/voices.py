"""The material of assembled recordings: each speaker's aligned sentences, and a simulated room to mix them in."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from pyframe._utils.clock import RATE
from pyframe.audio.preprocessing import normalize_loudness
from pyframe.audio.reading import read_utterance
from pyframe.model.model import Model
from pyframe.records.utterance import Interval, Utterance
from pyframe.training.augmentation import SPEECH_AMPLITUDE
from pyframe.training.speakers import get_speaker_id

#: speechocean762's children are 6 to 15 years old, and its adults 19 or more.
MIN_ADULT_AGE = 16
#: All of a speechocean762 speaker's recordings, and about five minutes of a LibriSpeech speaker's.
_MAX_SENTENCE_COUNT = 24
#: A word that is shorter, or has fewer phones, is reduced in a sentence, and nobody says it so in a list.
_MIN_WORD_SECONDS, _MIN_WORD_PHONE_COUNT = 0.28, 3
#: Below this mean human score, most of a word's phones are wrong, and nobody can tell which word was meant.
_MIN_WORD_MARK = 1.0
#: Kept on either side of a sentence, in seconds.
_SENTENCE_MARGIN_SECONDS = 0.1
#: 10 ms, which removes the click at a cut.
_FADE_SAMPLE_COUNT = RATE // 100
#: The edges, in Hz, of the bands in which two voices get one long-term spectrum: about an octave each.
_BAND_EDGES = np.array([0, 500, 1000, 2000, 4000, 6000, RATE / 2 + 1])
#: 32 ms windows, and cepstra up to 1.5 ms, which is below the pitch period of a child.
_WINDOW_SAMPLE_COUNT, _ENVELOPE_CEPSTRUM_COUNT = 512, 24


class Clip(NamedTuple):
    """The `samples` of one `speaker`, or "" for music, and the `words` in them, in seconds from their start."""

    samples: np.ndarray
    speaker: str
    words: tuple[Interval, ...] = ()

    def slice_words(self, start: int, end: int, margin: float = 0.0) -> Clip:
        """Return the words `start:end`, with up to `margin` seconds on either side."""
        words = self.words[start:end]
        offset = max(0.0, words[0].start - margin)
        samples = self.samples[round(offset * RATE) : round((words[-1].end + margin) * RATE)]
        return Clip(samples, self.speaker, tuple(Interval(text, a - offset, b - offset) for text, a, b in words))


@dataclass(frozen=True)
class Voice:
    """One speaker.

    Attributes:
        name: Unique among the voices.
        is_child: Whether the corpus gives an age below `MIN_ADULT_AGE`.
        sentences: In the corpus's order, each at the standard loudness.
        words: For each word that can stand in a list, the clips in which it was said.
    """

    name: str
    is_child: bool
    sentences: Sequence[Clip]
    words: dict[str, list[Clip]]

    @cached_property
    def band_levels(self) -> np.ndarray:
        """The log amplitude of the long-term spectrum in each band of `_BAND_EDGES`."""
        samples = np.concatenate([sentence.samples for sentence in self.sentences])
        frequencies, power = scipy.signal.welch(samples, RATE, noverlap=0)
        return np.log(np.histogram(frequencies, _BAND_EDGES, weights=power)[0]) / 2


def load_voices(model: Model, utterances: Iterable[Utterance]) -> list[Voice]:
    """Align `utterances` with `model`, and group them by speaker. One that lacks any of its words is left out."""
    by_speaker = defaultdict(list)
    for utterance in utterances:
        by_speaker[" ".join(get_speaker_id(utterance)).strip()].append(utterance)
    names = {u: name for name, own in by_speaker.items() for u in own[:_MAX_SENTENCE_COUNT]}
    voices: dict[str, Voice] = {}
    for (utterance, name), result in zip(names.items(), model.align_corpus(list(names)), strict=True):
        if result.status != "ok" or any(word.start == word.end for word in result.words):
            continue
        times = tuple(Interval(word.text.lower(), word.start, word.end) for word in result.words)
        sentence = Clip(normalize_loudness(read_utterance(utterance)), name, times)
        voice = voices.get(name, Voice(name, (utterance.age or MIN_ADULT_AGE) < MIN_ADULT_AGE, [], {}))
        for index, word in enumerate(result.words):
            is_intelligible = not utterance.marks or np.mean(utterance.marks[index]) >= _MIN_WORD_MARK
            is_long = word.end - word.start >= _MIN_WORD_SECONDS and len(word.phones) >= _MIN_WORD_PHONE_COUNT
            if is_intelligible and is_long:
                voice.words.setdefault(times[index].label, []).append(sentence.slice_words(index, index + 1))
        trimmed = sentence.slice_words(0, len(times), _SENTENCE_MARGIN_SECONDS)
        voices[name] = replace(voice, sentences=[*voice.sentences, trimmed])
    return list(voices.values())


def mix_clips(clips: Sequence[tuple[float, Clip]], voices: Sequence[Voice], rng: np.random.Generator) -> np.ndarray:
    """Mix clips in one room, so that neither level, long-term spectrum nor background tells their speakers apart.

    Args:
        clips: Each clip's start in seconds, and the clip, in order.
        voices: Their speakers. Each is equalised to the mean of their long-term spectra.
        rng: Draws the room, the noise, and a level within 2 dB for each clip.

    Returns:
        Float32 samples at 16 kHz, which end half a second after the last clip.
    """
    mean_levels = np.mean([voice.band_levels for voice in voices], axis=0)
    log_gains = {voice.name: mean_levels - voice.band_levels for voice in voices}
    mixture = np.zeros(round((clips[-1][0] + 0.5) * RATE) + len(clips[-1][1].samples))
    for start, clip in clips:
        samples = _equalize(clip.samples, log_gains[clip.speaker]) if clip.speaker else clip.samples
        distance_to_edge = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1])
        fade = np.minimum(1, distance_to_edge / _FADE_SAMPLE_COUNT)
        offset = round(start * RATE)
        mixture[offset : offset + len(samples)] += normalize_loudness(samples) * fade * 10 ** rng.uniform(-0.1, 0.1)
    # A direct path, and a tail 8 to 16 dB below it that decays by 60 dB in 0.15 to 0.4 s.
    tail_length = int(rng.uniform(0.15, 0.4) * RATE)
    tail = rng.standard_normal(tail_length) * np.logspace(0, -3, tail_length)
    tail *= 10 ** (-rng.uniform(8, 16) / 20) / np.linalg.norm(tail)
    mixture += scipy.signal.oaconvolve(mixture, tail)[: len(mixture)]
    # Low-pass noise, 25 to 35 dB below the speech.
    noise = scipy.signal.lfilter([1], [1, -0.9], rng.standard_normal(len(mixture)))
    mixture += noise / noise.std() * SPEECH_AMPLITUDE * 10 ** (-rng.uniform(25, 35) / 20)
    return (mixture / max(1, np.abs(mixture).max())).astype(np.float32)


def shift_pitch(clip: Clip, factor: float) -> Clip:
    """Multiply the pitch and the speed of `clip` by `factor`, and keep its formants."""
    resampled = scipy.signal.resample(clip.samples, round(len(clip.samples) / factor))
    transform = scipy.signal.ShortTimeFFT.from_window("hann", RATE, _WINDOW_SAMPLE_COUNT, _WINDOW_SAMPLE_COUNT * 3 // 4)
    spectrum = transform.stft(resampled)
    cepstrum = scipy.fft.dct(np.log(np.abs(spectrum) + 1e-4), axis=0)
    envelope = scipy.fft.idct(cepstrum[:_ENVELOPE_CEPSTRUM_COUNT], n=len(spectrum), axis=0)
    source_bins = np.minimum(np.arange(len(spectrum)) * factor, len(spectrum) - 1).round().astype(int)
    samples = transform.istft(spectrum * np.exp(envelope[source_bins] - envelope), k1=len(resampled))
    return Clip(samples, clip.speaker, tuple(Interval(text, a / factor, b / factor) for text, a, b in clip.words))


def synthesize_music(seconds: float, rng: np.random.Generator) -> Clip:
    """Return about `seconds` of a synthetic melody with vibrato, over chords and a drum, drawn from `rng`."""
    time = np.arange(round(rng.uniform(0.25, 0.5) * RATE)) / RATE
    scale = rng.uniform(200, 300) * 2 ** (np.array([0, 2, 4, 5, 7, 9, 11, 12, 14, 16]) / 12)
    harmonic_amplitudes, vibrato = rng.random(8) / np.arange(1, 9), 3e-4 * np.sin(2 * np.pi * 5.5 * time)
    envelope = np.minimum(1, time / 0.02) * np.exp(-time * rng.uniform(1, 6))

    def synthesize_note(frequency: float) -> np.ndarray:
        phases = 2 * np.pi * frequency * np.outer(time + vibrato, np.arange(1, 9))
        return np.sin(phases) @ harmonic_amplitudes * envelope

    melody, bass = (np.array([synthesize_note(frequency) for frequency in scale / octave]) for octave in (1, 2))
    beat_count = max(1, round(seconds / time[-1]))
    roots = np.repeat(rng.integers(0, 6, beat_count), 4)[:beat_count]
    drum = rng.standard_normal((beat_count, len(time))) * np.exp(-40 * time)
    beats = (
        melody[rng.integers(0, len(scale), beat_count)] + (bass[roots] + bass[roots + 2] + bass[roots + 4] + drum) / 3
    )
    return Clip(beats.ravel(), "")


def _equalize(samples: np.ndarray, log_gains: np.ndarray) -> np.ndarray:
    length = scipy.fft.next_fast_len(len(samples), real=True)
    band_centres = (_BAND_EDGES[:-1] + _BAND_EDGES[1:]) / 2
    gain = np.exp(np.interp(scipy.fft.rfftfreq(length, 1 / RATE), band_centres, log_gains))
    return scipy.fft.irfft(scipy.fft.rfft(samples, length) * gain, length)[: len(samples)]
