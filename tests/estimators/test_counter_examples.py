"""The generator, against a slow twin that follows the method step by step, and on shapes with a known outline."""

import doctest
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import nnls
from scipy.spatial import KDTree
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from pyframe.audio.reading import read_audio
from pyframe.builtin.features.spectra import Mfcc
from pyframe.estimators import CounterExampleGenerator, counter_examples, neighbours


def find_nearest_others(x, points, count):
    distances = ((points - x) ** 2).sum(axis=1)
    order = np.argsort(distances, kind="stable")
    return order[distances[order] > 0][:count]


def compute_reference_normal(x, points, k):
    offsets = points[find_nearest_others(x, points, k)] - x
    centre = offsets.min(axis=0) + offsets.max(axis=0)
    return centre / np.linalg.norm(centre) if centre.any() and (offsets @ centre >= 0).all() else None


def generate_reference_points(X, k, dist, curv, check=True, tries=10):
    X = np.asarray(X, float)
    points = X[np.sort(np.unique(X, axis=0, return_index=True)[1])]
    normals = [compute_reference_normal(x, points, k) for x in points]
    boundary = np.array([x for x, normal in zip(points, normals, strict=True) if normal is not None])
    normals = [normal for normal in normals if normal is not None]

    def generate_point(x):
        nearest = find_nearest_others(x, boundary, tries)
        for b in nearest:
            u = (boundary[b] - x) / np.linalg.norm(boundary[b] - x)
            denominator = dist * curv - u @ normals[b]
            if denominator >= 0.05:
                y = boundary[b] + u * dist / denominator
                if not check or compute_reference_normal(y, points, k) is not None:
                    return y
        return boundary[nearest[0]] - dist * normals[nearest[0]]

    return np.array([generate_point(x) for x in X])


def make_points(count, width, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width))


def is_in_ring(points):
    return abs(np.linalg.norm(points, axis=1) - 3) <= 1


def is_in_torus(points):
    return np.hypot(np.hypot(points[:, 0], points[:, 1]) - 3, points[:, 2]) <= 1


def is_in_box(points):
    return abs(points).max(axis=1) <= 4


def sample_region(inside, width, count):
    points = np.random.default_rng(0).uniform(-4, 4, (12 * count, width))
    return points[inside(points)][:count]


@pytest.mark.parametrize(
    ("width", "k", "dist", "curv"), [(1, 4, 1, 0), (2, 8, 0.4, 0), (3, 30, 1, 0.5), (79, 30, 1, 0)]
)
@pytest.mark.parametrize("check", ["auto", "never"])
def test_matches_the_reference_implementation(width, k, dist, curv, check):
    X = make_points(300, width)
    Y = CounterExampleGenerator(k, outer_check=check).fit(X).generate(dist, curv)
    np.testing.assert_allclose(Y, generate_reference_points(X, k, dist, curv, check != "never"), atol=1e-4)


AWKWARD = {
    "far from the origin": make_points(200, 5) + 1e9,
    "two remote clusters": np.vstack([make_points(100, 5), make_points(100, 5, seed=1) + 1e7]),
    "one wild value": np.vstack([make_points(200, 5), [1e30, 0, 0, 0, 0]]),
    "more copies than k": np.tile(make_points(40, 3), (12, 1)),
    "constant columns": np.column_stack([make_points(200, 2), np.full(200, 7.0), np.zeros(200)]),
    "fewer points than k": make_points(6, 3),
    "two points": make_points(2, 4),
    "integers with ties": np.random.default_rng(0).integers(0, 9, (200, 3)),
    "Fortran order": np.asfortranarray(make_points(100, 4)),
    "big-endian": make_points(100, 4).astype(">f8"),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_degenerate_tables_match_the_reference_implementation(name):
    Y = CounterExampleGenerator(10).fit(AWKWARD[name]).generate(1.37, 0)
    np.testing.assert_allclose(Y, generate_reference_points(AWKWARD[name], 10, 1.37, 0), rtol=1e-14, atol=1e-4)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_generation_is_scale_equivariant(scale):
    X = make_points(200, 4)
    Y = CounterExampleGenerator().fit(X * scale).generate(scale)
    np.testing.assert_allclose(Y / scale, generate_reference_points(X, 30, 1, 0), atol=1e-4)


def test_float32_stays_float32_and_the_input_is_untouched():
    X = (make_points(200, 6) + 1000).astype(np.float32)
    X.flags.writeable = False
    Y = CounterExampleGenerator().fit(X).generate()
    assert Y.dtype == np.float32
    np.testing.assert_allclose(Y, generate_reference_points(X, 30, 1.5, 0), atol=1e-3)


@pytest.mark.parametrize(("inside", "width"), [(is_in_ring, 2), (is_in_box, 2), (is_in_torus, 3), (is_in_box, 3)])
@pytest.mark.parametrize("test", ["centre", "svm"])
def test_counter_examples_lie_outside_known_shapes(inside, width, test):
    generator = CounterExampleGenerator(boundary_test=test).fit(sample_region(inside, width, 5000))
    # The SVM also accepts points that lie deeper, and bending back towards those can end inside.
    for shape in [(1.5, 0), (1, 0)] + [(1, 0.5)] * (test == "centre"):
        assert inside(generator.generate(*shape)).mean() <= 0.01


@pytest.mark.parametrize(("width", "k"), [(2, 8), (6, 20), (40, 30)])
def test_the_svm_test_agrees_with_least_distance_programming(width, k):
    X = make_points(250, width)
    generator = CounterExampleGenerator(k, boundary_test="svm").fit(X)
    for x, on_boundary, normal in zip(X, generator.boundary_, generator.normals_, strict=True):
        offsets = X[find_nearest_others(x, X, k)] - x
        directions = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
        weights, residual = nnls(np.vstack([directions.T, np.ones(k)]), np.eye(width + 1)[-1])
        assert on_boundary == (residual > 1e-7)
        if on_boundary:
            np.testing.assert_allclose(normal, weights @ directions / np.linalg.norm(weights @ directions), atol=1e-4)


def test_approximate_index_matches_exact_search_on_real_speech(corpora, monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_EXACT_POINT_COUNT", 1000)
    files = sorted((corpora / "LibriSpeech").rglob("*.flac"))[::20][:25]
    X = np.vstack([Mfcc().extract(read_audio(file))[::4] for file in files])
    X /= X.std(axis=0)
    quick, exact = (CounterExampleGenerator(exact=exact).fit(X) for exact in (False, True))
    assert exact.exact_ and not quick.exact_
    Y = quick.generate()
    assert np.isclose(Y, exact.generate(), atol=1e-4).all(axis=1).mean() >= 0.9
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(quick)).generate(), Y)


@pytest.mark.parametrize(
    "X",
    [
        make_points(5000, 2) + 1e8,
        make_points(5000, 2) @ make_points(2, 20),
        make_points(5000, 20) + 1e7 * (np.arange(5000) % 2)[:, None],
    ],
    ids=["few dimensions", "a plane in many dimensions", "remote clusters"],
)
def test_neighbours_are_exact_where_a_compressed_index_loses_recall(X, monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_EXACT_POINT_COUNT", 1000)
    actual = neighbours.NeighbourSearch(X, np.arange(len(X)), 10, exact=False).find_all_neighbours()
    assert (actual == KDTree(X).query(X, 11)[1][:, 1:]).all(axis=1).mean() > 0.95


def test_the_outer_check_is_skipped_only_where_a_sample_passes(monkeypatch):
    monkeypatch.setattr(counter_examples, "MIN_SAMPLED_POINT_COUNT", 1000)
    generator = CounterExampleGenerator().fit(sample_region(is_in_ring, 2, 4000))
    checked, unchecked = (generator.set_params(outer_check=check).generate(4.5) for check in ("always", "never"))
    assert not np.array_equal(checked, unchecked)  # 4.5 carries points across the hole and into the far side
    np.testing.assert_array_equal(generator.set_params(outer_check="auto").generate(4.5), checked)

    generator, searched = CounterExampleGenerator().fit(make_points(2000, 60)), []
    search = generator._search
    generator._search = lambda queries: searched.append(len(queries)) or search(queries)
    generator.generate(3)
    assert sum(searched) == 100


def test_generation_is_permutation_equivariant():
    X, order = make_points(500, 3), np.random.default_rng(1).permutation(500)
    Y = CounterExampleGenerator().fit(X).generate()
    np.testing.assert_array_equal(CounterExampleGenerator().fit(X[order]).generate(), Y[order])


def test_result_is_unchanged_without_faiss_when_torch_is_loaded_on_macos(monkeypatch):
    X = make_points(300, 8)
    expected = CounterExampleGenerator().fit(X).generate()
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setitem(sys.modules, "faiss", None)
    np.testing.assert_array_equal(CounterExampleGenerator().fit(X).generate(), expected)


def test_importing_loads_neither_faiss_nor_torch():
    code = "import sys, pyframe.estimators.counter_examples; sys.exit('faiss' in sys.modules or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("X", "settings", "message"),
    [
        ([[0, 1], [np.nan, 2]], {}, "NaN"),
        ([[0, 1], [1e200, 2]], {}, "limit"),
        (np.ones((50, 3)), {}, "are equal"),
        ([[1, 2]], {}, "1 sample"),
        (make_points(9, 2), {"k": 0}, "k must"),
        (make_points(9, 2), {"k": 2.5}, "k must"),
        (make_points(9, 2), {"max_tries": 10**9}, "1 to 1000"),
        (make_points(9, 2), {"boundary_test": "center"}, "Did you mean 'centre'"),
    ],
)
def test_invalid_fit_input_names_the_cause(X, settings, message):
    generator = CounterExampleGenerator(**settings)
    with pytest.raises(ValueError, match=message):
        generator.fit(X)
    with pytest.raises(NotFittedError):
        generator.generate()


@pytest.mark.parametrize(("dist", "curv"), [(0, 0), (np.nan, 0), ("1", 0), (1, -1), (1, np.inf), (1e39, 0)])
def test_invalid_dist_or_curv_names_the_parameter(dist, curv):
    with pytest.raises(ValueError, match=r"dist|curv"):
        CounterExampleGenerator().fit(make_points(40, 2).astype(np.float32)).generate(dist, curv)


@given(
    arrays(float, st.tuples(st.integers(2, 60), st.integers(1, 4)), elements=st.floats(-1e100, 1e100)),
    st.integers(1, 12),
    st.sampled_from(["centre", "svm"]),
)
def test_any_table_gives_finite_points_or_a_clear_error(X, k, test):
    try:
        Y = CounterExampleGenerator(k, boundary_test=test).fit(X).generate()
    except ValueError as error:
        assert "boundary" in str(error)
    else:
        assert Y.shape == X.shape and np.isfinite(Y).all()


def test_scikit_learn_conventions():
    check_estimator(CounterExampleGenerator(), on_skip=None)


def test_docstring_examples():
    failed, attempted = doctest.testmod(counter_examples)
    assert attempted and not failed
