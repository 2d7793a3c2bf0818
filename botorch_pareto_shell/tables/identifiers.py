"""Which row of a library each line of a results table is about."""

import warnings
from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import listed
from .cells import Outcomes, as_text, find_column, name_key, refuse_cells


def identifiers(table: pd.DataFrame, on: Hashable) -> pd.Series:
    """The column as text. A whole number is the same identifier as 7 or as 7.0."""
    column = table[find_column(on, table.columns)]
    text = as_text(column)
    if pd.api.types.is_float_dtype(column):
        return text.str.removesuffix(".0")
    is_ascii = pc.all(pc.string_is_ascii(pa.array(text))).as_py()
    return text if is_ascii else text.str.normalize("NFC")


def match_identifiers(
    library: pd.DataFrame, results: pd.DataFrame, on: Hashable, cells: Outcomes
) -> np.ndarray:
    """The position in the library of each line of the results, whose outcomes are ``cells``."""
    known, given = identifiers(library, on), identifiers(results, on)
    refuse_cells(known, (known == "").to_numpy(), "an identifier in each row of the library")
    refuse_cells(given, (given == "").to_numpy() & cells.taken, "an identifier for the result")
    if known.duplicated().any():
        raise ValueError(
            f"Expected each {known.name!r} once in the library, but these repeat: "
            f"{_repeats(known)}."
        )
    near = np.flatnonzero(known.isin(given))
    found = pd.Index(known.iloc[near]).get_indexer(given)
    if (unknown := (found < 0) & (given != "").to_numpy()).any():
        raise ValueError(
            f"The library has no {known.name!r} for these results: "
            f"{listed(_strangers(given[unknown], known))}."
        )
    # A line that follows "pending", or adds another outcome, measures nothing twice.
    counts = pd.DataFrame(~np.isnan(cells.values)).groupby(found).transform("sum")
    if (twice := (counts > 1).any(axis=1).to_numpy()).any():
        warnings.warn(
            f"Measured more than once, and kept as replicates: {_repeats(given[twice])}.",
            stacklevel=4,
        )
    return np.append(near, -1)[found]


def _repeats(names: pd.Series) -> str:
    repeated = names[names.duplicated(keep=False)]
    first = repeated.unique()[:8]
    cases = [f"{name!r} (rows {listed(repeated.index[repeated == name], 4)})" for name in first]
    rest = repeated.nunique() - len(first)
    return ", ".join(cases) + (f" and {rest} more" if rest else "")


def _strangers(given: pd.Series, known: pd.Series) -> list[str]:
    """Each with the identifier that it may be, after a spreadsheet has dropped leading zeros."""
    bare = known.str.lower().str.lstrip("0")
    cases = [f"{name!r} (row {row})" for row, name in given.items()]
    for i, (row, name) in enumerate(given[:8].items()):
        if len(alike := known[bare == name_key(name).removesuffix(".0").lstrip("0")]):
            cases[i] = f"{name!r} (row {row}; is it {alike.iloc[0]!r}?)"
    return cases
