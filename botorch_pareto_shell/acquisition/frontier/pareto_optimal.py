"""The probability of being on the front of the whole pool, not only beyond what is measured."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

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
from .drawn import INFEASIBLE, Covers, DrawnFronts, DrawnRows, ranked
from .outsiders import Outsiders
from .shortlist import Shortlister, thinned

# In a batch, a draw counts this much less for each pending row that is on its front.
_HEDGE = 0.8
# So many pending rows are drawn jointly with the shortlist, and further ones given those.
_PENDING_ANCHORS = 128
# Past the shortlist, rows are found one by one until so many are pending. Their PND allows for
# at most so many of the pending rows.
_ONE_BY_ONE, _BELIEVED = 32, 128
# When every row is scored, about this many times the shortlist is drawn, so many at a time.
_MOST_DRAWN, _DRAWN_AT_ONCE = 3, 256
# Which rows those are is judged against the fronts of so many draws, of so many points each.
_FRONTS, _POINTS = 4, 64


class ProbabilityParetoOptimal(MultiObjectiveMCAcquisitionFunction):
    """``P(f(x) is feasible, and neither a measurement nor a row of the pool dominates it)``.

    That is never above PND, so PND gives a shortlist. The shortlist is drawn jointly, and a row's
    value is the share of draws in which it is on the front. Rows outside the shortlist are no
    rivals, which overstates the values when many rows are in the running. PND counts as one more
    draw, which keeps rows that never made a front in order.

    Any other row is drawn given the shortlist's draws. In a pool of more than three shortlists,
    that holds for about so many rows: the most promising by their own predictions. Each of the
    rest gets the mean value of a drawn sample of the pool's rows that promise as much. Picks come
    from the shortlist first, so no other candidate of the pool is valued above its best.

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

    pool_chunk_size = 2**13
    # Whether it draws measurements near the predicted front, or else values beyond the measured.
    _as_measured = False
    X_pending: Tensor | None
    _listed: DrawnRows
    _outsiders: Outsiders | None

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
        self._pnd_share = 1 / (n_samples + 1)  # It counts as one more draw.
        self._free_keys: set[bytes] | None = None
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
        self._rows, pnd = shortlist(X_pool, self._free, self.shortlist)
        listed = X_pool[self._rows]
        rivals = listed if X_pending is None else torch.cat([listed, X_pending])
        self._places: dict[bytes, int] = {}
        slots = [self._places.setdefault(key, len(self._places)) for key in row_keys(rivals)]
        distinct = rivals[np.unique(slots, return_index=True)[1].tolist()]
        anchors, *others = distinct.split(self.shortlist + _PENDING_ANCHORS)
        noisy = correlated = self._as_measured
        self._draws = PoolDraws(self.model, anchors, self.n_samples, self.seed, noisy, correlated)
        samples = [self._draws.values, *(self._draws.at(X, together=True) for X in others)]
        self._values = feasible_objectives(torch.cat(samples, 1), self.objective, self.constraints)
        self._on_front = on_front(self._values, self._measured)
        at = self._rows.new_tensor(slots[: len(listed)])
        self._unspent = DrawnRows(*self._placed(at), pnd)
        self._fronts: DrawnFronts | None = None
        self._read_draws()
        self._clear_pending()
        self.set_X_pending(X_pending)
        self._snapshot = Snapshot(self.model)

    def _read_draws(self) -> None:
        """Derive what a subclass needs from the draws, before any row is pending."""

    def _follow_model(self) -> None:
        if not self._snapshot.matches(self.model):
            self._read_model()

    @t_batch_mode_transform()
    def forward(self, X: Tensor) -> Tensor:
        """Score ``batch_shape x 1 x d`` rows, giving a ``batch_shape`` tensor."""
        refuse_joint(self, X)
        self._follow_model()
        rows = X.reshape(-1, X.shape[-1])
        is_rival, (pnd, value, is_estimated) = self._slots(rows) >= 0, self._estimates(rows)
        for at in (is_rival | ~is_estimated).nonzero().squeeze(-1).split(_DRAWN_AT_ONCE):
            value = value.index_put((at,), self._now(DrawnRows(*self._draws_at(rows[at]), pnd[at])))
        return self._behind_shortlist(rows, value, is_rival).view(X.shape[:-2]).to(X)

    def _estimates(self, X: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The PND of ``N x d`` rows, their values as outsiders, and whether they are such."""
        if self._free.sum() <= (kept := _MOST_DRAWN * self.shortlist):
            pnd = self._shortlist.pnd(X)
            return pnd, torch.zeros_like(pnd), torch.zeros_like(pnd, dtype=torch.bool)
        fronts = [
            thinned(pareto_front(torch.cat([values[wins], self._measured])), _POINTS)
            for values, wins in zip(self._values[:_FRONTS], self._on_front[:_FRONTS], strict=True)
        ]
        rate = partial(self._shortlist.promise, fronts=fronts, worth=self._worth_of_win)
        if self._outsiders is None:
            rows = self._free.nonzero().squeeze(-1)
            self._outsiders = Outsiders(self.X_pool, rows, kept, lambda x: rate(x)[1], self._drawn)
        (pnd, promise), sample, share = rate(X), self._outsiders.sample, self._pnd_share
        earned = self._outsiders.mean_at(promise, self._now(sample) - share * sample.pnd)
        return pnd, self._capped(earned + share * pnd, pnd), self._outsiders.include(promise)

    def _behind_shortlist(self, X: Tensor, value: Tensor, is_rival: Tensor) -> Tensor:
        """The values, with the other candidates at most just short of the shortlist's best."""
        if self.X_pending is not None and len(self.X_pending) >= len(self._rows):
            return value  # The shortlist may be used up, and then picks come from the others.
        most = float(self._now(self._listed).max()) * (1 - 1e-6)
        if len(ahead := ((value > most) & ~is_rival).nonzero().squeeze(-1)) == 0:
            return value
        if self._free_keys is None:
            self._free_keys = set(compress(row_keys(self.X_pool), self._free.tolist()))
        in_pool = is_rival.new_tensor([key in self._free_keys for key in row_keys(X[ahead])])
        return value.index_fill(0, ahead[in_pool], most)

    @torch.no_grad()
    def set_X_pending(self, X_pending: Tensor | None = None) -> None:
        """Discount what the ``p x d`` rows that are being measured stand to find."""
        before, self.X_pending = self.X_pending, (X_pending := as_pending(X_pending))
        # A batch adds one row at a time, and then only that row is new work.
        if before is None or X_pending is None or not torch.equal(before, X_pending[: len(before)]):
            before = None
            self._clear_pending()
        if X_pending is not None and len(new := X_pending[0 if before is None else len(before) :]):
            for X in new.split(_DRAWN_AT_ONCE):
                self._add_pending(*(self._in_reserve(X) or self._draws_at(X)))

    def _clear_pending(self) -> None:
        self._pending: list[Covers] = []
        self._reserves: list[_Reserve] = []
        self._outsiders = None
        self._listed, self._weights = replace(self._unspent), self._values.new_ones(self.n_samples)

    def _add_pending(self, values: Tensor, wins: Tensor) -> None:
        """Count rows as pending, given their ``S x p x M`` objectives and ``S x p`` wins."""
        high = ranked(values, math.ceil(0.75 * (self.n_samples - 1)))
        self._pending.append(Covers.of(values, margins(high, self._observed, self.margin)))
        self._weights = self._weights * _HEDGE ** wins.sum(1)
        self._weights = self._weights / self._weights.mean()

    def pool_scores(self, choices: Rows, q: int) -> PoolScores:
        """Its scores for a batch of ``q`` among ``N x d`` choices."""
        self._follow_model()
        self._reserves = []
        return PoolScores(self, choices, self._contenders)

    def _contenders(self, choices: Rows, eligible: Tensor) -> Contenders:
        """The eligible rows of the shortlist, or else the best by PND, which also decides a tie."""
        rows, drawn = self._rows, self._listed
        if choices is not self.X_pool or not eligible[rows].any():
            reserve = self._reserve(choices, eligible)
            rows, drawn = reserve.rows, reserve.drawn
        return Contenders(rows[left := eligible[rows]], self._now(drawn)[left])

    def _reserve(self, choices: Rows, eligible: Tensor) -> "_Reserve":
        """The best rows by PND. In a long batch they serve many picks, which keeps it linear."""
        p = 0 if self.X_pending is None else len(self.X_pending)
        self._reserves = [each for each in self._reserves if p < each.until]
        for each in self._reserves:
            if each.choices is choices and each.serves(eligible):
                return each
        k, pending = len(self._rows), None
        if choices is self.X_pool:
            k = 1 if p < _ONE_BY_ONE else p // 2
            pending = None if self.X_pending is None else thinned(self.X_pending, _BELIEVED)
        rows = self._shortlist(choices, eligible, k, pending)[0]
        drawn = self._drawn(X := choices[rows])
        places = {key: slot for slot, key in enumerate(row_keys(X))}
        reserve = _Reserve(choices, eligible.clone(), p + k, rows, drawn, drawn.wins, places)
        self._reserves.append(reserve)
        return reserve

    def _in_reserve(self, X: Tensor) -> tuple[Tensor, Tensor] | None:
        """``_draws_at``, if a reserve has drawn these rows already."""
        for each in self._reserves:
            if min(slots := [each.places.get(key, -1) for key in row_keys(X)]) >= 0:
                return each.drawn.values[:, slots], each.wins[:, slots]
        return None

    def _now(self, drawn: DrawnRows) -> Tensor:
        """The values of rows, once they have caught up with the pending ones."""
        drawn.catch_up(self._pending)
        return self._capped(self._value(drawn), drawn.pnd)

    def _value(self, drawn: DrawnRows) -> Tensor:
        """The ``N`` values of drawn rows, which a subclass may add to."""
        return (self._weights @ drawn.wins + drawn.pnd) * self._pnd_share

    def _worth_of_win(self, values: Tensor) -> Tensor:
        """What a draw adds to a row's value where it wins with these ``N x M`` objectives."""
        return torch.ones_like(values[:, 0])

    def _capped(self, values: Tensor, pnd: Tensor) -> Tensor:
        """No chance of being on the front is above PND."""
        return torch.minimum(values, pnd)

    def _slots(self, X: Tensor) -> Tensor:
        """Where each of ``N x d`` rows is among the rivals, or -1."""
        return self._rows.new_tensor([self._places.get(key, -1) for key in row_keys(X)])

    def _placed(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        return self._values[:, slots], self._on_front[:, slots].double()

    def _drawn(self, X: Tensor) -> DrawnRows:
        parts = zip(*map(self._draws_at, X.split(_DRAWN_AT_ONCE)), strict=True)
        values, wins = (torch.cat(each, 1) for each in parts)
        return DrawnRows(values, wins, self._shortlist.pnd(X))

    def _draws_at(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """The ``S x N x M`` objectives of ``N x d`` rows, and whether each is on the front."""
        values, wins = self._placed(slots := self._slots(X))
        if (others := slots < 0).any():
            self._fronts = self._fronts or DrawnFronts(self._values, self._on_front, self._measured)
            drawn = feasible_objectives(self._draws.at(X[others]), self.objective, self.constraints)
            values[:, others], wins[:, others] = drawn, self._fronts.escaped(drawn)
        return values, wins


class _Reserve(NamedTuple):
    """The best ``rows`` among some of the choices, to pick from ``until`` so many are pending."""

    choices: Rows
    among: Tensor
    until: int
    rows: Tensor
    drawn: DrawnRows
    wins: Tensor  # with no row pending
    places: dict[bytes, int]

    def serves(self, eligible: Tensor) -> bool:
        """Whether the best of the eligible rows are here."""
        return bool(eligible[self.rows].any() and not (eligible & ~self.among).any())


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
