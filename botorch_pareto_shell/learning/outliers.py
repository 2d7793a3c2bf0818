"""Values far from all others and from their prediction, such as a yield typed as 19100."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..evidence import Evidence
from ..posterior.marginals import Predictor
from ..tables.extremes import far_sides
from ..tables.goals import Goal
from .replicates import MOST_SMOOTHED, FitGP, with_bounds_settled

# A replicate is far if the gap to the others is so many times their range.
_RANGES = 10
# A value far from all others must also be so many standard deviations from its prediction.
_SURPRISE = 5


def find_outliers(evidence: Evidence, fit: FitGP) -> Tensor:
    """Which of the ``n x m`` values are far from all others, or from all of their replicates."""
    evidence = with_bounds_settled(evidence)
    Y, candidates = evidence.Y, evidence.candidates.numpy(force=True)
    found = torch.zeros_like(Y, dtype=torch.bool)
    repeated = np.flatnonzero(np.bincount(candidates) >= 3)
    for i in (~evidence.is_known).nonzero()[:, 0].tolist():
        y = Y[:, i].numpy(force=True)
        sides, measured = far_sides(y), np.flatnonzero(~np.isnan(y))
        usual, far = measured[sides[measured] == 0], np.flatnonzero(sides)
        # A value that a repeat confirms is believed.
        alone = far[np.bincount(candidates[far])[candidates[far]] == 1]
        if len(alone):
            found[alone, i] = _surprise(evidence[usual], evidence[alone], i, sides[alone], fit)
        for side in (1, -1):
            ranked = measured[np.argsort(side * y[measured])]
            for candidate in repeated:
                own = ranked[candidates[ranked] == candidate]
                if len(own) >= 3 and _disagrees(side * y[own], y[usual[usual != own[-1]]].std()):
                    found[own[-1], i] = True
    return found if evidence.censored is None else found & (evidence.censored.nan_to_num() == 0)


def tempered(evidence: Evidence, outliers: Tensor, goal: Goal) -> Evidence:
    """The evidence with each outlier left to its replicates, or else moved next to the others.

    It may be a discovery, so it stays the most extreme value, and on its side of every limit.
    """
    if not outliers.any():
        return evidence
    Y, candidates = evidence.Y.masked_fill(outliers, torch.nan), evidence.candidates
    for line, i in outliers.nonzero().tolist():
        if Y[candidates == candidates[line], i].isnan().all():
            value, others = float(evidence.Y[line, i]), Y[~(Y[:, i].isnan() | outliers[:, i]), i]
            side = math.copysign(1, value - float(others[0]))
            limits = [side * end for end in goal.constraints.get(i, ())]
            passed = [limit for limit in limits if limit < side * value]
            last = max([float((side * others).max()), *passed])
            Y[line, i] = side * min(last + float(others.std()), side * value)
    return replace(evidence, Y=Y)


def _disagrees(replicates: np.ndarray, spread: float) -> bool:
    """Whether the last of ascending replicates is further from the rest than candidates differ."""
    return replicates[-1] - replicates[-2] > max(_RANGES * np.ptp(replicates[:-1]), 2 * spread)


def _surprise(others: Evidence, far: Evidence, i: int, sides: np.ndarray, fit: FitGP) -> Tensor:
    """Which far values of outcome ``i`` are also far beyond what the others predict for them."""
    others = others[:: math.ceil(len(others.Y) / MOST_SMOOTHED)]
    marginals = Predictor(fit(others.X, others.Y[:, [i]]))(far.X, observation_noise=True)
    low, high = (marginals.quantile(z)[:, 0] for z in (-_SURPRISE, _SURPRISE))
    y = far.Y[:, i]
    return torch.where(y.new_tensor(sides) > 0, y > high, y < low)
