"""Known outcomes, physical bounds, and outcomes that are constant or yes/no."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import norm

from botorch_pareto_shell import CandidatePool
from botorch_pareto_shell.assessment import assess, hidden_front
from botorch_pareto_shell.posterior.marginals import Predictor
from botorch_pareto_shell.support.errors import PoolExhaustedError
from botorch_pareto_shell.tables.goals import Goal
from tests.learning.campaigns import FEATURES, HITS, POOL, YIELD, U, V, state

# Few levels, 0 among them, so that rows tie with each other and with a limit.
PRICE = np.round(4 * U + np.random.default_rng(1).random(120)) * 10
ROWS, NONE = np.arange(16), np.full(120, np.nan)
TRADE = {"yield": "max", "price": "min"}


def priced(goal=None, price=PRICE, **options):
    Y, known = np.c_[YIELD, NONE][ROWS], np.c_[NONE, price]
    goal = goal or Goal.parse(TRADE)
    return state(ROWS, Y, goal, known=known, declared={"known": ("price",)}, **options)


def test_a_known_value_does_not_make_a_row_measured():
    known, Y = np.c_[NONE, PRICE], np.array([[5.0, np.nan], [np.nan, PRICE[1]], [np.nan, 0]])
    _, evidence = state([0, 1, 2], Y, Goal(TRADE), known=known, pending=np.arange(3) == 2)
    assert evidence.Y.tolist() == [[5.0, PRICE[0]]]
    assert (evidence.failed_rows.tolist(), evidence.pending_rows.tolist()) == ([1], [2])


@pytest.mark.parametrize("limit", [None, "price <= 30", "price >= 20"])
def test_pnd_is_the_chance_of_beating_every_yield_at_the_same_price_or_less(limit):
    planner, evidence = priced(Goal.parse(TRADE, limit), method="pnd", model="gp")
    assert planner.fit(evidence).num_outputs == 1
    allowed = pd.DataFrame({"price": PRICE}).eval(limit or "price >= 0").to_numpy()
    best = [YIELD[ROWS][(PRICE[ROWS] <= p) & allowed[ROWS]].max(initial=-np.inf) for p in PRICE]
    marginals = Predictor(planner.fit(evidence))(POOL.X)
    expected = norm.sf(best, marginals.mean[0].numpy(), marginals.std[0].numpy()) * allowed
    found = planner.score(evidence, POOL.X, evidence.known)
    np.testing.assert_allclose(found[16:], expected[16:], atol=1e-9)


@pytest.mark.parametrize(
    "options",
    [{"method": name} for name in ("auto", "ppo", "pnd", "pje", "hpi", "scv", "ehvi", "random")]
    + [{"model": "forest"}, {"model": "correlated"}],
    ids=str,
)
def test_a_known_limit_narrows_the_rows_of_every_method_and_model(options):
    planner, evidence = priced(Goal.parse(TRADE, "price <= 20"), **options)
    rows = planner.suggest(evidence, 6)[0]
    assert len(set(rows.tolist()) - set(ROWS)) == 6
    assert (PRICE[rows] <= 20).all()


def test_the_message_says_when_a_known_limit_leaves_no_row():
    planner, evidence = priced(Goal.parse(TRADE, "price <= -1"))
    with pytest.raises(PoolExhaustedError, match="limit on a known column"):
        planner.suggest(evidence, 1)


def test_of_rows_with_equal_features_the_cheaper_is_chosen():
    pool = CandidatePool(pd.concat([FEATURES, FEATURES], ignore_index=True))
    known = np.c_[np.full(240, np.nan), np.r_[PRICE + 5, PRICE]]
    Y, declared = np.c_[YIELD, NONE][ROWS], {"known": ("price",)}
    planner, evidence = state(120 + ROWS, Y, Goal(TRADE), pool=pool, known=known, declared=declared)
    assert (planner.suggest(evidence, 4)[0] >= 136).all()


def test_rows_that_tie_in_a_known_objective_do_not_crowd_the_shortlist():
    table = pd.DataFrame(np.random.default_rng(0).random((3000, 2)), columns=["u", "v"])
    y, steps = (table.u + table.v).to_numpy(), 1.0 * (table.u > 0.2).to_numpy()
    options = {"pool": CandidatePool(table), "known": np.c_[y * np.nan, steps]}
    Y, declared = np.c_[y, steps][ROWS], {"known": ("price",)}
    planner, evidence = state(ROWS, Y, Goal(TRADE), declared=declared, **options)
    assert y[planner.suggest(evidence, 4)[0]].max() > np.sort(y)[-10]


def test_a_partly_known_outcome_is_exact_where_given_and_learned_from_there():
    price, given = 50 * U + 20 * V**2, np.arange(120) >= 60
    planner, evidence = priced(price=np.where(given, price, np.nan))
    median, low, high = (x[:, 1].numpy() for x in planner.predict(evidence, POOL.X, evidence.known))
    assert all((part[given] == price[given]).all() for part in (median, low, high))
    assert (low < high)[~given].all()
    assert np.abs(median - price).mean() < 0.5
    assert len(planner.suggest(evidence, 3)[0]) == 3


@pytest.mark.parametrize("model", ["gp", "neighbors"])
def test_a_hit_is_within_the_known_limit(model):
    planner, evidence = priced(Goal.parse(None, hit=["yield >= 60", "price <= 30"]), model=model)
    p = planner.hit_probability(evidence, POOL.X, evidence.known)
    assert (p[PRICE > 30] == 0).all()
    assert p[PRICE == 30].max() > (0.9 if model == "gp" else 0)
    assert (PRICE[planner.suggest(evidence, 5)[0]] <= 30).all()


def test_without_its_known_value_a_row_has_no_score():
    planner, evidence = priced()
    assert planner.score(evidence, POOL.X[:3]).isnan().all()
    assert planner.predict(evidence, POOL.X[:3]).median.isnan().tolist() == [[False, True]] * 3


def test_the_hidden_front_uses_the_prices_and_skill_leaves_them_out():
    planner, evidence = priced()
    hidden = int(planner.goal.found(torch.tensor(np.c_[YIELD, PRICE]))[16:].sum())
    estimate = hidden_front(planner, evidence)
    assert hidden > 0
    assert abs(estimate.value - hidden) <= 1
    assert assess(planner, evidence).skill == {"yield": True, "price": None}


def test_no_row_is_chosen_for_passing_a_physical_bound():
    capped, cost, rows = np.minimum(2 * YIELD, 100), 10 * U, np.arange(40)
    options = {"known": np.c_[NONE, cost], "goal": Goal(TRADE), "method": "ppo"}
    declared = {"known": ("price",), "ranges": {"yield": (0, 100)}}
    planner, evidence = state(rows, np.c_[capped, NONE][rows], declared=declared, **options)
    dearer = cost > cost[rows][capped[rows] == 100].min()
    assert planner.score(evidence, POOL.X, evidence.known)[dearer].max() < 0.01
    assert planner.predict(evidence, POOL.X).high[:, 0].max() == 100


@pytest.mark.parametrize(("ranges", "most"), [({}, np.inf), ({"yield": (0, 100)}, 100)])
def test_equal_values_give_no_certainty(ranges, most):
    planner, evidence = state(ROWS, np.zeros(16), declared={"ranges": ranges})
    assert [float(x) for x in planner.predict(evidence, POOL.X[50:51])] == [0, 0, most]
    planner, evidence = state(ROWS, np.zeros(16), HITS)
    assert planner.hit_probability(evidence, POOL.X).min() == pytest.approx(1 / 18)


def test_only_an_outcome_that_is_evidently_not_negative_is_predicted_so():
    planner, evidence = state(ROWS, 4.0 * (ROWS == 3))
    assert planner.predict(evidence, POOL.X).low.min() == 0
    assert np.isnan(hidden_front(planner, evidence)).all()
    planner, evidence = state(ROWS, 4.0 * (ROWS == 3) - 0.1 * (ROWS == 4))
    assert planner.predict(evidence, POOL.X).low.min() < -0.1


def test_a_yes_no_limit_is_learned_and_predicted_as_a_chance():
    stable = U < 0.6
    rows = np.flatnonzero(~stable | (YIELD < 58))[:40]  # The best stable rows are still open.
    goal = Goal({"yield": "max"}, {"stable": (0.5, np.inf)}, yes_no=("stable",))
    planner, evidence = state(rows, np.c_[YIELD, stable][rows], goal)
    assert (U[planner.suggest(evidence, 4)[0]] < 0.7).all()
    chance = planner.predict(evidence, POOL.X).median[:, 1].numpy()
    assert (chance.min(), chance.max()) == (0, 1)
    assert np.abs(chance - stable)[evidence.free].mean() < 0.15


def test_a_guessed_floor_gives_way_to_a_trend_or_to_what_is_asked():
    rows, y = np.flatnonzero(U < 0.5)[:20], 10 * (0.5 - U)
    planner, evidence = state(rows, y[rows], Goal({"a": "min"}))
    median, low, high = (x[:, 0].numpy() for x in planner.predict(evidence, POOL.X))
    assert median[U > 0.7] == pytest.approx(y[U > 0.7], abs=0.5)
    assert (low < high).all()
    for goal in (Goal.parse(None, hit="a <= -1"), Goal({"a": -1.0})):
        planner, evidence = state(ROWS, 4.0 * (ROWS < 4), goal)
        assert planner.predict(evidence, POOL.X).low.min() < 0


@pytest.mark.parametrize(("ranges", "side"), [({}, 0.0), ({}, -1.0), ({"yield": (0, 99)}, 0.0)])
def test_zeros_or_a_limit_of_detection_keep_the_floor_and_intervals_some_width(ranges, side):
    rows, y = np.flatnonzero(U > 0.4)[:40], 100 * (U - 0.5)
    limit = -5 * side
    censored = np.c_[np.where(y[rows] < limit, side, 0.0)]
    planner, evidence = state(
        rows, y[rows].clip(limit), censored=censored, declared={"ranges": ranges}
    )
    median, low, high = planner.predict(evidence, POOL.X)
    assert median.min() == low.min() == 0
    assert (low < high).all()


def test_one_response_gives_no_row_an_interval_without_the_usual_value():
    planner, evidence = state(ROWS, 3.0 * (ROWS == 3))
    _, low, high = planner.predict(evidence, POOL.X)
    assert (low == 0).all()
    assert high.median() > 3


def test_values_too_small_to_model_are_named():
    planner, evidence = state(ROWS, 1e-200 * YIELD[ROWS])
    with pytest.raises(ValueError, match=r"'yield' differ by at most .* as logarithms"):
        planner.suggest(evidence, 1)
