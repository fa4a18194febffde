"""The one-class classifier that learns from counter-examples."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from pyframe.estimators import CounterExampleClassifier, CounterExampleGenerator


def sample_annulus(low, high, count, seed=0):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 2 * np.pi, count)
    return rng.uniform(low, high, (count, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize("estimator", [None, SVC(C=10, gamma=0.3), RandomForestClassifier(20, random_state=0)])
@pytest.mark.parametrize("contamination", [0.01, "auto"])
def test_classifier_fits_a_ring_far_from_the_origin(estimator, contamination):
    centre = np.array([500, -300])
    model = CounterExampleClassifier(estimator, k=15, dist=1, contamination=contamination)
    model.fit(sample_annulus(3, 5, 1500) + centre)
    assert (model.predict(sample_annulus(3, 5, 300, seed=1) + centre) == 1).mean() > 0.93
    assert (model.predict(sample_annulus(0, 1.5, 300) + centre) == -1).mean() > 0.95
    assert (model.predict(sample_annulus(6.5, 8, 300) + centre) == -1).mean() > 0.95


def test_given_counter_examples_replace_the_generated_ones():
    X = sample_annulus(3, 5, 300)
    supplied = CounterExampleGenerator().fit(X).generate(0.7, 0.2)
    shared = CounterExampleClassifier(SVC()).fit(X, counter_examples=supplied)
    alone = CounterExampleClassifier(SVC(), dist=0.7, curv=0.2).fit(X)
    np.testing.assert_array_equal(shared.score_samples(X), alone.score_samples(X))
    with pytest.raises(ValueError, match="1 columns"):
        shared.fit(X, counter_examples=supplied[:, :1])


@pytest.mark.parametrize("setting", [{"estimator": LinearRegression()}, {"contamination": 0.9}, {"dist": -1}, {"k": 0}])
def test_invalid_setting_names_the_parameter(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must"):
        CounterExampleClassifier(**setting).fit(sample_annulus(3, 5, 50))


def test_keyboard_interrupt_propagates_from_fit(monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPClassifier, "_backprop", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        CounterExampleClassifier().fit(sample_annulus(3, 5, 50))


@pytest.mark.parametrize("estimator", [None, SVC()])
def test_scikit_learn_conventions(estimator):
    check_estimator(CounterExampleClassifier(estimator), on_skip=None)
