"""Which model active search takes for a table, and what a measured value is worth as a label."""

from collections.abc import Mapping

import torch
from torch import Tensor

from .graph import MAX_POINTS

# The GP classifier learns which features matter, which pays on a small table. From this many rows
# on, the neighbours' exact and cheap rollout is taken instead.
_NEIGHBORS_FROM = 5_000
# Finding the neighbours of more rows than this takes a minute or more.
_NEIGHBORS_UP_TO = 100_000
# Past this many observations a GP takes seconds at every step.
_GP_OBSERVATIONS_UP_TO = 3_000


def default_hit_model(n_rows: int, Y: Tensor, labels: bool) -> str:
    """``"gp"`` or ``"neighbors"``, for a pool of ``n_rows`` with ``n x m`` observations."""
    if len(Y) > _GP_OBSERVATIONS_UP_TO and n_rows <= MAX_POINTS:
        return "neighbors"
    if not labels or n_rows > _NEIGHBORS_UP_TO:
        return "gp"
    # With nothing but misses to go on, a GP heads for the outliers.
    return "neighbors" if n_rows >= _NEIGHBORS_FROM or not Y.any() else "gp"


def soft_labels(Y: Tensor, bounds: Mapping[int, tuple[float, float]]) -> Tensor:
    """``n x 1`` labels from ``n x m`` values: 1 for a hit, and up to a half for a near miss.

    A miss counts as the chance that a neighbour, whose value is taken to differ by half the
    outcome's standard deviation, is within the bound. An unmeasured value counts as a half.
    """
    labels = torch.ones_like(Y[:, :1])
    for output, (low, high) in bounds.items():
        y = Y[:, output : output + 1]
        spread = (y - y.nanmean()).square().nanmean().sqrt() / 2
        gap = torch.maximum(low - y, y - high)
        labels *= torch.where(gap <= 0, 1.0, torch.special.ndtr(-gap / spread).nan_to_num(0.5))
    return labels
