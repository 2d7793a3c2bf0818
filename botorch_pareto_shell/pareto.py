"""Dominance, strata and shells. Every column is maximised."""

import moocore
import numpy as np
import torch
from torch import Tensor

_PAIRWISE_UP_TO = 4096


def as_outcomes(Y: object, name: str = "Y") -> Tensor:
    """Check that ``Y`` is an ``N x M`` matrix of finite numbers, and return it as a tensor."""
    values = Y if isinstance(Y, Tensor) else torch.from_numpy(np.array(Y, dtype=float))
    if values.ndim != 2 or values.shape[1] == 0:
        raise ValueError(f"Expected {name} of shape N x M, got {tuple(values.shape)}.")
    if not values.isfinite().all():
        row, column = (~values.isfinite()).nonzero()[0].tolist()
        raise ValueError(
            f"Expected finite numbers in {name}, with no NaN or infinity, "
            f"got {values[row, column].item()} in row {row}, column {column}."
        )
    return values


def dominates(a: Tensor, b: Tensor) -> Tensor:
    """Equation 1: ``a`` is nowhere worse than ``b``, and somewhere better. Both are ``... x M``."""
    return (a >= b).all(-1) & (a > b).any(-1)


def strata(Y: Tensor) -> Tensor:
    """Equations 3 and 4: the stratum number of each of ``N x M`` rows. The front is stratum 1.

    Equal rows do not dominate each other, so they share a stratum.
    """
    Y = as_outcomes(Y)
    if len(Y) == 0 or Y.shape[1] == 1:
        return torch.unique(-Y[:, 0].double(), return_inverse=True)[1] + 1
    ranks = moocore.pareto_rank(-Y.double().numpy(force=True))
    return torch.as_tensor(ranks, dtype=torch.long, device=Y.device) + 1


def shell_mask(Y: Tensor, s: int) -> Tensor:
    """Equation 5: which of ``N x M`` rows lie in the first ``s`` strata."""
    if s < 1 or s != int(s):
        raise ValueError(f"Expected a whole number s of at least 1, got {s}.")
    return strata(Y) <= s


def is_non_dominated(Y: Tensor) -> Tensor:
    """Which rows of each ``... x N x M`` set are on its front. ``Y`` is not checked."""
    if Y.shape[-2] == 0 or Y.shape[-1] == 1:
        return (Y.amax(-2, keepdim=True) <= Y)[..., 0] if Y.shape[-2] else Y[..., 0].bool()
    if not Y.is_cpu and Y.shape[-2] <= _PAIRWISE_UP_TO:
        # All pairs, which suits a GPU and keeps the sets there.
        blocks = Y.reshape(-1, 1, *Y.shape[-2:]).split(max(1, 2**24 // Y.shape[-2] ** 2))
        beaten = torch.cat([dominates(block, block.transpose(1, 2)).any(-1) for block in blocks])
        return ~beaten.view(Y.shape[:-1])
    N, M = Y.shape[-2:]
    points = np.negative(Y.double().numpy(force=True), order="C").reshape(-1, M)
    # Half of moocore's time goes to sorting by the last column, which NumPy does for all at once.
    orders = points[:, -1].reshape(-1, N).argsort() + np.arange(0, len(points), N)[:, None]
    masks = np.empty(len(points), dtype=bool)
    masks[orders] = _sorted_fronts(points.take(orders, 0))
    return torch.as_tensor(masks, device=Y.device).view(Y.shape[:-1])


def _sorted_fronts(sets: np.ndarray) -> np.ndarray:
    """The fronts of ``S x N x M`` sets that are minimised, and sorted by their last column."""
    first, last = sets[..., 0], sets[..., -1]
    if sets.shape[-1] > 2 or (last[:, 1:] == last[:, :-1]).any():
        return np.array([moocore.is_nondominated(each, keep_weakly=True) for each in sets])
    # Each row is worse than all before it in one column, so it must beat them all in the other.
    fronts = np.ones(first.shape, dtype=bool)
    fronts[:, 1:] = first[:, 1:] < np.minimum.accumulate(first[:, :-1], 1)
    return fronts


def pareto_front(Y: Tensor) -> Tensor:
    """Equation 2: the distinct non-dominated rows of ``Y``, in lexicographic order."""
    if len(Y) == 0:
        return Y
    values = (Y := as_outcomes(Y)).double().numpy(force=True)
    rows = np.flatnonzero(moocore.is_nondominated(-values))  # Of equal rows it keeps one.
    return Y[torch.as_tensor(rows[np.lexsort(values[rows].T[::-1])], device=Y.device)]
