import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import CandidatePool


def test_numbers_are_scaled_and_categories_are_one_hot():
    table = pd.DataFrame({"t": [300, 500, 400, None], "solvent": ["b", "a", " b", None]})
    pool = CandidatePool(table)
    assert pool.X.tolist() == [[0, 0, 0, 1], [1, 0, 1, 0], [0.5, 0, 0, 1], [0.5, 1, 0, 0]]
    assert "median: t (1)" in pool.report
    assert pool.encode(pd.DataFrame({"solvent": ["a"], "T": ["700"]})).tolist() == [[2, 0, 1, 0]]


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
