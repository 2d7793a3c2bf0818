import moocore
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from botorch_pareto_shell import optimize_acqf_pool, score_pool
from botorch_pareto_shell.acquisition import ExpectedFrontGain
from botorch_pareto_shell.acquisition.frontier.shortlist import Shortlister
from botorch_pareto_shell.models import fit_gp
from botorch_pareto_shell.posterior.draws import PoolDraws
from botorch_pareto_shell.posterior.marginals import Predictor
from tests.oracles import trade_off


def problem(m=2, n=8, N=40):
    X, Y = trade_off(n=n, m=m)
    return fit_gp(X, Y), Y, torch.rand(N, X.shape[-1], dtype=torch.double)


@pytest.mark.parametrize("n_pending", [0, 2])
@pytest.mark.parametrize("m", [1, 2, 3])
def test_the_gain_is_that_of_exact_hypervolumes(m, n_pending):
    model, Y, pool = problem(m)
    ref = Y.amin(0) - 0.1
    acqs = [
        ExpectedFrontGain(
            model, Y, pool, weight=weight, ref_point=ref, X_pending=pool[:n_pending], margin=0.0
        )
        for weight in (0.0, 1.0)
    ]
    gain = (score_pool(acqs[1], pool) - score_pool(acqs[0], pool))[n_pending:]

    def volume(*points):
        return moocore.hypervolume(np.vstack(points), ref=ref.numpy(), maximise=True)

    expected = np.zeros(len(pool))
    for draw in acqs[1]._draws_at(pool)[0].numpy():
        held = np.vstack([Y, draw[:n_pending]])
        on_front = moocore.is_nondominated(np.vstack([draw, Y]), maximise=True)[: len(pool)]
        for row in np.flatnonzero(on_front | (m == 1)):
            expected[row] += (volume(held, draw[row]) - volume(held)) / volume(Y) / 192
    assert expected[n_pending:].max() > 1e-3
    assert gain.numpy() == pytest.approx(expected[n_pending:], abs=0.12 * expected.max())


def test_a_batch_has_the_values_that_its_rows_score_with_the_earlier_ones_pending():
    model, Y, pool = problem()
    acq = ExpectedFrontGain(model, Y, pool)
    before = score_pool(acq, pool)
    rows, values = optimize_acqf_pool(acq, pool, q=4)
    assert_close(score_pool(acq, pool), before)
    acq.set_X_pending(pool[rows[:3]])
    assert_close(score_pool(acq, pool[rows[3:]]), values[3:])


def test_the_outcomes_units_do_not_matter():
    X, Y = trade_off()
    pool = torch.rand(40, X.shape[-1], dtype=torch.double)
    other = Y * Y.new_tensor([1e-9, 1e7]) + Y.new_tensor([0.0, 1e8])
    plain, scaled = (score_pool(ExpectedFrontGain(fit_gp(X, y), y, pool), pool) for y in (Y, other))
    assert_close(plain, scaled, atol=0.02, rtol=0.02)


def test_with_nothing_feasible_the_likeliest_to_be_is_chosen():
    X = torch.linspace(0, 0.5, 8).double()[:, None]
    Y, pool = torch.cat([-X, -X, X], 1), torch.linspace(0, 1, 30).double()[:, None]
    acq = ExpectedFrontGain(fit_gp(X, Y), Y, pool, constraints={2: (1.5, None)})
    rows, values = optimize_acqf_pool(acq, pool)
    assert rows.tolist() == [29]
    assert values.isfinite().all()


def test_a_row_outside_the_pool_has_a_gradient():
    model, Y, pool = problem()
    X = torch.rand(20, 1, pool.shape[-1], dtype=torch.double, requires_grad=True)
    ExpectedFrontGain(model, Y, pool)(X).sum().backward()
    assert X.grad.isfinite().all()
    assert X.grad.any()


@pytest.mark.parametrize("options", [{"weight": -1.0}, {"ref_point": [0.0]}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ExpectedFrontGain(*problem(), **options)


def test_the_shortlist_holds_the_rows_clearest_of_the_predicted_front():
    model, Y, pool = problem(N=600)
    rows, _ = Shortlister(model, Y, pool[:1], 0).near_front(pool, torch.ones(600).bool(), 50)
    predicted = Predictor(model)(pool)
    mean, std = predicted.mean.T, predicted.std.T
    clear = ((mean[:, None] - torch.cat([Y, mean])) / std[:, None]).amax(-1).amin(-1)
    assert_close(clear[rows].sort(descending=True).values, clear.topk(50).values)


@pytest.mark.parametrize(("correlated", "low", "high"), [(False, -0.2, 0.2), (True, -0.9, -0.6)])
def test_draws_can_err_together_as_the_held_out_errors_do(correlated, low, high):
    X, error = torch.rand(45, 2, dtype=torch.double), torch.randn(40, 1).double()
    model = fit_gp(X[:40], X[:40] + torch.cat([error, -error], 1))
    draws = PoolDraws(model, X[40:42], 1000, 0, True, correlated)
    for values in (draws.values, draws.at(X[42:])):
        assert low < values[:, 0].T.corrcoef()[0, 1] < high
