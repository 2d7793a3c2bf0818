"""The figures of shares and effects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell.deciding.effects import Effect
from botorch_pareto_shell.plots import plot_effects, plot_importance

MARKUP = "<a href='x'>A</a>"


def effect(values, **options):
    table = pd.DataFrame({"value": values, "predicted": [3.0, 2.0, 1.0], "n": [2, 0, 1]})
    measured = pd.DataFrame({"value": [values[i] for i in (0, 0, 2)], "measured": [3.5, 2.5, 1.0]})
    return replace(Effect("column", "yield", table, measured, 3), **options)


def test_bars_go_from_the_largest_down_and_the_rest_are_summed():
    shares = pd.DataFrame({"y": np.arange(20) / 190}, [f"x{i}" for i in range(20)])
    figure = plot_importance(shares)
    assert list(figure.layout.yaxis.ticktext) == [*shares.index[:7:-1], "8 others"]
    np.testing.assert_allclose(figure.data[0].x, np.r_[19:7:-1, 28] / 190)


def test_levels_have_their_measurements_and_an_unmeasured_one_is_open():
    names = [f"a long name, number {i} of the series of ligands" for i in range(2)]
    figure = plot_effects([effect([*names, ""], n_values=50)])
    measured, predicted = figure.data
    assert (list(measured.x), list(measured.y)) == ([3.5, 2.5, 1.0], [0, 0, 2])
    assert list(predicted.marker.symbol) == ["circle", "circle-open", "circle"]
    short = "a long na… ligands"
    assert list(figure.layout.yaxis.ticktext) == [f"{short} (2)", f"{short} (0)", "(blank) (1)"]
    assert names[1] in predicted.hovertext[1]
    assert "of 50" in figure.layout.annotations[0].text


def test_a_log_axis_keeps_a_dose_of_0():
    options = {"is_number": True, "is_log": True, "unit": "mg"}
    figure = plot_effects(
        [effect([1.0, 10.0, 100.0], **options), effect([0.0, 1.0, 10.0], **options)]
    )
    assert (figure.layout.xaxis.type, figure.layout.xaxis.title.text) == ("log", "column (mg)")
    assert list(figure.layout.xaxis2.ticktext) == ["0", "1", "10"]
    np.testing.assert_allclose(np.diff(figure.data[3].x), np.log(10))
    assert [trace.showlegend for trace in figure.data] == [True, True, False, False]


def test_a_graded_outcome_is_labelled_by_its_grades():
    figure = plot_effects([effect(list("ABC"), grades=("poor", "good"))])
    assert list(figure.layout.xaxis.ticktext) == ["poor", "good"]


def test_users_text_is_never_markup():
    named = {"column": MARKUP, "outcome": MARKUP, "grades": (MARKUP,)}
    curve = effect([1.0, 2.0, 3.0], is_number=True, unit=MARKUP, **named)
    for figure in (
        plot_effects([effect([MARKUP, "B", "C"], **named), curve]),
        plot_importance(pd.DataFrame({MARKUP: [1.0]}, [MARKUP])),
    ):
        assert "<a" not in str(figure.to_dict())
        assert "&lt;a href" in str(figure.to_dict())


def test_nothing_to_draw_is_refused():
    with pytest.raises(ValueError, match="at least one effect"):
        plot_effects([])
    with pytest.raises(ValueError, match="at least one column"):
        plot_importance(pd.DataFrame())
