"""The engine for pools on a continuous or mixed space: each pick gets a fresh pool."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from botorch.acquisition.multi_objective.objective import IdentityMCMultiOutputObjective
from botorch.acquisition.objective import MCAcquisitionObjective
from botorch.models.model import Model
from botorch.utils.sampling import manual_seed
from torch import Tensor

from ..acquisition.base import ClosedFormCriterion
from ..acquisition.frontier.analytic import LogProbabilityNonDominated
from ..acquisition.frontier.baseline import Point, as_measured
from ..acquisition.frontier.hypervolume import PoolExpectedHypervolumeImprovement, TooManyBoxesError
from ..acquisition.frontier.moments import ObjectiveMoments
from ..acquisition.protocol import as_mask
from ..objectives import Bounds, TargetObjective, as_pending, constraint_functions, is_feasible
from ..pareto import is_non_dominated
from ..support.choices import check_whole
from .domain import Domain, Levels, Linear
from .pool import choose_rows, require_rows

# The first pool has so many points all over the space, and as many around the front.
_FIRST = 512
# Each later pool has the leaders of the last, and so many steps from them.
_LEADERS, _STEPS = 4, 256
# So many later pools, and one more for every three dimensions.
_ROUNDS = 3
# The longest step in the first and the last of them, in widths of the space.
_LONGEST = (2.0, 0.3)
# An inferred reference point lies this share of the measurements' range behind the front.
_BEHIND = 0.1
# Points are the same if they differ by less than this share of the space's width.
_SAME = 1e-6


@torch.no_grad()
def optimize_front(
    model: Model,
    bounds: Tensor | Sequence[Sequence[float]],
    X_baseline: Tensor,
    q: int = 4,
    ref_point: Point | None = None,
    *,
    objective: MCAcquisitionObjective | None = None,
    constraints: Sequence[Callable[[Tensor], Tensor]] | Bounds | None = None,
    X_pending: Tensor | None = None,
    inequality_constraints: Linear | None = None,
    equality_constraints: Linear | None = None,
    discrete_dims: Levels | None = None,
    cat_dims: Levels | None = None,
    fixed_features: Mapping[int, float] | None = None,
    seed: int | None = None,
) -> Tensor:
    """The ``q x d`` points to measure next, to extend the Pareto front in a search space.

    Each has the greatest expected hypervolume improvement (EHVI) that was found, with the earlier
    ones pending. The front is that of the model's predictions, so measurements may be noisy.

    No measured or pending point is returned: if fewer than ``q`` others are found, they come with a
    warning, and if none, ``PoolExhaustedError`` is raised.

    Args:
        model: Any fitted BoTorch model. It need not have gradients.
        bounds: The ``2 x d`` lower and upper bounds, in the units that the model takes.
        X_baseline: The ``n x d`` measured points.
        q: How many points to choose.
        ref_point: The worst value of each objective that is of interest. Without one, or where it
            is NaN, it lies a little below the front.
        objective: Maps outputs to the objectives to maximise, or to one. By default every output.
        constraints: Functions of the outputs that are at most 0 where feasible, as in BoTorch, or
            ``{output: (lower, upper)}``.
        X_pending: ``p x d`` points that are being measured.
        inequality_constraints: ``(indices, coefficients, rhs)`` for each constraint
            ``sum(coefficients * x[indices]) >= rhs``, as in BoTorch.
        equality_constraints: Likewise, with ``==``.
        discrete_dims: ``{dimension: values}`` for those that take only these values, in order.
        cat_dims: Likewise, for those whose values have no order.
        fixed_features: ``{dimension: value}`` for those that are not to be chosen.
        seed: Fixes the result. By default PyTorch's global generator is used.
    """
    check_whole(1, q=q)
    domain = Domain(
        bounds,
        inequality_constraints or [],
        equality_constraints or [],
        discrete_dims or {},
        cat_dims or {},
        fixed_features or {},
    )
    X, pending = as_measured(X_baseline), as_pending(X_pending)
    pending = X[:0] if pending is None else pending.to(X)
    if not X.shape[1] == pending.shape[1] == len(domain.width):
        raise ValueError(
            f"Expected points with {len(domain.width)} columns, as in bounds, got "
            f"X_baseline of shape {tuple(X.shape)} and X_pending of shape {tuple(pending.shape)}."
        )
    objective = IdentityMCMultiOutputObjective() if objective is None else objective
    moments = ObjectiveMoments(model, objective, constraints or [], X[:1])
    Y = moments.marginals(X, None, False)[0]
    values, best = Y[:, moments.objectives], _best_rows(moments, Y)
    ref = values[best].amin(0) - _BEHIND * (values.amax(0) - values.amin(0))
    if ref_point is not None:
        given = torch.as_tensor(ref_point, dtype=ref.dtype, device=ref.device)
        ref = ref.where(given.isnan(), given) if given.shape == ref.shape else given
    start = len(pending)
    with manual_seed(int(torch.randint(2**31, ())) if seed is None else seed):
        for _ in range(q):
            acq = _criterion(moments, Y, ref, pending)
            pick = _best_point(acq, domain, X[best], taken=torch.cat([X, pending]))
            pending = torch.cat([pending, pick])
    reason = "each point found breaks a constraint, or is measured or pending"
    require_rows(len(pending) - start, q, reason)
    return pending[start:]


def _best_rows(moments: ObjectiveMoments, Y: Tensor) -> Tensor:
    """The positions of the front among the feasible predictions, or among all if none is."""
    feasible = is_feasible(Y, constraint_functions(moments.bounds))
    rows = (feasible | ~feasible.any()).nonzero().squeeze(-1)
    return rows[is_non_dominated(Y[rows][:, moments.objectives])]


def _criterion(
    moments: ObjectiveMoments, Y: Tensor, ref: Tensor, pending: Tensor
) -> ClosedFormCriterion:
    """EHVI, or PND with its margin for a front in so many objectives that EHVI is too costly."""
    M = len(moments.objectives)
    options: dict[str, Any] = {
        "ref_point": ref,
        "objective": TargetObjective(Y.new_ones(M), [None] * M),
        "constraints": moments.bounds,
        "X_pending": pending,
    }
    try:
        return PoolExpectedHypervolumeImprovement(moments, Y, margin=0.0, **options)
    except TooManyBoxesError:
        return LogProbabilityNonDominated(moments, Y, **options)


def _best_point(acq: ClosedFormCriterion, domain: Domain, front: Tensor, taken: Tensor) -> Tensor:
    """The best point found (``1 x d``) that is not ``taken``, or none."""
    unit = domain.width.where(domain.width > 0, 1.0)

    def free(X: Tensor) -> Tensor:
        return X[torch.cdist(X / unit, taken / unit, torch.inf).amin(-1) > _SAME]

    pool = free(torch.cat([domain.spread(_FIRST).to(front), domain.around(front, _FIRST, 1.0)]))
    if len(pool) == 0:
        return pool
    for longest in np.geomspace(*_LONGEST, _ROUNDS + pool.shape[1] // 3).tolist():
        contenders = acq.pool_scores(pool, 1).contenders(as_mask(None, pool, "free"))
        leaders = pool[contenders.top(_LEADERS)[0]]
        pool = torch.cat([leaders, free(domain.around(leaders, _STEPS, longest))])
    return pool[choose_rows(acq, pool, 1, as_mask(None, pool, "free"))[0]]
