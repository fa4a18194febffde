"""Saved results and review files: read as results, summarized by `pyframe summarize`, and read as a marked corpus."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import pyframe
from pyframe.records.results import Attempt
from pyframe.records.review import describe_source
from tests.records.factories import make_attempt, make_result, make_word, make_word_list

WABBIT = Path(__file__).parents[2] / "examples" / "wabbit.wav"


def make_session():
    """An adult says "red" at 0 s. The child says it wrongly at 1 s and correctly at 2 s, and then "sat" and "cat"."""
    others = [Attempt(0.0, 0.95, "A"), make_attempt("R>W EH D", 1.0, speaker_label="B")]
    words = make_word("red", "R EH D", 2.0, others, speaker_label="B"), make_word("sat", "S>T? AE T", 4.0)
    figures = {"duration": 9.0, "completeness": 1.0, "words_correct_per_minute": 60.0}
    return make_result(*words, make_word("cat", "K AE T", 4.3), speaker="anna", **figures)


def write_review(path, result, *review, **fields):
    line = {"result": result.to_dict(), "source": {"audio": "a.wav", "start": 10}, "review": review} | fields
    path.write_text(json.dumps(line) + "\n")
    return path


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_saved_results_round_trip(tmp_path):
    results = [make_session(), make_session(), pyframe.Result("u2", "error", "gone")]
    pyframe.write_results(results, path := tmp_path / "a.jsonl")
    assert pyframe.read_results(path) == results


def test_review_overrules_verdicts_and_names_their_process(tmp_path):
    review = (
        {"word_index": 1, "phones": {"0": {"accepted": True}, "2": {"accepted": False, "heard": ""}}},
        {"word_index": 2, "phones": {"0": {"accepted": False, "heard": "T"}, "1": {"accepted": False}}},
    )
    (result,) = pyframe.read_results(write_review(tmp_path / "a.jsonl", make_session(), *review))
    assert [(p.phone, p.accepted, p.error, p.process) for p in result.phones if p.is_reviewed] == [
        ("S", True, None, None),
        ("T", False, "omission", "final consonant deletion"),
        ("K", False, "substitution", "fronting"),
        ("AE", False, "distortion", None),
    ]
    assert pyframe.summarise(result)["anna"].consonants_correct == pytest.approx(100 * 4 / 6)
    assert result.words_correct_per_minute == 20


def test_review_selects_another_attempt(tmp_path):
    path = write_review(tmp_path / "a.jsonl", make_session(), {"word_index": 0, "attempt_index": 1})
    word = pyframe.read_results(path)[0].words[0]
    assert (word.start, word.phones[0].heard) == (1.0, "W")
    assert [attempt.phones and attempt.phones[0].start for attempt in word.attempts] == [None, None, 2.0]


def test_word_that_was_not_said_leaves_the_tables(tmp_path):
    path = write_review(tmp_path / "a.jsonl", make_session(), {"word_index": 0, "is_said": False})
    (row,) = pyframe.summarise(pyframe.read_results(path)).readings
    assert (row.consonants, row.skipped, row.completeness) == (4, 1, pytest.approx(2 / 3, abs=1e-3))


def test_review_replaces_its_result_in_either_order_of_files(tmp_path):
    pyframe.write_results(make_session(), saved := tmp_path / "a.jsonl")
    review = write_review(tmp_path / "a.review.jsonl", make_session(), is_checked=True)
    for paths in (saved, review), (review, saved):
        assert [result.phones[3].sure for result in pyframe.read_results(*paths)] == [True]


def test_corpus_has_only_checked_words_and_excludes_other_speech(tmp_path):
    path = write_review(tmp_path / "a.jsonl", make_session(), {"word_index": 0, "attempt_index": 1})
    (entry,) = pyframe.read_corpus(path)
    assert (entry.audio, entry.start, entry.end, entry.speaker) == (tmp_path / "a.wav", 10.95, 11.4, "anna")
    assert (entry.phones, entry.marks, entry.transcribed_phones) == (("R EH D",), ((0, 2, 2),), (("W", "EH", "D"),))


def test_checked_recording_gives_an_entry_for_each_run_of_words(tmp_path):
    entries = pyframe.read_corpus(write_review(tmp_path / "a.jsonl", make_session(), is_checked=True))
    assert [(entry.id, entry.text, entry.marks) for entry in entries] == [
        ("u1", "red", ((2, 2, 2),)),
        ("u1#2", "sat cat", ((0, 2, 2), (2, 2, 2))),
    ]


def test_untouched_review_is_no_corpus(tmp_path):
    with pytest.raises(pyframe.UsageError, match="gives no marks"):
        pyframe.read_corpus(write_review(tmp_path / "a.jsonl", make_session()))


def test_review_in_another_directory_finds_its_audio_and_its_marks_fit_the_prompt(shipped, tmp_path):
    for name in "clinic", "Downloads":
        (tmp_path / name).mkdir()
    result = shipped.score(
        Path(shutil.copy(WABBIT, tmp_path / "clinic" / "a b.wav")), "The red rabbit/R AE B IH T/ runs, fast!"
    )
    fields = {"source": describe_source(result, tmp_path / "clinic"), "page": (tmp_path / "clinic" / "a.html").as_uri()}
    (entry,) = pyframe.read_corpus(write_review(tmp_path / "Downloads" / "a.jsonl", result, is_checked=True, **fields))
    (rescored,) = shipped.score_corpus([entry])
    assert fields["source"]["audio"] == "a b.wav" and entry.marks[2] == (0, 2, 2, 2, 2)
    assert [2 * phone.accepted for phone in rescored.phones] == [mark for word in entry.marks for mark in word]


@pytest.mark.parametrize(
    ("review", "cause"),
    [
        ({"word_index": 3}, "word_index 3 is out of range"),
        ({"word_index": -1}, "word_index -1 is out of range"),
        ({"word_index": 0, "attempt_index": 0}, "which has no verdicts"),
        ({"word_index": 0, "phones": {"R": {"accepted": True}}}, "phone index 'R'"),
        ({"word_index": 0, "phones": {"0": {"accepted": "no"}}}, "Expected `bool`"),
    ],
)
def test_invalid_review_is_one_line(run_cli, tmp_path, review, cause):
    status, stdout, stderr = run_cli("summarize", write_review(tmp_path / "a.jsonl", make_session(), review))
    assert (status, stdout, stderr.count("\n")) == (2, "", 1) and "a.jsonl line 1" in stderr and cause in stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no results"),
        ("id,speaker\nu1,anna\n", "expected results saved with -o NAME.jsonl"),
        ('{"audio": "a.wav", "text": "sun"}', "not a result of `pyframe score`"),
        ('{"id": "u1", "status": "ok", "date": "1/3/26"}', "date"),
        ('{"id": "u1", "status": "no_speech"}', "no result has verdicts"),
    ],
)
def test_other_files_are_refused(run_cli, tmp_path, text, cause):
    (path := tmp_path / "a.jsonl").write_text(text)
    status, _, stderr = run_cli("summarize", path)
    assert status == 2 and cause in stderr


def test_terminal_shows_each_table_and_an_uncertain_speaker(run_cli, tmp_path):
    fields = {"speaker": "anna", "date": "2026-03-01", "selected_speaker": "B", "speaker_selection_confident": False}
    pyframe.write_results(make_word_list("R>W EH D", "R>W EH D", "R EH D>?", **fields), path := tmp_path / "a.jsonl")
    lines = [" ".join(line.split()) for line in run_cli("summarize", path)[1].splitlines()]
    assert {
        "anna 1 of 1 62% of 6 100% of 3 gliding x2 (R>W) 67%",
        "D /d/ - - 2/3 1? - final: left out x1",
        "R /r/ 1/3 - - - initial: W /w/ x2",
        "Sounds made: d eh r w",
        "gliding 67% (2 of 3) R>W",
        "2026-03-01 u1 ! 62% of 6 100% of 3 - -",
    } <= set(lines)
    assert lines[-1].startswith("! u1: It is not clear whose speech to judge. Speaker B was judged")


def test_csv_table_escapes_formulas_and_never_replaces_an_edited_file(run_cli, tmp_path):
    pyframe.write_results(make_word_list("R>W EH", speaker="=1+1"), path := tmp_path / "a.jsonl")
    arguments = "summarize", path, "--table", "sounds", "-o", (output := tmp_path / "sounds.csv")
    assert run_cli(*arguments)[0] == run_cli(*arguments)[0] == 0
    expected = {"speaker": "'=1+1", "phone": "R", "position": "initial", "tried": "1", "correct": "0", "errors": "W 1"}
    assert read_csv(output)[0].items() >= expected.items()
    output.write_bytes(edited := output.read_bytes() + b"my note\r\n")
    assert run_cli(*arguments)[0] == 2 and output.read_bytes() == edited


def test_reviewed_results_are_written_in_other_formats_but_not_over_their_input(run_cli, tmp_path):
    path = write_review(tmp_path / "a.jsonl", make_session(), {"word_index": 1, "phones": {"0": {"accepted": True}}})
    assert run_cli("summarize", path, "--table", "phones", "-o", tmp_path / "a.csv")[0] == 0
    assert [row["accepted"] for row in read_csv(tmp_path / "a.csv") if row["is_reviewed"]] == ["true"]
    assert run_cli("summarize", path, "-o", tmp_path / "a.html")[0] == 0
    assert run_cli("summarize", path, "-o", path)[0] == 2


def test_long_speaker_name_is_clipped(run_cli, tmp_path):
    names = ["x" * 100_000, *map(str, range(200))]
    pyframe.write_results([make_word_list("R EH", speaker=name) for name in names], path := tmp_path / "a.jsonl")
    for table in "speakers", "reading":
        assert max(map(len, run_cli("summarize", path, "--table", table)[1].splitlines())) < 250
