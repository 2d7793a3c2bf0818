"""A table's candidates, and their measurements as a campaign enters them."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from copy import copy, deepcopy
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ..support import limits
from ..support.errors import listed
from .goals import Goal
from .identifiers import identifiers, match_identifiers, rows_by_identifier
from .reading.cells import FAILED, PENDING, as_text, check_table, find_column, name_key
from .reading.outcomes import Outcomes
from .runs import is_filled, when_made
from .settings import Cells, Placement, Settings, changes, given_cells, records, with_cells

#: Says which columns of a ledger's table are settings. It is asked only if results differ from it.
FindSettings = Callable[["Ledger"], Settings]


class Ledger:
    """A table's rows, and attempts that each measure one of them.

    There is a row for each row of ``table``, and after those one for each repeat measurement.

    Attributes:
        table: The table as given, but for what results have corrected or added.
        index: The label of each row.
        cells: The outcome cells of each row, as they now stand.
        place: The position in ``table`` of what each row measures.
        same: For each row of ``table``, the position of the first that is the same candidate. That
            depends on the features, so it is for whoever knows them to set.
        identifier: The column by which people know a row, if there is one. It is set likewise.
        records: The columns that tell of one run, such as its date. They are set likewise, and a
            repeat starts without them. Rounds and dates that come with results are shown in these.
        logged: The records that only results have filled. ``table`` has them as empty columns.
        notations: How each outcome is written.
        screened: Which rows of ``table`` are past one of the goal's ``screens``.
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
        self.place = self.same = np.arange(len(table))
        self.identifier: Hashable | None = None
        self.records: list[Hashable] = []
        self.logged: list[Hashable] = []
        self.notes: list[str] = []
        self.notations, self.screened = goal.notations(table), goal.screened(table)
        self._edited = np.zeros_like(self.cells.pending)
        # By row, the rounds and dates that its results gave.
        self._when: dict[int, Cells] = {}
        # For each candidate that was made again at other settings, the candidates that this gave.
        self._variants: dict[int, list[int]] = {}

    @property
    def candidate(self) -> np.ndarray:
        """For each row, the position in ``table`` of the first row of its candidate."""
        return self.same[self.place]

    def candidate_at(self, rows: np.ndarray) -> np.ndarray:
        """``candidate[rows]``, without the work for the other rows."""
        return self.same[self.place[rows]]

    @property
    def counts(self) -> dict[str, int]:
        """How many candidates are measured (in part, at least), pending, failed and open."""
        cells, counts = self.cells, {}
        left = self.same == np.arange(len(self.table))
        states = {
            "measured": cells.measured,
            "pending": cells.awaited,
            "failed": cells.taken,
        }
        for state, rows in states.items():
            candidates = np.unique(self.candidate_at(rows))
            counts[state], left[candidates] = int(left[candidates].sum()), False
        return {**counts, "open": int(left.sum())}

    @property
    def tried(self) -> np.ndarray:
        """For each attempt that is measured, pending or failed, its position in ``table``."""
        return self.place[self.cells.taken]

    @property
    def untried(self) -> np.ndarray:
        """Which rows of ``table`` are the first of a candidate that is still open."""
        untried = self.same == np.arange(len(self.table))
        untried[self.candidate_at(self.cells.taken)] = False
        return untried

    def sd_at(self, rows: np.ndarray) -> np.ndarray:
        """The noise of these rows' values as stated, in the cell or else by the goal, or NaN."""
        declared = [self.goal.noise.get(name, np.nan) for name in self.goal.outcomes]
        return np.where(np.isnan(sd := self.cells.sd[rows]), declared, sd)

    @property
    def is_noisy(self) -> bool:
        """Whether a noise is stated, or some outcome of a candidate was measured twice."""
        at = np.flatnonzero(self.cells.measured)
        has_value = ~np.isnan(self.cells.values[at]) & ~self.cells.known[at]
        counts = pd.DataFrame(has_value).groupby(self.candidate_at(at)).sum().to_numpy()
        return bool((counts > 1).any() or (self.sd_at(at)[has_value] > 0).any())

    def positions(self, labels: pd.Index) -> np.ndarray:
        """Where these labels are. Any that is not in the table is named."""
        found = self.index.get_indexer(labels)
        if (found < 0).any():
            unknown = listed(map(repr, labels[found < 0].tolist()))
            raise ValueError(f"Expected index labels of the table's rows, got {unknown}.")
        return found

    def mark_pending(self, rows: np.ndarray) -> None:
        """Await a result for these rows. One that has been tried gets a new row for it."""
        awaited, is_repeat = (
            Outcomes.blank(len(rows), len(self.goal.outcomes)),
            self.cells.at(rows).taken,
        )
        awaited.pending[:] = ~self.cells.known[rows]
        new = rows[~is_repeat]
        self.cells.pending[new] = awaited.pending[~is_repeat]
        self._edited[new] |= awaited.pending[~is_repeat]
        self._repeat(rows[is_repeat], awaited.at(is_repeat))

    def record(self, results: pd.DataFrame, on: Hashable | None, find: FindSettings) -> "Ledger":
        """Enter results, matched by index or by the column ``on``.

        Bad ones change nothing, and no measured value is ever replaced. Results that change the
        candidates go into a copy, which the caller may yet refuse. Returns the ledger with them.
        """
        check_table(results, "the results")
        try:
            _require_columns(results, self.goal.measured, on)
            new = self.goal.read(results)
        except ValueError as error:
            raise ValueError(f"In the results: {error}") from None
        theirs = zip(self.goal.notations(results), self.goal.outcomes, strict=True)
        notations = [ours.updated(*its) for ours, its in zip(self.notations, theirs, strict=True)]
        has_gaps = np.isnan(self.cells.values).any(0) if self.goal.known else False
        tells = new.taken | (~np.isnan(new.values) & has_gaps).any(1)
        if on is None and not tells.all():
            raise ValueError(
                f"Expected a value, {PENDING!r} or {FAILED!r} in each row of the results, "
                f"got none in row {listed(results.index[~tells])}."
            )
        if on is None:
            rows, groups = self.index.get_indexer(results.index), self.candidate
        else:
            results, new = results[tells], new.at(tells)
            rows, groups = self._identified(results, on, new)
        ledger, rows = self, self._awaiting(rows, groups, new)
        given = given_cells(results, self.table, self.goal.outcomes)
        key = None if on is None else find_column(on, self.table.columns)
        when = when_made(given, but=(key, self.goal.cost, self.goal.diverse, *self.goal.screens))
        lines = self._settings_in(given, rows, new)
        if (rows < 0).any() or self._differ(lines, rows):
            ledger, rows = self._placed(results, lines, on, rows, new, find(self))
        ledger.notations = notations
        was_over = ledger._are_over(rows)
        entered = ledger._enter(rows, new)
        if any(when):
            ledger._log(
                entered[new.taken],
                list(compress(when, new.taken)),
                (was_over & (entered == rows))[new.taken],
            )
        return ledger

    def _differ(self, lines: list[Cells], rows: np.ndarray) -> bool:
        """Whether results say something else than the table of what is no record."""
        if not any(lines):
            return False
        found = map(changes, lines, records(self.table.take(self.place[rows])))
        return any(name not in self.records for cells in found for name in cells)

    def _are_over(self, rows: np.ndarray) -> np.ndarray:
        """Which of these rows have a value or a failure for every outcome."""
        cells = self.cells.at(rows)
        return np.asarray((~np.isnan(cells.values) | cells.known | cells.failed).all(1))

    def _log(self, rows: np.ndarray, lines: list[Cells], is_old: np.ndarray) -> None:
        """Keep the rounds and dates of these rows. A result that is not new only fills gaps."""
        for name in dict.fromkeys(name for cells in lines for name in cells):
            if name not in self.table:
                self.table = self.table.copy(deep=False)
                self.table[name] = pd.Series(np.nan, self.table.index, dtype=object)
            if name not in self.records and (as_text(self.table[name]) == "").all():
                self.records, self.logged = [*self.records, name], [*self.logged, name]
        shown = iter(records(self._as_given(rows[is_old])) if is_old.any() else ())
        for row, cells, old in zip(rows.tolist(), lines, is_old, strict=True):
            if old:
                before = next(shown)
                cells = {name: cell for name, cell in cells.items() if not is_filled(before[name])}
            self._when[row] = self._when.get(row, {}) | cells

    def _identified(
        self, results: pd.DataFrame, on: Hashable, new: Outcomes
    ) -> tuple[np.ndarray, np.ndarray]:
        """The row that each result names, and for each row the one that its identifier names."""
        names, taken = identifiers(self.table, on), self.cells.taken[: len(self.table)]
        named = rows_by_identifier(self.table.drop(columns=self.goal.outcomes), names, taken)
        is_own = named == np.arange(len(named))
        for row in np.flatnonzero(~is_own).tolist():
            if row not in (variants := self._variants.setdefault(int(named[row]), [])):
                variants.append(row)
        found = match_identifiers(names[is_own], identifiers(results, on), new)
        return np.append(np.flatnonzero(is_own), -1)[found], named[self.place]

    def _awaiting(self, rows: np.ndarray, groups: np.ndarray, new: Outcomes) -> np.ndarray:
        """A result for a row that has ended goes to a pending row of its group, if there is one."""
        named, waiting = self.cells.at(rows), defaultdict(list)
        if not len(lines := np.flatnonzero((rows >= 0) & new.ended & named.ended & ~named.awaited)):
            return rows
        for row in np.setdiff1d(np.flatnonzero(self.cells.awaited), rows):
            waiting[groups[row]].append(row)
        rows, given = rows.copy(), Counter(groups[rows[lines]])
        for line in lines.tolist():
            group = groups[rows[line]]
            # Beside the new results may come the old one again.
            is_old = given[group] > len(waiting[group]) and not self._conflicts(
                rows[line], new, line
            )
            if waiting[group] and not is_old:
                rows[line] = waiting[group].pop(0)
            given[group] -= 1
        return rows

    def _settings_in(self, results: list[Cells], rows: np.ndarray, new: Outcomes) -> list[Cells]:
        """What each result says of how it was made. A known value that differs is part of that."""
        columns = set(self.table.columns.tolist())
        lines = [{name: c for name, c in cells.items() if name in columns} for cells in results]
        for name, i in zip(self.goal.known, self.goal.outputs(self.goal.known), strict=True):
            given, before = new.values[:, i], self.cells.values[rows, i]
            differs = (rows < 0) | (np.abs(given - before) > 1e-6 * np.abs(before))
            written = self.notations[i].write(new.column(i))
            for line in np.flatnonzero(differs & ~np.isnan(given)):
                lines[line][name] = written[line]
        return lines

    def _placed(
        self,
        results: pd.DataFrame,
        lines: list[Cells],
        on: Hashable | None,
        rows: np.ndarray,
        new: Outcomes,
        settings: Settings,
    ) -> tuple["Ledger", np.ndarray]:
        """A ledger with a candidate for each result as it was made, and the results' rows in it."""
        table = self._as_given(slice(None))
        # What a result says was paid for it is what the budget is charged.
        given = [*self.goal.known, *self.goal.screens, *{self.goal.cost} - {None}]
        settings = settings._replace(others=[*settings.others, *given])
        placement = Placement(table, settings, self.cells.ended, deepcopy(self._variants))
        named = np.where(rows < 0, -1, self.place[rows])
        placed = placement.place(results, lines, on, named, new.ended)
        rows = np.where(placed == named, rows, placed)
        if not placement.edits:
            return self, rows
        ledger = copy(self)
        ledger._when = dict(self._when)
        blank = Outcomes.blank(len(placement.labels), len(self.goal.outcomes))
        ledger._append(len(table) + np.arange(len(placement.labels)), placement.labels, blank)
        sources = [*range(len(table)), *placement.sources]
        ledger.table = with_cells(table.iloc[sources].set_axis(ledger.index), placement.edits)
        ledger.same = np.append(self.candidate, ledger.place[len(table) :])
        ledger.screened = self.goal.screened(ledger.table)
        for name, i in zip(self.goal.known, self.goal.outputs(self.goal.known), strict=True):
            moved = [
                row for row, cells in placement.edits.items() if name in cells or row >= len(table)
            ]
            ledger.cells.values[moved, i] = self.goal.read(ledger.table.iloc[moved]).values[:, i]
            ledger._edited[moved, i] = False
        ledger._variants, ledger.notes = placement.variants, self.notes + placement.notes
        for note in placement.notes:
            warnings.warn(note, stacklevel=4)
        return ledger, rows

    def _enter(self, rows: np.ndarray, new: Outcomes) -> np.ndarray:
        """Returns the row that each line went to."""
        cells, taken, repeats, filled = self.cells, new.taken, [], set()
        for line, row in enumerate(rows):
            empty, known = np.isnan(cells.values[row]), cells.known[row]
            # Of two lines for one row the second is a repeat, even if it says the same.
            is_again = taken[line] and row in filled and self._are_over(rows[[line]])[0]
            if is_again or self._conflicts(row, new, line):
                repeats.append(line)
                continue
            for ours, theirs in (
                (cells.values, new.values),
                (cells.sd, new.sd),
                (cells.side, new.side),
            ):
                ours[row, empty] = theirs[line, empty]
            self._edited[row] |= empty & ~np.isnan(new.values[line])
            if taken[line]:
                filled.add(row)
                cells.pending[row] = empty & new.pending[line]
                cells.failed[row] |= new.failed[line]
                cells.failed[row] &= np.isnan(cells.values[row]) & ~new.pending[line]
                self._edited[row] |= empty & ~known
        entered = rows.copy()
        entered[repeats] = len(self.index) + np.arange(len(repeats))
        self._repeat(rows[repeats], new.at(repeats))
        return entered

    def _conflicts(self, row: int, new: Outcomes, line: int) -> bool:
        """Whether a line of results gives an outcome another value than the row has."""
        ours, theirs = self.cells.at(row), new.at(line)
        differs = (ours.values != theirs.values) | (ours.side != theirs.side)
        return bool((differs & ~np.isnan(ours.values + theirs.values) & ~ours.known).any())

    def _repeat(self, rows: np.ndarray, cells: Outcomes) -> None:
        """Add a further attempt at each of these rows, with what is known of it."""
        if len(rows):
            known, before, start = self.cells.known[rows], self.cells.values[rows], len(self.index)
            edited = ~known | self._edited[rows] | (np.isnan(before) & ~np.isnan(cells.values))
            values = np.where(known & ~np.isnan(before), before, cells.values)
            self._append(self.place[rows], self.index[rows], cells._replace(values=values))
            self._edited[start:] = edited

    def rows(self, at: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        """A copy of the rows at these positions, with their cells as they now stand."""
        result = self._as_given(at)
        for i, name in enumerate(self.goal.outcomes):
            if (edited := self._edited[at, i]).any():
                now = self.notations[i].write(self.cells.column(i).at(at))
                column = np.where(edited, now, result[name].to_numpy(object, na_value=np.nan))
                result[name] = pd.Series(column, result.index, dtype=object).infer_objects()
        return result

    def to_measure(self, at: np.ndarray) -> pd.DataFrame:
        """``rows``, in which one that is to be measured again has no outcomes or ``records``."""
        return _emptied(
            self.rows(at), self.cells.at(at).taken, [*self.goal.measured, *self.records]
        )

    def _as_given(self, at: np.ndarray | slice) -> pd.DataFrame:
        positions = np.arange(*at.indices(len(self.index))) if isinstance(at, slice) else at
        rows = self.table.take(self.place[at])
        if (is_repeat := positions >= len(self.table)).any():
            rows = _emptied(rows, is_repeat, self.records)
        rows.index = self.index[at]
        lines = np.flatnonzero(np.isin(positions, list(self._when))).tolist() if self._when else []
        edits = {
            line: {n: c for n, c in self._when[positions[line]].items() if n in self.records}
            for line in lines
        }
        return with_cells(rows, edits) if any(edits.values()) else rows

    def measurements(self, at: np.ndarray) -> pd.DataFrame:
        """``rows``, with numbers or NaN in the outcome columns."""
        rows = self.rows(at)
        rows[self.goal.outcomes] = self.cells.values[at]
        return rows

    def _append(self, places: np.ndarray, labels: Iterable[Any], cells: Outcomes) -> None:
        """Add rows. A label that is in use becomes the next number, or gains a "+"."""
        cells.known[:] = [name in self.goal.known for name in self.goal.outcomes]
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
        self.place = np.append(self.place, places)
        self.cells = Outcomes(*map(np.concatenate, zip(self.cells, cells, strict=True)))
        self._edited = np.pad(self._edited, ((0, len(added)), (0, 0)), constant_values=True)


def open_ledger(
    table: pd.DataFrame,
    results: pd.DataFrame | None,
    on: Hashable | None,
    *,
    find: FindSettings,
    parse: Callable[..., Goal],
) -> Ledger:
    """A ledger of a copy of the table, with the results entered.

    ``parse`` is ``Goal.parse`` with all but its ``columns``.
    """
    limits.ROWS.check(len(check_table(table)))
    known = set(map(name_key, table.columns))
    further = [] if results is None else check_table(results, "the results").columns
    columns = [*table.columns, *(name for name in further if name_key(name) not in known)]
    goal = parse(columns=columns)
    table = table.copy()
    for name in goal.outcomes:
        if name not in table.columns:
            table[name] = np.nan
    ledger = Ledger(table, goal.for_table(table))
    return ledger if results is None else ledger.record(results, on, find)


def _emptied(rows: pd.DataFrame, marks: np.ndarray, names: Iterable[Hashable]) -> pd.DataFrame:
    for name in names if marks.any() else ():
        rows[name] = rows[name].astype(object).mask(marks).infer_objects()
    return rows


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
