"""Equation 12: a plane through the front, and each row's z-score beyond it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.special import ndtr

from ...objectives import Axis
from ...posterior.marginals import Marginals


class Plane(NamedTuple):
    """``sum(normal * (y - centre) / scale) = 0``. A scale of 0 is one that the data cannot give."""

    centre: Tensor
    normal: Tensor
    scale: Tensor


def fit_plane(front: Tensor, observed: Tensor) -> Plane:
    """The least-variance direction of the standardised ``P x M`` front, pointed at improvement.

    Where several directions tie, as with fewer points than objectives or a collinear front, the
    one nearest to equal weights is taken. A negative weight would reward a worse value, and
    becomes 0. An objective that is constant on the front has no part in the fit: it gets the mean
    weight of the others, and its scale from all ``observed`` rows.
    """
    varies = _spread(front) > 0
    scale = torch.where(varies, _spread(front), _spread(observed))
    centre = front.mean(0)
    normal = torch.ones_like(centre)
    if varies.any():
        Z = ((front - centre) / scale)[:, varies]
        variances, directions = torch.linalg.eigh(Z.T @ Z)
        least = directions[:, variances <= variances[0] + 1e-9 * variances[-1]]
        weights = (least @ least.sum(0)).clamp_min(0)
        if weights.max() > 1e-9:
            normal[varies] = weights / weights.mean()
    return Plane(centre, normal, scale)


def objective_moments(marginals: Marginals, axes: Sequence[Axis]) -> tuple[Tensor, Tensor]:
    """Each objective's mean and standard deviation (``M x N``); a target's is a folded normal."""
    means, stds = [], []
    for axis in axes:
        mean, std = marginals.mean[axis.output], marginals.std[axis.output]
        if axis.target is not None:
            z = (mean - axis.target).abs() / std
            excess = math.sqrt(2 / math.pi) * (-z.square() / 2).exp() - 2 * z * ndtr(-z)
            mean, std = -std * (z + excess), std * (1 - excess * (2 * z + excess)).sqrt()
        means.append(axis.weight * mean)
        stds.append(abs(axis.weight) * std)
    return torch.stack(means), torch.stack(stds)


def hpi(marginals: Marginals, axes: Sequence[Axis], plane: Plane) -> Tensor:
    """Equation 12: ``(w^T mean - b) / sqrt(w^T Sigma w)`` for each row."""
    mean, std = objective_moments(marginals, axes)
    scale = plane.scale[:, None]
    w = plane.normal[:, None] / torch.where(scale > 0, scale, std)
    spread = w * std
    if marginals.correlation is None:
        variance = spread.square().sum(0)
    else:
        outputs = [axis.output for axis in axes]
        spread = spread * spread.new_tensor([axis.weight for axis in axes]).sign()[:, None]
        correlation = marginals.correlation[outputs][:, outputs]
        variance = torch.einsum("in,ijn,jn->n", spread, correlation, spread)
    return (w * (mean - plane.centre[:, None])).sum(0) / variance.clamp_min(1e-240).sqrt()


def _spread(Y: Tensor) -> Tensor:
    """The standard deviation of each column: exactly 0 for a constant one."""
    return (Y - Y[0]).std(0, correction=0) if len(Y) else Y.sum(0)
