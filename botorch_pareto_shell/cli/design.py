"""``pareto-shell design``."""

import re
import warnings
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from ..support.limits import DESIGN_ROWS
from ..tables.wording import MOST_ROWS, counted
from . import options
from .console import is_terminal, note, show, working
from .output import check_outputs, display

if TYPE_CHECKING:
    import pandas as pd

_LEVELS = "A sheet with a column of levels for each factor."
_FACTOR = (
    "A factor's levels, or a range: 'temp=20 to 100 step 10', 'x=0 to 1 in 5 levels' or "
    "'dose=0.01 to 10 in 4 log levels'. Repeatable."
)
_MIXTURE = (
    "Factors that sum to a total. After 'step 10', parts without levels run from 0 to it. "
    "Repeatable."
)
_FORBID = "Leave out the rows that meet this, such as 'base == KOH and temp > 100'. Repeatable."
# The start of a name such as 1,4-dioxane or N,N'-dimethylurea.
_LOCANTS = re.compile(r"(\d+|N)'?,(\d+|N)'?-[^\W\d]")


def design(
    levels: Annotated[
        Path | None, Argument(exists=True, dir_okay=False, metavar="[LEVELS]", help=_LEVELS)
    ] = None,
    factor: Annotated[list[str] | None, Option(metavar="COL=A,B,C", help=_FACTOR)] = None,
    mixture: Annotated[list[str] | None, Option(metavar="'A + B = 100'", help=_MIXTURE)] = None,
    forbid: Annotated[list[str] | None, Option(metavar="CONDITION", help=_FORBID)] = None,
    outcome: Annotated[
        list[str] | None, Option(metavar="COL", help="Add an empty column for results. Repeatable.")
    ] = None,
    identifier: Annotated[
        str | None, Option("--id", metavar="COL", help="Add a column that names each row.")
    ] = None,
    max_rows: Annotated[
        int, Option(min=1, metavar="N", help="Past this many rows, take an even sample.")
    ] = DESIGN_ROWS,
    output: options.Output = None,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = "utf-8",
    seed: options.Seed = 0,
) -> None:
    """Make a table of candidates from the levels of factors, ready for suggest."""
    from ..design.table import design_table
    from ..files.lists import read_lists

    check_outputs(output)
    with working():
        mark = {"point": ".", "comma": ",", None: None}[decimal]
        factors = read_lists(levels, sheet, mark, encoding) if levels else {}
        for name, its in map(_typed, factor or []):
            if name in factors:
                raise BadParameter(f"{name!r} is given levels twice", param_hint="--factor")
            factors[name] = its
        table = design_table(
            factors,
            mixtures=mixture,
            forbid=forbid,
            outcomes=outcome,
            identifier=identifier,
            max_rows=max_rows,
            seed=seed,
        )
        if output:
            _write(table, output)
    if not is_terminal():
        display(table, output, [], [])
    elif not output:
        show(table.head(MOST_ROWS).map(str, na_action="ignore"))
        note(f"At most {MOST_ROWS} rows are shown. -o writes them all.")
    settings = table.drop(columns=[*(outcome or []), *filter(None, [identifier])])
    sizes = [f"{name} ({counted(cells.nunique(), 'level')})" for name, cells in settings.items()]
    note(f"{counted(len(table), 'row')}{f' in {output}' if output else ''}: {', '.join(sizes)}.")
    for name in settings.select_dtypes("category"):
        note(f"Some levels of {name} are the same number. Give suggest --category {name!r}.")


def _typed(text: str) -> tuple[str, list[str]]:
    """``ligand=A,B``. Quotes keep a comma in a level, or an equals sign in the name."""
    from ..tables.reading.where import split_text, unquoted

    name = split_text(text, "=")[0]
    levels = split_text(text.strip().removeprefix(name).lstrip().removeprefix("="), ",")
    if not (name and all(levels)):
        raise BadParameter(f"expected COL=A,B,C, got {text!r}", param_hint="--factor")
    for first, second in pairwise(levels):
        if _LOCANTS.match(joined := f"{first},{second}") and joined in text:
            raise BadParameter(
                f"if {joined} is part of one level, put that level in quotes. If not, put a "
                "space after the comma",
                param_hint="--factor",
            )
    return unquoted(name), list(map(unquoted, levels))


def _write(table: "pd.DataFrame", path: Path) -> None:
    """A file with anything in it may hold results, so it is never replaced."""
    from ..files.replace import replace_files
    from ..files.sheet import read_table, table_draft

    draft = table_draft(table, path, (), ())
    if not path.exists() or not path.stat().st_size:
        replace_files(draft)
        return
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        replace_files(table_draft(table, copy := Path(folder, path.name), (), ()))
        try:
            is_same = read_table(copy).equals(read_table(path))
        except ValueError:
            is_same = False
    if not is_same:
        raise ValueError(
            f"{path} holds something other than this design, and stays as it is. Delete it, or "
            "give another name."
        )
