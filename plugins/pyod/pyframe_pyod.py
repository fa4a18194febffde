"""PyOD's outlier detectors (Zhao et al., 2019) as pyframe scorers."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from threading import Lock
from typing import Any

import numpy as np

from pyframe.plugin import EstimatorScorer, hookimpl

#: Each detector's class, what it measures, and the values to search among. ECOD and COPOD are not here, because they
#: rank a vector against the rest of its batch.
DETECTORS: dict[str, tuple[str, dict[str, list[Any]]]] = {
    "HBOS": ("A histogram for each dimension", {"n_bins": [10, 5, 20], "alpha": [0.1, 0.01]}),
    "IForest": ("An isolation forest", {"n_estimators": [50], "max_features": [1.0, 0.5]}),
    "KDE": ("A kernel density estimate", {"bandwidth": [1.0, 0.5, 2.0, 4.0]}),
    "KNN": ("The distance to the nearest correct examples", {"n_neighbors": [5, 1, 20], "method": ["mean", "largest"]}),
    "LODA": ("Histograms of random projections", {"n_bins": [10, 5, 20]}),
    "LOF": ("The local outlier factor", {"n_neighbors": [20, 5, 50, 150]}),
    "MCD": ("The Mahalanobis distance under a robust covariance", {"support_fraction": [0.9, 0.99]}),
    "PCA": ("Distances along the principal components", {"weighted": [True, False]}),
}
#: PyOD pops the process's warning filters, and fails when another thread has replaced them in the meantime.
_WARNING_FILTERS_LOCK = Lock()


@dataclass
class PyodScorer(EstimatorScorer):
    """Any PyOD detector, with a model for each phone.

    Args:
        estimator: A detector, or the name of its class, such as "KNN".
    """

    trusted_types = ("pyod.models.",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.estimator, str):  # PyOD takes seconds to import, so it is imported on first use
            self.estimator = getattr(import_module(f"pyod.models.{self.estimator.lower()}"), self.estimator)()

    def fit_model(self, vectors: np.ndarray, **settings: Any) -> Any:
        if "n_neighbors" in settings:
            settings["n_neighbors"] = max(1, min(settings["n_neighbors"], len(vectors) - 1))
        with _WARNING_FILTERS_LOCK:
            return super().fit_model(vectors, **settings)

    def score_model(self, model: Any, vectors: np.ndarray) -> np.ndarray:
        with _WARNING_FILTERS_LOCK:
            return -model.decision_function(vectors)  # in PyOD, higher is less normal


@hookimpl
def pyframe_scorers() -> dict[str, Callable[..., EstimatorScorer]]:
    scorers = {}
    for name, (summary, search) in DETECTORS.items():
        factory = scorers[f"pyod-{name.lower()}"] = PyodScorer.of(name, search=search)
        factory.__doc__ = f"{summary} (PyOD's {name})."
    return scorers
