import pytest
import torch
from gpytorch.kernels import RBFKernel, ScaleKernel

from botorch_pareto_shell.models import GPClassifier, fit_gp_classifier


def kernel():
    scaled = ScaleKernel(RBFKernel()).double()
    scaled.outputscale, scaled.base_kernel.lengthscale = 3.0, 0.3
    return scaled


def exact_probability(X, y, X_new, mean):
    """The posterior by weighting draws from the prior with the labels' likelihood."""
    K = kernel()(torch.cat([X, X_new])).to_dense().detach()
    root = torch.linalg.cholesky(K + 1e-8 * torch.eye(len(K)))
    f = mean + torch.randn(200_000, len(K), dtype=torch.double) @ root.T
    weights = torch.special.ndtr((2 * y[:, 0] - 1) * f[:, : len(X)]).prod(1)
    return weights @ torch.special.ndtr(f[:, len(X) :]) / weights.sum()


def test_expectation_propagation_matches_the_exact_posterior():
    X, X_new = torch.rand(2, 6, 2, dtype=torch.double)
    y = (X[:, :1] > 0.5).double()
    found = GPClassifier(X, y, kernel(), mean=-0.7).hit_probability(X_new)
    torch.testing.assert_close(found, exact_probability(X, y, X_new, -0.7), atol=0.01, rtol=0)


@pytest.mark.parametrize(("outcome", "label"), [(0, 1.0), (1, 0.0)])
def test_an_imagined_label_is_close_to_a_refit(outcome, label):
    X, pool = torch.rand(40, 2, dtype=torch.double).split([10, 30])
    y = (X[:, :1] > 0.6).double()
    model = GPClassifier(X, y, kernel(), -0.7)
    beliefs, _ = model.beliefs(pool, torch.ones(30, dtype=torch.bool).numpy(), 30)
    for point in (0, 1, 2):
        X, y = torch.cat([X, pool[[point]]]), torch.cat([y, y.new_tensor([[label]])])
        beliefs = beliefs.after(point, outcome)
        refit = GPClassifier(X, y, kernel(), -0.7).hit_probability(pool)
        error, change = refit - torch.from_numpy(beliefs.p), refit - model.hit_probability(pool)
        assert error.abs().max() < 0.15 * change.abs().max()


def test_the_fitted_classifier_finds_the_feature_that_matters():
    X, X_new = torch.rand(2, 80, 6, dtype=torch.double)
    p = fit_gp_classifier(X, (X[:, :1] > 0.7).double()).hit_probability(X_new)
    assert ((p > 0.5) == (X_new[:, 0] > 0.7)).double().mean() > 0.9


@pytest.mark.parametrize("label", [0.0, 1.0])
def test_with_labels_of_one_kind_nearby_rows_lean_to_it(label):
    X = torch.tensor([[0.0], [0.05], [0.1]], dtype=torch.double)
    near, far = fit_gp_classifier(X, torch.full_like(X, label)).hit_probability(X[:2] * 20)
    assert (near > far) == bool(label)


def test_soft_labels_are_refused():
    with pytest.raises(ValueError, match=r"labels of 0 or 1, got 0\.5"):
        GPClassifier(torch.rand(1, 2).double(), torch.tensor([[0.5]]), kernel())
