"""When each row was measured: finding the column of rounds or dates, and putting it in order."""

import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..campaign import Campaign
from ..features.selection import ROUND
from ..support.errors import listed
from ..tables.forecast import in_full
from ..tables.reading.cells import as_text, find_column, plain_numbers, split_numbers
from ..tables.reading.names import may_name_round, names_date, names_round
from ..tables.reading.vocabulary import PLACEHOLDERS
from .dates import as_day, date_orders

_NUMBERED = r"([\W_]*(no|nr|num|number|id|index))?\W*"
_ROUND = re.compile(rf"(.*[\W_])?(round|iteration|iter){_NUMBERED}")
# These also name settings, so they count only for a column that tells of a run.
_STEPS = "round|iteration|iter|batch|plate|cycle|generation|wave|week|day"
_STEP, _STEP_CELL = re.compile(rf"({_STEPS}){_NUMBERED}"), re.compile(rf"({_STEPS})\W*\d+")
_STEP_WORD = re.compile(rf"^({_STEPS}|rd|r)?[\W_]*(?=\d)")
_START = re.compile(r"init(ial)?|start|seed|prior|baseline|lit(erature)?")


class Timeline(NamedTuple):
    """The rounds in which the measured rows were made."""

    column: Hashable
    labels: list[str]  # the rounds as the table writes them, in order
    step: np.ndarray  # for each measured row the position of its round, or -1 if it has none


class UnorderedError(ValueError):
    """A column's rounds or dates have no order that is certain."""


def timeline(campaign: Campaign, column: Hashable | None = None) -> Timeline | None:
    """By this column, or else by the likeliest one that shows two rounds or more.

    An ``UnorderedError`` says why the column, or else the likeliest of them all, does not serve.
    """
    measured = campaign.measured
    if column is not None:
        return in_order(measured[find_column(column, measured.columns)])
    refusals = []
    for name in _likely_columns(campaign, measured):
        try:
            if len((found := in_order(measured[name])).labels) > 1:
                return found
        except UnorderedError as error:
            refusals.append(error)
    if refusals:
        raise refusals[0]
    return None


def in_order(column: pd.Series) -> Timeline:
    """The timeline of one column of the measured rows. Dates are taken by the day."""
    codes, written = pd.factorize(_filled(column))
    cells, days = written.tolist(), [as_day(cell) for cell in written]
    if not cells:
        return Timeline(column.name, [], codes)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        ranks = column.cat.codes.groupby(codes).first().loc[0:].to_numpy()
    elif orders := date_orders(days):
        if len(orders) > 1:
            raise UnorderedError(
                f"The order of the dates in {column.name!r} depends on whether the day or the "
                f"month comes first: {listed(dict.fromkeys(days), 4)}. Write them as 2025-03-14."
            )
        cells, ranks = days, np.array(orders[0])
    elif not names_date(column.name) and (keys := _round_keys(cells)):
        places = {key: place for place, key in enumerate(sorted(set(keys)))}
        ranks = np.array([places[key] for key in keys])
    else:
        raise UnorderedError(
            f"Expected numbered rounds or dates with their year in {column.name!r}, such as 2, R2 "
            f"or 2025-03-14, got {listed(cells, 6)}."
        )
    _, first, step = np.unique(ranks, return_index=True, return_inverse=True)
    return Timeline(column.name, [cells[i] for i in first], np.append(step, -1)[codes])


def _likely_columns(campaign: Campaign, measured: pd.DataFrame) -> list[Hashable]:
    """Those named as rounds, then plates and the like, then dates."""
    table, is_open = campaign.pool.table, campaign.evidence.free.numpy(force=True)
    others = [name for name in measured if name not in campaign.goal.outcomes]
    rounds = [name for name in others if _names_round(name, campaign)]
    steps, dates = [], []
    for name in campaign.records:
        # What the open rows have too, such as a date of expiry, is not when they were measured.
        waiting = as_text(table[name][is_open]) if name in table else pd.Series([], dtype=str)
        is_planned = campaign.pool.left_out.get(name) == ROUND and _follow(waiting, measured[name])
        if 2 * waiting.str.contains("[1-9]").sum() > len(waiting) and not is_planned:
            continue
        cells = _filled(measured[name]).dropna().unique().tolist()
        is_named = may_name_round(name) or _STEP.fullmatch(str(name).strip().lower())
        if is_named or all(_STEP_CELL.fullmatch(cell.lower()) for cell in cells):
            steps.append(name)
        elif names_date(name) or _are_dates(measured[name], cells):
            dates.append(name)
    return [*rounds, *steps, *dates]


def _names_round(name: Hashable, campaign: Campaign) -> bool:
    """``max_iter`` and the like are settings, if the model takes them for such."""
    is_alike = _ROUND.fullmatch(str(name).strip().lower()) and name not in campaign.pool.features
    return names_round(name) or bool(is_alike)


def _follow(waiting: pd.Series, done: pd.Series) -> bool:
    """Whether no open row is planned for a number before the last that was measured."""
    planned, last = split_numbers(waiting)[0], np.nan_to_num(split_numbers(done)[0]).max(initial=0)
    return not ((planned > 0) & (planned < last)).any()


def _are_dates(column: pd.Series, cells: list[str]) -> bool:
    """Numbers are dates only under that name: a peak's area may look like a day's number."""
    return plain_numbers(column) is None and bool(date_orders([as_day(cell) for cell in cells]))


def _filled(column: pd.Series) -> pd.Series:
    """The cells as text, and NaN for those that say nothing."""
    is_plain = pd.api.types.is_float_dtype(column) and (column.dropna() % 1 == 0).all()
    cells = as_text(column.astype("Int64") if is_plain else in_full(column.to_frame()).iloc[:, 0])
    return cells.mask(cells.str.lower().isin(PLACEHOLDERS))


def _round_keys(cells: list[str]) -> list[tuple] | None:
    """Keys that put ``initial``, ``R2``, ``round 2b`` and ``10`` in order, or ``A`` and ``B``."""
    if (numbers := plain_numbers(pd.Series(cells))) is not None:
        return [(number,) for number in numbers.tolist()]
    labels = ["" if _START.fullmatch(cell.lower()) else cell.lower() for cell in cells]
    if all(_STEP_WORD.match(label) for label in labels if label):
        labels = [_STEP_WORD.sub("", label) for label in labels]
    # Splitting at the numbers leaves text in the even places and numbers in the odd ones.
    parts = [re.split(r"(\d+)", label) for label in labels]
    stems = {each[0].strip(" -_#") for each in parts if each != [""]}
    has_words = len(stems) > 1 and max(map(len, stems)) > 1
    # Numbers such as 28/12 or 5 Jan are dates without a year, and 2024-02-30 is a slip.
    has_days = any(re.match(r"\d+(/\d|[-.]\d+[-.]|\W+[a-z]{3})", cell.lower()) for cell in cells)
    if has_words or has_days:
        return None
    return [
        tuple(int(part) if i % 2 else part.strip(" -_#") for i, part in enumerate(each))
        for each in parts
    ]
