import itertools
import math

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from botorch_pareto_shell.files.sheet import read_sheet
from botorch_pareto_shell.tables.goals import Goal
from botorch_pareto_shell.tables.reading.outcomes import Notation, read_outcome
from botorch_pareto_shell.tables.replicates import disagreeing

nan = math.nan


def read(*cells, **options):
    return read_outcome(pd.Series(cells, name="y", dtype=object), **options)


@pytest.mark.parametrize(
    ("text", "value", "sd", "side", "unit"),
    [
        ("3.2 ± 0.4", 3.2, 0.4, 0, ""),
        ("-3.2+/-.4", -3.2, 0.4, 0, ""),
        ("3.2 nM", 3.2, nan, 0, "nM"),
        ("1e3eV", 1000, nan, 0, "eV"),
        ("3 ± 1 g/cm³", 3, 1, 0, "g/cm3"),
        ("(3 ± 1) mA h/g", 3, 1, 0, "mA h/g"),
        ("45% ± 2%", 45, 2, 0, "%"),
        (">10000", 1e4, nan, 1, ""),
        ("≤ 0.5 ppm", 0.5, nan, -1, "ppm"),
        (">= 2e-3", 0.002, nan, 1, ""),
    ],
)
def test_a_cell_gives_its_value_noise_side_and_unit(text, value, sd, side, unit):
    cells = read(text, "pending")
    np.testing.assert_array_equal([cells.values[0], cells.sd[0], cells.side[0]], [value, sd, side])
    assert Notation.of(pd.Series([text])).unit == unit


@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.just(nan) | st.floats(0, 1e9),
    st.sampled_from([-1, 0, 1]),
    st.sampled_from(["", "nM", "eV", "%"]),
)
def test_what_is_written_is_read_back_exactly(value, sd, side, unit):
    cells = read(value)
    cells.sd[:], cells.side[:] = sd, side
    np.testing.assert_equal(read(*Notation(unit).write(cells)), cells)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        *(
            ((1, word), r"row 1.*'<limit'.* or 0.*'failed'")
            for word in ("ND", "n.d.", "trace", "NR")
        ),
        *(((text,), "expected a number") for text in ("1O.5", "10-20", "5 ± x", "1 nM ± 1 mM")),
        (("1 nM", "2 nM", "3 uM"), "row 2: expected a number in nM"),
        (("1 nM", "2 nM", "3"), "row 2: expected a number in nM"),
        ((1, 2, "5k"), "row 2: expected a number, got '5k'"),
        (("poor", "good"), r"grades \(poor, good\), give their order"),
        ((">1e999",), "a finite number"),
    ],
)
def test_a_cell_that_cannot_be_read_is_named_with_what_to_do(cells, message):
    with pytest.raises(ValueError, match=message):
        read(*cells)


def test_grades_are_ranks_and_nothing_else_is_a_grade():
    values = read("None", " HIGH", "", "failed", 2.0, grades=["none", "2", "high"]).values
    np.testing.assert_array_equal(values, [0, 2, nan, nan, 1])
    with pytest.raises(ValueError, match=r"one of its grades \(low, high\)"):
        read("low", 1, grades=["low", "high"])


def test_decimal_commas_and_thousands_are_read_inside_such_cells(tmp_path):
    (path := tmp_path / "t.csv").write_text("x;y\n1;3,2 ± 0,4\n2;>10.000\n3;\n4;1.200,5\n", "utf-8")
    assert read_sheet(path, wanted=["y"]).table.y.tolist() == ["3.2 ± 0.4", ">10000", "", "1200.5"]
    path.write_text("x;y\n1,5;>10.000\n2,5;3\n", "utf-8")
    assert read_sheet(path, wanted=["y"]).table.y.tolist() == [">10000", "3"]


@pytest.mark.parametrize(
    ("condition", "allowed"),
    [("q >= fair", "fg"), ("q > Fair", "g"), ("fair > q", "p"), ("poor < q <= fair", "f")],
)
def test_a_grade_is_compared_by_its_order(condition, allowed):
    goal = Goal.parse(None, hit=condition, levels={"q": ["poor", "fair", "good"]})
    within = goal.feasible(torch.arange(3.0, dtype=torch.double)[:, None])
    assert "".join(itertools.compress("pfg", within)) == allowed


@pytest.mark.parametrize(
    ("condition", "wanted"), [("ok", 1), ("not ok", 0), ("OK == yes", 1), ("ok = false", 0)]
)
def test_a_limit_may_ask_for_a_yes_or_a_no(condition, wanted):
    goal = Goal.parse({"y": "max"}, condition, ["y", "ok"])
    assert goal.feasible(torch.tensor([[0.0, 0], [0, 1]]).double()).tolist() == [not wanted, wanted]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"known": ["z"]}, "got 'z'"),
        ({"known": ["y"]}, "an outcome to measure"),
        ({"bounds": {"y": (5, 1)}}, "Bounds of 'y'"),
        ({"noise": {"y": -1}}, "Noise of 'y'"),
        ({"noise": 2.0}, "noise as a dictionary"),
        ({"levels": {"y": ["a", "A"]}}, "different grades"),
    ],
)
def test_a_wrong_declaration_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        Goal.parse({"y": "max"}, **options)


@given(st.integers(0, 4), st.sampled_from([-1, 0, 1]), st.sampled_from(["<=", "<", ">", ">="]))
def test_a_bound_is_a_hit_only_if_every_value_that_it_allows_is_one(value, side, operator):
    goal = Goal.parse(None, hit=f"y {operator} 2")
    allowed = value + side * torch.logspace(-6, 6, 13, dtype=torch.double)[:, None]
    assured = goal.assured(torch.tensor([[value]]).double(), torch.tensor([[side]]))
    assert bool(goal.found(assured)) == bool(goal.found(allowed).all())


def test_a_bound_counts_on_the_front_as_the_worst_that_it_may_be():
    goal = Goal.parse({"a": "max", "b": "min"})
    Y = torch.tensor([[9, 5], [1, 7], [1, 8], [0, 0]]).double()
    side = torch.tensor([[0, 1], [1, 0], [0, 0], [-1, 1]])
    assert goal.strata(goal.assured(Y, side)).tolist() == [1, 1, 2, 0]


def test_replicates_disagree_only_far_beyond_the_usual_noise():
    rng, candidate = np.random.default_rng(0), np.repeat(np.arange(30), 2)
    values, unstated = rng.normal(size=30)[candidate] + rng.normal(0, 0.2, 60), np.full(60, nan)
    exact = np.zeros(60)
    assert disagreeing(values, exact, unstated, candidate) == []
    values[7] += 4
    assert [at.tolist() for at in disagreeing(values, exact, unstated, candidate)] == [[6, 7]]
    assert disagreeing(values, exact, np.ones(60), candidate) == []
