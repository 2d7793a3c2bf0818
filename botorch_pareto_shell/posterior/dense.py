"""A Gaussian posterior that is sampled without GPyTorch's operators, which cost most of a call."""

from functools import cached_property

import torch
from botorch.posteriors import GPyTorchPosterior
from gpytorch.distributions import MultitaskMultivariateNormal
from linear_operator.operators import BlockDiagLinearOperator, DenseLinearOperator
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor


class DensePosterior(GPyTorchPosterior):
    """Independent outputs, from ``... x m x q`` means and ``... x m x q x q`` covariances."""

    _is_mt = True

    def __init__(self, mean: Tensor, covariance: Tensor) -> None:
        self._mean, self._covariance = mean, covariance

    @cached_property
    def distribution(self) -> MultitaskMultivariateNormal:
        outputs = BlockDiagLinearOperator(DenseLinearOperator(self._covariance))
        return MultitaskMultivariateNormal(self._mean.mT, outputs, interleaved=False)

    @property
    def base_sample_shape(self) -> torch.Size:
        return self._mean.mT.shape

    @property
    def device(self) -> torch.device:
        return self._mean.device

    @property
    def dtype(self) -> torch.dtype:
        return self._mean.dtype

    def rsample_from_base_samples(self, sample_shape: torch.Size, base_samples: Tensor) -> Tensor:
        """``mean + L z``, for each output's Cholesky factor ``L``."""
        K, shape = self._covariance, self.base_sample_shape
        root = K.clamp_min(0).sqrt() if K.shape[-1] == 1 else psd_safe_cholesky(K)
        z = base_samples.reshape(-1, *shape).movedim(0, -1).transpose(-3, -2)
        samples = (self._mean.unsqueeze(-1) + root @ z).transpose(-3, -2).movedim(-1, 0)
        return samples.contiguous().view(*sample_shape, *shape)
