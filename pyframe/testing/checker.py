"""The checks that every kind of plugin shares. A check is a method `check_NAME` that raises `ContractError`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from pyframe._utils.serialization import dump_state, restore_state
from pyframe.estimators.metrics import compute_auc
from pyframe.plugin.context import Context
from pyframe.plugin.registry import Registry
from pyframe.plugin.streams import StreamKind
from pyframe.testing.data import STREAM_KINDS

#: Chance is 0.5. The synthetic data is so easy that any working plugin reaches this area under the ROC curve.
MIN_AUC = 0.6
#: A search of a few settings exercises the code and stays quick. The seed is any number but the default, 0.
_BUDGET, _SEED = 3, 7


class ContractError(Exception):
    """A plugin violates its contract. The message says what to change."""


class Checker(ABC):
    """Runs the checks of one plugin.

    Args:
        create_plugin: Returns a new, unfitted plugin.
        registry: Tells the names of detectors' streams from those of features.

    Attributes:
        check_names: The printed names, in order. `shapes` is first, because the others rely on it.
        method_name: The plugin's method that gives its output.
    """

    check_names: tuple[str, ...]
    method_name: str

    def __init__(self, create_plugin: Callable[[], Any], registry: Registry) -> None:
        self._create_plugin, self._registry = create_plugin, registry

    @abstractmethod
    def make_training_data(self) -> tuple[Any, ...]:
        """Return new arguments for `fit`, or none for a kind that is not fitted."""

    @abstractmethod
    def make_input(self, seed: int = 1) -> Any:
        """Return a new argument for the plugin's method, drawn with `seed`."""

    def list_input_arrays(self, argument: Any) -> list[np.ndarray]:
        """Return the arrays of `argument` that the plugin must not change."""
        return [argument]

    def flatten_output(self, output: Any) -> np.ndarray:
        """Return a copy of the plugin's `output` as one float64 array."""
        return np.array(output, np.float64)

    @cached_property
    def extra_streams(self) -> dict[str, StreamKind]:
        """The plugin's `input_streams` beyond the default ones. Each is a feature, unless a detector has its name."""
        detector_names = {entry.name for entry in self._registry if entry.kind == "detector"}
        names = [name for name in self._create_plugin().input_streams if name not in STREAM_KINDS]
        return {name: "log_posteriors" if name in detector_names else "features" for name in names}

    def create_plugin(self, **attributes: Any) -> Any:
        """Return an unfitted plugin with the framework's attributes and these `attributes`."""
        plugin = self._create_plugin()
        vars(plugin).update(seed=_SEED, budget=_BUDGET, **attributes)
        return plugin

    def fit_plugin(self, *arguments: Any, **attributes: Any) -> Any:
        """Return a new plugin with `attributes`, fitted on `arguments` and prepared."""
        plugin = self.create_plugin(**attributes)
        require_condition(not arguments or plugin.fit(*arguments) is plugin, "fit must end with `return self`")
        plugin.prepare()
        return plugin

    @cached_property
    def fitted_plugin(self) -> Any:
        """The plugin that the checks share."""
        return self.fit_plugin(*self.make_training_data())

    def compute_output(self, argument: Any = None, plugin: Any = None) -> np.ndarray:
        """Run `plugin`, by default `fitted_plugin`, on `argument`, by default `make_input()`."""
        method = getattr(self.fitted_plugin if plugin is None else plugin, self.method_name)
        return self.flatten_output(method(self.make_input() if argument is None else argument))

    @cached_property
    def reference_output(self) -> np.ndarray:
        """The output for the default input."""
        return self.compute_output()

    def check_seed(self) -> None:
        require_condition(
            are_close(self.reference_output, self.compute_output(plugin=self.fit_plugin(*self.make_training_data()))),
            "two runs with one seed differ: draw every random number from np.random.default_rng(self.seed), "
            "pass random_state=self.seed to estimators, and call torch.manual_seed(self.seed) before building a module",
        )

    def check_batch(self) -> None:
        expected = self.compute_output()
        self.compute_output(self.make_input(seed=2))
        require_condition(
            are_close(expected, self.compute_output()),
            f"the same input gives another result after other calls: {self.method_name} must keep nothing in self, "
            "and a torch module must be in eval() mode",
        )

    def check_input(self) -> None:
        argument = self.make_input()
        self.compute_output(argument)
        actual, expected = self.list_input_arrays(argument), self.list_input_arrays(self.make_input())
        require_condition(
            all(map(np.array_equal, actual, expected, strict=True)),
            f"{self.method_name} changes its input, which other plugins share: work on a copy",
        )

    def check_saving(self) -> None:
        advice = (
            "keep all that fit learns in attributes whose names end in an underscore, and rebuild the rest in prepare"
        )
        expected, restored = self.reference_output, self.create_plugin()
        restore_state(restored, dump_state(self.fitted_plugin))
        try:
            restored.prepare()
            actual = self.compute_output(plugin=restored)
        except (AttributeError, LookupError, TypeError) as error:
            raise ContractError(f"it fails after saving and loading ({error!r}): {advice}") from error
        require_condition(are_close(expected, actual), f"it gives another result after saving and loading: {advice}")


def require_condition(condition: object, advice: str) -> None:
    """Raise `ContractError` with `advice` unless `condition` is true."""
    if not condition:
        raise ContractError(advice)


def are_close(expected: np.ndarray, actual: np.ndarray, scale: np.ndarray | None = None) -> bool:
    """Return whether two outputs differ only as a reordered float32 sum can, relative to `scale` or `expected`."""
    std = np.nan_to_num(expected if scale is None else scale, posinf=0, neginf=0).std()
    return expected.shape == actual.shape and np.allclose(expected, actual, rtol=1e-4, atol=1e-3 * std, equal_nan=True)


def compute_separation(positives: np.ndarray, negatives: np.ndarray) -> float:
    """Return the area under the ROC curve of the scores `positives` against the scores `negatives`."""
    scores = np.concatenate([positives, negatives])
    require_condition(not np.isnan(scores).any(), "its output holds NaN, which cannot be ranked")
    return compute_auc(np.arange(len(scores)) < len(positives), scores)


def list_context_arrays(context: Context) -> list[np.ndarray]:
    """Return the streams, the stress and the alignment's arrays of `context`."""
    alignment = context.alignment
    return [
        *context.streams.values(),
        context.phone,
        context.word_index,
        context.stress,
        alignment.start,
        alignment.end,
    ]
