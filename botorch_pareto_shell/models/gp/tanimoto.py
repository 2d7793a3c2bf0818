"""Covariances of molecular fingerprints: Tanimoto similarity, and a trend in the counts."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from gpytorch.kernels import Kernel
from scipy.sparse import csr_array
from torch import Tensor

from ...posterior.cross_covariance import OF_ROWS, Against, PreparedKernel, Shared

# Makes two empty fingerprints equal, where the ratio would be 0 / 0.
_TINY = 1e-12
# Skipping the zeros pays from so many counts, if at most this share of them is not 0.
_SPARSE_FROM, _SPARSE_SHARE = 2**15, 0.1
# Rows of one molecule, or of homologues, are taken to differ by this share of their squared norm.
_LEAST_SPREAD = 0.1

_Counts: TypeAlias = Tensor | csr_array
_Terms: TypeAlias = tuple[list[Tensor], list[Tensor]]


def tanimoto(a: Tensor, b: Tensor, diag: bool = False) -> Tensor:
    """``a.b / (a.a + b.b - a.b)`` between ``... x n x d`` and ``... x N x d`` bits or counts."""
    other = _thinned(b) if _is_thin(a, diag) else b
    return similarity(_products(a, other, diag), squared_norms(a), squared_norms(other), diag)


def similarity(products: Tensor, left: Tensor, right: Tensor, diag: bool = False) -> Tensor:
    """``tanimoto`` from the inner products, which are overwritten, and the squared norms."""
    products = products.add_(_TINY)
    return products / _sums(left + 2 * _TINY, right, diag).sub_(products)


def _is_thin(a: Tensor, diag: bool) -> bool:
    """Whether products with rows like these are quicker without their zeros."""
    return not diag and _is_plain(a) and bool(a.count_nonzero() <= _SPARSE_SHARE * a.numel())


def _thinned(b: Tensor) -> _Counts:
    return sparse(b) if _is_plain(b) and b.numel() >= _SPARSE_FROM else b


def _is_plain(x: Tensor) -> bool:
    return x.is_cpu and x.ndim == 2 and not x.requires_grad


def sparse(x: Tensor) -> csr_array:
    """As ``csr_array(x)``, in a fraction of its time."""
    counts = x.numpy()
    rows, columns = np.divmod(np.flatnonzero(counts != 0), x.shape[-1])
    starts = rows.searchsorted(np.arange(len(x) + 1))
    return csr_array((counts[rows, columns], columns, starts), counts.shape)


def _products(a: Tensor, b: _Counts, diag: bool) -> Tensor:
    if isinstance(b, Tensor):
        return (a * b).sum(-1) if diag else a @ b.mT
    return torch.from_numpy(b @ a.numpy().T).T.contiguous()


def _offsets(x: _Counts, c: Tensor) -> Tensor:
    """``x.c - c.c / 2``, so that ``(a - c).(b - c)`` is ``a.b`` less the offsets of both."""
    along = x @ c if isinstance(x, Tensor) else torch.from_numpy(x @ c.numpy())
    return along - c @ c / 2


def squared_norms(x: _Counts) -> Tensor:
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
    spread = squared_norms(counts - counts.mean(0)).mean()
    return float(max(spread, _LEAST_SPREAD * squared_norms(counts).mean())) or 1.0


class _Fingerprints(NamedTuple):
    """One molecule of some rows, with all that depends on neither a model nor other rows."""

    counts: _Counts
    roots: _Counts
    norms: Tensor
    root_norms: Tensor
    which: Tensor | None  # each row's line of the above, if equal molecules share one

    @classmethod
    def of(cls, x: Tensor, thin: bool, repeats: bool) -> "_Fingerprints":
        """From ``... x N x d`` counts, which may be mostly 0, and may hold ``repeats``."""
        x, which = _distinct(x) if repeats else (x, None)
        roots = count_roots(counts := _thinned(x) if thin else x)
        return cls(counts, roots, squared_norms(counts), squared_norms(roots), which)

    def for_rows(self, values: Tensor) -> Tensor:
        """Values with a line for each row, from ``... x lines x N`` values."""
        return values if self.which is None else values.index_select(-2, self.which)

    def for_columns(self, values: Tensor) -> Tensor:
        """``for_rows`` along the last dimension, where ``gather`` is the quicker."""
        if self.which is None:
            return values
        return values.gather(-1, self.which.expand(*values.shape[:-1], -1))


def _distinct(x: Tensor) -> tuple[Tensor, Tensor | None]:
    """The distinct ones of ``N x d`` rows, and which each row is, unless all are distinct."""
    lines: dict[bytes, int] = {}
    which = [lines.setdefault(row.tobytes(), len(lines)) for row in x.numpy()]
    if len(lines) == len(x):
        return x, None
    return x[torch.from_numpy(np.unique(which, return_index=True)[1])], torch.tensor(which)


def _dense(x: _Counts) -> Tensor:
    """By columns, which is how a product with sparse rows reads it."""
    return x if isinstance(x, Tensor) else torch.from_numpy(x.toarray(order="F"))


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

    def with_variances(self, x1: Tensor, x2: Tensor, diag: bool = False) -> _Terms:
        """The terms between the two, and those of each row of ``x2`` with itself."""
        return self.against(x1, diag)(x2, {})

    def against(self, x1: Tensor, diag: bool = False) -> Callable[[Tensor, Shared], _Terms]:
        """``with_variances`` with its first rows fixed, and the work on those done.

        The work on the second rows alone is kept in the dict that comes with them.
        """
        thin = [_is_thin(x1[..., span], diag) for span in self.spans]
        # Rows of several molecules are mostly made of a few building blocks, each compared once.
        repeats = len(self.spans) > 1 and not diag and _is_plain(x1)
        lefts = [
            _Fingerprints.of(x1[..., span], is_thin, repeats)
            for span, is_thin in zip(self.spans, thin, strict=True)
        ]
        counts, roots = [_dense(a.counts) for a in lefts], [_dense(a.roots) for a in lefts]
        centres = [] if self.centre is None else [self.centre[span].to(x1) for span in self.spans]
        offsets = [_offsets(a.counts, centre) for a, centre in zip(lefts, centres, strict=False)]

        def between(x2: Tensor, known: Shared) -> _Terms:
            similarities, trends, own_trends = [], [], []
            for i, (span, a) in enumerate(zip(self.spans, lefts, strict=True)):
                form = thin[i], a.which is not None and _is_plain(x2)
                if (key := (span.start, span.stop, *form)) not in known:
                    known[key] = _Fingerprints.of(x2[..., span], *form)
                b = known[key]
                ratios = similarity(
                    _products(roots[i], b.roots, diag), a.root_norms, b.root_norms, diag
                )
                similarities.append(a.for_rows(b.for_columns(ratios)))
                if centres:
                    right, spread = _offsets(b.counts, centres[i]), self.spreads[i]
                    centred = _products(counts[i], b.counts, diag) - _sums(offsets[i], right, diag)
                    trends.append(a.for_rows(b.for_columns(centred.div_(spread))))
                    own_trends.append(b.for_columns((b.norms - 2 * right) / spread))
            if len(similarities) > 1:
                similarities.append(prod(similarities[1:], start=similarities[0]))
            ones = [x2.new_ones(x2.shape[:-1])] * len(similarities)
            return similarities + trends, ones + own_trends

        return between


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
        prepared = cache(partial(self.terms.against, x1))

        def between(x2: Tensor, shared: Shared) -> tuple[Tensor, Tensor]:
            if self.terms not in shared:
                shared[self.terms] = prepared()(x2, shared.get(OF_ROWS, {}))
            cross, own = shared[self.terms]
            return self._weighted(cross), self._weighted(own)

        return between

    def _weighted(self, terms: list[Tensor]) -> Tensor:
        first, *others = self.variances.tolist()
        total = first * terms[0]
        for variance, term in zip(others, terms[1:], strict=True):
            total.add_(term, alpha=variance)
        return total
