"""A search models an outcome that spans decades by its logarithm."""

import math

import numpy as np
import pandas as pd
import pytest
import torch

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.models import fit_gp
from botorch_pareto_shell.models.gp.warp import spanning_decades


@pytest.mark.parametrize(
    ("values", "limits", "is_log"),
    [
        ([40, 900, 10000, 10000], (-math.inf, 100), True),
        ([3000, 9000, 10000], (0, 100), True),
        ([1, 3, 20, 90, 7000], (5000, math.inf), True),
        ([0.3, 20, 45, 60, 95], (80, math.inf), False),
        ([-9.9, -8, -7, -0.01], (-math.inf, -9.5), False),
        ([0, 40, 10000], (-math.inf, 100), False),
        ([math.nan], (-math.inf, 100), False),
    ],
)
def test_which_outcomes_span_decades(values, limits, is_log):
    assert spanning_decades(torch.tensor(values).double()[:, None], {0: limits}) == [0] * is_log


def test_the_model_is_that_of_the_logarithms():
    X = torch.rand(15, 2, generator=torch.Generator().manual_seed(0)).double()
    Y = (9 * X[:, :1] + X[:, 1:].square()).exp()
    logged, plain = fit_gp(X, Y, logs=[0]).models[0], fit_gp(X, Y.log()).models[0]
    assert torch.allclose(logged.train_targets, plain.train_targets)
    with pytest.raises(ValueError, match="Expected positive values"):
        fit_gp(X, -Y, logs=[0])


@pytest.mark.parametrize("censored", [False, True])
def test_potent_rows_are_predicted_within_a_small_factor(censored):
    u, v = np.random.default_rng(0).random((2, 120))
    true = 10 ** (5 * u + v - 0.5)
    cells = pd.Series(true, dtype=object)
    if censored:
        cells[true > 10000], cells[true < 3] = ">10000", "<3"
    table = pd.DataFrame({"u": u, "v": v, "ic50": cells.where(cells.index < 30)})
    potent = np.flatnonzero((true > 3) & (true < 100))
    rows = Campaign(table, hit="ic50 <= 100").predict(potent[potent >= 30])
    assert np.abs(np.log(rows.ic50_pred / true[rows.index])).max() < math.log(2)
    assert (rows.ic50_low > 0).all()
    assert (rows.ic50_high < 1000).all()
