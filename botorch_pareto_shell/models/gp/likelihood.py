"""The marginal likelihood of our GP with its gradient in closed form, and its maximum.

GPyTorch's autograd gives the same numbers, as the tests check, at many times the cost. The
covariance of ``n`` standardised outcomes is::

    K = amplitude * Matern32(Z) + slope * Z Z^T + sum(variances * grams) + (noise + known_noise) I

with ``Z = X / lengthscales``. All parameters are logarithms, under normal priors. The length scales
are a common value times one factor for each feature, so that with few rows and many features they
stay near the common one. Outcomes that are fitted together share a part of each factor: what bears
on one property of a thing tends to bear on its others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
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
    precision: np.ndarray  # the inverse of K

    def held_out(self, y: np.ndarray) -> np.ndarray:
        """Each of ``n`` outcomes as predicted from the others under this covariance."""
        weights = self.precision.sum(0)
        return y - self.precision @ (y - weights @ y / weights.sum()) / self.precision.diagonal()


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
        known = np.zeros(1) if self.known_noise is None else self.known_noise
        # Further noise is a share of the variance that the known noise leaves.
        noise *= max(1 - known.mean(), 0.01) * (self.known_noise is None or known.any())
        slope = self.trend * explained * common**2 / self._spread

        Z = self.X / lengthscales
        squares, products = Z * Z, Z @ Z.T
        norms = squares.sum(1)
        r = np.sqrt(3 * np.maximum(norms[:, None] + norms - 2 * products, 0))
        decay = amplitude * np.exp(-r)
        matern = (1 + r) * decay
        K = matern + slope * products + (variances @ self.grams.reshape(g, n * n)).reshape(n, n)
        K.flat[:: n + 1] += MIN_NOISE + noise + known

        L, failed = dpotrf(K, lower=True)
        if failed:
            return (
                -1e12,
                np.zeros_like(theta),
                Hyperparameters(lengthscales, 1, 0, variances, 1, 0, np.eye(n)),
            )
        inverse = dpotri(L, lower=True)[0]
        inverse += inverse.T - np.diag(inverse.diagonal())
        weights = inverse.sum(0)
        y = self.y - self.expected
        mean = weights @ y / weights.sum()
        alpha = inverse @ (y - mean)
        value = -(y - mean) @ alpha / 2 - np.log(L.diagonal()).sum()

        W = (np.outer(alpha, alpha) - inverse) / 2  # d value / d K
        A = W * decay  # d K / d log lengthscale = 3 decay (z - z')^2
        bump = 6 * A.sum(0) @ squares
        columns = bump - np.einsum("ij,ij->j", Z, (6 * A + 2 * slope * W) @ Z)
        trend = slope * np.vdot(W, products)  # which the common length scale leaves as it is
        gradient = np.concatenate(
            [
                [columns.sum() + 2 * trend, np.vdot(W, matern), noise * W.trace(), trend],
                variances * (self.grams.reshape(g, n * n) @ W.ravel()),
                np.bincount(self.feature, columns),
            ]
        )
        found = Hyperparameters(
            lengthscales, amplitude, slope, variances, noise + MIN_NOISE, mean, inverse
        )
        return value, gradient, found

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


def maximise_together(outcomes: Sequence[MarginalLikelihood]) -> list[Hyperparameters]:
    """The most probable hyperparameters of outcomes with the same features, by L-BFGS.

    It starts from the prior's medians. Its variables are standard normal under the prior: a line
    for each outcome, and a last one for what they share.
    """
    centre, spread = outcomes[0].prior()
    share = _SHARED * (np.arange(len(centre)) >= 4 + len(outcomes[0].grams))
    own, common = spread * np.sqrt(1 - share), spread * np.sqrt(share)

    def evaluate(z: np.ndarray) -> list[tuple[float, np.ndarray, Hyperparameters]]:
        *lines, shared = z.reshape(-1, len(centre))
        thetas = centre + own * lines + common * shared
        return [outcome.evaluate(theta) for outcome, theta in zip(outcomes, thetas, strict=True)]

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients, _ = zip(*evaluate(z), strict=True)
        return z @ z / 2 - sum(values), z - np.append(own * gradients, common * sum(gradients))

    start, options = np.zeros((len(outcomes) + 1) * len(centre)), {"maxiter": 40, "ftol": 1e-4}
    # Threads only slow down matrices of this size.
    with _thread_pools().limit(limits=1, user_api="blas"):
        z = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
        return [found for *_, found in evaluate(z)]


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
