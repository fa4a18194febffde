"""Counts phonological processes against their opportunities, and decides which of them recur."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pyframe.records.observations import Observation

#: The number of cases that fit in a row of the speakers' table.
MAX_CASE_COUNT = 3
#: One case is never a pattern, and the model's false cases grow with the opportunities. On held-out speakers, the rule
#: separates natives from simulated processes for a `MIN_WEIGHT` from 1.2 to 1.5 and 0.05 to 0.08 for each opportunity.
MIN_WEIGHT, MIN_WEIGHT_PER_OPPORTUNITY = 1.4, 0.07
#: One consonant's error is a pattern if it is made three times and in half the attempts, however unsurely. Repetition
#: is the evidence: under 3% of a correct speaker's phones get any one error.
MIN_PHONE_FRACTION, MIN_PHONE_TIMES = 0.5, 3
#: So it is if it is made twice with near certainty, and in a fifth of the attempts. Chosen on held-out speakers.
MIN_SURE_PHONE_FRACTION, MIN_PHONE_WEIGHT = 0.2, 1.9
#: Correct vowels are rejected twice as often, so one vowel's error must be near certain three times, and in half the
#: attempts. With the rules of consonants, a quarter of the held-out learners' correct phones showed a vowel change.
MIN_VOWEL_WEIGHT = 2.9


class Process(NamedTuple):
    """A recurring phonological process.

    Attributes:
        name: Such as "gliding".
        times: The number of rejections that are cases of it.
        cases: The most frequent of them, as "R>W", or as "T" for an omission.
        opportunities: The number of attempted phones that it could have affected.
    """

    name: str
    times: int
    cases: list[str]
    opportunities: int

    @property
    def percentage(self) -> float:
        """The percentage of occurrence."""
        return 100 * self.times / self.opportunities


class ProcessEvidence(NamedTuple):
    """The `opportunities` for a process, its cases (`times`), and their summed error probabilities (`weight`).

    `is_vowel` is True for the evidence of a single vowel.
    """

    opportunities: int
    times: int
    weight: float
    is_vowel: bool = False


def is_process_reported(total: ProcessEvidence, by_phone: Iterable[ProcessEvidence]) -> bool:
    """Return whether a process exceeds the model's own errors: in `total`, or in the attempts at any one phone."""
    is_frequent = total.weight >= MIN_WEIGHT + MIN_WEIGHT_PER_OPPORTUNITY * total.opportunities
    return is_frequent or any(map(_is_phone_pattern, by_phone))


def _is_phone_pattern(evidence: ProcessEvidence) -> bool:
    opportunities, times, weight, is_vowel = evidence
    if is_vowel:
        return weight >= max(MIN_VOWEL_WEIGHT, MIN_PHONE_FRACTION * opportunities)
    is_repeated = times >= max(MIN_PHONE_TIMES, MIN_PHONE_FRACTION * opportunities)
    return is_repeated or (weight >= MIN_PHONE_WEIGHT and times >= MIN_SURE_PHONE_FRACTION * opportunities)


class ProcessCounter:
    """The opportunities and cases of each process, among the observations of one speaker."""

    def __init__(self) -> None:
        self._attempt_counts, self._vowel_names = Counter[str](), set[str]()
        #: Keyed by process, then by phone.
        self._opportunities = defaultdict[str, Counter[str]](Counter)
        #: Keyed by process, then by phone and heard.
        self._cases = defaultdict[str, Counter[tuple[str, str | None]]](Counter)
        #: Keyed by process and phone.
        self._weights = defaultdict[tuple[str, str], float](float)

    def add(self, observation: Observation) -> None:
        """Count one judged `observation`."""
        self._attempt_counts[observation.phone] += 1
        if observation.is_vowel:
            self._vowel_names.add(observation.phone)
        for process in observation.opportunities:
            self._opportunities[process][observation.phone] += 1
        if observation.process:
            self._cases[observation.process][observation.phone, observation.heard] += 1
            self._weights[observation.process, observation.phone] += observation.error_probability

    def list_processes(self) -> list[Process]:
        """Return the processes for which `is_process_reported`, most frequent first."""
        processes = filter(None, map(self._summarize_process, self._cases))
        return sorted(processes, key=lambda process: (-process.times, process.name))

    def _summarize_process(self, name: str) -> Process | None:
        opportunities = self._opportunities[name].copy()
        cases, times = Counter[str](), Counter[str]()
        for (phone, heard), count in self._cases[name].items():
            cases[f"{phone}>{heard}" if heard else phone] += count
            times[phone] += count
            if heard:  # a saved result may lack `possible_processes`
                opportunities[phone] = self._attempt_counts[phone]
        by_phone = [
            ProcessEvidence(opportunities[p], times[p], self._weights[name, p], p in self._vowel_names) for p in times
        ]
        total = ProcessEvidence(opportunities.total(), times.total(), sum(evidence.weight for evidence in by_phone))
        if not is_process_reported(total, by_phone):
            return None
        return Process(name, total.times, [case for case, _ in cases.most_common(MAX_CASE_COUNT)], total.opportunities)
