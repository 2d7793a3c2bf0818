"""Columns of amounts, in which a blank means that there is none."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from ..tables.reading.cells import BLANKS, as_text, split_numbers
from .encoding import NOTHING
from .kinds.stoichiometry import ELEMENTS

# A mixture is judged by so many rows, of which this share must have the total within 2%.
_SAMPLE, _SHARE = 2000, 0.9
_MOST_COLUMNS = 300
_AMOUNT = re.compile(
    r"[\W_]((?i:(?:wt|mol|at|vol)[\W_]*(?:%|pct)?|eq|equiv|phr|parts|[mk]?g|[muμ]?l|mmol)|mM)\W*$"
)


def with_zeros(column: pd.Series) -> pd.Series:
    """The column with 0 for each blank, dash or "none"."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float).fillna(0.0)
    text = as_text(column)
    return text.mask(text.str.lower().isin([*NOTHING, *BLANKS]), "0")


def ingredients(columns: Mapping[Hashable, pd.Series], candidates: np.ndarray) -> list[Hashable]:
    """The columns whose blanks evidently mean 0, as they are the ingredients of recipes.

    Either they sum to a constant, or they are named as amounts in one unit and each is often blank.
    """
    amounts, is_open = {}, candidates if candidates.any() else np.ones_like(candidates)
    for name, column in columns.items():
        words = split_numbers(column.head(100))[1]
        if isinstance(column.dtype, pd.CategoricalDtype) or not set(words) <= NOTHING:
            continue
        values, words = split_numbers(column)
        # What no candidate has is a result, and no ingredient.
        is_amount = (values[is_open] > 0).any() and not ((values < 0) | np.isinf(values)).any()
        if is_amount and set(words[words != ""]) <= NOTHING:
            amounts[name] = values
    gappy = [name for name, values in amounts.items() if np.isnan(values).any()]
    if not gappy:
        return []
    found = set(_named_amounts({name: amounts[name][is_open] for name in gappy}))
    while parts := mixture(amounts):  # There may be several, such as a crystal's two sites.
        found.update(parts)
        amounts = {name: values for name, values in amounts.items() if name not in parts}
    return [name for name in gappy if name in found]


def mixture(amounts: Mapping[Hashable, np.ndarray]) -> list[Hashable]:
    """The columns that have the same sum in nearly every row, also where some are blank."""
    table = pd.DataFrame({i: x[:: 1 + len(x) // _SAMPLE] for i, x in enumerate(amounts.values())})
    table = table.loc[:, table.fillna(0).nunique() > 1]
    X = table.fillna(0).to_numpy()
    if not 2 <= X.shape[1] < min(len(X) - 1, _MOST_COLUMNS):
        return []
    # The weights w of X w = 1 are equal for the parts of a mixture, and 0 for the other columns.
    # A second fit leaves out the worst rows, so that a typing error does not hide that.
    sizes = X.mean(0)
    rows = np.argsort((X / sizes).max(1))[: max(X.shape[1] + 1, round(0.98 * len(X)))]
    for _ in range(2):
        weights = np.linalg.lstsq(X[rows] / sizes, np.ones(len(rows)))[0] / sizes
        rows = np.argsort(np.abs(X @ weights - 1))[: max(X.shape[1] + 1, round(_SHARE * len(X)))]
    parts = table.loc[:, np.abs(weights / weights[np.argmax(weights * sizes)] - 1) < 0.25]
    totals, has_blank = parts.sum(axis=1), parts.isna().any(axis=1)
    fits = (totals - totals.median()).abs() < 0.02 * totals.median()
    if parts.shape[1] < 2 or fits.mean() < _SHARE or fits[has_blank].mean() < _SHARE:
        return []
    return [name for i, name in enumerate(amounts) if i in parts]


def _named_amounts(amounts: Mapping[Hashable, np.ndarray]) -> list[Hashable]:
    """Three or more columns such as ``NaCl_g`` or ``Cr`` that are blank often, and never 0."""
    groups = defaultdict(list)
    for name, values in amounts.items():
        match = _AMOUNT.search(str(name))
        unit = "element" if name in ELEMENTS else match and match[1].casefold()
        if unit and np.isnan(values).mean() >= 0.2 and not (values == 0).any():
            groups[unit].append(name)
    # Properties that are not known for some rows are blank together, and ingredients are not.
    return [
        name
        for names in groups.values()
        if len({np.isnan(amounts[name]).tobytes() for name in names}) >= 3
        and any(len(str(name)) > 1 for name in names)  # P, V and I need be no elements.
        for name in names
    ]
