"""The next batch: within the budget, on one plate, with its repeats."""

from dataclasses import replace
from functools import partial

import torch
from botorch.utils.sampling import manual_seed
from torch import Tensor
from torch.nn.functional import pad

from ..evidence import Evidence
from ..learning.choice import doubtful, within_limits
from ..learning.replicates import merged
from ..methods import HIT_METHODS
from ..optim.plates import best_plate, fillable, fullest, leading
from ..optim.pool import choose_rows, require_rows
from ..support import limits
from ..support.choices import check_whole
from ..tables.wording import amount
from .first_batch import at_random, spread_out
from .scorer import Scorer

# On a plate, a row too likely to fail counts for this share of its chance.
_DOOMED = 1e-3


class Planner(Scorer):
    """Chooses and predicts rows. Its answers depend on the evidence and the seed alone.

    Args:
        pool: The candidates.
        goal: The objectives and constraints, or what a hit is.
        method: A name in ``METHODS`` (for hits, ``HIT_METHODS``), or a function from a
            ``Situation`` to any acquisition function.
        model: A name in ``MODELS``, or a function ``(X, Y) -> Model`` that returns a fitted
            model. If some rows are partly measured, it is called once for each outcome.
        seed: Fixes every random choice.
    """

    def suggest(
        self,
        evidence: Evidence,
        n: int,
        repeats: int = 0,
        *,
        allowed: Tensor | None = None,
        plates: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The positions of the next ``n`` rows, and their values: NaN where no criterion chose.

        They are new recipes while there are any, within the known limits, and likely to succeed.
        The last ``repeats`` of them are measured rows whose place on the front, or among the hits,
        is most in doubt. If fewer than that are measured and not pending, new rows make it up.

        ``allowed`` marks the only rows that this batch may hold. The others stay rivals for the
        front, and part of a search's future. ``plates`` numbers the rows from 0 to at most
        ``N - 1``, and the whole batch has one number.
        """
        check_whole(1, n=n)
        check_whole(0, repeats=repeats)
        if repeats > n:
            raise ValueError(f"Expected at most {n} repeats in a batch of {n}, got {repeats}.")
        evidence, budget = self._usable(evidence), self.goal.budget
        size = n if budget is None else min(n, max(0, budget - evidence.n_spent))
        limits.BATCH.check(min(size, int(evidence.free.sum()) + repeats))
        allowed = torch.ones_like(evidence.free) if allowed is None else allowed
        within = allowed
        if plates is not None and size:
            within = self._plate(evidence, size, min(size, repeats), allowed, plates)
        again = self._doubtful(evidence, min(size, repeats), within)
        paid = evidence if evidence.costs is None else evidence.paying(again)
        rows, values = self._choose(paid, size - len(again), within)
        if (count := len(rows) + len(again)) < n:
            require_rows(count, n, self._why_no_more(evidence, rows, again, allowed, within))
        return torch.cat([rows, again]), pad(values, (0, len(again)), value=torch.nan)

    def _why_no_more(
        self, evidence: Evidence, rows: Tensor, again: Tensor, allowed: Tensor, within: Tensor
    ) -> str:
        """What ended a batch of these rows, which were ``within`` a plate of the allowed ones."""
        goal, left = self.goal, evidence.free.index_fill(0, rows, False)
        after = evidence.paying(torch.cat([rows, again]))
        if (budget := goal.budget) is not None and after.n_spent >= budget and left.any():
            return f"{after.n_spent} rows are measured, pending or failed, of a budget of {budget}"
        if goal.funds is not None and after.costs is not None:
            costs = after.costs[left & (within if len(rows) + len(again) else allowed)]
            if len(costs) and after.paid + costs.min() > goal.funds:
                return (
                    f"the cheapest costs {amount(float(costs.min()))}, and "
                    f"{amount(max(0.0, goal.funds - after.paid))} is left of the budget of "
                    f"{amount(goal.funds)}"
                )
        if (left & within).any():
            return "the method gives each no score"
        if (left & allowed).any():
            return "no open row shares the batch's values"
        if left.any():
            return "no open row meets the conditions"
        if evidence.known is not None and goal.bounds:
            return "each is measured, pending or failed, or outside a limit on a known column"
        return "each is measured, pending or failed"

    def _plate(
        self, evidence: Evidence, n: int, repeats: int, allowed: Tensor, plates: Tensor
    ) -> Tensor:
        """The allowed rows of the best plate for a batch of ``n``, with up to so many repeats."""
        terms = self._terms(evidence)
        allowed = allowed if terms is None else allowed & terms.affordable([])
        unlimited = replace(evidence, costs=None, groups=None)
        doubted = self._doubtful(unlimited, len(allowed) if repeats else 0, allowed)
        spare = leading(plates, doubted, repeats)
        rows = fillable(plates, (evidence.free & allowed).index_fill(0, spare, True), n, terms)
        free = rows & evidence.free
        if n == repeats or not free.any():
            if len(first := torch.cat([doubted[rows[doubted]], free.nonzero()[:, 0]])) == 0:
                return rows
            return allowed & (plates == plates[first[0]])
        n -= repeats
        build = HIT_METHODS["greedy"].build if self.goal.seeks_hits else self.method.build
        with manual_seed(self._step_seed(evidence)):
            step = self._situation(replace(evidence, free=self._preferred(evidence, n)))
            if step and build:
                success = self.success_probability(evidence, self.pool.rows)
                success = torch.ones_like(free).double() if success is None else success
                success = success.where(success >= self.least_chance(evidence), _DOOMED * success)

                def preferred(own: Tensor) -> Tensor:
                    return self._preferred(replace(evidence, free=own), n)

                best = best_plate(build(step), step.X, n, plates, free, preferred, success, terms)
                return allowed & (plates == best)
        among = self._preferred(replace(evidence, free=fullest(plates, free, n)), n)
        return allowed & (plates == plates[self._choose_among(evidence, 1, among)[0]])

    def _choose(self, evidence: Evidence, n: int, allowed: Tensor) -> tuple[Tensor, Tensor]:
        """Up to ``n`` of the allowed free rows. When the new recipes run out, the rest follow."""
        rows, values = evidence.rows[:0], evidence.X.new_empty(0)
        while (wanted := n - len(rows)) > 0:
            free, terms = evidence.free & allowed, self._terms(evidence)
            if not (free := free if terms is None else free & terms.affordable([])).any():
                break
            rivals = among = self._preferred(replace(evidence, free=free), wanted)
            if not free.equal(evidence.free):
                rivals = among | self._preferred(evidence, wanted)
            size = min(wanted, int(among.sum()))
            # While an outcome has never moved, no model knows where it will: every other row looks.
            looking = 0 if len(rows) or not self._is_stuck(evidence) else size
            looking = (looking + evidence.n_spent % 2) // 2
            size = looking or size
            choose = self._without_criterion if looking else self._choose_among
            new, own = choose(replace(evidence, free=rivals), size, among)
            rows, values = torch.cat([rows, new]), torch.cat([values, own])
            # A dear row may have ended it, while a cheap one that was not preferred is left.
            if len(new) < (size if terms is None else 1):
                break
            evidence = replace(
                evidence.paying(new),
                X_pending=torch.cat([evidence.X_pending, self.pool.take(new)]),
                pending_rows=torch.cat([evidence.pending_rows, new]),
                free=evidence.free.index_fill(0, new, False),
            )
        return rows, values

    def _choose_among(self, evidence: Evidence, n: int, among: Tensor) -> tuple[Tensor, Tensor]:
        with manual_seed(self._step_seed(evidence)):
            if (step := self._situation(evidence)) and self.method.build:
                return choose_rows(self.method.build(step), step.X, n, among, terms=step.terms)
        return self._without_criterion(evidence, n, among)

    def _is_stuck(self, evidence: Evidence) -> bool:
        """Whether an outcome has had one value so far, and that one is not what is wanted."""
        if self.method.build is None or (fit := self.learn(evidence)) is None:
            return False
        # What is minimised has nowhere to go from 0, nor what has a target from that.
        ideals = [0 if way == "min" else way for way in self.goal.objectives.values()]
        limits = self.goal.constraints
        return any(
            value != ideals[i] if i < len(ideals) else not limits[i][0] <= value <= limits[i][1]
            for i, value in fit.lessons.constant.items()
        )

    def _without_criterion(
        self, evidence: Evidence, n: int, among: Tensor
    ) -> tuple[Tensor, Tensor]:
        if evidence.X_failed is not None:
            # A first batch keeps as far from failures as from other runs.
            tried = torch.cat([evidence.X_pending, evidence.X_failed])
            evidence = replace(evidence, X_pending=tried)
        draw = at_random if self.method.build is None else partial(spread_out, goal=self.goal)
        rows = draw(self.pool, replace(evidence, free=among), n, self.seed, self._terms(evidence))
        return rows, evidence.X.new_full((len(rows),), torch.nan)

    def _doubtful(self, evidence: Evidence, k: int, allowed: Tensor) -> Tensor:
        """The positions of up to ``k`` allowed rows to measure again, which can be paid for."""
        if k == 0:
            return evidence.rows[:0]
        candidates, at = merged(evidence, self.goal), evidence.candidates
        found = self.goal.found(candidates.Y)
        chances = found.to(candidates.Y)
        if (known := self.front_probability(evidence)) is not None:
            chances[at] = known.nan_to_num(0.5)
        chances[at[self.outliers(evidence).any(1) & (at.bincount()[at] == 1)]] = 0.5
        rows = doubtful(candidates, chances, found, at.bincount(), len(found))
        if evidence.known is not None:
            allowed = allowed & within_limits(evidence.known, self.goal)
        rows, terms = rows[allowed[rows]], self._terms(evidence)
        return rows[:k] if terms is None else terms.afforded(rows, k)
