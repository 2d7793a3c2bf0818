"""The suggest and observe loop over a table."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .assessment import Assessment, Outlook, assess, outlook, unskilled
from .deciding.effects import Effect, effects
from .deciding.importance import importance
from .deciding.predictions import Expected, scored, scored_in_pool
from .deciding.reasons import reasons
from .deciding.recommendation import Recommendation
from .evidence import Evidence
from .features.pool import ASKED, CandidatePool
from .findings import Standings, evidence_of, identify, pool_options, settings_of
from .planner import MethodChoice, ModelChoice, Planner
from .rounds import Conditions, Names, Stakes, round_of
from .side_data import Earlier, Estimates, SideData, Trust, trust
from .support.choices import repeatable
from .support.errors import PoolExhaustedError, listed
from .support.progress import report_progress
from .tables.doubts import DoubtWarning, doubts
from .tables.forecast import Forecast
from .tables.goals import Goal, Hit
from .tables.ledger import Ledger, open_ledger
from .tables.reading.cells import check_table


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
        constraints: Limits such as ``"resistivity <= 0.01"``, ``"quality >= fair"``, or for a
            yes/no column ``"stable"``. One on a known column narrows the rows.
        hit: In place of objectives, what to find the most of: a column of labels (0/1, true/false,
            yes/no), a condition such as ``"score <= -9.5"``, or several that must all hold.
        budget: How many rows to measure in all, those measured, pending or failed included. With a
            ``cost``, how much to spend on them.
        cost: The column of what each row costs, which is no feature. Rows are then chosen for the
            most finds for their cost.
        diverse: A column of groups, or ``"scaffold"`` for those of the molecules. Each further find
            in a group counts for less.
        known: Outcomes that are given beforehand for some rows, such as prices. They are exact, and
            do not make a row measured. One that every row has is known without this.
        bounds: The least and the most that an outcome can be, such as ``{"yield": (0, 100)}``.
        noise: The standard deviation of one measurement, for an outcome's cells without a ``±``.
        levels: The grades of an outcome, lowest first.
        estimates: For an outcome, a column (or a list of them) that should rise with it, such as a
            calculated value. It may have other units and gaps, and is no feature.
        earlier: Tables of related campaigns, in a list or by name. They teach the model and choose
            the first rows, and count in no front or budget.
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
        grouping: With ``diverse``, what names the rows' groups.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        objectives: Mapping[Any, str | float] | None = None,
        *,
        constraints: Iterable[str] | str | None = None,
        hit: Hit | None = None,
        budget: float | None = None,
        cost: Hashable | None = None,
        diverse: Hashable | None = None,
        known: Iterable[Hashable] = (),
        bounds: Mapping[Any, tuple[float | None, float | None]] | None = None,
        noise: Mapping[Any, float] | None = None,
        levels: Mapping[Any, Sequence[object]] | None = None,
        estimates: Estimates | None = None,
        earlier: Earlier | None = None,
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
        self._kept: Evidence | None = None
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
            identifier=on,
            kinds=kinds,
            zero_if_blank=repeatable(zero_if_blank),
        )
        self._on, self._ignore = on, [ignore] if isinstance(ignore, str) else list(ignore)
        self._side = SideData(estimates, earlier)
        self._ignore += self._side.columns
        self._make_planner = partial(Planner, method=method, model=model, seed=seed)
        self.callbacks = list(callbacks)
        parse = partial(
            Goal.parse,
            objectives,
            constraints,
            hit=hit,
            budget=budget,
            cost=cost,
            diverse=diverse,
            known=known,
            bounds=bounds,
            noise=noise,
            levels=levels,
        )
        ledger = open_ledger(
            table, results, on, find=lambda ledger: settings_of(self._pool_of(ledger)), parse=parse
        )
        self.goal = ledger.goal
        self._adopt(ledger, device)

    @property
    def table(self) -> pd.DataFrame:
        """The table as it now stands, to save."""
        return self._ledger.rows()

    @property
    def counts(self) -> dict[str, int]:
        """How many candidates are ``measured``, ``pending``, ``failed`` and still ``open``.

        A candidate counts as the first of these that one of its cells is.
        """
        return self._ledger.counts

    @property
    def notes(self) -> list[str]:
        """Which results were made at other settings than the table gave, or were not in it."""
        return list(self._ledger.notes)

    @property
    def doubts(self) -> list[str]:
        """Replicates that disagree, stray values, and an outcome that may be a known one."""
        return doubts(self._ledger, self.planner.outliers(self._evidence).numpy(force=True))

    @property
    def measured(self) -> pd.DataFrame:
        """The rows with a measured value, in the order of ``evidence``. Outcomes are numbers."""
        return self._ledger.measurements(np.flatnonzero(self._ledger.cells.measured))

    @property
    def pending(self) -> pd.DataFrame:
        """The rows for which a result is awaited."""
        return self._ledger.rows(np.flatnonzero(self._ledger.cells.awaited))

    @property
    def candidates(self) -> np.ndarray:
        """For each row of the pool, the position of the first row that is the same candidate."""
        return self._ledger.same.copy()

    @property
    def records(self) -> list[Hashable]:
        """The columns that tell of one run: rounds, dates, notes, results. Repeats lack them."""
        return list(self._ledger.records)

    @property
    def ledger(self) -> Ledger:
        """The rows and their outcome cells, to read. Results are entered by ``observe``."""
        return self._ledger

    @property
    def evidence(self) -> Evidence:
        """The measured, pending and free rows, as tensors."""
        return self._stakes.on(evidence_of(self._ledger, self.pool), self._ledger.tried)

    @property
    def _evidence(self) -> Evidence:
        """``evidence``, kept for our own use until the ledger changes."""
        if self._kept is None:
            self._kept = self.evidence
        return self._kept

    @property
    def spent(self) -> float:
        """What the measured, pending and failed rows have cost, or else how many they are."""
        tried = self._ledger.tried
        return len(tried) if (cost := self._stakes.cost_of(tried)) is None else cost

    def suggest(
        self, n: int = 1, *, remeasure: int = 0, same: Names = (), where: Conditions = ()
    ) -> pd.DataFrame:
        """The next ``n`` rows to measure, with their index. They become pending.

        Each has ``acq_value``, its score given the rows before it, and for each outcome
        ``<name>_pred``, ``<name>_low`` and ``<name>_high``: the median and a 90% interval. These
        are empty until there are enough measurements for a model. If fewer than ``n`` rows are
        left they are returned with a warning; with none left, ``PoolExhaustedError`` is raised.
        The same goes for the budget. A search for hits adds ``p_hit``, the chance of one, and
        once a run has failed there is ``p_success``. With a cost, ``batch_cost`` is the total.
        ``reason`` says in a few words why the row was picked.

        The rows meet all of ``where``, such as ``["temp <= 105", "ligand != A"]``, and share their
        values of the columns ``same``: those that give the best full batch. Both are for this batch
        alone.

        The last ``remeasure`` of the rows are measured ones, whose place on the front or among the
        hits is most in doubt. The table gains a pending copy of each, which takes its next result.

        A ``NoSkillWarning`` says when the model has learned nothing about an outcome, and a
        ``DoubtWarning`` gives the ``doubts``.
        """
        self.check_values()
        picks = self.plan(n, remeasure=remeasure, same=same, where=where).table
        self.check_skill()
        self._ledger.mark_pending(self._ledger.positions(picks.index))
        self._kept = None
        return picks

    def preview(
        self, n: int = 1, *, remeasure: int = 0, same: Names = (), where: Conditions = ()
    ) -> pd.DataFrame:
        """What ``suggest`` would return, without making the rows pending."""
        self.check_values()
        return self.plan(n, remeasure=remeasure, same=same, where=where).table

    def plan(
        self, n: int = 1, *, remeasure: int = 0, same: Names = (), where: Conditions = ()
    ) -> Forecast:
        """``preview``, with the rows and each kind of figure under a name of its own."""
        evidence = self._evidence
        if not remeasure and not evidence.free.any():
            self._explain_exhaustion(evidence)
        allowed, plates = round_of(self._ledger, same, where, evidence.free.device)
        positions, values = self.planner.suggest(
            evidence, n, remeasure, allowed=allowed, plates=plates
        )
        at = positions.numpy(force=True)
        X, known = self.pool.take(positions), evidence.known_at(positions)
        expected = Expected.of(self.planner, evidence, X, known)
        picks = self._forecast(self._ledger.to_measure(at), values, expected)
        why = reasons(self.planner, evidence, positions, values, expected)
        return replace(picks, cost=self._stakes.cost_of(at), reasons=why)

    def trust(self) -> list[Trust]:
        """How far the model relies on each source of side data. Each prints as a sentence."""
        return trust(self.planner, self._evidence)

    def check_values(self) -> None:
        """Give a ``DoubtWarning`` for each of the ``doubts``."""
        for sentence in self.doubts:
            warnings.warn(sentence, DoubtWarning, stacklevel=3)

    def check_skill(self) -> None:
        """Give a ``NoSkillWarning`` if the model has learned nothing about an outcome."""
        report_progress("Testing the model on held-out rows")
        if names := unskilled(self.planner, self._evidence):
            warnings.warn(
                f"The model has learned nothing about {listed(names)}: on held-out rows its "
                "predictions are no better than the mean. Treat its suggestions as exploration, "
                "and check that the features bear on the outcome.",
                NoSkillWarning,
                stacklevel=3,
            )

    def observe(self, results: pd.DataFrame, on: Hashable | None = None) -> None:
        """Enter results: rows with the table's index and a column for each measured outcome.

        A cell holds a value, ``"failed"``, ``"pending"``, or nothing for a value that was not
        measured. A second, different value for a row is kept as a repeat, in a new row. With
        ``on``, rows are matched by that column of identifiers and not by their index.

        Results that have feature columns are taken as they were made: a row takes on the values
        that differ, and one that the table lacks is added. A warning says so. A round or a
        date is kept with its measurement, in a new column if the table has none.
        """
        self._kept = None
        ledger = self._ledger.record(results, on, lambda _: settings_of(self.pool))
        if ledger is not self._ledger:
            # Ranges and levels are found again, as a new campaign on the saved table finds them.
            self._adopt(ledger, self.pool.rows.device)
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
        evidence, ledger = self._evidence, self._ledger
        if isinstance(rows, pd.DataFrame):
            X = self.pool.encode(rows)
            known = None if evidence.known is None else X.new_tensor(self.goal.read_known(rows))
            return self._forecast(rows, *scored(self.planner, evidence, X, known))
        labels = [rows] if np.isscalar(rows) else rows
        at = slice(None) if labels is None else ledger.positions(pd.Index(labels))
        figures = scored_in_pool(self.planner, evidence, ledger.candidate[at])
        return self._forecast(ledger.rows(at), *figures)

    def front(self, shells: int = 1) -> pd.DataFrame:
        """The measured, feasible candidates of the first ``shells`` strata, with their ``stratum``.

        In a search for hits, they are the hits found so far, best first. Each has the mean of its
        replicates. With noise there are also ``n``, how many those are, and ``p_front``, the
        chance that its true values are on the front of the measured candidates. A ``DoubtWarning``
        gives the ``doubts``.
        """
        rows = self.standings().front(shells).table(self.goal.outcomes)
        self.check_values()
        return rows if self.grouping is None else self.grouping.labelled(rows)

    def recommend(self) -> pd.DataFrame:
        """A few measured candidates that sum up the ``front``, or the best of the hits.

        ``why`` says whether a row is an objective's best or a balanced one. ``ties`` lists the
        labels of the rows that differ from it by less than the noise, in every objective. The noise
        is what replicates show or what is stated. Without any, only equal rows tie.
        """
        rows = self.recommendation().table
        self.check_values()
        return rows if self.grouping is None else self.grouping.labelled(rows)

    def recommendation(self) -> Recommendation:
        """``recommend``, with the rows, the reasons and the ties under names of their own."""
        return Recommendation.of(self.goal, self.standings())

    def found_by_group(self) -> pd.Series:
        """With ``diverse``, how many hits or front rows each group has, the most first."""
        if self.grouping is None:
            raise ValueError(
                "There are no groups. Give the campaign diverse='scaffold' or a column."
            )
        return self.grouping.names(self.standings().front().rows).value_counts()

    def near_misses(self) -> pd.DataFrame:
        """The candidates off the ``front`` with a ``p_front`` of 0.1 or more, likeliest first."""
        return self.standings().near_misses().table(self.goal.outcomes)

    def standings(self) -> Standings:
        """Every measured candidate, with what ``front`` gives of it in named parts."""
        return Standings.of(self._ledger, self.planner)

    def outlook(self, n: int = 10) -> Outlook:
        """What ``n`` more picks are expected to add, what is still hidden, and whether to stop.

        It looks past the budget, so it also says whether one more plate would pay.
        """
        return outlook(self.planner, self._evidence, n)

    def explain(self) -> pd.DataFrame:
        """How much each feature column (a line) matters to each outcome (a column).

        The shares of an outcome sum to 1. An interaction counts for each column that takes part.
        An outcome that is known for every row, or has had only one value, is left out. This is what
        the model believes, so a ``NoSkillWarning`` says when that is worth nothing.
        """
        shares = importance(self.planner, self._evidence)
        self.check_skill()
        return shares

    def effects(self, columns: Iterable[Hashable] | None = None) -> list[Effect]:
        """The predicted outcomes by the level or value of these columns, for ``plot_effects``.

        By default they are the few columns that matter most.
        """
        return effects(self.planner, self._evidence, columns)

    def assess(self, shell: int = 3) -> Assessment | None:
        """How well the model predicts measured rows that it is fitted without. None with no model.

        ``held_out`` follows the rows of ``measured``. The shell error covers ``shell`` strata.
        """
        return assess(self.planner, self._evidence, shell)

    def _adopt(self, ledger: Ledger, device: str | torch.device | None) -> None:
        pool = self._side.inform(self._pool_of(ledger).to(device), ledger.table, self.goal)
        planner = self._make_planner(pool, self.goal)
        identify(ledger, pool, self._on)
        self._stakes = Stakes.of(ledger.table, self.goal, pool)
        self.grouping = self._stakes.grouping
        self._ledger, self.pool, self.planner = ledger, pool, planner

    def _explain_exhaustion(self, evidence: Evidence) -> None:
        """Raise if there is more to say than that every row has been tried."""
        if (self._ledger.untried & self._ledger.screened).any():
            raise PoolExhaustedError(
                "No row is left to choose: each open row is past a limit on "
                f"{listed(self.goal.screens)}, which is known beforehand."
            )
        if len(evidence.X_pending):
            raise PoolExhaustedError(
                f"No row is left to choose: none is open, and {len(evidence.X_pending):,} are "
                "'pending', which here means that a row is being measured now. Enter their "
                "results. If the word marks rows not yet tried, as in EDBO+, empty those cells."
            )

    def _pool_of(self, ledger: Ledger) -> CandidatePool:
        """The pool of a ledger's candidates. A given one serves until results change them."""
        if self._given is not None and not ledger.notes:
            return self._given
        if self._is_foreign:
            raise ValueError(
                "Results that change or add rows need a pool whose features are the table's own "
                "columns, but those of the pool that was given differ."
            )
        rows, (outcomes, ignored) = ledger.rows(slice(len(ledger.table))), pool_options(ledger)
        ignored |= dict.fromkeys(self._ignore, ASKED)
        return self._make_pool(rows, outcomes=outcomes, ignore=ignored)

    def _forecast(self, rows: pd.DataFrame, scores: Tensor, expected: Expected) -> Forecast:
        prediction, p_hit, p_success = expected
        if p_hit is not None and self.goal.screens:
            p_hit = p_hit.masked_fill(p_hit.new_tensor(self.goal.screened(rows)) > 0, 0.0)
        return Forecast.of(self.goal, rows, prediction, scores, p_hit, p_success)
