"""The estimators under `fork`, thread limits and Ctrl-C."""

import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits

from pyframe import _core
from pyframe._utils.parallel import limit_threads
from pyframe.estimators import CounterExampleGenerator, OneClassSVM, neighbours, threads
from pyframe.estimators.mlp import fit_classifier, fit_ensemble

POINTS = np.random.default_rng(0).normal(size=(3000, 16))

FORK_SCRIPT = """
import os, signal, faiss, numpy as np
from pyframe.estimators import CounterExampleGenerator, OneClassSVM, neighbours, threads
threads.get_thread_count = lambda: 2
points = np.random.default_rng(0).normal(size=(3000, 16))
def fit_estimators():
    neighbours.MAX_EXACT_POINT_COUNT = 1000
    results = [CounterExampleGenerator(exact=exact).fit(points).generate() for exact in (True, False)]
    return np.column_stack([*results, OneClassSVM().fit(points).score_samples(points)])
expected = fit_estimators()
faiss.knn(points, points, 1)  # starts the main thread's OpenMP pool
if not os.fork():
    signal.alarm(120)
    os._exit(int(not np.array_equal(fit_estimators(), expected)))
raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
def test_forked_child_reproduces_the_parent_results():
    subprocess.run([sys.executable, "-c", FORK_SCRIPT], check=True, env={**os.environ, "OMP_NUM_THREADS": "2"})


@pytest.mark.parametrize(("pyframe_limit", "openmp_limit", "expected"), [(1, 4, 1), (3, 4, 3), (4, 2, 2)])
def test_thread_limit_reaches_the_core_and_faiss(pyframe_limit, openmp_limit, expected, monkeypatch):
    import faiss

    thread_counts = {}

    def record_calls(owner, name, get_count):
        function = getattr(owner, name)

        def call_and_record(*arguments):
            thread_counts.setdefault(name, set()).add(get_count(arguments))
            return function(*arguments)

        monkeypatch.setattr(owner, name, call_and_record)

    names = ["rank_neighbours", "find_boundary_points", "generate_counter_examples", "svm_fit", "svm_score"]
    for name in names:
        record_calls(_core, name, lambda arguments: arguments[-1])
    record_calls(faiss.IndexFlatL2, "search", lambda _: faiss.omp_get_max_threads())
    with limit_threads(pyframe_limit), threadpool_limits(openmp_limit, user_api="openmp"):
        CounterExampleGenerator().fit(POINTS[:200]).generate()
        OneClassSVM().fit(POINTS[:200]).predict(POINTS[:200])
        assert faiss.omp_get_max_threads() == openmp_limit
    assert thread_counts == {name: {expected} for name in [*names, "search"]}


def test_counter_examples_are_independent_of_thread_count(monkeypatch):
    monkeypatch.setattr(neighbours, "has_openmp_conflict", lambda: True)
    results = []
    for thread_count in (1, 3):
        with limit_threads(thread_count), threadpool_limits(thread_count, user_api="openmp"):
            assert threads.get_native_thread_count() == thread_count
            results.append(CounterExampleGenerator().fit(POINTS).generate())
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    "fit_model",
    [
        lambda inputs, labels: fit_ensemble(MLPClassifier(), inputs, labels, 2, 0),
        lambda inputs, labels: fit_ensemble(MLPRegressor(), inputs, labels, 2, 0),
        lambda inputs, labels: fit_classifier(inputs, labels, 4, 1, 0),
    ],
)
def test_keyboard_interrupt_propagates_from_network_training(fit_model, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    for network_class in (MLPClassifier, MLPRegressor):
        monkeypatch.setattr(network_class, "_backprop", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit_model(POINTS[:300], np.arange(300) % 2)
