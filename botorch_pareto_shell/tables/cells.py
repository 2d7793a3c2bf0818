"""What the cells of a table say: a number, nothing, "pending" or "failed"."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import listed, unknown_name

PENDING, FAILED = "pending", "failed"
# How spreadsheets, R and pandas write an empty cell in a column of numbers.
_BLANKS = ["", "na", "n/a", "#n/a", "nan", "null", "none"]
#: The ways to write a miss and a hit, besides 0 and 1.
LABEL_WORDS = (("false", "true"), ("no", "yes"))


class Outcomes(NamedTuple):
    """Outcome cells, as three ``rows x outcomes`` arrays."""

    values: np.ndarray  # NaN where there is no number
    pending: np.ndarray
    failed: np.ndarray

    @property
    def taken(self) -> np.ndarray:
        """The rows that are no longer candidates."""
        return (~np.isnan(self.values) | self.pending | self.failed).any(1)


def check_table(table: object, name: str = "the table") -> pd.DataFrame:
    """Refuse what is not a DataFrame with distinct column names."""
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"Expected {name} as a pandas DataFrame, got {type(table).__name__}.")
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()].unique()
        raise ValueError(f"Column names repeat in {name}: {listed(map(repr, repeated))}.")
    return table


def find_column(name: Hashable, columns: Iterable[Hashable]) -> Hashable:
    """The column of this name, or else the one that differs only in letter case or outer spaces."""
    columns = list(columns)
    if name in columns:
        return name
    alike = [c for c in columns if str(c).strip().casefold() == str(name).strip().casefold()]
    if len(alike) > 1:
        raise ValueError(f"The name {name!r} fits several columns: {listed(map(repr, alike))}.")
    if not alike:
        raise unknown_name("column", name, columns)
    return alike[0]


def as_text(column: pd.Series) -> pd.Series:
    """The cells as text without outer spaces, and an empty one as ``""``."""
    return column.astype(object).where(column.notna(), "").astype(str).str.strip()


def split_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The column's numbers (NaN elsewhere) and its other words, in lower case ("" elsewhere)."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan, copy=True), np.full(len(column), "", object)
    text = as_text(column).str.casefold().str.replace("\N{MINUS SIGN}", "-")
    is_number = pd.to_numeric(text, errors="coerce").notna().to_numpy()
    # Python's own conversion is exact, where pandas' can be off in the last digit.
    numbers = np.full(len(column), np.nan)
    numbers[is_number] = text.to_numpy(object)[is_number].astype(float)
    return numbers, text.mask(is_number | text.isin(_BLANKS), "").to_numpy(object)


def refuse_cells(column: pd.Series, wrong: np.ndarray, expected: str) -> None:
    """Name the first of the wrong cells, if there is one."""
    if wrong.any():
        first = int(wrong.argmax())
        others = f" ({wrong.sum()} such cells in all)" if wrong.sum() > 1 else ""
        raise ValueError(
            f"Column {column.name!r}, row {column.index[first]}: expected {expected}, "
            f"got {str(column.iloc[first])!r}{others}."
        )


def read_numbers(column: pd.Series) -> np.ndarray:
    """A column that must hold finite numbers, with NaN for its empty cells."""
    numbers, words = split_numbers(column)
    refuse_cells(column, words != "", "a number")
    refuse_cells(column, np.isinf(numbers), "a finite number")
    return numbers


def read_outcomes(table: pd.DataFrame, names: Iterable[Hashable], labels: bool = False) -> Outcomes:
    """The outcome cells of a table. With ``labels`` they hold 0/1, true/false or yes/no."""
    parts = []
    for name in names:
        column = table[find_column(name, table.columns)]
        numbers, words = split_numbers(column)
        pending, failed = words == PENDING, words == FAILED
        wrong = (words != "") & ~pending & ~failed
        if labels:
            for pair in LABEL_WORDS:
                for value, word in enumerate(pair):
                    numbers[words == word] = value
            wrong = (wrong | ~np.isnan(numbers)) & (numbers != 0) & (numbers != 1)
        value_kind = "a label (0/1, true/false, yes/no)" if labels else "a number"
        refuse_cells(column, wrong, f"{value_kind}, an empty cell, {PENDING!r} or {FAILED!r}")
        refuse_cells(column, np.isinf(numbers), "a finite number")
        parts.append((numbers, pending, failed))
    return Outcomes(*(np.stack(part, 1) for part in zip(*parts, strict=True)))
