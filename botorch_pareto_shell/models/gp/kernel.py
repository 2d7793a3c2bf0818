"""The covariance of our GP over numbers and one-hot categories."""

import math
from typing import Any

import torch
from torch import Tensor

from ...posterior.cross_covariance import Against, PreparedKernel, Shared

_LN2 = math.log(2)


class MaternTrendKernel(PreparedKernel):
    """``amplitude * Matern32(x / lengthscales) + slope_variance * (x - centre) . (x' - centre)``.

    It equals a sum of GPyTorch's own kernels with fixed hyperparameters. As one module it takes a
    fraction of their time to build and to evaluate, which is most of a step on a small table.

    ``Matern32 = (1 + r) exp(-r)``, with ``r^2 = sum((rates * (x - x'))^2)``.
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
        self.register_buffer("amplitude", centre.new_tensor(amplitude))
        self.register_buffer("slope_variance", centre.new_tensor(slope_variance))

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        if not diag:
            return self.against(x1)(x2, {})[0]
        a, b = x1 - self.centre, x2 - self.centre
        squares = (a - b).square() @ (self.rates / _LN2).square()
        return self._value(squares, trend=(a * b).sum(-1))

    def against(self, x1: Tensor) -> Against:
        """The kernel with its first rows fixed. Only one product depends on the length scales."""
        a, weights = x1 - self.centre, (self.rates / _LN2).square()
        # (r / log 2)^2 = -2 a.b + |a|^2 + |b|^2, each weighted, is one product:
        # [-2 weights a, |a|^2, 1] . [b, 1, |b|^2]
        norms = ((a * a) @ weights).unsqueeze(-1)
        left = torch.cat([-2 * weights * a, norms, torch.ones_like(norms)], -1)
        key = tuple(self.centre.tolist())

        def between(x2: Tensor, shared: Shared) -> tuple[Tensor, Tensor]:
            if key not in shared:
                b = x2 - self.centre
                b_squared = b * b
                shared[key] = b, b_squared, b_squared.sum(-1), a @ b.mT
            b, b_squared, own_trend, trend = shared[key]
            norms = (b_squared @ weights).unsqueeze(-1)
            squares = left @ torch.cat([b, torch.ones_like(norms), norms], -1).mT
            return self._value(squares, trend), self.amplitude + self.slope_variance * own_trend

        return between

    def _value(self, squares: Tensor, trend: Tensor) -> Tensor:
        """The kernel, from ``squares = (r / log 2)^2`` and ``trend = a . b``.

        With ``u = -(1 + r) / log 2``, ``(1 + r) exp(-r) = -e log(2) u 2^u``. That takes the fewest
        passes, and ``rsqrt`` and ``exp2`` half the time of ``sqrt`` and ``exp``.
        """
        squares = squares.clamp_min_(1e-30)
        # u = -1 / log 2 - squares / sqrt(squares)
        u = torch.addcmul(squares.new_tensor(-1 / _LN2), squares, squares.rsqrt(), value=-1)
        # slope_variance * trend + factor * u * 2^u
        factor = -math.e * _LN2 * float(self.amplitude)
        return (self.slope_variance * trend).addcmul_(u, u.exp2(), value=factor)
