"""The tables of a suite's TOML file, and their validation."""

import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self

from msgspec import Meta

from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe._utils.exception_messages import describe_os_error
from pyframe.plugin.recipe_schema import convert_table
from pyframe.plugin.registry import NAME_PATTERN, Registry

#: A corpus is reduced to every n-th recording.
_Step = Annotated[int, Meta(ge=1)]


@dataclass(frozen=True)
class PublishedFigure:
    """The `value` of a `metric` as printed by `source`. It is shown beside our `system`, or else beside every one."""

    metric: str
    value: str
    source: str
    system: str = ""


@dataclass(frozen=True)
class Experiment:
    """One `[experiments.NAME]` table: a protocol on a test corpus. The manual's page on suites has each setting."""

    protocol: str
    test: str | tuple[str, ...]
    test_step: _Step = 1
    validation: str | tuple[str, ...] = ""
    validation_step: _Step = 1
    scorers: tuple[str, ...] = ()
    raters: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    targets: dict[str, str] = field(default_factory=dict)
    published: tuple[PublishedFigure, ...] = ()
    caveat: str = ""


@dataclass(frozen=True)
class Suite:
    """The top level of a suite. The manual's page on suites has each setting."""

    experiments: dict[str, Experiment]
    description: str = ""
    train: tuple[str, ...] = ()
    model: str = ""
    recipe: str = ""
    quick_step: _Step = 10

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and validate the TOML file at `path`. A `model` or `recipe` beside it becomes a path."""
        try:
            table = tomllib.loads(path.read_text("utf-8-sig"))
            experiments = table.pop("experiments", None)
            if not experiments or not isinstance(experiments, dict):
                raise UsageError("a suite needs at least one table [experiments.NAME]")
            suite = convert_table(table | {"experiments": {}}, cls, "suite setting")
            suite = replace(suite, experiments={name: _read_experiment(name, t) for name, t in experiments.items()})
        except OSError as error:
            raise UsageError(f"{path}: {describe_os_error(error)}") from None
        except ValueError as error:
            raise UsageError(f"{path}: {error}") from None

        def resolve_name(name: str) -> str:
            return str(path.parent / name) if name and (path.parent / name).exists() else name

        return replace(suite, model=resolve_name(suite.model), recipe=resolve_name(suite.recipe))


def find_suite(name: str | Path, registry: Registry) -> Path:
    """Return the file of the suite `name`: a `.toml` path, a shipped suite, or one from a plugin in `registry`."""
    if isinstance(name, Path) or name.lower().endswith(".toml"):
        return Path(name)
    files = registry.suites | {path.stem: path for path in Path(__file__).parent.glob("*.toml")}
    if name not in files:
        raise UsageError(format_unknown_name("suite", name, files))
    return files[name]


def _read_experiment(name: str, table: Any) -> Experiment:
    if not NAME_PATTERN.fullmatch(name) or not isinstance(table, dict):
        raise UsageError(f"the experiment {name!r:.80} must be a table, named with letters, digits, '-', '_' and '.'")
    try:
        return convert_table(table, Experiment, "setting")
    except UsageError as error:
        raise UsageError(f"experiment '{name}': {error}") from None
