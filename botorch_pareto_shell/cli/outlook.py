"""``pareto-shell outlook``."""

from textwrap import fill
from typing import Annotated

from typer import Option, echo

from ..support.progress import report_progress
from .console import is_terminal, note, printable, working
from .source import Plan, Source, grouped
from .suggest import standing


@grouped
def outlook(
    source: Source,
    plan: Plan,
    n: Annotated[int, Option("-n", min=1, help="How many more rows to forecast.")] = 10,
) -> None:
    """Say what more rows should add, what is still hidden, and whether to stop."""
    from rich.console import Console

    with working():
        campaign = source.campaign(plan)
        note(standing(campaign))
        campaign.check_values()
        report_progress("Estimating what is left to find")
        found = campaign.outlook(n)
    echo(fill(printable(found), Console().width) if is_terminal() else printable(found))
