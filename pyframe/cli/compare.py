"""`pyframe compare`."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pyframe._utils.errors import UsageError
from pyframe.cli.options import AllowCommands, Device, Jobs, Lexicon, PluginFiles, Scheduler
from pyframe.cli.terminal import escape_unprintable


def compare(
    corpora: Annotated[
        list[str],
        Argument(
            metavar="TRAIN... TEST",
            help="Corpora to train and fit on, then one of other speakers to measure on. With --folds, omit TEST.",
        ),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The directory for tables, plots and a page.")
    ],
    task: Annotated[str, Option(metavar="verify|recognize", help="What the scorers are used for.")] = "verify",
    scorers: Annotated[
        list[str] | None, Option("--scorer", metavar="NAME", help="A scorer to compare. By default, the recipe's.")
    ] = None,
    raters: Annotated[list[str] | None, Option("--rater", metavar="NAME", help="A rater to compare.")] = None,
    features: Annotated[
        list[str] | None, Option("--feature", metavar="NAME", help="A feature to train the detectors on, in turn.")
    ] = None,
    detectors: Annotated[
        list[str] | None, Option("--detector", metavar="NAME", help="A phone detector to train, in turn.")
    ] = None,
    grid: Annotated[
        list[str] | None, Option(metavar="SETTING=A,B", help="Values to try, as in scorers.gmm.parts=1,3.")
    ] = None,
    scores: Annotated[
        list[str] | None, Option(metavar="NAME=FILE", help="An outside system: a table with id and score columns.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="DIR", help="Reuse this model's detectors, or with 'default' the shipped ones.")
    ] = None,
    recipe: Annotated[str | None, Option(metavar="NAME|FILE", help="A built-in recipe, or a TOML file.")] = None,
    lexicon: Lexicon = None,
    lm: Annotated[
        Path | None, Option(metavar="FILE.arpa", help="To recognize with. By default, a trigram of TRAIN's texts.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="In place of the recipe's seed.")] = None,
    seeds: Annotated[
        str | None, Option(metavar="N|A,B", help="Run N seeds, or those listed, and report their mean and spread.")
    ] = None,
    folds: Annotated[int | None, Option(metavar="N", help="Cross-validate over the speakers of TRAIN.")] = None,
    group_by: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Add tables by age, age:8,12, sex, first_language or a column of the corpus."),
    ] = None,
    allow_overlap: Annotated[
        bool, Option("--allow-overlap", help="Go on although test speakers were trained on.")
    ] = False,
    jobs: Jobs = None,
    device: Device = "cpu",
    plugins: PluginFiles = None,
    allow_commands: AllowCommands = False,
    _scheduler: Scheduler = None,
) -> None:
    """Rank scorers on the same features, alignments and speakers."""
    if jobs:
        os.environ["OMP_NUM_THREADS"] = str(jobs)  # torch and scikit-learn read it when they are imported
    import pyframe
    from pyframe._utils.progress import log
    from pyframe.comparison.output_directory import PAGE_NAME

    if folds is None and len(corpora) < 2:
        raise UsageError("give a TEST corpus after TRAIN, or --folds to cross-validate over the speakers of TRAIN")
    comparison = pyframe.compare(
        corpora if folds is not None else corpora[:-1],
        None if folds is not None else corpora[-1],
        output,
        task=task,
        scorers=scorers or (),
        raters=raters or (),
        features=features or (),
        detectors=detectors or (),
        grid={axis: _parse_values(text) for axis, text in _parse_pairs("--grid", "SETTING=A,B", grid).items()},
        scores=_parse_pairs("--scores", "NAME=FILE", scores),
        model=model,
        recipe=recipe,
        lexicon=lexicon,
        lm=lm,
        seed=seed,
        seeds=None if seeds is None else _parse_seeds(seeds),
        folds=folds,
        group_by=group_by or (),
        allow_overlap=allow_overlap,
        threads=jobs,
        device=device,
        plugins=plugins or (),
        allow_commands=allow_commands,
    )
    typer.echo("\n".join(map(escape_unprintable, str(comparison).split("\n"))))
    log.info("Wrote %s.", output / PAGE_NAME)
    if comparison.left_out:
        log.error("%d of the test recordings could not be used", len(comparison.left_out))
        raise typer.Exit(1)


def _parse_pairs(option: str, syntax: str, pairs: list[str] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs or ():
        name, _, value = pair.partition("=")
        if not value or name in values:
            raise UsageError(f"{option} takes {syntax}, with another name each time, not '{pair}'")
        values[name] = value
    return values


def _parse_values(text: str) -> list[Any]:
    """Read TOML values that are separated by commas. Text needs no quotes, since the shell would remove them."""
    with suppress(tomllib.TOMLDecodeError, RecursionError):
        return list(tomllib.loads(f"values = [{text}]")["values"])
    items = [item.strip() for item in text.split(",")]
    if len(items) > 1:
        return [value for item in items for value in _parse_values(item)]
    return [{"True": True, "False": False}.get(items[0], items[0])]


def _parse_seeds(text: str) -> int | list[int]:
    try:
        return [int(item) for item in text.split(",") if item.strip()] if "," in text else int(text)
    except ValueError:
        raise UsageError(f"--seeds takes a count such as 3, or a list such as 0,1,2, not '{text}'") from None
