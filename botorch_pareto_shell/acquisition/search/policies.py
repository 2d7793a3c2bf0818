"""The values of the active search policies, written once over ``Beliefs``.

========  ================================================================
``p``     today's hit probabilities
``h``     the horizon: observations left after this one
``floor`` what a later observation is worth at the least
``t``     today's ``h``-th largest probability, or the floor if that is higher
========  ================================================================

Batch rollout scores a point as ``p[i] + E[sum of the h largest p after observing i]``, each
of those raised to the floor. For any ``t`` from the floor up that sum is at most
``h t + sum((p - t)+)``, which a model can bound for all points at once.
"""

import numpy as np

from ...models.hits.beliefs import Beliefs

# Scores are rounded, so that a tie is a tie whatever the order of summation.
_PRECISION = 2.0**32

#: Beliefs after each way that the pending observations may turn out, with its probability.
Futures = list[tuple[float, Beliefs]]


def _best_rows(beliefs: Beliefs, points: np.ndarray, horizon: int) -> np.ndarray:
    """The probabilities of the first ``horizon`` rows that stand at the ranked ``points``."""
    points = points[:horizon]
    rows = np.minimum(beliefs.counts[points], horizon)
    return np.repeat(beliefs.p[points], rows)[:horizon]


def expected_best(beliefs: Beliefs, point: int, horizon: int, floor: float = 0.0) -> float:
    """The expected sum of the ``horizon`` largest probabilities after observing ``point``."""
    if horizon == 0:
        return 0.0
    weights, moved, p = beliefs.outcomes(point)
    is_moved = np.zeros(len(beliefs.p), dtype=bool)
    is_moved[moved] = True
    head = beliefs.leaders(horizon + len(moved))
    still = _best_rows(beliefs, head[~is_moved[head]], horizon)
    rows = np.minimum(beliefs.counts[moved] - (moved == point), horizon)
    values = np.hstack([p[:, np.repeat(np.arange(len(rows)), rows)], np.tile(still, (len(p), 1))])
    if values.shape[1] > horizon:
        values = np.partition(np.ascontiguousarray(values), -horizon, axis=1)[:, -horizon:]
    return float(weights @ np.maximum(values, floor).sum(axis=1))


def expected_best_bounds(beliefs: Beliefs, horizon: int, floor: float = 0.0) -> np.ndarray:
    """An upper bound on ``expected_best`` for every point that has a row left."""
    if horizon == 0:
        return np.zeros(len(beliefs.p))
    best = _best_rows(beliefs, beliefs.leaders(horizon + 1), horizon + 1)
    # With no more rows than the horizon all of them count, and only the floor makes it tight.
    level = max(best[horizon - 1], floor) if len(best) > horizon else floor
    today = min(horizon, len(best) - 1) * level + np.maximum(best[:horizon] - level, 0).sum()
    return today - np.maximum(beliefs.p - level, 0) + beliefs.gain_bounds(level, horizon)


def optimal_future(beliefs: Beliefs, point: int, horizon: int) -> float:
    """The hits that the optimal policy expects in ``horizon`` observations after ``point``."""
    if horizon <= 1:
        return expected_best(beliefs, point, horizon)
    total = 0.0
    for outcome, weight in enumerate(beliefs.outcomes(point).weights):
        after = beliefs.after(point, outcome)
        values = (after.p[i] + optimal_future(after, i, horizon - 1) for i in after.ranking)
        total += weight * max(values, default=0.0)
    return total


def branch(futures: Futures, point: int, at_most: int, rng: np.random.Generator) -> Futures:
    """Extend each future by the outcomes of ``point``: all while they fit, then a sample."""
    children = [
        (weight * share, beliefs, outcome)
        for weight, beliefs in futures
        for outcome, share in enumerate(beliefs.outcomes(point).weights)
        if share > 0
    ]
    weights = np.array([weight for weight, _, _ in children])
    if len(children) > at_most:
        # One draw from each stratum, at offsets that are themselves stratified: the futures stay
        # distinct, and the share of them with a hit stays near its probability.
        offsets = (rng.permutation(at_most) + rng.random()) / at_most
        edges = weights.cumsum() / weights.sum()
        drawn = np.searchsorted(edges[:-1], (np.arange(at_most) + offsets) / at_most)
        weights = np.bincount(drawn, minlength=len(children)) / at_most
    return [
        (weight, beliefs.after(point, outcome))
        for weight, (_, beliefs, outcome) in zip(weights, children, strict=True)
        if weight > 0
    ]


def rounded(scores: np.ndarray | float) -> np.ndarray:
    """Scores at the precision at which they are compared: about ten significant digits."""
    fraction, exponent = np.frexp(scores)
    return np.ldexp(np.rint(fraction * _PRECISION) / _PRECISION, exponent)
