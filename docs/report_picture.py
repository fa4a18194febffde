"""Remakes docs/report.png, the picture of a report. It needs chromium."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import pyframe

DOCS = Path(__file__).parent

with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
    report = Path(directory, "report.html")
    result = pyframe.load().score(DOCS.parent / "examples/wabbit.wav", "The red rabbit runs fast.")
    pyframe.write_results(result, report)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 900, "height": 1400}, device_scale_factor=1.25)
    page.goto(report.as_uri())
    picture = Image.open(io.BytesIO(page.locator("article").screenshot())).convert("RGB")
picture.quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(DOCS / "report.png", optimize=True)
