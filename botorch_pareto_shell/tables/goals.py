"""What the user wants of the outcomes: directions, targets and limits, in their own units."""

import math
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..objectives import TargetObjective, constraint_functions, is_feasible
from ..pareto import strata
from ..support import limits
from ..support.choices import Aim, check_whole
from .cells import Outcomes, find_column, read_outcomes

_OPERATOR = re.compile(r"\s*(<=|>=|<|>|≤|≥)\s*")
_AND = re.compile(r"\s+and\s+|\s*&&?\s*", re.IGNORECASE)
_DIRECTIONS = {
    **dict.fromkeys(["max", "maximize", "maximise"], "max"),
    **dict.fromkeys(["min", "minimize", "minimise"], "min"),
}

#: A column of labels, a condition such as ``"score <= -9.5"``, or several conditions.
Hit = Hashable | Iterable[str]


@dataclass(frozen=True)
class Goal:
    """The front of objectives (``"max"``, ``"min"`` or a target value) within closed bounds.

    A search for hits is a ``HitGoal`` or a ``LabelGoal``, which say what they do differently.

    Attributes:
        bounds: The limits within which a row is feasible.
        budget: The most rows to measure in all.
        known: The outcomes whose cells are given beforehand, for all rows or for some. Such a
            value is exact, and does not make its row measured. One that is given for all rows may
            be a feature too.
        ranges: The physical bounds, which no true value passes. An open end is an infinity.
        noise: The standard deviation of one measurement.
        levels: The grades of an outcome, in ascending order. Their values are 0, 1, 2 and so on.
        yes_no: The outcomes whose values are 0 and 1. Their limit is at 0.5.
    """

    objectives: Mapping[Any, str | float]
    bounds: Mapping[Any, tuple[float, float]] = field(default_factory=dict)
    budget: int | None = None
    known: tuple[Any, ...] = ()
    ranges: Mapping[Any, tuple[float, float]] = field(default_factory=dict)
    noise: Mapping[Any, float] = field(default_factory=dict)
    levels: Mapping[Any, tuple[str, ...]] = field(default_factory=dict)
    yes_no: tuple[Any, ...] = ()

    #: Which methods and models serve it.
    aim: ClassVar = Aim.FRONT
    #: Whether rows have a chance of being a hit, and there is no front.
    seeks_hits: ClassVar = False
    #: Whether the outcome's cells are read as yes and no.
    labels: ClassVar = False
    #: With fewer values than this of any outcome there is no model.
    min_observations: ClassVar = 3
    #: What a figure calls the rows that are not ``found``, and those that are.
    legend: ClassVar = ("Other rows", "Front")
    #: What a value has to be, not to be ``invalid``.
    expected: ClassVar = "a finite number"

    def __post_init__(self) -> None:
        limits.OBJECTIVES.check(len(self.objectives))
        limits.OUTCOMES.check(len({*self.objectives, *self.bounds}))

    @staticmethod
    def parse(
        objectives: Mapping[Any, str | float] | None,
        constraints: Iterable[str] | str | None = None,
        columns: Iterable[Hashable] | None = None,
        *,
        hit: Hit | None = None,
        budget: int | None = None,
    ) -> "Goal":
        """Read a goal as users write it. Names are looked up among ``columns``, if given."""
        if budget is not None:
            check_whole(1, budget=budget)
            budget = int(budget)
        if hit is not None:
            if objectives:
                raise ValueError("Expected objectives or a hit, got both.")
            return _parse_hit(hit, constraints, columns, budget)
        if not isinstance(objectives, Mapping) or not objectives:
            raise ValueError(
                f"Expected objectives such as {{'yield': 'max', 'gap': 1.2}}, or a hit, "
                f"got {objectives!r}."
            )

        def column(name: Hashable) -> Hashable:
            return name if columns is None else find_column(name, columns)

        directions = {column(name): _direction(name, way) for name, way in objectives.items()}
        if len(directions) < len(objectives):
            raise ValueError(f"The objectives name one column twice: {list(objectives)}.")
        return Goal(directions, parse_bounds(constraints, columns), budget)

    @cached_property
    def outcomes(self) -> list[Any]:
        """The columns of ``Y``, known ones included: objectives, then those only constrained."""
        return list({**self.objectives, **self.bounds})

    @cached_property
    def measured(self) -> list[Any]:
        """The outcomes that are not ``known``."""
        return [name for name in self.outcomes if name not in self.known]

    def outputs(self, names: Iterable[Any]) -> list[int]:
        """The positions in ``Y`` of these outcomes, such as ``known`` or ``yes_no``."""
        return [self.outcomes.index(name) for name in names]

    @cached_property
    def output_ranges(self) -> dict[int, tuple[float, float]]:
        """The physical bounds, those of grades and of yes/no included, by position in ``Y``."""
        ranges = {name: (0.0, len(grades) - 1.0) for name, grades in self.levels.items()}
        ranges |= dict.fromkeys(self.yes_no, (0.0, 1.0)) | dict(self.ranges)
        return dict(zip(self.outputs(ranges), ranges.values(), strict=True))

    @cached_property
    def objective(self) -> TargetObjective:
        """Maps ``... x m`` outcomes to the ``... x M`` objectives to maximise."""
        ways = self.objectives.values()
        return TargetObjective(
            torch.tensor([-1.0 if way == "min" else 1.0 for way in ways], dtype=torch.double),
            [None if isinstance(way, str) else way for way in ways],
        )

    @cached_property
    def constraints(self) -> dict[int, tuple[float, float]]:
        """The bounds, by the position of their outcome."""
        return {self.outcomes.index(name): ends for name, ends in self.bounds.items()}

    @property
    def quantities(self) -> list[Any]:
        """The outcomes that are numbers on a scale, and so have a predicted value."""
        return self.outcomes

    @property
    def description(self) -> str:
        """What is looked for, in a sentence."""
        verbs = {"max": "maximise {}", "min": "minimise {}"}
        wishes = ", ".join(
            verbs[way].format(name) if isinstance(way, str) else f"bring {name} near {way:g}"
            for name, way in self.objectives.items()
        )
        within = f", with {' and '.join(self.conditions('.6g'))}" if self.bounds else ""
        return f"{wishes[0].upper()}{wishes[1:]}{within}."

    def conditions(self, digits: str = "") -> list[str]:
        """The bounds as text, which by default ``parse`` reads back exactly."""
        return [
            f"{name} {sign} {float(end):{digits}}"
            for name, ends in self.bounds.items()
            for sign, end in zip("≥≤", ends, strict=True)
            if math.isfinite(end)
        ]

    def read(self, table: pd.DataFrame) -> Outcomes:
        """The cells of a table's outcome columns."""
        return read_outcomes(table, self.outcomes, self.labels)

    def invalid(self, Y: np.ndarray) -> np.ndarray:
        """Which values cannot be measurements. NaN is no value, and so is valid."""
        return np.isinf(Y)

    def feasible(self, Y: Tensor) -> Tensor:
        """Which of ``n x m`` rows are completely measured and within the bounds."""
        return is_feasible(Y, constraint_functions(self.constraints)) & ~Y.isnan().any(-1)

    def strata(self, Y: Tensor) -> Tensor:
        """Each row's stratum number among the feasible rows, and 0 for the other rows."""
        feasible = self.feasible(Y)
        numbers = torch.zeros_like(feasible, dtype=torch.long)
        return numbers.masked_scatter(feasible, strata(self.objective(Y[feasible])))

    def found(self, Y: Tensor) -> Tensor:
        """Which rows are what is looked for: the front, or the hits."""
        return self.strata(Y) == 1

    def compared(self, Y: Tensor) -> Tensor:
        """What errors are taken of."""
        return self.objective(Y)

    def tally(self, numbers: Tensor, last: int) -> dict[str, float]:
        """What rows of these ``strata`` amount to, in a table whose ``last`` stratum is given."""
        # A row in no stratum must not flatter the mean, so it ranks behind the last one.
        ranks = numbers.where(numbers > 0, last + 1).double()
        return {"n_front": int((numbers == 1).sum()), "mean_stratum": float(ranks.mean())}


class HitGoal(Goal):
    """The most rows within the bounds, which make up the one stratum. It has no objectives."""

    aim = Aim.HITS
    seeks_hits = True
    legend = ("Misses", "Hits")

    @property
    def description(self) -> str:
        return f"Find the most rows with {' and '.join(self.conditions('.6g'))}."

    def strata(self, Y: Tensor) -> Tensor:
        return self.feasible(Y).long()

    def compared(self, Y: Tensor) -> Tensor:
        return Y

    def tally(self, numbers: Tensor, last: int) -> dict[str, float]:
        return {"n_hits": int(numbers.sum())}


class LabelGoal(HitGoal):
    """The most rows whose one outcome, a label, is true."""

    aim = Aim.LABELS
    labels = True
    min_observations = 1  # A search often starts from a single known hit.
    expected = "0 or 1"

    @property
    def quantities(self) -> list[Any]:
        return []

    @property
    def description(self) -> str:
        return f"Find the most rows where {self.outcomes[0]} is true."

    def invalid(self, Y: np.ndarray) -> np.ndarray:
        return ~np.isnan(Y) & ~np.isin(Y, (0, 1))


def in_shell(numbers: Tensor, s: int) -> Tensor:
    """Which of the numbers from ``Goal.strata`` are those of the first ``s`` strata."""
    return (numbers >= 1) & (numbers <= s)


def parse_bounds(
    conditions: Iterable[str] | str | None, columns: Iterable[Hashable] | None = None
) -> dict[Any, tuple[float, float]]:
    """Read conditions such as ``"cost <= 5"`` and ``"1 < gap < 2"`` as closed intervals."""
    bounds: dict[Any, tuple[float, float]] = {}
    for text in [conditions] if isinstance(conditions, str) else conditions or []:
        for written, low, high in _comparisons(text):
            name = written if columns is None else find_column(written, columns)
            before = bounds.get(name, (-math.inf, math.inf))
            bounds[name] = (max(low, before[0]), min(high, before[1]))
            if not bounds[name][0] < bounds[name][1]:
                raise ValueError(f"The conditions on {name!r} leave no range of values: {text!r}.")
    return bounds


def _parse_hit(
    hit: Hit,
    constraints: Iterable[str] | str | None,
    columns: Iterable[Hashable] | None,
    budget: int | None,
) -> HitGoal:
    names = [] if columns is None else list(columns)
    is_one = isinstance(hit, str) or not isinstance(hit, Iterable) or hit in names
    parts: list[Any] = [hit] if is_one else list(hit)  # type: ignore[arg-type]
    if not parts or isinstance(hit, Mapping):
        raise ValueError(f"Expected a hit such as 'active' or 'score <= -9.5', got {hit!r}.")
    labels = [part for part in parts if part in names or not re.search("[<>≤≥=]", str(part))]
    parts += [constraints] if isinstance(constraints, str) else constraints or []
    if not labels:
        conditions = [text for part in parts for text in _conditions(part)]
        return HitGoal({}, parse_bounds(conditions, columns), budget)
    if len(parts) > 1:
        raise ValueError(
            f"Expected one column of labels, or conditions on measured values, got both: {parts}. "
            "Write a label of 0 or 1 among conditions as 'active >= 0.5'."
        )
    name = labels[0] if columns is None else find_column(labels[0], names)
    return LabelGoal({}, {name: (0.5, math.inf)}, budget)


def _conditions(text: str) -> list[str]:
    """Split conditions joined by "and" or "&", which may also be part of a column's name."""
    pieces = _AND.split(str(text))
    return pieces if all(_OPERATOR.search(piece) for piece in pieces) else [text]


def _comparisons(text: str) -> Iterable[tuple[str, float, float]]:
    parts = _OPERATOR.split(str(text).strip())
    triples = list(zip(parts[::2], parts[1::2], parts[2::2], strict=False))
    if not 1 <= len(triples) <= 2 or any(
        (_number(left) is None) == (_number(right) is None) for left, _, right in triples
    ):
        raise ValueError(
            f"Expected a condition such as 'cost <= 5' or '1 < gap < 2', got {text!r}."
        )
    for left, operator, right in triples:
        name_first = _number(left) is None
        name, limit = (left, _number(right)) if name_first else (right, _number(left))
        assert limit is not None
        is_upper = (operator[0] in "<≤") == name_first
        if operator in "<>":
            limit = math.nextafter(limit, -math.inf if is_upper else math.inf)
        yield (name, -math.inf, limit) if is_upper else (name, limit, math.inf)


def _number(text: str) -> float | None:
    try:
        return value if math.isfinite(value := float(text.replace("\N{MINUS SIGN}", "-"))) else None
    except ValueError:
        return None


def _direction(name: Hashable, way: object) -> str | float:
    if isinstance(way, str) and way.strip().lower() in _DIRECTIONS:
        return _DIRECTIONS[way.strip().lower()]
    if isinstance(way, Real) and not isinstance(way, bool) and math.isfinite(way):
        return float(way)
    raise ValueError(f"Objective {name!r}: expected 'max', 'min' or a target number, got {way!r}.")
