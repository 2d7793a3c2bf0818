"""The options that several commands share."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from ..methods import HIT_METHODS, METHODS
from ..models.table import MODELS
from ..support.choices import Aim


def _listed(table: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} ({line.help})" if line.help else name for name, line in table.items())


_METHODS = (
    f"{_listed(METHODS)}, or with --budget a schedule such as 'hpi>pnd'. "
    f"For hits: {_listed(HIT_METHODS)}."
)
_MODELS = f"{_listed(MODELS)}." + "".join(
    f" Not for {aim}: {', '.join(names)}."
    for aim in Aim
    if (names := [name for name, line in MODELS.items() if aim not in line.serves])
)

Table = Annotated[
    Path,
    Argument(
        exists=True, dir_okay=False, metavar="TABLE", help="The table: one row for each candidate."
    ),
]
Maximise = Annotated[
    list[str] | None, Option("--max", metavar="COL", help="An outcome to maximise. Repeatable.")
]
Minimise = Annotated[
    list[str] | None, Option("--min", metavar="COL", help="An outcome to minimise. Repeatable.")
]
Targets = Annotated[
    list[str] | None,
    Option("--target", metavar="COL=VALUE", help="An outcome to bring near a value. Repeatable."),
]
Constraints = Annotated[
    list[str] | None,
    Option(
        "--constraint",
        metavar="'COL <= X'",
        help="A limit on a column, or a yes/no column. Repeatable.",
    ),
]
Known = Annotated[
    list[str] | None,
    Option(
        metavar="COL", help="An outcome that some rows have beforehand, as a price. Repeatable."
    ),
]
Bounds = Annotated[
    list[str] | None,
    Option(metavar="COL=LOW,HIGH", help="What an outcome can be. An end may be empty. Repeatable."),
]
Noise = Annotated[
    list[str] | None,
    Option(metavar="COL=SD", help="The standard deviation of one measurement. Repeatable."),
]
Levels = Annotated[
    list[str] | None,
    Option(metavar="COL=A,B,C", help="The grades of an outcome, lowest first. Repeatable."),
]
Hit = Annotated[
    list[str] | None,
    Option(
        "--hit",
        metavar="'COL <= X'",
        help="Find the most rows that meet this, or give a column of yes/no labels. Repeatable.",
    ),
]
Budget = Annotated[
    int | None, Option(min=1, help="How many rows to measure in all, those done so far included.")
]
Funds = Annotated[
    float | None,
    Option(
        "--budget",
        metavar="AMOUNT",
        help="How many rows to measure in all, or with --cost how much to spend. It includes what "
        "is done.",
    ),
]
Cost = Annotated[
    str | None, Option(metavar="COL", help="What each row costs. Find the most for the money.")
]
Diverse = Annotated[
    str | None,
    Option(metavar="COL", help="Spread finds over the groups in this column, or give 'scaffold'."),
]
Same = Annotated[
    list[str] | None,
    Option(metavar="COL", help="The rows share their value of this column. Repeatable."),
]
Where = Annotated[
    list[str] | None,
    Option(metavar="'COL != X'", help="A condition on the rows of this batch alone. Repeatable."),
]
Features = Annotated[
    list[str] | None,
    Option("--feature", metavar="COL", help="Use just these columns as features. Repeatable."),
]
Ignore = Annotated[
    list[str] | None, Option("--ignore", metavar="COL", help="Leave this column out. Repeatable.")
]
Categories = Annotated[
    list[str] | None,
    Option("--category", metavar="COL", help="Read this column as labels. Repeatable."),
]
_KINDS = "number, log, linear, category, molecule, formula, sequence or mutations"
Kinds = Annotated[
    list[str] | None,
    Option("--kind", metavar="COL=KIND", help=f"Read this column as {_KINDS}. Repeatable."),
]
ZeroIfBlank = Annotated[
    list[str] | None,
    Option("--zero-if-blank", metavar="COL", help="A blank in this column means 0. Repeatable."),
]
Estimates = Annotated[
    list[str] | None,
    Option("--estimate", metavar="COL=OTHER", help="A cheap estimate of an outcome. Repeatable."),
]
Earlier = Annotated[
    list[Path] | None,
    Option(exists=True, dir_okay=False, help="The table of a related campaign. Repeatable."),
]
Results = Annotated[
    Path | None,
    Option(dir_okay=False, help="A file of the measurements. TABLE is then a read-only library."),
]
Identifier = Annotated[
    str | None, Option("--id", metavar="COL", help="The column that names each row.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook to read.")]
Decimal = Annotated[
    Literal["point", "comma"] | None,
    Option(help="The decimal mark, if the numbers do not show it."),
]
Encoding = Annotated[str, Option(metavar="NAME", help="That of a text file, such as cp1252.")]
Count = Annotated[int, Option("-n", min=1, metavar="N", help="How many rows to suggest.")]
Remeasure = Annotated[
    int, Option(min=0, metavar="K", help="Spend K of the N rows on measuring doubtful ones again.")
]
Output = Annotated[
    Path | None,
    Option(
        "--output", "-o", dir_okay=False, help="Write the rows to a CSV, Excel or Parquet file."
    ),
]
Method = Annotated[str, Option(metavar="NAME", help=_METHODS)]
Model = Annotated[str, Option(metavar="NAME", help=_MODELS)]
Device = Annotated[str, Option(metavar="NAME", help="Where to score the rows: cpu or cuda.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")
]
Seed = Annotated[int, Option(min=0, help="Fixes every random choice.")]


def assigned(
    texts: list[str] | None, option: str, form: str, read: Callable[[str], Any] = str.strip
) -> dict[str, Any]:
    """Options such as ``dose=log``, as a value for each column."""
    values: dict[str, Any] = {}
    for text in texts or []:
        name, _, written = (part.strip() for part in text.rpartition("="))
        try:
            value = read(written)
        except ValueError:
            name = ""
        if not name:
            raise BadParameter(f"expected COL={form}, got {text!r}", param_hint=option)
        if name in values and values[name] != value:
            raise BadParameter(f"{name!r} is given two different values", param_hint=option)
        values[name] = value
    return values


def ends(text: str) -> tuple[float | None, ...]:
    """``0,100`` or ``0:100`` or ``0..100``, with None for an end that is left empty."""
    low, high = re.split(r",|:|\.\.", text)
    return tuple(float(end) if end.strip() else None for end in (low, high))


def grades(text: str) -> list[str]:
    return [grade.strip() for grade in text.split(",")]


def objectives_from(
    maximise: list[str] | None, minimise: list[str] | None, targets: list[str] | None
) -> dict[str, str | float]:
    """The objectives that the options name, as ``Campaign`` takes them."""
    stated: list[tuple[str, str | float]] = [(name, "max") for name in maximise or []]
    stated += [(name, "min") for name in minimise or []]
    stated += assigned(targets, "--target", "VALUE", float).items()
    objectives = dict(stated)
    for name, way in stated:
        if objectives[name] != way:
            raise BadParameter(f"{name!r} is given two different objectives")
    return objectives
