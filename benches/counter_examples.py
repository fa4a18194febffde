"""Counter-example generation against plain NumPy with three exact faiss searches, on real segment vectors.

It measures speed and agreement at 200,000 vectors of LibriSpeech, or with --quick at 40,000.
"""

import sys
import time

import faiss
import numpy as np
from common import build_parser, report_figure

from pyframe.audio.reading import read_audio
from pyframe.builtin.features.spectra import Mfcc
from pyframe.corpora import read_corpus
from pyframe.estimators import CounterExampleGenerator

K, TRIES, DIST, CURV = 30, 10, 1.5, 0.0


def build_segment_vectors(corpora, count):
    """79 standardised values for each of `count` segments of 30 to 130 ms. Each pass over the corpus cuts it anew."""
    rng, vectors, filled = np.random.default_rng(0), np.empty((count, 79), np.float32), 0
    utterances = read_corpus(corpora / "LibriSpeech")
    while filled < count:
        for utterance in utterances:
            frames = Mfcc(deltas=1).extract(read_audio(utterance.audio))
            sums = np.vstack([np.zeros(26), frames.cumsum(axis=0, dtype=float)])
            boundaries = rng.integers(3, 14, len(frames) // 3).cumsum()
            boundaries = boundaries[boundaries <= len(frames)][: count - filled + 1]
            lengths = np.diff(boundaries)
            part_boundaries = boundaries[:-1, None] + np.rint(lengths[:, None] * np.arange(4) / 3).astype(int)
            means = np.diff(sums[part_boundaries], axis=1) / np.diff(part_boundaries)[..., None]
            vectors[filled : filled + len(part_boundaries)] = np.column_stack([means.reshape(-1, 78), np.log(lengths)])
            filled += len(part_boundaries)
            if filled == count:
                break
    vectors -= vectors.mean(axis=0, dtype=float)
    vectors /= np.sqrt(np.einsum("ij,ij->j", vectors, vectors, dtype=float) / count)
    return vectors


def run_baseline_boundary_test(queries, neighbours, X):
    passes, centres = np.empty(len(queries), bool), np.empty_like(queries)
    for start in range(0, len(queries), 1024):
        block = slice(start, start + 1024)
        offsets = X[neighbours[block]] - queries[block, None]
        centres[block] = offsets.min(axis=1) + offsets.max(axis=1)
        passes[block] = (np.einsum("nkd,nd->nk", offsets, centres[block]) >= 0).all(axis=1)
    return passes & centres.any(axis=1), centres


def run_baseline(X):
    """The baseline: one exact search each for the neighbours, the nearest boundary points and the outer check."""
    on_boundary, centres = run_baseline_boundary_test(X, faiss.knn(X, X, K + 1)[1][:, 1:], X)
    normals = centres / np.linalg.norm(centres, axis=1, keepdims=True)
    boundary = np.flatnonzero(on_boundary)
    nearest = boundary[faiss.knn(X, X[boundary], TRIES + 1)[1]]
    nearest = np.where(on_boundary[:, None], nearest[:, 1:], nearest[:, :-1])
    Y = X[nearest[:, 0]] - DIST * normals[nearest[:, 0]]
    pending = np.arange(len(X))
    for attempt in range(TRIES):
        b = nearest[pending, attempt]
        u = X[b] - X[pending]
        u /= np.linalg.norm(u, axis=1, keepdims=True)
        denominators = DIST * CURV - np.einsum("nd,nd->n", u, normals[b])
        usable = np.flatnonzero(denominators >= 0.05)
        projected = X[b[usable]] + u[usable] * (DIST / denominators[usable, None])
        outside = run_baseline_boundary_test(projected, faiss.knn(projected, X, K)[1], X)[0]
        Y[pending[usable[outside]]] = projected[outside]
        pending = np.delete(pending, usable[outside])
    return Y


def time_call(work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, np.array([time.perf_counter() - wall, time.process_time() - cpu])


def report_speed(X, expected, baseline):
    report_figure(f"{len(X):,} vectors: plain NumPy and faiss, seconds; of CPU", "{:.1f}; {:.1f}".format(*baseline))
    for mode, target in (("default", "10"), ("exact", "2")):
        generator = CounterExampleGenerator(K, exact=mode == "exact")
        Y, first = time_call(lambda generator=generator: generator.fit(X).generate(DIST, CURV))
        _, further = time_call(lambda generator=generator: generator.generate(2.5, 0.2))
        same = np.mean(np.linalg.norm(Y - expected, axis=1) < 1e-3 * DIST)
        report_figure(f"{mode} mode: times as fast; by CPU time", "{:.1f}; {:.1f}".format(*baseline / first), target)
        report_figure(f"{mode} mode: the same points", f"{same:.1%}", "90%")
        report_figure(
            f"{mode} mode: a further pair, as a fraction of the first's CPU time", f"{further[1] / first[1]:.1%}", "10%"
        )


def report_shapes():
    """The fraction of counter-examples outside each shape, from 5,000 points spread evenly inside it."""
    outlines = {
        "disc": (2, lambda p: np.linalg.norm(p, axis=1) <= 4),
        "ring": (2, lambda p: abs(np.linalg.norm(p, axis=1) - 3) <= 1),
        "L": (2, lambda p: (abs(p).max(axis=1) <= 4) & (p.min(axis=1) <= -1)),
        "ball": (3, lambda p: np.linalg.norm(p, axis=1) <= 4),
        "cube": (3, lambda p: abs(p).max(axis=1) <= 4),
        "torus": (3, lambda p: np.hypot(np.hypot(p[:, 0], p[:, 1]) - 3, p[:, 2]) <= 1),
    }
    settings = [(1.5, 0), (1, 0), (0.4, 0), (1, 0.5), (1, 1)]
    for name, (width, inside) in outlines.items():
        X = np.random.default_rng(0).uniform(-4, 4, (60_000, width))
        generator = CounterExampleGenerator(K).fit(X[inside(X)][:5000])
        outside = min(1 - inside(generator.generate(*setting)).mean() for setting in settings)
        report_figure(f"{name}: points outside, under the worst of five settings", f"{outside:.1%}", "99%")


def report_memory(X):
    import resource

    _, seconds = time_call(lambda: CounterExampleGenerator(K).fit(X).generate(DIST, CURV))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    report_figure(
        f"{len(X):,} vectors: seconds; peak GB, with input and output", f"{seconds[0]:.0f}; {peak / 1e9:.2f}", "4 GB"
    )


if __name__ == "__main__":
    options = build_parser(__doc__)
    options.add_argument("--memory", type=int, metavar="N", help="measure only the peak memory at N vectors")
    arguments = options.parse_args()
    if arguments.memory:
        report_memory(build_segment_vectors(arguments.corpora, arguments.memory))
    else:
        X = build_segment_vectors(arguments.corpora, 40_000 if arguments.quick else 200_000)
        report_speed(X, *time_call(lambda: run_baseline(X)))
        report_shapes()
