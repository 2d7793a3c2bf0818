"""A column of numbers: its unit, its scale, and its gaps and typing errors."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...support.errors import listed
from ...tables.reading.cells import as_text, read_numbers, refuse_cells, split_numbers
from ...tables.reading.names import names_counter, names_key
from ...tables.reading.vocabulary import split_unit
from ..encoding import Encoder, hardly_repeats, holds_numbers, sample_of

# The least ratio of the largest value to the smallest positive one that can call for logarithms:
# in general, for a few levels such as 1, 2, 4, and for a few levels beside 0.
_DECADES, _LEVELS, _DOSES, _FEW_LEVELS = 100, 4, 25, 12
# Logarithms are then taken if they leave less than this share of the values' unevenness.
_MORE_EVEN = 0.6
# That is judged by at most so many values.
_SAMPLE = 20_000
# A stray value lies this many ranges beyond all the others, of which there are at least so many.
_FAR, _FEWEST_OTHERS = 2.5, 10
# With this, one that is 13 ranges beyond them is put 1 beyond.
_SQUASH = 4
_BASE_UNIT = (
    r"([pnμmcdkMG]?(g|L|M|m|s|mol|Pa|bar|V|W|J|Hz|eV|Da|cal)|[nμm]A|°[CF]?|[KÅhd]|min|week|atm|psi"
    r"|[Tt]orr|rpm|pp[mb]|eq|sccm|(wt|at|mol|vol)?%)[23]?"
)
_UNIT = re.compile(rf"{_BASE_UNIT}(/{_BASE_UNIT})*")


class Logarithm(NamedTuple):
    """``log(x)``, and below the ``knee`` a straight line that reaches 0 a ``step`` further down."""

    knee: float
    step: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Logarithm":
        """A dose of 0 comes one usual step below the least dose, as on a dose-response plot."""
        if values.min() > 0:
            return cls(values.min() / 100, 1.0)
        doses = np.unique(values[values > 0])
        if len(doses) < 2:
            return cls(values.max() or 1.0, 1.0)
        steps = np.diff(np.log(doses))
        return cls(doses[0], max(float(np.median(steps)), steps.sum() / 10))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(x, self.knee)) - self.step * np.maximum(1 - x / self.knee, 0)


class Number(Encoder):
    """A number, or its logarithm, scaled to the pool's range.

    A stray value does not stretch that range: it is squashed towards its end, as it may be true. A
    gap takes the median, and a category beside it says that the amount is not known.
    """

    title = "number"

    def __init__(self, column: pd.Series) -> None:
        super().__init__(column)
        self.unit = _unit_of(column)
        values = self.read(column)
        gaps = np.isnan(values)
        if gaps.all():
            raise ValueError(f"Expected numbers in the feature {self.name!r}, but it is empty.")
        is_log, usual = self._scale_of(column, np.sort(values[~gaps]))
        self.log = Logarithm.of(usual) if is_log else None
        self.ends, self.median = usual[[0, -1]], np.median(usual)
        below, above = values < usual[0], values > usual[-1]
        #: What is squashed lies beyond these, on the scale from 0 to 1.
        self.fences = 0 if below.any() else -np.inf, 1 if above.any() else np.inf
        strays = below | above
        self.marks_gaps = bool(gaps.any())
        self.blocks = [("number", 1), ("category", 2)] if self.marks_gaps else [("number", 1)]
        self.title += f" in {self.unit}" * bool(self.unit) + ", on a log scale" * is_log
        if self.marks_gaps:
            heading = "Gaps marked as unknown amounts (if they mean 0, give zero_if_blank)"
            self.notes[heading] = [f"{self.name} ({gaps.sum()})"]
        self.doubts["Possible typing errors, each drawn in towards the other values"] = [
            f"{value:g} in {self.name}, row {row} (the rest are {usual.min():g} to {usual.max():g})"
            for row, value in zip(column.index[strays], values[strays], strict=True)
        ]

    @staticmethod
    def recognises(column: pd.Series) -> bool:
        return holds_quantities(column) or _holds_units(column)

    def encode(self, column: pd.Series) -> np.ndarray:
        values = self.read(column)
        gaps = np.isnan(values)
        values[gaps] = self.median
        values, (low, high) = (self.log(x) if self.log else x for x in (values, self.ends))
        scaled = (values - low) / (high - low or 1.0)
        excess = scaled - (inside := scaled.clip(*self.fences))
        scaled = inside + np.sign(excess) * np.log1p(_SQUASH * np.abs(excess)) / _SQUASH
        return np.c_[scaled, ~gaps, gaps] if self.marks_gaps else scaled[:, None]

    def _scale_of(self, column: pd.Series, values: np.ndarray) -> tuple[bool, np.ndarray]:
        """Whether to take logarithms, and those of the ascending values that are not stray."""
        most = 1 + min(len(values) // 100, 4)
        bulk = values[most:-most]
        nonzero = bulk[bulk != 0]
        # A rare count beside many 0s and 1s is no slip of the hand, and nor is a control at 0.
        if len(bulk) < _FEWEST_OTHERS or not len(nonzero) or nonzero[0] == nonzero[-1]:
            return _suits_logarithms(values), values
        is_log = values[0] >= 0 and _suits_logarithms(bulk)
        scaled = Logarithm.of(bulk)(values) if is_log else values
        n_low = 0 if values[0] == 0 else _strays_at_end(-scaled[-most - 1 :: -1], most)
        n_high = _strays_at_end(scaled[most:], most)
        usual = values[n_low : len(values) - n_high]
        return _suits_logarithms(usual), usual

    def read(self, column: pd.Series) -> np.ndarray:
        """The cells as numbers in the column's unit, with NaN for the gaps."""
        if not self.unit or pd.api.types.is_numeric_dtype(column):
            return read_numbers(column)
        parts = _quantities(column)
        refuse_cells(column, ~parts["unit"].isin(["", self.unit]).to_numpy(), f"{self.unit!r}")
        return read_numbers(parts["number"].rename(column.name))


class LinearNumber(Number):
    """A number on a linear scale, of which every value is taken at its word."""

    def _scale_of(self, column: pd.Series, values: np.ndarray) -> tuple[bool, np.ndarray]:
        return False, values


class LogNumber(Number):
    """A number on a log scale, of which every value is taken at its word."""

    def _scale_of(self, column: pd.Series, values: np.ndarray) -> tuple[bool, np.ndarray]:
        refuse_cells(column, self.read(column) < 0, "no negative number on a log scale")
        return True, values


def holds_quantities(column: pd.Series) -> bool:
    """Whether the column holds bare numbers, and they are not labels as in ``catalyst_id``."""
    if names_key(column.name) and not np.nan_to_num(split_numbers(column)[0] % 1).any():
        return hardly_repeats(column) and holds_numbers(column)
    return holds_numbers(column)


def _suits_logarithms(values: np.ndarray) -> bool:
    """Whether ascending values span a wide ratio, and their logarithms lie more evenly."""
    levels = np.unique(np.r_[values[:: 1 + len(values) // _SAMPLE], values[-1]])
    positive = levels[levels > 0]
    if levels[0] < 0 or len(positive) < 3:
        return False
    ratio = _DECADES if len(levels) > _FEW_LEVELS else _DOSES if levels[0] == 0 else _LEVELS
    if positive[-1] < 0.999 * ratio * positive[0]:
        return False
    return _unevenness(np.log(positive)) < _MORE_EVEN * _unevenness(positive)


def _unevenness(levels: np.ndarray) -> float:
    """How far ascending levels are from equal steps, on average and as a share of their range."""
    return float(
        np.abs(levels - np.linspace(levels[0], levels[-1], len(levels))).mean() / np.ptp(levels)
    )


def _strays_at_end(values: np.ndarray, most: int) -> int:
    """How many of the last of these ascending values, up to ``most``, are far beyond the rest."""
    for count in range(most, 0, -1):
        last = values[-count - 1]
        if values[-count] - last > _FAR * (last - values[0]):
            return count
    return 0


def _quantities(column: pd.Series) -> pd.DataFrame:
    """Each cell's ``number`` as text, and its ``unit``. Any other cell is all number."""
    codes, cells = pd.factorize(as_text(column))
    parts = list(map(split_unit, cells))
    return pd.DataFrame(parts, columns=["number", "unit"]).iloc[codes].set_axis(column.index)


def _holds_units(column: pd.Series) -> bool:
    """Whether the cells are like ``5 mg`` or ``3 cycles``, and not labels like ``1a``."""
    name = column.name
    if names_key(name) or names_counter(name) or isinstance(column.dtype, pd.CategoricalDtype):
        return False
    sample = pd.Series(sample_of(column), dtype=object)
    numbers, words = split_numbers(sample)
    found = {cell: unit for cell in sample[words != ""] if (unit := split_unit(cell)[1])}
    # Among many quantities a word is a typing error. Among few it is a level, such as "reflux".
    if len(found) < max(2, 0.9 * (words != "").sum()):
        return False
    units = set(found.values())
    # 1g and 1h are compounds, 2K and 400 grades, and 2F and "2 Me" substituents.
    is_uniform = len(units) == 1 and not np.nan_to_num(numbers).any() and units != {"°F"}
    if all(re.fullmatch(r"\d+[A-Za-z]", cell) for cell in found) and not is_uniform:
        return False
    if len(units) == 1 and all(re.match(r"\S+\s(?![A-Z][a-z]$)", cell) for cell in found):
        return True
    return sum(bool(_UNIT.fullmatch(unit)) for unit in found.values()) >= 0.9 * len(found)


def _unit_of(column: pd.Series) -> str:
    """The one unit that the cells are written with, or "". A 0 needs none."""
    if pd.api.types.is_numeric_dtype(column):
        return ""
    parts = _quantities(column)
    numbers = split_numbers(parts["number"])[0]
    units = parts["unit"][(np.abs(numbers) > 0) | (parts["unit"] != "")]
    counts = units.value_counts()
    if len(counts) > 1 and counts.index[0]:
        cases = [f"{u or 'none'} (as in row {units.index[units == u][0]})" for u in counts.index]
        raise ValueError(
            f"The feature {column.name!r} mixes units: {listed(cases)}. Write it in one unit. "
            f"To read it as labels, give --category, or kinds={{{column.name!r}: 'category'}}."
        )
    return counts.index[0] if len(counts) else ""
