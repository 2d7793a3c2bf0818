"""Repeat the figures in the docs. ``python -m benchmarks PART --help`` describes a part."""

import argparse
import inspect
import warnings
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import get_args

from . import (
    ax_space,
    calibration,
    discovery,
    explanations,
    hits,
    measurements,
    planning,
    same,
    side_data,
    spaces,
    speed,
    studies,
)
from .harness import Run

#: A part is a function of a ``Run``. Its other parameters become its arguments and options.
PARTS: list[Callable[..., None]] = [
    discovery.discovery,
    calibration.calibration,
    explanations.explanations,
    discovery.forest,
    discovery.arylation,
    discovery.demo,
    discovery.ax,
    ax_space.ax_space,
    spaces.continuous,
    studies.studies,
    studies.report,
    hits.hits,
    hits.approximations,
    measurements.measurements,
    side_data.side_data,
    planning.plates,
    planning.money,
    planning.scaffolds,
    speed.speed,
    speed.peers,
    same.same,
]


def parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--data", type=Path, default=Run.data, help="the folder of real tables")
    shared.add_argument("--results", type=Path, default=Run.results, help="where runs are kept")
    shared.add_argument("--seeds", type=int, help="in place of the part's own number")
    shared.add_argument("--jobs", type=int, default=Run.jobs, help="repeats of a study at once")
    shared.add_argument("--quick", action="store_true", help="a tiny size, to see that it runs")
    top = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    commands = top.add_subparsers(metavar="PART", required=True)
    for part in PARTS:
        text = inspect.getdoc(part)
        command = commands.add_parser(
            part.__name__,
            parents=[shared],
            help=text.splitlines()[0].replace("%", "%%"),
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.set_defaults(part=part)
        for parameter in list(inspect.signature(part).parameters.values())[1:]:
            command.add_argument(_flag(parameter), **_reading(parameter))
    return top


def _flag(parameter: inspect.Parameter) -> str:
    return ("--" if parameter.kind is parameter.KEYWORD_ONLY else "") + parameter.name


def _reading(parameter: inspect.Parameter) -> dict[str, object]:
    """How to read a parameter that is annotated ``T``, ``T | None`` or ``tuple[T, ...]``."""
    kind, *_ = get_args(parameter.annotation) or [parameter.annotation]
    if parameter.default is parameter.empty:
        return {"type": kind}
    nargs = "*" if isinstance(parameter.default, tuple) else None
    return {"type": kind, "nargs": nargs, "default": parameter.default, "help": "%(default)s"}


def main(words: list[str] | None = None) -> None:
    options = vars(parser().parse_args(words))
    run = Run(**{field.name: options.pop(field.name) for field in fields(Run)})
    with warnings.catch_warnings(action="ignore"):
        options.pop("part")(run, **options)


if __name__ == "__main__":
    main()
