"""GPs whose errors are correlated across the outcomes."""

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models import ModelListGP
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior, Posterior
from gpytorch.distributions import MultitaskMultivariateNormal
from linear_operator.operators import DenseLinearOperator
from torch import Tensor

from ...posterior.draws import error_correlation
from ...posterior.exact_gp import ExactGPs, ExactPosterior
from ...posterior.marginals import warped_posterior
from ..layout import Layout
from .fit import fit_gp


class CorrelatedGP(Model):
    """Keeps each GP's mean and variance, and correlates their errors.

    ``cov(f_i(x), f_j(x')) = std_i(x) std_j(x') correlation[i, j] R(x, x')``, where ``R`` is the
    mean of the GPs' own posterior correlations between the two points.
    """

    def __init__(self, gps: ModelListGP, correlation: Tensor) -> None:
        super().__init__()
        self.gps = gps
        self.register_buffer("correlation", correlation)

    @property
    def num_outputs(self) -> int:
        return self.gps.num_outputs

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        if output_indices is not None or isinstance(observation_noise, Tensor):
            raise ValueError("CorrelatedGP predicts all its outputs, with their fitted noise.")
        gps, q, m = ExactGPs(self.gps.models), X.shape[-2], self.num_outputs
        mean, own = gps.joint(X)
        if observation_noise:
            own = own + gps.noise().expand(m, q).diag_embed()
        std = own.diagonal(dim1=-2, dim2=-1).sqrt()
        between = (own / std[..., None] / std[..., None, :]).mean(1)
        std = std * gps.scale
        K = torch.einsum("bia,bjc,ij,bac->baicj", std, std, self.correlation, between)
        normal = MultitaskMultivariateNormal(
            (gps.shift + gps.scale * mean).mT.reshape(*X.shape[:-1], m),
            DenseLinearOperator(K.reshape(*X.shape[:-2], q * m, q * m)),
        )
        posterior: Posterior = GPyTorchPosterior(normal)
        if any(gps.warps):
            posterior = warped_posterior(posterior, gps.warps)
        return posterior_transform(posterior=posterior, X=X) if posterior_transform else posterior


def fit_correlated(
    X: Tensor,
    Y: Tensor,
    Yvar: Tensor | None = None,
    layout: Layout | None = None,
    seed: int = 0,
    *,
    shell: Tensor | None = None,
) -> Model:
    """``fit_gp``, with the correlation of its leave-one-out errors on the complete rows."""
    gps, measured = fit_gp(X, Y, Yvar, layout, seed, shell=shell), ~Y.isnan()
    if Y.shape[-1] == 1:
        return gps
    errors = torch.zeros_like(Y, dtype=torch.double)
    for i, gp in enumerate(gps.models):
        errors[measured[:, i], i] = ExactPosterior(gp).held_out_errors()[0]
    return CorrelatedGP(gps, error_correlation(errors[measured.all(-1)]))
