import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from botorch_pareto_shell.assessment.record import record
from botorch_pareto_shell.assessment.validation import Check
from botorch_pareto_shell.planner import Prediction
from botorch_pareto_shell.tables.goals import Goal
from tests.learning.campaigns import U, V, state
from tests.oracles import peel

GOAL, Y = Goal({"a": "max", "b": "max"}), np.c_[U, V - U]


def record_of(predicted):
    """The record of predictions that have no doubt."""
    prediction = Prediction(*[torch.tensor(predicted)] * 3)
    return record(GOAL, Check(state(range(120), Y, GOAL)[1], prediction, {}), seed=0)


def test_exact_predictions_have_a_clean_record():
    assert record_of(Y) == (0, 0)


def test_the_record_compares_the_fronts_sizes_and_the_ranks():
    # The measured values in another order, so that their ranks are plain.
    order = (Y[:, 1] + 0.3 * U).argsort().argsort()
    predicted = np.c_[U, np.sort(Y[:, 1])[order]]
    true, drawn = (peel(values).count(1) for values in (Y, predicted))
    assert true > drawn
    error = np.sqrt(2 * (1 - spearmanr(Y[:, 1], predicted[:, 1]).statistic)) / 2
    assert record_of(predicted) == pytest.approx((np.log((true + 0.5) / (drawn + 0.5)), error))
