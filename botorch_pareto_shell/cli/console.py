"""What the commands print: tables on standard output, and everything else on standard error."""

import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd


def note(message: object) -> None:
    typer.echo(message, err=True)


def reporting(command: Callable[..., None]) -> Callable[..., None]:
    """Have a command's warnings and errors come out as one plain message each."""

    @wraps(command)
    def run(**options: Any) -> None:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Note: {message}")
            try:
                command(**options)
            except BrokenPipeError:
                raise
            except (ValueError, OSError, ModuleNotFoundError) as error:
                note(f"Error: {error}")
                raise typer.Exit(1) from None

    return run


def is_terminal() -> bool:
    return sys.stdout.isatty()


def show(frame: "pd.DataFrame") -> None:
    """Print a table for people to read. Cells are text, never Rich's markup."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name in frame.columns:
        table.add_column(Text(str(name)), overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(short(cell)) for cell in row))
    Console().print(table)


def short(cell: object) -> str:
    """A number to three digits or to the unit, and anything else as it is."""
    if not isinstance(cell, float):
        return str(cell)
    return "" if cell != cell else f"{cell:.0f}" if 100 <= abs(cell) < 1e7 else f"{cell:.3g}"
