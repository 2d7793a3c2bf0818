"""What a row is worth beyond its criterion's value: its cost, and how much its group has given."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeVar, runtime_checkable

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction
from torch import Tensor

# A free row is ranked as if it cost this share of the cheapest other, so hopeless ones still lose.
_FREE = 0.1
# Three rows at 0.1 fit a budget of 0.3.
_ROUNDING = 1e-13
# At 1, a likely second hit on a known scaffold still beats most chances of a new one.
_STEEPNESS = 4

Array = TypeVar("Array", Tensor, np.ndarray)


def gain(finds: Array) -> Array:
    """What one more find is worth in a group that is expected to hold so many.

    A group's worth thus grows as the logarithm of its finds (Nguyen and Garnett, 2023).
    """
    return 1 / (1 + _STEEPNESS * finds)


@dataclass(frozen=True)
class Terms:
    """The terms on which one batch is picked from ``N`` rows. ``picks`` are those taken so far.

    A row's weight is its ``gain`` over its cost.

    Attributes:
        costs: Of each row, from 0.
        funds: What may be spent in all.
        paid: What has been spent before this batch.
        groups: The group of each row, from 0 to ``N - 1``, if there are groups.
        held: With those, ``N`` counts by group: of its finds, and those expected of pending rows.
        chances: From rows to the chance that each is a find.
    """

    costs: Tensor
    funds: float = math.inf
    paid: float = 0.0
    groups: Tensor | None = None
    held: Tensor | None = None
    chances: Callable[[list[int]], Tensor] | None = None

    @cached_property
    def prices(self) -> Tensor:
        """The costs, with one above 0 for a free row."""
        priced = self.costs[self.costs > 0]
        return self.costs.clamp_min(_FREE * float(priced.min()) if len(priced) else 1.0)

    def left(self, picks: list[int]) -> float:
        """What can still be spent. Free rows can be had even past the budget."""
        return max(0.0, self.funds * (1 + _ROUNDING) - self.paid - float(self.costs[picks].sum()))

    def affordable(self, picks: list[int]) -> Tensor:
        """Which rows could be paid for next."""
        return self.costs <= self.left(picks)

    def afforded(self, rows: Tensor, n: int) -> Tensor:
        """At most ``n`` of these rows in their order, without those that cannot be paid for."""
        picks: list[int] = []
        while len(picks) < n and len(rows := rows[self.affordable(picks)[rows]]):
            picks.append(int(rows[0]))
            rows = rows[1:]
        return rows.new_tensor(picks)

    def finds(self, picks: list[int]) -> Tensor:
        """For each row, the finds expected of its group."""
        if self.groups is None or self.held is None:
            return torch.zeros_like(self.costs)
        if not picks:
            return self.held[self.groups]
        expected = self.held.new_ones(len(picks)) if self.chances is None else self.chances(picks)
        return self.held.index_add(0, self.groups[picks], expected.to(self.held))[self.groups]

    def weights(self, picks: list[int]) -> Tensor:
        """What each row's worth is multiplied by."""
        return gain(self.finds(picks)) / self.prices


@runtime_checkable
class HasWorth(Protocol):
    """A criterion whose values are neither amounts nor, as ``_log`` says, their logarithms."""

    def worth(self, values: Tensor) -> Tensor:
        """Amounts from 0 that rise with the values: twice as much is worth twice the cost."""


def worth_of(acq: AcquisitionFunction, values: Tensor) -> Tensor:
    """A criterion's values as amounts, which can be added up and divided by a cost."""
    if isinstance(acq, HasWorth):
        return acq.worth(values.double())
    return values.double().exp() if acq._log else values.double()
