"""How a column of SMILES strings becomes fingerprints."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from ..errors import import_extra
from ..progress import report_progress
from ..tables.cells import as_text

_RADIUS, _BITS = 2, 1024
_SMILES = re.compile(r"(?:\[[^\]\s]+\]|Br|Cl|[BCNOPSFIbcnops*\d%()=#$:/\\.+-])+")
# A branch, a bond, a bracket atom, an aromatic ring or a chain, which "NO" and "B" are without.
_STRUCTURE = re.compile(r"[(=#\[]|c\d|CC")
# A column is judged by so many of its distinct cells, of which this share must be molecules.
_SAMPLE, _SHARE = 200, 0.8
# Molecules in one task, and how many make it worth starting a process on every core.
_CHUNK, _PARALLEL_FROM = 2000, 20_000


def morgan_counts(smiles: Iterable[str]) -> np.ndarray:
    """Morgan count fingerprints of radius 2, ``N x 1024``. A string that does not parse gives 0s.

    Counts tell a large molecule from a small one with the same parts, which bits do not.
    """
    texts = list(smiles)
    counts, starts = np.empty((len(texts), _BITS), np.uint8), range(0, len(texts), _CHUNK)
    parallel = Parallel(-1 if len(texts) >= _PARALLEL_FROM else 1, return_as="generator")
    chunks = parallel(delayed(_chunk_counts)(texts[start : start + _CHUNK]) for start in starts)
    for start, chunk in zip(starts, chunks, strict=True):
        counts[start : start + _CHUNK] = chunk
        if start:
            report_progress("Computing fingerprints", start, len(texts))
    return counts


def _chunk_counts(texts: list[str]) -> np.ndarray:
    chem = import_extra("rdkit.Chem", "chemistry")
    factory = import_extra("rdkit.Chem.rdFingerprintGenerator", "chemistry")
    generator = factory.GetMorganGenerator(radius=_RADIUS, fpSize=_BITS)
    counts = np.zeros((len(texts), _BITS), np.uint8)
    with import_extra("rdkit.rdBase", "chemistry").BlockLogs():
        for row, text in zip(counts, texts, strict=True):
            # RDKit would read "C O" as methane with the name O, and "C\u00d6" as methane.
            is_clean = text.isascii() and (" " not in text or text.endswith("|"))
            if is_clean and (molecule := chem.MolFromSmiles(text)) is not None:
                row[:] = generator.GetCountFingerprintAsNumPy(molecule).clip(max=255)
    return counts


def is_named_smiles(name: Hashable) -> bool:
    return "smiles" in str(name).casefold()


def looks_like_smiles(column: pd.Series) -> bool:
    """Whether the cells read as SMILES strings, as far as can be told without RDKit."""
    if pd.api.types.is_numeric_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return False
    cells = _sample(column)
    matching = [cell for cell in cells if _SMILES.fullmatch(cell)]
    structured = sum(bool(_STRUCTURE.search(cell)) for cell in matching)
    return len(matching) >= _SHARE * len(cells) and 2 * structured >= len(cells) > 0


def holds_molecules(column: pd.Series) -> bool:
    """Whether a column is to be read as molecules.

    Without RDKit, a few fragments that repeat still serve as categories. A column that names each
    row's own molecule is of no use that way, so it is taken, and asks for RDKit when it is encoded.
    """
    if is_named_smiles(column.name) and not pd.api.types.is_numeric_dtype(column):
        is_smiles = len(_sample(column)) > 0
    else:
        is_smiles = looks_like_smiles(column)
    if not is_smiles:
        return False
    if find_spec("rdkit") is None:
        return 2 * column.nunique() > column.count()
    return is_named_smiles(column.name) or morgan_counts(_sample(column)).any(1).mean() >= _SHARE


@dataclass(frozen=True, eq=False)
class Molecule:
    """A count fingerprint, computed once for each distinct string of the pool.

    Only the bits that the pool uses are kept. The last column holds the norm of a new molecule's
    other bits, so that its similarity to the pool's stays exact.
    """

    kind: ClassVar[Literal["fingerprint"]] = "fingerprint"
    name: Hashable
    known: pd.Index
    counts: np.ndarray  # known x width
    bits: np.ndarray

    @classmethod
    def fit(cls, column: pd.Series) -> "Molecule":
        known = pd.Index(_strings(column).unique())
        counts = morgan_counts(known)
        if not counts.any():
            raise ValueError(
                f"Expected SMILES strings in the feature {column.name!r}, but none parses. "
                f"The first is {known[0]!r}."
            )
        bits = counts.max(0) > 0
        return cls(column.name, known, np.pad(counts[:, bits], ((0, 0), (0, 1))), bits)

    @property
    def width(self) -> int:
        return self.counts.shape[1]

    def encode(self, column: pd.Series) -> np.ndarray:
        """``N x width`` counts, all 0 for a string that does not parse."""
        strings = _strings(column.rename(self.name))
        found = self.known.get_indexer(strings)
        encoded = self.counts[found]
        if (new := found < 0).any():
            counts, encoded = morgan_counts(strings[new]), encoded.astype(float)
            encoded[new] = np.c_[
                counts[:, self.bits], np.linalg.norm(counts[:, ~self.bits], axis=1)
            ]
        return encoded


def _strings(column: pd.Series) -> pd.Series:
    """The cells as text. In a column of fragments, an empty one is no substituent: hydrogen."""
    text = as_text(column)
    return text if is_named_smiles(column.name) else text.mask(text == "", "[H][H]")


def _sample(column: pd.Series) -> list[str]:
    cells = as_text(column.drop_duplicates().head(_SAMPLE))
    return cells[cells != ""].tolist()
