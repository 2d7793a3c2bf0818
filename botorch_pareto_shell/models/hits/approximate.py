"""Approximate nearest neighbours, from a Faiss index that is searched as widely as it needs."""

from math import isqrt

import numpy as np

from ...progress import report_progress

# The search widens until it finds this share of the true neighbours of so many rows.
_RECALL, _TEST_ROWS = 0.9, 256
# Without structure in many dimensions, that would take as long as the exact search.
_MOST_CELLS = 64
_QUERY_BLOCK = 2**15


def approximate_neighbors(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Distances to ``k`` near others of ``P x d`` distinct points, those others, and the recall.

    The points are split into cells by k-means, and each is compared with its nearest cells only.
    """
    import faiss

    points = np.ascontiguousarray(points, np.float32)
    (P, d), n_cells = points.shape, min(2 * isqrt(len(points)), len(points) // 64)
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(d), d, n_cells)
    index.cp.max_points_per_centroid = 64
    index.train(points)
    index.add(points)

    tested = points[np.random.default_rng(0).choice(P, min(P, _TEST_ROWS), replace=False)]
    index.nprobe = n_cells
    true = index.search(tested, k + 1)[1]
    for index.nprobe in (2**power for power in range(_MOST_CELLS.bit_length())):
        shared = index.search(tested, k + 1)[1][:, :, None] == true[:, None]
        if (recall := (shared.sum() / len(tested) - 1) / k) >= _RECALL:
            break

    usual = index.nprobe
    distances, others = np.empty((P, k), np.float32), np.empty((P, k), np.int32)
    for start in range(0, P, _QUERY_BLOCK):
        report_progress("Finding neighbours", start, P)
        rows, index.nprobe = np.arange(start, min(P, start + _QUERY_BLOCK)), usual
        while len(rows):
            squares, found = index.search(points[rows], k + 1)
            # In single precision a point may tie with others, so it need not come first.
            is_own = found == rows[:, None]
            is_own[~is_own.any(1), -1] = True
            distances[rows] = np.sqrt(squares[~is_own]).reshape(-1, k)
            others[rows] = found[~is_own].reshape(-1, k)
            # The cells around an outlier may hold too few points.
            rows, index.nprobe = rows[found[:, -1] < 0], 4 * index.nprobe
    return distances, others, float(recall)
