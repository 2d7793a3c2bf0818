"""From a row of the table to Ax's parameters, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.core.parameter import (
    ChoiceParameter,
    DerivedParameter,
    FixedParameter,
    Parameter,
    ParameterType,
    RangeParameter,
)
from ax.core.search_space import SearchSpace
from torch import Tensor

from ..features.pool import CandidatePool
from ..support.errors import listed, unknown_name
from ..tables.cells import as_text

ROW = "row"
Point = Mapping[str, Any]


def pool_parameters(pool: CandidatePool) -> list[RangeParameterConfig | ChoiceParameterConfig]:
    """The search space of a table: one integer parameter, ``"row"``, a position for ``iloc``."""
    if len(check_pool(pool)) == 1:  # Ax refuses a range of one value.
        return [ChoiceParameterConfig(ROW, [0], "int")]
    return [RangeParameterConfig(ROW, (0, len(pool) - 1), "int")]


def check_pool(pool: object) -> CandidatePool:
    """Refuse a table in the place of a pool."""
    if not isinstance(pool, CandidatePool):
        raise ValueError(
            f"Expected a CandidatePool, got a {type(pool).__name__}. "
            "Use CandidatePool(table, features=[...])."
        )
    return pool


class RowSpace:
    """A pool as a search space sees it. Each parameter is a column, or the row's position.

    Attributes:
        pool: The pool, with its numbers on a log scale where their parameters are.
        allowed: Marks the rows that lie in the search space. Ax knows an arm by its parameters, so
            of several rows with the same ones only the first is allowed.
    """

    def __init__(self, pool: CandidatePool, search_space: SearchSpace) -> None:
        _refuse_structure(search_space)
        self.pool, self.search_space = pool, search_space.clone()
        parameters = self.search_space.parameters
        free = {name: p for name, p in parameters.items() if not isinstance(p, DerivedParameter)}
        self._text = [n for n, p in free.items() if p.parameter_type == ParameterType.STRING]
        self._numbers = [name for name in free if name not in self._text]
        self._points = pd.DataFrame({n: _cells_as(p, self._column(p)) for n, p in free.items()})
        self.pool = pool.with_kinds({n: "log" for n, p in free.items() if self._takes_log(p)})
        keys = self._keys(self._points)
        self._row_of = dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
        first = np.array([self._row_of[key] for key in keys])
        repeats = np.flatnonzero(first != np.arange(len(first)))
        unequal = (pool.take(repeats) != pool.take(first[repeats])).any(-1)
        if (differs := unequal.numpy(force=True)).any():
            row = repeats[differs][0]
            raise ValueError(
                f"The parameters {listed(free)} do not tell row {first[row]} from row {row}, whose "
                "features differ. Add the other features as parameters, or use pool_parameters."
            )
        for name, parameter in parameters.items():
            if isinstance(parameter, DerivedParameter):
                self._points[name] = parameter.compute_array(self._points)
        self.allowed = np.array(self.search_space.check_membership_df(self._points))
        whole = [name for name, p in free.items() if p.parameter_type == ParameterType.INT]
        self.allowed &= (self._points[whole] % 1 == 0).all(axis=1).to_numpy()
        self.allowed[repeats] = False
        if not self.allowed.any():
            raise ValueError(
                f"No row of the table lies in the search space: {listed(parameters.values(), 4)}."
            )

    def parameters(self, row: int) -> dict[str, Any]:
        """The parameters of the row at this position."""
        values = self._points.iloc[row]
        return {name: p.cast(values[name]) for name, p in self.search_space.parameters.items()}

    def locate(self, points: Sequence[Point]) -> np.ndarray:
        """Each point's position in the table, and -1 if it is not there."""
        keys = self._keys(pd.DataFrame(points, columns=[*self._numbers, *self._text]))
        return np.array([self._row_of.get(key, -1) for key in keys], dtype=int)

    def encode(self, points: Sequence[Point], rows: np.ndarray, names: Sequence[str]) -> Tensor:
        """The features of located points. ``names`` says what to call each in an error."""
        X = self.pool.take(rows)
        if outside := [i for i, row in enumerate(rows) if row < 0]:
            frame = pd.DataFrame([points[i] for i in outside], [names[i] for i in outside])
            if lacking := [name for name in self.pool.features if name not in frame]:
                raise ValueError(
                    f"{frame.index[0]}, {dict(points[outside[0]])}, is none of the table's "
                    f"{len(self.pool)} rows, and its parameters do not give {listed(lacking, 4)}."
                )
            X[outside] = self.pool.encode(frame)
        return X

    def matching(self, fixed: Point) -> np.ndarray:
        """Marks the rows that have these values of some parameters."""
        mask = np.ones(len(self.pool), bool)
        for name, value in fixed.items():
            if name not in self._points:
                raise unknown_name("parameter", name, self._points.columns)
            column = self._points[name].to_numpy()
            same = column == value if name in self._text else _rounded(column) == _rounded(value)
            mask &= same
        return mask

    def _takes_log(self, parameter: Parameter) -> bool:
        """Whether Ax has it on a log scale, and the pool was not told another."""
        name = parameter.name
        is_log = isinstance(parameter, RangeParameter | ChoiceParameter) and parameter.log_scale
        return is_log and self.pool.kinds.get(name) == "number" and self._points[name].min() >= 0

    def _column(self, parameter: Parameter) -> pd.Series:
        table, name = self.pool.table, parameter.name
        if name == ROW and (name not in table or len(self.search_space.parameters) == 1):
            if isinstance(parameter, RangeParameter) and parameter.upper >= len(table):
                raise ValueError(
                    f"The parameter {ROW!r} runs to {parameter.upper}, but the table has "
                    f"{len(table)} rows. The experiment was made for a different table."
                )
            return pd.Series(np.arange(len(table)))
        if name in table:
            return table[name].reset_index(drop=True)
        if isinstance(parameter, FixedParameter):
            return pd.Series([parameter.value] * len(table))
        raise ValueError(
            f"Expected each parameter to be a column of the table, or {ROW!r}. "
            f"{unknown_name('column', name, table.columns)}"
        )

    def _keys(self, points: pd.DataFrame) -> list[int]:
        """A hash of each point, so that a wide table is not held twice."""
        numbers = _rounded(points[self._numbers])
        texts = points[self._text].to_numpy(object).tolist()
        return [hash((row.tobytes(), *text)) for row, text in zip(numbers, texts, strict=True)]


def _cells_as(parameter: Parameter, column: pd.Series) -> pd.Series:
    """A column's cells as the values that Ax gives this parameter."""
    if parameter.parameter_type == ParameterType.STRING:
        spelling = {str(value).strip(): value for value in _choices(parameter)}
        text = as_text(column).astype(object)
        return text.map(spelling).fillna(text)
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    if isinstance(parameter, RangeParameter):
        return numbers if parameter.digits is None else numbers.round(parameter.digits)
    # A grid's 0.30000000000000004 is the table's 0.3.
    choices = np.array(_choices(parameter), dtype=float)
    nearest = dict(zip(_rounded(choices), choices, strict=True))
    return pd.Series(_rounded(numbers)).map(nearest).fillna(numbers)


def _choices(parameter: Any) -> list[Any]:
    return parameter.values if isinstance(parameter, ChoiceParameter) else [parameter.value]


def _rounded(values: Any) -> np.ndarray:
    """To 44 bits, about 13 digits: what a number keeps on its way through a text file."""
    mantissa, exponent = np.frexp(np.asarray(values, dtype=float))
    return np.ldexp(np.round(mantissa * 2**44), exponent - 44) + 0.0  # Adding 0 turns -0 into 0.


def _refuse_structure(search_space: SearchSpace) -> None:
    for name, parameter in search_space.parameters.items():
        kinds = {
            "a hierarchical": parameter.is_hierarchical,
            "a fidelity": parameter.is_fidelity,
            "a task": isinstance(parameter, ChoiceParameter) and parameter.is_task,
        }
        if kind := next((kind for kind, applies in kinds.items() if applies), None):
            raise ValueError(f"A pool strategy cannot honour {name!r}, as it is {kind} parameter.")
