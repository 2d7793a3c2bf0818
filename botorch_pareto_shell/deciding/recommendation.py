"""A few measured candidates that sum up a front, or the best of the hits."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from ..findings import Standings
from ..support.errors import listed
from ..tables.goals import Goal
from ..tables.reading.cells import with_columns

# How many trade-offs follow the objectives' own bests, and how many rows a plain ranking shows.
_BALANCED, _RANKED = 3, 5
# A further trade-off is shown if it is this far from the others, on scales from 0 to 1.
_APART = 0.25


class Recommendation(NamedTuple):
    """The recommended candidates, why each is, and which others are as good within the noise."""

    goal: Goal
    standings: Standings
    why: list[str]
    ties: list[pd.Index]  # for each, the labels of those others

    @classmethod
    def of(cls, goal: Goal, standings: Standings) -> "Recommendation":
        """From the standings of all the measured candidates."""
        feasible = standings.ranked()
        groups = _Groups(goal, feasible)
        if len(goal.objectives) > 1:
            _sum_up_front(goal, feasible, groups)
        else:
            _take_leaders(goal, groups)
        return cls(
            goal,
            feasible.at(np.array(list(groups.why), int)),
            [", ".join(words) for words in groups.why.values()],
            [feasible.rows.index[groups.ties(row)] for row in groups.why],
        )

    @property
    def rows(self) -> pd.DataFrame:
        """The candidates' rows, with their means."""
        return self.standings.rows

    @property
    def table(self) -> pd.DataFrame:
        """The rows with the figures, ``why`` and ``ties`` as further columns."""
        ties = [", ".join(map(str, labels)) for labels in self.ties]
        words = {"why": np.array(self.why, object), "ties": np.array(ties, object)}
        return with_columns(self.standings.table(self.goal.outcomes), words)

    def cells(self) -> pd.DataFrame:
        """The means, the figures and the words as text, for people."""
        words = {"why": np.array(self.why, object)}
        if any(map(len, self.ties)):
            words["as good: rows"] = np.array([listed(rows, 5) for rows in self.ties], object)
        return with_columns(self.standings.cells(self.goal.outcomes), words)


class _Groups:
    """Chosen rows, each of which stands for those that differ from it by less than the noise."""

    def __init__(self, goal: Goal, feasible: Standings) -> None:
        compared = goal.outputs(goal.objectives or set(goal.quantities) - set(goal.yes_no))
        self._means = feasible.means[:, compared]
        self._variances = np.nan_to_num(feasible.variances[:, compared])
        #: For each row, the chosen one that stands for it, or -1.
        self.leader = np.full(len(self._means), -1)
        self.why: dict[int, list[str]] = {}

    def choose(self, row: int, why: str) -> None:
        """Choose the row, or give the reason to the chosen one that already stands for it."""
        if self.leader[row] < 0:
            squares = (self._means - self._means[row]) ** 2
            is_tie = (squares <= self._variances + self._variances[row]).all(1)
            # Labels have no values, by which two hits could be alike.
            self.leader[is_tie & (self.leader < 0) & bool(squares.size)] = row
            self.leader[row] = row
        self.why.setdefault(int(self.leader[row]), []).append(why)

    def ties(self, row: int) -> np.ndarray:
        return np.setdiff1d(np.flatnonzero(self.leader == row), [row])


def _take_leaders(goal: Goal, groups: _Groups) -> None:
    """The first groups of rows that are ranked, best first."""
    if goal.labels:
        words = ["hit"] * _RANKED
    else:
        first = "best hit" if goal.seeks_hits else f"best {goal.outcomes[0]}"
        words = [first, *["next best"] * (_RANKED - 1)]
    for why in words:
        if len(left := np.flatnonzero(groups.leader < 0)):
            groups.choose(left[0], why)


def _sum_up_front(goal: Goal, feasible: Standings, groups: _Groups) -> None:
    """Each objective's best, the row whose weakest objective is best, then those furthest off."""
    # The front comes first among the ranked rows, so its positions are theirs.
    if not (size := int((feasible.stratum == 1).sum())):
        return
    values = goal.objective(torch.from_numpy(feasible.assured[:size])).numpy()
    places, names = _places(values), list(goal.objectives)
    for name, column in zip(names, values.T, strict=True):
        groups.choose(np.lexsort([places.sum(1), column])[-1], f"best {name}")
    if len(left := np.flatnonzero(groups.leader[:size] < 0)) == 0:
        return
    centre = left[np.lexsort([places[left].sum(1), places[left].min(1)])[-1]]
    groups.choose(centre, "balanced")
    leaning = (places - places[centre]).argmax(1)
    is_left = np.ones(size, bool)
    for _ in range(_BALANCED - 1):
        gaps = np.abs(places[:, None] - places[list(groups.why)]).max(2).min(1)
        gaps *= is_left & (groups.leader[:size] < 0)
        if gaps[row := gaps.argmax()] >= _APART:
            groups.choose(row, f"balanced, better {names[leaning[row]]}")
            is_left &= leaning != leaning[row]


def _places(values: np.ndarray) -> np.ndarray:
    """A front's ``n x M`` values from 0, the worst, to 1: halfway between value and rank.

    By values alone, one extreme row would make all the others look alike.
    """
    # A value that is only known to be bad counts as the worst that is known.
    known = np.where(values > -1e299, values, np.inf).min(0)
    values = np.maximum(values, np.minimum(known, values.max(0)))
    scales = np.stack([values, pd.DataFrame(values).rank().to_numpy()])
    scales -= scales.min(1, keepdims=True)
    spans = scales.max(1, keepdims=True)
    return np.divide(scales, spans, out=np.ones_like(scales), where=spans > 0).mean(0)
