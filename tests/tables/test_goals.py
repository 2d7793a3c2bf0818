import math

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from botorch_pareto_shell.tables.goals import Goal
from botorch_pareto_shell.tables.reading.conditions import parse_bounds


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ("cost <= 5", {"cost": (-math.inf, 5)}),
        ("-1e-3≤cost (€/kg)", {"cost (€/kg)": (-1e-3, math.inf)}),
        (["2theta <= 30", "10 <= 2theta"], {"2theta": (10, 30)}),
        (["2 >= gap >= 1", "gap <= 1.5"], {"gap": (1, 1.5)}),
    ],
)
def test_conditions_become_intervals(conditions, expected):
    assert parse_bounds(conditions) == (expected, ())


def test_a_strict_inequality_leaves_its_limit_out():
    Y = torch.tensor([[0.0, 1.0], [0.0, 2.0]], dtype=torch.double)
    assert Goal.parse({"a": "max"}, "b < 2").feasible(Y).tolist() == [True, False]
    assert Goal.parse({"a": "max"}, "b <= 2").feasible(Y).tolist() == [True, True]


@pytest.mark.parametrize(
    "text", ["cost", "cost = 5", "a < b", "1 < 2", "cost <= 1,5", "a < nan", "a < 5 and b < 3"]
)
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


@pytest.mark.parametrize(
    ("stated", "description", "found", "quantities"),
    [
        ({"objectives": {"a": "min"}}, "Minimise a.", [True, False], ["a"]),
        (
            {"objectives": {"a": 1}, "constraints": "a < 2"},
            "Bring a near 1, with a ≤ 2.",
            [False, True],
            ["a"],
        ),
        ({"hit": "a <= 0.5"}, "Find the most rows with a ≤ 0.5.", [True, False], ["a"]),
        ({"hit": "a"}, "Find the most rows where a is true.", [False, True], []),
    ],
)
def test_a_goal_says_what_it_looks_for(stated, description, found, quantities):
    goal = Goal.parse(**{"objectives": None} | stated)
    assert (goal.description, goal.quantities) == (description, quantities)
    assert goal.found(torch.tensor([[0.0], [1.0]]).double()).tolist() == found


@given(st.floats(-1e300, 1e300), st.sampled_from(["<", "<=", ">", ">="]))
def test_conditions_are_read_back_exactly(limit, sign):
    goal = Goal.parse({"a": "max"}, f"cost (€) {sign} {limit}")
    assert parse_bounds(goal.conditions())[0] == goal.bounds


@pytest.mark.parametrize(
    ("name", "cell", "text", "refusal"),
    [
        ("ic", "3 nM", "ic <= 50 nM", None),
        ("ic", "3 μM", "50 uM >= ic", None),
        ("ic (nM)", "3", "ic (nM) <= 50nM", None),
        ("ic", "3", "ic <= 50%", None),
        ("ic", "3 nM", "ic <= 50 mM", "in mM, but the column is in nM"),
        ("ic", "3", "ic <= 50k", "in k, but the column shows no unit"),
    ],
)
def test_a_limit_may_name_its_column_s_unit_and_no_other(name, cell, text, refusal):
    goal, table = Goal.parse(None, hit=text), pd.DataFrame({name: [cell]})
    if refusal:
        with pytest.raises(ValueError, match=refusal):
            goal.for_table(table)
    else:
        assert goal.for_table(table).bounds == {name: (-math.inf, 50)}


@pytest.mark.parametrize(
    ("text", "ending"),
    [("solvent != DMF", "when suggesting."), ("q >= fair", "levels."), ("q <= 1,5", "1,5'.")],
)
def test_the_advice_on_a_condition_fits_it(text, ending):
    with pytest.raises(ValueError, match=f"{ending}$"):
        Goal.parse({"a": "max"}, text)
