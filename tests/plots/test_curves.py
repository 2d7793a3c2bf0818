import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell.plots import plot_advantage, plot_errors, plot_progress

RUNS = pd.DataFrame(
    {
        "method": ["rollout"] * 4 + ["greedy"] * 4,
        "repeat": [0, 0, 1, 1] * 2,
        "step": [1, 2] * 4,
        "n_hits": [0, 2, 0, 12, 1, 1, 1, 9],
    }
)


def lines(figure):
    return {trace.name: list(trace.y) for trace in figure.data if trace.mode != "none"}


def test_a_line_is_the_mean_and_its_band_one_standard_error():
    figure = plot_progress(RUNS)
    assert lines(figure) == {"rollout": [0, 7], "greedy": [1, 5]}
    assert list(figure.data[0].y) == pytest.approx([0, 12, 2, 0])


def test_advantage_is_paired_within_repeats():
    figure = plot_advantage(RUNS)
    assert lines(figure) == {"rollout minus greedy": [-1, 2]}
    assert list(figure.data[0].y) == pytest.approx([-1, 3, 1, -1])


def test_one_history_needs_no_method_and_skips_steps_without_errors():
    errors = {"global_error": [0.9, np.nan, 0.5], "shell_error": [np.nan, np.nan, 2.0]}
    figure = plot_errors(pd.DataFrame({"step": [1, 2, 3], **errors}))
    assert [(list(t.x), t.mode) for t in figure.data] == [([1, 3], "lines"), ([3], "markers")]


def test_each_group_has_its_own_panel_and_each_method_one_legend_entry():
    figure = plot_progress(pd.concat([RUNS.assign(case=name) for name in "ab"]), by="case")
    assert [note.text for note in figure.layout.annotations] == ["a", "b"]
    assert [trace.name for trace in figure.data if trace.showlegend] == ["rollout", "greedy"]


def test_a_label_is_not_read_as_markup():
    assert list(lines(plot_progress(RUNS[:4].assign(method="<b>")))) == ["&lt;b&gt;"]


def test_what_is_missing_is_named():
    with pytest.raises(ValueError, match="no column 'global_error'"):
        plot_errors(RUNS)
    with pytest.raises(ValueError, match="no method 'lookahead'"):
        plot_advantage(RUNS, baselines=["lookahead"])
