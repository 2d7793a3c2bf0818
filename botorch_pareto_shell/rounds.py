"""What a table's columns say of how a batch may be made up: costs, groups, plates, conditions."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .evidence import Evidence
from .features.groups import Grouping
from .features.identity import first_equal_rows
from .features.pool import CandidatePool
from .tables.goals import Goal
from .tables.ledger import Ledger
from .tables.reading.cells import find_column
from .tables.reading.money import read_costs
from .tables.reading.where import as_texts, rows_meeting

Names = Iterable[Hashable] | str | None
Conditions = Iterable[str] | str | None


class Stakes(NamedTuple):
    """The cost and the group of each row of a table, if the goal has them."""

    costs: np.ndarray | None
    groups: np.ndarray | None
    grouping: Grouping | None

    @classmethod
    def of(cls, table: pd.DataFrame, goal: Goal, pool: CandidatePool) -> "Stakes":
        _refuse_outcomes(goal, [goal.diverse], "diverse")
        if goal.cost in pool.features:
            raise ValueError(
                f"The cost {goal.cost!r} cannot be a feature too. Name the features without it, or "
                "if it does bear on the outcomes, copy it to a column of another name."
            )
        grouping = Grouping.of(table, goal, pool.kinds)
        return cls(
            None if goal.cost is None else read_costs(table[find_column(goal.cost, table.columns)]),
            None if grouping is None else grouping.codes(table),
            grouping,
        )

    def cost_of(self, rows: np.ndarray) -> float | None:
        """What these rows cost together. One outside the table, at -1, counts as the dearest."""
        if self.costs is None:
            return None
        return math.fsum(np.where(rows < 0, self.costs.max(), self.costs[rows]))

    def on(self, evidence: Evidence, tried: np.ndarray) -> Evidence:
        """The evidence with these. Every attempt at a row is paid for, whatever became of it."""
        costs, groups = (_tensor(part, evidence.free.device) for part in (self.costs, self.groups))
        return replace(evidence, costs=costs, groups=groups, paid=self.cost_of(tried) or 0.0)


def round_of(
    ledger: Ledger, same: Names, where: Conditions, device: torch.device
) -> tuple[Tensor | None, Tensor | None]:
    """Which rows meet the conditions and limits, and a number that ``same`` rows share."""
    asked, texts = as_texts(same), as_texts(where)  # type: ignore[arg-type]
    if not asked and not texts and not ledger.screened.any():
        return None, None
    table = ledger.rows(slice(len(ledger.table)))
    goal, names = ledger.goal, [find_column(name, table.columns) for name in asked]
    _refuse_outcomes(goal, names, "same")
    check = partial(_refuse_outcomes, goal, option="where")
    allowed = ~ledger.screened & rows_meeting(table, texts, goal.levels, goal.cost, check)
    plates = first_equal_rows((table[name] for name in names), np.zeros(len(table), int))
    return _tensor(allowed, device), _tensor(plates if names else None, device)


def _refuse_outcomes(goal: Goal, names: Iterable[Hashable], option: str) -> None:
    if measured := [name for name in names if name in goal.measured]:
        raise ValueError(
            f"Expected {option} to name what is known of a row before it is measured, got the "
            f"outcome {measured[0]!r}. A limit on an outcome is one of the constraints."
        )


def _tensor(values: np.ndarray | None, device: torch.device) -> Tensor | None:
    return None if values is None else torch.as_tensor(values, device=device)
