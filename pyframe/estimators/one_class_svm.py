"""The one-class support vector machine, with scikit-learn's interface over the compiled solver."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from pyframe import _core
from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe.estimators.threads import get_native_thread_count

Floats = NDArray[np.float64]

MAX_SPARSE_CELLS = 2**28
"""Sparse input is made dense, up to this many values (2 GiB)."""

_KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
#: For each parameter, a description of its valid values and their predicate. The ranges are scikit-learn's.
_CONSTRAINTS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "kernel": (f"callable or one of {_KERNELS}", lambda x: callable(x) or (isinstance(x, str) and x in _KERNELS)),
    "degree": ("an integer in [0, 2**32)", lambda x: isinstance(x, Integral) and 0 <= int(x) < 2**32),
    "gamma": (
        "'scale', 'auto' or a number in [0, inf)",
        lambda x: x in ("scale", "auto") if isinstance(x, str) else _is_finite(x) and x >= 0,
    ),
    "coef0": ("a finite number", lambda x: _is_finite(x)),
    "tol": ("a number in (0, inf)", lambda x: _is_finite(x) and x > 0),
    "nu": ("a number in (0, 1]", lambda x: _is_finite(x) and 0 < x <= 1),
    "shrinking": ("True or False", lambda x: isinstance(x, bool | np.bool_)),
    "cache_size": ("a number in (0, inf)", lambda x: _is_finite(x) and x > 0),
    "verbose": ("a boolean or an integer >= 0", lambda x: isinstance(x, Integral | np.bool_) and int(x) >= 0),
    "max_iter": ("an integer in [-1, 2**63)", lambda x: isinstance(x, Integral) and -1 <= int(x) < 2**63),
}


class OneClassSVM(OutlierMixin, BaseEstimator):
    """Learns where normal points lie from normal points alone. A faster `sklearn.svm.OneClassSVM`.

    The method is that of Schölkopf et al., "Estimating the support of a high-dimensional distribution" (2001).
    It uses every available core, up to the limit set by `threads=`, `--jobs`, `OMP_NUM_THREADS` or
    `threadpoolctl.threadpool_limits`. No result depends on the thread count.

    Parameters
    ----------
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable, default="rbf"
        A callable takes two tables and returns their kernel matrix.
    degree : int, default=3
        The power of the "poly" kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        The kernel's factor. "scale" is 1 / (n_features * X.var()) and "auto" is 1 / n_features.
    coef0 : float, default=0.0
        The constant of the "poly" and "sigmoid" kernels.
    tol : float, default=1e-3
        The violation of optimality that may remain. It shrinks with the decision values where those are tiny.
    nu : float in (0, 1], default=0.5
        An upper bound on the fraction of training points outside the boundary, and a lower bound on the fraction
        of support vectors. As in scikit-learn, more new points are rejected when there are few rows per feature.
    shrinking : bool, default=True
        Whether the solver sets settled points aside.
    cache_size : float, default=200
        The most memory for cached kernel rows, in MB.
    verbose : bool, default=False
        Whether `fit` prints a line about the solution.
    max_iter : int, default=-1
        The most solver steps. -1 allows 10 million, or 100 a point if that is more.

    Attributes
    ----------
    support_ : int32 array of shape (n_SV,)
        The rows of X that are support vectors.
    support_vectors_ : array of shape (n_SV, n_features)
        Empty for a precomputed kernel.
    dual_coef_ : array of shape (1, n_SV)
    offset_ : float array of shape (1,)
        `decision_function` is `score_samples` minus this. `intercept_` is its negative.
    gamma_ : float
        The number that `gamma` stood for.
    coef_, n_support_, n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> model = OneClassSVM(nu=0.1, gamma=0.5).fit([[0.0], [0.4], [0.5], [0.6], [1.0]])
    >>> model.predict([[0.45], [3.0]])
    array([ 1, -1])
    """

    def __init__(
        self,
        *,
        kernel: str | Callable[[Floats, Floats], ArrayLike] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X, of shape (n_samples, n_features), and return self. `y` is ignored.

        `sample_weight` has shape (n_samples,). A weight of 2 counts a row twice, and one of 0 or less excludes it.
        """
        _check_parameters(self.get_params(deep=False))
        points = self._validate_points(X, reset=True)
        weights = _convert_sample_weight(sample_weight, len(points))
        settings = self._resolve_settings(points)
        table = self.kernel(points, points) if callable(self.kernel) else points
        alpha, rho, self.n_iter_, converged = _core.svm_fit(table, weights, settings, get_native_thread_count())

        self.support_ = np.flatnonzero(alpha).astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if self.kernel == "precomputed" else points[self.support_]
        self.dual_coef_ = alpha[None, self.support_]
        self.n_support_ = np.array([len(self.support_)], dtype=np.int32)
        self.offset_, self.intercept_ = np.array([rho]), np.array([-rho])
        self.gamma_ = settings["gamma"]
        self.fit_status_ = int(not converged)
        self.shape_fit_ = points.shape
        if self.verbose:
            print(f"{self.n_iter_} steps, {len(self.support_)} support vectors, offset {rho:g}")
        if not converged:
            _warn_unconverged()
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return the kernel sum of each row of X, (n_samples, n_features), as (n_samples,). Higher is more normal."""
        check_is_fitted(self, "dual_coef_")
        points, coefficients = self._validate_points(X, reset=False), self.dual_coef_[0]
        if callable(self.kernel):
            matrix = np.asarray(self.kernel(points, self.support_vectors_))
        elif self.kernel == "precomputed":
            matrix = points[:, self.support_]
        else:
            kernel = self.kernel, self.gamma_, self.coef0, self.degree
            return _core.svm_score(points, self.support_vectors_, coefficients, *kernel, get_native_thread_count())
        return _core.svm_score(matrix, coefficients[None], [1.0], "linear", 0.0)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return `score_samples(X) - offset_`, shape (n_samples,): positive inside the boundary, negative outside."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        """Return 1 for each row of X inside the boundary and -1 for the others, shape (n_samples,)."""
        return np.where(self.decision_function(X) > 0, 1, -1)

    @property
    def coef_(self) -> Floats:
        """The weight of each feature, of shape (1, n_features). Only the linear kernel has them."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self.dual_coef_ @ self.support_vectors_
        coef.flags.writeable = False
        return coef

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = True
        return tags

    def _validate_points(self, X: ArrayLike, *, reset: bool) -> Floats:
        return _convert_to_dense(validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64, order="C"))

    def _resolve_settings(self, points: Floats) -> dict[str, Any]:
        """The parameters as the solver takes them."""
        gamma = self.gamma
        if isinstance(gamma, str):
            total_variance = points.shape[1] * (points.var() if gamma == "scale" else 1.0)
            gamma = 1.0 / total_variance if total_variance else 1.0
        kernel = "precomputed" if callable(self.kernel) else self.kernel
        return {**self.get_params(deep=False), "kernel": kernel, "gamma": float(gamma)}


def one_class_path(
    X: ArrayLike, Z: ArrayLike, settings: Iterable[Mapping[str, Any]], *, threads: int | None = None
) -> Floats:
    """Fit X with each of `settings` and return the decision values of Z, of shape (len(settings), len(Z)).

    Row i is `OneClassSVM(**settings[i]).fit(X).decision_function(Z)`, to within the solver's tolerance. The fits
    share their distances and start from one another's solutions. `threads` defaults to what `OneClassSVM` takes.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The training points.
    Z : array-like of shape (n_targets, n_features)
        The points to score.
    settings : iterable of dict
        Keyword arguments of `OneClassSVM`, without precomputed or callable kernels.
    threads : int, default=None
        The maximum number of threads.

    Examples
    --------
    >>> grid = [{"nu": nu, "gamma": gamma} for nu in (0.1, 0.5) for gamma in (0.1, 1.0)]
    >>> one_class_path([[0.0], [0.4], [0.5], [1.0]], [[0.45], [3.0], [9.0]], grid).shape
    (4, 3)
    """
    points = _convert_to_dense(check_array(X, accept_sparse="csr", dtype=np.float64, input_name="X"))
    targets = _convert_to_dense(
        check_array(Z, accept_sparse="csr", dtype=np.float64, input_name="Z", ensure_min_samples=0)
    )
    resolved = []
    for setting in settings:
        _check_parameters(setting)
        resolved.append(OneClassSVM(**setting)._resolve_settings(points))
    threads = get_native_thread_count() if threads is None else threads
    decisions, converged = _core.svm_path(points, targets, resolved, threads)
    if not converged:
        _warn_unconverged()
    return decisions


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _check_parameters(parameters: Mapping[str, Any]) -> None:
    for name, value in parameters.items():
        if name not in _CONSTRAINTS:
            raise UsageError(format_unknown_name("parameter", name, _CONSTRAINTS))
        expected, is_valid = _CONSTRAINTS[name]
        if not is_valid(value):
            raise UsageError(f"the {name!r} parameter of OneClassSVM must be {expected}, got {value!r}")


def _convert_sample_weight(sample_weight: ArrayLike | None, sample_count: int) -> Floats:
    """Broadcast None or a scalar to `sample_count` weights. The core validates an array's shape and values."""
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
    return np.full(sample_count, weights) if weights.ndim == 0 else weights


def _convert_to_dense(table: Any) -> Floats:
    if not issparse(table):
        return table
    rows, columns = table.shape
    if rows * columns > MAX_SPARSE_CELLS:
        raise UsageError(f"sparse input is made dense, and {rows} x {columns} is over {MAX_SPARSE_CELLS} numbers")
    return table.toarray()


def _warn_unconverged() -> None:
    message = "the solver stopped at its limit of steps: raise max_iter or tol, or scale the data"
    warnings.warn(message, ConvergenceWarning, stacklevel=3)
