"""The report's figures of rows and errors. Rows come named for people, and hovering shows that."""

import math
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..assessment import Estimate
from ..plots.limits import draw_limits
from ..plots.points import INFEASIBLE, ONLY_A_BOUND, Marker, draw_layers, unranked
from ..plots.style import BLUE, RED, panels, text
from ..tables.forecast import Forecast
from ..tables.goals import Goal
from ..tables.wording import interval, short

SUGGESTED, UNDER_WAY = "Suggested", "Under way"
_COLOURS = {SUGGESTED: "#009E73", UNDER_WAY: "#882255"}
_GUIDE = {"color": "#777777", "dash": "dash", "width": 1}


def front_figure(
    means: pd.DataFrame,
    stratum: np.ndarray,
    goal: Goal,
    pair: tuple[Any, Any],
    shell: int,
    forecasts: dict[str, Forecast],
) -> go.Figure:
    """One pair of objectives: the measured rows, those to come with their intervals, the limits."""
    is_infeasible, is_bound = unranked(means, stratum, goal)
    layers: list[tuple[str, np.ndarray, Marker]] = [
        ("Breaks a limit", is_infeasible, INFEASIBLE),
        ("Only a bound is known", is_bound, ONLY_A_BOUND),
        ("Other measured rows", stratum > shell, {"color": "#B0B0B0", "size": 6}),
        ("Runners-up", (stratum > 1) & (stratum <= shell), {"color": BLUE, "size": 6}),
        ("Best" if pair[0] is None else "Front", stratum == 1, {"color": RED, "size": 8}),
    ]
    figure, (cell,) = panels([""])
    draw_layers(figure, cell, means, goal, pair, layers)
    (x, y), start = pair, len(means)
    for name, rows in forecasts.items():
        faint = "rgba({}, {}, {}, 0.3)".format(*bytes.fromhex(_COLOURS[name][1:]))
        figure.add_scatter(
            x=start + np.arange(len(rows.median)) if x is None else rows.median[x],
            y=rows.median[y],
            error_x=None if x is None else _bars(rows, x, faint),
            error_y=_bars(rows, y, faint),
            hovertext=_hover(rows, goal.outcomes),
            hoverinfo="text",
            mode="markers",
            marker={"color": _COLOURS[name], "symbol": "diamond", "size": 8},
            name=name,
            **cell,
        )
        start += len(rows.median)
    draw_limits(figure, cell, goal, pair)
    if x is None:
        figure.update_xaxes(title="Rows, in the table's order", showticklabels=False, ticks="")
    return figure


def held_out_figure(held_out: Forecast, name: Any, is_best: np.ndarray) -> go.Figure:
    """An outcome's measured values against what a model fitted without their rows predicts."""
    goal, measured = held_out.goal, held_out.rows[name]
    figure, _ = panels([name])
    is_label = name in goal.yes_no
    known = (measured.notna() & held_out.median[name].notna()).to_numpy()
    for kind, colour, mask in zip(goal.legend, (BLUE, RED), (~is_best, is_best), strict=True):
        rows, values = held_out.at(known & mask), measured[known & mask]
        # Labels are spread a little, or each kind would be one line of dots.
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(values)) * is_label
        figure.add_scatter(
            x=values + jitter,
            y=rows.median[name],
            error_y=None if is_label else _bars(rows, name, "rgba(0, 0, 0, 0.13)"),
            hovertext=[
                f"{line}<br>measured: {short(value)}"
                for line, value in zip(_hover(rows, [name]), values, strict=True)
            ],
            hoverinfo="text",
            mode="markers",
            marker={"color": colour, "size": 6, "opacity": 0.8},
            name=kind,
        )
    if is_label:
        figure.update_xaxes(title="Measured", tickvals=[0, 1], ticktext=["no", "yes"])
        figure.update_xaxes(range=[-0.5, 1.5])
        return figure.update_yaxes(title="Predicted chance of a yes", rangemode="tozero")
    ends = [measured[known].min(), measured[known].max()]
    guide = {"mode": "lines", "line": _GUIDE, "hoverinfo": "skip"}
    figure.add_scatter(x=ends, y=ends, **guide)
    if ends[0] > 0 and ends[1] > 20 * measured[known].median():
        figure.update_xaxes(type="log", dtick=1).update_yaxes(type="log", dtick=1)
    for limit in filter(math.isfinite, goal.bounds.get(name, ())):
        figure.add_scatter(x=[limit] * 2, y=ends, **guide | {"line": {**_GUIDE, "color": RED}})
    return figure.update_xaxes(title="Measured").update_yaxes(title="Predicted")


def error_figure(errors: dict[str, Estimate]) -> go.Figure:
    """Errors with their intervals, beside that of guessing the mean."""
    figure, _ = panels([""])
    value, low, high = np.array(list(errors.values()), float).T
    figure.add_scatter(
        x=value,
        y=list(errors),
        error_x={"array": high - value, "arrayminus": value - low, "color": BLUE},
        hovertext=[interval(*error) for error in errors.values()],
        hoverinfo="text",
        mode="markers",
        marker={"color": BLUE, "size": 11},
        showlegend=False,
    )
    figure.add_vline(
        1,
        line=_GUIDE,
        opacity=1,
        annotation_text="guessing the mean",
        annotation_position="top left",
    )
    figure.update_xaxes(title="Error (MNDE): 0 is perfect", rangemode="tozero")
    figure.update_yaxes(range=[len(errors) - 0.5, -0.7])
    return figure


def _bars(forecast: Forecast, name: Any, colour: str) -> dict[str, Any]:
    median = forecast.median[name]
    ends = {"array": forecast.high[name] - median, "arrayminus": median - forecast.low[name]}
    return {**ends, "color": colour, "thickness": 1, "width": 0}


def _hover(forecast: Forecast, names: list[Any]) -> list[str]:
    lines = [[f"row {text(label)}" for label in forecast.rows.index]]
    lines += [[f"{text(name)}: {cell}" for cell in forecast.intervals(name)] for name in names]
    return ["<br>".join(row) for row in zip(*lines, strict=True)]
