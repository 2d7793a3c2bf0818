"""An increasing map that makes a skewed outcome roughly Gaussian."""

from collections.abc import Callable

import torch
from botorch.posteriors import Posterior
from torch import Tensor

from ...posterior.exact_gp import MonotoneTransform
from ...posterior.marginals import warped_posterior


class Warp(MonotoneTransform):
    """A piecewise-linear map through increasing knots, continued straight beyond the last ones."""

    def __init__(self, values: Tensor, latents: Tensor) -> None:
        super().__init__()
        self.register_buffer("values", values)
        self.register_buffer("latents", latents)

    def to_latent(self, Y: Tensor) -> Tensor:
        return _interpolate(Y, self.values, self.latents)

    def from_latent(self, Z: Tensor) -> Tensor:
        return _interpolate(Z, self.latents, self.values)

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


def rank_warp(y: Tensor) -> Warp:
    """Map ``n`` values, not all equal, halfway to their normal scores.

    Ranks alone tame outliers, but take the noise on a floor or a plateau for large differences.
    Beyond the data it keeps the mean slope of the last standard deviation, as the slope between
    the last two values is mostly chance.
    """
    values, counts = y.unique(return_counts=True)
    ranks = torch.special.ndtri((counts.cumsum(0) - counts / 2).to(y) / len(y))
    scores = (ranks + _most_normal(values, counts.to(y) / len(y), ranks)) / 2
    step = min(1.0, float(scores[-1] - scores[0])) * y.new_tensor([1.0, -1.0])
    ends = [0, -1]
    low, high = (2 * values[ends] - _interpolate(scores[ends] + step, scores, values)).split(1)
    before, after = (scores[ends] - step).split(1)
    return Warp(torch.cat([low, values, high]), torch.cat([before, scores, after]))


def _most_normal(values: Tensor, shares: Tensor, ranks: Tensor) -> Tensor:
    """The values, their roots or their logarithms, standardised: whichever suit the ranks."""
    scales = torch.stack([values, values.sqrt(), values.log()]) if values[0] > 0 else values[None]
    scales = scales - (scales @ shares)[:, None]
    scales = (scales / (scales.square() @ shares).sqrt()[:, None]).nan_to_num()
    # Each step away from the plain values has to gain some correlation.
    handicap = 0.02 * torch.arange(len(scales), device=values.device)
    return scales[(scales @ (shares * ranks) - handicap).argmax()]


def _mapped_variance(
    f: Callable[[Tensor], Tensor], x: Tensor, variance: Tensor | None
) -> Tensor | None:
    """The variance of ``f(x)``, from its slope over one standard deviation each way."""
    return None if variance is None else (f(x + variance.sqrt()) - f(x - variance.sqrt())) ** 2 / 4


def _interpolate(x: Tensor, knots: Tensor, images: Tensor) -> Tensor:
    knots, images = knots.to(x), images.to(x)
    piece = torch.bucketize(x.detach().contiguous(), knots[1:-1])
    slope = (images.diff() / knots.diff())[piece]
    return images[piece] + slope * (x - knots[piece])
