"""Covariances of molecular fingerprints: Tanimoto similarity, and a trend in the counts."""

from collections.abc import Sequence
from math import prod
from typing import Any, TypeAlias

import numpy as np
import torch
from gpytorch.kernels import Kernel
from scipy.sparse import csr_array
from torch import Tensor

from ...posterior.cross_covariance import Against, PreparedKernel, Shared

# Makes two empty fingerprints equal, where the ratio would be 0 / 0.
_TINY = 1e-12
# Skipping the zeros pays from so many counts, if at most this share of them is not 0.
_SPARSE_FROM, _SPARSE_SHARE = 2**15, 0.1
# Rows of one molecule, or of homologues, are taken to differ by this share of their squared norm.
_LEAST_SPREAD = 0.1

_Counts: TypeAlias = Tensor | csr_array


def tanimoto(a: Tensor, b: Tensor, diag: bool = False) -> Tensor:
    """``a.b / (a.a + b.b - a.b)`` between ``... x n x d`` and ``... x N x d`` bits or counts."""
    return _tanimoto(*_thinned(a, b, diag), diag)


def _tanimoto(a: _Counts, b: _Counts, diag: bool) -> Tensor:
    products = _products(a, b, diag).add_(_TINY)
    return products / _sums(_norms(a) + 2 * _TINY, _norms(b), diag).sub_(products)


def _thinned(a: Tensor, b: Tensor, diag: bool) -> tuple[_Counts, _Counts]:
    """Both without their zeros, where that speeds up their products."""
    is_plain = all(x.is_cpu and x.ndim == 2 and not x.requires_grad for x in (a, b))
    if diag or not is_plain or b.numel() < _SPARSE_FROM:
        return a, b
    return (a, b) if (a != 0).sum() > _SPARSE_SHARE * a.numel() else (_sparse(a), _sparse(b))


def _sparse(x: Tensor) -> csr_array:
    """As ``csr_array(x)``, in a fraction of its time."""
    counts = x.numpy()
    rows, columns = np.divmod(np.flatnonzero(counts != 0), x.shape[-1])
    starts = rows.searchsorted(np.arange(len(x) + 1))
    return csr_array((counts[rows, columns], columns, starts), counts.shape)


def _products(a: _Counts, b: _Counts, diag: bool) -> Tensor:
    if isinstance(a, Tensor):
        return (a * b).sum(-1) if diag else a @ b.mT
    return torch.from_numpy(b @ a.toarray("F").T).T.contiguous()


def _along(x: _Counts, direction: Tensor) -> Tensor:
    return x @ direction if isinstance(x, Tensor) else torch.from_numpy(x @ direction.numpy())


def _norms(x: _Counts) -> Tensor:
    if isinstance(x, Tensor):
        return torch.linalg.vector_norm(x, dim=-1).square()
    return torch.from_numpy(x.power(2).sum(1))


def count_roots(x: _Counts) -> _Counts:
    """Square roots of counts. The last column, a norm of counts that are mostly 1, is its own."""
    if isinstance(x, Tensor):
        counts = x[..., :-1]
        # Unlike sqrt, this has a finite slope at 0.
        return torch.cat([counts * counts.clamp_min(_TINY).rsqrt(), x[..., -1:]], -1)
    roots = np.where(x.indices == x.shape[-1] - 1, x.data, np.sqrt(x.data))
    return csr_array((roots, x.indices, x.indptr), x.shape)


def _sums(left: Tensor, right: Tensor, diag: bool) -> Tensor:
    return left + right if diag else left.unsqueeze(-1) + right.unsqueeze(-2)


def _spread(counts: Tensor) -> float:
    """The mean squared distance of ``n x d`` counts from their mean, kept away from 0."""
    spread = _norms(counts - counts.mean(0)).mean()
    return float(max(spread, _LEAST_SPREAD * _norms(counts).mean())) or 1.0


class TanimotoKernel(Kernel):
    """Tanimoto similarity as a GPyTorch kernel. It has no parameter: wrap it in a ScaleKernel."""

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        return tanimoto(x1, x2, diag)


class FingerprintTerms(torch.nn.Module):
    """The covariances, each of variance about 1, that are summed over a row's molecules.

    They are each molecule's similarity and, for several, their product for interactions. It is
    that of the counts' square roots, so that a few common groups do not outweigh the rare ones.

    Given ``n x d`` rows as a ``reference``, each molecule also has a linear trend about their mean
    counts. That is a model of group contributions, which extrapolates where similarity cannot.
    """

    centre: Tensor | None
    spreads: Tensor

    def __init__(self, spans: Sequence[slice], reference: Tensor | None = None) -> None:
        super().__init__()
        self.spans = list(spans)
        centre = spreads = None
        if reference is not None and spans:
            centre = reference.mean(0)
            spreads = reference.new_tensor([_spread(reference[:, span]) for span in spans])
        self.register_buffer("centre", centre)
        self.register_buffer("spreads", spreads)

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False) -> list[Tensor]:
        return self.with_variances(x1, x2, diag)[0]

    def with_variances(
        self, x1: Tensor, x2: Tensor, diag: bool = False
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The terms between the two, and those of each row of ``x2`` with itself."""
        similarities, trends, own_trends = [], [], []
        for i, span in enumerate(self.spans):
            a, b = _thinned(x1[..., span], x2[..., span], diag)
            similarities.append(_tanimoto(count_roots(a), count_roots(b), diag))
            if self.centre is not None:
                centre, spread = self.centre[span].to(x1), self.spreads[i]
                # (a - c).(b - c) = a.b - (a.c - c.c / 2) - (b.c - c.c / 2)
                left, right = (_along(x, centre) - centre @ centre / 2 for x in (a, b))
                trends.append((_products(a, b, diag) - _sums(left, right, diag)).div_(spread))
                own_trends.append((_norms(b) - 2 * right) / spread)
        if len(similarities) > 1:
            similarities.append(prod(similarities[1:], start=similarities[0]))
        ones = [x2.new_ones(x2.shape[:-1])] * len(similarities)
        return similarities + trends, ones + own_trends


class FingerprintKernel(PreparedKernel):
    """A sum of ``FingerprintTerms``, each with a fixed variance."""

    def __init__(self, terms: FingerprintTerms, variances: Sequence[float]) -> None:
        super().__init__()
        self.terms = terms
        self.register_buffer("variances", torch.tensor(variances, dtype=torch.double))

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
        first, *others = self.variances.tolist()
        total = first * terms[0]
        for variance, term in zip(others, terms[1:], strict=True):
            total.add_(term, alpha=variance)
        return total
