"""Exact GPs' means with variances that are a little too large, at a fraction of the cost.

A variance is the prior's less ``|V|^2``, with ``V = L^-1 k(train, x)``. For any orthonormal ``Q``,
``|Q^T V|`` is at most ``|V|``, and a few directions hold nearly all of it.
"""

import torch
from torch import Tensor

from ..support.rows import Rows
from .cross_covariance import Shared
from .exact_gp import ExactGPs

# The directions number a fifth of the measurements, and at most so many.
_SHARE, _MOST_DIRECTIONS = 5, 96
# Entries of one GP's k(train, x) handled at a time.
_BLOCK = 2**18
# A share of the prior variance that is added, well above the rounding error of either way.
_SLACK = 1e-8


@torch.no_grad()
def bounded_marginals(gps: ExactGPs, X: Rows, sample: Tensor | None) -> tuple[Tensor, Tensor]:
    """Latent means, and bounds on the variances (``m x N``): with no sample, the prior's.

    The directions are those of the ``sample``, so the bounds are closest on rows like its own.
    """
    if sample is None:
        return gps.marginals(X, prior_variance=True)
    factors, weights = [part._factor() for part in gps.parts], []
    for part, factor in zip(gps.parts, factors, strict=True):
        V = factor.L_inverse @ factor.cross(part._inputs(sample))
        Q = V[..., : min(V.shape[-2] // _SHARE + 1, _MOST_DIRECTIONS)]
        for _ in range(2):  # Subspace iteration, towards the principal directions.
            Q = torch.linalg.qr(V @ (V.mT @ Q)).Q
        weights.append(torch.cat([factor.alpha, Q.mT @ factor.L_inverse], -2))
    mean, variance = gps.scale.new_empty(2, len(gps.scale), len(X))
    size = max(256, _BLOCK // max(X.shape[-1], *(factor.alpha.numel() for factor in factors)))
    for start in range(0, len(X), size):
        shared: Shared = {}
        rows, first = X[block := slice(start, start + size)], 0
        for part, factor, W in zip(gps.parts, factors, weights, strict=True):
            x, own, first = part._inputs(rows), slice(first, first + len(W)), first + len(W)
            cross, prior = factor.cross.with_variance(x, shared if x is rows else {})
            products = W @ cross
            mean[own, block] = part._prior_mean(x) + products[:, 0]
            explained = products[:, 1:].square_().sum(-2)
            variance[own, block] = explained.neg_().add_(prior, alpha=1 + _SLACK)
    return mean, variance
