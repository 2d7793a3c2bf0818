"""Which columns of a table describe the candidates, when the user has not said."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from .cells import as_text, split_numbers
from .encoding import holds_numbers
from .molecules import holds_molecules

_IDENTIFIER = re.compile(
    r"(^|[\W_])(id|index|idx|name|label|barcode|cas|key)$|^(id[\W_]|unnamed|#?$)"
)
# These also name real quantities, so they count only for whole numbers that never repeat.
_COUNTER = re.compile(
    r"(^|[\W_])(no|nr|number|code|row|run|entry|sample|serial|candidate|compound|experiment)\.?$"
)
# A category with more levels than this adds little to numbers that already tell them apart.
_MANY_LEVELS = 50


def reasons_to_leave_out(table: pd.DataFrame, candidates: np.ndarray) -> dict[Hashable, str]:
    """Why each column that is no feature is none. ``candidates`` marks the unmeasured rows."""
    rows = candidates if candidates.any() else np.ones_like(candidates)
    reasons, numbers, labels = {}, {}, {}
    for name, column in table.items():
        numeric = holds_numbers(column)
        if numeric:
            values, words = split_numbers(column)
            filled = ~np.isnan(values) | (words != "")
            distinct = len(pd.unique(values[~np.isnan(values)])) + len(set(words) - {""})
        else:
            text = as_text(column)
            filled = (text != "").to_numpy()
            distinct = text[filled].nunique()
        if filled[rows].mean() < 0.5:
            reasons[name] = "mostly empty for the candidates"
        elif distinct + (not numeric and not filled.all()) < 2:
            reasons[name] = "constant"
        elif pd.api.types.is_datetime64_any_dtype(column):
            reasons[name] = "a date"
        elif holds_molecules(column):
            continue
        elif _is_identifier(name, distinct, int(filled.sum()), values if numeric else None):
            reasons[name] = "an identifier"
        elif numeric:
            numbers[name] = values
        elif distinct > _MANY_LEVELS:
            labels[name] = text.to_numpy()
    for name, label in labels.items():
        if numbers and _is_described(label, pd.DataFrame(numbers)):
            reasons[name] = "a label that the numbers describe"
    return reasons


def _is_identifier(name: Hashable, distinct: int, filled: int, numbers: np.ndarray | None) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name).strip()).lower()
    if numbers is None:
        return distinct == filled or (2 * distinct > filled > 20)
    whole = not np.nan_to_num(numbers % 1).any()
    return whole and (
        (bool(_IDENTIFIER.search(words)) and 2 * distinct > filled)
        or (bool(_COUNTER.search(words)) and distinct >= 0.95 * filled)
    )


def _is_described(label: np.ndarray, numbers: pd.DataFrame) -> bool:
    """Whether the numbers that follow from the label tell most of its levels apart."""
    groups = numbers.groupby(label)
    descriptors = groups.first().loc[:, groups.nunique().max() <= 1]
    return descriptors.shape[1] > 1 and len(descriptors.drop_duplicates()) >= 0.9 * groups.ngroups
