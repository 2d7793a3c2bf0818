"""The nearest neighbours of a pool's rows, found once."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import scipy
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

from ...support.progress import report_progress
from ...support.rows import Rows, blocks
from ..gp.tanimoto import count_roots
from ..layout import DESCRIPTOR_SPREAD, Layout, fingerprint_spans, numeric_layout, plain_columns
from .approximate import approximate_neighbors
from .beliefs import row_keys

#: An exact search takes time that grows with the square of the distinct rows, so it ends here.
MAX_POINTS = 250_000
#: Past that the search is approximate, up to so many. A graph takes about 2 kB a point.
MAX_APPROXIMATE_POINTS = 2_000_000
# The ranks at which a new tier starts. A point is alone in its own first tier.
_TIER_STARTS = np.array([1, 3, 7, 17, 51])
#: A typical rank of each tier. The last holds the neighbours that are near in one direction only.
TIER_RANKS = np.array([1.0, 1.5, 4.5, 11.5, 33.5, 100.0])
_NEIGHBORS = 50
# The mean squared distance that a block of descriptors puts between two rows. That of a number is
# about 1 / 6, and that of a fingerprint or a category up to 2.
_DESCRIPTORS_APART = 0.5
_QUERY_BLOCK, _READ_BLOCK, _RANK_BLOCK, _GROUP = 64, 2**10, 2**14, 16


class NeighborGraph:
    """Each distinct row of ``N x d`` features, as a point with its 50 nearest other points.

    Distances are Euclidean, and Tanimoto for the fingerprints in ``layout``. A block of
    descriptors counts as about three numbers, whatever its width.

    A neighbour's tier comes from the worst of three ranks: its rank for the point, the point's
    rank for it, and the rank that is typical of their distance. So a hub, which is near to many
    points that are not near to it, and the far neighbours of an isolated point count for little.

    Attributes:
        points: The point of each row. Equal rows share one, so they always score alike.
        neighbors: ``P x (k + 1)`` points, each point itself first.
        tiers: The tier of each of those.
        reach: ``P x (T P)``, with a 1 at ``(i, t P + j)`` if ``i`` is in tier ``t`` of ``j``.
        recall: The share of the true neighbours that were found. Past ``MAX_POINTS`` the search is
            approximate, and this is measured on a sample of the points.
    """

    def __init__(self, X: Rows, layout: Layout | None = None) -> None:
        self.X = X
        self._layout = numeric_layout(X.shape[-1]) if layout is None else layout
        self.has_fingerprints = bool(fingerprint_spans(self._layout))
        if not all(block.sum(-1).isfinite().all() for block in blocks(X, _READ_BLOCK)):
            raise ValueError("Expected finite features for the neighbours, got NaN or an infinity.")
        self._known: dict[bytes, int] = {}
        self.points = np.array([self._known.setdefault(k, len(self._known)) for k in row_keys(X)])
        self._first_rows = np.unique(self.points, return_index=True)[1]
        P = len(self)
        most = MAX_POINTS if self.has_fingerprints else MAX_APPROXIMATE_POINTS
        if most < P:
            raise ValueError(
                f"Expected at most {most:,} distinct rows for the neighbour model, got {P:,}. "
                "Use model='gp'."
            )
        self.recall, k = 1.0, min(_NEIGHBORS, P - 1)
        if P > MAX_POINTS:
            weighted = X[self._first_rows].mul_(X[:0].new_tensor(_weights(self._layout)))
            distances, others, self.recall = approximate_neighbors(weighted, k)
        else:
            distances, others = self._nearest(None, k)
        self.neighbors = np.c_[np.arange(P, dtype=np.int32), others.astype(np.int32, copy=False)]
        self.tiers = np.pad(_tiers(distances, self.neighbors[:, 1:]), ((0, 0), (1, 0)))
        columns = self.tiers.astype(np.int32) * P + self.neighbors[:, :1]
        edges = (self.neighbors.ravel(), columns.ravel())
        ones = np.ones(columns.size, np.int8)
        self.reach = csr_array((ones, edges), shape=(P, len(TIER_RANKS) * P))

    def __len__(self) -> int:
        return len(self._first_rows)

    def locate(self, X: Rows) -> np.ndarray:
        """The point of each of ``n x d`` rows. A row that the graph lacks takes the nearest."""
        if X is self.X:
            return self.points
        if X.shape[-1] != self.X.shape[-1]:
            raise ValueError(f"Expected {self.X.shape[-1]} features, got {X.shape[-1]}.")
        points = np.array([self._known.get(key, -1) for key in row_keys(X)], dtype=int)
        if (new := points < 0).any():
            points[new] = self._nearest(X[new].double().numpy(force=True), 1)[1][:, 0]
        return points

    def moved_by(self, point: int) -> tuple[np.ndarray, np.ndarray]:
        """The tier of ``point`` for each point that has it as a neighbour, and those points."""
        start, stop = self.reach.indptr[point : point + 2]
        return np.divmod(self.reach.indices[start:stop], len(self))

    def credit(self, tier: int, points: np.ndarray, values: np.ndarray, usual: float) -> np.ndarray:
        """For each point, the sum of a value over the points that have it in this tier.

        The ``points`` have these ``values``, and all others the ``usual`` one.
        """
        total = _product(points, values - usual, self._tier_matrices[tier])
        return total + usual * self._degrees[tier] if usual else total

    def raise_to_largest(
        self, tier: int, points: np.ndarray, values: np.ndarray, usual: float, out: np.ndarray
    ) -> None:
        """As ``credit``, but with a bound on the largest value, which is entered into ``out``."""
        if usual:
            np.maximum(out, usual * (self._degrees[tier] > 0), out=out)
        active = np.flatnonzero(values > usual)
        edges = self._tier_matrices[tier][points[active]]
        np.maximum.at(out, edges.indices, np.repeat(values[active], np.diff(edges.indptr)))

    def smoothed(self, values: np.ndarray) -> np.ndarray:
        """For each point, the means of ``P x 2`` values over the ends of a two-step random walk.

        The first value must be 0 wherever the second is.
        """
        for _ in range(2):
            points = np.flatnonzero(values[:, 1] != 0)
            values = self._step[points].T @ values[points]
        return values

    @cached_property
    def _tier_matrices(self) -> list[csr_array]:
        """For each tier, a 1 at ``(j, i)`` if ``i`` is in that tier of ``j``."""
        matrices = []
        for tier in range(len(TIER_RANKS)):
            within = self.tiers == tier
            starts = np.pad(within.sum(1).cumsum(dtype=np.int32), (1, 0))
            edges = (np.ones(starts[-1]), self.neighbors[within], starts)
            matrices.append(csr_array(edges, (len(self),) * 2))
        return matrices

    @cached_property
    def _degrees(self) -> list[np.ndarray]:
        return [np.ones(len(self)) @ matrix for matrix in self._tier_matrices]

    @cached_property
    def _step(self) -> csr_array:
        """One step of a random walk, backwards, over every fifth neighbour to keep it cheap."""
        to = self.neighbors[:, 5::5] if self.neighbors.shape[1] > 5 else self.neighbors
        starts = np.arange(len(self) + 1, dtype=np.int32) * to.shape[1]
        edges = (np.full(to.size, 1 / to.shape[1]), to.flatten(), starts)
        return csr_array(edges, (len(self),) * 2).T.tocsr()

    def _points(self) -> Iterator[np.ndarray]:
        """The features of the points, a block at a time."""
        for start in range(0, len(self), _READ_BLOCK):
            yield self.X[self._first_rows[start : start + _READ_BLOCK]].numpy(force=True)

    def _nearest(self, queries: np.ndarray | None, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances to the ``k`` nearest points, and those. By default, each point's others."""
        if k == 0:
            return np.empty((1, 0)), np.empty((1, 0), int)
        columns = plain_columns(self._layout)
        plain = np.concatenate([rows[:, columns].astype(float) for rows in self._points()])
        centre, weights = plain.mean(0), _weights(self._layout)
        plain -= centre
        plain *= weights
        own = plain if queries is None else (queries[:, columns] - centre) * weights
        if not self.has_fingerprints:
            from sklearn.neighbors import NearestNeighbors  # a third of a second to load

            report_progress("Finding neighbours")
            search = NearestNeighbors(n_neighbors=k).fit(plain)
            return search.kneighbors(None if queries is None else own)
        spans = fingerprint_spans(self._layout)
        prints = [_prints(self._points(), span) for span in spans]
        asked = prints if queries is None else [_prints([queries], span) for span in spans]
        norms = [torch.from_numpy((block * block).sum(1))[:, None] for block in prints]
        # 2 - 2 * similarity is the squared distance in the kernel's space: 2 for molecules with
        # nothing in common, as for two levels of a category. With the plain columns x and q it is
        # [x, |x|^2, 1] . [-2 q, 1, |q|^2 + 2] - 2 * similarity.
        left = np.c_[plain, (plain**2).sum(1), np.ones(len(plain))]
        right = np.c_[-2 * own, np.ones(len(own)), (own**2).sum(1) + 2 * len(spans)]
        points, targets = (torch.from_numpy(side).float() for side in (left, right))
        # Made beforehand: small results kept between the large blocks would fragment the heap.
        squared, found = np.empty((len(own), k), np.float32), np.empty((len(own), k), int)
        for start in range(0, len(own), _QUERY_BLOCK):
            report_progress("Finding neighbours", start, len(own))
            at = slice(start, start + _QUERY_BLOCK)
            squares = points @ targets[at].T
            for block, some, norm in zip(prints, asked, norms, strict=True):
                query = some[at].T.toarray("C")
                shared = torch.from_numpy(block @ query)
                union = norm + torch.from_numpy((query * query).sum(0)).clamp_min(1)
                squares.addcdiv_(shared, union.sub_(shared), value=-2)
            if queries is None:
                squares[start:].diagonal().fill_(torch.inf)
            squared[at], found[at] = _smallest(squares, k)
        # Rounded, so that equal distances tie in spite of the sums' errors.
        return np.sqrt(np.maximum(squared, 0).round(4)), found


def _weights(layout: Layout) -> np.ndarray:
    """A factor for each plain column, so that a block of descriptors counts alike at any width."""
    weights: list[float] = []
    for block in layout:
        width = block.stop - block.start
        if block.kind == "descriptors":
            weights += [(_DESCRIPTORS_APART / (2 * width)) ** 0.5 / DESCRIPTOR_SPREAD] * width
        elif block.kind != "fingerprint":
            weights += [1.0] * width
    return np.array(weights)


def _prints(rows: Iterable[np.ndarray], span: slice) -> csr_array:
    """One fingerprint of some blocks of rows, as the GP compares them: the roots of the counts."""
    return count_roots(vstack([csr_array(block[:, span], dtype=np.float32) for block in rows]))


def _smallest(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The ``k`` smallest of each column of ``P x n`` values in order, and their rows, ``n x k``.

    They lie in the ``k`` groups of rows with the smallest minima, or after the last whole group.
    """
    P, n = values.shape
    whole = P - P % _GROUP
    minima = values[:whole].view(-1, _GROUP, n).amin(1).T.contiguous()
    groups = minima.topk(min(k, whole // _GROUP), largest=False, sorted=False).indices
    rows = (groups[..., None] * _GROUP + torch.arange(_GROUP)).flatten(1)
    rows = torch.cat([rows, torch.arange(whole, P).expand(n, -1)], 1)
    best = values.T.gather(1, rows).topk(k, largest=False)
    return best.values, rows.gather(1, best.indices)


def _product(points: np.ndarray, values: np.ndarray, matrix: csr_array) -> np.ndarray:
    """A vector that has these values at these points, and is 0 elsewhere, times the matrix."""
    P = matrix.shape[0]
    # The far tiers hold most of the edges, and lift few points enough to have a value.
    if matrix.nnz > 50_000 and 8 * len(active := np.flatnonzero(values != 0)) < P:
        return values[active] @ matrix[points[active]]
    return (values if len(points) == P else np.bincount(points, values, P)) @ matrix


def _tiers(distances: np.ndarray, others: np.ndarray) -> np.ndarray:
    P, k = others.shape
    tiers = np.empty((P, k), np.int8)
    if k == 0:
        return tiers
    # Single precision makes the equal distances of a grid tie, and ties share their mean rank.
    distances = distances.astype(np.float32, copy=False)
    strips = [slice(start, start + _RANK_BLOCK) for start in range(0, P, _RANK_BLOCK)]
    ranks = np.concatenate(
        [scipy.stats.rankdata(distances[at], axis=1).astype(np.float32) for at in strips]
    )
    starts, medians = np.arange(P + 1, dtype=np.int32) * k, np.median(distances, axis=0)
    forth = csr_array((ranks.ravel(), others.ravel(), starts), (P, P))
    backwards = forth.T.tocsr()
    for at in strips:
        own = np.repeat(np.arange(len(ranks[at])), k)
        back = backwards[at][own, others[at].ravel()].reshape(-1, k)
        worst = np.maximum(ranks[at], np.where(back > 0, back, np.inf))
        typical = 1 + np.searchsorted(medians, distances[at])
        tiers[at] = np.searchsorted(_TIER_STARTS, np.maximum(worst, typical), "right")
    return tiers
