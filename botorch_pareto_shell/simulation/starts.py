"""The initial rows that a user gives to ``simulate``, as positions in the table."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..support.errors import listed


def given_starts(index: pd.Index, initial: Iterable[Any]) -> tuple[list[int], ...]:
    """One list of positions for all repeats, or one for each."""
    if isinstance(initial, str | pd.DataFrame) or not isinstance(initial, Iterable):
        raise ValueError(
            "Expected initial as a list of index labels, or a list of such lists, "
            f"got a {type(initial).__name__}."
        )
    if isinstance(initial, pd.Series) and initial.dtype == bool:
        initial = initial.index[initial]
    parts = list(initial)
    # A tuple may be the label of a row.
    is_label = [isinstance(p, Hashable) and not isinstance(p, range) for p in parts]
    if any(is_label) or not parts:
        return (_positions(index, parts),)
    return tuple(rows for part in parts for rows in given_starts(index, part))


def _positions(index: pd.Index, labels: list[Any]) -> list[int]:
    if labels and all(isinstance(label, bool | np.bool_) for label in labels):
        if len(labels) != len(index):
            raise ValueError(f"Expected a mask of {len(index)} initial rows, got {len(labels)}.")
        return np.flatnonzero(labels).tolist()
    if unknown := [label for label in labels if label not in index]:
        raise ValueError(f"The table has no initial row {listed(map(repr, unknown))}.")
    return list(dict.fromkeys(index.get_indexer_for(labels).tolist()))
