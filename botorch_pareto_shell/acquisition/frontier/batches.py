"""A closed-form criterion's batch on exact GPs, at about the same cost for each pick.

A pending row leaves every mean as it is, lowers variances, and can only extend the front. So each
row has a ceiling that no later score of it exceeds, and most rows need not be looked at again:

========= =========================================== =====================================
rows      which                                       variances brought up to date
========= =========================================== =====================================
followed  the highest ceilings                        after each pick
kept      those that the batch may come to follow     when the followed rows are chosen anew
others    the rest                                    never
========= =========================================== =====================================

A pick among the followed rows stands only if it beats the ceiling of every other row.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from ...posterior.marginals import Marginals
from ...posterior.pending import FollowedRows, PendingRows
from ...support.rows import Rows
from ...support.top_k import lazy_top_k, top_k
from ..protocol import Contenders, PoolScores
from .pruning import TIE, marginals_of, screened

if TYPE_CHECKING:
    from ..base import ClosedFormCriterion

# Beyond those that have a chance now, so many rows are followed, and so many kept for each pick.
_FOLLOWED, _KEPT = 384, 32
_FIRST_SCORED = 48


class _Tier(NamedTuple):
    rows: Tensor  # in rising order
    variances: FollowedRows


class FollowedScores(PoolScores):
    """The scores of a batch of ``q``, for a model whose ``pending`` rows can be followed."""

    acq: "ClosedFormCriterion"

    def __init__(
        self, acq: "ClosedFormCriterion", choices: Rows, q: int, pending: PendingRows
    ) -> None:
        super().__init__(acq, choices, partial(screened, acq), acq._value)
        self._factor, self._most = pending, pending.most_followed(choices.shape[-1])
        if acq.X_pending is not None:
            pending.add(acq.X_pending)
        self._spare, self._last, self._footing = _KEPT * q, torch.inf, acq.footing
        self._kept: _Tier | None = None
        self._followed: _Tier | None = None
        # The rows that have been eligible and are not picked, with deviations that may be stale.
        self._open = torch.zeros(len(choices), dtype=torch.bool, device=choices.device)
        self._marginals: Marginals | None = None
        # Each row's ceiling, its last score less its drift, and how many picks its ceiling knows.
        self._ceiling, self._carried = self._unknown(), self._unknown()
        self._level = torch.full_like(self._open, -1, dtype=torch.long)
        self._chosen_at = 0

    def contenders(self, eligible: Tensor) -> Contenders:
        if self.acq.is_below_pnd and not self._pending:
            return super().contenders(eligible)
        self._admit(eligible)
        # While the front moves fast, many rows are followed that soon need not be.
        is_crowded = self._followed is not None and len(self._followed.rows) > 2 * _FOLLOWED
        if is_crowded and len(self._pending) > 2 * self._chosen_at:
            self._followed = None
        while self._followed is not None or self._choose(eligible):
            assert self._followed is not None
            rows = self._followed.rows
            if (left := eligible[rows]).any():
                self._update(self._followed)
                contenders, self._last = self._best_of(rows[left])
                if not self._reach(self._last, eligible).index_fill_(0, rows, False).any():
                    return contenders
            self._followed = None
        rows = eligible.nonzero().squeeze(-1)
        self._predict(rows)
        contenders, self._last = self._best_of(rows)
        return contenders

    def add_pending(self, row: int) -> None:
        x, followed = self.choices[row : row + 1], self._followed
        if followed is not None and len(at := (followed.rows == row).nonzero()):
            followed.variances.make_pending(int(at))
            self.acq.add_pending(x, self._known[row : row + 1])
        else:
            self._factor.add(x)
            self.acq.add_pending(x, self.acq.marginals(x, None))
        self._pending.append(row)
        self._open[row] = False
        if self.acq.footing != self._footing:
            self._ceiling, self._carried = self._unknown(), self._unknown()
            self._footing, self._followed = self.acq.footing, None

    @property
    def _known(self) -> Marginals:
        assert self._marginals is not None
        return self._marginals

    def _unknown(self) -> Tensor:
        return torch.full_like(self._open, torch.inf, dtype=torch.double)

    def _admit(self, eligible: Tensor) -> None:
        """Predict the rows that are eligible for the first time."""
        if (new := eligible & ~self._open).any():
            self._open |= new
            self._predict(new.nonzero().squeeze(-1))

    def _predict(self, rows: Tensor) -> None:
        found = marginals_of(self.acq, self.choices, rows)
        if self._marginals is None:
            mean, std = found.mean.new_empty(2, len(found.mean), len(self.choices))
            self._marginals = replace(found, mean=mean, std=std)
        self._marginals.mean[:, rows], self._marginals.std[:, rows] = found.mean, found.std
        self._level[rows] = -1

    def _update(self, tier: _Tier) -> None:
        std = self._known.std
        std[:, tier.rows] = tier.variances.shrunk(std[:, tier.rows])

    def _reach(self, score: float, among: Tensor) -> Tensor:
        """Which of the marked rows have a ceiling that ties with this score, or is above it."""
        return among & ~(self._ceiling < score - 2 * TIE)

    def _choose(self, eligible: Tensor) -> bool:
        """Choose the rows to follow, unless more have a chance than can be kept."""
        if self._kept is not None:
            self._update(self._kept)
        rows = self._highest(eligible)
        if len(rows) > self._most:
            return False
        if self._kept is None or not torch.isin(rows, self._kept.rows).all():
            spare, self._kept = min(self._spare, self._most - len(rows)), None
            others = self._open.index_fill(0, rows, False)
            kept = torch.cat([rows, self._next(others, spare)]).sort().values
            self._kept = _Tier(kept, self._factor.follow(self.choices[kept]))
            self._spare *= 4
            self._update(self._kept)
        at = torch.searchsorted(self._kept.rows, rows)
        self._followed = _Tier(rows, self._kept.variances.subset(at))
        self._chosen_at = len(self._pending)
        return True

    def _highest(self, eligible: Tensor) -> Tensor:
        """The rows whose ceiling reaches the last score, and the next few that are eligible."""
        self._lowered(self._reach(self._last, self._open).nonzero().squeeze(-1))
        reach = self._reach(min(self._last, float(self._ceiling[eligible].max())), self._open)
        spare = self._next(eligible & ~reach, min(_FOLLOWED, self._most // 2))
        return reach.index_fill(0, spare, True).nonzero().squeeze(-1)

    def _next(self, among: Tensor, k: int) -> Tensor:
        """The ``k`` marked rows with the highest ceilings."""
        if len(rows := among.nonzero().squeeze(-1)) <= k or k == 0:
            return rows[:k]
        return rows[lazy_top_k(self._ceiling[rows], lambda at: self._lowered(rows[at]), k)[0]]

    def _lowered(self, rows: Tensor) -> Tensor:
        """These rows' ceilings, given the front as it is now."""
        if len(stale := rows[self._level[rows] < len(self._pending)]):
            self._ceiling[stale] = self.acq.ceilings(self._known[stale])
            self._level[stale] = len(self._pending)
        return self._ceiling[rows]

    def _best_of(self, rows: Tensor) -> tuple[Contenders, float]:
        """Those of these up-to-date rows that may tie for the best, and a score that it reaches."""
        acq, marginals = self.acq, self._known[rows]
        if (drift := acq.drift(marginals)) is None:
            bound = acq.scores(marginals)
            best = bound[top_k(bound, 1)]
        else:
            bound = self._carried[rows] + drift
            if acq.is_below_pnd and len(new := bound.isposinf().nonzero().squeeze(-1)):
                bound[new] = acq.escape_bound(marginals[new])

            def score(at: Tensor) -> Tensor:
                # Rounding may put a score just above its bound, which it then replaces.
                bound[at] = least[at] = scores = acq.scores(marginals[at])
                return scores

            least = bound.fmin(self._ceiling[rows])
            best = lazy_top_k(least, score, first=_FIRST_SCORED, precision=TIE)[1]
            self._carried[rows], bound = bound - drift, bound.fmin(least)
        tied = (~(bound < best - 2 * TIE)).nonzero().squeeze(-1)
        if len(tied) == 1:
            return Contenders(rows[tied], best), float(best)
        return acq.contenders(rows[tied], marginals[tied]), float(best)
