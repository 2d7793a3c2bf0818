"""When rows, or whole tables, say the same, whatever file they have been through."""

import hashlib
import json
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..tables.reading.cells import as_text, split_numbers

# What pandas reads as an empty cell. "Na" is sodium.
_MISSING = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None"]


def digest_of(columns: Iterable[pd.Series]) -> str:
    """A digest of the columns' names and cells, with numbers to about seven digits."""
    digest = hashlib.sha256()
    for column in columns:
        numbers, texts = _cells(column)
        # Rounded at unlikely points, as a trip through a CSV file can change the last digits.
        mantissas, exponents = np.frexp(numbers / 1.318309886)
        rounded = np.nan_to_num(np.floor(mantissas * 2**24), nan=1, posinf=2, neginf=3)
        exponents[~np.isfinite(numbers)] = 0
        digest.update(json.dumps([str(column.name), len(column), texts.tolist()]).encode())
        digest.update(rounded.astype("<i4").tobytes() + exponents.astype("<i4").tobytes())
    return digest.hexdigest()


def first_equal_rows(columns: Iterable[pd.Series], groups: np.ndarray) -> np.ndarray:
    """For each row, the position of the first of its group that has the same cells."""
    for column in columns:
        if len(pd.unique(groups)) == len(groups):
            break
        numbers, texts = _cells(column)
        codes = pd.factorize(numbers)[0] + 1
        codes[np.isnan(numbers)] = codes.max() + 1 + pd.factorize(texts)[0]
        groups = pd.factorize(groups * (codes.max() + 1) + codes)[0]
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return first[inverse]


def _cells(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """The numbers, with NaN elsewhere, and the text of those other cells, with "" for a blank."""
    if pd.api.types.is_float_dtype(column) and column.dtype.itemsize < 8:
        column = column.astype(str)  # As a file would have it: 0.1, and not 0.10000000149.
    numbers, words = split_numbers(column)
    numbers[words == "true"], numbers[words == "false"] = 1, 0
    others = np.isnan(numbers)
    texts = as_text(column[others])
    return numbers + 0.0, texts.mask(texts.isin(_MISSING), "")
