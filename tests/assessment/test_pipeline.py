"""The records that the stages of assessment pass on, on real speech."""

import pickle

import numpy as np
import pytest

import pyframe
from pyframe.assessment.alignment import align_prompt
from pyframe.assessment.calibration import calibrate_scores, sigmoid
from pyframe.assessment.diagnosis import diagnose_errors, find_insertions
from pyframe.assessment.pipeline import assess_utterance
from pyframe.assessment.rating import predict_ratings
from pyframe.assessment.verdicts import apply_thresholds
from pyframe.assessment.verification import verify_prompt
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.frontend import compute_streams, detect_speech
from pyframe.plugin.scoring import find_alternatives, score_segments
from pyframe.plugin.segments import Segments
from pyframe.records.results import Result
from tests.assessment.recordings import RATE

#: TIMIT's first sentence, with an extra word so that the result has errors.
TEXT = "  “She had your dark suit,”  in greasy\twash water — all big year."


@pytest.fixture
def samples(corpora):
    return pyframe.read_audio(corpora / "timit-sample" / "dr1-fvmh0" / "sa1.wav")


def freeze_arrays(*arrays):
    for array in arrays:
        array.flags.writeable = False


def test_character_span_locates_each_word_in_the_input_text(shipped, samples):
    expected = ["She", "had", "your", "dark", "suit", "in", "greasy", "wash", "water", "all", "big", "year"]
    for result in (shipped.score(samples, TEXT, RATE), shipped.align(samples, TEXT, RATE)):
        assert [TEXT[slice(*word.character_span)] for word in result.words] == expected
        assert Result.from_dict(result.to_dict()) == result


def test_driver_does_not_mutate_its_input(shipped, samples):
    header, words = Result("sa1", "ok", text=TEXT), shipped.language.parse(TEXT)
    before = pickle.dumps((header, words))
    freeze_arrays(samples)
    result = assess_utterance(shipped.assessor, shipped.configure_scoring(), header, samples, words)
    assert len(result.words) == 12 and pickle.dumps((header, words)) == before


def test_stages_accept_read_only_input_and_compose_to_the_result(shipped, samples):
    assessor, config = shipped.assessor, shipped.configure_scoring()
    audio = PreprocessedAudio.from_samples(samples)
    freeze_arrays(audio.samples, audio.tick_indices)
    streams = compute_streams(assessor.frontend, audio)
    freeze_arrays(*streams.values())
    assert detect_speech(assessor.speech_detector, audio, streams)
    emissions = assessor.aligner.compute_emissions(streams)
    freeze_arrays(emissions.log_scores)
    context = align_prompt(emissions, shipped.language.parse(TEXT))
    freeze_arrays(*(value for value in vars(context.alignment).values() if isinstance(value, np.ndarray)))
    match_probability = verify_prompt(assessor.verifier, emissions, context.alignment)
    segments = Segments.from_context(context)
    raw_scores = score_segments(config.scorer.scorer, segments)
    freeze_arrays(raw_scores)
    log_odds = calibrate_scores(config.scorer.calibration, raw_scores, segments)
    freeze_arrays(log_odds)
    ratings = predict_ratings(config.rater.rater, config.attach_scores(context, log_odds))
    freeze_arrays(ratings.phones)
    verdicts = apply_thresholds(config, context.phone, log_odds, ratings, match_probability)
    freeze_arrays(verdicts.is_rejected)
    alternatives = find_alternatives(config.scorer.scorer, context)
    diagnoses = diagnose_errors(context, verdicts.is_rejected, alternatives, verdicts.is_judged)
    insertions = find_insertions(context, alternatives)

    result = shipped.score(samples, TEXT, RATE)
    assert [phone.score for phone in result.phones] == pytest.approx(sigmoid(log_odds), abs=2e-3)
    assert set(diagnoses) == {index for index, phone in enumerate(result.phones) if not phone.accepted} != set()
    assert len(insertions) == len(result.insertions)
