"""The arguments of a comparison, and the steps that every task begins with."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from pyframe._utils.cache import compute_file_checksum, digest
from pyframe._utils.errors import UsageError
from pyframe._utils.progress import log
from pyframe._utils.serialization import load_or_compute
from pyframe.comparison.leakage import check_leakage
from pyframe.language import ENGLISH, Language
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin.components import Role
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.registry import OWN_PACKAGE, Registry
from pyframe.records.utterance import Utterance
from pyframe.training.api import select_configs
from pyframe.training.model_settings import read_recipe_for_model
from pyframe.training.pipeline import add_features, select_held_out, train_model


@dataclass(frozen=True)
class ComparisonRequest:
    """The arguments of `compare`, with the corpora and the model read, and the plugins named.

    Attributes:
        train: The training recordings. For cross-validation, the whole corpus.
        test: The test recordings. For cross-validation, the whole corpus.
        index_by_id: The position of each recording in the whole test corpus, which a fold's copy keeps.
        registry: Where plugins are looked up.
        pretrained_model: The model that `model` names, if any.
        command_arguments: The corpora as they were named, and the options that no other attribute holds.
        feature_names: The argument `features`.
        detector_names: The argument `load_or_train_detectors`.
        fold_count: The argument `folds`.

    The other attributes are as in `compare`.
    """

    train: Sequence[Utterance]
    test: Sequence[Utterance]
    index_by_id: Mapping[str, int]
    registry: Registry
    pretrained_model: ModelCheckpoint | None
    command_arguments: Sequence[str]
    scorers: Sequence[str]
    raters: Sequence[str]
    scores: Mapping[str, Path]
    model: str | Path | None
    recipe: str | Path | None
    lexicon: str | Path | None
    lm: Path | None
    seed: int | None
    allow_overlap: bool
    device: str
    feature_names: Sequence[str] = ()
    detector_names: Sequence[str] = ()
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    seeds: int | Sequence[int] | None = None
    fold_count: int | None = None
    group_by: Sequence[str] = ()

    def resolve_recipe(self, default: str = "default") -> Recipe:
        """Return the checked recipe of this run, whose scorers and raters are those to compare.

        Args:
            default: The built-in recipe that is used where neither a recipe nor a model is named.
        """
        if self.pretrained_model:
            recipe = read_recipe_for_model(self.recipe, self.pretrained_model, self.registry)
        else:
            recipe = Recipe.read(self.recipe or default, self.registry)
        scorers = select_configs(self.scorers or recipe.scorers, recipe.scorers)
        raters = select_configs(self.raters, recipe.raters)
        seed = recipe.training.seed if self.seed is None else self.seed
        recipe = replace(recipe, scorers=scorers, raters=raters, training=replace(recipe.training, seed=seed))
        components = [component for component in recipe.plugin_configs if component.role in (Role.SCORER, Role.RATER)]
        return recipe.resolve_streams(components, self.registry)

    def list_seeds(self, first_seed: int) -> list[int]:
        """Return the seeds that were listed, or else as many as were requested, counting from `first_seed`."""
        if isinstance(self.seeds, Sequence):
            return list(dict.fromkeys(self.seeds))
        return list(range(first_seed, first_seed + (self.seeds or 1)))

    def check_leakage(self) -> list[str]:
        """Refuse test speakers that anything was or would be trained on. Where that is allowed, return the warnings."""
        return check_leakage(self.train, self.test, self.pretrained_model, self.allow_overlap)

    def load_or_train_detectors(self, recipe: Recipe) -> ModelCheckpoint:
        """Return the model that was named, or else the detectors of `recipe`, trained on `train` through the cache."""
        language = (
            self.pretrained_model.language if self.pretrained_model else Language.load(recipe.language or ENGLISH)
        )
        language = language.with_lexicon(self.lexicon) if self.lexicon else language
        if self.pretrained_model:
            return add_features(replace(self.pretrained_model, language=language), recipe, self.registry, self.device)
        # Without cross-fitting, some speakers are kept from the detectors, and the scorers are fitted on those.
        recipe = replace(recipe, scorers={}, raters={}, training=replace(recipe.training, cross_fit=0))

        def train_detectors() -> list[Any]:
            trained = train_model(recipe, language, self.train, self.registry, self.device)
            states = {path: np.frombuffer(state, np.uint8) for path, state in trained.component_states.items()}
            return [trained.trained_on, states, trained.packages]

        if any(utterance.command for utterance in self.train):  # a command's output has no cache key
            trained_on, states, packages = train_detectors()
        else:
            trained_on, states, packages = load_or_compute(self._compute_key(recipe, language), train_detectors)
        return ModelCheckpoint(recipe, language, trained_on, {k: v.tobytes() for k, v in states.items()}, packages)

    def select_held_out(self, checkpoint: ModelCheckpoint) -> tuple[Sequence[Utterance], list[str]]:
        """Return the part of `train` that the detectors of `checkpoint` did not train on, and any warning.

        Where there is no such part and overlap is allowed, all of `train` is returned.
        """
        try:
            return select_held_out(checkpoint, self.train), []
        except UsageError as error:
            if not self.allow_overlap:
                raise UsageError(f"{error}, or pass --allow-overlap") from None
        warning = "the scorers were fitted on speakers that the detectors were trained on"
        log.warning(warning)
        return self.train, [warning]

    def describe_run(self, recipe: Recipe, checkpoint: ModelCheckpoint) -> dict[str, Any]:
        """Describe the run of `recipe` on the detectors of `checkpoint`, for `Comparison.run`.

        The command is for the working directory of this run. `Comparison.write` adds its recipe and its output.
        """
        seeds = "".join(f"{seed}," for seed in self.seeds) if isinstance(self.seeds, Sequence) else self.seeds
        options: dict[str, Sequence[Any]] = {
            "--model": [self.model],
            "--lexicon": [self.lexicon],
            "--lm": [self.lm],
            "--scores": [f"{name}={file}" for name, file in self.scores.items()],
            "--rater": self.raters,
            "--feature": self.feature_names,
            "--detector": self.detector_names,
            "--grid": [f"{axis}={','.join(map(_format_value, values))}" for axis, values in self.grid.items()],
            "--seeds": [seeds],
            "--folds": [self.fold_count],
            "--group-by": self.group_by,
            "--plugin": self.registry.files,
            "--device": [None if self.device == "cpu" else self.device],
        }
        words = ["pyframe", "compare", *self.command_arguments, *["--allow-overlap"] * self.allow_overlap]
        for option, values in options.items():
            words += [word for value in values if value is not None for word in (option, str(value))]
        language = {"language": str(recipe.language.resolve())} if recipe.language else {}
        return {
            "pyframe": version(OWN_PACKAGE),
            "command": shlex.join(words),
            "seed": recipe.training.seed,
            "recipe": language | recipe.to_dict(),
            "model": {
                "name": self.pretrained_model and self.pretrained_model.name,
                "checksum": checkpoint.key,
                **checkpoint.trained_on,
            },
        }

    def _compute_key(self, recipe: Recipe, language: Language) -> str:
        plugin_keys = []
        for component in recipe.plugin_configs:
            plugin = recipe.create_plugin(component, self.registry, self.device)
            if component.role == Role.FEATURE:
                plugin.prepare()  # which sets its `source`
            plugin_keys.append(recipe.compute_plugin_key(component, plugin, self.registry))
        compute_checksum = cache(lambda path: path.is_file() and compute_file_checksum(path))
        corpus = [(repr(utterance), compute_checksum(utterance.audio)) for utterance in self.train]
        return digest(recipe.to_dict(), plugin_keys, language.key, corpus, self.device)


def _format_value(value: Any) -> str:
    """Write a value of a grid as inline TOML."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_format_value, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{_format_value(key)}={_format_value(item)}' for key, item in value.items())}}}"
    return tomli_w.dumps({"value": "" if value is None else value}).removeprefix("value = ").strip()
