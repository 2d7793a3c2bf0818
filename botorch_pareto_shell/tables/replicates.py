"""What the measurements of each candidate amount to, and where they disagree."""

import numpy as np
import pandas as pd
import torch

from .goals import Goal
from .outcomes import Outcomes

# Replicates disagree if their range is this many times the noise, and this share of the standard
# deviation among the candidates.
_NOISES, _SPREAD = 6, 0.5
# The noise is judged by the other replicates if there are so many of them.
_FEWEST_PAIRS = 3


def pooled_strata(
    cells: Outcomes, candidate: np.ndarray, goal: Goal
) -> tuple[np.ndarray, np.ndarray, Outcomes, np.ndarray]:
    """For each ``candidate``: where its first row is, how many it has, their mean and its stratum.

    A mean over bounds on one side is a bound on that side. Over bounds on both, there is none.
    """
    group, _ = pd.factorize(candidate)
    _, first, n = np.unique(group, return_index=True, return_counts=True)
    means = Outcomes.blank(len(first), cells.values.shape[1])
    sides = pd.DataFrame(cells.side).groupby(group)
    below, above = sides.min().to_numpy() < 0, sides.max().to_numpy() > 0
    values = pd.DataFrame(cells.values).groupby(group)
    # Rounding must not take the mean of equal values past a limit that each of them meets.
    mean = values.mean().to_numpy().clip(values.min().to_numpy(), values.max().to_numpy())
    means.values[:] = np.where(below & above, np.nan, mean)
    means.side[:] = above.astype(int) - below
    assured = goal.assured(torch.from_numpy(means.values), torch.from_numpy(means.side))
    return first, n, means, goal.strata(assured).numpy()


def disagreeing(values: np.ndarray, sd: np.ndarray, candidate: np.ndarray) -> list[np.ndarray]:
    """The positions of one outcome's replicates, for each candidate whose values are far apart."""
    at = np.flatnonzero(~np.isnan(values))
    if len(np.unique(candidate[at])) == len(at):
        return []
    groups = pd.DataFrame({"y": values[at], "sd": sd[at]}).groupby(candidate[at])
    y = groups["y"]
    ranges = (y.max() - y.min())[y.size() > 1]
    # The range of a pair is about one standard deviation.
    usual = ranges.median() if len(ranges) > _FEWEST_PAIRS else 0.0
    noise = groups["sd"].max()[ranges.index].fillna(usual)
    is_far = (ranges > _NOISES * noise) & (ranges > _SPREAD * y.median().std(ddof=0))
    return [at[groups.indices[name]] for name in ranges.index[is_far]]
