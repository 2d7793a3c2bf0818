"""Increasing maps that make a skewed outcome roughly Gaussian."""

import math
from collections.abc import Callable, Mapping

import torch
from botorch.posteriors import Posterior
from torch import Tensor

from ...posterior.exact_gp import MonotoneTransform
from ...posterior.interpolation import interpolate
from ...posterior.marginals import warped_posterior

# Scales of positive values, each with its inverse, and the correlation that a step along must gain.
_SCALES: list[tuple[Callable, Callable]] = [
    (torch.clone, torch.clone),
    (torch.sqrt, lambda x: x * x.abs()),
    (torch.log, torch.exp),
]
_HANDICAP = 0.02
# The knots beyond the data, in standard deviations.
_TAIL = (0.5, 1.0, 1.5, 2.0)
# Values span decades from this ratio on. It matters if a limit is this far below the largest of
# them, or their mean is this many times their median.
_DECADES, _FAR_BELOW, _LONG_TAIL = 100, 10, 2


class Warp(MonotoneTransform):
    """A piecewise-linear map through increasing knots, continued straight beyond the last ones."""

    def __init__(self, values: Tensor, latents: Tensor) -> None:
        super().__init__()
        self.register_buffer("values", values)
        self.register_buffer("latents", latents)

    def to_latent(self, Y: Tensor) -> Tensor:
        return interpolate(Y, self.values, self.latents)

    def from_latent(self, Z: Tensor) -> Tensor:
        return interpolate(Z, self.latents, self.values)

    def forward(
        self, Y: Tensor, Yvar: Tensor | None = None, X: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        return self.to_latent(Y), _mapped_variance(self.to_latent, Y, Yvar)

    def untransform(
        self, Y: Tensor, Yvar: Tensor | None = None, X: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        return self.from_latent(Y), _mapped_variance(self.from_latent, Y, Yvar)

    def untransform_posterior(self, posterior: Posterior, X: Tensor | None = None) -> Posterior:
        return warped_posterior(posterior, [self])


class LogScale(MonotoneTransform):
    """The logarithm, standardised by ``n`` positive values that are not all equal."""

    def __init__(self, y: Tensor) -> None:
        super().__init__()
        self.centre, self.spread = float(y.log().mean()), float(y.log().std())

    def to_latent(self, Y: Tensor) -> Tensor:
        return (Y.clamp_min(torch.finfo(Y.dtype).tiny).log() - self.centre) / self.spread

    def from_latent(self, Z: Tensor) -> Tensor:
        return (self.centre + self.spread * Z).exp()

    def forward(
        self, Y: Tensor, Yvar: Tensor | None = None, X: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        # That of a log-normal with this mean and variance, as the noise may reach past 0.
        return self.to_latent(Y), None if Yvar is None else (Yvar / Y**2).log1p() / self.spread**2

    def untransform(
        self, Y: Tensor, Yvar: Tensor | None = None, X: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        values = self.from_latent(Y)
        return values, None if Yvar is None else (Yvar * self.spread**2).expm1() * values**2

    def untransform_posterior(self, posterior: Posterior, X: Tensor | None = None) -> Posterior:
        return warped_posterior(posterior, [self])


def spanning_decades(Y: Tensor, bounds: Mapping[int, tuple[float, float]]) -> list[int]:
    """The limited outcomes of ``n x m`` values that a search should model by their logarithms.

    They are positive, and on a plain scale the largest values would swamp the limit or the rest.
    """
    found = []
    for i, ends in bounds.items():
        y = Y[~Y[:, i].isnan(), i]
        limit = min((end for end in ends if end > 0), default=math.inf)
        spans = len(y) and y.min() > 0 and y.max() >= _DECADES * min(float(y.min()), limit)
        if spans and (y.max() >= _FAR_BELOW * limit or y.mean() >= _LONG_TAIL * y.median()):
            found.append(i)
    return found


def rank_warp(y: Tensor) -> Warp:
    """Map ``n`` values, not all equal, halfway to their normal scores.

    Ranks alone tame outliers, but take the noise on a floor or a plateau for large differences.
    So they are averaged with the values, or with their roots or logarithms if those are more
    nearly normal. Beyond the data that scale goes on with its mean slope over the last standard
    deviation, as the slope between the last two values is mostly chance.
    """
    values, counts = y.unique(return_counts=True)
    shares = counts.to(y) / len(y)
    ranks = torch.special.ndtri(shares.cumsum(0) - shares / 2)
    scales = torch.stack([scale(values) for scale, _ in _SCALES[: 3 if values[0] > 0 else 1]])
    centred = scales - (scales @ shares)[:, None]
    standard = (centred / (centred.square() @ shares).sqrt()[:, None]).nan_to_num()
    handicaps = _HANDICAP * torch.arange(len(scales), device=y.device)
    best = int((standard @ (shares * ranks) - handicaps).argmax())
    scores, scaled, inverse = (ranks + standard[best]) / 2, scales[best], _SCALES[best][1]

    ends, steps = [0, -1], y.new_tensor(_TAIL)[:, None]
    outwards = min(1.0, float(scores[-1] - scores[0])) * y.new_tensor([-1.0, 1.0])
    rise = scaled[ends] - interpolate(scores[ends] - outwards, scores, scaled)
    low, high = inverse(scaled[ends] + steps * rise).T
    before, after = (scores[ends] + steps * outwards).T
    return Warp(torch.cat([low.flip(0), values, high]), torch.cat([before.flip(0), scores, after]))


def _mapped_variance(
    f: Callable[[Tensor], Tensor], x: Tensor, variance: Tensor | None
) -> Tensor | None:
    """The variance of ``f(x)``, from its slope over one standard deviation each way."""
    return None if variance is None else (f(x + variance.sqrt()) - f(x - variance.sqrt())) ** 2 / 4
