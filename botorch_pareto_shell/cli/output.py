"""Rows to a file, to a pipe as CSV, or to a terminal as the columns that fit it."""

from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from typer import echo

from ..tables.wording import MOST_ROWS, short
from .console import fits, is_terminal, note, show

if TYPE_CHECKING:
    import pandas as pd

    from ..tables.forecast import Forecast


def check_outputs(*paths: Path | None) -> None:
    from ..files.sheet import check_table_path

    for path in filter(None, paths):
        check_table_path(path)


def display(
    rows: "pd.DataFrame",
    output: Path | None,
    figures: Sequence["pd.DataFrame"],
    names: Sequence[Hashable],
) -> None:
    """Print the rows: for a pipe all their columns, unless they went to a file.

    A terminal gets each row's number, the columns ``names``, and the first of ``figures`` that
    fits beside them. If none does, cells are wrapped, and failing that the columns run on in
    further tables.
    """
    from ..tables.forecast import listing

    if not is_terminal():
        _pipe(rows, output)
    elif len(rows):
        whole = [listing(rows, names, part) for part in figures]
        fitting = [table for table in whole if fits(table)]
        fitting += [whole[-1]] if fits(whole[-1], wrapped=True) else []
        for table in fitting[:1] or _pieces(whole[-1], figures[-1].shape[1]):
            show(table)
        if len(rows) > MOST_ROWS:
            note(f"These are the first {MOST_ROWS} of {len(rows):,} rows. -o writes them all.")


def display_table(table: "pd.DataFrame", output: Path | None, cells: "pd.DataFrame") -> None:
    """As ``display``, for a table whose lines are no candidates. A terminal gets its ``cells``."""
    if not is_terminal():
        _pipe(table, output)
        return
    for piece in [cells] if fits(cells, wrapped=True) else _pieces(cells, 0):
        show(piece)


def display_forecast(forecast: "Forecast", output: Path | None, names: Sequence[Hashable]) -> None:
    """``display`` what ``Campaign.plan`` or ``forecast`` gives, with a cell on one line or two."""
    figures = [forecast.cells(gap, suffix="") for gap in " \n"]
    if forecast.reasons is None and forecast.score is not None:
        scores = list(map(short, forecast.score[:MOST_ROWS].tolist()))
        figures = [part.assign(acq_value=scores) for part in figures]
    display(forecast.table, output, figures, names)
    if is_terminal() and forecast.median[forecast.goal.measured].notna().any(axis=None):
        note("Outcomes are predicted, with their 90% intervals in brackets.")


def _pipe(table: "pd.DataFrame", output: Path | None) -> None:
    if not output:
        echo(table.to_csv(index=False, lineterminator="\n").encode(), nl=False)


def _pieces(table: "pd.DataFrame", n_figures: int) -> Iterator["pd.DataFrame"]:
    """Tables that fit, each with the first column. The figures start one of their own."""
    columns = [0]
    for position in range(1, table.shape[1]):
        is_first_figure = position == table.shape[1] - n_figures
        if len(columns) > 1 and (is_first_figure or not fits(table.iloc[:, [*columns, position]])):
            yield table.iloc[:, columns]
            columns = [0]
        columns.append(position)
    yield table.iloc[:, columns]
