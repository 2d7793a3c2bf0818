"""What a campaign had found by the end of each round."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import torch

from ..campaign import Campaign
from ..plots.points import axis_of, draw_rows
from ..plots.style import BLUE, GREY, panels, text
from ..tables.goals import Goal
from ..tables.replicates import pooled_strata
from .charts import Charts
from .rows import names_of
from .timeline import Timeline

# With more rounds than this, evenly spaced ones are drawn. An axis names fewer still.
_MOST_STEPS, _MOST_TICKS = 100, 10
_UNDATED = "(blank)"


class Progress(NamedTuple):
    """Each step counts the rounds up to its own. Rows without a round enter in a last step."""

    column: Hashable
    labels: list[str]  # of the steps
    step: np.ndarray  # for each measured row, the first step that counts it
    best: pd.DataFrame  # steps x objectives: the best mean within the limits, or NaN
    found: np.ndarray  # for each step the hits, or how many rows of today's front were measured
    n_undated: int

    @classmethod
    def of(cls, campaign: Campaign, timeline: Timeline) -> "Progress":
        goal, count = campaign.goal, len(timeline.labels)
        kept = np.unique(np.linspace(count - 1, 0, min(count, _MOST_STEPS)).round().astype(int))
        is_undated = timeline.step < 0
        step = np.where(is_undated, len(kept), np.searchsorted(kept, timeline.step))
        labels = [timeline.labels[i] for i in kept] + [_UNDATED] * bool(is_undated.any())
        # As written, since a bound such as >90 does not count as its number.
        rows = campaign.table.loc[campaign.measured.index]
        cells, candidate = goal.read(rows), campaign.evidence.rows.numpy(force=True)
        is_allowed = ~goal.screened(rows)
        best, finds = [], []
        for last in range(len(labels)):
            at = np.flatnonzero(step <= last)
            first, _, means, strata = pooled_strata(cells.at(at), candidate[at], goal)
            is_found = (strata == 1) & is_allowed[at[first]]
            best.append(_best_of(means.values[is_found], goal))
            finds.append(candidate[at[first[is_found]]])
        if not goal.seeks_hits:
            finds = [np.intersect1d(finds[-1], candidate[step <= i]) for i in range(len(labels))]
        table = pd.DataFrame(best, columns=list(goal.objectives))
        found = np.array(list(map(len, finds)))
        return cls(timeline.column, labels, step, table, found, int(is_undated.sum()))


def progress_charts(campaign: Campaign, progress: Progress) -> Charts:
    measured = campaign.measured
    values = measured[campaign.goal.outcomes].set_axis(names_of(campaign, measured))
    return Charts.of("progress", _figures(progress, values, campaign.goal))


def _figures(progress: Progress, values: pd.DataFrame, goal: Goal) -> list[go.Figure]:
    """Each objective's best so far over the measured ``values``, and the count of finds."""
    figures = []
    for name in goal.objectives:
        figure, (cell,) = panels([""])
        step = pd.Series(progress.step, values.index)
        draw_rows(figure, cell, step, values[name], "Measured", {"color": GREY, "size": 6})
        figure.update_traces(hovertemplate="row %{text}: %{y:.4g}")
        _draw_steps(figure, progress, progress.best[name].to_numpy(), "Best so far")
        figures.append(figure.update_yaxes(axis_of(values[name], goal)))
    if len(goal.objectives) != 1:
        figure, _ = panels([""])
        title = "Hits so far" if goal.seeks_hits else "Rows of today's front"
        _draw_steps(figure, progress, progress.found, "Hits so far" if goal.seeks_hits else "")
        whole = {"dtick": 1} if progress.found.max() < 8 else {}
        figures.append(figure.update_yaxes(title=title, rangemode="tozero", **whole))
    return figures


def _best_of(means: np.ndarray, goal: Goal) -> np.ndarray:
    count = len(goal.objectives)
    if not count or not len(means):
        return np.full(count, np.nan)
    return means[goal.objective(torch.from_numpy(means)).argmax(0).numpy(), np.arange(count)]


def _draw_steps(figure: go.Figure, progress: Progress, values: np.ndarray, name: str) -> None:
    labels = [text(label) for label in progress.labels]
    steps = np.arange(len(labels), dtype=float)
    # The rows without a round have no place in time, so no line leads to them.
    gap = [len(labels) - 1] * bool(progress.n_undated)
    figure.add_scatter(
        x=np.insert(steps, gap, np.nan),
        y=np.insert(values.astype(float), gap, np.nan),
        text=np.insert(np.array(labels, object), gap, ""),
        hovertemplate="%{text}: %{y:.4g}<extra></extra>",
        mode="lines+markers",
        marker={"color": BLUE, "size": 8},
        name=name,
    )
    ticks = slice(None, None, -int(np.ceil(len(labels) / _MOST_TICKS)))
    figure.update_xaxes(title=text(progress.column), tickvals=steps[ticks], ticktext=labels[ticks])
