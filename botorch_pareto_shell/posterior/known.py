"""A model whose outputs are completed by what is known without measuring."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.posteriors import Posterior, TransformedPosterior
from torch import Tensor

from ..support.rows import Rows, WideRows

if TYPE_CHECKING:
    from .marginals import Marginals

# The standard deviation of a known value, which keeps its z-scores and their squares finite.
_CERTAIN = 1e-60

R = TypeVar("R", bound=Rows)


class _Completed(TransformedPosterior):
    """What BoTorch's ``ListSampler`` asks of a list of posteriors, passed on to the one within."""

    @property
    def posteriors(self) -> list[Posterior]:
        return self._posterior.posteriors

    def _reshape_and_cat(self, tensors: list[Tensor]) -> Tensor:
        return self.sample_transform(self._posterior._reshape_and_cat(tensors))


class KnownOutcomes(Model):
    """Outputs that are exact where a row carries their value, and the inner model's elsewhere.

    Rows with equal features may differ in price, so the values travel with the rows: ``widen``
    appends them to the features. Draws are kept within the physical bounds.

    Args:
        model: A model of the features alone.
        modelled: The outputs that are its outputs, in order.
        given: The outputs that rows may carry. Each output is modelled, given or both.
        ranges: ``{output: (lower, upper)}``.
    """

    def __init__(
        self,
        model: Model,
        modelled: list[int],
        given: list[int],
        ranges: Mapping[int, tuple[float, float]],
    ) -> None:
        super().__init__()
        self.model, self.modelled, self.given, self.ranges = model, modelled, given, ranges

    @property
    def num_outputs(self) -> int:
        return len({*self.modelled, *self.given})

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def widen(self, X: R, known: Tensor) -> R:
        """``N x d`` features with the given ones of ``N x m`` values, and whether each is there."""
        if not self.given:
            return X
        values = known[:, self.given]
        right = torch.cat([values.nan_to_num(), ~values.isnan()], -1)
        return torch.cat([X, right], -1) if isinstance(X, Tensor) else WideRows(X, right)  # type: ignore[return-value]

    def features(self, X: R) -> R:
        """Widened rows as the inner model takes them."""
        return self._split(X)[0]

    def outcomes(self, values: Tensor, X: Tensor) -> Tensor:
        """All outputs (``... x N x m``), from draws of the inner model at ``... x N`` rows."""
        known, values = self._values(X), self._spread(values)
        for i, ends in self.ranges.items():
            values[..., i] = values[..., i].clone().clamp(*ends)
        return values.where(known.isnan(), known)

    def marginals(self, inner: "Marginals", X: Rows) -> "Marginals":
        """The marginals of all outputs, from the inner model's."""
        known, own = self._values(X).T, dict(zip(self.modelled, inner.warps, strict=True))
        warps = tuple(own.get(i) for i in range(self.num_outputs))
        for i in self.given:
            if warp := warps[i]:
                known[i] = warp.to_latent(known[i])
        correlation = inner.correlation
        if correlation is not None:
            correlation = self._spread(self._spread(correlation.permute(2, 0, 1)).mT)
            correlation.diagonal(dim1=1, dim2=2).fill_(1.0)
            correlation = correlation.permute(1, 2, 0)
        mean = self._spread(inner.mean.T).T.where(known.isnan(), known)
        std = self._spread(inner.std.T).T.where(known.isnan(), 0.0).clamp_min(_CERTAIN)
        return replace(inner, mean=mean, std=std, warps=warps, correlation=correlation)

    def covariance(self, inner: Tensor, A: Tensor, B: Tensor) -> Tensor:
        """Each output's covariance between two sets of rows (``m x a x b``), from the inner one."""
        unsure = self._values(A).isnan()[:, None] & self._values(B).isnan()
        return (self._spread(inner.permute(1, 2, 0)) * unsure).permute(2, 0, 1)

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        if output_indices is not None or isinstance(observation_noise, Tensor):
            raise ValueError("KnownOutcomes predicts all its outputs, with their fitted noise.")
        inner = self.model.posterior(self.features(X), observation_noise=observation_noise)
        posterior = self.completed(inner, X)
        return posterior_transform(posterior=posterior, X=X) if posterior_transform else posterior

    def completed(self, inner: Posterior, X: Tensor) -> Posterior:
        """The posterior of all outputs, from the inner model's at the same rows."""
        return _Completed(
            inner,
            lambda values: self.outcomes(values, X),
            lambda mean, _: self.outcomes(mean, X),
            lambda _, variance: self._spread(variance) * self._values(X).isnan(),
        )

    def _split(self, X: Any) -> tuple[Any, Tensor]:
        if not self.given:
            return X, X[:0].new_empty(*X.shape[:-1], 0)
        if isinstance(X, WideRows):
            return X.left, X.right
        return X[..., : -2 * len(self.given)], X[..., -2 * len(self.given) :]

    def _values(self, X: Rows) -> Tensor:
        """The ``... x m`` values that rows carry, with NaN for the others."""
        values, there = self._split(X)[1].tensor_split(2, -1)
        known = values.new_full((*values.shape[:-1], self.num_outputs), torch.nan)
        known[..., self.given] = values.where(there > 0, torch.nan)
        return known

    def _spread(self, values: Tensor) -> Tensor:
        """Put the inner model's outputs, along the last dimension, in their places among zeros."""
        spread = values.new_zeros(*values.shape[:-1], self.num_outputs)
        spread[..., self.modelled] = values
        return spread
