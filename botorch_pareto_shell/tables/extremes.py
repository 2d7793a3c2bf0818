"""Values far beyond all others, told from those of a long tail by the numbers alone."""

from itertools import product

import numpy as np

# A value is far if the gap to the others is so many times their range. Several together may be
# the active rows of a screen, so they need a wider gap.
_RANGES, _RANGES_OF_SEVERAL = 10, 80
# If no other is negative, the gap in logarithms must also be so many of their standard deviations.
_LOG_SPREADS = 3
# Nothing is far from others whose top quarter spans more than this factor: they have a long tail.
_BUNCHED = 3.5
# If their largest is so many times their median, the value must be so many times their largest.
_SKEWED, _SKEWED_GAP = 10, 100
# With fewer different values than this beside it, it may well be the first real response.
_FEWEST_OTHERS = 7
# So many values at most are far, and one in so many.
_MOST, _ONE_IN = 5, 6


def far_sides(y: np.ndarray) -> np.ndarray:
    """1 for each value far above the others, -1 for each far below, and else 0, as for NaN.

    The ends are set aside together, so that one stray value does not hide another.
    """
    ranked = np.argsort(y)[: np.count_nonzero(~np.isnan(y))]
    values, n, sides = y[ranked], len(ranked), np.zeros(len(y), int)
    most = min(_MOST, n // _ONE_IN, n - _FEWEST_OTHERS)
    for low, high in sorted(product(range(most + 1), repeat=2), key=sum, reverse=True):
        if 0 < low + high <= most:
            others = values[low : n - high]
            ranges = _RANGES if low + high == 1 else _RANGES_OF_SEVERAL
            if (not high or _is_far(values[n - high], others, ranges)) and (
                not low or _is_far(-values[low - 1], -others[::-1], ranges)
            ):
                sides[ranked[:low]], sides[ranked[n - high :]] = -1, 1
                break
    return sides


def _is_far(value: float, others: np.ndarray, ranges: float) -> bool:
    """Whether a value is far above ascending others."""
    if value - others[-1] <= ranges * (others[-1] - others[0]):
        return False
    if len(np.unique(others)) < _FEWEST_OTHERS:
        return False
    if others[0] < 0:
        return True
    logs = np.log(others[others > 0])
    gap = np.log(value) - logs[-1]
    if logs[-1] - np.quantile(logs, 0.75) > np.log(_BUNCHED):
        return False
    if logs[-1] - np.median(logs) > np.log(_SKEWED) and gap < np.log(_SKEWED_GAP):
        return False
    return bool(gap > _LOG_SPREADS * logs.std())
