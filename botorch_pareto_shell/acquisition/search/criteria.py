"""Policies that plan ahead, to find as many hits as possible within a budget of observations."""

import math
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import numpy as np
import torch
from botorch.models.model import Model
from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor

from ...models.hits.beliefs import Beliefs
from ...posterior.snapshot import is_same
from ...support.rows import Rows
from ...support.top_k import top_k
from ..protocol import Contenders, PoolScores, as_mask, check_pool, every_row
from .greedy import UNDERFLOW, ProbabilityOfHit, Threshold
from .matching import EqualRows
from .policies import Futures, branch, expected_best, expected_best_bounds, optimal_future, rounded

#: ``Lookahead`` refuses a search tree with more leaves than this, which take about a minute.
MAX_LEAVES = 300_000
# A model with dense updates moves this many rows beyond the horizon.
_REACH = 1024
# Such a model scores every row while rows^2 x futures stays within this.
_EXHAUSTIVE = 512**2
# Probabilities below this share of the floor are lost in the rounding of a score.
_NEGLIGIBLE = 1e-5
# Covers the rounding error of a bound.
_SLACK = 1 + 1e-13


class _Scene(NamedTuple):
    """Beliefs about the pool and about any rows appended to it."""

    model: Model
    today: Beliefs
    points: np.ndarray  # the point at which each row stands
    pending: list[int]  # the rows that ``futures`` has observed
    futures: Futures


class BatchRollout(ProbabilityOfHit):
    """Batch rollout (Jiang et al., 2017): plan as if the rest of the budget were spent at once.

    ``P(x is a hit) + E[sum of the budget - 1 largest hit probabilities after observing x]``

    With a neighbour model the best row is found exactly, by pruning. With a GP, whose updates are
    dense, it is exact up to quadrature on a pool of at most 512 rows. Past that, see ``shortlist``.

    Args:
        model: As for ``ProbabilityOfHit``.
        X_pool: The ``N x d`` unobserved candidates. A point that is in it stands for one row equal
            to it; its duplicates stay.
        budget: The observations left, this one and the pending ones included.
        threshold, observation_noise: As for ``ProbabilityOfHit``.
        X_pending: ``p x d`` rows whose labels are still out.
        unobserved: ``N`` booleans that keep only these rows of ``X_pool``, without a copy.
        shortlist: With a GP, only this many of the likeliest rows are considered (a quarter as
            many with rows pending), and an observation moves only the likeliest
            ``budget + 1024``. ``None`` lifts both limits.
        n_samples: Scores are averaged over this many ways that the pending labels may fall, or
            over all if there are no more.
        seed: Fixes those ways.
        floor: While rows are pending, each later observation counts as at least this chance of a
            hit. A real search goes on adapting, so it finds more than today's probabilities
            promise. At 0, as in the paper, a whole batch may be spent on exploring.
    """

    pool_chunk_size = 2**12

    def __init__(
        self,
        model: Model,
        X_pool: Rows,
        budget: int,
        threshold: Threshold = None,
        *,
        X_pending: Tensor | None = None,
        observation_noise: bool = False,
        unobserved: Tensor | None = None,
        shortlist: int | None = 64,
        n_samples: int = 8,
        seed: int = 0,
        floor: float = 0.0,
    ) -> None:
        super().__init__(model, threshold, observation_noise=observation_noise)
        check_pool(X_pool, "X_pool")
        if len(X_pool) == 0:
            raise ValueError("Expected X_pool with a row in it, got none.")
        if not 0 <= floor <= 1:
            raise ValueError(f"Expected a floor from 0 to 1, got {floor!r}.")
        self.floor = floor
        self.X_pool, self.seed, self.steps = X_pool, seed, _count("budget", budget)
        self.budget: float = self.steps
        self.shortlist = None if shortlist is None else _count("shortlist", shortlist)
        self.n_samples = _count("n_samples", n_samples)
        self._unobserved = as_mask(unobserved, X_pool, "unobserved").numpy(force=True)
        self.set_X_pending(X_pending)
        self._scene: _Scene | None = None
        self._placed: tuple[Tensor, list[int]] = X_pool[:0], []

    @t_batch_mode_transform(expected_q=1)
    def forward(self, X: Tensor) -> Tensor:
        """Score ``batch_shape x 1 x d`` rows, giving a ``batch_shape`` tensor with no gradient."""
        if self._horizon() == 0:
            return super().forward(X.detach())
        flat = X.detach().squeeze(-2).flatten(0, -2)
        taken, equals = set(self._pending_rows()), self._equals(flat)
        rows = np.array([self._row(equal, taken) for equal in equals], dtype=int)
        # These take no row from the pool. One that equals a spent row borrows that row's place.
        is_new = rows < 0
        rows[is_new] = [(equals[i] or [-1])[0] for i in np.flatnonzero(is_new)]
        outside = np.flatnonzero(rows < 0)
        scene = self._imagine(flat[torch.from_numpy(outside)])
        rows[outside] = len(scene.points) - len(outside) + np.arange(len(outside))
        return self._scores(scene, scene.points[rows], is_new).view(X.shape[:-2]).to(X)

    def pool_scores(self, choices: Rows, q: int) -> PoolScores:
        """Its scores and bounds for a batch of ``q`` among ``N x d`` choices."""
        if self.steps == 1 or self._n_pending + q >= self.budget:
            return super().pool_scores(choices, q)  # Nothing learned from the batch can be used.
        return PoolScores(self, choices, self._contenders)

    def _contenders(self, choices: Rows, eligible: Tensor) -> Contenders:
        candidates = eligible.nonzero().squeeze(-1)
        rows = candidates.numpy(force=True)
        if choices is not self.X_pool or not self._unobserved[rows].all():
            taken, equals = set(self._pending_rows()), self._equals(choices)
            rows = np.array([self._row(equals[i], taken) for i in rows])
        if (rows < 0).any():
            return every_row(self, choices, eligible)
        scene = self._imagine(choices[:0])
        if choices is self.X_pool and scene.pending:
            rows = self._free_twins(rows, scene.pending)
        points, today = scene.points[rows], scene.today
        if today.p[points].max() < max(UNDERFLOW, _NEGLIGIBLE * self._floor):
            return super().pool_scores(choices, 1).contenders(eligible)
        bounds = today.p[points] + self._future_bounds(scene)[points]
        # A row that is pending itself is scored as one more row equal to it.
        is_new = scene.futures[0][1].counts[points] == 0
        bounds[is_new] = np.inf
        if size := self._shortlist_size(scene):
            listed = np.sort(top_k(torch.from_numpy(today.p[points]), size).numpy())
            candidates, points = candidates[listed], points[listed]
            bounds, is_new = bounds[listed], is_new[listed]

        def score(at: Tensor) -> Tensor:
            return self._scores(scene, points[at.numpy()], is_new[at.numpy()])

        # Beliefs are kept on the host, so the search runs there.
        return Contenders(candidates, torch.from_numpy(rounded(bounds * _SLACK)), score)

    def _horizon(self) -> int:
        """How many observations after this one are planned for."""
        left = min(self.steps, self.budget - self._n_pending)
        return int(max(0, min(left - 1, len(self.X_pool))))

    def _future(self, beliefs: Beliefs, point: int) -> float:
        return expected_best(beliefs, point, self._horizon(), self._floor)

    def _future_bounds(self, scene: _Scene) -> np.ndarray:
        plan = self._horizon(), self._floor
        return sum(w * expected_best_bounds(beliefs, *plan) for w, beliefs in scene.futures)  # type: ignore[return-value]

    def _shortlist_size(self, scene: _Scene) -> int | None:
        work = np.count_nonzero(scene.today.counts) ** 2 * len(scene.futures)
        if self.shortlist is None or scene.today.prunes or work <= _EXHAUSTIVE:
            return None
        return self.shortlist if len(scene.futures) == 1 else max(1, self.shortlist // 4)

    def _scores(self, scene: _Scene, points: np.ndarray, is_new: np.ndarray) -> Tensor:
        later = [
            sum(
                weight * self._future(beliefs.recounted(point, 1) if new else beliefs, point)
                for weight, beliefs in scene.futures
            )
            for point, new in zip(points.tolist(), is_new.tolist(), strict=True)
        ]
        return torch.from_numpy(rounded(scene.today.p[points] + later))

    @property
    def _floor(self) -> float:
        """A lone row has none: its label comes back at once, and a floor there costs hits."""
        return self.floor if self._n_pending else 0.0

    @property
    def _n_pending(self) -> int:
        return 0 if self.X_pending is None else len(self.X_pending)

    @cached_property
    def _equals(self) -> EqualRows:
        return EqualRows(self.X_pool)

    def _row(self, equal: list[int], taken: set[int]) -> int:
        """The first of these rows of the pool that is unobserved and not taken, or -1."""
        return next((row for row in equal if self._unobserved[row] and row not in taken), -1)

    def _pending_rows(self) -> list[int]:
        """A distinct row of the pool for each pending point, or -1 where there is none."""
        if not self._n_pending:
            return []
        # From pick to pick, the pending points only gain one at their end.
        before, rows = self._placed
        rows = rows.copy() if is_same(before, self.X_pending[: len(rows)]) else []
        taken = set(rows)
        for equal in self._equals(self.X_pending[len(rows) :]):
            rows.append(self._row(equal, taken))
            taken.add(rows[-1])
        self._placed = self.X_pending.detach().clone(), rows.copy()
        return rows

    def _free_twins(self, rows: np.ndarray, pending: list[int]) -> np.ndarray:
        """Replace each row that stands for a pending point by an equal row that does not."""
        rows, taken = rows.copy(), set(pending)
        for at in np.flatnonzero(np.isin(rows, pending)):
            if (twin := self._row(self._equals(self.X_pool[rows[[at]]])[0], taken)) >= 0:
                rows[at] = twin
        return rows

    def _imagine(self, X_new: Tensor) -> _Scene:
        """The scene with the pending labels sampled, and with ``X_new`` as its last rows."""
        pending, N = self._pending_rows(), len(self.X_pool)
        outside = [i for i, row in enumerate(pending) if row < 0]
        for offset, i in enumerate(outside):
            pending[i] = N + offset
        appended = torch.cat([self.X_pending[outside], X_new]) if outside else X_new
        if len(appended):
            unobserved = np.pad(self._unobserved, (0, len(appended)))
            scene = self._start(torch.cat([self.X_pool[:], appended]), unobserved)
        else:
            kept = self._scene
            if kept is None or kept.model is not self.model or kept.today.is_stale():
                kept = self._start(self.X_pool, self._unobserved)
            scene = kept
            if scene.pending != pending[: len(scene.pending)]:
                scene = scene._replace(pending=[], futures=[(1.0, scene.today)])
        futures = scene.futures
        for step in range(len(scene.pending), len(pending)):
            point, rng = scene.points[pending[step]], np.random.default_rng([self.seed, step])
            if pending[step] >= N:
                futures = [(weight, beliefs.recounted(point, 1)) for weight, beliefs in futures]
            futures = branch(futures, point, self.n_samples, rng)
        scene = scene._replace(pending=pending, futures=futures)
        if not len(appended):
            self._scene = scene
        return scene

    @torch.no_grad()
    def _start(self, X: Rows, unobserved: np.ndarray) -> _Scene:
        reach = len(X) if self.shortlist is None else self.steps + _REACH
        today, points = self._hits().beliefs(X, unobserved, reach)
        if np.isnan(today.p[points]).any():
            row = int(np.isnan(today.p[points]).argmax())
            raise ValueError(f"Expected a hit probability for each row, got NaN for row {row}.")
        return _Scene(self.model, today, points, [], [(1.0, today)])


class Lookahead(BatchRollout):
    """The optimal policy for ``steps`` observations (Garnett et al., 2012), by backward induction.

    One step is greedy. Two steps are pruned as ``BatchRollout`` is, and suit a pool of any size.
    More steps search the whole tree, and are refused past ``MAX_LEAVES``: that is 387 rows for
    three steps with a classifier, and about 90 with a GP regression.

    The other arguments are as for ``BatchRollout``. Pending rows do not use up the steps, but
    no step is planned beyond ``budget``, if one is given.
    """

    def __init__(
        self,
        model: Model,
        X_pool: Rows,
        steps: int,
        threshold: Threshold = None,
        *,
        budget: int | None = None,
        X_pending: Tensor | None = None,
        observation_noise: bool = False,
        unobserved: Tensor | None = None,
        shortlist: int | None = 64,
        n_samples: int = 8,
        seed: int = 0,
    ) -> None:
        super().__init__(
            model,
            X_pool,
            _count("steps", steps),
            threshold,
            X_pending=X_pending,
            observation_noise=observation_noise,
            unobserved=unobserved,
            shortlist=shortlist,
            n_samples=n_samples,
            seed=seed,
        )
        self.budget = math.inf if budget is None else _count("budget", budget)
        if self._horizon() > 1:
            self._refuse_large_tree(2)
            today = self._imagine(X_pool[:0]).today
            for point in today.ranking[:1]:
                self._refuse_large_tree(len(today.outcomes(point).weights))

    def _future(self, beliefs: Beliefs, point: int) -> float:
        return optimal_future(beliefs, point, min(self._horizon(), int(beliefs.counts.sum()) - 1))

    def _future_bounds(self, scene: _Scene) -> np.ndarray:
        if self._horizon() == 1:
            return super()._future_bounds(scene)
        return np.full(len(scene.today.p), float(self._horizon()))

    def _shortlist_size(self, scene: _Scene) -> int | None:
        return super()._shortlist_size(scene) if self._horizon() == 1 else None

    def _refuse_large_tree(self, outcomes: int) -> None:
        leaves = rows = int(self._unobserved.sum())
        for depth in range(1, min(self.steps, rows) - 1):
            leaves *= outcomes * (rows - depth)
            if leaves > MAX_LEAVES:
                raise ValueError(
                    f"Looking {self.steps} steps ahead over {rows:,} rows takes more than "
                    f"{MAX_LEAVES:,} evaluations. Use steps=2, BatchRollout, or a smaller pool."
                )


def _count(name: str, value: object) -> int:
    if not isinstance(value, Integral) or value < 1:
        raise ValueError(f"Expected {name} to be a whole number from 1, got {value!r}.")
    return int(value)
