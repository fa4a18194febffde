"""The driver of assessment. Training, `compare` and the benchmarks call the same stages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyframe.assessment.alignment import EmissionScores, ForcedAligner
from pyframe.assessment.attempt_results import (
    add_attempts,
    add_reading_measures,
    add_single_attempts,
    add_unread_words,
)
from pyframe.assessment.attempt_selection import SelectedAttempts, Selection, select_attempts
from pyframe.assessment.attempts import find_attempts
from pyframe.assessment.calibration import calibrate_scores
from pyframe.assessment.config import ScoringConfig
from pyframe.assessment.diagnosis import Diagnosis, diagnose_errors, find_insertions
from pyframe.assessment.diarization import Diarizer, diarize_speakers
from pyframe.assessment.disfluencies import add_disfluencies
from pyframe.assessment.location import LocatedPrompt, align_attempts, encode_separately
from pyframe.assessment.omissions import apply_omissions
from pyframe.assessment.prosody import add_syllables, annotate_prosody
from pyframe.assessment.rating import predict_ratings
from pyframe.assessment.result_building import build_result, refine_times
from pyframe.assessment.single_reading import (
    align_whole_recording,
    is_plain_sentence,
    is_short_input,
    is_single_reading,
    remove_unread_words,
)
from pyframe.assessment.stress import StressModel
from pyframe.assessment.tokens import decode_tokens, select_token_stream
from pyframe.assessment.verdicts import apply_thresholds
from pyframe.assessment.verification import MIN_MATCH_PROBABILITY, UtteranceVerifier, verify_prompt
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.frontend import Frontend, SpeechDetector, compute_streams, detect_speech
from pyframe.language import Word
from pyframe.plugin.scoring import find_alternatives, score_segments
from pyframe.plugin.segments import Segments
from pyframe.plugin.streams import PHONE_STREAM
from pyframe.records.results import Result


@dataclass(frozen=True)
class Assessor:
    """The components of a model that every assessment uses."""

    frontend: Frontend
    speech_detector: SpeechDetector
    aligner: ForcedAligner
    verifier: UtteranceVerifier
    diarizer: Diarizer | None = None
    stress_model: StressModel | None = None


def assess_utterance(
    assessor: Assessor,
    config: ScoringConfig | None,
    header: Result,
    samples: np.ndarray,
    words: Sequence[Word],
    selection: Selection | None = None,
) -> Result:
    """Locate a prompt in a recording, align it and judge every phone.

    Args:
        assessor: The model's components.
        config: The scorer, rater and thresholds. With None, the recording is only aligned.
        header: A result with only its id, speaker and text.
        samples: The recording, mono at 16 kHz.
        words: The prompt.
        selection: Whose attempts to assess, and which. None is the default of both.

    Returns:
        A completed copy of `header`.
    """
    audio, selection = PreprocessedAudio.from_samples(samples), selection or Selection()
    header = replace(header, duration=round(audio.duration, 3))
    if config:
        assessor = replace(assessor, frontend=replace(assessor.frontend, projections=config.projections))
    search_streams = [*assessor.speech_detector.input_streams, select_token_stream(assessor.frontend.stream_kinds)]
    streams = compute_streams(assessor.frontend, audio, [*search_streams, *_list_scoring_streams(assessor, config)])
    is_single_phone = len(words) == 1 and all(len(phones) == 1 for phones in words[0].pronunciations)
    if not detect_speech(assessor.speech_detector, audio, streams, is_single_phone):
        return header.mark_no_speech()
    emissions = assessor.aligner.compute_emissions(streams)

    # A sentence that its prompt explains from end to end needs no search.
    whole, match_probability, selected = None, 0.0, None
    if is_short_input(audio, words):
        whole = align_whole_recording(emissions, audio, words)
        match_probability = verify_prompt(assessor.verifier, emissions, whole.context.alignment)
    is_match = match_probability >= MIN_MATCH_PROBABILITY
    if selection.speaker or not (whole and is_match and is_plain_sentence(whole)):
        selected = _locate_prompt(assessor, emissions, audio, words, selection)
    if selected and not (is_match and is_single_reading(selected, words)):
        result = _assess_attempts(assessor, config, header, emissions, audio, words, selected)
    else:
        if not whole:
            whole = align_whole_recording(emissions, audio, words)
            match_probability = verify_prompt(assessor.verifier, emissions, whole.context.alignment)
        if match_probability < MIN_MATCH_PROBABILITY:
            header = replace(header, status="mismatch", message="the recording does not seem to be this text")
        else:
            whole = remove_unread_words(emissions, whole)
        result = _assess_words(assessor, config, header, whole, match_probability)
        result = add_single_attempts(add_unread_words(result, whole.word_indices, words, emissions.phone_set, config))
    refine_times(result, samples)
    return add_disfluencies(add_reading_measures(result))


def _list_scoring_streams(assessor: Assessor, config: ScoringConfig | None) -> list[str]:
    stress_streams = assessor.stress_model.input_streams if assessor.stress_model else ()
    return [PHONE_STREAM, *config.input_streams, *stress_streams] if config else []


def _locate_prompt(
    assessor: Assessor, emissions: EmissionScores, audio: PreprocessedAudio, words: Sequence[Word], selection: Selection
) -> SelectedAttempts | None:
    """Find everyone's attempts and select among them. Returns None where the prompt was not found."""
    tokens = decode_tokens(emissions.streams, audio.tick_indices)
    attempts, is_found = find_attempts(tokens, emissions.phone_set, words)
    if not is_found:
        return None
    tick_speaker = diarize_speakers(assessor.diarizer, audio, emissions.streams, attempts, words)
    first_pass = select_attempts(tokens, attempts, tick_speaker, selection)
    attempts, _ = find_attempts(tokens, emissions.phone_set, words, first_pass)
    return select_attempts(tokens, attempts, tick_speaker, selection, first_pass)


def _assess_attempts(
    assessor: Assessor,
    config: ScoringConfig | None,
    header: Result,
    emissions: EmissionScores,
    audio: PreprocessedAudio,
    words: Sequence[Word],
    selected: SelectedAttempts,
) -> Result:
    """Judge the assessed attempts together, and then the selected speaker's other complete ones."""

    def assess_indices(indices: np.ndarray) -> tuple[Result, Sequence[int]]:
        if not len(indices):
            return header, []
        located = align_attempts(emissions, audio, words, selected, indices)
        if config:
            located = encode_separately(assessor.frontend, audio, located, _list_scoring_streams(assessor, config))
        return _assess_words(assessor, config, header, located), located.word_indices

    result, word_indices = assess_indices(selected.list_assessed())
    others = selected.list_alternatives()
    scored = dict(zip(others.tolist(), assess_indices(others)[0].words, strict=True)) if config else {}
    result = add_unread_words(result, word_indices, words, emissions.phone_set, config)
    return add_attempts(result, audio, selected, scored, emissions.phone_set)


def _assess_words(
    assessor: Assessor,
    config: ScoringConfig | None,
    header: Result,
    located: LocatedPrompt,
    match_probability: float = 1.0,
) -> Result:
    """Judge every phone of `located`, and return a result with those words alone."""
    audio, stress_model = located.audio, assessor.stress_model if config and header.status == "ok" else None
    context = annotate_prosody(located.context, audio.tick_indices, header.text, stress_model, located.other_speech)
    if config is None:
        omissions = dict.fromkeys(np.flatnonzero(~context.alignment.is_realized).tolist(), Diagnosis("omission"))
        return add_syllables(build_result(header, audio, context, find_insertions(context), omissions, None), context)

    segments = Segments.from_context(context)
    raw_scores = score_segments(config.scorer.scorer, segments)
    log_odds = calibrate_scores(config.scorer.calibration, raw_scores, segments)
    ratings = predict_ratings(config.rater.rater, config.attach_scores(context, log_odds)) if config.rater else None
    verdicts = apply_thresholds(config, context.phone, log_odds, ratings, match_probability)
    # In a mismatch every phone is rejected, and single edits of the prompt say nothing.
    alternatives = None if header.status == "mismatch" else find_alternatives(config.scorer.scorer, context)
    diagnoses = diagnose_errors(context, verdicts.is_rejected, alternatives, verdicts.is_judged)
    insertions = find_insertions(context, alternatives)
    context = apply_omissions(context, diagnoses)
    return add_syllables(build_result(header, audio, context, insertions, diagnoses, verdicts), context)
