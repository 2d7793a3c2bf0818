"""Effects against means over the pool that are worked out from the table."""

import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell.deciding.effects import effects
from tests.deciding.known import AMINES, LIGANDS, drawn, exactly, state, uniform
from tests.pretend_gpu import PretendGPU


def test_a_curve_is_the_mean_over_the_other_columns():
    table = uniform("ab", 256).assign(y=lambda t: 10 + 4 * t.a * t.b**2)
    model = exactly(lambda a, b: 10 + 4 * a * b**2)
    (effect,) = effects(*state(table, model=model), "a")
    curve = effect.table
    np.testing.assert_allclose(
        curve.predicted, 10 + 4 * curve.value * (table.b**2).mean(), atol=0.01
    )
    assert curve.value.is_monotonic_increasing
    assert (len(curve), curve.n.sum(), effect.n_values) == (24, 60, 256)
    assert (effect.is_number, effect.is_log, effect.is_chance) == (True, False, False)
    np.testing.assert_array_equal(effect.measured, table[["a", "y"]][:60])


def test_levels_go_from_the_highest_down_with_their_measurements():
    table = uniform("a", 256).assign(ligand=drawn(LIGANDS, 256))
    table["y"] = table.ligand.map(LIGANDS) + table.a
    counts = table.ligand[:60].value_counts()
    table.loc[0, "ligand"] = table.ligand[0].lower()  # A slip is its level.
    (effect,) = effects(*state(table), ["Ligand"])
    assert list(effect.table.value) == ["D", "C", "B", "A"]
    assert list(effect.table.n) == list(counts[effect.table.value])
    np.testing.assert_allclose(
        effect.table.predicted, table.a.mean() + np.r_[4, 2, 1, 0], atol=0.05
    )


def test_doses_keep_their_unit_and_scale_and_blanks_are_left_out():
    doses = drawn([0, 0.1, 1, 10, 100])
    table = uniform("a").assign(dose=[f"{dose:g} mg" for dose in doses], y=doses / (1 + doses))
    table.loc[::20, "dose"] = None
    (effect,) = effects(*state(table), ["dose"])
    assert (effect.unit, effect.is_log, list(effect.table.value)) == (
        "mg",
        True,
        [0, 0.1, 1, 10, 100],
    )
    values = effect.table.value
    np.testing.assert_allclose(effect.table.predicted, values / (1 + values), atol=0.05)
    assert effect.table.n.sum() == len(effect.measured) == 57


@pytest.mark.parametrize("others", [[], ["a"]])
def test_of_many_molecules_the_highest_and_lowest_are_kept(others):
    table = uniform("a")[others].assign(smiles=drawn(AMINES) if others else pd.Series(AMINES * 30))
    table["y"] = table.smiles.str.count("C") + table.smiles.str.count("O") / 2
    (effect,) = effects(*state(table, 100, features=[*others, "smiles"]), ["smiles"])
    assert list(effect.table.value) == AMINES[:-7:-1] + AMINES[5::-1]
    assert effect.n_values == 20
    assert set(effect.measured.value) <= set(effect.table.value)


def test_tied_columns_change_with_the_one_that_is_set():
    mixture = pd.DataFrame(np.random.default_rng(0).dirichlet([1] * 3, 600), columns=list("abc"))
    low, span = mixture.min(), mixture.max() - mixture.min()
    model = exactly(lambda a, b, c: 1 - (low.b + span.b * b) - (low.c + span.c * c))
    (effect,) = effects(*state(mixture.assign(y=mixture.a), model=model), ["a"])
    np.testing.assert_allclose(effect.table.predicted, effect.table.value, atol=1e-6)

    table = uniform("a").assign(ligand=drawn(LIGANDS), price=lambda t: t.ligand.map(LIGANDS))
    model = exactly(lambda *columns: 4 * columns[-1])
    (effect,) = effects(*state(table.assign(y=table.price), model=model), ["ligand"])
    assert dict(zip(effect.table.value, effect.table.predicted, strict=True)) == pytest.approx(
        LIGANDS
    )


def test_by_default_the_main_columns_come_foremost_first():
    table = uniform("abcd").assign(y=lambda t: t.a + 2 * t.c, z=lambda t: t.d)
    found = effects(*state(table, outcomes="yz"))
    assert [(e.column, e.outcome) for e in found] == [(c, o) for c in "dca" for o in "yz"]


def test_a_search_by_labels_has_chances_and_a_graded_outcome_its_grades():
    table = uniform("ab")
    (effect,) = effects(*state(table.assign(y=table.a > 0.6), hit="y"), ["a"])
    assert effect.is_chance
    assert 0 < effect.table.predicted.iloc[0] < 0.2 < 0.8 < effect.table.predicted.iloc[-1] < 1
    grades = ["poor", "fair", "good"]
    table["y"] = np.array(grades)[(2.99 * table.a).astype(int)]
    (effect,) = effects(*state(table, levels={"y": grades}), ["a"])
    assert (effect.grades, effect.is_chance) == (tuple(grades), False)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("temprature", "no column 'temprature'. Did you mean 'temperature'"),
        ("id", r"'id' is no feature: it is left out \(an identifier\)"),
        ("y", "'y' is no feature"),
    ],
)
def test_a_column_that_is_no_feature_is_refused(name, message):
    table = uniform(["temperature", "b"]).assign(
        id=lambda t: "r" + t.index.astype(str), y=lambda t: t.b
    )
    with pytest.raises(ValueError, match=message):
        effects(*state(table), [name])


def test_the_pools_device_does_not_change_the_effect():
    table = uniform("a", 100).assign(ligand=drawn(LIGANDS, 100), y=lambda t: t.a)
    with PretendGPU():
        (there,) = effects(*state(table, 30, device="cuda"), ["a"])
    pd.testing.assert_frame_equal(there.table, effects(*state(table, 30), ["a"])[0].table)
