"""Trains the speaker feature, and fits the diarizer on speakers that the feature has not heard."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from pyframe._utils.clock import SAMPLES_PER_TICK
from pyframe._utils.errors import InputError
from pyframe._utils.progress import log, track
from pyframe._utils.serialization import prepare_plugin
from pyframe._utils.spans import group_indices
from pyframe.assessment.diarization import Diarizer, embed_segments
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.audio.reading import read_utterance
from pyframe.frontend import extract_frames
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.interfaces import Feature
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.recipe_schema import PluginConfig
from pyframe.plugin.registry import Registry
from pyframe.plugin.speaker_feature import SPEAKER_STREAM, SpeakerFeature
from pyframe.records.utterance import Utterance
from pyframe.training.augmentation import SPEECH_AMPLITUDE
from pyframe.training.speakers import hold_out_speakers, index_speakers, list_speakers, match_speakers, merge_speakers

#: Fewer speakers give a worse feature than the shipped one, which serves any language, and too few to hold out.
MIN_SPEAKER_COUNT = 50
#: Four minutes of each speaker. More voices teach more than more of one voice.
_MAX_SPEAKER_TICKS = 24_000
#: A tick within 25 dB of the standard loudness is speech.
_MIN_SPEECH_POWER = SPEECH_AMPLITUDE**2 * 10**-2.5
#: The diarizer is fitted on segments as long as a word.
_SEGMENT_TICKS = 45

_FEATURE, _DIARIZER = ComponentId(Role.FEATURE, SPEAKER_STREAM), ComponentId(Role.DIARIZER)


def add_diarizer(
    checkpoint: ModelCheckpoint, config: PluginConfig, utterances: Sequence[Utterance], registry: Registry, device: str
) -> ModelCheckpoint:
    """Give a model a speaker feature and a diarizer. With too few speakers, they are the shipped model's.

    Args:
        checkpoint: The model. Any that it has are replaced.
        config: The table `[features.speaker]`.
        utterances: Speech with its speakers. No text is needed, and one with no speaker is left out.
        registry: Where the plugins are looked up.
        device: Where the feature trains.

    Returns:
        A copy of `checkpoint`.
    """
    utterances = [utterance for utterance in utterances if utterance.speaker]
    speakers = index_speakers(utterances)
    if (speaker_count := len(set(speakers.tolist()))) < MIN_SPEAKER_COUNT:
        log.info(
            "Training a diarizer needs %d speakers and there are %d, so the shipped one is used.",
            MIN_SPEAKER_COUNT,
            speaker_count,
        )
        shipped = ModelCheckpoint.read(None)
        if _DIARIZER not in shipped:
            return checkpoint
        config, trained_on = shipped.recipe.features[SPEAKER_STREAM], checkpoint.trained_on
        feature, diarizer = shipped.load_plugin(_FEATURE, registry), shipped.restore(_DIARIZER, Diarizer())
    else:
        recipe, training = replace(checkpoint.recipe, features={SPEAKER_STREAM: config}), checkpoint.recipe.training
        is_held_out = hold_out_speakers(utterances, training.held_out, training.seed)
        feature = recipe.create_plugin(_FEATURE, registry, device)
        if isinstance(feature, SpeakerFeature):
            feature.fit(_read_chunks(list(compress(utterances, ~is_held_out))))
        else:
            is_held_out[:] = True
        diarizer = fit_diarizer(prepare_plugin(feature), list(compress(utterances, is_held_out)))
        # `compare` and `benchmark` refuse the speakers of either table.
        others = compress(utterances, ~match_speakers(utterances, checkpoint.trained_on["detector_speakers"]))
        scorer_speakers = merge_speakers(checkpoint.trained_on["scorer_speakers"], list_speakers(others))
        trained_on = {**checkpoint.trained_on, "scorer_speakers": scorer_speakers}
    recipe = replace(checkpoint.recipe, features={**checkpoint.recipe.features, SPEAKER_STREAM: config})
    checkpoint = replace(checkpoint, recipe=recipe, trained_on=trained_on)
    return checkpoint.add_components({_FEATURE: feature, _DIARIZER: diarizer}, registry)


def remove_speaker_feature(recipe: Recipe) -> Recipe:
    """Return `recipe` without its speaker feature, which has no frames until `add_diarizer` has trained it."""
    return replace(recipe, features={name: item for name, item in recipe.features.items() if name != SPEAKER_STREAM})


def fit_diarizer(feature: Feature, utterances: Sequence[Utterance]) -> Diarizer:
    """Fit a diarizer on the embeddings that the prepared `feature` gives for segments of `utterances`."""
    speakers = []
    for indices in group_indices(index_speakers(utterances)):
        chunks = [
            samples for samples, _ in _generate_chunks([utterances[index] for index in indices], [0] * len(indices))
        ]
        if not chunks:
            continue
        frames = np.concatenate([extract_frames(feature, chunk) for chunk in chunks]).repeat(feature.hop, axis=0)
        ticks = np.flatnonzero(np.concatenate(chunks).reshape(-1, SAMPLES_PER_TICK).var(axis=1) > _MIN_SPEECH_POWER)
        if len(ticks) >= 2 * _SEGMENT_TICKS:
            speakers.append(embed_segments(frames, ticks, np.arange(len(ticks) // _SEGMENT_TICKS) * _SEGMENT_TICKS))
    if len(speakers) < 2:
        raise InputError(f"the diarizer needs two held-out speakers with a second of speech each, got {len(speakers)}")
    return Diarizer().fit(speakers)


def _read_chunks(utterances: Sequence[Utterance]) -> Iterator[tuple[np.ndarray, int]]:
    return _generate_chunks(
        track(utterances, "Reading the voices", len(utterances)), index_speakers(utterances).tolist()
    )


def _generate_chunks(utterances: Iterable[Utterance], speakers: Sequence[int]) -> Iterator[tuple[np.ndarray, int]]:
    """Yield the chunks of `utterances` with their `speakers`, up to `_MAX_SPEAKER_TICKS` of each speaker."""
    tick_counts = dict.fromkeys(speakers, 0)
    for utterance, speaker in zip(utterances, speakers, strict=True):
        if tick_counts[speaker] > _MAX_SPEAKER_TICKS:
            continue
        try:
            audio = PreprocessedAudio.from_samples(read_utterance(utterance))
        except InputError as error:
            log.warning("left out %s: %s", utterance.id, error)
            continue
        tick_counts[speaker] += audio.tick_count
        yield from ((audio.extract_chunk(index), speaker) for index in range(audio.chunk_count))
