"""Looking ahead when rows differ in cost, or a group's later hits are worth less than its first.

Rollout's ``h`` likeliest rows become the most that the money left can buy: a knapsack, of which the
last row counts in part. Pruning needs rows that are all worth the same, so a shortlist stands in.
"""

from typing import Any

import numpy as np
import torch
from botorch.models.model import Model
from torch import Tensor

from ...models.hits.beliefs import Beliefs
from ...support.rows import Rows
from ...support.top_k import top_k
from ..protocol import PoolScores, every_row
from ..terms import Terms, gain
from .criteria import BatchRollout
from .policies import rounded

# So many rows are kept beyond those that the money would buy today, to replace any that fall.
_RESERVE = 256


class WeighedRollout(BatchRollout):
    """``gain * P(x is a hit) + E[the most gain that the rest of the money buys after seeing x]``.

    That holds for a batch chosen from ``X_pool`` on ``Terms``. Called on its own it is rollout.

    Args:
        model, X_pool, budget: As for ``BatchRollout``, like the other options. The ``floor`` is for
            a row at the usual price of the best ones.
        steps: Plans only for what so many rows cost, as ``Lookahead`` does.
    """

    def __init__(
        self, model: Model, X_pool: Rows, budget: int | None, steps: int = 0, **options: Any
    ) -> None:
        super().__init__(model, X_pool, steps or budget or 0, **options)
        self.budget, self.depth = budget or np.inf, steps

    def pool_scores(self, choices: Rows, q: int) -> PoolScores:
        """Its scores for a batch of ``q`` among ``N x d`` choices."""
        return _Planned(self, choices, q)


class _Planned(PoolScores):
    acq: WeighedRollout

    def __init__(self, acq: WeighedRollout, choices: Rows, q: int) -> None:
        super().__init__(acq, choices, lambda X, eligible: every_row(acq, X, eligible))
        self._q = q
        self._open = acq._unobserved.copy()
        self._open[[row for row in acq._pending_rows() if row >= 0]] = False
        self._greedy: PoolScores | None = None

    def weighed(self, eligible: Tensor, terms: Terms, picks: list[int]) -> tuple[Tensor, Tensor]:
        if self._greedy is not None:
            return self._greedy.weighed(eligible, terms, picks)
        acq, rows = self.acq, eligible.nonzero().squeeze(-1).cpu()
        scene, left = acq._imagine(self.choices[:0]), terms.left(picks)
        p, prices = scene.today.p[scene.points], terms.prices.numpy(force=True)
        ratios = torch.from_numpy(p) * terms.weights(picks).cpu()
        best = rows[top_k(ratios[rows], max(self._q, acq.shortlist or len(rows)))].numpy()
        if not picks and prices[best[: self._q]].sum() * (1 + 1e-9) >= left:
            # Nothing learned from the batch can be used.
            self._greedy = super(BatchRollout, acq).pool_scores(self.choices, self._q)
            return self._greedy.weighed(eligible, terms, picks)
        usual = float(np.median(prices[best]))
        if acq.shortlist is not None:
            best = best[: acq.shortlist if len(scene.futures) == 1 else acq.shortlist // 4 or 1]
        if acq.depth:
            left = min(left, prices[best].max() + (acq.depth - 1) * usual)
        is_open = self._open & terms.affordable(picks).numpy(force=True)
        is_open[picks] = False
        finds = terms.finds(picks).numpy(force=True)
        groups = None if terms.groups is None else terms.groups.numpy(force=True)
        market = _Market(scene.points, is_open, prices, finds, groups, acq._floor / usual)
        later = sum(w * market.futures(beliefs, best, left) for w, beliefs in scene.futures)
        scores = torch.from_numpy(rounded(p[best] * gain(finds[best]) + later))
        at = top_k(scores, 1)
        return torch.from_numpy(best)[at], scores[at]

    def add_pending(self, row: int) -> None:
        if self._greedy is None:
            super().add_pending(row)


class _Market:
    """The rows that could be bought later. Money brings at least ``floor`` for each unit."""

    def __init__(
        self,
        points: np.ndarray,
        is_open: np.ndarray,
        prices: np.ndarray,
        finds: np.ndarray,
        groups: np.ndarray | None,
        floor: float,
    ) -> None:
        self.points, self.prices, self.finds, self.groups = points, prices, finds, groups
        self.rows, self.floor = np.flatnonzero(is_open), floor

    def futures(self, beliefs: Beliefs, firsts: np.ndarray, money: float) -> np.ndarray:
        """For each first row, the gain expected of what is left of the money after it."""
        rows, points, prices = self.rows, self.points[self.rows], self.prices[self.rows]
        ratios = self._gains(beliefs.p[points][None], rows, self.finds[rows])[0] / prices
        ranked = np.argsort(-ratios, kind="stable")
        is_leading = np.zeros(len(rows), bool)
        is_leading[ranked[: np.searchsorted(prices[ranked].cumsum(), money) + _RESERVE]] = True
        futures = []
        for first in firsts.tolist():
            weights, moved, after = beliefs.outcomes(self.points[first])
            place = np.full(len(beliefs.p), -1)
            place[moved] = np.arange(len(moved))
            place = place[points]
            kept = np.flatnonzero((is_leading | (place >= 0)) & (rows != first))
            p = np.where(place[kept] >= 0, after[:, place[kept]], beliefs.p[points[kept]])
            finds = self.finds[rows[kept]]
            if self.groups is not None:
                is_akin = self.groups[rows[kept]] == self.groups[first]
                finds = finds + is_akin * beliefs.p[self.points[first]]
            gains, rest = self._gains(p, rows[kept], finds), max(0.0, money - self.prices[first])
            futures.append(weights @ knapsack(gains, prices[kept], rest, self.floor))
        return np.array(futures)

    def _gains(self, p: np.ndarray, rows: np.ndarray, finds: np.ndarray) -> np.ndarray:
        """``K x R`` chances as gains. A row comes after those of its group that are better buys."""
        if self.groups is None or len(rows) == 0:
            return p
        groups = np.broadcast_to(self.groups[rows], p.shape)
        order = np.lexsort([-p / self.prices[rows], groups])
        ranked, keys = np.take_along_axis(p, order, 1), groups[0, order[0]]
        before = ranked.cumsum(1) - ranked
        earlier = np.empty_like(p)
        np.put_along_axis(earlier, order, before - before[:, np.searchsorted(keys, keys)], 1)
        return p * gain(finds + earlier)


def knapsack(gains: np.ndarray, prices: np.ndarray, money: float, floor: float = 0.0) -> np.ndarray:
    """The most that the money buys of ``R`` divisible rows, for each of ``K x R`` gains."""
    ratios = gains / prices
    order = np.argsort(-ratios, axis=1)
    spent = np.diff(prices[order].cumsum(1).clip(max=money), axis=1, prepend=0.0)
    return np.asarray((spent * np.take_along_axis(ratios, order, 1).clip(floor)).sum(1))
