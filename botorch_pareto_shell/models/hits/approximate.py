"""Approximate nearest neighbours: each point is compared with those of the cells around its own."""

from collections.abc import Iterator
from math import isqrt

import numpy as np
import torch
from torch import Tensor

from ...support.progress import report_progress

# So many cells are searched as hold this share of the true neighbours of so many rows.
_RECALL, _TEST_ROWS = 0.95, 256
# Without structure in many dimensions, that would take as long as the exact search.
_MOST_CELLS = 512
# The cells come from so many rounds of k-means, on so many points for each.
_ROUNDS, _SAMPLED = 8, 32
# Distances held at a time.
_BLOCK = 2**20


def approximate_neighbors(X: Tensor, k: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Distances to ``k`` near others of ``P x d`` distinct points, those others, and the recall."""
    X, P = (X - X.mean(0)).detach().float().cpu(), len(X)
    shuffled = torch.from_numpy(np.random.default_rng(0).permutation(P))
    n_cells = min(4 * isqrt(P), P // 64)
    centres = _k_means(X[shuffled[: _SAMPLED * n_cells]], n_cells)
    cell_of = _cells(X, centres)
    sizes = cell_of.bincount(minlength=n_cells)
    members = cell_of.argsort(stable=True).split(sizes.tolist())

    def around(cell: int) -> Tensor:
        """All cells, from this one outwards."""
        return (centres - centres[cell]).square().sum(1).argsort(stable=True)

    tested = shuffled[-_TEST_ROWS:]
    true = _nearest(X[tested], X, k + 1)[1][:, 1:]
    places = torch.stack([around(cell).argsort() for cell in cell_of[tested].tolist()])
    needed = 1 + places.gather(1, cell_of[true]).double()
    width = min(int(needed.quantile(_RECALL, interpolation="higher")), _MOST_CELLS)

    distances, others = X.new_empty(P, k), torch.empty(P, k, dtype=torch.int32)
    for cell in sizes.nonzero()[:, 0].tolist():
        report_progress("Finding neighbours", cell, n_cells)
        rows, order = members[cell], around(cell)
        # The cells around an outlier may hold too few points.
        enough = 1 + int((sizes[order].cumsum(0) <= k).sum())
        near = torch.cat([members[other] for other in order[: max(width, enough)].tolist()])
        squares, found = _nearest(X[rows] - centres[cell], X[near] - centres[cell], k + 1)
        # In single precision a point may tie with others, so it need not come first.
        is_own = near[found] == rows[:, None]
        is_own[~is_own.any(1), -1] = True
        distances[rows] = squares[~is_own].view(-1, k).relu().sqrt()
        others[rows] = near[found[~is_own]].view(-1, k).int()
    return distances.numpy(), others.numpy(), float((needed <= width).double().mean())


def _k_means(X: Tensor, n_cells: int) -> Tensor:
    centres = X[:n_cells]
    for _ in range(_ROUNDS):
        cells = _cells(X, centres)[:, None].expand_as(X)
        centres = centres.scatter_reduce(0, cells, X, "mean", include_self=False)
    return centres


def _cells(X: Tensor, centres: Tensor) -> Tensor:
    """The nearest centre to each row. NumPy's ``argmin`` is several times as quick as torch's."""
    cells = torch.empty(len(X), dtype=torch.long)
    for at, block in _ranking_blocks(X, centres):
        cells[at] = torch.from_numpy(block.numpy().argmin(1))
    return cells


def _nearest(queries: Tensor, X: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The squared distances from each query to its ``k`` nearest rows, and those rows."""
    squares = queries.new_empty(len(queries), k)
    rows = torch.empty_like(squares, dtype=torch.long)
    for at, block in _ranking_blocks(queries, X):
        squares[at], rows[at] = block.topk(k, largest=False)
    return squares + queries.square().sum(1, True), rows


def _ranking_blocks(queries: Tensor, X: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """``|q - x|^2 - |q|^2 = |x|^2 - 2 q.x`` as one product, for some queries at a time."""
    left = torch.cat([-2 * queries, torch.ones_like(queries[:, :1])], 1)
    right, size = torch.cat([X, X.square().sum(1, True)], 1).T, max(1, _BLOCK // len(X))
    for start in range(0, len(queries), size):
        at = slice(start, start + size)
        yield at, left[at] @ right
