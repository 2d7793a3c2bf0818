"""The cells of many columns as one array, as a look at each column costs more than its cells."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..tables.reading.cells import TEXT

_STACK_CELLS = 2**18


def stacks(columns: Iterable[pd.Series], height: int) -> Iterator[tuple[pa.Array, int]]:
    """Columns of text of one height, end to end, and how many each stack has."""
    columns = iter(columns)
    while some := list(islice(columns, max(1, _STACK_CELLS // max(1, height)))):
        texts = [column if column.dtype == TEXT else column.astype(TEXT) for column in some]
        chunks = [chunk for text in texts for chunk in text.array.__arrow_array__().chunks]
        yield pa.chunked_array(chunks, pa.large_string()).combine_chunks().fill_null(""), len(some)


def by_column(marks: pa.Array, width: int) -> np.ndarray:
    """Booleans for the cells of a stack, with a line for each of its columns."""
    return np.array(marks, bool).reshape(width, len(marks) // width)


def having(columns: Iterable[pd.Series], height: int, pattern: str) -> np.ndarray:
    """Which columns of one height have a cell in which the regular expression is found."""
    found = [
        by_column(pc.match_substring_regex(cells, pattern), width).any(1)
        for cells, width in stacks(columns, height)
    ]
    return np.concatenate([np.zeros(0, bool), *found])
