"""What a ledger's columns say of how a batch may be made up: costs, groups, plates, conditions."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .evidence import Evidence
from .features.groups import Grouping
from .features.identity import first_equal_rows
from .features.pool import CandidatePool
from .tables.cells import find_column
from .tables.ledger import Ledger
from .tables.money import read_costs
from .tables.where import Condition, as_texts

Names = Iterable[Hashable] | str | None
Conditions = Iterable[str] | str | None


class Stakes(NamedTuple):
    """The cost and the group of each row of a ledger's table, if the goal has them."""

    costs: np.ndarray | None
    groups: np.ndarray | None

    @classmethod
    def of(cls, ledger: Ledger, pool: CandidatePool, grouping: Grouping | None) -> "Stakes":
        table, cost = ledger.table, ledger.goal.cost
        _refuse_outcomes(ledger, [ledger.goal.diverse], "diverse")
        if cost in pool.features:
            raise ValueError(
                f"The cost {cost!r} cannot be a feature too. Name the features without it, or if "
                "it does bear on the outcomes, copy it to a column of another name."
            )
        return cls(
            None if cost is None else read_costs(table[find_column(cost, table.columns)]),
            None if grouping is None else grouping.codes(table),
        )

    def cost_of(self, rows: np.ndarray) -> float | None:
        """What these rows of the table cost together."""
        return None if self.costs is None else math.fsum(self.costs[rows])

    def paid(self, ledger: Ledger) -> float:
        """Every attempt is paid for, whatever has become of it."""
        rows = ledger.place[ledger.cells.taken]
        return len(rows) if (cost := self.cost_of(rows)) is None else cost

    def on(self, evidence: Evidence, ledger: Ledger) -> Evidence:
        """The ledger's evidence, with these."""
        if self.costs is None and self.groups is None:
            return evidence
        costs, groups = (_tensor(part, evidence.free.device) for part in self)
        return replace(evidence, costs=costs, groups=groups, paid=self.paid(ledger))


def round_of(
    ledger: Ledger, same: Names, where: Conditions, device: torch.device
) -> tuple[Tensor | None, Tensor | None]:
    """Which rows meet the conditions and limits, and a number that ``same`` rows share."""
    asked, texts = as_texts(same), as_texts(where)  # type: ignore[arg-type]
    if not asked and not texts and not ledger.screened.any():
        return None, None
    table = ledger.rows(slice(len(ledger.table)))
    names, columns = [find_column(name, table.columns) for name in asked], dict(table.items())
    _refuse_outcomes(ledger, names, "same")
    allowed = ~ledger.screened
    for text in texts:
        condition = Condition(text, columns, ledger.goal.levels)
        _refuse_outcomes(ledger, condition.names, "where")
        allowed &= condition.holds(dict.fromkeys(columns, slice(None)))
    plates = first_equal_rows(map(columns.__getitem__, names), np.zeros(len(table), int))
    return _tensor(allowed, device), _tensor(plates if names else None, device)


def _refuse_outcomes(ledger: Ledger, names: Iterable[Hashable], option: str) -> None:
    if measured := [name for name in names if name in ledger.goal.measured]:
        raise ValueError(
            f"Expected {option} to name what is known of a row before it is measured, got the "
            f"outcome {measured[0]!r}. A limit on an outcome is one of the constraints."
        )


def _tensor(values: np.ndarray | None, device: torch.device) -> Tensor | None:
    return None if values is None else torch.as_tensor(values, device=device)
