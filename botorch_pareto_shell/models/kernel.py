"""The covariance of our GP over numbers and one-hot categories."""

import math
from typing import Any

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from ..acquisition.cross_covariance import Against, Shared

_LN2 = math.log(2)


class MaternTrendKernel(Kernel):
    """``amplitude * Matern32(x / lengthscales) + slope_variance * (x - centre) . (x' - centre)``.

    It equals a sum of GPyTorch's own kernels with fixed hyperparameters. As one module it takes a
    fraction of their time to build and to evaluate, which is most of a step on a small table.
    """

    def __init__(
        self,
        centre: Tensor,
        lengthscales: Tensor,
        amplitude: float,
        slope_variance: float,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.register_buffer("centre", centre)
        self.register_buffer("rates", 3**0.5 / lengthscales)
        self.amplitude, self.slope_variance = float(amplitude), float(slope_variance)

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        if not diag:
            return self.against(x1)(x2, {})[0]
        a, b = x1 - self.centre, x2 - self.centre
        return self._value((a - b).square() @ (self.rates / _LN2).square(), (a * b).sum(-1))

    def against(self, x1: Tensor) -> Against:
        """The kernel with its first rows fixed. Only one product depends on the length scales."""
        a, weights = x1 - self.centre, (self.rates / _LN2).square()
        left, norms = -2 * weights * a, ((a * a) @ weights).unsqueeze(-1)
        key = tuple(self.centre.tolist())

        def between(x2: Tensor, shared: Shared) -> tuple[Tensor, Tensor]:
            if key not in shared:
                b = x2 - self.centre
                shared[key] = b, (b_squared := b * b), b_squared.sum(-1), a @ b.mT
            b, b_squared, own_trend, trend = shared[key]
            squares = (left @ b.mT).add_(norms).add_((b_squared @ weights).unsqueeze(-2))
            return self._value(squares, trend), self.amplitude + self.slope_variance * own_trend

        return between

    def _value(self, squares: Tensor, trend: Tensor) -> Tensor:
        """Distances are in units of ``log 2``, as the exponential is quicker in base 2."""
        r = squares.clamp_min_(1e-30).sqrt_()
        decay = r.neg().exp2_()
        matern = torch.addcmul(decay, r, decay, value=_LN2)
        return matern.mul_(self.amplitude).add_(trend, alpha=self.slope_variance)
