"""Protocols that measure a speaker's summary: the percentage of consonants correct, and the processes reported."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain

import numpy as np

from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe.comparison.suites.figures import Figure, measure_rate
from pyframe.comparison.suites.prompt_edits import PromptEdit, ScoredRecording, ScoringSystem
from pyframe.language import PhoneSet
from pyframe.records.observations import list_observations
from pyframe.records.ratings import MIN_FAULTLESS_RATING
from pyframe.records.results import Result
from pyframe.records.summary import Summary, summarise
from pyframe.records.utterance import Utterance
from pyframe.training.substitutions import build_confusion_sets

#: The processes that are simulated by adding a consonant to the prompt, and whether it is added to the onset.
_DELETION_PROCESSES = {"final consonant deletion": False, "cluster reduction": True}
#: A simulated process with fewer cases than this in a speaker's recordings is no pattern, and is not a trial.
_MIN_SIMULATED_CASE_COUNT = 3


def measure_summaries(
    system: ScoringSystem,
    utterances: Sequence[Utterance],
    *,
    error_fractions: tuple[float, ...] = (),
    processes: tuple[str, ...] = (),
    codas: tuple[str, ...] = (),
    group_size: int = 0,
    seed: int = 0,
) -> Iterator[Figure]:
    """Measure each speaker's summary against the human scores, or as that of correct speech where there are none.

    Args:
        system: What scores the recordings.
        utterances: The test corpus.
        error_fractions: For each, the prompts are changed so that this fraction of the consonants is wrong.
        processes: Each is put into the prompts wherever it can be.
        codas: The consonants that "final consonant deletion" adds.
        group_size: A summary is of this many of a speaker's recordings. 0 is all of them.
        seed: The seed of the edits.
    """
    phone_set = system.model.language.phones
    known = {*_DELETION_PROCESSES, *(substitution.process for substitution in phone_set.substitutions)}
    if unknown := next((name for name in processes if name not in known), None):
        raise UsageError(format_unknown_name("process", unknown, known))
    simulator = SpeakerSimulator(phone_set, codas, seed)

    def edit_prompt(_: Utterance, result: Result) -> Iterator[PromptEdit]:
        yield from (simulator.corrupt_consonants(result, fraction) for fraction in error_fractions)
        yield from (simulator.apply_process(result, process) for process in processes)

    by_speaker = defaultdict(list)
    for recording in system.score_with_edits(utterances, edit_prompt):
        if recording.result.words:
            by_speaker[recording.utterance.speaker].append(recording)
    groups = [group for own in by_speaker.values() for group in batched(own, group_size or len(own), strict=False)]

    has_marks = any(utterance.marks for utterance in utterances)
    reference = "the experts'" if has_marks else "100%"
    yield from _measure_distance(f"consonants correct: {{}} {reference}", groups, None, is_vowel=False)
    yield from _measure_distance(f"vowels correct: {{}} {reference}", groups, None, is_vowel=True)
    for index, fraction in enumerate(error_fractions):
        yield from _measure_distance(f"{fraction:.0%} of consonants changed: {{}} the truth", groups, index, False)
    trials = [
        (process, [recording.edits[index] for recording in group])
        for index, process in enumerate(processes, len(error_fractions))
        for group in groups
        if sum(len(recording.edits[index][0].indices) for recording in group) >= _MIN_SIMULATED_CASE_COUNT
    ]
    if trials:
        is_reported = [_is_reported(process, _limit_correct_opportunities(process, edits)) for process, edits in trials]
        yield measure_rate("processes in most opportunities that are reported", is_reported)
        is_reported = [_is_reported(process, [result for _, result in edits]) for process, edits in trials]
        yield measure_rate("the same, among all correct opportunities", is_reported)
    if not has_marks:
        reported = [[process.name for process in _summarize_group(group, None).processes] for group in groups]
        figure = measure_rate("correct speakers with a process", list(map(bool, reported)))
        yield figure._replace(detail=", ".join(sorted(set(chain.from_iterable(reported)))))


def _summarize_group(group: Iterable[ScoredRecording], edit_index: int | None) -> Summary:
    """Summarize the results for the edit at `edit_index` of each recording, or for None those of its own prompt."""
    summary = Summary(None)
    for recording in group:
        summary.add(recording.result if edit_index is None else recording.edits[edit_index][1])
    return summary


def _is_reported(process: str, results: Iterable[Result]) -> bool:
    return any(item.name == process for summary in summarise(results).values() for item in summary.processes)


def _limit_correct_opportunities(process: str, edits: Sequence[tuple[PromptEdit, Result]]) -> list[Result]:
    """Copy the results of `edits`, so that at least two thirds of the opportunities for `process` are edits.

    The prompts' own opportunities were said correctly. Those beyond the limit are marked as not judged.
    """
    remaining_count = sum(len(edit.indices) for edit, _ in edits) // 2
    results = [Result.from_dict(result.to_dict()) for _, result in edits]
    for (edit, _), result in zip(edits, results, strict=True):
        observations = chain.from_iterable(list_observations(result, word.phones) for word in result.words)
        for index, (phone, observation) in enumerate(zip(result.phones, list(observations), strict=True)):
            if index not in edit.indices and process in observation.opportunities:
                phone.judged = None if remaining_count > 0 else False
                remaining_count -= 1
    return results


def _measure_distance(
    metric: str, groups: Sequence[Sequence[ScoredRecording]], edit_index: int | None, is_vowel: bool
) -> Iterator[Figure]:
    """Yield the mean absolute and the mean signed error of the percentage correct. `metric` has a field for which."""
    errors = []
    for group in groups:
        is_correct = np.concatenate([_find_correct_phones(recording, edit_index, is_vowel) for recording in group])
        summary = _summarize_group(group, edit_index)
        if len(is_correct):  # a speaker all of whose recordings are a mismatch has nothing correct
            estimate = summary.vowels_correct if is_vowel else summary.consonants_correct
            errors.append((estimate or 0) - 100 * is_correct.mean())
    if errors:
        yield Figure(metric.format("points from"), float(np.abs(errors).mean()), ".1f", len(errors))
        yield Figure(metric.format("bias against"), float(np.mean(errors)), "+.1f", len(errors))


def _find_correct_phones(recording: ScoredRecording, edit_index: int | None, is_vowel: bool) -> np.ndarray:
    """Return, for each vowel or each consonant, whether it is unedited and most experts found no fault with it."""
    phones, marks = recording.result.phones, recording.utterance.marks
    is_correct = np.concatenate(marks) >= MIN_FAULTLESS_RATING if marks else np.ones(len(phones), bool)
    if len(is_correct) != len(phones):
        raise UsageError(f"{recording.utterance.id}: there must be one mark for each phone of the prompt")
    if edit_index is not None:
        is_correct[recording.edits[edit_index][0].indices] = False
    return is_correct[[bool(phone.vowel) == is_vowel for phone in phones]]


class SpeakerSimulator:
    """Edits prompts so that the recorded speech has many errors, or one phonological process throughout.

    Args:
        phone_set: The model's phones, with their substitutions and legal onsets.
        codas: The word endings that an added consonant may form, as phone names.
        seed: The seed of the draws.
    """

    def __init__(self, phone_set: PhoneSet, codas: Sequence[str], seed: int) -> None:
        self._phone_set, self._rng = phone_set, np.random.default_rng(seed)
        self._codas = [phone_set.parse(coda) for coda in codas]
        self._confusion_sets = build_confusion_sets(phone_set)

    def corrupt_consonants(self, result: Result, fraction: float) -> PromptEdit:
        """Replace about `fraction` of the consonants of `result` by likely errors that are audible."""
        choices = self._list_audible_choices(result, self._confusion_sets)
        count = int(fraction * sum(not phone.vowel for phone in result.phones) + self._rng.random())
        selected = self._rng.permutation(list(choices))[:count].tolist()
        return self._substitute_phones(result, {index: choices[index] for index in selected})

    def apply_process(self, result: Result, process: str) -> PromptEdit:
        """Edit the prompt of `result` wherever the speech can be made a case of `process`."""
        if process in _DELETION_PROCESSES:
            return self._add_consonants(result, is_onset=_DELETION_PROCESSES[process])
        intended_by_realized: list[list[int]] = [[] for _ in self._phone_set.names]
        for intended, realized, name in self._phone_set.substitutions:
            if name == process:
                intended_by_realized[realized].append(intended)
        return self._substitute_phones(result, self._list_audible_choices(result, intended_by_realized))

    def _list_audible_choices(self, result: Result, choices: Sequence[Sequence[int]]) -> dict[int, list[int]]:
        """Return, by flat index, those of the `choices` for each consonant of `result` that are audible there."""
        words = self._get_phone_ids(result)
        phones, word_starts = list(chain.from_iterable(words)), {0, *np.cumsum(list(map(len, words))).tolist()}
        audible = {
            index: [c for c in choices[phone] if self._phone_set.audible_swap(phones, index, index in word_starts, c)]
            for index, phone in enumerate(phones)
            if not self._phone_set.is_vowel[phone]
        }
        return {index: candidates for index, candidates in audible.items() if candidates}

    def _substitute_phones(self, result: Result, choices: dict[int, list[int]]) -> PromptEdit:
        names = [phone.phone for phone in result.phones]
        for index, candidates in choices.items():
            names[index] = self._phone_set.names[self._rng.choice(candidates)]
        remaining = iter(names)
        words = [[next(remaining) for _ in word.phones] for word in result.words]
        return PromptEdit("substitution", words, sorted(choices))

    def _add_consonants(self, result: Result, is_onset: bool) -> PromptEdit:
        """Extend each single onset to a cluster, or close each open final syllable with a consonant."""
        words, indices, offset, is_vowel = self._get_phone_ids(result), [], 0, self._phone_set.is_vowel
        for word, following in zip(words, [*words[1:], []], strict=True):
            if is_onset and len(word) > 1 and not is_vowel[word[0]] and is_vowel[word[1]]:
                index, choices = 1, [c[1] for c in sorted(self._phone_set.onsets) if len(c) == 2 and c[0] == word[0]]
            elif not is_onset and is_vowel[word[-1]]:
                index, choices = len(word), [c[0] for c in self._codas if len(c) == 1 and c[0] not in following[:1]]
            else:
                index, choices = 0, []
            if choices:
                word.insert(index, int(self._rng.choice(choices)))
                indices.append(offset + index)
            offset += len(word)
        return PromptEdit("omission", [[self._phone_set.names[phone] for phone in word] for word in words], indices)

    def _get_phone_ids(self, result: Result) -> list[list[int]]:
        return [[self._phone_set.names.index(phone.phone) for phone in word.phones] for word in result.words]
