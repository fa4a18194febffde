"""`pyframe summarize`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

#: The one table that is no summary: the CSV output of `score`, with the reviews applied.
_PHONE_TABLE = "phones"


def summarize(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Results saved as .jsonl, or reviews saved from a report.")
    ],
    table: Annotated[
        str | None, Option(metavar="NAME", help="speakers, sounds, inventory, processes, history, reading or phones.")
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="OUT", help="Write the table to a .csv file, or the results to another format."
        ),
    ] = None,
    model: Annotated[str | None, Option(metavar="DIR", help="The model whose language the headings are in.")] = None,
) -> None:
    """Summarize saved results or a person's review: sounds, processes, progress, and a class's reading."""
    from pyframe._utils.errors import UsageError
    from pyframe._utils.progress import log
    from pyframe.cli.summary_terminal import SummaryFormatter
    from pyframe.cli.terminal import clip_text, escape_unprintable, format_marked_text
    from pyframe.corpora.saved_results import read_results
    from pyframe.records.summary import summarise
    from pyframe.records.summary_tables import check_table_name
    from pyframe.writers import write_results
    from pyframe.writers.summary_table import write_summaries

    is_csv = output is not None and output.suffix.lower() == ".csv"
    if table not in (None, _PHONE_TABLE):
        check_table_name(table)
    if table and not is_csv and (output or table == _PHONE_TABLE):
        raise UsageError(f"--table {table} is written only as CSV: give -o NAME.csv")
    results = read_results(*files)
    if model is not None:
        from pyframe.model.model import load

        messages = load(model).language.messages
        for result in results:
            result.messages = messages
    if output and (not is_csv or table == _PHONE_TABLE):
        if write_results(results, output):
            log.info("Wrote %s.", output)
        return
    summaries = summarise(results)
    if not any(summary.consonants or summary.vowels for summary in summaries.values()):
        raise UsageError(f"{files[0]}: no result has verdicts; save those of `pyframe score`, with the status ok")
    if output:
        write_summaries(summaries, output, table or "speakers", source_files=files)
        log.info("Wrote %s.", output)
        return
    for result in results if table == "reading" else ():
        if result.status == "ok":
            name = " ".join(clip_text(part) for part in (result.speaker, result.id) if part)
            typer.echo("\n".join([f"== {escape_unprintable(name)} ==", *format_marked_text(result), ""]))
    typer.echo(SummaryFormatter(summaries, results[0].messages).format_tables(table))
