import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botorch_pareto_shell import Campaign

GOAL = {"yield": "max", "cost": "min"}


def table(*lines, columns=tuple(GOAL)):
    return pd.DataFrame(lines, columns=list(columns)).assign(x=np.sin(np.arange(len(lines))))


def why(rows):
    return rows.why.to_dict()


def test_a_front_is_summed_up_by_its_ends_and_its_knee():
    lines = table((99, 100), (10, 1), (90, 5), (50, 50), (95, 60), (12, 2))
    best = why(Campaign(lines, GOAL).recommend())
    assert list(best.items())[:3] == [(0, "best yield"), (1, "best cost"), (2, "balanced")]
    assert 3 not in best


def test_a_long_front_gives_few_rows_that_are_spread_along_it():
    angle = np.linspace(0, np.pi / 2, 101)
    best = why(Campaign(table(*zip(np.sin(angle), -np.cos(angle), strict=True)), GOAL).recommend())
    assert [best[row] for row in (100, 0, 50)] == ["best yield", "best cost", "balanced"]
    leaning = {reason: row for row, reason in best.items()}
    assert len(best) == 5
    assert 10 < leaning["balanced, better cost"] < 40
    assert 60 < leaning["balanced, better yield"] < 90


def test_a_row_that_is_best_in_all_is_the_one_recommendation():
    best = Campaign(table((9, 1), (5, 5), (1, 2)), GOAL).recommend()
    assert why(best) == {0: "best yield, best cost"}


def test_rows_within_the_noise_are_grouped_even_if_they_are_off_the_front():
    lines = table((90, 10), (89, 10.1), (89.5, 9.9), (80, 10), (20, 1))
    best = Campaign(lines, GOAL, noise={"yield": 2, "cost": 0.5}).recommend()
    assert best.ties.to_dict() == {0: "2, 1", 4: ""}
    assert Campaign(lines, GOAL).recommend().ties.to_dict() == {0: "", 4: "", 2: ""}


def test_replicates_give_the_noise_and_the_means():
    means = np.repeat([50, 49.5, 30, 20], 3)
    lines = pd.DataFrame({"x": np.repeat([1.0, 2, 3, 4], 3), "y": means + np.tile([-2, 0, 2], 4)})
    best = Campaign(lines, {"y": "max"}).recommend()
    assert best[["y", "n", "why", "ties"]].to_numpy().tolist() == [
        [50, 3, "best y", "3"],
        [30, 3, "next best", ""],
        [20, 3, "next best", ""],
    ]


def test_no_row_past_a_limit_is_recommended_or_ties():
    lines = table((99, 50.1), (98.9, 49.9), (10, 1))
    best = Campaign(lines, GOAL, constraints="cost <= 50", noise={"yield": 1, "cost": 1})
    assert best.recommend().ties.to_dict() == {1: "", 2: ""}


def test_a_value_below_detection_is_not_taken_for_its_bound():
    best = why(Campaign(table(("<50", 1), (40, 9), (30, 5)), GOAL).recommend())
    assert best == {1: "best yield", 0: "best cost", 2: "balanced"}


@pytest.mark.parametrize(
    ("hit", "order"),
    [
        ("yield >= 20", [2, 0, 3]),
        ("yield <= 60", [1, 3, 0]),
        ("15 <= yield <= 60", [3, 0]),
        (["yield >= 20", "cost <= 10"], [0, 3, 2]),
    ],
)
def test_hits_come_best_first(hit, order):
    campaign = Campaign(table((55, 3), (10, 1), (90, 9.9), (40, 2)), hit=hit, features=["x"])
    assert campaign.front().index.tolist() == order
    assert why(campaign.recommend()) == {order[0]: "best hit"} | dict.fromkeys(
        order[1:], "next best"
    )


def test_labels_are_all_alike_and_yet_no_ties():
    best = Campaign(table(*[[1], [0]] * 7, columns=["active"]), hit="active").recommend()
    assert why(best) == dict.fromkeys([0, 2, 4, 6, 8], "hit")
    assert set(best.ties) == {""}


@pytest.mark.parametrize("goal", [{"objectives": GOAL}, {"hit": "yield >= 1"}])
def test_nothing_measured_gives_no_rows(goal):
    best = Campaign(table(*[(None, None)] * 3), features=["x"], **goal).recommend()
    assert best.empty
    assert {"why", "ties"} <= set(best)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.integers(0, 6)] * 3), min_size=2, max_size=25))
def test_a_recommendation_is_a_few_front_rows_with_every_best(lines):
    campaign = Campaign(table(*lines, columns="abc"), dict.fromkeys("abc", "max"))
    best, Y = campaign.recommendation().rows[list("abc")].to_numpy(float), np.array(lines)
    assert (best.max(0) == Y.max(0)).all()
    assert len(np.unique(best, axis=0)) == len(best) <= 6
    assert not ((best[:, None] <= Y).all(2) & (best[:, None] < Y).any(2)).any()


def test_one_stray_replicate_does_not_make_every_row_a_tie():
    y = np.repeat([60.0, 45, 30, 20, 10], 3) + np.tile([-0.5, 0, 0.5], 5)
    y[0] = 160
    lines = pd.DataFrame({"x": np.repeat([1.0, 2, 3, 4, 5], 3), "y": y})
    assert not any(map(len, Campaign(lines, {"y": "max"}).recommendation().ties))
