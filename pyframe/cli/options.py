"""The arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import typer
from typer import Argument, Context, Option


def _connect_cluster(context: Context, address: str | None) -> None:
    if address is not None:
        from pyframe.execution.cluster import on_cluster

        context.with_resource(on_cluster(address))


Input = Annotated[str, Argument(metavar="INPUT", help="A recording, or a corpus: a manifest, a table or a directory.")]
Text = Annotated[str | None, Argument(metavar="TEXT", help="What a single recording should say.")]
Model = Annotated[str | None, Option(metavar="DIR", help="A model directory. 'default' is the one that ships.")]
Lexicon = Annotated[Path | None, Option(metavar="FILE", help="Pronunciations that replace the model's.")]
Accent = Annotated[str | None, Option(metavar="NAME|FILE", help="The accent to accept: en-US, en-GB or a file.")]
Attempt = Annotated[
    Literal["first", "last"] | None,
    Option(metavar="first|last", help="The attempt at a word to use. By default, the last that copies nobody."),
]
SelectSpeaker = Annotated[
    str | None, Option(metavar="LABEL|all", help="Whose speech to use, such as B. By default, whoever answers.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object for each recording.")]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="OUT", help="Write to a .jsonl, .csv, .TextGrid, .ctm or .html file."),
]
Jobs = Annotated[int | None, Option("--jobs", "-j", metavar="N", min=1, help="The cores to use. By default, all.")]
Device = Annotated[str, Option(metavar="cpu|cuda", help="Where the networks run.")]
PluginFiles = Annotated[
    list[Path] | None, Option("--plugin", metavar="FILE.py", help="A file of plugins that is not installed.")
]
AllowCommands = Annotated[bool, Option("--allow-commands", help="Run the commands in a Kaldi wav.scp.")]
#: It acts through its callback, for as long as the command runs.
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", callback=_connect_cluster, help="Run on this Dask cluster.")
]


class RunOptions(NamedTuple):
    """The options of every command that computes a result for each recording: `score`, `align` and `recognize`."""

    model: Model = None
    as_json: Json = False
    output: Output = None
    jobs: Jobs = None
    device: Device = "cpu"
    plugins: PluginFiles = None
    allow_commands: AllowCommands = False
    scheduler: Scheduler = None


def add_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with its first parameter, a `RunOptions`, replaced by an option for each field of that."""

    def run_command(**arguments: Any) -> None:
        options = RunOptions(**{name: arguments.pop(name) for name in RunOptions._fields})
        command(options, **arguments)

    _, *own_parameters = inspect.signature(command).parameters.values()
    shared_parameters = inspect.signature(RunOptions).parameters.values()
    run_command.__signature__ = inspect.Signature([*own_parameters, *shared_parameters])  # type: ignore[attr-defined]
    run_command.__name__, run_command.__doc__ = command.__name__, command.__doc__
    return run_command


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"pyframe {version('pyframe-speech')}")
        raise typer.Exit


def declare_global_options(
    _: Annotated[bool, Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Declare the options that precede a command. They act through their callbacks."""
