"""A kernel between fixed training rows and any others, which is most of a posterior's cost."""

import math

import gpytorch
import torch
from gpytorch.kernels import Kernel, RBFKernel
from linear_operator import to_dense
from torch import Tensor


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

    def prior_variance(self, x: Tensor) -> Tensor:
        """The ``m x N`` variances."""
        return covariance(self.kernel, x.expand(len(self.train), -1, -1), diag=True)


class _RBFCrossCovariance(CrossCovariance):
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
        own_norm = -torch.eye(m).to(t)[:, None].expand(m, n, m) / 2
        norms = (weights * t * t).sum(-1, keepdim=True)
        self._left = torch.cat([weights * t, -norms / 2, own_norm], -1).flatten(0, 1)

    def __call__(self, x: Tensor) -> Tensor:
        x = x.double() - self._centre
        right = torch.cat([x, torch.ones_like(x[:, :1]), (x * x) @ self._weights], -1)
        return (self._left @ right.T).exp2_().unflatten(0, self.train.shape[:2])

    def prior_variance(self, x: Tensor) -> Tensor:
        return self._centre.new_ones(len(self.train), len(x))


def cross_covariance(kernel: Kernel, train: Tensor) -> CrossCovariance:
    """The quickest ``CrossCovariance`` that is right for this kernel."""
    is_default = type(kernel) is RBFKernel and kernel.active_dims is None
    return (_RBFCrossCovariance if is_default else CrossCovariance)(kernel, train)
