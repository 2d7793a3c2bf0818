import math

import pytest
import torch

from botorch_pareto_shell.tables.goals import Goal, parse_bounds


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ("cost <= 5", {"cost": (-math.inf, 5)}),
        ("-1e-3≤cost (€/kg)", {"cost (€/kg)": (-1e-3, math.inf)}),
        (["2 >= gap >= 1", "gap <= 1.5"], {"gap": (1, 1.5)}),
    ],
)
def test_conditions_become_intervals(conditions, expected):
    assert parse_bounds(conditions) == expected


def test_a_strict_inequality_leaves_its_limit_out():
    Y = torch.tensor([[0.0, 1.0], [0.0, 2.0]], dtype=torch.double)
    assert Goal.parse({"a": "max"}, "b < 2").feasible(Y).tolist() == [True, False]
    assert Goal.parse({"a": "max"}, "b <= 2").feasible(Y).tolist() == [True, True]


@pytest.mark.parametrize("text", ["cost", "cost = 5", "a < b", "1 < 2", "cost <= 1,5", "a < nan"])
def test_a_malformed_condition_is_quoted(text):
    with pytest.raises(ValueError, match=f"got '{text}'"):
        parse_bounds([text])


def test_contradicting_conditions_are_refused():
    with pytest.raises(ValueError, match="'gap' leave no range"):
        parse_bounds(["gap >= 2", "gap <= 1"])


def test_strata_follow_directions_and_targets_over_complete_feasible_rows():
    goal = Goal.parse({"a": "min", "b": 1.0}, ["c >= 0"])
    Y = torch.tensor([[1, 1.1, 0], [1, 0.5, 0], [0, 1, -1], [0, 1, math.nan], [0, 9, 0]]).double()
    assert goal.strata(Y).tolist() == [1, 2, 0, 0, 1]
