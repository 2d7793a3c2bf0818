import pytest
import torch
from botorch.models import SingleTaskGP
from gpytorch.kernels import ScaleKernel
from scipy.spatial.distance import cdist

from botorch_pareto_shell.features.storage import PackedRows
from botorch_pareto_shell.models import TanimotoKernel, fit_gp
from botorch_pareto_shell.models.gp.tanimoto import FingerprintTerms
from botorch_pareto_shell.models.layout import Block
from botorch_pareto_shell.posterior.marginals import Predictor


@pytest.mark.parametrize(("rows", "density"), [(5, 0.2), (1200, 0.02)])
def test_on_bits_it_is_the_jaccard_index(rows, density):
    a, b = (torch.rand(2, rows, 30) < density).double()
    a[0] = b[0] = 0
    expected = torch.from_numpy(1 - cdist(a.bool(), b.bool(), "jaccard"))
    kernel = TanimotoKernel()
    torch.testing.assert_close(kernel(a, b).to_dense(), expected)
    torch.testing.assert_close(kernel(a[None], b[None]).to_dense(), expected[None])
    torch.testing.assert_close(kernel(a, b, diag=True), expected.diag())


def test_on_counts_it_is_a_covariance_that_a_stock_gp_takes():
    X = torch.poisson(torch.ones(40, 12)).double()
    assert torch.linalg.eigvalsh(TanimotoKernel()(X).to_dense()).min() > -1e-9
    model = SingleTaskGP(X, X[:, :1], covar_module=ScaleKernel(TanimotoKernel()))
    assert (model.posterior(X[:, None]).mean[:, 0] - X[:, :1]).abs().max() < 0.2


@pytest.mark.parametrize("with_number", [False, True])
def test_the_gp_learns_from_two_molecules_and_a_number(with_number):
    X = torch.cat([torch.poisson(torch.ones(160, 16)), torch.rand(160, 1)], 1).double()
    layout = (Block("a", "fingerprint", 0, 8), Block("b", "fingerprint", 8, 16))
    y = X[:, :1] - X[:, 9:10]
    if with_number:
        layout, y = (*layout, Block("t", "number", 16, 17)), y + 6 * X[:, 16:]
    else:
        X = X[:, :16]
    model = fit_gp(X[:120], y[:120], None, layout)
    fast, posterior = Predictor(model)(X[120:]), model.posterior(X[120:])
    assert (fast.mean.T - y[120:]).square().mean() < 0.15 * y.var()
    torch.testing.assert_close(fast.mean.T, posterior.mean)
    torch.testing.assert_close(fast.std.T.square(), posterior.variance)


@pytest.mark.parametrize("repeating", ["", "a", "b", "ab"])
@pytest.mark.parametrize("rows", [7, 250])
def test_the_terms_are_similarities_their_product_and_centred_trends(rows, repeating):
    a, b = torch.poisson(torch.full((2, rows, 400), 0.02)).double()
    a[:, 0], b[:, 0] = torch.randint(9, (2, rows))
    for side in map({"a": a, "b": b}.get, repeating):
        side[:, :150] = side[torch.arange(rows) % 3, :150]
        side[-2:, 150:] = side[0, 150:]
    a[:, [149, 399]] = b[:, [149, 399]] = 0
    spans = [slice(0, 150), slice(150, 400)]
    overlaps = [(a[:, None, s] * b[:, s]).sqrt().sum(-1) + 1e-12 for s in spans]
    totals = [(a[:, None, s] + b[:, s]).sum(-1) + 2e-12 for s in spans]
    similar = [both / (total - both) for both, total in zip(overlaps, totals, strict=True)]
    u, v = a - a.mean(0), b - a.mean(0)
    trends = [u[:, s] @ v[:, s].T / a[:, s].var(0, correction=0).sum() for s in spans]
    expected, terms = [*similar, similar[0] * similar[1], *trends], FingerprintTerms(spans, a)
    between, own = terms.with_variances(a, b)
    torch.testing.assert_close(between, expected)
    torch.testing.assert_close(terms(a, b, diag=True), [K.diag() for K in expected])
    torch.testing.assert_close(own, [K.diag() for K in terms(b, b)])
    torch.testing.assert_close(terms(a, b[None]), [K[None] for K in expected])
    torch.testing.assert_close(terms(a, b.clone().requires_grad_()), expected)


@pytest.mark.parametrize("density", [0.03, 1.0])
def test_what_is_kept_of_a_pool_changes_no_prediction(density, monkeypatch):
    molecules = torch.poisson(torch.full((2, 300, 150), density))
    X = torch.cat([each[torch.randint(300, (1500,))] for each in molecules], 1).double()
    layout = (Block("a", "fingerprint", 0, 150), Block("b", "fingerprint", 150, 300))
    pool, Y = PackedRows(X.byte(), layout), X @ torch.randn(300, 2).double()
    for n in (4, 60, 70):
        predict = Predictor(model := fit_gp(X[:n], Y[:n], None, layout))
        found, fresh = predict(pool), predict(PackedRows(X.byte(), layout))
        assert torch.equal(found.mean, fresh.mean)
        assert torch.equal(found.std, fresh.std)
        torch.testing.assert_close(found.mean.T[::30], model.posterior(X[::30]).mean)
    monkeypatch.setattr("botorch_pareto_shell.models.gp.tanimoto._Fingerprints.of", None)
    assert torch.equal(predict(pool).mean, found.mean)


def test_an_additive_property_is_predicted_for_molecules_larger_than_any_measured():
    X = torch.poisson(torch.ones(70, 8)).double()
    X[60:] = 3 * X[60:] + 1
    y = X @ torch.linspace(0.5, 2, 8).double()[:, None]
    model = fit_gp(X[:60], y[:60], None, (Block("a", "fingerprint", 0, 8),))
    torch.testing.assert_close(model.posterior(X[60:]).mean, y[60:], rtol=0.05, atol=0)


def test_the_trend_stays_on_the_scale_of_the_similarity_when_one_molecule_is_measured():
    counts = torch.poisson(torch.full((20, 60), 2.0)).double()
    terms = FingerprintTerms([slice(0, 60)], counts[:1].expand(10, -1))
    assert terms(counts, counts, diag=True)[1].max() < 15


def test_a_state_dict_holds_every_fitted_number():
    def fitted():
        X = torch.cat([torch.poisson(torch.full((30, 20), 0.4)), torch.rand(30, 1)], 1).double()
        layout = (Block("a", "fingerprint", 0, 20), Block("t", "number", 20, 21))
        return X, fit_gp(X, X @ torch.randn(21, 1, dtype=torch.double), None, layout).models[0]

    (X, saved), (_, other) = fitted(), fitted()
    expected = saved.covar_module(X).to_dense()
    assert not torch.allclose(other.covar_module(X).to_dense(), expected)
    other.load_state_dict(saved.state_dict())
    torch.testing.assert_close(other.covar_module(X).to_dense(), expected)
