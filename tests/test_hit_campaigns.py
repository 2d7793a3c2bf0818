import io

import numpy as np
import pandas as pd
import pytest
from botorch.models import SingleTaskGP
from typer.testing import CliRunner

from botorch_pareto_shell import Campaign, PoolExhaustedError
from botorch_pareto_shell.cli import app


@pytest.fixture(scope="module")
def truth():
    """300 rows, of which those near (0.7, 0.3) are hits."""
    table = pd.DataFrame(np.random.default_rng(0).random((300, 2)), columns=["a", "b"])
    table["score"] = np.hypot(table.a - 0.7, table.b - 0.3)
    table["cost"] = 10 * table.a
    table["active"] = (table.score <= 0.17).astype(int)
    return table


def start(truth, hit, outcomes, **options):
    blank = truth[["a", "b"]].assign(**dict.fromkeys(outcomes, np.nan))
    return Campaign(blank, hit=hit, **options)


def run(campaign, truth, batches):
    for n in batches:
        campaign.observe(truth.loc[campaign.suggest(n).index])
    return len(campaign.front())


@pytest.mark.parametrize(
    ("hit", "model", "method"),
    [
        ("active", "auto", "auto"),
        ("active", "neighbors", "rollout"),
        ("active", "neighbors", "lookahead"),
        ("score <= 0.17", "auto", "auto"),
        ("score <= 0.17", "gp", "greedy"),
        ("score <= 0.17", "forest", "lookahead"),
        ("score <= 0.17", "neighbors", "rollout"),
        ("score <= 0.17", SingleTaskGP, "greedy"),
    ],
)
@pytest.mark.filterwarnings("ignore::botorch_pareto_shell.NoSkillWarning")
def test_from_no_known_hit_a_search_finds_far_more_than_chance(truth, hit, model, method):
    campaign = start(truth, hit, [hit.split()[0]], budget=40, model=model, method=method)
    assert run(campaign, truth, [4] + [2] * 18) >= 3 * 40 * truth.active.mean()


@pytest.mark.parametrize("model", ["gp", "neighbors"])
def test_values_lead_towards_hits_before_any_is_known(truth, model):
    campaign = start(truth, "score <= 0.17", ["score"], model=model, method="greedy")
    campaign.observe(truth[truth.active == 0].head(40))
    picks = campaign.suggest(5)
    assert truth.score[picks.index].mean() < 0.25
    assert ((picks.score_low < picks.score_pred) & (picks.score_pred < picks.score_high)).all()
    assert picks.p_hit.tolist() == pytest.approx(picks.acq_value.tolist())


@pytest.mark.parametrize(
    "goal",
    [
        {"hit": "score <= 0.25 and cost < 7"},
        {"hit": "score <= 0.25 & cost < 7"},
        {"hit": ["score <= 0.25", "cost < 7"]},
        {"hit": "score <= 0.25", "constraints": ["cost < 7"]},
    ],
)
def test_several_thresholds_must_all_hold(truth, goal):
    wanted = truth.index[(truth.score <= 0.25) & (truth.cost < 7)]
    assert Campaign(truth, features=["a", "b"], **goal).front().sort_index().index.equals(wanted)


def test_a_search_with_several_thresholds_finds_rows_that_meet_all(truth):
    campaign = start(truth, "score <= 0.25 and cost < 7", ["score", "cost"], budget=22)
    assert run(campaign, truth, [10, 2, 10]) >= 10


@pytest.mark.parametrize("words", [(0, 1), (False, True), ("no", "yes"), ("FALSE", "TRUE")])
@pytest.mark.parametrize("model", ["gp", "neighbors"])
def test_labels_keep_their_spelling_and_the_saved_table_is_enough_to_go_on(truth, words, model):
    spelled = truth.assign(active=[words[label] for label in truth.active])
    options = {"budget": 40, "model": model}
    campaign = start(spelled, "active", ["active"], **options)
    campaign.observe(spelled.iloc[::-20])
    campaign.suggest(2)
    assert len(campaign.front()) == truth.active.iloc[::-20].sum()
    assert campaign.table.active.iloc[::-20].tolist() == spelled.active.iloc[::-20].tolist()
    saved = pd.read_csv(io.StringIO(campaign.table.to_csv(index=False)))
    again, picks = Campaign(saved, hit="active", **options).suggest(2), campaign.suggest(2)
    assert again.index.equals(picks.index)
    assert picks.p_hit.between(picks.active_low, picks.active_high).all()


def test_the_budget_counts_measured_pending_and_failed_rows(truth):
    campaign = start(truth, "active", ["active"], budget=12)
    campaign.observe(truth.head(6))
    campaign.observe(pd.DataFrame({"active": ["failed", "pending"]}, index=[6, 7]))
    with pytest.warns(UserWarning, match="Only 4 of the 5"):
        picks = campaign.suggest(5)
    assert picks.index.min() > 7
    assert picks.acq_value.tolist() == pytest.approx(picks.p_hit.tolist())
    with pytest.raises(PoolExhaustedError, match="budget of 12"):
        campaign.suggest()


def test_the_score_is_the_hits_expected_of_the_budget_left(truth):
    campaign = start(truth, "score <= 0.17", ["score"], budget=65, method="rollout")
    campaign.observe(truth.head(60))
    assert campaign.suggest().acq_value.item() == pytest.approx(5, abs=0.05)
    assert campaign.suggest().acq_value.item() == pytest.approx(4, abs=0.05)


def test_rows_asked_for_one_by_one_are_the_batch(truth):
    together, apart = (
        start(truth, "active", ["active"], budget=60, model="neighbors") for _ in "ab"
    )
    for campaign in (together, apart):
        campaign.observe(truth.head(20))
    assert [apart.suggest().index[0] for _ in range(4)] == together.suggest(4).index.tolist()


@pytest.mark.parametrize("model", ["gp", "neighbors"])
def test_new_rows_can_be_scored(truth, model):
    campaign = start(truth, "active", ["active"], budget=100, model=model)
    campaign.observe(truth.head(80))
    inside, outside = campaign.predict(
        pd.DataFrame({"a": [0.7, 0.1], "b": [0.3, 0.9]})
    ).itertuples()
    assert inside.p_hit > 0.5 > outside.p_hit
    assert inside.acq_value > outside.acq_value


@pytest.mark.parametrize("hit", ["active", "score <= 0.17"])
def test_a_fully_measured_table_can_still_be_predicted(truth, hit):
    campaign = Campaign(truth.head(40), hit=hit, budget=50, features=["a", "b"])
    predicted = campaign.predict()
    assert predicted.p_hit.corr(predicted.active) > 0.8
    assert predicted.acq_value.tolist() == pytest.approx(predicted.p_hit.tolist())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hit": "score"}, "row 0: expected a label"),
        ({"hit": "activ"}, "Did you mean 'active'"),
        ({"hit": "score == 1"}, "Expected a condition"),
        ({"hit": []}, "Expected a hit such as"),
        ({"hit": ["active", "active < 1"]}, "both a yes or no and a limit"),
        ({"hit": "active", "objectives": {"cost": "min"}}, "objectives or a hit"),
        ({"hit": "active", "budget": 2.5}, "budget that is a whole number"),
        ({"hit": "active", "method": "rollout"}, "needs a budget"),
        ({"hit": "active", "method": "pnd"}, "'pnd' is not for"),
        ({"hit": "active", "model": "forest"}, "'forest' is not for a column of labels"),
        ({"objectives": {"cost": "min"}, "model": "neighbors"}, "not for objectives"),
    ],
)
def test_bad_input_is_named(truth, options, message):
    with pytest.raises(ValueError, match=message):
        Campaign(truth, features=["a", "b"], **options)


def test_the_same_command_serves_every_round(truth, tmp_path):
    path, out = tmp_path / "table.csv", tmp_path / "next.csv"
    truth[["a", "b"]].assign(score=truth.score.head(30)).to_csv(path, index=False)
    command = ["suggest", str(path), "--hit", "score <= 0.17", "--budget", "36", "-n", "3"]
    command += ["-o", str(out), "--save-table", str(path)]
    for _ in range(2):
        assert CliRunner().invoke(app, command).exit_code == 0
        picks = pd.read_csv(out)
        assert (np.hypot(picks.a - 0.7, picks.b - 0.3) <= 0.17).sum() >= 2
    assert (pd.read_csv(path).score == "pending").sum() == 6
    spent = CliRunner().invoke(app, command)
    assert spent.exit_code == 1
    assert "budget of 36" in spent.output


@pytest.mark.parametrize(("model", "policy"), [("gp", "greedy"), ("neighbors", "rollout")])
def test_the_default_looks_ahead_only_with_the_neighbour_model(model, policy):
    u = np.random.default_rng(0).random((120, 2))
    cells = pd.DataFrame(u).assign(hit=np.where(np.arange(120) < 20, u.sum(1) > 1.3, np.nan))
    auto, named = (
        Campaign(cells, hit="hit", budget=50, model=model, method=method).suggest(2).acq_value
        for method in ("auto", policy)
    )
    assert auto.equals(named)


@pytest.mark.parametrize("columns", [["id", "x", "active"], ["x", "active"]])
def test_another_item_with_a_hits_features_is_suggested(columns):
    x = np.r_[np.linspace(0, 1, 40), 0.0]
    table = pd.DataFrame({"id": [f"c{i}" for i in range(41)], "x": x, "active": np.nan})
    table.loc[[0, 2, 10, 20, 30], "active"] = [1, 0, 0, 0, 0]
    assert list(Campaign(table[columns], hit="active").preview().index) == [40]


def test_a_row_past_a_known_limit_is_not_measured_again():
    x = np.linspace(0, 1, 20)
    table = pd.DataFrame(
        {"x": x, "price": x[::-1] * 10, "y": np.where(np.arange(20) % 3, np.nan, x)}
    )
    campaign = Campaign(table, hit="y >= 0.9", constraints="price <= 3")
    assert (campaign.preview(4, remeasure=4).price <= 3).all()
