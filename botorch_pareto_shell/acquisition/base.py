"""What the closed-form criteria share: the baseline, pending rows, and scoring in blocks."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from botorch.acquisition import AcquisitionFunction
from botorch.acquisition.multi_objective.base import MultiObjectiveAnalyticAcquisitionFunction
from botorch.acquisition.multi_objective.objective import (
    IdentityMCMultiOutputObjective,
    MCMultiOutputObjective,
)
from botorch.acquisition.objective import PosteriorTransform
from botorch.exceptions import UnsupportedError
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
from ..posterior.snapshot import Snapshot
from ..support.rows import Rows
from .frontier.baseline import Point, as_measured, as_ref_point
from .frontier.batches import FollowedScores
from .frontier.probability import (
    clearance,
    log_escape_bound,
    log_feasible,
    log_feasible_ceiling,
    log_pnd_bound,
)
from .frontier.pruning import TIE, screened
from .protocol import Contenders, PoolScores

# Values that a criterion holds at a time: few enough to stay in the processor's cache.
_BLOCK = 2**18
_FIRST_SCORED = 32


class ClosedFormCriterion(MultiObjectiveAnalyticAcquisitionFunction):
    """A criterion that scores one row at a time from its marginal predictions.

    PND, PJE, HPI, SCV and EHVI derive from it, and take its arguments. SCV takes no baseline.

    Args:
        model: A fitted model with ``m`` outputs.
        Y_baseline: The ``n x m`` measurements, in the units and order of the model's outputs.
        X_baseline: The ``n x d`` measured points. The model's predictions there then take the place
            of ``Y_baseline``, which suits noisy measurements.
        ref_point: The worst value of each objective that is of interest.
        objective: An identity, weighted or target objective. By default every output is maximised.
        constraints: ``{output: (lower, upper)}``, with ``None`` for an open end. The front is
            taken over the feasible measurements.
        X_pending: ``p x d`` rows that are being measured. Each counts as observed at its
            prediction, which lowers the variance around it and extends the front.
        margin: How far beyond its prediction a pending row covers, as a share of its median
            distance to the measurements in each objective: by default 0.05. Left unset beside a
            ``ref_point`` or ``X_baseline`` alone, it also gives PND a margin of improvement.
        posterior_transform: Applied to the posterior first. ``Y_baseline`` is then in its units.
    """

    pool_chunk_size = 2**15  # ``forward`` works in blocks itself.
    # Whether the score is the logarithm of the criterion. With ``_log``, the value is that too.
    _scores_log = False
    # Whether the score is a log probability of at most log PND, whose bounds then prune for it.
    is_below_pnd = False
    # Whether those bounds are close enough to rule rows out before their variances are known.
    is_screened = False
    _monte_carlo_twin = "qProbabilityNonDominated"
    # Whether the reference point acts as a constraint on each objective.
    _ref_constrains = True
    #: What ``ceilings`` and ``drift`` take as given. They are void once a pending row changes it.
    footing: tuple[float, ...] = ()
    Y_baseline: Tensor
    X_baseline: Tensor | None

    def __init__(
        self,
        model: Model,
        Y_baseline: Tensor | None = None,
        *,
        X_baseline: Tensor | None = None,
        ref_point: Point | None = None,
        objective: MCMultiOutputObjective | None = None,
        constraints: Bounds | None = None,
        X_pending: Tensor | None = None,
        margin: float | None = None,
        posterior_transform: PosteriorTransform | None = None,
    ) -> None:
        super().__init__(model=model, posterior_transform=posterior_transform)
        self._adapts = margin is None and (ref_point is not None or Y_baseline is None)
        if Y_baseline is None or X_baseline is not None:
            X_baseline = as_measured(X_baseline)
            Y_baseline = self._predicted(X_baseline)
        Y = as_baseline(Y_baseline, None if posterior_transform else model.num_outputs)
        self.register_buffer("X_baseline", X_baseline)
        self.register_buffer("Y_baseline", Y)
        self.objective = IdentityMCMultiOutputObjective() if objective is None else objective
        self.bounds = as_bounds(constraints, Y.shape[-1])
        self.axes = as_axes(self.objective, self.bounds, Y.shape[-1])
        self.ref_point = as_ref_point(ref_point, self.objective(Y))
        if self.ref_point is not None and self._ref_constrains:
            self._constrain_to(self.ref_point)
        # Bounds on an objective's own output are part of its axis.
        outputs = {axis.output for axis in self.axes}
        self.other_bounds = {i: ends for i, ends in self.bounds.items() if i not in outputs}
        self.margin = DEFAULT_MARGIN if margin is None else margin
        self.set_X_pending(X_pending)
        self.register_load_state_dict_post_hook(_rebuild)

    @property
    def predictor(self) -> Predictor:
        return Predictor(self.model, self.posterior_transform)

    @t_batch_mode_transform()
    def forward(self, X: Tensor) -> Tensor:
        """Score ``batch_shape x 1 x d`` rows, giving a ``batch_shape`` tensor."""
        refuse_joint(self, X)
        self._follow_model()
        marginals = self.marginals(X.reshape(-1, X.shape[-1]), self.X_pending)
        return self._value(self.scores(marginals)).view(X.shape[:-2]).to(X)

    def set_X_pending(self, X_pending: Tensor | None = None) -> None:
        """Count ``p x d`` rows as observed at their predictions, and rebuild the front."""
        X_pending, marginals = as_pending(X_pending), None
        if X_pending is not None and len(X_pending):
            with torch.no_grad():
                marginals = self.marginals(X_pending, None)
        if self.X_baseline is not None:
            self.Y_baseline = self._predicted(self.X_baseline)
        predicts = marginals is not None or self.X_baseline is not None
        self._snapshot = Snapshot(self.model) if predicts else None
        self.observed = self.objective(self.Y_baseline.double())
        feasible = is_feasible(self.Y_baseline, constraint_functions(self.bounds))
        self.measured, self.covered = self.observed[feasible], self.observed[:0]
        self.front = pareto_front(self.measured)
        self.X_pending = None if X_pending is None else X_pending[:0]
        if X_pending is not None and marginals is not None:
            self._cover(X_pending, marginals)
        self._prepare()

    def add_pending(self, X: Tensor, marginals: Marginals) -> None:
        """Count further rows as pending, whose marginals are already known."""
        if self._cover(X, marginals):
            self._prepare()

    def _cover(self, X: Tensor, marginals: Marginals) -> bool:
        """Extend the front by pending rows. Whether they cover more than the earlier ones."""
        self.X_pending = X if self.X_pending is None else torch.cat([self.X_pending, X])
        believed = marginals.quantile(0.0)
        values = self.objective(believed[is_feasible(believed, constraint_functions(self.bounds))])
        covered = values + margins(values, self.observed, self.margin)
        # With no baseline, the pending rows are the first to tell the device.
        self.covered, self.front = self.covered.to(covered), self.front.to(covered)
        if (covered[:, None] <= self.covered).all(-1).any(-1).all():
            return False
        self.covered = pareto_front(torch.cat([self.covered, covered]))
        self.front = pareto_front(torch.cat([self.front, covered]))
        return True

    def pool_scores(self, choices: Rows, q: int) -> PoolScores:
        """Its scores and bounds for a batch of ``q`` among ``N x d`` choices."""
        self._follow_model()
        # Rank-one updates would bypass a subclass's own treatment of pending rows.
        is_usual = type(self).set_X_pending is ClosedFormCriterion.set_X_pending
        q, own = min(q, len(choices)), 0 if self.X_pending is None else len(self.X_pending)
        if is_usual and q > 1 and (pending := self.predictor.pending_rows(own + q)):
            return FollowedScores(self, choices, q, pending)
        return PoolScores(self, choices, partial(screened, self), self._value)

    def contenders(
        self, rows: Tensor, marginals: Marginals, floor: float = -torch.inf
    ) -> Contenders:
        """Those of the rows with these marginals that may score above ``floor``.

        Of rows that tie, as when several are certain to be non-dominated, the most standard
        deviations clear of the front wins.
        """
        clear = self.clearance(marginals)
        bound = torch.full_like(clear, torch.inf)
        if self.is_below_pnd:
            bound = log_pnd_bound(clear, len(self.axes))
            bound += log_feasible(marginals, self.other_bounds)
        kept = (~(bound < floor)).nonzero().squeeze(-1)
        # An objective that has been constant so far gives every row the same clearance.
        medians = self.objective(marginals[kept].quantile(0.0))
        medians = medians - medians[:1]
        nudge = (medians / medians.abs().mean(0)).nan_to_num().sum(-1)
        kept = kept[(clear[kept] + 1e-6 * nudge).argsort(descending=True, stable=True)]
        if not self.is_below_pnd or len(kept) <= _FIRST_SCORED:
            return Contenders(rows[kept], self.scores(marginals[kept]), precision=TIE)
        return Contenders(
            rows[kept],
            bound[kept],
            lambda at: self.scores(marginals[kept[at]]),
            _FIRST_SCORED,
            lambda at: self.escape_bound(marginals[kept[at]]),
            TIE,
        )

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

    def ceilings(self, marginals: Marginals) -> Tensor:
        """Scores that these rows cannot exceed, however variances fall and the front grows."""
        return self._blockwise(self._ceiling, marginals)

    def drift(self, marginals: Marginals) -> Tensor | None:
        """A part of each score, such that no further pending row can raise the rest.

        ``None`` where none is known, or where scoring a row again costs no more.
        """
        return None

    def _ceiling(self, marginals: Marginals) -> Tensor:
        if not self.is_below_pnd:
            return torch.full_like(marginals.mean[0], torch.inf)
        escape = log_escape_bound(marginals, self.axes, self.front, lasting=True)
        return escape + log_feasible_ceiling(marginals, self.other_bounds)

    @abstractmethod
    def _score(self, marginals: Marginals) -> Tensor:
        """One score a row, on a scale that does not underflow."""

    @torch.no_grad()
    def _predicted(self, X: Tensor) -> Tensor:
        return self.predictor(X).quantile(0.0).to(X)

    def _constrain_to(self, ref_point: Tensor) -> None:
        """Narrow each objective's output to the values that are better than the reference point."""
        for axis, value in zip(self.axes, ref_point, strict=True):
            low, high = map(float, axis.better_than(value))
            if not low < high:
                raise ValueError(
                    f"No feasible value of output {axis.output} is better than the ref_point, "
                    f"{ref_point.tolist()}."
                )
            self.bounds[axis.output] = (low, high)
        self.axes = as_axes(self.objective, self.bounds, self.Y_baseline.shape[-1])

    def _follow_model(self) -> None:
        """Predict the baseline and pending rows again if the model is another, or has changed."""
        if self._snapshot is not None and not self._snapshot.matches(self.model):
            self.set_X_pending(self.X_pending)

    def _value(self, score: Tensor) -> Tensor:
        """The acquisition value of a score."""
        return score.exp() if self._scores_log and not self._log else score

    def _prepare(self) -> None:
        """Derive what scoring needs from the front, and set ``_width``: the values held a row."""
        self._width = 1

    def _obstacle(self, marginals: Marginals) -> str | None:
        """What about this posterior makes the closed form wrong, if anything."""
        if not marginals.gaussian:
            return "is not Gaussian"
        used = sorted({axis.output for axis in self.axes} | set(self.bounds))
        return "has correlated outputs" if marginals.are_correlated(used, used) else None

    def marginals(self, X: Rows, pending: Tensor | None) -> Marginals:
        """Predictions for ``N x d`` rows. Raises if this closed form does not hold for them."""
        marginals = self.predictor(X, pending)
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


def refuse_joint(acq: AcquisitionFunction, X: Tensor) -> None:
    """Raise for ``... x q x d`` batches of several points, which ``acq`` cannot score as one."""
    if X.shape[-2] != 1:
        raise UnsupportedError(
            f"{type(acq).__name__} scores one point at a time, got q={X.shape[-2]}. Pass "
            "sequential=True to optimize_acqf, or use qProbabilityNonDominated."
        )


def _rebuild(acq: ClosedFormCriterion, *_: object) -> None:
    acq.set_X_pending(None if acq.X_pending is None else acq.X_pending.to(acq.Y_baseline))
