"""Where rows lie, in objective space or in feature space, and which of them were picked."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import torch
from plotly.colors import sample_colorscale

from ..support.errors import listed, unknown_name
from ..tables.goals import Goal, Hit
from .style import BLUE, GREY, RED, panels, require, text

Objectives = Mapping[str, str | float]
# Past this many markers SVG is too slow to pan, and WebGL takes over.
_SVG_MARKERS = 20_000


def plot_strata(
    table: pd.DataFrame,
    objectives: Objectives,
    *,
    constraints: Sequence[str] | None = None,
    shell: int = 3,
    picks: Iterable[object] | None = None,
) -> go.Figure:
    """The measured rows in objective space, with the strata of the ``shell`` in colour.

    Three or more objectives get a panel for each pair, and one is drawn against the rows' order.
    ``picks`` are index labels of rows to ring.
    """
    if shell < 1:
        raise ValueError(f"Expected a shell of at least 1, got {shell}.")
    goal = Goal.parse(objectives, constraints, table.columns)
    rings = None if picks is None else _known_rows(table, picks)
    return strata_figure(*_measured(table, goal), goal, shell, rings)


def strata_figure(
    Y: pd.DataFrame,
    stratum: np.ndarray,
    goal: Goal,
    shell: int,
    picks: pd.Index | None = None,
) -> go.Figure:
    """``plot_strata`` of rows whose values and strata have been found."""
    blues = sample_colorscale([BLUE, "#A6D4F0"], np.linspace(0, 1, max(shell - 1, 2)))
    objectives, is_within = goal.objectives, goal.feasible(torch.tensor(Y.to_numpy())).numpy()
    unranked = {"color": "#999999", "size": 5}
    layers = [
        ("Infeasible", (stratum == 0) & ~is_within, unranked | {"symbol": "x-thin-open"}),
        ("Only a bound", (stratum == 0) & is_within, unranked | {"symbol": "diamond-open"}),
        (f"Beyond the {shell}-shell", stratum > shell, {"color": GREY, "size": 4}),
        *(
            (f"Stratum {s}", stratum == s, {"color": blues[s - 2], "size": 6})
            for s in range(shell, 1, -1)
        ),
        ("Front", stratum == 1, {"color": RED, "size": 7}),
    ]
    if picks is not None:
        ring = {"color": "black", "size": 11, "symbol": "circle-open"}
        layers.append(("Picked", Y.index.isin(picks), ring))
    pairs = _pairs(objectives)
    figure, cells = panels([""] * len(pairs))
    for (x, y), cell in zip(pairs, cells, strict=True):
        across = pd.Series(np.arange(len(Y)), Y.index) if x is None else Y[x]
        for name, mask, marker in layers:
            _draw_rows(figure, cell, across[mask], Y[y][mask], name, marker)
        figure.update_xaxes({"title": "Row"} if x is None else _axis(Y[x], objectives[x]), **cell)
        figure.update_yaxes(_axis(Y[y], objectives[y]), **cell)
    return figure.update_layout(legend_traceorder="reversed")


def plot_selection_density(
    runs: pd.DataFrame,
    table: pd.DataFrame,
    objectives: Objectives,
    *,
    constraints: Sequence[str] | None = None,
) -> go.Figure:
    """The share of repeats in which each method picked each row, in objective space."""
    require(runs, ["method", "repeat", "row"])
    if len(objectives) < 2:
        raise ValueError(f"Expected two objectives or more, got {len(objectives)}.")
    goal = Goal.parse(objectives, constraints, table.columns)
    (Y, stratum), objectives = _measured(table, goal), goal.objectives
    _known_rows(table, runs["row"])
    methods = runs.groupby("method", sort=False)
    cases = [(str(name), own, pair) for pair in _pairs(objectives) for name, own in methods]
    figure, cells = panels([name for name, _, _ in cases], len(methods))
    for (_, own, (x, y)), cell in zip(cases, cells, strict=True):
        share = own["row"].value_counts(ascending=True) / own["repeat"].nunique()
        share = share[share.index.isin(Y.index)]  # A failed pick has no place to be drawn.
        picked, front = Y.loc[share.index], Y[stratum == 1]
        _draw_rows(figure, cell, Y[x], Y[y], "Rows", {"color": GREY, "size": 3})
        marker = {"color": share, "coloraxis": "coloraxis", "size": 4 + 5 * share}
        _draw_rows(figure, cell, picked[x], picked[y], "Picked", marker)
        ring = {"color": RED, "size": 10, "symbol": "circle-open", "opacity": 0.6}
        _draw_rows(figure, cell, front[x], front[y], "Front", ring)
        figure.update_xaxes(_axis(Y[x], objectives[x]), **cell)
        figure.update_yaxes(_axis(Y[y], objectives[y]), **cell)
        if cell["col"] > 1:
            figure.update_yaxes(title="", **cell)
    bar = {"title": "Share of<br>repeats", "thickness": 12}
    scale = ["#CFE6F5", BLUE, "#001A33"]
    return figure.update_layout(
        coloraxis={"colorscale": scale, "cmin": 0, "cmax": 1, "colorbar": bar}
    )


def plot_search_map(
    runs: pd.DataFrame, table: pd.DataFrame, x: str, y: str, *, hit: Hit, repeat: int = 0
) -> go.Figure:
    """Where the hits lie over columns ``x`` and ``y``, and where each method looked in a repeat.

    ``hit`` is a column of labels or a rule, as given to ``simulate``.
    """
    require(runs, ["method", "repeat", "row"])
    require(table, [x, y])
    if repeat not in set(runs["repeat"]):
        raise unknown_name("repeat", repeat, runs["repeat"].unique())
    Y, stratum = _measured(table, Goal.parse(None, None, table.columns, hit=hit))
    is_hit = pd.Series(table.index.isin(Y.index[stratum == 1]), table.index)
    methods = runs[runs["repeat"] == repeat].groupby("method", sort=False)["row"]
    titles = [f"{name}: {is_hit[_known_rows(table, rows)].sum()} hits" for name, rows in methods]
    figure, cells = panels([f"The table: {is_hit.sum()} hits", *titles], 4)

    def draw(cell: dict[str, int], rows: pd.DataFrame, name: str, colour: str, size: int) -> None:
        _draw_rows(figure, cell, rows[x], rows[y], name, {"color": colour, "size": size})

    for cell in cells:
        draw(cell, table[~is_hit], "Rows", "#E8E8E8", 3)
        draw(cell, table[is_hit], "Hits in the table", "#56B4E9", 4)
    for (_, rows), cell in zip(methods, cells[1:], strict=True):
        picked = table.loc[rows]
        draw(cell, picked[~is_hit[rows]], "Picked, a miss", "#333333", 4)
        draw(cell, picked[is_hit[rows]], "Picked, a hit", RED, 5)
    # A map's panels are nearer to square than a curve's.
    figure.update_layout(height=130 + 210 * cells[-1]["row"])
    return figure.update_xaxes(title=text(x)).update_yaxes(title=text(y), col=1)


def _measured(table: pd.DataFrame, goal: Goal) -> tuple[pd.DataFrame, np.ndarray]:
    """The outcomes of the fully measured rows, and their stratum numbers."""
    goal.check_units(table)
    cells = goal.read(table)
    Y = pd.DataFrame(cells.values, table.index, goal.outcomes)
    strata = goal.strata(goal.assured(torch.tensor(cells.values), torch.tensor(cells.side)))
    complete = Y.notna().all(axis=1).to_numpy()
    return Y[complete], strata.numpy()[complete]


def _known_rows(table: pd.DataFrame, rows: Iterable[object]) -> pd.Index:
    labels = pd.Index(list(rows))
    strangers = labels[~labels.isin(table.index)].unique()
    if len(strangers):
        raise ValueError(f"Expected picks among the table's index labels, got {listed(strangers)}.")
    return labels


def _pairs(objectives: Objectives) -> list[tuple[Any, Any]]:
    return list(combinations(objectives, 2)) or [(None, *objectives)]


def _axis(values: pd.Series, aim: str | float) -> dict[str, object]:
    """An axis that says which way is better, logarithmic if a few rows would squash the rest."""
    squashed = values.min() > 0 and values.max() > 50 * values.median()
    title = f"{text(values.name)} ({aim if isinstance(aim, str) else f'target {aim:g}'})"
    return {"title": title, "type": "log", "dtick": 1} if squashed else {"title": title}


def _draw_rows(
    figure: go.Figure,
    cell: dict[str, int],
    x: pd.Series,
    y: pd.Series,
    name: str,
    marker: Mapping[str, object],
) -> None:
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
