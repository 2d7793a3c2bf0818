"""How a predicted outcome changes with one column, averaged over the others."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..evidence import Evidence
from ..features.amounts import mixture
from ..features.encoding import Category
from ..features.kinds.numbers import Number
from ..features.pool import CandidatePool
from ..planner import Planner
from ..tables.reading.cells import as_words, find_column, name_key
from .importance import shares_of
from .swaps import Columns, Swaps

# By default, at most so many columns, each with at least this share of some outcome.
_MAIN, _LEAST_SHARE = 4, 0.05
# A number with more values than this is cut into so many ranges.
_RANGES = 24
# Of more levels than this, the highest and lowest are kept. They are sought among the measured
# ones and at least so many others.
_LEVELS, _AT_EACH_END, _SCREENED = 16, 6, 1000
# The rows over which the prediction for a level is averaged, and for its screening.
_FEWEST_ROWS, _MOST_ROWS, _SCREENING_ROWS = 16, 256, 8


@dataclass(frozen=True, eq=False)
class Effect:
    """What one column does to one outcome.

    Attributes:
        table: For each ``value`` of the column, the ``predicted`` outcome and the number ``n`` of
            measurements with it. Numbers ascend, and where they are many a line stands for a
            narrow range. Levels go from the highest prediction to the lowest.
        measured: The ``value`` of the column and the ``measured`` outcome, for each measurement
            that belongs to a line of the table.
        n_values: How many distinct values the column has. Of many levels, the table holds those
            with the highest and the lowest predictions. Past 1,000 levels they may be those of a
            sample, which has all the measured ones.
        is_number: Whether the values are numbers. Rows in which a number is blank are left out.
        is_log: Whether the column is read on a log scale.
        unit: The unit that its cells are written with, or "".
        is_chance: Whether the outcome is yes or no, so that the chance of a yes is predicted.
        grades: If the outcome is graded, the names of its values 0, 1, 2 and so on.
    """

    column: Hashable
    outcome: Hashable
    table: pd.DataFrame
    measured: pd.DataFrame
    n_values: int
    is_number: bool = False
    is_log: bool = False
    unit: str = ""
    is_chance: bool = False
    grades: tuple[str, ...] = ()


class _Column(NamedTuple):
    """A feature's cells, for each row of the pool."""

    values: np.ndarray  # numbers, or the names of levels
    lines: np.ndarray  # the level or range, from 0; -1 for a row that is in none
    n_values: int
    number: Number | None


def effects(
    planner: Planner, evidence: Evidence, columns: Iterable[Hashable] | None = None
) -> list[Effect]:
    """The effect of each of these feature columns on each outcome that ``importance`` explains.

    By default the columns are the few that matter most to any outcome, the foremost first. A
    prediction is the mean over rows of the pool, all given that value. Columns that are tied to it,
    such as a ligand's price or the other parts of a mixture, change with it as they do in the pool.

    Raises:
        ValueError: If a column is no feature, there is no model yet, or no outcome has varied.
    """
    pool = planner.pool
    asked = [columns] if isinstance(columns, str) else columns
    names = None if asked is None else [_feature(name, pool) for name in asked]
    swaps = Swaps(planner, evidence)
    names = main_columns(swaps, shares_of(swaps)) if names is None else names
    return effects_by(swaps, evidence, names)


def effects_by(swaps: Swaps, evidence: Evidence, names: list[Hashable]) -> list[Effect]:
    """``effects`` of these features, for a model that is at hand."""
    pool, parts = swaps.pool, _parts_of_mixture(swaps)
    found = []
    for name in dict.fromkeys(names):
        at = pool.features.index(name)
        moved = {at, *parts} if at in parts else {at}
        tied = [i for family in swaps.families if moved.intersection(family) for i in family]
        found += _effects_of(swaps, evidence, name, tied)
    return found


def _feature(name: Hashable, pool: CandidatePool) -> Hashable:
    for other, why in pool.left_out.items():
        if name not in pool.features and name_key(other) == name_key(name):
            raise ValueError(f"The column {other!r} is no feature: it is left out ({why}).")
    if name in pool.table.columns and name not in pool.features:
        raise ValueError(f"The column {name!r} is no feature, so the model knows no effect of it.")
    return find_column(name, pool.features)


def main_columns(swaps: Swaps, importance: pd.DataFrame) -> list[Hashable]:
    """One column for each of the families that matter most: its foremost."""
    shares = importance.to_numpy()
    totals = np.array([shares[family].sum(0).max() for family in swaps.families])
    order = np.argsort(-totals, kind="stable")[:_MAIN]
    main = [swaps.families[i] for i in order if totals[i] >= _LEAST_SHARE or i == order[0]]
    return [swaps.pool.features[family[shares[family].max(1).argmax()]] for family in main]


def _parts_of_mixture(swaps: Swaps) -> list[int]:
    """The features that have the same sum in every row."""
    pool = swaps.pool
    cells = pool.cells(pool.table.iloc[swaps.sample])
    amounts: dict[Hashable, np.ndarray] = {
        name: encoder.read(cells[name])
        for name in pool.features
        if isinstance(encoder := pool.encoder(name), Number)
    }
    amounts = {name: values for name, values in amounts.items() if not (values < 0).any()}
    return [pool.features.index(name) for name in mixture(amounts)]


def _effects_of(swaps: Swaps, evidence: Evidence, name: Hashable, tied: Columns) -> list[Effect]:
    column, goal = _read(swaps, name), swaps.planner.goal
    number, rows = column.number, evidence.rows.numpy(force=True)
    rows, Y = rows[rows >= 0], evidence.Y.numpy(force=True)[rows >= 0]
    lines = np.unique(column.lines[column.lines >= 0])
    is_long = number is None and len(lines) > _LEVELS
    if is_long:
        lines = _extreme_lines(swaps, column, tied, lines, column.lines[rows])
    count = int(np.clip(swaps.affordable // len(lines), _FEWEST_ROWS, _MOST_ROWS))
    donors = _donors(swaps, column, lines, count)
    means = _means(swaps, donors, tied)
    values = column.values[donors[:, 0]]
    if number is not None:
        # Their mean, in a way that leaves equal values exactly as they are.
        values = values + (column.values[donors] - values[:, None]).mean(1)
    found = []
    for output, predicted in zip(swaps.outputs, means.T, strict=True):
        order = np.arange(len(lines)) if number else np.argsort(-predicted, kind="stable")
        if is_long:
            order = np.r_[order[:_AT_EACH_END], order[-_AT_EACH_END:]]
        has = ~np.isnan(Y[:, output]) & np.isin(column.lines[rows], lines[order])
        n = (column.lines[rows[has]] == lines[:, None]).sum(1)
        table = pd.DataFrame({"value": values, "predicted": predicted, "n": n})
        effect = Effect(
            name,
            outcome := goal.outcomes[output],
            table.iloc[order].reset_index(drop=True),
            pd.DataFrame({"value": column.values[rows[has]], "measured": Y[has, output]}),
            column.n_values,
            is_number=number is not None,
            is_log=number is not None and number.log is not None,
            unit="" if number is None else number.unit,
            is_chance=outcome in goal.yes_no or not goal.quantities,
            grades=goal.levels.get(outcome, ()),
        )
        found.append(effect)
    return found


def _read(swaps: Swaps, name: Hashable) -> _Column:
    pool = swaps.pool
    cells, encoder = pool.cells(pool.table)[name], pool.encoder(name)
    lines, kept = np.full(len(cells), -1), swaps.usable
    if not isinstance(encoder, Number):
        codes, words = as_words(cells)
        slips = encoder.slips if isinstance(encoder, Category) else {}
        values = np.array([slips.get(word, word) for word in words], dtype=object)[codes]
        lines[kept], levels = pd.factorize(values[kept])
        return _Column(values, lines, len(levels), None)
    values = encoder.read(cells)
    kept = kept[~np.isnan(values[kept])]
    distinct, lines[kept] = np.unique(values[kept], return_inverse=True)
    if len(distinct) > _RANGES:
        scaled = encoder.encode(cells)[kept, 0]
        ranges = (_RANGES * (scaled - scaled.min()) / np.ptp(scaled)).clip(max=_RANGES - 1)
        # On a log scale, 0 stands apart.
        lines[kept] = np.where((values[kept] == 0) & bool(encoder.log), 0, 1 + ranges)
    return _Column(values, lines, len(distinct), encoder)


def _extreme_lines(
    swaps: Swaps, column: _Column, tied: Columns, lines: np.ndarray, measured: np.ndarray
) -> np.ndarray:
    """The levels that a few rows show to be near the highest or the lowest, for some outcome."""
    count = 1 if len(tied) == len(swaps.pool.features) else _SCREENING_ROWS
    others = swaps.random().permutation(lines)[: max(_SCREENED, swaps.affordable // count)]
    lines = np.union1d(others, measured[measured >= 0])
    order = _means(swaps, _donors(swaps, column, lines, count), tied).argsort(0, kind="stable")
    return lines[np.union1d(order[: 2 * _AT_EACH_END], order[-2 * _AT_EACH_END :])]


def _donors(swaps: Swaps, column: _Column, lines: np.ndarray, count: int) -> np.ndarray:
    """For each level or range, the positions of ``count`` rows that have it."""
    order = swaps.random().permutation(len(column.lines))
    order = order[column.lines[order].argsort(kind="stable")]
    starts, stops = (column.lines[order].searchsorted(lines + end)[:, None] for end in (0, 1))
    return order[starts + np.arange(count) % (stops - starts)]


def _means(swaps: Swaps, donors: np.ndarray, tied: Columns) -> np.ndarray:
    """For each line of donors, the ``m`` mean predictions of the same rows with their cells."""
    rows = np.tile(np.resize(swaps.sample, donors.shape[1]), len(donors))
    return swaps.predict(rows, donors.ravel(), [tied]).reshape(*donors.shape, -1).mean(1)
