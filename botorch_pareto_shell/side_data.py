"""Cheap estimates and earlier campaigns: how they become trends, and how far those are trusted."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import torch

from .evidence import Evidence
from .features.pool import CandidatePool
from .features.trends import InformedPool, Trend
from .planner import Planner
from .support.errors import listed
from .support.progress import report_progress
from .tables.goals import Goal
from .tables.reading.cells import as_text, check_table, find_column, name_key
from .tables.reading.outcomes import read_outcome
from .tables.spellings import as_listed

Estimates: TypeAlias = Mapping[Any, Hashable | Sequence[Hashable]]
Earlier: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame] | Mapping[str, pd.DataFrame]

# With fewer values than this, or only equal ones, a source says nothing of an outcome.
_FEWEST = 3
# Trust is judged over at most this many rows, and named by the least correlation that it takes.
_JUDGED_ROWS = 2000
_VERDICTS = {0.7: "trusted", 0.3: "partly trusted", -0.3: "set aside", -np.inf: "read in reverse"}


class Trust(NamedTuple):
    """How far the model relies on one source of side data for one outcome."""

    outcome: Hashable
    source: str
    n: int  # the source's values
    correlation: float  # of the model's and the source's ranks of the rows; NaN without a model

    def __str__(self) -> str:
        start = f"For {self.outcome}, {self.source} ({self.n:,} values) is"
        if np.isnan(self.correlation):
            return f"{start} taken at its word until there are measurements to test it."
        verdict = next(word for least, word in _VERDICTS.items() if self.correlation >= least)
        return f"{start} {verdict}: rank correlation {self.correlation:.2f} with the predictions."


def trust(planner: Planner, evidence: Evidence) -> list[Trust]:
    """Each trend beside the predictions, which says the same thing of any kind of model."""
    if not isinstance(pool := planner.pool, InformedPool):
        return []
    usable = pool.usable.nonzero()[:, 0]
    rows = usable[np.random.default_rng(0).permutation(len(usable))[:_JUDGED_ROWS]]
    medians = planner.predict(evidence, pool.take(rows), evidence.known_at(rows)).median
    found = []
    for trend, levels in zip(pool.trends, pool.levels[rows].T, strict=True):
        pair = torch.stack([levels, medians[:, planner.goal.outcomes.index(trend.outcome)]], 1)
        correlation = pd.DataFrame(pair.numpy(force=True)).corr("spearman").to_numpy()[0, 1]
        if not pair.isnan().all(0).any():
            correlation = np.nan_to_num(correlation)  # One of the two is flat.
        found.append(Trust(trend.outcome, trend.source, len(trend.given), float(correlation)))
    return found


class SideData:
    """The ``estimates`` and ``earlier`` of a ``Campaign``."""

    def __init__(self, estimates: Estimates | None, earlier: Earlier | None) -> None:
        if estimates is not None and not isinstance(estimates, Mapping):
            raise ValueError(f"Expected estimates such as {{'gap': 'gap_dft'}}, got {estimates!r}.")
        self._estimates = [
            (outcome, column)
            for outcome, columns in (estimates or {}).items()
            for column in (columns if isinstance(columns, list) else [columns])
        ]
        if not isinstance(earlier, Mapping):
            is_one = isinstance(earlier, pd.DataFrame | str) or not isinstance(earlier, Iterable)
            tables: Any = [] if earlier is None else [earlier] if is_one else earlier
            earlier = {f"earlier campaign {i}": table for i, table in enumerate(tables, 1)}
        self._earlier = {name: check_table(rows, name).copy() for name, rows in earlier.items()}

    @property
    def columns(self) -> list[Hashable]:
        """Those of the estimates, which are no features."""
        return [column for _, column in self._estimates]

    def inform(self, pool: CandidatePool, table: pd.DataFrame, goal: Goal) -> CandidatePool:
        """The pool of the table's rows, with a trend for each outcome of each source."""
        if not (self._estimates or self._earlier):
            return pool
        pool = pool.plain if isinstance(pool, InformedPool) else pool
        report_progress("Modelling the side data")
        trends = [t for pair in self._estimates for t in _estimated(pool, table, goal, *pair)]
        for name, rows in self._earlier.items():
            try:
                trends += _learned(pool, goal, name, rows)
            except ValueError as error:
                raise ValueError(f"In {name}: {error}") from None
        if not trends:
            return pool
        levels = [trend.of_pool(slice(-len(pool), None)).to(pool.rows.device) for trend in trends]
        return InformedPool(pool, trends, torch.stack(levels, -1))


def _estimated(
    pool: CandidatePool, table: pd.DataFrame, goal: Goal, outcome: Hashable, column: Hashable
) -> list[Trend]:
    if name_key(outcome) not in map(name_key, goal.outcomes):
        raise ValueError(
            f"Expected estimates as {{outcome: column}}, for {listed(map(repr, goal.outcomes))}, "
            f"got them for {outcome!r}."
        )
    outcome, column = find_column(outcome, goal.outcomes), find_column(column, table.columns)
    if column == outcome or column in goal.measured:
        raise ValueError(f"The column {column!r} is measured, so it cannot be an estimate.")
    if column in pool.features:
        raise ValueError(
            f"An estimate cannot be a feature too: {column!r}. Name the features without it."
        )
    return _trend(outcome, str(column), pool, read_outcome(table[column]).values, column)


def _learned(pool: CandidatePool, goal: Goal, source: str, rows: pd.DataFrame) -> list[Trend]:
    """An earlier campaign's trends. It is encoded with the table, so both may have new levels."""
    own = {name_key(name): name for name in rows.columns}
    cells = {
        name: read_outcome(rows[own[key]], goal.levels.get(name, ()), name in goal.yes_no).values
        for name in goal.measured
        if (key := name_key(name)) in own
    }
    if not cells:
        raise ValueError(
            f"Expected a column for an outcome ({listed(map(repr, goal.measured))}), "
            f"got {listed(map(repr, rows.columns))}."
        )
    measured = pd.DataFrame(cells).notna().any(axis=1).to_numpy()
    if measured.sum() < _FEWEST:
        raise ValueError(f"Expected at least {_FEWEST} measured rows, got {measured.sum()}.")
    # A column that is constant here says which of the earlier rows are most like these.
    fixed = [name for name, why in pool.left_out.items() if why == "constant"]
    fixed = [name for name in fixed if as_text(pool.table[name].iloc[:1]).iloc[0]]
    shared = [name for name in [*pool.features, *fixed] if name_key(name) in own]
    theirs = rows.loc[measured, [own[name_key(name)] for name in shared]].set_axis(shared, axis=1)
    for name in shared:
        theirs[name] = as_listed(theirs[name], pool.table[name])
    varied = [name for name in shared if theirs[name].nunique(dropna=False) > 1]
    if not pool.kinds.keys() & varied:
        raise ValueError(
            f"Expected its measured rows to vary in a feature ({listed(map(repr, pool.features))})."
        )
    # Labels as text cannot clash with the table's, and an error still names the row.
    both = pd.concat([theirs[varied].rename(index=str), pool.table[varied].reset_index(drop=True)])
    with warnings.catch_warnings(action="ignore"):  # The table's own pool has given them.
        joint = CandidatePool(
            both,
            varied,
            kinds={name: kind for name, kind in pool.kinds.items() if name in varied},
            zero_if_blank=[name for name in pool.zero_if_blank if name in varied],
        )
    blanks = np.full(len(pool), np.nan)
    return [
        trend
        for name, values in cells.items()
        for trend in _trend(name, source, joint, np.r_[values[measured], blanks])
    ]


def _trend(
    outcome: Hashable,
    source: str,
    pool: CandidatePool,
    values: np.ndarray,
    column: Hashable | None = None,
) -> list[Trend]:
    """The trend of these values, or with a warning none."""
    given = torch.tensor(values, device=pool.rows.device).masked_fill(~pool.usable, torch.nan)
    seen = given[~given.isnan()]
    if len(seen) >= _FEWEST and seen.min() < seen.max():
        return [Trend(outcome, source, pool, given, column)]
    warnings.warn(
        f"Nothing is learned of {outcome} from {source}: that takes {_FEWEST} values, "
        "not all equal.",
        stacklevel=2,
    )
    return []
