"""Joint posterior draws of many rows, without a covariance matrix over all of them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from botorch.models.model import Model
from botorch.posteriors import Posterior
from botorch.sampling import ListSampler, MCSampler
from botorch.sampling.get_sampler import get_sampler
from botorch.utils.sampling import manual_seed
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

from .cross_covariance import Shared
from .exact_gp import ExactGPs
from .known import KnownOutcomes
from .marginals import Predictor, unwarp

# Correlations are shrunk as if this many uncorrelated rows had been seen too.
_UNCORRELATED_ROWS = 10


def seeded_sampler(posterior: Posterior, n_samples: int, seed: int | None = None) -> MCSampler:
    """BoTorch's sampler for a posterior, with a seed of its own for each member of a list.

    ``get_sampler`` gives them all the same, which draws independent outputs with correlation 1.
    """
    sampler = get_sampler(posterior, torch.Size([n_samples]), seed=seed)
    if isinstance(sampler, ListSampler) and seed is not None:
        members = [member for member in sampler.modules() if not list(member.children())]
        seeds = np.random.default_rng(abs(seed)).integers(2**31, size=len(members))
        for member, own in zip(members, seeds.tolist(), strict=True):
            member.seed = own
    return sampler


def error_correlation(errors: Tensor) -> Tensor:
    """The ``m x m`` correlation of ``n x m`` held-out errors, shrunk towards none."""
    errors = torch.nn.functional.normalize(errors, dim=0)
    trust = len(errors) / (len(errors) + _UNCORRELATED_ROWS)
    return (trust * errors.T @ errors).fill_diagonal_(1.0)


class PoolDraws:
    """``S`` joint draws of the outcomes at ``L x d`` anchor rows, and draws elsewhere to match.

    If ``correlated``, exact GPs of the same rows err together as their held-out errors do. Along a
    trade-off, a row that turns out better than predicted in one way is mostly worse in another.

    Attributes:
        values: ``S x L x m`` outcomes at the anchors.
    """

    def __init__(
        self,
        model: Model,
        anchors: Tensor,
        S: int,
        seed: int,
        observation_noise: bool = False,
        correlated: bool = False,
    ) -> None:
        # Of a model with known outcomes, only the model within is drawn.
        self._known = model if isinstance(model, KnownOutcomes) else None
        self._model = self._known.model if self._known else model
        self._anchors, self._S, self._seed = self._features(anchors), S, seed
        self._noisy, self._correlated = observation_noise, correlated
        self._gps = Predictor(self._model).exact()
        self._generator = torch.Generator(anchors.device).manual_seed(seed)
        with torch.no_grad():
            values = self._draw_exactly(self._gps) if self._gps else self._draw_from(self._anchors)
            self.values = self._completed(values, anchors)

    def __getstate__(self) -> dict[str, object]:
        """A copy makes ``_between`` again: this one is bound to the original's kernel."""
        return {name: value for name, value in vars(self).items() if name != "_between"}

    def at(self, X: Tensor, together: bool = False) -> Tensor:
        """``S x N x m`` draws at ``N x d`` other rows.

        With an exact GP each is conditioned on the anchors' draw, and otherwise independent of it.
        What the anchors leave open takes the same random numbers for every row, so that a row's
        draws depend on it alone. Rows that compete ``together`` each get their own.
        """
        return self._completed(self._at(self._features(X), together), X)

    def _features(self, X: Tensor) -> Tensor:
        return self._known.features(X) if self._known else X

    def _completed(self, values: Tensor, X: Tensor) -> Tensor:
        return self._known.outcomes(values, X) if self._known else values

    def _at(self, X: Tensor, together: bool) -> Tensor:
        if self._gps is None:
            if together:
                return self._draw_from(X)
            posterior = self._model.posterior(X.unsqueeze(-2), observation_noise=self._noisy)
            sampler = seeded_sampler(posterior, self._S, self._seed + 1)
            return self._one_model_each(sampler(posterior).squeeze(-2).movedim(1, -2))
        means, variances = self._gps.marginals(X)
        weights = torch.linalg.solve_triangular(self._root, self._between(X).mT, upper=False).mT
        rest = (variances - weights.square().sum(-1)).clamp_min(1e-12)
        rest = rest + self._gps.noise() if self._noisy else rest
        own = self._own
        if together:
            own = torch.cat([self._normals(len(part.scale), len(X)) for part in self._gps.parts])
        deviations = weights @ self._at_anchors + rest.sqrt()[..., None] * own
        return self._outcomes(self._gps, means, deviations)

    def _draw_exactly(self, gps: ExactGPs) -> Tensor:
        shared: Shared = {}
        means, self._roots = [], []
        # Each model gets the jitter that it needs, and random numbers that no later one moves.
        for part in gps.parts:
            mean, covariance = (moment[0] for moment in part.joint(self._anchors[None], shared))
            if self._noisy:
                covariance.diagonal(dim1=-2, dim2=-1).add_(part.noise())
            means.append(mean)
            self._roots.append(psd_safe_cholesky(covariance, max_tries=6))
        sizes, L = list(map(len, means)), len(self._anchors)
        normals = [(self._normals(m, L), self._normals(m, 1)) for m in sizes]
        self._at_anchors, self._own = map(torch.cat, zip(*normals, strict=True))
        rows = [part.model.train_inputs[0] for part in gps.parts]
        if self._correlated and all(torch.equal(rows[0], other) for other in rows[1:]):
            errors = torch.cat([part.held_out_errors() for part in gps.parts])
            mix = torch.linalg.cholesky(error_correlation(errors.T))
            self._at_anchors, self._own = (
                torch.tensordot(mix, each, 1) for each in (self._at_anchors, self._own)
            )
        deviations = list(map(torch.matmul, self._roots, self._at_anchors.split(sizes)))
        return self._outcomes(gps, torch.cat(means), torch.cat(deviations))

    def _outcomes(self, gps: ExactGPs, mean: Tensor, deviations: Tensor) -> Tensor:
        """``S x N x m`` outcomes from ``m x N`` latent means, each deviation with both signs."""
        mean = (gps.shift + gps.scale * mean)[:, None]
        half = (gps.scale[..., None] * deviations).mT.contiguous()
        values = torch.cat([mean + half, mean - half], 1)[:, : self._S]
        return unwarp(values.permute(1, 2, 0), gps.warps).contiguous()

    @cached_property
    def _root(self) -> Tensor:
        return torch.cat(self._roots)

    @cached_property
    def _between(self) -> Callable[[Tensor], Tensor]:
        assert self._gps is not None
        with torch.no_grad():
            return self._gps.covariance_with(self._anchors)

    def _normals(self, m: int, N: int) -> Tensor:
        """``m x N`` standard normals for each pair of draws. Floats are quicker."""
        shape, device = (m, N, (self._S + 1) // 2), self._anchors.device
        return torch.randn(shape, generator=self._generator, device=device).double()

    def _draw_from(self, X: Tensor) -> Tensor:
        seed = torch.randint(2**31, (), generator=self._generator, device=X.device)
        with manual_seed(int(seed)):
            posterior = self._model.posterior(X, observation_noise=self._noisy)
            return self._one_model_each(posterior.rsample(torch.Size([self._S])))

    def _one_model_each(self, samples: Tensor) -> Tensor:
        """Of an ensemble's ``S x members x N x m`` draws, keep each member's in turn."""
        if samples.ndim == 4:
            turn = torch.arange(self._S, device=samples.device)
            samples = samples[turn, turn % samples.shape[1]]
        return samples.double()
