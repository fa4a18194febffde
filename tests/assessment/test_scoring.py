"""The shipped model on what users bring. Real speech comes from speakers that it was not trained on."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import resample_poly
from sklearn.metrics import roc_auc_score

import pyframe
from tests.assessment.recordings import (
    EXAMPLES,
    RABBIT,
    RATE,
    TEXT,
    make_white_noise,
    read_native_corpus,
    read_samples,
    slice_seconds,
)


@pytest.fixture(scope="module")
def natives(corpora):
    return read_native_corpus(corpora)


@pytest.fixture(scope="module")
def native_results(shipped, natives):
    return list(shipped.score_corpus(natives))


def list_pronunciations(result):
    return [" ".join(phone.phone for phone in word.phones) for word in result.words]


def collect_verdicts(results):
    return np.array([phone.accepted for result in results for phone in result.phones])


def assert_well_formed(result):
    phones = list(result.phones)
    assert all(0 <= p.score <= 1 and 0 <= p.rating <= 2 and 0 <= p.start <= p.end <= result.duration for p in phones)
    assert all(first.end <= second.start for first, second in pairwise(phones))
    assert all((p.error == "omission") == (p.start == p.end) and p.accepted == (p.error is None) for p in phones)
    assert pyframe.Result.from_dict(result.to_dict()) == result


def test_scores_and_ratings_correlate_with_human_scores(shipped, corpora):
    learners = pyframe.read_corpus(corpora / "speechocean762:test")[::4]
    results = list(shipped.score_corpus(learners))
    human_scores = np.concatenate([np.concatenate(entry.marks) for entry in learners])
    rows = [  # A recording in which no speech was heard counts as wrong throughout.
        [(p.score, p.rating) for p in result.phones] or [(0, 0)] * sum(map(len, entry.marks))
        for entry, result in zip(learners, results, strict=True)
    ]
    scores, ratings = np.concatenate(rows).T
    assert np.corrcoef(scores, human_scores)[0, 1] > 0.55 and np.corrcoef(ratings, human_scores)[0, 1] > 0.65
    assert roc_auc_score(human_scores >= 0.5, scores) > 0.92
    assert np.mean([result.status == "ok" for result in results]) >= 0.98


def test_native_speech_is_accepted_and_word_boundaries_match_annotations(natives, native_results):
    assert collect_verdicts(native_results).mean() > 0.93
    truth = [(word.start, word.end) for entry in natives for word in entry.word_times]
    errors = np.abs(np.array([(word.start, word.end) for result in native_results for word in result.words]) - truth)
    assert np.mean(errors <= 0.025) > 0.68


@pytest.mark.parametrize(
    ("transform", "max_changed_fraction"),
    [
        (lambda x: (np.column_stack([x, 0 * x]), RATE), 0),
        (lambda x: (x / 32 + 0.05, RATE), 0.005),
        (lambda x: (resample_poly(x, 441, 160), 44100), 0.03),
        (lambda x: (np.pad(x, 3 * RATE + 57), RATE), 0.03),
        (lambda x: (x + make_white_noise(x, 0.1 * x.std()), RATE), 0.06),
        (lambda x: (resample_poly(x, 1, 2), 8000), 0.1),
    ],
    ids=["stereo", "quiet with an offset", "44.1 kHz", "silence around", "noise", "8 kHz"],
)
def test_verdicts_are_stable_under_audio_transforms(shipped, natives, native_results, transform, max_changed_fraction):
    pairs = zip(natives, native_results, strict=True)
    results = [
        shipped.score(transform(read_samples(entry)), entry.text, phones=list_pronunciations(original))
        for entry, original in pairs
    ]
    assert np.mean(collect_verdicts(results) != collect_verdicts(native_results)) <= max_changed_fraction
    assert np.mean([phone.accepted for result in results for phone in result.phones if phone.phone == "S"]) > 0.85


def test_another_sentence_is_a_mismatch_with_low_scores(shipped, natives):
    results = list(shipped.score_corpus([replace(first, text=second.text) for first, second in pairwise(natives)]))
    assert {result.status for result in results} == {"mismatch"} and not collect_verdicts(results).any()
    assert max(phone.score for result in results for phone in result.phones) < 0.5
    assert_well_formed(results[0])


def test_isolated_word_is_accepted_only_for_its_own_prompt(shipped):
    positive, negative = (shipped.score(EXAMPLES / "sun.wav", text) for text in ("sun", "book"))
    assert (positive.status, negative.status) == ("ok", "ok") and collect_verdicts([positive]).all()
    assert not collect_verdicts([negative]).any() and negative.score < 0.5


def test_prompt_with_half_its_phones_substituted_is_no_mismatch(shipped):
    result = shipped.score(RABBIT, TEXT, RATE, phones=["D AH", "W EH T", "W AE P IH T", "W AH NG Z", "P AE SH T"])
    assert result.status == "ok" and [phone.heard for phone in result.phones if phone.phone == "W"] == ["R"] * 3


def test_truncated_recording_keeps_spoken_words_and_omits_the_rest(shipped, natives, native_results):
    kept, missing = [], []
    for entry, whole in zip(natives, native_results, strict=True):
        half = len(whole.words) // 2
        audio = slice_seconds(read_samples(entry), 0, whole.words[half - 1].end)
        result = shipped.score(audio, entry.text, RATE, phones=list_pronunciations(whole))
        assert result.status == "ok"
        assert_well_formed(result)
        missing += [p.error == "omission" and p.score < 0.5 for word in result.words[half:] for p in word.phones]
        kept += [
            abs(changed.start - original.start) < 0.05
            for changed, original in zip(result.words[:half], whole.words, strict=False)
        ]
    assert np.mean(missing) > 0.97 and np.mean(kept) > 0.95


def test_skipped_word_and_deleted_phone_are_omissions(shipped):
    result = shipped.score(RABBIT, "the big red rabbit/R AE B IH T S K/ runs fast", RATE)
    assert [phone.error for phone in result.words[1].phones] == ["omission"] * 3
    assert [(phone.error, phone.process) for phone in result.words[3].phones[-2:-1]] == [
        ("omission", "cluster reduction")
    ]
    assert all(phone.accepted for word in (result.words[0], *result.words[4:]) for phone in word.phones)


def test_extraneous_speech_and_repetition_are_insertions(shipped, natives, native_results):
    is_within_tolerance = []
    for before, entry, whole in zip(natives[1:], natives, native_results, strict=False):
        other_speech, longest = read_samples(before), max(whole.words, key=lambda word: word.end - word.start)
        audio = read_samples(entry)
        other_speech = other_speech * audio.std() / other_speech.std()
        joined = np.concatenate(
            [other_speech, slice_seconds(audio, 0, longest.end), slice_seconds(audio, longest.start, 99)]
        )
        result = shipped.score(joined, entry.text, RATE, phones=list_pronunciations(whole))
        assert (
            result.status == "ok"
            and result.insertions[0].start < len(other_speech) / RATE
            and result.insertions[0].heard
        )
        lengths = [[phone.end - phone.start for phone in scored.phones] for scored in (result, whole)]
        is_within_tolerance += [changed < original + 0.15 for changed, original in zip(*lengths, strict=True)]
    assert np.mean(is_within_tolerance) > 0.98, (
        "a phone stretches only over sounds like itself, where the two readings meet"
    )


def test_geminate_is_split_and_accepted(shipped):
    result = shipped.score(RABBIT, TEXT, RATE, phones=["DH AH", "R EH D", "R AE B B IH T", "R AH N Z", "F AE S S T"])
    doubled = [phone for phone in result.phones if phone.phone in ("B", "S")]
    assert len(doubled) == 4 and all(phone.accepted and phone.end > phone.start for phone in doubled)


def test_best_pronunciation_is_selected_and_guessed_words_are_flagged(shipped):
    result = shipped.score(RABBIT, "The RED/R IY D|R EH D/ rabbit, runs… fastt", RATE)
    assert list_pronunciations(result)[1] == "R EH D" and [word.guessed for word in result.words] == [None] * 4 + [True]


def test_pauses_and_speaking_rate(shipped):
    original = shipped.score(RABBIT, TEXT, RATE)
    split_index = round(original.words[2].end * RATE)
    slow = shipped.score(np.concatenate([RABBIT[:split_index], np.zeros(2 * RATE), RABBIT[split_index:]]), TEXT, RATE)
    (pause,) = slow.pauses
    assert pause.end - pause.start == pytest.approx(2, abs=0.1) and not original.pauses
    assert original.speaking_rate == pytest.approx(6 / (original.words[-1].end - original.words[0].start), abs=0.01)
    assert slow.words[-1].end == pytest.approx(original.words[-1].end + 2, abs=0.05)


def test_long_recording_with_a_skipped_sentence_matches_its_sentences(shipped, natives, native_results):
    spoken = [entry for entry in natives if entry is not natives[10]]
    audio = np.concatenate([read_samples(entry) / read_samples(entry).std() / 20 for entry in spoken])
    phones = [word for result in native_results for word in list_pronunciations(result)]
    result = shipped.score(audio, " ".join(entry.text for entry in natives), RATE, phones=phones, select_speaker="all")
    assert result.status == "ok" and result.duration > 80
    assert_well_formed(result)
    skipped = np.concatenate(
        [np.full(len(list(scored.phones)), scored is native_results[10]) for scored in native_results]
    )
    assert np.mean(collect_verdicts([result])[~skipped] != collect_verdicts(native_results)[~skipped]) < 0.04
    assert collect_verdicts([result])[skipped].mean() < 0.1


def test_result_is_independent_of_source_type_and_threads():
    data, model = (EXAMPLES / "rabbit.wav").read_bytes(), pyframe.load(threads=1)
    sources = [EXAMPLES / "rabbit.wav", str(EXAMPLES / "rabbit.wav"), data, (RABBIT, RATE)] * 4 + [io.BytesIO(data)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda source: model.score(source, TEXT, scorer="gmm").words, sources))
    assert results == [model.score(RABBIT, TEXT, rate=RATE, scorer="gmm").words] * len(sources)


@settings(max_examples=40)
@given(
    st.integers(0, len(RABBIT) - 1),
    st.integers(1, len(RABBIT)),
    st.lists(st.sampled_from(["a", "the", "red", "rabbit", "runs", "fast", "bus", "stop"]), min_size=1, max_size=12),
    st.floats(0, 1),
)
def test_any_slice_with_any_prompt_gives_a_well_formed_result(shipped, start, length, words, strictness):
    result = shipped.score(RABBIT[start : start + length], " ".join(words), RATE, strictness=strictness)
    if result.status != "no_speech":
        assert [word.text for word in result.words] == words
        assert_well_formed(result)


def test_one_word_prompt_inside_a_sentence_is_a_mismatch(shipped, corpora):
    result = shipped.score(corpora / "timit-sample" / "dr1-fvmh0" / "sa1.wav", "see")
    assert result.status == "mismatch" and not collect_verdicts([result]).any()


@pytest.mark.parametrize("word", ["run", "gun", "none"])
def test_dissimilar_substitution_is_one_error_over_the_whole_phone(shipped, word):
    positive, result = (shipped.score(EXAMPLES / "sun.wav", text) for text in ("sun", word))
    realized, negative = positive.phones[0], result.phones[0]
    assert (negative.error, negative.heard, result.insertions) == ("substitution", "S", [])
    assert (negative.start, negative.end) == pytest.approx((realized.start, realized.end), abs=0.05)


def test_invalid_argument_types_raise_usage_error(shipped):
    for call in (lambda: shipped.score_corpus(["a.wav"]), lambda: pyframe.load(lexicon={"a": "AH"})):
        with pytest.raises(pyframe.UsageError):
            call()
    assert pyframe.summarise(shipped.score(RABBIT, TEXT, RATE))[None].consonants_correct == 100
