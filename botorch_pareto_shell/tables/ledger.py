"""A table's candidates, and their measurements as a campaign enters them."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from copy import copy, deepcopy
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..support import limits
from ..support.errors import listed
from .cells import (
    FAILED,
    LABEL_WORDS,
    PENDING,
    Outcomes,
    check_table,
    find_column,
    name_key,
    with_columns,
)
from .goals import Goal, Hit, in_shell
from .identifiers import identifiers, match_identifiers
from .settings import Placement, Settings, changes, given_cells, records, with_cells

#: Says which columns of a ledger's table are settings. It is asked only if results differ from it.
FindSettings = Callable[["Ledger"], Settings]


class Ledger:
    """Candidates, and rows of outcomes that each measure one of them.

    There is a row for each row of ``table``, and after those one for each repeat measurement.

    Attributes:
        table: The candidates: the table as given, but for what results have corrected or added.
        index: The label of each row.
        cells: The outcome cells of each row, as they now stand.
        candidate: The position in ``table`` of what each row measures.
        notes: What the results have changed in ``table``, in sentences.
    """

    def __init__(self, table: pd.DataFrame, goal: Goal) -> None:
        if table.index.has_duplicates:
            repeated = listed(table.index[table.index.duplicated()].unique())
            raise ValueError(
                f"Expected a distinct index label for each row, but these repeat: {repeated}. "
                "Use table.reset_index(drop=True)."
            )
        self.table, self.goal, self.index = table, goal, table.index
        self.cells = goal.read(table)
        self.candidate = np.arange(len(table))
        self.notes: list[str] = []
        self._spelling = _label_spelling(table, goal)
        self._edited = np.zeros_like(self.cells.pending)
        # For each candidate that was made again at other settings, the candidates that this gave.
        self._variants: dict[int, list[int]] = {}

    @property
    def counts(self) -> dict[str, int]:
        """How many rows are measured (in part, at least), pending, failed and open."""
        measured, taken = self.cells.measured, self.cells.taken
        pending = self.cells.pending.any(1) & ~measured
        states = {"measured": measured, "pending": pending, "failed": taken & ~measured & ~pending}
        return {name: int(rows.sum()) for name, rows in {**states, "open": ~taken}.items()}

    def positions(self, labels: pd.Index) -> np.ndarray:
        """Where these labels are. Any that is not in the table is named."""
        found = self.index.get_indexer(labels)
        if (found < 0).any():
            unknown = listed(map(repr, labels[found < 0].tolist()))
            raise ValueError(f"Expected index labels of the table's rows, got {unknown}.")
        return found

    def mark_pending(self, rows: np.ndarray) -> None:
        self.cells.pending[rows] = self._edited[rows] = True

    def record(self, results: pd.DataFrame, on: Hashable | None, find: FindSettings) -> "Ledger":
        """Enter results, matched by index or by the column ``on``.

        Bad ones change nothing, and no measured value is ever replaced. Results that change the
        candidates go into a copy, which the caller may yet refuse. Returns the ledger with them.
        """
        check_table(results, "the results")
        try:
            _require_columns(results, self.goal.outcomes, on)
            new = self.goal.read(results)
        except ValueError as error:
            raise ValueError(f"In the results: {error}") from None
        if on is None and not new.taken.all():
            raise ValueError(
                f"Expected a value, {PENDING!r} or {FAILED!r} in each row of the results, "
                f"got none in row {listed(results.index[~new.taken])}."
            )
        if on is None:
            rows = self.index.get_indexer(results.index)
        else:
            results, new = results[new.taken], new.at(new.taken)
            rows = self._identified(results, on, new)
        ledger = self
        if (rows < 0).any() or self._differ(results, rows):
            ledger, rows = self._placed(results, on, rows, new, find(self))
        ledger._spelling = self._spelling or _label_spelling(results, self.goal)
        ledger._enter(rows, new)
        return ledger

    def _identified(self, results: pd.DataFrame, on: Hashable, new: Outcomes) -> np.ndarray:
        """The row that each result names. Repeats and variants only borrow an identifier."""
        own = self.candidate[: len(self.table)] == np.arange(len(self.table))
        own[[row for rows in self._variants.values() for row in rows]] = False
        found = match_identifiers(identifiers(self.table, on)[own], identifiers(results, on), new)
        return np.append(np.flatnonzero(own), -1)[found]

    def _differ(self, results: pd.DataFrame, rows: np.ndarray) -> bool:
        if len(results.columns) == len(self.goal.outcomes):
            return False
        given = given_cells(results, self.table, self.goal.outcomes)
        return any(map(changes, given, records(self.table.take(self.candidate[rows]))))

    def _placed(
        self,
        results: pd.DataFrame,
        on: Hashable | None,
        rows: np.ndarray,
        new: Outcomes,
        settings: Settings,
    ) -> tuple["Ledger", np.ndarray]:
        """A ledger with a candidate for each result as it was made, and the results' rows in it."""
        table = self.table.iloc[self.candidate].set_axis(self.index)
        placement = Placement(table, settings, self.cells.ended, deepcopy(self._variants))
        named = np.where(rows < 0, -1, self.candidate[rows])
        lines = given_cells(results, table, self.goal.outcomes)
        placed = placement.place(results, lines, on, named, new.ended)
        rows = np.where(placed == named, rows, placed)
        if not placement.edits:
            return self, rows
        ledger = copy(self)
        blank = Outcomes.blank(len(placement.labels), len(self.goal.outcomes))
        ledger._append(len(table) + np.arange(len(placement.labels)), placement.labels, blank)
        sources = [*range(len(table)), *placement.sources]
        ledger.table = with_cells(table.iloc[sources].set_axis(ledger.index), placement.edits)
        ledger._variants, ledger.notes = placement.variants, self.notes + placement.notes
        for note in placement.notes:
            warnings.warn(note, stacklevel=4)
        return ledger, rows

    def _enter(self, rows: np.ndarray, new: Outcomes) -> None:
        repeats = []
        for line, (row, values, pending, failed) in enumerate(zip(rows, *new, strict=True)):
            # A comparison with NaN is false, so this is true only of two different numbers.
            if (np.abs(self.cells.values[row] - values) > 0).any():
                repeats.append(line)
                continue
            empty = np.isnan(self.cells.values[row])
            self.cells.values[row, empty] = values[empty]
            self.cells.pending[row] = empty & pending
            self.cells.failed[row] |= failed
            self.cells.failed[row] &= np.isnan(self.cells.values[row]) & ~pending
            self._edited[row] |= empty
        if repeats:
            self._append(self.candidate[rows[repeats]], self.index[rows[repeats]], new.at(repeats))

    def rows(self, at: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        """A copy of the rows at these positions, with their cells as they now stand."""
        result = self.table.iloc[self.candidate[at]].set_axis(self.index[at])
        for i, name in enumerate(self.goal.outcomes):
            if (edited := self._edited[at, i]).any():
                values, pending, failed = (part[at, i] for part in self.cells)
                now = values.astype(object)
                for value, word in enumerate(self._spelling or ()):
                    now[values == value] = word
                now[pending], now[failed] = PENDING, FAILED
                column = np.where(edited, now, result[name].to_numpy(object, na_value=np.nan))
                result[name] = pd.Series(column, result.index, dtype=object).infer_objects()
        return result

    def strata(self, shells: int = 1) -> pd.Series:
        """The stratum of each measured, feasible row of the first ``shells``, front first."""
        if shells < 1:
            raise ValueError(f"Expected at least 1 shell, got {shells}.")
        strata = self.goal.strata(torch.from_numpy(self.cells.values))
        numbers = pd.Series(strata.numpy(), self.index, name="stratum")
        return numbers[in_shell(strata, shells).numpy()].sort_values(kind="stable")

    def front(self, shells: int = 1) -> pd.DataFrame:
        """The rows of ``strata``, with their ``stratum``."""
        strata = self.strata(shells)
        rows = self.measurements(self.positions(strata.index))
        return with_columns(rows, {"stratum": strata.to_numpy()})

    def measurements(self, at: np.ndarray) -> pd.DataFrame:
        """``rows``, with numbers or NaN in the outcome columns."""
        rows = self.rows(at)
        rows[self.goal.outcomes] = self.cells.values[at]
        return rows

    def _append(self, candidates: np.ndarray, labels: Iterable[Any], cells: Outcomes) -> None:
        """Add rows. A label that is in use becomes the next number, or gains a "+"."""
        is_numbered = pd.api.types.is_integer_dtype(self.index)
        last = self.index.max() if is_numbered else 0
        added: dict[Any, None] = {}
        for label in labels:
            while label in self.index or label in added:
                if is_numbered and not isinstance(label, str):
                    label = last = last + 1
                else:
                    is_tuple = isinstance(label, tuple)
                    label = (*label[:-1], f"{label[-1]}+") if is_tuple else f"{label}+"
            added[label] = None
        if added:
            self.index = self.index.append(pd.Index(list(added))).set_names(self.index.names)
        self.candidate = np.append(self.candidate, candidates)
        self.cells = Outcomes(*map(np.concatenate, zip(self.cells, cells, strict=True)))
        self._edited = np.pad(self._edited, ((0, len(added)), (0, 0)), constant_values=True)


def open_ledger(
    table: pd.DataFrame,
    results: pd.DataFrame | None,
    on: Hashable | None,
    *,
    find: FindSettings,
    objectives: Mapping[Any, str | float] | None,
    constraints: Iterable[str] | str | None,
    hit: Hit | None,
    budget: int | None = None,
) -> Ledger:
    """A ledger of a copy of the table, with the results entered."""
    limits.ROWS.check(len(check_table(table)))
    known = set(map(name_key, table.columns))
    further = [] if results is None else check_table(results, "the results").columns
    columns = [*table.columns, *(name for name in further if name_key(name) not in known)]
    goal = Goal.parse(objectives, constraints, columns, hit=hit, budget=budget)
    table = table.copy()
    for name in goal.outcomes:
        if name not in table.columns:
            table[name] = np.nan
    ledger = Ledger(table, goal)
    return ledger if results is None else ledger.record(results, on, find)


def _require_columns(results: pd.DataFrame, outcomes: list[Any], on: Hashable | None) -> None:
    if on is not None:
        find_column(on, results.columns)
    try:
        for name in outcomes:
            find_column(name, results.columns)
    except ValueError as error:
        raise ValueError(
            f"{error} Every outcome column is needed, with NaN or an empty cell for a value that "
            "was not measured."
        ) from None


def _label_spelling(table: pd.DataFrame, goal: Goal) -> tuple[object, ...] | None:
    """How this table writes a miss and a hit, so that new labels look like its own."""
    if goal.quantities:
        return None
    for cell in table[find_column(goal.outcomes[0], table.columns)].dropna().unique():
        if isinstance(cell, bool | np.bool_):
            return False, True
        text = str(cell).strip()
        for pair in LABEL_WORDS:
            if text.casefold() in pair:
                case = str.upper if text.isupper() else str.title if text.istitle() else str.lower
                return tuple(map(case, pair))
        if text in ("0", "1", "0.0", "1.0"):
            return 0, 1
    return None
