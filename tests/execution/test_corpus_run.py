"""Resuming a corpus run, and the isolation of each entry's errors. These tests load no model."""

import pytest

from pyframe._utils.errors import ModelError, UsageError
from pyframe.execution.corpus_run import CorpusRun
from pyframe.records.utterance import Utterance
from pyframe.writers import write_results
from tests.writers.test_output_guard import RecordingJob, make_run, read_statuses


@pytest.fixture(autouse=True)
def isolate_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PYFRAME_CACHE", str(tmp_path_factory.mktemp("cache")))


def test_interrupted_run_resumes_from_python(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write_results(make_run(RecordingJob(c=KeyboardInterrupt())), output := tmp_path / "out.jsonl")
    write_results(make_run(job := RecordingJob()), output)
    assert job.called_ids == ["c"] and read_statuses(output) == ["ok"] * 3


def test_unwritable_cache_gives_same_output(tmp_path, monkeypatch):
    write_results(make_run(RecordingJob()), expected := tmp_path / "expected.jsonl")
    monkeypatch.setenv("PYFRAME_CACHE", str(expected / "cache"))  # below a file, which also stops root
    write_results(make_run(RecordingJob()), output := tmp_path / "out.jsonl")
    assert output.read_bytes() == expected.read_bytes()


@pytest.mark.parametrize("threads", [1, 2])
def test_exception_in_one_entry_is_its_error(threads):
    panic = type("PanicException", (BaseException,), {})("index out\nof bounds")
    results = list(make_run(RecordingJob(a=MemoryError(), b=panic, c=ValueError("bad")), "abcd", threads))
    expected = ["MemoryError", "PanicException: index out of bounds", "ValueError: bad", None]
    assert [result.message for result in results] == expected


@pytest.mark.parametrize("error", [UsageError("option"), ModelError("damaged"), KeyboardInterrupt()])
def test_usage_error_and_interrupt_end_run(error):
    with pytest.raises(type(error)):
        list(make_run(RecordingJob(b=error)))


@pytest.mark.parametrize("threads", [1, 4])
def test_each_file_is_hashed_once_when_entries_cycle_through_recordings(tmp_path, monkeypatch, threads):
    paths, hashed_paths = [tmp_path / f"{index}.wav" for index in range(40)], []
    monkeypatch.setattr("pyframe._utils.hashing.compute_file_checksum", lambda path: hashed_paths.append(path) or "0")
    utterances = [Utterance(str(index), path) for index, path in enumerate(paths * 3)]
    write_results(CorpusRun(RecordingJob(), utterances, "Testing", threads, ()), tmp_path / "out.jsonl")
    assert sorted(path for path in hashed_paths if path.suffix == ".wav") == sorted(paths)


def test_results_carry_the_date_of_their_entry(tmp_path):
    utterances = [Utterance("a", tmp_path, metadata={"Session date": "25/03/2026"}), Utterance("b", tmp_path)]
    assert [result.date for result in CorpusRun(RecordingJob(), utterances, "Testing", 1, ())] == ["2026-03-25", None]
