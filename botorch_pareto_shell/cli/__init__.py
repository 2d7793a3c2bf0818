"""The ``pareto-shell`` command. Each subcommand imports the engine only once it runs."""

import typer

from .console import reporting
from .demo import demo
from .simulate import simulate
from .suggest import suggest

app = typer.Typer(
    help="Which rows of a table of candidates to measure next.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (suggest, simulate, demo):
    app.command()(reporting(command))


def main() -> None:
    app(prog_name="pareto-shell")
