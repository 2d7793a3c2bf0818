"""Curves over the steps of a campaign.

``runs`` is the result of ``simulate``, or the history of one campaign: a table with ``step`` and
the columns to draw. With ``method`` and ``repeat`` there is a line for each method's mean, in a
band of one standard error.
"""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from ..support.errors import unknown_name
from .style import colours, panels, require, text

_LABELS = {
    "n_front": "Front rows found",
    "n_hits": "Hits found",
    "mean_stratum": "Mean stratum",
    "hypervolume": "Share of the hypervolume",
    "global_error": "Global error (MNDE)",
    "shell_error": "Shell error (MNDE)",
    "seconds": "CPU seconds",
}


def plot_progress(
    runs: pd.DataFrame, metrics: str | Sequence[str] | None = None, *, by: str | None = None
) -> go.Figure:
    """Discovery curves: front rows and mean stratum, or hits, unless ``metrics`` names columns.

    ``by`` names a column, such as the table or the model, whose values each get their own panels.
    """
    if metrics is None:
        metrics = ["n_hits"] if "n_hits" in runs else ["n_front", "mean_stratum"]
    metrics = [metrics] if isinstance(metrics, str) else list(metrics)
    require(runs, ["step", *metrics, *([by] if by else [])])
    runs = runs if "method" in runs else runs.assign(method="")
    groups = list(runs.groupby(by, sort=False)) if by else [("", runs)]
    cases = [(str(title), part, metric) for title, part in groups for metric in metrics]
    per_row = len(metrics) if len(metrics) > 1 else 3
    figure, cells = panels([title for title, _, _ in cases], per_row)
    palette = colours(runs["method"])
    for (_, part, metric), cell in zip(cases, cells, strict=True):
        # Errors may be taken every few steps only: the line joins the steps that have one.
        for method, own in part.dropna(subset=metric).groupby("method", sort=False):
            _draw_mean(figure, cell, own.groupby("step")[metric], method, palette[method])
        figure.update_yaxes(title=_LABELS.get(metric, text(metric)), **cell)
    return figure.update_xaxes(title="Step")


def plot_errors(runs: pd.DataFrame, *, by: str | None = None) -> go.Figure:
    """Global error beside shell error, and beside what was discovered where ``runs`` has it."""
    found = ["n_front"] if "n_front" in runs else []
    return plot_progress(runs, ["global_error", "shell_error", *found], by=by)


def plot_advantage(
    runs: pd.DataFrame,
    method: str = "rollout",
    baselines: Sequence[str] | None = None,
    *,
    metric: str = "n_hits",
) -> go.Figure:
    """How far ``method`` is ahead of each baseline (by default, every other method) at each step.

    Differences are taken within a repeat, where both started from the same rows.
    """
    require(runs, ["method", "repeat", "step", metric])
    wide = runs.pivot(index=["repeat", "step"], columns="method", values=metric)
    if baselines is None:
        baselines = [name for name in runs["method"].unique() if name != method]
    for name in (method, *baselines):
        if name not in wide:
            raise unknown_name("method", name, wide.columns)
    if not baselines:
        raise ValueError(f"Expected another method to set against {method!r}, got none.")
    figure, (cell,) = panels([""])
    for name, colour in colours(baselines).items():
        lead = (wide[method] - wide[name]).groupby("step")
        _draw_mean(figure, cell, lead, f"{method} minus {name}", colour)
    figure.add_hline(0, line={"dash": "dash", "color": "black", "width": 1}, opacity=1)
    label = _LABELS.get(metric, text(metric))
    return figure.update_xaxes(title="Step").update_yaxes(title=f"{label}, difference")


def _draw_mean(
    figure: go.Figure,
    cell: dict[str, int],
    by_step: "pd.api.typing.SeriesGroupBy",
    name: str,
    colour: str,
) -> None:
    mean, error = by_step.mean(), by_step.sem().fillna(0)
    name = text(name)
    first = all(trace.name != name for trace in figure.data)
    if error.any():
        edge = pd.concat([mean + error, (mean - error).iloc[::-1]])
        figure.add_scatter(
            x=edge.index,
            y=edge,
            mode="none",
            fill="toself",
            fillcolor="rgba({}, {}, {}, 0.2)".format(*hex_to_rgb(colour)),
            hoverinfo="skip",
            legendgroup=name,
            showlegend=False,
            **cell,
        )
    figure.add_scatter(
        x=mean.index,
        y=mean,
        mode="lines" if len(mean) > 1 else "markers",
        line_color=colour,
        name=name,
        legendgroup=name,
        showlegend=first and bool(name),
        **cell,
    )
