"""The hooks through which plugins, the built-in ones too, are registered.

The hook of each kind returns a dict from a name to a class, or to any callable that takes the plugin's settings as
keyword arguments.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pluggy

hookimpl = pluggy.HookimplMarker("pyframe")
hookspec = pluggy.HookspecMarker("pyframe")


@hookspec
def pyframe_features() -> Mapping[str, Any] | None:
    """Return by name the `Feature` classes of this plugin."""


@hookspec
def pyframe_detectors() -> Mapping[str, Any] | None:
    """Return by name the `Detector` classes of this plugin."""


@hookspec
def pyframe_scorers() -> Mapping[str, Any] | None:
    """Return by name the `Scorer` classes of this plugin. A one-class estimator is also accepted."""


@hookspec
def pyframe_raters() -> Mapping[str, Any] | None:
    """Return by name the `Rater` classes of this plugin."""


@hookspec
def pyframe_suites() -> Mapping[str, str | Path] | None:
    """Return by name the TOML files of this plugin's suites, for `pyframe benchmark`."""
