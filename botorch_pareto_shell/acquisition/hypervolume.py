"""BoTorch's analytic EHVI on our marginals and boxes, to compare like with like."""

from types import SimpleNamespace
from typing import Any

import torch
from botorch.acquisition.multi_objective.analytic import ExpectedHypervolumeImprovement
from botorch.models.model import Model
from torch import Tensor

from .base import ClosedFormCriterion
from .boxes import staircase
from .hyperplane import objective_moments
from .marginals import Marginals
from .probability import log_feasible

# BoTorch holds boxes x 2^M x M values for each row.
_MAX_WIDTH = 2**19


class _GivenMoments(Model):
    """Reads its "features" as ``M`` means followed by ``M`` variances."""

    def posterior(self, X: Tensor, *args: Any, **kwargs: Any) -> Any:
        mean, variance = X.chunk(2, dim=-1)
        return SimpleNamespace(mean=mean, variance=variance)


class PoolExpectedHypervolumeImprovement(ClosedFormCriterion):
    """Expected hypervolume improvement, with the options and the speed of the other criteria.

    ``ref_point`` is in the objectives' space, and by default the worst measured value of each.
    With constraints the value is weighted by the probability of feasibility. A target objective
    enters as the Gaussian with its mean and variance.
    """

    _monte_carlo_twin = "BoTorch's qLogNoisyExpectedHypervolumeImprovement"

    def __init__(
        self, model: Model, Y_baseline: Tensor, *, ref_point: Tensor | None = None, **options: Any
    ) -> None:
        self._given_ref_point = ref_point
        super().__init__(model, Y_baseline, **options)

    def _prepare(self) -> None:
        self._width, self._ehvi = 1, None
        if len(self.front) == 0:
            return
        values = torch.cat([self.observed, self.front])
        self._ref_point = values.amin(0)
        if self._given_ref_point is not None:
            self._ref_point = torch.as_tensor(self._given_ref_point).to(values)
        # BoTorch clamps variances and edges at fixed values, so it is given numbers near 1.
        spread = values.amax(0) - values.amin(0)
        spread = spread.where(spread > 0, values[0].abs())
        self._scale = spread.where(spread > 0, 1.0)
        front = (self.front - self._ref_point) / self._scale
        front, M = front[(front > 0).all(-1)], len(self.axes)
        stairs = staircase(front)
        if stairs.boxes is None or stairs.boxes[0].numel() * 2**M > _MAX_WIDTH:
            raise ValueError(
                f"EHVI is too costly for a front of {len(front)} rows in {M} objectives. "
                "Use the probability of being non-dominated (method 'pnd')."
            )
        self._width = stairs.boxes[0].numel() * 2**M
        corners = torch.stack([stairs.edges.gather(1, ends).T for ends in stairs.boxes]).clamp_min(
            0
        )
        partitioning = SimpleNamespace(
            num_outcomes=M, pareto_Y=front, get_hypercell_bounds=lambda: corners
        )
        self._ehvi = ExpectedHypervolumeImprovement(_GivenMoments(), [0.0] * M, partitioning)

    def _score(self, marginals: Marginals) -> Tensor:
        feasible = log_feasible(marginals, self.bounds)
        if self._ehvi is None:
            return feasible
        mean, std = (moment.T for moment in objective_moments(marginals, self.axes))
        moments = torch.cat([(mean - self._ref_point) / self._scale, (std / self._scale) ** 2], -1)
        log_ehvi = self._ehvi(moments.unsqueeze(-2)).clamp_min(1e-300).log()
        return log_ehvi + self._scale.log().sum() + feasible

    def _value(self, score: Tensor) -> Tensor:
        return score.exp()

    def _obstacle(self, marginals: Marginals) -> str | None:
        warped = any(marginals.warps[axis.output] for axis in self.axes)
        return "is not Gaussian" if warped else super()._obstacle(marginals)
