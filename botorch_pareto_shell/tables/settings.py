"""The settings at which results were made, beside those that the table lists."""

import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..support.errors import listed
from .identifiers import identifiers
from .reading.cells import BLANKS, name_key, tidy
from .reading.names import names_key
from .reading.vocabulary import SUMMARY
from .spellings import as_listed

#: One row's cells by column, with None for an empty one.
Cells = dict[Hashable, Any]
# Settings are shown to seven digits, and may be copied from there.
_TOLERANCE = 1e-6


class Settings(NamedTuple):
    """The columns that say how a row is made."""

    features: list[Hashable]  # A row from outside the table needs each of these.
    others: list[Hashable]


@dataclass
class Placement:
    """Finds each result the row of a table that says how it was made, by editing or adding one.

    A row that has not been made takes on the result's settings. One that has keeps its own, and
    gets a variant. A result that names no row is a new one.
    """

    table: pd.DataFrame
    settings: Settings
    made: np.ndarray  # marks the rows that have a value or a failure
    variants: dict[int, list[int]]
    edits: dict[int, Cells] = field(default_factory=dict)  # by position, added rows included
    sources: list[int] = field(default_factory=list)  # the row that each added one starts from
    labels: list[Any] = field(default_factory=list)  # the index label that each would like
    notes: list[str] = field(default_factory=list)

    def place(
        self,
        results: pd.DataFrame,
        lines: list[Cells],
        on: Hashable | None,
        rows: np.ndarray,
        ended: np.ndarray,
    ) -> np.ndarray:
        """The positions of results with these cells, which name ``rows`` (-1 for none).

        ``ended`` marks those with a value or a failure.
        """
        names, placed = _names(results, on), rows.copy()
        for column in (*self.settings.features, *self.settings.others):
            if having := [cells for cells in lines if column in cells]:
                given = pd.Series([cells[column] for cells in having], dtype=object)
                for cells, cell in zip(having, as_listed(given, self.table[column]), strict=True):
                    cells[column] = cell
        # A new row is described once, and its repeats need only its name.
        if len(strangers := np.flatnonzero((rows < 0) & ~pd.Series(names).duplicated())):
            self._check(results.iloc[strangers], [lines[i] for i in strangers], on)
        self.made = np.append(self.made, np.zeros(len(rows), bool))
        added: dict[Hashable, int] = {}
        moves, index = [], self.table.index
        for i, (name, cells) in enumerate(zip(names, lines, strict=True)):
            if rows[i] < 0 and name not in added:
                is_label = on is None or (index.nlevels == 1 and index.dtype.kind not in "iu")
                blank = dict.fromkeys(self.table.columns)
                added[name] = self._add(0, name if is_label else index[-1], blank | cells)
            placed[i], moved = self._move(added.get(name, rows[i]), name, cells, on is None)
            self.made[placed[i]] |= ended[i]
            moves += [f"{name} ({moved})"] if moved else []
        notes: dict[str, list[Any]] = {
            "Made at other settings than the table lists, and used as made": moves,
            "Not in the table, and added to it as given": list(added),
        }
        self.notes = [f"{what}: {listed(cases)}." for what, cases in notes.items() if cases]
        return placed

    def _move(self, row: int, name: Hashable, cells: Cells, by_index: bool) -> tuple[int, str]:
        """Where a result for this row belongs, and what had to change for that."""
        settings = {*self.settings.features, *self.settings.others}
        given = {column: cell for column, cell in cells.items() if column in settings}
        for known in (row, *self.variants.get(row, ())):
            if not changes(given, self._cells(known)):
                return known, ""
        before = self._cells(row)
        for column, cell in changes(cells, before).items() if by_index else ():
            if column not in settings and names_key(column):
                raise ValueError(
                    f"Row {name} has the {column!r} {cell} in the results, but {before[column]} "
                    f"in the table. To match the rows by that column, give on={column!r}."
                )
        moved = changes(given, before)
        if self.made[row]:
            label = (
                self.table.index[row]
                if row < len(self.table)
                else self.labels[row - len(self.table)]
            )
            variant = self._add(self._source(row), label, self.edits.get(row, {}))
            self.variants.setdefault(row, []).append(row := variant)
        self.edits[row] = self.edits.get(row, {}) | moved
        words = (
            f"{c} {cell}, not {'empty' if before[c] is None else before[c]}"
            for c, cell in moved.items()
        )
        return row, listed(words, 3)

    def _add(self, source: int, label: Any, cells: Cells) -> int:
        self.edits[row := len(self.table) + len(self.sources)] = cells
        self.sources.append(source)
        self.labels.append(label)
        return row

    def _source(self, row: int) -> int:
        return row if row < len(self.table) else self.sources[row - len(self.table)]

    def _cells(self, row: int) -> Cells:
        return records(self.table.iloc[[self._source(row)]])[0] | self.edits.get(row, {})

    def _check(self, given: pd.DataFrame, lines: list[Cells], on: Hashable | None) -> None:
        """Refuse results for unknown rows that lack a feature, or look like a total or a slip."""
        names, features, cases = _names(given, on), self.settings.features, []
        alike = _twins(lines, self.table, [name for name in features if name in self.table])
        for name, row, cells, twin in zip(names, given.index, lines, alike, strict=True):
            case = repr(name) if on is None else f"{name!r} (row {row})"
            if SUMMARY.fullmatch(str(name).lower()):
                cases.append(f"{case}, which looks like a summary of the others")
            elif missing := _lacking(cells, self.table, features):
                cases.append(f"{case}, which as a new row lacks {listed(missing, 4)}")
            elif twin is not None:
                known = _names(self.table.iloc[[twin]], on)[0]
                cases.append(f"{case}, which has the features of {known!r}")
        if cases:
            what = "table has no index label" if on is None else f"library has no {on!r}"
            rest = f"; and {len(cases) - 4} more" if len(cases) > 4 else ""
            raise ValueError(f"The {what} for these results: {'; '.join(cases[:4])}{rest}.")


def records(rows: pd.DataFrame) -> list[Cells]:
    names, cells = rows.columns.tolist(), rows.to_numpy(object, na_value=None)
    return [dict(zip(names, row, strict=True)) for row in cells.tolist()]


def given_cells(results: pd.DataFrame, table: pd.DataFrame, outcomes: list[Any]) -> list[Cells]:
    """Each result's cells but for the outcomes, under the table's names where it has them."""
    if len(results.columns) == len(outcomes) and results.columns.isin(outcomes).all():
        return [{} for _ in range(len(results))]
    known, given_names = set(table.columns.tolist()), results.columns.tolist()
    spelling = {name_key(name): name for name in known.difference(given_names)}
    names = {
        name: name if name in known else spelling.get(name_key(name), name) for name in given_names
    }
    names = {theirs: ours for theirs, ours in names.items() if ours not in outcomes}
    return [{ours: cells[theirs] for theirs, ours in names.items()} for cells in records(results)]


def changes(given: Cells, listed: Cells) -> Cells:
    """The given cells that say something else than the listed ones. An empty one says nothing."""
    return {name: cell for name, cell in given.items() if _differs(cell, listed[name])}


def _names(rows: pd.DataFrame, on: Hashable | None) -> list[Hashable]:
    return (rows.index if on is None else identifiers(rows, on)).tolist()


def _lacking(given: Cells, table: pd.DataFrame, features: list[Hashable]) -> list[Hashable]:
    """The features that are not given. One that has gaps in the table may be left empty."""
    return [
        name
        for name in features
        if name not in given
        or (_reading(given[name]) == "" and "" not in map(_reading, table[name].unique()))
    ]


def _twins(given: list[Cells], table: pd.DataFrame, features: list[Hashable]) -> list[int | None]:
    """For each of the given rows, the position of a row of the table with its features, if any."""
    table = table.reset_index(drop=True)
    for name in features:
        wanted = {_reading(cells.get(name)) for cells in given}
        codes, distinct = pd.factorize(table[name], use_na_sentinel=False)
        table = table[np.array([_reading(cell) in wanted for cell in distinct], bool)[codes]]
    keys = [tuple(_reading(c.get(n)) for n in features) for c in [*given, *records(table)]]
    positions = dict(zip(keys[len(given) :], table.index, strict=True))
    return [positions.get(key) for key in keys[: len(given)]]


def with_cells(table: pd.DataFrame, edits: Mapping[int, Cells]) -> pd.DataFrame:
    """A copy with other cells at these positions. A column keeps its type where they allow it."""
    table = table.copy()
    for name in {name for cells in edits.values() for name in cells}:
        kind, values = table[name].dtype, table[name].to_numpy(object, copy=True)
        new = {row: cells[name] for row, cells in edits.items() if name in cells}
        for row, cell in new.items():
            values[row] = cell
        column = pd.Series(values, table.index, dtype=object)
        has_dates = any(isinstance(cell, date) for cell in new.values())
        if isinstance(kind, pd.CategoricalDtype):
            column = column.astype(
                kind if column.dropna().isin(kind.categories).all() else "category"
            )
        elif isinstance(kind, pd.StringDtype):
            column = column.astype(kind)
        elif pd.api.types.is_numeric_dtype(kind) and not has_dates:
            with suppress(ValueError):
                column = pd.to_numeric(column)
        table[name] = column.infer_objects()
    return table


def _differs(given: Any, listed: Any) -> bool:
    if given is None or (isinstance(given, str | float | int) and (given == listed) is True):
        return False
    new, old = _reading(given), _reading(listed)
    if isinstance(new, float):
        return not (isinstance(old, float) and math.isclose(new, old, rel_tol=_TOLERANCE))
    # "none" is no number, but it can be a solvent.
    is_blank = new == "" or (new.lower() in BLANKS and (isinstance(old, float) or old == ""))
    return not is_blank and new != old


def _reading(cell: Any) -> float | str:
    """A cell without what a trip through a file changes, such as 4 to "4.0" or True to "TRUE"."""
    if pd.isna(cell) is True:
        return ""
    # An apostrophe goes before text that a spreadsheet would take for a formula.
    text = tidy(str(cell)).removeprefix("'")
    with suppress(ValueError):
        if math.isfinite(number := float(text.replace("\N{MINUS SIGN}", "-"))):
            return number
    return {"true": 1.0, "false": 0.0}.get(text.lower(), text)
