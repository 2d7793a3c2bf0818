"""Batches whose rows share a setting. A plate is the rows that have one value of it.

``plates`` gives each of ``N`` rows the number of its plate, from 0 to ``N - 1``.
"""

from collections.abc import Callable

import torch
from botorch.acquisition import AcquisitionFunction
from torch import Tensor

from ..acquisition.protocol import score_rows
from ..acquisition.terms import Terms, gain, worth_of
from ..support.rows import Rows
from ..support.top_k import top_k
from .pool import choose_rows

# A batch is planned in full for so many plates: those whose best rows add up to the most.
_TRIED = 12


def fillable(plates: Tensor, rows: Tensor, n: int, terms: Terms | None) -> Tensor:
    """Which of the marked rows are on a plate that can be filled. All, if none can."""
    costs = plates.new_zeros(len(plates)).double() if terms is None else terms.costs
    cheapest = leading(plates, _ranked(rows, -costs), n)
    is_full = _totals(plates, cheapest, torch.ones_like(costs)) >= n
    is_paid = _totals(plates, cheapest, costs) <= (0.0 if terms is None else terms.left([]))
    for good in (is_full & is_paid, is_full):
        if good.any():
            return rows & good[plates]
    return rows


def fullest(plates: Tensor, rows: Tensor, n: int) -> Tensor:
    """Which of the marked rows are on a plate that gives as many of ``n`` rows as any."""
    sizes = plates[rows].bincount(minlength=len(plates)).clamp_max(n)
    return rows & (sizes == sizes.max())[plates]


@torch.no_grad()
def best_plate(
    acq: AcquisitionFunction,
    choices: Rows,
    n: int,
    plates: Tensor,
    free: Tensor,
    preferred: Callable[[Tensor], Tensor],
    success: Tensor,
    terms: Terms | None,
) -> int:
    """The plate whose batch of ``n`` free rows is worth the most, or the most for its cost.

    Args:
        acq: The criterion. The values of a batch's rows add up to the value of the batch.
        choices, n, plates, free: The pool, the size of a batch, and ``N`` numbers and booleans.
        preferred: From the free rows of a plate to those that its batch is chosen among.
        success: A factor on the worth of each row.
        terms: Costs and groups, if there are any.
    """
    tried = plates[free].unique()
    if len(tried) > _TRIED:
        rows, worth = free.nonzero().squeeze(-1), torch.zeros_like(success)
        values = score_rows(acq, choices, rows, task="Comparing plates")
        worth[rows] = worth_of(acq, values).nan_to_num() * success[rows]
        prices = torch.ones_like(worth) if terms is None else terms.prices
        ratios = worth if terms is None else worth * terms.weights([])
        best = leading(plates, _ranked(free, ratios), n)
        totals = _totals(plates, best, ratios * prices)
        if terms is not None:
            totals /= _totals(plates, best, prices) / _totals(plates, best, torch.ones_like(prices))
        tried = tried[top_k(totals[tried], _TRIED)]

    def merit(plate: int) -> tuple[bool, float]:
        among = preferred(free & (plates == plate))
        size = min(n, int(among.sum()))
        rows, values = choose_rows(acq, choices, size, among, terms=terms)
        worth, picks = worth_of(acq, values) * success[rows], rows.tolist()
        if terms is None or not picks:
            return len(picks) == size, float(worth.sum())
        finds = torch.stack([terms.finds(picks[:i])[row] for i, row in enumerate(picks)])
        total = float((worth * gain(finds)).sum())
        # A batch that the money cuts short has had all of it, as the rest buys nothing there.
        is_full = len(picks) == size
        return is_full, total / float(terms.prices[rows].mean()) if is_full else total

    return max(tried.tolist(), key=merit) if len(tried) > 1 else int(tried)


def _ranked(rows: Tensor, values: Tensor) -> Tensor:
    at = rows.nonzero().squeeze(-1)
    return at[values[at].argsort(descending=True, stable=True)]


def leading(plates: Tensor, at: Tensor, n: int) -> Tensor:
    """The first ``n`` of these positions on each plate."""
    keys, order = plates[at].sort(stable=True)
    places = torch.arange(len(at), device=at.device) - torch.searchsorted(keys, keys)
    return at[order][places < n]


def _totals(plates: Tensor, at: Tensor, values: Tensor) -> Tensor:
    return torch.zeros_like(values).index_add(0, plates[at], values[at])
