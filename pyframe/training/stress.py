"""Fits the stress model on correct speech, with the lexicon's stress as its labels."""

from collections.abc import Iterator, Sequence

import numpy as np

from pyframe._utils.progress import log
from pyframe.assessment.stress import StressModel
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.context import Context
from pyframe.plugin.registry import Registry
from pyframe.records.prosody import PITCH_STREAM
from pyframe.records.ratings import MAX_ASPECT_SCORE, MIN_FAULTLESS_RATING
from pyframe.training.aligned_corpus import AlignedCorpus


def add_stress_model(
    checkpoint: ModelCheckpoint, corpora: Sequence[AlignedCorpus], registry: Registry
) -> ModelCheckpoint:
    """Fit a stress model, if `checkpoint` has the feature `pitch` and no stress model.

    Args:
        checkpoint: The model.
        corpora: Mostly correct speech. The stress model reads only its alignment, so the detectors may have seen it.
        registry: Where the model's plugins are looked up.

    Returns:
        A copy with the stress model, or `checkpoint` if too few words have a known stress.
    """
    component = ComponentId(Role.STRESS_MODEL)
    if PITCH_STREAM not in checkpoint.recipe.features or component in checkpoint:
        return checkpoint
    log.info("Fitting the stress model.")
    if model := StressModel.fit(_select_correct_words(corpora), checkpoint.recipe.training.seed):
        return checkpoint.add_components({component: model}, registry)
    log.info("Too few words of two or more syllables have a stress in the lexicon, so the model judges no stress.")
    return checkpoint


def _select_correct_words(corpora: Sequence[AlignedCorpus]) -> Iterator[tuple[Context, np.ndarray]]:
    """Yield each context with a mask, of shape `(word_count,)`, of the words that nobody found fault with."""
    for corpus in corpora:
        for recording, context in zip(corpus.recordings, corpus.contexts, strict=True):
            is_correct = np.ones(len(context.words), bool)
            if ratings := recording.ratings:
                is_correct &= np.bincount(context.word_index, ratings.phones < MIN_FAULTLESS_RATING) == 0
                is_correct &= ~(ratings.words.get("stress", np.array(np.nan)) < MAX_ASPECT_SCORE)
            yield context, is_correct
