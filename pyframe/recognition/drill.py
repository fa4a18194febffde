"""A minimal-pair drill: which of a few words was said, or none of them.

Each choice is forced through the recogniser's lattice, whose scores include the anti-phoneme's, and is compared with
the best unconstrained sequence of phones:

    ratio(w) = (score of w's best path - score of the best phone loop) / lm_weight

A right word has a ratio near 0, and another word leaves every choice far below it. Two more terms decide "neither":
the best choice's lead, which a third sound in the place of the contrast leaves small, and how much speech there is.

    fit = best ratio + 0.8 * (best ratio - second best ratio) - 0.2 * ratio(silence)
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from pyframe._utils.errors import InputError, UsageError
from pyframe.language import Language, Lexicon
from pyframe.language.variants import Pronunciations
from pyframe.recognition.confidence import DrillCalibration
from pyframe.recognition.decoding import PHONE_COST, Lattice
from pyframe.recognition.vocabulary import PathSegment, SearchConfig, Vocabulary, pronounce_entry

#: A drill has a few words. `recognize` takes more.
MAX_CHOICE_COUNT, _MAX_CHOICE_LENGTH = 20, 200
#: The weights in `fit`, chosen on the training split of Speech Commands and on words cut from held-out speakers.
_LEAD_WEIGHT, _SPEECH_WEIGHT = 0.8, 0.2
#: The lead counts up to about one clearly different phone, and the speech up to about one clear word, in nats.
_MAX_LEAD, _MAX_SPEECH = 8.0, 30.0
#: A choice is said at least once. Each repetition, as in "ring, ring", has a probability of 1%.
_CHOICE_GRAMMAR = r"""
\data\
ngram 1=3
ngram 2=2
\1-grams:
0 <s>
0 </s>
0 choice
\2-grams:
-99 <s> </s>
-2 choice choice
\end\
"""
#: These searches have few states, so they prune next to nothing.
_EXACT_SEARCH = SearchConfig(lm_weight=1, insertion_penalty=0, phone_cost=0, beam=1000, most_active=2000)


def compile_choices(choices: Sequence[str], language: Language) -> dict[str, Vocabulary]:
    """Return the `compile_choice` of each of `choices` in `language`, by its text, or raise `UsageError`.

    A pronunciation that two choices share, as "read" and "red" do, is left to the choice that has no other.
    """
    if isinstance(choices, str) or not all(isinstance(choice, str) for choice in choices):
        raise UsageError("choices must be a list of words, such as ['ring', 'wing']")
    if not 2 <= len(choices) <= MAX_CHOICE_COUNT:
        raise UsageError(f"a drill takes from 2 to {MAX_CHOICE_COUNT} choices, got {len(choices)}")
    variants = []
    for choice in choices:
        try:
            if len(choice) > _MAX_CHOICE_LENGTH:
                raise InputError(f"longer than the limit of {_MAX_CHOICE_LENGTH} characters")
            variants.append(tuple(pronounce_entry(choice, language)))
        except InputError as error:
            raise UsageError(f"the choice {choice!r:.60}: {error}") from None
    counts = Counter(phones for own in variants for phones in own)
    distinct = [tuple(phones for phones in own if counts[phones] == 1) or own for own in variants]
    owners: dict[tuple[int, ...], int] = {}
    for index, own in enumerate(distinct):
        for phones in own:
            if (other := owners.setdefault(phones, index)) != index:
                raise UsageError(
                    f"the choices {choices[other]!r:.60} and {choices[index]!r:.60} sound the same "
                    f"({language.phones.spell(phones):.60}): choose other words, or give their phones as word/PHONES/"
                )
    return dict(zip(choices, map(compile_choice, distinct), strict=True))


def compile_choice(pronunciations: Pronunciations) -> Vocabulary:
    """Return the vocabulary in which a word with `pronunciations` is said once or more."""
    return Vocabulary(Lexicon([("choice", pronunciations)]), _CHOICE_GRAMMAR)


@cache
def compile_phone_loop(phone_count: int) -> Vocabulary:
    """Return the vocabulary of any sequence of the phones 1 to `phone_count - 1`. Phone 0 is silence."""
    return Vocabulary(Lexicon((str(phone), ((phone,),)) for phone in range(1, phone_count)))


@dataclass(frozen=True)
class ChoiceScores:
    """How well each choice fits one recording.

    Attributes:
        ratios: Shape `(choice_count,)`, in nats.
        silence_ratio: The same ratio of a path without any phone.
        paths: The best path of each choice. It is empty if the recording is too short for the choice.
    """

    ratios: np.ndarray
    silence_ratio: float
    paths: Sequence[list[PathSegment]] = ()

    @property
    def fit(self) -> float:
        """The evidence that any of the choices was said, in nats."""
        second, best = np.sort(self.ratios)[-2:].tolist()
        lead, speech = min(best - second, _MAX_LEAD), min(-self.silence_ratio, _MAX_SPEECH)
        return best + _LEAD_WEIGHT * lead + _SPEECH_WEIGHT * speech

    def compute_probabilities(self, calibration: DrillCalibration) -> np.ndarray:
        """Return the probability of each choice under `calibration`. What they leave of 1 is "neither"."""
        log_odds = calibration.slope * (self.fit - calibration.threshold)
        weights = np.exp((self.ratios - self.ratios.max()) / calibration.temperature)
        return (0.5 + 0.5 * np.tanh(log_odds / 2)) * weights / weights.sum()


def score_choices(lattice: Lattice, lm_weight: float, choices: Sequence[Vocabulary]) -> ChoiceScores:
    """Force each choice through a lattice.

    Args:
        lattice: That of the whole recording.
        lm_weight: The recogniser's tuned weight, which converts its scores to nats.
        choices: From `compile_choice`.

    Returns:
        Their ratios and paths.
    """
    scores, pauses = lattice.scores / np.float32(lm_weight) - PHONE_COST, lattice.pause_scores / np.float32(lm_weight)
    _, loop_score = compile_phone_loop(scores.shape[2]).search(scores, pauses, replace(_EXACT_SEARCH, lm_weight=0))
    paths, path_scores = zip(*(choice.search(scores, pauses, _EXACT_SEARCH) for choice in choices), strict=True)
    return ChoiceScores(np.array(path_scores) - loop_score, float(pauses.sum()) - loop_score, paths)
