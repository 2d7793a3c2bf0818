"""Which rows meet conditions such as ``temp <= 105 and ligand in (A, B)``. None is run as code."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...support.errors import listed, unknown_name
from .cells import as_text, find_column, name_key, split_numbers, tidy
from .conditions import YES, split_answers
from .money import read_costs, without_unit
from .names import has_codes, names_key
from .outcomes import Notation, read_outcome
from .vocabulary import split_unit

# A quote inside a word, as in 2,2'-bipyridine, opens nothing.
_QUOTED = re.compile(r"""(?<![^\s=<>≤≥≠&+(\[{,])(["'`]).*?\1(?![^\s=<>≤≥≠!&+)\]},])""")
_AND, _OR = r"\s+and\s+|&&?", r"\sor\s|\|"
_EQUALS, _ORDER = r"==|!=|<>|≠|(?<![<>])=(?![<>])", r"<=|>=|[<>≤≥]"
_LIST = re.compile(r"\s(not\s+)?in\s*[(\[{](.*)[)\]}]$", re.IGNORECASE)
_SIGN = re.compile(f"({_EQUALS}|{_ORDER})")
# Which of less, equal and greater each sign of order allows.
_ALLOWS = {"<": [-1], "<=": [-1, 0], "≤": [-1, 0], ">": [1], ">=": [0, 1], "≥": [0, 1]}
_FORMS = "Expected a form such as 'temp <= 105', '1 < gap < 2', 'base != A' or 'base in (A, B)'."

Columns = Mapping[Any, pd.Series]
Grades = Mapping[Any, Sequence[str]]
#: For each column, which of its cells the rows have.
Positions = Mapping[Any, np.ndarray | slice]


class _Clause(NamedTuple):
    """A ``test`` of rows, which takes their part of each array: a value for each cell."""

    arrays: Sequence[tuple[Hashable, np.ndarray]]
    test: Callable[..., np.ndarray] = np.asarray


class Condition:
    """Clauses joined by "and", read against the cells of some columns.

    The columns need not be of one length: they may be the levels of factors. The one named ``cost``
    is read as costs are, and so is what it is compared with.
    """

    def __init__(
        self, text: str, columns: Columns, levels: Grades | None = None, cost: Hashable = None
    ) -> None:
        if not isinstance(text, str):
            raise ValueError(f"Expected a condition as text, such as 'temp <= 105', got {text!r}.")
        self._columns, self._levels, self._costs = dict(columns), levels or {}, None
        if cost is not None:
            self._costs = columns[cost]
            self._columns[cost] = pd.Series(read_costs(self._costs), self._costs.index, name=cost)
        try:
            if len(split_text(text, _OR, columns)) > 1:
                raise ValueError(
                    "For one of several levels write 'base in (A, B)'. Put a name with 'or' or "
                    "'|' in quotes."
                )
            pieces = split_text(text, _AND, columns)
            self._clauses = [clause for piece in pieces for clause in self._read(piece)]
        except ValueError as error:
            raise ValueError(f"In the condition {text!r}: {error}") from None
        #: The columns that it looks at.
        self.names = {name for clause in self._clauses for name, _ in clause.arrays}

    def holds(self, rows: Positions) -> np.ndarray:
        """Which of these rows meet every clause."""
        met = [test(*(a[rows[name]] for name, a in arrays)) for arrays, test in self._clauses]
        return np.asarray(np.all(met, axis=0))

    def _read(self, text: str) -> Iterator[_Clause]:
        masked = _masked(text, self._columns)
        signs, among = list(_SIGN.finditer(masked)), _LIST.search(masked)
        # A level may hold a sign, as C=O does, so the first sign or "in" decides.
        if among and not (signs and signs[0].start() < among.start()):
            items = split_text(text[slice(*among.span(2))], ",")
            yield self._among(self._find(text[: among.start()]), items, negated=bool(among[1]))
        elif not signs:
            yield self._answer(text)
        elif (first := signs[0])[0] not in _ALLOWS:
            left, right = text[: first.start()].strip(), text[first.end() :].strip()
            yield self._equality(left, right, negated="=" not in first[0][0])
        else:
            sides = split_text(text, _ORDER, self._columns)
            if any(sign[0] not in _ALLOWS for sign in signs) or not all(sides):
                raise ValueError(_FORMS)
            for sign, (left, right) in zip(signs, pairwise(sides), strict=True):
                yield self._order(left, _ALLOWS[sign[0]], right)

    def _find(self, written: str) -> Hashable:
        if not written.strip():
            raise ValueError(_FORMS)
        return find_column(unquoted(written), self._columns)

    def _is_column(self, written: str) -> bool:
        return name_key(unquoted(written)) in map(name_key, self._columns)

    def _plain(self, name: Hashable, written: str) -> str:
        """What a column is compared with. A cost loses its unit, as the column's cells have."""
        if self._costs is None or name != self._costs.name:
            return written
        return without_unit(unquoted(written), self._costs)

    def _answer(self, text: str) -> _Clause:
        """``stable`` or ``not toxic``."""
        bare = _QUOTED.sub(lambda quoted: quoted[0][1:-1], text)
        try:
            answers, _ = split_answers([bare], self._columns)
            [(name, wanted)] = answers.items()
            values = read_outcome(self._columns[name], yes_no=True).values
        except ValueError as error:
            raise ValueError(f"{_FORMS} A name alone asks for a yes or no. {error}") from None
        return _Clause([(name, values == (wanted == YES))])

    def _among(self, name: Hashable, items: list[str], negated: bool) -> _Clause:
        if len(items) > 1 and not items[-1]:
            items = items[:-1]
        found = np.any([_having(self._columns[name], self._plain(name, i)) for i in items], axis=0)
        return _Clause([(name, found != negated)])

    def _equality(self, left: str, right: str, negated: bool) -> _Clause:
        if not self._is_column(left) and self._is_column(right):
            left, right = right, left
        name = self._find(left)
        try:
            return self._among(name, [right], negated)
        except ValueError:
            if not self._is_column(right):
                raise
        arrays = [(n, _keys(self._columns[n])) for n in (name, self._find(right))]
        return _Clause(arrays, np.not_equal if negated else np.equal)

    def _order(self, left: str, allowed: list[int], right: str) -> _Clause:
        if not self._is_column(left) and (self._is_column(right) or left[0] in "+-.0123456789"):
            left, allowed, right = right, [-sign for sign in allowed], left
        name = self._find(left)
        grades, right = self._levels.get(name, ()), self._plain(name, right)
        values, unit = read_quantities(self._columns[name], grades)
        limit, its_unit = _quantity(unquoted(right))
        if grades:
            ranks = {name_key(grade): rank for rank, grade in enumerate(grades)}
            limit, its_unit = ranks.get(name_key(unquoted(right)), math.nan), ""
            if math.isnan(limit):
                raise unknown_name("grade", unquoted(right), grades)
        if not math.isnan(limit):
            clause = _Clause([(name, np.isin(_compared(values, limit), allowed))])
        else:
            other = self._find(right)
            limits, its_unit = read_quantities(self._columns[other])
            arrays = [(name, values), (other, limits)]
            clause = _Clause(arrays, lambda a, b: np.isin(_compared(a, b), allowed))
        if its_unit not in ("", unit):
            has = f"is in {unit}" if unit else "has no unit"
            raise ValueError(f"{right} is in {its_unit}, but {name!r} {has}.")
        return clause


def rows_meeting(
    table: pd.DataFrame,
    conditions: Iterable[str] | str | None,
    levels: Grades | None = None,
    cost: Hashable | None = None,
    check: Callable[[Iterable[Hashable]], None] = lambda names: None,
) -> np.ndarray:
    """Which rows meet all the conditions. An empty cell is within no limit, and is no level.

    ``levels`` gives the grades of columns, lowest first, for ``quality >= fair``, and ``cost`` is
    the column of money. ``check`` is given the columns that a condition names, and may refuse them.
    """
    columns, met = dict(table.items()), np.ones(len(table), bool)
    for text in as_texts(conditions):
        condition = Condition(text, columns, levels, cost)
        check(condition.names)
        met &= condition.holds(dict.fromkeys(columns, slice(None)))
    return met


def as_texts(given: Iterable[str] | str | None) -> list[str]:
    """One text, several or none, as a list."""
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        return list(given)
    return [] if given is None else [given]  # type: ignore[list-item]


def read_quantities(column: pd.Series, grades: Sequence[str] = ()) -> tuple[np.ndarray, str]:
    """The numbers of a column, with NaN for an empty cell or a bound, and their unit."""
    try:
        cells = read_outcome(column, grades)
    except ValueError:
        if grades:
            raise
        found = listed(map(repr, as_text(column).unique()))
        raise ValueError(f"Expected numbers in one unit in {column.name!r}, got {found}.") from None
    return np.where(cells.side == 0, cells.values, np.nan), Notation.of(column, grades).unit or ""


def split_text(text: str, separator: str, names: Iterable[Hashable] = ()) -> list[str]:
    """The pieces between the matches of a pattern, which cuts no quote and none of the names."""
    cuts = re.finditer(separator, _masked(text, names), re.IGNORECASE)
    ends = [0, *(end for cut in cuts for end in cut.span()), len(text)]
    return [text[start:end].strip() for start, end in zip(ends[::2], ends[1::2], strict=True)]


def unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if _QUOTED.fullmatch(text) else text


def _masked(text: str, names: Iterable[Hashable]) -> str:
    """The text with a filler over what is quoted, and over names such as ``wash and dry``."""
    present = [n for n in map(str, names) if n.lower() in text.lower()]
    signed = [n for n in present if re.search(r"\w", n) and re.search(r"\W", n)]
    wholes = [rf"(?<!\w){re.escape(n)}(?!\w)" for n in sorted(signed, key=len, reverse=True)]
    for pattern in (_QUOTED.pattern, *wholes):
        text = re.sub(pattern, lambda match: "_" * len(match[0]), text, flags=re.IGNORECASE)
    return text


def _having(column: pd.Series, written: str) -> np.ndarray:
    """The cells that have a level: the same number, else the same text, else in another case."""
    if not written:
        raise ValueError(f'Expected a level of {column.name!r}. An empty cell is written "".')
    codes, texts = pd.factorize(as_text(column))
    cells, level = [tidy(text) for text in texts.tolist()], tidy(unquoted(written))
    found = np.array([cell == level for cell in cells], bool)
    number, unit = _quantity(level)
    is_label = names_key(column.name) or isinstance(column.dtype, pd.CategoricalDtype)
    # Among labels, 1.10 is not 1.1 and 007 is not 7.
    if not (math.isnan(number) or (found.any() and (is_label or has_codes(column)))):
        parts = [split_unit(cell) for cell in cells]
        numbers = split_numbers(pd.Series([digits for digits, _ in parts], dtype=str))[0]
        same = _compared(numbers, number) == 0
        units = np.array([its for _, its in parts], str)
        # Without its unit, 30 stands for 30 min unless there is also 30 h.
        found |= same & ((units == unit) | (not unit and len(set(units[same])) == 1))
    if level and not found.any():
        found = np.array([name_key(cell) == name_key(level) for cell in cells], bool)
        if not found.any() and level.lower() in ("yes", "no", "true", "false"):
            with suppress(ValueError):
                answers = read_outcome(column, yes_no=True).values
                return np.asarray(answers == (level.lower() in ("yes", "true")))
        if found.sum() != 1:
            raise unknown_name(f"{column.name} of", level, filter(None, cells))
    return np.asarray(found[codes])


def _quantity(text: str) -> tuple[float, str]:
    """The number and the unit of ``30 min``. The number is NaN for other text."""
    digits, unit = split_unit(text)
    return float(split_numbers(pd.Series([digits]))[0][0]), unit


def _keys(column: pd.Series) -> np.ndarray:
    """What is compared with another column's cells. An empty cell is equal to none."""
    numbers, text = split_numbers(column)[0], as_text(column).to_numpy(object)
    return np.where(np.isnan(numbers) & (text != ""), text, numbers.astype(object))


def _compared(a: np.ndarray, b: np.ndarray | float) -> np.ndarray:
    """-1, 0 or 1, and NaN for no number. 0.1 + 0.2 equals 0.3."""
    return np.where(np.isclose(a, b, rtol=2**-50, atol=0), 0, np.sign(a - b))
