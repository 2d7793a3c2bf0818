"""The posterior of an exact GP, from its own kernel and one cached Cholesky factor.

``model.posterior`` on ``N x 1 x d`` repeats the training set for each of the ``N`` rows. Here
it is used once:

====== ================================================= ===============
symbol meaning                                           shape
====== ================================================= ===============
L      Cholesky factor of ``k(train, train) + noise``    ``m x n x n``
alpha  ``(L L^T)^-1 (y - prior mean)``                   ``m x 1 x n``
V      ``L^-1 k(train, x)``                              ``m x n x N``
mean   ``prior mean + alpha k(train, x)``                ``m x N``
cov    ``k(x, x) - V^T V``                               ``m x N x N``
====== ================================================= ===============
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from botorch.models import SingleTaskGP
from botorch.models.model import Model
from botorch.models.transforms.outcome import OutcomeTransform, Standardize
from gpytorch.kernels import GridKernel, InducingPointKernel
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood, GaussianLikelihood
from gpytorch.means import ConstantMean
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

from ..support.rows import FixedRows, Rows
from .cross_covariance import (
    OF_ROWS,
    CrossCovariance,
    PreparedCrossCovariance,
    Shared,
    covariance,
    cross_covariance,
    inherits,
)
from .snapshot import Snapshot

# Entries of k(train, x) handled at a time: few enough to stay in the processor's cache.
_BLOCK, _FEWEST_ROWS = 2**18, 1024
# L^-1 is triangular, so it is multiplied in up to 8 panels of at least so many rows.
_PANEL = 64
# Shares of the prior variance: the noise of a pending row, and the rounding error of a variance.
PENDING_NOISE = 1e-7
ROUNDING = 1e-12
# What follows from a pool's rows alone is kept, if it has at most so many values.
_MOST_KEPT = 2**24


class MonotoneTransform(OutcomeTransform):
    """An increasing map of one outcome, defined on the whole real line.

    PND and PJE stay exact under it: only the thresholds have to be mapped.
    """

    @abstractmethod
    def to_latent(self, Y: Tensor) -> Tensor:
        """From the outcome's units to the scale on which the model is Gaussian."""

    @abstractmethod
    def from_latent(self, Z: Tensor) -> Tensor:
        """The inverse of ``to_latent``."""


def is_plain_gp(model: Model) -> bool:
    """Whether ``model.posterior`` is the textbook formula that ``ExactPosterior`` computes."""
    if not isinstance(model, SingleTaskGP) or model.batch_shape:
        return False
    outcome = getattr(model, "outcome_transform", None)
    return (
        inherits(model, SingleTaskGP, "forward", "posterior", "__call__", "transform_inputs")
        and type(model.likelihood) in (GaussianLikelihood, FixedNoiseGaussianLikelihood)
        and (
            outcome is None
            or type(outcome) is Standardize
            or isinstance(outcome, MonotoneTransform)
        )
        and not getattr(getattr(model, "input_transform", None), "is_one_to_many", False)
        and not any(isinstance(m, GridKernel | InducingPointKernel) for m in model.modules())
    )


class _Factor(NamedTuple):
    cross: CrossCovariance
    alpha: Tensor
    L_inverse: Tensor


# Each model's factor, and the state that it was made from. All criteria of a step share it.
_factors: WeakKeyDictionary[Model, tuple[Snapshot, _Factor]] = WeakKeyDictionary()
# For each pool, the size of its blocks, and what follows from the rows of each.
_pools: WeakKeyDictionary[FixedRows, tuple[int, dict[int, Shared]]] = WeakKeyDictionary()


class ExactPosterior:
    """Latent means and covariances of a GP that passes ``is_plain_gp``, in double precision.

    Results are on the GP's own scale. ``shift``, ``scale`` and ``warp`` lead back to the outcome's.
    It holds while the model stays as it is.
    """

    def __init__(self, model: SingleTaskGP) -> None:
        self.model, self._m = model, model.num_outputs
        self._checked: _Factor | None = None
        transform = getattr(model, "outcome_transform", None)
        self.warp = transform if isinstance(transform, MonotoneTransform) else None
        if isinstance(transform, Standardize):
            self.shift, self.scale = transform.means.double().T, transform.stdvs.double().T
        else:
            self.shift = model.train_targets.new_zeros(self._m, 1).double()
            self.scale = self.shift + 1

    def __getstate__(self) -> dict[str, Any]:
        """A copy finds a factor of its own: this one is bound to the original's kernel."""
        return vars(self) | {"_checked": None}

    def joint(self, X: Tensor, shared: Shared) -> tuple[Tensor, Tensor]:
        """Means (``b x m x q``) and covariances (``b x m x q x q``) of ``b x q x d`` batches.

        GPs that are given the same ``shared`` dict for the same rows share their kernels' work.
        """
        b, q, _ = X.shape
        if q == 1:
            mean, variance = ExactGPs([self.model]).marginals(X.squeeze(1))
            return mean.T[..., None], variance.T[..., None, None]
        rows, factor, kernel = X.flatten(0, 1), self._factor(), self.model.covar_module
        x = self._inputs(rows)
        shared = shared if x is rows else {}
        cross = factor.cross.with_variance(x, shared)[0]
        mean = self._mean(factor, x, cross).unflatten(-1, (b, q)).transpose(0, 1)
        V = (factor.L_inverse @ cross).unflatten(-1, (b, q)).permute(2, 0, 1, 3)
        if b == 1:
            own = cross_covariance(kernel, x.expand(self._m, -1, -1))
            prior = own.with_variance(x, shared)[0][None]
        else:
            prior = covariance(kernel, x.reshape(b, 1, q, -1).expand(-1, self._m, -1, -1))
        prior, V = prior.flatten(0, 1), V.flatten(0, 1)
        K = prior.baddbmm(V.mT, V, alpha=-1)
        K.diagonal(dim1=-2, dim2=-1).add_(prior.diagonal(dim1=-2, dim2=-1), alpha=1e-9)
        return mean, K.unflatten(0, (b, self._m))

    def covariance_with(self, B: Tensor) -> Callable[[Tensor], Tensor]:
        """A function from ``a x d`` rows to their ``m x a x b`` covariance with the rows ``B``."""
        factor, b = self._factor(), self._inputs(B)
        V = factor.L_inverse @ factor.cross(b)

        def between(A: Tensor) -> Tensor:
            a = self._inputs(A)
            prior = cross_covariance(self.model.covar_module, a.expand(self._m, -1, -1))(b)
            return prior - (factor.L_inverse @ factor.cross(a)).mT @ V

        return between

    def noise(self) -> Tensor:
        """The variance of a new measurement (``m x 1``): with known noise, its mean."""
        return self.model.likelihood.noise.detach().double().view(self._m, -1).mean(-1, True)

    def held_out_errors(self) -> Tensor:
        """Each training target's leave-one-out error, in standard deviations (``m x n``)."""
        factor = self._factor()
        return factor.alpha.squeeze(-2) / factor.L_inverse.norm(dim=-2)

    def precision(self) -> tuple[Tensor, Tensor]:
        """``(L L^T)^-1`` (``m x n x n``) and ``alpha`` (``m x n``)."""
        factor = self._factor()
        return factor.L_inverse.mT @ factor.L_inverse, factor.alpha.squeeze(-2)

    def _inputs(self, X: Tensor) -> Tensor:
        width = self.model.train_inputs[0].shape[-1]
        if not hasattr(self.model, "input_transform") and X.shape[-1] != width:
            raise ValueError(f"Expected {width} features, as in the model, got {X.shape[-1]}.")
        return self.model.transform_inputs(X)

    def _block(
        self, factor: _Factor, X: Tensor, shared: Shared, prior_variance: bool
    ) -> tuple[Tensor, Tensor]:
        x = self._inputs(X)
        cross, prior = factor.cross.with_variance(x, shared if x is X else {})
        mean, variance, stop = self._mean(factor, x, cross), prior, 0
        if prior_variance:
            return mean, prior
        for panel in factor.L_inverse.split(max(_PANEL, cross.shape[-2] // 8 + 1), -2):
            stop += panel.shape[-2]
            V = panel[..., :stop] @ cross[:, :stop]
            variance = variance - (V.square() if V.requires_grad else V.square_()).sum(-2)
        return mean, torch.maximum(variance, ROUNDING * prior)

    def _mean(self, factor: _Factor, x: Tensor, cross: Tensor) -> Tensor:
        return self._prior_mean(x) + (factor.alpha @ cross).squeeze(-2)

    def _prior_mean(self, x: Tensor) -> Tensor:
        """``m x N``, or for a constant ``m x 1``, which saves a slow call."""
        mean = self.model.mean_module
        if inherits(mean, ConstantMean, "forward", "__call__"):
            return mean.constant.view(-1, 1)
        return mean(x.expand(self._m, -1, -1))

    def _factor(self, shared: Shared | None = None) -> _Factor:
        """The model's cached factor, made again if the model has changed in any way.

        GPs of the same rows that are given the same ``shared`` dict share their kernels' work.
        """
        if self._checked is not None:
            return self._checked
        model = self.model
        if model.training:
            model.eval()  # BoTorch transforms the training inputs on the way into this mode.
        modules = model.covar_module, model.mean_module, model.likelihood
        state = *modules, model.train_inputs, model.train_targets
        if model not in _factors or not _factors[model][0].matches(*state):
            factor = self._factorise({} if shared is None else shared)
            _factors[model] = Snapshot(*state), factor
        self._checked = _factors[model][1]
        return self._checked

    @torch.no_grad()
    def _factorise(self, shared: Shared) -> _Factor:
        model = self.model
        X = model.train_inputs[0].expand(self._m, -1, -1)
        noise = model.likelihood.noise.double().view(self._m, -1).expand(X.shape[:-1])
        cross = cross_covariance(model.covar_module, X)
        K = _own_covariance(cross, shared)
        K.diagonal(dim1=-2, dim2=-1).add_(noise)
        L_inverse = _inverse_root(K)
        residual = (model.train_targets - self._prior_mean(X)).double().unsqueeze(-2)
        alpha = residual @ L_inverse.mT @ L_inverse
        return _Factor(cross, alpha, L_inverse)

    @torch.no_grad()
    def _extended(self, pending: Tensor) -> _Factor:
        """The factor with the pending rows appended. They leave the mean as it is."""
        factor, kernel = self._factor(), self.model.covar_module
        x = self._inputs(pending)
        V = factor.L_inverse @ factor.cross(x)
        x = x.expand(self._m, -1, -1)
        corner = _inverse_root(_jittered(covariance(kernel, x), PENDING_NOISE) - V.mT @ V)
        pad = (0, len(pending))
        upper = torch.nn.functional.pad(factor.L_inverse, pad)
        lower = torch.cat([-corner @ V.mT @ factor.L_inverse, corner], -1)
        return _Factor(
            cross_covariance(kernel, torch.cat([factor.cross.train, x], -2)),
            torch.nn.functional.pad(factor.alpha, pad),
            torch.cat([upper, lower], -2),
        )


class ExactGPs:
    """Several ``ExactPosterior`` with their outputs side by side, whose kernels share work.

    Output ``i`` is ``warps[i].from_latent(shift[i] + scale[i] * latent)``.
    """

    def __init__(self, models: Sequence[SingleTaskGP]) -> None:
        self.parts = [ExactPosterior(model) for model in models]
        self.warps = tuple(part.warp for part in self.parts for _ in range(part._m))
        self.shift = torch.cat([part.shift for part in self.parts])
        self.scale = torch.cat([part.scale for part in self.parts])

    def noise(self) -> Tensor:
        """The latent variance of a new measurement (``m x 1``)."""
        return torch.cat([part.noise() for part in self.parts])

    def marginals(
        self, X: Rows, pending: Tensor | None = None, prior_variance: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Latent means and variances (``m x N``), were ``pending`` seen at its mean.

        The ``prior_variance`` is an upper bound that saves the product with ``L^-1``.
        """
        own: Shared = {}
        factors = [p._factor(own) if pending is None else p._extended(pending) for p in self.parts]
        width = max(X.shape[-1], *(factor.alpha.numel() for factor in factors))
        # Made beforehand: small results kept between large temporaries would fragment the heap.
        found = self.scale.new_empty(2, len(self.scale), len(X))
        size = max(_FEWEST_ROWS, _BLOCK // width)
        for start in range(0, max(1, len(X)), size):
            shared: Shared = {OF_ROWS: _kept(X, start, size)}
            rows, first = X[start : start + size], 0
            for part, factor in zip(self.parts, factors, strict=True):
                block = torch.stack(part._block(factor, rows, shared, prior_variance))
                found[:, first : first + part._m, start : start + size] = block
                first += part._m
        return found[0], found[1]

    def covariance_with(self, B: Tensor) -> Callable[[Tensor], Tensor]:
        """``ExactPosterior.covariance_with``, for all outputs."""
        parts = [part.covariance_with(B) for part in self.parts]
        return lambda A: torch.cat([part(A) for part in parts])

    def joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """``ExactPosterior.joint`` at ``... x q x d`` batches, flattened to one batch dimension."""
        shared: Shared = {}
        batches = X.reshape(-1, *X.shape[-2:])
        means, covariances = zip(*(part.joint(batches, shared) for part in self.parts), strict=True)
        return torch.cat(means, 1), torch.cat(covariances, 1)


def _kept(X: Rows, start: int, size: int) -> Shared:
    """What kernels have worked out from a block of rows alone, in earlier steps too."""
    if isinstance(X, Tensor) or X.shape.numel() > _MOST_KEPT or not isinstance(X, FixedRows):
        return {}
    if X not in _pools or _pools[X][0] != size:
        _pools[X] = size, {}
    return _pools[X][1].setdefault(start, {})


def _own_covariance(cross: CrossCovariance, shared: Shared) -> Tensor:
    """``k(train, train)``. A large one is made in strips, to bound the kernel's temporaries."""
    train = cross.train
    if isinstance(cross, PreparedCrossCovariance):
        if train.shape[-2] <= 1024:
            shared[OF_ROWS] = {}  # The model before may have had other rows.
            return cross.with_variance(train[0], shared)[0].clone()
        return torch.cat([cross(strip) for strip in train[0].split(1024)], -1)
    strips = train.split(1024, -2) if train.shape[-2] > 1024 else [None]
    return torch.cat([covariance(cross.kernel, train, strip) for strip in strips], -1)


def _jittered(K: Tensor, share: float) -> Tensor:
    return K + (share * K.diagonal(dim1=-2, dim2=-1)).diag_embed()


def _inverse_root(K: Tensor) -> Tensor:
    identity = torch.eye(K.shape[-1], dtype=K.dtype, device=K.device)
    return torch.linalg.solve_triangular(psd_safe_cholesky(K, max_tries=6), identity, upper=False)
