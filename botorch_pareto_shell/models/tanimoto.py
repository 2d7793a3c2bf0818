"""Covariances of molecular fingerprints: Tanimoto similarity, and a trend in the counts."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import prod
from typing import Any

import torch
from gpytorch.kernels import Kernel
from scipy.sparse import csr_array
from torch import Tensor

from ..acquisition.cross_covariance import Against, Shared

# Makes two empty fingerprints equal, where the ratio would be 0 / 0.
_TINY = 1e-12
# A sparse product costs so many dense ones for each count that is not 0, and for each column.
_COST_OF_COUNT, _COST_OF_COLUMN = 12, 60
# Making the sparse matrix pays from so many rows on the other side.
_SPARSE_FROM = 128
# Rows of one molecule, or of homologues, are taken to differ by this share of their squared norm.
_LEAST_SPREAD = 0.1

_Terms = tuple[list[Tensor], list[Tensor]]


def tanimoto(a: Tensor, b: Tensor, diag: bool = False) -> Tensor:
    """``a.b / (a.a + b.b - a.b)`` between ``... x n x d`` and ``... x N x d`` bits or counts."""
    products = (a * b).sum(-1) if diag else _products_with(a)(b)
    return _ratio(products, _sums(_norms(a), _norms(b), diag))


def _products_with(a: Tensor) -> Callable[[Tensor], Tensor]:
    """``a @ b.mT`` with ``a`` fixed, which skips the zeros of ``a`` where that pays."""
    n, d = a.shape[-2:]
    is_plain = a.is_cpu and not a.requires_grad and a.numel() == n * d

    @cache
    def sparse() -> csr_array | None:
        pays = _COST_OF_COUNT * a.count_nonzero() + _COST_OF_COLUMN * d < n * d
        return csr_array(a.reshape(n, d).numpy()) if pays else None

    def products(b: Tensor) -> Tensor:
        N = b.shape[-2]
        is_wide = b.numel() == N * d and N >= _SPARSE_FROM and not b.requires_grad
        if not (is_plain and is_wide) or (counts := sparse()) is None:
            return a @ b.mT
        found = torch.from_numpy(counts @ b.reshape(N, d).T.contiguous().numpy())
        return found.view(*max(a.shape, b.shape, key=len)[:-2], n, N)

    return products


def _norms(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x, dim=-1).square()


def _sums(left: Tensor, right: Tensor, diag: bool) -> Tensor:
    return left + right if diag else left.unsqueeze(-1) + right.unsqueeze(-2)


def _ratio(products: Tensor, total: Tensor) -> Tensor:
    return products.add_(_TINY) / total.add_(2 * _TINY).sub_(products)


class TanimotoKernel(Kernel):
    """Tanimoto similarity as a GPyTorch kernel. It has no parameter: wrap it in a ScaleKernel."""

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        return tanimoto(x1, x2, diag)


class FingerprintTerms:
    """The covariances, each of variance about 1, that are summed over a row's molecules.

    They are each molecule's similarity and, for several, their product for interactions. Given
    ``n x d`` rows as a ``reference``, each molecule also has a linear trend about their mean
    counts. That is a model of group contributions, which extrapolates where similarity cannot.
    """

    def __init__(self, spans: Sequence[slice], reference: Tensor | None = None) -> None:
        self.spans, self._trends = list(spans), []
        for counts in [] if reference is None else [reference[:, span] for span in spans]:
            centre = counts.mean(0)
            spread = max(_norms(counts - centre).mean(), _LEAST_SPREAD * _norms(counts).mean())
            self._trends.append((centre, float(spread) or 1.0))

    def __call__(self, x1: Tensor, x2: Tensor, diag: bool = False) -> list[Tensor]:
        return self.against(x1, diag)(x2)[0]

    def against(self, x1: Tensor, diag: bool = False) -> Callable[[Tensor], _Terms]:
        """From ``x2`` to the terms between the two, and those of each row of ``x2`` with itself."""
        parts = [x1[..., span] for span in self.spans]
        multipliers = [
            partial(torch.linalg.vecdot, a) if diag else _products_with(a) for a in parts
        ]

        def between(x2: Tensor) -> _Terms:
            similarities, trends, own_trends = [], [], []
            for i, (a, multiply) in enumerate(zip(parts, multipliers, strict=True)):
                b = x2[..., self.spans[i]]
                products, norms = multiply(b), _norms(b)
                if self._trends:
                    centre, spread = self._trends[i][0].to(b), self._trends[i][1]
                    half = centre @ centre / 2
                    along = b @ centre - half
                    trends.append((products - _sums(a @ centre - half, along, diag)) / spread)
                    own_trends.append((norms - 2 * along) / spread)
                similarities.append(_ratio(products, _sums(_norms(a), norms, diag)))
            if len(similarities) > 1:
                similarities.append(prod(similarities[1:], start=similarities[0]))
            ones = [x2.new_ones(x2.shape[:-1])] * len(similarities)
            return similarities + trends, ones + own_trends

        return between


class FingerprintKernel(Kernel):
    """A sum of ``FingerprintTerms``, each with a fixed variance."""

    def __init__(self, terms: FingerprintTerms, variances: Sequence[float]) -> None:
        super().__init__()
        self.terms, self.variances = terms, [float(v) for v in variances]

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        return self._weighted(self.terms(x1, x2, diag))

    def against(self, x1: Tensor) -> Against:
        """The kernel with its first rows fixed. Outputs with the same terms share them."""
        terms = self.terms.against(x1)

        def between(x2: Tensor, shared: Shared) -> tuple[Tensor, Tensor]:
            if self.terms not in shared:
                shared[self.terms] = terms(x2)
            cross, own = shared[self.terms]
            return self._weighted(cross), self._weighted(own)

        return between

    def _weighted(self, terms: list[Tensor]) -> Tensor:
        total = self.variances[0] * terms[0]
        for variance, term in zip(self.variances[1:], terms[1:], strict=True):
            total.add_(term, alpha=variance)
        return total
