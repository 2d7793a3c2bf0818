"""The marginal likelihood of our GP with its gradient in closed form, and its maximum.

GPyTorch's autograd gives the same numbers, as a test checks, at many times the cost. The
covariance of ``n`` standardised outcomes is::

    K = amplitude * Matern32(Z) + slope * Z Z^T + sum(variances * grams) + (noise + known_noise) I

with ``Z = X / lengthscales``. All parameters are logarithms, under normal priors. The length scales
are a common value times one factor for each feature, so that with few rows and many features they
stay near the common one. Outcomes that are fitted together share a part of each factor: what bears
on one property of a thing tends to bear on its others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dsymv, dsyr, dtrmm
from scipy.linalg.lapack import dpotrf, dpotri
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

MIN_NOISE = 1e-6

# (median, standard deviation of the logarithm)
_LENGTHSCALE_PRIOR = (1.5, 1.0)  # in units of the typical distance between two rows
_AMPLITUDE_PRIOR = (0.7, 1.2)
_VARIANCE_PRIOR = (0.2, 1.5)
_NOISE_PRIOR = (0.02, 1.5)
FACTOR_SPREAD = 0.7
# The share of a factor's prior variance that is common to the outcomes.
_SHARED = 0.6


class Hyperparameters(NamedTuple):
    lengthscales: np.ndarray  # one for each column
    amplitude: float
    slope: float
    variances: np.ndarray  # one for each Gram matrix
    noise: float
    mean: float
    precision: np.ndarray  # the lower triangle of the inverse of K

    def held_out(self, y: np.ndarray) -> np.ndarray:
        """Each of ``n`` outcomes as predicted from the others under this covariance."""
        return y - _residual_weights(self.precision, y)[1] / self.precision.diagonal()


@dataclass(frozen=True)
class MarginalLikelihood:
    X: np.ndarray  # n x d
    feature: np.ndarray  # d: the feature that each column encodes, numbered from 0
    grams: np.ndarray  # g x n x n: kernels with no parameter but their variance
    y: np.ndarray  # n
    known_noise: np.ndarray | None = None  # n; if all are 0, no further noise is fitted
    trend: bool = False  # whether there is a slope
    factor_spread: np.ndarray | float = FACTOR_SPREAD  # of the prior, for each feature
    expected: np.ndarray | float = 0.0  # n: what is added to the constant mean

    def maximise(self) -> Hyperparameters:
        """The most probable hyperparameters."""
        return maximise_together([self])[0]

    def evaluate(self, theta: np.ndarray) -> tuple[float, np.ndarray, Hyperparameters]:
        """The log likelihood at its best constant mean, its gradient, and what ``theta`` means.

        ``theta`` holds the logarithms of the common length scale, the amplitude, the noise, the
        variance that the trend explains, the Gram matrices' variances and the features' factors.
        """
        n, g = len(self.y), len(self.grams)
        values = np.exp(theta.clip(-30, 15))
        common, amplitude, noise, explained = values[:4]
        variances, lengthscales = values[4 : 4 + g], common * values[4 + g :][self.feature]
        known, room = self._noise
        noise *= room
        slope = self.trend * explained * common**2 / self._spread

        # The terms of K are written over those of the last call, with one pass for each operation.
        Z, terms = self.X / lengthscales, self._terms
        matern, products = terms[:2].reshape(2, n, n)
        norms = 3 * np.matmul(Z, Z.T, out=products).diagonal()
        r = -6 * products
        r += norms
        r += norms[:, None]
        np.sqrt(np.abs(r, out=r), out=r)
        decay = np.exp(-r)
        np.multiply(r + 1, decay, out=matern)
        factors = np.concatenate([[amplitude, slope], variances])
        K = factors @ terms
        K[:: n + 1] += known + noise

        L, failed = dpotrf(K.reshape(n, n).T, lower=True, overwrite_a=True)
        if failed:
            return (
                -1e12,
                np.zeros_like(theta),
                Hyperparameters(lengthscales, 1, 0, variances, 1, 0, np.eye(n)),
            )
        value, y = -np.log(L.diagonal()).sum(), self.y - self.expected
        inverse = dpotri(L, lower=True, overwrite_c=True)[0]
        mean, alpha = _residual_weights(inverse, y)
        value -= (y - mean) @ alpha / 2

        # d value / d K = (alpha alpha^T - inverse) / 2 = -(W + W^T) / 2, with W one triangle. So
        # its sum of products with a symmetric matrix is that of -W.
        W = dsyr(-1.0, alpha, lower=True, a=inverse).T
        flat = W.reshape(-1)
        flat[:: n + 1] /= 2
        by_term = -factors * (terms @ flat)
        # d K / d log lengthscale = 3 amplitude decay (z - z')^2 - 2 slope z z'
        A = np.multiply(decay, 6 * amplitude * W, out=decay)
        sums = A.sum(0) + A.sum(1)
        A += 2 * slope * W
        A.reshape(-1)[:: n + 1] -= sums / 2
        columns = np.einsum("ij,ji->j", Z, dtrmm(1.0, A.T, Z.T, side=1, lower=True))  # A @ Z
        bump, trend = by_term[:2]  # The common length scale leaves the trend as it is.
        gradient = np.concatenate(
            [
                [columns.sum() + 2 * trend, bump, -noise * W.trace(), trend],
                by_term[2:],
                np.bincount(self.feature, columns),
            ]
        )
        found = Hyperparameters(
            lengthscales, amplitude, slope, variances, noise + MIN_NOISE, mean, inverse
        )
        return value, gradient, found

    @cached_property
    def _terms(self) -> np.ndarray:
        """A line for the Matern kernel, the products and each Gram matrix."""
        size = len(self.y) ** 2
        return np.concatenate([np.empty((2, size)), self.grams.reshape(-1, size)])

    @cached_property
    def _noise(self) -> tuple[np.ndarray | float, float]:
        """The least noise, and the variance that the known noise leaves for further noise."""
        if (known := self.known_noise) is None:
            return MIN_NOISE, 1.0
        return MIN_NOISE + known, max(1 - known.mean(), 0.01) * known.any()

    @cached_property
    def _spread(self) -> float:
        return self.X.var(0).sum() or 1.0

    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The means and the standard deviations of ``theta``."""
        distance, factors = np.sqrt(2 * self._spread), self.feature.max(initial=-1) + 1
        medians, spreads = np.transpose(
            [
                (_LENGTHSCALE_PRIOR[0] * distance, _LENGTHSCALE_PRIOR[1]),
                _AMPLITUDE_PRIOR,
                _NOISE_PRIOR,
                *[_VARIANCE_PRIOR] * (1 + len(self.grams)),
                *[(1.0, spread) for spread in np.broadcast_to(self.factor_spread, factors)],
            ]
        )
        return np.log(medians), spreads


def _residual_weights(precision: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """The best constant mean, and ``K^-1 (y - mean)``, from the lower triangle of ``K^-1``."""
    weights = dsymv(1.0, precision, np.ones(len(y)), lower=True)
    mean = weights @ y / weights.sum()
    return mean, dsymv(1.0, precision, y - mean, lower=True)


def maximise_together(outcomes: Sequence[MarginalLikelihood]) -> list[Hyperparameters]:
    """The most probable hyperparameters of outcomes with the same features, by L-BFGS.

    It starts from the prior's medians. Its variables are standard normal under the prior: a line
    for each outcome, and a last one for what they share.
    """
    centre, spread = outcomes[0].prior()
    share = _SHARED * (np.arange(len(centre)) >= 4 + len(outcomes[0].grams))
    own, common = spread * np.sqrt(1 - share), spread * np.sqrt(share)

    @lru_cache(maxsize=1)  # The point that is returned is mostly the last one tried.
    def evaluate(point: bytes) -> list[tuple[float, np.ndarray, Hyperparameters]]:
        z = np.frombuffer(point).reshape(-1, len(centre))
        thetas = centre + own * z[:-1] + common * z[-1]
        return [outcome.evaluate(theta) for outcome, theta in zip(outcomes, thetas, strict=True)]

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients, _ = zip(*evaluate(z.tobytes()), strict=True)
        return z @ z / 2 - sum(values), z - np.append(own * gradients, common * sum(gradients))

    start, options = np.zeros((len(outcomes) + 1) * len(centre)), {"maxiter": 40, "ftol": 1e-4}
    # Threads only slow down matrices of this size.
    with _thread_pools().limit(limits=1, user_api="blas"):
        z = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
        return [found for *_, found in evaluate(z.tobytes())]


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
