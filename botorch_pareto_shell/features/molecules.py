"""How a column of SMILES strings becomes fingerprints."""

from collections.abc import Hashable, Iterable
from importlib.util import find_spec

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from ..errors import import_extra
from ..progress import report_progress
from ..tables.cells import as_text
from .encoding import SHARE, Encoder, hardly_repeats, looks_like_smiles, sample_of

_RADIUS, _BITS = 2, 1024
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


class Molecule(Encoder):
    """A count fingerprint, computed once for each distinct string of the pool.

    Only the bits that the pool uses are kept. The last column holds the norm of a new molecule's
    other bits, so that its similarity to the pool's stays exact.
    """

    title, is_structure, packs = "fingerprint", True, True

    def __init__(self, column: pd.Series) -> None:
        super().__init__(column)
        self.known = pd.Index(_strings(column).unique())
        counts = morgan_counts(self.known)
        if not counts.any():
            raise ValueError(
                f"Expected SMILES strings in the feature {self.name!r}, but none parses. "
                f"The first is {self.known[0]!r}."
            )
        self.bits = counts.max(0) > 0
        self.counts = np.pad(counts[:, self.bits], ((0, 0), (0, 1)))
        self.blocks = [("fingerprint", self.counts.shape[1])]

    @staticmethod
    def recognises(column: pd.Series) -> bool:
        """Without RDKit, fragments that repeat still serve as categories.

        Molecules that hardly repeat are of no use that way: they are taken, and ask for RDKit.
        """
        is_named, cells = is_named_smiles(column.name), sample_of(column)
        if not cells or not (is_named or looks_like_smiles(column)):
            return False
        if find_spec("rdkit") is None:
            return hardly_repeats(column)
        return is_named or morgan_counts(cells).any(1).mean() >= SHARE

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
