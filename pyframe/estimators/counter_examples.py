"""One-class classification by counter-examples (Gosztolya, Bánhalmi and Tóth, 2009).

The algorithm is in `rust/counter_examples/mod.rs`. This module checks the input and supplies the neighbours.
"""

import math
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import binom
from sklearn.base import BaseEstimator, OutlierMixin, clone, is_classifier
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from pyframe import _core
from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe.estimators.mlp import propagate_interrupt
from pyframe.estimators.neighbours import Neighbours, NeighbourSearch, Points, iterate_blocks, sample_rows
from pyframe.estimators.threads import get_native_thread_count

BoundaryTest = Literal["centre", "svm"]
OuterCheck = Literal["auto", "always", "never"]

#: Squared distances between larger values overflow float64, whose maximum is 1.8e308.
MAX_VALUE = 1e150
#: With `outer_check="auto"`, a set of `MIN_SAMPLED_POINT_COUNT` points or more has a twentieth of them checked first,
#: up to `MAX_SAMPLE_SIZE`. The rest go unchecked if at most `MAX_FAILURE_FRACTION` of those fail.
MIN_SAMPLED_POINT_COUNT, MAX_SAMPLE_SIZE, MAX_FAILURE_FRACTION = 10_000, 2000, 0.002
#: The coordinates of neighbours that one call into the core may go through. Ctrl-C is seen between calls.
BLOCK_WORK = 2**25
#: For fewer queries than this, building an index takes longer than searching exactly.
MIN_INDEXED_QUERY_COUNT = 5000
#: Cross-validation folds for `contamination`: scikit-learn's default.
FOLD_COUNT = 5
#: The conventional level, for the two-sided binomial test in `_select_offset`.
SIGNIFICANCE_LEVEL = 0.05


def check_shape(dist: float, curv: float) -> None:
    """Raise `UsageError` unless `dist` and `curv` can be used, so that a caller need not fit first to find out."""
    if not (isinstance(dist, Real) and 0 < dist < math.inf):
        raise UsageError(f"dist must be a finite number above 0, not {dist!r}")
    if not (isinstance(curv, Real) and 0 <= curv < math.inf):
        raise UsageError(f"curv must be a finite number, 0 or above, not {curv!r}")


class CounterExampleGenerator(BaseEstimator):
    """Make one point just outside a set for each point in it.

    `fit` finds the boundary points, and the nearest ones to each point. `generate` carries each point through one of
    them, and is cheap to call again. X is taken as it is: distances are Euclidean, in its units.

    Parameters
    ----------
    k : int, default=30
        The neighbours of the boundary test, at most 1,000. Equal rows count as one point, and a point is not its own
        neighbour. A set with k or fewer different points uses all the others.
    exact : bool, default=False
        Always search for neighbours exactly. Otherwise sets of over 50,000 points get an approximate index.
    boundary_test : {"centre", "svm"}, default="centre"
        The paper's quick test against the centre vector, or its exact test, separation by a linear SVM.
    outer_check : {"auto", "always", "never"}, default="auto"
        Whether to test that each counter-example lies outside X, and retry if it does not. "auto" leaves the test out
        only for 10,000 points or more, when 99.8% of a sample pass it.
    max_tries : int, default=10
        The boundary points to try for each point, before stepping straight out from the nearest.

    Attributes
    ----------
    boundary_ : bool array of shape (n_samples,)
        Which points are boundary points.
    normals_ : float32 array of shape (n_samples, n_features)
        The inward unit normal of each boundary point, and zeros for the other points.
    nearest_boundary_ : int32 array of shape (n_samples, max_tries)
        The rows of each point's nearest other boundary points, nearest first, then -1 if there are no more.
    k_ : int
        The number of neighbours used.
    exact_ : bool
        Whether the neighbours were found exactly.

    Examples
    --------
    >>> generator = CounterExampleGenerator(k=2).fit([[0.0], [1.0], [2.0], [3.0], [4.0]])
    >>> generator.generate(dist=1.5).ravel().tolist()
    [5.5, -1.5, -1.5, 5.5, -1.5]
    """

    def __init__(
        self,
        k: int = 30,
        *,
        exact: bool = False,
        boundary_test: BoundaryTest = "centre",
        outer_check: OuterCheck = "auto",
        max_tries: int = 10,
    ) -> None:
        self.k = k
        self.exact = exact
        self.boundary_test = boundary_test
        self.outer_check = outer_check
        self.max_tries = max_tries

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the boundary of X, of shape (n_samples, n_features). `y` is ignored. Returns self.

        X is kept, not copied: do not change it afterwards.
        """
        self._check_settings()
        self._search: NeighbourSearch | None = None
        points = validate_data(self, X, dtype=(np.float64, np.float32), order="C", ensure_min_samples=2)
        points = np.require(points, requirements="A")
        if max(float(points.max()), -float(points.min())) > MAX_VALUE:
            raise UsageError(f"X holds a value beyond the limit of ±{MAX_VALUE:g}")
        distinct = _core.find_distinct_rows(points)
        if len(distinct) < 2:
            raise UsageError("all the rows of X are equal, so it has no boundary to go beyond")

        self.k_ = min(int(self.k), len(distinct) - 1)
        tries = int(self.max_tries)
        search = NeighbourSearch(points, distinct, max(self.k_, tries), self.exact)
        neighbours = search.find_all_neighbours()
        self._svm = self.boundary_test == "svm"
        self.boundary_, self.normals_ = _core.find_boundary_points(
            points, neighbours, self.k_, self._svm, get_native_thread_count()
        )
        if not self.boundary_.any():
            raise UsageError(f"no point of X passes the boundary test with k={self.k_}: try a smaller k")

        self.nearest_boundary_ = _core.select_nearest_boundary_points(neighbours, self.boundary_, tries)
        del neighbours
        incomplete_rows = np.flatnonzero(self.nearest_boundary_[:, -1] < 0)
        self.exact_ = search.exact
        if len(incomplete_rows):
            boundary_mask = self.boundary_[distinct]
            members = distinct[boundary_mask]
            among_boundary = NeighbourSearch(
                points, members, tries, self.exact or len(incomplete_rows) < MIN_INDEXED_QUERY_COUNT
            )
            for block in iterate_blocks(len(incomplete_rows), BLOCK_WORK // points.shape[1]):
                self.nearest_boundary_[incomplete_rows[block]] = among_boundary(points[incomplete_rows[block]])
        self._points, self._search = points, search
        return self

    def generate(self, dist: float = 1.5, curv: float = 0.0) -> Points:
        """Return Y, of X's shape. Y[i] comes from X[i]. It is float32 if X is, and otherwise float64.

        With `curv` at 0, Y[i] lies `dist` beyond the tangent plane at its boundary point, in X's units. A larger `curv`
        bends that plane back around the boundary point.
        """
        check_is_fitted(self)
        self._check_settings()
        check_shape(dist, curv)
        count = len(self._points)
        check = self.outer_check != "never"
        if self.outer_check == "auto" and count >= MIN_SAMPLED_POINT_COUNT:
            rows = sample_rows(count, min(count // 20, MAX_SAMPLE_SIZE))
            check = self._generate_rows(rows, dist, curv, True)[1] > MAX_FAILURE_FRACTION * len(rows)
        return self._generate_rows(np.arange(count, dtype=np.int32), dist, curv, check)[0]

    def _generate_rows(self, rows: NDArray[np.int32], dist: float, curv: float, check: bool) -> tuple[Points, int]:
        """Return the counter-examples of `rows`, and how many of those rows failed the outer check."""
        width = self._points.shape[1]
        generated = np.empty((len(rows), width), self._points.dtype)
        work = (width + 16) * max(self.k_, 30) * (min(self.k_, width) if check and self._svm else 1)
        fitted = (self._points, self.normals_, self.nearest_boundary_, self._svm)
        search = self._find_neighbours if check else None
        failures, threads = 0, get_native_thread_count()
        for block in iterate_blocks(len(rows), BLOCK_WORK // work):
            generated[block], failed = _core.generate_counter_examples(
                *fitted, rows[block], dist, curv, search, threads
            )
            failures += failed
        return generated, failures

    def _find_neighbours(self, queries: Points) -> Neighbours:
        assert self._search is not None
        return np.ascontiguousarray(self._search(queries)[:, : self.k_])

    def _check_settings(self) -> None:
        for name, count in (("k", self.k), ("max_tries", self.max_tries)):
            if not (isinstance(count, Integral) and 1 <= count <= _core.MAX_NEIGHBOURS):
                raise UsageError(f"{name} must be a whole number from 1 to {_core.MAX_NEIGHBOURS}, not {count!r}")
        if not isinstance(self.exact, bool | np.bool_):
            raise UsageError(f"exact must be True or False, not {self.exact!r}")
        for name, choices in (("boundary_test", ("centre", "svm")), ("outer_check", ("auto", "always", "never"))):
            if getattr(self, name) not in choices:
                raise UsageError(format_unknown_name(name, str(getattr(self, name)), choices))

    def __sklearn_is_fitted__(self) -> bool:
        """A fit that failed or was interrupted leaves the generator unfitted, not half of each."""
        return getattr(self, "_search", None) is not None


class CounterExampleClassifier(OutlierMixin, BaseEstimator):
    """A one-class model: a two-class classifier trained to tell X from counter-examples generated around it.

    Parameters
    ----------
    estimator : scikit-learn classifier, default=None
        Any classifier with `decision_function` or `predict_proba`, such as `SVC()`. None is the paper's network: one
        hidden layer of 100 units, on standardised inputs.
    k, exact, boundary_test, outer_check, max_tries
        As in `CounterExampleGenerator`.
    dist, curv : float, default=1.5 and 0.0
        As in `CounterExampleGenerator.generate`. `dist` is in X's units.
    contamination : float or "auto", default=0.01
        The fraction of new examples from X's distribution that `predict` rejects, in (0, 0.5]. It is estimated by
        cross-validation, which takes five more fits. "auto" keeps the classifier's own boundary, and fits once.
    random_state : int, RandomState or None, default=0
        Seeds the paper's network. An `estimator` keeps its own seed.

    Attributes
    ----------
    estimator_ : classifier
        The fitted classifier. X is its class 1, and the counter-examples are its class 0.
    offset_ : float
        `decision_function` is `score_samples` less this.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> CounterExampleClassifier().fit(X).predict([[0, 0], [9, 9]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        k: int = 30,
        dist: float = 1.5,
        curv: float = 0.0,
        exact: bool = False,
        boundary_test: BoundaryTest = "centre",
        outer_check: OuterCheck = "auto",
        max_tries: int = 10,
        contamination: float | Literal["auto"] = 0.01,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.estimator = estimator
        self.k = k
        self.dist = dist
        self.curv = curv
        self.exact = exact
        self.boundary_test = boundary_test
        self.outer_check = outer_check
        self.max_tries = max_tries
        self.contamination = contamination
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None, *, counter_examples: ArrayLike | None = None) -> Self:
        """Learn what is normal from X, of shape (n_samples, n_features).

        `counter_examples`, of shape (n_counter_examples, n_features), replaces the generated ones, so that a sweep can
        share one fitted generator. Row i should come from X[i]. `y` is ignored. Returns self.
        """
        check_shape(self.dist, self.curv)
        fraction = self.contamination
        if fraction != "auto" and not (isinstance(fraction, Real) and 0 < fraction <= 0.5):
            raise UsageError(f"contamination must be 'auto', or above 0 and at most 0.5, not {fraction!r}")
        classifier = self._create_classifier()
        points = validate_data(self, X, dtype=(np.float64, np.float32))
        is_generated = counter_examples is None
        if is_generated:
            counter_examples = self._generate_counter_examples(points)
        negatives = check_array(counter_examples, dtype=points.dtype, input_name="counter_examples")
        if negatives.shape[1] != points.shape[1]:
            raise UsageError(f"counter_examples has {negatives.shape[1]} columns, but X has {points.shape[1]}")

        self.estimator_ = _fit_classifier(clone(classifier), points, negatives)
        self.offset_ = 0.0
        if fraction != "auto":
            held_out_scores = self._compute_held_out_scores(classifier, points, None if is_generated else negatives)
            self.offset_ = _select_offset(_compute_scores(self.estimator_, points), held_out_scores, float(fraction))
        return self

    def score_samples(self, X: ArrayLike) -> NDArray[np.float64]:
        """Score each row of X, of shape (n_samples, n_features). Higher is more normal.

        Returns shape (n_samples,): the classifier's decision value, or else its log odds.
        """
        check_is_fitted(self, "offset_")
        return _compute_scores(self.estimator_, validate_data(self, X, dtype=(np.float64, np.float32), reset=False))

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return `score_samples(X) - offset_`, shape (n_samples,). Outliers are below 0."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> NDArray[np.int_]:
        """Return 1 for each normal row of X and -1 for each outlier, shape (n_samples,)."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def _generate_counter_examples(self, points: Points) -> Points:
        generator = CounterExampleGenerator()
        generator.set_params(**{name: getattr(self, name) for name in generator.get_params()})
        return generator.fit(points).generate(self.dist, self.curv)

    def _compute_held_out_scores(
        self, classifier: Any, positives: Points, negatives: Points | None
    ) -> NDArray[np.float64]:
        """Score each positive with a clone of `classifier` fitted without its fold. Duplicate rows share a fold.

        Counter-examples reveal where the held-out positives lie, so each fold generates its own. Supplied `negatives`
        cannot be regenerated: row i is held out with row i of `positives`.
        """
        groups = np.unique(positives, axis=0, return_inverse=True)[1]
        folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % FOLD_COUNT
        scores = [np.empty(0)]
        for fold in np.unique(folds):
            is_training = folds != fold
            if negatives is not None:
                fold_negatives = negatives[np.resize(is_training, len(negatives))]
            else:
                try:
                    fold_negatives = self._generate_counter_examples(positives[is_training])
                except ValueError:  # The remaining rows are too few to have a boundary.
                    continue
            if len(fold_negatives):
                fitted = _fit_classifier(clone(classifier), positives[is_training], fold_negatives)
                scores.append(_compute_scores(fitted, positives[~is_training]))
        return np.concatenate(scores)

    def _create_classifier(self) -> Any:
        if self.estimator is None:
            from sklearn.neural_network import MLPClassifier
            from sklearn.pipeline import make_pipeline
            from sklearn.preprocessing import StandardScaler

            network = MLPClassifier(
                (100,), learning_rate_init=0.01, tol=1e-3, max_iter=1000, random_state=self.random_state
            )
            return make_pipeline(StandardScaler(), network)
        scores = hasattr(self.estimator, "decision_function") or hasattr(self.estimator, "predict_proba")
        if not (scores and is_classifier(self.estimator)):
            raise UsageError(
                f"estimator must be a classifier with decision_function or predict_proba, not {self.estimator!r}"
            )
        return clone(self.estimator)


def _fit_classifier(classifier: Any, positives: Points, negatives: Points) -> Any:
    labels = np.repeat([1, 0], [len(positives), len(negatives)])
    with propagate_interrupt():
        return classifier.fit(np.vstack([positives, negatives]), labels)


def _compute_scores(classifier: Any, points: Points) -> NDArray[np.float64]:
    # In single precision a confident classifier's probabilities all round to 0 or 1, and no longer rank.
    rows = points.astype(np.float64, copy=False)
    if hasattr(classifier, "decision_function"):
        return np.asarray(classifier.decision_function(rows), np.float64)
    probabilities = np.asarray(classifier.predict_proba(rows), np.float64)
    limits = np.finfo(np.float64)
    negative, positive = probabilities[:, 0], probabilities[:, 1]
    floored_negative, floored_positive = np.maximum(negative, limits.epsneg), np.maximum(positive, limits.tiny)
    return np.log(floored_positive) - np.log(floored_negative)


def _select_offset(
    training_scores: NDArray[np.float64], held_out_scores: NDArray[np.float64], contamination: float
) -> float:
    """Return the score below which a fraction `contamination` of new examples falls.

    By scikit-learn's convention it is the quantile of `training_scores`, or at least rejects one training point. Both
    are too high when the classifier overfits, so each applies only if `held_out_scores` are consistent with it.
    """
    min_count, max_count = binom.interval(1 - SIGNIFICANCE_LEVEL, len(held_out_scores), contamination)

    def is_consistent(offset: float) -> bool:
        return bool(min_count <= np.sum(held_out_scores < offset) <= max_count)

    training_offset = float(np.quantile(training_scores, contamination))
    if is_consistent(training_offset):
        return training_offset
    # A new score falls below the k-th of n with probability k / (n + 1), which is Weibull's plotting position.
    held_out_offset = float(np.quantile(held_out_scores, contamination, method="weibull"))
    one_outlier_offset = float(np.sort(training_scores)[:2].mean())
    return max(held_out_offset, one_outlier_offset) if is_consistent(one_outlier_offset) else held_out_offset
