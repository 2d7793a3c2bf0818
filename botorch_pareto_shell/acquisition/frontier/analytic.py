"""The closed-form criteria of del Rosario et al., J. Chem. Phys. 153, 024112 (2020).

All derive from ``ClosedFormCriterion`` and score ``batch_shape x 1 x d`` rows.
"""

import torch
from botorch.acquisition.multi_objective.objective import MCMultiOutputObjective
from botorch.acquisition.objective import PosteriorTransform, ScalarizedPosteriorTransform
from botorch.models.model import Model
from torch import Tensor
from torch.special import log_ndtr

from ...objectives import DEFAULT_MARGIN, Bounds
from ...pareto import pareto_front
from ...posterior.marginals import InexactPosteriorError, Marginals
from ..base import ClosedFormCriterion
from .baseline import Point, widest_margin
from .boxes import MAX_BOXES, Staircase, staircase
from .hyperplane import fit_plane, hpi
from .probability import (
    clearance,
    lasting_z,
    log_feasible,
    log_feasible_ceiling,
    log_pje,
    log_pje_ceiling,
    log_pnd,
    log_pnd_with_margin,
    probit,
)


class LogProbabilityNonDominated(ClosedFormCriterion):
    """``log P(no feasible measurement dominates f(x), and f(x) is feasible)``: equation 13.

    Exact for independent Gaussian outputs. A front that needs more than ``MAX_BOXES`` boxes is
    integrated with Sobol points instead, to about 0.01 and without a gradient.

    In a continuous space the surest way not to be dominated is a tiny step. So given a
    ``ref_point`` or ``X_baseline`` alone, and no ``margin``, a point has to clear the front and the
    reference point by a margin, drawn evenly from 0 to about the front's extent.
    """

    _log = _scores_log = is_below_pnd = is_screened = True
    _plain: Staircase | None = None

    def _prepare(self) -> None:
        self._stairs = self._plain = staircase(self.front, self._plain)
        boxes = self._stairs.boxes
        self._width = 64 * len(self.front) if boxes is None else boxes.shape[-1]
        if self._adapts:
            self._widest = widest_margin(pareto_front(self.measured), self.observed)
            self._width *= 8
            if self.ref_point is not None:
                edges = self._stairs.edges.maximum(self.ref_point.to(self.front)[:, None])
                self._stairs = self._stairs._replace(edges=edges)

    def forward(self, X: Tensor) -> Tensor:
        if self._stairs.boxes is None and X.requires_grad:
            raise InexactPosteriorError(
                f"This front needs more than {MAX_BOXES:,} boxes, so {type(self).__name__} has "
                "no gradient. Use qProbabilityNonDominated."
            )
        return super().forward(X)

    def _score(self, marginals: Marginals) -> Tensor:
        feasible = log_feasible(marginals, self.other_bounds)
        if self._adapts:
            return log_pnd_with_margin(marginals, self.axes, self._stairs, self._widest) + feasible
        return log_pnd(marginals, self.axes, self._stairs) + feasible

    def drift(self, marginals: Marginals) -> Tensor:
        """A Gaussian density grows at most by ``old std / new std``, so a probability does too."""
        return -marginals.std.log().sum(0)


class ProbabilityNonDominated(LogProbabilityNonDominated):
    """``P(no feasible measurement dominates f(x), and f(x) is feasible)``: equation 13.

    The value underflows to 0 below the smallest number of its dtype. ``optimize_acqf_pool`` ranks
    by its logarithm regardless; otherwise take ``LogProbabilityNonDominated``.
    """

    _log = False


class LogProbabilityOfJointExceedance(ClosedFormCriterion):
    """``log P(f(x) exceeds the best measurement in every objective)``: equation 11."""

    _log = _scores_log = is_below_pnd = True
    _monte_carlo_twin = "qProbabilityOfJointExceedance or qProbabilityNonDominated"

    def _score(self, marginals: Marginals) -> Tensor:
        feasible = log_feasible(marginals, self.other_bounds)
        return log_pje(marginals, self.axes, self.front) + feasible

    def _ceiling(self, marginals: Marginals) -> Tensor:
        feasible = log_feasible_ceiling(marginals, self.other_bounds)
        return log_pje_ceiling(marginals, self.axes, self.front) + feasible


class ProbabilityOfJointExceedance(LogProbabilityOfJointExceedance):
    """``P(f(x) exceeds the best measurement in every objective)``: equation 11."""

    _log = False


class HyperplaneProbabilityOfImprovement(ClosedFormCriterion):
    """The z-score ``(w^T mean - b) / sqrt(w^T Sigma w)`` beyond the front's plane: equation 12.

    The outputs may be correlated. With constraints it is the z-score of the product of that
    probability and the probability of feasibility. A plane cannot tell a pending row from its
    neighbours, so the score is capped by the z-score of escaping each pending row.
    """

    _plane_points: Tensor | None = None

    def worth(self, values: Tensor) -> Tensor:
        """The probabilities of these z-scores, which unlike them can be divided by a cost."""
        return log_ndtr(values).exp()

    def _prepare(self) -> None:
        self._width = len(self.axes) ** 2 + len(self.covered)
        points = self.measured if len(self.measured) else self.front
        if points is not self._plane_points:
            self._plane = fit_plane(pareto_front(points), self.observed) if len(points) else None
            self._plane_points = points

    def _score(self, marginals: Marginals) -> Tensor:
        feasible = log_feasible(marginals, self.bounds)
        if self._plane is None:
            return probit(feasible)
        z = hpi(marginals, self.axes, self._plane)
        if self.bounds:
            z = torch.minimum(z, probit(log_ndtr(z) + feasible))
        return torch.minimum(z, clearance(marginals, self.axes, self.covered))

    def _ceiling(self, marginals: Marginals) -> Tensor:
        z = clearance(marginals, self.axes, self.covered)
        # The plane has to stay where it is, and the row's distance to it too.
        is_fixed = len(self.measured) and all(axis.target is None for axis in self.axes)
        if is_fixed and self._plane is not None and self._plane.scale.all():
            z = torch.minimum(z, hpi(marginals, self.axes, self._plane))
        return lasting_z(z)

    def _obstacle(self, marginals: Marginals) -> str | None:
        if not marginals.gaussian or any(marginals.warps[axis.output] for axis in self.axes):
            return "is not Gaussian"
        outputs = [axis.output for axis in self.axes]
        nonlinear = [axis.output for axis in self.axes if axis.target is not None]
        if marginals.are_correlated([*nonlinear, *self.bounds], [*outputs, *self.bounds]):
            return "has correlated outputs under a target or a constraint"
        return None


class SumOfCoefficientsOfVariation(ClosedFormCriterion):
    """``sum(std / |mean|)`` over the objectives' outputs: equation 10, uncertainty sampling.

    It needs outcomes on a ratio scale: an offset, as from Celsius to kelvin, changes it. With
    constraints it is weighted by the probability of feasibility.
    """

    _scores_log = True

    def __init__(
        self,
        model: Model,
        *,
        ref_point: Point | None = None,
        objective: MCMultiOutputObjective | None = None,
        constraints: Bounds | None = None,
        X_pending: Tensor | None = None,
        margin: float = DEFAULT_MARGIN,
        posterior_transform: PosteriorTransform | None = None,
    ) -> None:
        m = (
            1
            if isinstance(posterior_transform, ScalarizedPosteriorTransform)
            else model.num_outputs
        )
        super().__init__(
            model,
            next(model.parameters(), torch.empty(0)).new_empty(0, m),
            ref_point=ref_point,
            objective=objective,
            constraints=constraints,
            X_pending=X_pending,
            margin=margin,
            posterior_transform=posterior_transform,
        )

    def _score(self, marginals: Marginals) -> Tensor:
        return self._log_sum(marginals) + log_feasible(marginals, self.bounds)

    def _ceiling(self, marginals: Marginals) -> Tensor:
        if any(marginals.warps[axis.output] for axis in self.axes):
            return super()._ceiling(marginals)  # The mean then moves with the variance.
        return self._log_sum(marginals) + log_feasible_ceiling(marginals, self.bounds)

    def _log_sum(self, marginals: Marginals) -> Tensor:
        mean, std = (moment[[axis.output for axis in self.axes]] for moment in marginals.moments())
        return (std / torch.maximum(mean.abs(), 1e-30 * std)).sum(0).log()

    def _obstacle(self, marginals: Marginals) -> str | None:
        if self.bounds and not marginals.gaussian:
            return "is not Gaussian, so its probability of feasibility is unknown"
        bounded = list(self.bounds)
        return "has correlated outputs" if marginals.are_correlated(bounded, bounded) else None
