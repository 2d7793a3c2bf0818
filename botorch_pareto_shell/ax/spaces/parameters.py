"""Ax's parameters as coordinates for ``optimize_front``, and as features for a model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from ax.core.parameter import ChoiceParameter, DerivedParameter, ParameterType, RangeParameter
from ax.core.search_space import SearchSpace
from scipy.special import expit, logit
from torch import Tensor

from ...features.pool import CandidatePool
from ...support.errors import unknown_name
from ..rows import Point

# A range of more whole numbers, or rounded ones, is searched at so many, spread over its scale.
_MOST_LEVELS = 20_000


class Axis:
    """The coordinate of one parameter: its value on its own scale, or its place among the choices.

    Attributes:
        values: All that it can be, or None if it is continuous.
        is_category: Whether those have no order, and are too many for one number to tell apart.
    """

    def __init__(self, parameter: RangeParameter | ChoiceParameter) -> None:
        self.parameter, self.name = parameter, parameter.name
        self._to: Any = np.log if parameter.log_scale else np.asarray
        self._back: Any = np.exp if parameter.log_scale else np.asarray
        self._places: dict[Any, int] | None = None
        self.is_ordered = isinstance(parameter, RangeParameter) or parameter.is_ordered
        if isinstance(parameter, RangeParameter):
            if parameter.logit_scale:
                self._to, self._back = logit, expit
            self.low, self.high = self.coordinates([parameter.lower, parameter.upper]).tolist()
            self.values = self._rounded_values(parameter)
        else:
            self.values = list(parameter.values)
            if not (parameter.is_ordered and parameter.is_numeric):
                self._places = {value: place for place, value in enumerate(self.values)}
            self.low, self.high = float(self.levels.min()), float(self.levels.max())
        self.is_category = not self.is_ordered and len(self.levels) > 2

    @cached_property
    def levels(self) -> np.ndarray:
        """The coordinates of the ``values``."""
        return self.coordinates(self.values or [])

    def coordinates(self, values: Sequence[Any]) -> np.ndarray:
        """NaN for a value that is missing, or is none of the choices."""
        if self._places is not None:
            return np.array([self._places.get(value, np.nan) for value in values], float)
        numbers = np.array(values, float)
        with np.errstate(all="ignore"):
            scaled = self._to(numbers)
        if (wrong := ~np.isfinite(scaled) & ~np.isnan(numbers)).any():
            raise ValueError(
                f"Expected a value of {self.name!r} that is finite on its scale, "
                f"got {numbers[wrong][0]}."
            )
        return scaled

    def value(self, coordinate: float) -> Any:
        """The parameter's value at this coordinate."""
        parameter = self.parameter
        if self.values is not None:
            return parameter.cast(self.values[np.abs(self.levels - coordinate).argmin()])
        assert isinstance(parameter, RangeParameter)
        return parameter.cast(np.clip(self._back(coordinate), parameter.lower, parameter.upper))

    def _rounded_values(self, parameter: RangeParameter) -> list[Any] | None:
        digits = 0 if parameter.parameter_type == ParameterType.INT else parameter.digits
        if digits is None:
            return None
        count = round((parameter.upper - parameter.lower) * 10**digits) + 1
        if count <= _MOST_LEVELS:
            values = np.linspace(parameter.lower, parameter.upper, count)
        else:
            values = self._back(np.linspace(self.low, self.high, _MOST_LEVELS))
        return np.unique(values.round(digits).clip(parameter.lower, parameter.upper)).tolist()


class ParameterSpace:
    """A search space with no table: each point is outside the pool, as ``RowSpace`` would say.

    Attributes:
        axes: One for each parameter that is neither fixed nor derived.
        pool: Stands for the space before a planner. It has its layout, and no row to choose.
    """

    def __init__(self, search_space: SearchSpace) -> None:
        self.search_space = search_space.clone()
        self.axes = [Axis(p) for p in self.search_space.tunable_parameters.values()]
        if not self.axes:
            raise ValueError("Expected a range or a choice among the parameters, got none.")
        self.bounds = torch.tensor([[a.low, a.high] for a in self.axes], dtype=torch.double).T
        widths = np.array([len(a.levels) if a.is_category else 1 for a in self.axes])
        self.pool = _pool_of(widths)
        self.allowed = np.zeros(len(self.pool), bool)
        self._source = torch.from_numpy(np.arange(len(widths)).repeat(widths))
        self._place = torch.cat([torch.arange(width) for width in widths])
        self._is_flag = torch.from_numpy(widths > 1)[self._source]

    def locate(self, points: Sequence[Point]) -> np.ndarray:
        return np.full(len(points), -1)

    def encode(self, points: Sequence[Point], rows: np.ndarray, names: Sequence[str]) -> Tensor:
        return self.features(self.coordinates(points))

    def coordinates(self, points: Sequence[Point]) -> Tensor:
        """``n x d``. A parameter that a point lacks is in the middle, or in no category."""
        columns = []
        for axis in self.axes:
            usual = axis.parameter.backfill_value
            column = axis.coordinates([point.get(axis.name, usual) for point in points])
            absent = -1.0 if axis.is_category else (axis.low + axis.high) / 2
            columns.append(np.nan_to_num(column, nan=absent))
        return torch.from_numpy(np.stack(columns, -1))

    def features(self, Z: Tensor) -> Tensor:
        """Coordinates scaled to the unit cube, with a flag for each choice of a category."""
        Z, (low, high) = Z[..., self._source], self.bounds[:, self._source]
        flags = (1 - (Z - self._place).abs()).relu()
        return flags.where(self._is_flag, (Z - low) / (high - low).where(high > low, 1.0))

    def parameters(self, z: Tensor, fixed: Point) -> dict[str, Any]:
        """The point at these coordinates. What is ``fixed`` keeps its digits."""
        known = self.search_space.parameters
        point = {a.name: a.value(at) for a, at in zip(self.axes, z.tolist(), strict=True)}
        point |= {name: known[name].cast(value) for name, value in fixed.items()}
        others = self.search_space.nontunable_parameters
        point |= {n: p.value for n, p in others.items() if not isinstance(p, DerivedParameter)}
        point |= {n: p.compute(point) for n, p in others.items() if isinstance(p, DerivedParameter)}
        return {name: point[name] for name in known}

    def domain(self, fixed: Point) -> dict[str, Any]:
        """The arguments of ``optimize_front`` that say where points may lie."""
        known, axes = self.search_space.parameters, list(enumerate(self.axes))
        for name, value in fixed.items():
            if name not in known:
                raise unknown_name("parameter", name, known)
            if not known[name].validate(value):
                raise ValueError(f"Cannot fix {name!r} at {value!r}: it is {known[name]}.")
        at, ranges = {axis.name: i for i, axis in axes}, self.search_space.range_parameters
        linear: dict[bool, list[tuple[Tensor, Tensor, float]]] = {False: [], True: []}
        for constraint in self.search_space.parameter_constraints:
            # Ax's sums are at most their bounds, and BoTorch's at least. Neither is on a log scale.
            names, weights = zip(*constraint.constraint_dict.items(), strict=True)
            if bent := [n for n in names if n in ranges and ranges[n].logit_scale]:
                raise ValueError(f"Cannot honour a constraint on the logit scale of {bent[0]!r}.")
            terms = torch.tensor([at[n] for n in names]), -self.bounds.new_tensor(weights)
            linear[constraint.is_equality].append((*terms, -float(constraint.bound)))
        return {
            "bounds": self.bounds,
            "inequality_constraints": linear[False],
            "equality_constraints": linear[True],
            "discrete_dims": {i: a.levels for i, a in axes if a.values and not a.is_category},
            "cat_dims": {i: a.levels for i, a in axes if a.is_category},
            "fixed_features": {
                i: float(a.coordinates([fixed[a.name]])[0]) for i, a in axes if a.name in fixed
            },
        }


def _pool_of(widths: np.ndarray) -> CandidatePool:
    """A pool of a number for each width of 1, and of a category for each other."""
    rows = np.arange(max(2, *widths))
    columns = {
        f"axis {i}": pd.Categorical(rows % w) if w > 1 else rows for i, w in enumerate(widths)
    }
    kinds = {n: "category" if w > 1 else "linear" for n, w in zip(columns, widths, strict=True)}
    return CandidatePool(pd.DataFrame(columns), list(columns), kinds=kinds)
