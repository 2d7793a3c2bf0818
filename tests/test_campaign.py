import io

import numpy as np
import pandas as pd
import pytest
import torch
from botorch.models import SingleTaskGP
from botorch.models.transforms import Log
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from botorch_pareto_shell import Campaign, DoubtWarning, PoolExhaustedError
from botorch_pareto_shell.methods import METHODS
from tests.oracles import multi_task, peel

GOAL = {"strength": "max", "cost": "min"}
OUTCOMES = list(GOAL)


def alloys(n=150):
    rng = np.random.default_rng(0)
    a, b, metal = rng.random(n), rng.random(n), rng.choice(["Fe", "Cu", "Ni"], n)
    columns = {"a": a, "b": b, "metal": metal, "strength": 100 * (1 + a + b * (metal == "Fe"))}
    return pd.DataFrame({**columns, "cost": np.exp(2 * a - b)}, [f"r{i}" for i in range(n)])


TRUTH = alloys()
ON_FRONT = TRUTH.index[np.array(peel(TRUTH[OUTCOMES].to_numpy() * [1, -1])) == 1]


def table(measured=12, truth=TRUTH):
    blanked = truth.copy()
    blanked.loc[truth.index[measured:], OUTCOMES] = np.nan
    return blanked


def run(campaign, rounds, n=1):
    picked = []
    for _ in range(rounds):
        rows = campaign.suggest(n).index
        campaign.observe(TRUTH.loc[rows])
        picked += list(rows)
    return picked


@pytest.mark.parametrize("method", METHODS)
def test_every_method_suggests_unmeasured_rows_with_predictions(method):
    given = table()
    campaign = Campaign(given, GOAL, method=method)
    picks = campaign.suggest(4)
    assert_frame_equal(picks[given.columns], given.loc[picks.index])
    assert picks.index.is_unique
    assert picks[OUTCOMES].isna().all(axis=None)
    # No cost has been negative, so predictions stop at 0.
    assert picks.eval("0 <= cost_low < cost_pred or cost_low == cost_pred == 0").all()
    assert (picks.cost_pred < picks.cost_high).all()
    assert picks.acq_value.notna().all() == (method != "random")
    assert (campaign.table.loc[picks.index, OUTCOMES] == "pending").all(axis=None)
    assert_frame_equal(given, table())


@pytest.mark.parametrize("method", ["auto", "ehvi"])
def test_a_campaign_from_nothing_finds_most_of_the_front(method):
    campaign = Campaign(table(0), GOAL, method=method)
    first = campaign.suggest(6)
    assert first.strength_pred.isna().all()
    assert first.metal.nunique() == 3
    campaign.observe(TRUTH.loc[first.index])
    run(campaign, 8, n=3)
    assert campaign.front().index.isin(ON_FRONT).sum() >= 0.7 * len(ON_FRONT)


@pytest.mark.parametrize("measured", [0, 12])
def test_the_saved_table_alone_is_enough_to_go_on(measured):
    campaign = Campaign(table(measured), GOAL, seed=3)
    run(campaign, 2)
    campaign.observe(campaign.suggest(1).assign(strength="failed", cost="failed"))
    campaign.suggest(2)
    file = io.StringIO(campaign.table.to_csv())
    resumed = Campaign(pd.read_csv(file, index_col=0), GOAL, seed=3)
    assert list(resumed.suggest(3).index) == list(campaign.suggest(3).index)


@pytest.mark.filterwarnings("ignore:.* rows have a value of strength")
@settings(max_examples=15)
@given(
    st.lists(
        st.sampled_from(["measured", "pending", "FAILED ", "partly", ""]), min_size=12, max_size=12
    )
)
def test_only_candidates_are_suggested_and_each_once(states):
    cells = TRUTH[:13].astype(dict.fromkeys(OUTCOMES, object))
    for label, state in zip(cells.index, [*states, ""], strict=True):
        if state != "measured":
            cells.loc[label, ["cost"] if state == "partly" else OUTCOMES] = (
                "" if state == "partly" else state
            )
    campaign = Campaign(cells, GOAL, features=["a", "b"])
    with pytest.warns(UserWarning, match="of the 20 rows asked for"):
        picks = campaign.suggest(20)
    assert sorted(picks.index) == sorted(cells.index[cells.strength == ""])
    with pytest.raises(PoolExhaustedError):
        campaign.suggest()


@pytest.mark.parametrize("method", ["auto", "pnd", "hpi", "pje", "ehvi"])
def test_units_change_no_suggestion(method):
    other = table().assign(cost=lambda t: 1e-9 * (t.cost + 273), a=lambda t: 1e4 * t.a - 7)
    picks = [list(Campaign(t, GOAL, method=method).suggest(3).index) for t in (table(), other)]
    assert picks[0] == picks[1]


def test_one_objective_finds_the_best_row():
    campaign = Campaign(table(), {"strength": "max"})
    run(campaign, 6)
    assert list(campaign.front().index) == [TRUTH.strength.idxmax()]


def test_a_target_is_approached():
    picked = run(Campaign(table(30), {"cost": 2.0}), 5)
    distance = (TRUTH.cost - 2).abs()
    assert distance[picked].median() < distance.quantile(0.15)


def test_a_constraint_steers_the_picks_and_bounds_the_front():
    campaign = Campaign(table(30), {"strength": "max"}, constraints=["cost <= 1.5"])
    run(campaign, 8)
    assert list(campaign.front().index) == [TRUTH.strength[TRUTH.cost <= 1.5].idxmax()]


def test_the_front_has_shells_of_complete_rows_only():
    cells = table(40)
    cells.loc["r50", "strength"] = 1e6
    numbers = pd.Series(peel(cells[OUTCOMES][:40].to_numpy() * [1, -1]), cells.index[:40])
    with pytest.warns(DoubtWarning, match="strength of row r50 is 1000000"):
        front = Campaign(cells, GOAL).front(2)
    assert front.stratum.to_dict() == numbers[numbers <= 2].to_dict()


def test_intervals_cover_most_unmeasured_rows_in_the_users_units():
    found = Campaign(table(40), GOAL).predict(TRUTH.iloc[40:, :3])
    truth = TRUTH.strength[40:]
    assert truth.between(found.strength_low, found.strength_high).mean() > 0.75
    assert (found.strength_pred - truth).abs().median() < 0.1 * truth.std()


def test_predict_explains_a_pick_and_overwrites_no_column():
    campaign = Campaign(table().assign(acq_value="mine"), GOAL)
    pick = campaign.suggest()
    again = campaign.predict(pick.index)
    assert again.acq_value.item() == "mine"
    assert again.cost_pred.item() == pytest.approx(pick.cost_pred.item())
    assert len(campaign.predict()) == len(TRUTH)


def test_a_second_measurement_is_kept_beside_the_first():
    campaign = Campaign(table(), GOAL)
    campaign.observe(TRUTH[:1])
    assert len(campaign.table) == len(TRUTH)
    campaign.observe(TRUTH[:1].assign(cost=9.0))
    assert campaign.table.cost[["r0", "r0+"]].tolist() == [TRUTH.cost["r0"], 9.0]
    assert campaign.evidence.rows.tolist() == [*range(12), 0]


def test_a_value_beside_a_failure_trains_its_outcome_and_is_on_no_front():
    cells = table().astype({"cost": object})
    cells.loc["r20", OUTCOMES] = [999.0, "failed"]
    observed = Campaign(table(), GOAL)
    observed.observe(cells.loc[["r20"]])
    for campaign in (Campaign(cells, GOAL), observed):
        assert campaign.counts == {"measured": 13, "pending": 0, "failed": 0, "open": 137}
        assert campaign.table.loc["r20", OUTCOMES].tolist() == [999.0, "failed"]
        assert campaign.evidence.Y[-1].nan_to_num(-1).tolist() == [999, -1]
        assert "r20" not in campaign.front(20).index


def test_a_table_whose_open_rows_all_say_pending_is_told_what_that_means():
    cells = table().astype(dict.fromkeys(OUTCOMES, object))
    cells.loc["r12":, OUTCOMES] = "PENDING"
    with pytest.raises(PoolExhaustedError, match=r"138 are 'pending'.*being measured.*empty those"):
        Campaign(cells, GOAL).suggest()


def test_results_can_arrive_one_outcome_at_a_time():
    campaign = Campaign(table(), GOAL)
    row = campaign.suggest().index
    campaign.observe(TRUTH.loc[row].assign(cost="pending"))
    assert len(campaign.evidence.X_pending) == 1
    campaign.observe(TRUTH.loc[row].assign(strength=np.nan))
    assert_frame_equal(campaign.table.loc[row], TRUTH.loc[row])


@pytest.mark.parametrize(
    "model",
    [SingleTaskGP, multi_task, lambda X, Y: SingleTaskGP(X, Y, outcome_transform=Log())],
    ids=["plain", "correlated", "log-normal"],
)
def test_any_botorch_model_serves(model):
    picks = [Campaign(table(), GOAL, model=model).suggest(2) for _ in range(2)]
    assert_frame_equal(*picks)
    assert (picks[0].acq_value > 0.1).all()
    assert (picks[0].cost_low < picks[0].cost_high).all()


def test_a_campaign_leaves_the_global_random_state_alone():
    before = torch.get_rng_state()
    Campaign(table(), GOAL).suggest(2)
    assert torch.equal(before, torch.get_rng_state())


def test_eight_objectives_get_a_batch():
    rng = np.random.default_rng(0)
    X = rng.random((400, 6))
    Y = np.where(np.arange(400)[:, None] < 90, np.sin(X @ rng.normal(size=(6, 8)) * 2), np.nan)
    cells = pd.DataFrame(np.hstack([X, Y]))
    picks = Campaign(cells, dict.fromkeys(range(6, 14), "max")).suggest(3)
    assert picks.index.nunique() == 3
    assert picks.index.min() >= 90


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (table(), {"objectives": {"strenght": "max"}}, "Did you mean 'strength'"),
        (table(), {"objectives": {"cost": "low"}}, "'cost': expected 'max', 'min' or a target"),
        (table(), {"constraints": ["mass <= 3"]}, "no column 'mass'"),
        (table(), {"method": "pdn"}, "no method 'pdn'"),
        (table(), {"model": "tree"}, "no model 'tree'"),
        (table().assign(cost="high"), {}, "'cost', row r0: expected a number.*got 'high'"),
        (table().assign(cost=-np.inf), {}, "'cost', row r0: expected a finite number"),
        (pd.concat([table(), table()[:1]]), {}, "these repeat: r0"),
        (table().to_numpy(), {}, "DataFrame, got ndarray"),
    ],
)
def test_bad_input_is_named(cells, options, message):
    with pytest.raises(ValueError, match=message):
        Campaign(cells, **{"objectives": GOAL, **options})


@pytest.mark.parametrize(
    ("results", "message"),
    [
        (TRUTH[20:22].rename({"r21": "nowhere"}), "'nowhere'"),
        (TRUTH[20:22].drop(columns="cost"), "no column 'cost'"),
        (TRUTH[20:22].assign(cost=[1, "1,5"]), "row r21"),
        (table(21)[20:22], "none in row r21"),
    ],
)
def test_bad_results_are_named_and_change_nothing(results, message):
    campaign = Campaign(table(), GOAL)
    with pytest.raises(ValueError, match=message):
        campaign.observe(results)
    assert_frame_equal(campaign.table, table())


def test_a_schedule_starts_as_its_first_criterion_and_ends_as_its_second():
    def pick(method, budget):
        campaign = Campaign(table(40), GOAL, method=method, model="gp", budget=budget)
        return campaign.suggest().index[0]

    assert pick("scv>pje", 10**6) == pick("scv", None) != pick("pje", None) == pick("scv>pje", 41)
    with pytest.raises(ValueError, match="'scv>pje' needs a budget"):
        pick("scv>pje", None)
    with pytest.raises(ValueError, match="two criteria"):
        pick("random>pnd", 50)


def test_an_objective_that_is_constant_so_far_leaves_the_choice_to_the_others():
    cells = pd.DataFrame({"u": np.random.default_rng(0).random(80)})
    cells = cells.assign(a=cells.u[:10], b=0 * cells.u[:10])
    picks = Campaign(cells, {"a": "max", "b": "min"}, method="pnd").suggest(6)
    assert picks.u.min() > 0.8


def test_the_default_needs_no_completely_measured_row():
    cells = table(24)
    cells.iloc[:12, -1] = cells.iloc[12:24, -2] = np.nan
    assert Campaign(cells, GOAL).suggest(4).index.isin(ON_FRONT).sum() >= 2
