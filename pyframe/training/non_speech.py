"""Clips that teach a detector to tell speech from other sound: real sounds alone, and words with and without them."""

from collections.abc import Iterator, Sequence

import numpy as np

from pyframe._utils.clock import SAMPLES_PER_TICK
from pyframe._utils.errors import InputError, UsageError
from pyframe._utils.progress import log
from pyframe.audio.preprocessing import CHUNK_STEP_TICKS, PreprocessedAudio, normalize_loudness
from pyframe.audio.reading import read_utterance
from pyframe.language import SILENCE
from pyframe.records.utterance import Utterance
from pyframe.training.augmentation import Clip, perturb_speed, simulate_recording

# These constants were chosen on held-out speakers and sounds.
#: The numbers of clips of each class: about 20 minutes of each.
SPEECH_CLIP_COUNT, _SOUND_CLIP_COUNT = 1400, 1200
#: A clip of a sound lasts from 0.3 to 2 s, as a word or a short phrase does.
_SOUND_TICK_RANGE = 30, 200
#: The fraction of the speech clips with a real sound behind them, its level below the speech in dB, and the most
#: ticks of it on either side. Without these, a detector would learn that any real background means no speech.
_MIXED_FRACTION, _SNR_RANGE, _MAX_PADDING_TICKS = 0.4, (0, 25), 60
#: 160 ms. A shorter word is mostly its neighbours' transitions.
_MIN_WORD_TICKS = 16
#: 10 minutes of one recording are enough, and bound the memory.
_MAX_CHUNK_COUNT = 30


def load_sounds(utterances: Sequence[Utterance]) -> list[np.ndarray]:
    """Return the chunks of the recordings `utterances`. One that cannot be read is named in a warning, and left out."""
    chunks: list[np.ndarray] = []
    for utterance in utterances:
        try:
            audio = PreprocessedAudio.from_samples(read_utterance(utterance))
        except InputError as error:
            log.warning("left out %s: %s", utterance.id, error)
            continue
        chunks += map(audio.extract_chunk, range(min(audio.chunk_count, _MAX_CHUNK_COUNT)))
    if not chunks:
        raise UsageError("none of the recordings of non-speech sounds can be used")
    return chunks


def generate_sound_clips(sounds: Sequence[np.ndarray], rng: np.random.Generator) -> Iterator[Clip]:
    """Yield excerpts of `sounds` that are drawn from `rng`, labelled as silence. Half are varied as speech is."""
    for index in np.resize(rng.permutation(len(sounds)), min(_SOUND_CLIP_COUNT, 10 * len(sounds))).tolist():
        tick_count = CHUNK_STEP_TICKS * (int(rng.integers(*_SOUND_TICK_RANGE)) // CHUNK_STEP_TICKS)
        clip = Clip(_draw_excerpt(sounds[index], tick_count, rng), np.full(tick_count, SILENCE))
        yield simulate_recording(perturb_speed(clip, rng), rng) if rng.random() < 0.5 else clip


def draw_speech_clip(
    speech: Clip, word_boundaries: np.ndarray, sounds: Sequence[np.ndarray], rng: np.random.Generator
) -> Clip | None:
    """Cut one to three words out of a recording, vary them, and perhaps put a sound behind them.

    Args:
        speech: The recording.
        word_boundaries: The tick between each word and the next.
        sounds: From `load_sounds`.
        rng: The source of every random choice.

    Returns:
        None if the words that were drawn are too short, or longer than any word is.
    """
    boundaries = [0, *word_boundaries.tolist(), len(speech.labels)]
    first_word = int(rng.integers(len(boundaries) - 1))
    end_word = min(first_word + int(rng.choice([1, 1, 1, 2, 3])), len(boundaries) - 1)
    clip = speech.slice_ticks(boundaries[first_word], boundaries[end_word])
    if np.count_nonzero(clip.labels > SILENCE) < _MIN_WORD_TICKS or len(clip.labels) > 2 * _SOUND_TICK_RANGE[1]:
        return None
    if rng.random() >= _MIXED_FRACTION:
        return simulate_recording(perturb_speed(clip, rng), rng)
    clip = perturb_speed(clip.pad_with_silence(*rng.integers(_MAX_PADDING_TICKS, size=2)), rng)
    background = _draw_excerpt(sounds[int(rng.integers(len(sounds)))], len(clip.labels), rng)
    mixture = normalize_loudness(clip.samples) + background * 10 ** (-rng.uniform(*_SNR_RANGE) / 20)
    return Clip(normalize_loudness(mixture), clip.labels)


def _draw_excerpt(sound: np.ndarray, tick_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `tick_count` ticks at the standard loudness. Louder parts are likelier, and a short sound repeats."""
    magnitude = np.abs(sound).reshape(-1, SAMPLES_PER_TICK).mean(axis=1, dtype=np.float64) + 1e-9
    centre = int(rng.choice(len(magnitude), p=magnitude / magnitude.sum()))
    start = np.clip(centre - int(rng.integers(tick_count)), 0, max(len(magnitude) - tick_count, 0))
    return normalize_loudness(np.resize(sound[start * SAMPLES_PER_TICK :], tick_count * SAMPLES_PER_TICK))
