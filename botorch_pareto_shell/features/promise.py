"""Which rows a pool's trends favour for a goal, before there is a model."""

import math
from collections.abc import Hashable, Iterator

import numpy as np
import torch
from torch import Tensor

from ..tables.goals import Goal
from .pool import CandidatePool
from .trends import InformedPool, Trend

# With side data a row is one of so many that it favours. But the third, and one in so many after
# it, is from the quarter that it likes least: only that shows whether it is right.
_FAVOURED, _FIRST_CONTROL, _CONTROL_EVERY = 4, 2, 8
_TOWARDS = {"max": (0.0, math.inf), "min": (-math.inf, 0.0)}


def merits_of(pool: CandidatePool, goal: Goal) -> np.ndarray | None:
    """How well each row should do in each objective that has a trend, or else in its worst limit.

    They are in standard deviations. Beside objectives, a row loses what its worst limit is below
    the average.
    """
    if not isinstance(pool, InformedPool):
        return None
    aims: dict[bool, list[Tensor]] = {True: [], False: []}
    for name in goal.measured:
        own = [(t, x) for t, x in zip(pool.trends, pool.levels.T, strict=True) if t.outcome == name]
        for is_objective, ends in _wanted(goal, name):
            if found := [m for trend, x in own if (m := _merit(trend, x, *ends)) is not None]:
                aims[is_objective].append(torch.stack(found).mean(0))
    if not aims[False]:
        return torch.stack(aims[True], 1).numpy(force=True) if aims[True] else None
    worst = torch.stack(aims[False], 1).amin(1, keepdim=True)
    merits = torch.stack(aims[True], 1) + 2 * worst.clamp_max(0) if aims[True] else worst
    return merits.numpy(force=True)


def _wanted(goal: Goal, name: Hashable) -> Iterator[tuple[bool, tuple[float, float]]]:
    """An outcome's objective and its limit, each as the interval to be in."""
    if (way := goal.objectives.get(name)) is not None:
        yield True, _TOWARDS[way] if isinstance(way, str) else (way, way)
    if name in goal.bounds:
        yield False, goal.bounds[name]


def _merit(trend: Trend, levels: Tensor, low: float, high: float) -> Tensor | None:
    """A direction holds in any units. A target is used only if the source's values span it."""
    if math.isinf(low) or math.isinf(high):
        return (levels - levels.mean()) * (1 if math.isinf(high) else -1)
    values, target = trend.values[trend.given], (low + high) / 2
    if not values.min() <= target <= values.max():
        return None
    distances = (levels - trend.scaled(values.new_tensor([target])).item()).abs()
    return distances.mean() - distances


def favoured(
    merits: np.ndarray, free: np.ndarray, spent: int, rng: np.random.Generator
) -> np.ndarray:
    """The free rows to choose among. Each pick weighs the objectives anew, to span the front."""
    scores = merits @ rng.dirichlet(np.ones(merits.shape[1]))
    ranked = np.sort(scores[free])
    if spent % _CONTROL_EVERY == _FIRST_CONTROL:
        return free & (scores <= ranked[len(ranked) // 4])
    return free & (scores >= ranked[-_FAVOURED:][0])
