"""The ``pareto-shell`` command. Each subcommand imports the engine only once it runs."""

import atexit
import gc

import typer

from .console import reporting
from .demo import demo
from .design import design
from .explain import explain
from .front import front, recommend
from .outlook import outlook
from .predict import predict
from .report import report
from .simulate import simulate
from .stream import stream
from .suggest import suggest

app = typer.Typer(
    help="Which rows of a table of candidates to measure next.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_PLANNING, _DECIDING = (design, suggest, stream), (front, recommend, explain, outlook, report)
for command in (*_PLANNING, *_DECIDING, predict, simulate, demo):
    app.command()(reporting(command))


def main() -> None:
    # Importing PyTorch and SciPy makes many objects that live to the end. Searching them for
    # garbage, as they load and again at exit, would take about as long as choosing the rows.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # glibc hands freed blocks back to the system, to be faulted in again, unless it has once seen a
    # larger one freed. That can double the time of a loop over blocks, so let it see one.
    bytes(2**25 - 2**16)
    app(prog_name="pareto-shell")
