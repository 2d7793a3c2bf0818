"""The levels of factors, from lists and from ranges such as ``20 to 100 step 10``."""

import math
import re
from collections.abc import Hashable, Iterable, Mapping, Set
from decimal import Decimal
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..support.errors import listed
from ..tables.reading.cells import as_text, check_table, name_key, split_numbers, tidy

NUMBER = r"[+-]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[+-]?\d{1,2})?"
_RANGE = re.compile(
    rf"(?P<low>{NUMBER}) ?(?:to|\.\.) ?(?P<high>{NUMBER}) "
    rf"(?:(?:step|by) (?P<step>{NUMBER})|in (?P<count>\d+) (?P<log>log )?levels)"
)
# "20 to 30" may be one level among others. Alone, or with a step, it is meant as a range.
_SPAN = re.compile(r"[-+.\d][^ ]*?( ?\S* to | ?to ?|\.\.| \.\. |:[-.\d]+:) ?[-+.\d]")
_STEPPED = re.compile(r"\b(steps?|by|in|log|levels)\b")
_FORMS = "'20 to 100 step 10', '0 to 1 in 5 levels' or '0.01 to 10 in 4 log levels'"
_MOST_LEVELS = 1_000_000

Factors: TypeAlias = Mapping[Any, Iterable[Any] | str] | pd.DataFrame


def read_factors(factors: Factors) -> dict[Any, pd.Series]:
    """Each factor's levels. The empty cells of a table only fill up its shorter columns."""
    if isinstance(factors, pd.DataFrame):
        factors = {name: _filled(column) for name, column in check_table(factors).items()}
    if not isinstance(factors, Mapping):
        raise ValueError(
            f"Expected factors such as {{'temp': [90, 105]}}, or a DataFrame, got {factors!r}."
        )
    return {name: read_levels(name, given) for name, given in factors.items()}


def read_levels(name: Hashable, given: Any) -> pd.Series:
    """The levels as they are given, in their order, with each range written out."""
    if isinstance(given, str) and _SPAN.match(_plain(given)):
        given = [given]
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise ValueError(
            f"Factor {name!r}: expected a list of levels, or a range such as {_FORMS}, "
            f"got {given!r}."
        )
    items = sorted(given, key=str) if isinstance(given, Set) else list(given)
    if not items or not all(map(pd.api.types.is_scalar, items)):
        raise ValueError(f"Factor {name!r}: expected levels that are texts or numbers: {items}.")
    if any(isinstance(item, float) and math.isinf(item) for item in items):
        raise ValueError(f"Factor {name!r}: expected finite numbers, got {listed(items)}.")
    written = as_text(pd.Series(items, dtype=object))
    if len(twice := written[written.duplicated()]):
        raise ValueError(f"Factor {name!r} has the level {twice.iloc[0]!r} twice.")
    try:
        ranges = [_range(item, len(items) == 1) if isinstance(item, str) else [] for item in items]
    except ValueError as error:
        raise ValueError(f"Factor {name!r}: {error}") from None
    numbers = split_numbers(written)[0]
    # Ranges may meet each other, or a level that is listed.
    seen, levels = set(numbers.tolist()), []
    for item, values in zip(items, ranges, strict=True):
        levels += [value for value in values if value not in seen] if values else [item]
        seen.update(values)
    column = pd.Series(levels, name=name)
    # 1.1 beside 1.10 must stay two levels.
    is_ambiguous = pd.Series(numbers).dropna().duplicated().any()
    if is_ambiguous and not pd.api.types.is_string_dtype(column):
        raise ValueError(f"Factor {name!r} has one number twice: {listed(items)}.")
    return column.astype("category") if is_ambiguous else column


def _filled(column: pd.Series) -> list[Any]:
    filled = column[as_text(column) != ""]
    # pandas makes fractions of whole numbers to give them empty cells.
    is_padded = len(filled) < len(column) and pd.api.types.is_float_dtype(column)
    return list(filled.convert_dtypes().tolist() if is_padded else filled.to_numpy(object))


def _plain(text: str) -> str:
    return tidy(name_key(text).replace("\N{MINUS SIGN}", "-"))


def _range(text: str, is_alone: bool) -> list[Any]:
    """The numbers of a range, both ends included. Other text has none."""
    plain = _plain(text)
    if not (match := _RANGE.fullmatch(plain)):
        if _SPAN.match(plain) and (is_alone or _STEPPED.search(plain)):
            raise ValueError(f"expected a range such as {_FORMS}, got {text!r}.")
        return []
    low, high = Decimal(match["low"]), Decimal(match["high"])
    if match["step"]:
        if not (step := abs(Decimal(match["step"]))):
            raise ValueError(f"expected a step above 0 in {text!r}.")
        count = int(abs(high - low) / step) + 1
        if (last := low + (count - 1) * step.copy_sign(high - low)) != high:
            raise ValueError(f"the steps of {text!r} miss its end. They stop at {last}.")
    elif (count := int(match["count"])) < 2 or low == high:
        raise ValueError(f"expected two different ends, and 2 levels or more, in {text!r}.")
    if count > _MOST_LEVELS:
        raise ValueError(f"expected at most {_MOST_LEVELS:,} levels, but {text!r} has {count:,}.")
    if not match["log"]:
        values = [float(low + (high - low) * i / max(count - 1, 1)) for i in range(count)]
    elif min(low, high) > 0:
        values = np.geomspace(float(low), float(high), count).tolist()
    else:
        raise ValueError(f"expected ends above 0 for log levels, got {text!r}.")
    if match["count"]:
        inner = [_shortened(value, abs(value - before)) for before, value in pairwise(values[:-1])]
        values[1:-1] = inner
    is_whole = all(value.is_integer() and abs(value) < 2**53 for value in values)
    return list(map(int, values)) if is_whole else values


def _shortened(value: float, gap: float) -> float:
    """A number that one can set: exact if six digits do, else to a hundredth of the gap."""
    if math.isclose(short := float(f"{value:.6g}"), value, rel_tol=1e-12) or not gap:
        return short
    return round(value, 2 - math.floor(math.log10(min(gap, abs(value)))))
