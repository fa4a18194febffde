"""The steps that `score`, `align` and `recognize` share: reading INPUT, loading the model, and writing results."""

import os
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

import typer

from pyframe._utils.errors import UsageError
from pyframe._utils.output_guard import select_paths
from pyframe._utils.progress import log
from pyframe.cli.options import RunOptions
from pyframe.cli.streams import check_stdout, get_stdout_error
from pyframe.cli.summary_terminal import SummaryFormatter
from pyframe.cli.terminal import describe_result
from pyframe.corpora import is_corpus, read_corpus, read_recording
from pyframe.model.model import Model, load
from pyframe.records.feedback import describe_selected_speaker
from pyframe.records.messages import Messages
from pyframe.records.results import Result, ResultStream
from pyframe.records.summary import Summaries
from pyframe.records.utterance import Utterance
from pyframe.writers import check_output, write_results
from pyframe.writers.lines import split_json
from pyframe.writers.serialization import serialize_result

#: 128 + SIGPIPE, which a shell reports for any command whose reader has gone.
_BROKEN_PIPE_STATUS = 141
#: A single recording gets a speaker's line from this many consonants on: a list of about ten words.
_MIN_SUMMARY_CONSONANT_COUNT = 20


def read_input(source: str, text: str | None, options: RunOptions, *other_inputs: Path | None) -> list[Utterance]:
    """Read INPUT, and check the output path, so that an invalid call fails before a model loads.

    Args:
        source: The path of a recording or a corpus.
        text: The prompt of a single recording.
        options: The shared options.
        *other_inputs: The other files that the command reads, which the output must not replace.

    Returns:
        The entries of `source`.
    """
    if is_corpus(source):
        if text is not None:
            raise UsageError(f"{source} is a corpus, which has its own texts: leave out TEXT")
        utterances = read_corpus(source, allow_commands=options.allow_commands)
    elif text is not None and "." in text and os.path.isfile(text):  # noqa: PTH113
        raise UsageError(f"TEXT is what was said, but {text} is a file: give the words, in quotes")
    else:
        utterances = [read_recording(Path(source), text)]
    if options.output:
        check_output(options.output, utterances, select_paths(source, *other_inputs, *options.plugins or ()))
    return utterances


def read_prompted_input(source: str, text: str | None, options: RunOptions, lexicon: Path | None) -> list[Utterance]:
    """Return `read_input(source, text, options, lexicon)`. A single recording must have a prompt or a sidecar."""
    utterances = read_input(source, text, options, lexicon)
    first = utterances[0]
    if text is None and first.text is None and not first.problem and first.audio.exists() and not is_corpus(source):
        raise UsageError(f"{source} needs its text: give it after the file name, in quotes")
    return utterances


def load_model(options: RunOptions, lexicon: Path | None = None, accent: str | None = None) -> Model:
    """Return the model that `options` select, with the pronunciations of the file `lexicon` and of `accent`."""
    return load(
        options.model,
        lexicon=lexicon,
        threads=options.jobs,
        device=options.device,
        plugins=options.plugins or (),
        accent=accent,
    )


def write_outputs(
    results: ResultStream, options: RunOptions, format_text: Callable[[Result], str] | None = None
) -> None:
    """Print results or write them to a file. Exits with 1 if any recording could not be used or serialized.

    Args:
        results: What a `Model.*_corpus` call returned.
        options: Their `as_json` and `output` select the outputs.
        format_text: Returns the terminal view of a result. None is `describe_result`.
    """
    as_json, output = options.as_json, options.output
    summaries, error_count, entry_count = Summaries(), 0, len(results.utterances)
    messages = Messages()

    def format_result(result: Result) -> Iterable[str] | None:
        if as_json:
            return split_json(result)
        if output or result.status == "error":
            return None
        return [format_text(result) if format_text else describe_result(result) + "\n" * (entry_count > 1)]

    def print_result(result: Result) -> None:
        nonlocal error_count, messages
        messages = result.messages
        result, pieces = serialize_result(format_result, result)
        if result.status == "error":
            error_count += 1
            log.error("%s", result.message if entry_count == 1 else f"{result.id}: {result.message}")
        if pieces is not None:
            for piece in pieces:
                typer.echo(piece, nl=False)
            typer.echo()
        summaries.add(result)

    is_written = False
    with closing(results):
        if output:
            is_written = write_results(results, output, on_result=print_result)
        for result in () if output else results:
            print_result(result)
            if get_stdout_error():
                raise typer.Exit(_BROKEN_PIPE_STATUS)
    consonant_count = sum(summary.consonants for summary in summaries.values())
    if not as_json and consonant_count >= (1 if entry_count > 1 else _MIN_SUMMARY_CONSONANT_COUNT):
        is_separated = output or entry_count > 1
        typer.echo("\n" * (not is_separated) + SummaryFormatter(summaries, messages).format_tables("speakers"))
    elif output or as_json:
        for row in summaries.readings:
            if row.selected_speaker and row.speaker_selection_confident is False:
                log.warning("%s: %s", row.id, describe_selected_speaker(row.selected_speaker, False, messages))
    check_stdout()
    if is_written:
        log.info("Wrote %s.", output)
    if error_count:
        if entry_count > 1:
            log.error("%d of %d recordings could not be used", error_count, entry_count)
        raise typer.Exit(1)
