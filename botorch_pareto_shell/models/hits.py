"""Which model active search takes for a table, and what a measured value is worth as a label."""

from collections.abc import Mapping

import torch
from torch import Tensor

# From this many rows on, neighbours find more hits in labels than the GP classifier does.
_NEIGHBORS_FROM = 2_000
# Finding the neighbours of more rows than this takes minutes, and fitting a GP to more
# observations than that takes seconds at every step.
_NEIGHBORS_UP_TO, _GP_OBSERVATIONS_UP_TO = 100_000, 3_000


def default_hit_model(n_rows: int, n_observed: int, labels: bool) -> str:
    """``"gp"`` or ``"neighbors"``. A measured value goes to a GP, which learns the most from it."""
    if n_observed > _GP_OBSERVATIONS_UP_TO:
        return "neighbors"
    return "neighbors" if labels and _NEIGHBORS_FROM <= n_rows <= _NEIGHBORS_UP_TO else "gp"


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
