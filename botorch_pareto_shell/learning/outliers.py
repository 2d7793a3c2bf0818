"""Values far from all others and from their prediction, such as a yield typed as 19100."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..evidence import Evidence
from ..posterior.marginals import Predictor
from ..tables.goals import Goal
from .replicates import FitGP

# A value is far if the gap to the others is so many times their range. If none is negative, the gap
# in logarithms must also be so many of their standard deviations.
_RANGES, _LOG_SPREADS = 10, 3
# If the largest of the others is this many times their median, the outcome has a long tail.
_TAILED = 10
# With fewer different values than this beside it, it may well be the first real response.
_FEWEST_OTHERS = 7
# It must also be so many standard deviations from its prediction.
_SURPRISE = 5


def find_outliers(evidence: Evidence, fit: FitGP) -> Tensor:
    """Which of the ``n x m`` values are far from all others, or from all of their replicates."""
    Y, candidates = evidence.Y, evidence.candidates.numpy(force=True)
    found = torch.zeros_like(Y, dtype=torch.bool)
    repeated = np.flatnonzero(np.bincount(candidates) >= 3)
    for i in (~evidence.is_known).nonzero()[:, 0].tolist():
        y = Y[:, i].numpy(force=True)
        measured = np.flatnonzero(~np.isnan(y))
        for side in (1, -1):
            ranked = measured[np.argsort(side * y[measured])]
            if _is_far(side * y[ranked]) and _surprises(evidence, ranked, i, side, fit):
                found[ranked[-1], i] = True
            for candidate in repeated:
                own = ranked[candidates[ranked] == candidate]
                if len(own) >= 3 and _disagrees(side * y[own], y[ranked[ranked != own[-1]]].std()):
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
            value, others = float(evidence.Y[line, i]), Y[~Y[:, i].isnan(), i]
            side = math.copysign(1, value - float(others[0]))
            limits = [side * end for end in goal.constraints.get(i, ())]
            passed = [limit for limit in limits if limit < side * value]
            last = max([float((side * others).max()), *passed])
            Y[line, i] = side * min(last + float(others.std()), side * value)
    return replace(evidence, Y=Y)


def _is_far(values: np.ndarray) -> bool:
    """Whether the last of ascending values is far beyond the others."""
    others = values[:-1]
    if len(others) < _FEWEST_OTHERS or values[-1] - others[-1] <= _RANGES * np.ptp(others):
        return False
    if len(np.unique(others)) < _FEWEST_OTHERS:
        return False
    if others[0] < 0 or others[-1] <= 0:
        return True
    logs = np.log(others[others > 0])
    if logs[-1] - np.median(logs) > np.log(_TAILED):
        return False
    return bool(np.log(values[-1]) - logs[-1] > _LOG_SPREADS * logs.std())


def _disagrees(replicates: np.ndarray, spread: float) -> bool:
    """Whether the last of ascending replicates is further from the rest than candidates differ."""
    return replicates[-1] - replicates[-2] > max(_RANGES * np.ptp(replicates[:-1]), 2 * spread)


def _surprises(evidence: Evidence, ranked: np.ndarray, i: int, side: int, fit: FitGP) -> bool:
    """Whether the last of the ranked values is far beyond what the others predict for it."""
    others, suspect = evidence[ranked[:-1]], evidence[ranked[-1:]]
    model = fit(others.X, others.Y[:, [i]])
    edge = Predictor(model)(suspect.X, observation_noise=True).quantile(side * _SURPRISE)
    return bool(side * (suspect.Y[0, i] - edge) > 0)
