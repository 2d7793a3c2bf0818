"""Scoring a pool of candidates, and choosing a batch from it."""

import warnings
from collections.abc import Iterable
from functools import partial

import torch
from botorch.acquisition import AcquisitionFunction
from botorch.exceptions import UnsupportedError
from torch import Tensor

from ..acquisition import ProbabilityOfHit
from ..errors import PoolExhaustedError
from ..posterior.exact_gp import unpacked
from ..progress import report_progress
from .batch import Batch

# BoTorch's own classes repeat the training set for each row that they are given.
_CHUNK_SIZE = 256


@torch.no_grad()
def score_pool(
    acq: AcquisitionFunction, choices: Tensor, *, chunk_size: int | None = None
) -> Tensor:
    """Score each of ``N x d`` rows on its own, in bounded memory. A row with a NaN scores NaN."""
    return _score_rows(acq, choices, _complete_rows(choices), chunk_size)


@torch.no_grad()
def optimize_acqf_pool(
    acq: AcquisitionFunction,
    choices: Tensor,
    q: int = 1,
    *,
    exclude: Tensor | Iterable[int] | None = None,
    chunk_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Choose ``q`` distinct rows of ``N x d`` choices, each with the earlier ones pending.

    Rows are told apart by their index, so duplicates stay separate candidates. A row that scores
    NaN is never chosen. An acquisition function with a method ``argmax(choices, free)`` finds its
    own best row, which lets it prune. A batch that spends the last of an active search's budget
    is the likeliest rows, with their probabilities as its values.

    Args:
        acq: Any acquisition function. For ``q > 1`` it must support ``set_X_pending``; its own
            pending points are kept, and restored afterwards.
        choices: The pool.
        q: How many rows to choose. If fewer are left, they are returned with a warning.
        exclude: Rows not to choose, as indices or as ``N`` booleans.
        chunk_size: How many rows to score at a time.

    Returns:
        The indices in the order chosen, and the value of each when it was chosen.
    """
    if q < 1 or q != int(q):
        raise ValueError(f"Expected a whole number q of at least 1, got {q}.")
    complete = _complete_rows(choices)
    free = complete & ~_as_mask(exclude, choices)
    indices, values = choose_rows(acq, choices, q, free, bool(complete.all()), chunk_size)
    return indices, values.to(choices)


@torch.no_grad()
def choose_rows(
    acq: AcquisitionFunction,
    choices: Tensor,
    q: int,
    free: Tensor,
    complete: bool = True,
    chunk_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """``optimize_acqf_pool`` among the ``free`` rows, without its pass to check the choices."""
    if isinstance(acq, ProbabilityOfHit) and acq.ends_search(q):
        require_rows(int(free.sum()), q, "each is excluded or scores NaN")
        if complete:
            return acq.likeliest(choices, free, int(q))
        order, p = acq.likeliest(choices[free], free[free], int(q))
        return free.nonzero()[order, 0], p
    # One NaN row would spread to its block, as kernels centre their inputs.
    prunes, free = hasattr(acq, "argmax") and complete, free.clone()
    batch = Batch(acq, choices, free) if prunes and Batch.suits(acq) else None
    argmax = acq.argmax if prunes else partial(_argmax, acq, chunk_size=chunk_size)
    pending = getattr(acq, "X_pending", None)
    indices: list[int] = []
    values: list[Tensor] = []
    changed = False
    try:
        while len(indices) < q and free.any():
            report_progress("Choosing rows", len(indices), q)
            if batch and indices:
                changed = True
                index, value = batch.row_after(indices[-1])
            else:
                if indices:
                    _set_pending(acq, pending, unpacked(choices[indices]))
                    changed = True
                index, value = argmax(choices, free)
            if value.isnan():
                break
            indices.append(index)
            values.append(value)
            free[index] = False
    finally:
        if changed:
            acq.set_X_pending(pending)
    require_rows(len(indices), q, "each is excluded or scores NaN")
    return torch.tensor(indices, device=choices.device), torch.stack(values)


def require_rows(left: int, wanted: int, reason: str) -> None:
    """Raise if no row is left, and warn if fewer are left than wanted."""
    if left == 0:
        raise PoolExhaustedError(f"No row is left to choose: {reason}.")
    if left < wanted:
        warnings.warn(f"Only {left} of the {wanted} rows asked for are left.", stacklevel=3)


def _argmax(
    acq: AcquisitionFunction, choices: Tensor, free: Tensor, chunk_size: int | None
) -> tuple[int, Tensor]:
    scores = _score_rows(acq, choices, free, chunk_size)
    scored = (~scores.isnan()).nonzero().squeeze(-1)
    index = int(scored[scores[scored].argmax()]) if len(scored) else 0
    return index, scores[index]


def _score_rows(
    acq: AcquisitionFunction, choices: Tensor, wanted: Tensor, chunk_size: int | None
) -> Tensor:
    size = getattr(acq, "pool_chunk_size", _CHUNK_SIZE) if chunk_size is None else chunk_size
    if size < 1:
        raise ValueError(f"Expected a chunk_size of at least 1, got {size}.")
    scores = choices.new_full((len(choices),), torch.nan)
    if wanted.any():
        for rows in wanted.nonzero().squeeze(-1).split(size):
            scores[rows] = acq(choices[rows].unsqueeze(-2)).to(scores)
    return scores


def _set_pending(acq: AcquisitionFunction, own: Tensor | None, picked: Tensor) -> None:
    try:
        acq.set_X_pending(picked if own is None else torch.cat([own, picked], -2))
    except UnsupportedError as error:
        raise ValueError(
            f"{type(acq).__name__} cannot account for pending points, so a batch would be "
            "near-copies. Choose with q=1, or take its Monte Carlo version."
        ) from error


def _complete_rows(choices: Tensor) -> Tensor:
    """Check the pool, and mark its rows without a NaN."""
    if not isinstance(choices, Tensor) or not choices.is_floating_point():
        got = getattr(choices, "dtype", "")
        raise ValueError(f"Expected choices as a float tensor, got {type(choices).__name__} {got}.")
    if choices.ndim != 2:
        raise ValueError(f"Expected choices of shape N x d, got {tuple(choices.shape)}.")
    complete = choices.sum(-1).isfinite()
    suspects = (~complete).nonzero().squeeze(-1)
    if len(infinite := choices[suspects].isinf().nonzero()):
        raise ValueError(
            f"Expected finite choices, got an infinity in row {int(suspects[infinite[0, 0]])}, "
            f"column {int(infinite[0, 1])}."
        )
    return complete


def _as_mask(exclude: Tensor | Iterable[int] | None, choices: Tensor) -> Tensor:
    N = len(choices)
    mask = torch.zeros(N, dtype=torch.bool, device=choices.device)
    if exclude is None:
        return mask
    given = exclude if isinstance(exclude, Tensor | int) else list(exclude)
    rows = torch.as_tensor(given, device=mask.device)
    if rows.dtype == torch.bool:
        if rows.shape != (N,):
            raise ValueError(f"Expected exclude to be {N} booleans, got {tuple(rows.shape)}.")
        return rows
    if rows.numel() and (rows.is_floating_point() or rows.min() < 0 or rows.max() >= N):
        raise ValueError(
            f"Expected exclude to hold row indices from 0 to {N - 1}, "
            f"got values from {rows.min().item()} to {rows.max().item()}."
        )
    return mask.index_fill(0, rows.long().flatten(), True)
