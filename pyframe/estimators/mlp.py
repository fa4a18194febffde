"""Small rectifier networks: fitted by scikit-learn, saved as plain arrays, and run by NumPy alone."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypedDict

import numpy as np

from pyframe._utils.parallel import multiply_serially
from pyframe.estimators.scaling import fit_standardization

#: Small data sets get more epochs, until there are this many steps of `_BATCH_SIZE` examples.
_BATCH_SIZE, _MIN_STEP_COUNT = 256, 300
#: The learning rates of `fit_classifier`, each with its fraction of the epochs. Chosen on held-out training speakers.
_LEARNING_RATE_SCHEDULE = (0.005, 0.7), (0.0005, 0.3)
#: Added to the standard deviation of an ensemble's inputs, many of which are rare indicators.
_ENSEMBLE_STD_FLOOR = 0.05
#: Weight decay leaves unused weights subnormal, and arithmetic on those is slow.
_MIN_WEIGHT = 1e-12


class MlpEnsemble(TypedDict):
    """One or more networks whose outputs are averaged.

    Attributes:
        mean: Shape `(input_count,)`: subtracted from the inputs.
        std: Shape `(input_count,)`: what they are then divided by.
        networks: For each network, the weights `(inputs, outputs)` and the biases `(outputs,)` of each layer.
    """

    mean: np.ndarray
    std: np.ndarray
    networks: list[list[tuple[np.ndarray, np.ndarray]]]


def predict_ensemble(ensemble: MlpEnsemble, inputs: np.ndarray) -> np.ndarray:
    """Run `ensemble` on `inputs`, of shape `(n, input_count)`, on the calling thread.

    Returns:
        Shape `(n, output_count)`: the mean of a regressor's values, or of a classifier's logits.
    """
    scaled = inputs.astype(np.float32, copy=False) - ensemble["mean"]
    scaled /= ensemble["std"]
    outputs = []
    for *hidden_layers, (output_weights, output_biases) in ensemble["networks"]:
        activations = scaled
        for weights, biases in hidden_layers:
            activations = multiply_serially(activations, weights)
            activations += biases
            np.maximum(activations, 0, out=activations)
        outputs.append(multiply_serially(activations, output_weights) + output_biases)
    return outputs[0] if len(outputs) == 1 else np.mean(outputs, axis=0, dtype=np.float64)


def fit_ensemble(template: Any, inputs: np.ndarray, targets: np.ndarray, size: int, seed: int) -> MlpEnsemble:
    """Fit copies of a network that differ in their seed.

    Args:
        template: An unfitted `MLPClassifier` or `MLPRegressor` with rectified units.
        inputs: Shape `(n, input_count)`.
        targets: Shape `(n,)`.
        size: The number of copies.
        seed: That of the first copy.

    Returns:
        The input of `predict_ensemble`.
    """
    from sklearn.base import clone

    stages = ([(clone(template), {"random_state": seed + index})] for index in range(size))
    return _fit_networks(stages, inputs, targets, *fit_standardization(inputs, _ENSEMBLE_STD_FLOOR))


def fit_classifier(
    inputs: np.ndarray, labels: np.ndarray, hidden_size: int, epochs: int, seed: int, weight_decay: float = 0.2
) -> MlpEnsemble:
    """Fit one classifier with one hidden layer.

    Args:
        inputs: Shape `(n, input_count)`.
        labels: Shape `(n,)`.
        hidden_size: The number of hidden units.
        epochs: The passes over the examples.
        seed: The seed of the initial weights and of the order.
        weight_decay: scikit-learn's `alpha`.

    Returns:
        A network with a logit for each distinct label in ascending order, or with one logit for two labels.
    """
    from sklearn.neural_network import MLPClassifier

    batch_size = min(_BATCH_SIZE, len(inputs))
    epochs = max(epochs, _MIN_STEP_COUNT * batch_size // len(inputs))
    network = MLPClassifier((hidden_size,), alpha=weight_decay, batch_size=batch_size, random_state=seed)
    network.set_params(n_iter_no_change=2 * epochs, warm_start=True)
    stages = [
        (network, {"learning_rate_init": learning_rate, "max_iter": max(1, round(fraction * epochs))})
        for learning_rate, fraction in _LEARNING_RATE_SCHEDULE
    ]
    return _fit_networks([stages], inputs, labels, *fit_standardization(inputs))


@contextmanager
def propagate_interrupt() -> Iterator[None]:
    """Raise `KeyboardInterrupt` where scikit-learn's networks turn Ctrl-C into a warning and return half trained."""
    if threading.current_thread() is not threading.main_thread():  # it gets no signal, and filters are not thread-safe
        yield
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Training interrupted by user")
        try:
            yield
        except UserWarning as warning:
            if isinstance(warning.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise


def _fit_networks(
    members: Any, inputs: np.ndarray, targets: np.ndarray, mean: np.ndarray, std: np.ndarray
) -> MlpEnsemble:
    """Fit each of `members`: a list of stages, each of which is the member's estimator and parameters to set on it."""
    from sklearn.exceptions import ConvergenceWarning

    scaled, networks = ((inputs - mean) / std).astype(np.float32), []
    # The number of epochs is fixed on purpose, so a lack of convergence is no fault.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), propagate_interrupt():
        for stages in members:
            for estimator, parameters in stages:
                estimator.set_params(**parameters).fit(scaled, targets)
            weights = (np.where(np.abs(matrix) < _MIN_WEIGHT, 0, matrix) for matrix in estimator.coefs_)
            networks.append(list(zip(weights, estimator.intercepts_, strict=True)))
    return {"mean": mean.astype(np.float32), "std": std.astype(np.float32), "networks": networks}
