"""The probability of being on the front of the whole pool, not only beyond what is measured."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from botorch.acquisition.multi_objective.base import MultiObjectiveMCAcquisitionFunction
from botorch.acquisition.multi_objective.objective import MCMultiOutputObjective
from botorch.models.model import Model
from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor

from ...models.hits.beliefs import row_keys
from ...objectives import (
    DEFAULT_MARGIN,
    Bounds,
    as_functions,
    as_pending,
    is_feasible,
    margins,
)
from ...pareto import is_non_dominated, pareto_front
from ...posterior.draws import PoolDraws
from ...posterior.snapshot import Snapshot
from ...support.rows import Rows
from ..base import refuse_joint
from ..protocol import Contenders, PoolScores, as_mask, check_pool
from .baseline import Point, as_ref_point, baseline_values
from .monte_carlo import largest_leads, soft_step
from .shortlist import Shortlister

# Comparisons held at a time.
_BLOCK = 2**20
# In a batch, a draw counts this much less for each pending row that is on its front.
_HEDGE = 0.8
# The objectives of an infeasible draw, which anything feasible dominates.
INFEASIBLE = -1e150


class ProbabilityParetoOptimal(MultiObjectiveMCAcquisitionFunction):
    """``P(f(x) is feasible, and neither a measurement nor a row of the pool dominates it)``.

    That is never above PND, so PND gives a shortlist. The shortlist is drawn jointly, and a row's
    value is the share of draws in which it is on the front. Rows outside the shortlist are no
    rivals, which overstates the values when many rows are in the running. PND counts as one more
    draw, which keeps rows that never made a front in order.

    Pending rows stay rivals. A row does not count in a draw where it is within the margin of a
    pending one, and draws in which pending rows succeed count for less, so a batch spreads
    its bets.

    Args:
        model: A fitted model with ``m`` outputs.
        Y_baseline: The ``n x m`` measurements, in the units and order of the model's outputs.
        X_pool: The ``N x d`` unobserved candidates. Equal rows have equal outcomes, and share a
            place on the front.
        X_baseline: The ``n x d`` measured points. The model's means there then take the place of
            ``Y_baseline``, which suits noisy measurements.
        ref_point: The worst value of each objective that is of interest.
        objective, constraints, X_pending, margin: As for ``qProbabilityNonDominated``.
        unobserved: ``N`` booleans, if ``X_pool`` also holds rows that are no candidates.
        shortlist: How many rows are drawn jointly.
        n_samples: How many draws.
        seed: Fixes the draws.
    """

    pool_chunk_size = 256
    # Whether it draws measurements near the predicted front, or else values beyond the measured.
    _as_measured = False
    X_pending: Tensor | None

    def __init__(
        self,
        model: Model,
        Y_baseline: Tensor | None = None,
        X_pool: Rows | None = None,
        *,
        X_baseline: Tensor | None = None,
        ref_point: Point | None = None,
        objective: MCMultiOutputObjective | None = None,
        constraints: Sequence[Callable[[Tensor], Tensor]] | Bounds | None = None,
        X_pending: Tensor | None = None,
        margin: float = DEFAULT_MARGIN,
        unobserved: Tensor | None = None,
        shortlist: int = 320,
        n_samples: int = 192,
        seed: int = 0,
    ) -> None:
        Y = baseline_values(model, Y_baseline, X_baseline).double()
        if X_pool is None:
            raise ValueError("Expected X_pool, the candidates that compete for the front.")
        check_pool(X_pool, "X_pool")
        if isinstance(X_pool, Tensor) and not X_pool.sum().isfinite():
            raise ValueError("Expected a finite X_pool, got a NaN or an infinity.")
        if shortlist < 1 or n_samples < 2:
            raise ValueError(f"Expected a shortlist and samples, got {shortlist} and {n_samples}.")
        free = as_mask(unobserved, X_pool, "unobserved")
        if not free.any():
            raise ValueError("Expected at least one unobserved row in X_pool, got none.")
        functions = as_functions(constraints, model.num_outputs)
        super().__init__(model, objective=objective, constraints=functions)
        self.X_pool, self.X_pending, self.margin = X_pool, as_pending(X_pending), margin
        self.shortlist, self.n_samples, self.seed = shortlist, n_samples, seed
        self._Y, self._X, self._free = Y, X_baseline, free
        self._options: dict[str, Any] = {
            "objective": objective,
            "constraints": constraints,
            "margin": margin,
        }
        self.ref_point = self._options["ref_point"] = as_ref_point(ref_point, self.objective(Y))
        if self.ref_point is not None:
            self.constraints = [*(functions or []), self._short_of_ref]
        self._read_model()

    def _short_of_ref(self, Y: Tensor) -> Tensor:
        return (self.ref_point - self.objective(Y)).amax(-1)

    @torch.no_grad()
    def _read_model(self) -> None:
        """Make the shortlist, and draw it jointly with the pending rows."""
        if self._X is not None:
            self._Y = baseline_values(self.model, None, self._X).double()
        self._observed = self.objective(self._Y)
        self._measured = pareto_front(self._observed[is_feasible(self._Y, self.constraints or [])])
        X_pool, X_pending, self.X_pending = self.X_pool, self.X_pending, None
        self._shortlist = Shortlister(self.model, self._Y, X_pool[:1], self.seed, **self._options)
        shortlist = self._shortlist.near_front if self._as_measured else self._shortlist
        self._rows, self._pnd = shortlist(X_pool, self._free, self.shortlist)
        listed = X_pool[self._rows]
        rivals = listed if X_pending is None else torch.cat([listed, X_pending])
        self._places: dict[bytes, int] = {}
        slots = [self._places.setdefault(key, len(self._places)) for key in row_keys(rivals)]
        self._slots = self._rows.new_tensor(slots[: len(listed)])
        anchors = rivals[np.unique(slots, return_index=True)[1].tolist()]
        noisy = correlated = self._as_measured
        self._draws = PoolDraws(self.model, anchors, self.n_samples, self.seed, noisy, correlated)
        self._values = feasible_objectives(self._draws.values, self.objective, self.constraints)
        self._on_front = on_front(self._values, self._measured)
        self._listed = self._values[:, self._slots]
        self.set_X_pending(X_pending)
        self._snapshot = Snapshot(self.model)

    def _follow_model(self) -> None:
        if not self._snapshot.matches(self.model):
            self._read_model()

    @t_batch_mode_transform()
    def forward(self, X: Tensor) -> Tensor:
        """Score ``batch_shape x 1 x d`` rows, giving a ``batch_shape`` tensor."""
        refuse_joint(self, X)
        self._follow_model()
        rows = X.reshape(-1, X.shape[-1])
        values, wins = self._draws_at(rows)
        pnd = self._shortlist.pnd(rows)
        value = self._value(values, wins * self._is_apart(values, self._pending_values), pnd)
        return value.view(X.shape[:-2]).to(X)

    @torch.no_grad()
    def set_X_pending(self, X_pending: Tensor | None = None) -> None:
        """Discount what the ``p x d`` rows that are being measured stand to find."""
        before, self.X_pending = self.X_pending, (X_pending := as_pending(X_pending))
        # A batch adds one row at a time, and then only that row is new work.
        if before is None or X_pending is None or not torch.equal(before, X_pending[: len(before)]):
            before, self._pending_values = None, self._values[:, :0]
            self._counted, self._weights = (
                self._on_front.double(),
                self._values.new_ones(len(self._values)),
            )
        if X_pending is not None and len(new := X_pending[0 if before is None else len(before) :]):
            values, wins = self._draws_at(new)
            self._pending_values = torch.cat([self._pending_values, values], 1)
            self._counted = self._counted * self._is_apart(self._values, values)
            self._weights = self._weights * _HEDGE ** wins.sum(1)
            self._weights = self._weights / self._weights.mean()

    def pool_scores(self, choices: Rows, q: int) -> PoolScores:
        """Its scores for a batch of ``q`` among ``N x d`` choices."""
        self._follow_model()
        return PoolScores(self, choices, self._contenders)

    def _contenders(self, choices: Rows, eligible: Tensor) -> Contenders:
        """The eligible rows of the shortlist, or else the best by PND, which also decides a tie."""
        is_own = choices is self.X_pool
        if is_own and (left := eligible[self._rows]).any():
            values = self._value(self._listed, self._counted[:, self._slots], self._pnd)
            return Contenders(self._rows[left], values[left])
        k, pending = (1, self.X_pending) if is_own else (len(self._rows), None)
        rows = self._shortlist(choices, eligible, k, pending)[0]
        return Contenders(rows, self(choices[rows].unsqueeze(-2)))

    def _value(self, draws: Tensor, wins: Tensor, pnd: Tensor) -> Tensor:
        """The ``N`` values of rows. Every way of scoring ends here, so a subclass overrides this.

        Args:
            draws: Their ``S x N x M`` objectives. The pending rows' are ``_pending_values``.
            wins: ``S x N``: how far each is on the front, and apart from the pending rows.
            pnd: Their PND.
        """
        return torch.minimum((self._weights @ wins + pnd) / (len(wins) + 1), pnd)

    def _draws_at(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """The ``S x N x M`` objectives of ``N x d`` rows, and whether each is on the front."""
        slots = self._rows.new_tensor([self._places.get(key, -1) for key in row_keys(X)])
        values, wins = self._values[:, slots], self._on_front[:, slots].double()
        if (others := slots < 0).any():
            drawn = feasible_objectives(self._draws.at(X[others]), self.objective, self.constraints)
            values[:, others], wins[:, others] = drawn, self._escapes(drawn)
        return values, wins

    def _escapes(self, values: Tensor) -> Tensor:
        """Whether ``S x N x M`` draws escape each draw's front, smoothed to have a gradient."""
        S, _, M = values.shape
        order = self._on_front.byte().argsort(dim=1, descending=True, stable=True)
        order = order[:, : max(1, int(self._on_front.sum(1).max()))]
        fronts = self._values.gather(1, order[..., None].expand(-1, -1, M))
        fronts = torch.cat([fronts, self._measured.expand(S, -1, -1)], 1)
        feasible = values[..., :1] > INFEASIBLE
        # The middle of a row's feasible draws stands in for the others, to give their spread.
        middle = values.where(feasible, torch.nan).detach().nanmedian(0).values.nan_to_num()
        values = values.where(feasible, middle)
        spread = values.var(0)
        # Where there is no spread, the slope by the temperature would overflow into NaN.
        temperature = 0.01 * (spread.where(spread > 0, 0.0) + 1e-200).sqrt()
        size = max(1, _BLOCK // (S * fronts.shape[1]))
        blocks = zip(values.split(size, 1), temperature.split(size), strict=True)
        nearest = torch.cat(
            [largest_leads(block, fronts, scale).amin(-1) for block, scale in blocks], 1
        )
        return soft_step(nearest) * feasible[..., 0]

    def _is_apart(self, values: Tensor, pending: Tensor) -> Tensor:
        """Where ``S x N x M`` draws differ from every pending row's by more than its margin."""
        apart = torch.ones_like(values[..., 0], dtype=torch.bool)
        for row in pending.unbind(1):
            reach = margins(
                row.quantile(0.75, 0, interpolation="higher"), self._observed, self.margin
            )
            apart &= ((values - row[:, None]).abs() > reach).any(-1) | (row[:, :1] == INFEASIBLE)
        return apart


def feasible_objectives(
    samples: Tensor,
    objective: MCMultiOutputObjective,
    constraints: Sequence[Callable[[Tensor], Tensor]] | None,
) -> Tensor:
    """The objectives of ``... x m`` outcomes, ``INFEASIBLE`` where a constraint fails."""
    values = objective(samples)
    if not constraints:
        return values
    return values.masked_fill(~is_feasible(samples, constraints).unsqueeze(-1), INFEASIBLE)


def on_front(values: Tensor, measured: Tensor) -> Tensor:
    """Which of ``S x N x M`` draws are feasible, and on the front with ``P x M`` measurements."""
    best = is_non_dominated(torch.cat([values, measured.expand(len(values), -1, -1)], 1))
    return best[:, : values.shape[1]] & (values[..., 0] > INFEASIBLE)
