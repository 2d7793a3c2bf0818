"""Outcome cells as people write them: ``61.5``, ``3.2 ± 0.4 nM``, ``>10000``, ``yes``, ``good``."""

import re
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...support.errors import listed
from .cells import FAILED, LABEL_WORDS, PENDING, as_words, name_key, refuse_cells, split_numbers
from .vocabulary import split_unit

_UNSIGNED = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
# A digit may end a unit, as in cm3, but not follow a full stop, as in the slip 1O.5.
_UNIT = r"(?:[^\W\d_]|[°%/])(?:[^\s.,±()]| ?(?:[^\W\d]|[%/]))*\.?"
_QUANTITY = re.compile(
    rf"(?:(?P<side>[<>≤≥])=? ?)?\(?(?P<value>[+-]?{_UNSIGNED})(?: ?(?P<first>{_UNIT}))??"
    rf"(?: ?± ?(?P<sd>{_UNSIGNED}))?\)?(?: ?(?P<unit>{_UNIT}))?"
)
_SIDES = {None: 0, "<": -1, "≤": -1, ">": 1, "≥": 1}
_NOTHING_SEEN = re.compile(
    r"n\.? ?[dr]\.?|n/d|tr(aces?|\.)?|not detected|no reaction|inactive|b[dq]l|bloq|(< ?)?lo[dq]"
)


class Outcomes(NamedTuple):
    """Outcome cells, as ``rows x outcomes`` arrays."""

    values: np.ndarray  # NaN where there is no number
    sd: np.ndarray  # what follows a ±, and else NaN
    side: np.ndarray  # 1 where the true value is above the number, -1 where below, and else 0
    pending: np.ndarray
    failed: np.ndarray
    known: np.ndarray  # marks the columns that are given beforehand, and so measure nothing

    @classmethod
    def blank(cls, n: int, m: int) -> "Outcomes":
        numbers, marks = np.full((2, n, m), np.nan), np.zeros((3, n, m), bool)
        return cls(numbers[0], numbers[1], np.zeros((n, m), np.int8), marks[0], marks[1], marks[2])

    @property
    def measured(self) -> np.ndarray:
        """The rows with a measured value, whatever their other cells say."""
        return _in_any_column(~(np.isnan(self.values) | self.known))

    @property
    def ended(self) -> np.ndarray:
        """The rows that have been made: with a value or a failure."""
        return self.measured | _in_any_column(self.failed)

    @property
    def awaited(self) -> np.ndarray:
        """The rows with a pending cell, but for those that failed before giving any value."""
        waiting = _in_any_column(self.pending)
        if not self.failed.any():
            return waiting
        return waiting & (self.measured | ~_in_any_column(self.failed))

    @property
    def taken(self) -> np.ndarray:
        """The rows that are no longer open."""
        return self.ended | self.awaited

    def at(self, rows: np.ndarray | slice | list[int] | int) -> "Outcomes":
        return Outcomes(*(part[rows] for part in self))

    def column(self, i: int) -> "Outcomes":
        return Outcomes(*(part[:, i] for part in self))


def _in_any_column(marks: np.ndarray) -> np.ndarray:
    """``marks.any(1)``, which for many rows of few columns takes many times as long."""
    return reduce(np.logical_or, marks.T, np.zeros(len(marks), bool))


class Notation(NamedTuple):
    """How a column writes its values, so that new cells look like its own."""

    unit: str | None = None  # None until there is a value to show it
    words: Sequence[object] = ()  # for 0, 1, 2 and so on

    @classmethod
    def of(cls, column: pd.Series, grades: Sequence[str] = (), yes_no: bool = False) -> "Notation":
        if yes_no:
            return cls("", _label_spelling(column))
        if grades:
            return cls("", grades)
        numbers, words = split_numbers(column)
        others = column[(words != "") & (words != PENDING) & (words != FAILED)]
        units = _quantities(others)["unit"].tolist() if len(others) else []
        return cls(max(units, default="" if (np.abs(numbers) > 0).any() else None))

    def updated(self, new: "Notation", name: object) -> "Notation":
        """With what further cells show. Those without a unit are taken to be in the column's."""
        if None not in (self.unit, new.unit) and new.unit not in (self.unit, "", "%"):
            raise ValueError(
                f"Column {name!r} is in {new.unit} in the results, but "
                f"{f'in {self.unit}' if self.unit else 'without a unit'} in the table."
            )
        return Notation(new.unit if self.unit is None else self.unit, self.words or new.words)

    def write(self, cells: Outcomes) -> np.ndarray:
        """One column's cells, as objects that are read back exactly."""
        written = cells.values.astype(object)
        is_text = (cells.side != 0) | ~np.isnan(cells.sd) | bool(self.unit)
        for row in np.flatnonzero(is_text & ~np.isnan(cells.values)):
            sign, sd = ("", ">", "<")[cells.side[row]], cells.sd[row]
            spread = "" if np.isnan(sd) else f" ± {_plain(sd)}"
            written[row] = f"{sign}{_plain(cells.values[row])}{spread} {self.unit or ''}".rstrip()
        for value, word in enumerate(self.words):
            written[cells.values == value] = word
        written[cells.pending], written[cells.failed] = PENDING, FAILED
        return written


def read_outcome(column: pd.Series, grades: Sequence[str] = (), yes_no: bool = False) -> Outcomes:
    """The cells of one outcome, as arrays of one dimension. By default they are quantities."""
    values, words = split_numbers(column)
    cells = Outcomes.blank(len(column), 1).column(0)
    cells = cells._replace(values=values, pending=words == PENDING, failed=words == FAILED)
    is_status = cells.pending | cells.failed
    is_word = (words != "") & ~is_status
    if grades:
        # "none" is a grade if it is declared as one, and so is "3".
        codes, texts = as_words(column)
        ranks = {name_key(grade): rank for rank, grade in enumerate(grades)}
        keys = [name_key(text).removesuffix(".0") for text in texts]
        found = np.array([ranks.get(key, np.nan) for key in keys], float)[codes]
        wrong = (is_word | ~np.isnan(values)) & np.isnan(found)
        _refuse(column, wrong, f"one of its grades ({listed(grades)})")
        values[:] = np.where(is_status, np.nan, found)
    elif yes_no:
        for pair in LABEL_WORDS:
            for value, word in enumerate(pair):
                values[words == word] = value
        wrong = (is_word | ~np.isnan(values)) & (values != 0) & (values != 1)
        _refuse(column, wrong, "a label (0/1, true/false, yes/no)")
    elif is_word.any():
        parts = _quantities(column[is_word])
        for array, name in ((values, "value"), (cells.sd, "sd"), (cells.side, "side")):
            array[is_word] = parts[name]
        if (wrong := is_word & np.isnan(values)).any():
            _refuse(column, wrong, "a number", _advice(column.name, words[wrong], values))
        units = np.full(len(column), "", object)
        units[is_word] = parts["unit"]
        _refuse_mixed_units(column, units, (np.abs(values) > 0) | (units != ""))
    refuse_cells(column, np.isinf(values) | np.isinf(cells.sd), "a finite number")
    return cells


def _refuse(column: pd.Series, wrong: np.ndarray, expected: str, advice: str = "") -> None:
    refuse_cells(column, wrong, f"{expected}, an empty cell, {PENDING!r} or {FAILED!r}", advice)


def _quantities(column: pd.Series) -> pd.DataFrame:
    """The parts of each cell. The value is NaN where it is no quantity."""
    codes, texts = as_words(column)
    parts = [_quantity(text) for text in texts]
    return pd.DataFrame(parts, columns=["value", "sd", "side", "unit"]).iloc[codes]


def _quantity(text: str) -> tuple[float, float, int, str]:
    text = re.sub(r"\+/?-", "±", text.replace("\N{MINUS SIGN}", "-"))
    if match := _QUANTITY.fullmatch(text):
        units = {split_unit(f"1 {unit}")[1] for unit in match.group("first", "unit") if unit}
        if len(units) <= 1:
            sd, side = float(match["sd"] or "nan"), _SIDES[match["side"]]
            return float(match["value"]), sd, side, max(units, default="")
    return np.nan, np.nan, 0, ""


def _refuse_mixed_units(column: pd.Series, units: np.ndarray, needs_one: np.ndarray) -> None:
    counts = pd.Series(units[needs_one]).value_counts()
    if len(counts) > 1:
        usual = counts.index[0]
        refuse_cells(
            column,
            needs_one & (units != usual),
            f"a number in {usual}, like the others" if usual else "a number",
            "Write the column in one unit, which every value or none of them names.",
        )


def _advice(name: object, wrong: np.ndarray, values: np.ndarray) -> str:
    """What the words in a column of numbers may have meant."""
    if _NOTHING_SEEN.fullmatch(wrong[0]):
        return (
            "If there was too little to measure, write '<limit' with the limit of detection, such "
            f"as <0.5, or 0 for none at all. {FAILED!r} is for a run that gave no result."
        )
    words = list(dict.fromkeys(wrong))
    if np.isnan(values).all() and len(words) <= 20:
        return (
            f"If the column holds grades ({listed(words)}), give their order, lowest first: "
            f"levels={{{name!r}: [...]}}, or --levels {name}=LOWEST,...,HIGHEST."
        )
    return "A value may also be written as 3.2 ± 0.4, 3.2 nM, <0.5 or >10000."


def _plain(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def _label_spelling(column: pd.Series) -> tuple[object, ...]:
    for cell in column.dropna().unique():
        if isinstance(cell, bool | np.bool_):
            return False, True
        text = str(cell).strip()
        for pair in LABEL_WORDS:
            if text.casefold() in pair:
                case = str.upper if text.isupper() else str.title if text.istitle() else str.lower
                return tuple(map(case, pair))
        if text in ("0", "1", "0.0", "1.0"):
            return 0, 1
    return ()
