"""Gathers what the report says, and fills in its page."""

from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from ..acquisition.terms import Terms
from ..assessment import hidden_front
from ..campaign import Campaign
from ..files.replace import Draft, replace_files
from ..rounds import Conditions, Names
from ..support.errors import PoolExhaustedError
from ..support.progress import report_progress
from ..tables.forecast import Forecast, described, listing
from ..tables.wording import amount, batch_cost, short
from . import wording
from .figures import error_figure, front_figure, held_out_figure, outlook_figure

# How far the outlook of a search goes when there is no budget to end it.
_HORIZON = 100


def write_report(
    campaign: Campaign,
    path: str | PathLike[str],
    *,
    n: int = 8,
    remeasure: int = 0,
    same: Names = (),
    where: Conditions = (),
    shell: int = 3,
    title: str = "Campaign report",
) -> str:
    """Write the page, and return its verdict on the model. The campaign stays as it is.

    Args:
        campaign: A search for a front or for hits.
        path: The HTML file. It needs no other file, and no network.
        n: How many suggestions to show.
        remeasure: How many of those to spend on measuring doubtful rows again.
        same, where: What those rows share, and the conditions on them, as for ``suggest``.
        shell: How many strata to colour, and to take the shell error over.
        title: The heading.
    """
    goal, measured = campaign.goal, campaign.measured
    report_progress("Choosing rows")
    try:
        picks, exhausted = campaign.plan(n, remeasure=remeasure, same=same, where=where), ""
    except PoolExhaustedError as error:
        picks, exhausted = campaign.forecast([]), str(error)
    pending = campaign.forecast(campaign.pending.index)
    report_progress("Testing the model on held-out rows")
    assessment = campaign.assess(shell)
    standings = campaign.standings()
    best, near = standings.front(), standings.near_misses()
    labelled = measured[goal.outcomes].set_axis(_labels(campaign, measured))
    page: dict[str, Any] = {
        "title": title,
        "counts": campaign.counts,
        "goal": goal,
        "shell": shell,
        "verdict": wording.verdict(goal, assessment),
        "features": campaign.pool.report.splitlines(),
        "notes": campaign.notes,
        "trust": campaign.trust(),
        "exhausted": exhausted,
        "spent": goal.cost is not None and amount(campaign.spent),
        "cost": picks.cost is not None and batch_cost(picks.cost, campaign.spent, goal.funds),
        "groups": campaign.grouping and campaign.grouping.summary(best.rows),
        "doubts": campaign.doubts,
        "n_best": len(best.rows),
        "noisy": best.p_front is not None,
        "best": _table(campaign, best.rows, best.cells(goal.outcomes)),
        "near": _table(campaign, near.rows, near.cells(goal.outcomes)),
        "picks": _table(campaign, picks.rows, picks.cells()),
        "pending": _table(campaign, pending.rows, pending.cells()),
        **dict.fromkeys(["front", "hidden", "outlook", "held_out", "errors"]),
    }
    if goal.objectives and len(labelled.dropna()):
        groups = {"Suggested": picks, "Pending": pending} if assessment else {}
        forecasts = {
            name: f.at(slice(None), _labels(campaign, f.rows)) for name, f in groups.items()
        }
        means = pd.DataFrame(standings.means, _labels(campaign, standings.rows), goal.outcomes)
        figure = front_figure(means, standings.stratum, goal, shell, forecasts)
        page["front"] = _html(figure, "front")
    if assessment is not None:
        held_out = Forecast.of(goal, labelled, assessment.held_out)
        if held_out.median.notna().any(axis=None):
            figure = held_out_figure(held_out, measured.index.isin(best.rows.index))
            page["held_out"] = _html(figure, "held-out")
        if goal.seeks_hits:
            page["outlook"] = _outlook(campaign, len(best.rows))
        else:
            report_progress("Estimating the hidden front")
            hidden = hidden_front(campaign.planner, campaign.evidence)
            page["hidden"] = None if np.isnan(hidden.value) else hidden
            overall, shelled = assessment.global_error, assessment.shell_error
            if not np.isnan(overall.value):
                errors = {"Global: all rows": overall, f"Shell: first {shell} strata": shelled}
                figure = _html(error_figure(errors), "errors")
                comparison = wording.errors_compared(overall, shelled)
                page["errors"] = {
                    "figure": figure,
                    "all": overall,
                    "shell": shelled,
                    "words": comparison,
                }
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["number"] = short
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    html = template.render(**page, plotly=Markup(get_plotlyjs())).encode()
    replace_files(Draft(Path(path), lambda file: file.write(html)))
    return page["verdict"].headline


def _outlook(campaign: Campaign, found: int) -> dict[str, Any]:
    """The hits expected of the pending rows, and of the rest of the budget spent at once."""
    evidence, budget = campaign.evidence, campaign.goal.budget
    chances = campaign.planner.hit_probability(evidence, campaign.pool.X, evidence.known).numpy(
        force=True
    )
    if (success := campaign.planner.success_probability(evidence, campaign.pool.rows)) is not None:
        chances = chances * success.numpy(force=True)
    is_free = evidence.free.numpy(force=True) & ~np.isnan(chances)
    free = chances[is_free]
    left = min(len(free), _HORIZON if budget is None else max(budget - evidence.n_spent, 0))
    likeliest, chance = -np.sort(-free)[:left], free.mean() if len(free) else 0.0
    if evidence.costs is not None and (funds := campaign.goal.funds) is not None:
        terms = Terms(evidence.costs.cpu()[is_free], funds, evidence.paid)
        best_buys = np.argsort(-free / terms.prices.numpy(), kind="stable")
        likeliest = free[best_buys[terms.costs.numpy()[best_buys].cumsum() <= terms.left([])]]
        if left := len(likeliest):
            # Rows at random are bought with the same money, and so are fewer.
            chance *= min(len(free), terms.left([]) / float(terms.prices.mean())) / left
    awaited = np.nansum(chances[evidence.pending_rows.numpy(force=True)])
    figure = outlook_figure(found + awaited, likeliest, chance)
    return {
        "left": left,
        "expected": likeliest.sum(),
        "at_random": chance * left,
        "awaited": awaited,
        "figure": _html(figure, "outlook") if left else "",
    }


def _html(figure: go.Figure, name: str) -> Markup:
    # Plotly escapes its JSON for a script element.
    settings = {"displaylogo": False, "modeBarButtons": [["zoom2d", "resetScale2d", "toImage"]]}
    return Markup(figure.to_html(settings, include_plotlyjs=False, full_html=False, div_id=name))


def _labels(campaign: Campaign, rows: pd.DataFrame) -> list[str]:
    """Each row's index label with its identifier, or else with its first features."""
    cells = described(rows, campaign.pool.describing)
    if cells.columns[0] in campaign.pool.left_out:
        cells = cells.iloc[:, :1]
    return [f"{row}, {' / '.join(line)[:80]}" for row, *line in cells.itertuples()]


def _table(campaign: Campaign, rows: pd.DataFrame, figures: pd.DataFrame) -> dict[str, Any]:
    cells = listing(rows, campaign.pool.describing, figures)
    lines = list(cells.itertuples(index=False))
    return {"header": cells.columns, "lines": lines, "more": len(rows) - len(lines)}
