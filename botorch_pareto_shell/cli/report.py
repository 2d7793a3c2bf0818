"""``pareto-shell report``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from . import options
from .console import note, working
from .source import Plan, Round, Source, grouped


@grouped
def report(
    source: Source,
    plan: Plan,
    batch: Round,
    n: options.Count = 8,
    shells: Annotated[int, Option(min=1, max=50, help="Strata that the shell error covers.")] = 3,
    output: Annotated[
        Path, Option("--output", "-o", dir_okay=False, help="The page to write.")
    ] = Path("report.html"),
) -> None:
    """Write an HTML page on the campaign and its model."""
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
        verdict = write_report(campaign, output, n=n, **asdict(batch), shell=shells, title=title)
    note(f"{verdict} Wrote {output}.")
