"""The marginal likelihood of our GP with its gradient in closed form, and its maximum.

GPyTorch's autograd gives the same numbers, as the tests check, at many times the cost. The
covariance of ``n`` standardised outcomes is::

    K = amplitude * Matern32(X / lengthscales) + sum(variances * grams) + noise * I + known_noise

All parameters are logarithms, under normal priors. The length scales are a common value times one
factor for each feature, so that with few rows and many features they stay near the common one.
"""

from dataclasses import dataclass
from functools import cache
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
_FACTOR_SPREAD = 0.7


class Hyperparameters(NamedTuple):
    lengthscales: np.ndarray  # one for each column
    amplitude: float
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
    known_noise: np.ndarray | None = None  # n

    def maximise(self) -> Hyperparameters:
        """The most probable hyperparameters, by L-BFGS from the prior's medians."""
        centre, spread = self._prior()

        def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient, _ = self.evaluate(centre + spread * z)
            return z @ z / 2 - value, z - spread * gradient

        # Threads only slow down matrices of this size.
        with _thread_pools().limit(limits=1, user_api="blas"):
            z = minimize(
                loss,
                np.zeros_like(centre),
                jac=True,
                method="L-BFGS-B",
                options={"maxiter": 40, "ftol": 1e-4},
            ).x
            return self.evaluate(centre + spread * z)[2]

    def evaluate(self, theta: np.ndarray) -> tuple[float, np.ndarray, Hyperparameters]:
        """The log likelihood at its best constant mean, its gradient, and what ``theta`` means.

        ``theta`` holds the logarithms of the common length scale, the amplitude, the noise, the
        Gram matrices' variances and the features' factors, in that order.
        """
        n, g = len(self.y), len(self.grams)
        values = np.exp(theta.clip(-30, 15))
        common, amplitude, noise = values[:3]
        variances, lengthscales = values[3 : 3 + g], common * values[3 + g :][self.feature]
        noise *= self.known_noise is None

        Z = self.X / lengthscales
        squares = Z * Z
        norms = squares.sum(1)
        r = np.sqrt(3 * np.maximum(norms[:, None] + norms - 2 * Z @ Z.T, 0))
        decay = amplitude * np.exp(-r)
        matern = (1 + r) * decay
        K = matern + (variances @ self.grams.reshape(g, n * n)).reshape(n, n)
        K.flat[:: n + 1] += MIN_NOISE + (noise if self.known_noise is None else self.known_noise)

        L, failed = dpotrf(K, lower=True)
        if failed:
            return (
                -1e12,
                np.zeros_like(theta),
                Hyperparameters(lengthscales, 1, variances, 1, 0, np.eye(n)),
            )
        inverse = dpotri(L, lower=True)[0]
        inverse += inverse.T - np.diag(inverse.diagonal())
        weights = inverse.sum(0)
        mean = weights @ self.y / weights.sum()
        alpha = inverse @ (self.y - mean)
        value = -(self.y - mean) @ alpha / 2 - np.log(L.diagonal()).sum()

        W = (np.outer(alpha, alpha) - inverse) / 2  # d value / d K
        A = W * decay  # d K / d log lengthscale = 3 decay (z - z')^2
        columns = 6 * (A.sum(0) @ squares - np.einsum("ij,ij->j", Z, A @ Z))
        gradient = np.concatenate(
            [
                [columns.sum(), np.vdot(W, matern), noise * W.trace()],
                variances * (self.grams.reshape(g, n * n) @ W.ravel()),
                np.bincount(self.feature, columns),
            ]
        )
        found = Hyperparameters(
            lengthscales, amplitude, variances, noise + MIN_NOISE, mean, inverse
        )
        return value, gradient, found

    def _prior(self) -> tuple[np.ndarray, np.ndarray]:
        distance = np.sqrt(2 * self.X.var(0).sum()) or 1.0
        medians, spreads = np.transpose(
            [
                (_LENGTHSCALE_PRIOR[0] * distance, _LENGTHSCALE_PRIOR[1]),
                _AMPLITUDE_PRIOR,
                _NOISE_PRIOR,
                *[_VARIANCE_PRIOR] * len(self.grams),
                *[(1.0, _FACTOR_SPREAD)] * (self.feature.max(initial=-1) + 1),
            ]
        )
        return np.log(medians), spreads


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
