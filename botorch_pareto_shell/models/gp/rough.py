"""Bounds on a GP's predictions for a whole pool, at a fraction of the cost of the predictions.

``mean(x) = constant + sum of alpha[i] k(train[i], x)``. The kernel's linear parts collapse into one
vector of weights. The others are summed in single precision, with a bound on the rounding error.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from botorch.models.model import Model
from gpytorch.kernels import Kernel
from gpytorch.means import ConstantMean
from torch import Tensor

from ...posterior.cross_covariance import active_columns, summands
from ...posterior.exact_gp import ExactPosterior
from ...posterior.known import KnownOutcomes
from ...posterior.marginals import Marginals, Predictor
from ...support.rows import FixedRows, Rows
from .kernel import MaternTrendKernel
from .similarities import weighted_fingerprint_terms
from .tanimoto import FingerprintKernel

# Bounds pay from so many entries of k(train, x). So many are handled at a time.
_FEWEST, _BLOCK = 2**20, 2**16
_ROUNDING = float(np.finfo(np.float32).eps) / 2
# Roundings in one entry of the kernel, besides those of its inner product.
_STEPS = 16
_LN2 = math.log(2)


class _Sums(NamedTuple):
    """For each of ``N`` rows."""

    value: np.ndarray  # sum of alpha[i] k(train[i], x)
    error: np.ndarray  # the most by which that is off
    variance: np.ndarray  # k(x, x)


def bracket(model: Model, X: Rows, noisy: bool) -> tuple[Marginals, Marginals] | None:
    """Means and deviations of ``N x d`` rows that are never too large, and ones never too small.

    ``None`` for a model that is not one of our GPs, and where the predictions are quick enough.
    """
    if isinstance(model, KnownOutcomes):
        inner = bracket(model.model, model.features(X), noisy)
        return inner and (model.marginals(inner[0], X), model.marginals(inner[1], X))
    gps = Predictor(model).exact()
    if gps is None or X.device.type != "cpu" or not all(_suits(gp, X) for gp in gps.parts):
        return None
    means, errors, variances = torch.from_numpy(np.stack([_latent(gp, X) for gp in gps.parts], 1))
    noise = gps.noise().expand_as(means) * noisy
    low, high = (
        Marginals(gps.shift + gps.scale * mean, gps.scale * variance.sqrt(), gps.warps)
        for mean, variance in ((means - errors, noise), (means + errors, noise + variances))
    )
    return low, high


def _suits(gp: ExactPosterior, X: Rows) -> bool:
    model, train = gp.model, gp.model.train_inputs[0]
    kinds = (
        (MaternTrendKernel, FingerprintKernel) if isinstance(X, FixedRows) else (MaternTrendKernel,)
    )
    return (
        model.num_outputs == 1
        and train.dtype == X[:0].dtype == torch.double
        and train.shape[-1] == X.shape[-1]
        and len(train) * len(X) >= _FEWEST
        and getattr(model, "input_transform", None) is None
        and type(model.mean_module) is ConstantMean
        and all(type(term) in kinds for term in summands(model.covar_module))
    )


def _latent(gp: ExactPosterior, X: Rows) -> _Sums:
    model, alpha = gp.model, gp.precision()[1][0].numpy()
    terms = [_sums(term, model.train_inputs[0], alpha, X) for term in summands(model.covar_module)]
    value, error, variance = np.sum(terms, 0)
    return _Sums(value + model.mean_module.constant.item(), error, variance)


def _sums(kernel: Kernel, train: Tensor, alpha: np.ndarray, X: Rows) -> _Sums:
    if isinstance(kernel, MaternTrendKernel):
        return _matern_sums(kernel, train, alpha, X)
    assert isinstance(kernel, FingerprintKernel)
    assert isinstance(X, FixedRows)
    values, variances = weighted_fingerprint_terms(kernel.terms, train, alpha, X)
    weights = kernel.variances.numpy()
    variance = weights @ variances
    error = (len(alpha) + _STEPS * len(weights)) * _ROUNDING * np.abs(alpha).sum() * weights.sum()
    return _Sums(weights @ values, np.full(len(X), error), variance)


def _matern_sums(kernel: MaternTrendKernel, train: Tensor, alpha: np.ndarray, X: Rows) -> _Sums:
    """For ``amplitude (1 + r) exp(-r) + slope a . b``, with ``r = |a - b|``.

    ``r^2 = [a, |a|^2, 1] . [-2 b, 1, |b|^2]`` is off by at most ``2 (|a|^2 + |b|^2)`` roundings for
    each of its terms, and ``(1 + r) exp(-r)`` moves by at most half as much as ``r^2``.
    """
    columns = active_columns(kernel)
    centre, rates = kernel.centre.numpy(), kernel.rates.numpy()
    amplitude, slope = float(kernel.amplitude), float(kernel.slope_variance) / 3
    a = (train[:, columns].numpy(force=True) - centre) * rates
    (n, d), train_norms = a.shape, (a * a).sum(1)
    # In base 2, where the exponential is quicker: u = -r / log 2.
    left = (np.c_[-2 * a, train_norms, np.ones(n)].T / _LN2**2).astype(np.float32, order="C")
    weights, slopes = (amplitude * alpha).astype(np.float32), slope * alpha @ a
    plain = X.columns(columns) if isinstance(X, FixedRows) else X
    size = max(256, _BLOCK // max(n, d))
    values, norms = np.empty((2, len(X)))
    right = np.ones((size, d + 2), np.float32)
    for start in range(0, len(X), size):
        at = slice(start, start + size)
        b = (plain[at][:, columns] if plain is X else plain[at]).numpy(force=True) - centre
        b *= rates
        norms[at] = np.einsum("ij,ij->i", b, b)
        right[: len(b), :d], right[: len(b), -1] = b, norms[at]
        u = right[: len(b)] @ left
        np.negative(np.sqrt(np.abs(u, out=u), out=u), out=u)
        decay = np.exp2(u)
        u *= decay
        values[at] = decay @ weights - _LN2 * (u @ weights) + b @ slopes
    sizes = amplitude * np.abs(alpha)
    roundings = (d + _STEPS) * (sizes @ train_norms + sizes.sum() * norms) + (
        n + _STEPS
    ) * sizes.sum()
    return _Sums(values, _ROUNDING * roundings, amplitude + slope * norms)
