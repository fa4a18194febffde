"""The marks of an oral reading."""

from dataclasses import replace
from pathlib import Path

import pytest

import pyframe
from pyframe.cli.terminal import describe_result, format_marked_text
from pyframe.records.results import Attempt, Insertion
from tests.records.factories import make_attempt, make_result, make_word

RABBIT = Path(__file__).parents[2] / "examples" / "rabbit.wav"


def make_reading():
    words = [
        make_word("One", "W AH N", 1.0, [make_attempt("W AH N", 0.0)]),
        make_word("big", None, 1.3),
        make_word("old", None, 1.3),
        make_word("red", "R EH D", 3.0, [make_attempt("R>W EH D", 2.0)]),
        make_word("rat", "R>W AE T", 4.0),
        make_word("ran", "R AE N", 6.0, [Attempt(5.5, 5.6, is_partial=True)]),
        make_word("in", "IH N>M?", 8.0, [Attempt(7.0, 7.2, "A")], speaker_label="B"),
        make_word("here", None, 8.2),
    ]
    insertions = [
        Insertion(3.3, 3.4, ["Z"]),
        Insertion(4.5, 4.8, ["AH", "M"]),
        Insertion(7.0, 7.2, ["IH", "N"], "other_speaker"),
    ]
    return make_result(*words, text='"One big, old red rat,"\nran in here.', insertions=insertions)


def test_marked_text_keeps_punctuation_and_lines():
    assert format_marked_text(make_reading()) == [
        '"[repeated: One] [skipped: big, old] [corrected: red] [misread: rat] [added: AH M],"',
        "[corrected: ran] in [not reached: here].",
    ]


def test_class_table_counts_each_mark():
    (row,) = pyframe.summarise(make_reading()).readings
    assert (row.words, row.words_correct) == (8, 4)
    assert (row.misread, row.skipped, row.not_reached, row.repeated, row.corrected, row.added) == (1, 2, 1, 1, 2, 1)


def test_mismatch_has_no_marks():
    result = replace(make_reading(), status="mismatch")
    assert pyframe.mark_text(result) == [(result.text, (), (), None)]


def test_long_run_of_unread_words_is_one_note():
    result = make_result(make_word("red", "R EH D"), *(make_word(f"w{index}", None, 0.3) for index in range(500)))
    view = describe_result(result)
    assert '500 words were left out, from "w0" to "w499"' in view and view.count("\n") < 10


@pytest.mark.parametrize(
    "text", ["“The red\r\n  rabbit runs — fast!” [noise] 21 times", "the re\u0301d rabbit/R AE B IH T/ runs fast"]
)
def test_spans_of_a_scored_recording_concatenate_to_its_text(shipped, text):
    result = shipped.score(RABBIT, text)
    spans = pyframe.mark_text(result)
    assert "".join(span.text for span in spans) == text
    assert [index for span in spans for index in span.word_indices] == list(range(len(result.words)))
    assert [span.text for span in spans if span.marks] == ["21", "times"] * ("21" in text)
