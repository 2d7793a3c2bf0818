import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.assessment import assess, outlook, unskilled, validation
from botorch_pareto_shell.datasets import synthetic
from tests.oracles import peel

GOAL = {"y1": "max", "y2": "max"}
TRUTH = synthetic("circular", 200)


def state(measured, truth=TRUTH, **options):
    table = truth.copy()
    table.loc[measured:, list(GOAL)] = np.nan
    campaign = Campaign(table, GOAL, **options)
    return campaign.planner, campaign.evidence


def test_a_learnable_outcome_has_skill_and_noise_has_none():
    rng = np.random.default_rng(0)
    useless = pd.DataFrame(rng.random((200, 10))).add_prefix("z")
    noisy = pd.concat([TRUTH, useless], axis=1).assign(y2=rng.normal(size=200))
    found = assess(*state(50, noisy))
    assert found.skill == {"y1": True, "y2": False}
    assert unskilled(*state(50, noisy)) == ["y2"]
    assert 0.75 < found.coverage <= 1


def test_errors_are_those_of_the_held_out_predictions_on_the_measured_shell():
    found, true = assess(*state(40), shell=2), TRUTH[list(GOAL)].to_numpy()[:40]
    shell = np.array(peel(true)) <= 2
    residuals = (true - found.held_out.median.numpy())[shell]
    expected = (np.sqrt((residuals**2).mean(0)) / true[shell].std(0)).mean()
    assert found.shell_error.value == pytest.approx(expected)
    assert found.shell_error.low < expected < found.shell_error.high


def test_too_few_rows_give_no_verdict():
    assert assess(*state(2)) is None
    assert assess(*state(8)).skill == {"y1": None, "y2": None}


def test_the_warning_the_outlook_and_the_assessment_share_their_fits(monkeypatch):
    calls, held_out = [], validation.held_out
    monkeypatch.setattr(validation, "held_out", lambda *a: calls.append(1) or held_out(*a))
    planner, evidence = state(30)
    unskilled(planner, evidence)
    outlook(planner, evidence, 3)
    assess(planner, evidence)
    assert len(calls) == 1
    assert assess(planner, evidence[:20]).held_out.median.shape == (20, 2)


def test_the_shell_interval_holds_the_error_on_the_true_shell():
    planner, evidence = state(40)
    true = TRUTH[list(GOAL)].to_numpy()
    shell = np.array(peel(true)) <= 3
    residuals = (true - planner.predict(evidence, planner.pool.X).median.numpy())[shell]
    expected = (np.sqrt((residuals**2).mean(0)) / true[shell].std(0)).mean()
    error = assess(planner, evidence).shell_error
    assert 0 <= error.low <= expected <= error.high < 0.5


def test_a_known_objective_does_not_flatter_the_error():
    x, y = np.random.default_rng(0).random((2, 60))
    table = pd.DataFrame({"x": x, "y": np.where(np.arange(60) < 40, y, np.nan), "price": x[::-1]})
    alone, priced = (
        Campaign(table, goal, features=["x"]).assess().global_error.value
        for goal in ({"y": "max"}, {"y": "max", "price": "min"})
    )
    assert priced == pytest.approx(alone, rel=0.05)
