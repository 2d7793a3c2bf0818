"""What the model itself expects of the rows that are not measured, before any calibration."""

import warnings
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..acquisition.frontier.pareto_optimal import feasible_objectives, on_front
from ..acquisition.frontier.shortlist import Shortlister
from ..evidence import Evidence
from ..learning.choice import within_limits
from ..learning.lessons import Fit
from ..learning.replicates import merged
from ..objectives import constraint_functions
from ..pareto import pareto_front
from ..planner import Planner
from ..posterior.draws import PoolDraws
from ..support.errors import PoolExhaustedError
from .calibration import Count
from .record import with_ties
from .validation import in_order

# Hidden front rows are counted among this many candidates, of which the first are drawn jointly.
_CONTENDERS, _ANCHORS, _DRAWS = 4000, 400, 64
# If more than this share of them are on the front, so are others, and so many are counted instead.
_CROWDED, _MOST_CONTENDERS = 0.05, 16_000
# The method picks at most so many of the rows to forecast. The likeliest others follow.
_MOST_PLANNED = 100


class Prospects:
    """The candidates that are not yet found, and the model that knows nothing of the outliers.

    Attributes:
        found: How many candidates are on the measured front, or are hits.
        within: How many candidates are within the limits, of the ``judged`` that are complete.
        has_bound: Whether a value on the front is only a bound, beyond which the best may lie.
        open: Which of the ``N`` rows can be picked.
        unmeasured: Those, the pending rows and the partly measured ones.
    """

    def __init__(self, planner: Planner, evidence: Evidence) -> None:
        self.goal, self.pool, self.seed = planner.goal, planner.pool, planner.seed
        self.evidence = planner.trusted(in_order(evidence))
        # The planner keeps the fit that it will need for the next suggestion.
        self.planner = planner if self.evidence is evidence else copy(planner)
        possible, candidates = self.pool.usable, merged(evidence, self.goal)
        if evidence.known is not None:
            possible = possible & within_limits(evidence.known, self.goal)
        screened = possible.new_tensor(np.append(self.goal.screened(self.pool.table), False))
        possible, candidates = possible & ~screened[:-1], candidates[~screened[candidates.rows]]
        unmeasured, begun = evidence.free.clone(), torch.cat([evidence.pending_rows, evidence.rows])
        unmeasured[begun[begun >= 0]] = True
        unmeasured[candidates.rows[candidates.complete & (candidates.rows >= 0)]] = False
        self.open, self.unmeasured = evidence.free & possible, unmeasured & possible
        Y, sides = candidates.Y, candidates.censored
        sides = torch.zeros_like(Y) if sides is None else sides.nan_to_num()
        assured = self.goal.assured(Y, sides)
        found, within = self.goal.found(assured), self.goal.feasible(assured)
        self.found, self.within = int(found.sum()), int(within.sum())
        self.judged = int(candidates.complete.sum())
        # ``assured`` leaves a bound where it is only if the true value is better.
        is_beyond = (sides != 0) & assured.isclose(Y) & found[:, None]
        self.has_bound = bool(is_beyond[:, : len(self.goal.objectives)].any())

    @cached_property
    def fit(self) -> Fit | None:
        """None while there is no model, or the outcomes have hardly varied."""
        fit = self.planner.learn(self.evidence)
        if fit is None or (not self.goal.seeks_hits and fit.lessons.show_too_little):
            return None
        return fit

    @torch.no_grad()
    def hidden(self) -> list[Count]:
        """The unmeasured rows that are hits, or on the front of the whole table.

        A common value may be a ceiling or only the best so far. Then there is a count for each.
        """
        if self.goal.seeks_hits:
            return [_of_chances(self._chances[self.unmeasured])]
        most = int(self.unmeasured.sum())
        counts = self._on_front(self._contenders(_CONTENDERS), 0, most)
        if most > _CONTENDERS and counts[0].mean > _CROWDED * _CONTENDERS:
            return self._on_front(self._contenders(_MOST_CONTENDERS), 0, most)
        return counts

    @torch.no_grad()
    def gain(self, rows: Tensor) -> list[Count]:
        """Those rows that are hits, or on the front once they and the pending are measured."""
        if self.goal.seeks_hits:
            return [_of_chances(self._chances[rows])]
        pending = self.evidence.pending_rows.unique()
        pending = pending[(pending >= 0) & self.unmeasured[pending]]
        return self._on_front(torch.cat([pending, rows[:_CONTENDERS]]), len(pending), len(rows))

    def picks(self, n: int) -> Tensor:
        """The next ``n`` open rows: those of the method, and then the likeliest others."""
        rows = self.open.nonzero()[:, 0]
        picks = rows[:0] if n >= len(rows) else self._planned(min(n, _MOST_PLANNED))
        if len(picks) == n:
            return picks
        if self.goal.seeks_hits:
            likeliest = self._chances.argsort(descending=True, stable=True)
        else:
            likeliest = self._contenders(_CONTENDERS)
        others = torch.cat([likeliest[self.open[likeliest]], rows[~torch.isin(rows, likeliest)]])
        return torch.cat([picks, others[~torch.isin(others, picks)]])[:n]

    def _planned(self, n: int) -> Tensor:
        """Up to ``n`` rows as the method picks them, with the budget raised to allow for them."""
        goal, evidence, planner = self.goal, self.evidence, copy(self.planner)
        if goal.budget is not None:
            planner.goal = replace(goal, budget=max(goal.budget, evidence.n_spent + n))
        if goal.funds is not None and evidence.costs is not None:
            dearest = float(evidence.costs[self.open].topk(n).values.sum())
            planner.goal = replace(goal, funds=max(goal.funds, evidence.paid + dearest))
        # A method may give some rows no score. That is for a real suggestion to report.
        with suppress(PoolExhaustedError), warnings.catch_warnings(action="ignore"):
            return planner.suggest(evidence, n)[0]
        return evidence.rows[:0]

    @cached_property
    def _chances(self) -> Tensor:
        """The chance that each of the ``N`` rows succeeds and is a hit."""
        planner, evidence, pool = self.planner, self.evidence, self.pool
        chances = planner.hit_probability(evidence, pool.rows, evidence.known).nan_to_num()
        success = planner.success_probability(evidence, pool.rows)
        return chances if success is None else chances * success

    @cached_property
    def _measured(self) -> Tensor:
        """The outcomes of the feasible candidates."""
        assert self.fit is not None
        Y = self.fit.baseline[1]
        return Y[self.goal.feasible(Y)]

    def _contenders(self, k: int) -> Tensor:
        """The ``k`` unmeasured rows that are likeliest to be on the front, in that order."""
        assert self.fit is not None
        X = self.fit.inputs(self.pool.rows, self.evidence.known)
        options = {"objective": self.goal.objective, "constraints": self.goal.constraints}
        shortlister = Shortlister(self.fit.whole, self._measured, X[:1], self.seed, **options)
        return shortlister.near_front(X, self.unmeasured, k)[0]

    def _on_front(self, rows: Tensor, first: int, most: int) -> list[Count]:
        """Draw the rows' measurements, and count those from the ``first`` on the front."""
        assert self.fit is not None
        goal, fit, X = self.goal, self.fit, self.pool.take(rows)
        anchors, *others = fit.inputs(X, self.evidence.known_at(rows)).split(_ANCHORS)
        draws = PoolDraws(fit.whole, anchors, _DRAWS, self.seed, True, correlated=True)
        samples = torch.cat([draws.values, *(draws.at(x, together=True) for x in others)], 1)
        constraints = constraint_functions(goal.constraints)
        if (chances := self.planner.success_probability(self.evidence, X)) is not None:
            luck = chances.new_tensor(np.random.default_rng(self.seed).random(samples.shape[:2]))
            constraints.append(lambda _: luck - chances)
        measured = pareto_front(goal.objective(self._measured))

        def counted(outcomes: Tensor) -> Count:
            values = feasible_objectives(outcomes, goal.objective, constraints)
            wins = on_front(values, measured)
            counts = wins[:, first:].sum(1).double()
            has_one_best = len(goal.objectives) == 1 and wins.sum(1).max() <= 1
            return Count(float(counts.mean()), float(counts.var()), 1 if has_one_best else most)

        tied = with_ties(samples, fit.lessons.candidates)
        return [counted(tied)] if tied.equal(samples) else [counted(tied), counted(samples)]


def _of_chances(p: Tensor) -> Count:
    return Count(float(p.sum()), float((p * (1 - p)).sum()), len(p))
