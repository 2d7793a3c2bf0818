"""How a column of protein or nucleotide sequences, or of mutations, becomes numbers."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...support import limits
from ...tables.reading.names import names_counter
from ..encoding import filled_sample, hardly_repeats, sample_of
from .descriptors import Described

#: Hydropathy (Kyte-Doolittle), volume in Å³, charge at pH 7, whether it is aromatic, polarity
#: (Grantham), and its cost to a helix in kcal/mol (Pace-Scholtz).
AMINO_ACIDS = {
    "A": (1.8, 88.6, 0, 0, 8.1, 0.00),
    "C": (2.5, 108.5, 0, 0, 5.5, 0.68),
    "D": (-3.5, 111.1, -1, 0, 13.0, 0.69),
    "E": (-3.5, 138.4, -1, 0, 12.3, 0.40),
    "F": (2.8, 189.9, 0, 1, 5.2, 0.54),
    "G": (-0.4, 60.1, 0, 0, 9.0, 1.00),
    "H": (-3.2, 153.2, 0.1, 1, 10.4, 0.61),
    "I": (4.5, 166.7, 0, 0, 5.2, 0.41),
    "K": (-3.9, 168.6, 1, 0, 11.3, 0.26),
    "L": (3.8, 166.7, 0, 0, 4.9, 0.21),
    "M": (1.9, 162.9, 0, 0, 5.7, 0.24),
    "N": (-3.5, 114.1, 0, 0, 11.6, 0.65),
    "P": (-1.6, 112.7, 0, 0, 8.0, 3.16),
    "Q": (-3.5, 143.8, 0, 0, 10.5, 0.39),
    "R": (-4.5, 173.4, 1, 0, 10.5, 0.21),
    "S": (-0.8, 89.0, 0, 0, 9.2, 0.50),
    "T": (-0.7, 116.1, 0, 0, 8.6, 0.66),
    "V": (4.2, 140.0, 0, 0, 5.9, 0.61),
    "W": (-0.9, 227.8, 0, 1, 5.4, 0.49),
    "Y": (-1.3, 193.6, 0, 1, 6.2, 0.53),
}
#: Whether it is a purine, pairs by three hydrogen bonds, and has an amino group. U is read as T.
NUCLEOTIDES = {"A": (1, 0, 1), "C": (0, 1, 1), "G": (1, 1, 0), "T": (0, 0, 0)}
#: Pairs of residues are counted by these classes, as 400 pairs would mostly be absent.
CLASSES = ["AILMVC", "FWY", "STNQ", "KRH", "DE", "GP"]
# The most varying positions that each get a category of their own, and their own properties.
_OWN_CATEGORY, _OWN_PROPERTIES = 20, 100
# With more pairs of a position and a residue, sequences of one length are taken as unaligned.
_MOST_INDICATORS = 4000
_THREE_LETTERS = dict(
    zip(
        re.findall("...", "ALACYSASPGLUPHEGLYHISILELYSLEUMETASNPROGLNARGSERTHRVALTRPTYR"),
        AMINO_ACIDS,
        strict=True,
    )
)
_ENDS = re.compile(r"^(Ac-|H2N-|5['\u2032]-?)|(-NH2|-C?O?OH|-?3['\u2032])$")
_PROTEIN = re.compile(f"[{''.join(AMINO_ACIDS)}X*-]+")
_NUCLEIC = re.compile("[ACGTUN-]+")
_NAMED_NUCLEIC = re.compile(r"seq|motif|oligo|aptamer|primer|codon|[dr]na(?![a-z])")
_MUTATION = re.compile(r"([A-Z])(\d+)([A-Z*])")
_WILD_TYPE = re.compile(r"|wt|wild[ _-]?type|parent|native|none|-", re.IGNORECASE)


class Alphabet(NamedTuple):
    """Residues and their properties. Any other letter has the last code, and the mean of those."""

    letters: str
    properties: np.ndarray

    @classmethod
    def of(cls, residues: dict) -> "Alphabet":
        properties = np.array(list(residues.values()), float)
        return cls("".join(residues), np.vstack([properties, properties.mean(0)]))

    def codes(self, text: str) -> np.ndarray:
        table = np.full(128, len(self.letters), np.uint8)
        table[list(self.letters.encode())] = range(len(self.letters))
        return table[np.frombuffer(text.encode(), np.uint8)]


class Sequence(Described):
    """Sequences of one length by the residue at each position that varies, others by their k-mers.

    Both also get the properties of the whole chain.
    """

    title, expected = "sequence", "a protein or nucleotide sequence"

    @staticmethod
    def recognises(column: pd.Series) -> bool:
        cells = filled_sample(column)
        read = {cell: letters for cell in cells if (letters := _letters(cell))}
        if len(read) < max(3, 0.9 * len(cells)):
            return False
        name, lengths = str(column.name).lower(), [len(letters) for letters in read.values()]
        length = int(np.median(lengths))
        if _are_nucleotides(list(read.values())) and (length >= 6 or _NAMED_NUCLEIC.search(name)):
            return True
        # The few levels of an "addition_sequence" repeat.
        is_list = hardly_repeats(column) or len(read) >= 20
        if "peptide" in name or (is_list and re.search("seq|motif", name)):
            return True
        # TEA, PVC and DMAP are peptides too, but acronyms are short and differ in length.
        is_alike = length >= 6 or (length >= 3 and lengths.count(length) >= 0.95 * len(read))
        is_library = len(read) >= 20 and is_alike and not names_counter(column.name)
        is_spelled = all(_is_spelled(cell, letters) for cell, letters in read.items())
        return is_spelled and (length >= 12 or is_library)

    def parse(self, cell: str) -> str | None:
        return _letters(cell)

    def prepare(self, parsed: list[str]) -> None:
        self.is_nucleic = _are_nucleotides(parsed)
        self.alphabet = Alphabet.of(NUCLEOTIDES if self.is_nucleic else AMINO_ACIDS)
        self.length, count = Counter(map(len, parsed)).most_common(1)[0]
        codes = self._aligned([each for each in parsed if len(each) == self.length])
        seen = {i: np.unique(column) for i, column in enumerate(codes.T)}
        #: The residues that the pool has at each position that varies.
        self.residues = {i: residues for i, residues in seen.items() if len(residues) > 1}
        self.consensus = np.array([np.bincount(column).argmax() for column in codes.T])
        n_indicators = sum(map(len, self.residues.values()))
        if count < 0.95 * len(parsed) or n_indicators > _MOST_INDICATORS:
            self.residues = {}
        limits.VALUES.check(len(parsed) * n_indicators * bool(self.residues))
        molecule = "nucleotide" if self.is_nucleic else "protein"
        self.title = f"{'aligned ' * bool(self.residues)}{molecule} {self.title}"

    def describe(self, parsed: list[str]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        chains = _Chains(self._codes("".join(parsed)), np.array([len(each) for each in parsed]))
        whole = self._overall(chains)
        words = [self._words(chains)] if self.is_nucleic or not self.residues else []
        if not self.residues:
            return [], [whole, *words]
        codes = self._aligned(parsed)
        groups = [np.c_[whole, (codes != self.consensus).sum(1)], *words]
        if len(self.residues) <= _OWN_PROPERTIES:
            properties = self.alphabet.properties.astype(np.float32)[codes[:, list(self.residues)]]
            groups.append(properties.reshape(len(parsed), -1))
        indicators = [codes[:, [i]] == residues for i, residues in self.residues.items()]
        if len(indicators) <= _OWN_CATEGORY:
            return indicators, groups
        return [], [np.hstack(indicators), *groups]

    def _codes(self, text: str) -> np.ndarray:
        return self.alphabet.codes(text.replace("U", "T") if self.is_nucleic else text)

    def _aligned(self, parsed: list[str]) -> np.ndarray:
        """``n x length`` codes. The odd sequence of another length is cut or padded at its end."""
        text = "".join(each[: self.length].ljust(self.length, "-") for each in parsed)
        return self._codes(text).reshape(len(parsed), self.length)

    def _overall(self, chains: "_Chains") -> np.ndarray:
        """The length and the mean properties. For a protein also its charge and amphipathicity."""
        properties = self.alphabet.properties
        means = chains.shares(chains.codes, len(properties), 1) @ properties
        if self.is_nucleic:
            return np.c_[chains.lengths, means]
        # The hydrophobic moment of a helix, which turns by 100 degrees at each residue.
        turned = properties[chains.codes, 0] * np.exp(1j * np.radians(100) * chains.positions)
        moment = np.abs(np.add.reduceat(turned, chains.starts)) / chains.lengths
        return np.c_[chains.lengths, means, means[:, 2] * chains.lengths, moment].round(9)

    def _words(self, chains: "_Chains") -> np.ndarray:
        """Nucleotides' words of one to three letters. Residues, and pairs of their classes."""
        size = len(self.alphabet.letters)
        if self.is_nucleic:
            return np.hstack([chains.shares(chains.codes, size, k) for k in (1, 2, 3)])
        classes = np.full(size + 1, len(CLASSES))
        for i, letters in enumerate(CLASSES):
            classes[self.alphabet.codes(letters)] = i
        pairs = chains.shares(classes[chains.codes], len(CLASSES), 2)
        return np.hstack([chains.shares(chains.codes, size, 1), pairs])


class Mutations(Sequence):
    """Variants such as ``A23G/K45R`` and ``WT``: sequences of the positions that any changes."""

    title, expected = "mutations", "mutations such as A23G, at the pool's positions"

    def __init__(self, column: pd.Series) -> None:
        found = _MUTATION.findall(" ".join(column.dropna().astype(str).unique()))
        self.parent = dict(sorted((int(position), old) for old, position, _ in found))
        super().__init__(column)

    @staticmethod
    def recognises(column: pd.Series) -> bool:
        if not filled_sample(column):
            return False
        cells = sample_of(column)
        read = [changes for cell in cells if (changes := _changes(cell)) is not None]
        sites = {(position, old) for changes in read for old, position, _ in changes}
        is_one_parent = len(sites) == len(dict(sites))
        letters = {letter for changes in read for old, _, new in changes for letter in old + new}
        is_spelled = letters <= {*AMINO_ACIDS, "*"} or letters <= set("ACGU")
        return len(read) >= max(5, 0.9 * len(cells)) and is_one_parent and is_spelled

    def parse(self, cell: str) -> str | None:
        changes = _changes(cell)
        if changes is None or any(self.parent.get(at) != old for old, at, _ in changes):
            return None
        return "".join((self.parent | {at: new for _, at, new in changes}).values()) or None


class _Chains:
    """Sequences end to end, as codes."""

    def __init__(self, codes: np.ndarray, lengths: np.ndarray) -> None:
        self.codes, self.lengths, self.starts = codes, lengths, lengths.cumsum() - lengths
        self.owners = np.repeat(np.arange(len(lengths)), lengths)
        self.positions = np.arange(len(codes)) - self.starts[self.owners]

    def shares(self, codes: np.ndarray, size: int, k: int) -> np.ndarray:
        """``n x size**k``: how often each word of ``k`` codes below ``size`` occurs, per place."""
        words, is_whole = np.zeros(len(codes), int), self.positions >= k - 1
        for back in range(k):
            earlier = np.roll(codes, back)
            words, is_whole = words * size + earlier, is_whole & (earlier < size)
        cells = (self.owners * size**k + words)[is_whole]
        counts = np.bincount(cells, minlength=len(self.lengths) * size**k).reshape(-1, size**k)
        return counts / np.maximum(self.lengths - k + 1, 1)[:, None]


def _letters(cell: str) -> str | None:
    """A sequence in capitals, a letter for each residue and without its ends' groups."""
    text = _ENDS.sub("", cell).upper()
    names = re.split("[- ]", text)
    if len(names) > 1 and all(name in _THREE_LETTERS for name in names):
        return "".join(_THREE_LETTERS[name] for name in names)
    text = text.replace(" ", "")
    is_sequence = _PROTEIN.fullmatch(text) or _NUCLEIC.fullmatch(text)
    return text if is_sequence and text.strip("-") else None


def _is_spelled(cell: str, letters: str) -> bool:
    """Whether it is in capitals or in three-letter codes, unlike the alloy Fe-Ni."""
    return letters in cell.replace(" ", "") or ("-" in cell and "-" not in letters)


def _are_nucleotides(sequences: list[str]) -> bool:
    return sum(bool(_NUCLEIC.fullmatch(each)) for each in sequences) >= 0.95 * len(sequences)


def _changes(cell: str) -> list[tuple[str, int, str]] | None:
    """The old residue, the position and the new residue of each mutation in a cell."""
    if _WILD_TYPE.fullmatch(cell):
        return []
    matches = [_MUTATION.fullmatch(word) for word in re.split(r"[ :;,/+_|-]+", cell)]
    changes = [(match[1], int(match[2]), match[3]) for match in matches if match]
    return changes if len(changes) == len(matches) else None
