import pytest
import torch
from torch.testing import assert_close

from botorch_pareto_shell.models import fit_correlated, fit_gp


def outcomes(sign):
    X = torch.rand(50, 3, dtype=torch.double)
    rough = torch.sin(40 * X[:, 0])
    return X, torch.stack([X[:, 1] + rough, 1e3 * (X[:, 2] + sign * rough)], 1)


@pytest.mark.parametrize("sign", [1, -1])
def test_errors_that_move_together_are_drawn_together(sign):
    X, Y = outcomes(sign)
    Y[0, 0] = torch.nan
    draws = fit_correlated(X, Y).posterior(1 - X[:1]).rsample(torch.Size([2000]))[:, 0]
    assert sign * draws.T.corrcoef()[0, 1] > 0.5


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("shell", [None, torch.ones(50).bool()])
def test_each_outcome_keeps_the_prediction_of_its_own_gp(shell, noisy):
    X, Y = outcomes(1)
    rows = torch.rand(2, 3, 3, dtype=torch.double)
    found, expected = (
        fit(X, Y.sinh().clamp(-9, 9), shell=shell).posterior(rows, observation_noise=noisy)
        for fit in (fit_correlated, fit_gp)
    )
    assert_close(found.mean, expected.mean, rtol=1e-5, atol=1e-6)
    assert_close(found.variance, expected.variance, rtol=1e-5, atol=1e-6)


def test_single_precision_gives_the_same_correlation():
    X, Y = outcomes(1)
    with pytest.warns(Warning, match="double precision"):
        single = fit_correlated(X.float(), Y.float())
    double = fit_correlated(X, Y)
    assert_close(single.correlation, double.correlation, atol=0.05, rtol=0)
    assert single.posterior(X[:2].float()).mean.isfinite().all()
