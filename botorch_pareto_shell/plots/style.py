"""What every figure shares: colours, panels and the wording of axes."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import cycle
from math import ceil

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from ..support.errors import unknown_name

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, RED, GREY = "#0072B2", "#D55E00", "#C8C8C8"
_USUAL = {
    "pnd": BLUE,
    "hpi": "#009E73",
    "pje": RED,
    "scv": "#CC79A7",
    "ehvi": "#E69F00",
    "ppo": "#56B4E9",
    "random": "#808080",
    "rollout": BLUE,
    "lookahead": "#009E73",
    "greedy": RED,
}
_SPARE = ("#000000", "#882255", "#999933", "#332288")


def colours(methods: Iterable[str]) -> dict[str, str]:
    """A colour for each method. A built-in method has the same one in every figure."""
    names = list(dict.fromkeys(methods))
    taken = {_USUAL[name] for name in names if name in _USUAL}
    free = cycle(c for c in dict.fromkeys((*_USUAL.values(), *_SPARE)) if c not in taken)
    return {name: _USUAL.get(name) or next(free) for name in names}


def text(label: object) -> str:
    """A user's label, kept from being read as Plotly's markup."""
    return escape(str(label), quote=False)


def require(table: pd.DataFrame, columns: Iterable[str]) -> None:
    """Refuse a table that lacks one of the columns to draw."""
    for column in columns:
        if column not in table.columns:
            raise unknown_name("column", column, table.columns)


def panels(titles: Sequence[str], per_row: int = 3) -> tuple[go.Figure, list[dict[str, int]]]:
    """A grid with one panel a title, and each panel's ``row`` and ``col``."""
    n_columns = min(len(titles), per_row)
    n_rows = ceil(len(titles) / n_columns)
    figure = make_subplots(
        n_rows,
        n_columns,
        subplot_titles=[text(title) for title in titles],
        horizontal_spacing=0.26 / n_columns,
        vertical_spacing=0.3 / n_rows,
    )
    figure.update_annotations(font_size=14)
    figure.update_layout(
        template="simple_white",
        height=80 + 330 * n_rows,
        margin={"l": 70, "r": 20, "t": 70, "b": 55},
        legend={"orientation": "h", "yref": "container", "y": 0.99, "yanchor": "top"},
    )
    figure.update_yaxes(title_standoff=6, exponentformat="power")
    figure.update_xaxes(title_standoff=6, exponentformat="power")
    cells = [divmod(i, n_columns) for i in range(len(titles))]
    return figure, [{"row": row + 1, "col": column + 1} for row, column in cells]
