"""A goal's limits and targets, drawn on a panel of objective space."""

import math
from typing import Any

import numpy as np
import plotly.graph_objects as go

from ..tables.goals import Goal

_LIMIT = {"color": "#555555", "width": 1.5}
_TARGET = {"color": "#555555", "width": 1.5, "dash": "dash"}
_SHADE = {"fillcolor": "#555555", "opacity": 0.12, "line_width": 0, "layer": "below"}
# The room left around what is drawn, as a share of its extent.
_MARGIN = 0.07


def draw_limits(figure: go.Figure, cell: dict[str, int], goal: Goal, pair: tuple[Any, Any]) -> None:
    """A line at each limit with its far side shaded, and a dashed one at each target.

    Call it last: shading needs an edge to end at, so it fixes the axes around what is drawn.
    """
    panel = figure.get_subplot(**cell)
    sides = (
        ("x", panel.xaxis, figure.add_vline, figure.add_vrect),
        ("y", panel.yaxis, figure.add_hline, figure.add_hrect),
    )
    for name, (letter, axis, add_line, add_band) in zip(pair, sides, strict=True):
        low, high = goal.bounds.get(name, (-math.inf, math.inf))
        lines = [(limit, _LIMIT) for limit in (low, high) if math.isfinite(limit)]
        if not isinstance(aim := goal.objectives.get(name, ""), str):
            lines.append((aim, _TARGET))
        if not lines or not len(values := _drawn(figure, cell, letter)):
            continue
        is_log = axis.type == "log"
        axis.range = _range(values, np.array([at for at, _ in lines]), is_log)
        start, end = np.power(10.0, axis.range) if is_log else axis.range
        for edges in ((start, min(low, end)), (max(high, start), end)):
            if edges[0] < edges[1]:
                add_band(*edges, **_SHADE, **cell)
        for at, style in lines:
            if start < at < end:
                add_line(at, line=style, opacity=1, layer="below", **cell)


def _drawn(figure: go.Figure, cell: dict[str, int], letter: str) -> np.ndarray:
    """Where a panel's points and the ends of their bars lie along one axis."""
    parts = [np.empty(0)]
    for trace in figure.select_traces(**cell):
        points, bars = np.asarray(trace[letter], float), trace[f"error_{letter}"]
        is_plain = bars.array is None
        parts += [points] if is_plain else [points - bars.arrayminus, points + bars.array]
    values = np.concatenate(parts)
    return values[np.isfinite(values)]


def _range(values: np.ndarray, marks: np.ndarray, is_log: bool) -> tuple[float, float]:
    """An axis's ends, in powers of ten if it ``is_log``. A far mark would squash the values."""
    if is_log:
        values, marks = np.log10(values[values > 0]), np.log10(marks[marks > 0])
    reach = 2 * np.ptp(values) or math.inf
    near = marks[(marks >= values.min() - reach) & (marks <= values.max() + reach)]
    shown = np.append(values, near)
    margin = _MARGIN * np.ptp(shown) or 1.0
    return float(shown.min() - margin), float(shown.max() + margin)
