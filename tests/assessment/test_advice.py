import numpy as np
import pandas as pd
import pytest
from botorch.models import SingleTaskGP

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.assessment import hidden_front, outlook, unskilled
from botorch_pareto_shell.datasets import synthetic
from tests.oracles import peel

GOAL = {"y1": "max", "y2": "max"}
TRUTH = synthetic("circular", 200)
FRONT = np.array(peel(TRUTH[list(GOAL)].to_numpy())) == 1
LEVEL = TRUTH.y1.quantile(0.85)
HIT, HITS = f"y1 >= {LEVEL}", (TRUTH.y1 >= LEVEL).to_numpy()
FIRST = np.arange(200) < 40


def campaign(measured=40, truth=TRUTH, goal=GOAL, **options):
    """With the first so many rows measured, or those of a mask."""
    measured = truth.index < measured if np.isscalar(measured) else measured
    table = truth.drop(columns=[name for name in GOAL if name not in (goal or ["y1"])])
    for name in table.columns.intersection([*GOAL, "y3"]):
        table[name] = table[name].where(measured)
    return Campaign(table, goal, **options)


def state(*arguments, **options):
    own = campaign(*arguments, **options)
    return own.planner, own.evidence


def holds(estimate, count):
    return estimate.low <= count <= estimate.high


@pytest.mark.parametrize("model", ["auto", "gp"])
def test_the_interval_for_hidden_front_rows_holds_the_truth(model):
    hidden = (np.array(peel(TRUTH[list(GOAL)].to_numpy())) == 1)[60:].sum()
    estimate = hidden_front(*state(60, model=model))
    assert estimate.low <= hidden <= estimate.high <= 4 * estimate.low
    assert hidden / 2 < estimate.value < 2 * hidden


def test_nothing_is_hidden_once_all_is_measured():
    assert hidden_front(*state(200)) == (0, 0, 0)


@pytest.mark.parametrize("kind", ["ceiling", "pass or fail"])
def test_hidden_rows_that_tie_with_the_best_are_counted(kind):
    table = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["u", "v"])
    outcomes = (150 * table).clip(upper=100) if kind == "ceiling" else (table > 0.5) * 1.0
    truth = (outcomes == outcomes.max()).all(axis=1)[60:].sum()
    results = outcomes[:60].set_axis(["a", "b"], axis=1)
    campaign = Campaign(table, {"a": "max", "b": "max"}, results=results)
    hidden = hidden_front(campaign.planner, campaign.evidence)
    assert truth > 10
    assert hidden.low <= truth <= hidden.high


@pytest.mark.parametrize("n", [4, 30])
def test_the_gain_is_of_the_next_picks_on_the_measured_front(n):
    own = campaign(20)
    seen = own.outlook(n)
    rows = [*range(20), *own.preview(n).index]
    new = (np.array(peel(TRUTH.loc[rows, list(GOAL)].to_numpy())) == 1)[20:].sum()
    assert holds(seen.gain, new)
    assert seen.gain.high - seen.gain.low <= n / 2
    assert (seen.n, seen.found, seen.advice) == (n, len(own.front()), "continue")
    assert seen.hidden == hidden_front(own.planner, own.evidence)
    assert f"next {n} picks" in str(seen)


def test_the_gain_is_that_of_the_campaigns_own_method():
    assert campaign(method="random").outlook(8).gain.high < campaign().outlook(8).gain.low


def test_a_search_counts_hits():
    own = campaign(goal=None, hit=HIT)
    seen = own.outlook(10)
    assert (seen.found, seen.advice) == (HITS[:40].sum(), "continue")
    assert holds(seen.hidden, HITS[40:].sum())
    assert holds(seen.gain, HITS[own.preview(10).index].sum())
    assert own.outlook(150).gain.high <= seen.hidden.high
    with pytest.raises(ValueError, match="no front"):
        hidden_front(own.planner, own.evidence)


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, FRONT),
        ({"goal": None, "hit": HIT}, HITS),
        ({"goal": {"y1": "max"}}, (TRUTH.y1.max() == TRUTH.y1).to_numpy()),
    ],
)
def test_it_says_stop_once_what_is_wanted_is_measured_and_not_before(options, wanted):
    assert campaign(FIRST & ~wanted, **options).outlook(5).advice != "stop"
    near = FIRST | wanted | (TRUTH.y1.rank(ascending=False) <= 5).to_numpy()
    after = campaign(near, **options).outlook(5)
    assert (after.advice, after.hidden.low, after.found) == ("stop", 0, wanted.sum())


def test_one_objective_hides_at_most_its_one_best_row():
    seen = campaign(20, goal={"y1": "max"}).outlook(10)
    assert (seen.hidden.value, seen.hidden.high, seen.gain.high) == (1, 1, 1)
    assert seen.advice == "continue"


@pytest.mark.parametrize("noisy", [["y2"], ["y1", "y2"]])
@pytest.mark.parametrize("seed", range(3))
def test_an_outcome_of_pure_noise_makes_it_unsure(noisy, seed):
    noise = np.random.default_rng(seed).normal(size=(2, 200))
    seen = campaign(truth=TRUTH.assign(**dict(zip(noisy, noise, strict=False)))).outlook(5)
    assert seen.advice == "unsure"
    assert [name for name in GOAL if name in seen.reason] == noisy


@pytest.mark.parametrize(("limit", "advice"), [("y3 <= 9", "continue"), ("y3 <= 0", "unsure")])
def test_an_unpredictable_limit_matters_only_if_rows_break_it(limit, advice):
    truth = TRUTH.assign(y3=np.random.default_rng(0).normal(size=200))
    assert campaign(truth=truth, constraints=limit).outlook(5).advice == advice


def test_few_rows_are_unsure_and_fewer_give_no_figures():
    assert campaign(10).outlook(5).advice == "unsure"
    seen = campaign(2).outlook(5)
    assert np.isnan([*seen.hidden, *seen.gain]).all()
    assert seen.advice == "unsure"
    assert "nan" not in str(seen)


def test_it_is_of_the_open_rows_alone_and_with_none_says_stop():
    seen = campaign(190).outlook(5000)
    assert (seen.n, seen.gain) == (10, seen.hidden)
    seen = campaign(200).outlook(5)
    assert (seen.n, seen.hidden, seen.gain, seen.advice) == (0, (0, 0, 0), (0, 0, 0), "stop")


def test_pending_rows_are_hidden_but_no_gain():
    own = campaign()
    before = own.outlook(5)
    own.suggest(40)
    after = own.outlook(5)
    assert after.hidden == before.hidden
    assert after.gain.value == 0 < before.gain.low


@pytest.mark.parametrize("goal", [{}, {"goal": None, "hit": HIT}])
@pytest.mark.parametrize("price", [None, "price"])
def test_a_spent_budget_does_not_end_the_forecast(goal, price):
    options = {"truth": TRUTH.assign(price=1.0), "cost": price, **goal}
    seen = campaign(budget=40, **options).outlook(6)
    assert seen == campaign(**options).outlook(6)
    assert seen.gain.value > 0


@pytest.mark.parametrize("n", [0, -1, 2.5, True, "3", None])
def test_a_bad_number_of_picks_is_refused(n):
    with pytest.raises(ValueError, match="value of n that is a whole number from 1"):
        outlook(*state(), n)


def test_it_depends_on_neither_order_nor_history_and_changes_no_suggestion():
    planner, evidence = state()
    unskilled(planner, evidence[:30])
    shuffled = evidence[np.random.default_rng(0).permutation(40)]
    assert outlook(planner, shuffled, 5) == outlook(*state(), 5) == outlook(planner, evidence, 5)
    assert planner.suggest(evidence, 5)[1].equal(state()[0].suggest(evidence, 5)[1])


def untidy():
    """With a failure, a bound, a partly measured row, a replicate and a pending row."""
    table = TRUTH.astype({"y1": object, "y2": object})
    table.loc[[1, 2, 3, 4], "y1"] = "failed", f"<{TRUTH.y1[2] + 0.1}", None, "pending"
    table.loc[[1, 4], "y2"] = None
    return pd.concat([table[5:6].assign(y1=TRUTH.y1[5] + 0.01), table], ignore_index=True)


LABELLED = {"truth": TRUTH.assign(y1=HITS * 1.0), "goal": None, "hit": "y1"}
SETTINGS = {
    "forest": {"model": "forest"},
    "function": {"model": lambda X, Y: SingleTaskGP(X, Y).eval()},
    "limit": {"constraints": f"y1 <= {LEVEL}"},
    "known": {"truth": TRUTH.assign(c=TRUTH.y2), "goal": {"y1": "max", "c": "max"}},
    "target": {"goal": {"y1": float(LEVEL), "y2": "max"}},
    "noise": {"noise": {"y1": 0.05}},
    "untidy": {"truth": untidy()},
    "labels": LABELLED,
    "neighbors": {**LABELLED, "model": "neighbors"},
    "rollout": {**LABELLED, "model": "neighbors", "method": "rollout", "budget": 40},
}


@pytest.mark.parametrize("name", SETTINGS)
def test_counts_are_whole_ordered_and_possible(name):
    own = campaign(**SETTINGS[name])
    for n in (3, 120):
        seen = own.outlook(n)
        assert seen.found == len(own.front())
        assert seen.gain.high > 0
        for (value, low, high), most in ((seen.hidden, 163), (seen.gain, n)):
            assert 0 <= low <= value <= high <= most
            assert value.is_integer()


def peaked():
    """A gentle slope that the first 40 rows show, and eight high rows that nothing foretells."""
    truth = TRUTH.assign(y1=TRUTH.x1 + 0.01 * TRUTH.x2, y2=TRUTH.x2)
    truth.loc[100:107, "y1"] += 10
    return truth


@pytest.mark.parametrize("goal", [{"goal": None, "hit": "y1 >= 5"}, {"constraints": "y1 >= 5"}])
def test_with_no_row_within_the_limits_it_never_says_stop_or_that_none_is_hidden(goal):
    truth = peaked()
    found = campaign(truth=truth, **goal).outlook(10)
    wanted = Campaign(truth, goal.get("goal", GOAL), features=["x1", "x2"], **without(goal, "goal"))
    assert found.advice == "unsure"
    assert holds(found.hidden, len(wanted.front()))
    assert found.gain.high >= 1


def without(options, name):
    return {key: value for key, value in options.items() if key != name}


def test_rows_past_a_known_limit_are_no_hits_and_hide_none():
    truth = TRUTH.assign(price=np.arange(200) % 4)
    own = campaign(truth=truth, goal=None, hit=[f"y1 >= {TRUTH.y1.median()}", "price <= 0"])
    found = own.outlook(10)
    assert found.found == len(own.front()) > 0
    assert found.hidden.high <= 40


def test_a_best_value_that_is_only_a_bound_is_no_ground_to_stop():
    x = np.random.default_rng(0).random(100)
    y = pd.Series(x.round(3), dtype=object).mask(x > 0.7, ">0.7")
    found = Campaign(
        pd.DataFrame({"x": x, "y": y[:95].reindex(range(100))}), {"y": "max"}
    ).outlook()
    assert found.advice != "stop"


def test_with_only_pending_rows_left_it_waits():
    own = campaign(190)
    own.suggest(10)
    assert own.outlook().advice == "unsure"
