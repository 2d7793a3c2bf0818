"""An increasing map that makes a skewed outcome roughly Gaussian."""

import numpy as np
import torch
from botorch.posteriors import Posterior, TransformedPosterior
from scipy.special import ndtri
from scipy.stats import rankdata
from torch import Tensor

from ..acquisition.exact_gp import MonotoneTransform
from ..acquisition.marginals import warped_moments


class Warp(MonotoneTransform):
    """A piecewise-linear map through increasing knots, continued straight beyond the last ones."""

    def __init__(self, values: Tensor, latents: Tensor) -> None:
        super().__init__()
        self.register_buffer("values", values)
        self.register_buffer("latents", latents)

    def to_latent(self, Y: Tensor) -> Tensor:
        return _interpolate(Y, self.values, self.latents)[0]

    def from_latent(self, Z: Tensor) -> Tensor:
        return _interpolate(Z, self.latents, self.values)[0]

    def forward(
        self, Y: Tensor, Yvar: Tensor | None = None, X: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        Z, slope = _interpolate(Y, self.values, self.latents)
        return Z, None if Yvar is None else Yvar * slope**2

    def untransform(
        self, Y: Tensor, Yvar: Tensor | None = None, X: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        values, slope = _interpolate(Y, self.latents, self.values)
        return values, None if Yvar is None else Yvar * slope**2

    def untransform_posterior(self, posterior: Posterior, X: Tensor | None = None) -> Posterior:
        return TransformedPosterior(
            posterior,
            self.from_latent,
            lambda mean, variance: warped_moments(mean, variance, [self])[0],
            lambda mean, variance: warped_moments(mean, variance, [self])[1],
        )


def rank_warp(y: Tensor) -> Warp:
    """Map ``n`` values, not all equal, to their normal scores, through a few knots."""
    values, first = np.unique(y.numpy(force=True), return_index=True)
    scores = ndtri((rankdata(y.numpy(force=True)) - 0.5) / len(y))[first]
    latents = np.linspace(scores[0], scores[-1], min(len(values), 7))
    return Warp(y.new_tensor(np.interp(latents, scores, values)), y.new_tensor(latents))


def _interpolate(x: Tensor, knots: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
    """The piecewise-linear map at ``x``, and its slope there."""
    knots, images = knots.to(x), images.to(x)
    piece = torch.bucketize(x.detach().contiguous(), knots[1:-1])
    slope = (images.diff() / knots.diff())[piece]
    return images[piece] + slope * (x - knots[piece]), slope
