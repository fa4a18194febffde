"""The `ocsvm` and `gmm` scorers. They keep plain arrays, so scoring does not import scikit-learn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyframe.estimators.gmm import Mixture, compute_log_densities, fit_mixture
from pyframe.estimators.kernel_sums import compute_kernel_sums
from pyframe.plugin import OneClassScorer

# The default values to search among, chosen on held-out training speakers. Posterior vectors do best with a wide kernel
# and a high `nu` or `floor`, because the examples of a learner's phone include many unclear ones.
_POSTERIOR_GRID = {"nu": (0.9,), "gamma": (0.1,), "floor": (1.0,)}
_STANDARDIZED_GRID = {"nu": (0.1, 0.03, 0.3), "gamma": (0.01, 0.001, 0.003, 0.03, 0.1), "floor": (0.1, 0.01, 1.0)}


def _get_search_values(scorer: OneClassScorer, name: str) -> Sequence[float]:
    """Return the setting `name` of `scorer` or, if that is empty, the default for its kind of vectors."""
    defaults = _POSTERIOR_GRID if scorer.vector_kind == "posteriors" else _STANDARDIZED_GRID
    return getattr(scorer, name) if len(getattr(scorer, name)) else defaults[name]


@dataclass(kw_only=True)
class SupportVectorScorer(OneClassScorer):
    """A one-class SVM for each phone (Shahin et al., 2018).

    Args:
        kernels, nu, gamma: The values to search among. The linear kernel has no `gamma`. An empty `nu` or `gamma`
            selects values that suit the kind of vectors.
        most_vectors: Half the usual number is as accurate, and keeps the support vectors near 0.5 MB.
    """

    kernels: Sequence[str] = ("rbf",)
    nu: Sequence[float] = ()
    gamma: Sequence[float] = ()
    most_vectors: int = 1000

    @property
    def has_common_scale(self) -> bool:
        return len(self.grid()) == 1

    def grid(self) -> list[dict[str, Any]]:
        gammas = _get_search_values(self, "gamma")
        return [
            {"kernel": kernel, "gamma": float(gamma), "nu": float(nu)}
            for kernel in self.kernels
            for gamma in (gammas[:1] if kernel == "linear" else gammas)
            for nu in _get_search_values(self, "nu")
        ]

    def score_grid(self, training: np.ndarray, validation: np.ndarray, grid: Sequence[dict]) -> Iterator[np.ndarray]:
        from pyframe.estimators import one_class_path

        return iter(one_class_path(training, validation, grid, threads=1))

    def fit_model(self, vectors: np.ndarray, **settings: Any) -> dict[str, Any]:
        from pyframe.estimators import OneClassSVM

        svm = OneClassSVM(**settings).fit(vectors.astype(np.float16))  # as they are saved
        total = svm.dual_coef_.sum()  # dividing by it gives every phone's decision values the same scale
        return {
            "kernel": svm.kernel,
            "gamma": svm.gamma_,
            "support": svm.support_vectors_.astype(np.float16),
            "weights": (svm.dual_coef_[0] / total).astype(np.float32),
            "offset": float(svm.offset_[0] / total),
        }

    def score_model(self, model: dict[str, Any], vectors: np.ndarray) -> np.ndarray:
        sums = compute_kernel_sums(vectors, model["support"], model["weights"], model["kernel"], model["gamma"])
        return sums - model["offset"]


@dataclass(kw_only=True)
class GaussianMixtureScorer(OneClassScorer):
    """The log density of a Gaussian mixture with diagonal covariances.

    Args:
        components: The component counts to search among.
        floor: The values to search among of what is added to every variance. A standardized column has variance 1,
            and a posterior vector has length 1. Empty selects values that suit the kind of vectors.
    """

    components: Sequence[int] = (10, 1, 2, 4, 15, 20)
    floor: Sequence[float] = ()

    @property
    def has_common_scale(self) -> bool:
        return len(_get_search_values(self, "floor")) == 1

    def grid(self) -> list[dict[str, Any]]:
        floors = _get_search_values(self, "floor")
        return [{"components": count, "floor": floor} for count in self.components for floor in floors]

    def fit_model(self, vectors: np.ndarray, **settings: Any) -> Mixture:
        return fit_mixture(vectors, settings["components"], settings["floor"], self.seed)

    def score_model(self, model: Mixture, vectors: np.ndarray) -> np.ndarray:
        return compute_log_densities([model], vectors.astype(np.float64))[:, 0]
