"""What is known in a campaign, as the one record that models and the planner work from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .support.rows import Rows

# No model depends on the first fields. All but the second have a line for each measurement.
_OF_THE_STEP = {"X_pending", "pending_rows", "free", "n_spent", "costs", "paid", "groups"}
_OF_THE_CAMPAIGN = {*_OF_THE_STEP, "known", "X_failed", "failed_rows"}


@dataclass(frozen=True)
class Evidence:
    """The state of a campaign. Positions are rows of the pool, and -1 for a point outside it.

    Measurements at one position, or at one point outside the pool, are replicates of a candidate.
    ``evidence[at]`` is the same state with only some measurements, given as positions or a mask.
    """

    X: Tensor  # n x d: the rows with at least one measured value
    Y: Tensor  # n x m, in the order of goal.outcomes; NaN where unmeasured
    rows: Tensor  # n positions
    X_pending: Tensor  # p x d
    pending_rows: Tensor  # p positions
    free: Tensor  # N: the rows that may be suggested
    n_spent: int  # rows measured, pending or failed
    Yvar: Tensor | None = None  # n x m noise variances; NaN where none is stated
    trials: Tensor | None = None  # n: the Ax trial of each measurement
    censored: Tensor | None = None  # n x m: 1 if the value is above Y, -1 if below; else 0 or NaN
    written: Tensor | None = None  # n x m: Y before its bounds gave way to values beyond them
    known: Tensor | None = None  # N x m: what is given beforehand of each row; NaN elsewhere
    X_failed: Tensor | None = None  # f x d
    failed_rows: Tensor | None = None  # f positions
    costs: Tensor | None = None  # N: what each row costs
    paid: float = 0.0  # with costs, that of the rows measured, pending or failed
    groups: Tensor | None = None  # N: for each row, the position of the first of its group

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
        known: np.ndarray | None = None,
        failed: np.ndarray | None = None,
        **fields: np.ndarray,
    ) -> Self:
        """The evidence of ``k`` attempts, each measured, pending or failed, in the order given.

        Args:
            pool: The ``N x d`` features, such as ``CandidatePool.rows``.
            rows: The attempts' ``k`` positions. Replicates have that of their candidate.
            Y: Their ``k x m`` values, NaN where there is none.
            pending: ``k`` booleans: whether a value is still awaited.
            allowed: ``N`` booleans, if not every untried row may be suggested.
            encode: From indices of attempts to their features, if some lie outside the pool.
            known: ``N x m`` exact values of the pool's rows, NaN where none is given. They are
                copied into ``Y``. No value in such a column makes an attempt a measurement.
            failed: ``k`` booleans. By default, the attempts that are neither measured nor pending.
            fields: Any other field, such as ``Yvar`` or ``censored``, with a line for each
                attempt. NaN throughout means None.
        """
        tensor = partial(torch.tensor, device=pool.device)
        given = np.zeros(Y.shape[1], bool) if known is None else ~np.isnan(known).all(0)
        has_value = ~np.isnan(Y[:, ~given]).all(1)
        if known is not None:
            Y = np.where(np.isnan(known[rows]) | (rows < 0)[:, None], Y, known[rows])
        measured, waiting = np.flatnonzero(has_value), np.flatnonzero(pending)
        # A failure outside the pool is left out: its features may be what was wrong with it.
        lost = rows[(~has_value & ~pending if failed is None else failed) & (rows >= 0)]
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
            paid=0.0,
            known=tensor(known) if given.any() else None,
            X_failed=pool[tensor(lost)] if len(lost) else None,
            failed_rows=tensor(lost) if len(lost) else None,
            **{name: None if np.isnan(v).all() else tensor(v) for name, v in optional.items()},
        )

    def __getitem__(self, at: Tensor | np.ndarray | slice | list[int]) -> Self:
        sliced: dict = {name: x[at] for name, x in self._fields(_OF_THE_CAMPAIGN).items()}
        return replace(self, **sliced)

    @property
    def complete(self) -> Tensor:
        """Which of the ``n`` measurements have a value for every outcome."""
        return ~self.Y.isnan().any(-1)

    @property
    def candidates(self) -> Tensor:
        """For each measurement the number of its candidate, counted in order of appearance."""
        keys = self.rows.numpy(force=True).copy()
        if (outside := self.rows < 0).any():
            points = self.X[outside].unique(dim=0, return_inverse=True)[1]
            keys[keys < 0] = -1 - points.numpy(force=True)
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return self.rows.new_tensor(first.argsort().argsort()[inverse])

    @property
    def is_known(self) -> Tensor:
        """Which of the ``m`` outcomes are given beforehand, for some rows or for all."""
        if self.known is None:
            return self.free.new_zeros(self.Y.shape[-1])
        return ~self.known.isnan().all(0)

    def known_at(self, rows: Tensor | np.ndarray) -> Tensor | None:
        """What is given beforehand (``n x m``) at these positions, or None if nothing ever is."""
        if self.known is None:
            return None
        rows = torch.as_tensor(rows, device=self.known.device)
        return self.known[rows].masked_fill((rows < 0)[:, None], torch.nan)

    def paying(self, rows: Tensor) -> Self:
        """The same with these rows counted against the budget."""
        cost = 0.0 if self.costs is None else float(self.costs[rows].sum())
        return replace(self, n_spent=self.n_spent + len(rows), paid=self.paid + cost)

    def measures_as(self, other: "Evidence") -> bool:
        """Whether both hold the same results, so that one fit serves them."""
        ours, theirs = self._fields(_OF_THE_STEP), other._fields(_OF_THE_STEP)
        return ours.keys() == theirs.keys() and all(
            x is theirs[name]
            or (x.shape == theirs[name].shape and x.allclose(theirs[name], 0, 0, equal_nan=True))
            for name, x in ours.items()
        )

    def _fields(self, but: set[str]) -> dict[str, Tensor]:
        return {k: v for k, v in vars(self).items() if k not in but and v is not None}
