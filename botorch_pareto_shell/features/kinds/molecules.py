"""How a column of SMILES strings becomes fingerprints and physical descriptors."""

from collections.abc import Hashable, Iterable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from ...files import cache
from ...support.errors import import_extra
from ...support.progress import report_progress
from ...tables.reading.cells import as_text
from ..encoding import (
    MAX_LEVELS,
    NOTHING,
    SHARE,
    Encoder,
    hardly_repeats,
    looks_like_smiles,
    sample_of,
)
from ..storage import STEPS
from .descriptors import Scale

#: Of RDKit's ``rdMolDescriptors.Properties``, those that are quick. Its 42 MQNs follow them.
PROPERTIES = [
    *("amw", "NumHeavyAtoms", "NumAtoms", "NumHeteroatoms", "labuteASA"),
    *("CrippenClogP", "CrippenMR", "tpsa", "lipinskiHBA", "lipinskiHBD", "NumHBD", "NumHBA"),
    *("NumRotatableBonds", "NumAmideBonds", "FractionCSP3", "NumAtomStereoCenters"),
    *("NumRings", "NumAromaticRings", "NumAliphaticRings", "NumSaturatedRings"),
    *("NumHeterocycles", "NumAromaticHeterocycles", "NumSaturatedHeterocycles"),
    *("NumAliphaticHeterocycles", "NumSpiroAtoms", "NumBridgeheadAtoms"),
    *("chi0v", "chi1v", "chi0n", "chi1n", "hallKierAlpha", "kappa1", "kappa2"),
]
_N_MQNS, _RADIUS, _BITS = 42, 2, 1024
# Molecules in one task, the fewest that are kept on disk, and the tasks worth a process a core.
_CHUNK, _CACHED_FROM, _PARALLEL_FROM = 2000, 500, 8
HYDROGEN = "[H][H]"


class Molecule(Encoder):
    """A count fingerprint and descriptors, computed once for each distinct string of the pool.

    Only the bits that the pool uses are kept. The fingerprint's last column holds the norm of a
    new molecule's other bits, so that its similarity to the pool's stays exact.
    """

    title, is_structure, packs = "fingerprint and descriptors", True, True

    def __init__(self, column: pd.Series) -> None:
        super().__init__(column)
        text = as_text(column)
        blank = _is_nothing(text)
        # In a list of molecules the odd blank is a missing one. Elsewhere it is no additive.
        is_list = is_named_smiles(self.name) and hardly_repeats(text[~blank])
        self.blank_is_none = not is_list or blank.mean() > 0.2
        self.known = pd.Index(self._strings(column).unique())
        counts, descriptors = describe_molecules(self.known)
        if not counts[self.known != HYDROGEN].any():
            raise ValueError(
                f"Expected SMILES strings in the feature {self.name!r}, but none parses. "
                f"The first is {text.iloc[0]!r}."
            )
        self.bits, self.scale = counts.max(0) > 0, Scale(descriptors)
        self.counts = np.pad(counts[:, self.bits], ((0, 0), (0, 1)))
        self.steps = self._steps(descriptors)
        self.blocks = [("fingerprint", self.counts.shape[1])]
        if len(self.scale):
            self.blocks.append(("descriptors", len(self.scale)))
        if self.blank_is_none and blank.any():
            self.notes["Blanks read as no molecule"] = [f"{self.name} ({blank.sum()})"]

    @staticmethod
    def recognises(column: pd.Series) -> bool:
        """Molecules that repeat are labels without RDKit, or if they have the category type."""
        is_named = is_named_smiles(column.name)
        cells = [cell for cell in sample_of(column) if cell.casefold() not in NOTHING]
        if not cells or not (is_named or looks_like_smiles(column)):
            return False
        if find_spec("rdkit") is None or isinstance(column.dtype, pd.CategoricalDtype):
            return hardly_repeats(column) or column.nunique() > MAX_LEVELS
        return is_named or sum(each is not None for each in parsed(cells)) >= SHARE * len(cells)

    def encode(self, column: pd.Series) -> np.ndarray:
        """The counts are all 0 for a string that does not parse."""
        codes, strings = pd.factorize(self._strings(column))
        found = self.known.get_indexer(strings)
        encoded = np.hstack([self.counts[found], self.steps[found] / STEPS])
        if (new := found < 0).any():
            counts, descriptors = describe_molecules(strings[new])
            others = np.linalg.norm(counts[:, ~self.bits], axis=1)
            encoded[new] = np.c_[counts[:, self.bits], others, self._steps(descriptors) / STEPS]
        return encoded if len(strings) == len(codes) else encoded[codes]

    def _steps(self, descriptors: np.ndarray) -> np.ndarray:
        return np.rint(self.scale(descriptors) * STEPS).astype(np.uint8)

    def _strings(self, column: pd.Series) -> pd.Series:
        """The cells as text. No substituent is hydrogen, which serves for no additive too."""
        text = as_text(column)
        return text.mask(_is_nothing(text), HYDROGEN) if self.blank_is_none else text


def is_named_smiles(name: Hashable) -> bool:
    return "smiles" in str(name).casefold()


def describe_molecules(smiles: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """Morgan counts of radius 2, ``N x 1024``, and descriptors: 0s and NaNs if it does not parse.

    Counts tell a large molecule from a small one with the same parts, which bits do not.
    """
    texts = list(smiles)
    counts, descriptors = _nothing(len(texts))
    recipe = repr((import_extra("rdkit", "chemistry").__version__, _RADIUS, _BITS, PROPERTIES))
    missing = {}
    for start in range(0, len(texts), _CHUNK):
        rows = slice(start, start + _CHUNK)
        key = cache.key_of([recipe, *texts[rows]]) if len(texts) >= _CACHED_FROM else None
        if key is None or not cache.load(key, counts[rows], descriptors[rows]):
            missing[start] = key
    parallel = Parallel(-1 if len(missing) >= _PARALLEL_FROM else 1, return_as="generator")
    chunks = parallel(delayed(_describe)(texts[start : start + _CHUNK]) for start in missing)
    for (start, key), chunk in zip(missing.items(), chunks, strict=True):
        counts[start : start + _CHUNK], descriptors[start : start + _CHUNK] = chunk
        if key is not None:
            cache.save(key, *chunk)
        if len(missing) > 1:
            report_progress("Describing molecules", start + len(chunk[0]), len(texts))
    return counts, descriptors


def _describe(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    factory = import_extra("rdkit.Chem.rdFingerprintGenerator", "chemistry")
    library = import_extra("rdkit.Chem.rdMolDescriptors", "chemistry")
    generator = factory.GetMorganGenerator(radius=_RADIUS, fpSize=_BITS)
    properties = library.Properties(PROPERTIES)
    counts, descriptors = _nothing(len(texts))
    for i, molecule in enumerate(parsed(texts)):
        if molecule is not None:
            counts[i] = generator.GetCountFingerprintAsNumPy(molecule).clip(max=255)
            descriptors[i] = [*properties.ComputeProperties(molecule), *library.MQNs_(molecule)]
    return counts, descriptors


def parsed(texts: list[str]) -> Iterator[Any]:
    """RDKit's molecules, and None for a string that is none."""
    chem = import_extra("rdkit.Chem", "chemistry")
    with import_extra("rdkit.rdBase", "chemistry").BlockLogs():
        for text in texts:
            # RDKit would read "C O" as methane with the name O, and "C\u00d6" as methane.
            is_clean = text and text.isascii() and (" " not in text or text.endswith("|"))
            yield chem.MolFromSmiles(text) if is_clean else None


def _nothing(n: int) -> tuple[np.ndarray, np.ndarray]:
    descriptors = np.full((n, len(PROPERTIES) + _N_MQNS), np.nan, np.float32)
    return np.zeros((n, _BITS), np.uint8), descriptors


def _is_nothing(text: pd.Series) -> pd.Series:
    return text.str.lower().isin(NOTHING)
