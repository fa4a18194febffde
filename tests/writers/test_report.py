import base64
import csv
import io
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import pyframe
from pyframe.audio.reading import read_audio
from pyframe.records.messages import Messages
from pyframe.records.results import Attempt, Disfluency, Insertion, Result, Syllable, WordResult
from pyframe.records.utterance import Utterance
from pyframe.writers import report
from pyframe.writers.report_media import split_passages
from tests.writers.pages import (
    CLIP,
    MARKUP,
    RECORD_PLAYBACK,
    TEXT,
    make_attempt,
    make_reading,
    make_result,
    make_word,
    parse_report,
    read_table,
    write_report_file,
)


@pytest.fixture(scope="module")
def scored():
    return pyframe.load().score(CLIP, TEXT)


def test_click_plays_exact_interval_of_word_or_phone(scored, visit, tmp_path):
    page, samples = visit(write_report_file(scored, tmp_path)), read_audio(CLIP)
    page.evaluate(RECORD_PLAYBACK)
    word = scored.words[2]
    targets = [
        (page.get_by_role("button", name="rabbit"), word),
        (page.locator(".word").nth(2).locator(".sound").first, word.phones[0]),
        (page.locator(".edge").nth(3), [p for p in scored.phones if p.end > p.start][3]),
    ]
    for count, (button, part) in enumerate(targets, 1):
        button.click()
        page.wait_for_function(f"() => played.length == {count}")
        played = page.evaluate("played.at(-1)")
        assert played["length"] == pytest.approx(part.end - part.start, abs=1e-3)
        times = part.start + np.arange(len(played["samples"])) / played["rate"]
        original = np.interp(times, np.arange(len(samples)) / 16000, samples)
        assert np.corrcoef(original, played["samples"])[0, 1] > 0.9  # an offset of 1 ms would remove the correlation


@pytest.mark.parametrize("width", [1100, 360])
def test_phone_boundaries_align_with_spectrogram(width, visit, tmp_path):
    tone = np.zeros(32000)
    tone[8000:9600] = np.sin(2 * np.pi * 6000 * np.arange(1600) / 16000)
    soundfile.write(tmp_path / "tone.wav", tone / 2, 16000)
    result = make_result()
    result.source = Utterance("tone", tmp_path / "tone.wav")
    page = visit(write_report_file(result, tmp_path), width)
    spectrogram, edge = page.locator(".timeline img"), page.locator(".edge.good").bounding_box()
    box = spectrogram.bounding_box()
    dark = np.array(Image.open(io.BytesIO(base64.b64decode(spectrogram.get_attribute("src").split(",")[1])))) < 60
    rows, columns = np.nonzero(dark)
    assert 8000 * (1 - np.median(rows) / len(dark)) == pytest.approx(6000, abs=150)
    left, right = box["x"] + box["width"] * np.array([columns.min(), columns.max() + 1]) / dark.shape[1]
    assert (left, right) == pytest.approx((edge["x"], edge["x"] + edge["width"]), abs=5)


def test_verdicts_are_distinct_without_colour_and_include_diagnosis(visit, tmp_path):
    page = visit(write_report_file(make_result(), tmp_path), 360)
    assert page.locator(".words .sound").all_inner_texts() == ["ɹ✗", "ɛ?", "d", "z"]
    assert page.locator(".figures dd").all_inner_texts()[:3] == ["1 of 3", "1", "1"]
    sure, doubt, insertion = page.locator(".finding").all_inner_texts()
    for words in ('R /ɹ/ in "red" was said as W /w/', "gliding", "a glide, should be a liquid", "W 80%, L 10%"):
        assert words in sure
    assert "may have been unclear" in doubt and "AH M" in insertion
    assert page.locator(".prompt .not_reached").inner_text() == "bee"


def test_a_corpus_has_an_index_that_filters(visit, tmp_path):
    results = [make_result("a1", "anna"), make_result("b1", MARKUP, MARKUP), make_result("a2", "anna", "w" * 200)]
    results += [Result("gone", "error", MARKUP, "anna"), Result("hush", "no_speech", "no speech was heard", "anna")]
    page = visit(write_report_file(results, tmp_path), 360)
    anna, other = page.locator("#speakers tbody tr").all_inner_texts()
    assert all(part in anna for part in ("2 of 4", "50%", "gliding 100%", "ɹ→w")) and MARKUP in other
    for summary in page.locator("summary").all():
        summary.click()
    page.locator(".text", has_text=MARKUP).click()
    assert page.locator("#review h2").inner_text() == MARKUP
    assert page.locator(".text", has_text=MARKUP).is_visible() and not page.locator("img[onerror]").count()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.fill("#search", "ANNA")
    assert page.locator(".recording:visible").count() == 4
    page.check("#only-wrong")
    assert page.locator(".recording:visible").count() == 2


@pytest.mark.parametrize("button", [".reading .play", ".passage .play"])
def test_playback_continues_across_passages(button, visit, tmp_path):
    soundfile.write(tmp_path / "long.wav", np.tile(read_audio(CLIP)[:32000], 10), 16000)
    result = Result("long", "ok", words=[WordResult(f"w{n}", n / 2, (n + 1) / 2) for n in range(40)])
    result.source = Utterance("long", tmp_path / "long.wav")
    page = visit(write_report_file(result, tmp_path))
    assert page.locator(".text").all_text_contents() == [word.text for word in result.words]
    page.evaluate(RECORD_PLAYBACK)
    page.click(".passages summary")
    page.locator(button).first.click()
    page.wait_for_function("() => played.length == document.querySelectorAll('.passage').length")
    lengths = page.evaluate("played.map(one => one.length)")
    assert max(lengths) < 5 and sum(lengths) == pytest.approx(20, abs=0.01)


@given(st.lists(st.tuples(st.sampled_from([0, 0, 0.1, 3]), st.sampled_from([0, 0.2, 0.6, 9])), max_size=60))
def test_passages_partition_words_within_max_duration(spans):
    times = np.cumsum(spans).reshape(-1, 2).tolist()
    words = [WordResult(str(number), *span) for number, span in enumerate(times)]
    passages = list(split_passages(Result("r", "ok", words=words), None))
    assert [part.word for passage in passages for part in passage.parts] == [w for w in words if w.end > w.start]
    assert all(passage.end - passage.start <= 4.5 or len(passage.parts) == 1 for passage in passages)


def test_passages_hold_attempts_in_order_of_time_without_other_talk():
    words = [
        make_word("rack", Attempt(5.0, 5.3, "A"), make_attempt("rack", 9.0)),
        make_word("key"),
        make_word("ask", make_attempt("ask", 1.0)),
    ]
    result = make_reading("r", words, insertions=[Insertion(10.0, 70.0, ["AH"], kind="aside")])
    passages = [(passage.start, passage.is_shown) for passage in split_passages(result, None)]
    assert passages == [(1.0, True), (5.0, False), (9.0, True)]


def test_pitch_contour_has_the_frequency_and_time_of_a_tone(visit, tmp_path):
    time = np.arange(32000) / 16000
    soundfile.write(tmp_path / "tone.wav", 0.5 * np.sin(2 * np.pi * 300 * time) * (abs(time - 0.5) < 0.2), 16000)
    result = make_result()
    result.source = Utterance("tone", tmp_path / "tone.wav")
    page = visit(write_report_file(result, tmp_path))
    measure = "element => element.getBoundingClientRect().toJSON()"
    image, contour, word = (
        page.locator(name).first.evaluate(measure) for name in (".timeline img", ".pitch path", ".span")
    )
    low, high = map(int, re.findall(r"\d+", page.locator(".pitch-key").inner_text()))
    height = (image["bottom"] - (contour["top"] + contour["bottom"]) / 2) / image["height"]
    assert low * (high / low) ** height == pytest.approx(300, rel=0.04)
    assert (contour["left"], contour["right"]) == pytest.approx((word["left"], word["right"]), abs=0.1 * word["width"])


def test_stress_ratings_and_disfluencies_are_shown(visit, tmp_path):
    word = make_word("carry", make_attempt("carry", 0.3))
    word.syllables = [Syllable(0.3, 0.5, 1, 0, "car"), Syllable(0.5, 0.7, 0, 1, "ry")]
    word.stress_accepted, word.aspect_scores = False, {"accuracy": 9.5, "stress": 5.0}
    result = make_reading("u1", [word, make_word("key", make_attempt("key", 2.0))])
    result.aspect_scores, result.disfluencies = {"fluency": 6.25, MARKUP: 1.0}, [Disfluency("pause", 0.7, 2.0)]
    result.source = Utterance("u1", CLIP)
    page = visit(write_report_file(result, tmp_path), 360)
    assert page.locator(".word .stress.wrong").get_attribute("aria-label") == "stress on syllable 2"
    assert "Stress the first syllable: CAR-ry" in page.locator(".finding").text_content()
    page.click(".prompt .misstressed")
    assert "CAR-ry" in page.inner_text("#review")
    page.keyboard.press("Escape")
    assert page.locator(".aspects dt").all_inner_texts() == ["fluency", MARKUP]
    assert page.locator(".aspects b").first.inner_text() == "6.2"
    page.click(".word-ratings summary")
    assert read_table(page.locator(".word-ratings table"))[1:] == [["carry", "9.5", "5.0"]]

    page.reload()
    page.evaluate(RECORD_PLAYBACK)
    page.get_by_role("button", name="pause of 1.3 s").click()
    page.wait_for_function("() => played.length == 2")
    first, second = page.evaluate("played")
    assert second["when"] - first["when"] == pytest.approx(2.0 - 0.3)  # the pause between two passages is kept


@pytest.mark.parametrize("is_confident", [True, False])
def test_selected_speaker_is_named_and_doubt_is_a_notice(is_confident, tmp_path):
    word = make_word("rack", Attempt(0.2, 0.5, "A"), make_attempt("rack", 1.0, speaker_label="B"))
    result = make_reading("u1", [word], selected_speaker="B", speaker_selection_confident=is_confident)
    result.source = Utterance("u1", CLIP)
    selection = parse_report(result, tmp_path).select_one(".selection")
    assert "Speaker B was judged" in selection.text
    assert ("notice" in selection["class"]) == ("may be the wrong person" in selection.text) == (not is_confident)
    samples = {button.text: button["data-play"] for button in selection.select("button")}
    assert samples == {"speaker A": "0.2 0.5", "speaker B (judged)": "1.0 1.3"}


def test_page_and_scripts_use_the_messages_of_the_result(visit, tmp_path):
    result = make_result()
    result.messages = Messages("de", "fr", {"report.wrong": "</script><b>", "report.set_correct": "{{Richtig}}<b>"})
    page = visit(write_report_file(result, tmp_path))
    page.click(".sound.wrong")
    assert page.locator(".figures dt").nth(1).inner_text() == "</script><b>"
    assert page.locator("[name=set_correct]").inner_text() == "{Richtig}<b>"
    assert (page.get_attribute("html", "lang"), page.get_attribute(".text", "lang")) == ("de", "fr")


def test_mismatch_hides_verdicts_and_missing_audio_is_reported(tmp_path):
    result = replace(make_result(), status="mismatch", message="the recording does not seem to be this text")
    result.source = Utterance("u1", tmp_path / "moved.wav")
    article = parse_report(result, tmp_path).article
    assert "does not seem to be this text" in article.text and "cannot be played" in article.text
    assert "red bee" in article.text and not article.select(".wrong, .doubt, .good, [data-play]")


@pytest.mark.parametrize("limit", [("MAX_RECORDINGS", 2), ("MAX_HOURS", 2.5 / 3600)])
def test_recordings_above_limit_appear_only_in_summaries(limit, visit, monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(report, *limit)
    page = visit(write_report_file([make_result(str(n), "anna" if n < 4 else "ben") for n in range(5)], tmp_path))
    assert page.locator(".recording").count() == 2
    rows = [row[:3] for row in read_table(page.locator("#speakers"))[1:]]
    assert rows == [["anna", "4 of 4", "50% of 8"], ["ben", "1 of 1", "50% of 2"]]
    assert "first 2 recordings" in page.inner_text(".notice:visible") and "first 2 of 5" in caplog.text


def test_alignment_report_embeds_interval_of_each_entry(tmp_path):
    soundfile.write(tmp_path / "two.wav", np.r_[np.zeros(80000), read_audio(CLIP)], 16000)
    (tmp_path / "m.csv").write_text(f"audio,text,start\ntwo.wav,{TEXT},5\ntwo.wav,{TEXT},99\n")
    process = subprocess.run([sys.executable, "-m", "pyframe", "align", "m.csv", "-o", "a.HTML"], cwd=tmp_path)
    first, second = BeautifulSoup((tmp_path / "a.HTML").read_text("utf-8"), "html.parser").select("article")
    assert process.returncode == 1 and "past the end" in second.text and not first.select(".figures, .good")
    assert read_audio(base64.b64decode(first.select_one(".passage")["data-sound"].split(",")[1])).std() > 0.01


def test_result_renders_in_notebook_iframe(scored, visit, tmp_path):
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{scored._repr_html_()}", "utf-8")
    page = visit(tmp_path / "notebook.html")
    assert page.frame_locator("iframe").locator(".text[data-play]").all_inner_texts() == TEXT.split()
    page.wait_for_function("() => frames[0].innerHeight - frames[0].document.body.offsetHeight == 1")
    assert "source" not in scored.to_dict() and Result.from_dict(scored.to_dict()) == scored


def test_a_dataframe_has_the_rows_of_the_csv(scored, tmp_path):
    heard = Result("heard", "ok", words=[WordResult("one", 0.0, 0.5), WordResult("two", 0.5, 1.0)])
    results = [scored, heard, Result("gone", "error", "no such file")]
    pyframe.write_results(results, tmp_path / "a.csv")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    frame = pyframe.to_dataframe(results)
    assert list(frame) == list(rows[0]) and frame["word"].fillna("").tolist() == [row["word"] for row in rows]
    assert frame[~frame["accepted"]]["phone"].tolist() == [p.phone for p in scored.phones if not p.accepted]
    assert scored.to_dataframe()["score"].tolist() == [phone.score for phone in scored.phones]
