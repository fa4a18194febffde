"""Gaussian mixtures as plain arrays, against scikit-learn."""

import numpy as np
from sklearn.mixture import GaussianMixture

from pyframe.estimators.gmm import compute_log_densities, fit_mixture


def test_log_densities_match_scikit_learn():
    points = np.random.default_rng(0).normal(size=(200, 3))
    actual = compute_log_densities([fit_mixture(points, size, 0.1, 0) for size in (1, 4)], points)
    settings = {"covariance_type": "diag", "reg_covar": 0.1, "tol": 0.01, "init_params": "k-means++", "random_state": 0}
    expected = [GaussianMixture(size, **settings).fit(points).score_samples(points) for size in (1, 4)]
    np.testing.assert_allclose(actual.T, expected, atol=1e-4)
