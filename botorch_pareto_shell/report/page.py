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

from ..assessment import hidden_front
from ..campaign import Campaign
from ..errors import PoolExhaustedError
from ..files.sheet import replacing
from ..progress import report_progress
from ..tables.cells import as_text
from . import wording
from .figures import Forecast, error_figure, front_figure, held_out_figure, outlook_figure
from .wording import number

_MOST_ROWS, _MOST_COLUMNS = 400, 6
# How far the outlook of a search goes when there is no budget to end it.
_HORIZON = 100


def write_report(
    campaign: Campaign,
    path: str | PathLike[str],
    *,
    n: int = 8,
    shell: int = 3,
    title: str = "Campaign report",
) -> str:
    """Write the page, and return its verdict on the model. The campaign stays as it is.

    Args:
        campaign: A search for a front or for hits.
        path: The HTML file. It needs no other file, and no network.
        n: How many suggestions to show.
        shell: How many strata to colour, and to take the shell error over.
        title: The heading.
    """
    goal, measured = campaign.goal, campaign.measured
    report_progress("Choosing rows")
    try:
        picks, exhausted = campaign.preview(n), ""
    except PoolExhaustedError as error:
        picks, exhausted = campaign.predict([]), str(error)
    pending = campaign.predict(campaign.pending.index)
    report_progress("Testing the model on held-out rows")
    assessment = campaign.assess(shell)
    best = campaign.front()
    labelled = measured[goal.outcomes].set_axis(_labels(campaign, measured))
    page: dict[str, Any] = {
        "title": title,
        "aims": wording.aims(goal),
        "counts": campaign.counts,
        "goal": goal,
        "shell": shell,
        "verdict": wording.verdict(goal, assessment),
        "features": campaign.pool.report.splitlines(),
        "exhausted": exhausted,
        "n_best": len(best),
        "best": _cells(
            campaign, best, {name: best[name].map("{:.6g}".format) for name in goal.outcomes}
        ),
        "picks": _predicted_cells(campaign, picks),
        "pending": _predicted_cells(campaign, pending),
        **dict.fromkeys(["front", "hidden", "outlook", "held_out", "errors"]),
    }
    if not goal.seeks_hits and len(labelled.dropna()):
        groups = {"Suggested": picks, "Pending": pending} if assessment else {}
        forecasts = {name: _forecast(campaign, rows) for name, rows in groups.items()}
        page["front"] = _html(front_figure(labelled, goal, shell, forecasts), "front")
    if assessment is not None:
        parts = (part.numpy(force=True) for part in assessment.held_out)
        held_out = Forecast(*(pd.DataFrame(p, labelled.index, goal.outcomes) for p in parts))
        if held_out.median.notna().any(axis=None):
            figure = held_out_figure(labelled, held_out, measured.index.isin(best.index), goal)
            page["held_out"] = _html(figure, "held-out")
        if goal.seeks_hits:
            page["outlook"] = _outlook(campaign, len(best))
        else:
            report_progress("Estimating the hidden front")
            hidden = hidden_front(campaign.planner, campaign.evidence)
            page["hidden"] = None if np.isnan(hidden.value) else hidden
            overall, near = assessment.global_error, assessment.shell_error
            if not np.isnan(overall.value):
                errors = {"Global: all rows": overall, f"Shell: first {shell} strata": near}
                figure = _html(error_figure(errors), "errors")
                comparison = wording.errors_compared(overall, near)
                page["errors"] = {
                    "figure": figure,
                    "all": overall,
                    "shell": near,
                    "words": comparison,
                }
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["number"] = number
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    with replacing(Path(path)) as draft:
        draft.write_text(template.render(**page, plotly=Markup(get_plotlyjs())), "utf-8")
    return page["verdict"].headline


def _outlook(campaign: Campaign, found: int) -> dict[str, Any]:
    """The hits expected of the pending rows, and of the rest of the budget spent at once."""
    evidence, budget = campaign.evidence, campaign.goal.budget
    chances = campaign.planner.hit_probability(evidence, campaign.pool.X).numpy(force=True)
    free = chances[evidence.free.numpy(force=True) & ~np.isnan(chances)]
    left = min(len(free), _HORIZON if budget is None else max(budget - evidence.n_spent, 0))
    likeliest, chance = -np.sort(-free)[:left], free.mean() if len(free) else 0.0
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


def _descriptions(campaign: Campaign, rows: pd.DataFrame) -> dict[Any, pd.Series]:
    names = campaign.pool.describing
    return {
        name: column.map("{:.7g}".format, na_action="ignore").fillna("")
        if pd.api.types.is_float_dtype(column)
        else as_text(column)
        for name, column in rows[names if len(names) <= _MOST_COLUMNS else names[:2]].items()
    }


def _labels(campaign: Campaign, rows: pd.DataFrame) -> list[str]:
    """Each row's index label with its identifier, or else with its first features."""
    described = _descriptions(campaign, rows)
    first = next(iter(described))
    parts = [described[first]] if first in campaign.pool.left_out else described.values()
    return [
        f"{row}, {' / '.join(cells)[:80]}" for row, *cells in zip(rows.index, *parts, strict=True)
    ]


def _forecast(campaign: Campaign, rows: pd.DataFrame) -> Forecast:
    outcomes = campaign.goal.outcomes
    added = rows.iloc[:, -3 * len(outcomes) :].to_numpy(float)
    labels = _labels(campaign, rows)
    return Forecast(*(pd.DataFrame(added[:, i::3], labels, outcomes) for i in range(3)))


def _predicted_cells(campaign: Campaign, rows: pd.DataFrame) -> dict[str, Any]:
    goal, forecast = campaign.goal, _forecast(campaign, rows)
    columns = {}
    if goal.seeks_hits:
        chances = rows.iloc[:, -3 * len(goal.outcomes) - 1]
        columns["chance of a hit"] = [f"{p:.0%}" if p == p else "" for p in chances]
    for name in [] if goal.labels else goal.outcomes:
        triples = zip(*(part[name] for part in forecast), strict=True)
        columns[f"{name} (90% interval)"] = [
            "" if np.isnan(triple[0]) else "{} ({} to {})".format(*map(number, triple))
            for triple in triples
        ]
    return _cells(campaign, rows, columns)


def _cells(campaign: Campaign, rows: pd.DataFrame, figures: dict[Any, Any]) -> dict[str, Any]:
    described = _descriptions(campaign, rows)
    lines = list(zip(rows.index, *described.values(), *figures.values(), strict=True))
    header = ["row", *described, *figures]
    return {"header": header, "lines": lines[:_MOST_ROWS], "more": max(len(lines) - _MOST_ROWS, 0)}
