"""What any BoTorch model predicts for each row on its own, by the fastest way that is right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.models import ModelListGP
from botorch.models.model import Model, ModelList
from botorch.posteriors import GPyTorchPosterior, Posterior, TransformedPosterior
from botorch.utils.transforms import is_ensemble
from gpytorch.distributions import MultitaskMultivariateNormal
from linear_operator.operators import BlockDiagLinearOperator, DenseLinearOperator
from numpy.polynomial.hermite_e import hermegauss
from torch import Tensor

from .exact_gp import ExactPosterior, MonotoneTransform, is_plain_gp, joints_of, marginals_of

# A general posterior builds the covariance of all that it is given: this many values at a time.
_JOINT_VALUES = 512
# Keeps z-scores, and their squares, finite where a model is certain.
_LEAST_VARIANCE = 1e-120


class InexactPosteriorError(UnsupportedError, ValueError):
    """A closed form does not hold for this posterior."""


@dataclass(frozen=True)
class Marginals:
    """Predictions for ``N`` rows and ``m`` outputs, in double precision.

    Output ``i`` is ``warps[i].from_latent`` of a variable with this mean and standard deviation,
    or that variable itself where ``warps[i]`` is ``None``.
    """

    mean: Tensor  # m x N
    std: Tensor  # m x N
    warps: tuple[MonotoneTransform | None, ...]
    correlation: Tensor | None = None  # m x m x N; None for independent outputs
    gaussian: bool = True

    def __len__(self) -> int:
        return self.mean.shape[-1]

    def __getitem__(self, rows: Tensor | slice) -> "Marginals":
        correlation = None if self.correlation is None else self.correlation[..., rows]
        return replace(
            self, mean=self.mean[:, rows], std=self.std[:, rows], correlation=correlation
        )

    def quantile(self, z: float) -> Tensor:
        """The outcomes (``N x m``) at ``z`` standard deviations: the median at 0."""
        return unwarp((self.mean + z * self.std).T, self.warps)

    def moments(self) -> tuple[Tensor, Tensor]:
        """Means and standard deviations (``m x N``) in the outcomes' own units."""
        mean, variance = warped_moments(self.mean.T, self.std.T.square(), self.warps)
        return mean.T, variance.T.clamp_min(_LEAST_VARIANCE).sqrt()


def unwarp(Z: Tensor, warps: Sequence[MonotoneTransform | None]) -> Tensor:
    """Map ``... x m`` latent values to the outcomes' units."""
    if not any(warps):
        return Z
    columns = zip(Z.unbind(-1), warps, strict=True)
    return torch.stack([warp.from_latent(z) if warp else z for z, warp in columns], -1)


def warped_moments(
    mean: Tensor, variance: Tensor, warps: Sequence[MonotoneTransform | None]
) -> tuple[Tensor, Tensor]:
    """The mean and variance (``... x m``) of unwarped Gaussians, by Gauss-Hermite quadrature."""
    if not any(warps):
        return mean, variance
    nodes, weights = (mean.new_tensor(a).view(-1, *[1] * mean.ndim) for a in hermegauss(32))
    weights = weights / weights.sum()
    values = unwarp(mean + nodes * variance.sqrt(), warps)
    first = (weights * values).sum(0)
    return first, (weights * (values - first).square()).sum(0)


def warped_posterior(
    latent: Posterior,
    warps: Sequence[MonotoneTransform | None],
    shift: Tensor | float = 0.0,
    scale: Tensor | float = 1.0,
) -> TransformedPosterior:
    """The posterior of ``unwarp(shift + scale * latent)``, for a Gaussian ``latent``."""
    return TransformedPosterior(
        latent,
        lambda Z: unwarp(shift + scale * Z, warps),
        lambda mean, var: warped_moments(shift + scale * mean, scale**2 * var, warps)[0],
        lambda mean, var: warped_moments(shift + scale * mean, scale**2 * var, warps)[1],
    )


class Predictor:
    """Computes ``Marginals`` for one model, and keeps what can be reused between calls.

    Plain exact GPs take the way of ``ExactPosterior``. A model with a method
    ``marginals(X) -> (mean, variance)`` declares independent Gaussian outputs and is asked
    directly. Any other goes through ``model.posterior`` in flat chunks.
    """

    def __init__(self, model: Model, posterior_transform: PosteriorTransform | None = None) -> None:
        self.posterior_transform = posterior_transform
        is_list = type(model).posterior in (ModelList.posterior, ModelListGP.posterior)
        members = model.models if is_list and posterior_transform is None else [model]
        self.parts: list[Any] = [
            ExactPosterior(member)
            if posterior_transform is None and is_plain_gp(member)
            else member
            for member in members
        ]

    @property
    def is_exact_gp(self) -> bool:
        return all(isinstance(part, ExactPosterior) for part in self.parts)

    def __call__(
        self, X: Tensor, pending: Tensor | None = None, observation_noise: bool = False
    ) -> Marginals:
        """Predict ``N x d`` rows, as if the ``pending`` rows had been seen at their mean."""
        if pending is not None and len(pending) == 0:
            pending = None
        if self.is_exact_gp:
            return _exact(self.parts, X, pending, observation_noise)
        return _joined([self._part(part, X, pending, observation_noise) for part in self.parts])

    def cautious(self, X: Tensor) -> Marginals:
        """For exact GPs: the means, with standard deviations that are cheap and never too small."""
        return _exact(self.parts, X, None, noisy=False, prior_variance=True)

    def _part(self, part: Any, X: Tensor, pending: Tensor | None, noisy: bool) -> Marginals:
        if isinstance(part, ExactPosterior):
            return _exact([part], X, pending, noisy)
        if hasattr(part, "marginals") and not noisy and self.posterior_transform is None:
            mean, variance = (moment.double().T for moment in part.marginals(X))
            return Marginals(mean, _std(variance), (None,) * len(mean))
        chunks = [
            self._general(part, chunk, pending, noisy)
            for chunk in X.split(max(1, _JOINT_VALUES // part.num_outputs))
        ]
        correlated = any(chunk.correlation is not None for chunk in chunks)
        return replace(
            chunks[0],
            mean=torch.cat([chunk.mean for chunk in chunks], -1),
            std=torch.cat([chunk.std for chunk in chunks], -1),
            correlation=torch.cat(list(map(_correlation, chunks)), -1) if correlated else None,
        )

    def _general(self, model: Model, X: Tensor, pending: Tensor | None, noisy: bool) -> Marginals:
        rows = X if pending is None else torch.cat([X, pending])
        options: dict[str, Any] = {"observation_noise": True} if noisy else {}
        if self.posterior_transform is not None:
            options["posterior_transform"] = self.posterior_transform
        posterior = model.posterior(rows, **options)
        if is_ensemble(model) and hasattr(posterior, "mixture_mean"):
            mean, variance = posterior.mixture_mean, posterior.mixture_variance
        else:
            try:
                mean, variance = posterior.mean, posterior.variance
            except (AttributeError, NotImplementedError):
                mean = variance = None
        if mean is None or mean.shape[:-1] != (len(rows),):
            raise InexactPosteriorError(
                f"{type(model).__name__} does not give one mean and one variance for each row and "
                "output, as closed forms need. Use qProbabilityNonDominated."
            )
        N, m = len(X), mean.shape[-1]
        mean, warps = mean[:N].double().T, (None,) * m
        if type(posterior) is not GPyTorchPosterior:
            return Marginals(mean, _std(variance[:N].double().T), warps, gaussian=False)
        blocks = _covariance_blocks(posterior, N, m)
        std = _std(blocks.diagonal().T)
        independent = not blocks[~torch.eye(m, dtype=torch.bool, device=X.device)].any()
        return Marginals(mean, std, warps, None if independent else blocks / std / std[:, None])


def _exact(
    parts: list[ExactPosterior],
    X: Tensor,
    pending: Tensor | None,
    noisy: bool,
    prior_variance: bool = False,
) -> Marginals:
    found, rescaled = marginals_of(parts, X, pending, prior_variance), []
    for part, (mean, variance) in zip(parts, found, strict=True):
        shift, scale = part.shift_and_scale()
        std = scale * _std(variance + part.noise() if noisy else variance)
        rescaled.append(Marginals(shift + scale * mean, std, (part.warp,) * len(mean)))
    return _joined(rescaled)


def _covariance_blocks(posterior: GPyTorchPosterior, N: int, m: int) -> Tensor:
    """Each of the first ``N`` rows' output covariance (``m x m x N``), given the other rows."""
    K = posterior.distribution.covariance_matrix.double()
    if m > 1 and not posterior.distribution._interleaved:
        order = torch.arange(len(K), device=K.device).view(m, -1).T.flatten()
        K = K[order][:, order]
    own, cross, given = K[: N * m, : N * m], K[: N * m, N * m :], K[N * m :, N * m :]
    if len(given):
        jitter = (1e-6 * given.diagonal() + _LEAST_VARIANCE).diag()
        own = own - cross @ torch.linalg.solve(given + jitter, cross.T)
    return own.unflatten(1, (N, m)).unflatten(0, (N, m)).diagonal(dim1=0, dim2=2)


def _std(variance: Tensor) -> Tensor:
    return variance.clamp_min(_LEAST_VARIANCE).sqrt()


def _correlation(marginals: Marginals) -> Tensor:
    if marginals.correlation is not None:
        return marginals.correlation
    return torch.ones_like(marginals.std).T.diag_embed().permute(1, 2, 0)


def _joined(parts: list[Marginals]) -> Marginals:
    """Put the outputs of independent models side by side."""
    if len(parts) == 1:
        return parts[0]
    correlation = None
    if any(part.correlation is not None for part in parts):
        correlation = torch.vmap(torch.block_diag, -1, -1)(*map(_correlation, parts))
    return Marginals(
        torch.cat([part.mean for part in parts]),
        torch.cat([part.std for part in parts]),
        tuple(warp for part in parts for warp in part.warps),
        correlation,
        all(part.gaussian for part in parts),
    )


class FastPosteriorModel(Model):
    """Gives any acquisition function the fast posterior of an exact GP, or of a list of them.

    Other models, and calls with options, are passed to the model's own ``posterior``.
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self._predictor = Predictor(model)

    @property
    def num_outputs(self) -> int:
        return self.model.num_outputs

    @property
    def batch_shape(self) -> torch.Size:
        return self.model.batch_shape

    def posterior(self, X: Tensor, *args: Any, **options: Any) -> Posterior:
        asked = any(value is not None and value is not False for value in options.values())
        if args or asked or not self._predictor.is_exact_gp:
            return self.model.posterior(X, *args, **options)
        parts: list[ExactPosterior] = self._predictor.parts
        mean, covariance = (
            moment.reshape(*X.shape[:-2], *moment.shape[1:]).to(X) for moment in joints_of(parts, X)
        )
        shift, scale = (
            torch.cat(values).T.to(X)
            for values in zip(*(part.shift_and_scale() for part in parts), strict=True)
        )
        warps = [part.warp for part in parts for _ in range(part.model.num_outputs)]
        blocks = BlockDiagLinearOperator(DenseLinearOperator(covariance))
        # Samples are drawn on the standardised scale, where a Cholesky jitter is free of units.
        normal = MultitaskMultivariateNormal(mean.mT, blocks, interleaved=False)
        return warped_posterior(GPyTorchPosterior(normal), warps, shift, scale)
