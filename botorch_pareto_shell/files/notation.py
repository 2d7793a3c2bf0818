"""Decimal commas and thousands separators, rewritten in the one notation that the rest reads."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_string_dtype

from ..tables.reading.cells import BLANKS, FAILED, PENDING, TEXT, name_key, refuse_cells, trimmed
from ..tables.reading.names import names_labels
from .stacks import having

_SAMPLE = 2000
_GAPS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_OTHER = {".": ",", ",": "."}
# 1.234 and 1,234 are each a fraction in one notation, and a whole number in the other.
_AMBIGUOUS = r"^[+\-−]?[1-9]\d{{0,2}}[{}]\d{{3}}$"  # noqa: RUF001
_DIGITS = rf"(\d(?:[.,{_GAPS}]?\d)*)"
# A number with a sign of inequality, a ± or a unit.
_QUALIFIED = r"^[<>≤≥]|\d\s*(±|\+/?-|[^\d\s.,'eE+-])|\d\s*e[A-Z]"
# What no number with a decimal point and no separators has.
_ODD = rf"[,\t{_GAPS}]|\..*\."
_WRITTEN = {
    mark: rf"^[+\-−]?([1-9]\d{{0,2}}([{other}{_GAPS}]\d{{3}})+|\d*)([{mark}]\d+)?([eE][+-]?\d+)?$"  # noqa: RUF001
    for mark, other in _OTHER.items()
}


def standard_numbers(
    table: pd.DataFrame,
    labels: Sequence[Hashable],
    decimal: str | None,
    usual: str | None = ".",
    outcomes: Collection[Hashable] = (),
) -> pd.DataFrame:
    """The table with ``1.234,5`` and ``1,234.5`` as ``1234.5``, and all other cells as they are.

    A column's decimal mark is the one that its own numbers show, or else the other columns', or
    else ``usual``. If that leaves a cell in doubt it is named. ``decimal`` settles all doubt.
    In ``outcomes`` a number is also rewritten inside a cell such as ``3,2 ± 0,4`` or ``>10,000``.
    """
    texts = {n: c for n, c in table.items() if c.dtype == TEXT and not names_labels(n, labels)}
    keys = set(map(name_key, outcomes))
    pieces = {
        name: column.dropna().str.split(_DIGITS, regex=True).explode()
        for name, column in texts.items()
        if name_key(name) in keys and _has(trimmed(column), _QUALIFIED).any()
    }
    is_odd = dict(zip(texts, having(texts.values(), len(table), _ODD), strict=True))
    texts |= {name: cut[_is_number(cut)].astype(TEXT) for name, cut in pieces.items()}
    shown = {
        n: marks for n, c in texts.items() if (is_odd[n] or n in pieces) and (marks := _marks(c))
    }
    # The other columns can show only a point. Unless a comma is in question they stay as they are,
    # and one that shows it stands for all.
    has_comma = decimal == "," or any(marks[","] for marks in shown.values())
    plain = {name: c for name, c in texts.items() if not is_odd[name] and name not in pieces}
    for name in compress(plain, having(plain.values(), len(table), r"\.")):
        if marks := _marks(plain[name]):
            shown[name] = marks
            if marks["."] and not has_comma:
                break
    own = {name: max(marks, key=marks.__getitem__) for name, marks in shown.items()}
    own = {name: mark for name, mark in own.items() if shown[name][mark]}
    of_file = set(own.values())
    common = of_file.pop() if len(of_file) == 1 else None
    result = table.copy(deep=False)
    for name in filter(shown.__contains__, texts):
        column, mark = texts[name], own.get(name) or decimal or common
        if mark is None:
            mark = "."
            _refuse_doubt(column, "," if usual == "." and not of_file else ".,")
        text = trimmed(column)
        if mark == "." and not _has(text, f"[,{_GAPS}]").any():
            continue
        is_number = _has(text, _WRITTEN[mark])
        # Among fractions that never have a thousands separator, 1,234 may be a slip for 1.234.
        fractions = is_number & _has(text, f"[{mark}]")
        if not decimal and fractions.any() and not _has(text, f"[{_OTHER[mark]}]")[fractions].any():
            _refuse_doubt(column, _OTHER[mark])
        plain = pc.replace_substring_regex(text, f"[{_OTHER[mark]}{_GAPS}]", "")
        plain = pc.if_else(is_number, pc.replace_substring(plain, ",", "."), text)
        if (cut := pieces.get(name)) is None:
            result[name] = pd.array(plain, TEXT)
        else:
            cut[_is_number(cut)] = plain.to_pylist()
            result[name] = cut.groupby(level=0).agg("".join).astype(TEXT)
    return result


def _is_number(pieces: pd.Series) -> np.ndarray:
    """Each cell was cut into other text and numbers in turn."""
    return (pieces.groupby(level=0).cumcount() % 2 == 1).to_numpy()


def without_percent_signs(table: pd.DataFrame, labels: Sequence[Hashable]) -> pd.DataFrame:
    """The table with ``45%`` as ``45``, in each column whose numbers all have the sign."""
    result = table.copy(deep=False)
    texts = {n: c for n, c in table.items() if c.dtype == TEXT or is_string_dtype(c)}
    for name in compress(texts, having(texts.values(), len(table), "%$")):
        if not names_labels(name, labels):
            text = trimmed(texts[name])
            if (_has(text, r"^[-+\d.,]+\s?%$") == _has(text, r"\d")).all():
                result[name] = pd.array(pc.replace_substring_regex(text, r"\s?%$", ""), TEXT)
    return result


def is_ambiguous(column: pd.Series) -> bool:
    """Whether some cell needs the rest of its file to tell a fraction from thousands."""
    return bool(_has(trimmed(column), _AMBIGUOUS.format(".,")).any())


def _marks(column: pd.Series) -> Mapping[str, int]:
    """How many cells show each decimal mark beyond doubt. Nothing for a column of words."""
    text = trimmed(column)
    text = text.filter(pc.not_equal(text, ""))[:_SAMPLE]
    silent = pa.array([*BLANKS, PENDING, FAILED], text.type)
    text = text.filter(pc.invert(pc.is_in(pc.utf8_lower(text), silent)))
    point, comma = _has(text, _WRITTEN["."]), _has(text, _WRITTEN[","])
    if 2 * (point | comma).sum() < max(len(text), 1):
        return {}
    return {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}


def _refuse_doubt(column: pd.Series, marks: str) -> None:
    refuse_cells(
        column,
        _has(trimmed(column), _AMBIGUOUS.format(marks)),
        "a number that reads one way only",
        "It may be a fraction or thousands. Retype it, or give --decimal point or --decimal comma.",
    )


def _has(text: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(text, pattern), bool)
