"""From the model's own counts to distributions that hold in replays."""

import numpy as np
from scipy.stats import betabinom, norm

from .prospects import Count
from .validation import Estimate


def hidden_chances(count: Count) -> np.ndarray:
    """The chance of each number of hidden rows, from 0 to the most."""
    spread = np.sqrt(count.variance / (count.mean + 1) ** 2 + 0.3**2)
    below = norm.cdf(np.log(np.arange(count.most) + 1.5), np.log(count.mean + 1), spread)
    return np.diff(below, prepend=0.0, append=1.0)


def gain_chances(count: Count) -> np.ndarray:
    """The chance of each number of finds among the picks, from 0 to the most."""
    share, weight = (count.mean + 0.1) / (count.most + 0.2), 15.0
    return betabinom.pmf(
        np.arange(count.most + 1), count.most, weight * share, weight * (1 - share)
    )


def summed_up(chances: np.ndarray) -> Estimate:
    """The median and a 90% interval of a count with these chances."""
    return Estimate(*map(float, chances.cumsum().searchsorted([0.5, 0.05, 0.95])))
