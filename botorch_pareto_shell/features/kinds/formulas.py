"""How a column of chemical formulas becomes statistics of its elements' properties."""

import re
from functools import cache
from importlib.util import find_spec
from itertools import chain

import numpy as np
import pandas as pd

from ...support.errors import import_extra
from ...tables.reading.cells import tidy
from ..encoding import filled_sample, looks_like_smiles
from .descriptors import Described
from .stoichiometry import ELEMENTS, Amounts, parse_formula

#: The elements' properties: columns of mendeleev's table, and those that `element_table` adds.
PROPERTIES = [
    "atomic_number",
    "mendeleev_number",
    "atomic_weight",
    "group_id",
    "period",
    "covalent_radius_cordero",
    "en_pauling",
    "dipole_polarizability",
    "electron_affinity",
    "density",
    "melting_point",
    "ionization_energy",
    "s_valence",
    "p_valence",
    "d_valence",
    "f_valence",
    "valence",
    "d_unfilled",
    "unfilled",
]
#: What is taken of each property over a formula's atoms.
STATISTICS = ["mean", "deviation", "least", "most", "range", "of_commonest"]
# So few levels need no fractions beside their labels.
_FEW_LEVELS = 30
# The share of cells that must parse. A list of supports may have "ZSM-5" beside "SiO2".
_SHARE = 0.6
_CAPACITY = {"s": 2, "p": 6, "d": 10, "f": 14}
_COUNTER = re.compile(r"([A-Za-z]+)[-_ ]?\d+|([A-Z][a-z]?)\d+\.\d+")
# Such as P1W3 and Co1-B2, and such as K562 and "2 Me".
_CODE = re.compile(r"([A-Z]\d+)+|[A-Z][a-z]?\d+([-_][A-Z][a-z]?\d+)+")
_SERIAL = re.compile(r"(?<![\d.])(?!100)\d{3}|^\d+ ?[A-Z][a-z]?$")
_NAMED = re.compile("formula(?!tion)|composition|element", re.IGNORECASE)
_BY_WEIGHT = re.compile(r"(?<![a-z])(wt|weight)(?![a-z])", re.IGNORECASE)
# What codes and acronyms lack: a small letter, a fraction, a bracket, or a count as in H2O or CO2.
_CHEMICAL = re.compile(r"[a-z.(\[]|[A-Z][2-9]\d?[A-Z]|[A-Z]{2}[2-9]$")


class Formula(Described):
    """Statistics of the elements' properties in the manner of Magpie, and the elements' fractions.

    The levels of a factor, such as a metal or a support, keep their labels too. Without the
    element data they are labels alone.
    """

    title, expected = "formula", "a chemical formula"

    def __init__(self, column: pd.Series) -> None:
        self.has_data = find_spec("mendeleev") is not None or not self.keeps_labels(column)
        self.masses = element_table()["atomic_weight"].to_dict() if self.has_data else None
        self.by_weight = bool(_BY_WEIGHT.search(str(column.name)))
        super().__init__(column)
        if not self.has_data:
            self.title = "category"
            heading = "These look like formulas, which the 'formulas' extra would describe"
            self.notes = {heading: [str(self.name)]}

    @staticmethod
    def recognises(column: pd.Series) -> bool:
        cells = [tidy(cell) for cell in filled_sample(column)]
        read = {cell: amounts for cell in cells if (amounts := parse_formula(cell))}
        is_named = bool(_NAMED.search(str(column.name)))
        read = {cell: each for cell, each in read.items() if is_named or not _SERIAL.search(cell)}
        if len(read) < max(3, _SHARE * len(cells)) or looks_like_smiles(column):
            return False
        chemical = sum(bool(_CHEMICAL.search(cell)) for cell in read)
        is_chemical = 2 * chemical >= len(read) and not _are_codes(read)
        return (is_named or is_chemical) and not _are_counters(read)

    def parse(self, cell: str) -> Amounts | None:
        return parse_formula(cell, self.masses, self.by_weight)

    def prepare(self, parsed: list[Amounts]) -> None:
        self.elements = np.unique(_atoms(parsed)[0])

    def describe(self, parsed: list[Amounts]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        if not self.has_data:
            return [], []
        elements, fractions, starts = _atoms(parsed)
        groups = [_statistics(elements, fractions, starts)]
        if not self.is_labelled or len(self.known) > _FEW_LEVELS:
            shares = np.zeros((len(parsed), len(ELEMENTS)), np.float32)
            shares[_owners(starts, len(elements)), elements] = fractions
            groups.append(shares[:, self.elements])
        return [], groups


@cache
def element_table() -> pd.DataFrame:
    """The ``PROPERTIES`` of the ``ELEMENTS``, by symbol. An unknown value takes the median."""
    fetch = import_extra("mendeleev.fetch", "formulas").fetch_table
    table = fetch("elements").set_index("atomic_number", drop=False)
    phases = fetch("phasetransitions").groupby("atomic_number")
    # Carbon does not melt, but sublimes.
    table["melting_point"] = phases["melting_point"].max().fillna(phases["boiling_point"].max())
    ions = fetch("ionizationenergies").query("ion_charge == 0").set_index("atomic_number")
    table["ionization_energy"] = ions["ionization_energy"]
    table["group_id"] = table["group_id"].fillna(3)  # The lanthanides and actinides.
    table = table.set_index("symbol").loc[ELEMENTS]
    for shell, capacity in _CAPACITY.items():
        # The electrons beyond the noble gas, from a configuration such as "[Xe] 4f 5d 6s2".
        counts = table["electronic_configuration"].str.extract(rf"\d{shell}(\d*)")[0]
        electrons = table[f"{shell}_valence"] = counts.replace("", "1").astype(float).fillna(0)
        table[f"{shell}_unfilled"] = -electrons % capacity
    for total in ("valence", "unfilled"):
        table[total] = sum(table[f"{shell}_{total}"] for shell in _CAPACITY)
    return table[PROPERTIES].astype(float).pipe(lambda known: known.fillna(known.median()))


def _are_codes(read: dict[str, Amounts]) -> bool:
    """Whether the cells are letters with running numbers in turn, such as P1W3 or Co1-B2."""
    codes = [cell for cell in read if _CODE.fullmatch(cell) and not {"C", "H"} <= set(read[cell])]
    counts = [list(map(int, re.findall(r"\d+", cell))) for cell in codes]
    # V2O5 has no count of 1 and no large one, and those of V1W99 are percentages.
    return 2 * len(codes) > len(read) and any(
        sum(each) != 100 and (1 in each or max(each) > 12) for each in counts
    )


def _are_counters(read: dict[str, Amounts]) -> bool:
    """Whether the cells are letters with one running number, such as B1, PC07 or S1.2."""
    matches = [match for cell in read if (match := _COUNTER.fullmatch(cell))]
    is_one_element = all(len(read[match[0]]) == 1 for match in matches)
    stems_repeat = 3 * len({match[1] or match[2] for match in matches}) <= len(matches)
    return len(matches) >= 0.8 * len(read) and (is_one_element or stems_repeat)


def _atoms(parsed: list[Amounts]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All the formulas' elements and fractions end to end, and where each formula starts."""
    elements = pd.Index(ELEMENTS).get_indexer(list(chain.from_iterable(parsed)))
    fractions = np.fromiter(chain.from_iterable(each.values() for each in parsed), float)
    return elements, fractions, np.cumsum([0, *map(len, parsed[:-1])])


def _owners(starts: np.ndarray, n: int) -> np.ndarray:
    return np.repeat(np.arange(len(starts)), np.diff(starts, append=n))


def _statistics(elements: np.ndarray, fractions: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The ``STATISTICS`` of each property, then the number of elements and how evenly they mix."""
    owners = _owners(starts, len(elements))

    def total(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts)

    largest = np.maximum.reduceat(fractions, starts)
    is_commonest = (fractions > largest[owners] - 1e-9).astype(float)
    columns = []
    for values in element_table().to_numpy().T:
        x = values[elements]
        mean = total(fractions * x)
        least, most = np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)
        statistics = {
            "mean": mean,
            "deviation": total(fractions * np.abs(x - mean[owners])).round(9),
            "least": least,
            "most": most,
            "range": most - least,
            "of_commonest": total(is_commonest * x) / total(is_commonest),
        }
        columns += [statistics[name].astype(np.float32) for name in STATISTICS]
    entropy = -total(fractions * np.log(fractions))
    return np.stack([*columns, np.bincount(owners), entropy, largest], axis=1, dtype=np.float32)
