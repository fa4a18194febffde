"""`pyframe benchmark`."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pyframe.cli.options import Device, Jobs, PluginFiles
from pyframe.cli.terminal import escape_unprintable


def benchmark(
    suite: Annotated[
        str,
        Argument(
            metavar="SUITE",
            help="speechocean762, verdicts, recordings, summaries, shahin2018, gosztolya2009, "
            "a plugin's, or FILE.toml.",
        ),
    ],
    corpora: Annotated[Path, Argument(metavar="CORPORA", help="The directory that holds the suite's corpora.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write the tables as CSV, Markdown and LaTeX.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="DIR", help="A model in place of the suite's. 'default' is the one that ships.")
    ] = None,
    scorers: Annotated[list[str] | None, Option("--scorer", metavar="NAME", help="A further scorer.")] = None,
    raters: Annotated[list[str] | None, Option("--rater", metavar="NAME", help="A further rater.")] = None,
    experiments: Annotated[
        list[str] | None, Option("--experiment", metavar="NAME", help="An experiment to run. By default, all.")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Run on a fraction of each corpus, as a smoke test.")] = False,
    validation: Annotated[
        bool, Option("--validation", help="Measure on the model's held-out training speakers.")
    ] = False,
    jobs: Jobs = None,
    device: Device = "cpu",
    plugins: PluginFiles = None,
) -> None:
    """Run a suite of experiments, and print its figures beside the published ones."""
    if jobs:
        os.environ["OMP_NUM_THREADS"] = str(jobs)  # torch and scikit-learn read it when they are imported
    import pyframe

    result = pyframe.benchmark(
        suite,
        corpora,
        output,
        model=model,
        scorers=scorers or (),
        raters=raters or (),
        experiments=experiments or (),
        quick=quick,
        validation=validation,
        threads=jobs,
        device=device,
        plugins=plugins or (),
    )
    typer.echo("\n".join(map(escape_unprintable, str(result).split("\n"))))
