"""A recording split into passages of a few seconds, each with its audio, spectrogram and pitch, for a page.

A browser then decodes only what is played, and lays out only what is in view, however long the recording is.
"""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyframe._utils.clock import RATE
from pyframe.audio.reading import to_samples
from pyframe.estimators.pitch import MAX_PITCH, MIN_PITCH, compute_pitch
from pyframe.records.reading import find_assessed_attempt
from pyframe.records.results import Insertion, PhoneResult, Result, WordResult

#: Layout choices, in seconds: the longest passage of several words, the pause that ends one, and its margin.
_MAX_PASSAGE_SECONDS, _MIN_PAUSE_SECONDS, _MARGIN_SECONDS = 4.5, 1.0, 0.2
#: In bits per second: above the 16 to 20 kbit/s that RFC 6716 recommends for wideband speech.
_BIT_RATE = 32_000
#: In samples. An 8 ms window gives a wideband spectrogram, which shows formants rather than harmonics.
_WINDOW_SIZE, _HOP_SIZE, _FFT_SIZE = 128, 64, 256
#: Bounds the image width of a very long word or insertion, at about that of a 4K screen.
_MAX_COLUMN_COUNT = 4000
#: The dynamic range from black to white: a display choice, like the setting of that name in Praat.
_DYNAMIC_RANGE_DB = 55
#: In Hz, the bottom and the top of the pitch contour's logarithmic axis.
PITCH_RANGE = (round(MIN_PITCH), round(MAX_PITCH))
#: The height of the contour's SVG viewBox, in `templates/passage.html`: about five units to a semitone.
_PITCH_AXIS_HEIGHT = 200
#: In octaves between two ticks. No voice glides that fast, so the contour is broken there.
_MAX_PITCH_STEP = 0.2


@dataclass(frozen=True)
class WordAttempt:
    """One attempt at a word, by anyone.

    Attributes:
        word: The prompt's word, with the times and phones of this attempt. It has no phones if it was not scored.
        word_index: The index in the result's `words`.
        attempt_index: The index in the word's `attempts`, or their count if they do not list it.
        is_assessed: Whether the result's word is this attempt.
        speaker_label: As in `Attempt`.
        is_imitation: As in `Attempt`.
    """

    word: WordResult
    word_index: int
    attempt_index: int
    is_assessed: bool
    speaker_label: str | None = None
    is_imitation: bool = False

    @property
    def start(self) -> float:
        return self.word.start

    @property
    def end(self) -> float:
        return self.word.end

    @property
    def phones(self) -> list[PhoneResult]:
        return self.word.phones


type PassagePart = WordAttempt | Insertion


@dataclass(frozen=True)
class Passage:
    """Attempts and insertions (`parts`) from `start` to `end` seconds.

    Attributes:
        audio: WebM.
        spectrogram: JPEG.
        pitch_path: The `d` of an SVG path, with a unit of x for each tick.
    """

    parts: list[PassagePart]
    start: float
    end: float
    audio: bytes = b""
    spectrogram: bytes = b""
    pitch_path: str = ""

    @property
    def is_shown(self) -> bool:
        """False if it has only attempts that are not assessed. Its audio is then there for the review."""
        return not self.parts or any(isinstance(part, Insertion) or part.is_assessed for part in self.parts)


def list_attempts(result: Result) -> Iterator[WordAttempt]:
    """Yield every attempt at each word of `result`, in the order of its words. A word that nobody said has none."""
    for word_index, word in enumerate(result.words):
        assessed = find_assessed_attempt(word)
        for index, attempt in enumerate(word.attempts or ()):
            other = WordResult(word.text, attempt.start, attempt.end, guessed=word.guessed, phones=attempt.phones or [])
            is_assessed, speaker = attempt is assessed, (attempt.speaker_label, bool(attempt.is_imitation))
            yield WordAttempt(word if is_assessed else other, word_index, index, is_assessed, *speaker)
        if assessed is None and word.end > word.start:
            yield WordAttempt(word, word_index, len(word.attempts or ()), True)


def split_passages(result: Result, samples: np.ndarray | None) -> Iterator[Passage]:
    """Yield the passages of `result` in order of time. `samples` is its 16 kHz audio, or None for no media."""
    # The other kinds are attempts, which are listed already, and talk that is no part of the reading.
    insertions = [insertion for insertion in result.insertions or () if insertion.kind is None]
    parts: list[PassagePart] = sorted([*list_attempts(result), *insertions], key=lambda part: (part.start, part.end))
    if samples is None or len(samples) < _FFT_SIZE:
        yield from (Passage(group, group[0].start, group[-1].end) for group in _group_parts(parts))
        return
    duration = len(samples) / RATE
    gain = np.float32(0.8 / max(np.ptp(samples) / 2, 1e-3))  # a quiet recording is played as loud as any other
    for group in _group_parts(parts) or [[]]:
        start = max(group[0].start - _MARGIN_SECONDS, 0) if group else 0
        end = min(max(part.end for part in group) + _MARGIN_SECONDS if group else 2 * _MAX_PASSAGE_SECONDS, duration)
        clip = samples[to_samples(start) : to_samples(end)]
        if len(clip) < _FFT_SIZE:  # the file is no longer the one that was scored
            yield Passage(group, start, end)
            continue
        clip = (clip - clip.mean()) * gain
        has_timeline = not group or any(isinstance(p, WordAttempt) and (p.is_assessed or p.phones) for p in group)
        pictures = (_render_spectrogram(clip), _trace_pitch(clip)) if has_timeline else ()
        yield Passage(group, start, end, _encode_webm(clip), *pictures)


def _group_parts(parts: list[PassagePart]) -> list[list[PassagePart]]:
    """Split `parts` recursively at a wide gap near the middle, until every group is short."""
    if not parts:
        return []
    start, end = np.array([(part.start, part.end) for part in parts]).T
    end = np.maximum.accumulate(end)  # an insertion may lie inside a word
    gaps, length = start[1:] - end[:-1], end[-1] - start[0]
    if len(parts) == 1 or (length <= _MAX_PASSAGE_SECONDS and gaps.max() < _MIN_PAUSE_SECONDS):
        return [parts]
    off_centre = np.abs((start[1:] - start[0]) / length - 0.5)
    split_scores = np.minimum(gaps, _MIN_PAUSE_SECONDS) - 2 * off_centre
    split_index = 1 + int(np.argmax(split_scores))
    return _group_parts(parts[:split_index]) + _group_parts(parts[split_index:])


def _trace_pitch(clip: np.ndarray) -> str:
    """Return the SVG path of the pitch of `clip`, with y from 0 at the top of `PITCH_RANGE`."""
    octaves_below_top = np.log2(MAX_PITCH / compute_pitch(clip))
    heights = octaves_below_top * (_PITCH_AXIS_HEIGHT / math.log2(MAX_PITCH / MIN_PITCH))
    steps = np.diff(octaves_below_top, prepend=np.nan)
    is_joined = np.abs(steps) < _MAX_PITCH_STEP  # False after an unvoiced tick
    return "".join(
        f"{' ' if is_joined[tick] else 'M'}{tick} {heights[tick]:.0f}" for tick in np.flatnonzero(~np.isnan(heights))
    )


def _encode_webm(clip: np.ndarray) -> bytes:
    """Encode `clip` as Opus, which preserves its timing. MP3 adds a delay as long as a phone."""
    import av

    file = io.BytesIO()
    with av.open(file, "w", "webm", options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream("libopus", RATE, {"compression_level": "2"}, layout="mono", bit_rate=_BIT_RATE)
        frame = av.AudioFrame.from_ndarray(clip.clip(-1, 1)[None], "flt", "mono")
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def _render_spectrogram(clip: np.ndarray) -> bytes:
    """Return a JPEG of `clip` from 0 to 8 kHz, dark where it is loud, with a pre-emphasis of 6 dB per octave."""
    from PIL import Image

    hop = max(_HOP_SIZE, len(clip) // _MAX_COLUMN_COUNT)
    emphasized = np.pad(np.diff(clip), _WINDOW_SIZE // 2)
    frames = sliding_window_view(emphasized, _WINDOW_SIZE)[hop // 2 :: hop] * np.hanning(_WINDOW_SIZE).astype(
        np.float32
    )
    spectrum = np.fft.rfft(frames, _FFT_SIZE)
    magnitude = np.abs(spectrum)[:, :0:-1].T + 1e-6
    level = 20 * np.log10(magnitude)
    peak_level = max(np.quantile(level, 0.999), -10)
    darkness = (1 + (level - peak_level) / _DYNAMIC_RANGE_DB).clip(0, 1) ** 1.5
    file = io.BytesIO()
    Image.fromarray((255 - 255 * darkness).astype(np.uint8)).save(file, "JPEG", quality=45, optimize=True)
    return file.getvalue()
