import io

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from botorch_pareto_shell import Campaign, CandidatePool, read_table, write_table
from tests.lab import GOAL, OBJECTIVES, OUTCOMES, blanked, command, reactions, texts

TRUTH = reactions()
LIBRARY, FEATURES = TRUTH.drop(columns=OUTCOMES), ["temp", "conc", "solvent"]
MOVED, ADDED = "Made at other settings", "Not in the table"
# Hotter than any row, in a solvent that none has, and better than all.
OUTSIDE = {"id": "LIT1", "temp": 2000, "conc": 0.5, "solvent": "NMP", "yield": 200.0, "cost": 1.0}


def started(**options):
    return Campaign(blanked(TRUTH), OBJECTIVES, **options)


def assert_goes_on_alike(campaign, path):
    write_table(campaign.table, path)
    resumed = Campaign(read_table(path), OBJECTIVES)
    assert torch.allclose(resumed.evidence.X, campaign.evidence.X)
    assert resumed.counts == campaign.counts
    assert resumed.preview(4).id.tolist() == campaign.preview(4).id.tolist()


@pytest.mark.parametrize("on", [None, "id"])
@pytest.mark.parametrize("made", [{"temp": 65.5}, {"solvent": "NMP", "conc": 0.25}])
def test_a_result_trains_the_model_where_it_was_made(tmp_path, on, made):
    campaign, result = started(), TRUTH[20:21].assign(**made)
    with pytest.warns(UserWarning, match=rf"{MOVED}.*20 \((temp 65.5|conc 0.25), not "):
        campaign.observe(result, on)
    assert campaign.table.loc[20].tolist() == result.iloc[0].tolist()
    assert torch.equal(campaign.evidence.X[-1:], campaign.pool.encode(result))
    assert campaign.counts == {"measured": 13, "pending": 0, "failed": 0, "open": 47}
    assert_goes_on_alike(campaign, tmp_path / "t.csv")


@pytest.mark.parametrize("on", [None, "id"])
def test_a_row_from_outside_the_table_trains_the_model_and_can_be_the_front(tmp_path, on):
    campaign, result = started(), pd.DataFrame([OUTSIDE], index=[60])
    with pytest.warns(UserWarning, match=ADDED):
        campaign.observe(result.assign(cost="pending"), on)
    campaign.observe(result, on)
    assert campaign.front().drop(columns="stratum").to_dict("index") == {60: OUTSIDE}
    assert campaign.predict(result[FEATURES]).yield_pred.item() > TRUTH["yield"].max()
    assert_goes_on_alike(campaign, tmp_path / "t.xlsx")


def test_a_molecule_from_outside_the_library_is_encoded():
    pytest.importorskip("rdkit")
    library = pd.DataFrame({"smiles": ["C" * n + "O" for n in range(1, 15)]})
    results = pd.DataFrame({"smiles": ["CO", "CCO", "c1ccncc1"], "y": [1.0, 2.0, 9.0]})
    with pytest.warns(UserWarning, match=f"{ADDED}.*c1ccncc1"):
        campaign = Campaign(library, {"y": "max"}, results=results, on="smiles")
    assert campaign.front().smiles.tolist() == ["c1ccncc1"]
    assert torch.equal(campaign.evidence.X, campaign.pool.encode(results))


def test_a_measured_row_made_again_at_other_settings_keeps_both_and_its_repeats(tmp_path):
    campaign = started()
    campaign.observe(TRUTH[:1].assign(cost=5.0))
    again = TRUTH[3:4].assign(temp=65, cost=7.0)
    with pytest.warns(UserWarning, match=MOVED):
        campaign.observe(again.assign(cost="pending"), "id")
    campaign.observe(again, "id")
    assert campaign.table.loc[3].tolist() == TRUTH.loc[3].tolist()
    assert campaign.table.loc[61:].to_numpy().tolist() == again.to_numpy().tolist()
    assert campaign.evidence.rows.tolist() == [*range(12), 0, 61]
    assert campaign.evidence.free.nonzero().flatten().tolist() == list(range(12, 60))
    with pytest.warns(UserWarning, match="Replicates disagree"):
        assert_goes_on_alike(campaign, tmp_path / "t.csv")


@pytest.mark.filterwarnings("ignore:Made at other", "ignore:Not in the", "ignore:Measured more")
@pytest.mark.filterwarnings("ignore:Possible typing errors")
@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.sampled_from(["000", "020", "A", "B"]), st.sampled_from([1, 2, 3])),
        min_size=1,
        max_size=8,
    ),
    st.booleans(),
    st.sampled_from([TRUTH.index, TRUTH.id.rename(None), [TRUTH.solvent, TRUTH.id.rename("n")]]),
)
def test_every_value_ends_up_once_beside_the_settings_it_came_with(lines, at_once, index):
    results = pd.DataFrame(lines, columns=["id", "temp"])
    results = results.assign(conc=results.id.map({"000": 1, "020": 2, "A": 3, "B": 4}))
    results = results.assign(solvent="water", cost=1.0, **{"yield": -1.0 - results.index})
    campaign = Campaign(blanked(TRUTH).set_axis(index), OBJECTIVES)
    for part in [results] if at_once else [results[i : i + 1] for i in results.index]:
        campaign.observe(part, "id")
    expected = pd.concat([TRUTH[:12], results])[TRUTH.columns].to_numpy().tolist()
    assert sorted(campaign.measured.to_numpy().tolist()) == sorted(expected)
    assert torch.equal(campaign.evidence.X, campaign.pool.encode(campaign.measured))
    assert int(campaign.evidence.free.sum()) == 48 - ("020" in set(results.id))
    assert campaign.table.index.is_unique


@pytest.mark.filterwarnings("error")
def test_another_spelling_an_empty_cell_or_an_unused_column_moves_nothing():
    table = blanked(TRUTH).assign(dry=TRUTH.temp > 900, group=["-OMe", "H"] * 30, status="planned")
    campaign = Campaign(table, OBJECTIVES)
    pool, rows = campaign.pool, table[20:24].assign(**TRUTH[OUTCOMES], status="done")
    campaign.observe(
        rows.assign(
            temp=[f" {rows.temp[20]}.0", None, "n/a", ""],
            conc=rows.conc.astype(np.float32),
            dry=rows.dry.astype(str).str.upper(),
            group=["'-OMe", "H "] * 2,
        )
    )
    assert campaign.pool is pool
    assert_frame_equal(campaign.table.drop(columns=OUTCOMES), table.drop(columns=OUTCOMES))


@pytest.mark.parametrize("kind", [float, object])
def test_columns_match_in_any_letter_case_and_the_results_are_not_changed(kind):
    campaign = started()
    result = pd.DataFrame({"TEMP ": 65, "conc": np.nan, "Yield": 1, "cost": 2}, [20], dtype=kind)
    before = result.copy()
    with pytest.warns(UserWarning, match=MOVED):
        campaign.observe(result)
    assert campaign.table.loc[20, ["temp", "conc", "yield"]].tolist() == [65, TRUTH.conc[20], 1]
    assert_frame_equal(result, before)


def test_a_number_that_was_constant_becomes_a_feature_and_a_category_stays_one():
    table = blanked(TRUTH).assign(bar=1, ligand=pd.Categorical([1, 2, 3] * 20))
    campaign = Campaign(table, OBJECTIVES)
    with pytest.warns(UserWarning, match="bar 5, not 1, ligand 4, not 3"):
        campaign.observe(TRUTH[20:21].assign(bar=5, ligand=4))
    kinds = {block.name: block.kind for block in campaign.pool.layout}
    assert (kinds["bar"], kinds["ligand"]) == ("number", "category")


@pytest.mark.filterwarnings("ignore:Made at other")
@pytest.mark.parametrize(
    ("results", "on", "message"),
    [
        (pd.DataFrame([OUTSIDE]).drop(columns="conc"), "id", r"'LIT1' \(row 0\).*lacks conc"),
        (pd.DataFrame([OUTSIDE]).assign(temp=None), "id", "as a new row lacks temp"),
        (TRUTH[20:21].assign(id="O20"), "id", "'O20' .* has the features of '020'"),
        (TRUTH[20:21].assign(id="20", temp=65), "id", "is it '020'"),
        (TRUTH[20:22].set_axis([30, 31]), None, "'id' 020 in the results, but 030.*on='id'"),
        (TRUTH[20:21].assign(temp="6O"), None, "'temp', row 20: expected a number"),
    ],
)
def test_results_that_cannot_be_placed_are_named_and_change_nothing(results, on, message):
    campaign = started()
    with pytest.raises(ValueError, match=message):
        campaign.observe(results, on)
    assert_frame_equal(campaign.table, blanked(TRUTH))
    assert campaign.notes == []


@pytest.mark.filterwarnings("ignore:Made at other")
def test_a_given_pool_keeps_its_features_unless_they_are_not_the_tables():
    campaign = started(features=CandidatePool(TRUTH, ["temp", "conc"]))
    campaign.observe(TRUTH[20:21].assign(temp=65))
    assert (campaign.pool.features, campaign.evidence.X[-1, 0]) == (["temp", "conc"], 0)
    logged = started(features=CandidatePool(np.log(TRUTH[["temp"]])))
    with pytest.raises(ValueError, match="whose features are the table's own columns"):
        logged.observe(TRUTH[20:21].assign(temp=65))


@pytest.mark.filterwarnings("default")
def test_the_commands_use_results_as_they_were_made_and_say_so(tmp_path):
    LIBRARY.to_csv(library := tmp_path / "library.csv", index=False)
    best = TRUTH[20:21].assign(temp=65, cost=0.5)
    pd.concat([TRUTH[:12], best, pd.DataFrame([OUTSIDE])]).to_csv(tmp_path / "r.csv", index=False)
    inputs = [library, "--results", tmp_path / "r.csv", "--id", "id", *GOAL]
    front = command("front", *inputs)
    assert texts(io.StringIO(front.stdout))[["id", "temp"]].to_numpy().tolist() == [
        ["020", "65"],
        ["LIT1", "2000"],
    ]
    saved = command("suggest", *inputs, "-n", 2, "--save-table", tmp_path / "r.csv")
    reported = command("report", *inputs, "-n", 1, "-o", tmp_path / "r.html")
    assert "14 measured, 47 open" in saved.stderr
    for said in (
        front.stderr,
        saved.stderr,
        reported.stderr,
        (tmp_path / "r.html").read_text("utf-8"),
    ):
        assert f"020 (temp 65, not {TRUTH.temp[20]})" in said
        assert "added to it as given: LIT1" in said


@pytest.mark.parametrize(
    ("listed", "given"),
    [
        ({}, {"solvent": TRUTH.solvent.str.upper()}),
        ({}, {"solvent": TRUTH.solvent.str.title() + "."}),
        ({}, {"temp": TRUTH.temp.astype(str) + " C"}),
        ({}, {"temp": TRUTH.temp.astype(str).mask(TRUTH.index == 21, "-")}),
        ({"temp": TRUTH.temp.astype(str) + " C"}, {}),
        ({"temp": TRUTH.temp.astype(str) + " h"}, {"temp": TRUTH.temp.astype(str) + "hrs"}),
    ],
)
def test_a_setting_in_another_notation_is_the_listed_one(listed, given):
    table = blanked(TRUTH).assign(**listed)
    campaign, results = Campaign(table, OBJECTIVES), TRUTH.assign(**given)
    campaign.observe(results[20:50])
    assert_frame_equal(campaign.table[FEATURES], table[FEATURES])
    with pytest.warns(UserWarning, match=rf"{MOVED}.*: 50 \(conc 0.25, not [\d.]+\)\.$"):
        campaign.observe(results[50:51].assign(conc=0.25))


def test_a_moved_number_gains_the_tables_unit_and_a_time_of_day_is_no_setting():
    table = blanked(TRUTH).assign(temp=TRUTH.temp.astype(str) + " K")
    campaign = Campaign(table, OBJECTIVES)
    with pytest.warns(UserWarning, match="temp 65 K, not"):
        campaign.observe(TRUTH[20:21].assign(temp=65))
    with pytest.warns(UserWarning, match="'conc' holds times of day"):
        campaign.observe(TRUTH[21:23].assign(conc=["9:10", "14:30"]))
    assert campaign.table.conc.equals(TRUTH.conc)


@pytest.mark.parametrize(("listed", "made"), [("Co", "CO"), ("c1ccccc1", "C1CCCCC1")])
def test_letter_case_that_makes_another_substance_is_kept(listed, made):
    campaign = Campaign(blanked(TRUTH).assign(additive=[listed, "N"] * 30), OBJECTIVES)
    with pytest.warns(UserWarning, match=f"additive {made}, not {listed}"):
        campaign.observe(TRUTH[20:21].assign(additive=made))


@pytest.mark.parametrize("label", ["Max", "Avg.", "Total (n=16)"])
def test_a_summary_row_is_no_measurement(tmp_path, label):
    results = pd.concat([TRUTH[20:24], pd.DataFrame([OUTSIDE]).assign(id=label)])
    with pytest.raises(ValueError, match="looks like a summary"):
        started().observe(results, "id")
    write_table(results.drop(columns="solvent"), tmp_path / "r.csv")
    with pytest.warns(UserWarning, match="Not read as data: row 6"):
        assert len(read_table(tmp_path / "r.csv")) == 4


def test_the_repeat_of_a_row_from_outside_needs_only_its_name():
    campaign = started()
    with pytest.warns(UserWarning, match=f"{ADDED}|Measured more than once"):
        campaign.observe(pd.DataFrame([OUTSIDE, {"id": "LIT1", "yield": 201, "cost": 1}]), "id")
    assert campaign.table[FEATURES][60:].to_numpy().tolist() == [[2000, 0.5, "NMP"]] * 2
