"""How one column of a table becomes numbers."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from ..errors import listed
from .cells import as_text, read_numbers, refuse_cells, split_numbers
from .molecules import Molecule, holds_molecules

MAX_LEVELS = 1000


@dataclass(frozen=True)
class Number:
    """A number scaled to the pool's range. A gap takes the median."""

    kind: ClassVar[Literal["number"]] = "number"
    width: ClassVar[int] = 1
    name: Hashable
    low: float
    span: float
    median: float

    @classmethod
    def fit(cls, column: pd.Series) -> "Number":
        values = read_numbers(column)
        values = values[~np.isnan(values)]
        if len(values) == 0:
            raise ValueError(f"Expected numbers in the feature {column.name!r}, but it is empty.")
        return cls(column.name, values.min(), np.ptp(values) or 1.0, float(np.median(values)))

    def encode(self, column: pd.Series) -> np.ndarray:
        values = np.nan_to_num(read_numbers(column), nan=self.median)
        return ((values - self.low) / self.span)[:, None]


@dataclass(frozen=True)
class Category:
    """One column of 0 or 1 for each level. An empty cell is a level of its own."""

    kind: ClassVar[Literal["category"]] = "category"
    name: Hashable
    levels: tuple[str, ...]

    @classmethod
    def fit(cls, column: pd.Series) -> "Category":
        levels = sorted(as_text(column).unique())
        if len(levels) > MAX_LEVELS:
            raise ValueError(
                f"Expected at most {MAX_LEVELS:,} categories in the feature {column.name!r}, "
                f"got {len(levels):,}. Describe them by numbers, or leave the column out."
            )
        return cls(column.name, tuple(levels))

    @property
    def width(self) -> int:
        return len(self.levels)

    def encode(self, column: pd.Series) -> np.ndarray:
        codes = pd.Index(self.levels).get_indexer(as_text(column))
        refuse_cells(column, codes < 0, f"one of {listed(map(repr, self.levels))}")
        return codes[:, None] == np.arange(self.width)


Encoder = Number | Category | Molecule


def holds_numbers(column: pd.Series) -> bool:
    """Whether most filled cells are numbers. The rest are then typing errors, not categories."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    numbers, words = split_numbers(column)
    return bool((~np.isnan(numbers)).sum() >= (words != "").sum())


def fit_encoder(column: pd.Series) -> Encoder:
    """The encoder that suits a column."""
    if holds_molecules(column):
        return Molecule.fit(column)
    return Number.fit(column) if holds_numbers(column) else Category.fit(column)
