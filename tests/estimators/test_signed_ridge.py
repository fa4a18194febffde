"""Sign-constrained ridge regression."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear

from pyframe.estimators.signed_ridge import fit_signed_ridge


@pytest.mark.parametrize("seed", range(5))
def test_weights_match_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(200, 8)) @ rng.normal(size=(8, 8)) + 3
    targets, penalty = inputs @ rng.normal(size=8) + rng.normal(size=200), rng.uniform(1, 50, 8)
    model = fit_signed_ridge(inputs, targets, np.zeros(200, int), 5, [penalty])
    design = np.vstack([inputs - inputs.mean(axis=0), np.diag(np.sqrt(penalty) * inputs.std(axis=0))])
    bounds = -np.inf, np.where(np.arange(8) < 5, 0, np.inf)
    expected = lsq_linear(design, np.pad(targets - targets.mean(), (0, 8)), bounds, method="bvls").x
    np.testing.assert_allclose(model["weights"], expected, atol=5e-3)
    assert np.mean(inputs @ model["weights"] + model["intercept"]) == pytest.approx(targets.mean(), abs=1e-4)


def test_penalty_is_chosen_on_held_out_groups():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    identity = np.column_stack([np.zeros(400), rng.normal(size=(40, 30))[groups]])
    penalties = [np.full(31, 1e-2), np.full(31, 1e6)]
    unrelated = fit_signed_ridge(identity, rng.normal(size=40)[groups], groups, 1, penalties)
    related = fit_signed_ridge(identity, identity[:, 1], groups, 1, penalties)
    assert np.abs(unrelated["weights"]).max() < 0.01 and related["weights"][1] > 0.95
