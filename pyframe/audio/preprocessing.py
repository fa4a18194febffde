"""Prepares a recording for a feature: long silences are removed, and the rest is cut into chunks of one loudness.

This makes verdicts independent of gain, of a DC offset and of the silence around the speech.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyframe._utils.clock import RATE, SAMPLES_PER_TICK, TICKS_PER_SECOND

#: Ticks retained on either side of any sound: enough for a weak /f/ or the release of a stop.
MARGIN_TICKS = 20
#: 20 s, which is within the 30 s window of a Whisper encoder.
MAX_CHUNK_TICKS = 2000
#: A chunk's length is a multiple of this, the largest `Feature.hop`.
CHUNK_STEP_TICKS = 4
#: A tick is a sound if it is 8 dB above the background, or within 25 dB of the speech. Chosen on training speakers.
_MIN_BACKGROUND_RATIO, _MIN_SPEECH_RATIO = 10**0.8, 10**-2.5
#: Speech is scaled to -20 dB of full scale.
_STANDARD_POWER = 0.01
#: -160 dB, which is below the quantisation noise of 24-bit audio.
_DIGITAL_SILENCE_POWER = 1e-16


@dataclass(frozen=True)
class PreprocessedAudio:
    """A recording, with the ticks of it that are analysed.

    Attributes:
        samples: The whole recording at 16 kHz.
        tick_indices: The retained ticks of `samples`. Every stream has one row for each.
        chunk_boundaries: Where the chunks begin and end, as indices into `tick_indices`.
    """

    samples: np.ndarray
    tick_indices: np.ndarray
    chunk_boundaries: list[int]

    @classmethod
    def from_samples(cls, samples: np.ndarray) -> Self:
        """Select the ticks near any sound in `samples`, which are mono at 16 kHz."""
        power, difference_power = _compute_tick_powers(samples)
        nonzero = np.flatnonzero(power > _DIGITAL_SILENCE_POWER)
        if len(nonzero) < CHUNK_STEP_TICKS:
            return cls(samples, nonzero[:0], [0])
        is_sound = _detect_sound(power, nonzero) | _detect_sound(difference_power, nonzero)
        is_near_sound = _compute_moving_sum(is_sound, MARGIN_TICKS) > 0
        tick_indices = nonzero[0] + np.flatnonzero(is_near_sound[nonzero[0] : nonzero[-1] + 1])
        return cls(samples, tick_indices, _choose_chunk_boundaries(power[tick_indices]))

    @property
    def duration(self) -> float:
        """The length of the whole recording, in seconds."""
        return len(self.samples) / RATE

    @property
    def tick_count(self) -> int:
        """The number of retained ticks."""
        return len(self.tick_indices)

    @property
    def chunk_count(self) -> int:
        """The number of chunks. Digital silence has none."""
        return len(self.chunk_boundaries) - 1

    def extract_chunk(self, index: int) -> np.ndarray:
        """Return the samples of chunk `index` at the standard loudness, padded to a multiple of `CHUNK_STEP_TICKS`."""
        start, end = self.chunk_boundaries[index : index + 2]
        ticks = _split_into_ticks(self.samples)[self.tick_indices[start:end]]
        padding = -len(ticks) % CHUNK_STEP_TICKS * SAMPLES_PER_TICK
        return np.pad(normalize_loudness(ticks.ravel()), (0, padding), mode="reflect")

    def pad_with_silence(self, margin_ticks: int) -> Self:
        """Return the first chunk as a recording of its own, with `margin_ticks` of silence before and after it."""
        samples = np.pad(self.extract_chunk(0)[: self.tick_count * SAMPLES_PER_TICK], margin_ticks * SAMPLES_PER_TICK)
        tick_count = self.tick_count + 2 * margin_ticks
        return type(self)(samples, np.arange(tick_count), [0, tick_count])

    def select_ticks(self, tick_indices: np.ndarray) -> Self:
        """Return the recording with the ticks `tick_indices`, in any order, as its retained ones."""
        power = _compute_tick_powers(self.samples)[0]
        return type(self)(self.samples, tick_indices, _choose_chunk_boundaries(power[tick_indices]))

    def convert_to_seconds(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Convert the spans `start:end` of retained ticks to times in the recording. An empty span stays empty.

        Returns:
            The start and end times in seconds, each of the shape of `start`.
        """
        start_tick = self.tick_indices[np.minimum(start, self.tick_count - 1)]
        end_tick = np.where(end > 0, self.tick_indices[end - 1] + 1, start_tick)
        return np.where(end > start, start_tick, end_tick) / TICKS_PER_SECOND, end_tick / TICKS_PER_SECOND


def normalize_loudness(samples: np.ndarray) -> np.ndarray:
    """Remove the DC offset of `samples`, and scale the speech to the standard loudness, as float32."""
    centred = samples - samples.mean(dtype=np.float64)
    speech_power = _estimate_speech_power(_split_into_ticks(centred).var(axis=1))
    return (centred * np.sqrt(_STANDARD_POWER / speech_power)).astype(np.float32)


def _split_into_ticks(samples: np.ndarray) -> np.ndarray:
    return samples[: len(samples) // SAMPLES_PER_TICK * SAMPLES_PER_TICK].reshape(-1, SAMPLES_PER_TICK)


def _compute_tick_powers(samples: np.ndarray) -> np.ndarray:
    """Return each tick's power, which shows vowels, and that of its first difference, which shows fricatives."""
    ticks = _split_into_ticks(samples)
    blocks = (block.astype(np.float64) for block in np.array_split(ticks, len(ticks) // MAX_CHUNK_TICKS + 1))
    return np.hstack([[block.var(axis=1), np.diff(block).var(axis=1)] for block in blocks])


def _estimate_speech_power(power: np.ndarray) -> float:
    """Average `power` weighted by itself, which discounts silence. The loudest 50 ms, such as a click, are capped."""
    max_power = np.sort(power)[-min(5, len(power))]
    capped = np.minimum(power, max_power) + _DIGITAL_SILENCE_POWER
    return float(np.square(capped).sum() / capped.sum())


def _compute_moving_sum(values: np.ndarray, radius: int) -> np.ndarray:
    return np.convolve(values, np.ones(2 * radius + 1))[radius:-radius]


def _detect_sound(power: np.ndarray, nonzero: np.ndarray) -> np.ndarray:
    smoothed = _compute_moving_sum(power, 2) / 5
    background_power = float(np.quantile(smoothed[nonzero], 0.1))
    speech_power = _estimate_speech_power(smoothed[nonzero])
    return smoothed > min(background_power * _MIN_BACKGROUND_RATIO, speech_power * _MIN_SPEECH_RATIO)


def _choose_chunk_boundaries(power: np.ndarray) -> list[int]:
    """Cut at the quietest tick in the second half of each full-length chunk, leaving at least 1 s for the last."""
    boundaries = [0]
    loudness = _compute_moving_sum(power, MARGIN_TICKS // 2)
    while len(power) - boundaries[-1] > MAX_CHUNK_TICKS:
        latest = min(boundaries[-1] + MAX_CHUNK_TICKS, len(power) - TICKS_PER_SECOND)
        candidates = np.arange(boundaries[-1] + MAX_CHUNK_TICKS // 2, latest, CHUNK_STEP_TICKS)
        boundaries.append(int(candidates[loudness[candidates].argmin()]))
    return [*boundaries, len(power)]
