"""A speaker's summary."""

import logging
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyframe import Result, UsageError, Utterance, summarise
from pyframe.cli.summary_terminal import SummaryFormatter
from pyframe.records.dates import read_dates
from pyframe.records.summary_tables import TABLE_COLUMNS
from tests.records.factories import make_attempt, make_result, make_word, make_word_list


def summarize_words(*specifications, **fields):
    return summarise(make_word_list(*specifications, **fields))[None]


def test_sounds_are_counted_by_position_with_what_was_said_instead():
    summary = summarize_words("R>W EH D", "R EH D", "R>W? EH D", "B R> EH D", "K AE R>R IH D", "K AE R")
    assert [row[2:] for row in summary.sounds if row.phone == "R"] == [
        ("initial", False, 3, 1, 1, {"W": 2}),
        ("medial", False, 1, 0, 0, {"R": 1}),
        ("final", False, 1, 1, 0, {}),
        ("cluster", False, 1, 0, 0, {"": 1}),
    ]
    assert [row.phone for row in summary.sounds][-3:] == ["AE", "EH", "IH"]


def test_imitations_have_their_own_rows_and_only_assessed_attempts_enter_the_percentage():
    imitation = make_attempt("R EH", 2.0, is_imitation=True)
    words = make_word("re", "R>W EH", 0.0, [imitation]), make_word("see", "S IY", 4.0, is_imitation=True)
    summary = summarise(make_result(*words))[None]
    rows = {(row.phone, row.is_imitation): (row.correct, row.tried) for row in summary.sounds if row.phone in "RS"}
    assert rows == {("R", False): (0, 1), ("R", True): (1, 1), ("S", True): (1, 1)}
    assert (summary.consonants, summary.consonants_correct) == (2, 50)


def test_inventory_has_accepted_phones_and_sure_substitutes():
    assert summarize_words("R>W EH D>", "S>T? EH K>K").inventory == {"EH": 2, "W": 1}


@pytest.mark.parametrize(("rating", "expected"), [(1.9, 100), (1.6, 100), (1.4, 75), (1.2, 50), (0.9, 50)])
def test_unsure_rejection_counts_by_its_rating(rating, expected):
    result = make_word_list("R>W? EH D")
    result.phones[0].rating = rating
    summary = summarise(result)[None]
    assert (summary.consonants_correct, summary.vowels_correct) == (pytest.approx(expected), 100)


@pytest.mark.parametrize(("is_reviewed", "expected"), [(None, 50), (True, 100)])
def test_accepted_consonant_with_a_low_rating_counts_half_unless_a_person_accepted_it(is_reviewed, expected):
    result = make_word_list("R EH")
    for phone in result.phones:
        phone.rating, phone.is_reviewed = 1.0, is_reviewed
    summary = summarise(result)[None]
    assert (summary.consonants_correct, summary.vowels_correct) == (expected, 100)


def test_unsure_rejection_counts_by_its_score_without_a_rater():
    result = make_word_list("R>W? EH D")
    result.phones[0].rating = None
    assert summarise(result)[None].consonants_correct == pytest.approx(75)


def test_percentage_of_occurrence_is_over_all_opportunities():
    result = make_word_list("R>W EH D", "R>W EH D", "L>Y EH D", "L EH D", "S EH D")
    (process,) = summarise(result)[None].processes
    assert process == ("gliding", 3, ["R>W", "L>Y"], 4) and process.percentage == 75


def test_deletion_opportunities_depend_on_position():
    result = make_word_list("B R> EH D", "B R> EH D", "B R EH D", "R EH D")
    for phone in result.phones:
        phone.process = "cluster reduction" if phone.error else None
    assert summarise(result)[None].processes == [("cluster reduction", 2, ["R"], 6)]


@pytest.mark.parametrize(
    ("unsure_count", "sure_count", "correct_count", "is_reported"),
    [
        *[(3, 0, 0, True), (4, 1, 5, True), (0, 2, 8, True), (0, 10, 90, True)],
        *[(2, 0, 0, False), (3, 0, 30, False), (0, 1, 0, False), (0, 3, 100, False)],
    ],
)
@pytest.mark.parametrize("fields", [{}, {"possible_processes": None}], ids=["with table", "without table"])
def test_process_is_reported_when_frequent_or_repeated(unsure_count, sure_count, correct_count, is_reported, fields):
    words = ["R>W? EH"] * unsure_count + ["R>W EH"] * sure_count + ["R EH"] * correct_count
    expected = [("gliding", unsure_count + sure_count, ["R>W"], len(words))] * is_reported
    assert summarize_words(*words, **fields).processes == expected


def test_process_in_one_phone_is_reported_among_many_other_opportunities():
    assert [p.cases for p in summarize_words(*["L>W EH"] * 2, *["R EH"] * 100).processes] == [["L>W"]]


@pytest.mark.parametrize(("specification", "expected_names"), [("IH>IY?", []), ("IH>IY", ["vowel change"])])
def test_repeated_vowel_error_is_reported_only_when_it_is_sure(specification, expected_names):
    result = make_word_list(*[specification] * 3, *["EH"] * 100, possible_processes={"EH": {"vowel change": "IH"}})
    for phone in result.phones[:3]:
        phone.process = "vowel change"
    assert [process.name for process in summarise(result)[None].processes] == expected_names


@pytest.mark.parametrize(
    ("dates", "expected_ids"), [(["2026-03-01", "2026-01-05"], ["1", "0"]), (["2026-03-01", None], ["0", "1"])]
)
def test_history_is_by_date_only_if_every_recording_has_one(dates, expected_ids):
    results = [make_word_list("R EH", id=str(index), date=date) for index, date in enumerate(dates)]
    assert [row.id for row in summarise(results)[None].history] == expected_ids


@given(st.lists(st.sampled_from(["R EH D", "R>W EH D", "R>W? EH D", None]), min_size=2, max_size=8), st.data())
def test_reading_less_never_ranks_higher(specifications, data):
    stop = data.draw(st.integers(0, len(specifications) - 1))
    specifications[-1] = specifications[-1] or "R>W EH D"
    truncated = specifications[:stop] + [None] * (len(specifications) - stop)
    results = [
        make_word_list(*truncated, speaker="stopped", words_correct_per_minute=200.0),
        make_word_list(*specifications, speaker="finished", words_correct_per_minute=20.0),
    ]
    assert [row.speaker for row in summarise(results).readings] == ["finished", "stopped"]


@pytest.mark.parametrize("table", TABLE_COLUMNS)
def test_every_table_shows_an_uncertain_speaker_selection(table):
    result = make_word_list("R>W EH", "R>W EH", selected_speaker="B", speaker_selection_confident=False)
    frame = summarise(result).to_dataframe(table)
    assert len(frame) and not frame["speaker_selection_confident"].fillna(True).any()


@pytest.mark.parametrize("table", ["history", "reading"])
@pytest.mark.parametrize("status", ["error", "no_speech", "mismatch"])
def test_unscored_recording_has_empty_figures(table, status):
    frame = summarise([make_word_list("R EH", "S AE"), Result("u2", status)]).to_dataframe(table)
    assert frame.loc[1, "consonants":].isna().all() and frame["words_correct"].mean() == 2


@pytest.mark.parametrize("results", ["visits.jsonl", Path("visits.jsonl"), [{"id": "u1"}]], ids=["str", "path", "dict"])
def test_summarising_anything_but_results_is_a_usage_error(results):
    with pytest.raises(UsageError, match="read_results"):
        summarise(results)


@pytest.mark.parametrize(("speakers", "expected"), [([None], []), (["ann", None], ["== ann ==", "== - =="])])
def test_speaker_heading_is_omitted_when_no_speaker_is_named(speakers, expected):
    results = [make_word_list("R EH", speaker=speaker) for speaker in speakers]
    text = SummaryFormatter(summarise(results), results[0].messages).format_tables(None)
    assert [line for line in text.splitlines() if line.startswith("==")] == expected


def test_unknown_table_is_a_usage_error():
    with pytest.raises(UsageError, match="Did you mean 'sounds'"):
        summarise([]).to_dataframe("sound")


def read_date_column(*texts, column="Date"):
    return read_dates([Utterance("u", Path("u.wav"), metadata={column: text} if text else {}) for text in texts])


@pytest.mark.parametrize(
    "texts",
    [
        ("2026-03-01", "2026-03-25"),
        ("2026-03-01 00:00:00", "2026-03-25T09:30:00+01:00"),
        ("2026/3/1", "20260325"),
        ("01/03/2026", "25/03/2026"),
        ("3/1/26", "3/25/26 9:30 AM"),
        ("1.3.2026", "25.3.2026"),
        ("1 March 2026", "Mar 25, 2026"),
        ("01-Mar-26", "25-Mar-26"),
    ],
)
def test_dates_are_read_in_the_order_that_fits_the_column(texts):
    assert read_date_column(*texts, None) == ["2026-03-01", "2026-03-25", None]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (("2026-01-01", "01/03/2026"), "'01/03/2026' may have its day or month first"),
        (("25/03/2026", "03/26/2026"), "not in the order of the others"),
        (("2026-01-01", "spring"), "'spring' is not a date"),
    ],
)
def test_ambiguous_dates_are_not_guessed(texts, cause, caplog):
    with caplog.at_level(logging.WARNING, "pyframe"):
        assert read_date_column(*texts) == [None, None]
    assert cause in caplog.text


def test_date_of_birth_is_no_recording_date():
    assert read_date_column("2020-01-01", column="Date of birth") == [None]
