"""Runs one job over a corpus: in parallel, in order, with each entry's errors isolated, and resumably."""

import json
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from pyframe._utils.cache import ChecksumMemo, digest, get_entry_path, trim_cache
from pyframe._utils.cache_entries import create_parents
from pyframe._utils.code_hash import hash_pyframe
from pyframe._utils.errors import InputError, UsageError
from pyframe._utils.exception_messages import describe_exception
from pyframe._utils.progress import log, track
from pyframe.execution.cluster import distributed_map
from pyframe.records.dates import read_dates
from pyframe.records.messages import Messages
from pyframe.records.results import Result, ResultStream
from pyframe.records.utterance import Utterance

#: A record is built in memory, at about 6 kB a word. A result with more words is computed again after an interruption.
_MAX_JOURNAL_WORD_COUNT = 10_000


class Job(Protocol):
    """Computes the result of one entry. `key` identifies everything else that the result depends on.

    `messages` and `ipa_by_phone` are the attributes of that name for its results, which the journal does not store.
    """

    @property
    def key(self) -> str: ...
    @property
    def messages(self) -> Messages: ...
    @property
    def ipa_by_phone(self) -> dict[str, str]: ...
    def __call__(self, utterance: Utterance) -> Result: ...


def run_job(job: Job, utterance: Utterance) -> Result:
    """Return `job(utterance)`, or a result with the status `error` if it raises. Usage errors and interrupts pass."""
    try:
        return job(utterance)
    except UsageError:
        raise
    except BaseException as error:
        # PyO3 derives a Rust panic's exception from BaseException, in a module that cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        log.debug("%s failed", utterance.id, exc_info=True)
        message = str(error) if isinstance(error, InputError) else describe_exception(error)
        return Result(utterance.id, "error", message, utterance.speaker, utterance.text)


class Journal:
    """The finished results of one job, in the file at `path`, keyed by each entry and the checksum of its audio.

    It only saves time, so a record that cannot be written or read is a miss, never an error.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._byte_offsets, self._checksums = path, dict[str, int](), ChecksumMemo()
        with suppress(OSError):
            create_parents(path).touch(0o600)
            with path.open("r+b") as file:
                end = 0
                for line in file:
                    if line.endswith(b"\n"):
                        self._byte_offsets[line.partition(b" ")[0].decode(errors="replace")] = end
                        end += len(line)
                file.truncate(end)  # a kill may have truncated the last line

    def compute_key(self, utterance: Utterance) -> str | None:
        """Return the key of `utterance`, or None if its audio is a command's output or cannot be read."""
        try:
            return (
                None
                if utterance.command
                else digest(repr(utterance), self._checksums.compute_checksum(Path(utterance.audio)))
            )
        except OSError, ValueError, TypeError:
            return None

    def find_result(self, key: str | None) -> Result | None:
        """Return the intact result under `key`, or None."""
        if key not in self._byte_offsets:
            return None
        try:
            with self._path.open("rb") as file:
                file.seek(self._byte_offsets[key])
                _, checksum, record = file.readline().split(b" ", 2)
            return Result.from_dict(json.loads(record)) if checksum.decode() == digest(key, record) else None
        except OSError, ValueError, TypeError:
            return None

    def add_result(self, key: str | None, result: Result) -> None:
        """Append `result` under `key`. An error is not stored, because its cause may be fixed."""
        if key and result.status != "error" and len(result.words) <= _MAX_JOURNAL_WORD_COUNT:
            with suppress(OSError, TypeError, ValueError), self._path.open("r+b") as file:
                record = json.dumps(result.to_dict()).encode() + b"\n"
                file.seek(0, os.SEEK_END)
                file.write(f"{key} {digest(key, record)} ".encode() + record)

    def delete_file(self) -> None:
        """Delete the journal's file."""
        with suppress(OSError):
            self._path.unlink()


class CorpusRun(ResultStream):
    """An iterator that computes a result for each of `utterances`, in order, and then trims the cache.

    Args:
        job: What to compute.
        utterances: The entries.
        task: The label of the progress bar.
        threads: The number of entries in progress at once. None is one for each core.
        source_files: The files that `job` depends on, which no output may replace.
    """

    def __init__(
        self, job: Job, utterances: Sequence[Utterance], task: str, threads: int | None, source_files: tuple[Path, ...]
    ) -> None:
        self.utterances, self.source_files = utterances, source_files
        self._job, self._task, self._threads = job, task, threads
        self._journal: Journal | None = None
        self._results: Generator[Result] | None = None

    def __next__(self) -> Result:
        if self._results is None:
            # The generator holds no reference to `self`, so dropping `self` stops the worker threads at once.
            self._results = _compute_results(self._job, self.utterances, self._task, self._threads, self._journal)
        result = next(self._results)
        result.source_files = self.source_files
        return result

    def close(self) -> None:
        """Stop the work in progress."""
        if self._results is not None:
            self._results.close()

    @contextmanager
    def resume(self, output: Path) -> Iterator[None]:
        """Keep a journal for `output` in this block. It is deleted when the block ends without an error."""
        if self._results is None and len(self.utterances) > 1:
            key = digest("journal", hash_pyframe(), self._job.key, str(output.resolve()))
            self._journal = Journal(get_entry_path(key))
        try:
            yield
        finally:
            self.close()
        if self._journal:
            self._journal.delete_file()


def _compute_results(
    job: Job, utterances: Sequence[Utterance], task: str, threads: int | None, journal: Journal | None
) -> Generator[Result]:
    def compute_result(utterance: Utterance) -> tuple[str | None, Result]:
        key = journal.compute_key(utterance) if journal else None
        if journal and (stored_result := journal.find_result(key)):
            return None, stored_result
        return key, run_job(job, utterance)

    dates, messages, ipa_by_phone = read_dates(utterances), job.messages, job.ipa_by_phone
    outcomes = track(distributed_map(compute_result, utterances, threads), task, len(utterances))
    for utterance, date, (key, result) in zip(utterances, dates, outcomes, strict=True):
        if journal:
            journal.add_result(key, result)
        result.source, result.date, result.messages, result.ipa_by_phone = utterance, date, messages, ipa_by_phone
        yield result
    try:
        trim_cache()
    except (OSError, UsageError) as error:  # the results are complete, and must still be written
        log.warning("the cache was not trimmed: %s", error)
