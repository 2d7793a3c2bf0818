"""The outcome cells of a table as a campaign fills them in."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import torch

from .. import limits
from ..errors import listed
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
from .goals import Goal, in_shell
from .identifiers import match_identifiers


class Ledger:
    """The outcomes of a table's rows, and of the repeat measurements appended to it.

    Attributes:
        table: The table as it was given.
        cells: The outcome cells as they now stand.
        index: The label of each row.
        source: The position in the original table of the candidate that each row measures.
    """

    def __init__(self, table: pd.DataFrame, goal: Goal) -> None:
        if table.index.has_duplicates:
            repeated = listed(table.index[table.index.duplicated()].unique())
            raise ValueError(
                f"Expected a distinct index label for each row, but these repeat: {repeated}. "
                "Use table.reset_index(drop=True)."
            )
        self.table, self.goal = table, goal
        self.cells = goal.read(table)
        self._spelling = _label_spelling(table, goal.outcomes[0]) if goal.labels else None
        self.index = table.index
        self.source = np.arange(len(table))
        self._edited = np.zeros_like(self.cells.pending)

    @property
    def counts(self) -> dict[str, int]:
        """How many rows are measured (in part, at least), pending, failed and open."""
        measured = ~np.isnan(self.cells.values).all(1)
        pending = self.cells.pending.any(1) & ~measured
        failed = self.cells.taken & ~measured & ~pending
        states = {"measured": measured, "pending": pending, "failed": failed}
        return {
            name: int(rows.sum()) for name, rows in {**states, "open": ~self.cells.taken}.items()
        }

    def positions(self, labels: pd.Index) -> np.ndarray:
        """Where these labels are. Any that is not in the table is named."""
        found = self.index.get_indexer(labels)
        if (found < 0).any():
            unknown = listed(map(repr, labels[found < 0].tolist()))
            raise ValueError(f"Expected index labels of the table's rows, got {unknown}.")
        return found

    def mark_pending(self, rows: np.ndarray) -> None:
        self.cells.pending[rows] = self._edited[rows] = True

    def record(self, results: pd.DataFrame, on: Hashable | None = None) -> None:
        """Enter results, matched by index or by the column ``on``.

        Bad ones change nothing, and no measured value is ever replaced.
        """
        goal = self.goal
        check_table(results, "the results")
        try:
            _require_columns(results, goal.outcomes, on)
            new = goal.read(results)
        except ValueError as error:
            raise ValueError(f"In the results: {error}") from None
        if on is not None:
            rows = match_identifiers(self.table, results, on, new)
            rows, new = rows[new.taken], Outcomes(*(part[new.taken] for part in new))
        else:
            rows = self.positions(results.index)
            if not new.taken.all():
                raise ValueError(
                    f"Expected a value, {PENDING!r} or {FAILED!r} in each row of the results, "
                    f"got none in row {listed(results.index[~new.taken])}."
                )
        if goal.labels and self._spelling is None:
            self._spelling = _label_spelling(results, goal.outcomes[0])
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
            self._append(rows[repeats], Outcomes(*(part[repeats] for part in new)))

    def rows(self, at: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        """A copy of the rows at these positions, with their cells as they now stand."""
        result = self.table.iloc[self.source[at]].set_axis(self.index[at])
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

    def _append(self, rows: np.ndarray, cells: Outcomes) -> None:
        if pd.api.types.is_integer_dtype(self.index):
            labels = list(self.index.max() + 1 + np.arange(len(rows)))
        else:
            labels = []
            for label in self.index[rows]:
                while label in self.index or label in labels:
                    is_tuple = isinstance(label, tuple)
                    label = (*label[:-1], f"{label[-1]}+") if is_tuple else f"{label}+"
                labels.append(label)
        self.index = self.index.append(pd.Index(labels)).set_names(self.index.names)
        self.source = np.append(self.source, self.source[rows])
        self.cells = Outcomes(*map(np.concatenate, zip(self.cells, cells, strict=True)))
        self._edited = np.pad(self._edited, ((0, len(rows)), (0, 0)), constant_values=True)


def open_ledger(
    table: pd.DataFrame, results: pd.DataFrame | None, on: Hashable | None, **goal: Any
) -> Ledger:
    """A ledger of a copy of the table, with the results entered. ``goal`` is for ``Goal.parse``."""
    limits.ROWS.check(len(check_table(table)))
    known = set(map(name_key, table.columns))
    further = [] if results is None else check_table(results, "the results").columns
    columns = [*table.columns, *(name for name in further if name_key(name) not in known)]
    parsed = Goal.parse(columns=columns, **goal)
    table = table.copy()
    for name in parsed.outcomes:
        if name not in table.columns:
            table[name] = np.nan
    ledger = Ledger(table, parsed)
    if results is not None:
        ledger.record(results, on)
    return ledger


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


def _label_spelling(table: pd.DataFrame, name: Hashable) -> tuple[object, ...] | None:
    """How this table writes a miss and a hit, so that new labels look like its own."""
    for cell in table[find_column(name, table.columns)].dropna().unique():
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
