"""The variances of exact GPs at many rows, while one row after another becomes pending.

Each pending row adds a row to the Cholesky factor ``L``, and so one to ``V = L^-1 k(train, x)``.
Whoever keeps ``V`` pays only for its new rows, one at a time or, more cheaply, many at once.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .cross_covariance import Shared, cross_covariance
from .exact_gp import PENDING_NOISE, ROUNDING, ExactGPs

# Values that one ``FollowedRows`` may hold.
_FOLLOWED_VALUES = 2**25
# Columns and rows of V that are worked out at a time.
_COLUMNS, _ROWS = 1024, 64
# Values of a kernel that stay in the processor's cache.
_BLOCK = 2**16


class PendingRows:
    """The rows that pending points add to each output's Cholesky factor.

    Args:
        gps: The GPs.
        features: From rows to what the GPs take of them.
        outputs: The places of the GPs' outputs among the model's.
        most: How many rows may become pending.
    """

    def __init__(
        self, gps: ExactGPs, features: Callable[[Tensor], Tensor], outputs: Sequence[int], most: int
    ) -> None:
        self.gps, self.features, self.outputs = gps, features, list(outputs)
        self.factors = [part._factor() for part in gps.parts]
        # An output with fewer measurements is padded with zeros.
        self.n = max(factor.alpha.shape[-1] for factor in self.factors)
        # Only the lower triangle is written, and read.
        self.L = gps.scale.new_empty(len(gps.scale), most, self.n + most)
        #: For each pending row, what each GP's kernel takes of it.
        self.inputs: list[list[Tensor]] = []

    def most_followed(self, width: int) -> int:
        """How many rows of so many features ``follow`` can take."""
        return _FOLLOWED_VALUES // (len(self.L) * (self.L.shape[-1] + width))

    def follow(self, X: Tensor) -> "FollowedRows":
        """Start to follow ``N x d`` rows."""
        X = self.features(X)
        inputs = [part._inputs(X) for part in self.gps.parts]
        V = self.L.new_empty(len(self.L), self.L.shape[-1], len(X))
        prior, left = self.L.new_empty(2, len(self.L), len(X))
        for start in range(0, len(X), _COLUMNS):
            shared: Shared = {}
            block, first = slice(start, start + _COLUMNS), 0
            for x, factor in zip(inputs, self.factors, strict=True):
                m, n, _ = factor.L_inverse.shape
                own, first = slice(first, first + m), first + m
                cross, variance = factor.cross.with_variance(x[block], shared if x is X else {})
                V[own, :n, block] = solved = factor.L_inverse @ cross
                V[own, n : self.n, block] = 0.0
                prior[own, block], left[own, block] = variance, variance - solved.square_().sum(-2)
        return FollowedRows(self, inputs, V, prior, left, 0)

    def add(self, X: Tensor) -> None:
        """Count ``p x d`` rows as pending."""
        rows = self.follow(X)
        for i in range(len(X)):
            rows.make_pending(i)


class FollowedRows:
    """Fixed rows with their ``V``, which allows for the first ``seen`` pending rows."""

    def __init__(
        self,
        pending: PendingRows,
        inputs: list[Tensor],
        V: Tensor,
        prior: Tensor,
        left: Tensor,
        seen: int,
    ) -> None:
        self._pending, self._inputs, self._V = pending, inputs, V
        self._prior, self._left, self._seen = prior, left, seen
        self._kernels = [
            cross_covariance(factor.cross.kernel, x.expand(len(factor.alpha), -1, -1))
            for factor, x in zip(pending.factors, inputs, strict=True)
        ]

    def shrunk(self, std: Tensor) -> Tensor:
        """These rows' ``Marginals.std`` given all pending rows, from what it was earlier."""
        self._catch_up()
        now, outputs = std.clone(), self._pending.outputs
        latent = torch.maximum(self._left, ROUNDING * self._prior).sqrt_()
        # A value that is known has a smaller deviation than its GP gives.
        now[outputs] = std[outputs].minimum(self._pending.gps.scale * latent)
        return now

    def subset(self, at: Tensor) -> "FollowedRows":
        """Some of the rows, to be followed on their own."""
        used = self._pending.n + self._seen
        V = self._V.new_empty(*self._V.shape[:2], len(at))
        for new, old in zip(V, self._V, strict=True):
            new[:used] = old[:used].gather(1, at.expand(used, -1))
        inputs = [x[at] for x in self._inputs]
        return FollowedRows(
            self._pending, inputs, V, self._prior[:, at], self._left[:, at], self._seen
        )

    def make_pending(self, i: int) -> None:
        """Count row ``i`` as pending."""
        self._catch_up()
        pending, used = self._pending, self._pending.n + self._seen
        own = self._left[:, i].clamp_min(0) + PENDING_NOISE * self._prior[:, i]
        pending.L[:, self._seen, :used] = self._V[:, :used, i]
        pending.L[:, self._seen, used] = own.sqrt()
        pending.inputs.append([x[i].clone() for x in self._inputs])

    def _catch_up(self) -> None:
        """``V_new = L_corner^-1 (k(new, x) - L_left V)``, for the rows that became pending."""
        pending, V = self._pending, self._V
        while new := pending.inputs[self._seen : self._seen + _ROWS]:
            start, stop = pending.n + self._seen, pending.n + self._seen + len(new)
            L, between = pending.L[:, self._seen : self._seen + len(new)], V[:, start:stop]
            size = max(1, _BLOCK // V.shape[-1])
            for at in range(0, len(new), size):
                rows = map(torch.stack, zip(*new[at : at + size], strict=True))
                priors = [kernel(x) for kernel, x in zip(self._kernels, rows, strict=True)]
                between[:, at : at + size] = torch.cat(priors).mT
            between.baddbmm_(L[..., :start], V[:, :start], alpha=-1)
            solved = torch.linalg.solve_triangular(L[..., start:stop], between, upper=False)
            between.copy_(solved)
            self._left, self._seen = self._left - solved.square_().sum(-2), self._seen + len(new)
