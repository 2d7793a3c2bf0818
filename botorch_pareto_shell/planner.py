"""The engine behind Campaign, the command line and Ax: from what is known to the next rows."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction
from botorch.models.model import Model, ModelList
from botorch.utils.sampling import manual_seed
from torch import Tensor

from . import limits
from .errors import unknown_name
from .evidence import Evidence
from .features.pool import CandidatePool
from .methods import HIT_METHODS, METHODS, Situation, find_method
from .models import MODELS, NeighborClassifier, fit_gp, fit_gp_classifier
from .models.hits.beliefs import HitModel
from .models.hits.gaussian import as_hit_model, is_classifier
from .models.hits.labels import default_hit_model, soft_labels
from .optim.pool import choose_rows, require_rows, score_pool
from .posterior.marginals import InexactPosteriorError, Predictor
from .tables.goals import Goal, in_shell

_SHELL = 3
_QUANTILES = (0.5, 0.05, 0.95)

MethodChoice = str | Callable[[Situation], AcquisitionFunction]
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
        model: A name in ``MODELS``, ``"neighbors"`` for hits, or a function ``(X, Y) -> Model``
            that returns a fitted model. If some rows are partly measured, it is called once for
            each outcome.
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
        _check_names(goal, method, model)
        if not isinstance(seed, int | Integral) or seed < 0:
            raise ValueError(f"Expected a seed that is a whole number from 0, got {seed!r}.")
        pool.refuse_outcomes(goal.outcomes)
        self.pool, self.goal, self.model, self.seed = pool, goal, model, int(seed)
        self.method = find_method(method, goal.seeks_hits, pool.layout)
        self._fitted: tuple[Evidence, Model, Predictor] | None = None
        self._all_usable = bool(pool.usable.all())

    def fit(self, evidence: Evidence) -> Model | None:
        """The model of the measurements, fitted again only when they have changed."""
        evidence = self._usable(evidence)
        if (~evidence.Y.isnan()).sum(0).min() < self.goal.min_observations:
            return None
        limits.OBSERVATIONS.check(len(evidence.X))
        if self._fitted is None or not evidence.measures_as(self._fitted[0]):
            with torch.enable_grad():
                model = self._fit(evidence)
            self._fitted = (evidence, model, Predictor(model))
        return self._fitted[1]

    def suggest(self, evidence: Evidence, n: int) -> tuple[Tensor, Tensor]:
        """The positions of the next ``n`` rows, and their values: NaN where no criterion chose."""
        if not isinstance(n, int | Integral) or n < 1:
            raise ValueError(f"Expected a whole number of rows to suggest, from 1, got {n!r}.")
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
            if (acq := self._criterion(evidence, evidence.X_pending)) is not None:
                return choose_rows(acq, self._choices(), n, evidence.free)
        draw = self._at_random if self.method.build is None else self._spread_out
        return draw(evidence, n), evidence.X.new_full((n,), torch.nan)

    def score(self, evidence: Evidence, X: Tensor) -> Tensor:
        """The criterion's value at ``n x d`` rows, given the measurements but no pending row."""
        evidence = self._usable(evidence)
        with manual_seed(self._step_seed(evidence)):
            acq = self._criterion(evidence, X[:0])
            scores = X.new_full((len(X),), torch.nan) if acq is None else score_pool(acq, X)
        return self._blanked(scores, X)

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
        if len(X) == 0 or self.fit(evidence) is None:
            return Prediction(*X.new_full((3, len(X), len(self.goal.outcomes)), torch.nan))
        assert self._fitted is not None
        evidence, model, predictor = self._fitted
        if self.goal.labels:
            hits = self.hits(model)
            p, (_, *ends) = hits.hit_probability(X), _QUANTILES
            low, high = (hits.probability_quantile(X, share) for share in ends)
            return Prediction(p[:, None], low.minimum(p)[:, None], high.maximum(p)[:, None])
        if isinstance(model, NeighborClassifier):
            # It knows the chance of a hit, but not the value.
            model = fit_gp(evidence.X, evidence.Y, evidence.Yvar, self.pool.layout, self.seed)
            predictor = Predictor(model)
        try:
            marginals = predictor(X, observation_noise=True)
            if marginals.gaussian:
                return Prediction(
                    *(marginals.quantile(NormalDist().inv_cdf(p)) for p in _QUANTILES)
                )
        except InexactPosteriorError:
            pass
        with manual_seed(self.seed):
            chunks = [_sampled_quantiles(model, chunk) for chunk in X.split(256)]
        return Prediction(*torch.cat(chunks, 1))

    def _fit(self, evidence: Evidence) -> Model:
        X, Y = evidence.X, evidence.Y
        if not callable(name := self.model):
            if name == "auto" and self.goal.seeks_hits:
                name = default_hit_model(len(self.pool), Y, self.goal.labels)
            if name == "neighbors":
                labels = Y if self.goal.labels else soft_labels(Y, self.goal.constraints)
                return NeighborClassifier(X, labels, self.pool.graph)
            if self.goal.labels:
                return fit_gp_classifier(X, Y, self.pool.layout, self.seed)
            surrogate, options = MODELS[name], {}
            if surrogate.chooses_scale and not self.method.gaussian:
                options["shell"] = in_shell(self.goal.strata(Y), _SHELL)
            return surrogate.fit(X, Y, evidence.Yvar, self.pool.layout, self.seed, **options)
        with manual_seed(self.seed):
            if not Y.isnan().any():
                return _checked(name(X.clone(), Y.clone()), Y.shape[-1])
            columns = [(X[~y.isnan()], y[~y.isnan(), None]) for y in Y.T]
            return ModelList(*(_checked(name(*column), 1) for column in columns))

    def _criterion(self, evidence: Evidence, X_pending: Tensor) -> AcquisitionFunction | None:
        complete = ~evidence.Y.isnan().any(-1)
        if self.method.build is None or not (
            complete.any() or self.goal.seeks_hits or self.method.plans_pool
        ):
            return None
        if (model := self.fit(evidence)) is None:
            return None
        budget = self.goal.budget
        situation = Situation(
            model=model,
            X_baseline=evidence.X[complete],
            Y_baseline=evidence.Y[complete],
            objective=self.goal.objective,
            constraints=self.goal.constraints,
            X_pending=X_pending if len(X_pending) else None,
            X=self._choices(),
            free=evidence.free,
            seed=self._step_seed(evidence),
            pending_rows=evidence.pending_rows[: len(X_pending)],
            progress=None if budget is None else min(1.0, evidence.n_spent / budget),
            budget=None if budget is None else max(1, budget - evidence.n_spent) + len(X_pending),
        )
        return self.method.build(situation)

    def _choices(self) -> Tensor:
        """The pool's rows, left packed if the criterion and the fitted model can take them so."""
        assert self._fitted is not None
        stays_packed = self.method.packed and self._fitted[2].is_exact_gp
        return self.pool.packed if stays_packed else self.pool.X

    def hits(self, model: Model) -> HitModel:
        """A fitted model, read as one of the goal's hits."""
        return as_hit_model(model, None if is_classifier(model) else self.goal.constraints, True)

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

    def _at_random(self, evidence: Evidence, n: int) -> Tensor:
        # A stream of its own: rows that the caller drew with the same seed must not bias it.
        # Sorted keys keep their order when repeats are appended to the table, unlike a shuffle.
        order = np.random.default_rng([self.seed, 1]).random(len(self.pool)).argsort()
        shuffled = torch.as_tensor(order, device=evidence.free.device)
        return shuffled[evidence.free[shuffled]][:n]

    def _spread_out(self, evidence: Evidence, n: int) -> Tensor:
        """Draw each row in proportion to its squared distance from those taken, as k-means++ does.

        That covers the table without running to its outliers, as the farthest rows would.
        """
        X, free = self.pool.packed, evidence.free.clone()
        nearest = evidence.X.new_full((len(X),), torch.inf)
        new, picks = torch.cat([evidence.X, evidence.X_pending]), []
        size = max(256, 2**20 // X.shape[-1])
        for spent in range(evidence.n_spent, evidence.n_spent + n):
            for block, near in zip(X.split(size), nearest.split(size), strict=True):
                for rows in new.split(16) if len(new) else ():
                    near.clamp_(max=torch.cdist(block.double(), rows).amin(-1).square())
            weights = ((nearest.nan_to_num(posinf=1.0) + 1e-12) * free).numpy(force=True)
            rng = np.random.default_rng([self.seed, 2, spent])
            picks.append(int(rng.choice(len(X), p=weights / weights.sum())))
            free[picks[-1]], new = False, self.pool.take(picks[-1:])
        return torch.tensor(picks, device=X.device)


def _check_names(goal: Goal, method: MethodChoice, model: ModelChoice) -> None:
    """Refuse a method or a model that does not exist, or does not suit the goal."""
    kind, methods = ("hits", HIT_METHODS) if goal.seeks_hits else ("objectives", METHODS)
    models = [*MODELS, "neighbors"] if goal.seeks_hits else list(MODELS)
    if goal.labels:
        kind, models = "a column of labels", ["auto", "gp", "neighbors"]
    elif goal.seeks_hits:
        models.remove("correlated")
    phases = method.split(">") if isinstance(method, str) and not goal.seeks_hits else [method]
    for role, name, suitable, known in (
        *(("method", phase, list(methods), [*METHODS, *HIT_METHODS]) for phase in phases),
        ("model", model, models, [*MODELS, "neighbors"]),
    ):
        if callable(name) or name in suitable:
            continue
        if name not in known:
            raise unknown_name(role, name, suitable)
        raise ValueError(
            f"The {role} {name!r} is not for {kind}. Expected one of: {', '.join(suitable)}."
        )
    if (method == "rollout" or len(phases) > 1) and goal.budget is None:
        raise ValueError(f"The method {method!r} needs a budget: how many rows to measure in all.")


def _checked(model: object, m: int) -> Model:
    if not isinstance(model, Model) or model.num_outputs != m:
        got = f"{model.num_outputs} outputs" if isinstance(model, Model) else type(model).__name__
        raise ValueError(
            f"Expected the model function to return a BoTorch model of {m} outputs, got {got}."
        )
    return model.eval()


def _sampled_quantiles(model: Model, X: Tensor) -> Tensor:
    samples = model.posterior(X, observation_noise=True).rsample(torch.Size([512]))
    return samples.flatten(0, -3).quantile(samples.new_tensor(_QUANTILES), dim=0)
