"""Which columns of a table describe the candidates."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..support import limits
from ..tables.reading.cells import FAILED, PENDING, TEXT, as_text, plain_numbers, split_numbers
from ..tables.reading.names import (
    has_codes,
    is_unnamed,
    may_name_round,
    names_counter,
    names_date,
    names_key,
    names_round,
)
from ..tables.reading.vocabulary import DATE as DATE_CELL
from ..tables.reading.vocabulary import ENDED_STATES, OPEN_STATES, PLACEHOLDERS
from .encoding import Category, Encoder, hardly_repeats, holds_numbers, sample_of
from .identity import first_equal_rows
from .kinds import KINDS, kind_of
from .kinds.formulas import Formula
from .kinds.molecules import Molecule, is_named_smiles
from .kinds.numbers import Number

IDENTIFIER, LABEL = "an identifier", "a label that the numbers describe"
ONLY_MEASURED = "filled only for measured rows"
MOSTLY_EMPTY = "mostly empty for the candidates"
STATUS, UNSHARED = "a status", "no open row shares a level with a measured one"
DATE, DAY_NUMBERS = "a date", "probably dates, as a spreadsheet's day numbers"
EMPTY, CONSTANT, ROUND = "empty", "constant", "the round of work"
# A column is a factor if, without it, fewer than this share of the rows would still differ.
_TOLD_APART = 0.75
# A category with more levels than this adds little to numbers that already tell them apart.
_MANY_LEVELS = 50
# With so many numbers that follow from a formula or a sequence, the user has described it.
_OWN_DESCRIPTORS = 20
_STATUS_NAME = re.compile(r"status|progress|\bround|(done|made|measured|tested|complete)\W?$")
_NOTE_NAME = re.compile(r"note|comment|remark|observation")
# The years 2010 to 2034, in days from 1900.
_DAYS = (40_179, 49_309)


class Roles(NamedTuple):
    """Marks of the rows that are still candidates, and of those that have a measured value."""

    candidates: np.ndarray
    measured: np.ndarray

    @classmethod
    def of(cls, outcomes: pd.DataFrame) -> "Roles":
        taken, measured = np.zeros((2, len(outcomes)), bool)
        for _, column in outcomes.items():
            numbers, words = split_numbers(column)
            filled = ~np.isnan(numbers) | (words != "")
            taken |= filled
            measured |= filled & (words != PENDING) & (words != FAILED)
        return cls(~taken, measured)


def reasons_to_leave_out(
    columns: Mapping[Hashable, pd.Series], kinds: Mapping[Hashable, type[Encoder]], roles: Roles
) -> dict[Hashable, str]:
    """Why each column that is no feature is none."""
    reasons = {n: why for n, column in columns.items() if (why := _reason(column, kinds[n], roles))}
    kept = {name: column for name, column in columns.items() if name not in reasons}
    numbers = {name: column for name, column in kept.items() if issubclass(kinds[name], Number)}
    has_molecules = any(kinds[name] is Molecule for name in kept)
    for name, column in kept.items():
        kind = kinds[name]
        if kind is Formula and has_molecules and _are_organic(column):
            reasons[name] = "the formula of a molecule"
        elif kind is Category and (status := _status(column, roles)):
            reasons[name] = status
        elif kind is not Molecule and name not in numbers:
            is_label = names_key(name) or column.nunique() > _MANY_LEVELS
            fewest = _OWN_DESCRIPTORS if kind.is_structure else 2
            if is_label and _is_described(column, numbers, fewest):
                reasons[name] = LABEL
    for name in filter(may_name_round, columns):
        others = (
            column for other, column in kept.items() if other != name and other not in reasons
        )
        if reasons.get(name) in (None, CONSTANT) and _is_round(columns[name], others):
            reasons[name] = ROUND
    return reasons


def is_record(column: pd.Series, reason: str | None, roles: Roles) -> bool:
    """Whether a column that is no feature tells of a run: a date, a note, a status, another result.

    The others tell what is run. ``reason`` is why it was left out, if that has been looked into.
    """
    if names_round(column.name) or names_date(column.name):
        return True
    if reason is None:
        columns = parsed_columns(column.to_frame(), [column.name])
        kinds = {name: KINDS[kind_of(cells)] for name, cells in columns.items()}
        reason = reasons_to_leave_out(columns, kinds, roles).get(column.name)
    if reason in (EMPTY, MOSTLY_EMPTY) and may_name_round(column.name):
        return True
    if reason != MOSTLY_EMPTY:
        return reason in (DATE, DAY_NUMBERS, ONLY_MEASURED, ROUND, STATUS, UNSHARED)
    # An additive that few rows have is mostly empty too.
    filled = (as_text(column) != "").to_numpy()
    return bool(
        _NOTE_NAME.search(str(column.name).lower())
        or _holds_dates(column, filled)
        or 2 * filled[roles.measured].sum() > roles.measured.sum()
        or (not holds_numbers(column) and hardly_repeats(column[filled]))
    )


def parsed_columns(table: pd.DataFrame, names: Iterable[Hashable]) -> dict[Hashable, pd.Series]:
    """These columns, with text that is all numbers converted once, and not at each look at it."""
    names = list(names)
    limits.FEATURES.check(len(names))
    limits.VALUES.check(len(names) * len(table))
    columns = {}
    for name in names:
        column = columns[name] = table[name]
        if column.dtype == object:  # It may hold anything, such as lists.
            column = columns[name] = column.astype(TEXT)
        if column.dtype == TEXT and not names_key(name) and not has_codes(column):
            numbers = plain_numbers(column)
            if numbers is not None and not np.isinf(numbers).any():
                columns[name] = pd.Series(numbers, table.index, name=name, copy=False)
    return columns


def is_only_measured(column: pd.Series, roles: Roles, words: bool = True) -> bool:
    """Whether measured rows have a value, and the candidates nothing but a placeholder.

    With ``words``, "planned" is one too, if many candidates have it and no measured row does.
    So is any one word beside numbers, and 0, which a formula makes of an empty outcome.
    """
    if not roles.candidates.any() or not roles.measured.any():
        return False
    allowed = int(words and roles.candidates.sum() >= 10)
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        filled, results = ~np.isnan(values), values[roles.measured]
        if allowed and len(results) >= 3 and (results == 0).mean() <= 0.1:
            filled &= values != 0
        return not filled[roles.candidates].any() and filled[roles.measured].any()
    waiting = set(as_text(column[roles.candidates]).str.lower().unique()[:20].tolist())
    others = waiting - PLACEHOLDERS - (OPEN_STATES if allowed else set())
    if len(others) > allowed or any(map(str.isdigit, "".join(others))):
        return False
    if others and not holds_numbers(column[roles.measured]):  # The last level of a factor.
        return False
    done = set(as_text(column[roles.measured]).str.lower())
    return bool(done - waiting) and not done & (waiting - {""})


def _reason(column: pd.Series, kind: type[Encoder], roles: Roles) -> str | None:
    if is_only_measured(column, roles, words=not is_named_smiles(column.name)):
        return ONLY_MEASURED
    numbers = None
    if holds_numbers(column):
        numbers, words = split_numbers(column)
        filled = ~np.isnan(numbers) | (words != "")
        values = numbers[~np.isnan(numbers)]
        is_constant = not (words != "").any() and (values == values[:1]).all()
    else:
        text = as_text(column)
        filled, is_constant = (text != "").to_numpy(), text.nunique() < 2
    if not filled.any():
        return EMPTY
    share = filled[roles.candidates if roles.candidates.any() else slice(None)].mean()
    # A co-solvent or a dopant may well be absent from most rows.
    is_factor = kind.is_structure or isinstance(column.dtype, pd.CategoricalDtype)
    if share < 0.5 and not (share and is_factor and not hardly_repeats(column[filled])):
        return MOSTLY_EMPTY
    if is_constant:
        return CONSTANT
    if kind.is_structure:
        return None
    if _holds_dates(column, filled):
        return DATE
    if numbers is not None and _are_day_numbers(values):
        return DAY_NUMBERS
    has_units = numbers is None and issubclass(kind, Number)
    if not has_units and _is_identifier(column, filled, numbers):
        return IDENTIFIER
    return "without a name" if is_unnamed(column.name) else None


def _is_round(column: pd.Series, features: Iterable[pd.Series]) -> bool:
    """Whether a column with a name such as ``round`` or ``cycle`` gives the order of the work.

    A name that a factor may have is not enough. The column has to count 1, 2, 3, and must not be
    varied while the other ``features`` stay the same. Which rows are measured has no part in this,
    so that the answer is the same all through a campaign.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    if names_round(column.name):
        return True
    if not holds_numbers(column):
        return False
    numbers = split_numbers(column)[0]
    counts = np.unique(numbers[np.isfinite(numbers) & (numbers != 0)])
    if len(counts) == 0:  # 0 stands for a round that is yet to come.
        return True
    if (counts % 1).any() or counts[0] < 0 or counts[-1] > 2 * len(counts) + 1:
        return False
    recipes = first_equal_rows(features, np.zeros(len(column), int))
    runs = first_equal_rows([column], recipes)
    return len(np.unique(recipes)) >= _TOLD_APART * len(np.unique(runs))


def _holds_dates(column: pd.Series, filled: np.ndarray) -> bool:
    if names_date(column.name) or pd.api.types.is_datetime64_any_dtype(column):
        return True
    if pd.api.types.is_numeric_dtype(column):
        return False
    sample = as_text(column.iloc[np.flatnonzero(filled)[:200]])
    return bool(sample.str.lower().str.fullmatch(DATE_CELL.pattern).mean() > 0.8)


def _are_day_numbers(values: np.ndarray) -> bool:
    """Whole numbers in the narrow range of recent dates. Settings there would be round ones."""
    first, last = _DAYS
    if len(values) == 0 or values.min() < first or values.max() > last:
        return False
    return not (values % 1).any() and bool((values % 5).any())


def _is_identifier(column: pd.Series, filled: np.ndarray, numbers: np.ndarray | None) -> bool:
    name, count = column.name, filled.sum()
    is_key = names_key(name) or is_unnamed(name)
    if numbers is None:
        distinct = as_text(column)[filled].nunique()
        return distinct == count or (2 * distinct > count and (is_key or count > 20))
    if not (is_key or names_counter(name) or has_codes(column)):
        return False
    is_whole = not np.nan_to_num(numbers[np.isfinite(numbers)] % 1).any()
    distinct = column[filled].nunique()
    return (is_whole or names_key(name)) and distinct > (0.5 if is_key else 0.8) * count


def _status(column: pd.Series, roles: Roles) -> str | None:
    """Why a column is no factor, if its name or its words say that it tells how far the work is.

    That measured and open rows share no level shows nothing: a factor may be run level by level.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    text = as_text(column).str.lower()
    levels, done = set(text.unique()) - PLACEHOLDERS, set(text[roles.measured])
    states, waiting = levels & (OPEN_STATES | ENDED_STATES), text[roles.candidates]
    is_named = _STATUS_NAME.search(str(column.name).lower())
    if (is_named or states) and done and len(waiting) and not waiting.isin(done).any():
        return UNSHARED
    return STATUS if 2 * len(states) > len(levels) else None


def _are_organic(formulas: pd.Series) -> bool:
    return all(re.match(r"C\d* ?H\d|C\d", cell) for cell in sample_of(formulas))


def _is_described(label: pd.Series, numbers: Mapping[Hashable, pd.Series], fewest: int) -> bool:
    """Whether the numbers that follow from the label tell most of its levels apart."""
    codes = pd.factorize(as_text(label))[0]
    first = np.unique(codes, return_index=True)[1]
    descriptors = []
    for column in numbers.values():
        values = split_numbers(column)[0]
        if np.array_equal(values, values[first][codes], equal_nan=True):
            descriptors.append(np.nan_to_num(values[first]))
    if len(descriptors) < fewest:
        return False
    return np.unique(descriptors, axis=1).shape[1] >= 0.9 * len(first)
