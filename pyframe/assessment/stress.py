"""The stress model: which syllable of a word has the primary stress, judged from the sound.

An open vowel is longer and louder than a close one, whatever its stress. So a linear model of those intrinsic effects
is subtracted from each syllable's measures:

    measures = intrinsic(phones) + effect(stress, position) + noise

The classifier gets only the residual, the syllable's position and the vowel quality that was heard. It never gets the
expected phones or the word, so it cannot look the stress up.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from pyframe.assessment.syllable_acoustics import PROMINENCE_COLUMN_COUNT, measure_syllables
from pyframe.estimators.mlp import MlpEnsemble, fit_ensemble, predict_ensemble
from pyframe.language import SILENCE, UNKNOWN_STRESS, PhoneSet, Word
from pyframe.plugin.context import Context
from pyframe.plugin.streams import PHONE_STREAM
from pyframe.records.prosody import PITCH_STREAM, StressEstimate

PRIMARY_STRESS = 1

# The remaining constants were chosen on held-out training speakers.
#: A word whose `word_score` is below this is stressed wrongly. About 2% of natives' words of two or more syllables are.
MIN_STRESS_SCORE = 0.1
#: With fewer syllables than this to learn from, no stress model is fitted.
_MIN_SYLLABLE_COUNT = 400
_ENSEMBLE_SIZE, _HIDDEN_SIZE, _WEIGHT_DECAY, _RIDGE_PENALTY = 5, 32, 3.0, 10.0
#: Each network sees about this many examples, in 10 to 100 epochs.
_PRESENTATION_COUNT = 300_000
#: The silence around a word counts up to this many ticks.
_MAX_GAP_TICKS = 30
#: From 0 to 1: how much of the prior for a two-syllable word's first syllable is removed.
_POSITION_BALANCE = 0.5


class _SyllableTable(NamedTuple):
    """One row for each syllable of the selected words. `phones` counts the phones of its nucleus, onset and coda."""

    measures: np.ndarray
    vowel_quality: np.ndarray
    phones: np.ndarray
    position: np.ndarray
    stress: np.ndarray
    is_spoken: np.ndarray

    @property
    def word_starts(self) -> np.ndarray:
        return np.flatnonzero(self.position[:, 0])


class StressModel:
    """Finds the stressed syllable of each word."""

    input_streams = (PITCH_STREAM, PHONE_STREAM)
    #: Shape `(4 * phones, measure_count)`.
    intrinsic_effects_: np.ndarray
    ensemble_: MlpEnsemble

    @classmethod
    def fit(cls, examples: Iterable[tuple[Context, np.ndarray]], seed: int) -> Self | None:
        """Learn from words that are stressed as their lexicon says.

        Args:
            examples: Each context, with a mask of shape `(word_count,)` of its correct words.
            seed: That of the networks.

        Returns:
            The model, or None if too few words have two or more syllables and one known stress pattern.
        """
        from sklearn.linear_model import Ridge
        from sklearn.neural_network import MLPClassifier

        masks = ((context, is_correct & _find_labelled_words(context)) for context, is_correct in examples)
        tables = [_build_table(context, mask) for context, mask in masks if mask.any()]
        if sum(len(table.stress) for table in tables) < _MIN_SYLLABLE_COUNT:
            return None
        table, model = _SyllableTable(*map(np.concatenate, zip(*tables, strict=True))), cls()
        is_primary = table.stress == PRIMARY_STRESS
        regressors = np.column_stack([table.phones, table.position, is_primary]).astype(np.float32)
        effects = Ridge(_RIDGE_PENALTY).fit(regressors, table.measures).coef_.T
        model.intrinsic_effects_ = effects[: table.phones.shape[1]].astype(np.float32)

        inputs, indices = model._extract_inputs(table), _balance_positions(table, np.random.default_rng(seed))
        epochs = int(np.clip(_PRESENTATION_COUNT // len(indices), 10, 100))
        template = MLPClassifier(
            (_HIDDEN_SIZE,), alpha=_WEIGHT_DECAY, batch_size=256, learning_rate_init=0.003, max_iter=epochs
        )
        model.ensemble_ = fit_ensemble(template, inputs[indices], is_primary[indices], _ENSEMBLE_SIZE, seed)
        return model

    def predict(self, context: Context) -> StressEstimate:
        """Estimate the stress of every word of `context` that has two or more syllables."""
        first_phones = context.syllable_boundaries[:-1]
        syllable_word = context.word_index[first_phones]
        syllable_counts = np.bincount(syllable_word)
        is_assessed = syllable_counts > 1
        probability, word_score = np.full(len(syllable_word), np.nan), np.full(len(syllable_counts), np.nan)
        if not is_assessed.any():
            return StressEstimate(probability, word_score)
        table = _build_table(context, is_assessed)
        logits = predict_ensemble(self.ensemble_, self._extract_inputs(table))[:, 0].clip(-20, 20)
        odds = np.exp(np.where(table.is_spoken, logits, -40))
        totals = np.repeat(np.add.reduceat(odds, table.word_starts), syllable_counts[is_assessed])
        assessed_probability, later_starts = odds / totals, table.word_starts[1:]
        probability[is_assessed[syllable_word]] = assessed_probability
        by_word = np.split(assessed_probability, later_starts)
        for index, values in zip(np.flatnonzero(is_assessed).tolist(), by_word, strict=True):
            if patterns := list_stress_patterns(context.words[index], len(values), context.phone_set):
                word_score[index] = values[(np.array(patterns) == PRIMARY_STRESS).any(axis=0)].sum()
        return StressEstimate(probability, word_score)

    def _extract_inputs(self, table: _SyllableTable) -> np.ndarray:
        residuals = table.measures - np.einsum("sp,pm->sm", table.phones, self.intrinsic_effects_)
        starts = table.word_starts
        counts = np.diff(starts, append=len(residuals))
        word_sums = np.repeat(np.add.reduceat(residuals, starts), counts, axis=0)
        other_means = (word_sums - residuals) / np.repeat(counts - 1, counts)[:, None]
        prominence = table.measures[:, :PROMINENCE_COLUMN_COUNT]
        word_peaks = np.repeat(np.maximum.reduceat(prominence, starts), counts, axis=0)
        columns = [residuals, residuals - other_means, prominence - word_peaks, table.position, table.vowel_quality]
        return np.column_stack(columns).astype(np.float32)


def list_stress_patterns(word: Word, syllable_count: int, phone_set: PhoneSet) -> list[tuple[int, ...]]:
    """List the accepted patterns of `word` that have `syllable_count` vowels of `phone_set` and a primary stress.

    Returns:
        The stress of each syllable in each distinct pattern, of any pronunciation.
    """
    variants = word.stress_variants or [(pattern,) for pattern in word.stress]
    patterns = (
        tuple(stress for stress, phone in zip(pattern, phones, strict=True) if phone_set.is_vowel[phone])
        for phones, patterns in zip(word.pronunciations, variants, strict=False)
        for pattern in patterns
    )
    return [p for p in dict.fromkeys(patterns) if len(p) == syllable_count and PRIMARY_STRESS in p]


def _find_labelled_words(context: Context) -> np.ndarray:
    """Return a mask of the words that have two or more vowels, all spoken, and only one syllable to stress."""
    is_vowel = context.phone_set.is_vowel[context.phone]
    vowel_counts = np.bincount(context.word_index, is_vowel).astype(int)
    is_unusable = is_vowel & (~context.alignment.is_realized | (context.stress == UNKNOWN_STRESS))
    mask = (vowel_counts > 1) & (np.bincount(context.word_index, is_unusable) == 0)
    mask &= np.bincount(context.word_index, context.stress == PRIMARY_STRESS) == 1
    for index in np.flatnonzero(mask).tolist():
        patterns = np.array(list_stress_patterns(context.words[index], vowel_counts[index], context.phone_set))
        mask[index] = (patterns == PRIMARY_STRESS).any(axis=0).sum() == 1
    return mask


def _build_table(context: Context, word_mask: np.ndarray) -> _SyllableTable:
    """Describe the syllables of the words in `word_mask`, of shape `(word_count,)`."""
    alignment, boundaries, phone_count = context.alignment, context.syllable_boundaries, len(context.phone_set)
    measures, vowel_quality, nucleus = measure_syllables(context)
    # Four blocks of counts: the onset, the nucleus, the coda, and the phone after the nucleus.
    phones = np.zeros((len(nucleus), 4, phone_count), np.uint8)
    block = np.sign(np.arange(len(context.phone)) - nucleus[context.syllable_index]) + 1
    np.add.at(phones, (context.syllable_index, block, context.phone), 1)
    is_word_final, following = np.diff(context.word_index, append=-1) != 0, np.roll(context.phone, -1)
    next_phone = np.where(is_word_final, SILENCE, following)
    phones[np.arange(len(nucleus)), 3, next_phone[nucleus]] = 1

    word_boundaries, word = alignment.word_boundaries, context.word_index[nucleus]
    word_initial = word_boundaries[1:-1]
    word_final = word_initial - 1
    gaps = alignment.start[word_initial] - alignment.end[word_final]
    log_gaps = np.log1p(np.pad(gaps, 1, constant_values=_MAX_GAP_TICKS).clip(0, _MAX_GAP_TICKS))
    is_first, is_last = boundaries[:-1] == word_boundaries[word], boundaries[1:] == word_boundaries[word + 1]
    is_disyllabic = np.bincount(word)[word] == 2
    gap_after = log_gaps[word + 1]
    position = np.column_stack([is_first, is_last, is_disyllabic, log_gaps[word], gap_after, is_last * gap_after])
    is_spoken = np.logical_or.reduceat(alignment.is_realized, boundaries[:-1])
    columns = measures, vowel_quality, phones.reshape(len(nucleus), -1), position, context.stress[nucleus], is_spoken
    is_selected = word_mask[word]
    return _SyllableTable(*(column[is_selected] for column in columns))


def _balance_positions(table: _SyllableTable, rng: np.random.Generator) -> np.ndarray:
    """Resample the rows of `table`, so that two-syllable words are as often stressed on either syllable."""
    is_first, _, is_disyllabic = table.position[:, :3].T > 0
    is_trochee = (is_first == (table.stress == PRIMARY_STRESS))[is_disyllabic]
    weights = np.ones(len(is_first))
    fractions = (np.bincount(is_trochee, minlength=2) + 1) / (len(is_trochee) + 2)
    weights[is_disyllabic] = (0.5 / fractions[is_trochee.astype(int)]).clip(None, 5) ** _POSITION_BALANCE
    return np.repeat(np.arange(len(weights)), (weights + rng.random(len(weights))).astype(int))
