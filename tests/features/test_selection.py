import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import Campaign, CandidatePool

N, MEASURED = 60, 40
ROWS, VALUES = np.arange(N), np.random.default_rng(0).random(N)
DONE = ROWS < MEASURED


def pool(name, cells, **options):
    table = pd.DataFrame({"x": VALUES[::-1], name: cells, "y": np.where(DONE, VALUES, np.nan)})
    return CandidatePool(table, outcomes=["y"], **options)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("purity", np.where(DONE, VALUES, np.nan), "filled only for measured rows"),
        ("purity", np.where(DONE, VALUES.astype(str), "-"), "filled only for measured rows"),
        ("profit", np.where(DONE, 3 * VALUES, 0), "filled only for measured rows"),
        ("done", DONE.astype(int), "filled only for measured rows"),
        (
            "ratio",
            np.where(DONE, (ROWS % 3).astype(str), "#DIV/0!"),
            "filled only for measured rows",
        ),
        ("Sample #", ROWS + 1, "an identifier"),
        ("well", [f"{i + 1}C" for i in ROWS], "an identifier"),
        ("product", [f"{i // 2}{'gh'[i % 2]}" for i in ROWS], "an identifier"),
        ("purity", np.where(DONE, VALUES.astype(str), "later"), "filled only for measured rows"),
        ("stage", np.where(ROWS < 30, "done", "to do"), "a status"),
        ("Trial", ROWS + 1, "an identifier"),
        ("operator", np.where(DONE, "AB", "n/a"), "filled only for measured rows"),
        ("status", np.where(DONE, "done", "planned"), "filled only for measured rows"),
        (
            "status",
            np.where(DONE, "done", np.resize(["planned", "ordered"], len(DONE))),
            "filled only for measured rows",
        ),
        ("notes", np.where(ROWS % 9, "", "check"), "mostly empty for the candidates"),
        ("vial", [f"{i:03}" for i in ROWS], "an identifier"),
        ("Sample No.", ROWS + 100, "an identifier"),
        ("ID", [*map(str, ROWS[1:]), "7b"], "an identifier"),
        ("Unnamed: 0", ROWS, "an identifier"),
        ("vector", [np.array([i, 1]) for i in ROWS], "an identifier"),
        ("made", [f"{1 + i % 9:02}.03.2024" for i in ROWS], "a date"),
        ("made", [f"{1 + i % 9} Mar 2024" for i in ROWS], "a date"),
        ("made", 45000 + ROWS % 9, "probably dates, as a spreadsheet's day numbers"),
        ("start date", 45000 + ROWS % 9, "a date"),
    ],
)
def test_a_column_that_says_nothing_of_a_candidate_is_left_out(name, cells, reason):
    made = pool(name, cells)
    assert (made.features, made.left_out) == (["x"], {name: reason})


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("temp", np.where(DONE, 300 + ROWS, 298), "number"),
        ("base", np.where(DONE & (ROWS % 2 == 0), "KOH", "none"), "category"),
        ("dopant", np.where(DONE, ROWS % 3, 0), "number"),
        ("rpm", 42000 + 500 * (ROWS % 9), "number"),
        ("carbon_number", ROWS % 12, "number"),
        ("catalyst_id", ROWS % 4, "category"),
        ("facet", np.where(ROWS % 2, "(100)", "(111)"), "category"),
    ],
)
def test_a_real_feature_is_kept(name, cells, kind):
    assert pool(name, cells).layout[1][:2] == (name, kind)


def test_a_column_of_measured_rows_is_refused_even_by_name():
    with pytest.raises(ValueError, match="'purity' cannot be a feature: it is filled only for"):
        pool("purity", np.where(DONE, VALUES, np.nan), features=["x", "purity"])


@pytest.mark.parametrize("form", ["({:.2f})", "{:.2f}-", "0,{:.0f}5"])
def test_numbers_in_a_foreign_notation_do_not_become_categories(form):
    with pytest.raises(ValueError, match="'shift', row 0: expected a number"):
        pool("shift", [form.format(value) for value in VALUES])


def test_a_stray_spelling_joins_its_category_and_two_common_ones_stay_apart():
    made = pool("gas", ["koh.", "Cafe\u0301", *["KOH", "Café", "Co", "CO"] * 14, "KOH", ""])
    assert made.layout[1].stop - made.layout[1].start == 5
    assert made.X[:2, 1:].equal(made.X[2:4, 1:])
    assert "'koh.' read as 'KOH' in gas" in made.report
    assert "Gaps kept as a category: gas (1)" in made.report


def test_a_column_can_be_ignored_by_name():
    assert pool("price", VALUES, ignore="Price").left_out == {"price": "as asked"}


@pytest.mark.parametrize(
    ("name", "levels"),
    [("solvent", ["water", "ethanol", "toluene", "acetone"]), ("smiles", ["CCO", "CCCCO"])],
)
def test_a_factor_stays_when_only_its_first_level_has_been_measured(name, levels):
    table = pd.DataFrame({name: np.repeat(levels, 12), "temp": np.arange(12 * len(levels)) % 12})
    table["y"] = table.temp.where(table.index < 12)
    assert CandidatePool(table, outcomes=["y"]).features == [name, "temp"]


@pytest.mark.parametrize("name", ["status", "round", "Made?"])
def test_a_column_that_only_tells_measured_rows_from_open_ones_is_left_out(name):
    made = pool(name, np.where(DONE, "first", np.resize(["second", "third", "on hold"], N)))
    assert made.left_out == {name: "no open row shares a level with a measured one"}
    assert pool(name, made.table[name], kinds={name: "category"}).features == ["x", name]


@pytest.mark.parametrize("done", [15, 30, 45])
def test_a_factor_that_is_run_level_by_level_stays_as_the_campaign_goes_on(done):
    ligands = np.repeat(["XPhos", "SPhos", "RuPhos", "dppf"], 15)
    truth = pd.DataFrame({"ligand": ligands, "T": VALUES, "y": VALUES + 4 * (ligands == "SPhos")})
    table = truth.assign(y=truth.y[:done], status=np.where(done > ROWS, "done", "todo"))
    campaign = Campaign(table, {"y": "max"})
    campaign.observe(truth.iloc[[done, done + 1, -1]])
    resumed = Campaign(campaign.table, {"y": "max"})
    assert campaign.pool.features == resumed.pool.features == ["ligand", "T"]
    assert campaign.pool.X.equal(resumed.pool.X)


@pytest.mark.parametrize("n_measured", [0, MEASURED, N])
@pytest.mark.parametrize(
    ("name", "cells", "is_round"),
    [
        ("round", ROWS // 20, True),
        ("BO iteration no.", ROWS // 10 + 1, True),
        ("Round", np.where(ROWS < 20, 0, ROWS // 20), True),
        ("round", [f"R{i % 3}" for i in ROWS], True),
        ("cycle", ROWS // 20 + 1, True),
        ("Generation", ROWS // 12, True),
        ("batch", np.zeros(N), True),
        ("cycle", ROWS // 20 * 100, False),
        ("batch", 2 ** (ROWS % 4 + 3), False),
        ("cycles", ROWS // 20 + 1, False),
        ("batch size", ROWS // 20 + 1, False),
        ("max_iter", ROWS // 20 + 1, False),
        ("boosting round", ROWS // 20 + 1, False),
    ],
)
def test_the_round_of_work_is_no_feature_however_far_the_work_is(name, cells, is_round, n_measured):
    table = pd.DataFrame(
        {"x": VALUES, name: cells, "y": np.where(n_measured > ROWS, VALUES, np.nan)}
    )
    campaign = Campaign(table, {"y": "max"})
    assert campaign.pool.features == (["x"] if is_round else ["x", name])
    assert campaign.records == [name] * is_round
    assert (f"{name} (the round of work)" in campaign.pool.report) == is_round
    assert CandidatePool(table, ["x", name], outcomes=["y"]).features == ["x", name]


def test_a_generation_that_is_varied_while_all_else_stays_is_a_factor():
    table = pd.DataFrame({"x": ROWS // 3, "generation": ROWS % 3 + 1})
    assert CandidatePool(table).features == ["x", "generation"]
