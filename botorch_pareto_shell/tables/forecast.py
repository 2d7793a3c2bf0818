"""What is predicted of some rows, and how rows and predictions are put before people."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count

import numpy as np
import pandas as pd
from torch import Tensor

from .goals import Goal
from .reading.cells import name_key, with_columns
from .wording import MOST_ROWS, chance, interval, short

_MOST_DESCRIPTIONS = 8
_CHANCE = "chance of a hit"


@dataclass(frozen=True)
class Forecast:
    """Rows, and for each outcome the median and a 90% interval. NaN without a model."""

    goal: Goal
    rows: pd.DataFrame
    values: np.ndarray  # 3 x rows x outcomes: ``median``, ``low`` and ``high``
    score: Tensor | None = None
    p_hit: Tensor | None = None  # in a search for hits
    p_success: Tensor | None = None  # once a run has failed
    cost: float | None = None  # of all the rows, if they are a batch that has to be paid for
    reasons: Sequence[str] | None = None  # why each was picked, if they are a batch

    @classmethod
    def of(
        cls,
        goal: Goal,
        rows: pd.DataFrame,
        prediction: Iterable[Tensor],
        score: Tensor | None = None,
        p_hit: Tensor | None = None,
        p_success: Tensor | None = None,
    ) -> "Forecast":
        """Label a planner's ``Prediction``."""
        values = np.stack([part.numpy(force=True) for part in prediction])
        return cls(goal, rows, values, score, p_hit, p_success)

    @cached_property
    def median(self) -> pd.DataFrame:
        """A line for each row and a column for each outcome, as in ``low`` and ``high``."""
        return pd.DataFrame(self.values[0], self.rows.index, pd.Index(self.goal.outcomes))

    @cached_property
    def low(self) -> pd.DataFrame:
        return pd.DataFrame(self.values[1], self.rows.index, self.median.columns)

    @cached_property
    def high(self) -> pd.DataFrame:
        return pd.DataFrame(self.values[2], self.rows.index, self.median.columns)

    @property
    def table(self) -> pd.DataFrame:
        """The rows with the figures as further columns."""
        scores = {"acq_value": self.score, "p_hit": self.p_hit, "p_success": self.p_success}
        columns = {name: x.numpy(force=True) for name, x in scores.items() if x is not None}
        values = dict(zip(("pred", "low", "high"), self.values, strict=True))
        for i, name in enumerate(self.goal.outcomes):
            columns |= {f"{name}_{suffix}": part[:, i] for suffix, part in values.items()}
        if self.cost is not None:
            columns["batch_cost"] = np.full(len(self.rows), self.cost)
        if self.reasons is not None:
            columns["reason"] = np.array(self.reasons, object)
        return with_columns(self.rows, columns)

    def at(self, rows: np.ndarray | slice, labels: Sequence[str] | None = None) -> "Forecast":
        """The predictions of some rows, perhaps under other labels."""
        index = self.rows.index[rows] if labels is None else labels
        return Forecast(self.goal, self.rows.iloc[rows].set_axis(index), self.values[:, rows])

    def intervals(self, name: Hashable, gap: str = " ", most: int | None = None) -> list[str]:
        """An outcome's predictions as text."""
        ends = (part[name].iloc[:most] for part in (self.median, self.low, self.high))
        if grades := self.goal.levels.get(name):
            ranks = np.rint(np.stack(list(ends), 1)).clip(0, len(grades) - 1)
            lines = ([grades[int(x)] if x == x else "" for x in row] for row in ranks)
            return [interval(value, low, high, gap) for value, low, high in lines]
        return [interval(value, low, high, gap) for value, low, high in zip(*ends, strict=True)]

    def cells(self, gap: str = " ", suffix: str = "\n(90% interval)") -> pd.DataFrame:
        """The first rows' figures as text. No column is empty.

        ``gap`` comes before each interval, and ``suffix`` ends the heading of a column of them.
        """
        # What is predicted of a label is the chance of a hit already.
        scores = {_CHANCE: self.p_hit if self.goal.quantities else None}
        scores["chance of success"] = self.p_success
        columns = {
            heading: list(map(chance, values[:MOST_ROWS].tolist()))
            for heading, values in scores.items()
            if values is not None
        }
        for name in self.goal.outcomes:
            if name in self.goal.yes_no and self.goal.quantities:
                columns[f"chance of {name}"] = list(map(short, self.median[name].iloc[:MOST_ROWS]))
            elif name in self.goal.known and self.low[name].equals(self.high[name]):
                columns[name] = list(map(short, self.low[name].iloc[:MOST_ROWS]))
            else:
                heading = name if name in self.goal.quantities else _CHANCE
                columns[f"{heading}{suffix}"] = self.intervals(name, gap, MOST_ROWS)
        if self.reasons is not None:
            columns["why"] = list(self.reasons[:MOST_ROWS])
        filled = {heading: cells for heading, cells in columns.items() if any(cells)}
        return pd.DataFrame(filled, self.rows.index[:MOST_ROWS])


def described(rows: pd.DataFrame, names: Sequence[Hashable]) -> pd.DataFrame:
    """The columns by which people know the rows, as text."""
    # Many features are descriptors, which tell a person little.
    return in_full(rows[list(names if len(names) <= _MOST_DESCRIPTIONS else names[:2])])


def in_full(cells: pd.DataFrame) -> pd.DataFrame:
    """Cells as text, with the digits that it takes to set up an experiment or quote its result."""
    text = cells.astype(object).map(lambda x: f"{x:.7g}" if isinstance(x, float) else str(x))
    return text.where(np.array(cells.notna(), bool), "")


def listing(rows: pd.DataFrame, names: Sequence[Hashable], figures: pd.DataFrame) -> pd.DataFrame:
    """The first rows for people: each one's label, its description and its figures."""
    head = rows.iloc[:MOST_ROWS]
    label = pd.Series(list(head.index), head.index, name="row")
    # A known outcome may describe a row and be among its figures.
    names = [name for name in names if name not in figures.columns or name == "why"]
    table = pd.concat([label, described(head, names), figures.iloc[:MOST_ROWS]], axis=1)
    return table.set_axis(_distinct(table.columns), axis=1)


def _distinct(headings: Iterable[Hashable]) -> list[Hashable]:
    """The headings, with a number after each that would look like an earlier one."""
    taken: dict[str, Hashable] = {}
    for heading in headings:
        numbered = (f"{heading} ({k})" for k in count(2))
        own = next(name for name in chain([heading], numbered) if name_key(name) not in taken)
        taken[name_key(own)] = own
    return list(taken.values())
