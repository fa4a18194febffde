"""`pyframe plugins`."""

import gc
from typing import Annotated

import typer

from pyframe.cli.options import PluginFiles
from pyframe.cli.terminal import escape_unprintable, format_table

app = typer.Typer(help="List, check and create plugins.", no_args_is_help=True, rich_markup_mode=None)


@app.command("list")
def list_plugins(plugins: PluginFiles = None) -> None:
    """List the features, detectors, scorers and raters that are installed."""
    from pyframe.plugin.registry import Registry

    rows = [(entry.kind, entry.name, entry.package, entry.summary) for entry in Registry(plugins or ())]
    typer.echo(format_table([("kind", "name", "package", ""), *rows]))
    gc.freeze()  # or the interpreter spends a seventh of this command's time on garbage collection at exit


@app.command("check")
def run_plugin_checks(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A name that 'pyframe plugins list' shows.")],
    plugins: PluginFiles = None,
) -> None:
    """Test a plugin on small synthetic data, and say what to change. Exits with 1 if a check fails."""
    import logging

    from pyframe._utils.progress import log
    from pyframe.plugin.registry import Registry
    from pyframe.testing import run_checks

    log.setLevel(logging.WARNING)  # notes on the synthetic data would only mislead
    failure_count = 0
    for entry in Registry(plugins or ()).find_entries(name):
        typer.echo(f"The {entry.kind} {name} of {entry.package}")
        for _, check_name, problem in run_checks(entry):
            failure_count += problem is not None
            status = typer.style("FAILED", "red", bold=True) if problem else typer.style("ok    ", "green")
            typer.echo(f"  {status}  {check_name}" + (f": {escape_unprintable(problem)}" if problem else ""))
    raise typer.Exit(1 if failure_count else 0)


@app.command("new")
def scaffold_plugin(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The name of the plugin and of its new directory.")],
    kind: Annotated[str, typer.Option(metavar="scorer|rater|detector|feature", help="The kind of plugin.")] = "scorer",
) -> None:
    """Write an installable package that holds a working plugin and a test."""
    from pyframe._utils.progress import log
    from pyframe.testing.scaffold import create_plugin_package

    typer.echo("\n".join(map(str, create_plugin_package(name, kind))))
    log.info("Next: pip install -e ./%s && pyframe plugins check %s", name, name)
