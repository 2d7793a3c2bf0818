"""What a kind of column declares, and the kind that any column can be."""

import re
from abc import ABC, abstractmethod
from importlib.util import find_spec
from typing import ClassVar

import numpy as np
import pandas as pd

from ..models.layout import BlockKind
from ..support.errors import listed
from ..tables.reading.cells import (
    BLANKS,
    LABEL_WORDS,
    as_text,
    as_words,
    refuse_cells,
    split_numbers,
)
from ..tables.reading.names import names_key
from ..tables.reading.vocabulary import SMILES

MAX_LEVELS = 1000
#: How a cell says that there is none of a thing, in lower case. "Na" is sodium.
NOTHING = {*BLANKS, "-", "\u2013", "\u2014", "absent"} - {"na"}
# A spelling this many times rarer than another is a slip. "Co" and "CO", both common, stay apart.
_SLIP = 4
# Numbers in a notation that is not read, such as (1.5), 1.5-, 1,5 and <0.1.
_NEARLY_NUMBER = r"[(<>~≈]?\s*[+-]?\d+([.,]\d+)?\s*[)%-]?"
_NEARLY_FRACTION = r"\(?-?\d+[.,]\d+[)%-]?"
# A branch, a bond, a bracket atom, an aromatic ring or a chain, which "NO" and "B" are without.
_STRUCTURE = re.compile(r"[(=#\[]|c\d|CC")
# A column is judged by so many of its distinct cells, of which this share must be of the kind.
_SAMPLE, SHARE = 200, 0.8


class Encoder(ABC):
    """A kind of column. An instance is made from a pool's column, and turns cells into numbers.

    Attributes:
        blocks: The kind and the width of each ``Block`` that ``encode`` gives, in order.
        notes: What the report says of the column, as cases under headings.
        doubts: Notes that are worth a warning too.
    """

    #: What the report says that the column is read as.
    title: str
    #: Whether a cell spells out its candidate, so that one which never repeats is no identifier.
    is_structure: ClassVar[bool] = False
    #: Whether the pool's own cells can be kept as bytes.
    packs: ClassVar[bool] = False

    def __init__(self, column: pd.Series) -> None:
        self.name = column.name
        self.blocks: list[tuple[BlockKind, int]] = []
        self.notes: dict[str, list[str]] = {}
        self.doubts: dict[str, list[str]] = {}

    @staticmethod
    @abstractmethod
    def recognises(column: pd.Series) -> bool:
        """Whether a column is of this kind."""

    @abstractmethod
    def encode(self, column: pd.Series) -> np.ndarray:
        """A row of features for each cell."""

    def note_slips(self, slips: dict[str, str]) -> None:
        self.notes["Stray spellings"] = [
            f"{slip!r} read as {level!r} in {self.name}" for slip, level in slips.items()
        ]


class Category(Encoder):
    """One column of 0 or 1 for each level. An empty cell is a level of its own."""

    title = "category"

    def __init__(self, column: pd.Series) -> None:
        super().__init__(column)
        is_smiles = looks_like_smiles(column)
        self.slips = {} if is_smiles else stray_spellings(column)
        self.levels = pd.Index(sorted(set(as_words(column)[1]) - set(self.slips)))
        if len(self.levels) > MAX_LEVELS:
            raise ValueError(
                f"Expected at most {MAX_LEVELS:,} categories in the feature {self.name!r}, "
                f"got {len(self.levels):,}. Describe them by numbers, or leave the column out."
            )
        self.blocks = [("category", len(self.levels))]
        if gaps := (as_text(column) == "").sum():
            self.notes["Gaps kept as a category"] = [f"{self.name} ({gaps})"]
        self.note_slips(self.slips)
        if is_smiles and find_spec("rdkit") is None:
            heading = "These look like SMILES, which RDKit (the 'chemistry' extra) would describe"
            self.notes[heading] = [str(self.name)]

    @staticmethod
    def recognises(column: pd.Series) -> bool:
        return True

    def encode(self, column: pd.Series) -> np.ndarray:
        codes, words = as_words(column)
        found = self.levels.get_indexer([self.slips.get(w, w) for w in words])[codes]
        refuse_cells(column, found < 0, f"one of {listed(map(repr, self.levels))}")
        return found[:, None] == np.arange(len(self.levels))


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


def sample_of(column: pd.Series) -> list[str]:
    """The first distinct cells that are filled, by which a column of text is judged."""
    if pd.api.types.is_numeric_dtype(column):
        return []
    cells = as_text(column.drop_duplicates().head(_SAMPLE))
    return cells[cells != ""].tolist()


def filled_sample(column: pd.Series) -> list[str]:
    """That sample without the words for nothing, unless its name or type says that it is labels."""
    if names_key(column.name) or isinstance(column.dtype, pd.CategoricalDtype):
        return []
    return [cell for cell in sample_of(column) if cell.casefold() not in NOTHING]


def hardly_repeats(column: pd.Series) -> bool:
    return 2 * column.nunique() > column.count()


def looks_like_smiles(column: pd.Series) -> bool:
    """Whether the cells read as SMILES strings, as far as can be told without RDKit."""
    cells = [] if isinstance(column.dtype, pd.CategoricalDtype) else sample_of(column)
    cells = [cell for cell in cells if cell.casefold() not in NOTHING]
    matching = [cell for cell in cells if SMILES.fullmatch(cell)]
    structured = sum(bool(_STRUCTURE.search(cell)) for cell in matching)
    return len(matching) >= SHARE * len(cells) and 2 * structured >= len(cells) > 0


def stray_spellings(column: pd.Series) -> dict[str, str]:
    """The spellings that differ from a more common one only in letter case or a full stop."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return {}
    codes, words = as_words(column)
    counts = pd.Series(np.bincount(codes), words).groupby(level=0).sum()
    usual: dict[str, tuple[str, int]] = {}
    slips = {}
    for word, count in counts.sort_values(ascending=False, kind="stable").items():
        key = word.casefold().rstrip(".")
        level, most = usual.setdefault(key, (word, count))
        if word != level and (_SLIP * count <= most or key in LABEL_WORDS[0]):
            slips[word] = level
    return slips
