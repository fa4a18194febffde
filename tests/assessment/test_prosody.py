"""Ratings of words and sentences, and what lowers them, on real speech."""

import numpy as np
import pytest
from scipy.signal import resample_poly

import pyframe
from pyframe.assessment.alignment import align_prompt
from pyframe.assessment.disfluencies import add_disfluencies
from pyframe.assessment.phrasing import compute_phrasing
from pyframe.assessment.prosody import annotate_prosody
from pyframe.assessment.rating import predict_ratings
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.comparison.suites.prompt_edits import ScoringSystem
from pyframe.comparison.suites.prosody_edits import flatten_pitch, insert_pauses
from pyframe.comparison.suites.prosody_protocol import measure_aspect_scores, measure_prosody
from pyframe.estimators.pitch import compute_pitch
from pyframe.frontend import compute_streams
from pyframe.records.prosody_feedback import describe_disfluency
from pyframe.records.results import Disfluency, PhoneResult, Result, WordResult
from tests.assessment.recordings import EXAMPLES, RABBIT, RATE, TEXT, read_native_corpus, slice_seconds


@pytest.fixture(scope="module")
def fluent(shipped):
    return shipped.score(RABBIT, TEXT, RATE)


def test_fluent_sentence_has_every_aspect(fluent):
    assert list(fluent.aspect_scores) == ["accuracy", "fluency", "prosody", "total"]
    assert min(fluent.aspect_scores.values()) > 8 and fluent.disfluencies == []
    assert all(list(word.aspect_scores) == ["accuracy", "stress", "total"] for word in fluent.words)


def test_wrong_phone_lowers_its_word(shipped, fluent):
    result = shipped.score(EXAMPLES / "wabbit.wav", TEXT)
    accuracy = [word.aspect_scores["accuracy"] for word in result.words]
    assert accuracy.pop(2) < 8 < min(accuracy)
    assert result.aspect_scores["accuracy"] < fluent.aspect_scores["accuracy"] - 0.5


def test_single_word_has_no_fluency_or_prosody(shipped):
    result = shipped.score(EXAMPLES / "sun.wav", "sun")
    assert result.aspect_scores == {name: result.words[0].aspect_scores[name] for name in ("accuracy", "total")}
    assert result.disfluencies is None


@pytest.mark.parametrize("separator", [", ", ". ", "\n"], ids=["commas", "periods", "lines"])
def test_list_of_words_has_no_fluency_or_prosody(shipped, fluent, separator):
    audio = insert_pauses(RABBIT, [word.end for word in fluent.words[:-1]], 1)
    assert list(shipped.score(audio, separator.join(TEXT.split()), RATE).aspect_scores) == ["accuracy", "total"]


def test_one_word_a_second_is_not_fluent(shipped, fluent):
    result = shipped.score(insert_pauses(RABBIT, [word.end for word in fluent.words[:-1]], 0.7), TEXT, RATE)
    assert result.aspect_scores["fluency"] < fluent.aspect_scores["fluency"] - 1.5
    assert [item.kind for item in result.disfluencies].count("pause") == 4


def test_longer_pause_lowers_fluency_further_and_is_listed(shipped, fluent):
    time = fluent.words[2].end
    short, long = (shipped.score(insert_pauses(RABBIT, [time], seconds), TEXT, RATE) for seconds in (0.5, 3))
    assert long.aspect_scores["fluency"] < short.aspect_scores["fluency"] < fluent.aspect_scores["fluency"]
    (pause,) = long.disfluencies
    assert (pause.kind, pause.start, pause.end) == (
        "pause",
        pytest.approx(time, abs=0.1),
        pytest.approx(time + 3, abs=0.1),
    )


def test_pause_at_a_comma_is_no_disfluency(shipped, fluent):
    audio = insert_pauses(RABBIT, [fluent.words[2].end], 0.5)
    plain, punctuated = (shipped.score(audio, text, RATE) for text in (TEXT, "the red rabbit, runs fast"))
    assert punctuated.disfluencies == [] != plain.disfluencies
    assert punctuated.aspect_scores["fluency"] > plain.aspect_scores["fluency"]


def test_repetition_lowers_fluency_and_is_listed(shipped, fluent):
    red, rabbit = fluent.words[1:3]
    audio = np.concatenate([slice_seconds(RABBIT, 0, rabbit.end), RABBIT[round(red.start * RATE) :]])
    result = shipped.score(audio, TEXT, RATE)
    assert result.aspect_scores["fluency"] < fluent.aspect_scores["fluency"]
    assert [item.kind for item in result.disfluencies] == ["repetition"]


def test_slow_stretch_is_listed():
    boundaries = np.cumsum([0, 0.3, 0.3, 0.3, 0.3, 0.9, 0.9, 0.9, 0.3, 0.3, 0.3]).round(2).tolist()
    phones = [PhoneResult("AH", "ʌ", 0, 0)] * 3
    words = [WordResult("word", boundaries[i], boundaries[i + 1], phones=phones) for i in range(10)]
    (stretch,) = add_disfluencies(Result("id", "ok", words=words, aspect_scores={"fluency": 7})).disfluencies
    assert stretch == Disfluency("slow_speech", 1.2, 3.9)
    assert describe_disfluency(stretch) == "slow speech of 2.7 s at 1.2 s"


def test_slower_speech_is_less_fluent(shipped, fluent):
    result = shipped.score(resample_poly(RABBIT, 3, 2), TEXT, RATE)
    assert result.aspect_scores["fluency"] < fluent.aspect_scores["fluency"] - 0.3


def test_passage_is_rated_sentence_by_sentence(shipped, corpora):
    entries = pyframe.read_corpus(corpora / "speechocean762:test")[25:30]
    alone = [shipped.score(entry.audio, entry.text) for entry in entries]
    audio = np.concatenate([np.pad(pyframe.read_audio(entry.audio), (0, 2 * RATE)) for entry in entries])
    passage = shipped.score(audio, ". ".join(entry.text for entry in entries), RATE)
    for aspect, value in passage.aspect_scores.items():
        assert value == pytest.approx(np.mean([result.aspect_scores[aspect] for result in alone]), abs=0.6)
    assert all(item.end - item.start < 2 for item in passage.disfluencies if item.kind == "pause")


def test_flattened_pitch_is_flat():
    before, after = (np.log2(np.nanquantile(compute_pitch(x), [0.25, 0.75])) for x in (RABBIT, flatten_pitch(RABBIT)))
    assert 12 * np.ptp(after) < 0.5 and 12 * np.ptp(before) > 3


def test_ratings_fall_with_pauses_flat_pitch_and_swapped_phones(shipped, corpora):
    figures = measure_prosody(ScoringSystem(shipped), read_native_corpus(corpora)[::3])
    values = {figure.metric: figure.value for figure in figures}
    for name in ("pauses: fluency", "flat pitch: prosody", "swapped phones: accuracy"):
        assert values[f"{name} falls"] > 0.9 and values[f"{name}, mean change"] < -0.7


def test_sentence_ratings_agree_with_the_experts(shipped, corpora):
    entries = [entry for entry in pyframe.read_corpus(corpora / "speechocean762:test") if entry.sentence_scores][::4]
    results = list(shipped.score_corpus(entries))
    figures = {figure.metric: figure for figure in measure_aspect_scores(entries, results)}
    for aspect in ("accuracy", "fluency", "prosody", "total"):
        pairs = [
            (entry.sentence_scores[aspect], result.aspect_scores[aspect])
            for entry, result in zip(entries, results, strict=True)
            if aspect in (result.aspect_scores or {})
        ]
        figure = figures[f"sentence {aspect}: PCC"]
        assert figure.value == pytest.approx(np.corrcoef(np.transpose(pairs))[0, 1])
        assert figure.low < figure.value < figure.high and figure.value > 0.7


def test_projected_embedding_gives_the_ratings_of_the_whole_one(shipped, fluent):
    config, audio = shipped.configure_scoring(), PreprocessedAudio.from_samples(RABBIT)
    assert "features" not in config.input_streams
    emissions = shipped.assessor.aligner.compute_emissions(compute_streams(shipped.frontend, audio))
    context = align_prompt(emissions, shipped.language.parse(TEXT))
    context = annotate_prosody(context, audio.tick_indices, TEXT, shipped.assessor.stress_model)
    ratings = predict_ratings(config.rater.rater, config.scorer.attach_scores(context))
    assert ratings.utterance == pytest.approx(fluent.aspect_scores, abs=0.01)


def test_gap_with_another_speakers_talk_ends_the_sentence(shipped):
    audio = PreprocessedAudio.from_samples(RABBIT)
    emissions = shipped.assessor.aligner.compute_emissions(compute_streams(shipped.frontend, audio))
    context = align_prompt(emissions, shipped.language.parse(TEXT))
    row = context.alignment.start[context.alignment.word_boundaries[3]]
    ticks = audio.tick_indices + 300 * (np.arange(audio.tick_count) >= row)
    talk = np.array([[ticks[row] - 250, ticks[row] - 50]]) / 100
    alone, interrupted = (compute_phrasing(context, ticks, TEXT, other) for other in (None, talk))
    assert alone.gap_ticks[3] >= 300 and not alone.sentence_index.any()
    assert interrupted.gap_ticks[3] == 0 and interrupted.sentence_index.tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("separator", [", ", "\t", " / ", " | ", " • "])
def test_a_list_gets_no_fluency_whatever_separates_its_words(separator, shipped):
    result = shipped.score("examples/rabbit.wav", separator.join(TEXT.split()))
    assert len(result.words) == 5 and set(result.aspect_scores) == {"accuracy", "total"}
