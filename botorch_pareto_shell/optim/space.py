"""The engine for pools on a continuous or mixed space: each pick gets a fresh pool."""

from collections.abc import Callable, Mapping, Sequence

import torch
from botorch.acquisition.multi_objective.objective import (
    IdentityMCMultiOutputObjective,
    MCMultiOutputObjective,
)
from botorch.models.model import Model
from botorch.utils.sampling import manual_seed
from torch import Tensor

from ..acquisition.base import ClosedFormCriterion
from ..acquisition.frontier.hypervolume import PoolExpectedHypervolumeImprovement
from ..acquisition.frontier.moments import ObjectiveMoments
from ..objectives import Bounds, as_pending, constraint_functions, is_feasible
from ..pareto import as_outcomes, is_non_dominated
from .domain import Domain, Levels, Linear
from .pool import choose_rows, require_rows

# The first pool has so many points all over the space, and as many near the front.
_FIRST = 512
# Each later pool has the leaders of the last, and so many steps from them.
_LEADERS, _STEPS = 8, 256
# The shortest and longest step of each later pool, as shares of the space's width.
_ROUNDS = ((0.05, 1.0), (0.02, 0.5), (0.005, 0.2))


@torch.no_grad()
def optimize_front(
    model: Model,
    bounds: Tensor,
    X_baseline: Tensor,
    q: int = 4,
    ref_point: Tensor | Sequence[float] | None = None,
    *,
    objective: MCMultiOutputObjective | None = None,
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
    ones pending. The front is that of the model's predictions, so measurements may be noisy. No
    measured or pending point is returned: if fewer than ``q`` others are found, they come with a
    warning, and if none, ``PoolExhaustedError`` is raised.

    Args:
        model: Any fitted BoTorch model. It need not have gradients.
        bounds: The ``2 x d`` lower and upper bounds, in the units that the model takes.
        X_baseline: The ``n x d`` measured points.
        q: How many points to choose.
        ref_point: The worst value of each objective that is of interest. Without one, or where it
            is NaN, it lies a little below the front.
        objective: Maps outputs to the objectives to maximise. By default every output.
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
    if q < 1 or q != int(q):
        raise ValueError(f"Expected a whole number q of at least 1, got {q}.")
    domain = Domain(
        bounds,
        inequality_constraints or [],
        equality_constraints or [],
        discrete_dims or {},
        cat_dims or {},
        fixed_features or {},
    )
    X, pending = as_outcomes(X_baseline, "X_baseline"), as_pending(X_pending)
    pending = X[:0] if pending is None else pending.to(X)
    if len(X) == 0 or not X.shape[1] == pending.shape[1] == bounds.shape[1]:
        raise ValueError(
            f"Expected some measured points, and {bounds.shape[1]} columns as in bounds, got "
            f"X_baseline of shape {tuple(X.shape)} and X_pending of shape {tuple(pending.shape)}."
        )
    objective = IdentityMCMultiOutputObjective() if objective is None else objective
    moments = ObjectiveMoments(model, objective, constraints or [], X[:1])
    Y = moments.marginals(X, None, False)[0]
    best = is_feasible(Y, constraint_functions(moments.bounds)).nonzero().squeeze(-1)
    best = best if len(best) else torch.arange(len(X), device=X.device)
    values = Y[:, moments.objectives]
    best = best[is_non_dominated(values[best])]
    ref = values[best].amin(0) - 0.1 * (values.amax(0) - values.amin(0))
    if ref_point is not None:
        given = torch.as_tensor(ref_point, dtype=ref.dtype, device=ref.device)
        ref = ref.where(given.isnan(), given)
    acq = PoolExpectedHypervolumeImprovement(
        moments,
        Y,
        ref_point=ref,
        objective=IdentityMCMultiOutputObjective(moments.objectives),
        constraints=moments.bounds,
        X_pending=pending,
    )
    picks = X[:0]
    with manual_seed(int(torch.randint(2**31, ())) if seed is None else seed):
        while len(picks) < q:
            near = domain.around(X[best].double(), _FIRST, 0.01, 1.0)
            pool = torch.cat([domain.spread(_FIRST), near]).to(X)
            pick = _best_point(acq, domain, pool, torch.cat([X, pending, picks]))
            if len(pick) == 0:
                break
            picks = torch.cat([picks, pick])
            acq.add_pending(pick, acq.marginals(pick, None))
    require_rows(len(picks), q, "each point found breaks a constraint, or is measured or pending")
    return picks


def _best_point(acq: ClosedFormCriterion, domain: Domain, pool: Tensor, taken: Tensor) -> Tensor:
    """The best point (``1 x d``) that steps from a pool's leaders reach; none if all are taken."""

    def free(X: Tensor) -> Tensor:
        unit = domain.width.where(domain.width > 0, 1.0)
        return torch.cdist(X / unit, taken / unit, torch.inf).amin(-1) > 1e-6

    if not free(pool).any():
        return pool[:0]
    for least, most in _ROUNDS:
        leaders = pool[acq.pool_scores(pool, 1).contenders(free(pool)).top(_LEADERS)[0]]
        pool = torch.cat([leaders, domain.around(leaders.double(), _STEPS, least, most).to(pool)])
    return pool[choose_rows(acq, pool, 1, free(pool))[0]]
