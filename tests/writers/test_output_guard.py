"""What an output may replace, and what it must keep. These tests load no model."""

import csv
import json
import os
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unicodedata import category
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyframe._utils.errors import UsageError
from pyframe._utils.filesystem import lock_output, open_atomic_directory, recover_output
from pyframe.comparison.output_directory import check_output_directory, stage_output_directory
from pyframe.execution.corpus_run import CorpusRun
from pyframe.records.messages import Messages
from pyframe.records.results import PhoneResult, Result, WordResult
from pyframe.records.utterance import Utterance
from pyframe.writers import format_json, write_results

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="requires POSIX links, FIFOs and permissions")

SUN = Path(__file__).parents[2] / "examples" / "sun.wav"
SUFFIXES = [".jsonl", ".csv", ".ctm", ".TextGrid", ".html"]


def make_result(identifier="u1", text="sun"):
    word = WordResult(text, 0.1, 0.4, phones=[PhoneResult("S", "s", 0.1, 0.4)])
    return Result(identifier, "ok", duration=1.0, words=[word])


class RecordingJob:
    """A job that records the ids that it was called for, and raises `errors[id]`."""

    key, messages, ipa_by_phone = "recording-job", Messages(), {}

    def __init__(self, **errors):
        self.errors, self.called_ids = errors, []

    def __call__(self, utterance):
        self.called_ids.append(utterance.id)
        if utterance.id in self.errors:
            raise self.errors[utterance.id]
        return make_result(utterance.id)


def make_run(job, ids="abc", threads=1, source_files=()):
    return CorpusRun(job, [Utterance(identifier, SUN) for identifier in ids], "Testing", threads, source_files)


def snapshot_tree(directory):
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in directory.rglob("*")}


def read_statuses(path):
    return [json.loads(line)["status"] for line in path.read_text().splitlines()]


@pytest.fixture(autouse=True, scope="module")
def isolate_cache_and_state(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYFRAME_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_rerun_replaces_unedited_output(tmp_path, suffix):
    write_results(make_result(text="first"), output := tmp_path / f"out{suffix}")
    assert write_results(make_result(text="second"), output)
    assert "second" in output.read_text() and list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_edited_output_is_refused_before_any_work(tmp_path, suffix):
    write_results(make_result(), output := tmp_path / f"out{suffix}")
    output.write_bytes(output.read_bytes().replace(b"sun", b"son"))
    expected, job = snapshot_tree(tmp_path), RecordingJob()
    with pytest.raises(UsageError, match="edited since"):
        write_results(make_run(job, "a"), output)
    assert snapshot_tree(tmp_path) == expected and job.called_ids == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("reference.ctm", "u1 1 0.100 0.300 sun\n"),
        ("labels.csv", "id;label\nu1;correct\n"),
        ("labels.jsonl", '{"id": "u1", "label": "correct"}\n'),
        ("words.csv", "sun\nmoon\n"),
        ("prompts.jsonl", '{"text": "sun"}\n'),
        ("arrays.jsonl", '["u1", "correct"]\n'),
        ("index.html", "<!doctype html>\n<title>Notes · pyframe</title>\n<p>My page\n"),
        ("labels.TextGrid", 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n1\n<absent>\n'),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_user_file_is_refused(tmp_path, name, content, encoding):
    (output := tmp_path / name).write_text(content, encoding)
    with pytest.raises(UsageError, match="pyframe did not write"):
        write_results(make_result(), output)
    assert output.read_text(encoding) == content


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".html"])
def test_copied_output_is_recognized_by_its_signature(tmp_path, suffix):
    write_results(make_result(), original := tmp_path / f"a{suffix}")
    content = original.read_bytes()
    for index, variant in enumerate([content, content.replace(b",is_heteronym\r\n", b"\r\n")]):  # an earlier heading
        (copy := tmp_path / f"{index}{suffix}").write_bytes(variant)
        assert write_results(make_result(text="second"), copy) and "second" in copy.read_text()


def test_copied_textgrid_with_windows_line_ends_is_still_unedited(tmp_path):
    write_results(make_result(), original := tmp_path / "a.TextGrid")
    (copy := tmp_path / "b.TextGrid").write_bytes(original.read_bytes().replace(b"\n", b"\r\n"))
    assert write_results(make_result(), copy)


def test_edited_textgrid_in_directory_is_refused_before_any_work(tmp_path):
    write_results(make_run(RecordingJob()), output := tmp_path / "out.TextGrid")
    (output / "c.TextGrid").write_text((output / "c.TextGrid").read_text().replace("0.4", "0.5"))
    expected, job = snapshot_tree(tmp_path), RecordingJob()
    for results in (make_run(job), [make_result("a", "moon"), make_result("c")]):
        with pytest.raises(UsageError, match=r"c\.TextGrid is a file that pyframe did not write"):
            write_results(results, output)
    assert snapshot_tree(tmp_path) == expected and job.called_ids == []


def test_edit_during_run_is_not_lost(tmp_path):
    write_results(make_result(), output := tmp_path / "out.TextGrid")
    with pytest.raises(UsageError, match="edited since"):
        write_results(make_result(), output, on_result=lambda _: output.write_text("edited"))
    assert output.read_text() == "edited"


@pytest.mark.parametrize("create_link", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize("role", ["audio", "sidecar", "lexicon"])
def test_input_is_not_replaced_through_link(tmp_path, create_link, role):
    (source := tmp_path / "source").write_text("input")
    create_link(output := tmp_path / "out.html", source)
    utterance = Utterance("a", source if role == "audio" else SUN, source_files=(source,) * (role == "sidecar"))
    job = RecordingJob()
    run = CorpusRun(job, [utterance], "Testing", 1, (source,) * (role == "lexicon"))
    with pytest.raises(UsageError, match="is the input"):
        write_results(run, output)
    assert job.called_ids == []
    with pytest.raises(UsageError, match="is the input"):
        write_results(list(run), output)
    assert output.read_text() == "input"


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("error_count", [0, 1, 3])
def test_run_without_usable_result_keeps_earlier_output(tmp_path, suffix, error_count):
    write_results([make_result(name) for name in "abc"[: max(error_count, 1)]], output := tmp_path / f"out{suffix}")
    expected = snapshot_tree(tmp_path)
    assert not write_results([Result(name, "error", "no such file") for name in "abc"[:error_count]], output)
    assert snapshot_tree(tmp_path) == expected


def test_directory_replacement_keeps_unowned_entries(tmp_path):
    output = tmp_path / "model"
    for name in ("parts/weights", "obsolete/weights", "parts/notes", "private/notes"):
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        (output / name).write_text("old")
        (output / name).chmod(0o640)
    (output / "empty").mkdir(0o710)
    (output / "private").chmod(0o500)
    (output / "dangling").symlink_to("nowhere")
    (output / "directory_link").symlink_to(tmp_path)
    os.mkfifo(output / "fifo")
    (tmp_path / "hard_link").hardlink_to(output / "parts/notes")
    expected = {path: state for path, state in snapshot_tree(tmp_path).items() if "obsolete" not in path.parts}
    with open_atomic_directory(output, owned=["parts/weights", "obsolete/weights"]) as staged:
        (staged / "parts").mkdir()
        (staged / "parts/weights").write_text("new")
    assert snapshot_tree(tmp_path) == expected | {output / "parts/weights": (stat.S_IFREG | 0o640, b"new")}
    assert (tmp_path / "hard_link").samefile(output / "parts/notes")


@pytest.mark.parametrize("create_entry", [Path.touch, Path.mkdir, lambda path: path.symlink_to("nowhere")])
def test_name_collision_in_directory_is_refused(tmp_path, create_entry):
    (output := tmp_path / "model").mkdir()
    create_entry(output / "weights")
    expected = snapshot_tree(tmp_path)
    with pytest.raises(UsageError, match="pyframe did not write it"), open_atomic_directory(output) as staged:
        (staged / "weights").write_text("new")
    assert snapshot_tree(tmp_path) == expected


KILL_AT_SECOND_RENAME = """
import os, sys
from pyframe._utils.filesystem import open_atomic_directory
sys.addaudithook(lambda event, arguments: event == "os.rename" and str(arguments[0]).endswith("new") and os._exit(9))
with open_atomic_directory(sys.argv[1], owned=["weights"]) as staged:
    (staged / "weights").write_text("new")
"""


def test_directory_is_recovered_after_kill_between_renames(tmp_path):
    (output := tmp_path / "model").mkdir()
    for name in ("weights", "notes"):
        (output / name).write_text("old")
    expected = snapshot_tree(output)
    assert subprocess.run([sys.executable, "-c", KILL_AT_SECOND_RENAME, output]).returncode == 9
    recover_output(output)
    assert snapshot_tree(output) == expected and not list(tmp_path.glob("*.partial"))


def test_comparison_does_not_replace_its_input(tmp_path):
    with stage_output_directory(output := tmp_path / "comparison", {"pyframe": "0"}) as staged:
        for name in ("segments.csv", "recipe.toml"):
            (staged / name).write_text("content")
    (output / "scores.csv").write_text("the user's")
    check_output_directory(output, [output / "scores.csv", output / "recipe.toml"])
    with pytest.raises(UsageError, match="is the input"):
        check_output_directory(output, [output / "segments.csv"])


@pytest.mark.parametrize(
    ("source_mode", "directory_mode", "expected_mode"),
    [(0o600, 0o755, 0o600), (0o640, 0o755, 0o640), (0o644, 0o755, 0o644), (0o644, 0o700, 0o600)],
)
def test_report_is_no_more_readable_than_its_audio(tmp_path, source_mode, directory_mode, expected_mode):
    (directory := tmp_path / "clips").mkdir()
    SUN.copy(audio := directory / "sun.wav")
    (output := tmp_path / "report.html").touch()
    for path, mode in (audio, source_mode), (directory, directory_mode), (output, 0o644):
        path.chmod(mode)
    result = make_result()
    result.source = Utterance("sun", audio)
    write_results(result, output)
    assert stat.S_IMODE(output.stat().st_mode) == expected_mode


def test_concurrent_runs_with_same_output_are_serialized(tmp_path):
    output, jobs = tmp_path / "out.jsonl", [RecordingJob() for _ in range(4)]
    with ThreadPoolExecutor(len(jobs)) as pool:
        assert all(pool.map(lambda job: write_results(make_run(job), output), jobs))
    assert read_statuses(output) == ["ok"] * 3 and list(tmp_path.iterdir()) == [output]


def test_output_lock_excludes_other_threads(tmp_path):
    def try_exclusive_section(_):
        with lock_output(tmp_path / "out"):
            (tmp_path / "holder").touch(exist_ok=False)
            threading.Event().wait(0.005)
            (tmp_path / "holder").unlink()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(try_exclusive_section, range(24)))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_fifo_is_written_to(tmp_path, suffix):
    os.mkfifo(output := tmp_path / f"out{suffix}")
    with ThreadPoolExecutor(1) as pool:
        text = pool.submit(output.read_text)
        write_results(make_result(), output)
        assert "sun" in text.result(timeout=60) and output.is_fifo()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="requires /dev/full")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_full_device_is_usage_error(tmp_path, suffix):
    (output := tmp_path / f"out{suffix}").symlink_to("/dev/full")
    with pytest.raises(UsageError, match=f"out{suffix}: no space left"):
        write_results(make_result(), output)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_unserializable_result_does_not_end_run(tmp_path, suffix, caplog):
    broken = replace(make_result("broken"), words=[SimpleNamespace(phones=[])])
    write_results([broken, make_result("intact", "moon")], tmp_path / f"out{suffix}")
    assert any("moon" in path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert "broken: cannot write its result" in caplog.text


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_only_unserializable_results_keep_earlier_output(tmp_path, suffix):
    write_results(make_result(), output := tmp_path / f"out{suffix}")
    expected, written_results = snapshot_tree(tmp_path), []
    broken = replace(make_result(), words=[SimpleNamespace(phones=[])])
    assert not write_results(broken, output, on_result=written_results.append)
    assert snapshot_tree(tmp_path) == expected and [result.status for result in written_results] == ["error"]


@given(st.lists(st.text("a %20;-\\x1b\x1b\n\x00\x7f\x9b\u202e", min_size=1), min_size=2, max_size=5, unique=True))
def test_ids_stay_distinct_and_have_no_raw_control_characters(tmp_path_factory, ids):
    directory, results = tmp_path_factory.mktemp("ids"), [make_result(identifier) for identifier in ids]
    for suffix in (".ctm", ".csv", ".TextGrid"):
        write_results(results, directory / f"out{suffix}")
    ctm_ids = [line.split()[0] for line in (directory / "out.ctm").read_text().splitlines()]
    with (directory / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        csv_ids = [row["id"] for row in csv.DictReader(file)]
    file_names, lines = [path.name for path in (directory / "out.TextGrid").iterdir()], list(map(format_json, results))
    assert list(map(unquote, ctm_ids)) == [json.loads(line)["id"] for line in lines] == ids
    assert len(set(csv_ids)) == len(file_names) == len(ids)
    assert not {"Cc", "Cf"} & set(map(category, "".join([*ctm_ids, *csv_ids, *file_names, *lines])))
