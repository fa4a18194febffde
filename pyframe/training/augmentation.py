"""Turns clean training speech into what users bring: other voices, rooms, noise, telephones, clipping, single words.

The probabilities and ranges were chosen on held-out training speakers, with `benches/robustness.py`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy  # which loads `fft` and `signal` only when they are used: they take a second

from pyframe._utils.clock import RATE, SAMPLES_PER_TICK
from pyframe._utils.spans import find_runs
from pyframe.audio.preprocessing import CHUNK_STEP_TICKS, MARGIN_TICKS, normalize_loudness
from pyframe.language import SILENCE
from pyframe.training.time_stretch import stretch_time

#: A clip lasts from 120 ms to 15 s, so that it still fits one chunk after it is slowed down and padded.
_MIN_CLIP_TICKS, _MAX_CLIP_TICKS = 3 * CHUNK_STEP_TICKS, 1500
#: The amplitude of speech at the standard loudness.
SPEECH_AMPLITUDE = 0.1
#: The fraction of the clips from which one sound is also taken and held alone, and the range of its ticks.
_SUSTAINED_FRACTION, _SUSTAINED_TICK_RANGE = 0.1, (20, 250)
#: A sound can be held if it lasts 80 ms, and its power varies by less than 10 dB. That of a stop varies by more.
_MIN_SUSTAINABLE_TICKS, _MAX_SUSTAINABLE_POWER_RATIO = 8, 10


class Clip(NamedTuple):
    """Samples that are ready for a feature, and the label of each of their ticks."""

    samples: np.ndarray
    labels: np.ndarray

    def slice_ticks(self, start: int, end: int) -> Clip:
        """Return the ticks `start:end`."""
        return Clip(self.samples[start * SAMPLES_PER_TICK : end * SAMPLES_PER_TICK], self.labels[start:end])

    def pad_with_silence(self, before: int, after: int) -> Clip:
        """Return a copy with `before` and `after` ticks of digital silence."""
        samples = np.pad(self.samples, (before * SAMPLES_PER_TICK, after * SAMPLES_PER_TICK))
        return Clip(samples, np.pad(self.labels, (before, after), constant_values=SILENCE))


def generate_variations(
    speech: Clip, word_boundaries: np.ndarray, rng: np.random.Generator, is_word_list: bool = False
) -> Iterator[Clip]:
    """Cut speech into single words and phrases, and change each in its own way.

    Now and then add one sound that is held, or noise alone.

    Args:
        speech: Any length of one speaker's speech.
        word_boundaries: The tick between each word and the next.
        rng: The source of every random choice.
        is_word_list: Whether each word was said alone. No phrases are then made.
    """
    boundaries, first_word = [0, *word_boundaries.tolist(), len(speech.labels)], 0
    while first_word < len(boundaries) - 1:
        word_count = 1 if is_word_list or rng.random() < 0.45 else int(rng.integers(4, 17))
        end_word = min(first_word + word_count, len(boundaries) - 1)
        start, end = boundaries[first_word], min(boundaries[end_word], boundaries[first_word] + _MAX_CLIP_TICKS)
        if end - start >= _MIN_CLIP_TICKS:
            yield simulate_recording(perturb_speed(speech.slice_ticks(start, end), rng), rng)
        if rng.random() < _SUSTAINED_FRACTION and (held := sustain_phone(speech.slice_ticks(start, end), rng)):
            yield simulate_recording(perturb_speed(held, rng), rng)
        first_word = end_word
        if rng.random() < 0.02:
            tick_count = CHUNK_STEP_TICKS * int(rng.integers(5, 50))
            noise = _generate_noise(tick_count * SAMPLES_PER_TICK, rng)
            yield simulate_recording(Clip(noise, np.full(tick_count, SILENCE)), rng)


def sustain_phone(clip: Clip, rng: np.random.Generator) -> Clip | None:
    """Draw a phone of `clip` using `rng`, and hold it alone, as in "sssss". Returns None if none can be held."""
    power = clip.samples.reshape(-1, SAMPLES_PER_TICK).var(axis=1)
    speech_labels = clip.labels[clip.labels > SILENCE]
    phones = np.unique(speech_labels)
    for phone in rng.permutation(phones).tolist():
        start, end = max(zip(*find_runs(clip.labels == phone), strict=True), key=lambda run: run[1] - run[0])
        margin = (end - start) // 5  # the ends are transitions to the neighbours
        middle = power[start + margin : end - margin]
        if end - start >= _MIN_SUSTAINABLE_TICKS and middle.max() < _MAX_SUSTAINABLE_POWER_RATIO * middle.min():
            log_tick_count = rng.uniform(*np.log(_SUSTAINED_TICK_RANGE))
            tick_count = round(np.exp(log_tick_count))
            source = clip.slice_ticks(start + margin, end - margin).samples
            samples = stretch_time(source, tick_count * SAMPLES_PER_TICK, rng)
            fade_in, fade_out = rng.uniform(0.02, 0.1, 2) * RATE
            ramp = np.arange(len(samples))
            samples *= np.minimum(ramp / fade_in, ramp[::-1] / fade_out).clip(max=1)
            held = Clip(samples, np.full(tick_count, phone, clip.labels.dtype))
            return held.pad_with_silence(*rng.integers(MARGIN_TICKS + 1, size=2))
    return None


def perturb_speed(clip: Clip, rng: np.random.Generator) -> Clip:
    """Resample `clip`, which changes its speed, pitch and formants, and perhaps pad it with silence, using `rng`."""
    padded = clip.pad_with_silence(*rng.integers(0, MARGIN_TICKS + 1, 2) * (rng.random() < 0.4))
    tick_count = CHUNK_STEP_TICKS * round(len(padded.labels) * rng.uniform(0.86, 1.12) / CHUNK_STEP_TICKS)
    labels = padded.labels[((np.arange(tick_count) + 0.5) * len(padded.labels) / tick_count).astype(int)]
    return Clip(scipy.signal.resample(padded.samples, tick_count * SAMPLES_PER_TICK), labels)


def simulate_recording(clip: Clip, rng: np.random.Generator) -> Clip:
    """Give `clip` another room, background, microphone and channel, drawn from `rng`."""
    samples = normalize_loudness(clip.samples)
    if rng.random() < 0.2:
        samples = scipy.signal.fftconvolve(samples, _generate_room_response(rng))[: len(samples)]
    if rng.random() < 0.6:
        samples = samples + _generate_noise(len(samples), rng) * SPEECH_AMPLITUDE * 10 ** (-rng.uniform(15, 45) / 20)
    if rng.random() < 0.12:
        limit = np.abs(samples).max() * rng.uniform(0.15, 0.7)
        samples = samples.clip(-limit, limit)
    gain = _generate_channel_response(scipy.fft.rfftfreq(len(samples), 1 / RATE), rng)
    samples = scipy.fft.irfft(scipy.fft.rfft(samples) * gain)
    return Clip(normalize_loudness(samples) * np.float32(10 ** rng.uniform(-0.15, 0.15)), clip.labels)


def _generate_room_response(rng: np.random.Generator) -> np.ndarray:
    """Return a direct path, and a tail 4 to 16 dB below it that decays in 0.1 to 0.5 s."""
    length = int(rng.uniform(0.1, 0.5) * RATE)
    response = rng.standard_normal(length) * np.logspace(0, -3, length)
    response *= 10 ** (-rng.uniform(4, 16) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response


def _generate_noise(sample_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return noise of power 1, from white to brown, at times with a hum or a whistle in it."""
    frequencies = scipy.fft.rfftfreq(sample_count, 1 / RATE)
    spectrum = np.maximum(frequencies, 40) ** -rng.uniform(-0.1, 1) * _generate_equalizer(frequencies, 4, rng)
    noise = scipy.fft.irfft(scipy.fft.rfft(rng.standard_normal(sample_count)) * spectrum)
    if rng.random() < 0.2:
        log_frequency = rng.uniform(np.log(50), np.log(3000))
        phase = 2 * np.pi * np.exp(log_frequency) * np.arange(sample_count) / RATE
        tone = sum(np.sin(harmonic * phase) * rng.random() ** harmonic for harmonic in range(1, rng.integers(2, 5)))
        noise += tone * noise.std() * 10 ** rng.uniform(0, 3)
    return noise / noise.std()


def _generate_equalizer(frequencies: np.ndarray, std_decibels: float, rng: np.random.Generator) -> np.ndarray:
    decibels = np.interp(frequencies, [0, 300, 800, 1600, 3000, 5000, 8000], rng.normal(0, std_decibels, 7))
    return 10 ** (decibels / 20)


def _generate_channel_response(frequencies: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return an uneven gain, which often ends where a telephone's does, and at times where a codec's does."""
    gain, draw = _generate_equalizer(frequencies, 2.5, rng), rng.random()
    if draw < 0.35:
        cutoff = rng.uniform(3400, 4100) if draw < 0.25 else rng.uniform(5000, 7800)
        gain *= np.clip((cutoff - frequencies) / 300, 0, 1)
    if draw < 0.1:
        gain *= np.clip((frequencies - 100) / 200, 0, 1)
    return gain
