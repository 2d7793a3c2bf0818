"""Side data, modelled once, as further columns of a pool."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..models.gp.fit import fit_gp
from ..models.gp.warp import Warp, rank_warp
from ..models.layout import TREND_SPREAD, Block, Layout
from ..posterior.exact_gp import ExactGPs
from ..support.rows import Rows, WideRows
from ..tables.reading.cells import find_column, name_key
from ..tables.reading.outcomes import read_outcome
from .pool import CandidatePool
from .storage import PackedRows

# Side data is modelled from at most this many rows, of which this share are the most extreme.
_MOST_ROWS, _EXTREME = 1500, 1 / 3


@dataclass(frozen=True, eq=False)
class Trend:
    """What one source says of one outcome at any row, in about standard deviations of its values.

    Attributes:
        source: What to call it.
        pool: The rows of which it has values, among others.
        values: One for each of those rows, or NaN. They are not all equal.
        column: For estimates, the column in which a row carries its own, to be taken as it is.
    """

    outcome: Hashable
    source: str
    pool: CandidatePool
    values: Tensor
    column: Hashable | None = None

    @cached_property
    def given(self) -> Tensor:
        """The positions of the rows that have a value."""
        return (~self.values.isnan()).nonzero()[:, 0]

    def scaled(self, values: Tensor) -> Tensor:
        """From the source's units to the trend's."""
        return self._warp.to_latent(values)

    def of_pool(self, rows: slice) -> Tensor:
        """The trend at some of its own pool's rows."""
        if self.column is not None and len(self.given) == len(self.values):
            return self.scaled(self.values[rows])
        predicted = self._predicted(self.pool.rows)[rows]
        return predicted if self.column is None else self._completed(self.values[rows], predicted)

    def of_rows(self, rows: pd.DataFrame) -> Tensor:
        """The trend at any rows that have the feature columns."""
        # A condition that is constant in the campaign, such as its temperature, goes unsaid.
        names = set(map(name_key, rows.columns))
        rows = rows.copy(deep=False)
        for name in self.pool.features:
            if name_key(name) not in names:
                rows[name] = self.pool.table[name].iloc[-1]
        predicted = self._predicted(self.pool.encode(rows))
        if self.column is None or name_key(self.column) not in names:
            return predicted
        own = read_outcome(rows[find_column(self.column, rows.columns)]).values
        return self._completed(predicted.new_tensor(own), predicted)

    def _completed(self, own: Tensor, predicted: Tensor) -> Tensor:
        return predicted.where(own.isnan(), self.scaled(own))

    @cached_property
    def _warp(self) -> Warp:
        return rank_warp(self.values[self.given])

    @cached_property
    def _model(self) -> ExactGPs:
        z = self.scaled(self.values[self.given])
        order = z.abs().argsort(descending=True, stable=True).numpy(force=True)
        np.random.default_rng(0).shuffle(order[int(_EXTREME * _MOST_ROWS) :])
        kept = np.sort(order[:_MOST_ROWS])
        X = self.pool.take(self.given[kept])
        return ExactGPs(fit_gp(X, z[kept, None], layout=self.pool.layout).models)

    @torch.no_grad()
    def _predicted(self, X: Rows) -> Tensor:
        model = self._model
        return (model.shift + model.scale * model.marginals(X, prior_variance=True)[0])[0]


class InformedPool(CandidatePool):
    """A pool whose features end in a column for each trend. To all else it is the ``plain`` one.

    Attributes:
        levels: The ``N x k`` trends at the pool's rows.
    """

    def __init__(self, plain: CandidatePool, trends: Sequence[Trend], levels: Tensor) -> None:
        vars(self).update(vars(plain._copy()))
        self.plain, self.trends, self.levels = plain, list(trends), levels.to(plain.packed.device)
        self.layout = self.layout_for([])

    def layout_for(self, outcomes: Sequence[Hashable]) -> Layout:
        outputs, start = {name: i for i, name in enumerate(outcomes)}, self.plain.layout[-1].stop
        return self.plain.layout + tuple(
            Block(trend.source, "trend", at, at + 1, outputs.get(trend.outcome))
            for at, trend in enumerate(self.trends, start)
        )

    @cached_property
    def X(self) -> Tensor:
        return self.rows[:]

    @cached_property
    def rows(self) -> Rows:
        if self.packed.is_floating_point():
            return torch.cat([self.packed, _as_features(self.levels)], -1)
        return WideRows(PackedRows(self.packed, self.layout), _as_features(self.levels))

    def to(self, device: str | torch.device | None) -> CandidatePool:
        return self._on(self.plain.to(device))

    def with_kinds(self, kinds: Mapping[Any, str]) -> CandidatePool:
        return self._on(self.plain.with_kinds(kinds))

    def encode(self, rows: pd.DataFrame) -> Tensor:
        X = self.plain.encode(rows)
        levels = torch.stack([trend.of_rows(rows).to(X) for trend in self.trends], -1)
        return torch.cat([X, _as_features(levels)], -1)

    def _on(self, plain: CandidatePool) -> CandidatePool:
        return self if plain is self.plain else InformedPool(plain, self.trends, self.levels)


def _as_features(levels: Tensor) -> Tensor:
    """On about the unit interval, for the models that take a trend as any other number."""
    return 0.5 + TREND_SPREAD * levels
