"""From a row of the table to Ax's parameters, and back."""

from collections.abc import Iterable, Mapping, Sequence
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
from ..tables.reading.cells import as_text, find_column

ROW = "row"
Point = Mapping[str, Any]
_Config = RangeParameterConfig | ChoiceParameterConfig
_MOST_CHOICES = 1000


def pool_parameters(pool: CandidatePool, columns: Iterable[str] = ()) -> list[_Config]:
    """The search space of a table: one integer parameter, ``"row"``, a position for ``iloc``.

    Any ``columns`` become parameters too, so that Ax shows them wherever it shows a trial.
    """
    table, names = check_pool(pool).table, [columns] if isinstance(columns, str) else list(columns)
    if names and ROW in table:
        raise ValueError(f"Cannot add columns as parameters while the table has one named {ROW!r}.")
    shown = [table[find_column(name, table.columns)] for name in names]
    return [_config(column) for column in [pd.Series(range(len(table)), name=ROW), *shown]]


def _config(column: pd.Series) -> _Config:
    """A parameter that every cell of the column lies in."""
    name, kind = str(column.name), {"i": "int", "u": "int", "f": "float"}.get(column.dtype.kind)
    if kind and column.notna().all() and np.isfinite(column).all():
        low, high = np.array([column.min(), column.max()]).tolist()
        if low < high:
            return RangeParameterConfig(name, (low, high), kind)  # type: ignore[arg-type]
        return ChoiceParameterConfig(name, [low], kind)  # type: ignore[arg-type]
    values = sorted(set(as_text(column)))
    if len(values) > _MOST_CHOICES:
        raise ValueError(
            f"Ax takes at most {_MOST_CHOICES:,} choices, and the column {name!r} has "
            f"{len(values):,}. The card RowSummary shows any column."
        )
    return ChoiceParameterConfig(name, values, "str", is_ordered=False)


def check_pool(pool: object) -> CandidatePool:
    """Refuse a table in the place of a pool."""
    if not isinstance(pool, CandidatePool):
        raise ValueError(
            f"Expected a CandidatePool, got a {type(pool).__name__}. "
            "Use CandidatePool(table, features=[...])."
        )
    return pool


class Points:
    """A table's rows as values of the parameters, each of which is a column or the position.

    Attributes:
        frame: The values of all but the derived parameters.
        first: For each row, the position of the first with the same values.
    """

    def __init__(self, table: pd.DataFrame, search_space: SearchSpace) -> None:
        self.search_space = search_space.clone()
        parameters = self.search_space.parameters
        free = {name: p for name, p in parameters.items() if not isinstance(p, DerivedParameter)}
        self._text = [n for n, p in free.items() if p.parameter_type == ParameterType.STRING]
        self._numbers = [name for name in free if name not in self._text]
        self.frame = pd.DataFrame(
            {n: _cells_as(p, self._column(table, p)) for n, p in free.items()}
        )
        keys = self._keys(self.frame)
        self._row_of = dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
        self.first = np.array([self._row_of[key] for key in keys])

    def locate(self, points: Sequence[Point]) -> np.ndarray:
        """Each point's position in the table, and -1 if it is not there."""
        keys = self._keys(pd.DataFrame(points, columns=[*self._numbers, *self._text]))
        return np.array([self._row_of.get(key, -1) for key in keys], dtype=int)

    def _column(self, table: pd.DataFrame, parameter: Parameter) -> pd.Series:
        name = parameter.name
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
        texts = points[self._text].astype(object).fillna("").to_numpy().tolist()
        return [hash((row.tobytes(), *text)) for row, text in zip(numbers, texts, strict=True)]


class RowSpace(Points):
    """A pool as a search space sees it.

    Attributes:
        pool: The pool, with its numbers on a log scale where their parameters are.
        allowed: Marks the rows that lie in the search space. Ax knows an arm by its parameters, so
            of several rows with the same ones only the first is allowed.
    """

    def __init__(self, pool: CandidatePool, search_space: SearchSpace) -> None:
        refuse_structure(search_space)
        super().__init__(pool.table, search_space)
        parameters, first = self.search_space.parameters, self.first
        free = {name: parameters[name] for name in self.frame}
        self.pool = pool.with_kinds(
            {n: "log" for n, p in free.items() if pool.kinds.get(n) == "number" and self._is_log(p)}
        )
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
                self.frame[name] = parameter.compute_array(self.frame)
        self.allowed = np.array(self.search_space.check_membership_df(self.frame))
        whole = [name for name, p in free.items() if p.parameter_type == ParameterType.INT]
        self.allowed &= (self.frame[whole] % 1 == 0).all(axis=1).to_numpy()
        self.allowed[repeats] = False
        if not self.allowed.any():
            raise ValueError(
                f"No row of the table lies in the search space: {listed(parameters.values(), 4)}."
            )

    def parameters(self, row: int) -> dict[str, Any]:
        """The parameters of the row at this position."""
        values = self.frame.iloc[row]
        return {name: p.cast(values[name]) for name, p in self.search_space.parameters.items()}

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
            if name not in self.frame:
                raise unknown_name("parameter", name, self.frame.columns)
            column = self.frame[name].to_numpy()
            same = column == value if name in self._text else _rounded(column) == _rounded(value)
            mask &= same
        return mask

    def _is_log(self, parameter: Parameter) -> bool:
        """Whether Ax has it on a log scale, which every row's value can be put on."""
        is_log = isinstance(parameter, RangeParameter | ChoiceParameter) and parameter.log_scale
        return is_log and self.frame[parameter.name].min() >= 0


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


def refuse_structure(search_space: SearchSpace) -> None:
    """Raise for the kinds of parameter that neither strategy can choose."""
    for name, parameter in search_space.parameters.items():
        kinds = {
            "a hierarchical": parameter.is_hierarchical,
            "a fidelity": parameter.is_fidelity,
            "a task": isinstance(parameter, ChoiceParameter) and parameter.is_task,
        }
        if kind := next((kind for kind, applies in kinds.items() if applies), None):
            raise ValueError(f"This strategy cannot honour {name!r}, as it is {kind} parameter.")
