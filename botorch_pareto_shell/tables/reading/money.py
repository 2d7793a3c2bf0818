"""Costs as people write them: ``12.5``, ``$1,200``, ``12,50 €``, ``CHF 40`` or ``8 h``."""

import re

import numpy as np
import pandas as pd

from .cells import as_text, as_words, refuse_cells, split_numbers

_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽]|[A-Z]{3}"
_COST = re.compile(
    rf"(?P<before>{_CURRENCY})? ?(?P<digits>[.,]?\d(?:[.,' ]?\d)*)"
    rf"(?(before)| ?(?P<after>{_CURRENCY}|[^\W\d_]+)?)"
)
# With each decimal mark, the numbers that can be written.
_WRITTEN = {
    mark: re.compile(rf"([1-9]\d{{0,2}}([{other}' ]\d{{3}})+|\d*)([{mark}]\d+)?")
    for mark, other in (".,", ",.")
}


def read_costs(column: pd.Series) -> np.ndarray:
    """The cost of every row, from 0 and in one unit."""
    costs, words = split_numbers(column)
    advice = "Every row needs one, as the budget could be overspent: fill it in, or drop the row."
    refuse_cells(column, np.isnan(costs) & (words == ""), "a cost", advice)
    refuse_cells(column, (costs < 0) | np.isinf(costs), "a finite cost of 0 or more")
    return _written_costs(column) if (words != "").any() else costs


def without_unit(text: str, column: pd.Series) -> str:
    """``$1,200`` as ``1200.0``, read as one more cell of the column. Other text stays as it is."""
    match = _COST.fullmatch(text)
    if not (match and (match["before"] or match["after"])):
        return text
    cells = as_text(column).unique().tolist()
    try:
        return str(read_costs(pd.Series([*cells, text]))[-1])
    except ValueError:
        raise ValueError(
            f"Expected a plain number, or a cost written as those of {column.name!r} are, such as "
            f"{max(cells, key=len)!r}, got {text!r}."
        ) from None


def _written_costs(column: pd.Series) -> np.ndarray:
    codes, texts = as_words(column)
    found = [_COST.fullmatch(text) for text in texts]
    wrong = np.array([match is None for match in found])[codes]
    refuse_cells(column, wrong, "a cost of 0 or more, such as 12.5 or $12.50")
    digits = [match["digits"] for match in found if match]
    units = np.array([match["before"] or match["after"] or "" for match in found if match])[codes]
    unit = next(filter(None, units), "")
    is_zero = np.array([not text.strip("0.,") for text in digits])[codes]
    is_implied = (units == "") & (is_zero | bool(re.fullmatch(_CURRENCY, unit)))
    advice = "Write the column in one unit, which is also that of the budget."
    refuse_cells(column, (units != unit) & ~is_implied, f"a cost in {unit}", advice)
    point, comma = (np.array([_number(text, mark) for text in digits])[codes] for mark in ".,")
    advice = "Write plain numbers, such as 1200.5."
    if np.isnan(point).any() and not np.isnan(comma).any():
        return comma
    refuse_cells(column, np.isnan(point), "a number with the decimal mark of the others", advice)
    if not np.isnan(comma).any() and unit not in ("$", "£", "US$", "USD", "GBP"):
        refuse_cells(column, point != comma, "a number that reads one way only", advice)
    return point


def _number(text: str, mark: str) -> float:
    if not _WRITTEN[mark].fullmatch(text):
        return np.nan
    return float(re.sub(rf"[^\d{mark}]", "", text).replace(",", "."))
