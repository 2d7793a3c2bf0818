"""The one table from a method's name to its criterion. Reading it does not load PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from . import models
from .support.choices import Aim, check_choice
from .support.lazy import load

if TYPE_CHECKING:
    from botorch.acquisition import AcquisitionFunction
    from botorch.models.model import Model
    from torch import Tensor

    from .acquisition.terms import Terms
    from .models.layout import Layout
    from .objectives import TargetObjective
    from .support.rows import Rows

Builder = Callable[["Situation"], "AcquisitionFunction"]


@dataclass(frozen=True)
class Situation:
    """All that a criterion may know. The model and the outcomes are in the user's units."""

    model: Model
    X_baseline: Tensor  # n x d: the completely measured rows
    Y_baseline: Tensor  # n x m
    objective: TargetObjective
    constraints: dict[int, tuple[float, float]]
    X_pending: Tensor | None
    X: Rows  # N x d: every row of the pool; a tensor, if the method is given as a function
    free: Tensor  # N: the rows that may be chosen
    seed: int
    pending_rows: Tensor | None = None  # the positions of X_pending, -1 outside the pool
    progress: float | None = None  # the share of the budget that is spent
    budget: int | None = None  # the observations left, pending ones included; of money, about
    layout: Layout = ()  # which columns of X encode which feature
    terms: Terms | None = None  # costs and groups, by which the batch loop weighs the criterion

    @property
    def X_pool(self) -> Tensor:
        """The rows that may be chosen."""
        return self.X[self.free]

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments that every frontier criterion takes."""
        return {name: vars(self)[name] for name in ("objective", "constraints", "X_pending")}


class Method(NamedTuple):
    """How to build a criterion, and what it needs. With none, rows are drawn at random."""

    build: Builder | None
    #: Whether the criterion needs a posterior that is Gaussian in the outcomes' own units.
    gaussian: bool = False
    #: A few words for the command line's help.
    help: str = ""
    #: Whether it compares rows with each other, and so needs no completely measured one.
    plans_pool: bool = False
    #: Whether its choices are among the rows likeliest to reach the front, so a stream keeps those.
    shortlists: bool = False
    needs_budget: bool = False
    #: Whether it wants ``Situation.X`` as one tensor, which for molecules takes far more memory.
    dense: bool = False


def _frontier(exact: str, sampled: str | None, s: Situation) -> AcquisitionFunction:
    """The criterion named ``exact``, or its Monte Carlo twin for a model with no closed form."""
    from .acquisition.frontier.monte_carlo import exact_or_sampled

    criterion = load(f"acquisition:{exact}")
    if sampled is None:
        return criterion(s.model, s.Y_baseline, **s.options)
    twin = load(f"acquisition:{sampled}")
    return exact_or_sampled(criterion, twin, s.model, s.Y_baseline, s.X[:1], s.seed, **s.options)


def frontier(exact: str, sampled: str | None = None) -> Builder:
    """Builds the class of this name in ``acquisition`` from a model and ``Y_baseline``."""
    return partial(_frontier, exact, sampled)


_pnd = frontier("ProbabilityNonDominated", "qProbabilityNonDominated")


def _of_pool(name: str, s: Situation) -> AcquisitionFunction:
    """The criterion of this name, which compares the pool's rows with each other."""
    if not s.free.any():
        return _pnd(s)  # With no rival left, only the measurements remain to beat.
    criterion = load(f"acquisition:{name}")
    return criterion(s.model, s.Y_baseline, s.X, unobserved=s.free, seed=s.seed, **s.options)


def _scv(s: Situation) -> AcquisitionFunction:
    from .acquisition import SumOfCoefficientsOfVariation

    return SumOfCoefficientsOfVariation(s.model, **s.options)


METHODS = {
    "auto": Method(
        partial(_of_pool, "ExpectedFrontGain"),
        help="front rows and hypervolume",
        plans_pool=True,
        shortlists=True,
    ),
    "pnd": Method(_pnd, help="probability non-dominated", shortlists=True),
    "ppo": Method(
        partial(_of_pool, "ProbabilityParetoOptimal"),
        help="probability Pareto-optimal",
        plans_pool=True,
        shortlists=True,
    ),
    "hpi": Method(
        frontier("HyperplaneProbabilityOfImprovement"),
        gaussian=True,
        help="hyperplane probability of improvement",
    ),
    "pje": Method(
        frontier("ProbabilityOfJointExceedance", "qProbabilityOfJointExceedance"),
        help="probability of joint exceedance",
    ),
    "scv": Method(_scv, gaussian=True, help="sum of coefficients of variation"),
    "ehvi": Method(
        frontier("PoolExpectedHypervolumeImprovement"),
        gaussian=True,
        help="expected hypervolume improvement",
    ),
    "random": Method(None),
}

#: BoTorch's own classes, which ``simulate`` also takes by name.
BASELINES = {
    "qlognehvi": "botorch.acquisition.multi_objective:qLogNoisyExpectedHypervolumeImprovement",
    "qlognparego": "botorch.acquisition.multi_objective.parego:qLogNParEGO",
}


def _search(policy: str, s: Situation, **options: Any) -> AcquisitionFunction:
    """The policy of this name. It is the measurement that has to be within the bounds."""
    from .models.hits.gaussian import is_classifier

    threshold = None if is_classifier(s.model) else s.constraints
    criterion = load(f"acquisition:{policy}")
    return criterion(s.model, threshold=threshold, observation_noise=True, **options)


def _nonmyopic(policy: str, s: Situation, **options: float) -> AcquisitionFunction:
    unobserved = s.free.clone()
    if s.pending_rows is not None:
        unobserved[s.pending_rows[s.pending_rows >= 0]] = True
    plan = {"budget": s.budget, "unobserved": unobserved, "X_pending": s.X_pending, "seed": s.seed}
    policy = policy if s.terms is None else "WeighedRollout"
    return _search(policy, s, X_pool=s.X, **plan, **options)


_greedy = partial(_search, "ProbabilityOfHit")
_FLOOR_OVER_RATE = 1.5


def _rollout(s: Situation) -> AcquisitionFunction:
    """Rollout with a floor above the hit rate so far, which exploring has pulled down."""
    from .objectives import constraint_functions, is_feasible

    hits = int(is_feasible(s.Y_baseline, constraint_functions(s.constraints)).sum())
    rate = hits / (len(s.Y_baseline) + 1)
    return _nonmyopic("BatchRollout", s, floor=min(1.0, _FLOOR_OVER_RATE * rate))


def _best_policy(s: Situation) -> AcquisitionFunction:
    """Rollout where it has reliably paid.

    With a GP it has lost to greedy as often as it won. Among molecules it has gained on some
    tables and lost on others, and takes several times as long.
    """
    molecules = any(block.kind == "fingerprint" for block in s.layout)
    plans = s.budget is not None and isinstance(s.model, models.NeighborClassifier)
    return _rollout(s) if plans and not molecules else _greedy(s)


HIT_METHODS = {
    "auto": Method(_best_policy, help="to suit the table"),
    "greedy": Method(_greedy, help="the likeliest hits"),
    "lookahead": Method(partial(_nonmyopic, "Lookahead", steps=2), help="two steps ahead"),
    "rollout": Method(_rollout, help="to the end of the budget", needs_budget=True),
    "random": Method(None),
}


def find_method(choice: str | Builder, aim: Aim) -> Method:
    """The method of a name or a function. ``"a>b"`` turns from a to b over the budget."""
    if callable(choice):
        return Method(choice, gaussian=True, dense=True)
    table = METHODS if aim is Aim.FRONT else HIT_METHODS
    names = choice.split(">") if isinstance(choice, str) and aim is Aim.FRONT else [choice]
    for name in names:
        check_choice("method", name, aim, list(table), [*METHODS, *HIT_METHODS])
    phases = [table[name] for name in names]
    if len(phases) == 1:
        return phases[0]
    builds = [phase.build for phase in phases if phase.build]
    if not len(builds) == len(phases) == 2:
        raise ValueError(f"Expected a schedule of two criteria, such as 'hpi>pnd', got {choice!r}.")
    gaussian = any(phase.gaussian for phase in phases)
    return Method(partial(_schedule, builds[0], builds[1]), gaussian, needs_budget=True, dense=True)


def _schedule(early: Builder, late: Builder, s: Situation) -> AcquisitionFunction:
    from .acquisition.frontier.blend import RankBlend

    return RankBlend(early(s), late(s), s.progress or 0.0, s.X_pool)
