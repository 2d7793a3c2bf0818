"""How one column of a table becomes numbers."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from ..errors import listed
from ..tables.cells import LABEL_WORDS, as_words, read_numbers, refuse_cells, split_numbers
from ..tables.names import names_key
from .molecules import Molecule, holds_molecules, looks_like_smiles

MAX_LEVELS = 1000
# A spelling this many times rarer than another is a slip. "Co" and "CO", both common, stay apart.
_SLIP = 4
# Numbers in a notation that is not read, such as (1.5), 1.5-, 1,5 and <0.1.
_NEARLY_NUMBER = r"[(<>~≈]?\s*[+-]?\d+([.,]\d+)?\s*[)%-]?"
_NEARLY_FRACTION = r"\(?-?\d+[.,]\d+[)%-]?"


@dataclass(frozen=True)
class Number:
    """A number scaled to the pool's range. A gap takes the median."""

    kind: ClassVar[Literal["number"]] = "number"
    width: ClassVar[int] = 1
    name: Hashable
    low: float
    span: float
    median: float
    n_gaps: int

    @classmethod
    def fit(cls, column: pd.Series) -> "Number":
        values = read_numbers(column)
        values = values[~np.isnan(values)]
        if len(values) == 0:
            raise ValueError(f"Expected numbers in the feature {column.name!r}, but it is empty.")
        span, median = np.ptp(values) or 1.0, float(np.median(values))
        return cls(column.name, values.min(), span, median, len(column) - len(values))

    def encode(self, column: pd.Series) -> np.ndarray:
        values = read_numbers(column)
        values[np.isnan(values)] = self.median
        return ((values - self.low) / self.span)[:, None]


@dataclass(frozen=True)
class Category:
    """One column of 0 or 1 for each level. An empty cell is a level of its own."""

    kind: ClassVar[Literal["category"]] = "category"
    name: Hashable
    levels: tuple[str, ...]
    slips: Mapping[str, str]  # stray spellings, and the level that each is read as
    n_gaps: int

    @classmethod
    def fit(cls, column: pd.Series) -> "Category":
        codes, words = as_words(column)
        counts = pd.Series(np.bincount(codes), words).groupby(level=0).sum()
        is_exact = isinstance(column.dtype, pd.CategoricalDtype) or looks_like_smiles(column)
        slips = {} if is_exact else _slips(counts)
        levels = sorted(set(words) - set(slips))
        if len(levels) > MAX_LEVELS:
            raise ValueError(
                f"Expected at most {MAX_LEVELS:,} categories in the feature {column.name!r}, "
                f"got {len(levels):,}. Describe them by numbers, or leave the column out."
            )
        return cls(column.name, tuple(levels), slips, int(counts.get("", 0)))

    @property
    def width(self) -> int:
        return len(self.levels)

    def encode(self, column: pd.Series) -> np.ndarray:
        codes, words = as_words(column)
        found = pd.Index(self.levels).get_indexer([self.slips.get(w, w) for w in words])[codes]
        refuse_cells(column, found < 0, f"one of {listed(map(repr, self.levels))}")
        return found[:, None] == np.arange(self.width)


Encoder = Number | Category | Molecule


def holds_numbers(column: pd.Series) -> bool:
    """Whether most filled cells are numbers. The rest are then typing errors, not categories."""
    if pd.api.types.is_numeric_dtype(column):
        return True
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    numbers, words = split_numbers(column)
    count, others = (~np.isnan(numbers)).sum(), pd.Series(words[words != ""], dtype=object)
    counts = others.value_counts()
    nearly = counts.index.str.fullmatch(_NEARLY_NUMBER if count else _NEARLY_FRACTION)
    return bool(count + counts[nearly].sum() >= counts[~nearly].sum())


def holds_quantities(column: pd.Series) -> bool:
    """Whether the column holds numbers, and they are not labels as in ``catalyst_id``."""
    if names_key(column.name) and not np.nan_to_num(split_numbers(column)[0] % 1).any():
        return 2 * column.nunique() > column.count() and holds_numbers(column)
    return holds_numbers(column)


def fit_encoder(column: pd.Series) -> Encoder:
    """The encoder that suits a column."""
    if holds_molecules(column):
        return Molecule.fit(column)
    return Number.fit(column) if holds_quantities(column) else Category.fit(column)


def _slips(counts: pd.Series) -> dict[str, str]:
    """The spellings that differ from a more common one only in letter case or a full stop."""
    usual: dict[str, tuple[str, int]] = {}
    slips = {}
    for word, count in counts.sort_values(ascending=False, kind="stable").items():
        key = word.casefold().rstrip(".")
        level, most = usual.setdefault(key, (word, count))
        if word != level and (_SLIP * count <= most or key in LABEL_WORDS[0]):
            slips[word] = level
    return slips
