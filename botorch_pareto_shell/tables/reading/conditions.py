"""Conditions such as ``cost <= 5``, ``quality >= fair`` and ``not toxic``, as closed intervals."""

import math
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from .cells import find_column, name_key
from .vocabulary import split_unit

#: The values of a yes/no outcome that each answer allows. Replicates count by their majority.
YES, NO = (0.5, math.inf), (-math.inf, math.nextafter(0.5, 0))
_OPERATOR = re.compile(r"\s*(<=|>=|<|>|≤|≥)\s*")
_AND = re.compile(r"\s+and\s+|\s*&&?\s*", re.IGNORECASE)
_ANSWER = re.compile(
    r"(?P<no>not\s+)?(?P<name>[^<>≤≥=]+?)(\s*==?\s*(?P<word>yes|true|no|false))?", re.I
)

Bounds = dict[Any, tuple[float, float]]


def split_answers(
    conditions: Iterable[Any], columns: Iterable[Hashable] | None
) -> tuple[Bounds, list[str]]:
    """The conditions that ask a column for a yes or a no, and the others."""
    names = [] if columns is None else list(columns)
    answers: Bounds = {}
    others = []
    for text in conditions:
        if text in names or not isinstance(text, str):
            name, wanted = text, YES
        elif match := _ANSWER.fullmatch(text.strip()):
            is_no = bool(match["no"]) != ((match["word"] or "").lower() in ("no", "false"))
            name, wanted = match["name"], NO if is_no else YES
        else:
            others.append(text)
            continue
        name = name if columns is None else find_column(name, names)
        if answers.setdefault(name, wanted) != wanted:
            raise ValueError(f"The conditions on {name!r} ask for both yes and no.")
    return answers, others


def parse_bounds(
    conditions: Iterable[str] | str | None,
    columns: Iterable[Hashable] | None = None,
    levels: Mapping[Any, Sequence[str]] | None = None,
) -> tuple[Bounds, tuple[tuple[Any, str], ...]]:
    """Read comparisons of a column with a number, or with one of its ``levels``.

    Also returns each column whose limit names a unit, with that unit.
    """
    grades = {
        name_key(name): {name_key(grade): rank for rank, grade in enumerate(order)}
        for name, order in (levels or {}).items()
    }
    bounds: Bounds = {}
    units = []
    for text in [conditions] if isinstance(conditions, str) else conditions or []:
        for written, low, high, unit in _comparisons(text, grades):
            name = written if columns is None else find_column(written, columns)
            units += [(name, unit)] if unit else []
            before = bounds.get(name, (-math.inf, math.inf))
            bounds[name] = (max(low, before[0]), min(high, before[1]))
            if not bounds[name][0] < bounds[name][1]:
                raise ValueError(f"The conditions on {name!r} leave no range of values: {text!r}.")
    return bounds, tuple(units)


def split_conditions(text: str) -> list[str]:
    """Split conditions joined by "and" or "&", which may also be part of a column's name."""
    pieces = _AND.split(text)
    return pieces if all(_OPERATOR.search(piece) for piece in pieces) else [text]


def _comparisons(
    text: str, grades: Mapping[str, Mapping[str, int]]
) -> Iterable[tuple[str, float, float, str]]:
    parts = _OPERATOR.split(str(text).strip())
    expected = f"Expected a condition such as 'cost <= 5' or '1 < gap < 2', got {text!r}."
    if len(parts) == 1 and "=" in text:
        expected += " To choose rows by a feature, give it as where, or --where, when suggesting."
    if len(parts) not in (3, 5):
        raise ValueError(expected)
    for at in range(1, len(parts), 2):
        left, operator, right = parts[at - 1 : at + 2]
        # In a chain the name is in the middle. Like a quantity, it may start with a digit.
        name_first = at > 1 or (
            len(parts) == 3
            and name_key(right) not in grades
            and _likeness(left) <= _likeness(right)
        )
        name, written = (left, right) if name_first else (right, left)
        ranks = grades.get(name_key(name))
        number, unit = split_unit(written) if ranks is None else (written, "")
        limit = _number(number) if ranks is None else ranks.get(name_key(written))
        if _likeness(name) == 2 or (len(parts) == 5 and _AND.search(name) and _likeness(name)):
            raise ValueError(expected)
        if limit is None:
            advice = " To compare with a grade, give the column's levels."
            raise ValueError(expected + advice * written[:1].isalpha())
        is_upper, is_strict = (operator[0] in "<≤") == name_first, operator in "<>"
        if ranks is not None:
            # Halfway to the next grade, where a model of the ranks would round the other way.
            limit += 0.5 if is_upper != is_strict else -0.5
        elif is_strict:
            limit = math.nextafter(limit, -math.inf if is_upper else math.inf)
        yield (name, -math.inf, limit, unit) if is_upper else (name, limit, math.inf, unit)


def _likeness(text: str) -> int:
    """How like a number a text is: 2 if it is one, 1 if it is one with a unit, and else 0."""
    return 2 if _number(text) is not None else int(bool(split_unit(text)[1]))


def _number(text: str) -> float | None:
    try:
        return value if math.isfinite(value := float(text.replace("\N{MINUS SIGN}", "-"))) else None
    except ValueError:
        return None
