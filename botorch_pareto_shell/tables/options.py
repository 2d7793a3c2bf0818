"""Checking the options that state a goal, each on its own, as people give them."""

import math
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

from ..support.choices import check_whole
from .reading.cells import find_column, name_key
from .reading.conditions import split_conditions

_DIRECTIONS = {
    **dict.fromkeys(["max", "maximize", "maximise"], "max"),
    **dict.fromkeys(["min", "minimize", "minimise"], "min"),
}


def as_list(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) else list(() if given is None else given)


def read_budget(budget: Any, cost: Hashable | None) -> tuple[int | None, float | None]:
    """A budget as rows, or as funds."""
    if budget is None:
        return None, None
    if cost is None:
        check_whole(1, budget=budget)
        return int(budget), None
    if isinstance(budget, bool) or not isinstance(budget, Real) or not 0 < float(budget) < math.inf:
        raise ValueError(f"Expected a budget above 0, in the unit of {cost!r}, got {budget!r}.")
    return None, float(budget)


def named_column(
    option: str, name: Any, columns: list[Hashable] | None, *words: str
) -> Hashable | None:
    """The column that an option names, or else one of its own words."""
    if isinstance(name, bool) or not isinstance(name, Hashable):
        raise ValueError(f"Expected {option} to name one column, got {name!r}.")
    if name is None or columns is None:
        return name
    if name_key(name) in words and name_key(name) not in map(name_key, columns):
        return name_key(name)
    return find_column(name, columns)


def read_directions(objectives: object, columns: list[Hashable] | None) -> dict[Any, str | float]:
    """For each objective's column, ``"max"``, ``"min"`` or its target."""
    if not isinstance(objectives, Mapping) or not objectives:
        raise ValueError(
            f"Expected objectives such as {{'yield': 'max', 'gap': 1.2}}, or a hit, "
            f"got {objectives!r}."
        )
    directions = {
        name if columns is None else find_column(name, columns): _direction(name, way)
        for name, way in objectives.items()
    }
    if len(directions) < len(objectives):
        raise ValueError(f"The objectives name one column twice: {list(objectives)}.")
    return directions


def hit_conditions(hit: object, constraints: list[Any], names: list[Hashable]) -> list[Any]:
    """All that a hit has to meet: single conditions, and names of yes/no columns."""
    is_one = isinstance(hit, str) or not isinstance(hit, Iterable) or hit in names
    parts: list[Any] = [hit] if is_one else list(hit)  # type: ignore[call-overload]
    if not parts or isinstance(hit, Mapping):
        raise ValueError(f"Expected a hit such as 'active' or 'score <= -9.5', got {hit!r}.")
    return [
        text
        for part in parts + constraints
        for text in (
            split_conditions(part) if isinstance(part, str) and part not in names else [part]
        )
    ]


def by_column(given: object, option: str) -> Iterable[tuple[Any, Any]]:
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(f"Expected {option} as a dictionary by column, got {given!r}.")
    return (given or {}).items()


def read_range(name: Hashable, ends: Any) -> tuple[float, float]:
    """Physical bounds, with an infinity for an open end."""
    if isinstance(ends, tuple | list) and len(ends) == 2:
        low, high = (
            -math.inf if ends[0] is None else ends[0],
            math.inf if ends[1] is None else ends[1],
        )
        if isinstance(low, Real) and isinstance(high, Real) and low < high:
            return float(low), float(high)
    raise ValueError(f"Bounds of {name!r}: expected (low, high), such as (0, None), got {ends!r}.")


def read_noise(name: Hashable, sd: object) -> float:
    if isinstance(sd, Real) and not isinstance(sd, bool) and 0 <= float(sd) < math.inf:
        return float(sd)
    raise ValueError(f"Noise of {name!r}: expected a standard deviation, got {sd!r}.")


def read_grades(name: Hashable, order: Any) -> tuple[str, ...]:
    is_ordered = isinstance(order, Iterable) and not isinstance(order, str | set | frozenset)
    grades = tuple(map(str, order)) if is_ordered else ()
    if len(grades) < 2 or len(set(map(name_key, grades)) - {""}) < len(grades):
        raise ValueError(
            f"Levels of {name!r}: expected a list of different grades, lowest first, got {order!r}."
        )
    return grades


def _direction(name: Hashable, way: object) -> str | float:
    if isinstance(way, str) and way.strip().lower() in _DIRECTIONS:
        return _DIRECTIONS[way.strip().lower()]
    if isinstance(way, Real) and not isinstance(way, bool) and math.isfinite(way):
        return float(way)
    raise ValueError(f"Objective {name!r}: expected 'max', 'min' or a target number, got {way!r}.")
