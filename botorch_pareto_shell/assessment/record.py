"""How the model has done on this campaign's own front, going by the held-out rows."""

from math import log
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..acquisition.frontier.pareto_optimal import feasible_objectives, on_front
from ..evidence import Evidence
from ..learning.replicates import merged
from ..objectives import constraint_functions
from ..posterior.draws import error_correlation
from ..tables.goals import Goal
from .validation import Check, as_ranks

_DRAWS = 64
# The corrections were fitted within these bounds, and are not carried beyond them.
_MOST_SHORTFALL, _MOST_ERROR = 0.7, 1.2
# A held-out error counts as at most so many standard deviations.
_FARTHEST = 5.0
# A value is common if so many of an outcome's measurements, and this share of them, have it.
_FEWEST_TIES, _TIED_SHARE = 3, 0.1


class Record(NamedTuple):
    """What tells whether a model draws fronts too small.

    Attributes:
        shortfall: The logarithm of the measured front's size, over its size when the measured rows
            are drawn from their held-out predictions.
        error: The MNDE of the held-out predictions as ranks: 1 is as good as the mean.
    """

    shortfall: float
    error: float


UNTESTED = Record(0.0, 1.0)


def record(goal: Goal, check: Check | None, seed: int) -> Record:
    """The record of a model of a front. A candidate counts once, however often it is measured."""
    if check is None or goal.seeks_hits:
        return UNTESTED
    candidates = merged(check.evidence, goal)
    first = np.unique(check.evidence.candidates.numpy(force=True), return_index=True)[1]
    parts = torch.stack(check.prediction)[:, first]
    complete = ~(candidates.Y + parts[0]).isnan().any(1)
    if not complete.any():
        return UNTESTED
    Y, (median, low, high) = candidates.Y[complete], parts[:, complete]
    samples = with_ties(_drawn(Y, median, low, high, seed), candidates)
    values = feasible_objectives(samples, goal.objective, constraint_functions(goal.constraints))
    drawn = float(on_front(values, values[0, :0]).sum()) / _DRAWS
    shortfall = log((int(goal.found(Y).sum()) + 0.5) / (drawn + 0.5))
    measured = goal.measured_objectives
    error = _rank_error(*(part[:, measured].numpy(force=True) for part in (Y, median)))
    return Record(max(-_MOST_SHORTFALL, min(shortfall, _MOST_SHORTFALL)), min(error, _MOST_ERROR))


def with_ties(samples: Tensor, candidates: Evidence) -> Tensor:
    """Move each draw whose nearest measurement is a common value onto that value.

    Continuous draws never tie, but grades and yields of 100% do, and equal rows share the front.
    """
    tied = samples.clone()
    for i, y in enumerate(candidates.Y.masked_fill(candidates.is_known, torch.nan).T):
        levels, counts = y[~y.isnan()].unique(return_counts=True)
        common = counts >= max(_FEWEST_TIES, _TIED_SHARE * int(counts.sum()))
        if common.any():
            nearest = torch.bucketize(samples[..., i].contiguous(), (levels[1:] + levels[:-1]) / 2)
            tied[..., i] = levels[nearest].where(common[nearest], samples[..., i])
    return tied


def _drawn(Y: Tensor, median: Tensor, low: Tensor, high: Tensor, seed: int) -> Tensor:
    """``S x n x m`` draws, normal on either side of the median, that err together as ``Y`` does."""
    width = NormalDist().inv_cdf(0.95)
    below, above = ((part / width).nan_to_num(0, 0, 0) for part in (median - low, high - median))
    errors = ((Y - median) / above.where(median < Y, below)).nan_to_num()
    mix = torch.linalg.cholesky(error_correlation(errors.clamp(-_FARTHEST, _FARTHEST)))
    normals = Y.new_tensor(np.random.default_rng(seed).normal(size=(_DRAWS, *Y.shape))) @ mix.T
    return median + normals * above.where(normals > 0, below)


def _rank_error(Y: np.ndarray, predicted: np.ndarray) -> float:
    """The mean over the columns that vary, or 1 if none does."""
    ranked = [as_ranks(y, guess) for y, guess in zip(Y.T, predicted.T, strict=True) if np.ptp(y)]
    errors = [np.sqrt(np.mean((ranks - guess) ** 2) / ranks.var()) for ranks, guess in ranked]
    return float(np.mean(errors)) if errors else 1.0
