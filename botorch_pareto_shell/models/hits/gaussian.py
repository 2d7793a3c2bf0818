"""Hits under a Gaussian posterior: a regression with thresholds, or a probit classifier.

A row is a hit when each of ``m`` independent outputs, plus ``blur``, lies within its bounds.
Observing row ``i`` is a rank-one update of each output:

========== =============================================================================
``s``      the standard deviation of the observation, ``sqrt(variance[i] + noise[i])``
``u``      ``covariance[i, :] / s``
``z``      the observation, standardised; for a label, its mean given the label
``shrink`` 1; for a label, the share of the observation's variance that the label removes
========== =============================================================================

Then ``mean += u z`` and ``variance -= shrink u^2``. That is exact for a regression, whose ``z`` is
integrated by quadrature. For a label it matches the first two moments of the exact update.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, lru_cache, partial, reduce

import numpy as np
import scipy
import torch
from botorch.models.model import Model
from gpytorch.likelihoods import BernoulliLikelihood
from numpy.polynomial.legendre import leggauss
from scipy.linalg import solve_triangular
from scipy.special import log_ndtr, ndtr, ndtri
from torch import Tensor

from ...objectives import Bounds, as_bounds
from ...posterior.marginals import InexactPosteriorError, Marginals, Predictor
from ...posterior.normal import normal_within
from ...posterior.snapshot import Snapshot
from ...support.rows import Rows
from ..gp.rough import bracket
from .beliefs import Beliefs, HitModel, Outcomes

Limits = list[tuple[float, float]]

_NODES, _WEIGHTS = leggauss(12)
_REACH_OF_Z = 5.5
_SOBOL_NODES = 64
# Covariances are computed for this many of the followed rows at once, and so many blocks are kept.
_BLOCK, _BLOCKS_KEPT = 64, 16
# Imagined observations in one block, and points whose covariances are kept up to date with them.
_STEPS, _LATEST = 32, 32
# The least variance that an update leaves, as a share of today's: below it lies rounding error.
_LEAST_SHARE = 1e-12
# Covers the rounding error of a bound.
_SLACK = 1 + 1e-9


def is_classifier(model: Model) -> bool:
    """Whether a model gives the probability of a hit without a threshold."""
    parts = model.modules()
    return isinstance(model, HitModel) or any(isinstance(m, BernoulliLikelihood) for m in parts)


def as_hit_model(
    model: Model, threshold: float | Tensor | Bounds | None, observation_noise: bool = False
) -> HitModel:
    """Read a classifier, or a regression with a threshold, as a model of hits."""
    name = type(model).__name__
    if is_classifier(model):
        if threshold is not None:
            raise ValueError(f"{name} is a classifier and takes no threshold, got {threshold!r}.")
        if isinstance(model, HitModel):
            return model
        return GaussianHits(model, {0: (0.0, math.inf)}, probit=True)
    if threshold is None:
        raise ValueError(f"Expected a threshold, as {name} is no classifier: f(x) >= threshold.")
    if not isinstance(threshold, Mapping):
        lows = torch.as_tensor(threshold, dtype=torch.double).flatten().tolist()
        if len(lows) != model.num_outputs:
            raise ValueError(
                f"Expected a threshold for each of the model's {model.num_outputs} outputs, or "
                f"{{output: (lower, upper)}}, got {threshold!r}."
            )
        threshold = {output: (low, None) for output, low in enumerate(lows)}
    if not (bounds := as_bounds(threshold, model.num_outputs)):
        raise ValueError("Expected a threshold on at least one output, got none.")
    return GaussianHits(model, bounds, noisy=observation_noise)


class GaussianHits(HitModel):
    """The hits of a model with a Gaussian posterior.

    Args:
        model: Its bounded outputs must be independent of each other.
        bounds: ``{output: (lower, upper)}``.
        noisy: Whether the bounds apply to a measurement, noise included, or to the latent value.
        probit: Whether only the sign of the latent value plus unit noise is ever observed.
    """

    def __init__(
        self,
        model: Model,
        bounds: dict[int, tuple[float, float]],
        noisy: bool = False,
        probit: bool = False,
    ) -> None:
        self.predictor, self.bounds = Predictor(model), bounds
        self.outputs, self.noisy, self.probit = list(bounds), noisy, probit

    def hit_probability(self, X: Rows) -> Tensor:
        return reduce(torch.mul, self._chances(X, log=False))

    def log_hit_probability(self, X: Rows) -> Tensor:
        return reduce(torch.add, self._chances(X, log=True))

    @torch.no_grad()
    def probability_bounds(self, X: Rows) -> Tensor | None:
        if (ends := bracket(self.predictor.model, X, self.noisy)) is None:
            return None
        (low, high), chances = ends, []
        for i, (lower, upper) in zip(self.outputs, self._limits(low), strict=True):
            # The mean is at most this deep inside its nearer limit. From inside the least variance
            # gives the best chance, and from outside the largest.
            depth = torch.minimum(high.mean[i] - lower, upper - low.mean[i])
            variance = torch.where(depth > 0, low.std[i], high.std[i]).square() + self.probit
            chances.append(normal_within(depth * variance.rsqrt()))
        return (reduce(torch.mul, chances) * _SLACK).nan_to_num(1.0).clamp_max(1.0)

    @torch.no_grad()
    def beliefs(self, X: Rows, unobserved: np.ndarray, reach: int) -> tuple[Beliefs, np.ndarray]:
        marginals, limits = self._marginals(X, False)
        mean, variance = marginals.mean, marginals.std.square()
        noise = torch.ones_like(mean) if self.probit else self.predictor.noise(X, marginals)
        moments = torch.stack([mean, variance, noise])[:, self.outputs].numpy(force=True)
        return GaussianBeliefs(self, X, moments, limits, unobserved, reach), np.arange(len(X))

    @torch.no_grad()
    def covariance_with(self, B: Tensor) -> Callable[[Tensor], np.ndarray]:
        """A function from ``a x d`` rows to their covariance with ``B``, ``m x a x b``."""
        covariance = torch.no_grad()(self.predictor.covariance_with(B))
        return lambda A: covariance(A)[self.outputs].numpy(force=True)

    def _chances(self, X: Rows, log: bool) -> Iterator[Tensor]:
        marginals, limits = self._marginals(X, self.noisy)
        variance = marginals.std[self.outputs].square() + self.probit
        return _within(marginals.mean[self.outputs], variance, limits, log)

    def _marginals(self, X: Rows, noisy: bool) -> tuple[Marginals, Limits]:
        """The predictions, and the bounds on the scale on which those are Gaussian."""
        marginals = self.predictor(X, observation_noise=noisy)
        if marginals.are_correlated(self.outputs, self.outputs) or not marginals.gaussian:
            raise InexactPosteriorError(
                f"Active search needs a Gaussian posterior with independent outputs, which "
                f"{type(self.predictor.model).__name__} does not give. Transform the outcome and "
                "the threshold yourself, and fit one model to each outcome."
            )
        return marginals, self._limits(marginals)

    def _limits(self, marginals: Marginals) -> Limits:
        def latent(output: int, end: float) -> float:
            warp = marginals.warps[output]
            if warp is None or math.isinf(end):
                return end
            return float(warp.to_latent(marginals.mean.new_tensor([end])))

        return [(latent(i, lo), latent(i, hi)) for i, (lo, hi) in self.bounds.items()]


class GaussianBeliefs(Beliefs):
    """Beliefs in which an observation moves the ``reach`` likeliest rows, and no others."""

    def __init__(
        self,
        hits: GaussianHits,
        X: Rows,
        moments: np.ndarray,
        limits: Limits,
        unobserved: np.ndarray,
        reach: int,
    ) -> None:
        mean, variance, noise = moments
        self._hits, self._X, self._limits = hits, X, limits
        self._mean, self._variance, self._noise = mean, variance, noise
        self._blur = noise if hits.noisy or hits.probit else np.zeros_like(noise)
        self.p = self._probability(mean, variance + self._blur)
        self.counts = unobserved.astype(int)
        followed = self._followed = self.ranking[:reach]
        self._place = np.full(len(X), -1)
        self._place[followed] = np.arange(len(followed))
        self._row = _cached_rows(hits, X, followed, self._place)
        self._snapshot = Snapshot(hits.predictor.model)
        # What has been imagined so far: the points, and for each output the rows of the Cholesky
        # factor of their covariance, their ``z`` and their ``u`` over the followed rows. That is
        # kept in blocks, which later beliefs share.
        self._seen = np.empty(0, int)
        self._factor: tuple[np.ndarray, ...] = ()
        self._z = np.empty((len(mean), 0))
        self._u: tuple[np.ndarray, ...] = (np.empty((len(mean), 0, len(followed))),)
        # The covariances of the latest points, and how many observations each has taken in.
        self._latest: dict[int, tuple[np.ndarray, int]] = {}
        self._now = mean[:, followed], variance[:, followed]

    def is_stale(self) -> bool:
        return not self._snapshot.matches(self._hits.predictor.model)

    def outcomes(self, point: int) -> Outcomes:
        points, mean, variance, u, s, _ = self._update(point)
        weights, z, shrink = self._nodes(mean[:, self._place[point]], s)
        blur = self._blur[:, points]
        left = self._floored(variance[:, None] - shrink[:, None] * u[:, None] ** 2, points)
        p = self._probability(mean[:, None] + z[..., None] * u[:, None], left + blur[:, None])
        # On average an observation leaves each probability where it is. Holding the nodes to
        # that removes most of the quadrature's error.
        is_followed = self._place[point] >= 0
        today = self.p[points] if is_followed else self._probability(mean, variance + blur)
        p += today - weights @ p
        return Outcomes(weights, points, p)

    def learn(self, point: int, outcome: int) -> None:
        _, mean, variance, u, s, shared = self._update(point)
        _, nodes, shrinks = self._nodes(mean[:, self._place[point]], s)
        # A label acts as a measurement with more noise.
        root = math.sqrt(max(shrinks[outcome % len(shrinks)], _LEAST_SHARE))
        followed, R = self._followed, len(self._followed)
        z, u, s = nodes[:, [outcome]] / root, u[:, :R] * root, s[:, None] / root
        self._factor, self._latest = (*self._factor, np.hstack([shared, s])), self._latest.copy()
        vars(self).pop("_cholesky", None)
        self._seen, self._z = np.append(self._seen, point), np.hstack([self._z, z])
        *full, last = self._u
        is_full = last.shape[1] == _STEPS
        self._u = (*full, last, u[:, None]) if is_full else (*full, np.hstack([last, u[:, None]]))
        left = self._floored((variance[:, :R] - u**2)[:, None], followed)[:, 0]
        self._now = mean[:, :R] + z * u, left
        self.p = self.p.copy()
        self.p[followed] = self._probability(self._now[0], left + self._blur[:, followed])

    def _update(self, point: int) -> tuple[np.ndarray, ...]:
        """The rows that ``point`` moves, their moments, ``u``, ``s``, and the point's past ``u``.

        A point that is not followed comes last, which is where its place of -1 points.
        """
        shared = self._past(point)
        covariance = self._covariance(point, shared).copy()
        points, (mean, variance), own = self._followed, self._now, self._place[point]
        if own < 0:
            points = np.append(points, point)
            left = self._variance[:, point] - (shared**2).sum(1)
            mean = np.c_[mean, self._mean[:, point] + (shared * self._z).sum(1)]
            variance = np.c_[variance, np.maximum(left, _LEAST_SHARE * self._variance[:, point])]
            covariance = np.c_[covariance, left]
        covariance[:, own] = variance[:, own]
        s = np.sqrt(variance[:, own] + self._noise[:, point])
        # Rounding must not make a correlation exceed one.
        largest = np.sqrt(variance)
        return points, mean, variance, (covariance / s[:, None]).clip(-largest, largest), s, shared

    def _past(self, point: int) -> np.ndarray:
        """The point's ``u`` for each of the imagined observations."""
        if (place := self._place[point]) >= 0:
            return np.hstack([u[..., place] for u in self._u])
        if ((places := self._place[self._seen]) >= 0).all():
            with_seen = self._row(point)[:, places]
        else:
            with_seen = self._hits.covariance_with(self._X[self._seen])(self._X[[point]])[:, 0]
        solve = partial(solve_triangular, lower=True, check_finite=False)
        return np.array(list(map(solve, self._cholesky, with_seen))) if len(places) else with_seen

    @cached_property
    def _cholesky(self) -> np.ndarray:
        L = np.zeros((len(self._z), len(self._seen), len(self._seen)))
        for i, row in enumerate(self._factor):
            L[:, i, : i + 1] = row
        return L

    def _covariance(self, point: int, past: np.ndarray) -> np.ndarray:
        """The point's with the followed rows. A batch asks about the same few at every pick."""
        row, done = self._latest.pop(point) if point in self._latest else (self._row(point), 0)
        for start in range(done - done % _STEPS, len(self._seen), _STEPS):
            first = max(start, done)
            u = self._u[start // _STEPS][:, first - start :]
            row = row - (past[:, None, first : start + _STEPS] @ u)[:, 0]
        self._latest[point] = row, len(self._seen)
        if len(self._latest) > _LATEST:
            del self._latest[next(iter(self._latest))]
        return row

    def _nodes(self, mean: np.ndarray, s: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """``K`` weights, the ``m x K`` values of ``z``, and ``shrink``: one, or one for each."""
        if len(mean) > 1:
            return np.full(_SOBOL_NODES, 1 / _SOBOL_NODES), _normal_points(len(mean)), np.ones(1)
        if self._hits.probit:
            sign = np.array([1.0, -1.0])
            ratio, shrink = probit_moments(sign * mean / s)
            return ndtr(sign * mean / s), (sign * ratio)[None], shrink
        # The integrand is steepest where the row itself becomes a hit, so the rule is split there.
        ends = (np.array(self._limits[0]) - mean) / s
        cuts = np.unique([-_REACH_OF_Z, 0.0, _REACH_OF_Z, *ends[np.abs(ends) < _REACH_OF_Z]])
        z = cuts[:-1, None] + np.diff(cuts)[:, None] * (_NODES + 1) / 2
        weights = _WEIGHTS * np.exp(-z * z / 2)
        masses = np.diff(np.r_[0.0, ndtr(cuts[1:-1]), 1.0])
        return (weights * (masses / weights.sum(1))[:, None]).ravel(), z.reshape(1, -1), np.ones(1)

    def _floored(self, variance: np.ndarray, points: np.ndarray) -> np.ndarray:
        return np.maximum(variance, _LEAST_SHARE * self._variance[:, None, points])

    def _probability(self, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        chances = _within(torch.from_numpy(mean), torch.from_numpy(variance), self._limits)
        return reduce(torch.mul, chances).numpy()


def probit_moments(margin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of a standard normal given that it exceeds ``-margin``, and the variance lost."""
    ratio = np.exp(-margin * margin / 2 - log_ndtr(margin)) / math.sqrt(2 * math.pi)
    return ratio, ratio * (ratio + margin)


def _within(mean: Tensor, variance: Tensor, limits: Limits, log: bool = False) -> Iterator[Tensor]:
    """The probability that each normal, along the first axis, is within its limits."""
    for mu, rate, (low, high) in zip(mean, variance.rsqrt(), limits, strict=True):
        if math.isinf(high):
            yield normal_within((mu - low) * rate, log=log)
        elif math.isinf(low):
            yield normal_within((high - mu) * rate, log=log)
        else:
            yield normal_within((mu - low) * rate, (high - mu) * rate, log=log)


@cache
def _normal_points(m: int) -> np.ndarray:
    return ndtri(scipy.stats.qmc.Sobol(m, seed=0).random(_SOBOL_NODES)).T


def _cached_rows(
    hits: GaussianHits, X: Rows, followed: np.ndarray, place: np.ndarray
) -> Callable[[int], np.ndarray]:
    """A function from a point to its ``m x R`` covariances with the followed rows."""
    if len(followed) == 0:
        return lambda point: np.empty((len(hits.outputs), 0))
    covariance, others = hits.covariance_with(X[followed]), np.flatnonzero(place < 0)

    @lru_cache(_BLOCKS_KEPT)
    def block(is_followed: bool, start: int) -> np.ndarray:
        return covariance(X[(followed if is_followed else others)[start : start + _BLOCK]])

    def row(point: int) -> np.ndarray:
        is_followed = bool(place[point] >= 0)
        at = int(place[point] if is_followed else np.searchsorted(others, point))
        return block(is_followed, at - at % _BLOCK)[:, at % _BLOCK]

    return row
