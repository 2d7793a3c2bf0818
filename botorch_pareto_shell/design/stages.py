"""The combinations of levels, counted, listed or sampled without building their product.

A row is a path through stages, one for each factor. Its state is what its mixture has left, and
each stage knows in how many ways a choice there can be completed. So no path is a dead end.
"""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..support import limits
from ..support.progress import report_progress
from ..tables.reading.where import Condition

# The most rows that are listed to test the conditions on them, and that are drawn in vain.
_MOST_LISTED, _MOST_DRAWN = limits.ROWS.most, 2**23


class Stage:
    """The choice of one factor's level.

    Args:
        completions: ``states x levels``: the ways to finish the mixture after each choice.
        targets: ``states x levels``: the state that each choice leads to.
    """

    def __init__(self, name: Hashable, completions: np.ndarray, targets: np.ndarray) -> None:
        self.name, self.ways = name, completions.sum(1)
        states, levels = completions.nonzero()
        # The possible choices, those of each state together.
        self.levels = levels.astype(np.min_scalar_type(completions.shape[1]))
        self.targets = targets[states, levels]
        self.counts = np.count_nonzero(completions, axis=1)
        self.starts = self.counts.cumsum() - self.counts
        self._shares = np.append(0, np.cumsum(completions[states, levels] / self.ways[states]))

    @classmethod
    def free(cls, name: Hashable, n_levels: int) -> "Stage":
        """That of a factor outside any mixture."""
        return cls(name, np.ones((1, n_levels)), np.zeros((1, n_levels), int))

    def choose(self, states: np.ndarray, u: np.ndarray) -> np.ndarray:
        """The choices at the quantiles ``u``, weighed so that all whole rows are equally likely."""
        first = self.starts[states]
        found = np.searchsorted(self._shares, self._shares[first] + u, side="right") - 1
        return np.asarray(found.clip(first, first + self.counts[states] - 1))


class _Rows(NamedTuple):
    """Rows that have been through the first stages."""

    levels: dict[Any, np.ndarray]  # for each of those factors, the positions of the rows' levels
    states: np.ndarray

    def at(self, rows: np.ndarray) -> "_Rows":
        return _Rows({name: part[rows] for name, part in self.levels.items()}, self.states[rows])

    def through(self, stage: Stage, choices: np.ndarray) -> "_Rows":
        return _Rows({**self.levels, stage.name: stage.levels[choices]}, stage.targets[choices])

    def branched(self, stage: Stage) -> "_Rows":
        """Each row with each choice that it has."""
        counts = stage.counts[self.states]
        rows = np.repeat(np.arange(len(counts)), counts)
        offsets = stage.starts[self.states] - (counts.cumsum() - counts)
        return self.at(rows).through(stage, offsets[rows] + np.arange(len(rows)))

    def without(self, forbidden: Sequence[Condition]) -> "_Rows":
        rows = self
        for condition in forbidden:
            rows = rows.at(~condition.holds(rows.levels))
        return rows


class Combinations(NamedTuple):
    """The positions of the rows' levels, and how many rows there are: None if not known."""

    rows: pd.DataFrame
    total: int | None


def combine(
    groups: Sequence[Sequence[Stage]], forbidden: Sequence[Condition], most: int, seed: int
) -> Combinations:
    """All the rows that no condition forbids, or a sample of ``most``.

    A group is a mixture's stages, or a free one.
    """
    named = {name for condition in forbidden for name in condition.names}
    groups = sorted(groups, key=lambda group: named.isdisjoint(stage.name for stage in group))
    stages = [stage for group in groups for stage in group]
    # The factors that conditions name come first, and are listed as far as they fit.
    head, untested = _Rows({}, np.zeros(1, int)), list(forbidden)
    while untested and stages[0].counts[head.states].sum() <= _MOST_LISTED:
        head = head.branched(stages.pop(0))
        head = head.without([c for c in untested if c.names <= head.levels.keys()])
        untested = [c for c in untested if not c.names <= head.levels.keys()]
    if not len(head.states):
        return Combinations(pd.DataFrame(), 0)
    weights = stages[0].ways[head.states] if stages else np.ones(len(head.states))
    later = [int(group[0].ways[0]) for group in groups if group[0] in stages[1:]]
    total = None if untested else int(weights.sum()) * math.prod(later)
    if total is None or total > most:
        return Combinations(_sample(head, weights, stages, untested, most, seed), total)
    for stage in stages:
        head = head.branched(stage)
    return Combinations(pd.DataFrame(head.levels), total)


def _sample(
    head: _Rows,
    weights: np.ndarray,
    stages: Sequence[Stage],
    forbidden: Sequence[Condition],
    count: int,
    seed: int,
) -> pd.DataFrame:
    """Distinct rows that start as one in ``head`` does.

    A Sobol sequence gives levels, and pairs of them, nearer their due shares than chance would.
    """
    from scipy.stats.qmc import Sobol  # It takes a second to load.

    sobol, shares = Sobol(1 + len(stages), bits=52, seed=seed), weights.cumsum() / weights.sum()
    size, found = 2 ** min(max((count - 1).bit_length(), 14), 20), pd.DataFrame()
    while len(found) < count and sobol.num_generated < _MOST_DRAWN + 16 * count:
        report_progress("Sampling rows", len(found), count)
        first, *others = sobol.random(size).T
        rows = head.at(np.searchsorted(shares[:-1], first, side="right"))
        for stage, u in zip(stages, others, strict=True):
            rows = rows.through(stage, stage.choose(rows.states, u))
        drawn = pd.DataFrame(rows.without(forbidden).levels)
        found = (pd.concat([found, drawn]) if len(found) else drawn).drop_duplicates()
    return found.head(count)
