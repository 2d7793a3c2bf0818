"""What the commands print: tables on standard output, and everything else on standard error."""

import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any

import typer

from ..support.progress import listener
from ..tables.wording import short

if TYPE_CHECKING:
    import pandas as pd

# A cell or a column name could otherwise move the cursor, or recolour the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SECONDS_BETWEEN_LINES = 5
# In a table that is too wide, a longer word (such as a SMILES) or heading may run over lines.
_LONGEST_WORD, _LONGEST_HEAD = 14, 32


def printable(cell: object) -> str:
    return _CONTROL.sub("?", short(cell))


def note(message: object) -> None:
    print(printable(message), file=sys.stderr)


def reporting(command: Callable[..., None]) -> Callable[..., None]:
    """Have a command's warnings and errors come out as one plain message each."""

    @wraps(command)
    def run(**options: Any) -> None:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            try:
                command(**options)
            except (BrokenPipeError, typer.BadParameter):
                raise
            except Exception as error:
                note(f"Error: {_explained(error)}")
                raise typer.Exit(1) from None

    return run


@contextmanager
def working() -> Iterator[None]:
    """Show progress: a live line on a terminal, and in a log a line every few seconds."""
    with ExitStack() as stack:
        listen = stack.enter_context(_live_line()) if sys.stderr.isatty() else _log_lines()
        stack.callback(listener.reset, listener.set(listen))
        yield


def is_terminal() -> bool:
    return sys.stdout.isatty()


def fits(frame: "pd.DataFrame", *, wrapped: bool = False) -> bool:
    """Whether ``show`` can print the table with its cells whole, or else ``wrapped``."""
    return sum(_widths(frame)[0 if wrapped else 1]) <= _room(frame)


def show(frame: "pd.DataFrame") -> None:
    """Print a table for people to read. Cells are text, never Rich's markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    least, widths = _widths(frame)
    # The widest columns give way first.
    for _ in range(sum(widths) - _room(frame)):
        if spare := [k for k, width in enumerate(widths) if width > least[k]]:
            widths[max(spare, key=widths.__getitem__)] -= 1
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name, width in zip(frame.columns, widths, strict=True):
        table.add_column(Text(printable(name)), overflow="fold", max_width=width)
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console().print(table)


def _widths(frame: "pd.DataFrame") -> tuple[list[int], list[int]]:
    """The least width of each column, at which only very long words break, and its full one."""
    from rich.cells import cell_len

    least, full = [], []
    for name, column in frame.items():
        heading, text = printable(name), "\n".join(map(printable, column))
        words = [min(cell_len(word), _LONGEST_WORD) for word in text.split()]
        least.append(max([1, *words, *(min(cell_len(w), _LONGEST_HEAD) for w in heading.split())]))
        full.append(max(map(cell_len, f"{heading}\n{text}".split("\n"))))
    return least, full


def _room(frame: "pd.DataFrame") -> int:
    from rich.console import Console

    return Console().width - 2 * frame.shape[1]


def _explained(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory for this table. Use fewer rows or features."
    if isinstance(error, ValueError | OSError | ModuleNotFoundError):
        return str(error)
    return f"{type(error).__name__}: {error}. This is a fault in pareto-shell."


@contextmanager
def _live_line() -> Iterator[Callable[[str, int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        line = progress.add_task("Starting", total=None)
        yield lambda *state: progress.update(line, description=_described(*state))


def _log_lines() -> Callable[[str, int, int], None]:
    last = time.monotonic()

    def listen(task: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            note(f"{_described(task, done, total)}...")

    return listen


def _described(task: str, done: int, total: int) -> str:
    return printable(f"{task}: {done:,} of {total:,}" if total > 1 else task)
