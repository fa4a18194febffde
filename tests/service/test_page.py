"""The practice page in Chromium, with a file as the microphone, against a server on the loopback."""

import io
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import soundfile
from playwright.sync_api import expect

from pyframe.audio.reading import read_audio
from tests.service.servers import run_server

EXAMPLES = Path(__file__).parents[2] / "examples"
TEXT = "The red rabbit runs fast."
expect.set_options(timeout=30_000)

#: Keeps the audio that the page uploads, and the microphone's track.
RECORD_CALLS = """{
  const { fetch } = window, getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  window.fetch = (url, options) => ((window.uploadedAudio = options.body?.get("audio")), fetch(url, options));
  navigator.mediaDevices.getUserMedia = async (constraints) => {
    const stream = await getUserMedia(constraints);
    window.track = stream.getAudioTracks()[0];
    window.settings = track.getSettings();
    return stream;
  };
}"""
DROP_FILE = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@pytest.fixture(scope="module")
def url(shipped):
    with run_server(shipped) as address:
        yield address


@pytest.fixture(scope="module")
def microphone_file(tmp_path_factory):
    return tmp_path_factory.mktemp("microphone") / "input.wav"


@pytest.fixture(scope="module")
def browser(microphone_file):
    """Chromium, whose microphone plays `microphone_file` once each time that it is opened."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={microphone_file}%noloop"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@contextmanager
def open_page(browser, url, permissions=("microphone",)):
    """Yields the page at phone width. It must request only `url`, log no error but a 4xx, and fit the window."""
    with browser.new_context(viewport={"width": 360, "height": 740}, permissions=permissions) as context:
        page, errors, origin = context.new_page(), [], url.partition("/#")[0]
        page.add_init_script(RECORD_CALLS)
        page.on("request", lambda r: r.url.startswith((origin + "/", "data:", "blob:")) or errors.append(r.url))
        page.on("console", lambda m: m.type == "error" and "status of 4" not in m.text and errors.append(m.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        yield page
        assert not errors and page.evaluate("document.documentElement.scrollWidth") == 360


def wait_until_elapsed(page, seconds):
    page.wait_for_function("seconds => elapsed.textContent.split(':')[1] >= seconds", arg=seconds)


def test_microphone_is_recorded_without_processing_and_scored_like_its_file(browser, url, microphone_file, shipped):
    samples = read_audio(EXAMPLES / "wabbit.wav")
    soundfile.write(microphone_file, np.r_[np.zeros(8000), samples], 16000)
    with open_page(browser, url) as page:
        page.press("#record", "Enter")
        page.wait_for_function("() => level.checkVisibility() && level.value > -30")
        wait_until_elapsed(page, 3)
        page.keyboard.press("Enter")
        expect(page.locator("#record")).to_have_text("Try again")
        settings = page.evaluate("settings")
        assert not any(settings[name] for name in ("noiseSuppression", "echoCancellation", "autoGainControl"))
        assert page.evaluate("track.readyState") == "ended" and not page.is_visible("#problem")

        upload = bytes(page.evaluate("async () => [...new Uint8Array(await uploadedAudio.arrayBuffer())]"))
        assert soundfile.info(io.BytesIO(upload)).subtype == "PCM_16"
        # A loaded machine drops buffers of the fake device, which shifts the rest, so compare the long-term spectra.
        expected, actual = (scipy.signal.welch(x, nperseg=128)[1] * len(x) for x in (samples, read_audio(upload)))
        assert np.abs(10 * np.log10(actual / expected))[1:56].max() < 2  # in dB, up to 7 kHz
        rejected = [phone.ipa for phone in shipped.score(upload, TEXT).phones if not phone.accepted]
        assert [text[:-1] for text in page.locator(".sound:has(i)").all_text_contents()] == rejected


def test_second_try_is_compared_with_first_and_each_can_be_played(browser, url):
    with open_page(browser, url) as page:
        page.fill("#text", "The red rabbit\nruns fast!")
        page.evaluate(DROP_FILE, ["<b>.wav", list((EXAMPLES / "wabbit.wav").read_bytes())])
        expect(page.locator("#reading-results h2")).to_contain_text("of 18 sounds were right")
        assert "was said as W" in page.text_content(".finding")
        assert page.locator(".edge").last.bounding_box()["x"] > page.locator(".edge").first.bounding_box()["x"] + 200

        page.set_input_files("#file", EXAMPLES / "rabbit.wav")
        expect(page.locator("#reading-results .outcome")).to_contain_text("Better than try 1")
        assert '✓ /ɹ/ in "rabbit" is right now' in page.inner_text("#reading-results .outcome")
        page.get_by_role("button", name="Play try 1").click()
        page.wait_for_selector(".play.playing")
        assert page.locator(".sound.wrong").count()

        page.get_by_role("button", name="th", exact=True).click()
        expect(page.locator("#record")).to_have_text("Record")
        page.set_input_files("#file", EXAMPLES / "rabbit.wav")
        expect(page.locator("#reading-results h2")).to_contain_text("other words")
        assert not page.locator(".tries li").count()


def test_drill_says_which_word_was_heard_or_neither(browser, url):
    cases = [(("sun", "fun"), 0, 'Yes, that was "sun"'), (("sun", "fun"), 1, 'like "sun", not "fun"')]
    with open_page(browser, url) as page:
        page.get_by_label("Word pairs").check()
        for words, target_index, headline in [*cases, (("key", "tea"), 0, "neither word")]:
            for field, word in zip(page.locator(".choice").all(), words, strict=True):
                field.fill(word)
            page.locator("[name=target]").nth(target_index).check()
            page.set_input_files("#file", EXAMPLES / "sun.wav")
            expect(page.locator("#drill-results h2")).to_contain_text(headline)
            if target_index:
                assert "1 of 2 right" in page.inner_text("#drill-results")
        page.get_by_role("button", name="Play try 1").click()


@pytest.mark.parametrize(("gain", "advice"), [(0, "not muted"), (0.005, "very quiet"), (50, "too loud")])
def test_bad_microphone_level_gives_advice(gain, advice, browser, url, microphone_file):
    soundfile.write(microphone_file, (gain * read_audio(EXAMPLES / "wabbit.wav")).clip(-1, 1), 16000)
    with open_page(browser, url) as page:
        page.click("#record")
        wait_until_elapsed(page, 1)
        page.click("#record")
        expect(page.get_by_role("alert")).to_contain_text(advice)


def test_refused_microphone_empty_text_and_bad_file_name_their_cause(browser, url):
    with open_page(browser, url, permissions=[]) as page:
        page.click("#record")
        expect(page.get_by_role("alert")).to_contain_text("allow the microphone")
        page.evaluate(DROP_FILE, ["notes.txt", list(b"no audio")])
        expect(page.get_by_role("alert")).to_contain_text("could not be checked")
        page.fill("#text", " ")
        page.click("#record")
        expect(page.get_by_role("alert")).to_contain_text("Type the text")


def test_token_comes_from_address_or_form_and_limits_end_recording(browser, shipped, microphone_file):
    shutil.copy(EXAMPLES / "wabbit.wav", microphone_file)
    token = "t" * 32
    with run_server(shipped, token=token, max_minutes=0.02, max_megabytes=0.2) as url:
        with open_page(browser, f"{url}/#token={token}") as page:
            page.click("#record")
            expect(page.locator("#reading-results")).to_be_visible()
            assert token not in page.url and not page.is_visible("#problem")
            page.evaluate(DROP_FILE, ["long.wav", [0] * 200_001])
            expect(page.get_by_role("alert")).to_contain_text("limit of 0.2 MB")
        with open_page(browser, f"{url}/#token=wrong") as page:
            page.get_by_label("needs its token").fill(token)
            page.keyboard.press("Enter")
            page.wait_for_selector("#accent option", state="attached")
            assert not page.is_visible("#token-form")


def test_policy_forbids_inline_code_and_other_origins(browser, url):
    with browser.new_context() as context:
        policy = context.request.get(url).headers["content-security-policy"]
        assert context.request.get(f"{url}/static/report/main.js").status == 404
    sources = {source for directive in policy.split(";") for source in directive.split()[1:]}
    assert policy.startswith("default-src 'none'") and sources == {"'none'", "'self'", "data:", "blob:"}
    assert "script-src 'self';" in policy
