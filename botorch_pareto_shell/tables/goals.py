"""What the user wants of the outcomes: directions, targets and limits, in their own units."""

import math
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..objectives import TargetObjective, constraint_functions, is_feasible
from ..pareto import strata
from ..support import limits
from ..support.choices import Aim
from ..support.errors import listed
from . import options
from .reading.cells import find_column, name_key, tidy
from .reading.conditions import YES, parse_bounds, split_answers
from .reading.outcomes import Notation, Outcomes, read_outcome

# Stands for a value that is only known to be bad. Strata need finite numbers.
_WORST = 1e300

#: What ``diverse`` may be in place of a column's name.
SCAFFOLD = "scaffold"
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
        screens: In a search for hits, limits on columns that are known for every row. They narrow
            the rows, and are no outcomes.
        cost: The column of what each row costs.
        funds: With a cost, the most to spend in all. There is then no ``budget`` of rows.
        diverse: The column of groups among which finds should be spread, or ``SCAFFOLD``.
        units: Each column whose limit was written with a unit, and that unit.
    """

    objectives: Mapping[Any, str | float]
    bounds: Mapping[Any, tuple[float, float]] = field(default_factory=dict)
    budget: int | None = None
    known: tuple[Any, ...] = ()
    ranges: Mapping[Any, tuple[float, float]] = field(default_factory=dict)
    noise: Mapping[Any, float] = field(default_factory=dict)
    levels: Mapping[Any, tuple[str, ...]] = field(default_factory=dict)
    yes_no: tuple[Any, ...] = ()
    screens: Mapping[Any, tuple[float, float]] = field(default_factory=dict)
    cost: Hashable | None = None
    funds: float | None = None
    diverse: Hashable | None = None
    units: tuple[tuple[Any, str], ...] = ()

    #: Which methods and models serve it.
    aim: ClassVar = Aim.FRONT
    #: Whether rows have a chance of being a hit, and there is no front.
    seeks_hits: ClassVar = False
    #: Whether the one outcome is a label, which classifiers learn.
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
        if self.known and not self.measured:
            raise ValueError("Expected an outcome to measure, but every one is given as known.")

    @staticmethod
    def parse(
        objectives: Mapping[Any, str | float] | None,
        constraints: Iterable[str] | str | None = None,
        columns: Iterable[Hashable] | None = None,
        *,
        hit: Hit | None = None,
        budget: float | None = None,
        cost: Hashable | None = None,
        diverse: Hashable | None = None,
        known: Iterable[Hashable] = (),
        bounds: Mapping[Any, tuple[float | None, float | None]] | None = None,
        noise: Mapping[Any, float] | None = None,
        levels: Mapping[Any, Sequence[object]] | None = None,
    ) -> "Goal":
        """Read a goal as ``Campaign`` takes it. Names are looked up among ``columns``, if given.

        ``for_table`` then adds the outcomes that a table shows to be known.
        """
        rows, funds = options.read_budget(budget, cost)
        columns = None if columns is None else list(columns)
        conditions = options.as_list(constraints)
        if hit is None:
            directions = options.read_directions(objectives, columns)
        elif objectives:
            raise ValueError("Expected objectives or a hit, got both.")
        else:
            directions, conditions = {}, options.hit_conditions(hit, conditions, columns or [])
        grades = {
            name: options.read_grades(name, order)
            for name, order in options.by_column(levels, "levels")
        }
        answers, conditions = split_answers(conditions, columns)
        compared, units = parse_bounds(conditions, columns, grades)
        if both := [name for name in answers if name in compared]:
            raise ValueError(f"{both[0]!r} is given both a yes or no and a limit.")
        outcomes = list({**directions, **answers, **compared})

        def outcome(name: Hashable) -> Hashable:
            if name_key(name) not in map(name_key, outcomes):
                raise ValueError(
                    f"Expected an objective or a limited column ({listed(map(repr, outcomes))}) "
                    f"in known, bounds, noise and levels, got {name!r}."
                )
            return find_column(name, outcomes)

        goal = (Goal if hit is None else HitGoal)(
            directions,
            answers | compared,
            rows,
            known=tuple(dict.fromkeys(map(outcome, options.as_list(known)))),
            ranges={
                outcome(n): options.read_range(n, ends)
                for n, ends in options.by_column(bounds, "bounds")
            },
            noise={
                outcome(n): options.read_noise(n, sd) for n, sd in options.by_column(noise, "noise")
            },
            levels={outcome(name): order for name, order in grades.items()},
            yes_no=tuple(answers),
            cost=options.named_column("cost", cost, columns),
            funds=funds,
            diverse=options.named_column("diverse", diverse, columns, SCAFFOLD),
            units=units,
        )
        return goal._simplest()

    def for_table(self, table: pd.DataFrame) -> "Goal":
        """This goal, with each outcome known that every row has while some rows await the rest."""
        self.check_units(table)
        if len(self.outcomes) == 1:
            return self
        cells = self.read(table)
        has_value = ~np.isnan(cells.values)
        is_full = (has_value & (cells.side == 0)).all(0)
        is_ended = (has_value & ~cells.known)[:, ~is_full].any(1) | cells.failed.any(1)
        full = [name for name, filled in zip(self.outcomes, is_full, strict=True) if filled]
        if is_ended.all() or set(self.measured) <= set(full):
            full = [name for name in full if name in self.known]
        known = tuple(name for name in self.outcomes if name in (*self.known, *full))
        return replace(self, known=known)._with_screens(full)._simplest()

    def check_units(self, table: pd.DataFrame) -> None:
        """Refuse a limit in a unit that is neither in its column's cells nor in its name."""
        for name, unit in self.units:
            own = Notation.of(*self._column(table, name)).unit
            # Files lose their percent signs as they are read.
            if unit not in ([own] if own else ["%", *re.split(r"[\s_()\[\],]+", tidy(str(name)))]):
                has = f"is in {own}" if own else "shows no unit"
                raise ValueError(
                    f"The limit on {name!r} is in {unit}, but the column {has}. Write the limit as "
                    "a number in the column's own unit."
                )

    def _with_screens(self, full: list[Any]) -> "Goal":
        """A front keeps its known limits as outcomes: a row past one must not hide the others."""
        return self

    def _simplest(self) -> "Goal":
        return self

    @cached_property
    def outcomes(self) -> list[Any]:
        """The columns of ``Y``, known ones included: objectives, then those only constrained."""
        return list({**self.objectives, **self.bounds})

    @cached_property
    def measured(self) -> list[Any]:
        """The outcomes that are not ``known``."""
        return [name for name in self.outcomes if name not in self.known]

    @cached_property
    def measured_objectives(self) -> list[int]:
        """The positions of the objectives that are not ``known``."""
        return self.outputs(name for name in self.objectives if name not in self.known)

    def outputs(self, names: Iterable[Any]) -> list[int]:
        """The positions in ``Y`` of these outcomes, such as ``known`` or ``yes_no``."""
        return [self.outcomes.index(name) for name in names]

    @cached_property
    def output_ranges(self) -> dict[int, tuple[float, float]]:
        """The physical bounds, those of grades and of yes/no included, by position in ``Y``."""
        ranges = {name: (0.0, len(grades) - 1.0) for name, grades in self.levels.items()}
        ranges |= dict.fromkeys(self.yes_no, (0.0, 1.0)) | dict(self.ranges)
        return {i: ranges[name] for i, name in enumerate(self.outcomes) if name in ranges}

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
        within = f", with {self._in_words()}" if self.bounds else ""
        return f"{wishes[0].upper()}{wishes[1:]}{within}."

    def _in_words(self) -> str:
        words = []
        for name, ends in {**self.bounds, **self.screens}.items():
            if name in self.yes_no:
                words.append(f"{name} = {'yes' if ends == YES else 'no'}")
            elif grades := self.levels.get(name):
                allowed = [grade for rank, grade in enumerate(grades) if ends[0] < rank < ends[1]]
                words.append(f"{name} {' or '.join(allowed) or 'beyond its grades'}")
            else:
                words += Goal({}, {name: ends}).conditions(".6g")
        return " and ".join(words)

    def conditions(self, digits: str = "") -> list[str]:
        """The bounds on the values as text, which by default ``parse`` reads back exactly."""
        return [
            f"{name} {sign} {float(end):{digits}}"
            for name, ends in self.bounds.items()
            for sign, end in zip("≥≤", ends, strict=True)
            if math.isfinite(end)
        ]

    def read(self, table: pd.DataFrame) -> Outcomes:
        """The cells of a table's outcome columns. Those that are known may be lacking."""
        columns = []
        for name in self.outcomes:
            cells = read_outcome(*self._column(table, name))
            if name in self.known:
                cells.known[:], cells.pending[:], cells.failed[:] = True, False, False
                cells.values[cells.side != 0], cells.sd[:], cells.side[:] = np.nan, np.nan, 0
            columns.append(cells)
        return Outcomes(*(np.stack(part, 1) for part in zip(*columns, strict=True)))

    def read_known(self, table: pd.DataFrame) -> np.ndarray:
        """The ``n x m`` values that a table gives beforehand, with NaN for all others."""
        blank = table.copy(deep=False)
        blank[self.measured] = np.nan
        return self.read(blank).values

    def notations(self, table: pd.DataFrame) -> list[Notation]:
        """How the table writes each outcome."""
        return [Notation.of(*self._column(table, name)) for name in self.outcomes]

    def screened(self, table: pd.DataFrame) -> np.ndarray:
        """Which rows are past one of the ``screens``."""
        past = np.zeros(len(table), bool)
        for name, (low, high) in self.screens.items():
            values = read_outcome(*self._column(table, name)).values
            past |= (values < low) | (values > high)
        return past

    def _column(self, table: pd.DataFrame, name: Any) -> tuple[pd.Series, Sequence[str], bool]:
        if name not in self.measured and name_key(name) not in map(name_key, table.columns):
            column = pd.Series(np.nan, table.index, name=name)
        else:
            column = table[find_column(name, table.columns)]
        return column, self.levels.get(name, ()), name in self.yes_no

    def assured(self, Y: Tensor, side: Tensor) -> Tensor:
        """``n x m`` values, with each bound replaced by the least favourable value that it allows.

        ``side`` is 1 where the true value is above ``Y``, and -1 where it is below. A row has NaN
        unless it is certain to be within the limits, and to have some merit.
        """
        if not side.any():
            return Y
        ends = [self.output_ranges.get(i, (-_WORST, _WORST)) for i in range(Y.shape[1])]
        least, most = Y.new_tensor(ends).clamp(-_WORST, _WORST).T
        low = Y.nextafter(most).where(side > 0, Y).where(side >= 0, least.minimum(Y))
        high = Y.nextafter(least).where(side < 0, Y).where(side <= 0, most.maximum(Y))
        worst, is_certain = low.clone(), self.feasible(low) & self.feasible(high)
        if count := len(self.objectives):
            is_worse = self.objective(high) < self.objective(low)
            worst[:, :count] = high[:, :count].where(is_worse, low[:, :count])
            is_certain &= (worst[:, :count].abs() < _WORST).any(1)
        return worst.where(is_certain[:, None], torch.nan)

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
        """What errors are taken of. A known outcome has none, and would flatter the model."""
        measured = self.measured_objectives
        return self.objective(Y)[..., measured] if measured else Y[..., self.outputs(self.measured)]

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
        return f"Find the most rows with {self._in_words()}."

    def _with_screens(self, full: list[Any]) -> "Goal":
        bounds = {name: ends for name, ends in self.bounds.items() if name not in full}
        screens = {**self.screens, **{name: self.bounds[name] for name in full}}
        known = tuple(name for name in self.known if name not in full)
        return replace(self, bounds=bounds, screens=screens, known=known)

    def _simplest(self) -> "Goal":
        """A single yes is a label, which has models of its own."""
        if list(self.bounds.values()) != [YES] or self.outcomes[0] not in self.yes_no:
            return self
        return LabelGoal(**{part.name: getattr(self, part.name) for part in fields(self)})

    def strata(self, Y: Tensor) -> Tensor:
        return self.feasible(Y).long()

    def compared(self, Y: Tensor) -> Tensor:
        return Y[..., self.outputs(self.measured)]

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
        if self.screens:
            return super().description
        return f"Find the most rows where {self.outcomes[0]} is true."

    def invalid(self, Y: np.ndarray) -> np.ndarray:
        return ~np.isnan(Y) & ~np.isin(Y, (0, 1))


def in_shell(numbers: Tensor, s: int) -> Tensor:
    """Which of the numbers from ``Goal.strata`` are those of the first ``s`` strata."""
    return (numbers >= 1) & (numbers <= s)
