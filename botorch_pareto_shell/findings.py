"""A ledger joined to a pool and a planner: its candidates, its evidence, its front, its doubts."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from .evidence import Evidence
from .features.identity import first_equal_rows
from .features.kinds import KINDS, kind_of
from .features.selection import (
    CONSTANT,
    IDENTIFIER,
    LABEL,
    Roles,
    is_record,
    parsed_columns,
    reasons_to_leave_out,
)
from .tables.doubts import doubts
from .tables.forecast import in_full
from .tables.goals import Goal
from .tables.identifiers import identifiers
from .tables.ledger import Ledger
from .tables.reading.cells import find_column, plain_numbers, with_columns
from .tables.reading.names import is_unnamed, names_key
from .tables.reading.outcomes import Notation
from .tables.replicates import pooled_strata
from .tables.settings import Settings

if TYPE_CHECKING:
    from .features.pool import CandidatePool
    from .planner import Planner

#: A candidate off the front is a near miss if it has this chance of truly being on it.
NEAR = 0.1


class Standings(NamedTuple):
    """The measured candidates, with their means."""

    rows: pd.DataFrame  # each one's first row. A bound, a grade or a yes is written as such.
    means: np.ndarray  # those outcomes as numbers
    assured: np.ndarray  # the same, with each bound at the least favourable value that it allows
    variances: np.ndarray  # of the noise in the means; NaN where none is known
    stratum: np.ndarray  # 0 if it is not completely measured, or not certain to be feasible
    margin: np.ndarray  # how far a hit is within the limits; 0 for a front
    n: np.ndarray | None = None  # how many measurements it has, if there is noise
    p_front: np.ndarray | None = None  # likewise: the chance that its true values are in stratum 1

    @classmethod
    def of(cls, ledger: Ledger, planner: "Planner | None") -> "Standings":
        """Without a planner there is no ``p_front``."""
        goal, at = ledger.goal, np.flatnonzero(ledger.cells.measured)
        first, n, means, strata = pooled_strata(ledger.cells.at(at), ledger.candidate_at(at), goal)
        is_within = ~ledger.screened[ledger.place[at[first]]]
        rows, strata = ledger.rows(at[first]), strata * is_within
        for i, name in enumerate(goal.outcomes):
            words = ledger.notations[i].words if goal.quantities else ()
            rows[name] = Notation("", words).write(means.column(i))
        Y = means.values
        assured = goal.assured(torch.from_numpy(Y), torch.from_numpy(means.side)).numpy()
        plain = cls(rows, Y, assured, np.full_like(Y, np.nan), strata, _margins(goal, Y))
        if not ledger.is_noisy:
            return plain
        if planner is None:
            return plain._replace(n=n)
        chances = planner.front_probability(evidence := evidence_of(ledger, planner.pool))
        p = strata == 1 if chances is None else chances.numpy(force=True)[first] * is_within
        variances = planner.mean_variances(evidence).numpy(force=True)[first]
        return plain._replace(variances=variances, n=n, p_front=p.astype(float))

    def at(self, positions: np.ndarray) -> "Standings":
        """Those at these positions."""
        parts: list[Any] = [None if part is None else part[positions] for part in self[1:]]
        return Standings(self.rows.iloc[positions], *parts)

    def ranked(self) -> "Standings":
        """The feasible ones by stratum, or the hits with the best first."""
        order = np.lexsort([-self.margin, self.stratum])
        return self.at(order[self.stratum[order] >= 1])

    def front(self, shells: int = 1) -> "Standings":
        """Those of the first strata, as ``ranked``."""
        if shells < 1:
            raise ValueError(f"Expected at least 1 shell, got {shells}.")
        return self.at(np.flatnonzero(self.stratum <= shells)).ranked()

    def near_misses(self) -> "Standings":
        """Those that noise may have kept off the front, the likeliest first."""
        p = np.zeros(len(self.rows)) if self.p_front is None else self.p_front
        near = np.flatnonzero((self.stratum != 1) & (p >= NEAR))
        return self.at(near[np.argsort(-p[near], kind="stable")])

    def table(self, outcomes: list[Hashable]) -> pd.DataFrame:
        """The rows with the figures as further columns."""
        rows = self.rows.copy()
        for name in outcomes:
            rows[name] = rows[name].infer_objects() if len(rows) else rows[name].astype(float)
        return with_columns(rows, self._figures())

    def cells(self, outcomes: list[Hashable], ranked: bool = False) -> pd.DataFrame:
        """The means and the figures as text, for people."""
        figures = {n: x.round(2) for n, x in self._figures().items() if ranked or n != "stratum"}
        return in_full(with_columns(self.rows[outcomes], figures))

    def _figures(self) -> dict[str, np.ndarray]:
        figures = {"stratum": self.stratum, "n": self.n, "p_front": self.p_front}
        return {name: values for name, values in figures.items() if values is not None}


def _margins(goal: Goal, Y: np.ndarray) -> np.ndarray:
    """For ``n x m`` means, the least distance to a hit's limits, in standard deviations.

    A yes has no degrees. A known column counts only if no measured one does.
    """
    graded = [name for name in goal.quantities if goal.seeks_hits and name not in goal.yes_no]
    if not graded or not len(Y):
        return np.zeros(len(Y))
    graded = [name for name in graded if name not in goal.known] or graded
    values = pd.DataFrame(Y[:, goal.outputs(graded)])
    low, high = np.transpose([goal.bounds[name] for name in graded])
    inside = np.minimum(values - low, high - values) / values.std().where(lambda sd: sd > 0, 1.0)
    return inside.min(axis=1).to_numpy()


def evidence_of(ledger: Ledger, pool: "CandidatePool") -> Evidence:
    """The ledger's attempts as tensors. Its candidates have been through ``identify``."""
    taken = np.flatnonzero(ledger.cells.taken)
    cells, known = ledger.cells.at(taken), None
    if ledger.goal.known:
        given = pd.DataFrame(np.where(ledger.cells.known, ledger.cells.values, np.nan))
        known = given.groupby(ledger.candidate).transform("first").to_numpy()[: len(pool)]
    return Evidence.of(
        pool.rows,
        ledger.candidate_at(taken),
        cells.values,
        cells.awaited,
        allowed=ledger.untried & ~ledger.screened,
        known=known,
        Yvar=cells.sd**2,
        censored=np.where(cells.side.any(), cells.side, np.nan),
    )


def doubts_of(ledger: Ledger, planner: "Planner | None") -> list[str]:
    """Which measurements to look at again. It takes a planner to find outliers."""
    if planner is None:
        return doubts(ledger, np.zeros_like(ledger.cells.known[ledger.cells.measured]))
    return doubts(ledger, planner.outliers(evidence_of(ledger, planner.pool)).numpy(force=True))


def pool_options(ledger: Ledger) -> tuple[list[Hashable], dict[Hashable, str]]:
    """A pool's ``outcomes``, and what it should ``ignore``: the cost, logs, outcomes with gaps.

    A known outcome without gaps may be a feature, as a temperature to minimise has to be.
    """
    goal = ledger.goal
    gaps = np.isnan(ledger.cells.values[:, goal.outputs(goal.known)]).any(0)
    gappy = [name for name, has in zip(goal.known, gaps, strict=True) if has]
    cost = {} if goal.cost is None else {goal.cost: "the cost"}
    logged = dict.fromkeys(ledger.logged, "given with the results")
    return goal.measured, dict.fromkeys(gappy, "known for only some rows") | cost | logged


def identify(ledger: Ledger, pool: "CandidatePool", on: Hashable | None) -> None:
    """Tell the ledger which of its rows are one candidate, and which column names them."""
    _identify(ledger, pool.features, pool.left_out, pool.recipe.numpy(force=True), on)


def identify_unencoded(ledger: Ledger, on: Hashable | None) -> None:
    """``identify`` as a pool of the default features would, without the cost of encoding them."""
    table, (outcomes, ignored) = ledger.table, pool_options(ledger)
    ledger.identifier = _naming(table.columns, [], on)
    if ledger.identifier is not None and identifiers(table, ledger.identifier).is_unique:
        return
    columns = parsed_columns(table, [name for name in table if name not in [*outcomes, *ignored]])
    kinds = {name: KINDS[kind_of(column)] for name, column in columns.items()}
    reasons = reasons_to_leave_out(columns, kinds, Roles.of(table[outcomes]))
    features = [name for name in columns if name not in reasons]
    recipe = first_equal_rows((table[name] for name in features), np.zeros(len(table), int))
    _identify(ledger, features, reasons | ignored, recipe, on)


def _identify(
    ledger: Ledger,
    features: Iterable[Hashable],
    reasons: Mapping[Hashable, str],
    recipe: np.ndarray,
    on: Hashable | None,
) -> None:
    """Rows of one ``recipe`` are told apart by their identifier, or else by what is no record."""
    table, goal, cells = ledger.table, ledger.goal, ledger.cells.at(slice(len(ledger.table)))
    keys = [name for name, why in reasons.items() if why == IDENTIFIER and name in table]
    keys = keys if on is None else [find_column(on, table.columns)]
    used, roles = {*features, *goal.measured}, Roles(~cells.taken, cells.measured)
    others = [name for name in table if name not in used]
    given = {*keys, *goal.known, *goal.screens, goal.cost, goal.diverse}
    ledger.records = [
        name
        for name in others
        if name in ledger.logged
        or (name not in given and is_record(table[name], reasons.get(name), roles))
    ]
    names = keys or [name for name in others if name not in ledger.records]
    ledger.identifier = _naming([name for name in table if name not in ledger.records], keys, on)
    if goal.labels and ledger.identifier is None:
        # Labels are of items, such as documents, which differ though their features do not.
        recipe = np.arange(len(table))
    ledger.same = first_equal_rows((table[name] for name in names), recipe)


def settings_of(pool: "CandidatePool") -> Settings:
    """The features, the labels that they describe, and numbers that have not been varied yet."""
    others = [
        name
        for name, reason in pool.left_out.items()
        if reason == LABEL or (reason == CONSTANT and plain_numbers(pool.table[name]) is not None)
    ]
    return Settings(pool.features, others)


def _naming(
    columns: Iterable[Hashable], keys: list[Hashable], on: Hashable | None
) -> Hashable | None:
    if on is not None:
        return find_column(on, columns)
    return next(iter([*sorted(keys, key=is_unnamed), *filter(names_key, columns)]), None)
