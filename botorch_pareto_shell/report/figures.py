"""The report's figures. Rows come labelled for people, and hovering shows the label."""

import math
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..assessment import Estimate
from ..plots.maps import strata_figure
from ..plots.style import BLUE, RED, panels, text
from ..tables.forecast import Forecast
from ..tables.goals import Goal
from ..tables.wording import interval, short

_GREEN, _PURPLE, _GUIDE = "#009E73", "#882255", {"color": "#777777", "dash": "dash", "width": 1}


def front_figure(
    means: pd.DataFrame, strata: np.ndarray, goal: Goal, shell: int, forecasts: dict[str, Forecast]
) -> go.Figure:
    """The measured strata, and the suggested and pending rows with their intervals."""
    complete = means.notna().all(axis=1).to_numpy()
    figure = strata_figure(means[complete], strata[complete], goal, shell)
    pairs = list(combinations(goal.objectives, 2)) or [(None, *goal.objectives)]
    start = len(means)
    for (name, rows), colour in zip(forecasts.items(), (_GREEN, _PURPLE), strict=False):
        faint = "rgba({}, {}, {}, 0.35)".format(*bytes.fromhex(colour[1:]))
        for i, ((x, y), cell) in enumerate(zip(pairs, panels([""] * len(pairs))[1], strict=True)):
            figure.add_scatter(
                x=start + np.arange(len(rows.median)) if x is None else rows.median[x],
                y=rows.median[y],
                error_x=None if x is None else _bars(rows, x, faint),
                error_y=_bars(rows, y, faint),
                hovertext=_hover(rows, goal.outcomes),
                hoverinfo="text",
                mode="markers",
                marker={"color": colour, "symbol": "diamond", "size": 8},
                name=name,
                legendgroup=name,
                showlegend=i == 0,
                **cell,
            )
        start += len(rows.median)
    return figure.update_layout(height=480) if len(pairs) == 1 else figure


def held_out_figure(held_out: Forecast, best: np.ndarray) -> go.Figure:
    """Each measured value against what a model fitted without its row predicts."""
    goal, measured = held_out.goal, held_out.rows
    figure, cells = panels(goal.measured)
    for name, cell in zip(goal.measured, cells, strict=True):
        is_label = name in goal.yes_no
        known = (measured[name].notna() & held_out.median[name].notna()).to_numpy()
        for kind, colour, mask in zip(goal.legend, (BLUE, RED), (~best, best), strict=True):
            rows, values = held_out.at(known & mask), measured[name][known & mask]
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
                legendgroup=kind,
                showlegend=cell == cells[0],
                **cell,
            )
        if is_label or not known.any():
            continue
        values = measured[name][known]
        ends = [values.min(), values.max()]
        guide = {"mode": "lines", "line": _GUIDE, "hoverinfo": "skip", "showlegend": False}
        figure.add_scatter(x=ends, y=ends, **guide, **cell)
        if ends[0] > 0 and ends[1] > 20 * values.median():
            figure.update_xaxes(type="log", dtick=1, **cell).update_yaxes(
                type="log", dtick=1, **cell
            )
        for limit in filter(math.isfinite, goal.bounds.get(name, ())):
            figure.add_scatter(
                x=[limit] * 2, y=ends, **guide | {"line": {**_GUIDE, "color": RED}}, **cell
            )
    if not goal.quantities:
        figure.update_xaxes(tickvals=[0, 1], ticktext=goal.legend, range=[-0.5, 1.5])
        return figure.update_yaxes(title="Predicted chance of a hit", rangemode="tozero")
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
        annotation_position="bottom left",
    )
    figure.update_xaxes(title="Error (MNDE): 0 is perfect", rangemode="tozero")
    figure.update_yaxes(range=[len(errors) - 0.5, -0.7])
    return figure.update_layout(height=220, margin={"t": 15})


def outlook_figure(start: float, likeliest: np.ndarray, chance: float) -> go.Figure:
    """The hits expected as rows are measured in order of their probabilities, or at random."""
    figure, _ = panels([""])
    steps = np.arange(len(likeliest) + 1)
    for name, colour, gain in (
        ("The likeliest rows", BLUE, np.append(0, likeliest.cumsum())),
        ("Rows at random", "#808080", chance * steps),
    ):
        figure.add_scatter(
            x=steps,
            y=start + gain,
            mode="lines",
            name=name,
            line_color=colour,
            hovertemplate="%{y:.1f} hits after %{x} more rows",
        )
    figure.update_xaxes(title="Further rows measured")
    return figure.update_yaxes(title="Hits expected in all", rangemode="tozero")


def _bars(forecast: Forecast, name: Any, colour: str) -> dict[str, Any]:
    median = forecast.median[name]
    ends = {"array": forecast.high[name] - median, "arrayminus": median - forecast.low[name]}
    return {**ends, "color": colour, "thickness": 1, "width": 0}


def _hover(forecast: Forecast, names: list[Any]) -> list[str]:
    lines = [[f"row {text(label)}" for label in forecast.rows.index]]
    lines += [[f"{text(name)}: {cell}" for cell in forecast.intervals(name)] for name in names]
    return ["<br>".join(row) for row in zip(*lines, strict=True)]
