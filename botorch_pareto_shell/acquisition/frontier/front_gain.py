"""What a row stands to add to a pool's front: a place on it, and hypervolume."""

from collections.abc import Callable, Sequence
from functools import cache, reduce

import torch
from botorch.acquisition.multi_objective.objective import MCMultiOutputObjective
from botorch.models.model import Model
from torch import Tensor

from ...objectives import DEFAULT_MARGIN, Bounds
from ...pareto import pareto_front
from ...support.rows import Rows
from .drawn import INFEASIBLE, DrawnRows, ranked
from .pareto_optimal import ProbabilityParetoOptimal

_DIRECTIONS = 128
# The reference point lies this share of the predicted front's extent behind its worst values.
_BEHIND = 0.1
# A front extends over at least this share of the measurements' range, though it be one row.
_LEAST_EXTENT = 0.02
# Where next to no hypervolume is measured yet, the best row's relative gain counts as this.
_MOST_GAIN = 5.0
# Values held at a time: few enough to stay in the processor's cache.
_BLOCK = 2**17


class ExpectedFrontGain(ProbabilityParetoOptimal):
    """``E[f(x) is on the pool's front] + weight * E[its relative gain in hypervolume, if so]``.

    The first term counts front rows, and the second values the extremes and the gaps. Both come
    from the joint draws of ``ProbabilityParetoOptimal``, with two differences. The draws are of
    measurements: they have the fitted noise, and the outputs' errors are correlated as their
    held-out errors are. And the shortlist holds the rows nearest to the predicted front.

    A hypervolume is proportional to the mean, over directions ``u``, of the largest
    ``min(y / u)^M`` (Zhang and Golovin, 2020). That costs the same for a front of any size, and
    pending rows join the front of each draw. With one objective the second term is the
    expected improvement.

    Args:
        model, Y_baseline, X_pool: As for ``ProbabilityParetoOptimal``, like the other options.
        weight: How many front rows it is worth to double the measured hypervolume.
        ref_point: The worst value of each objective that is of interest. Without one, volumes start
            a tenth of the predicted front's extent behind that front's worst values.
    """

    _as_measured = True

    def __init__(
        self,
        model: Model,
        Y_baseline: Tensor | None = None,
        X_pool: Rows | None = None,
        *,
        X_baseline: Tensor | None = None,
        weight: float = 20.0,
        ref_point: Tensor | Sequence[float] | None = None,
        objective: MCMultiOutputObjective | None = None,
        constraints: Sequence[Callable[[Tensor], Tensor]] | Bounds | None = None,
        X_pending: Tensor | None = None,
        margin: float = DEFAULT_MARGIN,
        unobserved: Tensor | None = None,
        shortlist: int = 320,
        n_samples: int = 192,
        seed: int = 0,
    ) -> None:
        if not 0 <= weight < torch.inf:
            raise ValueError(f"Expected a finite weight of at least 0, got {weight}.")
        self.weight = weight
        super().__init__(
            model,
            Y_baseline,
            X_pool,
            X_baseline=X_baseline,
            ref_point=ref_point,
            objective=objective,
            constraints=constraints,
            X_pending=X_pending,
            margin=margin,
            unobserved=unobserved,
            shortlist=shortlist,
            n_samples=n_samples,
            seed=seed,
        )

    def _read_draws(self) -> None:
        medians = ranked(self._values, (self.n_samples - 1) // 2)
        front = pareto_front(torch.cat([self._measured, medians[medians[:, 0] > INFEASIBLE]]))
        self._ref, self._extent = self._frame(front)
        self._directions = _directions(front.shape[-1]).to(front.device)
        reach = torch.nn.functional.pad(self._reach(self._measured), (0, 0, 0, 1)).amax(0)
        # How far each draw's measured rows reach (``S x T``), and then its pending ones too.
        self._held = self._measured_reach = reach.expand(self.n_samples, -1)
        most = self._gains(self._unspent).mean(0).max()
        self._volume = max(reach.mean(), most / _MOST_GAIN) or torch.inf

    def _frame(self, front: Tensor) -> tuple[Tensor, Tensor]:
        """The reference point, and how far the predicted front extends from it."""
        M = front.shape[-1]
        if len(front) == 0:  # Nothing is expected to be feasible, so there is no volume yet.
            return front.new_zeros(M), front.new_ones(M)
        low, high = front.aminmax(dim=0)
        worst, best = torch.cat([self._observed, front]).aminmax(dim=0)
        low = low if M > 1 else worst  # One objective has no trade-off to give its front a scale.
        least = (_LEAST_EXTENT * (best - worst)).where(best > worst, 1.0)
        ref = low - _BEHIND * (high - low).maximum(least)
        ref = ref if self.ref_point is None else self.ref_point
        return ref, (high - ref).maximum(_BEHIND * least)

    def _reach(self, values: Tensor) -> Tensor:
        """``min(y / u)^M`` of ``... x M`` objectives, in each of ``T`` directions."""
        M = values.shape[-1]
        y = ((values - self._ref) / self._extent).clamp(0, 1e12 ** (1 / M)).pow(M).float()
        reaches = (y[..., i, None] * each for i, each in enumerate(self._directions))
        return reduce(Tensor.clamp_max_, reaches)

    def _counts(self, wins: Tensor) -> Tensor:
        """Where a gain counts. A front of one row is too rare a win, so there each gain does."""
        return wins if len(self._ref) > 1 else torch.ones_like(wins)

    def _gains(self, drawn: DrawnRows) -> Tensor:
        """The ``S x N`` volumes that rows add to what is held, where they count."""
        counts = self._counts(drawn.wins)
        if drawn.gains is not None and drawn.gains[1] is self._held:
            return drawn.gains[0] * counts
        gains, stale = torch.zeros_like(counts), counts > 0
        if drawn.gains is not None:
            # More pending rows never raise a gain, and most leave most draws as they were.
            gains, before = drawn.gains
            stale &= (gains > 0) & (before != self._held).any(1, keepdim=True)
        draws, rows = stale.nonzero().T
        size = _BLOCK // _DIRECTIONS
        found = [
            self._reach(values).sub_(self._held.index_select(0, draw)).relu_().mean(1)
            for values, draw in zip(
                drawn.values[draws, rows].split(size), draws.split(size), strict=True
            )
        ]
        gains = gains.index_put((draws, rows), torch.cat(found).double())
        drawn.gains = gains, self._held
        return gains * counts

    def _clear_pending(self) -> None:
        super()._clear_pending()
        self._held = self._measured_reach

    def _add_pending(self, values: Tensor, wins: Tensor) -> None:
        super()._add_pending(values, wins)
        for some in values.split(_BLOCK // self._held.numel() + 1, 1):
            self._held = self._held.maximum(self._reach(some).amax(1))

    def _value(self, drawn: DrawnRows) -> Tensor:
        return super()._value(drawn) + self.weight * self._gains(drawn).mean(0) / self._volume

    def _worth_of_win(self, values: Tensor) -> Tensor:
        gains = (self._reach(values) - self._measured_reach[0]).relu().mean(1).double()
        return 1 + self.weight * gains / self._volume

    def _capped(self, values: Tensor, pnd: Tensor) -> Tensor:
        return values  # A gain is no probability.


@cache
def _directions(M: int) -> Tensor:
    """``u^-M`` for ``T`` unit vectors, evenly over the positive orthant: ``M x T``."""
    # The absolute values of normal variables, from a Sobol sequence.
    points = (
        torch.quasirandom.SobolEngine(M, scramble=True, seed=0)
        .draw(_DIRECTIONS if M > 1 else 1)
        .double()
    )
    u = torch.nn.functional.normalize(torch.special.ndtri((1 + points) / 2), dim=-1)
    return u.clamp_min(1e-2).pow(-M).T.float()
