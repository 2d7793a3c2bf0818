import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell.plots import plot_strata

TABLE = pd.DataFrame({"gain": [1.0, 2, 3, 9], "cost": [1.0, 2, 3, 900], "gap": [1.0, 2, 3, 4]})


def shapes(figure, kind, letter):
    """Where the lines or the bands lie along an axis."""
    own = figure.select_shapes({"type": kind, f"{letter}ref": letter})
    return [(shape[f"{letter}0"], shape[f"{letter}1"]) for shape in own]


def test_a_limit_is_a_line_with_the_excluded_side_shaded_to_the_edge():
    figure = plot_strata(TABLE, {"gain": "max", "cost": "min"}, constraints="2 <= gain <= 10")
    start, end = figure.layout.xaxis.range
    assert start < 1 < 10 < end
    assert shapes(figure, "line", "x") == [(2, 2), (10, 10)]
    assert shapes(figure, "rect", "x") == [(start, 2), (10, end)]
    assert shapes(figure, "rect", "y") == []


def test_a_logarithmic_axis_is_shaded_in_the_outcomes_units():
    figure = plot_strata(TABLE, {"gain": "max", "cost": "min"}, constraints="0 <= cost <= 100")
    assert shapes(figure, "line", "y") == [(100, 100)]
    assert shapes(figure, "rect", "y") == [(100, pytest.approx(10 ** figure.layout.yaxis.range[1]))]


def test_a_target_is_a_dashed_line():
    (line,) = plot_strata(TABLE, {"gap": 5.5}).layout.shapes
    assert (line.y0, line.line.dash) == (5.5, "dash")


@pytest.mark.parametrize(("limit", "is_shaded"), [("gap <= 1e6", False), ("gap >= 1e6", True)])
def test_a_far_limit_does_not_squash_the_rows(limit, is_shaded):
    figure = plot_strata(TABLE, {"gap": "max"}, constraints=limit)
    assert np.ptp(figure.layout.yaxis.range) < 4
    assert shapes(figure, "rect", "y") == [figure.layout.yaxis.range] * is_shaded
