"""Where rows lie, in objective space or in feature space, and which of them were picked."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import torch
from plotly.colors import sample_colorscale

from ..support.errors import listed, unknown_name
from ..tables.goals import Goal, Hit
from .limits import draw_limits
from .points import (
    INFEASIBLE,
    ONLY_A_BOUND,
    Marker,
    axis_of,
    draw_layers,
    draw_rows,
    pairs_of,
    unranked,
)
from .style import BLUE, GREY, RED, panels, require, text

Objectives = Mapping[str, str | float]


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
    ``picks`` are index labels of rows to ring. What a limit on an objective excludes is shaded, and
    a target is a dashed line.
    """
    if shell < 1:
        raise ValueError(f"Expected a shell of at least 1, got {shell}.")
    goal = Goal.parse(objectives, constraints, table.columns)
    rings = None if picks is None else _known_rows(table, picks)
    Y, stratum = _measured(table, goal)
    blues = sample_colorscale([BLUE, "#A6D4F0"], np.linspace(0, 1, max(shell - 1, 2)))
    is_infeasible, is_bound = unranked(Y, stratum, goal)
    layers: list[tuple[str, np.ndarray, Marker]] = [
        ("Infeasible", is_infeasible, INFEASIBLE),
        ("Only a bound", is_bound, ONLY_A_BOUND),
        (f"Beyond the {shell}-shell", stratum > shell, {"color": GREY, "size": 4}),
        *(
            (f"Stratum {s}", stratum == s, {"color": blues[s - 2], "size": 6})
            for s in range(shell, 1, -1)
        ),
        ("Front", stratum == 1, {"color": RED, "size": 7}),
    ]
    if rings is not None:
        ring = {"color": "black", "size": 11, "symbol": "circle-open"}
        layers.append(("Picked", Y.index.isin(rings), ring))
    pairs = pairs_of(goal)
    figure, cells = panels([""] * len(pairs))
    for pair, cell in zip(pairs, cells, strict=True):
        draw_layers(figure, cell, Y, goal, pair, layers)
        draw_limits(figure, cell, goal, pair)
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
    Y, stratum = _measured(table, goal)
    _known_rows(table, runs["row"])
    methods = runs.groupby("method", sort=False)
    cases = [(str(name), own, pair) for pair in pairs_of(goal) for name, own in methods]
    figure, cells = panels([name for name, _, _ in cases], len(methods))
    for (_, own, (x, y)), cell in zip(cases, cells, strict=True):
        share = own["row"].value_counts(ascending=True) / own["repeat"].nunique()
        share = share[share.index.isin(Y.index)]  # A failed pick has no place to be drawn.
        picked, front = Y.loc[share.index], Y[stratum == 1]
        draw_rows(figure, cell, Y[x], Y[y], "Rows", {"color": GREY, "size": 3})
        marker = {"color": share, "coloraxis": "coloraxis", "size": 4 + 5 * share}
        draw_rows(figure, cell, picked[x], picked[y], "Picked", marker)
        ring = {"color": RED, "size": 10, "symbol": "circle-open", "opacity": 0.6}
        draw_rows(figure, cell, front[x], front[y], "Front", ring)
        figure.update_xaxes(axis_of(Y[x], goal), **cell)
        figure.update_yaxes(axis_of(Y[y], goal), **cell)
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
        draw_rows(figure, cell, rows[x], rows[y], name, {"color": colour, "size": size})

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
