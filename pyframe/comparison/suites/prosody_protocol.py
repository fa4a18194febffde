"""The protocol `prosody`, and the agreement of words' and sentences' ratings with their human scores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from pyframe._utils.clock import RATE
from pyframe._utils.parallel import parallel_map
from pyframe.audio.reading import read_utterance
from pyframe.comparison.intervals import Estimate, Resampling, require_support
from pyframe.comparison.suites.figures import Figure, measure_rate
from pyframe.comparison.suites.prompt_edits import PromptEditor, ScoringSystem
from pyframe.comparison.suites.prosody_edits import flatten_pitch, insert_pauses
from pyframe.estimators import metrics
from pyframe.records.ratings import MAX_ASPECT_SCORE, MIN_FAULTLESS_RATING
from pyframe.records.results import Result, WordResult
from pyframe.records.utterance import Utterance
from pyframe.training.speakers import index_speakers

#: A pause of this length follows every second word.
_PAUSE_SECONDS = 0.7


def measure_prosody(
    system: ScoringSystem, utterances: Sequence[Utterance], *, edit_step: int = 1, seed: int = 0
) -> Iterator[Figure]:
    """Measure the stress of correct words, the mean ratings, and how the ratings respond to edits.

    Args:
        system: What scores the recordings.
        utterances: The test corpus.
        edit_step: Every n-th recording is also scored with pauses, at one pitch, and with swapped phones. 0 is none.
        seed: The seed of the swaps and of the noise in the pauses.
    """
    pairs = list(zip(utterances, system.score_utterances(utterances), strict=True))
    words = [word for pair in pairs for word in _select_correct_words(*pair) if word.stress_accepted is not None]
    is_named = [any(s.predicted_stress == s.expected_stress == 1 for s in word.syllables or ()) for word in words]
    yield measure_rate("correct words: the stressed syllable is named", is_named)
    yield measure_rate("correct words: flagged for stress", [not word.stress_accepted for word in words])
    by_aspect = defaultdict(list)
    for _, result in pairs:
        for aspect, value in (result.aspect_scores or {}).items():
            by_aspect[aspect].append(value)
    for aspect, values in by_aspect.items():
        yield Figure(f"mean sentence {aspect}", float(np.mean(values)), ".1f", len(values))

    rated = [pair for pair in pairs if "fluency" in (pair[1].aspect_scores or {})][::edit_step] if edit_step > 0 else []
    changes = defaultdict(list)
    for recording_changes in parallel_map(lambda pair: list(_compute_changes(system, *pair, seed)), rated):
        for name, change in recording_changes:
            changes[name].append(change)
    for name, values in changes.items():
        yield measure_rate(f"{name} falls", np.array(values) < 0)
        yield Figure(f"{name}, mean change", float(np.mean(values)), "+.1f", len(values))


def measure_aspect_scores(utterances: Sequence[Utterance], results: Sequence[Result]) -> Iterator[Figure]:
    """Yield the PCC, with its interval over speakers, of each aspect that both `utterances` and `results` score."""
    rows = defaultdict(list)
    for utterance, result, speaker in zip(utterances, results, index_speakers(utterances), strict=True):
        words = zip(utterance.word_scores or (), result.words, strict=False)
        items = [("word", human_scores, word.aspect_scores) for human_scores, word in words]
        for level, expected, predicted in [*items, ("sentence", utterance.sentence_scores or {}, result.aspect_scores)]:
            for aspect, value in (predicted or {}).items():
                if aspect in expected:
                    rows[f"{level} {aspect}: PCC"].append((speaker, expected[aspect], value))
    for metric, values in rows.items():
        speakers, human_scores, predictions = np.transpose(values)
        speaker_index = np.unique(speakers, return_inverse=True)[1]
        resampling = Resampling(int(speaker_index.max()) + 1, seed=0)
        sums = resampling.compute_sums(speaker_index, metrics.compute_moments(human_scores, predictions))
        pcc = Estimate.from_draws(require_support(metrics.compute_pcc_from_sums(sums), speaker_index))
        yield Figure(metric, pcc.value, ".3f", len(values), low=pcc.low, high=pcc.high)


def _select_correct_words(utterance: Utterance, result: Result) -> Iterator[WordResult]:
    """Yield the words of `result` whose phones and stress no human score of `utterance` finds fault with."""
    marks, word_scores = utterance.marks or (), utterance.word_scores or ()
    for index, word in enumerate(result.words):
        has_wrong_phone = index < len(marks) and min(marks[index]) < MIN_FAULTLESS_RATING
        stress = word_scores[index].get("stress", MAX_ASPECT_SCORE) if index < len(word_scores) else MAX_ASPECT_SCORE
        if stress == MAX_ASPECT_SCORE and not has_wrong_phone:
            yield word


def _compute_changes(
    system: ScoringSystem, utterance: Utterance, result: Result, seed: int
) -> Iterator[tuple[str, float]]:
    """Yield the name of each edit with the aspect that it should lower, and the change of that aspect."""
    samples, model = read_utterance(utterance), system.model
    times = [word.end for word in result.words if word.end > word.start][:-1:2]
    edits = [
        ("pauses", "fluency", insert_pauses(samples, times, _PAUSE_SECONDS, seed), result.text, utterance.phones),
        ("flat pitch", "prosody", flatten_pitch(samples), result.text, utterance.phones),
    ]
    is_correct = np.array([phone.accepted for phone in result.phones])
    if swap := next(PromptEditor(model.language.phones, seed).substitute_phones(result, is_correct), None):
        text = " ".join(word.text for word in result.words)
        edits.append(("swapped phones", "accuracy", samples, text, tuple(map(" ".join, swap.phones))))
    for name, aspect, audio, prompt, phones in edits:
        edited = model.score(audio, prompt or "", RATE, phones=phones, scorer=system.scorer, rater=system.rater)
        before, after = result.aspect_scores or {}, edited.aspect_scores or {}
        if aspect in before and aspect in after:
            yield f"{name}: {aspect}", after[aspect] - before[aspect]
