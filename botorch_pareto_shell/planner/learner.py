"""What the measurements teach: the model, its predictions, and the standing of each value."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import Any, NamedTuple, TypeVar

import torch
from botorch.models.model import Model
from botorch.utils.sampling import manual_seed
from torch import Tensor
from torch.nn.functional import pad

from ..evidence import Evidence
from ..features.pool import CandidatePool
from ..learning.censoring import uncensored
from ..learning.choice import caution, within_limits
from ..learning.lessons import Fit, Lessons
from ..learning.outliers import find_outliers, tempered
from ..learning.replicates import MOST_SMOOTHED, FitGP, found_chances, merged
from ..methods import Builder, find_method
from ..models import fit_gp
from ..models.custom import Custom
from ..models.gp.warp import spanning_decades
from ..models.hits.beliefs import HitModel
from ..models.hits.gaussian import as_hit_model, is_classifier
from ..models.success import Success
from ..models.table import MODELS, Surrogate, Task, check_model, resolve_model
from ..posterior.marginals import InexactPosteriorError, Predictor
from ..support import limits
from ..support.choices import check_whole
from ..support.rows import Rows
from ..tables.goals import Goal, in_shell

_SHELL = 3
_QUANTILES = (0.5, 0.05, 0.95)

MethodChoice = str | Builder
ModelChoice = str | Callable[[Tensor, Tensor], Model]
T = TypeVar("T")


class Prediction(NamedTuple):
    """The median and a 90% interval of a new measurement, each ``n x m``. NaN without a model."""

    median: Tensor
    low: Tensor
    high: Tensor


class Learner:
    """The part of a ``Planner`` that fits and predicts. A copy fits without disturbing it."""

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
        self._made: dict[str, tuple[Evidence, Any]] = {}
        self._all_usable = bool(pool.usable.all())

    def fit(self, evidence: Evidence) -> Model | None:
        """The model of the measurements. An outcome that is known for every row is not in it."""
        return None if (fit := self.learn(evidence)) is None else fit.model

    def learn(self, evidence: Evidence) -> Fit | None:
        """The model with what it was fitted to, made again only when the results have changed."""
        return self._kept("fit", self._usable(evidence), self._fit)

    @torch.no_grad()
    def hit_probability(self, evidence: Evidence, X: Rows, known: Tensor | None = None) -> Tensor:
        """In a search, the chance that each of ``n x d`` rows is a hit if it succeeds, or NaN."""
        if len(X) == 0 or (fit := self.learn(evidence)) is None:
            return evidence.Y.new_full((len(X),), torch.nan)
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
        fit = partial(Success, evidence.X, evidence.X_failed, self.pool.layout, self.seed)
        return self._kept("success", evidence, lambda _: fit())(X)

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
        found[usable] = self._outliers(self._usable(evidence))
        return found

    def trusted(self, evidence: Evidence) -> Evidence:
        """The evidence without its ``outliers``, or the same object if it has none."""
        if not (outliers := self.outliers(evidence)).any():
            return evidence
        return replace(evidence, Y=evidence.Y.masked_fill(outliers, torch.nan))

    @torch.no_grad()
    def front_probability(self, evidence: Evidence) -> Tensor | None:
        """For each of the ``n`` measurements, the chance that its candidate is truly on the front.

        That is the front of the measured candidates, or in a search the hits. It is None if no
        noise is known, from replicates, ``Yvar`` or the goal, and nothing is censored. It is NaN
        for a candidate whose only value of an outcome is an outlier.
        """
        usable, outliers = self.pool.is_usable(evidence.X), self.outliers(evidence)
        trusted = self.trusted(evidence)[usable]
        candidates = merged(trusted, self.goal)
        if len(candidates.Y) <= MOST_SMOOTHED:
            candidates = uncensored(candidates, self._fit_gp)
        if candidates.Yvar is None or not (candidates.Yvar > 0).any():
            return None
        at = trusted.candidates
        own = found_chances(candidates, self.goal, self._fit_gp, self.seed)
        own[at[(outliers[usable] & candidates.Y[at].isnan()).any(1)]] = torch.nan
        return own.new_full((len(usable),), torch.nan).masked_scatter(usable, own[at])

    def mean_variances(self, evidence: Evidence) -> Tensor:
        """For each of the ``n x m`` values, the noise variance of its candidate's mean, or NaN."""
        if (Yvar := merged(self.trusted(evidence), self.goal).Yvar) is None:
            return torch.full_like(evidence.Y, torch.nan)
        return Yvar[evidence.candidates]

    def surrogate(self, Y: Tensor) -> Surrogate:
        """How the model of these ``n x m`` measurements is fitted."""
        if callable(self.model):
            return Custom(self.model)
        return MODELS[resolve_model(self.model, self.goal.aim, len(self.pool), Y, self.pool.layout)]

    def hits(self, model: Model) -> HitModel:
        """A fitted model, read as one of the goal's hits."""
        return as_hit_model(model, None if is_classifier(model) else self.goal.constraints, True)

    def _outliers(self, evidence: Evidence) -> Tensor:
        return self._kept("outliers", evidence, partial(find_outliers, fit=self._fit_gp))

    @torch.enable_grad()
    def _fit(self, evidence: Evidence) -> Fit | None:
        limits.OBSERVATIONS.check(len(evidence.X))
        goal, pool = self.goal, self.pool
        surrogate = self.surrogate(evidence.Y[:, ~evidence.is_known])
        if goal.quantities:
            evidence = tempered(evidence, self._outliers(evidence), goal)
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
            model = self._kept("values", seen, lambda e: self._fit_gp(e.X, e.Y, e.Yvar, logs=logs))
        with suppress(InexactPosteriorError):
            marginals = Predictor(model)(X, observation_noise=True)
            if marginals.gaussian:
                return Prediction(
                    *(marginals.quantile(NormalDist().inv_cdf(p)) for p in _QUANTILES)
                )
        with manual_seed(self.seed):
            chunks = [_sampled_quantiles(model, chunk) for chunk in X.split(256)]
        return Prediction(*torch.cat(chunks, 1))

    def _usable(self, evidence: Evidence) -> Evidence:
        """The evidence without the rows that the pool has set aside or a known limit rules out."""
        if evidence.known is not None:
            within = within_limits(evidence.known, self.goal)
            evidence = replace(evidence, free=evidence.free & within)
        if self._all_usable:
            return evidence
        kept, pending = map(self.pool.is_usable, (evidence.X, evidence.X_pending))
        return replace(
            evidence if kept.all() else evidence[kept],
            X_pending=evidence.X_pending[pending],
            pending_rows=evidence.pending_rows[pending],
            free=evidence.free & self.pool.usable,
        )

    def _blanked(self, values: Tensor, X: Rows) -> Tensor:
        """NaN in place of the values of rows whose molecule does not parse."""
        usable = self.pool.usable if X is self.pool.rows else self.pool.is_usable(X[:])
        return values.index_fill(0, (~usable).nonzero()[:, 0], torch.nan)

    def _kept(self, what: str, evidence: Evidence, make: Callable[[Evidence], T]) -> T:
        """What ``make`` gives, made again only when the results have changed."""
        if what not in self._made or not evidence.measures_as(self._made[what][0]):
            made = make(evidence)
            self._made = self._made | {what: (evidence, made)}
        return self._made[what][1]


def _sampled_quantiles(model: Model, X: Tensor) -> Tensor:
    samples = model.posterior(X, observation_noise=True).rsample(torch.Size([512]))
    return samples.flatten(0, -3).quantile(samples.new_tensor(_QUANTILES), dim=0)
