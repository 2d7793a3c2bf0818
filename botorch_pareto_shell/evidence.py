"""What is known in a campaign, as the one record that models and the planner work from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .support.rows import Rows

# Every other field has a line for each measurement, and is sliced and compared with the rest.
_OF_THE_CAMPAIGN = {"X_pending", "pending_rows", "free", "n_spent"}


@dataclass(frozen=True)
class Evidence:
    """The state of a campaign. Positions are rows of the pool, and -1 for a point outside it.

    ``evidence[at]`` is the same state with only some measurements, given as positions or a mask.
    """

    X: Tensor  # n x d: the rows with at least one measured value
    Y: Tensor  # n x m, in the order of goal.outcomes; NaN where unmeasured
    rows: Tensor  # n positions
    X_pending: Tensor  # p x d
    pending_rows: Tensor  # p positions
    free: Tensor  # N: the rows that may be suggested
    n_spent: int  # rows measured, pending or failed
    Yvar: Tensor | None = None  # n x m known noise variances
    trials: Tensor | None = None  # n: the Ax trial of each measurement

    @classmethod
    def of(
        cls,
        pool: Rows,
        rows: np.ndarray,
        Y: np.ndarray,
        pending: np.ndarray,
        *,
        allowed: np.ndarray | None = None,
        encode: Callable[[np.ndarray], Tensor] | None = None,
        **fields: np.ndarray,
    ) -> Self:
        """The evidence of ``k`` attempts, each measured, pending or failed, in the order given.

        Args:
            pool: The ``N x d`` features, such as ``CandidatePool.rows``.
            rows: The attempts' ``k`` positions.
            Y: Their ``k x m`` values, NaN where there is none.
            pending: ``k`` booleans: whether a value is still awaited.
            allowed: ``N`` booleans, if not every untried row may be suggested.
            encode: From indices of attempts to their features, if some lie outside the pool.
            fields: Any optional field, with a line for each attempt. NaN throughout means None.
        """
        tensor = partial(torch.tensor, device=pool.device)
        measured, waiting = np.flatnonzero(~np.isnan(Y).all(1)), np.flatnonzero(pending)
        features = encode or (lambda at: pool[tensor(rows[at])])
        free = np.ones(len(pool), bool) if allowed is None else allowed.copy()
        free[rows[rows >= 0]] = False
        optional = {name: values[measured] for name, values in fields.items()}
        return cls(
            X=features(measured),
            Y=tensor(Y[measured]),
            rows=tensor(rows[measured]),
            X_pending=features(waiting),
            pending_rows=tensor(rows[waiting]),
            free=tensor(free),
            n_spent=len(rows),
            **{name: None if np.isnan(v).all() else tensor(v) for name, v in optional.items()},
        )

    def __getitem__(self, at: Tensor | np.ndarray | slice | list[int]) -> Self:
        sliced: dict = {name: values[at] for name, values in self._measurements().items()}
        return replace(self, **sliced)

    @property
    def complete(self) -> Tensor:
        """Which of the ``n`` measurements have a value for every outcome."""
        return ~self.Y.isnan().any(-1)

    def measures_as(self, other: "Evidence") -> bool:
        """Whether both hold the same measurements, so that one fit serves them."""
        ours, theirs = self._measurements(), other._measurements()
        return ours.keys() == theirs.keys() and all(
            x.shape == theirs[name].shape and x.allclose(theirs[name], 0, 0, equal_nan=True)
            for name, x in ours.items()
        )

    def _measurements(self) -> dict[str, Tensor]:
        return {k: v for k, v in vars(self).items() if k not in _OF_THE_CAMPAIGN and v is not None}
