"""The generation strategy that proposes any point of the search space."""

import math

import numpy as np
import torch
from ax.core.data import Data
from botorch.utils.sampling import draw_sobol_samples, manual_seed
from torch import Tensor

from ...models.table import check_model
from ...optim.domain import Domain
from ...optim.pool import require_rows
from ...optim.space import optimize_front
from ...planner import ModelChoice
from ...support.choices import Aim, check_whole
from ...tables.goals import Goal
from ..engine import Settings
from ..rows import Point, refuse_structure
from ..strategy import Proposal, ShellStrategy
from ..trials import TrialLog
from .parameters import ParameterSpace
from .surface import Surface

# A model is used from so many complete measurements on, as in Ax's default strategy.
_START = 5
# Until then each point is the farthest of so many random ones. More would run to the corners.
_RIVALS = 8


def space_strategy(*, model: ModelChoice = "auto", seed: int | None = None) -> "SpaceStrategy":
    """A strategy for the experiment's own search space, which picks as ``optimize_front`` does.

    It takes range, choice, fixed and derived parameters with their constraints, and one objective
    or several. Trials are spread over the space until five are measured.

    Args:
        model: A model's name, or a function, as for ``Campaign``.
        seed: As for ``pool_strategy``.
    """
    if not callable(model):
        check_model(model, Aim.FRONT)
    check_whole(0, seed=0 if seed is None else seed)
    return SpaceStrategy(None, Settings(model=model, seed=seed))


class SpaceStrategy(ShellStrategy):
    """What ``space_strategy`` returns."""

    def _propose(self, data: Data | None, n: int, fixed: Point) -> list[Proposal]:
        space, log = self._engine.space(self.experiment), TrialLog(self.experiment, data)
        assert isinstance(space, ParameterSpace)
        refuse_structure(space.search_space)
        planner, domain = self.planner, space.domain(fixed)
        goal, evidence = planner.goal, self._checked(self._evidence(data))
        tried = space.coordinates(log.points)
        measured = torch.from_numpy(~np.isnan(log.values(goal.outcomes)[0]).any(1))
        seed = int(np.random.SeedSequence([planner.seed, len(tried)]).generate_state(1)[0])
        if measured.sum() < _START or (model := planner.fit(evidence)) is None:
            with manual_seed(seed):
                picks = _spread_out(space, Domain(**domain), tried, n)
        else:
            ref_point, constraints = _thresholds_apart(goal)
            picks = optimize_front(
                Surface(model, space),
                X_baseline=tried[measured],
                q=n,
                ref_point=ref_point,
                objective=goal.objective,
                constraints=constraints,
                # A failed point stays pending, or the next pick would lie right beside it.
                X_pending=tried[~measured],
                seed=seed,
                **domain,
            )
        return [Proposal(space.parameters(pick, fixed), {}) for pick in picks]


def _thresholds_apart(goal: Goal) -> tuple[list[float], dict[int, tuple[float, float]]]:
    """The worst allowed value of each objective, or NaN, and the limits that are left."""
    ref_point, limits, unbounded = [], dict(goal.constraints), (-math.inf, math.inf)
    for i, way in enumerate(goal.objectives.values()):
        low, high = limits.get(i, unbounded)
        worst, limits[i] = (low, (-math.inf, high)) if way == "max" else (-high, (low, math.inf))
        ref_point.append(worst if math.isfinite(worst) else math.nan)
    return ref_point, {i: ends for i, ends in limits.items() if ends != unbounded}


def _spread_out(space: ParameterSpace, domain: Domain, tried: Tensor, n: int) -> Tensor:
    """``n`` new points, each far from those before it."""
    size = 256 + _RIVALS * n
    # Even on each parameter's own scale. A step of no length moves a point into the domain.
    points = draw_sobol_samples(domain.bounds, size, 1)[:, 0]
    points = torch.cat([domain.around(points, size, 0.0), domain.spread(4 * size)])
    X = space.features(points)
    picks: list[int] = []
    nearest = X.new_full((len(X),), torch.inf)
    for x in space.features(tried):
        nearest = nearest.minimum((X - x).norm(dim=-1))
    while len(picks) < n and len(free := (nearest > 1e-6).nonzero()[:, 0]):
        rivals = free[(_RIVALS * len(picks) + torch.arange(_RIVALS)) % len(free)]
        picks.append(int(rivals[nearest[rivals].argmax()]))
        nearest = nearest.minimum((X - X[picks[-1]]).norm(dim=-1))
    require_rows(len(picks), n, "each point found breaks a constraint, or has been tried")
    return points[picks]
