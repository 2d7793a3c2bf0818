"""The rows of a pool that have a chance of being on its front."""

from collections.abc import Callable
from typing import Any

import torch
from botorch.models.model import Model
from torch import Tensor

from ...objectives import constraint_functions, is_feasible
from ...pareto import is_non_dominated, pareto_front
from ...posterior.known import KnownOutcomes
from ...posterior.marginals import Marginals
from ...support.rows import Rows
from ...support.top_k import lazy_top_k
from ..protocol import every_row
from .analytic import LogProbabilityNonDominated
from .monte_carlo import exact_or_sampled, qProbabilityNonDominated
from .probability import clearance, log_feasible

# If even the last row of a shortlist has this PND, the measurements do not tell rows apart.
_SATURATED = 0.9
# Finding a front is quick up to three objectives. With more, so many rows stand for the pool.
_ROWS_IN_MANY_OBJECTIVES = 2000
# A part of a pool keeps its predicted front whole, up to this many times a shortlist.
_SPREAD = 4
# So many rows stand for the predicted front, and so many for a first look at each row.
_RIVALS, _FEW_RIVALS = 128, 16
_CHUNK_SIZE = 2048


class Shortlister:
    """Ranks rows by PND: exactly where the model allows it, and otherwise by sampling.

    ``probe`` is one row of features, and ``options`` are those of the criteria.
    """

    def __init__(self, model: Model, Y: Tensor, probe: Tensor, seed: int, **options: Any) -> None:
        self._pnd = exact_or_sampled(
            LogProbabilityNonDominated, qProbabilityNonDominated, model, Y, probe, seed, **options
        )

    def pnd(self, X: Tensor) -> Tensor:
        """The PND of ``N x d`` rows."""
        values = torch.cat(
            [self._pnd(chunk.unsqueeze(-2)) for chunk in X.split(_CHUNK_SIZE)]
        ).double()
        return values.exp() if self._pnd._log else values

    def promise(
        self, X: Tensor, fronts: list[Tensor], worth: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The PND of ``N x d`` rows, and a rough chance of passing the fronts times its worth.

        That is the ``worth`` of the ``N x M`` objectives a standard deviation better than
        predicted. Where the model allows no closed form, PND stands in for the product.
        """
        if not isinstance(acq := self._pnd, LogProbabilityNonDominated):
            return (pnd := self.pnd(X)), pnd
        marginals, promises = acq.marginals(X, None), []
        for start in range(0, max(1, len(X)), _CHUNK_SIZE // 2):
            some = marginals[start : start + _CHUNK_SIZE // 2]
            logs = torch.stack([_log_chance(acq, some, front) for front in fronts])
            hoped = torch.maximum(*(acq.objective(some.quantile(z)) for z in (-1.0, 1.0)))
            promises.append(logs.mean(0).exp() * worth(hoped))
        return acq.scores(marginals).exp(), torch.cat(promises)

    @torch.no_grad()
    def __call__(
        self, X: Rows, free: Tensor, k: int, pending: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """``k`` of the free rows in falling order of PND, given the pending ones, and their PND."""
        rows, acq = free.nonzero().squeeze(-1), self._pnd
        try:
            if pending is not None:
                acq.set_X_pending(pending)
            if not isinstance(acq, LogProbabilityNonDominated):
                return every_row(acq, X, free, _CHUNK_SIZE).top(k)
            marginals = acq.marginals(X, pending)
            best, scores = acq.contenders(rows, marginals[rows]).top(k)
            if 1 < k < len(rows) and scores[-1].exp() > _SATURATED:
                # Early in a dense pool. The rows farthest ahead are all in one corner, so half of
                # the list goes to the front that the model predicts.
                spread = self._predicted_front(rows, marginals, k // 2)
                best = torch.cat([spread, best[~torch.isin(best, spread)]])[:k]
                best, scores = acq.contenders(best, marginals[best]).top(k)
            return best, scores.exp()
        finally:
            if pending is not None:
                acq.set_X_pending(None)

    @torch.no_grad()
    def near_front(self, X: Rows, free: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """As a call, for the ``k`` rows that are likeliest to pass the predicted front too.

        While the measured front is poor, PND favours rows that others would clearly beat.
        """
        rows, acq = free.nonzero().squeeze(-1), self._pnd
        if not isinstance(acq, LogProbabilityNonDominated) or len(rows) <= k:
            return self(X, free, k)
        marginals = acq.marginals(X, None)
        ahead = marginals[self._predicted_front(rows, marginals, _RIVALS, strata=1)].quantile(0.0)
        ahead = acq.objective(ahead)
        if isinstance(acq.model, KnownOutcomes):
            # A known value that ties with one of these must not count as half a chance to pass it.
            ahead = ahead.nextafter(ahead.new_tensor(torch.inf))
        front = pareto_front(torch.cat([acq.front, ahead]))

        def log_chance(at: Tensor, points: Tensor = front) -> Tensor:
            return _log_chance(acq, marginals[rows[at]], points)

        # Escaping a few of the points is likelier than escaping them all.
        blocks = torch.arange(len(rows), device=rows.device).split(4 * _CHUNK_SIZE)
        bounds = torch.cat([log_chance(at, thinned(front, _FEW_RIVALS)) for at in blocks])
        best = rows[lazy_top_k(bounds, log_chance, k, first=2 * k)[0]]
        best, scores = acq.contenders(best, marginals[best]).top(k)
        return best, scores.exp()

    @torch.no_grad()
    def contenders(self, X: Rows, k: int) -> Tensor:
        """Those of ``N x d`` rows that can be among the best ``k`` of any pool that holds them."""
        rows, acq = torch.arange(len(X), device=X.device), self._pnd
        if not isinstance(acq, LogProbabilityNonDominated):
            return self(X, rows >= 0, k)[0]
        marginals = acq.marginals(X, None)
        best = acq.contenders(rows, marginals).top(k)[0]
        return torch.cat([best, self._predicted_front(rows, marginals, _SPREAD * k)]).unique()

    def _predicted_front(
        self, rows: Tensor, marginals: Marginals, k: int, strata: int = 4
    ) -> Tensor:
        """At most ``k`` rows, evenly along the first few strata of the predictions."""
        acq = self._pnd
        if len(acq.axes) > 3:
            rows = thinned(rows, _ROWS_IN_MANY_OBJECTIVES)
        predicted = marginals[rows].quantile(0.0)
        left = is_feasible(predicted, constraint_functions(acq.bounds))
        values, found = acq.objective(predicted), rows[:0]
        for _ in range(strata):
            front = left.nonzero().squeeze(-1)
            front = front[is_non_dominated(values[front])]
            left[front] = False
            found = torch.cat(
                [found, thinned(rows[front[values[front, 0].argsort()]], k - len(found))]
            )
            if len(found) == k:
                break
        return found


def _log_chance(acq: LogProbabilityNonDominated, marginals: Marginals, points: Tensor) -> Tensor:
    """The log chance of being feasible, and of passing the nearest point where that is easiest."""
    clear = clearance(marginals, acq.axes, points)
    return torch.special.log_ndtr(clear) + log_feasible(marginals, acq.other_bounds)


def thinned(rows: Tensor, k: int) -> Tensor:
    """At most ``k`` of the rows, evenly from the first to the last."""
    return rows if len(rows) <= k else rows[torch.linspace(0, len(rows) - 1, k).long()]
