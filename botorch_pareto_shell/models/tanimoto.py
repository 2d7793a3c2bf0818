"""Covariances of molecular fingerprints: Tanimoto similarity, and a trend in the counts."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import torch
from gpytorch.kernels import Kernel
from scipy.sparse import csr_array
from torch import Tensor

from ..acquisition.cross_covariance import Against, Shared

# Makes two empty fingerprints equal, where the ratio would be 0 / 0.
_TINY = 1e-12
# Skipping the zeros pays from so many rows, if at most this share of their counts is not 0.
_SPARSE_FROM, _SPARSE_SHARE = 32, 0.1
# Rows of one molecule, or of homologues, are taken to differ by this share of their squared norm.
_LEAST_SPREAD = 0.1


def tanimoto(a: Tensor, b: Tensor, diag: bool = False) -> Tensor:
    """``a.b / (a.a + b.b - a.b)`` between ``... x n x d`` and ``... x N x d`` bits or counts."""
    return _tanimoto(a, _thinned(a, b, diag), diag)


def _tanimoto(a: Tensor, b: Tensor | csr_array, diag: bool) -> Tensor:
    products = _products(a, b, diag).add_(_TINY)
    return products / _sums(_norms(a) + 2 * _TINY, _norms(b), diag).sub_(products)


def _thinned(a: Tensor, b: Tensor, diag: bool) -> Tensor | csr_array:
    """``b`` without its zeros, where that speeds up its products with ``a``."""
    is_plain = all(x.is_cpu and x.ndim == 2 and not x.requires_grad for x in (a, b))
    if diag or not is_plain or len(b) < _SPARSE_FROM:
        return b
    counts = b.numpy()
    rows, columns = np.divmod(np.flatnonzero(counts != 0), b.shape[-1])
    if len(rows) > _SPARSE_SHARE * counts.size:
        return b
    starts = rows.searchsorted(np.arange(len(b) + 1))
    return csr_array((counts[rows, columns], columns, starts), counts.shape)


def _products(a: Tensor, b: Tensor | csr_array, diag: bool = False) -> Tensor:
    if isinstance(b, Tensor):
        return (a * b).sum(-1) if diag else a @ b.mT
    return torch.from_numpy(b @ a.numpy().T).T.contiguous()


def _norms(x: Tensor | csr_array) -> Tensor:
    if isinstance(x, Tensor):
        return torch.linalg.vector_norm(x, dim=-1).square()
    return torch.from_numpy(x.power(2).sum(1))


def _roots(x: Tensor | csr_array) -> Tensor | csr_array:
    """Square roots of counts. The last column, a norm of counts that are mostly 1, is its own."""
    if isinstance(x, Tensor):
        counts = x[..., :-1]
        # Unlike sqrt, this has a finite slope at 0.
        return torch.cat([counts * counts.clamp_min(_TINY).rsqrt(), x[..., -1:]], -1)
    roots = np.where(x.indices == x.shape[-1] - 1, x.data, np.sqrt(x.data))
    return csr_array((roots, x.indices, x.indptr), x.shape)


def _sums(left: Tensor, right: Tensor, diag: bool) -> Tensor:
    return left + right if diag else left.unsqueeze(-1) + right.unsqueeze(-2)


class TanimotoKernel(Kernel):
    """Tanimoto similarity as a GPyTorch kernel. It has no parameter: wrap it in a ScaleKernel."""

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        return tanimoto(x1, x2, diag)


class FingerprintTerms:
    """The covariances, each of variance about 1, that are summed over a row's molecules.

    They are each molecule's similarity and, for several, their product for interactions. It is
    that of the counts' square roots, so that a few common groups do not outweigh the rare ones.

    Given ``n x d`` rows as a ``reference``, each molecule also has a linear trend about their mean
    counts. That is a model of group contributions, which extrapolates where similarity cannot.
    """

    def __init__(self, spans: Sequence[slice], reference: Tensor | None = None) -> None:
        self.spans, self._trends = list(spans), []
        for counts in [] if reference is None else [reference[:, span] for span in spans]:
            centre = counts.mean(0, keepdim=True)
            spread = max(_norms(counts - centre).mean(), _LEAST_SPREAD * _norms(counts).mean())
            self._trends.append((centre, float(spread) or 1.0))

    def __call__(self, x1: Tensor, x2: Tensor, diag: bool = False) -> list[Tensor]:
        return self.with_variances(x1, x2, diag)[0]

    def with_variances(
        self, x1: Tensor, x2: Tensor, diag: bool = False
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The terms between the two, and those of each row of ``x2`` with itself."""
        similarities, trends, own_trends = [], [], []
        for i, span in enumerate(self.spans):
            a, b = x1[..., span], _thinned(x1, x2[..., span], diag)
            similarities.append(_tanimoto(_roots(a), _roots(b), diag))
            if self._trends:
                centre, spread = self._trends[i][0].to(a), self._trends[i][1]
                centred, along = a - centre, _products(centre, b)[..., 0, :]
                offsets = centred @ centre.T
                trend = _products(centred, b, diag) - (offsets[..., 0] if diag else offsets)
                trends.append(trend.div_(spread))
                own_trends.append((_norms(b) - 2 * along + _norms(centre)) / spread)
        if len(similarities) > 1:
            similarities.append(prod(similarities[1:], start=similarities[0]))
        ones = [x2.new_ones(x2.shape[:-1])] * len(similarities)
        return similarities + trends, ones + own_trends


class FingerprintKernel(Kernel):
    """A sum of ``FingerprintTerms``, each with a fixed variance."""

    def __init__(self, terms: FingerprintTerms, variances: Sequence[float]) -> None:
        super().__init__()
        self.terms, self.variances = terms, [float(v) for v in variances]

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        return self._weighted(self.terms(x1, x2, diag))

    def against(self, x1: Tensor) -> Against:
        """The kernel with its first rows fixed. Outputs with the same terms share them."""

        def between(x2: Tensor, shared: Shared) -> tuple[Tensor, Tensor]:
            if self.terms not in shared:
                shared[self.terms] = self.terms.with_variances(x1, x2)
            cross, own = shared[self.terms]
            return self._weighted(cross), self._weighted(own)

        return between

    def _weighted(self, terms: list[Tensor]) -> Tensor:
        total = self.variances[0] * terms[0]
        for variance, term in zip(self.variances[1:], terms[1:], strict=True):
            total.add_(term, alpha=variance)
        return total
