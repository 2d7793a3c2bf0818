"""The outcome cells of a table as a campaign fills them in."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ..errors import listed
from .cells import FAILED, LABEL_WORDS, PENDING, Outcomes, check_table, find_column, read_outcomes


class Ledger:
    """The outcomes of a table's rows, and of the repeat measurements appended to it.

    Attributes:
        cells: The outcome cells as they now stand.
        index: The label of each row.
        source: The position in the original table of the candidate that each row measures.
    """

    def __init__(
        self, table: pd.DataFrame, outcomes: Sequence[Hashable], labels: bool = False
    ) -> None:
        if table.index.has_duplicates:
            repeated = listed(table.index[table.index.duplicated()].unique())
            raise ValueError(
                f"Expected a distinct index label for each row, but these repeat: {repeated}. "
                "Use table.reset_index(drop=True)."
            )
        self.outcomes = list(outcomes)
        self.cells = read_outcomes(table, outcomes, labels)
        self._labels = labels
        self._spelling = _label_spelling(table, self.outcomes[0]) if labels else None
        self.index = table.index
        self.source = np.arange(len(table))
        self._edited = np.zeros_like(self.cells.pending)

    def positions(self, labels: pd.Index) -> np.ndarray:
        """Where these labels are. Any that is not in the table is named."""
        found = self.index.get_indexer(labels)
        if (found < 0).any():
            unknown = listed(map(repr, labels[found < 0].tolist()))
            raise ValueError(f"Expected index labels of the table's rows, got {unknown}.")
        return found

    def mark_pending(self, rows: np.ndarray) -> None:
        self.cells.pending[rows] = self._edited[rows] = True

    def record(self, results: pd.DataFrame) -> None:
        """Enter results. Bad ones change nothing, and no measured value is ever replaced."""
        new = read_outcomes(check_table(results, "the results"), self.outcomes, self._labels)
        rows = self.positions(results.index)
        if not new.taken.all():
            raise ValueError(
                f"Expected a value, {PENDING!r} or {FAILED!r} in each row of the results, "
                f"got none in row {listed(results.index[~new.taken])}."
            )
        if self._labels and self._spelling is None:
            self._spelling = _label_spelling(results, self.outcomes[0])
        for row, values, pending, failed in zip(rows, *new, strict=True):
            # A comparison with NaN is false, so this is true only of two different numbers.
            if (np.abs(self.cells.values[row] - values) > 0).any():
                row = self._append_repeat(row)
            empty = np.isnan(self.cells.values[row])
            self.cells.values[row, empty] = values[empty]
            self.cells.pending[row] = empty & pending
            self.cells.failed[row] |= failed
            self.cells.failed[row] &= np.isnan(self.cells.values[row]) & ~pending
            self._edited[row] |= empty

    def written_into(self, table: pd.DataFrame) -> pd.DataFrame:
        """A copy of the original table with the cells that have changed, and the repeats."""
        result = table.iloc[self.source].set_axis(self.index)
        for i, name in enumerate(self.outcomes):
            if (edited := self._edited[:, i]).any():
                now = self.cells.values[:, i].astype(object)
                for value, word in enumerate(self._spelling or ()):
                    now[self.cells.values[:, i] == value] = word
                now[self.cells.pending[:, i]] = PENDING
                now[self.cells.failed[:, i]] = FAILED
                column = np.where(edited, now, result[name].to_numpy(object, na_value=np.nan))
                result[name] = pd.Series(column, self.index, dtype=object).infer_objects()
        return result

    def _append_repeat(self, row: int) -> int:
        if pd.api.types.is_integer_dtype(self.index):
            label = self.index.max() + 1
        else:
            label = self.index[row]
            while label in self.index:
                label = (*label[:-1], f"{label[-1]}+") if isinstance(label, tuple) else f"{label}+"
        self.index = self.index.insert(len(self.index), label)
        self.source = np.append(self.source, self.source[row])
        pad = ((0, 1), (0, 0))
        blanks = zip(self.cells, (np.nan, False, False), strict=True)
        self.cells = Outcomes(*(np.pad(a, pad, constant_values=blank) for a, blank in blanks))
        self._edited = np.pad(self._edited, pad, constant_values=True)
        return len(self.index) - 1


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
