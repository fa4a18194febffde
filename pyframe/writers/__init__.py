"""Writers of results. Each streams them one at a time, and replaces its output atomically at the end."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe._utils.filesystem import is_special_file, lock_output
from pyframe._utils.output_guard import OutputGuard
from pyframe._utils.progress import log
from pyframe.records.results import Result, ResultStream
from pyframe.records.utterance import Utterance
from pyframe.writers.lines import JSONL_SIGNATURE, format_json, write_ctm, write_jsonl
from pyframe.writers.provenance import is_user_file
from pyframe.writers.report import REPORT_SIGNATURE, write_report
from pyframe.writers.serialization import ResultMapper, serialize_result
from pyframe.writers.table import CSV_SIGNATURE, to_dataframe, write_csv
from pyframe.writers.textgrid import get_file_name, is_user_textgrid, write_textgrid

__all__ = ["check_output", "format_json", "to_dataframe", "write_results"]


class _Format(NamedTuple):
    write: Callable[[ResultMapper, Path], None]
    is_user_file: Callable[[Path], bool]


#: By suffix, in lower case. CTM has no signature, because a reference CTM has the same fields as pyframe's.
_FORMATS = {
    ".jsonl": _Format(write_jsonl, partial(is_user_file, signature=JSONL_SIGNATURE)),
    ".csv": _Format(write_csv, partial(is_user_file, signature=CSV_SIGNATURE)),
    ".textgrid": _Format(write_textgrid, is_user_textgrid),
    ".ctm": _Format(write_ctm, partial(is_user_file, signature=None)),
    ".html": _Format(write_report, partial(is_user_file, signature=REPORT_SIGNATURE)),
}


class _NoUsableResultError(Exception):
    """Aborts a writer before it replaces its output."""


def write_results(
    results: Result | Iterable[Result], out: str | Path, *, on_result: Callable[[Result], object] | None = None
) -> bool:
    """Write one result or several. See docs/outputs.md for the formats, and for what is replaced.

    Args:
        results: If this is what a `Model.*_corpus` call returned, `out` is checked before any recording is read, and
            a run that was interrupted resumes.
        out: The file, whose suffix selects the format: .jsonl, .csv, .TextGrid, .ctm or .html. Several results give
            a directory of TextGrids.
        on_result: Called with each result, in order, as it arrives. One that cannot be serialized is written, and
            passed, as a result with the status `error`. Without `on_result`, that error is logged.

    Returns:
        Whether `out` was written. An existing output is kept if there is no result whose status is not `error`.

    Raises:
        UsageError: `out` cannot be written, is a file that the results were computed from, or exists and is not
            pyframe's unedited output.
    """
    out = Path(out)
    output_format = _get_format(out)
    results = [results] if isinstance(results, Result) else results
    with ExitStack() as stack:
        stack.enter_context(lock_output(out))
        if isinstance(results, ResultStream):
            guard = check_output(out, results.utterances, results.source_files)
            stack.enter_context(results.resume(out))
        else:
            known_results = results if isinstance(results, Sequence) else ()
            guard = check_output(out, (), chain.from_iterable(map(_list_result_inputs, known_results)))

        def map_results[Serialized](serialize: Callable[[Result], Serialized]) -> Iterator[Serialized]:
            return _serialize_results(serialize, results, out, guard, on_result)

        try:
            output_format.write(map_results, out)
        except _NoUsableResultError:
            log.warning("no recording could be used, so %s is unchanged", out)
            return False
    return True


def check_output(out: Path, utterances: Sequence[Utterance] = (), source_files: Iterable[Path] = ()) -> OutputGuard:
    """Raise `UsageError` if results must not or cannot be written to `out`, so that no work is spent on them first.

    Args:
        out: As for `write_results`.
        utterances: The entries that the results will be for.
        source_files: The other files that the run reads.

    Returns:
        The guard, which takes further inputs and outputs.
    """
    is_textgrid, guard = _get_format(out).write is write_textgrid, OutputGuard(out)
    if out.is_dir() and not is_textgrid:
        raise UsageError(f"cannot write {out}: it is a directory")
    guard.add_inputs(source_files)
    for utterance in utterances:
        guard.add_inputs(_list_utterance_inputs(utterance))
    for utterance in utterances if out.is_dir() else ():
        guard.add_output(out / get_file_name(utterance.id), is_user_textgrid)
    guard.add_output(out, _get_format(out).is_user_file)
    if is_textgrid and len(utterances) > 1 and out.exists() and not out.is_dir():
        raise UsageError(f"cannot write the directory {out} for {len(utterances)} TextGrids: it is a file")
    return guard


def _get_format(out: Path) -> _Format:
    if out.suffix.lower() not in _FORMATS:
        raise UsageError(f"{out}: {format_unknown_name('output suffix', out.suffix, _FORMATS)}")
    return _FORMATS[out.suffix.lower()]


def _list_utterance_inputs(utterance: Utterance) -> tuple[Path, ...]:
    return Path(utterance.audio), *utterance.source_files


def _list_result_inputs(result: Result) -> tuple[Path, ...]:
    return *result.source_files, *(_list_utterance_inputs(result.source) if result.source else ())


def _serialize_results[Serialized](
    serialize: Callable[[Result], Serialized],
    results: Iterable[Result],
    out: Path,
    guard: OutputGuard,
    on_result: Callable[[Result], object] | None,
) -> Iterator[Serialized]:
    """Yield `serialize` of each of `results`, after `guard` has checked the files that it was computed from."""
    has_usable_result, is_directory = False, out.is_dir()
    for result in results:
        guard.add_inputs(_list_result_inputs(result))
        if is_directory:
            guard.add_output(out / get_file_name(result.id), is_user_textgrid)
        written_result, serialized = serialize_result(serialize, result)
        if on_result:
            on_result(written_result)
        elif written_result is not result:
            log.error("%s: %s", written_result.id, written_result.message)
        has_usable_result |= written_result.status != "error"
        yield serialized
    if not has_usable_result and out.exists() and not is_special_file(out):
        raise _NoUsableResultError
    guard.add_output(out, _get_format(out).is_user_file)  # it may have been edited during the run
