"""What the model itself expects of the rows that are not measured, before any calibration."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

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
from .validation import in_order, trusted

# Hidden front rows are counted among this many candidates, of which the first are drawn jointly.
_CONTENDERS, _ANCHORS, _DRAWS = 4000, 400, 64
# The method picks at most so many of the rows to forecast. The likeliest others follow.
_MOST_PLANNED = 100
_BLOCK = 8192
# A value is common if so many of an outcome's measurements, and this share of them, have it.
_FEWEST_TIES, _TIED_SHARE = 3, 0.1


class Count(NamedTuple):
    """How many of ``most`` rows the model expects to be finds."""

    mean: float
    variance: float
    most: int


class Prospects:
    """The candidates that are not yet found, and the model that knows nothing of the outliers.

    Attributes:
        found: How many candidates are on the measured front, or are hits.
        open: Which of the ``N`` rows can be picked.
        unmeasured: Those, the pending rows and the partly measured ones.
    """

    def __init__(self, planner: Planner, evidence: Evidence) -> None:
        self.goal, self.pool, self.seed = planner.goal, planner.pool, planner.seed
        self.evidence = trusted(planner, in_order(evidence))
        # The planner keeps the fit that it will need for the next suggestion.
        self.planner = planner if self.evidence is evidence else copy(planner)
        possible, candidates = self.pool.usable, merged(self.evidence, self.goal)
        if evidence.known is not None:
            possible = possible & within_limits(evidence.known, self.goal)
        unmeasured, begun = evidence.free.clone(), torch.cat([evidence.pending_rows, evidence.rows])
        unmeasured[begun[begun >= 0]] = True
        unmeasured[candidates.rows[candidates.complete & (candidates.rows >= 0)]] = False
        self.open, self.unmeasured = evidence.free & possible, unmeasured & possible
        Y = candidates.Y
        if candidates.censored is not None:
            Y = self.goal.assured(Y, candidates.censored.nan_to_num())
        self.found = int(self.goal.found(Y).sum())

    @cached_property
    def fit(self) -> Fit | None:
        """None while there is no model, or the outcomes have hardly varied."""
        fit = self.planner.learn(self.evidence)
        if fit is None or (not self.goal.seeks_hits and fit.lessons.show_too_little):
            return None
        return fit

    @torch.no_grad()
    def hidden(self) -> Count:
        """The unmeasured rows that are hits, or on the front of the whole table."""
        most = int(self.unmeasured.sum())
        if self.goal.seeks_hits:
            return _of_chances(self._chances[self.unmeasured])
        return self._on_front(self._contenders, 0, most)

    @torch.no_grad()
    def gain(self, rows: Tensor) -> Count:
        """Those rows that are hits, or on the front once they and the pending are measured."""
        if self.goal.seeks_hits:
            return _of_chances(self._chances[rows])
        pending = self.evidence.pending_rows.unique()
        pending = pending[(pending >= 0) & self.unmeasured[pending]]
        return self._on_front(torch.cat([pending, rows]), len(pending), len(rows))

    def picks(self, n: int) -> Tensor:
        """The next ``n`` open rows, as if the budget allowed for them."""
        goal, evidence, rows = self.goal, self.evidence, self.open.nonzero()[:, 0]
        if n >= len(rows):
            return rows
        if goal.budget is not None:
            goal = replace(goal, budget=max(goal.budget, evidence.n_spent + n))
        if goal.funds is not None and evidence.costs is not None:
            dearest = float(evidence.costs[rows].topk(n).values.sum())
            goal = replace(goal, funds=max(goal.funds, evidence.paid + dearest))
        planner = copy(self.planner)
        planner.goal = goal
        picks = planner.suggest(evidence, min(n, _MOST_PLANNED))[0]
        if len(picks) == n:
            return picks
        likeliest = self._chances.argsort(descending=True) if goal.seeks_hits else self._contenders
        others = torch.cat([likeliest[self.open[likeliest]], rows[~torch.isin(rows, likeliest)]])
        return torch.cat([picks, others[~torch.isin(others, picks)]])[:n]

    @cached_property
    def _chances(self) -> Tensor:
        """The chance that each of the ``N`` rows succeeds and is a hit."""
        planner, evidence, pool = self.planner, self.evidence, self.pool
        blocks = torch.arange(len(pool), device=self.open.device).split(_BLOCK)
        hits = [
            planner.hit_probability(evidence, pool.take(at), evidence.known_at(at)) for at in blocks
        ]
        chances = torch.cat(hits).nan_to_num()
        success = planner.success_probability(evidence, pool.rows)
        return chances if success is None else chances * success

    @cached_property
    def _measured(self) -> Tensor:
        """The outcomes of the feasible candidates."""
        assert self.fit is not None
        Y = self.fit.baseline[1]
        return Y[self.goal.feasible(Y)]

    @cached_property
    def _contenders(self) -> Tensor:
        """The unmeasured rows that are likeliest to be on the front, in that order."""
        assert self.fit is not None
        X = self.fit.inputs(self.pool.rows, self.evidence.known)
        options = {"objective": self.goal.objective, "constraints": self.goal.constraints}
        shortlister = Shortlister(self.fit.whole, self._measured, X[:1], self.seed, **options)
        return shortlister.near_front(X, self.unmeasured, _CONTENDERS)[0]

    def _on_front(self, rows: Tensor, first: int, most: int) -> Count:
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
        seen = fit.lessons.candidates.Y.masked_fill(self.evidence.is_known, torch.nan)
        values = feasible_objectives(_with_ties(samples, seen), goal.objective, constraints)
        measured = pareto_front(goal.objective(self._measured))
        counts = on_front(values, measured)[:, first:].sum(1).double()
        return Count(float(counts.mean()), float(counts.var()), most)


def _of_chances(p: Tensor) -> Count:
    return Count(float(p.sum()), float((p * (1 - p)).sum()), len(p))


def _with_ties(samples: Tensor, Y: Tensor) -> Tensor:
    """Move each draw whose nearest measurement is a common value onto that value.

    Continuous draws never tie, but grades and yields of 100% do, and equal rows share the front.
    """
    tied = samples.clone()
    for i, y in enumerate(Y.T):
        levels, counts = y[~y.isnan()].unique(return_counts=True)
        common = counts >= max(_FEWEST_TIES, _TIED_SHARE * int(counts.sum()))
        if common.any():
            nearest = torch.bucketize(samples[..., i].contiguous(), (levels[1:] + levels[:-1]) / 2)
            tied[..., i] = levels[nearest].where(common[nearest], samples[..., i])
    return tied
