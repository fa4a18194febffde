"""Locating attempts in whole recordings, which are assembled from real speech that the model was not trained on."""

import json
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import pyframe
from pyframe.assessment import pipeline, tokens
from pyframe.audio.preprocessing import normalize_loudness
from pyframe.plugin.streams import Streams
from tests.assessment.recordings import EXAMPLES, RATE, read_native_corpus, read_samples, slice_seconds
from tests.conftest import SHARED_DATA

CASES = SHARED_DATA.parent / "cases"
LIST_WORDS = ["carrot", "bridge", "candle", "cheese", "brother", "clock"]


def assemble_clips(*clips, gap=0.6):
    """Returns the clips at one loudness, with faint noise between them, and the start and end of each."""
    padded = [np.pad(normalize_loudness(clip), (round(gap * RATE), 0)) for clip in clips]
    ends = np.cumsum([len(clip) for clip in padded]) / RATE
    samples = np.pad(np.concatenate(padded), (0, RATE // 2))
    samples += 1e-3 * np.random.default_rng(0).standard_normal(len(samples), np.float32)
    return samples, [(end - len(clip) / RATE, end) for clip, end in zip(clips, ends, strict=True)]


def find_clip_indices(items, spans):
    """Returns the index of the span that holds the midpoint of each item, or None for an item without duration."""
    return [
        next(i for i, (start, end) in enumerate(spans) if start <= (item.start + item.end) / 2 <= end)
        if item.end > item.start
        else None
        for item in items
    ]


def assert_consistent(result):
    said = sorted((word for word in result.words if word.end > word.start), key=lambda word: word.start)
    assert all(first.end <= second.start for first, second in pairwise(said))
    for word in said:
        assert all(first.end <= second.start for first, second in pairwise(word.attempts))
        assert [(a.start, a.end) for a in word.attempts].count((word.start, word.end)) == 1
    assert all((phone.error == "omission") == (phone.start == phone.end) for phone in result.phones)
    assert result.completeness == pytest.approx(len(said) / len(result.words), abs=1e-4)
    assert "".join(result.iterate_json()) == json.dumps(result.to_dict())
    assert pyframe.Result.from_dict(json.loads(json.dumps(result.to_dict()))) == result


@pytest.fixture(scope="module")
def read_word(corpora):
    return lambda word: pyframe.read_audio(corpora / "picture-words" / f"{word}.wav")


@pytest.fixture(scope="module")
def sentences(corpora):
    """Four sentences of one TIMIT speaker."""
    entries = read_native_corpus(corpora)
    return [entry for entry in entries if entry.speaker == entries[0].speaker][:4]


@pytest.fixture
def set_speakers(monkeypatch):
    """Replaces diarization with the speaker of each span, so that a test depends on the choice of attempts alone."""

    def patch_diarization(spans, speakers):
        starts = np.array([start for start, _ in spans[1:]]) - 0.3
        monkeypatch.setattr(
            pipeline,
            "diarize_speakers",
            lambda _, audio, *rest: np.array(speakers)[np.searchsorted(starts, audio.tick_indices / 100)],
        )

    return patch_diarization


@pytest.mark.parametrize(
    ("name", "min_correct_fraction"),
    [("imitation", 1), ("word-list", 0.9), ("aside", 0.96), ("introduction", 0.96), ("excerpt", 0.96)],
)
def test_words_are_located_where_pocketsphinx_aligned_them(shipped, name, min_correct_fraction):
    if not CASES.is_dir():
        pytest.skip("the assembled cases are not beside this checkout")
    cases = map(json.loads, (CASES / "recordings.jsonl").read_text().splitlines())
    case = next(case for case in cases if case["id"] == name)
    result = shipped.score(CASES / case["audio"], case["text"])
    pairs = list(zip(result.words, case["said_at"], strict=True))
    is_located = [any(word.start < end and start < word.end for start, end in spans) for word, spans in pairs if spans]
    assert result.status == "ok" and np.mean(is_located) >= min_correct_fraction
    assert all(word.start == word.end for word, spans in pairs if not spans)
    assert_consistent(result)


def test_shuffled_list_with_a_missing_word_is_located(shipped, read_word):
    order = [4, 0, 5, 3, 1]
    samples, spans = assemble_clips(*(read_word(LIST_WORDS[index]) for index in order))
    for result in (
        shipped.score(samples, " ".join(LIST_WORDS), RATE),
        shipped.align(samples, " ".join(LIST_WORDS), RATE),
    ):
        assert result.status == "ok" and find_clip_indices(result.words, spans) == [1, 4, None, 3, 0, 2]
        assert result.words[2].attempts is None
        assert_consistent(result)


@pytest.mark.parametrize("text", ["clock, cheese, carrot, carrot, bridge", "carrot, carrot, clock, cheese, bridge"])
def test_duplicate_in_a_shuffled_list_gets_its_own_attempt(shipped, read_word, text):
    samples, spans = assemble_clips(*map(read_word, ["bridge", "carrot", "cheese", "carrot", "clock"]))
    result = shipped.score(samples, text, RATE)
    assert result.completeness == 1 and sorted(find_clip_indices(result.words, spans)) == [0, 1, 2, 3, 4]
    assert_consistent(result)


def test_list_of_other_words_is_a_mismatch(shipped, read_word):
    samples, _ = assemble_clips(*map(read_word, LIST_WORDS))
    result = shipped.score(samples, "window yellow spoon fish table monkey", RATE)
    assert (result.status, result.completeness, result.words_correct_per_minute) == ("mismatch", 0, 0)


def test_list_with_every_consonant_substituted_is_located_among_other_talk(shipped, read_word, sentences):
    phones = ["T EH W AH D", "P W IH D", "T AE NG G AH W", "SH IY D", "P W AH D ER", "T W AA T"]
    clips = list(map(read_word, LIST_WORDS))
    samples, spans = assemble_clips(*clips[:3], read_samples(sentences[0]), *clips[3:])
    result = shipped.align(samples, " ".join(LIST_WORDS), RATE, phones=phones, select_speaker="all")
    assert result.status == "ok" and find_clip_indices(result.words, spans) == [0, 1, 2, 4, 5, 6]


def test_self_correction_is_assessed_and_the_earlier_attempt_has_verdicts(shipped, read_word):
    samples, spans = assemble_clips(*map(read_word, ["carrot", "bed", "bread", "cheese"]))
    last, first = (shipped.score(samples, "carrot bread cheese", RATE, attempt=a).words[1] for a in (None, "first"))
    assert find_clip_indices([last, first], spans) == [2, 1] and find_clip_indices(last.attempts, spans) == [1, 2]
    assert last.phones[1].accepted and first.phones[1].error == last.attempts[0].phones[1].error == "omission"
    assert last.attempts[0].score < last.attempts[1].score == last.score and last.attempts[1].phones is None


def test_partial_attempt_is_listed_and_not_assessed(shipped, read_word):
    whole = read_word("alligator")
    fragment = slice_seconds(whole, 0, shipped.align(whole, "alligator", RATE).phones[3].start)
    samples, spans = assemble_clips(read_word("carrot"), whole, fragment, read_word("cheese"))
    word = shipped.score(samples, "carrot alligator cheese", RATE).words[1]
    assert find_clip_indices([word], spans) == [1]
    assert [(attempt.is_partial, attempt.score is None) for attempt in word.attempts] == [(None, False), (True, True)]


def test_repeated_syllable_is_several_judged_attempts(shipped, read_word):
    samples, spans = assemble_clips(*[read_word("bee")] * 3, gap=0.2)
    result = shipped.score(samples, "/B IY/", RATE)
    assert result.status == "ok" and find_clip_indices(result.words[0].attempts, spans) == [0, 1, 2]
    assert all(attempt.score > 0.8 for attempt in result.words[0].attempts)


def test_own_attempt_is_preferred_to_an_imitation(shipped, read_word, set_speakers):
    samples, spans = assemble_clips(*map(read_word, ["carrot"] * 3 + ["bridge"] * 2 + ["cheese"]))
    set_speakers(spans, [0, 1, 0, 1, 0, 1])

    def score(**selection):
        return shipped.score(samples, "carrot bridge cheese", RATE, **selection)

    result = score(select_speaker="a")
    assert find_clip_indices(result.words, spans) == [0, 4, None]
    assert (result.selected_speaker, result.speaker_selection_confident) == ("A", True)
    assert [(a.speaker_label, a.is_imitation, a.score is None) for a in result.words[0].attempts] == [
        ("A", None, False),
        ("B", True, True),
        ("A", True, False),
    ]
    assert [attempt.speaker_label for attempt in result.words[2].attempts] == ["B"]
    assert [item.kind for item in result.insertions if item.kind] == [
        "other_speaker",
        "attempt",
        *["other_speaker"] * 2,
    ]
    assert_consistent(result)
    assert find_clip_indices(score(select_speaker="A", attempt="last").words, spans) == [2, 4, None]
    assert find_clip_indices(score(select_speaker="B").words, spans) == [1, 3, 5]
    assert score(select_speaker="all").completeness == 1
    with pytest.raises(pyframe.InputError, match="no speaker 'C' to select, only A, B"):
        score(select_speaker="C")


@pytest.mark.parametrize(
    ("method", "speakers", "selects_all"),
    [("align", [0, 1, 0], True), ("score", [0, 1, 0], False), ("score", [0, 1, 2], True)],
)
def test_readers_who_take_turns_are_all_selected_in_a_group_or_an_alignment(
    shipped, sentences, set_speakers, method, speakers, selects_all
):
    samples, spans = assemble_clips(*map(read_samples, sentences[:3] * 2), gap=0.8)
    set_speakers(spans, speakers * 2)
    result = getattr(shipped, method)(samples, " ".join(entry.text for entry in sentences[:3] * 2), RATE)
    assert (result.selected_speaker == "all") == (result.completeness > 0.95) == selects_all
    assert result.speaker_selection_confident is False


def test_each_answer_to_a_duplicate_is_an_imitation(shipped, read_word, set_speakers):
    listed = ["carrot", "carrot", "cheese", "clock"]
    samples, spans = assemble_clips(*(read_word(word) for word in listed for _ in "AB"))
    set_speakers(spans, [0, 1] * len(listed))
    result = shipped.score(samples, ", ".join(listed), RATE)
    assert find_clip_indices(result.words, spans) == [1, 3, 5, 7]
    for word in result.words:
        assert [(a.speaker_label, a.is_imitation) for a in word.attempts] == [("A", None), ("B", True)]


def test_word_that_only_another_speaker_says_in_a_short_list_is_omitted(shipped, read_word, set_speakers):
    samples, spans = assemble_clips(*map(read_word, LIST_WORDS[:3]))
    set_speakers(spans, [0, 1, 0])
    assert find_clip_indices(shipped.score(samples, " ".join(LIST_WORDS[:3]), RATE).words, spans) == [0, None, 2]


def test_selected_speaker_without_attempts_has_no_words(shipped, read_word, sentences, set_speakers):
    samples, spans = assemble_clips(read_word("carrot"), read_word("bridge"), read_samples(sentences[0]))
    set_speakers(spans, [0, 0, 1])
    result = shipped.score(samples, "carrot bridge", RATE, select_speaker="B")
    assert (result.status, result.completeness, result.score, result.words_correct_per_minute) == ("ok", 0, 0, 0)
    assert_consistent(result)


@pytest.mark.parametrize(
    ("readings", "attempt", "expected"),
    [("whole whole", None, 1), ("whole whole", "first", 0), ("start whole", "first", 1), ("whole start", None, 0)],
)
def test_readings_are_never_stitched(shipped, sentences, readings, attempt, expected):
    entry = max(sentences, key=lambda entry: len(entry.word_times))
    whole = read_samples(entry)
    clips = {"whole": whole, "start": slice_seconds(whole, 0, entry.word_times[3].end)}
    samples, spans = assemble_clips(*(clips[name] for name in readings.split()))
    result = shipped.score(samples, entry.text, RATE, attempt=attempt)
    assert set(find_clip_indices(result.words, spans)) == {expected} and len(result.words[1].attempts) == 2
    assert_consistent(result)


def test_aside_changes_neither_verdicts_nor_reading_rate(shipped, sentences):
    first, second, *aside = map(read_samples, sentences)
    text = f"{sentences[0].text} {sentences[1].text}"
    clean, talk = (shipped.score(assemble_clips(first, *clips, second)[0], text, RATE) for clips in ([], aside))
    assert "aside" in {insertion.kind for insertion in talk.insertions} and talk.completeness == 1
    assert abs(talk.score - clean.score) < 0.02
    assert talk.words_correct_per_minute == pytest.approx(clean.words_correct_per_minute, rel=0.1)
    assert clean.words_correct_per_minute == pytest.approx(
        60 * len(clean.words) / (clean.words[-1].end - clean.words[0].start), rel=0.1
    )


def test_reading_less_lowers_score_and_completeness(shipped, sentences):
    text = " ".join(entry.text for entry in sentences)
    third, whole = (shipped.score(assemble_clips(*map(read_samples, sentences[:n]))[0], text, RATE) for n in (1, 4))
    assert third.completeness == pytest.approx(len(sentences[0].word_times) / len(text.split()), abs=0.03)
    assert third.score < 0.5 < whole.score and whole.completeness > 0.96


@pytest.mark.parametrize("template", ["{} while the old brown dog sleeps", "In the middle of the morning {}"])
def test_unread_part_of_a_short_prompt_lowers_no_aspect(shipped, sentences, template):
    samples, text = read_samples(sentences[0]), sentences[0].text
    complete, partial = (shipped.score(samples, prompt, RATE) for prompt in (text, template.format(text)))
    assert partial.completeness == pytest.approx(len(complete.words) / len(partial.words), abs=1e-4)
    assert partial.aspect_scores == pytest.approx(complete.aspect_scores, abs=0.2) and partial.score < complete.score
    assert_consistent(partial)


def test_excerpt_is_located_in_a_prompt_of_many_regions(shipped, corpora, sentences):
    filler = " ".join(entry.text for entry in pyframe.read_corpus(corpora / "speechocean762:test")).lower().split()
    text = " ".join([*filler, sentences[0].text, *filler[:3000]])
    result = shipped.score(read_samples(sentences[0]), text, RATE, only="S")
    said = [index for index, word in enumerate(result.words) if word.end > word.start]
    assert len(result.words) > 10_000 and len(said) == len(sentences[0].word_times)
    assert " ".join(result.words[index].text for index in said) == sentences[0].text
    assert {(p.phone == "S", p.accepted) for word in result.words[:500] for p in word.phones} == {
        (True, False),
        (False, True),
    }


def test_model_without_a_sequence_detector_locates_from_phone_posteriors(shipped, read_word, monkeypatch):
    monkeypatch.setattr(tokens, "SEQUENCE_STREAM", "absent")
    samples, spans = assemble_clips(*map(read_word, LIST_WORDS[::-1]))
    assert find_clip_indices(shipped.align(samples, " ".join(LIST_WORDS), RATE).words, spans) == [5, 4, 3, 2, 1, 0]


def test_word_has_a_duration_only_if_one_of_its_phones_has(shipped, corpora):
    for path in sorted((corpora / "speech-commands" / "test" / "down").glob("3*")):
        if (result := shipped.score(path, "/B AH G/")).words:
            assert (result.words[0].end > result.words[0].start) == any(p.end > p.start for p in result.phones)


def test_clean_sentence_is_not_searched(shipped, monkeypatch):
    monkeypatch.delattr(pipeline, "find_attempts")
    result = shipped.score(EXAMPLES / "rabbit.wav", "the red rabbit runs fast")
    assert result.completeness == 1 and result.selected_speaker is None
    assert_consistent(result)


def test_command_selects_the_attempt_and_rejects_an_invalid_label(run_cli, read_word, tmp_path):

    samples, spans = assemble_clips(*[read_word("carrot")] * 2)
    soundfile.write(path := tmp_path / "twice.wav", samples / 2, RATE)
    for command in ("score", "align"):
        status, output, _ = run_cli(command, path, "carrot", "--attempt", "first", "--select-speaker", "all", "--json")
        assert status == 0 and find_clip_indices(pyframe.Result.from_dict(json.loads(output)).words, spans) == [0]
    status, _, error = run_cli("score", path, "carrot", "--select-speaker", "child")
    assert status == 2 and "a label such as 'A'" in error


@given(st.lists(st.integers(0, 3), min_size=1, max_size=60), st.booleans(), st.integers(0, 100))
def test_tokens_are_ordered_and_disjoint(labels, has_sequence, seed):
    rng = np.random.default_rng(seed)
    ticks = np.repeat(labels, rng.integers(1, 6, len(labels)))
    logits = {"phones": 6 * np.eye(4)[ticks], "sequence": 6 * np.eye(4)[ticks * (rng.random(len(ticks)) < 0.3)]}
    log_posteriors = {name: rows - np.log(np.exp(rows).sum(axis=1, keepdims=True)) for name, rows in logits.items()}
    kinds = dict.fromkeys(list(logits)[: 1 + has_sequence], "log_posteriors")
    decoded = tokens.decode_tokens(Streams(kinds, log_posteriors.get), np.arange(len(ticks)))
    assert (decoded.start < decoded.end).all() and (decoded.end[:-1] <= decoded.start[1:]).all()
    assert (decoded.pause_ticks >= 0).all() and decoded.posteriors.sum(axis=1) == pytest.approx(np.ones(len(decoded)))
