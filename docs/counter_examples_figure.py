"""Draws counter-examples.png: the four settings of the paper's Figure 1, on a 2-D set."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pyframe.estimators import CounterExampleGenerator

points = np.random.default_rng(0).uniform(-4, 4, (3000, 2))
radius, angle = np.hypot(*points.T), np.arctan2(points[:, 1], points[:, 0])
X = points[radius < 3 + 0.9 * np.cos(3 * angle)]
generator = CounterExampleGenerator(k=30).fit(X)

figure = Figure(figsize=(10, 2.9), layout="constrained")
for axes, (dist, curv) in zip(figure.subplots(1, 4), [(1, 0), (0.4, 0), (1, 0.5), (1, 1)], strict=True):
    axes.scatter(*X.T, s=2, color="0.7", label="X")
    axes.scatter(*X[generator.boundary_].T, s=5, color="black", label="boundary points")
    axes.scatter(*generator.generate(dist, curv).T, s=2, color="tab:red", label="counter-examples")
    axes.set(title=f"dist = {dist}, curv = {curv}", xlim=(-6, 6), ylim=(-6, 6), aspect="equal", xticks=[], yticks=[])
figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False, markerscale=3)
figure.savefig(Path(__file__).with_name("counter-examples.png"), dpi=80)
