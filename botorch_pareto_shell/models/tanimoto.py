"""Tanimoto similarity, the usual covariance of molecular fingerprints."""

from collections.abc import Sequence
from math import prod
from typing import Any

import torch
from gpytorch.kernels import Kernel
from scipy.sparse import csr_array
from torch import Tensor

# Makes two empty fingerprints equal, where the ratio would be 0 / 0.
_TINY = 1e-12
# From this many pairs on, it pays to skip the zeros of the first set of fingerprints.
_SPARSE_PAIRS = 2**14


def tanimoto(a: Tensor, b: Tensor, diag: bool = False) -> Tensor:
    """``a.b / (a.a + b.b - a.b)`` between ``... x n x d`` and ``... x N x d`` bits or counts."""
    a_norm, b_norm = (torch.linalg.vector_norm(x, dim=-1).square() for x in (a, b))
    if diag:
        shared, total = (a * b).sum(-1) + _TINY, a_norm + b_norm
    else:
        shared, total = _products(a, b) + _TINY, a_norm.unsqueeze(-1) + b_norm.unsqueeze(-2)
    return shared / (total + 2 * _TINY - shared)


def _products(a: Tensor, b: Tensor) -> Tensor:
    (n, d), N = a.shape[-2:], b.shape[-2]
    is_plain = a.is_cpu and not (a.requires_grad or b.requires_grad)
    if not is_plain or n * N < _SPARSE_PAIRS or (a.numel(), b.numel()) != (n * d, N * d):
        return a @ b.mT
    rows, columns = a.reshape(n, d).nonzero().T.numpy()
    sparse = csr_array((a.reshape(n, d).numpy()[rows, columns], (rows, columns)), (n, d))
    products = torch.from_numpy(sparse @ b.reshape(N, d).T.contiguous().numpy())
    return products.expand(*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), n, N)


class TanimotoKernel(Kernel):
    """Tanimoto similarity as a GPyTorch kernel. It has no parameter: wrap it in a ScaleKernel."""

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        return tanimoto(x1, x2, diag)


def fingerprint_terms(
    x1: Tensor, x2: Tensor, spans: Sequence[slice], diag: bool = False
) -> list[Tensor]:
    """The similarity of each molecule of a row and, for several, their product for interactions."""
    if diag and x1 is x2:
        terms = [x1.new_ones(x1.shape[:-1]) for _ in spans]
    else:
        terms = [tanimoto(x1[..., span], x2[..., span], diag) for span in spans]
    return [*terms, prod(terms[1:], start=terms[0])] if len(terms) > 1 else terms


class FingerprintKernel(Kernel):
    """The ``fingerprint_terms`` of the columns in ``spans``, each with a fixed variance."""

    def __init__(self, spans: Sequence[slice], variances: Sequence[float]) -> None:
        super().__init__()
        self.spans, self.variances = list(spans), [float(v) for v in variances]

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        terms = fingerprint_terms(x1, x2, self.spans, diag)
        scaled = [variance * term for variance, term in zip(self.variances, terms, strict=True)]
        return sum(scaled[1:], start=scaled[0])
