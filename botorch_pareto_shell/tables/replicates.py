"""What the measurements of each candidate amount to, and where they disagree."""

import numpy as np
import pandas as pd
import torch

from .goals import Goal
from .reading.outcomes import Outcomes

# Replicates disagree if their range is this many times the noise, and this share of the standard
# deviation among the candidates.
_NOISES, _SPREAD = 6, 0.5
# The noise is judged by the other replicates if there are so many of them.
_FEWEST_PAIRS = 3


def settled(
    values: np.ndarray, side: np.ndarray, candidate: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """``n x m`` values and sides, with each bound weighed against its exact replicates.

    A bound that their mean meets adds nothing, and becomes NaN. Any other counts as its own number
    if they outnumber the bounds.
    """
    side = np.where(np.isnan(values), 0, np.nan_to_num(side))
    if not side.any():
        return values.copy(), side
    exact = pd.DataFrame(np.where(side == 0, values, np.nan)).groupby(candidate)
    is_met = side * (exact.transform("mean").to_numpy() - values) > 0
    bounds = pd.DataFrame((side != 0) & ~is_met).groupby(candidate).transform("sum").to_numpy()
    is_outnumbered = exact.transform("count").to_numpy() > bounds
    return np.where(is_met, np.nan, values), np.where(is_met | is_outnumbered, 0, side)


def pooled_strata(
    cells: Outcomes, candidate: np.ndarray, goal: Goal
) -> tuple[np.ndarray, np.ndarray, Outcomes, np.ndarray]:
    """For each ``candidate``: where its first row is, how many it has, their mean and its stratum.

    A mean over ``settled`` bounds on one side is such a bound. Over bounds on both, there is none.
    """
    group, _ = pd.factorize(candidate)
    _, first, n = np.unique(group, return_index=True, return_counts=True)
    means = Outcomes.blank(len(first), cells.values.shape[1])
    values, sides = (
        pd.DataFrame(part).groupby(group) for part in settled(cells.values, cells.side, group)
    )
    below, above = sides.min().to_numpy() < 0, sides.max().to_numpy() > 0
    # Rounding must not take the mean of equal values past a limit that each of them meets.
    mean = values.mean().to_numpy().clip(values.min().to_numpy(), values.max().to_numpy())
    means.values[:] = np.where(below & above, np.nan, mean)
    means.side[:] = above.astype(int) - below
    assured = goal.assured(torch.from_numpy(means.values), torch.from_numpy(means.side))
    return first, n, means, goal.strata(assured).numpy()


def disagreeing(
    values: np.ndarray, side: np.ndarray, sd: np.ndarray, candidate: np.ndarray
) -> list[np.ndarray]:
    """The positions of one outcome's replicates, for each candidate whose values are far apart.

    A bound is as near to the others as it allows.
    """
    at = np.flatnonzero(~np.isnan(values))
    if len(np.unique(candidate[at])) == len(at):
        return []
    least, most = np.where(side < 0, np.nan, values), np.where(side > 0, np.nan, values)
    parts = pd.DataFrame({"y": values, "least": least, "most": most, "sd": sd})
    groups = parts.iloc[at].groupby(candidate[at])
    y = groups["y"]
    ranges = (groups["least"].max() - groups["most"].min())[y.size() > 1].dropna()
    # The range of a pair is about one standard deviation.
    usual = ranges.median() if len(ranges) > _FEWEST_PAIRS else 0.0
    noise = groups["sd"].max()[ranges.index].fillna(usual)
    # A bound may be orders of magnitude from the values, and says little of how they spread.
    spread = parts[side == 0].groupby(candidate[side == 0])["y"].median().std(ddof=0)
    is_far = (ranges > _NOISES * noise) & (ranges > _SPREAD * np.nan_to_num(spread))
    return [at[groups.indices[name]] for name in ranges.index[is_far]]
