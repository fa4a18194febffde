"""`pyframe fetch`, which fills the cache, and `pyframe cache`, which shows or clears it."""

from typing import Annotated

import typer

from pyframe.cli.options import Model, PluginFiles


def fetch(
    model: Model = None,
    plugins: PluginFiles = None,
) -> None:
    """Download and compile all that a model needs, so that it then works with no network."""
    from pyframe._utils.progress import log
    from pyframe.model.model import load

    loaded_model = load(model, plugins=plugins or ())
    _ = [*loaded_model.frontend.features.values(), *loaded_model.frontend.detectors.values()]
    for name in loaded_model.scorers:
        loaded_model.configure_scoring(scorer=name)
    for name in loaded_model.raters:
        loaded_model.configure_scoring(rater=name)
    log.info("The model '%s' is ready, and needs no network.", loaded_model.checkpoint.name)


def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete all cached work.")] = False) -> None:
    """Show where finished work is cached, and how much there is."""
    from pyframe._utils.cache import cache_folder, trim_cache

    size = trim_cache(0 if clear else None)
    typer.echo(f"{cache_folder()}: {size / 1e9:.2f} GB")
