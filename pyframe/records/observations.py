"""What each assessed phone contributes to a summary. Summaries and the HTML report only add these rows up."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pyframe.records.reading import find_assessed_attempt
from pyframe.records.results import PhoneResult, Result, WordResult

type Position = Literal["initial", "medial", "final", "cluster"]

POSITIONS: tuple[Position, ...] = ("initial", "medial", "final", "cluster")
#: The value of `Observation.heard` for an omission.
OMITTED = ""
#: The process by which a consonant in each position is omitted, as `diagnose_errors` names them.
_DELETION_PROCESSES = {
    "initial": "consonant deletion",
    "medial": "consonant deletion",
    "final": "final consonant deletion",
    "cluster": "cluster reduction",
}
#: A rejection counts in full at the first rating, and not at all at the second. A rating predicts the experts' mark,
#: and most of them find fault below 1.5. Chosen on held-out speakers, with their own prompts and with changed ones.
_RATING_RAMP = (1.2, 1.6)
#: An accepted consonant counts this much on the same ramp, which makes up for missed errors. Chosen on the same
#: speakers. An accepted vowel does not count, since wrong consonants around it lower its rating.
_ACCEPTED_CONSONANT_WEIGHT = 0.5
#: The same for a model without a rater: it ends at the default threshold. Chosen on the same speakers.
_SCORE_RAMP = (0.6, 0.8)
#: Enough for a percentage with one decimal.
_PROBABILITY_DIGITS = 4


class Observation(NamedTuple):
    """One expected phone of one attempt.

    Attributes:
        phone: Its name.
        ipa: Its IPA symbol.
        is_vowel: Whether it is a vowel.
        position: In its word. A consonant beside another one is in a `cluster`.
        is_judged: Whether it has a verdict. Nothing else is counted.
        accepted: Its verdict.
        sure: Whether it has a sure rejection.
        heard: What was said: None if it was accepted, `OMITTED`, its own name for a distortion, or another phone's.
        heard_ipa: The IPA symbol of `heard`, where it is known.
        process: The phonological process that its error is a case of.
        error_probability: From `estimate_error_probability`.
        opportunities: For each process that can affect it, the values of `heard` that are cases of that process.
    """

    phone: str
    ipa: str
    is_vowel: bool
    position: Position
    is_judged: bool
    accepted: bool
    sure: bool
    heard: str | None
    heard_ipa: str | None
    process: str | None
    error_probability: float
    opportunities: dict[str, list[str]]


class CountedAttempt(NamedTuple):
    """The `phones` of an attempt, whether it `is_imitation`, and whether it `is_assessed`, as the word's own."""

    phones: list[PhoneResult]
    is_imitation: bool
    is_assessed: bool


def list_counted_attempts(word: WordResult) -> list[CountedAttempt]:
    """Return the assessed attempt at `word`, if it was said, and beside a spontaneous one the last imitation."""
    if word.end <= word.start:
        return []
    assessed = find_assessed_attempt(word)
    if assessed and assessed.is_imitation:
        return [CountedAttempt(word.phones, True, True)]
    imitations = [CountedAttempt(a.phones, True, False) for a in word.attempts or () if a.is_imitation and a.phones]
    return [CountedAttempt(word.phones, False, True), *imitations[-1:]]


def list_positions(phones: Sequence[PhoneResult]) -> list[Position]:
    """Return the position of each of the `phones` of one word."""
    is_consonant = [False, *(not phone.vowel for phone in phones), False]
    positions: list[Position] = []
    for index in range(len(phones)):
        before, own, after = is_consonant[index : index + 3]
        if own and (before or after):
            positions.append("cluster")
        else:
            positions.append("initial" if index == 0 else "final" if index == len(phones) - 1 else "medial")
    return positions


def list_observations(result: Result, phones: Sequence[PhoneResult]) -> list[Observation]:
    """Return an observation for each of `phones`, which are those of one attempt at a word of `result`."""
    observations = []
    for phone, position in zip(phones, list_positions(phones), strict=True):
        substitutions = (result.possible_processes or {}).get(phone.phone, {})
        opportunities = {process: names.split() for process, names in substitutions.items()}
        if not phone.vowel:
            opportunities[_DELETION_PROCESSES[position]] = [OMITTED]
        is_rejected = phone.accepted is False
        heard = (OMITTED if phone.error == "omission" else phone.heard or phone.phone) if is_rejected else None
        if process := phone.process if is_rejected else None:
            opportunities.setdefault(process, [heard or OMITTED])  # as when a whole final cluster is omitted
        observations.append(
            Observation(
                phone=phone.phone,
                ipa=phone.ipa,
                is_vowel=bool(phone.vowel),
                position=position,
                is_judged=phone.accepted is not None and phone.judged is not False,
                accepted=not is_rejected,
                sure=is_rejected and bool(phone.sure),
                heard=heard,
                heard_ipa=phone.heard_ipa if heard else None,
                process=process,
                error_probability=estimate_error_probability(phone),
                opportunities=opportunities,
            )
        )
    return observations


def estimate_error_probability(phone: PhoneResult) -> float:
    """Return how much `phone` counts as an error, from 0 to 1, in the percentage of consonants or vowels correct.

    Most rejections that are not sure are false, so one counts by how likely experts are to find fault with it.
    """
    if phone.is_reviewed or phone.sure:
        return float(not phone.accepted)
    if phone.accepted is False:
        weight = 1.0
    elif phone.rating is None or phone.vowel:
        return 0.0
    else:
        weight = _ACCEPTED_CONSONANT_WEIGHT
    value, (wrong, correct) = (phone.score, _SCORE_RAMP) if phone.rating is None else (phone.rating, _RATING_RAMP)
    fraction = 0.5 if value is None else min(max((correct - value) / (correct - wrong), 0.0), 1.0)
    return round(weight * fraction, _PROBABILITY_DIGITS)
