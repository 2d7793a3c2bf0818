"""``design_table``."""

import warnings
from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from ..support import limits
from ..support.choices import check_whole
from ..tables.reading.cells import name_key
from ..tables.reading.where import Condition, as_texts
from .levels import Factors, read_factors
from .mixtures import read_mixture
from .stages import Stage, combine


def design_table(
    factors: Factors | None = None,
    *,
    mixtures: Iterable[str] | str | None = None,
    forbid: Iterable[str] | str | None = None,
    outcomes: Iterable[str] | str | None = None,
    identifier: str | None = None,
    max_rows: int = limits.DESIGN_ROWS,
    seed: int = 0,
) -> pd.DataFrame:
    """A table of candidates: a row for each combination of the factors' levels.

    Args:
        factors: Each factor's levels, as a dictionary or as a table with a column for each. A range
            stands for its numbers, both ends included: ``"20 to 100 step 10"``,
            ``"0 to 1 in 5 levels"`` or ``"0.01 to 10 in 4 log levels"``.
        mixtures: Factors that sum to a total, as ``"A + B + C = 100"``, or to at most that, with
            ``<=``. After ``step 10``, a part without levels runs from 0 to the total.
        forbid: A row that meets any of these is left out, as by ``"base == KOH and temp > 100"``.
        outcomes: The names of empty columns to add for the results.
        identifier: The name of a first column to add, which names each row.
        max_rows: Past this many rows the table is an even sample, and a warning says so.
        seed: Fixes that sample.
    """
    check_whole(1, max_rows=max_rows)
    check_whole(0, seed=seed)
    limits.ROWS._replace(advice="Lower max_rows.").check(max_rows)
    levels, groups = _grouped(read_factors({} if factors is None else factors), as_texts(mixtures))
    empty = as_texts(outcomes)
    _check_names([*levels, *empty], identifier)
    forbidden = [Condition(text, levels) for text in as_texts(forbid)]
    rows, total = combine(groups, forbidden, int(max_rows), int(seed))
    _report_sample(len(rows), total, max_rows)
    order = np.lexsort([rows[name] for name in reversed(levels)])
    table = pd.DataFrame(
        {name: column.array.take(rows[name].to_numpy()[order]) for name, column in levels.items()}
    )
    table[empty] = np.nan
    if identifier is not None:
        # A letter keeps a spreadsheet from dropping the zeros, and the model from using the number.
        width = len(str(len(table)))
        table.insert(0, identifier, [f"R{row:0{width}}" for row in range(1, len(table) + 1)])
    return table


def _grouped(
    levels: dict[Any, pd.Series], mixtures: list[str]
) -> tuple[dict[Any, pd.Series], list[list[Stage]]]:
    """The levels, with those that mixtures add, and the stages of each mixture or free factor."""
    groups, mixed = [], set[Any]()
    for text in mixtures:
        parts, stages = read_mixture(text, levels)
        if shared := [name for name in parts if name in mixed]:
            raise ValueError(f"Expected {shared[0]!r} in one mixture, but it is in two.")
        levels, mixed = {**levels, **parts}, mixed | set(parts)
        groups.append(stages)
    if not levels:
        raise ValueError("Expected at least one factor with its levels, or a mixture with a step.")
    groups += [[Stage.free(name, len(its))] for name, its in levels.items() if name not in mixed]
    return levels, groups


def _check_names(names: list[Hashable], identifier: str | None) -> None:
    names = names if identifier is None else [*names, identifier]
    for position, name in enumerate(names):
        if not name_key(name) or isinstance(name, bool):
            raise ValueError(f"Expected a name for each column, got {name!r}.")
        if name in names[:position]:
            raise ValueError(f"Expected a different name for each column, got {name!r} twice.")


def _report_sample(count: int, total: int | None, most: int) -> None:
    if total == 0:
        raise ValueError("Every combination is forbidden.")
    if total is None and count < most:
        fewer = f", or at most {count:,} rows" if count else ""
        raise ValueError(
            "There are too many combinations to list, and too few are allowed to find by sampling. "
            f"Take fewer levels of the factors that the conditions name{fewer}."
        )
    if total == count:
        return
    if total is None:
        size = "too many combinations to count"
    else:
        size = f"{total:,} combinations" if total < 1e15 else f"{Decimal(total):.2g} combinations"
    warnings.warn(
        f"There are {size}, so the table is an even sample of {count:,}. For more rows, raise "
        "max_rows or --max-rows.",
        stacklevel=3,
    )
