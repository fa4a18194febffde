import contextlib
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.utils.estimator_checks import check_estimator

from pyframe import _core
from pyframe.builtin.features.spectra import Fbank
from pyframe.estimators import OneClassSVM, one_class_path

KERNELS = [
    {"kernel": "rbf"},
    {"kernel": "rbf", "gamma": 1.0},
    {"kernel": "linear"},
    {"kernel": "poly", "gamma": "auto", "coef0": 1.0},
    {"kernel": "poly", "degree": 2, "gamma": 0.05},
    {"kernel": "sigmoid", "gamma": 0.01, "coef0": -0.5},
]


def make_points(count, seed=0, width=7):
    """Two overlapping clusters, away from the origin so that the linear kernel has a boundary to find."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, width)) + rng.choice([1.0, 2.5], size=(count, 1))


def assert_same_model(actual_model, reference_model, Z):
    expected = reference_model.decision_function(Z)
    assert_allclose(actual_model.decision_function(Z), expected, atol=3e-3 + 1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize(("count", "nu", "weighted"), [(150, 0.5, False), (700, 0.3, True), (2500, 0.1, True)])
def test_agrees_with_scikit_learn(kernel, count, nu, weighted):
    X = make_points(count)
    weights = np.random.default_rng(1).choice([0, 0.5, 1, 3], count) if weighted else None
    actual_model = OneClassSVM(nu=nu, **kernel).fit(X, sample_weight=weights)
    assert_same_model(actual_model, svm.OneClassSVM(nu=nu, **kernel).fit(X, sample_weight=weights), make_points(300, 2))
    assert_array_equal(actual_model.support_vectors_, X[actual_model.support_])
    assert actual_model.dual_coef_.sum() == pytest.approx(nu * (weights.sum() if weighted else count))


@pytest.mark.parametrize(("count", "cache_size"), [(500, 200), (1500, 200), (1500, 1)])
def test_wide_vectors_agree_with_scikit_learn(count, cache_size):
    X, Z = make_points(count, width=130), make_points(100, 1, width=130)
    settings = {"nu": 0.1, "gamma": 0.015, "cache_size": cache_size}
    reference_model = svm.OneClassSVM(nu=0.1, gamma=0.015).fit(X)
    assert_same_model(OneClassSVM(**settings).fit(X), reference_model, Z)
    assert_allclose(
        one_class_path(X, Z, [{**settings, "nu": 0.02}, settings])[1], reference_model.decision_function(Z), atol=3e-3
    )


def test_verdicts_on_real_speech_match_scikit_learn(corpora):
    recordings = sorted((corpora / "LibriSpeech").rglob("*.flac"))[::100]
    frames = np.vstack([Fbank(deltas=0).extract(soundfile.read(file, dtype="float32")[0]) for file in recordings])
    X, Z = frames[:8000:2], frames[8000:]
    actual_model, reference_model = OneClassSVM(nu=0.1).fit(X), svm.OneClassSVM(nu=0.1).fit(X)
    assert np.mean(actual_model.predict(Z) == reference_model.predict(Z)) >= 0.999
    assert np.mean(actual_model.predict(X) < 0) == pytest.approx(0.1, abs=0.01)


def test_parameters_and_attributes_are_scikit_learns():
    assert OneClassSVM().get_params() == svm.OneClassSVM().get_params()
    actual_model, reference_model = (
        kind(kernel="linear", tol=1e-7).fit(make_points(60)) for kind in (OneClassSVM, svm.OneClassSVM)
    )
    names = "support_ support_vectors_ dual_coef_ coef_ intercept_ offset_ n_support_ fit_status_ shape_fit_"
    for name in names.split():
        assert_allclose(
            getattr(actual_model, name), getattr(reference_model, name), rtol=1e-4, atol=1e-3, strict=True, err_msg=name
        )
    assert not hasattr(OneClassSVM().fit(make_points(9)), "coef_")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks():
    reason = "as in scikit-learn, gamma='scale' ignores the weights, and the solution is exact only to tol"
    excused = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    check_estimator(OneClassSVM(), expected_failed_checks=excused)


def test_a_weight_counts_a_row_that_many_times():
    X, weights = make_points(80), np.arange(80) % 4
    weighted = OneClassSVM(gamma=0.1, tol=1e-10).fit(X, sample_weight=weights)
    repeated = OneClassSVM(gamma=0.1, tol=1e-10).fit(X.repeat(weights, axis=0))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-8)


@pytest.mark.parametrize("options", [{"shrinking": False}, {"cache_size": 1e-6}, {"tol": 1e-300}])
@pytest.mark.parametrize("count", [700, 2000])
def test_solver_options_keep_the_solution(options, count):
    X = make_points(count)
    assert_same_model(OneClassSVM(nu=0.2, **options).fit(X), OneClassSVM(nu=0.2).fit(X), X)


def test_precomputed_callable_and_sparse_inputs_give_the_same_model():
    X, Z = make_points(900), make_points(50, 1)
    plain = OneClassSVM(gamma=1 / 7).fit(X)
    assert_same_model(OneClassSVM(kernel=rbf_kernel).fit(X), plain, Z)
    assert_same_model(OneClassSVM(gamma="auto").fit(sparse.coo_array(X)), plain, Z)
    precomputed = OneClassSVM(kernel="precomputed").fit(rbf_kernel(X))
    assert_allclose(precomputed.decision_function(rbf_kernel(Z, X)), plain.decision_function(Z), atol=3e-3)
    with pytest.raises(ValueError, match="must be square"):
        OneClassSVM(kernel="precomputed").fit(X)
    with pytest.raises(ValueError, match="made dense"):
        OneClassSVM().fit(sparse.csr_array((10**5, 10**5)))


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e4), (np.logspace(-3, 4, 7), 1e3)])
def test_unscaled_data_agrees_with_scikit_learn(scale, shift):
    X, Z = make_points(1500) * scale + shift, make_points(200, 1) * scale + shift
    assert_same_model(OneClassSVM(nu=0.1).fit(X), svm.OneClassSVM(nu=0.1).fit(X), Z)


def test_rbf_is_translation_invariant():
    X = make_points(400)
    near, far = OneClassSVM(gamma=0.1).fit(X), OneClassSVM(gamma=0.1).fit(X + 1e9)
    assert_allclose(far.decision_function(X + 1e9), near.decision_function(X), atol=3e-3)


@pytest.mark.parametrize("nu", [1e-4, 1e-7, 1e-200])
@pytest.mark.parametrize("gamma", [1e-6, 0.1, 100.0])
def test_a_tiny_nu_encloses_the_training_points_tightly(nu, gamma):
    X = make_points(1200)
    model = OneClassSVM(nu=nu, gamma=gamma).fit(X)
    assert (model.predict(X) == 1).all()
    assert (model.predict(X + 10) == -1).all()
    exact = svm.OneClassSVM(nu=1 / len(X), gamma=gamma, tol=1e-9).fit(X)
    Z = 1.5 * make_points(300, 1)
    assert np.mean(model.predict(Z) == exact.predict(Z)) >= 0.99


def test_nu_of_one_makes_every_point_a_support_vector():
    model = OneClassSVM(nu=1).fit(X := make_points(1300))
    assert_array_equal(model.dual_coef_, 1)
    assert model.decision_function(X).max() == pytest.approx(0, abs=1e-9)


def test_max_iter_warns_and_leaves_a_feasible_model():
    with pytest.warns(ConvergenceWarning):
        model = OneClassSVM(max_iter=3).fit(make_points(2000))
    assert (model.n_iter_, model.fit_status_) == (3, 1)
    assert model.dual_coef_.sum() == pytest.approx(1000)


def make_core_settings(**changes):
    return {**OneClassSVM(gamma=0.1).get_params(), **changes}


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_scores_are_exact_and_independent_of_batch_and_threads(kernel):
    support, Z, coefficients = make_points(701), make_points(2003, 1), np.linspace(0, 1, 701)
    model = support, coefficients, kernel, 0.05, -0.3, 5
    whole = _core.svm_score(Z, *model)
    matrix = pairwise_kernels(Z, support, kernel, filter_params=True, gamma=0.05, coef0=-0.3, degree=5)
    assert_allclose(whole, matrix @ coefficients, rtol=1e-11, atol=1e-11)
    assert_array_equal(_core.svm_score(Z, *model, threads=3), whole)
    for rows in (np.s_[5:6], np.s_[3:40], np.s_[::-7], np.s_[:0]):
        assert_array_equal(_core.svm_score(Z[rows], *model), whole[rows])


def test_a_fit_is_independent_of_threads():
    one, three = (_core.svm_fit(make_points(4000), np.ones(4000), make_core_settings(), threads) for threads in (1, 3))
    assert_array_equal(one[0], three[0])
    assert one[1:] == three[1:]


@pytest.mark.parametrize(("count", "cache_size"), [(300, 200), (1500, 200), (1500, 1)])
def test_path_equals_separate_fits(count, cache_size):
    X, Z = make_points(count), make_points(101, 1)
    grid = {"kernel": ["sigmoid", "rbf", "linear"], "nu": [0.3, 1e-7, 1, 0.02], "gamma": ["scale", 1e-5, 0.01]}
    settings = [{**setting, "tol": 1e-6, "cache_size": cache_size} for setting in ParameterGrid(grid)]
    for setting, decisions in zip(settings, one_class_path(X, Z, settings), strict=True):
        expected = OneClassSVM(**setting).fit(X).decision_function(Z)
        assert_allclose(decisions, expected, atol=1e-3 * np.abs(expected).max(), err_msg=str(setting))


def test_path_edges():
    X = make_points(20)
    assert one_class_path(X, X, []).shape == (0, 20)
    assert one_class_path(X, X[:0], [{}]).shape == (1, 0)
    with pytest.raises(ValueError, match="Did you mean 'gamma'"):
        one_class_path(X, X, [{"gama": 1}])
    with pytest.raises(ValueError, match="Z has 2 columns"):
        one_class_path(X, X[:, :2], [{}])


def test_overflow_is_named():
    with pytest.raises(ValueError, match="scale the data"):
        OneClassSVM(kernel="poly", gamma=1.0, degree=400).fit(make_points(30))


def test_any_memory_layout_gives_the_same_scores():
    X = make_points(40).astype(np.float32).astype(np.float64)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    expected = _core.svm_score(X, X, np.ones(40), "rbf", 0.1)
    for same in (unaligned, np.asfortranarray(X), X.astype(">f8"), X.astype(np.float32), X.tolist()):
        assert_array_equal(_core.svm_score(same, same, np.broadcast_to(1, 40), "rbf", 0.1), expected)


ANYTHING = st.one_of(
    arrays(st.sampled_from(["f8", "f4", "i8", "?", "U1"]), array_shapes(min_dims=0, max_dims=3, min_side=0)),
    st.sampled_from([None, "text", [[1], [1, 2]], np.ones((3, 3)), np.ones(3)]),
)
NAMES = st.sampled_from(["rbf", "linear", "poly", "sigmoid", "precomputed"])
EXTREME = st.sampled_from([1e-300, 1e-7, 0.3, 1.0, 1e7, 1e300])


@given(ANYTHING, ANYTHING, ANYTHING, NAMES | st.text(max_size=2), st.floats(), st.floats(), st.integers())
def test_bad_arguments_raise_ordinary_exceptions(a, b, c, kernel, gamma, nu, degree):
    settings = make_core_settings(kernel=kernel, gamma=gamma, nu=nu, degree=degree)
    for call in (
        lambda: _core.svm_fit(a, b, settings)[0],
        lambda: _core.svm_score(a, b, c, kernel, gamma, nu, degree),
        lambda: _core.svm_path(a, b, [settings])[0],
    ):
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            assert np.isfinite(call()).all()


@given(st.integers(1, 40) | st.just(1100), NAMES, EXTREME, EXTREME, EXTREME, EXTREME, st.booleans())
def test_extreme_values_give_a_feasible_model_or_a_value_error(count, kernel, scale, weight, gamma, nu, repeats):
    X = make_points(count, width=count if kernel == "precomputed" else 2)
    X, weights, nu = scale * (X.round() if repeats else X), np.resize([weight, 1, 0], count), min(nu, 1)
    with contextlib.suppress(ValueError):
        alpha, rho, _, _ = _core.svm_fit(
            X, weights, make_core_settings(kernel=kernel, gamma=gamma, nu=nu, max_iter=20_000)
        )
        assert np.isfinite(rho)
        assert ((alpha >= 0) & (alpha <= weights * (1 + 1e-12))).all()
        assert alpha.sum() == pytest.approx(nu * weights.sum(), rel=1e-9, abs=0)


def run_python(code):
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_scoring_needs_no_scikit_learn():
    run_python(
        "import sys, pyframe.estimators; from pyframe import _core\n"
        "assert _core.svm_score([[1, 2]], [[1, 2]], [0.5], 'rbf', 1.0) == 0.5 and 'sklearn' not in sys.modules"
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_work_after_a_fork():
    run_python(
        "import os, signal, numpy as np; from pyframe import _core\n"
        "X = np.random.default_rng(0).normal(size=(2000, 9))\n"
        "score = lambda: _core.svm_score(X, X, np.ones(2000), 'rbf', 0.1, threads=2)\n"
        "before = score()\n"
        "if not os.fork(): signal.alarm(60); os._exit(int((score() != before).any()))\n"
        "assert os.wait()[1] == 0"
    )


def test_grid_search_in_worker_processes():
    search = GridSearchCV(OneClassSVM(), {"nu": [0.9, 0.05]}, scoring="accuracy", cv=2, n_jobs=2)
    assert search.fit(make_points(200), np.ones(200)).best_params_ == {"nu": 0.05}


@pytest.mark.parametrize(
    "call",
    [
        lambda X: _core.svm_fit(X, np.ones(len(X)), make_core_settings(), 2),
        lambda X: _core.svm_score(X, X, np.ones(len(X)), "rbf", 0.1),
        lambda X: _core.svm_path(X, X, [make_core_settings()]),
    ],
)
def test_keyboard_interrupt_cancels_a_long_call(call):
    X = make_points(2_000_000, width=2)
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call(X)
    finally:
        timer.cancel()
