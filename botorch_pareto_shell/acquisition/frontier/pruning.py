"""Bounds that spare a closed-form criterion on exact GPs most of a pool's variances and scores.

For a probability that is at most PND:

- a row whose mean is dominated stays below the bound from any larger variance, the prior's too;
- a Gaussian density grows at most by ``old std / new std``, so the probability does too.

A pending row leaves every mean as it is, lowers variances, and can only extend the front. So in a
batch the first bound leaves few rows to follow by rank-one updates, and the second few to score.
"""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ...posterior.marginals import Marginals
from ...support.rows import Rows
from ...support.top_k import lazy_top_k
from ..protocol import Contenders, PoolScores
from .probability import log_pnd_bound

if TYPE_CHECKING:
    from ..base import ClosedFormCriterion

# Scores this close differ by rounding alone.
TIE = 1e-12
# From this many rows on, it pays to rule most out by their means alone.
_SCREEN_FROM = 4096
# A row is followed if its log probability could be within this of the last pick's.
_SLACK = 0.25
_FIRST_SCORED = 96


def screened(acq: "ClosedFormCriterion", choices: Rows, eligible: Tensor) -> Contenders:
    """The contenders, with variances, the costly part, only where the mean leaves a chance."""
    rows, pending = eligible.nonzero().squeeze(-1), acq.X_pending
    screens = acq.is_below_pnd and len(rows) >= _SCREEN_FROM
    if not screens or (cautious := acq.predictor.cautious(choices)) is None:
        return acq.contenders(rows, acq.marginals(choices, pending)[rows])
    hope = acq.clearance(cautious)[rows]
    hopeful = hope.topk(_SCREEN_FROM // 16, sorted=False).indices.sort().values
    first = rows[hopeful]
    leader, score = acq.contenders(first, acq.marginals(choices[first], pending)).top(1)
    # Too large a variance overstates the clearance of a dominated mean, but not of others.
    # The bound rises with the clearance, so a coarse grid finds the least with a chance.
    grid = -torch.linspace(0, 6, 64).to(hope).square()
    hopeless = grid.where(log_pnd_bound(grid, len(acq.axes)) <= score, -torch.inf).max()
    rows = rows[(hope > hopeless).index_fill(0, hopeful, False)]
    if score >= -TIE or len(rows) == 0:
        return Contenders(leader, score)
    rows = torch.cat([leader, rows])
    return acq.contenders(rows, acq.marginals(choices[rows], pending), float(score))


class FollowedScores(PoolScores):
    """After the first pick, keeps only the rows that have a chance for the next few up to date."""

    acq: "ClosedFormCriterion"
    _followed: "_Followed | None" = None
    _last = 0.0

    def contenders(self, eligible: Tensor) -> Contenders:
        if self._followed is not None and (eligible & self._followed.unknown).any():
            self._followed = None
        while self._pending and (followed := self._followed or self._follow(eligible)):
            contenders, self._last = followed.contenders(eligible)
            self._followed = None if self._last < followed.others + TIE else followed
            if self._followed is not None:
                return contenders
        return super().contenders(eligible)

    def add_pending(self, row: int) -> None:
        x = self.choices[row : row + 1]
        self._pending.append(row)
        if self._followed is None or not (self._followed.rows == row).any():
            self._followed = None
            self.acq.add_pending(x, self.acq.marginals(x, None))
        else:
            self.acq.add_pending(x, self._earlier[row : row + 1])
            self._followed.condition_on(row)

    @cached_property
    def _earlier(self) -> Marginals:
        """Of every row, given the rows that were pending when it was first needed."""
        return self.acq.marginals(self.choices, self.acq.X_pending)

    def _follow(self, eligible: Tensor) -> "_Followed | None":
        """The rows that have a chance for the next few picks, unless they are too many."""
        acq, X = self.acq, self.choices
        assert acq.X_pending is not None
        most = acq.predictor.most_followed(acq.X_pending)
        rows, others = eligible.nonzero().squeeze(-1), -torch.inf
        if acq.is_below_pnd:
            clear = acq.clearance(self._earlier)[rows]
            bound = log_pnd_bound(clear, len(acq.axes)).masked_fill(clear > 0, 0.0)
            aside = bound < min(self._last - _SLACK, float(bound.max()))
            if aside.any():
                rows, others = rows[~aside], float(bound[aside].max())
        if len(rows) > most:
            return None
        return _Followed(acq, X[rows], rows, self._earlier[rows], others, ~eligible)


class _Followed:
    """Some rows with their variances. No other scores above ``others``, but for the ``unknown``."""

    def __init__(
        self,
        acq: "ClosedFormCriterion",
        X: Tensor,
        rows: Tensor,
        earlier: Marginals,
        others: float,
        unknown: Tensor,
    ) -> None:
        assert acq.X_pending is not None
        self._acq, self.rows, self._earlier = acq, rows, earlier
        self.others, self.unknown = others, unknown
        self._shrinking = acq.predictor.follow(X, acq.X_pending)
        # A row's score plus its log standard deviations, which no pending row can raise.
        self._ceiling: Tensor | None = None

    def condition_on(self, row: int) -> None:
        self._shrinking.condition_on(int(torch.searchsorted(self.rows, row)))

    def contenders(self, eligible: Tensor) -> tuple[Contenders, float]:
        """The eligible rows that may tie for the best, and a score that the best reaches."""
        acq, left = self._acq, eligible[self.rows].nonzero().squeeze(-1)
        marginals = replace(self._earlier, std=self._shrinking.std)
        if not acq.is_below_pnd or len(left) == 0:
            return acq.contenders(self.rows[left], marginals[left]), -torch.inf
        spread = marginals.std.log().sum(0)
        if self._ceiling is None:
            self._ceiling = acq.escape_bound(marginals) + spread
        bound = (self._ceiling - spread)[left]

        def score(at: Tensor) -> Tensor:
            bound[at] = scores = acq.scores(marginals[left[at]])
            return scores

        _, best = lazy_top_k(bound.clamp_max(0), score, first=_FIRST_SCORED, precision=TIE)
        self._ceiling[left] = bound + spread[left]
        tied = left[~(bound < best - 2 * TIE)]
        if len(tied) == 1:
            return Contenders(self.rows[tied], best), float(best)
        return acq.contenders(self.rows[tied], marginals[tied]), float(best)
