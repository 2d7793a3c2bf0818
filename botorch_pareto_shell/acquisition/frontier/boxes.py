"""The region that a front does not dominate, as disjoint boxes whose edges are its coordinates.

The boxes come from the front's local bounds (Lacour, Klamroth and Fonseca, 2017), as in BoTorch's
``FastNondominatedPartitioning``. Working on ranks makes that about 100 times faster, leaves no
ties to treat, and yields indices into one table of probabilities.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

#: Past this many boxes, which takes five or more objectives, sampling is cheaper.
MAX_BOXES = 10_000


class Staircase(NamedTuple):
    """A front of ``P`` points in ``M`` objectives, and the ``K`` boxes beyond it."""

    edges: Tensor  # M x (P + 2): each objective's sorted values, between -inf and inf
    points: Tensor  # M x P: the front, as indices into the edges
    boxes: Tensor | None  # 2 x M x K: lower and upper corners as indices; None past MAX_BOXES
    # Where the boxes were found point by point: the front, and its local bounds in values.
    bounds: tuple[np.ndarray, np.ndarray] | None = None


def staircase(front: Tensor, earlier: Staircase | None = None) -> Staircase:
    """Split the region not dominated by ``P x M`` distinct, mutually non-dominated points.

    If the front has grown from an ``earlier`` one, only its new points take time.
    """
    values, order = front.T.sort(stable=True)
    far = values.new_full((len(values), 1), torch.inf)
    edges = torch.cat([-far, values, far], -1)
    points, (P, M) = order.argsort() + 1, front.shape
    bounds = None
    if M in (2, 3):
        if (M - 1) * P + 1 > MAX_BOXES:
            return Staircase(edges, points, None)
        corners = _corners(_on_a_grid(points.T.numpy(force=True)), P + 1)
    else:
        now, table = front.numpy(force=True), edges.numpy(force=True)
        if (defining := _local_bounds(now, table, points, earlier)) is None:
            return Staircase(edges, points, None)
        sides = zip(table, _corners(defining, np.inf).swapaxes(0, 1), strict=True)
        corners = np.stack([row.searchsorted(ends) for row, ends in sides], 1)
        bounds = now, defining
    boxes = torch.as_tensor(corners, dtype=torch.long, device=front.device)
    has_volume = (edges.gather(1, boxes[0]) < edges.gather(1, boxes[1])).all(0)
    return Staircase(edges, points, boxes[..., has_volume], bounds)


def _local_bounds(
    front: np.ndarray, edges: np.ndarray, ranks: Tensor, earlier: Staircase | None
) -> np.ndarray | None:
    """``_point_by_point`` in values: from the earlier local bounds, if the front has only grown."""
    P, M = front.shape
    if earlier is not None and earlier.bounds is not None:
        before, defining = earlier.bounds
        new, gone = _missing(front, before), _missing(before, front)
        if (gone[:, None] <= new).all(-1).any(-1).all():
            return _point_by_point(defining, new, np.inf)
    none = np.where(np.eye(M, dtype=bool), 0, P + 1).astype(np.int32)[None]
    found = _point_by_point(none, ranks.T.numpy(force=True)[::-1], P + 1)
    return None if found is None else edges[np.arange(M), found]


def _missing(points: np.ndarray, among: np.ndarray) -> np.ndarray:
    there = set(map(bytes, among))
    return points[np.array([bytes(point) not in there for point in points], dtype=bool)]


def _corners(defining: np.ndarray, top: float) -> np.ndarray:
    """The ``2 x M x K`` corners of the boxes, one for each local bound."""
    upper = np.where(np.tri(defining.shape[-1], dtype=bool), top, defining).min(1)
    return np.stack([defining.diagonal(axis1=1, axis2=2).T, upper.T])


def _on_a_grid(ranks: np.ndarray) -> np.ndarray:
    """As ``_point_by_point``, with no loop over the points, but with ``P^(M - 1)`` cells.

    Of the point that fixes a bound's last coordinate, only that coordinate is filled in.
    """
    P, M = ranks.shape
    # The highest last coordinate among the points that lie beyond each cell in all the others.
    height = np.zeros((P + 1,) * (M - 1), np.int16)
    height[tuple(ranks.T[:-1] - 1)] = ranks[:, -1]
    for axis in range(M - 1):
        height = np.flip(np.maximum.accumulate(np.flip(height, axis), axis), axis)
    falls = [np.diff(height, axis=axis, prepend=np.int16(P + 1)) < 0 for axis in range(M - 1)]
    cells = np.nonzero(np.logical_and.reduce(falls))
    defining = np.full((len(cells[0]), M, M), P + 1)
    for axis, rank in enumerate(cells):
        by_rank = np.vstack(
            [np.where(np.arange(M) == axis, 0, P + 1), ranks[ranks[:, axis].argsort()]]
        )
        defining[:, axis] = by_rank[rank]
    defining[:, -1, -1] = height[cells]
    return defining


def _point_by_point(defining: np.ndarray, points: np.ndarray, top: float) -> np.ndarray | None:
    """``K x M x M``: entry ``[k, j]`` is the point that fixes coordinate j of local bound k.

    The points join those that are ``defining`` already. Of equal coordinates the later is higher.
    """
    on_diagonal = np.eye(points.shape[-1], dtype=bool)
    for point in points:
        beaten = (defining[:, on_diagonal] <= point).all(1)
        old = defining[beaten]
        # Raising coordinate j gives a local bound if the other defining points still stand.
        parent, j = np.nonzero(point < np.where(on_diagonal, top, old).min(1))
        new = old[parent]
        new[np.arange(len(j)), j] = point
        defining = np.concatenate([defining[~beaten], new])
        if len(defining) > MAX_BOXES:
            return None
    return defining
