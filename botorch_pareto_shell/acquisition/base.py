"""What the closed-form criteria share: the baseline, pending rows, and scoring in blocks."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from botorch.acquisition.multi_objective.base import MultiObjectiveAnalyticAcquisitionFunction
from botorch.acquisition.multi_objective.objective import (
    IdentityMCMultiOutputObjective,
    MCMultiOutputObjective,
)
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor

from ..objectives import (
    DEFAULT_MARGIN,
    Bounds,
    as_axes,
    as_baseline,
    as_bounds,
    as_pending,
    constraint_functions,
    is_feasible,
    margins,
)
from ..pareto import pareto_front
from ..posterior.marginals import InexactPosteriorError, Marginals, Predictor
from .frontier.probability import clearance, log_escape_bound, log_feasible, log_pnd_bound

# Values that a criterion holds at a time: few enough to stay in the processor's cache.
_BLOCK = 2**18
# Scores this close to the best differ by rounding alone.
TIE = 1e-12
# From this many rows on, it pays to rule most out by their means alone.
_SCREEN_FROM = 4096


class ClosedFormCriterion(MultiObjectiveAnalyticAcquisitionFunction):
    """A criterion that scores one row at a time from its marginal predictions.

    PND, PJE, HPI, SCV and EHVI derive from it, and take its arguments. SCV takes no baseline.

    Args:
        model: A fitted model with ``m`` outputs.
        Y_baseline: The ``n x m`` measurements, in the units and order of the model's outputs.
        objective: An identity, weighted or target objective. By default every output is maximised.
        constraints: ``{output: (lower, upper)}``, with ``None`` for an open end. The front is
            taken over the feasible measurements.
        X_pending: ``p x d`` rows that are being measured. Each counts as observed at its
            prediction, which lowers the variance around it and extends the front.
        margin: How far beyond its prediction a pending row covers, as a share of its median
            distance to the measurements in each objective.
        posterior_transform: Applied to the posterior first. ``Y_baseline`` is then in its units.
    """

    #: ``score_pool`` may pass this many rows at once, as ``forward`` works in blocks itself.
    pool_chunk_size = 2**15
    # Whether the score is a log probability of at most log PND, whose bounds then prune for it.
    _is_below_pnd = False
    _monte_carlo_twin = "qProbabilityNonDominated"

    def __init__(
        self,
        model: Model,
        Y_baseline: Tensor,
        *,
        objective: MCMultiOutputObjective | None = None,
        constraints: Bounds | None = None,
        X_pending: Tensor | None = None,
        margin: float = DEFAULT_MARGIN,
        posterior_transform: PosteriorTransform | None = None,
    ) -> None:
        super().__init__(model=model, posterior_transform=posterior_transform)
        Y = as_baseline(Y_baseline, None if posterior_transform else model.num_outputs)
        self.register_buffer("Y_baseline", Y)
        self.objective = IdentityMCMultiOutputObjective() if objective is None else objective
        self.bounds = as_bounds(constraints, Y.shape[-1])
        self.axes = as_axes(self.objective, self.bounds, Y.shape[-1])
        # Bounds on an objective's own output are part of its axis.
        outputs = {axis.output for axis in self.axes}
        self.other_bounds = {i: ends for i, ends in self.bounds.items() if i not in outputs}
        self.margin = margin
        self._predictor = Predictor(model, posterior_transform)
        self.set_X_pending(X_pending)
        self.register_load_state_dict_post_hook(_rebuild)

    @t_batch_mode_transform(expected_q=1)
    def forward(self, X: Tensor) -> Tensor:
        """Score ``batch_shape x 1 x d`` rows, giving a ``batch_shape`` tensor."""
        marginals = self.marginals(X.reshape(-1, X.shape[-1]), self.X_pending)
        return self._value(self.scores(marginals)).view(X.shape[:-2]).to(X)

    def set_X_pending(self, X_pending: Tensor | None = None) -> None:
        """Count ``p x d`` rows as observed at their predictions, and rebuild the front."""
        X_pending, marginals = as_pending(X_pending), None
        if X_pending is not None and len(X_pending):
            with torch.no_grad():
                marginals = self.marginals(X_pending, None)
        self.observed = self.objective(self.Y_baseline.double())
        feasible = is_feasible(self.Y_baseline, constraint_functions(self.bounds))
        self.measured, self.covered = self.observed[feasible], self.observed[:0]
        self.front = pareto_front(self.measured)
        self.X_pending = None if X_pending is None else X_pending[:0]
        if X_pending is None or marginals is None:
            self._prepare()
        else:
            self.add_pending(X_pending, marginals)

    def add_pending(self, X: Tensor, marginals: Marginals) -> None:
        """Count further rows as pending, whose marginals are already known."""
        self.X_pending = X if self.X_pending is None else torch.cat([self.X_pending, X])
        believed = marginals.quantile(0.0)
        values = self.objective(believed[is_feasible(believed, constraint_functions(self.bounds))])
        covered = values + margins(values, self.observed, self.margin)
        self.covered = torch.cat([self.covered, covered])
        self.front = pareto_front(torch.cat([self.front, covered]))
        self._prepare()

    @torch.no_grad()
    def argmax(self, choices: Tensor, free: Tensor) -> tuple[int, Tensor]:
        """The index and value of the best of the ``free`` rows of ``N x d`` choices.

        Rows that a bound rules out are not scored. Of the scored rows that tie, as when several
        are certain to be non-dominated, the most standard deviations clear of the front wins.
        """
        rows = free.nonzero().squeeze(-1)
        if self._is_below_pnd and self._predictor.is_exact_gp and len(rows) >= _SCREEN_FROM:
            best, score = self._screened(rows, choices)
        else:
            best, score = self.top(rows, self.marginals(choices, self.X_pending)[rows], 1)
        return int(best), self._value(score[0])

    def _screened(self, rows: Tensor, choices: Tensor) -> tuple[Tensor, Tensor]:
        """The best row, with variances, the costly part, only where the mean leaves a chance."""
        hope = self.clearance(self._predictor.cautious(choices))[rows]
        hopeful = hope.topk(_SCREEN_FROM // 16, sorted=False).indices.sort().values
        first = rows[hopeful]
        row, score = self.top(first, self.marginals(choices[first], self.X_pending), 1)
        if score < -TIE:
            # Too large a variance overstates the clearance of a dominated mean, but not of others.
            # The bound rises with the clearance, so a coarse grid finds the least with a chance.
            grid = -torch.linspace(0, 6, 64).to(hope).square()
            ruled_out = grid[log_pnd_bound(grid, len(self.axes)) <= score]
            rows = rows[
                (hope > (ruled_out[0] if len(ruled_out) else -torch.inf)).index_fill(
                    0, hopeful, False
                )
            ]
            if len(rows):
                rival = self.top(rows, self.marginals(choices[rows], self.X_pending), 1, score)
                row, score = rival if (rival[1] > score + TIE).any() else (row, score)
        return row, score

    def top(
        self, rows: Tensor, marginals: Marginals, k: int, to_beat: Tensor | float = -torch.inf
    ) -> tuple[Tensor, Tensor]:
        """The best ``k`` of the rows that have these marginals, in order, and their scores.

        Rows are scored in falling order of clearance, until no other can be among the best.
        """
        clear = self.clearance(marginals)
        bound = torch.full_like(clear, torch.inf)
        if self._is_below_pnd:
            bound = log_pnd_bound(clear, len(self.axes))
            bound += log_feasible(marginals, self.other_bounds)
        waiting = (~(bound < to_beat)).nonzero().squeeze(-1)
        # An objective that has been constant so far gives every row the same clearance.
        medians = self.objective(marginals[waiting].quantile(0.0))
        medians = medians - medians[:1]
        nudge = (medians / medians.abs().mean(0)).nan_to_num().sum(-1)
        waiting = waiting[(clear[waiting] + 1e-6 * nudge).argsort(descending=True, stable=True)]
        best, scores, tightened = waiting[:0], clear[:0], False
        size = max(32, 2 * k) if self._is_below_pnd else len(waiting)
        while len(waiting):
            now, waiting = waiting[:size], waiting[size:]
            best = torch.cat([best, now])
            scores = torch.cat([scores, self.scores(marginals[now])])
            ranks = (scores / TIE).round().nan_to_num(-torch.inf)
            order = ranks.argsort(descending=True, stable=True)[:k]
            best, scores = best[order], scores[order]
            waiting, size = waiting[~(bound[waiting] <= scores[-1] + TIE)], 4 * size
            if len(waiting) > 64 and not tightened:
                bound[waiting], tightened = self.escape_bound(marginals[waiting]), True
                waiting = waiting[~(bound[waiting] <= scores[-1] + TIE)]
        return rows[best], scores

    def scores(self, marginals: Marginals) -> Tensor:
        """The score of each row that has these marginals."""
        return self._blockwise(self._score, marginals)

    def clearance(self, marginals: Marginals) -> Tensor:
        """By how many standard deviations each row escapes the front."""
        return self._blockwise(
            lambda block: clearance(block, self.axes, self.front), marginals, len(self.front)
        )

    def escape_bound(self, marginals: Marginals) -> Tensor:
        """A closer bound on a score below log PND than the clearance gives, at twice its cost."""
        escape = partial(log_escape_bound, axes=self.axes, points=self.front)
        bound = self._blockwise(escape, marginals, len(self.front) * len(self.axes))
        return bound + log_feasible(marginals, self.other_bounds)

    @abstractmethod
    def _score(self, marginals: Marginals) -> Tensor:
        """One score a row, on a scale that does not underflow."""

    def _value(self, score: Tensor) -> Tensor:
        """The acquisition value of a score."""
        return score

    def _prepare(self) -> None:
        """Derive what scoring needs from the front, and set ``_width``: the values held a row."""
        self._width = 1

    def _obstacle(self, marginals: Marginals) -> str | None:
        """What about this posterior makes the closed form wrong, if anything."""
        if not marginals.gaussian:
            return "is not Gaussian"
        used = sorted({axis.output for axis in self.axes} | set(self.bounds))
        return "has correlated outputs" if are_correlated(marginals, used, used) else None

    def marginals(self, X: Tensor, pending: Tensor | None) -> Marginals:
        """Predictions for ``N x d`` rows. Raises if this closed form does not hold for them."""
        marginals = self._predictor(X, pending)
        if len(marginals.mean) != self.Y_baseline.shape[-1]:
            raise ValueError(
                f"Expected Y_baseline with a column for each of the posterior's "
                f"{len(marginals.mean)} outputs, got shape {tuple(self.Y_baseline.shape)}."
            )
        if obstacle := self._obstacle(marginals):
            raise InexactPosteriorError(
                f"{type(self).__name__} cannot be exact here: the posterior of "
                f"{type(self.model).__name__} {obstacle}. Use {self._monte_carlo_twin}."
            )
        return marginals

    def _blockwise(
        self, score: Callable[[Marginals], Tensor], marginals: Marginals, width: int | None = None
    ) -> Tensor:
        rows = max(1, _BLOCK // max(1, self._width if width is None else width))
        scores = torch.empty_like(marginals.mean[0])
        for start in range(0, max(1, len(marginals)), rows):
            scores[start : start + rows] = score(marginals[start : start + rows])
        return scores

    def _apply(self, *args: Any, **kwargs: Any) -> "ClosedFormCriterion":
        """After ``.to(...)``, bring the pending rows and all that is derived to the same place."""
        super()._apply(*args, **kwargs)
        _rebuild(self)
        return self


def _rebuild(acq: ClosedFormCriterion, *_: object) -> None:
    acq.set_X_pending(None if acq.X_pending is None else acq.X_pending.to(acq.Y_baseline))


def are_correlated(marginals: Marginals, some: list[int], others: list[int]) -> bool:
    """Whether any of some outputs is correlated with a different one among the others."""
    correlation = marginals.correlation
    return correlation is not None and any(
        bool(correlation[i, j].any()) for i in some for j in others if i != j
    )
