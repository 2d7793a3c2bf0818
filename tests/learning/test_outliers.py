import numpy as np
import pytest

from botorch_pareto_shell.assessment import assess, hidden_front, unskilled
from botorch_pareto_shell.learning.outliers import tempered
from tests.learning.campaigns import HITS, POOL, YIELD, U, state

ROWS = np.arange(20)


def typed(value, **options):
    return state(ROWS, np.where(ROWS == 4, value, YIELD[ROWS]), **options)


def named(planner, evidence):
    return planner.outliers(evidence).nonzero()[:, 0].tolist()


@pytest.mark.parametrize("value", [19_100, 1e12, -5000])
def test_a_typo_is_named_and_no_verdict_rests_on_it(value):
    planner, evidence = typed(value)
    assert named(planner, evidence) == [4]
    assert hidden_front(planner, evidence) == hidden_front(planner, evidence[ROWS != 4])
    assert (assess(planner, evidence).skill, unskilled(planner, evidence)) == ({"yield": True}, [])
    assert planner.predict(evidence, POOL.X).high.max() < 200


def test_usual_skewed_and_sparse_values_are_not_named():
    for y in (YIELD[ROWS], 10 ** (8 * U[ROWS]), 90.0 * (ROWS == 4), (ROWS + 1e-3) ** -3):
        assert named(*state(ROWS, y)) == []


def test_a_value_that_a_repeat_confirms_is_believed():
    assert named(*state([*ROWS, 4], [*typed(19_100)[1].Y[:, 0], 19_000])) == []


def test_a_lucky_replicate_is_named_and_left_to_the_others():
    worst = YIELD[ROWS].argmin()
    planner, evidence = state([*ROWS, worst, worst], [*YIELD[ROWS], 120, YIELD[worst] + 1])
    assert named(planner, evidence) == [20]
    assert planner.learn(evidence).baseline[1][worst] == pytest.approx(YIELD[worst] + 0.5)
    assert planner.front_probability(evidence)[20] == 0


def test_a_first_hit_that_stands_far_out_stays_a_hit():
    planner, evidence = state(ROWS, np.where(ROWS == 4, 95, U[ROWS]), HITS)
    assert named(planner, evidence) == [4]
    assert 70 <= tempered(evidence, planner.outliers(evidence), HITS).Y[4] < 95


def test_an_outlier_is_the_first_to_be_measured_again():
    planner, evidence = typed(-5000)
    assert planner.suggest(evidence, 1, repeats=1)[0].tolist() == [4]


def test_two_typos_are_both_named_and_tempered():
    planner, evidence = state(ROWS, YIELD[ROWS] * np.where(np.isin(ROWS, [4, 9]), 1000, 1))
    assert named(planner, evidence) == [4, 9]
    assert planner.predict(evidence, POOL.X).high.max() < 200
