"""Expectation propagation under a probit link, for labels and for censored values."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from .gaussian import probit_moments

_MAX_SWEEPS, _TOLERANCE, _DAMPING = 50, 1e-3, 0.7
# A label that the others already imply has a precision near 0. This keeps its variance finite.
_LEAST_PRECISION = 1e-6


def expectation_propagation(
    K: np.ndarray, signs: np.ndarray, mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The value and the variance of the measurement that stands for each label.

    The latent values are ``N(mean, K)``, and ``signs`` are those of each plus unit noise.
    All sites are updated at once, with damping. ``tau`` and ``nu`` are their natural parameters.
    """
    tau, nu = np.zeros((2, len(K)))
    mu, variance = np.zeros(len(K)), K.diagonal()
    for _ in range(_MAX_SWEEPS):
        cavity = 1 / (1 / variance - tau)
        centre = cavity * (mu / variance - nu)
        s = np.sqrt(1 + cavity)
        ratio, shrink = probit_moments(signs * (mean + centre) / s)
        new_tau = np.maximum(shrink / (s * s - shrink * cavity), _LEAST_PRECISION)
        new_nu = new_tau * centre + signs * ratio / s * (1 + new_tau * cavity)
        tau += _DAMPING * (new_tau - tau)
        nu += _DAMPING * (new_nu - nu)
        root = np.sqrt(tau)
        L = cholesky(np.eye(len(K)) + root[:, None] * K * root, lower=True, check_finite=False)
        V = solve_triangular(L, root[:, None] * K, lower=True, check_finite=False)
        before, mu = mu, K @ nu - V.T @ (V @ nu)
        variance = K.diagonal() - (V * V).sum(0)
        if np.abs(mu - before).max() < _TOLERANCE:
            break
    return mean + nu / tau, 1 / tau
