"""The one table from a method's name to its criterion."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from botorch.acquisition import AcquisitionFunction
from botorch.models.model import Model
from torch import Tensor

from .acquisition import (
    BatchRollout,
    HyperplaneProbabilityOfImprovement,
    Lookahead,
    PoolExpectedHypervolumeImprovement,
    ProbabilityNonDominated,
    ProbabilityOfHit,
    ProbabilityOfJointExceedance,
    ProbabilityParetoOptimal,
    SumOfCoefficientsOfVariation,
    TargetObjective,
    qProbabilityNonDominated,
    qProbabilityOfJointExceedance,
)
from .acquisition.frontier.blend import RankBlend
from .acquisition.frontier.monte_carlo import exact_or_sampled
from .models import NeighborClassifier
from .models.hits.gaussian import is_classifier
from .models.layout import Layout, fingerprint_spans


@dataclass(frozen=True)
class Situation:
    """All that a criterion may know. The model and the outcomes are in the user's units."""

    model: Model
    X_baseline: Tensor  # n x d: the completely measured rows
    Y_baseline: Tensor  # n x m
    objective: TargetObjective
    constraints: dict[int, tuple[float, float]]
    X_pending: Tensor | None
    X: Tensor  # N x d: every row of the pool
    free: Tensor  # N: the rows that may be chosen
    seed: int
    pending_rows: Tensor | None = None  # the positions of X_pending, -1 outside the pool
    progress: float | None = None  # the share of the budget that is spent
    budget: int | None = None  # the observations left, the pending ones included

    @property
    def X_pool(self) -> Tensor:
        """The rows that may be chosen."""
        return self.X[self.free]

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments that every frontier criterion takes."""
        names = ("objective", "constraints", "X_pending")
        return {name: getattr(self, name) for name in names}


class Method(NamedTuple):
    """How to build a criterion. With none, rows are drawn at random."""

    build: Callable[[Situation], AcquisitionFunction] | None
    #: Whether the criterion needs a posterior that is Gaussian in the outcomes' own units.
    gaussian: bool = False
    #: Whether it compares rows with each other, and so needs no completely measured one.
    plans_pool: bool = False
    #: Whether, with an exact GP, it takes a pool's ``packed`` rows as ``X``.
    packed: bool = False


def _closed_form(
    exact: type, sampled: type | None = None
) -> Callable[[Situation], AcquisitionFunction]:
    """Build ``exact``, or its Monte Carlo twin for a model that has no closed form."""

    def build(s: Situation) -> AcquisitionFunction:
        if sampled is None:
            return exact(s.model, s.Y_baseline, **s.options)
        return exact_or_sampled(exact, sampled, s.model, s.Y_baseline, s.X[:1], s.seed, **s.options)

    return build


_pnd = _closed_form(ProbabilityNonDominated, qProbabilityNonDominated)


def _ppo(s: Situation) -> AcquisitionFunction:
    if not s.free.any():
        return _pnd(s)  # With no rival left, the two are the same.
    return ProbabilityParetoOptimal(
        s.model, s.Y_baseline, s.X, unobserved=s.free, seed=s.seed, **s.options
    )


METHODS = {
    "auto": Method(_ppo, plans_pool=True, packed=True),
    "pnd": Method(_pnd, packed=True),
    "ppo": Method(_ppo, plans_pool=True, packed=True),
    "hpi": Method(_closed_form(HyperplaneProbabilityOfImprovement), gaussian=True),
    "pje": Method(_closed_form(ProbabilityOfJointExceedance, qProbabilityOfJointExceedance)),
    "scv": Method(lambda s: SumOfCoefficientsOfVariation(s.model, **s.options), gaussian=True),
    "ehvi": Method(_closed_form(PoolExpectedHypervolumeImprovement), gaussian=True),
    "random": Method(None),
}


def _hit_options(situation: Situation) -> dict[str, Any]:
    """What a hit is, for the model. It is the measurement that has to be within the bounds."""
    threshold = None if is_classifier(situation.model) else situation.constraints
    return {"threshold": threshold, "observation_noise": True}


def _greedy(situation: Situation) -> AcquisitionFunction:
    return ProbabilityOfHit(situation.model, **_hit_options(situation))


def _nonmyopic(policy: type, **depth: int) -> Callable[[Situation], AcquisitionFunction]:
    def build(situation: Situation) -> AcquisitionFunction:
        unobserved, pending = situation.free.clone(), situation.pending_rows
        if pending is not None:
            unobserved[pending[pending >= 0]] = True
        return policy(
            situation.model,
            situation.X,
            budget=situation.budget,
            unobserved=unobserved,
            X_pending=situation.X_pending,
            seed=situation.seed,
            **_hit_options(situation),
            **depth,
        )

    return build


_lookahead, _rollout = _nonmyopic(Lookahead, steps=2), _nonmyopic(BatchRollout)


def _best_policy(s: Situation) -> AcquisitionFunction:
    """Rollout where it has reliably paid. With a GP it has lost to greedy as often as it won."""
    plans = s.budget is not None and isinstance(s.model, NeighborClassifier)
    return _rollout(s) if plans else _greedy(s)


HIT_METHODS = {
    "auto": Method(_best_policy),
    "greedy": Method(_greedy, packed=True),
    "lookahead": Method(_lookahead),
    "rollout": Method(_rollout),
    "random": Method(None),
}


def find_method(
    choice: str | Callable[[Situation], AcquisitionFunction], hits: bool, layout: Layout
) -> Method:
    """The method of a known name or a function. ``"a>b"`` turns from a to b over the budget."""
    if hits and choice == "auto" and fingerprint_spans(layout):
        # Among molecules, looking ahead has found no more hits, and in large batches fewer.
        choice = "greedy"
    if callable(choice):
        return Method(choice, gaussian=True)
    if hits or ">" not in choice:
        return (HIT_METHODS if hits else METHODS)[choice]
    phases = [METHODS[name] for name in choice.split(">")]
    builds = [phase.build for phase in phases if phase.build]
    if not len(builds) == len(phases) == 2:
        raise ValueError(f"Expected a schedule of two criteria, such as 'hpi>pnd', got {choice!r}.")

    def build(s: Situation) -> AcquisitionFunction:
        return RankBlend(builds[0](s), builds[1](s), s.progress or 0.0, s.X_pool)

    return Method(build, any(phase.gaussian for phase in phases))
