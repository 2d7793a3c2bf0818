"""Rows as points in objective space: the panels, their axes and their markers."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import torch

from ..tables.goals import Goal
from .style import text

Marker = Mapping[str, object]
# Past this many markers SVG is too slow to pan, and WebGL takes over.
_SVG_MARKERS = 20_000
INFEASIBLE: Marker = {"color": "#777777", "size": 6, "symbol": "x-thin-open"}
ONLY_A_BOUND: Marker = {"color": "#999999", "size": 5, "symbol": "diamond-open"}


def pairs_of(goal: Goal) -> list[tuple[Any, Any]]:
    """What each panel has across and up. A single objective has None across: the rows' order."""
    return list(combinations(goal.objectives, 2)) or [(None, *goal.objectives)]


def unranked(Y: pd.DataFrame, stratum: np.ndarray, goal: Goal) -> tuple[np.ndarray, np.ndarray]:
    """Of the rows in no stratum, those that break a limit, and those with only a bound."""
    is_within = goal.feasible(torch.tensor(Y.to_numpy())).numpy()
    return (stratum == 0) & ~is_within, (stratum == 0) & is_within


def axis_of(values: pd.Series, goal: Goal) -> dict[str, object]:
    """An axis that says which way is better, logarithmic if a few rows would squash the rest."""
    aim = goal.objectives[values.name]
    title = f"{text(values.name)} ({aim if isinstance(aim, str) else f'target {aim:g}'})"
    if grades := goal.levels.get(values.name):
        ticks = {"tickvals": list(range(len(grades))), "ticktext": list(map(text, grades))}
        return {"title": title, **ticks}
    # A log scale spreads the low values, which helps most where those are the good ones.
    reach = 10 if aim == "min" else 50
    if not (values.min() > 0 and values.max() > reach * values.median()):
        return {"title": title}
    is_wide = values.max() > 100 * values.min()
    ticks = {"dtick": 1} if is_wide else {"dtick": "D2", "tickformat": "~g"}
    return {"title": title, "type": "log", **ticks}


def draw_rows(
    figure: go.Figure, cell: dict[str, int], x: pd.Series, y: pd.Series, name: str, marker: Marker
) -> None:
    """Hovering shows a row's index label. The legend has each name once."""
    if x.empty:
        return
    kind = go.Scattergl if len(x) > _SVG_MARKERS else go.Scatter
    trace = kind(
        x=x,
        y=y,
        text=[text(label) for label in x.index],
        hovertemplate="row %{text}: %{x:.4g}, %{y:.4g}",
        mode="markers",
        marker=marker,
        name=name,
        legendgroup=name,
        showlegend=all(drawn.name != name for drawn in figure.data),
    )
    figure.add_trace(trace, **cell)


def draw_layers(
    figure: go.Figure,
    cell: dict[str, int],
    Y: pd.DataFrame,
    goal: Goal,
    pair: tuple[Any, Any],
    layers: list[tuple[str, np.ndarray, Marker]],
) -> None:
    """One panel with its axes. Each layer has a name, a mask of the rows and their marker."""
    x, y = pair
    across = pd.Series(np.arange(len(Y)), Y.index) if x is None else Y[x]
    for name, mask, marker in layers:
        draw_rows(figure, cell, across[mask], Y[y][mask], name, marker)
    figure.update_xaxes({"title": "Row"} if x is None else axis_of(Y[x], goal), **cell)
    figure.update_yaxes(axis_of(Y[y], goal), **cell)
