"""What a point has to beat: the measurements, the reference point, and a margin."""

from collections.abc import Sequence

import torch
from botorch.acquisition.multi_objective.objective import IdentityMCMultiOutputObjective
from botorch.models.model import Model
from torch import Tensor

from ...objectives import as_baseline, margins
from ...pareto import as_outcomes
from .moments import ObjectiveMoments

Point = Tensor | Sequence[float]


@torch.no_grad()
def baseline_values(model: Model, Y_baseline: Tensor | None, X_baseline: Tensor | None) -> Tensor:
    """The ``n x m`` measurements, or in their place the model's means at the measured points."""
    if Y_baseline is not None:
        return as_baseline(Y_baseline, model.num_outputs)
    X = as_measured(X_baseline)
    moments = ObjectiveMoments(model, IdentityMCMultiOutputObjective(), [], X[:1])
    return moments.marginals(X, None, False)[0].to(X)


def as_measured(X_baseline: Tensor | None) -> Tensor:
    """Check the measured points, and copy them."""
    if X_baseline is None:
        raise ValueError("Expected Y_baseline or, for noisy measurements, X_baseline; got neither.")
    if len(X := as_outcomes(X_baseline, "X_baseline")) == 0:
        raise ValueError("Expected at least one point in X_baseline, got none.")
    return X.detach().clone()


def as_ref_point(ref_point: Point | None, values: Tensor) -> Tensor | None:
    """Check a reference point against ``n x M`` objectives, and copy it."""
    if ref_point is None:
        return None
    ref = torch.as_tensor(ref_point, dtype=torch.double, device=values.device)
    if ref.shape != values.shape[-1:] or not ref.isfinite().all():
        raise ValueError(
            f"Expected a ref_point of {values.shape[-1]} values, a finite one for each objective, "
            f"got {ref.tolist()}."
        )
    return ref.detach().clone()


def widest_margin(front: Tensor, observed: Tensor) -> Tensor:
    """The ``M`` largest margins of improvement: the front's extent, and half its usual lead.

    The lead over the ``n x M`` observed values gives a scale to a front of one point, or of none.
    """
    if len(observed) == 0:
        return observed.new_zeros(observed.shape[-1])
    top = front if len(front) else observed.amax(0, keepdim=True)
    return top.amax(0) - top.amin(0) + margins(top.amax(0), observed, 0.5)
