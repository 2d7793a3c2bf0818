"""What the cells of a table say: a number, nothing, "pending" or "failed"."""

import unicodedata
from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...support.errors import listed, unknown_name

PENDING, FAILED = "pending", "failed"
#: How spreadsheets, R and pandas write an empty cell in a column of numbers.
BLANKS = ["", "na", "n/a", "#n/a", "nan", "null", "none"]
#: The ways to write no and yes, besides 0 and 1.
LABEL_WORDS = (("false", "true"), ("no", "yes"))
#: Text in one buffer a column, where Python strings would take several times the memory.
TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_SPACES = "".join(c for c in map(chr, range(0x3001)) if c.isspace()) + "\0\u200b\ufeff"


def check_table(table: object, name: str = "the table") -> pd.DataFrame:
    """Refuse what is not a DataFrame with distinct column names."""
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"Expected {name} as a pandas DataFrame, got {type(table).__name__}.")
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()].unique()
        raise ValueError(f"Column names repeat in {name}: {listed(map(repr, repeated))}.")
    return table


def with_columns(rows: pd.DataFrame, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Append columns. A name that the rows already have gains an underscore."""
    added: dict[str, np.ndarray] = {}
    for name, values in columns.items():
        while name in rows.columns or name in added:
            name += "_"
        added[name] = values
    return pd.concat([rows, pd.DataFrame(added, index=rows.index)], axis=1)


def tidy(text: str) -> str:
    """One spelling for texts that look the same: accents, wide letters and kinds of space."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def name_key(name: Hashable) -> str:
    """What is left of a name without its letter case and spacing."""
    return tidy(str(name)).casefold()


def find_column(name: Hashable, columns: Iterable[Hashable]) -> Hashable:
    """The column of this name, or else the one that differs only in letter case or spaces."""
    columns = columns if isinstance(columns, pd.Index) else list(columns)
    if name in columns:
        return name
    alike = [column for column in columns if name_key(column) == name_key(name)]
    if len(alike) > 1:
        raise ValueError(f"The name {name!r} fits several columns: {listed(map(repr, alike))}.")
    if not alike:
        raise unknown_name("column", name, columns)
    return alike[0]


def trimmed(column: pd.Series) -> pa.Array:
    """The cells as Arrow text without outer spaces, and an empty one as ``""``."""
    return pc.utf8_trim(pa.array(column.astype(TEXT)).fill_null(""), _SPACES)


def as_text(column: pd.Series) -> pd.Series:
    """The cells as text without outer spaces, and an empty one as ``""``."""
    return pd.Series(pd.array(trimmed(column), TEXT), column.index, name=column.name)


def as_words(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """The column's ``tidy`` texts, and which of them each cell has. They may repeat."""
    codes, texts = pd.factorize(as_text(column))
    return codes, [tidy(text) for text in texts.tolist()]


def plain_numbers(column: pd.Series) -> np.ndarray | None:
    """The column's numbers, with NaN for its empty cells, if it has nothing else."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan, copy=True)
    text = trimmed(column)
    text = pc.if_else(pc.equal(text, ""), None, text)
    try:
        # A cast fails slowly, cell by cell, so a few cells go first.
        text[:100].cast(pa.float64())
        return _writable(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def split_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The column's numbers (NaN elsewhere) and its other words, in lower case ("" elsewhere)."""
    if (numbers := plain_numbers(column)) is not None:
        return numbers, np.zeros(len(column), "U1")
    text = pc.replace_substring(pc.utf8_lower(trimmed(column)), "\N{MINUS SIGN}", "-")
    is_number = pc.match_substring_regex(text, _NUMBER)
    is_silent = pc.or_(is_number, pc.is_in(text, pa.array(BLANKS, text.type)))
    numbers = pc.if_else(is_number, text, None).cast(pa.float64())
    return _writable(numbers), np.array(pc.if_else(is_silent, "", text), object)


def _writable(numbers: pa.Array) -> np.ndarray:
    """Without a null among them, Arrow lends its own memory, which is read-only."""
    return np.require(np.asarray(numbers), requirements="W")


def refuse_cells(column: pd.Series, wrong: np.ndarray, expected: str, advice: str = "") -> None:
    """Name the first of the wrong cells, if there is one."""
    if wrong.any():
        first = int(wrong.argmax())
        others = f" ({wrong.sum()} such cells in all)" if wrong.sum() > 1 else ""
        raise ValueError(
            f"Column {column.name!r}, row {column.index[first]}: expected {expected}, "
            f"got {str(column.iloc[first])[:80]!r}{others}. {advice}".rstrip()
        )


def read_numbers(column: pd.Series) -> np.ndarray:
    """A column that must hold finite numbers, with NaN for its empty cells."""
    numbers, words = split_numbers(column)
    advice = "If the column holds labels, give --category, or pandas' category type."
    refuse_cells(column, words != "", "a number", advice)
    refuse_cells(column, np.isinf(numbers), "a finite number")
    return numbers
