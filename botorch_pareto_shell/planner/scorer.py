"""The criterion of one step, and what it is built from."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from botorch.models.model import Model
from botorch.utils.sampling import manual_seed
from torch import Tensor

from ..acquisition.terms import Terms
from ..evidence import Evidence
from ..learning.choice import likely, new_recipes
from ..learning.replicates import merged
from ..methods import Situation
from ..models import NeighborClassifier
from ..optim.pool import score_pool
from ..posterior.marginals import Predictor
from ..support.rows import Rows
from .learner import Learner


class Scorer(Learner):
    """The part of a ``Planner`` that values rows."""

    def score(self, evidence: Evidence, X: Rows, known: Tensor | None = None) -> Tensor:
        """The criterion's value at ``n x d`` rows, given the measurements but no pending row.

        Here and below, ``known`` holds the rows' ``n x m`` known values, as ``Evidence.known_at``
        gives them. What depends on one that is neither there nor modelled is NaN.
        """
        evidence = self._usable(evidence)
        alone = replace(evidence, X_pending=X[:0], pending_rows=evidence.rows[:0])
        with manual_seed(self._step_seed(evidence)):
            step = self._situation(replace(alone, free=self._preferred(evidence, 1)))
            if step and self.method.build and (fit := self.learn(evidence)):
                scores = score_pool(self.method.build(step), fit.inputs(X, known))
                return self._blanked(scores.masked_fill(fit.lacks(X, known), torch.nan), X)
        return evidence.X.new_full((len(X),), torch.nan)

    def _situation(self, evidence: Evidence) -> Situation | None:
        """What the criterion is built from, or None if there is no criterion yet."""
        if self.method.build is None or (fit := self.learn(evidence)) is None:
            return None
        X_baseline, Y_baseline = fit.baseline
        if not (len(Y_baseline) or self.goal.seeks_hits or self.method.plans_pool):
            return None
        known, terms = evidence.known_at(evidence.pending_rows), self._terms(evidence)
        progress, left = self._progress(evidence, terms)
        kept = ~fit.lacks(evidence.X_pending, known)
        X_pending = fit.inputs(evidence.X_pending, known)[kept]
        return Situation(
            model=fit.whole,
            X_baseline=X_baseline,
            Y_baseline=Y_baseline,
            objective=self.goal.objective,
            constraints=self.goal.constraints,
            X_pending=X_pending if len(X_pending) else None,
            X=fit.inputs(self._choices(fit.model), evidence.known),
            free=evidence.free,
            seed=self._step_seed(evidence),
            pending_rows=evidence.pending_rows[kept],
            progress=progress,
            budget=None if left is None else max(1, left) + len(X_pending),
            terms=terms,
            layout=self.pool.layout,
        )

    def _preferred(self, evidence: Evidence, n: int) -> Tensor:
        """The free rows that a batch of ``n`` is chosen among."""
        # Labels are of items, such as documents: one with a hit's features is likely another hit.
        fresh = evidence.free if self.goal.labels else new_recipes(self.pool, evidence, self.goal)
        free = fresh if fresh.any() else evidence.free
        if self.method.build is None or not free.any():
            return free
        chances = self.success_probability(evidence, self.pool.rows)
        return free if chances is None else likely(free, chances, self.least_chance(evidence), n)

    def _terms(self, evidence: Evidence) -> Terms | None:
        """The costs and the groups, if there are any. Without costs, a budget is one of rows."""
        goal, costs, groups = self.goal, evidence.costs, evidence.groups
        if costs is not None:
            terms = Terms(costs, goal.funds or math.inf, evidence.paid)
        elif groups is not None:
            ones = torch.ones_like(groups).double()
            terms = Terms(ones, goal.budget or math.inf, evidence.n_spent)
        else:
            return None
        if groups is None:
            return terms
        chances = partial(self._chances, evidence)
        candidates, pending = merged(evidence, goal), evidence.pending_rows
        found = candidates.rows[goal.found(candidates.Y) & (candidates.rows >= 0)]
        held = groups[found].bincount(minlength=len(groups)).double()
        if len(pending := pending[(pending >= 0) & ~torch.isin(pending, evidence.rows)]):
            held.index_add_(0, groups[pending], chances(pending.tolist()))
        return replace(terms, groups=groups, held=held, chances=chances)

    def _chances(self, evidence: Evidence, rows: list[int]) -> Tensor:
        """What each of these rows counts for in its group: its chance of a hit, or else 1."""
        X = self.pool.take(rows)
        if not self.goal.seeks_hits:
            return X.new_ones(len(X))
        return self.hit_probability(evidence, X, evidence.known_at(np.array(rows))).nan_to_num(1.0)

    def _progress(self, evidence: Evidence, terms: Terms | None) -> tuple[float | None, int | None]:
        """The share of the budget that is spent, and how many rows are left: at the median cost."""
        if (budget := self.goal.budget) is not None:
            return min(1.0, evidence.n_spent / budget), budget - evidence.n_spent
        if terms is None or (funds := self.goal.funds) is None:
            return None, None
        left = min(len(self.pool), math.ceil(terms.left([]) / float(terms.prices.median())))
        return min(1.0, evidence.paid / funds), left

    def _choices(self, model: Model) -> Rows:
        """The pool's rows. Exact GPs and the pool's own graph need them in no one tensor."""
        in_blocks = isinstance(model, NeighborClassifier) or Predictor(model).exact()
        return self.pool.rows if in_blocks and not self.method.dense else self.pool.X

    def _step_seed(self, evidence: Evidence) -> int:
        return int(np.random.SeedSequence([self.seed, len(evidence.X)]).generate_state(1)[0])
