"""How many verdicts change when speech passes through the practice page's microphone path, in Chromium.

Every twentieth recording of speechocean762's test speakers is played into the browser's fake microphone, in real time.
Each is then cut from the page's upload, and scored beside its original.
"""

import base64
import shutil
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import common
import numpy as np
import soundfile
from playwright.sync_api import sync_playwright
from scipy.signal import correlate

import pyframe
from pyframe._utils.clock import RATE
from pyframe.service.config import ServiceConfig
from pyframe.service.server import create_server, open_listener

#: The silence around each recording, in samples. The device's latency is shorter.
GAP_LENGTH = RATE
#: Keeps the page's upload as a data: URL, in place of sending it.
INTERCEPT_UPLOAD = """{
  const { fetch } = window;
  window.fetch = (url, options) => {
    if (!options.body) return fetch(url, options);
    const reader = Object.assign(new FileReader(), { onload: () => (window.uploadedAudio = reader.result) });
    return new Promise(() => reader.readAsDataURL(options.body.get("audio")));
  };
}"""


@contextmanager
def run_server(model):
    """Yield the URL of a server on the loopback."""
    server = create_server(model, ServiceConfig())
    with open_listener("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server.should_exit = True
        thread.join()


def record_through_page(url, samples):
    """Return the 16 kHz samples that the page at `url` uploads when its microphone plays `samples`."""
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        soundfile.write(path := Path(directory, "microphone.wav"), samples, RATE)
        flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={path}%noloop"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(permissions=["microphone"])
        page.add_init_script(INTERCEPT_UPLOAD)
        page.goto(url)
        page.click("#record")
        page.wait_for_selector("#live")
        page.wait_for_timeout(1000 * len(samples) / RATE)
        page.click("#record")
        upload = page.wait_for_function("() => window.uploadedAudio").json_value()
    return pyframe.read_audio(base64.b64decode(upload.partition(",")[2]))


def main():
    arguments = common.build_parser(__doc__).parse_args()
    model = pyframe.load()
    utterances = pyframe.read_corpus(arguments.corpora / "speechocean762:test")[:: 400 if arguments.quick else 20]
    clips, gap = [pyframe.read_audio(utterance.audio) for utterance in utterances], np.zeros(GAP_LENGTH, np.float32)
    with run_server(model) as url:
        recorded = record_through_page(url, np.concatenate([gap, *(part for clip in clips for part in (clip, gap))]))

    recorded, offset, is_changed = np.pad(recorded, (0, 2 * GAP_LENGTH)), 0, []
    for utterance, clip in zip(utterances, clips, strict=True):
        window = recorded[offset : offset + len(clip) + 2 * GAP_LENGTH]
        offset += int(np.argmax(correlate(window, clip, "valid")))
        original, captured = (
            [phone.accepted for phone in model.score(samples, utterance.text, RATE, phones=utterance.phones).phones]
            or [False] * sum(map(len, utterance.marks))
            for samples in (clip, recorded[offset : offset + len(clip)])
        )
        is_changed += [a != b for a, b in zip(original, captured, strict=True)]
        offset += len(clip)
    title = f"verdicts that change through the page's microphone, of {len(is_changed)} in {len(clips)} recordings"
    common.report_figure(title, f"{np.mean(is_changed):.1%}", "2.2%, as for Opus")


if __name__ == "__main__":
    main()
