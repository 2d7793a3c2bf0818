from io import StringIO

import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import CandidatePool


def test_numbers_are_scaled_and_categories_are_one_hot():
    table = pd.DataFrame({"t": [300, 500, 400, None], "solvent": ["b", "a", " b", None]})
    pool = CandidatePool(table)
    assert pool.X[:, :3].tolist() == [[0, 1, 0], [1, 1, 0], [0.5, 1, 0], [0.5, 0, 1]]
    assert pool.X[:, 3:].tolist() == [[0, 0, 1], [0, 1, 0], [0, 0, 1], [1, 0, 0]]
    assert "give zero_if_blank): t (1)" in pool.report
    new = pd.DataFrame({"solvent": ["a"], "T": ["700"]})
    assert pool.encode(new).tolist() == [[2, 1, 0, 0, 1, 0]]


def test_what_does_not_describe_a_candidate_is_left_out_and_reported():
    n, rng = 180, np.random.default_rng(0)
    compound = np.arange(n) // 3
    table = pd.DataFrame(
        {
            "SampleID": rng.permutation(n),
            "code": [f"M-{i}" for i in range(n)],
            "step": np.arange(n),
            "refractive_index": rng.random(n),
            "formula": [f"C{i}" for i in compound],
            "mass": compound * 12.0,
            "radius": compound**0.5,
            "lab": "north",
            "purity": np.where(np.arange(n) < 150, rng.random(n), np.nan),
            "y": np.where(np.arange(n) < 150, 1.0, np.nan),
        }
    )
    pool = CandidatePool(table, outcomes=["y"], candidates=table.y.isna().to_numpy())
    assert pool.features == ["step", "refractive_index", "mass", "radius"]
    assert all(name in pool.report for name in ["SampleID", "code", "formula", "lab", "purity"])
    assert CandidatePool(table[["formula", "step"]]).features == ["formula", "step"]


def test_numbers_of_category_type_are_labels():
    assert CandidatePool(pd.DataFrame({"a": pd.Categorical([1, 5, 9, 1])})).X.shape == (4, 3)


def test_the_fingerprint_tells_tables_apart():
    table = pd.DataFrame({"a": [1.0, 2.0, 4.0], "b": list("xyx")})
    prints = [
        CandidatePool(t).fingerprint
        for t in (table, table.assign(a=table.a + np.array([0, 1e-15, 0])), table[::-1])
    ]
    assert prints[0] == prints[1] != prints[2]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1", "2..5", "3"], {}, r"'temp', row 1: expected a number, got '2\.\.5'"),
        ([1, 2, np.inf], {}, "'temp', row 2: expected a finite number"),
        ([1, 2, 3], {"features": ["tmp"]}, "no column 'tmp'. Did you mean 'temp'"),
        ([1, 2, 3], {"features": ["temp"], "outcomes": ["temp"]}, "cannot be a feature"),
        ([1, 2, 3], {"kinds": {"temp": "logs"}}, "no kind of column 'logs'. Did you mean 'log'"),
        ([1, 2, 3], {"kinds": {"tmp": "log"}}, "no column 'tmp'"),
        ([1, 2, 3], {"kinds": ["temp"]}, "Expected kinds such as"),
        ([1, -2, 3], {"kinds": {"temp": "log"}}, "row 1: expected no negative number"),
        (["a", "b", "c"], {"kinds": {"temp": "formula"}}, "row 0: expected a chemical formula"),
        ([1, 1, 1], {}, r"No column describes.*temp \(constant\)"),
    ],
)
def test_bad_features_are_named(cells, options, message):
    with pytest.raises(ValueError, match=message):
        CandidatePool(pd.DataFrame({"temp": cells}), **options)


def test_an_unknown_category_in_a_new_row_is_named():
    pool = CandidatePool(pd.DataFrame({"metal": ["Fe", "Cu", "Fe"]}))
    with pytest.raises(ValueError, match="one of 'Cu', 'Fe', got 'Zn'"):
        pool.encode(pd.DataFrame({"metal": ["Zn"]}))


def test_the_fingerprint_is_of_the_cells_whatever_their_file_or_encoding():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "x": 10 ** rng.uniform(-9, 9, 400),
            "single": rng.random(400, dtype=np.float32),
            "n": rng.integers(0, 5, 400),
            "on": rng.random(400) < 0.5,
            "metal": rng.choice(["Na", "K", "Li", "None", ""], 400),
        }
    )
    expected, text = CandidatePool(table).fingerprint, table.to_csv(index=False)
    for options in ({}, {"dtype": str, "keep_default_na": False}):
        assert CandidatePool(pd.read_csv(StringIO(text), **options)).fingerprint == expected
    assert CandidatePool(table, kinds={"x": "linear", "n": "category"}).fingerprint == expected
    changes = [{"x": 2 * table.x}, {"metal": table.metal.replace("Na", "")}]
    assert all(CandidatePool(table.assign(**each)).fingerprint != expected for each in changes)


def test_rows_with_the_same_features_have_one_recipe():
    table = pd.DataFrame(
        {
            "temp": ["40", "60", "40.0", "40", "60"],
            "metal": ["Na", "Na", "Na", "K", "Na"],
            "date": ["2024-01-01"] * 4 + ["2024-01-02"],
            "y": [1, 2, 3, 4, None],
        }
    )
    for each in (table, table.assign(id=list("abcdb"))):
        assert CandidatePool(each, outcomes=["y"]).recipe.tolist() == [0, 1, 0, 3, 1]


def test_a_pool_with_other_kinds_is_the_one_that_they_would_have_made():
    table = pd.DataFrame({"dose": [1, 2, 3, 4], "n": [1, 2, 1, 2]})
    pool, kinds = CandidatePool(table), {"dose": "log", "n": "category"}
    before = pool.X.clone()
    assert pool.with_kinds(kinds).X.equal(CandidatePool(table, kinds=kinds).X)
    assert pool.encode(table).equal(before)
