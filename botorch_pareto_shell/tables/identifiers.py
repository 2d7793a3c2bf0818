"""Which row of a library each line of a results table is about."""

import warnings
from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..support.errors import listed
from .reading.cells import as_text, find_column, name_key, refuse_cells
from .reading.outcomes import Outcomes


def identifiers(table: pd.DataFrame, on: Hashable) -> pd.Series:
    """The column as text. A whole number is the same identifier as 7 or as 7.0."""
    column = table[find_column(on, table.columns)]
    text = as_text(column)
    if pd.api.types.is_float_dtype(column):
        return text.str.removesuffix(".0")
    is_ascii = pc.all(pc.string_is_ascii(pa.array(text))).as_py()
    return text if is_ascii else text.str.normalize("NFC")


def rows_by_identifier(library: pd.DataFrame, names: pd.Series, taken: np.ndarray) -> np.ndarray:
    """For each row, the position of the one that stands for its identifier: a ``taken`` one first.

    An identifier may repeat for a replicate, and for a row that was made again in another way. Two
    different open rows cannot share one. ``library`` has the columns that are not outcomes.
    """
    refuse_cells(names, (names == "").to_numpy(), "an identifier in each row of the library")
    stands_for = np.arange(len(names))
    if len(repeated := np.flatnonzero(names.duplicated(keep=False))):
        waiting = repeated[~taken[repeated]]
        different = names.iloc[waiting][~library.iloc[waiting].astype(str).duplicated().to_numpy()]
        if different.duplicated().any():
            raise ValueError(
                f"Expected each {names.name!r} to name one candidate of the library, but these "
                f"repeat: {_repeats(different)}."
            )
        order = repeated[np.argsort(~taken[repeated], kind="stable")]
        stands_for[order] = (
            pd.Series(order).groupby(names.iloc[order].to_numpy()).transform("first")
        )
    return stands_for


def match_identifiers(known: pd.Series, given: pd.Series, cells: Outcomes) -> np.ndarray:
    """The position among the distinct known identifiers of each given one, or -1 for a new one.

    ``cells`` are the outcomes that come with them.
    """
    refuse_cells(given, (given == "").to_numpy(), "an identifier for the result")
    near = np.flatnonzero(known.isin(given))
    found = pd.Index(known.iloc[near]).get_indexer(given)
    if (found < 0).any():
        _refuse_misspelt(given[found < 0], known)
    # A line that follows "pending", or adds another outcome, measures nothing twice.
    counts = (
        pd.DataFrame(~np.isnan(cells.values) & ~cells.known)
        .groupby(given.to_numpy())
        .transform("sum")
    )
    if (twice := (counts > 1).any(axis=1).to_numpy()).any():
        warnings.warn(
            f"Measured more than once, and kept as replicates: {_repeats(given[twice])}.",
            stacklevel=5,
        )
    return np.append(near, -1)[found]


def _repeats(names: pd.Series) -> str:
    repeated = names[names.duplicated(keep=False)]
    first = repeated.unique()[:8]
    cases = [f"{name!r} (rows {listed(repeated.index[repeated == name], 4)})" for name in first]
    rest = repeated.nunique() - len(first)
    return ", ".join(cases) + (f" and {rest} more" if rest else "")


def _refuse_misspelt(strangers: pd.Series, known: pd.Series) -> None:
    """Name those that are known but for letter case, or the zeros that a spreadsheet drops."""
    bare = known.str.lower().str.lstrip("0")
    keys = [name_key(name).removesuffix(".0").lstrip("0") for name in strangers]
    near = bare.isin(keys)
    alike = dict(zip(bare[near], known[near], strict=True))
    if cases := [
        f"{name!r} (row {row}; is it {alike[key]!r}?)"
        for (row, name), key in zip(strangers.items(), keys, strict=True)
        if key in alike
    ]:
        raise ValueError(f"The library has no {known.name!r} for these results: {listed(cases)}.")
