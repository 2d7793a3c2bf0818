"""The best few of many rows, scoring only those whose upper bound leaves them a chance."""

from collections.abc import Callable

import numpy as np

#: From positions to a number for each.
Scorer = Callable[[np.ndarray], np.ndarray]

# Up to so many positions are quicker scored than bounded again.
_FEW = 64


def top_k(values: np.ndarray, k: int) -> np.ndarray:
    """The positions of the ``k`` largest values, largest first, without sorting the others.

    Of equal values the earliest comes first, and NaN comes last.
    """
    keys = -values
    if k >= len(keys):
        return keys.argsort(kind="stable")
    last = np.fmin.reduce(keys) if k == 1 else np.partition(keys, k - 1)[k - 1]
    near = np.flatnonzero(~(keys > last))
    return near[keys[near].argsort(kind="stable")[:k]]


def lazy_top_k(
    bounds: np.ndarray,
    score: Scorer,
    k: int = 1,
    *,
    first: int = 1,
    tighten: Scorer | None = None,
    rounded: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> tuple[np.ndarray, np.ndarray]:
    """``top_k`` of the scores of all positions, and those scores, from as few as the bounds allow.

    Positions are scored in falling order of their bound, until none that is left can enter.

    Args:
        bounds: No score is above its bound. Infinity and NaN rule nothing out.
        score: Scores some positions. It is given none twice.
        k: How many to find.
        first: How many to score at once at first. Each later block is four times the last.
        tighten: Closer bounds that cost more. It is asked once, for what a first score leaves.
        rounded: A rising map to the precision at which scores are compared.
    """
    bounds = rounded(np.where(np.isnan(bounds), np.inf, bounds))
    waiting, size = np.arange(len(bounds)), max(first, k)
    best, scores = waiting[:0], np.empty(0)

    def may_enter(positions: np.ndarray) -> np.ndarray:
        bound, last = bounds[positions], rounded(scores[-1])
        return positions[~((bound < last) | ((bound == last) & (positions > best[-1])))]

    while len(waiting):
        now = top_k(bounds[waiting], size)
        best, scores = np.append(best, waiting[now]), np.append(scores, score(waiting[now]))
        kept = np.lexsort([best, -rounded(scores)])[:k]
        best, scores = best[kept], scores[kept]
        waiting, size = may_enter(np.delete(waiting, now)), 4 * size
        if tighten is not None and len(waiting) > _FEW:
            bounds[waiting] = np.fmin(bounds[waiting], rounded(tighten(waiting)))
            waiting, tighten = may_enter(waiting), None
    return best, scores
