import numpy as np
import pytest
import torch

from botorch_pareto_shell.assessment import hidden_front
from botorch_pareto_shell.learning.replicates import found_chances, merged
from botorch_pareto_shell.tables.goals import Goal
from tests.learning.campaigns import HITS, MOST, POOL, YIELD, U, fixed_gp, state

nan = np.nan


def test_replicates_become_their_mean_with_the_variance_of_that_mean():
    _, evidence = state([7, 3, 7, 5, 7], [1.0, 9.0, 2.0, 4.0, 3.0])
    one = merged(evidence, MOST)
    assert (one.rows.tolist(), one.Y[:, 0].tolist()) == ([7, 3, 5], [2, 9, 4])
    assert one.X.equal(POOL.X[[7, 3, 5]])
    assert one.Yvar[:, 0].tolist() == pytest.approx([1 / 3, 1, 1])


def test_a_cell_s_own_noise_comes_before_the_goal_s():
    _, evidence = state([0, 1], [1.0, 2.0], Yvar=np.array([[0.25], [nan]]))
    assert merged(evidence, Goal({"yield": "max"}, noise={"yield": 3})).Yvar.tolist() == [
        [0.25],
        [9],
    ]
    assert merged(evidence, MOST).Yvar.tolist() == [[0.25], [0.25]]


def test_equal_replicates_keep_their_value_and_say_nothing_of_the_noise():
    one = merged(state([0, 0, 0, 1], [0.1, 0.1, 0.1, 5])[1], MOST)
    assert (one.Y.tolist(), one.Yvar) == ([[0.1], [5]], None)


def test_partial_measurements_of_a_candidate_complete_each_other():
    goal = Goal({"a": "max", "b": "max"})
    assert merged(state([4, 4], [[1, nan], [nan, 2]], goal)[1], goal).Y.tolist() == [[1, 2]]


def test_points_outside_the_pool_are_one_candidate_if_they_are_equal():
    points = POOL.X[[0, 1, 0]] + 2
    _, evidence = state([-1, -1, -1], [1.0, 5.0, 3.0], encode=lambda at: points[at])
    assert merged(evidence, MOST).Y.tolist() == [[2], [5]]


def test_chances_are_those_of_botorch_s_posterior():
    rows = np.arange(20)
    _, evidence = state(rows, YIELD[rows], Yvar=np.linspace(20, 90, 20)[:, None])
    posterior = fixed_gp(evidence.X, evidence.Y, evidence.Yvar).posterior(evidence.X)
    draws = posterior.rsample(torch.Size([20_000]))[..., 0]
    for goal, wins in ((MOST, draws == draws.amax(1, keepdim=True)), (HITS, draws >= 70)):
        found = found_chances(evidence, goal, fixed_gp, 0)
        torch.testing.assert_close(found, wins.double().mean(0), atol=0.05, rtol=0)


def test_without_noise_there_is_no_chance_to_give():
    planner, evidence = state(np.arange(20), YIELD[:20])
    assert planner.front_probability(evidence) is None


def test_measuring_the_front_again_leaves_the_hidden_front_as_it_is():
    goal, Y, rows = Goal({"yield": "max", "heat": "min"}), np.c_[YIELD, U], np.arange(20)
    again = np.r_[rows, rows[goal.found(torch.tensor(Y[rows]))]]
    before = hidden_front(*state(rows, Y[rows], goal))
    assert before.value > 3
    assert hidden_front(*state(again, Y[again], goal)) == before


def test_repeats_go_to_the_rows_that_vie_for_the_front_unless_they_are_pending():
    rows, declared = np.argsort(YIELD)[[*range(0, 60, 4), -2, -1]], {"noise": {"yield": 3.0}}
    planner, evidence = state(rows, YIELD[rows], declared=declared)
    picks, values = planner.suggest(evidence, 5, repeats=2)
    assert set(picks[3:].tolist()) == set(rows[-2:])
    assert picks[:3].equal(planner.suggest(evidence, 3)[0])
    assert values.isnan().tolist() == [False] * 3 + [True] * 2
    more = {"pending": np.arange(18) == 17, "declared": declared}
    planner, evidence = state([*rows, rows[-1]], [*YIELD[rows], nan], **more)
    assert planner.suggest(evidence, 1, repeats=1)[0].tolist() == [rows[-2]]
    with pytest.raises(ValueError, match="at most 1 repeats"):
        planner.suggest(evidence, 1, repeats=2)


@pytest.mark.parametrize(
    ("values", "sides", "mean", "side"),
    [
        ([95, 10_000], [0, -1], 95, 0),
        ([6, 7, 5], [0, 0, -1], 6, 0),
        ([7, 5], [0, -1], 6, -1),
        ([8, 5, 5], [0, -1, -1], 6, -1),
    ],
)
def test_a_bound_is_weighed_against_its_exact_replicates(values, sides, mean, side):
    one = merged(state([0] * len(values), values, censored=1.0 * np.c_[sides])[1], MOST)
    assert (float(one.Y), 0 if one.censored is None else float(one.censored)) == (mean, side)


def test_a_bound_far_from_its_neighbours_has_no_chance_of_being_a_hit():
    rows, goal = np.arange(20), Goal.parse(None, hit="yield <= 100", noise={"yield": 2})
    beyond = 1.0 * np.c_[rows == 4]
    planner, evidence = state(rows, np.where(rows == 4, 10_000, YIELD[rows]), goal, censored=beyond)
    assert planner.front_probability(evidence)[4] == 0
