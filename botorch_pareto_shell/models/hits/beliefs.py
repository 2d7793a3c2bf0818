"""What active search asks of a model: how one observation moves the other rows' chances."""

import hashlib
import sys
from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from ...support.rows import Rows, blocks

# So many more points are ranked than are asked for, as the next question may go a little further.
_SPARE = 512


class Outcomes(NamedTuple):
    """The ``K`` things that observing a point may reveal, and the ``R`` points that they move."""

    weights: np.ndarray  # K probabilities
    points: np.ndarray  # R distinct points, the observed one among them
    p: np.ndarray  # K x R: their hit probabilities after each outcome


class Beliefs(ABC):
    """The hit probabilities of ``N`` points. An instance never changes.

    Attributes:
        p: The ``N`` probabilities.
        counts: How many unobserved rows stand at each point. Equal rows may share one.
        prunes: Whether ``gain_bounds`` is tight enough to search a large pool exactly.
    """

    p: np.ndarray
    counts: np.ndarray
    prunes = False
    _leaders, _n_leaders = np.empty(0, int), 0

    @abstractmethod
    def outcomes(self, point: int) -> Outcomes:
        """What observing ``point`` may reveal."""

    @abstractmethod
    def learn(self, point: int, outcome: int) -> None:
        """Take in one of the ``outcomes`` of ``point``. Called on a shallow copy, by ``after``."""

    def gain_bounds(self, level: float, horizon: int) -> np.ndarray:
        """For each point, a bound on what observing it adds to the best ``horizon`` rows.

        After observing point ``i``, those rows must be expected to sum to at most
        ``horizon * level + sum((p - level)+) + bound[i]``, the sum being over today's rows without
        the observed one. Infinity is always valid.
        """
        return np.full(len(self.p), np.inf)

    def is_stale(self) -> bool:
        """Whether the model has changed since these beliefs were read from it."""
        return False

    def after(self, point: int, outcome: int) -> Self:
        """The beliefs once a row at ``point`` has been observed with this outcome."""
        beliefs = self.recounted(point, -1)
        beliefs.learn(point, outcome)
        return beliefs

    def recounted(self, point: int, change: int) -> Self:
        """The same probabilities, with more or fewer rows at ``point``."""
        beliefs = copy(self)
        vars(beliefs).pop("ranking", None)
        beliefs._n_leaders = 0
        beliefs.counts = self.counts.copy()
        beliefs.counts[point] += change
        return beliefs

    @cached_property
    def ranking(self) -> np.ndarray:
        """The points that have rows left, likeliest first."""
        live = np.flatnonzero(self.counts > 0)
        return live[np.argsort(-self.p[live])]

    def leaders(self, k: int) -> np.ndarray:
        """The first ``k`` of a ranking, without sorting the whole of a large pool."""
        if k > self._n_leaders:
            self._n_leaders = size = k + _SPARE
            if 2 * size > len(self.p):
                self._leaders, self._n_leaders = self.ranking, sys.maxsize
            else:
                p = np.where(self.counts > 0, self.p, -1.0)
                last = np.partition(p, -size)[-size]
                above = np.flatnonzero(p > last)
                tied = np.flatnonzero(p == last)[: size - len(above)] if last >= 0 else above[:0]
                self._leaders = np.r_[above[np.argsort(-p[above])], tied]
        return self._leaders[:k]


class HitModel(ABC):
    """A model that active search can use. Mix it into a BoTorch ``Model`` to add one."""

    @abstractmethod
    def hit_probability(self, X: Rows) -> Tensor:
        """The ``N`` probabilities that ``N x d`` rows are hits."""

    def log_hit_probability(self, X: Rows) -> Tensor:
        """Their logarithms, which still rank the rows where the probabilities underflow."""
        return self.hit_probability(X).log()

    def probability_bounds(self, X: Rows) -> Tensor | None:
        """Upper bounds on those probabilities, if there are any that take far less time."""
        return None

    def probability_quantile(self, X: Rows, share: float) -> Tensor:
        """A quantile of each of those probabilities, for a model that is unsure of them."""
        return self.hit_probability(X)

    @abstractmethod
    def beliefs(self, X: Rows, unobserved: np.ndarray, reach: int) -> tuple[Beliefs, np.ndarray]:
        """Beliefs about ``N x d`` rows, and the point at which each stands.

        Only the rows marked ``unobserved`` are counted. A model whose updates are dense may move
        only the ``reach`` likeliest of them.
        """


def row_keys(X: Rows) -> list[bytes]:
    """A digest of each row, equal for equal rows, so that rows are matched without a copy."""
    return [
        hashlib.sha256(row).digest()
        for block in blocks(X, 1024)
        # Adding zero turns -0.0 into 0.0.
        for row in (block.double() + 0.0).contiguous().numpy(force=True)
    ]
