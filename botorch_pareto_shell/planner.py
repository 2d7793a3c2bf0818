"""The engine behind Campaign, the command line and Ax: from what is known to the next rows."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import torch
from botorch.models.model import Model
from botorch.utils.sampling import manual_seed
from torch import Tensor

from .evidence import Evidence
from .features.pool import CandidatePool
from .first_batch import at_random, spread_out
from .methods import Builder, Situation, find_method
from .models import fit_gp
from .models.custom import Custom
from .models.hits.beliefs import HitModel
from .models.hits.gaussian import as_hit_model, is_classifier
from .models.table import MODELS, Surrogate, Task, check_model, resolve_model
from .optim.pool import choose_rows, require_rows, score_pool
from .posterior.marginals import InexactPosteriorError, Predictor
from .support import limits
from .support.choices import check_whole
from .support.rows import Rows
from .tables.goals import Goal, in_shell

_SHELL = 3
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
        if self.method.needs_budget and goal.budget is None:
            raise ValueError(
                f"The method {method!r} needs a budget: how many rows to measure in all."
            )
        check_whole(0, seed=seed)
        pool.refuse_outcomes(goal.outcomes)
        self.pool, self.goal, self.model, self.seed = pool, goal, model, int(seed)
        self._fitted: tuple[Evidence, Model] | None = None
        self._all_usable = bool(pool.usable.all())

    def fit(self, evidence: Evidence) -> Model | None:
        """The model of the measurements, fitted again only when they have changed."""
        evidence = self._usable(evidence)
        if (~evidence.Y.isnan()).sum(0).min() < self.goal.min_observations:
            return None
        limits.OBSERVATIONS.check(len(evidence.X))
        if self._fitted is None or not evidence.measures_as(self._fitted[0]):
            with torch.enable_grad():
                self._fitted = (evidence, self._fit(evidence))
        return self._fitted[1]

    def suggest(self, evidence: Evidence, n: int) -> tuple[Tensor, Tensor]:
        """The positions of the next ``n`` rows, and their values: NaN where no criterion chose."""
        check_whole(1, n=n)
        evidence, budget = self._usable(evidence), self.goal.budget
        left, reason = int(evidence.free.sum()), "each is measured, pending or failed"
        if budget is not None and budget - evidence.n_spent < left:
            left = max(0, budget - evidence.n_spent)
            reason = (
                f"{evidence.n_spent} rows are measured, pending or failed, of a budget of {budget}"
            )
        require_rows(left, n, reason)
        limits.BATCH.check(n := min(n, left))
        with manual_seed(self._step_seed(evidence)):
            if (step := self._situation(evidence, evidence.X_pending)) and self.method.build:
                return choose_rows(self.method.build(step), step.X, n, evidence.free)
        draw = at_random if self.method.build is None else spread_out
        return draw(self.pool, evidence, n, self.seed), evidence.X.new_full((n,), torch.nan)

    def score(self, evidence: Evidence, X: Tensor) -> Tensor:
        """The criterion's value at ``n x d`` rows, given the measurements but no pending row."""
        evidence = self._usable(evidence)
        with manual_seed(self._step_seed(evidence)):
            if (step := self._situation(evidence, X[:0])) and self.method.build:
                return self._blanked(score_pool(self.method.build(step), X), X)
        return X.new_full((len(X),), torch.nan)

    @torch.no_grad()
    def hit_probability(self, evidence: Evidence, X: Tensor) -> Tensor:
        """In a search for hits, the chance that each of ``n x d`` rows is one, or else NaN."""
        if len(X) == 0 or (model := self.fit(evidence)) is None:
            return X.new_full((len(X),), torch.nan)
        return self._blanked(self.hits(model).hit_probability(X), X)

    @torch.no_grad()
    def predict(self, evidence: Evidence, X: Tensor) -> Prediction:
        """Predict measurements at ``n x d`` rows, in the outcomes' own units.

        For a label it is the probability of a hit that is predicted, with its own interval.
        """
        return Prediction(*(self._blanked(part, X) for part in self._predict(evidence, X)))

    def _predict(self, evidence: Evidence, X: Tensor) -> Prediction:
        if len(X) == 0 or (model := self.fit(evidence)) is None:
            return Prediction(*X.new_full((3, len(X), len(self.goal.outcomes)), torch.nan))
        if not self.goal.quantities:
            hits = self.hits(model)
            p, (_, *ends) = hits.hit_probability(X), _QUANTILES
            low, high = (hits.probability_quantile(X, share) for share in ends)
            return Prediction(p[:, None], low.minimum(p)[:, None], high.maximum(p)[:, None])
        if is_classifier(model):
            # It knows the chance of a hit, but not the value.
            seen = self._usable(evidence)
            model = fit_gp(seen.X, seen.Y, seen.Yvar, self.pool.layout, self.seed)
        with suppress(InexactPosteriorError):
            marginals = Predictor(model)(X, observation_noise=True)
            if marginals.gaussian:
                return Prediction(
                    *(marginals.quantile(NormalDist().inv_cdf(p)) for p in _QUANTILES)
                )
        with manual_seed(self.seed):
            chunks = [_sampled_quantiles(model, chunk) for chunk in X.split(256)]
        return Prediction(*torch.cat(chunks, 1))

    def surrogate(self, Y: Tensor) -> Surrogate:
        """How the model of these ``n x m`` measurements is fitted."""
        if callable(self.model):
            return Custom(self.model)
        return MODELS[resolve_model(self.model, self.goal.aim, len(self.pool), Y)]

    def _fit(self, evidence: Evidence) -> Model:
        goal, pool, surrogate = self.goal, self.pool, self.surrogate(evidence.Y)
        warps = surrogate.chooses_scale and not self.method.gaussian
        shell = in_shell(goal.strata(evidence.Y), _SHELL) if warps else None
        task = Task(goal.aim, goal.constraints, pool.layout, self.seed, lambda: pool.graph, shell)
        return surrogate.learn(evidence, task)

    def _situation(self, evidence: Evidence, X_pending: Tensor) -> Situation | None:
        """What the criterion is built from, or None if there is no criterion yet."""
        complete = evidence.complete
        if self.method.build is None or not (
            complete.any() or self.goal.seeks_hits or self.method.plans_pool
        ):
            return None
        if (model := self.fit(evidence)) is None:
            return None
        budget = self.goal.budget
        return Situation(
            model=model,
            X_baseline=evidence.X[complete],
            Y_baseline=evidence.Y[complete],
            objective=self.goal.objective,
            constraints=self.goal.constraints,
            X_pending=X_pending if len(X_pending) else None,
            X=self._choices(model),
            free=evidence.free,
            seed=self._step_seed(evidence),
            pending_rows=evidence.pending_rows[: len(X_pending)],
            progress=None if budget is None else min(1.0, evidence.n_spent / budget),
            budget=None if budget is None else max(1, budget - evidence.n_spent) + len(X_pending),
            layout=self.pool.layout,
        )

    def hits(self, model: Model) -> HitModel:
        """A fitted model, read as one of the goal's hits."""
        return as_hit_model(model, None if is_classifier(model) else self.goal.constraints, True)

    def _choices(self, model: Model) -> Rows:
        """The pool's rows. Only an exact GP reads them in blocks as fast as in one tensor."""
        in_blocks = not self.method.dense and Predictor(model).exact()
        return self.pool.rows if in_blocks else self.pool.X

    def _usable(self, evidence: Evidence) -> Evidence:
        """The evidence without the rows that the pool has set aside."""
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
