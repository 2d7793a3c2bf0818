"""Pareto-shell metrics as a campaign goes: one callback for BoTorch loops, Campaign and Ax."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import ceil
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import pad

from .assessment import error_or_nan, held_out
from .campaign import Campaign
from .evidence import Evidence
from .pareto import as_outcomes
from .planner import Planner
from .support.choices import check_whole
from .support.errors import listed
from .support.lazy import load
from .tables.goals import Goal, in_shell
from .tables.reading.outcomes import Outcomes
from .tables.replicates import pooled_strata

Rows = Tensor | np.ndarray | Sequence[int]
Truth: TypeAlias = pd.DataFrame | Tensor
Key = tuple[int, int, int]
_COLUMNS = ["step", "row", "stratum", "n_front", "mean_stratum"]
SOURCES = "a Campaign, or an Ax Client, Orchestrator or Experiment"


class View(NamedTuple):
    """The measurements of a campaign or an experiment, and the means to model them."""

    planner: Planner
    evidence: Evidence
    rows: Tensor  # each measurement's position among the true outcomes, or -1
    X: Tensor | None = None  # the features of those, if they are not of the planner's pool
    candidates: np.ndarray | None = None  # for each row of the pool, the first of its candidate

    def observed(self, at: list[int], shell: int = 3) -> "Scorecard":
        """The card of these measurements alone."""
        evidence, goal = self.evidence[at], self.planner.goal
        return Scorecard(
            evidence.Y,
            goal,
            shell,
            candidates=evidence.candidates.numpy(force=True),
            side=evidence.censored,
            screened=np.append(self._screened(), False)[evidence.rows.numpy(force=True)],
        )

    def true(self, truth: Truth, shell: int = 3) -> "Scorecard":
        """The card of the true outcomes. A table is matched to a pool by its index.

        Rows that came with their results, from outside the table, may be lacking. They are NaN.
        """
        goal, index = self.planner.goal, self.planner.pool.table.index
        if isinstance(truth, pd.DataFrame):
            cells = goal.read(truth)
            Y, side = torch.tensor(cells.values), torch.tensor(cells.side)
        else:
            Y, side = truth, torch.zeros_like(truth)
        if Y.shape[1] != len(goal.outcomes):
            raise ValueError(
                f"Expected truth with the columns {listed(goal.outcomes)}, got {Y.shape[1]}."
            )
        if self.X is not None:
            return Scorecard(Y, goal, shell, candidates=self.candidates, side=side)
        if isinstance(truth, pd.DataFrame) and not truth.index.equals(index[: len(truth)]):
            at = truth.index.get_indexer(index)
        elif isinstance(truth, pd.DataFrame) or len(Y) <= len(index):
            at = pd.RangeIndex(len(Y)).get_indexer(range(len(index)))
        else:
            raise ValueError(f"Expected truth with {len(index)} rows, got {len(Y)}.")
        if len(missing := index[(at < 0) & self.evidence.free.numpy(force=True)]):
            raise ValueError(f"Expected every row in truth, but it lacks {listed(missing)}.")
        Y, side = pad(Y, (0, 0, 0, 1), value=torch.nan)[at], pad(side, (0, 0, 0, 1))[at]
        if (known := self.evidence.known) is not None:
            Y = Y.where(~Y.isnan(), known.to(Y))
        return Scorecard(
            Y, goal, shell, candidates=self.candidates, side=side, screened=self._screened()
        )

    def _screened(self) -> np.ndarray:
        return self.planner.goal.screened(self.planner.pool.table)


class Scorecard:
    """The paper's metrics against one table of outcomes, whose strata are computed once.

    Args:
        Y: ``N x m`` outcomes in the order of ``goal.outcomes``, NaN where unknown.
        goal: By default every column is maximised.
        shell: The shell error is taken over this many strata.
        candidates: ``N`` numbers. Rows with the same one are replicates, and count once.
        side: ``N x m``: 1 where the true value is above ``Y``, and -1 where it is below.
        screened: Marks the rows that are past one of the goal's ``screens``.

    Attributes:
        Y: For each row, the mean of its candidate.
        assured: The same, with each bound as the least favourable value that it allows.
        first: For each row, the position of its candidate's first.
        strata: Each row's stratum number, and 0 if it is infeasible or incomplete.
    """

    def __init__(
        self,
        Y: Tensor,
        goal: Goal | None = None,
        shell: int = 3,
        *,
        candidates: np.ndarray | None = None,
        side: Tensor | None = None,
        screened: np.ndarray | None = None,
    ) -> None:
        self.goal = goal or Goal(dict.fromkeys(range(Y.shape[-1]), "max"))
        group = np.arange(len(Y)) if candidates is None else pd.factorize(candidates)[0]
        cells = Outcomes.blank(*Y.shape)
        cells.values[:] = Y.numpy(force=True)
        cells.side[:] = 0 if side is None else side.nan_to_num().numpy(force=True)
        first, _, means, strata = pooled_strata(cells, group, self.goal)
        strata = strata[group] if screened is None else strata[group] * ~screened
        self.Y, side = Y.new_tensor(means.values[group]), Y.new_tensor(means.side[group])
        self.assured = self.goal.assured(self.Y, side)
        self.first, self.strata = (torch.tensor(x, device=Y.device) for x in (first[group], strata))
        self._values, self._shell = self.goal.compared(self.Y), in_shell(self.strata, shell)
        # Errors are taken once for each candidate, and a bound is no value to take one from.
        self._exact = ~(self._values.isnan() | (side[:, : self._values.shape[1]] != 0)).any(-1)
        self._exact &= self.first == torch.arange(len(Y), device=Y.device)
        self._last = int(self.strata.max()) if len(Y) else 0

    def discovery(self, rows: Rows) -> dict[str, float]:
        """``n_front`` and ``mean_stratum``, or ``n_hits``, of these positions' candidates."""
        rows = self.first[torch.as_tensor(rows, dtype=torch.long)].unique()
        return self.goal.tally(self.strata[rows], self._last)

    def stratum_of(self, row: int, y: Tensor) -> int:
        """That of a row, or if the table has none of it, the one that outcomes ``y`` would join."""
        if row >= 0 and not self.Y[row].isnan().all():
            return int(self.strata[row])
        return int(self.goal.strata(torch.cat([self.assured, y[None].to(self.Y)]))[-1])

    def tally(self, strata: Sequence[int]) -> dict[str, float]:
        """As ``discovery``, for rows of these strata."""
        return self.goal.tally(torch.tensor(strata, dtype=torch.long), max([self._last, *strata]))

    def errors(self, Y_pred: Tensor, usable: Tensor | None = None) -> dict[str, float]:
        """``global_error`` and ``shell_error`` of ``N x m`` predictions, NaN where undefined.

        ``usable`` marks the rows that can be predicted, if not all can.
        """
        if Y_pred.shape != self.Y.shape:
            raise ValueError(
                f"Expected Y_pred of shape {tuple(self.Y.shape)}, got {tuple(Y_pred.shape)}."
            )
        predicted = self.goal.compared(Y_pred.detach().to(self.Y))
        known = self._exact if usable is None else self._exact & usable.to(self._exact)
        parts = {"global_error": known, "shell_error": known & self._shell}
        return {name: error_or_nan(self._values[at], predicted[at]) for name, at in parts.items()}


class ShellTracker:
    """Records front size, mean stratum, and global and shell error, one line a measurement.

    Call it with a ``Campaign``, or with an Ax ``Client``, ``Orchestrator`` or ``Experiment``, as
    often as you like: only new measurements add lines. A plain BoTorch loop calls ``update``. The
    errors are those of the model at the time of the call, so they stand on the last line that it
    adds. For an Ax strategy that is not ours, that model is our GP, fitted to its trials.

    Args:
        truth: The true outcomes of every row of the pool: a table with the outcome columns, or an
            ``N x m`` tensor. In Ax without a pool, a table of any points, with a column for each
            parameter too. With it the metrics are the paper's, and ``basis`` is ``"truth"``.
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
        self._true_strata: dict[Key, int] = {}
        self._partial: dict[Key, dict[str, float]] = {}
        self._lines: list[dict[str, float]] = []

    @property
    def history(self) -> pd.DataFrame:
        """The lines so far. ``row`` is a position in the pool or -1, and Ax adds ``trial``."""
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
        seen = _view_of(source, self._truth)
        planner, evidence, trials = seen.planner, seen.evidence, seen.evidence.trials
        keys = _keys(seen.rows.tolist(), None if trials is None else trials.tolist())
        self._forget_completed(keys, evidence.Y)
        old, new = self._split(keys)
        new.sort(key=lambda i: keys[i][0])
        size = max(1, ceil(len(new) / n_fits))
        for start in range(0, len(new), size):
            chunk = new[start : start + size]
            so_far = evidence[sorted(old + chunk)]
            if self._truth is None:
                scorecard = seen.observed(sorted(old + chunk), self.shell)
                X, Y_pred = so_far.X, held_out(planner, so_far).median
            else:
                scorecard = self._true_scorecard(seen)
                X = planner.pool.X if seen.X is None else seen.X
                Y_pred = planner.predict(so_far, X, evidence.known).median
            errors = scorecard.errors(Y_pred, planner.pool.is_usable(X))
            self._record(keys, old, chunk, evidence.Y, seen.observed, errors)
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
            positions = list(range(len(Y))) if rows is None else _positions(rows)
            if len(positions) != len(Y):
                raise ValueError(f"Expected {len(Y)} rows, as Y has, got {len(positions)}.")
            scorecard = Scorecard(Y, shell=self.shell, candidates=np.array(positions))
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
        errors = {} if Y_pred is None else scorecard.errors(torch.as_tensor(Y_pred))

        def observed(at: list[int]) -> Scorecard:
            return Scorecard(Y[at], candidates=np.array(positions)[at])

        self._record(keys, *self._split(keys), Y, observed, errors)

    def _forget_completed(self, keys: list[Key], Y: Tensor) -> None:
        """Drop the lines of partial measurements that are now complete, to record them anew."""
        for key, incomplete in zip(keys, Y.isnan().any(-1).tolist(), strict=True):
            if key in self._partial and not incomplete:
                self._lines.remove(self._partial.pop(key))
                self._seen.remove(key)
                self._true_strata.pop(_candidate(key), None)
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
        observed: Callable[[list[int]], Scorecard],
        errors: dict[str, float],
    ) -> None:
        measured, before = list(old), len(self._lines)
        for i in new:
            trial, row, _ = keys[i]
            measured.append(i)
            self._seen.add(keys[i])
            if row in self._initial:
                continue
            if self._truth is None:
                card = observed(measured)
                picks = [at for at, j in enumerate(measured) if keys[j][1] not in self._initial]
                stratum, found = int(card.strata[-1]), card.discovery(picks)
            else:
                assert self._scorecard is not None
                picked = [j for j in measured if keys[j][1] not in self._initial]
                strata = {_candidate(keys[j]): self._true_stratum(keys[j], Y[j]) for j in picked}
                stratum = strata[_candidate(keys[i])]
                found = self._scorecard.tally([*strata.values()])
            line = {"step": len(self._lines) + 1, "row": row, "stratum": stratum}
            self._lines.append(line | found | ({"trial": trial} if trial >= 0 else {}))
            if (self._truth is None or stratum == 0) and Y[i].isnan().any():
                self._partial[keys[i]] = self._lines[-1]
        if len(self._lines) > before:
            self._lines[-1] |= errors

    def _true_stratum(self, key: Key, y: Tensor) -> int:
        assert self._scorecard is not None
        if _candidate(key) not in self._true_strata:
            self._true_strata[_candidate(key)] = self._scorecard.stratum_of(key[1], y)
        return self._true_strata[_candidate(key)]

    def _true_scorecard(self, seen: View) -> Scorecard:
        card, goal = self._scorecard, seen.planner.goal
        size = len(seen.planner.pool if seen.X is None else seen.X)
        if card is None or card.goal != goal or len(card.Y) != size:
            card = self._scorecard = seen.true(self._truth, self.shell)
            self._true_strata.clear()
        return card


def _view_of(source: object, truth: Truth | None) -> View:
    if isinstance(source, View):
        return source
    if isinstance(source, Campaign):
        evidence = source.evidence
        return View(source.planner, evidence, evidence.rows, candidates=source.candidates)
    # Only what comes from Ax may make us load Ax.
    if any(kind.__module__.startswith("ax.") for kind in type(source).__mro__):
        return load("ax.views:view_of")(source, truth)
    raise ValueError(
        f"Expected {SOURCES}, got {type(source).__name__}. Any other loop can call tracker.update."
    )


def _candidate(key: Key) -> Key:
    """The repeats of a row are one find. Each measurement outside the table is its own."""
    return key if key[1] < 0 else (-1, key[1], 0)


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
