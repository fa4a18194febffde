"""Simulates errors by editing the prompt of correct speech, and scores the edited prompts through `score_corpus`."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any, Literal, NamedTuple

import numpy as np

from pyframe._utils.cache import digest
from pyframe._utils.errors import InputError
from pyframe.language import PhoneSet
from pyframe.model.model import Model
from pyframe.records.results import Result
from pyframe.records.utterance import Utterance
from pyframe.training.substitutions import CHANGE_SPACING, build_confusion_sets

#: The recordings whose streams are in memory at once: 100 MB for LibriSpeech with the shipped encoder.
_BATCH_SIZE = 32


class PromptEdit(NamedTuple):
    """A prompt against which correct speech has an error.

    Attributes:
        error: The error that the speech then has. For an insertion, a phone was removed from the prompt.
        phones: The phone names of each word.
        indices: The flat indices in `phones` of the phones that were changed or added.
    """

    error: Literal["substitution", "omission", "insertion"]
    phones: list[list[str]]
    indices: list[int]


class ScoredRecording(NamedTuple):
    """An `utterance`, its `result`, and each of its `edits` with the result for that prompt."""

    utterance: Utterance
    result: Result
    edits: list[tuple[PromptEdit, Result]]


@dataclass(frozen=True)
class ScoringSystem:
    """A `model` with one of its scorers and raters. None selects its default."""

    model: Model
    scorer: str | None = None
    rater: str | None = None

    def score_utterances(self, utterances: Sequence[Utterance]) -> list[Result]:
        """Return the results of `utterances`. An error ends the run, since figures of a part would mislead."""
        results = list(self.model.score_corpus(utterances, scorer=self.scorer, rater=self.rater))
        if failed := next((result for result in results if result.status == "error"), None):
            raise InputError(f"{failed.id}: {failed.message}")
        return results

    def score_with_edits(
        self, utterances: Sequence[Utterance], edit_prompt: Callable[[Utterance, Result], Iterable[PromptEdit]]
    ) -> Iterator[ScoredRecording]:
        """Score each recording with its prompt and with edited ones. Its features and detectors run only once.

        Args:
            utterances: The recordings.
            edit_prompt: Returns the edits of a recording in which speech was found, given its result.
        """
        for batch in batched(utterances, _BATCH_SIZE, strict=False):
            system = replace(self, model=_memoize_frontend(self.model))
            pairs = list(zip(batch, system.score_utterances(batch), strict=True))
            edits = [list(edit_prompt(utterance, result)) if result.words else [] for utterance, result in pairs]
            edited = [_apply_edit(*pair, edit) for pair, own in zip(pairs, edits, strict=True) for edit in own]
            results = iter(system.score_utterances(edited) if edited else ())
            for pair, own in zip(pairs, edits, strict=True):
                yield ScoredRecording(*pair, [(edit, next(results)) for edit in own])


class PromptEditor:
    """Edits the pronunciation that a result found.

    Args:
        phone_set: The model's phones, with their likely substitutions and legal onsets.
        seed: The seed of the draws.
    """

    def __init__(self, phone_set: PhoneSet, seed: int) -> None:
        self._phone_set, self._confusion_sets = phone_set, build_confusion_sets(phone_set)
        self._rng = np.random.default_rng(seed)

    def substitute_phones(self, result: Result, is_correct: np.ndarray) -> Iterator[PromptEdit]:
        """Replace each phone for which `is_correct`, of shape `(phone_count,)`, by a likely error that is audible."""
        words = self._get_phone_ids(result)
        phones, boundaries = [phone for word in words for phone in word], np.cumsum(list(map(len, words)))[:-1]
        word_starts = {0, *boundaries.tolist()}
        for offset in range(CHANGE_SPACING):
            prompt, indices = np.array(phones), []
            for index in range(offset, len(phones), CHANGE_SPACING):
                audible = [
                    candidate
                    for candidate in self._confusion_sets[phones[index]]
                    if self._phone_set.audible_swap(phones, index, index in word_starts, candidate)
                ]
                if audible and is_correct[index]:
                    prompt[index] = self._rng.choice(audible)
                    indices.append(index)
            if indices:
                yield PromptEdit("substitution", list(map(self._get_names, np.split(prompt, boundaries))), indices)

    def remove_consonants(self, result: Result) -> Iterator[PromptEdit]:
        """Remove each consonant of the one word of `result` in turn, so that the speech has an insertion."""
        (word,) = self._get_phone_ids(result)
        for index, phone in enumerate(word):
            if len(word) > 1 and not self._phone_set.is_vowel[phone]:
                yield PromptEdit("insertion", [self._get_names(word[:index] + word[index + 1 :])], [])

    def add_consonants(self, result: Result, codas: Iterable[tuple[int, ...]]) -> Iterator[PromptEdit]:
        """Add a consonant to the one word of `result`, so that the speech has an omission.

        One edit extends its first consonants to a legal onset, and one extends its end to one of `codas`.
        """
        (word,) = self._get_phone_ids(result)
        vowels = np.flatnonzero(self._phone_set.is_vowel[word]).tolist()
        if not vowels:
            return
        onsets = self._phone_set.onsets if vowels[0] else ()
        for start, end, clusters in (0, vowels[0], onsets), (vowels[-1] + 1, len(word), codas):
            extensions = [
                (cluster, index)
                for cluster in sorted(clusters)
                for index in range(len(cluster))
                if [*cluster[:index], *cluster[index + 1 :]] == word[start:end]
            ]
            if extensions:
                cluster, index = extensions[self._rng.integers(len(extensions))]
                yield PromptEdit("omission", [self._get_names([*word[:start], *cluster, *word[end:]])], [start + index])

    def _get_phone_ids(self, result: Result) -> list[list[int]]:
        return [[self._phone_set.names.index(phone.phone) for phone in word.phones] for word in result.words]

    def _get_names(self, phone_ids: Iterable[int]) -> list[str]:
        return [self._phone_set.names[phone] for phone in phone_ids]


class _MemoizedPlugin:
    """A proxy of `plugin` whose method `method_name`, a function of one array, runs once for each input."""

    def __init__(self, plugin: Any, method_name: str) -> None:
        self._plugin = plugin
        outputs: dict[str, Any] = {}

        def call_method(array: np.ndarray) -> Any:
            if (key := digest(array)) not in outputs:
                outputs[key] = getattr(plugin, method_name)(array)
            return outputs[key]

        setattr(self, method_name, call_method)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_plugin"), name)


def _memoize_frontend(model: Model) -> Model:
    """Return a copy of `model` that retains the output of every feature and detector."""
    frontend, memoized = model.assessor.frontend, copy.copy(model)
    features: dict[str, Any] = {name: _MemoizedPlugin(plugin, "extract") for name, plugin in frontend.features.items()}
    detectors: dict[str, Any] = {name: _MemoizedPlugin(item, "predict") for name, item in frontend.detectors.items()}
    memoized.assessor = replace(model.assessor, frontend=replace(frontend, features=features, detectors=detectors))
    return memoized


def _apply_edit(utterance: Utterance, result: Result, edit: PromptEdit) -> Utterance:
    text = " ".join(word.text for word in result.words)
    return replace(utterance, text=text, phones=tuple(map(" ".join, edit.phones)), marks=None)
