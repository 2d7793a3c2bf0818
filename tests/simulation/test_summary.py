import pandas as pd
import pytest

from botorch_pareto_shell import summarize

RUNS = pd.DataFrame(
    {
        "method": list("bbbbaaaa"),
        "repeat": [0, 0, 1, 1] * 2,
        "step": [1, 2] * 4,
        "n_front": [1, 2, 1, 12, 0, 1, 1, 9],
    }
)


def test_means_and_standard_errors_are_over_repeats_at_one_step():
    assert summarize(RUNS).index.tolist() == ["b", "a"]
    assert summarize(RUNS).loc["b"].tolist() == pytest.approx([2, 7, 5])
    assert summarize(RUNS, step=1).loc["a"].tolist() == pytest.approx([2, 0.5, 0.5])


def test_a_paired_difference_is_free_of_the_luck_of_the_start():
    assert summarize(RUNS, versus="a").loc["b"].tolist() == pytest.approx([2, 2, 1])


def test_what_cannot_be_summarised_is_named():
    with pytest.raises(ValueError, match="from 1 to 2, got 3"):
        summarize(RUNS, step=3)
    with pytest.raises(ValueError, match="no method 'c'"):
        summarize(RUNS, versus="c")
    with pytest.raises(ValueError, match="one study"):
        summarize(pd.concat([RUNS, RUNS]))
