"""The covariance of our GP over numbers and one-hot categories."""

from typing import Any

import torch
from gpytorch.kernels import Kernel
from torch import Tensor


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
        a = x1 - self.centre
        b = a if x2 is x1 else x2 - self.centre
        if diag and b is a:
            return self.amplitude + self.slope_variance * (a * a).sum(-1)
        weights = self.rates.square()
        if diag:
            squares, trend = (a - b).square() @ weights, (a * b).sum(-1)
        else:
            squares = (-2 * weights * a) @ b.mT
            squares += ((a * a) @ weights).unsqueeze(-1)
            squares += ((b * b) @ weights).unsqueeze(-2)
            trend = a @ b.mT
        r = squares.clamp_min(1e-30).sqrt_()
        decay = r.neg().exp_()
        return trend.mul_(self.slope_variance).add_(
            torch.addcmul(decay, r, decay), alpha=self.amplitude
        )
