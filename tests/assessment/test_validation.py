import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.assessment import assess, hidden_front, unskilled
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
    assert np.isnan(hidden_front(*state(2))).all()


@pytest.mark.parametrize("model", ["auto", "gp"])
def test_the_interval_for_hidden_front_rows_holds_the_truth(model):
    hidden = (np.array(peel(TRUTH[list(GOAL)].to_numpy())) == 1)[60:].sum()
    estimate = hidden_front(*state(60, model=model))
    assert hidden / 3 < estimate.low <= hidden <= estimate.high < 5 * hidden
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
