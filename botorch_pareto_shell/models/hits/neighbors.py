"""A nearest-neighbour classifier whose updates are sparse.

``p(x) = (strength * prior(x) + sum of w y) / (strength + sum of w)``

The sums run over the observed among the neighbours of ``x``, with ``w = rank^-decay``. Jiang et
al. (2017) fix the prior and the weights. Here they are learned from the labels so far.
"""

from typing import NamedTuple

import numpy as np
import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior
from gpytorch.distributions import MultivariateNormal
from linear_operator.operators import DiagLinearOperator
from scipy.special import ndtri, softmax
from torch import Tensor

from ...support.rows import Rows
from .beliefs import Beliefs, HitModel, Outcomes
from .graph import TIER_RANKS, NeighborGraph


class NeighborSettings(NamedTuple):
    """The hyperparameters. The authors' CiteSeer model is ``(0.05 / 1.05, 1.05, 0, False)``."""

    rate: float  # the probability of a hit where nothing is known
    strength: float  # how many observations of weight 1 the prior is worth
    decay: float  # how fast a neighbour's weight falls with its rank
    regional: bool  # whether the prior follows the labels up to three neighbours away


_SHORT_HORIZON = 10
_RATES, _STRENGTHS, _DECAYS = (
    axis.ravel()
    for axis in np.meshgrid(
        [0.005, 0.01, 0.02, 0.05, 0.1, 0.2], [0.25, 0.5, 1, 2, 4, 8], [0, 0.5, 1, 1.5]
    )
)
_LOG_PRIOR = (
    -(np.log(_RATES / 0.05) ** 2 + np.log(_STRENGTHS) ** 2 + ((_DECAYS - 0.75) / 0.5) ** 2) / 2
)


class NeighborClassifier(Model, HitModel):
    """The probability of a hit, from the labels of a row's nearest neighbours in the pool.

    Args:
        train_X: ``n x d`` observed rows.
        train_Y: ``n x 1`` labels: 1 for a hit, 0 for a miss, or between for a near miss.
        pool: The ``N x d`` candidates, or a ``NeighborGraph`` of the observed rows and the
            candidates. Making the graph is nearly all of the cost, so reuse ``model.graph``.
        settings: By default they are learned.
    """

    def __init__(
        self,
        train_X: Tensor,
        train_Y: Tensor,
        pool: Tensor | NeighborGraph,
        settings: NeighborSettings | None = None,
    ) -> None:
        super().__init__()
        y = as_labels(train_X, train_Y)
        graph = (
            pool if isinstance(pool, NeighborGraph) else NeighborGraph(torch.cat([train_X, pool]))
        )
        points = graph.locate(train_X)
        # One order, so that the sums do not depend on the order of the observations.
        order = np.lexsort([y, points])
        points, y = points[order], y[order]
        self.graph = graph
        self.settings = _learn(graph, points, y) if settings is None else settings
        rate, strength, decay, regional = self.settings
        if not (0 < rate < 1 and strength > 0):
            raise ValueError(f"Expected 0 < rate < 1 and strength > 0, got {self.settings}.")
        self._weights = TIER_RANKS**-decay

        edges = graph.reach[points]
        tiers, moved = np.divmod(edges.indices, len(graph))
        labels = np.repeat(y, np.diff(edges.indptr))
        prior: float | np.ndarray = rate
        if regional:
            near = [np.bincount(moved, w, len(graph)) for w in (labels, None)]
            hits, seen = graph.smoothed(np.stack(near, 1, dtype=float)).T
            prior = (rate + hits) / (1 + seen)
        w = self._weights[tiers]
        self._hits = strength * prior + np.bincount(moved, w * labels, len(graph))
        self._total = strength + np.bincount(moved, w, len(graph))

    @property
    def num_outputs(self) -> int:
        return 1

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def hit_probability(self, X: Rows) -> Tensor:
        points = self.graph.locate(X)
        return torch.from_numpy(self._hits[points] / self._total[points]).to(X.device)

    def probability_quantile(self, X: Rows, share: float) -> Tensor:
        """An end of Wilson's interval, taking the weights as a number of observations."""
        points, z = self.graph.locate(X), ndtri(share)
        hits, total = self._hits[points], self._total[points]
        reach = z * np.sqrt(hits * (1 - hits / total) + z * z / 4)
        return torch.from_numpy((hits + z * z / 2 + reach) / (total + z * z)).to(X[:0])

    def beliefs(self, X: Rows, unobserved: np.ndarray, reach: int) -> tuple[Beliefs, np.ndarray]:
        points = self.graph.locate(X)
        counts = np.bincount(points[unobserved], minlength=len(self.graph))
        sums = self._hits, self._total
        return _NeighborBeliefs(self.graph, *sums, self._weights, counts, self.settings), points

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> GPyTorchPosterior:
        """Independent normals with the moments of the hit probability, or with noise the label."""
        points = self.graph.locate(X.flatten(0, -2))
        p = self._hits[points] / self._total[points]
        variance = p * (1 - p) / (1 if observation_noise is True else 1 + self._total[points])
        mean, diagonal = (torch.from_numpy(a).to(X).view(X.shape[:-1]) for a in (p, variance))
        posterior = GPyTorchPosterior(MultivariateNormal(mean, DiagLinearOperator(diagonal)))
        return posterior_transform(posterior=posterior, X=X) if posterior_transform else posterior


class _NeighborBeliefs(Beliefs):
    """An imagined label enters the sums exactly. The learned prior and weights stay as they are."""

    prunes = True

    def __init__(
        self,
        graph: NeighborGraph,
        hits: np.ndarray,
        total: np.ndarray,
        weights: np.ndarray,
        counts: np.ndarray,
        settings: NeighborSettings,
    ) -> None:
        self._prior = settings.strength * settings.rate, settings.strength
        self._graph, self._hits, self._total, self._weights = graph, hits, total, weights
        self.p, self.counts = hits / total, counts

    def outcomes(self, point: int) -> Outcomes:
        tiers, moved = self._graph.moved_by(point)
        w, hits = self._weights[tiers], self._hits[moved]
        p = np.stack([hits + w, hits]) / (self._total[moved] + w)
        return Outcomes(np.array([self.p[point], 1 - self.p[point]]), moved, p)

    def learn(self, point: int, outcome: int) -> None:
        tiers, moved = self._graph.moved_by(point)
        self._hits, self._total = self._hits.copy(), self._total.copy()
        self._hits[moved] += self._weights[tiers] * (outcome == 0)
        self._total[moved] += self._weights[tiers]
        self.p = self._hits / self._total

    def gain_bounds(self, level: float, horizon: int) -> np.ndarray:
        graph, (prior_hits, prior_total) = self._graph, self._prior
        # Most of a large pool is beyond the reach of any label. Its rows are worked out as one,
        # which stands last.
        near = np.flatnonzero(
            (self._hits != prior_hits) | (self._total != prior_total) | (self.counts != 1)
        )
        if is_small := 4 * len(near) > len(graph):
            near = np.arange(len(graph))
        hits = np.append(self._hits[near], 0.0 if is_small else prior_hits)
        total = np.append(self._total[near], np.inf if is_small else prior_total)
        counts, floor = self.counts[near].astype(float), np.maximum(hits / total, level)
        after_hit, largest = np.zeros((2, len(graph)))
        for tier in np.argsort(-self._weights, kind="stable").tolist():
            w = self._weights[tier]
            # What a hit in this tier adds to each point's excess over the level.
            rises = hits + w
            rises /= total + w
            rises -= floor
            np.maximum(rises, 0, out=rises)
            rise, usual = rises[:-1], rises[-1] * (tier > 0)
            if tier:
                after_hit += graph.credit(tier, near, rise * counts, usual)
            else:
                after_hit[near] += rise * (counts - 1)
            if horizon <= _SHORT_HORIZON:
                graph.raise_to_largest(tier, near, rise * (counts > (tier == 0)), usual, largest)
            # A point that this weight does not lift, no lighter one does.
            if not rises[-1] and 2 * len(lifted := np.flatnonzero(rise > 0)) < len(near):
                near, counts = near[lifted], counts[lifted]
                hits, total, floor = (each[np.append(lifted, -1)] for each in (hits, total, floor))
        if horizon <= _SHORT_HORIZON:
            # Only so many of the lifted rows can be among the best, which the sum does not know.
            np.minimum(after_hit, horizon * largest, out=after_hit)
        # A miss lowers only the few points that are above the level.
        top = np.flatnonzero((self.p > level) & (self.counts > 0))
        tiers = graph.tiers[top]
        lowered = self._hits[top, None] / (self._total[top, None] + self._weights[tiers])
        fall = np.maximum(lowered - level, 0) - (self.p[top, None] - level)
        fall *= self.counts[top, None] - (tiers == 0)
        after_miss = np.bincount(graph.neighbors[top].ravel(), fall.ravel(), len(graph))
        return after_miss + self.p * (after_hit - after_miss)


def as_labels(train_X: Tensor, train_Y: Tensor) -> np.ndarray:
    """Check ``n x d`` rows and their ``n x 1`` labels, and return the ``n`` labels."""
    if train_X.ndim != 2 or train_Y.shape != (len(train_X), 1):
        raise ValueError(
            f"Expected features of shape n x d and labels of shape n x 1, "
            f"got {tuple(train_X.shape)} and {tuple(train_Y.shape)}."
        )
    y = train_Y[:, 0].double().numpy(force=True)
    if (wrong := ~((y >= 0) & (y <= 1))).any():
        raise ValueError(f"Expected labels from 0 to 1, got {y[wrong][0]} in row {wrong.argmax()}.")
    return y


def _learn(graph: NeighborGraph, points: np.ndarray, y: np.ndarray) -> NeighborSettings:
    """The posterior mean of the settings over a grid, for observations sorted by their point.

    Each label is predicted from those before it. Leaving one out instead would be biased: a search
    surrounds its hits with observations, so only the misses would ever be predicted by the prior.
    """
    n, T = len(y), len(TIER_RANKS)
    neighbors = graph.neighbors[points]
    earlier = neighbors < points[:, None]
    cells = (graph.tiers[points].astype(int) * n + np.arange(n)[:, None])[earlier]
    first = np.searchsorted(points, points)
    tallies = []
    for values in (y, np.ones(n)):
        at_point = np.bincount(points, values, len(graph))
        tally = np.bincount(cells, at_point[neighbors[earlier]], T * n).astype(float).reshape(T, n)
        before = values.cumsum() - values
        tally[0] = before - before[first]
        tallies.append(TIER_RANKS ** -_DECAYS[:, None] @ tally)
    p = ((_STRENGTHS * _RATES)[:, None] + tallies[0]) / (_STRENGTHS[:, None] + tallies[1])
    posterior = softmax(_LOG_PRIOR + np.log(p) @ y + np.log(1 - p) @ (1 - y))
    return NeighborSettings(
        rate=float(np.exp(posterior @ np.log(_RATES))),
        strength=float(np.exp(posterior @ np.log(_STRENGTHS))),
        decay=float(posterior @ _DECAYS),
        # Three steps through fingerprints lead to molecules that have little in common.
        regional=not graph.has_fingerprints,
    )
