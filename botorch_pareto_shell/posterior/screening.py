"""Exact GPs' means with variances that are a little too large, at a fraction of the cost.

A variance is the prior's less ``|V|^2``, with ``V = L^-1 k(train, x)``. For any orthonormal ``Q``,
``|Q^T V|`` is at most ``|V|``, and a few directions hold nearly all of it.
"""

import math

import torch
from torch import Tensor

from ..support.rows import Rows
from .cross_covariance import RBFCrossCovariance, Shared
from .exact_gp import ExactGPs, ExactPosterior

# The directions number a fifth of the measurements, and at most so many.
_SHARE, _MOST_DIRECTIONS = 5, 96
# Entries of one GP's k(train, x) handled at a time.
_BLOCK = 2**18
# A share of the prior variance that is added, well above the rounding error of double precision.
_SLACK = 1e-8
# The unit roundoff of single precision, and the standard deviations by which it may move a mean.
_ROUNDOFF, _TOLERATED = 2.0**-24, 0.2


@torch.no_grad()
def bounded_marginals(
    gps: ExactGPs, X: Rows, sample: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Latent means, bounds on the variances, and bounds on the means' errors (each ``m x N``).

    The directions are those of the ``sample``. With none, the variances are the prior's.
    """
    if sample is None:
        mean, variance = gps.marginals(X, prior_variance=True)
        return mean, variance, torch.zeros_like(mean)
    parts = [_Projected(part, sample) for part in gps.parts]
    found = gps.scale.new_empty(3, len(gps.scale), len(X))
    size = max(256, min(_BLOCK // X.shape[-1], *(part.rows_at_a_time for part in parts)))
    for start in range(0, len(X), size):
        shared: Shared = {}
        rows = X[start : start + size]
        found[..., start : start + size] = torch.cat([part(rows, shared) for part in parts], 1)
    return found[0], found[1], found[2]


class _Projected:
    """One GP, for which ``W k(train, x)`` is the mean less the prior's, and then ``Q^T V``."""

    def __init__(self, part: ExactPosterior, sample: Tensor) -> None:
        self._part, factor, x = part, part._factor(), part._inputs(sample)
        self._cross, k = factor.cross, factor.cross(x)
        V = factor.L_inverse @ k
        Q = V[..., : min(V.shape[-2] // _SHARE + 1, _MOST_DIRECTIONS)]
        for _ in range(2):  # Subspace iteration, towards the principal directions.
            Q = torch.linalg.qr(V @ (V.mT @ Q)).Q
        self._W = torch.cat([factor.alpha, Q.mT @ factor.L_inverse], -2)
        self._single: _SingleRBF | None = None
        if isinstance(factor.cross, RBFCrossCovariance):
            single = _SingleRBF(factor.cross, self._W)
            offset, explained, error = single(x)
            # PyTorch can be set to multiply with fewer digits, which shows here.
            holds = ((offset - (factor.alpha @ k)[:, 0]).abs() <= error).all()
            if holds and (error / (1 - explained).sqrt()).median() < _TOLERATED:
                self._single = single
        self.rows_at_a_time = _BLOCK // factor.alpha.numel() * (1 if self._single is None else 2)

    def __call__(self, X: Tensor, shared: Shared) -> Tensor:
        """``bounded_marginals`` of a block, as ``3 x m x N``."""
        x = self._part._inputs(X)
        if self._single is None:
            cross, prior = self._cross.with_variance(x, shared if x is X else {})
            offset, explained = _parts(self._W @ cross)
            error = torch.zeros_like(offset)
        else:
            offset, explained, error = self._single(x)
            prior = torch.ones_like(offset)
        mean = self._part._prior_mean(x) + offset
        return torch.stack([mean, prior * (1 + _SLACK) - explained, error])


class _SingleRBF:
    """``W k(train, x)`` for the RBF kernel in single precision, which takes half the time.

    A sum of ``n`` products errs by at most ``n + 2`` roundoffs of their absolute sum. In the
    kernel's exponent that sum is at most ``|t|^2 + |x|^2``, and the kernel is at most 1.
    """

    def __init__(self, cross: RBFCrossCovariance, W: Tensor) -> None:
        self._cross, self._left, self._W = cross, cross._left.float(), W.float()
        m, n, d = cross.train.shape
        self._longest = -2 * cross._left[:, d].view(m, n).amin(-1, keepdim=True)
        self._rate = math.log(2) * (cross._left.shape[-1] + 3) * _ROUNDOFF
        # Of the exponential, the product with W, and the sum of squares.
        self._fixed = (n + W.shape[-2] + 8) * _ROUNDOFF
        sums = W.abs().sum(-1, keepdim=True)
        self._mean_gain, self._length_gain = sums[:, 0], sums[:, 1:].norm(dim=-2)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The mean less the prior's, a lower bound on ``|Q^T V|^2``, and the mean's error."""
        x = x.double() - self._cross._centre
        norms = (x * x) @ self._cross._weights
        right = torch.cat([x, torch.ones_like(x[:, :1]), norms], -1).float()
        k = (self._left @ right.T).exp2_().view(len(self._W), -1, len(x))
        offset, explained = _parts(self._W @ k)
        share = (self._longest + norms.T).mul_(self._rate).add_(self._fixed).expm1_()
        length = (explained.sqrt() - share * self._length_gain).relu_()
        return offset.double(), length.square_(), share * self._mean_gain


def _parts(products: Tensor) -> tuple[Tensor, Tensor]:
    return products[:, 0], products[:, 1:].square_().sum(-2)
