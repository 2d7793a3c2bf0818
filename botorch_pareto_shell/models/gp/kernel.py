"""The covariance of our GP over numbers and one-hot categories."""

import math
from typing import Any

import torch
from torch import Tensor

from ...posterior.cross_covariance import Against, PreparedKernel, Shared

_LN2 = math.log(2)


class MaternTrendKernel(PreparedKernel):
    """``amplitude * Matern32(z - z') + slope_variance * z . z'``, a bump and a linear trend.

    Both work on ``z = (x - centre) / lengthscales``, so a feature that matters does so in each.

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
        a, b, weights = x1 - self.centre, x2 - self.centre, (self.rates / _LN2).square()
        return self._value((a - b).square() @ weights, (a * b) @ weights)

    def against(self, x1: Tensor) -> Against:
        """The kernel with its first rows fixed. One matrix product serves both of its terms."""
        a, weights = x1 - self.centre, (self.rates / _LN2).square()
        left, left_norms = weights * a, ((a * a) @ weights).unsqueeze(-1)
        key = tuple(self.centre.tolist())

        def between(x2: Tensor, shared: Shared) -> tuple[Tensor, Tensor]:
            if key not in shared:
                b = x2 - self.centre
                shared[key] = b, b * b
            b, b_squared = shared[key]
            norms, products = b_squared @ weights, left @ b.mT
            # |a - b|^2 = |a|^2 + |b|^2 - 2 a.b, each weighted
            squares = (left_norms + norms.unsqueeze(-2)).sub_(products, alpha=2)
            return self._value(squares, products), self.amplitude + self._slope * norms

        return between

    @property
    def _slope(self) -> float:
        return float(self.slope_variance) * _LN2**2 / 3

    def _value(self, squares: Tensor, products: Tensor) -> Tensor:
        """The kernel, from ``squares = (r / log 2)^2`` and ``products = 3 z . z' / (log 2)^2``.

        With ``u = -(1 + r) / log 2``, ``(1 + r) exp(-r) = -e log(2) u 2^u``. That takes the fewest
        passes, and ``rsqrt`` and ``exp2`` half the time of ``sqrt`` and ``exp``.
        """
        squares = squares.clamp_min_(1e-30)
        # u = -1 / log 2 - squares / sqrt(squares)
        u = torch.addcmul(squares.new_tensor(-1 / _LN2), squares, squares.rsqrt(), value=-1)
        # slope_variance * z . z' + factor * u * 2^u
        factor = -math.e * _LN2 * float(self.amplitude)
        return products.mul_(self._slope).addcmul_(u, u.exp2(), value=factor)
