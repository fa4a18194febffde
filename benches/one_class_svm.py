"""Times `pyframe.estimators.OneClassSVM` beside scikit-learn's (with a 2 GB cache) on frames of real speech.

The vectors are standardised log filterbank energies from LibriSpeech: 26 bands, or 16 stacked frames of 32 bands.
Scoring and verdicts use vectors from other recordings. Both sides use the RBF kernel and `gamma="scale"`.
"""

import time

import numpy as np
import soundfile
from common import build_parser, report_figure
from numpy.lib.stride_tricks import sliding_window_view
from sklearn import svm
from sklearn.model_selection import ParameterGrid

from pyframe.builtin.features.spectra import Fbank
from pyframe.estimators import OneClassSVM, one_class_path

#: Training vectors, numbers in a vector, nu, and the targets for fitting and scoring.
CASES = [
    (1_000, 26, 0.1, (1, 1)),
    (1_000, 512, 0.1, (1, 1)),
    (30_000, 26, 0.1, (10, 30)),
    (30_000, 26, 0.5, (10, 30)),
    (100_000, 26, 0.1, (5, 5)),
    (30_000, 512, 0.1, (5, 5)),
]
QUICK_CASES = [*CASES[:2], (10_000, 26, 0.1, (5, 5)), (5_000, 512, 0.1, (5, 5))]
HELD_OUT = 10_000


def extract_vectors(recordings, count, width):
    """`count` vectors, from every fifth frame of as many recordings as that takes."""
    bands, stack = {26: (26, 1), 512: (32, 16)}[width]
    blocks = []
    for recording in recordings:
        frames = Fbank(bands=bands, deltas=0).extract(soundfile.read(recording, dtype="float32")[0])
        blocks.append(sliding_window_view(frames, stack, axis=0)[::5].reshape(-1, width))
        if sum(map(len, blocks)) >= count:
            return np.vstack(blocks)[:count].astype(np.float64)
    raise SystemExit(f"the corpus has fewer than {count} vectors")


def build_splits(corpora, count, width):
    """Training and held-out vectors, both standardised by the former."""
    recordings = sorted((corpora / "LibriSpeech").rglob("*.flac"))
    np.random.default_rng(0).shuffle(recordings)
    X, Z = extract_vectors(recordings[200:], count, width), extract_vectors(recordings[:200], HELD_OUT, width)
    return (X - X.mean(0)) / X.std(0), (Z - X.mean(0)) / X.std(0)


def time_call(call):
    """The best of up to five runs, starting none after the first second, and the result."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def time_model(model, X, Z):
    fit, _ = time_call(lambda: model.fit(X))
    score, decisions = time_call(lambda: model.decision_function(Z))
    return {"fit": fit, "score": score, "decisions": decisions}


def report_grid_search(X, Z):
    grid = list(ParameterGrid({"nu": [0.001, 0.01, 0.03, 0.1], "gamma": [0.001, 0.003, 0.01, 0.03, 0.1]}))
    path_seconds, _ = time_call(lambda: one_class_path(X, Z, grid))
    separate_seconds, _ = time_call(lambda: [OneClassSVM(**setting).fit(X).decision_function(Z) for setting in grid])
    peer, _ = time_call(lambda: [svm.OneClassSVM(**setting).fit(X).decision_function(Z) for setting in grid])
    name = f"a search of {len(grid)} settings on {len(X):,} vectors"
    report_figure(f"{name}, against separate fits", f"{separate_seconds / path_seconds:.1f}")
    report_figure(f"{name}, against scikit-learn", f"{peer / path_seconds:.1f}")


def main():
    options = build_parser(__doc__).parse_args()
    for count, width, nu, targets in QUICK_CASES if options.quick else CASES:
        X, Z = build_splits(options.corpora, count, width)
        timings, peer = time_model(OneClassSVM(nu=nu), X, Z), time_model(svm.OneClassSVM(nu=nu, cache_size=2000), X, Z)
        name = f"{count:,} vectors of {width}, nu {nu}"
        for step, target in zip(("fit", "score"), targets, strict=True):
            report_figure(
                f"{name}: {step} ({timings[step]:.3g} s), times as fast", f"{peer[step] / timings[step]:.1f}", target
            )
        same = np.mean((timings["decisions"] > 0) == (peer["decisions"] > 0))
        report_figure(f"{name}: the same verdicts", f"{same:.2%}", "99.9%")
    X, Z = build_splits(options.corpora, 2_000, 26)
    report_grid_search(X, Z[:2_000])


if __name__ == "__main__":
    main()
