"""Tanimoto similarity, the usual covariance of molecular fingerprints."""

from collections.abc import Callable, Sequence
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


def tanimoto(a: Tensor, b: Tensor, diag: bool = False) -> Tensor:
    """``a.b / (a.a + b.b - a.b)`` between ``... x n x d`` and ``... x N x d`` bits or counts."""
    return _ratio((a * b).sum(-1), _norms(a) + _norms(b)) if diag else _similarity_to(a)(b)


def _similarity_to(a: Tensor) -> Callable[[Tensor], Tensor]:
    """``tanimoto`` with ``a`` fixed, which skips the zeros of ``a`` where that pays."""
    (n, d), norms, sparse = a.shape[-2:], _norms(a).unsqueeze(-1), None
    is_plain = a.is_cpu and not a.requires_grad and a.numel() == n * d
    if is_plain and _COST_OF_COUNT * a.count_nonzero() + _COST_OF_COLUMN * d < n * d:
        sparse = csr_array(a.reshape(n, d).numpy())

    def similarity(b: Tensor) -> Tensor:
        total = norms + _norms(b).unsqueeze(-2)
        if sparse is None or b.requires_grad or total.numel() != n * b.shape[-2]:
            return _ratio(a @ b.mT, total)
        products = sparse @ b.reshape(-1, d).T.contiguous().numpy()
        return _ratio(torch.from_numpy(products).view_as(total), total)

    return similarity


def _norms(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x, dim=-1).square()


def _ratio(products: Tensor, total: Tensor) -> Tensor:
    return products.add_(_TINY) / total.add_(2 * _TINY).sub_(products)


class TanimotoKernel(Kernel):
    """Tanimoto similarity as a GPyTorch kernel. It has no parameter: wrap it in a ScaleKernel."""

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        return tanimoto(x1, x2, diag)


def fingerprint_terms(
    x1: Tensor, x2: Tensor, spans: Sequence[slice], diag: bool = False
) -> list[Tensor]:
    """The similarity of each molecule of a row and, for several, their product for interactions."""
    return _with_product([tanimoto(x1[..., span], x2[..., span], diag) for span in spans])


def _with_product(terms: list[Tensor]) -> list[Tensor]:
    return [*terms, prod(terms[1:], start=terms[0])] if len(terms) > 1 else terms


class FingerprintKernel(Kernel):
    """The ``fingerprint_terms`` of the columns in ``spans``, each with a fixed variance."""

    def __init__(self, spans: Sequence[slice], variances: Sequence[float]) -> None:
        super().__init__()
        self.spans, self.variances = list(spans), [float(v) for v in variances]

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        return self._weighted(fingerprint_terms(x1, x2, self.spans, diag))

    def against(self, x1: Tensor) -> Against:
        """The kernel with its first rows fixed. The terms are the same for every output."""
        similarities = [(span, _similarity_to(x1[..., span])) for span in self.spans]
        key = repr(self.spans)

        def between(x2: Tensor, shared: Shared) -> tuple[Tensor, Tensor]:
            if key not in shared:
                shared[key] = _with_product([to(x2[..., span]) for span, to in similarities])
            return self._weighted(shared[key]), x2.new_full(x2.shape[:-1], sum(self.variances))

        return between

    def _weighted(self, terms: list[Tensor]) -> Tensor:
        total = self.variances[0] * terms[0]
        for variance, term in zip(self.variances[1:], terms[1:], strict=True):
            total.add_(term, alpha=variance)
        return total
