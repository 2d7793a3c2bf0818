"""Rows as the page shows them: in tables, with their structures, and by a name."""

from itertools import chain, repeat
from typing import NamedTuple

import pandas as pd

from ..campaign import Campaign
from ..features.kinds import KINDS
from ..features.kinds.numbers import Number
from ..findings import Standings
from ..tables.forecast import Forecast, described, listing
from ..tables.reading.cells import as_text
from .structures import structures

# A structure takes some kilobytes, so a table draws about this many, in its first rows.
_MOST_STRUCTURES = 100
LONGEST_NAME = 100


class Cell(NamedTuple):
    text: str
    is_molecule: bool = False
    image: str = ""


class Table(NamedTuple):
    header: list[str]
    lines: list[list[Cell]]
    more: int  # how many rows are left out
    is_of_molecules: bool  # each row is one molecule, so that they can stand side by side


def forecast_table(campaign: Campaign, forecast: Forecast) -> Table:
    """Rows that are not measured yet, with what is predicted of them."""
    return _table(campaign, forecast.rows, forecast.cells("\n"))


def measured_table(
    campaign: Campaign, standings: Standings, figures: pd.DataFrame | None = None
) -> Table:
    """Measured candidates. ``figures`` are their ``cells``, with any further columns."""
    outcomes = campaign.goal.outcomes
    figures = standings.cells(outcomes) if figures is None else figures
    if standings.p_front is not None:
        chance = "chance truly a hit" if campaign.goal.seeks_hits else "chance truly on the front"
        own = figures.columns[len(outcomes) :]
        figures = figures.rename(columns={own[0]: "times measured", own[1]: chance})
    return _table(campaign, standings.rows, figures)


def molecule_cells(column: pd.Series, n_drawn: int = _MOST_STRUCTURES) -> list[Cell]:
    """SMILES strings, the first of them with their structures."""
    texts = as_text(column).tolist()
    images = chain(structures(texts[:n_drawn]), repeat(""))
    return [Cell(text, True, image) for text, image in zip(texts, images, strict=False)]


def names_of(campaign: Campaign, rows: pd.DataFrame) -> list[str]:
    """Each row's index label with its description."""
    pairs = zip(rows.index, descriptions(campaign, rows), strict=True)
    return [f"{label}, {_cut(words)}" for label, words in pairs]


def descriptions(campaign: Campaign, rows: pd.DataFrame) -> list[str]:
    """Each row's identifier, or else its first features, as in ``KOAc, DMAc, temp 120``."""
    pool = campaign.pool
    names = [name for name in pool.describing if name not in campaign.goal.outcomes]
    cells = described(rows, names or pool.describing)
    if cells.columns[0] in pool.left_out:
        name, labels = cells.columns[0], cells.iloc[:, 0]
        return labels.mask(labels.str.fullmatch(r"[\d.]+"), f"{name} " + labels).tolist()
    starts = [f"{name} " * issubclass(KINDS[pool.kinds[name]], Number) for name in cells]
    return [
        ", ".join(start + cell for start, cell in zip(starts, line, strict=True) if cell)
        for line in cells.itertuples(index=False)
    ]


def _cut(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"


def _table(campaign: Campaign, rows: pd.DataFrame, figures: pd.DataFrame) -> Table:
    pool = campaign.pool
    molecules = [name for name, kind in pool.kinds.items() if kind == "molecule"]
    # Among many descriptors a molecule may not describe the row, but it is always worth seeing.
    shown = described(rows.iloc[:0], pool.describing).columns
    unlisted = pd.DataFrame({n: as_text(rows[n]) for n in molecules if n not in shown}, rows.index)
    cells = listing(rows, pool.describing, unlisted.iloc[: len(figures)].join(figures))
    n_drawn = _MOST_STRUCTURES // max(len(molecules), 1)
    columns = [
        molecule_cells(column, n_drawn) if name in molecules else [Cell(str(x)) for x in column]
        for name, column in cells.items()
    ]
    lines = [list(line) for line in zip(*columns, strict=True)]
    return Table(list(map(str, cells.columns)), lines, len(rows) - len(lines), len(molecules) == 1)
