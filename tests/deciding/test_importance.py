"""Shares against analytic Sobol totals, and on tables whose structure is known."""

import numpy as np
import pandas as pd
import pytest
import torch

from botorch_pareto_shell.deciding import swaps
from botorch_pareto_shell.deciding.importance import importance
from botorch_pareto_shell.deciding.swaps import NothingToExplainError, Swaps
from tests.deciding.known import AMINES, LIGANDS, drawn, exactly, state, uniform
from tests.pretend_gpu import PretendGPU


def ishigami(a, b, c):
    a, b, c = (np.pi * (2 * x - 1) for x in (a, b, c))
    return torch.sin(a) * (1 + 0.1 * c**4) + 7 * torch.sin(b) ** 2


_A, _B, _AC = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 7**2 / 8, 0.01 * np.pi**8 * 8 / 225


@pytest.mark.parametrize(
    ("function", "totals"),
    [
        (lambda a, b, c: 3 * a + 2 * b + c, [9, 4, 1]),
        # The product has a variance of 36 / 144, which counts for both, and c one of 1 / 12.
        (lambda a, b, c: 6 * (a - 0.5) * (b - 0.5) + c, [3, 3, 1]),
        (ishigami, [_A + _AC, _B, _AC]),
        # A long tail is taken on a log scale.
        (lambda a, b, c: torch.exp(9 * a + 6 * b + 3 * c), [9, 4, 1]),
    ],
)
def test_the_shares_of_an_exact_model_are_its_sobol_totals(function, totals):
    table = uniform("abcd", 3000)
    table["y"] = function(*torch.tensor(table.to_numpy()).T[:3]).numpy()
    model = exactly(lambda a, b, c, d: function(a, b, c))
    shares = importance(*state(table, 150, model=model)).y
    np.testing.assert_allclose(shares[:3], np.divide(totals, sum(totals)), atol=0.03)
    assert shares.d == 0


def test_there_is_a_line_for_each_column_whatever_it_is_encoded_as():
    table = uniform(["a", "gappy"]).assign(
        ligand=drawn(LIGANDS),
        smiles=drawn(AMINES, seed=2),
        oxide=drawn(["TiO2", "ZnO", "Fe2O3"], seed=3),
    )
    table.loc[::7, "gappy"] = np.nan
    table = table.assign(y=table.ligand.map(LIGANDS) + 3 * table.a, z=table.smiles.str.len())
    planner, evidence = state(table, outcomes="yz")
    shares = importance(planner, evidence)
    assert len(planner.pool.layout) > len(shares)
    assert list(shares.index) == ["a", "gappy", "ligand", "smiles", "oxide"]
    np.testing.assert_allclose(shares.sum(), 1)
    variances = np.array([9 / 12, np.var(list(LIGANDS.values()))])
    np.testing.assert_allclose(shares.y[["a", "ligand"]], variances / variances.sum(), atol=0.05)
    assert shares.z.smiles > 0.95


@pytest.mark.parametrize("model", ["auto", "forest", "correlated"])
def test_each_model_ranks_the_true_factors_first(model):
    table = uniform("abcd").assign(y=lambda t: 2 * t.a + t.b, z=lambda t: t.c)
    shares = importance(*state(table, 80, "yz", model=model))
    assert shares.y.a > shares.y.b > 0.05 > shares.y[["c", "d"]].max()
    assert shares.z.c > 0.95


@pytest.mark.parametrize("model", ["gp", "neighbors"])
@pytest.mark.parametrize("hit", ["y", "y >= 1.2"])
def test_a_search_gives_an_idle_molecule_nothing(model, hit):
    table = uniform("ab").assign(smiles=drawn(AMINES), y=lambda t: t.a + t.b)
    table = table.assign(y=table.y >= 1.2) if hit == "y" else table
    shares = importance(*state(table, 100, hit=hit, model=model)).y
    assert shares[["a", "b"]].min() > 0.3
    assert shares.smiles < 0.05


def test_held_out_evidence_takes_away_an_effect_that_only_the_model_has():
    table = uniform("abc").assign(y=lambda t: t.a)
    shares = importance(*state(table, model=exactly(lambda a, b, c: a + b / 2))).y
    assert shares.b < 0.01  # The model's own share is 0.2.


def test_one_extreme_value_does_not_decide():
    table = uniform("abc").assign(y=lambda t: t.a)
    table.loc[table.b[:60].idxmax(), "y"] = 1e6
    spike = table.b[:60].max()
    model = exactly(lambda a, b, c: torch.where((b - spike).abs() < 0.002, 1e6, a))
    assert importance(*state(table, model=model)).y.a > 0.85
    assert importance(*state(table)).y.a > 0.85


def test_columns_that_follow_from_one_another_divide_one_share():
    table = uniform("a").assign(ligand=drawn(LIGANDS))
    table["y"] = table.ligand.map(LIGANDS) + 5 * table.a
    before = importance(*state(table)).y
    table["smiles"] = table.ligand.map(dict(zip(LIGANDS, AMINES[::5], strict=True)))
    table["bulky"] = table.ligand.isin(["C", "D"]).astype(float)
    after = importance(*state(table)).y
    assert after[["ligand", "smiles", "bulky"]].sum() == pytest.approx(before.ligand, abs=0.03)


def test_a_column_that_is_only_correlated_or_in_a_mixture_gets_little():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.dirichlet([1] * 4, 600), columns=list("abcd"))
    table = table.assign(near=table.a + random.normal(0, 0.1, 600), y=3 * table.a)
    assert importance(*state(table)).y.a > 0.95


def test_a_few_factors_are_found_among_many_columns():
    table = uniform([f"x{i}" for i in range(120)], 300).assign(y=lambda t: 2 * t.x70 + t.x119)
    shares = importance(*state(table)).y
    np.testing.assert_allclose(shares[["x70", "x119"]], [0.8, 0.2], atol=0.05)


def test_what_side_data_knows_goes_to_the_columns_that_it_depends_on():
    table = uniform("abc", 200).assign(y=lambda t: 2 * t.a + t.b)
    estimated = state(table.assign(rough=table.y + 1), 6, estimates={"y": "rough"})
    earlier = state(table, 6, earlier=[uniform("abc", 80, 5).assign(y=lambda t: 2 * t.a + t.b)])
    for shares in (importance(*estimated).y, importance(*earlier).y):
        assert list(shares.index) == ["a", "b", "c"]
        np.testing.assert_allclose(shares, [0.8, 0.2, 0], atol=0.1)


def test_known_and_constant_outcomes_are_left_out():
    table = uniform(["a", "b", "price"]).assign(y=lambda t: t.a, flat=1.0)
    table["toxicity"] = table.b.where(table.index % 2 == 0)
    objectives = {"price": "min", "flat": "max", "y": "max", "toxicity": "min"}
    shares = importance(*state(table, 40, ["y", "flat"], objectives=objectives, known=["toxicity"]))
    assert list(shares.columns) == ["y", "toxicity"]
    assert min(shares.y.a, shares.toxicity.b) > 0.95


def test_the_error_says_why_there_is_nothing_to_explain():
    table = uniform("ab").assign(y=lambda t: t.a)
    for n in (0, 1):
        planner, evidence = state(table, n)
        needed = planner.goal.min_observations
        with pytest.raises(
            NothingToExplainError, match=f"needs {needed} candidates .* 'y' has {n}"
        ):
            importance(planner, evidence)
    assert importance(*state(table, needed)).y.sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="every measured row has the same 'y'"):
        importance(*state(table.assign(y=False), hit="y"))


def test_rows_whose_molecule_does_not_parse_take_no_part():
    table = uniform("ab").assign(smiles=drawn(AMINES), y=lambda t: t.a + t.smiles.str.len() / 9)
    table.loc[[3, 100, 200], "smiles"] = "C(C"
    with pytest.warns(UserWarning, match="does not parse"):
        shares = importance(*state(table)).y
    assert shares[["a", "smiles"]].min() > 0.3
    assert shares.sum() == pytest.approx(1)


def test_the_answer_is_repeatable_and_leaves_the_planners_model_alone():
    planner, evidence = state(uniform("abc").assign(y=lambda t: t.a * t.b))
    model, first = planner.fit(evidence), importance(planner, evidence)
    assert planner.fit(evidence) is model
    pd.testing.assert_frame_equal(importance(planner, evidence), first, check_exact=True)


def test_the_pools_device_does_not_change_the_answer():
    table = uniform("ab", 100).assign(ligand=drawn(LIGANDS, 100), y=lambda t: t.a * t.b)
    with PretendGPU():
        there = importance(*state(table, 30, device="cuda"))
    pd.testing.assert_frame_equal(there, importance(*state(table, 30)), atol=1e-6)


@pytest.mark.parametrize("chunk", [1, 700, 2**22])
def test_swapped_features_are_those_of_the_table_with_swapped_cells(monkeypatch, chunk):
    monkeypatch.setattr(swaps, "_CHUNK", chunk)
    table = uniform("a").assign(ligand=drawn(LIGANDS), smiles=drawn(AMINES, seed=2))
    planner, evidence = state(table.assign(y=table.a + table.smiles.str.len()), 30)
    rows, donors, groups = np.arange(40, 45), np.arange(90, 95), [[], [2], [0, 1], [0, 1, 2]]
    found = Swaps(planner, evidence).predict(rows, donors, groups)
    for group, predicted in zip(groups, found, strict=True):
        cells = table.iloc[rows].copy()
        for name in table.columns[group]:
            cells[name] = table[name].to_numpy()[donors]
        expected = planner.predict(evidence, planner.pool.encode(cells)).median
        np.testing.assert_allclose(predicted, expected, rtol=1e-8)
