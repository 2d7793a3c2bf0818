"""Pareto-shell metrics as a campaign goes: one callback for BoTorch loops, Campaign and Ax."""

from collections import Counter
from collections.abc import Sequence
from math import ceil
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .assessment import error_or_nan, held_out
from .evidence import Evidence
from .pareto import as_outcomes
from .planner import Planner
from .support.choices import check_whole
from .support.errors import listed
from .tables.goals import Goal, in_shell

Rows = Tensor | np.ndarray | Sequence[int]
Key = tuple[int, int, int]
_COLUMNS = ["step", "row", "stratum", "n_front", "mean_stratum"]


class Scorecard:
    """The paper's metrics against one table of outcomes, whose strata are computed once.

    Args:
        Y: ``N x m`` outcomes in the order of ``goal.outcomes``, NaN where unknown.
        goal: By default every column is maximised.
        shell: The shell error is taken over this many strata.

    Attributes:
        strata: Each row's stratum number, and 0 if it is infeasible or incomplete.
    """

    def __init__(self, Y: Tensor, goal: Goal | None = None, shell: int = 3) -> None:
        self.goal = goal or Goal(dict.fromkeys(range(Y.shape[-1]), "max"))
        self.Y, self.strata = Y, self.goal.strata(Y)
        self._values, self._shell = self.goal.compared(Y), in_shell(self.strata, shell)
        self._last = int(self.strata.max()) if len(Y) else 0

    def discovery(self, rows: Rows) -> dict[str, float]:
        """``n_front`` and ``mean_stratum``, or ``n_hits``, of these positions, each taken once."""
        rows = torch.as_tensor(rows, dtype=torch.long).unique()
        return self.goal.tally(self.strata[rows], self._last)

    def errors(self, Y_pred: Tensor) -> dict[str, float]:
        """``global_error`` and ``shell_error`` of ``N x m`` predictions, NaN where undefined."""
        if Y_pred.shape != self.Y.shape:
            raise ValueError(
                f"Expected Y_pred of shape {tuple(self.Y.shape)}, got {tuple(Y_pred.shape)}."
            )
        predicted = self.goal.compared(Y_pred.detach().to(self.Y))
        known = ~self._values.isnan().any(-1)
        parts = {"global_error": known, "shell_error": self._shell}
        return {name: error_or_nan(self._values[at], predicted[at]) for name, at in parts.items()}


class ShellTracker:
    """Records front size, mean stratum, and global and shell error, one line a measurement.

    Call it with a ``Campaign``, or with an Ax ``Client`` or ``Orchestrator`` that runs a
    ``pool_strategy``, as often as you like: only new measurements add lines. A plain BoTorch loop
    calls ``update``. The errors are those of the model at the time of the call, so they stand on
    the last line that it adds.

    Args:
        truth: The true outcomes of every row of the pool: a table with the outcome columns, or an
            ``N x m`` tensor. With it the metrics are the paper's, and ``basis`` is ``"truth"``.
            Without it ``basis`` is ``"observed"``: strata are taken among the measured rows, and
            errors are those of held-out predictions of them.
        shell: The shell error is taken over this many strata.
        initial: Positions of rows that were given rather than picked. They get no line, and
            ``n_front`` and ``mean_stratum`` leave them out.
    """

    def __init__(
        self,
        truth: pd.DataFrame | Tensor | np.ndarray | None = None,
        *,
        shell: int = 3,
        initial: Rows = (),
    ) -> None:
        if shell < 1 or shell != int(shell):
            raise ValueError(f"Expected a shell that is a whole number from 1, got {shell}.")
        as_given = truth is None or isinstance(truth, pd.DataFrame)
        self._truth: Any = truth if as_given else as_outcomes(truth, "truth").detach().double()
        self.shell = shell
        self._initial = set(_positions(initial))
        self._scorecard: Scorecard | None = None
        self._seen: set[Key] = set()
        self._partial: dict[Key, dict[str, float]] = {}
        self._lines: list[dict[str, float]] = []

    @property
    def history(self) -> pd.DataFrame:
        """The lines so far. ``row`` is a position in the pool, and Ax adds ``trial``."""
        first = self._lines[0] if self._lines else dict.fromkeys(_COLUMNS)
        columns = list(dict.fromkeys([*first, "global_error", "shell_error"]))
        basis = "observed" if self._truth is None else "truth"
        return pd.DataFrame(self._lines, columns=columns).assign(basis=basis)

    def __call__(self, source: Any) -> None:
        """Record what a ``Campaign``, an Ax ``Client`` or an ``Orchestrator`` has measured."""
        self.replay(source, n_fits=1)

    def replay(self, source: Any, n_fits: int = 20) -> None:
        """Like a call, with the errors at up to ``n_fits`` points along the new measurements.

        The model is fitted to those up to each point, in the order of Ax's trials or of the table.
        """
        check_whole(1, n_fits=n_fits)
        planner, evidence = _state_of(source)
        trials = evidence.trials
        keys = _keys(evidence.rows.tolist(), None if trials is None else trials.tolist())
        self._forget_completed(keys, evidence.Y)
        old, new = self._split(keys)
        new.sort(key=lambda i: keys[i][0])
        size = max(1, ceil(len(new) / n_fits))
        for start in range(0, len(new), size):
            chunk = new[start : start + size]
            so_far = evidence[sorted(old + chunk)]
            if self._truth is None:
                scorecard = Scorecard(so_far.Y, planner.goal, self.shell)
                Y_pred = held_out(planner, so_far).median
            else:
                scorecard = self._true_scorecard(planner)
                Y_pred = planner.predict(so_far, planner.pool.X).median
            self._record(keys, old, chunk, evidence.Y, scorecard, Y_pred)
            old += chunk

    def update(
        self, rows: Rows | None = None, *, Y: Tensor | None = None, Y_pred: Tensor | None = None
    ) -> None:
        """Record the state of a plain BoTorch loop, in which every column is maximised.

        Args:
            rows: The positions of all rows measured so far, in order. Needed with ``truth``.
            Y: Their ``n x M`` outcomes. Needed without ``truth``.
            Y_pred: With ``truth``, predictions of every row of the pool. Without it, held-out
                predictions of ``Y``. If left out, so are the errors.
        """
        if isinstance(self._truth, pd.DataFrame):
            raise ValueError("Expected truth as a tensor of maximised columns, got a table.")
        if self._truth is None:
            if Y is None:
                raise ValueError("Expected the measured Y, as this tracker was given no truth.")
            Y = as_outcomes(Y).detach().double()
            scorecard = Scorecard(Y, shell=self.shell)
            positions = list(range(len(Y))) if rows is None else _positions(rows)
            if len(positions) != len(Y):
                raise ValueError(f"Expected {len(Y)} rows, as Y has, got {len(positions)}.")
        else:
            if rows is None:
                raise ValueError("Expected the positions of the measured rows, got none.")
            scorecard = self._scorecard = self._scorecard or Scorecard(
                self._truth, None, self.shell
            )
            positions = _positions(rows)
            if outside := [row for row in positions if row >= len(self._truth)]:
                raise ValueError(f"Expected rows below {len(self._truth)}, got {listed(outside)}.")
            Y = self._truth[positions]
        keys = _keys(positions, None)
        if lacking := sorted(row for _, row, _ in self._seen.difference(keys)):
            raise ValueError(
                f"Expected all rows measured so far, but these are missing: {listed(lacking)}."
            )
        self._record(keys, *self._split(keys), Y, scorecard, Y_pred)

    def _forget_completed(self, keys: list[Key], Y: Tensor) -> None:
        """Drop the lines of partial measurements that are now complete, to record them anew."""
        for key, incomplete in zip(keys, Y.isnan().any(-1).tolist(), strict=True):
            if key in self._partial and not incomplete:
                self._lines.remove(self._partial.pop(key))
                self._seen.remove(key)
        for step, line in enumerate(self._lines, 1):
            line["step"] = step

    def _split(self, keys: list[Key]) -> tuple[list[int], list[int]]:
        """Which measurements have been recorded, and which are new."""
        old = [i for i, key in enumerate(keys) if key in self._seen]
        return old, [i for i, key in enumerate(keys) if key not in self._seen]

    def _record(
        self,
        keys: list[Key],
        old: list[int],
        new: list[int],
        Y: Tensor,
        scorecard: Scorecard,
        Y_pred: Tensor | None,
    ) -> None:
        errors = {} if Y_pred is None else scorecard.errors(torch.as_tensor(Y_pred))
        measured, before = list(old), len(self._lines)
        for i in new:
            trial, row, _ = keys[i]
            measured.append(i)
            self._seen.add(keys[i])
            if row in self._initial:
                continue
            if self._truth is None:
                card = Scorecard(Y[measured], scorecard.goal)
                picks = [at for at, j in enumerate(measured) if keys[j][1] not in self._initial]
                stratum = int(card.strata[-1])
            else:
                card = scorecard
                picks = list({keys[j][1] for j in measured} - self._initial - {-1})
                stratum = int(card.strata[row]) if row >= 0 else 0
            line = {"step": len(self._lines) + 1, "row": row, "stratum": stratum}
            self._lines.append(
                line | card.discovery(picks) | ({"trial": trial} if trial >= 0 else {})
            )
            if self._truth is None and Y[i].isnan().any():
                self._partial[keys[i]] = self._lines[-1]
        if len(self._lines) > before:
            self._lines[-1] |= errors

    def _true_scorecard(self, planner: Planner) -> Scorecard:
        if self._scorecard is None or self._scorecard.goal != planner.goal:
            self._scorecard = Scorecard(
                true_outcomes(self._truth, planner), planner.goal, self.shell
            )
        return self._scorecard


def true_outcomes(truth: pd.DataFrame | Tensor, planner: Planner) -> Tensor:
    """The ``N x m`` true outcomes of the pool's rows. A table is matched to it by its index."""
    index, outcomes = planner.pool.table.index, planner.goal.outcomes
    if isinstance(truth, pd.DataFrame):
        if not truth.index.equals(index):
            if len(missing := index.difference(truth.index)):
                raise ValueError(f"Expected every row in truth, but it lacks {listed(missing)}.")
            truth = truth.loc[index]
        truth = torch.tensor(planner.goal.read(truth).values)
    if truth.shape != (len(index), len(outcomes)):
        raise ValueError(
            f"Expected truth with {len(index)} rows and the columns {listed(outcomes)}, "
            f"got shape {tuple(truth.shape)}."
        )
    return truth


@runtime_checkable
class _Planning(Protocol):
    """A ``Campaign`` or a ``PoolStrategy``."""

    planner: Planner
    evidence: Evidence


# Ax's two loops, declared here so that tracking does not load Ax.
@runtime_checkable
class _Orchestrator(Protocol):
    generation_strategy: object


@runtime_checkable
class _Client(Protocol):
    _maybe_generation_strategy: object


def _state_of(source: object) -> tuple[Planner, Evidence]:
    if isinstance(source, _Orchestrator):
        source = source.generation_strategy
    elif isinstance(source, _Client):
        source = source._maybe_generation_strategy
    if not isinstance(source, _Planning):
        raise ValueError(
            "Expected a Campaign, or an Ax Client or Orchestrator with a pool_strategy, "
            f"got {type(source).__name__}. Any other loop can call tracker.update."
        )
    return source.planner, source.evidence


def _positions(rows: Rows) -> list[int]:
    positions = torch.as_tensor(rows).flatten().tolist()
    if wrong := [row for row in positions if type(row) is not int or row < 0]:
        raise ValueError(f"Expected rows as positions from 0, got {listed(wrong)}.")
    return positions


def _keys(rows: list[int], trials: list[int] | None) -> list[Key]:
    """Name each measurement by its trial (or -1), its row, and which repeat of the two it is."""
    repeats: Counter[tuple[int, int]] = Counter()
    keys = []
    for pair in zip(trials or [-1] * len(rows), rows, strict=True):
        keys.append((*pair, repeats[pair]))
        repeats[pair] += 1
    return keys
