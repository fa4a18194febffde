"""Cosine similarity to class prototypes, in a projection that is whitened within the classes.

The projection is a regularized linear discriminant analysis that keeps more directions than there are classes. The
further directions hold the variation within a class, which is where an example of no class differs.
"""

import numpy as np

from pyframe._utils.parallel import multiply_serially
from pyframe._utils.spans import group_indices
from pyframe.estimators.scaling import fit_standardization

#: The assignments of spherical k-means hardly change after this many iterations.
_ITERATION_COUNT = 8
#: With this many vectors in a product, `multiply_serially` gets blocks of several rows, which are matrix products.
_CHUNK_SIZE = 32


def fit_projection(
    vectors: np.ndarray, labels: np.ndarray, dimension_count: int, shrinkage: float
) -> tuple[np.ndarray, np.ndarray]:
    """Whiten `vectors` by their covariance within the classes, then keep the principal components.

    Args:
        vectors: Shape `(n, width)`.
        labels: Shape `(n,)`: the class of each.
        dimension_count: The maximum number of components.
        shrinkage: This multiple of the mean variance within the classes is added to each variance before whitening.

    Returns:
        The origin, shape `(width,)`, which is the mean of the class means, and the projection, shape
        `(min(dimension_count, width), width)`, whose largest magnitude is 1.
    """
    mean, std = fit_standardization(vectors)
    standardized = (vectors - mean) / std
    class_index = np.unique(labels, return_inverse=True)[1]
    class_means = np.array([standardized[indices].mean(axis=0) for indices in group_indices(class_index)])
    origin = class_means.mean(axis=0)
    residuals, offsets = standardized - class_means[class_index], class_means - origin
    within = (residuals.T @ residuals).astype(np.float64) / len(residuals)
    total = within + offsets.T @ offsets / len(offsets)
    variances, axes = np.linalg.eigh(within)
    whitening = axes / np.sqrt(variances.clip(0) + shrinkage * variances.mean() + 1e-6)
    components = np.linalg.eigh(whitening.T @ total @ whitening)[1][:, ::-1][:, :dimension_count]
    projection = (whitening @ components).T / std
    return (mean + std * origin).astype(np.float32), (projection / np.abs(projection).max()).astype(np.float32)


def project_to_sphere(vectors: np.ndarray, origin: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """Apply the `origin` and `projection` of `fit_projection` to `vectors`, of shape `(n, width)`.

    Returns:
        Shape `(n, len(projection))`: rows of unit length.
    """
    return _normalize_rows(_compute_dot_products(vectors - origin, projection))


def fit_prototypes(directions: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Cluster unit vectors by spherical k-means.

    Args:
        directions: Shape `(n, width)`, with n above 0.
        count: The maximum number of clusters.
        rng: Draws the initial centres.

    Returns:
        Shape `(at most count, width)`: the centres, of unit length.
    """
    centres = directions[rng.permutation(len(directions))[:count]]
    for _ in range(_ITERATION_COUNT):
        assignments = (directions @ centres.T).argmax(axis=1)
        membership = assignments == np.unique(assignments)[:, None]
        centres = _normalize_rows(membership.astype(directions.dtype) @ directions)
    return centres


def compute_soft_similarities(
    directions: np.ndarray, prototypes: np.ndarray, counts: np.ndarray, temperature: float
) -> np.ndarray:
    """Compute `temperature * log(sum(exp(cosine / temperature)))` over each class's prototypes: a smooth maximum.

    Args:
        directions: Unit vectors, shape `(n, width)`.
        prototypes: Unit vectors, shape `(counts.sum(), width)`, one class after another.
        counts: The number of prototypes of each class, each above 0.
        temperature: At least 0.025, so that the exponentials are normal float32 numbers.

    Returns:
        Shape `(n, len(counts))`.
    """
    kernel = np.exp(_compute_dot_products(directions / temperature, prototypes))
    offsets = np.cumsum(counts) - counts
    kernel_sums = np.add.reduceat(kernel, offsets, axis=1)
    return temperature * np.log(kernel_sums)


def _compute_dot_products(vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `vectors @ rows.T`, computed on the calling thread."""
    products = np.empty((len(vectors), len(rows)), np.float32)
    for start in range(0, len(vectors), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        products[chunk] = multiply_serially(rows, vectors[chunk].T).T
    return products


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.maximum(norms, 1e-20)
