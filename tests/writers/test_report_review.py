"""The report's tables and its review, in Chromium. The Python summaries are the oracle for the scripts' sums."""

import json
import random

import pytest

import pyframe
from pyframe.records.results import Attempt, Insertion, Result
from pyframe.records.utterance import Utterance
from tests.writers.pages import (
    CLIP,
    RECORD_PLAYBACK,
    make_attempt,
    make_random_session,
    make_reading,
    make_word,
    read_table,
    write_report_file,
)

GLIDED = {0: ("W", True)}
ROW_FIELDS = (
    *("consonants", "consonants_correct", "vowels", "vowels_correct", "words", "words_correct", "completeness"),
    *("misread", "skipped", "not_reached", "repeated", "corrected", "added"),
)
#: Returns what the page's tables are built from.
READ_SUMMARIES = """async (rowFields) => {
  const { speakers } = await import("pyframe/report/corpus.js");
  const { rankReadings } = await import("pyframe/report/corpus-tables.js");
  const { summarizeSpeaker, listSounds, countInventory } = await import("pyframe/report/summary.js");
  const readRow = (row) =>
    [row.recording.result.id, row.words_correct_per_minute, ...rowFields.map((name) => row[name])];
  return [rankReadings().map(readRow), speakers.map(summarizeSpeaker).map((summary) => ({
    percentages: [summary.consonants_correct, summary.vowels_correct],
    sounds: listSounds(summary.items).map(({ phone, ipa, position, is_imitation, tried, correct, unsure, errors }) =>
      [phone, ipa, position, is_imitation, tried, correct, unsure, Object.fromEntries(errors)]),
    inventory: Object.fromEntries(countInventory(summary.items)),
    processes: summary.processes.map(({ name, times, opportunities }) => [name, times, opportunities]),
    history: summary.history.map((row) => row.recording.result.id),
  }))];
}"""
#: Operates the review panel as a person would, at choices that the seeded `draws` from 0 to 1 decide.
REVIEW_RANDOMLY = """(draws) => {
  const pick = (items) => items[Math.floor(draws.pop() * items.length)];
  const query = (selector) => [...document.querySelectorAll(selector)];
  while (draws.length > 5) {
    pick(query("[data-words]")).click();
    pick(query("#review .sound"))?.click();
    const control = pick(query("#review :is(input, select, [name^=set_], [name=accept_word])"));
    if (control?.options) {
      control.value = pick(control.options).value;
      control.dispatchEvent(new Event("change"));
    } else control?.click();
  }
}"""


def make_session():
    """A child who glides in imitation of an adult's "rack", and then says it correctly, but never says "key"."""
    imitation = make_attempt("rack", 0.7, GLIDED, speaker_label="B", is_imitation=True)
    words = [
        make_word("rack", Attempt(0.2, 0.5, "A"), imitation, make_attempt("rack", 2.1, speaker_label="B")),
        make_word("key", Attempt(1.6, 1.8, "A")),
        make_word("ask", make_attempt("ask", 1.2, {2: ("T", False)}, speaker_label="B")),
    ]
    result = make_reading("session", words, speaker="anna", selected_speaker="B", speaker_selection_confident=True)
    result.source = Utterance("session", CLIP)
    return result


def save_review(page, directory):
    with page.expect_download() as download:
        page.locator(".save-review").first.click()
    download.value.save_as(path := directory / "downloads" / download.value.suggested_filename)
    return path


def read_sound_rows(page):
    return {row[0].split()[1]: row[1:] for row in read_table(page.locator(".sound-table").first)[1:]}


def assert_summaries_equal(page, results):
    rows, summaries = page.evaluate(READ_SUMMARIES, ROW_FIELDS)
    expected = pyframe.summarise(results)
    for (name, rate, *values), row in zip(rows, expected.readings, strict=True):
        assert name == row.id
        assert rate == pytest.approx(row.words_correct_per_minute, abs=0.05)
        assert values == pytest.approx([getattr(row, field) for field in ROW_FIELDS], abs=1e-4)
    for actual, summary in zip(summaries, expected.values(), strict=True):
        assert actual["percentages"] == pytest.approx([summary.consonants_correct, summary.vowels_correct])
        assert sorted(actual["sounds"]) == sorted(map(list, summary.sounds))
        assert actual["inventory"] == summary.inventory
        assert actual["processes"] == [[p.name, p.times, p.opportunities] for p in summary.processes]
        assert actual["history"] == [row.id for row in summary.history]


def test_tables_equal_python_summaries_before_and_after_random_review(visit, tmp_path):
    results = [
        make_random_session(f"u{seed}", seed, speaker=f"s{seed % 4}", date=f"2026-0{9 - seed}-01") for seed in range(8)
    ]
    results.append(Result("gone", "error", "no such file", "s0"))
    page = visit(write_report_file(results, tmp_path))
    assert_summaries_equal(page, results)
    assert any(summary.processes for summary in pyframe.summarise(results).values())

    rng = random.Random(0)
    page.evaluate(REVIEW_RANDOMLY, [rng.random() for _ in range(500)])
    page.locator(".is-checked").first.dispatch_event("click")
    path = save_review(page, tmp_path)
    entries = [entry for line in path.read_text("utf-8").splitlines() for entry in json.loads(line)["review"]]
    assert {key for entry in entries for key in entry} == {"word_index", "attempt_index", "phones", "is_said"}
    reviewed = list(pyframe.read_results(path))
    assert_summaries_equal(page, reviewed)

    page.reload()
    page.set_input_files("#review-file", path)
    page.wait_for_selector(".is-checked:checked", state="attached")
    assert_summaries_equal(page, reviewed)


def test_overruled_verdict_and_picked_attempt_update_page_and_saved_file(visit, tmp_path):
    page = visit(write_report_file(make_session(), tmp_path), 360)
    page.click(".speaker-tables summary")
    page.wait_for_selector(".sound-table")
    assert read_sound_rows(page)["R"] == ["1/1 imitated 0/1 ✗ →w", "", "", ""]
    assert read_sound_rows(page)["K"][3] == "0/1 ? →t"

    page.evaluate(RECORD_PLAYBACK)
    page.click(".sound-table .doubt")
    page.wait_for_function("() => played.length == 1")
    assert page.inner_text("#review h2") == "ask" and page.inner_text("#review [aria-pressed=true]") == "k?"
    page.get_by_role("button", name="✓ Correct").click()
    assert read_sound_rows(page)["K"][3] == "1/1" and page.locator(".finding.overruled").count() == 1
    assert page.locator(".word .reviewed").all_text_contents() == ["k"]

    page.locator(".prompt").get_by_text("rack").click()
    page.get_by_role("radio", name="imitated").check()
    assert read_sound_rows(page)["R"][0] == "imitated 0/1 ✗ →w"
    assert page.locator(".word:not(.unused) .sound.wrong").all_text_contents() == ["ɹ✗"]
    assert page.locator(".prompt .misread").all_text_contents() == ["rack"]
    assert page.inner_text("[data-figure=words_correct]") == page.inner_text("[data-figure=wrong]") == "1"

    path = save_review(page, tmp_path)
    [reviewed] = pyframe.read_results(path)
    assert path.name == "report.review.jsonl" and not page.is_visible("#unsaved")
    assert [(word.start, word.phones[0].heard) for word in reviewed.words[::2]] == [(0.7, "W"), (1.2, None)]
    assert reviewed.words[2].phones[2].accepted and reviewed.source.audio.samefile(CLIP)


def test_review_works_by_keyboard_and_second_press_restores_model_verdict(visit, tmp_path):
    page = visit(write_report_file(make_session(), tmp_path))
    page.press(".review-flagged", "Enter")
    while page.evaluate("document.activeElement.name") != "set_wrong":
        assert page.evaluate("Boolean(document.activeElement.closest('#review'))")
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.inner_text("[data-figure=wrong]") == "1" and page.is_visible("#unsaved")
    page.keyboard.press("Enter")
    assert (page.inner_text("[data-figure=wrong]"), page.inner_text("[data-figure=in_doubt]")) == ("0", "1")
    page.keyboard.press("Escape")
    assert not page.is_visible("#review") and page.evaluate("document.activeElement.matches('.review-flagged')")
    page.press(".prompt [tabindex='0']", "ArrowRight")
    page.keyboard.press("Space")
    assert page.inner_text("#review h2") == "key" and page.evaluate("document.activeElement.id") == "review"


@pytest.mark.parametrize("content", ["not JSON", '{"review": [], "result": {"id": "other"}}', ""])
def test_review_file_of_other_results_is_refused(content, visit, tmp_path):
    page = visit(write_report_file(make_session(), tmp_path))
    (tmp_path / "other.jsonl").write_text(content)
    page.set_input_files("#review-file", tmp_path / "other.jsonl")
    assert "other.jsonl is no review of this page" in page.inner_text("#problem:visible")


def test_text_keeps_punctuation_and_lines_and_marks_each_kind_of_miscue(visit, tmp_path):
    text = '"Rack, key!"\n\n  Carry <&> ask;\nstreet... key.'
    words = [
        make_word("rack", make_attempt("rack", 1, GLIDED), make_attempt("rack", 2)),
        make_word("key"),
        make_word("carry", make_attempt("carry", 3), make_attempt("carry", 4)),
        make_word("ask", make_attempt("ask", 6, {2: ("T", True)})),
        make_word("street", make_attempt("street", 7)),
        make_word("key"),
    ]
    result = make_reading("u1", words, text, insertions=[Insertion(5.0, 5.5, ["AH", "M"])])
    page = visit(write_report_file(result, tmp_path), 360)
    read_marks = (
        "buttons => buttons.map(button => [button.textContent, button.className.trim(), button.dataset.signs ?? ''])"
    )
    expected_marks = [
        *(["Rack", "corrected", "SC"], ["key", "skipped", ""], ["Carry", "repeated", "R"], ["", "added", "+"]),
        *(["ask", "misread", "✗"], ["street", "", ""], ["key", "not_reached", ""]),
    ]
    assert page.inner_text(".prompt") == text
    assert page.eval_on_selector_all(".prompt [role=button]", read_marks) == expected_marks
    page.check(".is-checked")  # the scripts mark it again
    assert page.eval_on_selector_all(".prompt [role=button]", read_marks) == expected_marks


def test_class_table_ranks_partial_reading_last_and_sorts_by_any_column(visit, tmp_path):
    def make_pupil(name, said_count, error_count, rate):
        attempts = [make_attempt("rack", n, GLIDED if n < error_count else None) for n in range(said_count)]
        result = make_reading(name, [make_word("rack", *attempts[n : n + 1]) for n in range(9)], speaker=name)
        result.words_correct_per_minute = rate
        return result

    results = [make_pupil("Cy", 3, 0, 120.0), Result("Di", "error", "no such file", "Di")]
    results += [make_pupil("Bo", 9, 2, 80.0), make_pupil("Al", 9, 0, 60.0)]
    page = visit(write_report_file(results, tmp_path), 360)
    table = page.locator("#readings table")
    assert [row[:5] for row in read_table(table)[1:]] == [
        ["Al", "9 of 9", "100%", "60", "0"],
        ["Bo", "7 of 9", "100%", "80", "2"],
        ["Cy", "3 of 9", "33%", "120", "0"],
        ["Di not usable", "–", "–", "–", "–"],
    ]
    for heading, expected_order in [("a minute", "CBAD"), ("a minute", "ABCD"), ("reader", "ABCD"), ("reader", "DCBA")]:
        table.get_by_role("button", name=heading).click()
        assert "".join(row[0][0] for row in read_table(table)[1:]) == expected_order
    table.get_by_role("button", name="Bo").click()
    page.locator(".prompt .misread:visible").first.click()
    page.get_by_role("button", name="All correct").click()
    assert ["Bo", "8 of 9", "100%", "91", "1"] in [row[:5] for row in read_table(table)]


def test_history_plot_places_recordings_by_date(visit, tmp_path):
    sessions = {"2026-01-31": {}, "2026-01-01": GLIDED | {2: ("T", True)}, "2026-01-11": GLIDED}
    results = [
        make_reading(
            date,
            [make_word("rack", make_attempt("rack", 1, errors))],
            speaker="anna",
            date=date,
        )
        for date, errors in sessions.items()
    ]
    page = visit(write_report_file(results, tmp_path), 360)
    markers = page.locator(".plots svg").first.locator("circle")
    assert markers.all_text_contents() == ["2026-01-01: 0%", "2026-01-11: 50%", "2026-01-31: 100%"]
    (x0, y0), (x1, y1), (x2, y2) = markers.evaluate_all("all => all.map(c => [c.cx.baseVal.value, c.cy.baseVal.value])")
    assert ((x1 - x0) / (x2 - x0), (y1 - y0) / (y2 - y0)) == pytest.approx((1 / 3, 1 / 2)) and y2 < y0
