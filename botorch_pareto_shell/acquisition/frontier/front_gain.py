"""What a row stands to add to a pool's front: a place on it, and hypervolume."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from botorch.acquisition.multi_objective.objective import MCMultiOutputObjective
from botorch.models.model import Model
from torch import Tensor

from ...objectives import DEFAULT_MARGIN, Bounds
from ...pareto import is_non_dominated
from ...support.rows import Rows
from .pareto_optimal import INFEASIBLE, ProbabilityParetoOptimal

_DIRECTIONS = 128
# The reference point lies this share of the predicted front's extent behind its worst values.
_BEHIND = 0.1
# A front extends over at least this share of the measurements' range, though it be one row.
_LEAST_EXTENT = 0.02
# Where next to no hypervolume is measured yet, the best row's relative gain counts as this.
_MOST_GAIN = 5.0
# Values held at a time.
_BLOCK = 2**20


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

    @torch.no_grad()
    def _read_model(self) -> None:
        super()._read_model()
        medians, M = self._values.median(0).values, self._values.shape[-1]
        front = torch.cat([self._measured, medians[medians[:, 0] > INFEASIBLE]])
        front = front[is_non_dominated(front)]
        self._ref, self._extent = self._frame(front)
        self._directions = _directions(M).to(front.device)
        self._held = torch.nn.functional.pad(self._reach(self._measured), (0, 0, 0, 1)).amax(0)
        self._listed_gains = self._gains(self._listed, self._on_front[:, self._slots])
        _, row, direction, reach = self._listed_gains
        gains = reach.new_zeros(len(self._rows)).index_add(0, row, reach - self._held[direction])
        most = gains.max() / (len(self._values) * len(self._held))
        self._volume = max(self._held.mean(), most / _MOST_GAIN) or torch.inf
        self._covering = (self._values[:, :0], self._held.expand(len(self._values), -1))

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
        reach = y[..., :1] * self._directions[0]
        for i, direction in enumerate(self._directions[1:], 1):
            reach = reach.minimum(y[..., i, None] * direction)
        return reach

    def _counts(self, wins: Tensor) -> Tensor:
        """Where a gain counts. A front of one row is too rare a win, so there each gain does."""
        return wins if len(self._ref) > 1 else torch.ones_like(wins)

    def _gains(self, draws: Tensor, wins: Tensor) -> tuple[Tensor, ...]:
        """The draw, row, direction and reach wherever a winning draw passes the measured front."""
        found = []
        for pairs in (self._counts(wins) > 1e-3).nonzero().split(_BLOCK // _DIRECTIONS):
            reach = self._reach(draws[pairs[:, 0], pairs[:, 1]])
            pair, direction = (reach > self._held).nonzero().T
            found.append((*pairs[pair].T, direction, reach[pair, direction]))
        return tuple(map(torch.cat, zip(*found, strict=True)))

    def _held_with_pending(self) -> Tensor:
        """``S x T``: how far each draw's measured and pending rows reach. A batch extends it."""
        (before, held), now = self._covering, self._pending_values
        if not torch.equal(before, now[:, : before.shape[1]]):
            before, held = now[:, :0], self._held.expand_as(held)
        for pending in now[:, before.shape[1] :].unbind(1):
            held = held.maximum(self._reach(pending))
        self._covering = now, held
        return held

    def _value(self, draws: Tensor, wins: Tensor, pnd: Tensor) -> Tensor:
        is_listed = draws is self._listed
        draw, row, direction, reach = self._listed_gains if is_listed else self._gains(draws, wins)
        held = self._held_with_pending()
        gains = (reach - held[draw, direction]).relu() * self._counts(wins)[draw, row]
        gain = torch.zeros_like(pnd).index_add(0, row, gains) / (held.numel() * self._volume)
        return (self._weights @ wins + pnd) / (len(wins) + 1) + self.weight * gain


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
