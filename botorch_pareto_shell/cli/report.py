"""``pareto-shell report``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from .console import note, working
from .source import Plan, Round, Source, grouped

_COUNT = "How many rows to suggest. By default 8, or none while rows are pending."
_ROUNDS = "The column of rounds or dates to draw progress by. By default it is found."


@grouped
def report(
    source: Source,
    plan: Plan,
    batch: Round,
    n: Annotated[int | None, Option("-n", min=1, metavar="N", help=_COUNT)] = None,
    rounds: Annotated[str | None, Option(metavar="COLUMN", help=_ROUNDS)] = None,
    shells: Annotated[int, Option(min=1, max=50, help="Strata that the shell error covers.")] = 3,
    output: Annotated[
        Path, Option("--output", "-o", dir_okay=False, help="The page to write.")
    ] = Path("report.html"),
) -> None:
    """Write an HTML page on what matters, what is next, what is best, and when to stop."""
    source.protect(output, "-o")
    if output.suffix.lower() not in (".html", ".htm"):
        raise BadParameter(f"expected a name that ends in .html, got {output}", param_hint="-o")
    with working():
        from ..files.replace import check_writable
        from ..report import write_report

        check_writable(output)
        title = f"Campaign report: {source.table.name}"
        campaign = source.campaign(plan)
        campaign.check_values()
        verdict = write_report(
            campaign, output, n=n, **asdict(batch), rounds=rounds, shell=shells, title=title
        )
    note(f"{verdict} Wrote {output}.")
