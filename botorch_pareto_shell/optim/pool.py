"""Scoring a pool of candidates, and choosing a batch from it."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Protocol, runtime_checkable

import torch
from botorch.acquisition import AcquisitionFunction
from torch import Tensor

from ..acquisition.protocol import (
    Contenders,
    PoolCriterion,
    PoolScores,
    as_mask,
    check_pool,
    every_row,
    score_rows,
)
from ..acquisition.terms import Terms
from ..support.errors import PoolExhaustedError
from ..support.progress import report_progress
from ..support.rows import Rows, blocks

#: From the picks so far to ``N`` booleans: the rows that may come next.
Eligible = Callable[[list[int]], Tensor]


@runtime_checkable
class FindsBestRow(Protocol):
    """A user's acquisition function with an optimiser of its own."""

    def argmax(self, choices: Tensor, free: Tensor) -> tuple[int, Tensor]:
        """The index and value of the best of the ``free`` rows of ``N x d`` choices."""


@torch.no_grad()
def score_pool(acq: AcquisitionFunction, choices: Rows, *, chunk_size: int | None = None) -> Tensor:
    """Score each of ``N x d`` rows on its own, in bounded memory. A row with a NaN scores NaN."""
    rows = _complete_rows(choices).nonzero().squeeze(-1)
    scores = choices[:0].new_full((len(choices),), torch.nan)
    return scores.index_copy(0, rows, score_rows(acq, choices, rows, chunk_size, "Scoring rows"))


def optimize_acqf_pool(
    acq: AcquisitionFunction,
    choices: Rows,
    q: int = 1,
    *,
    exclude: Tensor | Iterable[int] | None = None,
    eligible: Eligible | None = None,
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
        eligible: A function from the indices chosen so far to ``N`` booleans: the rows that may
            come next. The batch ends where it allows none.
        chunk_size: How many rows to score at a time.

    Returns:
        The indices in the order chosen, and the value of each when it was chosen.
    """
    if q < 1 or q != int(q):
        raise ValueError(f"Expected a whole number q of at least 1, got {q}.")
    complete = _complete_rows(choices)
    free = complete & ~_excluded(exclude, choices)
    if complete.all():
        indices, values = choose_rows(acq, choices, q, free, eligible, chunk_size)
    else:
        # One NaN row would spread to its block, as kernels centre their inputs.
        kept = complete.nonzero().squeeze(-1)

        def among_kept(picks: list[int]) -> Tensor:
            return _allowed(free, eligible, kept[picks].tolist())[kept]

        at, values = choose_rows(acq, choices[kept], q, free[kept], among_kept, chunk_size)
        indices = kept[at]
    require_rows(len(indices), q, "each is excluded or scores NaN")
    return indices, values.to(choices[:0])


@torch.no_grad()
def choose_rows(
    acq: AcquisitionFunction,
    choices: Rows,
    q: int,
    free: Tensor,
    eligible: Eligible | None = None,
    chunk_size: int | None = None,
    terms: Terms | None = None,
) -> tuple[Tensor, Tensor]:
    """``optimize_acqf_pool`` among the ``free`` rows, without its checks: it may give too few.

    With ``terms``, rows are weighed by their cost and their group, and have to be paid for.
    """
    scores, free = _pool_scores(acq, choices, int(q), chunk_size), free.clone()
    picks: list[int] = []
    values: list[Tensor] = []
    try:
        while len(picks) < q and (allowed := _allowed(free, eligible, picks)).any():
            report_progress("Choosing rows", len(picks), q)
            if picks:
                scores.add_pending(picks[-1])
            if terms is None:
                row, score = scores.contenders(allowed).top(1)
            elif (allowed := allowed & terms.affordable(picks)).any():
                row, score = scores.weighed(allowed, terms, picks)
            else:
                break
            if score.isnan():
                break
            picks.append(int(row))
            values.append(scores.value(score[0]))
            free[picks[-1]] = False
    finally:
        scores.restore()
    found = torch.stack(values).to(choices.device) if values else choices[:0].new_empty(0)
    return torch.tensor(picks, dtype=torch.long, device=choices.device), found


def require_rows(left: int, wanted: int, reason: str) -> None:
    """Raise if no row is left, and warn if fewer are left than wanted."""
    if left == 0:
        raise PoolExhaustedError(f"No row is left to choose: {reason}.")
    if left < wanted:
        warnings.warn(
            f"Only {left} of the {wanted} rows asked for are left. There is no other: {reason}.",
            stacklevel=3,
        )


def _pool_scores(
    acq: AcquisitionFunction, choices: Rows, q: int, chunk_size: int | None
) -> PoolScores:
    """What a criterion declares of a pool. One that declares nothing has every row scored."""
    if isinstance(acq, FindsBestRow):
        X = choices if isinstance(choices, Tensor) else choices[:]
        return PoolScores(acq, X, partial(_own_best, acq))
    if isinstance(acq, PoolCriterion):
        return acq.pool_scores(choices, q)
    return PoolScores(acq, choices, partial(every_row, acq, chunk_size=chunk_size))


def _own_best(acq: FindsBestRow, choices: Any, eligible: Tensor) -> Contenders:
    index, value = acq.argmax(choices, eligible)
    return Contenders(torch.tensor([index], device=eligible.device), value.view(1))


def _allowed(free: Tensor, eligible: Eligible | None, picks: list[int]) -> Tensor:
    return free if eligible is None else free & as_mask(eligible(picks.copy()), free, "eligible")


def _complete_rows(choices: Rows) -> Tensor:
    """Check the pool, and mark its rows without a NaN."""
    check_pool(choices, "choices")
    complete = torch.cat([block.sum(-1) for block in blocks(choices, 2**11)]).isfinite()
    suspects = (~complete).nonzero().squeeze(-1)
    if len(infinite := choices[suspects].isinf().nonzero()):
        raise ValueError(
            f"Expected finite choices, got an infinity in row {int(suspects[infinite[0, 0]])}, "
            f"column {int(infinite[0, 1])}."
        )
    return complete


def _excluded(exclude: Tensor | Iterable[int] | None, choices: Rows) -> Tensor:
    N = len(choices)
    mask = torch.zeros(N, dtype=torch.bool, device=choices.device)
    if exclude is None:
        return mask
    given = exclude if isinstance(exclude, Tensor | int) else list(exclude)
    rows = torch.as_tensor(given, device=mask.device)
    if rows.dtype == torch.bool:
        return as_mask(rows, choices, "exclude")
    if rows.numel() and (rows.is_floating_point() or rows.min() < 0 or rows.max() >= N):
        raise ValueError(
            f"Expected exclude to hold row indices from 0 to {N - 1}, "
            f"got values from {rows.min().item()} to {rows.max().item()}."
        )
    return mask.index_fill(0, rows.long().flatten(), True)
