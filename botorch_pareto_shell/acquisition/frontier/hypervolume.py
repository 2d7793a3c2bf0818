"""BoTorch's analytic EHVI on our marginals and boxes, to compare like with like."""

from functools import reduce

import torch
from botorch.utils.probability.utils import ndtr, phi
from torch import Tensor

from ...posterior.marginals import Marginals
from ..base import ClosedFormCriterion
from .boxes import Staircase, staircase
from .hyperplane import objective_moments
from .probability import log_feasible, log_feasible_ceiling


class TooManyBoxesError(ValueError):
    """The region beyond a front splits into more boxes than can be summed."""


class PoolExpectedHypervolumeImprovement(ClosedFormCriterion):
    """The value of BoTorch's ``ExpectedHypervolumeImprovement``, as quickly as the other criteria.

    A box adds the product of ``E(y - lower)+ - E(y - upper)+`` over the objectives. BoTorch expands
    that product into ``2^M`` terms; here it is gathered from one table, as for PND.

    ``ref_point`` is in the objectives' space, and by default the worst measured value of each.
    With constraints the value is weighted by the probability of feasibility. A target objective
    enters as the Gaussian with its mean and variance.
    """

    _scores_log = True
    _monte_carlo_twin = "BoTorch's qLogNoisyExpectedHypervolumeImprovement"
    _ref_constrains = False
    _stairs: Staircase | None = None

    def _prepare(self) -> None:
        self._width, self._boxes, self.footing = 1, None, ()
        if len(self.front) == 0:
            return
        ref = torch.cat([self.observed, self.front]).amin(0)
        ref = ref if self.ref_point is None else self.ref_point.to(ref)
        self.footing = tuple(ref.tolist())
        self._stairs = stairs = staircase(self.front[(self.front > ref).all(-1)], self._stairs)
        if stairs.boxes is None:
            raise TooManyBoxesError(
                f"EHVI is too costly for a front of {len(self.front)} rows in {len(ref)} "
                "objectives. Use the probability of being non-dominated (method 'pnd')."
            )
        self._edges = torch.maximum(stairs.edges[:, :-1], ref[:, None])
        self._width, self._boxes = stairs.boxes.shape[-1], stairs.boxes

    def _score(self, marginals: Marginals) -> Tensor:
        gain = self._log_gain(*objective_moments(marginals, self.axes))
        return gain + log_feasible(marginals, self.bounds)

    def _ceiling(self, marginals: Marginals) -> Tensor:
        """The gain rises with each objective and is convex in it, so it falls with a variance."""
        # A target's mean is at most its value at the output's mean, and it varies no more.
        mean = self.objective(marginals.mean.T).T
        std = torch.stack([abs(axis.weight) * marginals.std[axis.output] for axis in self.axes])
        return self._log_gain(mean, std) + log_feasible_ceiling(marginals, self.bounds)

    def drift(self, marginals: Marginals) -> Tensor | None:
        has_target = any(axis.target is not None for axis in self.axes)
        return None if has_target else log_feasible(marginals, self.bounds)

    def _log_gain(self, mean: Tensor, std: Tensor) -> Tensor:
        """The log of the expected gain in hypervolume, for ``M x N`` Gaussian objectives."""
        if self._boxes is None:
            return torch.zeros_like(mean[0])
        z = (mean[:, None] - self._edges[..., None]) / std[:, None]
        # In standard deviations, and with a last row of 0 for the edge at infinity.
        excess = torch.nn.functional.pad(phi(z) + z * ndtr(z), (0, 0, 0, 1))
        sides = zip(excess, *self._boxes, strict=True)
        widths = (E.index_select(0, low) - E.index_select(0, high) for E, low, high in sides)
        volume = reduce(torch.mul, widths).sum(0)
        return volume.clamp_min(1e-300).log() + std.log().sum(0)

    def _obstacle(self, marginals: Marginals) -> str | None:
        warped = any(marginals.warps[axis.output] for axis in self.axes)
        return "is not Gaussian" if warped else super()._obstacle(marginals)
