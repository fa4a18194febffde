"""One recording with one prompt: all that a scorer or a rater may read besides its own segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from pyframe.language import PhoneSet, Word, syllabify
from pyframe.plugin.streams import Streams
from pyframe.records.alignment import PhoneAlignment
from pyframe.records.prosody import Phrasing, StressEstimate


@dataclass(frozen=True, eq=False)
class Context:
    """A prompt, aligned to a recording.

    Attributes:
        streams: The streams of this recording alone, each of shape `(tick_count, width)`.
        phone_set: The phones that `phone` indexes.
        alignment: The rows of `streams` that each expected phone was given.
        source: What `words` come from: the parsed prompt, or the context whose prompt was changed to make this one.
        phrasing: The sentences and the gaps between words. Only a rater's context has it.
        stress_estimate: The stress that was heard. Only a rater's context has it, in a model with a stress model.
    """

    streams: Streams
    phone_set: PhoneSet
    alignment: PhoneAlignment
    source: Sequence[Word] | Context
    phrasing: Phrasing | None = None
    stress_estimate: StressEstimate | None = None

    @property
    def phone(self) -> np.ndarray:
        """Shape `(phone_count,)`: the ids of the expected phones, in order."""
        return self.alignment.phone

    @property
    def word_index(self) -> np.ndarray:
        """Shape `(phone_count,)`: the index in `words` of each phone's word."""
        return self.alignment.word_index

    @cached_property
    def syllable_index(self) -> np.ndarray:
        """Shape `(phone_count,)`: the index of each phone's syllable, counted through the whole prompt."""
        indices: list[int] = []
        for phones in self._split_into_words(self.phone):
            first_index = indices[-1] + 1 if indices else 0
            indices += [first_index + index for index in syllabify(phones, self.phone_set)]
        return np.array(indices)

    @cached_property
    def syllable_boundaries(self) -> np.ndarray:
        """Shape `(syllable_count + 1,)`: the index of each syllable's first phone, then `phone_count`."""
        return np.flatnonzero(np.diff(self.syllable_index, prepend=-1, append=-1))

    @cached_property
    def stress(self) -> np.ndarray:
        """Shape `(phone_count,)`: 1 for primary stress, 2 for secondary, 0 for none, -1 for a consonant or unknown."""
        if isinstance(self.source, Context):
            return np.where(self.phone_set.is_vowel[self.phone], self.source.stress, -1)
        patterns = [
            word.stress[word.pronunciations.index(phones)] if word.stress else (-1,) * len(phones)
            for word, phones in zip(self.words, self._split_into_words(self.phone), strict=True)
        ]
        return np.concatenate(patterns)

    @cached_property
    def words(self) -> Sequence[Word]:
        """The prompt's words. In a changed prompt, each has the changed phones as its only pronunciation."""
        if not isinstance(self.source, Context):
            return self.source
        return [
            Word(word.text, (phones,), character_span=word.character_span, stress=(stress,))
            for word, phones, stress in zip(
                self.source.words, self._split_into_words(self.phone), self._split_into_words(self.stress), strict=True
            )
        ]

    def replace_alignment(self, alignment: PhoneAlignment) -> Context:
        """Return the context of a changed prompt, whose phones, as many in each word as before, are in `alignment`."""
        return Context(self.streams, self.phone_set, alignment, self)

    def _split_into_words(self, values: np.ndarray) -> list[tuple[int, ...]]:
        items = values.tolist()
        return [tuple(items[start:end]) for start, end in pairwise(self.alignment.word_boundaries.tolist())]
