"""Gathers the report's sections, and fills in its page."""

from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from ..campaign import Campaign
from ..files.replace import Draft, replace_files
from ..rounds import Conditions, Names
from ..support.progress import report_progress
from ..tables.wording import amount
from .batches import USUAL_SIZE, Batches
from .best import Best
from .diagnostics import Diagnostics
from .factors import Factors
from .progress import Progress, progress_charts
from .stopping import Stopping
from .timeline import UnorderedError, timeline


def write_report(
    campaign: Campaign,
    path: str | PathLike[str],
    *,
    n: int | None = None,
    remeasure: int = 0,
    same: Names = (),
    where: Conditions = (),
    rounds: Hashable | None = None,
    shell: int = 3,
    title: str = "Campaign report",
) -> str:
    """Write the page, and return its verdict on the model. The campaign stays as it is.

    The page says what matters, why the next rows were picked, which rows are best and whether to
    stop. Below that it tests the model.

    Args:
        campaign: A search for a front or for hits.
        path: The HTML file. It needs no other file, and no network.
        n: How many rows to suggest. By default 8, or none while rows are pending.
        remeasure: How many of those to spend on measuring doubtful rows again.
        same, where: What those rows share, and the conditions on them, as for ``suggest``.
        rounds: The column of each row's round or date, by which progress is drawn. By default it
            is found by its name or its cells.
        shell: How many strata to colour, and to take the shell error over.
        title: The heading.
    """
    progress = _progress(campaign, rounds)
    report_progress("Choosing rows")
    batches = Batches.of(campaign, n, remeasure, same, where)
    best = Best.of(campaign, batches, shell)
    report_progress("Testing the model on held-out rows")
    diagnostics = Diagnostics.of(campaign, best.found, shell)
    report_progress("Finding what matters")
    factors = Factors.of(campaign, diagnostics.skill)
    report_progress("Estimating what is still hidden")
    batch = batches.picks or batches.pending
    is_free = not (remeasure or same or where)
    stopping = Stopping.of(campaign, batch.size if batch else n or USUAL_SIZE, is_free)
    environment = Environment(
        loader=PackageLoader(__name__.rpartition(".")[0], "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["amount"] = amount
    html = environment.get_template("page.html").render(
        title=title,
        campaign=campaign,
        goal=campaign.goal,
        shell=shell,
        factors=factors,
        batches=batches,
        best=best,
        stopping=stopping,
        diagnostics=diagnostics,
        plotly=Markup(get_plotlyjs()),
        **progress,
    )
    replace_files(Draft(Path(path), lambda file: file.write(html.encode())))
    return diagnostics.verdict.headline


def _progress(campaign: Campaign, rounds: Hashable | None) -> dict[str, Any]:
    """A column that was only guessed at does not stop the report: the page says what is wrong."""
    try:
        found = timeline(campaign, rounds)
    except UnorderedError as error:
        if rounds is not None:
            raise
        return {"progress": None, "no_progress": str(error)}
    if found is None or not found.labels:
        return {"progress": None, "no_progress": ""}
    progress = Progress.of(campaign, found)
    return {"progress": progress, "progress_charts": progress_charts(campaign, progress)}
