"""The suggest and observe loop over a table."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .assessment import Assessment, assess, unskilled
from .evidence import Evidence
from .features.pool import CandidatePool
from .features.selection import LABEL
from .planner import MethodChoice, ModelChoice, Planner
from .support.choices import repeatable
from .support.errors import PoolExhaustedError, listed
from .support.progress import report_progress
from .tables.cells import check_table, plain_numbers
from .tables.forecast import Forecast
from .tables.goals import Hit
from .tables.ledger import Ledger, open_ledger
from .tables.settings import Settings


class NoSkillWarning(UserWarning):
    """On rows that it has not seen, the model predicts an outcome no better than its mean."""


class Campaign:
    """Says which rows of a table to measure next.

    A row whose outcome cells are empty is a candidate, and a filled one is a measurement. The
    words ``pending`` and ``failed`` mean what they say. So ``table`` is all that is needed to go
    on later: a new campaign on it, with the same seed, suggests what this one would.

    Args:
        table: The candidates and what has been measured of them. It is never changed.
        objectives: For each outcome column, ``"max"``, ``"min"`` or a target value.
        constraints: Limits on measured columns, such as ``"resistivity <= 0.01"``.
        hit: In place of objectives, what to find the most of: a column of labels (0/1, true/false,
            yes/no), a condition such as ``"score <= -9.5"``, or several that must all hold.
        budget: How many rows to measure in all, those measured, pending or failed included.
        results: Measurements kept apart from the table, which then needs no outcome columns.
            They are entered as by ``observe``.
        on: The column of identifiers that both have. By default rows are matched by their index.
        features: The columns that describe a row; by default see ``CandidatePool``. A pool made
            from the same rows is used as it is.
        ignore: Columns to leave out of the default features.
        kinds: For any feature, what to read it as, such as ``"log"``: see ``CandidatePool``.
        zero_if_blank: Features in which a blank means 0.
        method: ``"auto"``, ``"pnd"``, ``"ppo"``, ``"hpi"``, ``"pje"``, ``"scv"``, ``"ehvi"``,
            ``"random"``, a schedule such as ``"hpi>pnd"``, or a function from a ``Situation`` to
            an acquisition function. For hits, ``"auto"``, ``"greedy"``, ``"lookahead"``,
            ``"rollout"`` or ``"random"``.
        model: ``"auto"``, ``"gp"``, ``"forest"``, for objectives ``"correlated"``, for hits
            ``"neighbors"``, or a function ``(X, Y) -> Model`` that returns a fitted BoTorch model.
        seed: Fixes every random choice.
        device: Where to score the rows, such as ``"cuda"``. By default, where the pool is.
        callbacks: Each is called with the campaign after every ``observe``.

    Attributes:
        pool: The ``CandidatePool``.
        planner: The ``Planner``, which takes ``evidence``.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        objectives: Mapping[Any, str | float] | None = None,
        *,
        constraints: Iterable[str] | str | None = None,
        hit: Hit | None = None,
        budget: int | None = None,
        results: pd.DataFrame | None = None,
        on: Hashable | None = None,
        features: Iterable[Hashable] | CandidatePool | None = None,
        ignore: Iterable[Hashable] = (),
        kinds: Mapping[Any, str] | None = None,
        zero_if_blank: Iterable[Hashable] = (),
        method: MethodChoice = "auto",
        model: ModelChoice = "auto",
        seed: int = 0,
        device: str | torch.device | None = None,
        callbacks: Iterable[Callable[["Campaign"], object]] = (),
    ) -> None:
        self._given = None
        if isinstance(features, CandidatePool):
            if kinds or zero_if_blank:
                raise ValueError("A pool is used as it is: give it the kinds and zero_if_blank.")
            self._given, features = features, features.features
            kinds, zero_if_blank = self._given.kinds, self._given.zero_if_blank
            if not self._given.table.index.equals(check_table(table).index):
                raise ValueError(
                    "Expected a pool made from the table's rows, but its index differs."
                )
        self._is_foreign = self._given is not None and not self._given.table[features].equals(
            table.reindex(columns=features)
        )
        # Pools are made again when results change the candidates, and an iterator serves once.
        self._make_pool = partial(
            CandidatePool,
            features=repeatable(features),
            ignore=repeatable(ignore),
            identifier=on,
            kinds=kinds,
            zero_if_blank=repeatable(zero_if_blank),
        )
        self._make_planner = partial(Planner, method=method, model=model, seed=seed)
        self.callbacks = list(callbacks)
        ledger = open_ledger(
            table,
            results,
            on,
            find=lambda ledger: settings_of(self._pool_of(ledger)),
            objectives=objectives,
            constraints=constraints,
            hit=hit,
            budget=budget,
        )
        self._ledger, self.goal = ledger, ledger.goal
        self.pool = self._pool_of(ledger).to(device)
        self.planner = self._make_planner(self.pool, self.goal)

    @property
    def table(self) -> pd.DataFrame:
        """The table as it now stands, to save."""
        return self._ledger.rows()

    @property
    def counts(self) -> dict[str, int]:
        """How many rows are ``measured``, ``pending``, ``failed`` and still ``open``.

        A row counts as the first of these that one of its cells is.
        """
        return self._ledger.counts

    @property
    def notes(self) -> list[str]:
        """Which results were made at other settings than the table gave, or were not in it."""
        return list(self._ledger.notes)

    @property
    def measured(self) -> pd.DataFrame:
        """The rows with a measured value, in the order of ``evidence``. Outcomes are numbers."""
        return self._ledger.measurements(np.flatnonzero(self._ledger.cells.measured))

    @property
    def pending(self) -> pd.DataFrame:
        """The rows for which a result is awaited."""
        return self._ledger.rows(np.flatnonzero(self._ledger.cells.pending.any(1)))

    @property
    def evidence(self) -> Evidence:
        """The measured, pending and free rows, as tensors."""
        cells, taken = self._ledger.cells, self._ledger.cells.taken
        rows, pending = self._ledger.candidate[taken], cells.pending[taken].any(1)
        allowed = ~taken[: len(self.pool)]
        return Evidence.of(self.pool.rows, rows, cells.values[taken], pending, allowed=allowed)

    def suggest(self, n: int = 1) -> pd.DataFrame:
        """The next ``n`` rows to measure, with their index. They become pending.

        Each has ``acq_value``, its score given the rows before it, and for each outcome
        ``<name>_pred``, ``<name>_low`` and ``<name>_high``: the median and a 90% interval. These
        are empty until there are enough measurements for a model. If fewer than ``n`` rows are
        left they are returned with a warning; with none left, ``PoolExhaustedError`` is raised.
        The same goes for the budget. A search for hits adds ``p_hit``, the chance of one.

        A ``NoSkillWarning`` says when the model has learned nothing about an outcome.
        """
        picks = self.preview(n)
        self.check_skill()
        self._ledger.mark_pending(self._ledger.positions(picks.index))
        return picks

    def preview(self, n: int = 1) -> pd.DataFrame:
        """What ``suggest`` would return, without making the rows pending."""
        return self.plan(n).table

    def plan(self, n: int = 1) -> Forecast:
        """``preview``, with the rows and each kind of figure under a name of its own."""
        evidence = self.evidence
        if len(evidence.X_pending) and not evidence.free.any():
            raise PoolExhaustedError(
                f"No row is left to choose: none is open, and {len(evidence.X_pending):,} are "
                "'pending', which here means that a row is being measured now. Enter their "
                "results. If the word marks rows not yet tried, as in EDBO+, empty those cells."
            )
        positions, values = self.planner.suggest(evidence, n)
        rows = self._ledger.rows(positions.numpy(force=True))
        return self._forecast(rows, values, evidence, self.pool.take(positions))

    def check_skill(self) -> None:
        """Give a ``NoSkillWarning`` if the model has learned nothing about an outcome."""
        report_progress("Testing the model on held-out rows")
        if names := unskilled(self.planner, self.evidence):
            warnings.warn(
                f"The model has learned nothing about {listed(names)}: on held-out rows its "
                "predictions are no better than the mean. Treat these suggestions as exploration, "
                "and check that the features bear on the outcome.",
                NoSkillWarning,
                stacklevel=3,
            )

    def observe(self, results: pd.DataFrame, on: Hashable | None = None) -> None:
        """Enter results: rows with the table's index and a column for each outcome.

        A cell holds a number, ``"failed"``, ``"pending"``, or nothing for a value that was not
        measured. A second, different value for a row is kept as a repeat, in a new row. With
        ``on``, rows are matched by that column of identifiers and not by their index.

        Results that have feature columns are taken as they were made: a row takes on the values
        that differ, and one that the table lacks is added. A warning says so.
        """
        ledger = self._ledger.record(results, on, lambda _: settings_of(self.pool))
        if ledger is not self._ledger:
            # Ranges and levels are found again, as a new campaign on the saved table finds them.
            pool = self._pool_of(ledger).to(self.pool.rows.device)
            self._ledger, self.pool, self.planner = (
                ledger,
                pool,
                self._make_planner(pool, self.goal),
            )
        for callback in self.callbacks:
            callback(self)

    def predict(self, rows: pd.DataFrame | Iterable[Hashable] | None = None) -> pd.DataFrame:
        """Scores and predictions, as in ``suggest``, from the measurements alone.

        ``rows`` is a DataFrame with the feature columns, or index labels of the table. By default
        it is the whole table.
        """
        return self.forecast(rows).table

    def forecast(self, rows: pd.DataFrame | Iterable[Hashable] | None = None) -> Forecast:
        """``predict``, with the rows and each kind of figure under a name of its own."""
        if isinstance(rows, pd.DataFrame):
            frame, X = rows, self.pool.encode(rows)
        else:
            ledger = self._ledger
            labels = [rows] if np.isscalar(rows) else rows
            at = slice(None) if labels is None else ledger.positions(pd.Index(labels))
            frame, X = ledger.rows(at), self.pool.take(ledger.candidate[at])
        evidence = self.evidence
        scores = self.planner.score(evidence, X) if len(X) else X.new_empty(0)
        return self._forecast(frame, scores, evidence, X)

    def front(self, shells: int = 1) -> pd.DataFrame:
        """The measured, feasible rows in the first ``shells`` strata, with their ``stratum``.

        In a search for hits, they are the hits found so far.
        """
        return self._ledger.front(shells)

    def assess(self, shell: int = 3) -> Assessment | None:
        """How well the model predicts measured rows that it is fitted without. None with no model.

        ``held_out`` follows the rows of ``measured``. The shell error covers ``shell`` strata.
        """
        return assess(self.planner, self.evidence, shell)

    def _pool_of(self, ledger: Ledger) -> CandidatePool:
        """The pool of a ledger's candidates. A given one serves until results change them."""
        if self._given is not None and not ledger.notes:
            return self._given
        if self._is_foreign:
            raise ValueError(
                "Results that change or add rows need a pool whose features are the table's own "
                "columns, but those of the pool that was given differ."
            )
        return self._make_pool(ledger.rows(slice(len(ledger.table))), outcomes=ledger.goal.outcomes)

    def _forecast(
        self, rows: pd.DataFrame, scores: Tensor, evidence: Evidence, X: Tensor
    ) -> Forecast:
        p_hit = self.planner.hit_probability(evidence, X) if self.goal.seeks_hits else None
        return Forecast.of(self.goal, rows, self.planner.predict(evidence, X), scores, p_hit)


def settings_of(pool: CandidatePool) -> Settings:
    """The features, the labels that they describe, and numbers that have not been varied yet."""
    others = [
        name
        for name, reason in pool.left_out.items()
        if reason == LABEL or (reason == "constant" and plain_numbers(pool.table[name]) is not None)
    ]
    return Settings(pool.features, others)
