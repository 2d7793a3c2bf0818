"""The rounds and dates that come with results, which tell of a run and not of a candidate."""

from collections.abc import Collection, Hashable
from datetime import date

from .reading.cells import tidy
from .reading.names import may_name_round, names_date
from .reading.vocabulary import DATE, PLACEHOLDERS
from .settings import Cells


def when_made(lines: list[Cells], but: Collection[Hashable]) -> list[Cells]:
    """Of each result's cells, the filled ones of the columns of rounds or dates."""
    names = [name for name in (lines[0] if lines else ()) if name not in but]
    names = [name for name in names if _tells_when(name, lines)]
    return [{name: cells[name] for name in names if is_filled(cells[name])} for cells in lines]


def is_filled(cell: object) -> bool:
    return cell is not None and not (isinstance(cell, str) and tidy(cell).lower() in PLACEHOLDERS)


def _tells_when(name: Hashable, lines: list[Cells]) -> bool:
    """A column without any cell passes too, and gives none."""
    if may_name_round(name) or names_date(name):
        return True
    return all(
        isinstance(cell, date) or (isinstance(cell, str) and DATE.fullmatch(tidy(cell).lower()))
        for cell in filter(is_filled, (cells[name] for cells in lines))
    )
