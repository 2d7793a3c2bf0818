import numpy as np
import pytest
import torch
from botorch.models.transforms import Standardize
from gpytorch.distributions import MultivariateNormal
from gpytorch.kernels import LinearKernel, MaternKernel
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal, skew
from torch.testing import assert_close

from botorch_pareto_shell.models import fit_gp
from botorch_pareto_shell.models.gp.kernel import MaternTrendKernel
from botorch_pareto_shell.models.gp.likelihood import MarginalLikelihood
from botorch_pareto_shell.models.gp.warp import rank_warp
from botorch_pareto_shell.models.layout import Block
from botorch_pareto_shell.posterior.marginals import Predictor
from tests.oracles import trade_off


def gpytorch_matern(lengthscales, a, b):
    kernel = MaternKernel(1.5, ard_num_dims=len(lengthscales)).double()
    kernel.lengthscale = lengthscales
    return kernel(a, b).to_dense().detach()


def test_the_kernel_is_gpytorchs_matern_plus_its_linear_kernel():
    a, b = torch.rand(2, 5, 3, dtype=torch.double)
    centre, lengthscales = a.mean(0), torch.tensor([0.3, 1.0, 2.0]).double()
    linear = LinearKernel().double()
    linear.variance = torch.tensor(0.4, dtype=torch.double)
    kernel = MaternTrendKernel(centre, lengthscales, 1.7, 0.4)
    for other in (a, b):
        expected = 1.7 * gpytorch_matern(lengthscales, a, other)
        expected += linear((a - centre) / lengthscales, (other - centre) / lengthscales).to_dense()
        assert_close(kernel(a, other).to_dense(), expected)
        assert_close(kernel(a, other, diag=True), expected.diagonal())


@pytest.mark.parametrize("known_noise", [None, np.linspace(0.1, 0.2, 12)])
def test_the_likelihood_and_its_gradient_are_right(known_noise):
    rng = np.random.default_rng(0)
    X, y, theta = rng.random((12, 3)), rng.normal(size=12), rng.normal(size=7) / 2
    likelihood = MarginalLikelihood(X, np.array([0, 1, 1]), (X @ X.T)[None], y, known_noise, True)
    value, gradient, found = likelihood.evaluate(theta)
    K = gpytorch_matern(torch.tensor(found.lengthscales), *[torch.tensor(X)] * 2).numpy()
    K = found.amplitude * K + found.variances[0] * X @ X.T + found.noise * np.eye(12)
    K += found.slope * (X / found.lengthscales**2) @ X.T
    K += 0 if known_noise is None else np.diag(known_noise)
    expected = multivariate_normal.logpdf(y, np.full(12, found.mean), K)
    assert value - 6 * np.log(2 * np.pi) == pytest.approx(expected)
    rest = np.linalg.solve(K[1:, 1:], y[1:] - found.mean)
    assert found.held_out(y)[0] == pytest.approx(found.mean + K[0, 1:] @ rest)
    slopes = approx_fprime(theta, lambda t: likelihood.evaluate(t)[0], 1e-6)
    assert gradient == pytest.approx(slopes, abs=1e-4)


@pytest.mark.parametrize("trend", [False, True])
@pytest.mark.parametrize("known_noise", [None, np.zeros(12), np.linspace(0.1, 0.2, 12)])
def test_gpytorchs_autograd_gives_the_same_likelihood_and_gradient(known_noise, trend):
    rng, feature = np.random.default_rng(1), np.array([0, 1, 1])
    X, (y, expected), theta = rng.random((12, 3)), rng.normal(size=(2, 12)), rng.normal(size=7) / 2
    gram = np.cos(X[:, :1] - X[:, 0])
    ours = MarginalLikelihood(X, feature, gram[None], y, known_noise, trend, expected=expected)
    ours.evaluate(-theta)  # An earlier call must leave no trace.
    value, gradient, found = ours.evaluate(theta)

    logs = torch.tensor([*theta, found.mean], requires_grad=True)
    common, amplitude, noise, explained, variance = logs[:5].exp()
    Z = torch.tensor(X) / (common * logs[5:7].exp()[feature])
    matern, linear = MaternKernel(1.5).double(), LinearKernel().double()
    matern.lengthscale = linear.variance = torch.tensor(1.0, dtype=torch.double)
    if known_noise is not None:
        noise = torch.tensor(known_noise) + noise * (1 - known_noise.mean()) * known_noise.any()
    K = amplitude * matern(Z).to_dense() + variance * torch.tensor(gram)
    K = K + trend * explained * common**2 / X.var(0).sum() * linear(Z).to_dense()
    K = K + (noise + 1e-6) * torch.eye(12)
    theirs = MultivariateNormal(logs[-1] + torch.tensor(expected), K).log_prob(torch.tensor(y))
    assert value - 6 * np.log(2 * np.pi) == pytest.approx(theirs.item())
    # The mean is the best one, so its own slope is 0.
    assert [*gradient, 0] == pytest.approx(torch.autograd.grad(theirs, logs)[0].tolist(), abs=1e-6)


def test_a_smooth_function_is_learned_among_useless_features():
    X = torch.rand(260, 8, dtype=torch.double)
    Y = 1e-9 * (torch.sin(5 * X[:, :1]) + X[:, 1:2])
    error = fit_gp(X[:60], Y[:60]).posterior(X[60:]).mean - Y[60:]
    assert error.std() < 0.1 * Y.std()


def test_each_value_trains_its_own_output():
    X, Y = trade_off()
    Y[:4, 0] = Y[-2:, 1] = torch.nan
    assert [len(model.train_targets) for model in fit_gp(X, Y).models] == [10, 12]


def test_what_known_noise_leaves_unexplained_is_fitted_unless_values_are_exact():
    X = torch.rand(60, 1, dtype=torch.double)
    Y = X + 0.2 * torch.randn_like(X)
    noisy, exact = (fit_gp(X, Y, torch.full_like(Y, v)).posterior(X).mean for v in (1e-4, 0.0))
    assert (noisy - X).std() < 0.08 < (exact - X).std()


def test_known_noise_is_used():
    X, Y = trade_off(m=1)
    Yvar = torch.full_like(Y, 1e-6)
    Y[0], Yvar[0] = 50.0, 1e6
    assert_close(fit_gp(X, Y, Yvar).posterior(X[1:]).mean, Y[1:], atol=0.05, rtol=0)


@pytest.mark.parametrize("shell", [None, torch.ones(5).bool()])
def test_a_constant_outcome_and_identical_rows_are_fitted(shell):
    X, Y = torch.ones(5, 2).double(), torch.full((5, 1), 0.1).double()
    assert_close(Predictor(fit_gp(X, Y, shell=shell))(X).quantile(0.0), Y)


def test_only_a_skewed_outcome_is_ranked_and_its_warp_reaches_beyond_the_data():
    X = torch.rand(60, 2, dtype=torch.double)
    Y = (8 * X.sum(-1, keepdim=True)).exp()
    both = fit_gp(X, torch.cat([Y, Y.log()], 1), shell=Y[:, 0] > Y.median())
    model, smooth = both.models
    assert isinstance(smooth.outcome_transform, Standardize)
    assert abs(skew(model.train_targets)) < 0.5 < skew(Y[:, 0])
    warp, wide = model.outcome_transform, torch.linspace(-1e8, 1e8, 101).double()
    assert (warp.to_latent(wide).diff() > 0).all()
    assert_close(warp.from_latent(warp.to_latent(wide)), wide)


def test_an_outcome_learns_from_another_which_features_matter():
    X = torch.rand(25, 12, dtype=torch.double)
    clear = torch.sin(4 * X[:, :1])
    faint = clear + 2 * torch.randn(25, 1).double()
    alone, together = fit_gp(X, faint), fit_gp(X, torch.cat([faint, clear], 1))
    rates = [gps.models[0].covar_module.rates for gps in (alone, together)]
    relevance = [each[0] / each[1:].median() for each in rates]
    assert relevance[1] > 1.5 * relevance[0]


def test_a_hundred_idle_descriptors_do_not_drown_a_number():
    X = torch.cat([torch.rand(230, 1), 0.5 + torch.randn(230, 100) / 6], 1).double()
    Y, layout = (
        torch.sin(5 * X[:, :1]),
        (Block("t", "number", 0, 1), Block("m", "descriptors", 1, 101)),
    )
    error = fit_gp(X[:30], Y[:30], layout=layout).posterior(X[30:]).mean - Y[30:]
    assert error.std() < 0.3 * Y.std()


def test_the_warp_does_not_blow_up_the_noise_on_a_floor():
    y = torch.cat([0.01 * torch.randn(40), torch.linspace(1, 10, 10)]).double()
    z = rank_warp(y).to_latent(y)
    assert z[:40].max() - z[:40].min() < z[40:].max() - z[40:].min()


def test_an_outcome_that_spans_decades_goes_on_by_factors():
    y = (3 * torch.special.ndtri(torch.linspace(0.02, 0.98, 25).double())).exp()
    warp = rank_warp(y)
    ends = warp.to_latent(y[[0, -1]]) + torch.tensor([-1.0, 1.0])
    low, high = warp.from_latent(ends) / y[[0, -1]]
    assert (low.log(), high.log()) == pytest.approx((-3, 3), abs=0.5)
