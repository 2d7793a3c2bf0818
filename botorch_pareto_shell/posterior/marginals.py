"""What any BoTorch model predicts for each row on its own, by the fastest way that is right."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.models import ModelListGP
from botorch.models.model import Model, ModelList
from botorch.models.transforms.input import InputTransform
from botorch.posteriors import GPyTorchPosterior, Posterior, TransformedPosterior
from botorch.posteriors.ensemble import EnsemblePosterior
from botorch.posteriors.fully_bayesian import GaussianMixturePosterior
from botorch.utils.transforms import is_ensemble
from numpy.polynomial.hermite_e import hermegauss
from torch import Tensor

from ..support.rows import Rows, blocks
from .exact_gp import ExactGPs, MonotoneTransform, is_plain_gp
from .known import KnownOutcomes
from .pending import PendingRows
from .screening import bounded_marginals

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

    def are_correlated(self, some: Sequence[int], others: Sequence[int]) -> bool:
        """Whether any of some outputs is correlated with a different one among the others."""
        return self.correlation is not None and any(
            bool(self.correlation[i, j].any()) for i in some for j in others if i != j
        )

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


class MarginalModel(Model, ABC):
    """A model with independent Gaussian outputs, which predicts single rows by a way of its own."""

    @abstractmethod
    def marginals(self, X: Rows, pending: Tensor | None, noisy: bool) -> tuple[Tensor, Tensor]:
        """Means and variances (``N x m``), for the arguments of a call of ``Predictor``."""


class Predictor:
    """What any model predicts: marginals given pending rows, and covariances.

    It keeps nothing but the model, so it costs nothing to make and follows every change to that.
    Plain exact GPs take the way of ``ExactGPs``, ``KnownOutcomes`` that of the model within, and a
    ``MarginalModel`` is asked directly. Any other goes through ``model.posterior`` in flat chunks.
    """

    def __init__(self, model: Model, posterior_transform: PosteriorTransform | None = None) -> None:
        self.model, self.posterior_transform = model, posterior_transform
        _free_a_large_block()

    def __call__(
        self, X: Rows, pending: Tensor | None = None, observation_noise: bool = False
    ) -> Marginals:
        """Predict ``N x d`` rows, as if the ``pending`` rows had been seen at their mean."""
        if pending is not None and len(pending) == 0:
            pending = None
        if known := self._known():
            seen = None if pending is None else known.features(pending)
            inner = Predictor(known.model)(known.features(X), seen, observation_noise)
            return known.marginals(inner, X)
        if gps := self.exact():
            mean, variance = gps.marginals(X, pending)
            return _rescaled(gps, mean, variance + gps.noise() if observation_noise else variance)
        if members := self._members():
            return _joined([Predictor(each)(X, pending, observation_noise) for each in members])
        if isinstance(self.model, MarginalModel) and self.posterior_transform is None:
            moments = self.model.marginals(X, pending, observation_noise)
            mean, variance = (moment.double().T for moment in moments)
            return Marginals(mean, _std(variance), (None,) * len(mean))
        size = max(1, _JOINT_VALUES // self.model.num_outputs)
        chunks = [self._general(chunk, pending, observation_noise) for chunk in blocks(X, size)]
        correlated = any(chunk.correlation is not None for chunk in chunks)
        return replace(
            chunks[0],
            mean=torch.cat([chunk.mean for chunk in chunks], -1),
            std=torch.cat([chunk.std for chunk in chunks], -1),
            correlation=torch.cat(list(map(_correlation, chunks)), -1) if correlated else None,
        )

    def cautious(self) -> Callable[[Rows, Tensor | None], tuple[Marginals, Tensor]] | None:
        """A function from rows to marginals whose deviations are never too small.

        These are the prior's or, given a sample of a few hundred rows too, much closer. With them
        comes by how many of them each row's means may be off. ``None`` for a model on which that
        saves no time.
        """
        known = self._known()
        if (gps := Predictor(known.model).exact() if known else self.exact()) is None:
            return None

        def predict(X: Rows, sample: Tensor | None) -> tuple[Marginals, Tensor]:
            if known and sample is not None:
                sample = known.features(sample)
            mean, variance, error = bounded_marginals(
                gps, known.features(X) if known else X, sample
            )
            found, doubt = _rescaled(gps, mean, variance), (error / _std(variance)).amax(0)
            return known.marginals(found, X) if known else found, doubt

        return predict

    def noise(self, X: Rows, latent: Marginals) -> Tensor:
        """The variance (``m x N``) that measuring adds to the ``latent`` marginals of the rows."""
        if gps := self.exact():
            return (gps.noise() * gps.scale**2).expand_as(latent.std)
        return (self(X, observation_noise=True).std.square() - latent.std.square()).relu()

    def covariance_with(self, B: Tensor) -> Callable[[Tensor], Tensor]:
        """A function from ``a x d`` rows to each output's covariance with ``B``: ``m x a x b``.

        It is on the scale of ``Marginals``, and holds while the model stays as it is.
        """
        if known := self._known():
            inner = Predictor(known.model).covariance_with(known.features(B))
            return lambda A: known.covariance(inner(known.features(A)), A, B)
        if gps := self.exact():
            latent = gps.covariance_with(B)
            return lambda A: latent(A) * gps.scale[..., None] ** 2
        if members := self._members():
            parts = [Predictor(member).covariance_with(B) for member in members]
            return lambda A: torch.cat([part(A) for part in parts])

        def between(A: Tensor, rows: Tensor) -> Tensor:
            K = _covariance(self._posterior(torch.cat([A, rows])))
            return K[: len(A), :, len(A) :].diagonal(dim1=1, dim2=3).movedim(-1, 0)

        return lambda A: torch.cat([between(A, rows) for rows in B.split(_JOINT_VALUES)], -1)

    def pending_rows(self, most: int) -> PendingRows | None:
        """Room for ``most`` pending rows, if the model's variances can follow them cheaply."""
        known = self._known()
        if not (gps := Predictor(known.model).exact() if known else self.exact()):
            return None
        if known:
            return PendingRows(gps, known.features, known.modelled, most)
        return PendingRows(gps, lambda X: X, range(len(gps.scale)), most)

    def exact(self) -> ExactGPs | None:
        """The model as plain exact GPs, if it is that."""
        members = self._members() or [self.model]
        is_plain = self.posterior_transform is None and all(map(is_plain_gp, members))
        return ExactGPs(members) if is_plain else None

    def _known(self) -> KnownOutcomes | None:
        is_plain = self.posterior_transform is None
        return self.model if is_plain and isinstance(self.model, KnownOutcomes) else None

    def _members(self) -> list[Model]:
        """The independent models of a list, each of which can take its own way."""
        is_list = type(self.model).posterior in (ModelList.posterior, ModelListGP.posterior)
        return list(self.model.models) if is_list and self.posterior_transform is None else []

    def _posterior(self, X: Tensor, noisy: bool = False) -> Posterior:
        # A user's model need not take the options that it is not asked for.
        options: dict[str, Any] = {"observation_noise": True} if noisy else {}
        if self.posterior_transform is not None:
            options["posterior_transform"] = self.posterior_transform
        return self.model.posterior(X, **options)

    def _general(self, X: Tensor, pending: Tensor | None, noisy: bool) -> Marginals:
        rows = X if pending is None else torch.cat([X, pending])
        posterior = self._posterior(rows, noisy)
        is_mixture = isinstance(posterior, GaussianMixturePosterior | EnsemblePosterior)
        if is_mixture and is_ensemble(self.model):
            mean, variance = posterior.mixture_mean, posterior.mixture_variance
        else:
            try:
                mean, variance = posterior.mean, posterior.variance
            except (AttributeError, NotImplementedError):
                mean = variance = None
        if mean is None or mean.shape[:-1] != (len(rows),):
            refuse_one_to_many(self.model)
            raise InexactPosteriorError(
                f"{type(self.model).__name__} does not give one mean and one variance for each row "
                "and output, as closed forms need. Use qProbabilityNonDominated."
            )
        N, m = len(X), mean.shape[-1]
        mean, warps = mean[:N].double().T, (None,) * m
        if type(posterior) is not GPyTorchPosterior:
            return Marginals(mean, _std(variance[:N].double().T), warps, gaussian=False)
        K = _output_covariances(_covariance(posterior), N)
        std = _std(K.diagonal().T)
        independent = not K[~torch.eye(m, dtype=torch.bool, device=X.device)].any()
        return Marginals(mean, std, warps, None if independent else K / std / std[:, None])


def refuse_one_to_many(model: Model) -> None:
    """Raise for a model whose input transform turns a row into several: no criterion takes it."""
    for module in model.modules():
        if isinstance(module, InputTransform) and module.is_one_to_many:
            raise InexactPosteriorError(
                f"{type(module).__name__} turns each row into several, but these criteria need one "
                "prediction for a row. Remove it, or use BoTorch's "
                "qLogNoisyExpectedHypervolumeImprovement with a risk measure as its objective."
            )


@cache
def _free_a_large_block() -> None:
    """Halve the time of our loops over blocks, by one tensor that is freed untouched.

    glibc hands freed blocks back to the system, to be faulted in again, until it has seen a
    larger one freed.
    """
    torch.empty(2**25 - 2**16, dtype=torch.uint8, device="cpu")


def _rescaled(gps: ExactGPs, mean: Tensor, variance: Tensor) -> Marginals:
    return Marginals(gps.shift + gps.scale * mean, gps.scale * _std(variance), gps.warps)


def _covariance(posterior: GPyTorchPosterior) -> Tensor:
    """The covariance of ``N`` rows' ``m`` outputs, as ``N x m x N x m``."""
    normal, (N, m) = posterior.distribution, posterior.mean.shape
    K = normal.covariance_matrix.double()
    if m > 1 and not normal._interleaved:
        return K.reshape(m, N, m, N).permute(1, 0, 3, 2)
    return K.reshape(N, m, N, m)


def _output_covariances(K: Tensor, N: int) -> Tensor:
    """Each of the first ``N`` rows' output covariance (``m x m x N``), given the other rows."""
    m, K = K.shape[1], K.flatten(2).flatten(0, 1)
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
