"""Where the table lies among a sheet's cells: its header, and which rows are data."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..support.errors import listed
from ..tables.reading.cells import FAILED, PENDING, TEXT, as_text, name_key, split_numbers, trimmed
from ..tables.reading.names import names_key, unnamed
from ..tables.reading.vocabulary import SUMMARY
from .stacks import by_column, stacks

#: The header is looked for among so many rows.
HEAD = 100
# Of a wide table, fewer: a few, and then only until they are this long together.
_FEWEST_IN_HEAD, _HEAD_LENGTH = 5, 2**17
_ANY_NUMBER = "[-+\u2212]?[0-9., '\u2019\u00a0\u202f\u2009]*[0-9]([eE][-+]?[0-9]+)? ?%?"
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}
_REMARKS = ("# ", "```", "note:", "notes:", "source:", "exported", "generated")
_ERRORS = ["#VALUE!", "#DIV/0!", "#NUM!", "#N/A"]

#: New texts for cells, by the row's number and the column's position. Rows may be new.
Edits = Mapping[int, Mapping[int, str]]
#: Is shown the names of the columns before the rows are read, and may refuse them.
HeaderCheck = Callable[[Sequence[str]], object]
Row = TypeVar("Row", bound=Sized)


class Extent(NamedTuple):
    """The numbers of the rows that hold data, and how many cells wide they are."""

    rows: pd.Index
    width: int
    copies: Mapping[int, int]  # for a new row that repeats one of them, its number


def head_of(rows: Iterable[Row]) -> list[Row]:
    """The first lines of text, or rows of cells, among which to look for the header."""
    head, length = [], 0
    for row in islice(rows, HEAD):
        head.append(row)
        # The empty cells that pad a title count for nothing.
        length += len(row.rstrip(",;\t\r\n")) if isinstance(row, str) else len(row)
        if length >= _HEAD_LENGTH and len(head) >= _FEWEST_IN_HEAD:
            break
    return head


def find_header(head: Sequence[Sequence[str]], wanted: Iterable[object] = ()) -> tuple[int, int]:
    """The position of the header among the first rows, and how many ``wanted`` names it has.

    Without such a name it is the first row that is nearly as full as any, which a title is not.
    """
    keys = set(map(name_key, wanted))
    filled = [[bool(cell.strip()) for cell in row] for row in head]
    # The index that pandas and R write has no name.
    widths = np.array([sum(row) + (row[:2] == [False, True]) for row in filled])
    if not widths.any():
        raise ValueError("Expected a header and rows below it, but it is empty.")
    named = np.array([len(keys.intersection(map(name_key, row))) if keys else 0 for row in head])
    widths[named < named.max()] = 0
    return int((widths >= 0.75 * widths.max()).argmax()), int(named.max())


def cut_table(
    grid: pd.DataFrame, totals: Iterable[int] = ()
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The data under a header, which is the grid's first row, and each column's position.

    Empty rows and columns are dropped. So are a row of units, totals and remarks, with a warning.
    ``totals`` are the numbers of the rows that the file itself declares to be such.
    """
    names = as_text(grid.iloc[0]).tolist()
    body = grid.iloc[1:]
    counts, start = np.zeros(len(body), int), 0
    is_used, is_faulty = np.zeros((2, len(names)), bool)
    for stack, width in stacks((column for _, column in body.items()), len(body)):
        cells = trimmed(pd.Series(pd.array(stack, TEXT)))
        filled = by_column(pc.not_equal(cells, ""), width)
        counts += filled.sum(0)
        at = slice(start, start := start + width)
        is_used[at] = filled.any(1)
        is_faulty[at] = by_column(pc.starts_with(cells, "#"), width).any(1)
    positions = [position for position, name in enumerate(names) if name or is_used[position]]
    faulty = [names[position] or unnamed(position) for position in positions if is_faulty[position]]
    columns = [names[position] or unnamed(position) for position in positions]
    if len(set(columns)) < len(columns):
        repeated = pd.Index(columns)[pd.Index(columns).duplicated()].unique()
        raise ValueError(
            f"Column names repeat in row {grid.index[0]}: {listed(map(repr, repeated))}."
        )
    table = body.iloc[:, positions].set_axis(columns, axis=1)
    if faulty:
        # A formula cannot compute with the word in another cell, and has no result yet.
        words = [as_text(cells).str.lower().isin([PENDING, FAILED]) for _, cells in table.items()]
        waiting = np.any(words, axis=0)
        for name in faulty:
            table[name] = table[name].mask(waiting & table[name].isin(_ERRORS), "")
    rows = np.flatnonzero(counts)
    declared = dict.fromkeys(np.flatnonzero(table.index.isin(totals)), "total")
    if skipped := declared | _not_data(table, rows, counts):
        cases = [f"row {table.index[row]} ({why})" for row, why in sorted(skipped.items())]
        warnings.warn(f"Not read as data: {listed(cases)}.", stacklevel=2)
        rows = np.setdiff1d(rows, list(skipped))
    # A slice shares the cells, which a large table has no memory to copy.
    is_run = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
    table = table.iloc[slice(rows[0], rows[-1] + 1) if is_run else rows]
    return table, dict(zip(columns, positions, strict=True))


def _not_data(table: pd.DataFrame, rows: np.ndarray, counts: np.ndarray) -> dict[int, str]:
    if len(rows) < 2:
        return {}
    skipped = {}
    if _holds_units(table.iloc[rows[:20], :50]):
        skipped[rows[0]] = "units"
    first = as_text(table.iloc[:, 0]).str.lower()
    for row in np.flatnonzero(first == str(table.columns[0]).lower()):
        if as_text(table.iloc[row]).tolist() == table.columns.tolist():
            skipped[row] = "the header again"
    for row in np.flatnonzero(first.str.startswith(_REMARKS) & (counts == 1)):
        skipped[row] = "a remark"
    # A total need not be last, as new results are added below it.
    labels = first[first.isin([word + end for word in _TOTALS for end in ("", ":")])]
    if names_key(table.columns[0]):  # Elsewhere "min" and "max" may be the levels of a factor.
        labels = first[first.str.fullmatch(SUMMARY.pattern)]
    for number, label in labels.drop_duplicates(keep=False).items():
        words = split_numbers(table.loc[number].iloc[1:])[1]
        if all(word[:1] in ("", "=", "#") for word in words):  # numbers, formulas or their errors
            skipped[table.index.get_loc(number)] = label.rstrip(":")
    return skipped


def _holds_units(top: pd.DataFrame) -> bool:
    """Whether the first row has no number, and words above two columns of numbers or more."""
    above = 0
    for _, column in top.items():
        numbers, words = split_numbers(column)
        is_word = ~np.isin(words, ["", PENDING, FAILED])
        # Decimal commas and thousands separators have not been rewritten yet.
        is_number = ~np.isnan(numbers) | as_text(column).str.fullmatch(_ANY_NUMBER).to_numpy(bool)
        if is_number[0]:
            return False
        above += is_word[0] and 2 * is_number[1:].sum() > (is_word | is_number)[1:].sum()
    return above >= 2
