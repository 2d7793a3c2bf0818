"""Which rows of a pool equal some given ones, without a digest of every row."""

from bisect import insort
from collections import defaultdict

import numpy as np
import torch

from ...models.hits.beliefs import row_keys
from ...support.rows import Rows, blocks

_BLOCK = 1024
# The rounding error of a weighted sum, for each of its terms and as a share of their sizes.
_ROUNDING = 1e-15


class EqualRows:
    """Finds rows among ``N x d`` ones, by comparing those with nearly the same weighted sum."""

    def __init__(self, X: Rows) -> None:
        self._X, self._weights = X, 1 + np.random.default_rng(0).random(X.shape[-1])
        sums = np.concatenate([self._sums(block) for block in blocks(X, _BLOCK)])
        self._order = sums.argsort()
        self._sorted, self._is_keyed = sums[self._order], np.zeros(len(X), bool)
        self._by_key: dict[bytes, list[int]] = defaultdict(list)

    def __call__(self, rows: Rows) -> list[list[int]]:
        """For each of ``n x d`` rows, the positions of its equals in rising order."""
        if rows.shape[-1] != self._X.shape[-1]:
            raise ValueError(f"Expected {self._X.shape[-1]} features, got {rows.shape[-1]}.")
        return [equal for block in blocks(rows, _BLOCK) for equal in self._equal(block)]

    def _equal(self, rows: torch.Tensor) -> list[list[int]]:
        sums, slack = self._sums(rows), _ROUNDING * len(self._weights) * self._sums(rows.abs())
        starts = self._sorted.searchsorted(sums - slack)
        stops = self._sorted.searchsorted(sums + slack, "right")
        near = [self._order[start:stop] for start, stop in set(zip(starts, stops, strict=True))]
        new = np.unique(np.concatenate([self._order[:0], *near]))
        new = new[~self._is_keyed[new]]
        for row, key in zip(new.tolist(), row_keys(self._X[new]), strict=True):
            insort(self._by_key[key], row)
        self._is_keyed[new] = True
        return [self._by_key.get(key, []) for key in row_keys(rows)]

    def _sums(self, rows: torch.Tensor) -> np.ndarray:
        return (rows.double() @ rows.new_tensor(self._weights, dtype=torch.double)).numpy(
            force=True
        )
