"""The tables of a recipe, and their validation."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta

from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe.plugin.registry import NAME_PATTERN
from pyframe.plugin.streams import MAIN_FEATURE_STREAM, PHONE_STREAM

# The upper bounds are far above any useful value. They stop a damaged number from exhausting memory.
_Count = Annotated[int, Meta(ge=0, le=100_000)]
_PositiveCount = Annotated[int, Meta(ge=1, le=100_000)]
_Tables = dict[str, dict[str, Any]]
#: These streams have other roles, so none of them holds CTC spikes.
_RESERVED_STREAMS = (MAIN_FEATURE_STREAM, PHONE_STREAM, "attributes")


@dataclass(frozen=True)
class PluginConfig:
    """A plugin with its settings. In a recipe it is a table, whose key `plugin` defaults to the table's name."""

    plugin: str
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_table(cls, name: str, table: Mapping[str, Any]) -> Self:
        """Read the recipe's `table` that is called `name`."""
        settings = dict(table)
        config = cls(str(settings.pop("plugin", name)), settings)
        for text in (name, config.plugin):
            if not NAME_PATTERN.fullmatch(text):
                raise UsageError(f"the name {text!r:.80} may hold only letters, digits, '-', '_' and '.'")
        return config

    def to_table(self) -> dict[str, Any]:
        """Return the table that `from_table` reads."""
        return {"plugin": self.plugin, **self.settings}


@dataclass(frozen=True)
class TrainingConfig:
    """The `[training]` table. The manual's page on training says what each setting does."""

    seed: Annotated[int, Meta(ge=0)] = 0
    held_out: Annotated[float, Meta(gt=0, lt=1)] = 0.2
    variations: _Count = 0
    cross_fit: _Count = 0
    use_marks: bool = True
    budget: _PositiveCount = 24
    f1_thresholds: bool = False
    bootstrap_feature: str = ""
    teacher: str = ""


@dataclass(frozen=True)
class RecognizerConfig:
    """The `[recognizer]` table. The manual's page on recognition says what each setting does."""

    stream: str = PHONE_STREAM
    parts: Annotated[int, Meta(ge=1, le=100)] = 3
    formula: str = "discriminative"
    frames: bool = True
    sequence: str = ""
    margin: Annotated[float, Meta(ge=0, le=1)] = 0.0
    hidden: _PositiveCount = 200
    epochs: _PositiveCount = 8
    trials: _PositiveCount = 16

    @classmethod
    def from_table(cls, table: Mapping[str, Any], streams: list[str]) -> Self:
        """Read the `table` of a recipe that has these `streams`."""
        config = convert_table(table, cls, "recognizer setting")
        for name, choices in {"stream": streams, "formula": ["discriminative", "generative"]}.items():
            if getattr(config, name) not in choices:
                raise UsageError(format_unknown_name(name, getattr(config, name), choices))
        if (sequence := config.sequence) and (sequence not in streams or sequence in _RESERVED_STREAMS):
            raise UsageError(f"sequence must name a table such as [detectors.sequence], and cannot be {sequence!r}")
        return config


@dataclass(frozen=True)
class RecipeTables:
    """The top level of a recipe. None stands for a table that is absent."""

    feature: dict[str, Any] = field(default_factory=dict)
    features: _Tables = field(default_factory=dict)
    detectors: _Tables = field(default_factory=dict)
    scorers: _Tables = field(default_factory=dict)
    raters: _Tables | None = None
    training: dict[str, Any] = field(default_factory=dict)
    language: str | None = None
    extends: None = None  # `read_recipe_tables` has resolved it
    recognizer: dict[str, Any] = field(default_factory=dict)
    anti_phonemes: _Tables | None = None


def convert_table[Schema](table: Mapping[str, Any], schema: type[Schema], kind: str) -> Schema:
    """Validate a table.

    Args:
        table: Parsed TOML or JSON.
        schema: The dataclass that describes it.
        kind: What an error calls a key, such as "training setting".

    Returns:
        An instance of `schema`.
    """
    known = [item.name for item in fields(schema)]  # type: ignore[arg-type]
    for key in table:
        if key not in known:
            raise UsageError(format_unknown_name(kind, repr(key)[1:-1][:80], known))
    try:
        return msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        cause, _, location = str(error).replace("`object`", "a table").partition(" - at `$.")
        if (name := location.removesuffix("`")) in table:
            raise UsageError(f"{name} cannot be {table[name]!r:.80}: {cause}") from None
        raise UsageError(f"{name}: {cause}" if name else cause) from None
