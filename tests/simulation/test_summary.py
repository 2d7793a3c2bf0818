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


def progress(**found):
    """Runs from the front rows found so far, in each repeat, of 4 that there are."""
    lines = [
        (method, repeat, step, n, 4 - n)
        for method, repeats in found.items()
        for repeat, counts in enumerate(repeats)
        for step, n in enumerate([0, 0, *counts], -1)
    ]
    runs = pd.DataFrame(lines, columns=["method", "repeat", "step", "n_front", "n_left"])
    return runs.assign(step=runs["step"].clip(0))


RACE = progress(
    quick=[[1, 2, 3, 4, 4], [0, 1, 2, 3, 4], [1, 2, 3, 4, 4]],
    slow=[[0, 0, 1, 1, 2], [0, 1, 1, 2, 2], [0, 0, 0, 1, 1]],
)


@pytest.mark.parametrize(
    ("target", "picks"), [(1, 4 / 3), (0.5, 7 / 3), (0.6, 10 / 3), (1.0, 13 / 3), ("all", 13 / 3)]
)
def test_the_picks_to_a_count_a_share_and_all(target, picks):
    line = summarize(RACE, target=target).loc["quick"]
    assert line[["reached", "picks", "picks_se"]].tolist() == pytest.approx([1, picks, 1 / 3])


def test_repeats_that_fall_short_are_not_left_out_of_the_picks():
    def slow(**options):
        return summarize(RACE, **options).loc["slow", ["reached", "picks", "picks_median"]].tolist()

    nan = float("nan")
    assert slow(target=2) == pytest.approx([2 / 3, nan, 5], nan_ok=True)
    assert slow(target=2, step=4) == pytest.approx([1 / 3, nan, nan], nan_ok=True)
    assert summarize(RACE, target=1, versus="quick").loc["slow", "picks"] == pytest.approx(5 / 3)
    assert summarize(RACE, target=2, versus="quick")["picks"].isna().all()


def test_with_nothing_left_to_find_all_takes_no_pick():
    assert summarize(RACE.assign(n_front=0, n_left=0), target="all")["picks"].tolist() == [0, 0]


@pytest.mark.parametrize("target", [0, -1, 1.5, True, "half", float("nan")])
def test_a_target_that_means_nothing_is_refused(target):
    with pytest.raises(ValueError, match="Expected a target"):
        summarize(RACE, target=target)
