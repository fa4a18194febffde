"""`contamination` and `nu` against the fraction of new examples that an estimator rejects."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.neighbors import KNeighborsClassifier

from pyframe.estimators import CounterExampleClassifier, CounterExampleGenerator, OneClassSVM, one_class_path


def make_splits(sample_count, dimension_count, seed=0):
    points = np.random.default_rng(seed).normal(size=(sample_count + 4000, dimension_count))
    return points[:sample_count], points[sample_count:]


def compute_rejected_fraction(model, points):
    return np.mean(model.predict(points) == -1)


@pytest.mark.parametrize(
    ("sample_count", "dimension_count", "contamination"),
    [(500, 2, 0.01), (1000, 10, 0.01), (500, 30, 0.01), (200, 10, 0.1), (300, 60, 0.1)],
)
def test_contamination_is_the_rejected_fraction_of_new_examples(sample_count, dimension_count, contamination):
    train_split, test_split = make_splits(sample_count, dimension_count)
    model = CounterExampleClassifier(contamination=contamination).fit(train_split)
    standard_error = np.sqrt(contamination * (1 - contamination) / sample_count)
    assert compute_rejected_fraction(model, test_split) == pytest.approx(contamination, abs=3 * standard_error)
    assert compute_rejected_fraction(model, test_split) > 0


@pytest.mark.parametrize("estimator", [svm.SVC(C=100), KNeighborsClassifier(15, weights="distance")])
def test_contamination_holds_for_an_overfitting_classifier_with_supplied_counter_examples(estimator):
    train_split, test_split = make_splits(600, 10)
    counter_examples = CounterExampleGenerator().fit(train_split).generate()[::-1][:500]
    model = CounterExampleClassifier(estimator, contamination=0.1).fit(train_split, counter_examples=counter_examples)
    assert compute_rejected_fraction(model, test_split) == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize(("sample_count", "dimension_count"), [(50, 2), (300, 30), (1500, 10), (200, 100)])
@pytest.mark.parametrize("nu", [0.001, 0.01, 0.1, 0.5])
@pytest.mark.parametrize(("tol", "max_error"), [(1e-7, 0.002), (1e-3, 0.025)])
def test_nu_rejects_the_same_fraction_as_scikit_learn(sample_count, dimension_count, nu, tol, max_error):
    train_split, test_split = make_splits(sample_count, dimension_count)
    # Where the decision function is flat, either solver's default tolerance moves the fraction by a point or two.
    expected = compute_rejected_fraction(svm.OneClassSVM(nu=nu, tol=1e-7).fit(train_split), test_split)
    model = OneClassSVM(nu=nu, tol=tol).fit(train_split)
    assert compute_rejected_fraction(model, test_split) == pytest.approx(expected, abs=max_error)
    decisions = one_class_path(train_split, test_split, [{"nu": nu, "tol": tol}])
    assert np.mean(decisions <= 0) == pytest.approx(expected, abs=max_error)
