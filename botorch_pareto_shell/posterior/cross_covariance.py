"""A kernel between fixed training rows and any others, which is most of a posterior's cost."""

import math
from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import Any

import gpytorch
import torch
from gpytorch.kernels import AdditiveKernel, Kernel, RBFKernel
from linear_operator import to_dense
from torch import Tensor

from .snapshot import is_same

#: What one output's kernel has worked out about a block of rows, for the other outputs to use.
Shared = dict[Hashable, Any]
#: The key, in that, of a dict for what follows from the rows alone. It may outlast any model.
OF_ROWS = "of rows"
#: What a kernel's ``against(train)`` returns: from ``N x d`` rows to ``k(train, x)``, ``k(x, x)``.
Against = Callable[[Tensor, Shared], tuple[Tensor, Tensor]]


class PreparedKernel(Kernel):
    """A kernel that does the work on its first rows once, for any number of second ones."""

    @abstractmethod
    def against(self, x1: Tensor) -> Against:
        """The kernel with its first rows fixed."""


def covariance(kernel: Kernel, x1: Tensor, x2: Tensor | None = None, diag: bool = False) -> Tensor:
    """Evaluate any kernel at once, in double precision."""
    with gpytorch.settings.lazily_evaluate_kernels(False):
        return to_dense(kernel(x1, x2, diag=diag)).double()


class CrossCovariance:
    """``k(train, x)`` and ``k(x, x)`` for ``m x n x d`` training rows and ``N x d`` others."""

    def __init__(self, kernel: Kernel, train: Tensor) -> None:
        self.kernel, self.train = kernel, train

    def __call__(self, x: Tensor) -> Tensor:
        """The ``m x n x N`` cross-covariance."""
        return covariance(self.kernel, self.train, x.expand(len(self.train), -1, -1))

    def with_variance(self, x: Tensor, shared: Shared) -> tuple[Tensor, Tensor]:
        """That, and the ``m x N`` prior variances."""
        return self(x), covariance(self.kernel, x.expand(len(self.train), -1, -1), diag=True)


class RBFCrossCovariance(CrossCovariance):
    """BoTorch's default kernel as one matrix product and one exponential, for all outputs.

    ``-|t - x|^2 / 2 = t . x - |t|^2 / 2 - |x|^2 / 2``, each weighted by the output's length scales.
    """

    def __init__(self, kernel: Kernel, train: Tensor) -> None:
        super().__init__(kernel, train)
        m, n, d = train.shape
        # In base 2, where the exponential is quicker.
        weights = (kernel.lengthscale.detach().double() ** -2 / math.log(2)).expand(m, 1, d)
        self._centre = train.double().mean((0, 1))
        self._weights = weights[:, 0].T
        t = train - self._centre
        own_norm = -torch.eye(m, dtype=t.dtype, device=t.device)[:, None].expand(m, n, m) / 2
        norms = (weights * t * t).sum(-1, keepdim=True)
        self._left = torch.cat([weights * t, -norms / 2, own_norm], -1).flatten(0, 1)

    def __call__(self, x: Tensor) -> Tensor:
        x = x.double() - self._centre
        right = torch.cat([x, torch.ones_like(x[:, :1]), (x * x) @ self._weights], -1)
        return (self._left @ right.T).exp2_().unflatten(0, self.train.shape[:2])

    def with_variance(self, x: Tensor, shared: Shared) -> tuple[Tensor, Tensor]:
        return self(x), self._centre.new_ones(len(self.train), len(x))


class PreparedCrossCovariance(CrossCovariance):
    """A ``PreparedKernel``, or a sum of them."""

    def __init__(self, kernel: Kernel, train: Tensor) -> None:
        super().__init__(kernel, train)
        self._terms: list[tuple[Tensor | slice, Hashable, Against]] = []
        for term in summands(kernel):
            columns = active_columns(term)
            key = () if term.active_dims is None else tuple(term.active_dims.tolist())
            self._terms.append((columns, key, term.against(train[0][:, columns])))

    def __call__(self, x: Tensor) -> Tensor:
        return self.with_variance(x, {})[0]

    def with_variance(self, x: Tensor, shared: Shared) -> tuple[Tensor, Tensor]:
        # Outputs share work only if they are measured on the same rows.
        known = shared.setdefault(self.train.shape, [])
        if (work := next((w for rows, w in known if is_same(rows, self.train)), None)) is None:
            known.append((self.train, work := {}))
        of_rows = shared.setdefault(OF_ROWS, {})
        for columns, key, _ in self._terms:
            if key not in work:
                lasting = of_rows.setdefault((key, self.train.dtype, self.train.device), {})
                work[key] = x[:, columns].to(self.train), {OF_ROWS: lasting}
        (cross, variance), *others = (against(*work[key]) for _, key, against in self._terms)
        for other in others:
            cross, variance = cross + other[0], variance + other[1]
        return cross.double()[None], variance.double()[None]


def inherits(instance: object, base: type, *methods: str) -> bool:
    """Whether these methods are those of ``base``, replaced by no subclass or assignment."""
    return all(
        getattr(getattr(instance, name), "__func__", None) is getattr(base, name)
        for name in methods
    )


def active_columns(kernel: Kernel) -> Tensor | slice:
    """The columns that a kernel reads: if possible as a slice, which copies nothing."""
    if (dims := kernel.active_dims) is None:
        return slice(None)
    is_run = len(dims) and (dims.diff() == 1).all()
    return slice(int(dims[0]), int(dims[-1]) + 1) if is_run else dims


def summands(kernel: Kernel) -> list[Kernel]:
    """The kernels that this one is the sum of, or itself alone."""
    is_sum = type(kernel) is AdditiveKernel and kernel.active_dims is None
    return list(kernel.kernels) if is_sum else [kernel]


def cross_covariance(kernel: Kernel, train: Tensor) -> CrossCovariance:
    """The quickest ``CrossCovariance`` that is right for this kernel."""
    is_rbf = type(kernel) is RBFKernel and inherits(kernel, RBFKernel, "forward")
    if is_rbf and kernel.active_dims is None:
        return RBFCrossCovariance(kernel, train)
    if len(train) == 1 and all(isinstance(term, PreparedKernel) for term in summands(kernel)):
        return PreparedCrossCovariance(kernel, train)
    return CrossCovariance(kernel, train)
