"""What matters to each outcome, and how: the results of ``Campaign.explain`` and ``effects``."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from ..deciding.effects import Effect
from ..features.kinds.numbers import Logarithm
from ..tables.wording import counted, short
from .style import BLUE, GREY, colours, text

_MOST_BARS = 12
# The characters of a label beside an axis, and of a title, that fit a phone's screen.
_LABEL, _TITLE = 18, 20
# Heights in pixels: of a line of text, of a curve's panel, and between panels.
_LINE, _CURVE, _GAP = 22, 190, 100
_MOST_TICKS = 6
_LEGEND = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"}


def plot_importance(shares: pd.DataFrame) -> go.Figure:
    """Bars of each column's share of each outcome. Past the largest dozen, the rest are summed."""
    if shares.empty:
        raise ValueError("Expected the shares of at least one column in one outcome, got none.")
    shares = shares.iloc[np.argsort(-shares.max(axis=1).to_numpy(), kind="stable")]
    names, values = list(map(str, shares.index)), shares.to_numpy()
    if len(names) > _MOST_BARS + 1:
        names = [*names[:_MOST_BARS], counted(len(names) - _MOST_BARS, "other")]
        values = np.vstack([values[:_MOST_BARS], values[_MOST_BARS:].sum(0)])
    palette = cycle(colours(map(str, range(len(shares.columns)))).values())
    figure = go.Figure()
    for outcome, own, colour in zip(shares.columns, values.T, palette, strict=False):
        figure.add_bar(
            x=own,
            y=np.arange(len(names)),
            orientation="h",
            name=_shortened(outcome, _TITLE),
            marker_color=colour,
            texttemplate="%{x:.0%}",
            textposition="outside",
            cliponaxis=False,
            hovertext=[f"{text(name)}: {text(outcome)}" for name in names],
            hovertemplate="%{hovertext}<br>%{x:.1%}<extra></extra>",
        )
    figure.update_xaxes(
        title="Share of the effect", tickformat=".0%", range=[0, 1.2 * values.max()]
    )
    figure.update_yaxes(**_level_axis(names))
    return figure.update_layout(
        template="simple_white",
        height=120 + len(names) * (12 + 16 * len(shares.columns)),
        margin={"l": 10, "r": 20, "t": 55, "b": 55},
        showlegend=True,
        legend=_LEGEND,
    )


def plot_effects(effects: Sequence[Effect]) -> go.Figure:
    """A panel for each effect, one below another: the prediction, over the measurements in grey.

    A level is followed by its number of measurements, and has an open marker if there is none.
    """
    if not effects:
        raise ValueError("Expected at least one effect, got none.")
    heights = [_CURVE if each.is_number else _LINE * (1 + len(each.table)) for each in effects]
    total = sum(heights) + _GAP * (len(effects) - 1)
    figure = make_subplots(
        len(effects),
        row_heights=heights,
        vertical_spacing=_GAP / total if len(effects) > 1 else 0,
        subplot_titles=list(map(_title, effects)),
    )
    for row, effect in enumerate(effects, 1):
        (_draw_curve if effect.is_number else _draw_levels)(figure, effect, {"row": row, "col": 1})
    figure.update_annotations(font_size=14, xanchor="right", x=1, align="right")
    figure.update_traces(showlegend=False).update_traces(showlegend=True, row=1, col=1)
    figure.update_xaxes(title_standoff=6, exponentformat="power")
    figure.update_yaxes(title_standoff=6, exponentformat="power")
    return figure.update_layout(
        template="simple_white",
        height=total + 150,
        margin={"l": 70, "r": 20, "t": 95, "b": 55},
        legend=_LEGEND | {"y": 1 + 42 / total},  # above the first title
    )


def _draw_curve(figure: go.Figure, effect: Effect, cell: dict[str, int]) -> None:
    values, seen = effect.table["value"].to_numpy(float), effect.measured["value"].to_numpy(float)
    axis: dict[str, object] = {"type": "log" if effect.is_log else "linear"}
    if effect.is_log and values[0] == 0:
        # A log axis has no 0, so it goes one step below the least dose, as the model takes it.
        log, ticks = Logarithm.of(values), values[:: 1 + len(values) // _MOST_TICKS]
        axis = {"tickvals": log(ticks), "ticktext": list(map(short, ticks.tolist()))}
        values, seen = log(values), log(seen)
    figure.add_scatter(x=seen, y=effect.measured["measured"], **_measured(effect), **cell)
    figure.add_scatter(
        x=values, y=effect.table["predicted"], mode="lines+markers", **_predicted(effect), **cell
    )
    unit = f" ({text(effect.unit)})" if effect.unit else ""
    figure.update_xaxes(title=_shortened(effect.column, _TITLE) + unit, **axis, **cell)
    figure.update_yaxes(**_outcome_axis(effect), **cell)


def _draw_levels(figure: go.Figure, effect: Effect, cell: dict[str, int]) -> None:
    table, levels = effect.table, pd.Index(effect.table["value"])
    at = levels.get_indexer(pd.Index(effect.measured["value"]))
    figure.add_scatter(x=effect.measured["measured"], y=at, **_measured(effect), **cell)
    figure.add_scatter(
        x=table["predicted"], y=np.arange(len(table)), mode="markers", **_predicted(effect), **cell
    )
    figure.update_xaxes(**_outcome_axis(effect), **cell)
    figure.update_yaxes(**_level_axis(list(levels), [f" ({n})" for n in table["n"]]), **cell)
    if len(table) < effect.n_values:
        line = {"color": GREY, "dash": "dot", "width": 1}
        figure.add_hline(y=(len(table) - 1) / 2, line=line, opacity=1, **cell)


def _measured(effect: Effect) -> dict[str, object]:
    points = effect.measured.itertuples(index=False)
    return {
        "name": "Measured",
        "legendgroup": "measured",
        "mode": "markers",
        "marker": {"color": GREY, "size": 6},
        "hovertext": [f"{_value(value)}<br>measured {short(y)}" for value, y in points],
        "hoverinfo": "text",
    }


def _predicted(effect: Effect) -> dict[str, object]:
    symbols = np.where(effect.table["n"] > 0, "circle", "circle-open")
    return {
        "name": "Predicted mean",
        "legendgroup": "predicted",
        "marker": {"color": BLUE, "size": 6 if effect.is_number else 10, "symbol": symbols},
        "hovertext": [
            f"{_value(value)}<br>predicted {short(y)}<br>{counted(n, 'measurement')}"
            for value, y, n in effect.table.itertuples(index=False)
        ],
        "hoverinfo": "text",
    }


def _level_axis(names: Sequence[str], endings: Sequence[str] | None = None) -> dict[str, object]:
    """Labels from the top down. They go by position, as two may be shortened to the same text."""
    pairs = zip(names, endings or [""] * len(names), strict=True)
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [_shortened(name or "(blank)", _LABEL) + ending for name, ending in pairs],
        "range": [len(names) - 0.4, -0.6],
        "automargin": True,
    }


def _title(effect: Effect) -> str:
    title = f"{_shortened(effect.outcome, _TITLE)} by {_shortened(effect.column, _TITLE)}"
    if effect.is_number or len(effect.table) == effect.n_values:
        return title
    return f"{title}<br>(highest and lowest of {effect.n_values:,})"


def _outcome_axis(effect: Effect) -> dict[str, object]:
    title = "Chance of " * effect.is_chance + _shortened(effect.outcome, _TITLE)
    if effect.is_chance or not effect.grades:
        return {"title": title}
    names = [_shortened(grade, _LABEL) for grade in effect.grades]
    return {"title": title, "tickvals": list(range(len(names))), "ticktext": names}


def _value(value: object) -> str:
    return text(short(value) or "(blank)")


def _shortened(label: object, most: int) -> str:
    """A user's label without its middle, as similar names tend to differ at one end."""
    words = str(label)
    if len(words) > most:
        words = f"{words[: most // 2]}…{words[-((most - 1) // 2) :]}"
    return text(words)
