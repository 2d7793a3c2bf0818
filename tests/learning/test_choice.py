import numpy as np
import pandas as pd
import pytest
from botorch.acquisition import qUpperConfidenceBound

from botorch_pareto_shell import CandidatePool
from botorch_pareto_shell.assessment import hidden_front
from botorch_pareto_shell.tables.goals import Goal
from tests.learning.campaigns import FEATURES, HITS, MOST, POOL, YIELD, U, state

ROWS = np.arange(50)
HOT = np.where(U > 0.7, np.nan, YIELD)[ROWS]


def bold(situation):
    return qUpperConfidenceBound(situation.model, 1.0)


@pytest.mark.parametrize(
    "options",
    [{"method": name} for name in ("auto", "pnd", "hpi", "ehvi", bold)]
    + [{"goal": HITS}, {"goal": HITS, "model": "neighbors"}],
    ids=["auto", "pnd", "hpi", "ehvi", "function", "hits", "neighbors"],
)
def test_every_method_keeps_out_of_a_failing_region_and_near_its_edge(options):
    planner, evidence = state(ROWS, HOT, **options)
    picked = U[planner.suggest(evidence, 4)[0]]
    assert 0.5 < picked.max() < 0.72


def test_the_chance_of_success_follows_the_failures():
    planner, evidence = state(ROWS, HOT)
    chances = planner.success_probability(evidence, POOL.X)
    assert chances[U > 0.8].max() < 0.1 < 0.9 < chances[U < 0.6].min()
    planner, evidence = state(ROWS, YIELD[ROWS])
    assert planner.success_probability(evidence, POOL.X) is None


@pytest.mark.parametrize("seed", range(3))
def test_failures_at_random_change_no_pick(seed):
    y = np.where(np.random.default_rng(seed).random(50) < 0.25, np.nan, YIELD[ROWS])
    planner, evidence = state(ROWS, y)
    _, blind = state(ROWS, y, failed=np.zeros(50, bool))
    assert planner.suggest(evidence, 5)[0].equal(planner.suggest(blind, 5)[0])
    chances = planner.success_probability(evidence, POOL.X)
    assert (chances - (~np.isnan(y)).mean()).abs().max() < 0.1


def test_rows_that_would_fail_are_not_counted_as_hidden():
    goal, Y = Goal({"yield": "max", "heat": "min"}), np.c_[HOT, U[ROWS] + 0 * HOT]
    blind = state(ROWS, Y, goal, failed=np.zeros(50, bool))
    assert 0 < hidden_front(*state(ROWS, Y, goal)).value < hidden_front(*blind).value


def test_a_campaign_goes_on_when_every_run_has_failed_or_few_rows_are_safe():
    planner, evidence = state(ROWS, np.full(50, np.nan))
    assert len(planner.suggest(evidence, 4)[0]) == 4
    planner, evidence = state(ROWS, HOT, method="pnd")
    assert sorted(planner.suggest(evidence, 70)[0].tolist()) == list(range(50, 120))


@pytest.mark.parametrize(("goal", "measured"), [(MOST, 12), (HITS, 12), (MOST, 1)])
def test_a_batch_holds_new_recipes_and_repeats_only_when_those_run_out(goal, measured):
    pool = CandidatePool(pd.concat([FEATURES[:20]] * 3, ignore_index=True))
    y, pending = np.r_[YIELD[:measured], np.nan, np.nan], np.arange(measured + 2) == measured
    planner, evidence = state(20 + np.arange(measured + 2), y, goal, pool=pool, pending=pending)
    new = list(range(measured + 2, 20))
    rows = planner.suggest(evidence, len(new) + 3)[0]
    assert sorted((rows[: len(new)] % 20).tolist()) == new
    assert len(rows.unique()) == len(new) + 3
    assert evidence.free[rows].all()
