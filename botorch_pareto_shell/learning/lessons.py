"""What a model is fitted to, and how its outputs are completed by what is known beforehand."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from botorch.models.model import Model
from torch import Tensor

from ..evidence import Evidence
from ..models.hits.gaussian import is_classifier
from ..posterior.known import KnownOutcomes, R
from ..support.rows import Rows
from ..tables.goals import Goal

# An outcome that is given for some rows is learned from at most this many of them.
_MOST_GIVEN = 400
# A known value is moved by this share of its size, to settle a tie.
_HAIR = 1e-9
# An outcome is evidently not negative if none of so many values is, or if 0 comes up twice.
_FEWEST_POSITIVE = 10


@dataclass(frozen=True)
class Lessons:
    """The evidence as a model takes it.

    Attributes:
        candidates: A line for each candidate, with all outcomes, and no bound or outlier.
        modelled: The outcomes that need a model: those not given for every row.
        taught: The candidates, then rows of which something is given, in those outcomes alone.
    """

    goal: Goal
    candidates: Evidence
    modelled: list[int]
    taught: Evidence

    @classmethod
    def of(cls, candidates: Evidence, goal: Goal, pool: Rows, classifies: bool, seed: int) -> Self:
        """The lessons for a model of values, or for one that ``classifies`` what is measured."""
        known = candidates.known
        if known is None:
            return cls(goal, candidates, list(range(len(goal.outcomes))), candidates)
        partly = candidates.is_known & known.isnan().any(0) & (not classifies)
        modelled = (partly | ~candidates.is_known).nonzero()[:, 0].tolist()
        given = (~known[:, partly].isnan()).any(1).nonzero()[:, 0]
        given = given[~torch.isin(given, candidates.rows)]
        given = given[np.random.default_rng(seed).permutation(len(given))[:_MOST_GIVEN]]
        more, Yvar = known[given][:, modelled], candidates.Yvar
        taught = replace(
            candidates,
            X=torch.cat([candidates.X, pool[given]]),
            Y=torch.cat([candidates.Y[:, modelled], more]),
            rows=torch.cat([candidates.rows, given]),
            Yvar=None if Yvar is None else torch.cat([Yvar[:, modelled], more * torch.nan]),
            trials=None,
            known=None,
        )
        return cls(goal, candidates, modelled, taught)

    @property
    def suffice(self) -> bool:
        """Whether every modelled outcome has enough values for a model."""
        return bool((~self.taught.Y.isnan()).sum(0).min() >= self.goal.min_observations)

    @property
    def bounds(self) -> dict[int, tuple[float, float]]:
        """The goal's limits, by position among the modelled outcomes."""
        limits = self.goal.constraints
        return {at: limits[i] for at, i in enumerate(self.modelled) if i in limits}

    @cached_property
    def constant(self) -> dict[int, float]:
        """The modelled quantities that have had one value so far, and that value."""
        columns = zip(self.modelled, self.taught.Y.T, strict=True) if self.goal.quantities else ()
        seen = {i: y[~y.isnan()].unique() for i, y in columns}
        return {i: float(values) for i, values in seen.items() if len(values) == 1}

    @property
    def show_too_little(self) -> bool:
        """Whether an objective has varied just once, or an outcome is stuck outside its limits."""
        for i, y in zip(self.modelled, self.taught.Y.T, strict=True):
            values, counts = y[~y.isnan()].unique(return_counts=True)
            low, high = self.goal.constraints.get(i, (-math.inf, math.inf))
            if len(values) == 1 and not low <= values[0] <= high:
                return True
            if len(values) == 2 and counts.min() == 1 and i < len(self.goal.objectives):
                return True
        return False

    def completed(self, median: Tensor, low: Tensor, high: Tensor, known: Tensor | None) -> Tensor:
        """``3 x n x m`` predictions of all outcomes, from ``n`` rows' of the modelled ones."""
        parts = median.new_full((3, len(median), len(self.goal.outcomes)), torch.nan)
        parts[..., self.modelled] = torch.stack([median, low, high])
        for i, y in zip(self.modelled, self.taught.Y.T, strict=True):
            least, most = self.goal.output_ranges.get(i, (-math.inf, math.inf))
            if i in self.constant:
                # Equal values say nothing of how far another may lie from them.
                parts[1, :, i], parts[2, :, i] = -math.inf, math.inf
            if i not in self.goal.output_ranges and _is_never_negative(y[~y.isnan()]):
                least = 0.0
            parts[..., i].clamp_(least, most)
        return parts if known is None else parts.where(known.isnan(), known)


@dataclass(frozen=True)
class Fit:
    """A ``model`` of the lessons, and what a criterion needs to use it for all outcomes."""

    lessons: Lessons
    model: Model

    @cached_property
    def whole(self) -> Model:
        """The model of all outcomes, which takes ``inputs``. A classifier stays as it is."""
        goal, is_known = self.lessons.goal, self.lessons.candidates.is_known
        ranges = {i: ends for i, ends in goal.output_ranges.items() if i < len(goal.objectives)}
        if not (is_known.any() or ranges) or is_classifier(self.model):
            return self.model
        given = is_known.nonzero()[:, 0].tolist()
        return KnownOutcomes(self.model, self.lessons.modelled, given, ranges)

    def inputs(self, X: R, known: Tensor | None) -> R:
        """``N x d`` features with their ``N x m`` known values, as ``whole`` takes them.

        Closed forms give a tie half a chance, so each value is a hair worse than it really is.
        """
        table = self.lessons.candidates.known
        if table is None or not isinstance(self.whole, KnownOutcomes):
            return X
        known = table.new_full((len(X), table.shape[-1]), torch.nan) if known is None else known
        known = self._within_limits(known)
        for i, way in enumerate(self.lessons.goal.objectives.values()):
            if isinstance(way, str):
                worse: Tensor | int = 1 if way == "min" else -1
            else:
                worse = (known[:, i] - way).sign()
            known[:, i] += worse * self._hair(known)[:, i]
        return self.whole.widen(X, known)

    def lacks(self, X: Tensor, known: Tensor | None) -> Tensor:
        """Which of ``n x d`` rows are without a value that is neither given nor modelled."""
        needed = [
            i for i in range(len(self.lessons.goal.outcomes)) if i not in self.lessons.modelled
        ]
        if known is None:
            return torch.full((len(X),), bool(needed), device=X.device)
        return known[:, needed].isnan().any(1)

    @property
    def baseline(self) -> tuple[Tensor, Tensor]:
        """The ``inputs`` and the outcomes of the completely measured candidates."""
        seen = self.lessons.candidates[self.lessons.candidates.complete]
        if seen.known is None:
            return seen.X, seen.Y
        X = self.inputs(seen.X, seen.Y.where(seen.is_known, torch.nan))
        return X, self._within_limits(seen.Y).where(seen.is_known, seen.Y)

    def _within_limits(self, Y: Tensor) -> Tensor:
        """A copy in which values at a limit, which they meet, are two hairs inside it."""
        Y, room = Y.clone(), 2 * self._hair(Y)
        for i, (low, high) in self.lessons.goal.constraints.items():
            y = Y[:, i]
            inside = y.clamp(low + room[:, i], high - room[:, i])
            Y[:, i] = inside.where((y >= low) & (y <= high), y)
        return Y

    def _hair(self, Y: Tensor) -> Tensor:
        return _HAIR * (Y.abs() + self._typical)

    @cached_property
    def _typical(self) -> Tensor:
        """The median size of each outcome's known values other than 0, or 1 if there are none."""
        assert self.lessons.candidates.known is not None
        sizes = self.lessons.candidates.known.abs()
        return sizes.where(sizes > 0, torch.nan).nanmedian(0).values.nan_to_num(1.0)


def _is_never_negative(y: Tensor) -> bool:
    return bool(y.min() >= 0 and (len(y) >= _FEWEST_POSITIVE or (y == 0).sum() >= 2))
