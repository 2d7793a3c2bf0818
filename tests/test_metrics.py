import numpy as np
import pytest
import torch
from sklearn.metrics import r2_score

from botorch_pareto_shell import metrics, shell_error
from tests.oracles import peel

Y = torch.tensor([[3.0, 1.0], [1.0, 3.0], [2.0, 2.0], [1.0, 1.0], [0.0, 0.0]])


def test_discoveries_are_counted_against_the_whole_table():
    assert metrics.n_non_dominated(Y, [0, 3, 4]) == 1
    assert metrics.n_non_dominated(Y, []) == 0
    assert metrics.mean_stratum(Y, torch.tensor([True, False, False, True, True])) == 2


def test_errors_are_the_root_of_one_less_r_squared():
    true = torch.randn(60, 3, dtype=torch.double)
    predicted = true + 0.4 * torch.randn_like(true)

    def expected(rows):
        pair = true[rows].numpy(), predicted[rows].numpy()
        return np.sqrt(1 - r2_score(*pair, multioutput="raw_values"))

    assert metrics.nde(true, predicted).numpy() == pytest.approx(expected(slice(None)))
    assert metrics.global_error(true, predicted) == pytest.approx(expected(slice(None)).mean())
    shell = np.array(peel(true)) <= 2
    assert shell_error(true, predicted, 2) == pytest.approx(expected(shell).mean())


def test_an_undefined_error_says_why():
    with pytest.raises(metrics.UndefinedMetricError, match=r"1-shell.*2 rows"):
        shell_error(Y[2:], Y[2:], 1)
    with pytest.raises(metrics.UndefinedMetricError, match="column 1 is constant"):
        metrics.mnde(Y[[0, 3]], Y[[0, 3]])


def test_shapes_that_disagree_are_named():
    with pytest.raises(ValueError, match=r"\(5, 2\), got \(4, 2\)"):
        shell_error(Y, Y[1:], 1)
