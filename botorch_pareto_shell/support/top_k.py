"""The best few of many rows, scoring only those whose upper bound leaves them a chance."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

#: From positions to a number for each.
Scorer = Callable[[Tensor], Tensor]

# Up to so many positions are quicker scored than bounded again.
_FEW = 64


def top_k(values: Tensor, k: int) -> Tensor:
    """The positions of the ``k`` largest values, largest first, without sorting the others.

    Of equal values the earliest comes first, and NaN comes last.
    """
    if k == 1 and len(values) and not math.isnan((most := values.max(0, True)).values):
        return most.indices
    keys = -values
    if k >= len(keys):
        return keys.argsort(stable=True)
    last = keys.topk(k, largest=False, sorted=False).values.max()
    near = (~(keys > last)).nonzero().squeeze(-1)
    return near[keys[near].argsort(stable=True)[:k]]


def lazy_top_k(
    bounds: Tensor,
    score: Scorer | None,
    k: int = 1,
    *,
    first: int = 1,
    tighten: Scorer | None = None,
    precision: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """``top_k`` of the scores of all positions, and those scores, from as few as the bounds allow.

    Positions are scored in falling order of their bound, until none that is left can enter.

    Args:
        bounds: No score is above its bound. Infinity and NaN rule nothing out.
        score: Scores some positions, and is given none twice. ``None`` if the bounds are exact.
        k: How many to find.
        first: The fewest to score at once. Each block is four times as large as the last.
        tighten: Closer bounds that cost more. It is asked once, for what a first block leaves.
        precision: Scores are compared as whole multiples of this.
    """

    def rounded(values: Tensor) -> Tensor:
        return (values / precision).round() if precision else values

    def may_enter(bound: Tensor, positions: Tensor) -> Tensor:
        last = rounded(scores[-1])
        return ~torch.where(positions > best[-1], bound <= last, bound < last)

    if score is None:
        return (best := top_k(rounded(bounds), k)), bounds[best]
    waiting, size = torch.arange(len(bounds), device=bounds.device), max(first, 2 * k - 1)
    best, scores, bounds = waiting[:0], bounds[:0], rounded(bounds)
    while len(waiting):
        now = top_k(bounds, size)
        best, order = torch.cat([best, new := waiting[now]]).sort()
        scores = torch.cat([scores, score(new)])[order]
        kept = top_k(rounded(scores), k)
        best, scores, size = best[kept], scores[kept], 4 * size
        if len(now) == len(waiting):
            break
        left = may_enter(bounds, waiting).index_fill(0, now, False).nonzero().squeeze(-1)
        waiting, bounds = waiting[left], bounds[left]
        if tighten is not None and len(waiting) > _FEW:
            bounds, tighten = bounds.fmin(rounded(tighten(waiting))), None
            left = may_enter(bounds, waiting)
            waiting, bounds = waiting[left], bounds[left]
    return best, scores
