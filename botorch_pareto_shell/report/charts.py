"""Figures as parts of a page: one panel each, so that they stack on a narrow screen."""

from collections.abc import Sequence
from html import unescape
from typing import NamedTuple

import plotly.graph_objects as go
from markupsafe import Markup

_SETTINGS = {"displaylogo": False, "modeBarButtons": [["zoom2d", "resetScale2d", "toImage"]]}
_SIGNS = {"x-thin-open": "\N{MULTIPLICATION X}", "diamond": "◆", "diamond-open": "◇"}
_MARGIN = {"l": 60, "r": 15, "t": 30, "b": 50}


class Key(NamedTuple):
    """One entry of a legend."""

    name: str
    sign: str
    colour: str


class Charts(NamedTuple):
    """Panels under one legend, which is text of the page and so wraps as that does."""

    panels: list[Markup]
    legend: list[Key]

    @classmethod
    def of(cls, name: str, figures: Sequence[go.Figure], height: int | None = 320) -> "Charts":
        """The panels' ids are the name with a number. A ``height`` of None keeps each one's."""
        panels, legend = [], {}
        for i, figure in enumerate(figures):
            for trace in figure.select_traces(lambda trace: bool(trace.name)):
                # A bar has no symbol, and some traces have one for each point.
                sign = _SIGNS.get(str(trace.marker.to_plotly_json().get("symbol")), "●")
                legend[trace.name] = Key(unescape(trace.name), sign, trace.marker.color)
            figure.update_layout(showlegend=False)
            if height is not None:
                figure.update_layout(height=height, margin=_MARGIN)
            # Plotly escapes its JSON for a script element.
            html = figure.to_html(
                _SETTINGS, include_plotlyjs=False, full_html=False, div_id=f"{name}-{i}"
            )
            panels.append(Markup(html))
        return cls(panels, list(legend.values()))
