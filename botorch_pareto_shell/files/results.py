"""Results that were typed into a file of suggestions, and that replacing it would erase."""

import warnings
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..support.errors import listed
from ..tables.cells import PENDING, as_text, name_key, split_numbers
from ..tables.names import names_key
from .sheet import read_sheet


def refuse_erasing(
    path: Path,
    tables: Iterable[pd.DataFrame],
    outcomes: Sequence[Hashable],
    identifier: Hashable | None,
) -> None:
    """Raise if the file has a result, or a failure, that none of the tables has for that row."""
    if not path.exists() or not path.stat().st_size:
        return
    labels = [] if identifier is None else [name_key(identifier)]
    try:
        with warnings.catch_warnings(action="ignore"):
            old = read_sheet(path, wanted=outcomes, labels=labels, decimal=".").table
    except ValueError as error:
        raise ValueError(
            f"{path} is not replaced, as it may hold results. Delete it, or give -o another name. "
            f"({error})"
        ) from error
    old, keys = old.rename(columns=name_key), set(map(name_key, outcomes))
    old = old.loc[:, ~old.columns.duplicated()]
    tables = [table.rename(columns=name_key) for table in tables]
    for outcome in (name for name in old if name in keys):
        lacking = old[~_comparable(old[outcome]).isin(["", PENDING])]
        for table in tables:
            if len(lacking) and outcome in table:
                lacking = _not_in(table, lacking, outcome, keys, labels)
        if len(lacking):
            raise ValueError(
                f"{path} holds results that the table lacks: {outcome} in row "
                f"{listed(lacking.index)}. Copy them to the table, or else delete {path} or give "
                "-o another name."
            )


def _not_in(
    table: pd.DataFrame,
    rows: pd.DataFrame,
    outcome: str,
    outcomes: set[str],
    labels: Sequence[Hashable],
) -> pd.DataFrame:
    """Rows are known by an identifier, or else by all that both tables say of them."""
    table = table.loc[as_text(table[outcome]).to_numpy() != "", ~table.columns.duplicated()]
    shared = [n for n in rows if n in table and n not in outcomes and as_text(rows[n]).ne("").all()]
    names = [name for name in shared if name in labels]
    names += [name for name in shared if names_key(name) and table[name].is_unique]
    columns = [*(names[:1] or shared), outcome]
    here, there = (pd.MultiIndex.from_frame(t[columns].apply(_comparable)) for t in (rows, table))
    return rows[~here.isin(there)]


def _comparable(cells: pd.Series) -> pd.Series:
    """One text for a cell, whatever the format of its file. A workbook keeps 16 digits."""
    numbers, words = split_numbers(as_text(cells).str.removeprefix("'"))
    return pd.Series(np.where(np.isnan(numbers), words, np.char.mod("%.16g", numbers)), cells.index)
