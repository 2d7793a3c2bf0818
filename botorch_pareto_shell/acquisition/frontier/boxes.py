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


def staircase(front: Tensor) -> Staircase:
    """Split the region not dominated by ``P x M`` distinct, mutually non-dominated points."""
    values, order = front.T.sort(stable=True)
    far = values.new_full((len(values), 1), torch.inf)
    edges = torch.cat([-far, values, far], -1)
    points = order.argsort() + 1
    corners = _corners(points.T.numpy(force=True))
    if corners is None:
        return Staircase(edges, points, None)
    boxes = torch.as_tensor(corners, dtype=torch.long, device=front.device)
    has_volume = (edges.gather(1, boxes[0]) < edges.gather(1, boxes[1])).all(0)
    return Staircase(edges, points, boxes[..., has_volume])


def _corners(ranks: np.ndarray) -> np.ndarray | None:
    """The ``2 x M x K`` corners of the boxes, one for each local bound."""
    P, M = ranks.shape
    if M <= 3 and (M - 1) * P + 1 > MAX_BOXES:
        return None
    defining = _on_a_grid(ranks) if M in (2, 3) else _point_by_point(ranks)
    if defining is None:
        return None
    upper = np.where(np.tri(M, dtype=bool), P + 1, defining).min(1)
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


def _point_by_point(ranks: np.ndarray) -> np.ndarray | None:
    """``K x M x M``: entry ``[k, j]`` is the point that fixes coordinate j of local bound k."""
    P, M = ranks.shape
    top = P + 1
    on_diagonal = np.eye(M, dtype=bool)
    defining = np.where(on_diagonal, 0, top).astype(np.int32)[None]
    for point in ranks[::-1]:
        beaten = (defining[:, on_diagonal] < point).all(1)
        old = defining[beaten]
        # Raising coordinate j gives a local bound if the other defining points still stand.
        parent, j = np.nonzero(point < np.where(on_diagonal, top, old).min(1))
        new = old[parent]
        new[np.arange(len(j)), j] = point
        defining = np.concatenate([defining[~beaten], new])
        if len(defining) > MAX_BOXES:
            return None
    return defining
