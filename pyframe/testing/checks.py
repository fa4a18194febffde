"""Runs a plugin's checks."""

import inspect
import traceback
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pyframe._utils.errors import PyframeError
from pyframe.plugin.registry import FROM_PYTHON, Registry, RegistryEntry, find_plugin_kind
from pyframe.testing.checker import Checker, ContractError
from pyframe.testing.detector_checker import DetectorChecker
from pyframe.testing.feature_checker import FeatureChecker
from pyframe.testing.rater_checker import RaterChecker
from pyframe.testing.scorer_checker import ScorerChecker

CHECKERS: dict[str, type[Checker]] = {
    "feature": FeatureChecker,
    "detector": DetectorChecker,
    "scorer": ScorerChecker,
    "rater": RaterChecker,
}


class Outcome(NamedTuple):
    """The result of one check.

    Attributes:
        kind: The kind of the plugin.
        check: The name of the check.
        problem: What to change, or None if it passed.
    """

    kind: str
    check: str
    problem: str | None


def check_plugin(plugin: Any, **settings: Any) -> None:
    """Run every check of a plugin on small synthetic data.

    Args:
        plugin: The name of an installed plugin, a class, an object, or a scikit-learn style estimator.
        **settings: As a recipe would give them, with a name or a class.

    Raises:
        AssertionError: With a line for each failed check, which says what to change.
    """
    __tracebackhide__ = True
    if failures := [f"{check}: {problem}" for _, check, problem in run_checks(plugin, **settings) if problem]:
        raise AssertionError("\n".join(failures))


def run_checks(plugin: Any, /, **settings: Any) -> Iterator[Outcome]:
    """Run the checks of `check_plugin` one at a time.

    Args:
        plugin: As for `check_plugin`.
        **settings: As for `check_plugin`.

    Yields:
        The outcome of each check. They stop after `shapes`, if that fails.
    """
    registry = Registry()
    for entry in _find_entries(plugin, registry):
        entry.validate_settings(settings)
        checker = CHECKERS[entry.kind](partial(entry.create_plugin, settings), registry)
        for name in checker.check_names:
            try:
                getattr(checker, f"check_{name}")()
            except Exception as error:
                yield Outcome(entry.kind, name, _describe_error(error, entry))
                if name == "shapes":
                    break
            else:
                yield Outcome(entry.kind, name, None)


def _find_entries(plugin: Any, registry: Registry) -> list[RegistryEntry]:
    if isinstance(plugin, RegistryEntry):
        return [plugin]
    if not isinstance(plugin, str):
        registry.add_entry(find_plugin_kind(plugin), "under-test", plugin, FROM_PYTHON)
    return registry.find_entries(plugin if isinstance(plugin, str) else "under-test")


def _describe_error(error: Exception, entry: RegistryEntry) -> str:
    """Locate an unexpected exception at its last line in the plugin's own file, or else at the line that raised it."""
    if isinstance(error, ContractError | PyframeError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    plugin_file = getattr(inspect.getmodule(entry.factory), "__file__", None)
    last = ([frame for frame in frames if frame.filename == plugin_file] or frames)[-1]
    return f"{type(error).__name__} in {last.name}, {Path(last.filename).name} line {last.lineno}: {error}"
