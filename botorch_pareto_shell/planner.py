"""The engine behind Campaign, the command line and Ax: from what is known to the next rows."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import torch
from botorch.models.model import Model
from botorch.utils.sampling import manual_seed
from torch import Tensor
from torch.nn.functional import pad

from .acquisition.terms import Terms
from .evidence import Evidence
from .features.pool import CandidatePool
from .first_batch import at_random, spread_out
from .learning.censoring import uncensored
from .learning.choice import caution, doubtful, likely, new_recipes, within_limits
from .learning.lessons import Fit, Lessons
from .learning.outliers import find_outliers, tempered
from .learning.replicates import MOST_SMOOTHED, FitGP, found_chances, merged
from .methods import HIT_METHODS, Builder, Situation, find_method
from .models import NeighborClassifier, fit_gp
from .models.custom import Custom
from .models.gp.warp import spanning_decades
from .models.hits.beliefs import HitModel
from .models.hits.gaussian import as_hit_model, is_classifier
from .models.success import Success
from .models.table import MODELS, Surrogate, Task, check_model, resolve_model
from .optim.plates import best_plate, fillable, fullest, leading
from .optim.pool import choose_rows, require_rows, score_pool
from .posterior.marginals import InexactPosteriorError, Predictor
from .support import limits
from .support.choices import check_whole
from .support.rows import Rows
from .tables.goals import Goal, in_shell
from .tables.wording import amount

_SHELL = 3
# On a plate, a row too likely to fail counts for this share of its chance.
_DOOMED = 1e-3
_QUANTILES = (0.5, 0.05, 0.95)

MethodChoice = str | Builder
ModelChoice = str | Callable[[Tensor, Tensor], Model]


class Prediction(NamedTuple):
    """The median and a 90% interval of a new measurement, each ``n x m``. NaN without a model."""

    median: Tensor
    low: Tensor
    high: Tensor


class Planner:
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

    def __init__(
        self,
        pool: CandidatePool,
        goal: Goal,
        method: MethodChoice = "auto",
        model: ModelChoice = "auto",
        seed: int = 0,
    ) -> None:
        self.method = find_method(method, goal.aim)
        if not callable(model):
            check_model(model, goal.aim)
        if self.method.needs_budget and goal.budget is None and goal.funds is None:
            raise ValueError(
                f"The method {method!r} needs a budget: how many rows to measure in all."
            )
        check_whole(0, seed=seed)
        pool.refuse_outcomes(goal.measured)
        self.pool, self.goal, self.model, self.seed = pool, goal, model, int(seed)
        self._fitted: tuple[Evidence, Fit | None] | None = None
        self._succeeded: tuple[Evidence, Success] | None = None
        self._all_usable = bool(pool.usable.all())

    def fit(self, evidence: Evidence) -> Model | None:
        """The model of the measurements. An outcome that is known for every row is not in it."""
        return None if (fit := self.learn(evidence)) is None else fit.model

    def learn(self, evidence: Evidence) -> Fit | None:
        """The model with what it was fitted to, made again only when the results have changed."""
        evidence = self._usable(evidence)
        if self._fitted is None or not evidence.measures_as(self._fitted[0]):
            limits.OBSERVATIONS.check(len(evidence.X))
            with torch.enable_grad():
                self._fitted = (evidence, self._fit(evidence))
        return self._fitted[1]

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

    def score(self, evidence: Evidence, X: Tensor, known: Tensor | None = None) -> Tensor:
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
        return X.new_full((len(X),), torch.nan)

    @torch.no_grad()
    def hit_probability(self, evidence: Evidence, X: Tensor, known: Tensor | None = None) -> Tensor:
        """In a search, the chance that each of ``n x d`` rows is a hit if it succeeds, or NaN."""
        if len(X) == 0 or (fit := self.learn(evidence)) is None:
            return X.new_full((len(X),), torch.nan)
        p = self.hits(fit.whole).hit_probability(fit.inputs(X, known))
        if fit.lessons.constant:
            # Laplace's rule of succession: equal values rule out nothing more surely than this.
            least = 1 / (len(fit.lessons.candidates.Y) + 2)
            p = p.clamp(least, 1 - least)
        if known is not None:
            p = p * within_limits(known, self.goal)
        return self._blanked(p.masked_fill(fit.lacks(X, known), torch.nan), X)

    @torch.no_grad()
    def predict(self, evidence: Evidence, X: Tensor, known: Tensor | None = None) -> Prediction:
        """Predict measurements at ``n x d`` rows, in the outcomes' own units and physical bounds.

        For a label it is the probability of a hit that is predicted, with its own interval. For a
        yes/no outcome the median is the chance of a yes.
        """
        if len(X) == 0 or (fit := self.learn(evidence)) is None:
            parts = X.new_full((3, len(X), len(self.goal.outcomes)), torch.nan)
            return Prediction(*(parts if known is None else known.expand_as(parts)))
        parts = fit.lessons.completed(*self._predict(fit, X), known)
        return Prediction(*(self._blanked(part, X) for part in parts))

    @torch.no_grad()
    def success_probability(self, evidence: Evidence, X: Rows) -> Tensor | None:
        """The chance that a run at each of ``n x d`` rows gives a result. None if none failed."""
        evidence = self._usable(evidence)
        if evidence.X_failed is None:
            return None
        if self._succeeded is None or not evidence.measures_as(self._succeeded[0]):
            success = Success(evidence.X, evidence.X_failed, self.pool.layout, self.seed)
            self._succeeded = (evidence, success)
        return self._succeeded[1](X)

    def least_chance(self, evidence: Evidence) -> float:
        """The chance of success that a row needs to be chosen at this step."""
        evidence = self._usable(evidence)
        chances = self.success_probability(evidence, evidence.X) if len(evidence.X) else None
        return 0.0 if chances is None else caution(evidence) * float(chances.max())

    @torch.no_grad()
    def outliers(self, evidence: Evidence) -> Tensor:
        """Which of the ``n x m`` values are far from all others and from their prediction.

        So is one that is far from all of its two or more replicates. The model takes such a value
        as merely the most extreme, and ``assessment`` leaves it out.
        """
        usable, found = self.pool.is_usable(evidence.X), torch.zeros_like(evidence.Y).bool()
        found[usable] = find_outliers(evidence[usable], self._fit_gp)
        return found

    @torch.no_grad()
    def front_probability(self, evidence: Evidence) -> Tensor | None:
        """For each of the ``n`` measurements, the chance that its candidate is truly on the front.

        That is the front of the measured candidates, or in a search the hits. It is None if no
        noise is known, from replicates, ``Yvar`` or the goal, and nothing is censored. It is NaN
        for a candidate whose only value of an outcome is an outlier.
        """
        usable, outliers = self.pool.is_usable(evidence.X), self.outliers(evidence)
        trusted = replace(evidence, Y=evidence.Y.masked_fill(outliers, torch.nan))[usable]
        candidates = merged(trusted, self.goal)
        if len(candidates.Y) <= MOST_SMOOTHED:
            candidates = uncensored(candidates, self._fit_gp)
        if candidates.Yvar is None or not (candidates.Yvar > 0).any():
            return None
        at = trusted.candidates
        own = found_chances(candidates, self.goal, self._fit_gp, self.seed)
        own[at[(outliers[usable] & candidates.Y[at].isnan()).any(1)]] = torch.nan
        return own.new_full((len(usable),), torch.nan).masked_scatter(usable, own[at])

    def surrogate(self, Y: Tensor) -> Surrogate:
        """How the model of these ``n x m`` measurements is fitted."""
        if callable(self.model):
            return Custom(self.model)
        return MODELS[resolve_model(self.model, self.goal.aim, len(self.pool), Y, self.pool.layout)]

    def hits(self, model: Model) -> HitModel:
        """A fitted model, read as one of the goal's hits."""
        return as_hit_model(model, None if is_classifier(model) else self.goal.constraints, True)

    def _fit(self, evidence: Evidence) -> Fit | None:
        goal, pool = self.goal, self.pool
        surrogate = self.surrogate(evidence.Y[:, ~evidence.is_known])
        if goal.quantities:
            evidence = tempered(evidence, find_outliers(evidence, self._fit_gp), goal)
            logs = spanning_decades(evidence.Y, goal.constraints) if goal.seeks_hits else []
            evidence = uncensored(merged(evidence, goal), self._fit_gp, logs)
        classifies = surrogate.classifies or goal.labels
        lessons = Lessons.of(evidence, goal, pool.rows, classifies, self.seed)
        if not lessons.suffice:
            return None
        shell = None
        if surrogate.chooses_scale and not self.method.gaussian:
            shell = in_shell(goal.strata(evidence.Y), _SHELL)
            shell = pad(shell, (0, len(lessons.taught.Y) - len(shell)))
        layout = pool.layout_for([goal.outcomes[i] for i in lessons.modelled])
        task = Task(goal.aim, lessons.bounds, layout, self.seed, lambda: pool.graph, shell)
        return Fit(lessons, surrogate.learn(lessons.taught, task))

    @property
    def _fit_gp(self) -> FitGP:
        return partial(fit_gp, layout=self.pool.layout, seed=self.seed)

    def _predict(self, fit: Fit, X: Tensor) -> Prediction:
        """The predictions of the modelled outcomes."""
        model, seen = fit.model, fit.lessons.taught
        if not self.goal.quantities:
            hits = self.hits(model)
            p, (_, *ends) = hits.hit_probability(X), _QUANTILES
            low, high = (hits.probability_quantile(X, share) for share in ends)
            return Prediction(p[:, None], low.minimum(p)[:, None], high.maximum(p)[:, None])
        if is_classifier(model):
            # It knows the chance of a hit, but not the value.
            logs = spanning_decades(seen.Y, fit.lessons.bounds)
            model = self._fit_gp(seen.X, seen.Y, seen.Yvar, logs=logs)
        with suppress(InexactPosteriorError):
            marginals = Predictor(model)(X, observation_noise=True)
            if marginals.gaussian:
                return Prediction(
                    *(marginals.quantile(NormalDist().inv_cdf(p)) for p in _QUANTILES)
                )
        with manual_seed(self.seed):
            chunks = [_sampled_quantiles(model, chunk) for chunk in X.split(256)]
        return Prediction(*torch.cat(chunks, 1))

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

    def _preferred(self, evidence: Evidence, n: int) -> Tensor:
        """The free rows that a batch of ``n`` is chosen among."""
        # Labels are of items, such as documents: one with a hit's features is likely another hit.
        fresh = evidence.free if self.goal.labels else new_recipes(self.pool, evidence, self.goal)
        free = fresh if fresh.any() else evidence.free
        if self.method.build is None or not free.any():
            return free
        chances = self.success_probability(evidence, self.pool.rows)
        return free if chances is None else likely(free, chances, self.least_chance(evidence), n)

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

    def _usable(self, evidence: Evidence) -> Evidence:
        """The evidence without the rows that the pool has set aside or a known limit rules out."""
        if evidence.known is not None:
            within = within_limits(evidence.known, self.goal)
            evidence = replace(evidence, free=evidence.free & within)
        if self._all_usable:
            return evidence
        kept, pending = map(self.pool.is_usable, (evidence.X, evidence.X_pending))
        return replace(
            evidence[kept],
            X_pending=evidence.X_pending[pending],
            pending_rows=evidence.pending_rows[pending],
            free=evidence.free & self.pool.usable,
        )

    def _blanked(self, values: Tensor, X: Tensor) -> Tensor:
        """NaN in place of the values of rows whose molecule does not parse."""
        return values.index_fill(0, (~self.pool.is_usable(X)).nonzero()[:, 0], torch.nan)

    def _step_seed(self, evidence: Evidence) -> int:
        return int(np.random.SeedSequence([self.seed, len(evidence.X)]).generate_state(1)[0])


def _sampled_quantiles(model: Model, X: Tensor) -> Tensor:
    samples = model.posterior(X, observation_noise=True).rsample(torch.Size([512]))
    return samples.flatten(0, -3).quantile(samples.new_tensor(_QUANTILES), dim=0)
