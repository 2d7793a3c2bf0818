import pytest
import torch
from botorch.acquisition import LogExpectedImprovement
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from botorch.sampling import SobolQMCNormalSampler
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor

from botorch_pareto_shell.datasets import synthetic
from botorch_pareto_shell.metrics import mnde
from botorch_pareto_shell.models.forest import fit_forest


def case(name="bat", seed=0):
    return torch.tensor(synthetic(name, 600, seed).to_numpy()).split(2, dim=1)


@pytest.mark.parametrize(("name", "noise"), [("linear", 0), ("bat", 0), ("circular", 0.2)])
def test_nine_in_ten_new_rows_fall_in_the_90_percent_interval(name, noise):
    covered = []
    for seed in range(8):
        X, Y = case(name, seed)
        Y = Y + noise * torch.randn_like(Y)
        mean, variance = fit_forest(X[:60], Y[:60], seed=seed).marginals(X[60:])
        covered.append(((Y[60:] - mean).abs() < 1.645 * variance.sqrt()).double().mean())
    assert 0.86 < sum(covered) / 8 < 0.97


def test_it_predicts_as_well_as_scikit_learns_own_forest():
    X, Y = case()
    theirs = [RandomForestRegressor(random_state=0).fit(X[:80], y[:80]).predict(X) for y in Y.T]
    ours = fit_forest(X[:80], Y[:80]).marginals(X)[0]
    assert mnde(Y, ours) < 1.15 * mnde(Y, torch.stack([torch.tensor(y) for y in theirs], 1))


@pytest.mark.parametrize("shape", [(5,), (4, 1), (2, 3, 4)])
@pytest.mark.parametrize("m", [1, 2])
def test_the_posterior_has_the_marginals_in_any_batch_shape(shape, m):
    X, Y = case()
    model = fit_forest(X[:30], Y[:30, :m])
    points = torch.rand(*shape, 2, dtype=torch.double)
    posterior = model.posterior(points)
    mean, variance = model.marginals(points.reshape(-1, 2))
    torch.testing.assert_close(posterior.mean, mean.view(*shape, m))
    torch.testing.assert_close(posterior.variance, variance.view(*shape, m))
    draws = SobolQMCNormalSampler(torch.Size([1024]), seed=0)(posterior)
    torch.testing.assert_close(draws.var(0), posterior.variance, rtol=0.05, atol=0)


def test_near_points_covary_and_outputs_do_not():
    X, Y = case()
    points = torch.stack([X[50:90], X[50:90] + 1e-4], dim=1)
    draws = fit_forest(X[:30], Y[:30]).posterior(points).rsample(torch.Size([2000]))
    each = [draws[:, i].flatten(1).T.corrcoef() for i in range(len(points))]
    correlation = torch.stack(each).mean(0)
    assert correlation[0, 2] > 0.7
    assert abs(correlation[0, 1]) < 0.1


def test_stock_botorch_criteria_take_it():
    X, Y = case("linear")
    model = fit_forest(X[:40], Y[:40])
    second = ScalarizedPosteriorTransform(torch.tensor([0.0, 1.0], dtype=torch.double))
    scores = LogExpectedImprovement(model, Y[:40, 1].max(), second)(X[40:, None])
    alone = LogExpectedImprovement(model.subset_output([1]), Y[:40, 1].max())(X[40:, None])
    torch.testing.assert_close(scores, alone)
    assert Y[40:, 1][scores.argmax()] > Y[:, 1].quantile(0.7)


@given(st.sampled_from([2.0**-40, 1.0, 2.0**40]), st.sampled_from([2.0**-40, 2.0**40]))
def test_units_do_not_matter(x_unit, y_unit):
    X, Y = case()
    mean, variance = fit_forest(X[:20], Y[:20]).marginals(X)
    scaled = fit_forest(X[:20] * x_unit, Y[:20] * y_unit).marginals(X * x_unit)
    torch.testing.assert_close((scaled[0] / y_unit, scaled[1] / y_unit**2), (mean, variance))


def test_each_measured_value_trains_its_own_output():
    X, Y = case()
    partial = Y[:40].clone()
    partial[20:, 1] = torch.nan
    mean = fit_forest(X[:40], partial).marginals(X)[0]
    torch.testing.assert_close(mean[:, :1], fit_forest(X[:40], Y[:40, :1]).marginals(X)[0])
    torch.testing.assert_close(mean[:, 1:], fit_forest(X[:20], Y[:20, 1:]).marginals(X)[0])


def test_known_noise_is_added_only_to_observations():
    X, Y = case()
    model = fit_forest(X[:40], Y[:40], torch.full_like(Y[:40], 0.04))
    added = model.posterior(X[:3], observation_noise=True).variance - model.marginals(X[:3])[1]
    torch.testing.assert_close(added, torch.full_like(added, 0.04))


@pytest.mark.parametrize("Y", [[[3.0]], [[0.0], [0.0], [0.0]], [[1.0], [2.0]]])
def test_too_little_data_still_leaves_doubt(Y):
    X = torch.rand(10, 2)
    mean, variance = fit_forest(X[: len(Y)], torch.tensor(Y)).marginals(X)
    assert mean.isfinite().all()
    assert (variance > 0.1).all()


def test_bad_input_is_named():
    X, Y = case()
    with pytest.raises(ValueError, match="column 1"):
        fit_forest(X, Y * torch.tensor([1, torch.nan]))
    with pytest.raises(ValueError, match="finite numbers in X"):
        fit_forest(X[:9], Y[:9]).marginals(X * torch.nan)
    with pytest.raises(ValueError, match="Expected 2 features, got 1"):
        fit_forest(X[:9], Y[:9]).marginals(X[:, :1])
