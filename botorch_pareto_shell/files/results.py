"""What was typed into a file of ours, or kept in another, and replacing it would erase."""

import re
import warnings
from collections.abc import Hashable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from ..support.errors import listed
from ..tables.reading.cells import as_text, as_words, name_key, split_numbers
from ..tables.reading.names import names_key
from ..tables.reading.vocabulary import OPEN_STATES, PLACEHOLDERS
from .sheet import read_sheet

# The columns that the commands add to a table's own. They gain a "_" where the name is taken.
_FIGURES = re.compile(
    r"(acq_value|p_hit|p_success|p_front|batch_cost|stratum|n|.+_(pred|low|high))_*"
)
# What ``deciding`` says of a row. An objective's name may follow.
_REASON = (
    "explores|measures again|fills a gap|near the front|likely hit|cheap to try"
    "|expected within limits|expected best|(expected|near the) best {name}"
)
_WHY = "hit|best hit|next best|balanced|(best|better) {name}"
_EFFECTS = ["outcome", "value", "predicted", "n"]
_MARKS = re.compile(r"(acq_value|stratum)_*")
_LEADING_NUMBER = r"^\(?([+-]?[\d.]+(?:[eE][+-]?\d+)?)"
_SILENT = [*PLACEHOLDERS, *OPEN_STATES]


def refuse_erasing(
    path: Path,
    tables: Sequence[pd.DataFrame],
    outcomes: Sequence[Hashable],
    identifier: Hashable | None,
) -> None:
    """Raise if the file has a cell that is no figure of ours, and that no table has for its row.

    ``tables`` are the inputs and, last, what is to be written.
    """
    if not path.exists() or not path.stat().st_size:
        return
    labels = [] if identifier is None else [name_key(identifier)]
    try:
        old = _sole_table(path, outcomes, labels)
    except ValueError as error:
        raise ValueError(
            f"{path} is not replaced, as it may hold results. Delete it, or give -o another name. "
            f"({error})"
        ) from error
    tables, keys = list(map(_with_keys, tables)), set(map(name_key, outcomes))
    inputs = set().union(*tables[:-1]) | keys
    ours = _our_cells(old, inputs, set(tables[-1]))
    lacking = ~old.apply(_is_silent).astype(bool)
    for name, is_ours in ours.items():
        lacking[name] &= ~is_ours
    added = {name.rstrip("_"): name for name in ours}
    if {"stratum", "n"} <= added.keys():  # A front and a recommendation give the means of repeats.
        lacking.loc[_read(old[added["n"]])[0] > 1, [name for name in old if name in keys]] = False
    old = old.loc[:, lacking.any()]
    for table in tables:
        for name, is_held in _held(old, table, keys, labels).items():
            lacking[name] &= ~is_held
    for name in lacking.columns[lacking.any()]:
        raise ValueError(
            f"{path} holds results that the table lacks: {name} in row "
            f"{listed(old.index[lacking[name]])}. Copy them to the table, or else delete {path} "
            "or give -o another name."
        )


def _our_cells(old: pd.DataFrame, inputs: set[str], written: set[str]) -> dict[str, np.ndarray]:
    """For each column that a command added to the old file, which cells are such as it writes.

    ``inputs`` are the columns of the user's tables, and ``written`` those of the new file. A name
    alone shows nothing, as people too call a column "reason" or "value".
    """
    columns, every = list(old), np.ones(len(old), bool)
    name = f"({'|'.join(map(re.escape, inputs))})"
    if columns[:4] == _EFFECTS:
        numbers = {column: _is_number(old[column]) for column in _EFFECTS[2:]}
        return {"outcome": _say(old["outcome"], name), "value": every, **numbers}
    if columns[0] == "column" and (shares := [c for c in columns if c.endswith("_share")]):
        return {"column": _say(old["column"], name)} | {c: _is_number(old[c]) for c in shares}
    added = [column for column in columns if column not in inputs]
    if not any(map(_MARKS.fullmatch, added)):
        is_replay = {"repeat", "step", "row"} <= written.intersection(columns)
        return dict.fromkeys(written.intersection(added), every) if is_replay else {}
    why = f"({_WHY.format(name=name)})"
    words = {"reason": _REASON.format(name=name), "why": f"{why}(, {why})*"}
    words |= {"ties": r"\d+(\.0)?(, \d+)*", "scaffold": r"\S*\d\S*|no ring"}
    ours = {column: _is_number(old[column]) for column in filter(_FIGURES.fullmatch, added)}
    return ours | {c: _say(old[c], words[c.rstrip("_")]) for c in added if c.rstrip("_") in words}


def _is_number(cells: pd.Series) -> np.ndarray:
    return ~np.isnan(_read(cells)[0])


def _say(cells: pd.Series, pattern: str) -> np.ndarray:
    """Which cells fit the pattern, whatever their letter case and spacing."""
    codes, texts = as_words(cells)
    fits = re.compile(pattern).fullmatch
    return np.array([bool(fits(name_key(text).removeprefix("'"))) for text in texts], bool)[codes]


def _sole_table(path: Path, outcomes: Sequence[Hashable], labels: Sequence[str]) -> pd.DataFrame:
    """The file's table. Raises if there is more in the file than that."""
    with warnings.catch_warnings(action="ignore"):
        # The lines of an explanation name outcomes too, and must not be taken for its header.
        wanted = [*outcomes, "column", "outcome", "predicted"]
        sheet = read_sheet(path, wanted=wanted, labels=labels, decimal=".")
        if path.suffix.lower() == ".xlsx":
            from openpyxl import load_workbook  # which takes a quarter of a second to load

            with closing(load_workbook(path, read_only=True)) as book:
                if len(book.sheetnames) > 1:
                    raise ValueError(f"It has the sheets {listed(book.sheetnames)}.")
    if sheet.next_row > len(sheet.table) + 2:
        raise ValueError("It has rows that are no part of its table.")
    return _with_keys(sheet.table)


def _with_keys(table: pd.DataFrame) -> pd.DataFrame:
    table = table.rename(columns=lambda name: name_key(name).removeprefix("'"))
    return table.loc[:, ~table.columns.duplicated()]


def _held(
    old: pd.DataFrame, table: pd.DataFrame, outcomes: set[str], labels: Sequence[str]
) -> dict[str, np.ndarray]:
    """For each column that both have, which of the old cells the table has for the same row."""
    shared = [name for name in old if name in table]
    if not shared or table.empty:
        return {}
    # Rows are known by an identifier, or else by as many other columns as tell them apart.
    names = [name for name in shared if name in labels]
    names += [name for name in shared if names_key(name) and table[name].nunique() > len(table) / 2]
    others = sorted(set(shared) - outcomes, key=lambda n: (_is_silent(table[n]).any(), n))
    groups = np.zeros(len(old) + len(table), int)
    for name in names[:1] or others or shared:
        codes = pd.factorize(np.concatenate([_spelt(old[name]), _spelt(table[name])]))[0]
        groups = pd.factorize(groups * (codes.max() + 1) + codes)[0]
        if len(pd.unique(groups[len(old) :])) == len(table):
            break
    here, there = (pd.DataFrame({"group": g}).reset_index() for g in np.split(groups, [len(old)]))
    i, j = here.merge(there, on="group")[["index_x", "index_y"]].to_numpy().T
    held = {}
    for name in shared:
        (x, words), (y, theirs) = _read(old[name]), _read(table[name])
        is_same = np.isclose(x[i], y[j], 1e-14, 0, equal_nan=True) & (words[i] == theirs[j])
        if name in outcomes:  # A front gives 3.2 for "3.2 ± 0.4 nM".
            value = as_text(table[name]).str.extract(_LEADING_NUMBER)[0]
            is_same |= np.isclose(x[i], split_numbers(value)[0][j], 1e-14, 0)
        held[name] = np.isin(np.arange(len(old)), i[is_same])
    return held


def _read(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    return split_numbers(as_text(cells).str.removeprefix("'"))


def _is_silent(cells: pd.Series) -> pd.Series:
    """Which cells are empty, or say only that the row is yet to be made."""
    return as_text(cells).str.lower().isin(_SILENT)


def _spelt(cells: pd.Series) -> np.ndarray:
    """One text for a cell, whatever the format of its file. A workbook keeps 16 digits."""
    numbers, words = _read(cells)
    return np.where(np.isnan(numbers), words, np.char.mod("%.16g", numbers)).astype(object)
