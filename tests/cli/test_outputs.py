"""Outputs of the commands and of a loaded model: input files, standard streams, signals and the cache."""

import io
import json
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from bs4 import BeautifulSoup

import pyframe
from pyframe._utils.cache import cached_file, digest
from pyframe.audio.reading import read_audio
from pyframe.model.jobs import Job
from pyframe.records.results import WordResult

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="requires POSIX signals and /dev/full")

SUN = Path(__file__).parents[2] / "examples" / "sun.wav"
PYFRAME = [sys.executable, "-m", "pyframe"]


@pytest.fixture
def manifest(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path.with_name("state")))
    entries = [{"id": name, "audio": str(SUN), "text": "sun"} for name in "ab"]
    (path := tmp_path / "corpus.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return path


@pytest.mark.parametrize("role", ["manifest", "lexicon", "lm", "plugin"])
def test_command_refuses_output_that_links_to_input(run_cli, manifest, tmp_path, role):
    files = {"manifest": manifest, "lexicon": tmp_path / "words", "lm": tmp_path / "lm", "plugin": tmp_path / "p.py"}
    files["lexicon"].write_text("sun\n")
    files["lm"].write_text(pyframe.estimate_arpa(["sun"]))
    files["plugin"].write_text("from pyframe.plugin import Scorer\nclass Zero(Scorer):\n def score(self, s): ...\n")
    (output := tmp_path / "out.html").symlink_to(files[role])
    expected = output.read_bytes()
    options = [word for name in ("lexicon", "lm", "plugin") for word in (f"--{name}", files[name])]
    status, stdout, stderr = run_cli("recognize", manifest, *options, "--json", "-o", output)
    assert (status, stdout, len(stderr.splitlines())) == (2, "", 1) and "is the input" in stderr
    assert output.read_bytes() == expected


def test_write_results_refuses_files_that_model_call_read(shipped, manifest, tmp_path):
    (lexicon := tmp_path / "words.csv").write_text("sun\n")
    with pytest.raises(pyframe.UsageError, match="is the input"):
        pyframe.write_results(shipped.align_corpus(manifest), manifest)
    with pytest.raises(pyframe.UsageError, match="is the input"):
        pyframe.write_results(shipped.recognize(SUN, shipped.vocabulary(lexicon)), lexicon)
    assert {"model.json", "lexicon.bin", "phones.safetensors"} <= {path.name for path in shipped.source_files}


def test_mistyped_recording_keeps_earlier_output(run_cli, tmp_path):
    pyframe.write_results(pyframe.Result("earlier", "ok"), output := tmp_path / "results.jsonl")
    expected = output.read_text()
    status, _, stderr = run_cli("score", tmp_path / "snu.wav", "sun", "-o", output)
    assert (status, output.read_text()) == (1, expected) and "Wrote" not in stderr


@pytest.mark.parametrize("option", ["out.jsonl", "out.csv", "out.ctm", "out.TextGrid", "out.html", "--json", None])
def test_result_that_fails_to_serialize_gives_status_1(run_cli, manifest, tmp_path, monkeypatch, option):
    def run_job(_, utterance):
        word = SimpleNamespace(phones=[]) if utterance.id == "a" else WordResult("sun", 0.1, 0.4)
        return pyframe.Result(utterance.id, "ok", duration=1.0, words=[word])

    monkeypatch.setattr(Job, "__call__", run_job)
    monkeypatch.chdir(tmp_path)
    options = {None: [], "--json": ["--json"]}.get(option, ["-o", option])
    status, stdout, stderr = run_cli("align", manifest, *options)
    assert status == 1 and stderr.count("a: cannot write its result") == 1 and "1 of 2 recordings" in stderr
    outputs = [path.read_text() for path in (*tmp_path.glob("out.*"), *tmp_path.glob("out.*/*")) if path.is_file()]
    assert "sun" in "".join([stdout, *outputs])


def test_closed_pipe_still_completes_output(manifest, tmp_path):
    read_end, write_end = os.pipe()
    os.close(read_end)
    arguments = [*PYFRAME, "score", manifest, "--json", "-o", tmp_path / "out.ctm"]
    status = subprocess.run(arguments, stdout=write_end, stderr=write_end).returncode
    os.close(write_end)
    assert status == 0 and [line[0] for line in (tmp_path / "out.ctm").read_text().splitlines()] == ["a", "b"]


@pytest.mark.parametrize("arguments", [["align", SUN, "sun", "--json"], ["--version"], ["--help"]])
def test_full_stdout_is_one_line_and_status_2(arguments):
    with Path("/dev/full").open("w") as full:
        process = subprocess.run([*PYFRAME, *arguments], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (process.returncode, process.stderr) == (2, "error: cannot write standard output: no space left on device\n")


def test_counter_examples_on_full_device_is_one_line_and_status_2(run_cli, tmp_path):
    np.save(tmp_path / "X.npy", np.random.default_rng(0).normal(size=(100, 3)))
    status, _, stderr = run_cli("counter-examples", tmp_path / "X.npy", "-o", "/dev/full")
    assert (status, stderr) == (2, "error: cannot write /dev/full: no space left on device\n")


def test_sigterm_leaves_no_staging_files(run_cli, manifest, tmp_path, monkeypatch):
    monkeypatch.setattr(Job, "__call__", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert run_cli("align", manifest, "-o", tmp_path / "out.csv", "--jobs", 1)[0] == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == [manifest] and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_scoring_trims_cache(shipped, manifest, tmp_path, monkeypatch):
    results = shipped.align_corpus(manifest)
    shipped.align(SUN, "sun")  # loads the detectors from the usual cache
    monkeypatch.setenv("PYFRAME_CACHE", str(tmp_path / "cache"))
    entry = cached_file(digest("old entry"), lambda file: file.write(bytes(2000)))
    monkeypatch.setenv("PYFRAME_CACHE_GB", "1e-6")
    assert entry.exists() and len(list(results)) == 2 and not entry.exists()


@pytest.mark.parametrize("kind", ["bytes", "file", "array"])
def test_report_of_audio_in_memory_has_sound_and_spectrogram(shipped, tmp_path, kind):
    audio = {"bytes": SUN.read_bytes(), "file": io.BytesIO(SUN.read_bytes()), "array": (read_audio(SUN), 16000)}[kind]
    result = shipped.score(audio, "sun")
    pyframe.write_results(result, output := tmp_path / "report.html")
    page = BeautifulSoup(output.read_text("utf-8"), "html.parser")
    assert page.select("[data-sound]") and page.select("img[alt=Spectrogram]")
    assert stat.S_IMODE(output.stat().st_mode) == 0o600 and "source_samples" not in result.to_dict()
