"""Protocols that measure a finished model end to end, on the results that its users get."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pyframe._utils.errors import InputError, UsageError
from pyframe.comparison.suites.figures import Figure, measure_rate
from pyframe.comparison.suites.prompt_edits import PromptEdit, PromptEditor, ScoredRecording, ScoringSystem
from pyframe.comparison.suites.prosody_protocol import measure_aspect_scores
from pyframe.comparison.suites.voices import MIN_ADULT_AGE
from pyframe.estimators import metrics
from pyframe.records.ratings import MAX_PHONE_RATING, MAX_WRONG_RATING, MIN_CORRECT_RATING, MIN_FAULTLESS_RATING
from pyframe.records.results import PhoneResult, Result
from pyframe.records.utterance import Utterance

#: A word needs this many recordings for a rate of its own. Speech Commands has about 50 test recordings of each.
_MIN_RECORDINGS_PER_WORD = 10
#: The usual tolerance of forced-alignment evaluations (McAuliffe et al., 2017), in seconds.
BOUNDARY_TOLERANCE_SECONDS = 0.025


def measure_sentences(
    system: ScoringSystem, utterances: Sequence[Utterance], *, swaps: bool = True, word_step: int = 0, seed: int = 0
) -> Iterator[Figure]:
    """Measure read speech: against its human scores, or as correct speech where it has none.

    Args:
        system: What scores it.
        utterances: The test corpus.
        swaps: Whether to run the swap test, in which each correct phone is replaced in the prompt.
        word_step: Every n-th correct word is also cut out at its boundaries and scored alone. 0 is none.
        seed: The seed of the swaps.
    """
    editor = PromptEditor(system.model.language.phones, seed)

    def edit_prompt(utterance: Utterance, result: Result) -> list[PromptEdit]:
        return list(editor.substitute_phones(result, _find_correct_phones(utterance, result))) if swaps else []

    recordings = list(system.score_with_edits(utterances, edit_prompt))
    scored = [recording for recording in recordings if recording.result.words]
    if marked := [recording for recording in scored if recording.utterance.marks]:
        yield from _measure_human_scores(marked)
        yield from measure_aspect_scores([r.utterance for r in marked], [r.result for r in marked])
    correct = [
        phone
        for utterance, result, _ in scored
        for phone, is_correct in zip(result.phones, _find_correct_phones(utterance, result), strict=True)
        if is_correct
    ]
    yield measure_rate("FR of correct phones", [not phone.accepted for phone in correct])
    yield measure_rate("recordings that are a mismatch", [r.result.status == "mismatch" for r in recordings])
    yield measure_rate("recordings that are not scored", [not r.result.words for r in recordings])
    if swapped := _collect_edited_phones(scored, "substitution"):
        wrong = [phone for phone, _ in swapped]
        labels = np.repeat([True, False], [len(correct), len(wrong)])
        error_rate = metrics.compute_eer(
            labels, np.array([phone.score if phone else 0 for phone in correct + wrong], float)
        )
        yield Figure("swap test: EER", error_rate, sample_count=len(labels))
        yield measure_rate("swap test: FA", [bool(phone and phone.accepted) for phone in wrong])
        is_named = [phone.heard == realized for phone, realized in swapped if phone and not phone.accepted]
        yield measure_rate("swap test: the realized phone is named", is_named)
    if word_step > 0:
        results = system.score_utterances(list(_extract_correct_words(scored))[::word_step])
        is_sure = [any(phone.sure for phone in result.phones) for result in results]
        yield measure_rate("cut-out correct words with a sure rejection", is_sure)
        yield measure_rate("cut-out correct words that are not scored", [result.status != "ok" for result in results])


def measure_words(
    system: ScoringSystem, utterances: Sequence[Utterance], *, codas: tuple[str, ...] = (), seed: int = 0
) -> Iterator[Figure]:
    """Measure correct isolated words, with their own prompts and with a phone changed, removed or added.

    Args:
        system: What scores them.
        utterances: The test corpus, with one word in each recording.
        codas: The word endings that an added consonant may form, such as "N D".
        seed: The seed of the edits.
    """
    phone_set = system.model.language.phones
    editor, coda_ids = PromptEditor(phone_set, seed), [phone_set.parse(str(coda)) for coda in codas]

    def edit_prompt(utterance: Utterance, result: Result) -> Iterator[PromptEdit]:
        if len(result.words) != 1:
            raise UsageError(f"{utterance.id}: the protocol 'words' needs one word, got {len(result.words)}")
        yield from editor.substitute_phones(result, _find_correct_phones(utterance, result))
        yield from editor.remove_consonants(result)
        yield from editor.add_consonants(result, coda_ids)

    recordings = list(system.score_with_edits(utterances, edit_prompt))
    results = [recording.result for recording in recordings if recording.result.words]
    yield measure_rate("correct words with a rejection or insertion", list(map(_has_error, results)))
    by_word = defaultdict(list)
    for result in results:
        by_word[result.words[0].text.lower()].append(_has_error(result))
    if frequent := [word for word, outcomes in by_word.items() if len(outcomes) >= _MIN_RECORDINGS_PER_WORD]:
        worst = max(frequent, key=lambda word: float(np.mean(by_word[word])))
        yield measure_rate("the same, for the worst word", by_word[worst])._replace(detail=worst)
    yield measure_rate("correct words that are not scored", [not r.result.words for r in recordings])

    substituted = [phone for phone, _ in _collect_edited_phones(recordings, "substitution")]
    yield measure_rate("substitutions rejected", [bool(phone and not phone.accepted) for phone in substituted])
    inserted = [result for recording in recordings for edit, result in recording.edits if edit.error == "insertion"]
    yield measure_rate("insertions reported", [bool(result.insertions) for result in inserted])
    yield measure_rate("insertions reported as any error", list(map(_has_error, inserted)))
    omitted = [phone for phone, _ in _collect_edited_phones(recordings, "omission")]
    yield measure_rate("omissions reported", [bool(phone and phone.error == "omission") for phone in omitted])
    is_misdiagnosed = [bool(phone and phone.sure and phone.error != "omission") for phone in omitted]
    yield measure_rate("omissions that are sure as another error", is_misdiagnosed)


def measure_non_speech(
    system: ScoringSystem, utterances: Sequence[Utterance], *, text: str = "sun"
) -> Iterator[Figure]:
    """Measure how often `system` judges `utterances`, which hold no words, as readings of `text`."""
    results = system.score_utterances([replace(utterance, text=text, phones=None) for utterance in utterances])
    yield measure_rate("sounds that get verdicts", [result.status == "ok" for result in results])
    yield measure_rate("sounds that are a mismatch", [result.status == "mismatch" for result in results])


def measure_word_boundaries(system: ScoringSystem, utterances: Sequence[Utterance]) -> Iterator[Figure]:
    """Measure the word boundaries that `system` finds in `utterances` against the corpus's own."""
    errors = compute_boundary_errors(system, utterances)
    yield measure_rate("recordings that are not aligned", [error is None for error in errors])
    if aligned := [error for error in errors if error is not None]:
        seconds = np.concatenate(aligned).ravel()
        yield measure_rate("word boundaries within 25 ms", seconds <= BOUNDARY_TOLERANCE_SECONDS)
        yield Figure("mean boundary error in ms", 1000 * float(seconds.mean()), ".1f", len(seconds))


def compute_boundary_errors(system: ScoringSystem, utterances: Sequence[Utterance]) -> list[np.ndarray | None]:
    """Align `utterances` to the words of their `word_times` with the model of `system`.

    Returns:
        For each, shape `(word_count, 2)`: the absolute errors in seconds. None where the words were not all found.
    """
    if untimed := next((utterance for utterance in utterances if not utterance.word_times), None):
        raise UsageError(f"{untimed.id}: the protocol 'word-boundaries' needs the corpus's word times")
    prompts = [replace(u, text=" ".join(word.label for word in u.word_times or ()), phones=None) for u in utterances]
    errors = []
    for utterance, result in zip(prompts, system.model.align_corpus(prompts), strict=True):
        if result.status == "error":
            raise InputError(f"{result.id}: {result.message}")
        expected = np.array([(word.start, word.end) for word in utterance.word_times or ()])
        actual = np.array([(word.start, word.end) for word in result.words])
        errors.append(np.abs(actual - expected) if len(actual) == len(expected) else None)
    return errors


def _find_correct_phones(utterance: Utterance, result: Result) -> np.ndarray:
    """Return shape `(phone_count,)`. Without human scores, every phone counts as correct."""
    if not utterance.marks:
        return np.ones(len(result.phones), bool)
    if list(map(len, utterance.marks)) != [len(word.phones) for word in result.words]:
        raise UsageError(f"{utterance.id}: there must be one mark for each phone; give the phones that they belong to")
    return np.concatenate(utterance.marks) >= MIN_CORRECT_RATING


def _has_error(result: Result) -> bool:
    return bool(result.insertions) or not all(phone.accepted for phone in result.phones)


def _collect_edited_phones(recordings: Sequence[ScoredRecording], error: str) -> list[tuple[PhoneResult | None, str]]:
    """Return the result of each edited phone, or None if it was not scored, and the phone that it replaced."""
    phones: list[tuple[PhoneResult | None, str]] = []
    for _, original, edits in recordings:
        for edit, result in edits:
            for index in edit.indices if edit.error == error else ():
                replaced = original.phones[index].phone if error == "substitution" else ""
                phones.append((result.phones[index] if result.words else None, replaced))
    return phones


def _measure_human_scores(recordings: Sequence[ScoredRecording]) -> Iterator[Figure]:
    phones = [phone for recording in recordings for phone in recording.result.phones]
    human_scores = np.array([score for r in recordings for word in r.utterance.marks or () for score in word])
    age = np.array([recording.utterance.age for recording in recordings for _ in recording.result.phones], float)
    scores, ratings = np.array([(phone.score, phone.rating) for phone in phones], float).T
    is_accepted, is_sure = np.array([(phone.accepted, phone.sure) for phone in phones], bool).T
    is_wrong, is_perfect = human_scores < MAX_WRONG_RATING, human_scores == MAX_PHONE_RATING
    yield Figure("score: PCC", metrics.compute_pcc(human_scores, scores), ".3f", len(phones))
    yield Figure("score: AUC", metrics.compute_auc(~is_wrong, scores), ".3f", len(phones))
    if np.isfinite(ratings).all():
        yield Figure("rating: PCC", metrics.compute_pcc(human_scores, ratings), ".3f", len(phones))
        yield Figure("rating: MSE", float(np.mean((human_scores - ratings) ** 2)), ".3f", len(phones))
    yield measure_rate("FR of phones marked 2: children", ~is_accepted[is_perfect & (age < MIN_ADULT_AGE)])
    yield measure_rate("FR of phones marked 2: adults", ~is_accepted[is_perfect & (age >= MIN_ADULT_AGE)])
    yield measure_rate("FA of phones marked below 0.5", is_accepted[is_wrong])
    yield measure_rate("sure rejections marked below 1.5", human_scores[is_sure] < MIN_FAULTLESS_RATING)
    yield measure_rate("phones marked below 0.5 with a sure rejection", is_sure[is_wrong])


def _extract_correct_words(recordings: Sequence[ScoredRecording]) -> Iterator[Utterance]:
    for utterance, result, _ in recordings:
        boundaries = np.cumsum([len(word.phones) for word in result.words])[:-1]
        is_correct = np.split(_find_correct_phones(utterance, result), boundaries)
        whole = replace(utterance, marks=None, word_times=None, phone_times=None)
        for word, is_phone_correct in zip(result.words, is_correct, strict=True):
            if is_phone_correct.all() and word.end > word.start:
                phones = (" ".join(phone.phone for phone in word.phones),)
                start, end = utterance.start + word.start, utterance.start + word.end
                yield replace(whole, text=word.text, phones=phones, start=start, end=end)
