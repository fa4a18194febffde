"""Nearest neighbours: faiss proposes a shortlist, and the core ranks it by true distance.

faiss computes ‖q‖² + ‖x‖² − 2q·x in single precision, which cancels for data far from the origin. So it sees only
centred and scaled copies, and an exact search is accepted only where its rounding cannot have hidden a neighbour.
"""

import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyframe import _core
from pyframe.estimators.threads import call_faiss, get_native_thread_count

Points = NDArray[np.floating]
Neighbours = NDArray[np.int32]

#: Up to this many points, an exact search is about as fast as an index.
MAX_EXACT_POINT_COUNT = 50_000
#: An index is tuned on this many of its points, to probe the cells that hold `COVERAGE` of their true neighbours,
#: and to shortlist `RECALL` of them.
TUNING_QUERIES, COVERAGE, RECALL = 600, 0.99, 0.98
#: In this many dimensions or fewer, neighbours are too close together for four bits a coordinate to tell apart.
MAX_UNCOMPRESSED_WIDTH = 12
#: What an exact search asks faiss for beyond k: the query itself, and room for rounding.
SHORTLIST_MARGIN = 6
#: The numbers in one block's temporary arrays, and the multiplications of one call to faiss. Ctrl-C is seen between.
BLOCK_VALUES, BLOCK_WORK = 2**20, 2**34

_SETTING_LOCK = threading.Lock()
if hasattr(os, "register_at_fork"):  # A child must not inherit the lock from a thread that it does not have.
    os.register_at_fork(
        before=_SETTING_LOCK.acquire, after_in_parent=_SETTING_LOCK.release, after_in_child=_SETTING_LOCK.release
    )


def iterate_blocks(count: int, size: int) -> Iterator[slice]:
    """Yield slices that split `count` rows into blocks of `max(size, 1)`."""
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, count, size))


def sample_rows(count: int, size: int) -> NDArray[np.int32]:
    """Return a seeded sample of `min(size, count)` indices in `range(count)`, without replacement."""
    return np.random.default_rng(0).choice(count, min(size, count), replace=False).astype(np.int32)


def has_openmp_conflict() -> bool:
    """Whether torch's OpenMP runtime is loaded on macOS, where starting the one in faiss too ends the process."""
    return sys.platform == "darwin" and "torch" in sys.modules


@contextmanager
def _force_blas_search() -> Iterator[None]:
    """Have faiss multiply matrices for a small block of queries too. By default it loops, five times slower.

    The setting is global, so it is put back. faiss uses every core for one search, so the lock costs little.
    """
    import faiss

    with _SETTING_LOCK:
        before = faiss.cvar.distance_compute_blas_threshold
        faiss.cvar.distance_compute_blas_threshold = min(before, 1000)
        try:
            yield
        finally:
            faiss.cvar.distance_compute_blas_threshold = before


class NeighbourSearch:
    """Finds the `k` nearest among some rows of a table. A point at the query itself is not a neighbour.

    Parameters
    ----------
    points : C-contiguous float32 or float64 array of shape (n, d), finite. It is kept, not copied.
    members : int64 array. The rows to search among, no two of them equal.
    k : The neighbours to find.
    exact : Never use an approximate index. Otherwise one is built for over `MAX_EXACT_POINT_COUNT` members,
        and used if a sample shows that it finds the neighbours.
    """

    def __init__(self, points: Points, members: NDArray[np.int64], k: int, exact: bool) -> None:
        self.points, self.members, self.k = points, members, k
        self.exact = True
        self._shortlist = k + SHORTLIST_MARGIN
        self._index: Any = None
        if len(members) <= self._shortlist or has_openmp_conflict():
            return
        import faiss

        self._origin = np.median(points[members[sample_rows(len(members), 1000)]].astype(np.float64), axis=0)
        self._scale = max(np.max(points.max(axis=0) - self._origin), np.max(self._origin - points.min(axis=0)))
        self._index = self._add_members(faiss.IndexFlatL2(points.shape[1]))
        if not exact and len(members) > MAX_EXACT_POINT_COUNT:
            self._build_ivf_index()

    def __call__(self, queries: Points) -> Neighbours:
        """Return the rows of each query's neighbours, nearest first, shape (len(queries), k). Short lists end in -1."""
        if self._index is None:
            return self._search_exhaustively(queries)
        width = queries.shape[1]
        fraction = 1.0 if self.exact else self._index.nprobe / self._index.nlist
        size = min(
            BLOCK_VALUES // max(width, self._shortlist), BLOCK_WORK / (fraction * len(self.members) * (width + 64))
        )
        neighbours = np.empty((len(queries), self.k), np.int32)
        for block in iterate_blocks(len(queries), int(size)):
            neighbours[block] = self._search_block(queries[block])
        return neighbours

    def find_all_neighbours(self) -> Neighbours:
        """Return the neighbours of all the points. Knowing them all recovers most of what an index misses."""
        neighbours = self(self.points)
        if self.exact:
            return neighbours
        # Laid out cell by cell, a point's neighbours are near it in memory too, which saves a third of the time.
        parts = iterate_blocks(len(neighbours), BLOCK_VALUES // self.points.shape[1])
        cells = [
            call_faiss(self._index.quantizer.assign, self._scale_rows(self.points[part]), 1)[:, 0] for part in parts
        ]
        order = np.concatenate(cells).argsort(kind="stable")
        rows, indices = (np.append(table, -1).astype(np.int32) for table in (order, order.argsort()))
        neighbours = indices[neighbours[order]]
        members = indices[self.members].astype(np.int64)
        neighbours = _core.refine_neighbours(self.points[order], members, neighbours, get_native_thread_count())
        return rows[neighbours[indices[:-1]]]

    def _search_block(self, queries: Points) -> Neighbours:
        scaled = self._scale_rows(queries)
        with _force_blas_search():
            distances, indices = call_faiss(self._index.search, scaled, self._shortlist)
        neighbours = _core.rank_neighbours(
            self.points, queries, self._map_to_rows(indices), self.k, get_native_thread_count()
        )
        is_uncertain = neighbours[:, -1] < 0
        if self.exact:
            # Whatever faiss left out is at least as far as its last proposal, give or take its rounding.
            kth_neighbour = neighbours[:, -1]
            kth_offset = (self.points[kth_neighbour] - queries.astype(np.float64)) / self._scale
            kth_distance = np.linalg.norm(kth_offset, axis=1)
            lengths = 2 * np.linalg.norm(scaled.astype(np.float64), axis=1) + kth_distance
            single = np.finfo(np.float32)
            rounding = (queries.shape[1] + 4) * (single.eps * lengths**2 + single.tiny)
            is_uncertain |= distances[:, -1] - rounding <= kth_distance**2
        if is_uncertain.any():
            neighbours[is_uncertain] = self._search_exhaustively(queries[is_uncertain])
        return neighbours

    def _map_to_rows(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """Convert faiss ids to row indices of `points`, keeping -1."""
        return np.where(indices < 0, -1, self.members[indices])

    def _search_exhaustively(self, queries: Points) -> Neighbours:
        return _core.rank_neighbours(self.points, queries, self.members[None], self.k, get_native_thread_count())

    def _scale_rows(self, rows: Points) -> NDArray[np.float32]:
        """Move rows to where the points lie within ±1. The clip keeps the squares of remote queries finite."""
        return np.clip((rows - self._origin) / self._scale, -1e12, 1e12).astype(np.float32)

    def _add_members(self, index: Any) -> Any:
        size = min(BLOCK_VALUES // index.d, BLOCK_WORK // (getattr(index, "nlist", 1) * (index.d + 64)))
        for block in iterate_blocks(len(self.members), size):
            call_faiss(index.add, self._scale_rows(self.points[self.members[block]]))
        return index

    def _build_ivf_index(self) -> None:
        """Replace the exact search with an inverted-file index, if one finds a sample's true neighbours."""
        import faiss

        count, width = len(self.members), self.points.shape[1]
        queries = self.points[self.members[sample_rows(count, TUNING_QUERIES)]]
        true_neighbours = self(queries)
        # The four-bit scan pays more for opening a cell than for the points in it, so its cells are large.
        cells = math.isqrt(count) * (1 if width > MAX_UNCOMPRESSED_WIDTH else 2)
        training = self._scale_rows(self.points[self.members[sample_rows(count, 50 * cells)]])
        centroids = faiss.IndexFlatL2(width)
        clustering = faiss.Clustering(width, cells)
        clustering.niter = 8
        call_faiss(clustering.train, training, centroids)

        # Probe as many cells, nearest first, as it takes to reach nearly all the true neighbours.
        nearest_cells = call_faiss(centroids.search, self._scale_rows(queries), cells)[1]
        cell_ranks = np.argsort(nearest_cells, axis=1)
        with _force_blas_search():
            true_cells = call_faiss(
                lambda: np.array([centroids.assign(self._scale_rows(self.points[row]), 1) for row in true_neighbours])
            )
        probes = math.ceil(np.quantile(np.take_along_axis(cell_ranks, true_cells[..., 0], axis=1), COVERAGE)) + 1

        candidate_indexes: list[tuple[Any, tuple[int, ...]]] = []
        if width > MAX_UNCOMPRESSED_WIDTH:
            candidate_indexes.append((faiss.IndexIVFPQFastScan(centroids, width, cells, width, 4), (2, 3, 4, 6, 10)))
        if probes < cells / 8:  # Past that, scanning full vectors cell by cell is slower than the exact search.
            candidate_indexes.append((faiss.IndexIVFFlat(centroids, width, cells), (1,)))
        for index, shortlist_factors in candidate_indexes:
            call_faiss(index.train, training[:2000])
            index.nprobe = min(probes, cells)
            self._add_members(index)
            for shortlist in (shortlist_factor * self.k + SHORTLIST_MARGIN for shortlist_factor in shortlist_factors):
                proposed = self._map_to_rows(call_faiss(index.search, self._scale_rows(queries), shortlist)[1])
                if np.mean([np.isin(*pair) for pair in zip(true_neighbours, proposed, strict=True)]) >= RECALL:
                    self._index, self._shortlist, self.exact = index, shortlist, False
                    return
            index.reset()
