"""The later rows of a closed-form criterion's batch, without scoring the pool again for each.

A pending row leaves every mean as it is, lowers variances, and can only extend the front. So the
variances take a rank-one update. And for a probability such as PND:

- a row whose mean is dominated stays below the bound from any earlier variance;
- a Gaussian density grows at most by ``old std / new std``, so the probability does too.

The first leaves few rows to follow, and the second few of those to score.
"""

from dataclasses import replace
from functools import cached_property

import torch
from botorch.acquisition import AcquisitionFunction
from torch import Tensor

from ..acquisition.base import TIE, ClosedFormCriterion
from ..acquisition.frontier.probability import log_pnd_bound
from ..posterior.cross_covariance import Shared
from ..posterior.exact_gp import ShrinkingVariance, unpacked
from ..posterior.marginals import Marginals

# Values that may be held for the rows followed. Past that, each pick is made afresh.
_MOST_VALUES = 2**25
# A row is followed if its log probability could be within this of the last pick's.
_SLACK = 0.25
_FIRST_SCORED = 96


class Batch:
    """Finds what ``acq.argmax(choices, free)`` would, as the caller clears picks in ``free``."""

    def __init__(self, acq: ClosedFormCriterion, choices: Tensor, free: Tensor) -> None:
        self._acq, self._choices, self._free = acq, choices, free
        self._followed: _Followed | None = None
        self._last = 0.0

    @cached_property
    def _earlier(self) -> Marginals:
        """Of every row, given the rows that were pending when it was first needed."""
        return self._acq.marginals(self._choices, self._acq.X_pending)

    @staticmethod
    def suits(acq: AcquisitionFunction) -> bool:
        """Whether this is a closed form on exact GPs that picks as its base class does."""
        inherits = all(
            getattr(type(acq), name, None) is getattr(ClosedFormCriterion, name)
            for name in ("argmax", "set_X_pending")
        )
        return inherits and acq._predictor.is_exact_gp

    def row_after(self, picked: int) -> tuple[int, Tensor]:
        """Make the row that was just picked pending, and find the next one's index and value."""
        acq, x = self._acq, unpacked(self._choices[picked : picked + 1])
        if self._followed is None:
            acq.add_pending(x, acq.marginals(x, None))
        else:
            acq.add_pending(x, self._earlier[picked : picked + 1])
            self._followed.condition_on_pick()
        while followed := self._followed or self._follow():
            row, score = followed.pick(self._free)
            self._last = float(score)
            self._followed = None if self._last < followed.others + TIE else followed
            if self._followed is not None:
                return row, acq._value(score)
        return acq.argmax(self._choices, self._free)

    def _follow(self) -> "_Followed | None":
        """The rows that have a chance for the next few picks, unless they are too many."""
        acq, X = self._acq, self._choices
        assert acq.X_pending is not None
        seen = len(acq.X_pending) + max(
            p.model.train_targets.shape[-1] for p in acq._predictor.parts
        )
        most = _MOST_VALUES // (acq.model.num_outputs * (seen + X.shape[-1]))
        if not acq._is_below_pnd and self._free.sum() > most:
            return None
        rows, others = self._free.nonzero().squeeze(-1), -torch.inf
        if acq._is_below_pnd:
            clear = acq.clearance(self._earlier)[rows]
            bound = log_pnd_bound(clear, len(acq.axes)).masked_fill(clear > 0, 0.0)
            aside = bound < min(self._last - _SLACK, float(bound.max()))
            if aside.any():
                rows, others = rows[~aside], float(bound[aside].max())
        return None if len(rows) > most else _Followed(acq, X, rows, self._earlier[rows], others)


class _Followed:
    """Some rows with their variances kept up to date. No other row scores above ``others``."""

    def __init__(
        self, acq: ClosedFormCriterion, X: Tensor, rows: Tensor, earlier: Marginals, others: float
    ) -> None:
        assert acq.X_pending is not None
        self._acq, self._rows, self._earlier, self.others = acq, rows, earlier, others
        shared: Shared = {}
        parts, X = acq._predictor.parts, unpacked(X[rows])
        self._variances = [ShrinkingVariance(part, X, acq.X_pending, shared) for part in parts]
        self._scale = torch.cat([part.shift_and_scale()[1] for part in parts])
        # A row's score plus its log standard deviations, which no pending row can raise.
        self._ceiling: Tensor | None = None
        self._picked = 0

    def condition_on_pick(self) -> None:
        for variance in self._variances:
            variance.condition_on(self._picked)

    def pick(self, free: Tensor) -> tuple[int, Tensor]:
        """The best of the free rows, and its score: minus infinity if none is left."""
        std = self._scale * torch.cat([v.variance for v in self._variances]).sqrt()
        marginals, left = replace(self._earlier, std=std), free[self._rows].nonzero().squeeze(-1)
        if len(left) == 0:
            return 0, std.new_tensor(-torch.inf)
        scores = None
        if self._acq._is_below_pnd:
            left, scores = self._contenders(marginals, left)
        if scores is None or len(left) > 1:
            left, scores = self._acq.top(left, marginals[left], 1)
        self._picked = int(left)
        return int(self._rows[self._picked]), scores[0]

    def _contenders(self, marginals: Marginals, left: Tensor) -> tuple[Tensor, Tensor | None]:
        """The rows that may tie for the best, with their scores if all of those are known."""
        acq, spread = self._acq, marginals.std.log().sum(0)
        if self._ceiling is None:
            self._ceiling = acq.escape_bound(marginals) + spread
        bound = (self._ceiling - spread)[left]
        waiting, best, size = torch.ones_like(left, dtype=torch.bool), -torch.inf, _FIRST_SCORED
        while best < -TIE and (count := int(waiting.sum())):
            now = bound.masked_fill(~waiting, -torch.inf).topk(min(size, count)).indices
            bound[now] = scores = acq.scores(marginals[left[now]])
            best, size = max(best, float(scores.max())), 4 * size
            waiting = waiting.index_fill(0, now, False) & (bound >= best - 2 * TIE)
        self._ceiling[left] = bound + spread[left]
        tied = ~(bound < best - 2 * TIE)
        return left[tied], None if waiting.any() else bound[tied]
