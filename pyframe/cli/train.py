"""`pyframe train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pyframe.cli.options import AllowCommands, Device, Jobs, Lexicon, PluginFiles, Scheduler


def train(
    corpora: Annotated[list[str], Argument(metavar="CORPUS", help="Recordings of correct speech, with texts.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model directory to write.")],
    recipe: Annotated[str | None, Option(metavar="NAME|FILE", help="A built-in recipe, or a TOML file.")] = None,
    language: Annotated[
        Path | None, Option(metavar="DIR", help="A language directory, in place of the recipe's or US English.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="DIR", help="Keep this model, and only add --scorer, --rater or --diarizer.")
    ] = None,
    scorers: Annotated[list[str] | None, Option("--scorer", metavar="NAME", help="A further scorer to fit.")] = None,
    raters: Annotated[list[str] | None, Option("--rater", metavar="NAME", help="A further rater to fit.")] = None,
    diarizer: Annotated[bool, Option("--diarizer", help="Also learn to tell speakers apart.")] = False,
    non_speech: Annotated[
        list[str] | None, Option(metavar="CORPUS", help="Recordings of other sounds, to tell from speech.")
    ] = None,
    synthetic: Annotated[
        list[str] | None, Option(metavar="CORPUS", help="Synthetic speech, which only the detectors learn from.")
    ] = None,
    lexicon: Lexicon = None,
    jobs: Jobs = None,
    device: Device = "cpu",
    plugins: PluginFiles = None,
    allow_commands: AllowCommands = False,
    _scheduler: Scheduler = None,
) -> None:
    """Train a model from audio and text, or add a scorer or a rater to one."""
    import pyframe
    from pyframe._utils.progress import log

    trained = pyframe.train(
        corpora,
        output,
        recipe=recipe,
        language=language,
        model=model,
        scorers=scorers or (),
        raters=raters or (),
        diarizer=diarizer,
        non_speech=non_speech or (),
        synthetic=synthetic or (),
        lexicon=lexicon,
        threads=jobs,
        device=device,
        plugins=plugins or (),
        allow_commands=allow_commands,
    )
    log.info("Wrote %s, with the scorers %s.", output, ", ".join(trained.scorers))
