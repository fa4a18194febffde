import gc
import logging
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

ROOT = Path(__file__).parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"

# Test processes share the cores. An OpenMP thread that spins while it waits makes training many times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def isolate_state_directory(tmp_path_factory):
    """Keeps the checksums of the tests' outputs out of the user's own state directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def corpora():
    """The real corpora, laid out as they are distributed. Tests that use them are skipped where they are absent."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the real speech corpora are not beside this checkout")
    from platformdirs import user_cache_path

    directory = user_cache_path("pyframe-test-corpora")
    with FileLock(directory.with_suffix(".lock")):  # test processes run in parallel
        subprocess.run([sys.executable, SHARED_DATA / "unpack.py", directory], check=True, capture_output=True)
    return directory


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium. Tests that use it are skipped where it is absent."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens an HTML file. The test fails if the page makes a request, logs an error or is wider than the window."""
    context, errors = browser.new_context(), []
    context.route(re.compile("^(?!file:|data:)"), lambda route: route.abort())

    def open_page(path, width=1100):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("request", lambda r: r.url.startswith(("data:", path.as_uri())) or errors.append(r.url))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        return page

    yield open_page
    errors += [p.url for p in context.pages if p.evaluate("document.documentElement.scrollWidth > innerWidth")]
    context.close()
    assert not errors


@pytest.fixture(scope="session")
def shipped():
    import pyframe

    return pyframe.load()


@pytest.fixture
def run_cli(capsys, monkeypatch):
    """Runs `pyframe` in this process, and returns its exit status, standard output and standard error."""
    from pyframe.cli import main

    log = logging.getLogger("pyframe")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["pyframe", *map(str, arguments)])
        logger_state = log.handlers[:], log.level, log.propagate
        with pytest.raises(SystemExit) as exit_info:
            main()
        gc.unfreeze()
        log.handlers, log.propagate = logger_state[0], logger_state[2]
        log.setLevel(logger_state[1])
        return exit_info.value.code, *capsys.readouterr()

    return run_command
