"""Audio fingerprints, which identify a recording after a change of codec, sampling rate, gain or silence.

The method is that of Haitsma and Kalker (2002), "A Highly Robust Audio Fingerprinting System", with short frames and
narrow bands, so that a single word has enough bits. With `E[t, b]` the log energy of frame `t` in band `b`:

    bit[t, b] = (E[t + lag, b + 1] - E[t + lag, b]) - (E[t, b + 1] - E[t, b]) > 0

The differences cancel the gain, the channel and the spectral envelope, which two readings of one text have in common.
An index of these bits proposes a candidate, and the phase of the two waveforms, which only a copy shares, decides.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyframe._utils.clock import RATE
from pyframe._utils.spans import expand_spans

#: The low-pass filter before decimation to 8 kHz: a windowed sinc with its cutoff at 4 kHz.
_DECIMATION_FILTER = (np.sinc(np.arange(-12, 13) / 2) * np.hamming(25)).astype(np.float32)
#: Frames of 64 ms every 8 ms, at 8 kHz. A copy is never more than 4 ms off this grid.
_WINDOW, _HOP = np.hanning(512).astype(np.float32), 64
#: 65 bands of 47 Hz from 250 Hz to 3.3 kHz, which telephone speech retains, give 64 bits.
_FIRST_BIN, _BINS_PER_BAND, _BAND_COUNT = 16, 3, 65
#: The lag of the difference in time, in frames: half a window.
_LAG = 4
#: Frames that are transformed at once, which bounds the memory for a long recording.
_BLOCK_FRAME_COUNT = 1024
#: A frame is active within 25 dB of the 16th loudest, which is no click. Codecs and added silence change the others.
_MIN_ACTIVE_ENERGY_RATIO, _REFERENCE_RANK = 10**-2.5, 16
#: The lowest 22 bits of a frame are its key in the index. A lookup also flips the least reliable ones, in 16 probes.
_KEY_BIT_COUNT, _WEAK_BIT_COUNT = 22, 4
_FLIP_PATTERNS = (np.arange(2**_WEAK_BIT_COUNT) >> np.arange(_WEAK_BIT_COUNT)[:, None] & 1).astype(np.uint32)
#: Hits are ranked by the bit errors of these frames around them, which do not overlap.
_NEIGHBOUR_OFFSETS = np.array([-8, 0, 8])
#: Bounds on the hits of one probe and on the alignments compared for one query, which keep the search near-linear.
_MAX_HIT_COUNT, _MAX_CANDIDATE_COUNT = 16, 12
#: A copy shares this fraction of the active frames of the shorter recording. Adjacent intervals of a file share less.
_MIN_OVERLAP_FRACTION = 0.5
#: The fewest shared active frames, 128 ms. A click has fewer.
_MIN_FRAME_COUNT = 16
#: The band, in Hz, and the longest interval, in seconds, in which waveforms are compared. Codecs retain phase there.
_PHASE_BAND, _MAX_PHASE_SECONDS = (250, 2000), 10.0
#: The largest delay between two waveforms that their fingerprints have aligned, in samples: 24 ms.
_MAX_DELAY = 384
#: On the training sets of Speech Commands and AN4, copies in Opus at 16 kbit/s had bit error rates up to 0.32.
MAX_BIT_ERROR_RATE = 0.34
#: Their phase correlation was above 0.7. That of other recordings reached 0.6 over 130 ms, and falls with the duration.
_BASE_PHASE_THRESHOLD, _PHASE_THRESHOLD_SCALE = 0.4, 0.12


class Fingerprint(NamedTuple):
    """The fingerprint of one recording.

    Attributes:
        bits: Shape `(frame_count,)`, uint64.
        is_active: Shape `(frame_count,)`: whether the frame is loud enough to be compared.
        weak_bits: Shape `(active_count, 4)`, uint8: the least reliable bits of the key of each active frame.
    """

    bits: np.ndarray
    is_active: np.ndarray
    weak_bits: np.ndarray


class Match(NamedTuple):
    """An interval in which a query resembles an indexed recording.

    Attributes:
        bit_error_rate: The fraction of differing bits, over the frames that are active in both.
        recording_index: The index of that recording.
        query_start: Where the interval starts in the query, in seconds.
        recording_start: Where it starts in the recording, in seconds.
        duration: Its length, in seconds.
    """

    bit_error_rate: float
    recording_index: int
    query_start: float
    recording_start: float
    duration: float

    @property
    def phase_threshold(self) -> float:
        """The lowest `compute_phase_correlation` of the two intervals at which one is a copy of the other."""
        return _BASE_PHASE_THRESHOLD + _PHASE_THRESHOLD_SCALE / self.duration**0.5


def compute_fingerprint(samples: np.ndarray) -> Fingerprint:
    """Return the fingerprint of `samples`, which are mono at 16 kHz. Digital silence has no active frame."""
    energy = np.concatenate(list(_compute_band_energies(samples)))
    floored_energy = energy + np.finfo(np.float32).tiny
    log_energy = np.log(floored_energy)
    slope = np.diff(log_energy, axis=1)
    change = slope[_LAG:] - slope[:-_LAG]
    bits = np.packbits(change > 0, axis=1, bitorder="little").view("<u8").ravel()
    frame_energy = energy.sum(axis=1)
    later_energy, earlier_energy = frame_energy[_LAG:], frame_energy[:-_LAG]
    pair_energy = np.minimum(later_energy, earlier_energy)
    is_active = pair_energy > np.sort(pair_energy)[-_REFERENCE_RANK:][0] * _MIN_ACTIVE_ENERGY_RATIO
    weak_bits = np.argsort(np.abs(change[is_active, :_KEY_BIT_COUNT]), axis=1)[:, :_WEAK_BIT_COUNT]
    return Fingerprint(bits, is_active, weak_bits.astype(np.uint8))


def compute_phase_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Return the peak of the GCC-PHAT (Knapp and Carter, 1976) of two aligned waveforms, which are mono at 16 kHz.

    It is 1 for a delayed, scaled or inverted copy, and near 0 for another reading of the same text.
    """
    size = 1 << (max(len(first), len(second)) + _MAX_DELAY).bit_length()
    low, high = (frequency * size // RATE for frequency in _PHASE_BAND)
    spectra = [np.fft.rfft(samples * np.hanning(len(samples)) ** 0.5, size)[low:high] for samples in (first, second)]
    phase_difference = np.sign(spectra[0] * spectra[1].conj())
    correlation = np.abs(np.fft.ifft(phase_difference, size)) * size / len(phase_difference)
    return float(correlation[np.arange(-_MAX_DELAY, _MAX_DELAY)].max())


class FingerprintIndex:
    """Finds the recording that a query may be a copy of, be a part of, or contain.

    Args:
        fingerprints: The recordings to search among. There is at least one.
    """

    def __init__(self, fingerprints: Sequence[Fingerprint]) -> None:
        self._fingerprints = fingerprints
        self._frame_offsets = np.cumsum([0, *(len(fingerprint.bits) for fingerprint in fingerprints)])
        self._bits = np.concatenate([fingerprint.bits for fingerprint in fingerprints])
        frames = np.flatnonzero(np.concatenate([fingerprint.is_active for fingerprint in fingerprints]))
        keys = _extract_keys(self._bits[frames])
        self._frames = frames[np.argsort(keys, kind="stable")]
        self._key_offsets = np.concatenate([[0], np.bincount(keys, minlength=2**_KEY_BIT_COUNT).cumsum()])

    def find_match(self, query: Fingerprint) -> Match | None:
        """Return the best match of `query`, or None if its bit error rate exceeds `MAX_BIT_ERROR_RATE`."""
        matches = (self._compare_frames(query, *candidate) for candidate in self._find_candidates(query))
        return min((match for match in matches if match and match.bit_error_rate <= MAX_BIT_ERROR_RATE), default=None)

    def _find_candidates(self, query: Fingerprint) -> set[tuple[int, int]]:
        """Return pairs of a recording's index and the offset of its frames from those of `query`."""
        active_frames = np.flatnonzero(query.is_active)
        flips = (np.uint32(1) << query.weak_bits.astype(np.uint32)) @ _FLIP_PATTERNS
        probes = (_extract_keys(query.bits[active_frames])[:, None] ^ flips).ravel()
        start = self._key_offsets[probes]
        end = np.minimum(self._key_offsets[probes + 1], start + _MAX_HIT_COUNT)
        hit_frames = self._frames[expand_spans(start, end)]
        query_frames = active_frames.repeat(flips.shape[1]).repeat(end - start)
        hit_bits = self._bits.take(hit_frames[:, None] + _NEIGHBOUR_OFFSETS, mode="clip")
        query_bits = query.bits.take(query_frames[:, None] + _NEIGHBOUR_OFFSETS, mode="clip")
        best = np.argsort(np.bitwise_count(hit_bits ^ query_bits).sum(axis=1), kind="stable")[:_MAX_CANDIDATE_COUNT]
        recordings = np.searchsorted(self._frame_offsets, hit_frames[best], side="right") - 1
        offsets = hit_frames[best] - self._frame_offsets[recordings] - query_frames[best]
        return set(zip(recordings.tolist(), offsets.tolist(), strict=True))

    def _compare_frames(self, query: Fingerprint, index: int, offset: int) -> Match | None:
        """Compare each frame `t` of `query` with frame `t + offset` of the recording `index`, where both are active."""
        recording = self._fingerprints[index]
        start, end = max(0, -offset), min(len(query.bits), len(recording.bits) - offset)
        frames = start + np.flatnonzero(query.is_active[start:end] & recording.is_active[start + offset : end + offset])
        shorter_count = min(len(query.weak_bits), len(recording.weak_bits))
        if len(frames) < max(_MIN_OVERLAP_FRACTION * shorter_count, _MIN_FRAME_COUNT):
            return None
        differing_bits = query.bits[frames] ^ recording.bits[frames + offset]
        error_rate = np.bitwise_count(differing_bits).mean() / (_BAND_COUNT - 1)
        first, last, hop_seconds = int(frames[0]), int(frames[-1]), 2 * _HOP / RATE
        duration = min((last - first) * hop_seconds, _MAX_PHASE_SECONDS)
        return Match(float(error_rate), index, first * hop_seconds, (first + offset) * hop_seconds, duration)


def _compute_band_energies(samples: np.ndarray) -> Iterator[np.ndarray]:
    """Yield blocks of shape `(frames, bands)`. The padding gives even an empty recording more than `_LAG` frames."""
    decimated = np.convolve(np.pad(samples, 2 * len(_WINDOW)), _DECIMATION_FILTER, "same")[::2]
    frames = sliding_window_view(decimated, len(_WINDOW))[::_HOP]
    for first in range(0, len(frames), _BLOCK_FRAME_COUNT):
        spectrum = np.fft.rfft(frames[first : first + _BLOCK_FRAME_COUNT] * _WINDOW, norm="forward")
        power = np.abs(spectrum[:, _FIRST_BIN : _FIRST_BIN + _BAND_COUNT * _BINS_PER_BAND]) ** 2
        yield np.add.reduce([power[:, bin_index::_BINS_PER_BAND] for bin_index in range(_BINS_PER_BAND)])


def _extract_keys(bits: np.ndarray) -> np.ndarray:
    return (bits & (2**_KEY_BIT_COUNT - 1)).astype(np.uint32)
