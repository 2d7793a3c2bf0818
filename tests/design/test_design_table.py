import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from botorch_pareto_shell import design_table
from botorch_pareto_shell.design import stages


def rows(table):
    return list(table.itertuples(index=False, name=None))


def sampled(*factors, match="even sample", **options):
    with pytest.warns(UserWarning, match=match):
        table = design_table(*factors, **options)
    assert len(table) == options["max_rows"]
    assert not table.duplicated().any()
    return table


def test_rows_come_in_the_order_of_the_levels():
    factors = {"ligand": ["B", "A", None], "temp": (120, 90), "lot": ["007", "1.10"]}
    table = design_table(factors, outcomes=["yield", "cost"], identifier="run")
    assert table.columns.tolist() == ["run", *factors, "yield", "cost"]
    expected = list(itertools.product(["B", "A", ""], [120, 90], ["007", "1.10"]))
    assert rows(table[list(factors)].fillna({"ligand": ""})) == expected
    assert table.run.tolist() == [f"R{i:02}" for i in range(1, 13)]
    assert table[["yield", "cost"]].isna().all(axis=None)


def test_a_frame_may_have_columns_of_unequal_length():
    sheet = pd.DataFrame({"a": ["x", " ", "y"], "b": [1, 2, None], "c": [0.5, None, None]})
    table = design_table(sheet)
    assert table.to_csv(index=False).split()[1:] == ["x,1,0.5", "x,2,0.5", "y,1,0.5", "y,2,0.5"]


@pytest.mark.parametrize(
    ("given", "levels"),
    [
        ("0.1 to 0.4 step 0.1", [0.1, 0.2, 0.3, 0.4]),
        ("-0.3..0.3 by 0.3", [-0.3, 0.0, 0.3]),
        ("30 To 10 step 10", [30, 20, 10]),
        ("0 to 1 in 4 levels", [0.0, 0.333, 0.667, 1.0]),
        ("0.1 to 10 in 5 log levels", [0.1, 0.316, 1.0, 3.16, 10.0]),
        ("1e-9 to 1e-7 in 3 log levels", [1e-9, 1e-8, 1e-7]),
        ("1 to 8192 in 14 log levels", [2**i for i in range(14)]),
        ([0, "0 to 2 step 1", "2 to 10 step 4"], [0, 1, 2, 6, 10]),
        (["20 to 30", "30 to 40", "1:2:1"], ["20 to 30", "30 to 40", "1:2:1"]),
        (["1,2,4-triazole in toluene", "5 tons"], ["1,2,4-triazole in toluene", "5 tons"]),
        (range(3), [0, 1, 2]),
        (np.array([0.5, 1.5]), [0.5, 1.5]),
    ],
)
def test_levels_are_exactly_these(given, levels):
    assert repr(design_table({"x": given}).x.tolist()) == repr(levels)


def test_spellings_of_one_number_stay_apart():
    table = design_table({"version": ["1.1", "1.10", "1.2"]}, forbid="version == 1.10")
    assert table.version.tolist() == ["1.1", "1.2"]
    assert table.version.dtype == "category"


amounts = st.lists(st.integers(0, 8), min_size=1, max_size=5, unique=True)


@given(st.lists(amounts, min_size=4, max_size=4), st.integers(1, 14), st.sampled_from(["=", "<="]))
def test_a_design_is_the_filtered_product(levels, total, sign):
    # Tenths, with the errors of floating point.
    factors = {name: [0.1 * n for n in its] for name, its in zip("afbc", levels, strict=True)}
    options = {"mixtures": f"c + a + b {sign} {total / 10}", "forbid": ["a > f and a > 0.3"]}
    expected = [
        tuple(0.1 * n for n in (a, f, b, c))
        for a, f, b, c in itertools.product(*levels)
        if (a + b + c == total or (sign == "<=" and a + b + c < total)) and not a > max(f, 3)
    ]
    if not expected:
        with pytest.raises(ValueError, match=r"make that total|Every combination is forbidden"):
            design_table(factors, **options)
        return
    assert rows(design_table(factors, **options, max_rows=len(expected))) == expected
    if len(expected) > 1:
        count = f"There are {len(expected)} comb"
        fewer = sampled(factors, match=count, max_rows=len(expected) - 1, **options)
        assert set(rows(fewer)) < set(expected)


def test_a_mixture_is_listed_without_its_product():
    parts = [f"x{i}" for i in range(16)]  # The product has 6 ** 16 rows.
    table = design_table(mixtures=[" + ".join(parts) + " = 100 step 20", "Na+ + K+ = 1 step 0.5"])
    assert len(table.drop_duplicates()) == len(table) == math.comb(20, 5) * 3
    assert (table[parts].sum(axis=1) == 100).all()
    assert (table["Na+"] + table["K+"] == 1).all()


def test_parts_may_be_thirds_or_have_a_unit():
    thirds = dict.fromkeys("abc", np.linspace(0, 1, 4))
    assert len(design_table(thirds, mixtures="a+b+c=1")) == 10
    table = design_table({"a": ["10%", "30%"], "b": ["70%", "80%"]}, mixtures="a + b = 100%")
    assert rows(table) == [("30%", "70%")]


def test_a_sample_is_even_and_follows_the_seed():
    factors = {f"x{i}": range(10) for i in range(30)}
    table = sampled(factors, match="1.0e.30 combinations", max_rows=1000)
    # Independent draws would have a standard deviation of 9.5.
    assert (table.apply(pd.Series.value_counts) - 100).abs().max(axis=None) <= 4
    assert table.equals(sampled(factors, max_rows=1000))
    assert not table.equals(sampled(factors, max_rows=1000, seed=1))


@pytest.mark.parametrize("most_listed", [10**6, 30])
def test_a_sample_has_the_shares_of_the_whole(monkeypatch, most_listed):
    options = {"mixtures": "a + b + c + d = 20 step 1", "forbid": "b > 5 and t < 20"}
    whole = design_table({"t": range(40)}, **options)
    monkeypatch.setattr(stages, "_MOST_LISTED", most_listed)
    table = sampled({"t": range(40)}, max_rows=4000, **options)
    assert set(rows(table)) < set(rows(whole))
    for name in whole:
        shares = [part[name].value_counts(normalize=True) for part in (whole, table)]
        assert shares[0].sub(shares[1], fill_value=0).abs().max() < 0.01


def test_strict_conditions_leave_a_whole_table_of_a_vast_product():
    factors = {f"t{i}": range(14) for i in range(10)}
    table = design_table(factors, forbid=[f"t{i} >= t{i + 1}" for i in range(9)])
    assert rows(table) == list(itertools.combinations(range(14), 10))


def test_rows_too_rare_to_sample_are_an_error(monkeypatch):
    monkeypatch.setattr(stages, "_MOST_LISTED", 10)
    monkeypatch.setattr(stages, "_MOST_DRAWN", 10)
    with pytest.raises(ValueError, match="or at most 9 rows"):
        design_table({"a": range(9), "b": range(9)}, forbid="a != b", max_rows=20)


AB = {"a": [1, 2], "b": [1, 2]}


@pytest.mark.parametrize(
    ("factors", "options", "message"),
    [
        ({}, {}, "at least one factor"),
        ([1, 2], {}, "Expected factors"),
        ({"a": []}, {}, "Factor 'a': expected levels"),
        ({"a": [[1, 2]]}, {}, "texts or numbers"),
        ({"a": "x,y"}, {}, "a list of levels"),
        ({"a": 3}, {}, "a list of levels"),
        ({"a": [1, math.inf]}, {}, "finite"),
        ({"a": ["x", "x "]}, {}, "'x' twice"),
        ({"a": [1, 1.0]}, {}, "one number twice"),
        ({"a": "20 to 100"}, {}, "a range such as"),
        ({"a": "20:100:10"}, {}, "a range such as"),
        ({"a": [0, "20 C to 100 C step 10"]}, {}, "a range such as"),
        ({"a": "0 to 1 step 0.3"}, {}, "stop at 0.9"),
        ({"a": "0 to 1 step 0"}, {}, "above 0"),
        ({"a": "0 to 1 step 1e-30"}, {}, "at most 1,000,000 levels"),
        ({"a": "0 to 1 in 3 log levels"}, {}, "ends above 0"),
        ({"a": "0 to 1 in 1 levels"}, {}, "2 levels or more"),
        ({" ": [1]}, {}, "a name for each"),
        (AB, {"outcomes": "a"}, "'a' twice"),
        (AB, {"identifier": True}, "a name for each"),
        (AB, {"max_rows": 0}, "max_rows"),
        (AB, {"max_rows": 10**7}, "at most 5,000,000"),
        (AB, {"forbid": "a > 0"}, "Every combination"),
        (AB, {"forbid": "a == 3"}, "no a of '3'"),
        (AB, {"mixtures": "a + b"}, "Expected a mixture"),
        (AB, {"mixtures": "a + b >= 3"}, "Expected a mixture"),
        (AB, {"mixtures": "a + bb = 3"}, "Did you mean 'b'"),
        (AB, {"mixtures": "a + A = 2"}, "different parts"),
        (AB, {"mixtures": "a + b = 3 step 1"}, "each has its own"),
        ({"resin": [1]}, {"mixtures": "resn + b = 3 step 1"}, "Did you mean 'resin'"),
        (AB, {"mixtures": "a + b = 9"}, "from 2 to 4"),
        (AB, {"mixtures": "a + b = 0"}, "total above 0"),
        (AB, {"mixtures": ["a + b = 3", "a + c = 3 step 1"]}, "in two"),
        ({"a": [-1], "b": [2]}, {"mixtures": "a + b = 1"}, "0 or more"),
        ({"a": ["1 g"], "b": ["1 mg"]}, {"mixtures": "a + b = 2"}, "one unit"),
        ({}, {"mixtures": "a + b + c = 100 step 0.01"}, "larger step"),
    ],
)
def test_bad_input_is_named(factors, options, message):
    with pytest.raises(ValueError, match=message):
        design_table(factors, **options)
