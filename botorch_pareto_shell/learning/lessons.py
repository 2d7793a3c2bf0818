"""What a model is fitted to, and how its outputs are completed by what is known beforehand."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from botorch.models.model import Model
from scipy.special import ndtri, stdtrit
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
# An outcome is probably not negative if none of so many values is.
_FEWEST_POSITIVE = 10
# With fewer values than this apart from the commonest, an outcome has hardly varied.
_FEWEST_VARIED = 3
# The square of a range below this, which a model needs, is lost in double precision.
_LEAST_RANGE = 1e-150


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
        _refuse_tiny(candidates.Y, goal)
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
            written=None,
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
            part, y = parts[..., i], y[~y.isnan()]
            if self.goal.quantities:
                part = _widened(part, y)
            if i in self.goal.output_ranges:
                part = _within(part, *self.goal.output_ranges[i])
            elif (floored := self._is_floored(i, y, part[2])) is not None:
                part = _within(part, 0.0, math.inf).where(floored, part)
            parts[..., i] = part
        return parts if known is None else parts.where(known.isnan(), known)

    def _is_floored(self, i: int, y: Tensor, high: Tensor) -> Tensor | None:
        """Which predictions of the values ``y`` stay at 0 or above. None if nothing suggests it.

        Two 0s or a limit of detection show a floor. Positive values alone only hint at one, which
        gives way where the model is sure of a trend through it.
        """
        goal, Y, written = self.goal, self.candidates.Y[:, i], self.candidates.written
        target = goal.objectives.get(goal.outcomes[i], "")
        asked = [*goal.constraints.get(i, ()), *([] if isinstance(target, str) else [target])]
        is_undetected = False
        if written is not None:
            # What is inferred for "<5" may be negative, and is no evidence. For "<0" it is.
            bounds = written[:, i]
            is_undetected = bool(((bounds > Y) & (bounds > 0)).any())
            if not self.candidates.is_known[i]:
                y = bounds.where(bounds != 0, Y)[~Y.isnan()]
        if (y < 0).any() or any(-math.inf < number < 0 for number in asked):
            return None
        if is_undetected or (y == 0).sum() >= 2:
            return torch.ones_like(high, dtype=torch.bool)
        return high > 0 if len(y) >= _FEWEST_POSITIVE else None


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

    def lacks(self, X: Rows, known: Tensor | None) -> Tensor:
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


def _widened(part: Tensor, y: Tensor) -> Tensor:
    """``3 x n`` medians and 90% intervals, allowing for values ``y`` that have hardly varied.

    The few that differ from the commonest are all that tells the scale, so they are the degrees of
    freedom of a Student's t. Equal values say nothing of how far another may lie from them.
    """
    (median, low, high), (values, counts) = part, y.unique(return_counts=True)
    common, varied = values[counts.argmax()], len(y) - int(counts.max())
    if varied == 0:
        return torch.stack([median, median - math.inf, median + math.inf])
    if varied >= min(_FEWEST_VARIED, int(counts.max())):
        return part
    stretch = float(stdtrit(varied, 0.95) / ndtri(0.95))
    low, high = (median + stretch * (end - median) for end in (low, high))
    return torch.stack([median, low.minimum(common), high.maximum(common)])


def _within(part: Tensor, least: float, most: float) -> Tensor:
    """``3 x n`` medians and intervals within bounds. An interval moves in with its median."""
    median = part[0].clamp(least, most)
    return torch.cat([median[None], (part[1:] + (median - part[0])).clamp(least, most)])


def _refuse_tiny(Y: Tensor, goal: Goal) -> None:
    for name, y in zip(goal.outcomes, Y.T, strict=True):
        y = y[~y.isnan()]
        if len(y) and 0 < (span := float(y.max() - y.min())) < _LEAST_RANGE:
            raise ValueError(
                f"The values of {name!r} differ by at most {span:.1g}, which is too little to "
                "model. Give them in a smaller unit, or as logarithms."
            )
