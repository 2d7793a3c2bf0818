import pytest
import torch
from botorch.acquisition import LogExpectedImprovement, qKnowledgeGradient
from botorch.acquisition.multi_objective import qLogNoisyExpectedHypervolumeImprovement
from botorch.acquisition.multi_objective.multi_output_risk_measures import MultiOutputExpectation
from botorch.fit import fit_gpytorch_mll
from botorch.models import MixedSingleTaskGP, ModelListGP, SingleTaskGP
from botorch.models.transforms import Normalize
from botorch.models.transforms.input import InputPerturbation, Warp
from botorch.sampling import SobolQMCNormalSampler
from gpytorch.kernels import LinearKernel, MaternKernel, ScaleKernel
from gpytorch.means import LinearMean, Mean
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch.testing import assert_close

from botorch_pareto_shell.acquisition import FastPosteriorModel, InexactPosteriorError
from botorch_pareto_shell.features.storage import PackedRows
from botorch_pareto_shell.models import fit_forest, fit_gp
from botorch_pareto_shell.models.layout import Block
from botorch_pareto_shell.posterior.marginals import Predictor
from tests.oracles import model_list, multi_task, single_task, trade_off

X, Y = trade_off(m=3)
Y = 5 + 30 * Y


class ShiftedInputs(SingleTaskGP):
    def forward(self, x):
        return super().forward(x * x)


class ShiftedPosterior(SingleTaskGP):
    def posterior(self, X, **options):
        return super().posterior(X + 0.1, **options)


FAST = {
    "several outputs": lambda: single_task(X, Y),
    "one output": lambda: single_task(X, Y[:, :1]),
    "list": lambda: model_list(X, Y),
    "known noise": lambda: single_task(X, Y, train_Yvar=1 + torch.rand_like(Y)),
    "no outcome transform": lambda: single_task(
        X, (Y - Y.mean(0)) / Y.std(0), outcome_transform=None
    ),
    "normalised": lambda: single_task(7 * X, Y, input_transform=Normalize(2)),
    "warped inputs": lambda: single_task(X, Y[:, :1], input_transform=Warp(2, [0, 1])),
    "own kernel and mean": lambda: single_task(
        X,
        Y[:, :1],
        covar_module=ScaleKernel(MaternKernel(active_dims=[0])) + LinearKernel(),
        mean_module=LinearMean(2),
    ),
    "mixed": lambda: MixedSingleTaskGP(torch.stack([X[:, 0], X[:, 1].round()], 1), Y, [1]),
    "ours": lambda: fit_gp(X, Y),
}
GENERAL = {
    "own forward": lambda: ShiftedInputs(X, Y),
    "own posterior": lambda: ShiftedPosterior(X, Y),
    "multi-task": lambda: multi_task(X, Y),
    "list with multi-task": lambda: ModelListGP(single_task(X, Y[:, :1]), multi_task(X, Y, [1])),
    "forest": lambda: fit_forest(X, Y),
}


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("name", [*FAST, *GENERAL])
def test_marginals_are_those_of_the_models_own_posterior(name, noisy):
    model, rows = {**FAST, **GENERAL}[name](), torch.rand(300, 2, dtype=torch.double)
    predictor = Predictor(model)
    assert (predictor.exact() is not None) == (name in FAST)
    found = predictor(rows, observation_noise=noisy)
    expected = model.posterior(rows.unsqueeze(1), observation_noise=noisy)
    assert_close(found.mean.T, expected.mean[:, 0], rtol=1e-6, atol=1e-6)
    assert_close(found.std.T**2, expected.variance[:, 0], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", ["several outputs", "list", "multi-task", "forest"])
def test_a_pending_row_lowers_the_variance_as_gaussian_conditioning_does(name):
    model, rows = {**FAST, **GENERAL}[name](), torch.rand(3, 2, dtype=torch.double)
    found = Predictor(model)(rows[:1], pending=rows[1:])
    draws = model.posterior(rows).rsample(torch.Size([100_000])).detach()
    draws = draws - draws.mean(0)
    given = draws[:, 1:].flatten(1)
    residuals = draws[:, 0] - given @ torch.linalg.lstsq(given, draws[:, 0]).solution
    assert_close(found.std[:, 0], residuals.std(0), rtol=0.02, atol=0)
    assert_close(found.mean, Predictor(model)(rows[:1]).mean)


def test_a_model_refitted_after_first_use_is_followed():
    model, rows = single_task(X, Y[:, :1]), torch.rand(5, 2, dtype=torch.double)
    predictor = Predictor(model)
    before = predictor(rows).mean
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    assert not torch.allclose(before, predictor(rows).mean)
    assert_close(predictor(rows).mean.T, model.posterior(rows).mean)


@pytest.mark.parametrize("q", [1, 3])
@pytest.mark.parametrize("name", ["several outputs", "list"])
def test_the_fast_joint_posterior_gives_the_models_own_samples(name, q):
    model, batches = FAST[name](), torch.rand(2, 4, q, 2, dtype=torch.double)
    sampler = SobolQMCNormalSampler(torch.Size([16]), seed=0)
    fast, stock = FastPosteriorModel(model).posterior(batches), model.posterior(batches)
    assert_close(sampler(fast), sampler(stock), rtol=1e-4, atol=1e-4)
    assert_close(fast.variance, stock.variance, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("partly_measured", [False, True])
def test_outputs_that_share_work_across_blocks_keep_their_own_posteriors(partly_measured):
    rows = torch.cat(
        [torch.poisson(torch.full((1750, 400), 0.02)), torch.rand(1750, 2)], 1
    ).double()
    layout = (Block("a", "fingerprint", 0, 300), Block("b", "fingerprint", 300, 400))
    layout += (Block("t", "number", 400, 401), Block("u", "number", 401, 402))
    values = rows[:150] @ torch.randn(402, 2, dtype=torch.double)
    if partly_measured:
        values[0, 0] = values[1, 1] = torch.nan
    model = fit_gp(rows[:150], values, None, layout)
    found, expected = Predictor(model)(rows)[::25], model.posterior(rows[::25])
    assert_close(found.mean.T, expected.mean, rtol=1e-6, atol=1e-6)
    assert_close(found.std.T**2, expected.variance, rtol=1e-5, atol=1e-6)


def test_a_new_kernel_on_the_same_model_is_followed():
    model = single_task(X, Y[:, :1], covar_module=MaternKernel(nu=2.5))
    before = Predictor(model)(X + 0.1).mean
    model.covar_module = MaternKernel(nu=0.5).double()
    assert not torch.allclose(before, Predictor(model)(X + 0.1).mean)


def test_rows_of_the_wrong_width_are_named():
    with pytest.raises(ValueError, match="2 features, as in the model, got 1"):
        Predictor(single_task(X, Y))(X[:, :1])


@pytest.mark.parametrize("name", ["list", "ours", "multi-task", "list with multi-task", "forest"])
def test_covariances_and_noise_are_those_of_the_models_own_posterior(name):
    model, rows = {**FAST, **GENERAL}[name](), torch.rand(7, 2, dtype=torch.double)
    predictor = Predictor(model)
    found, latent = predictor.covariance_with(rows[3:])(rows[:3]), model.posterior(rows)
    for output, covariance in enumerate(found):
        expected = latent.distribution[:, output].covariance_matrix[:3, 3:]
        assert_close(covariance, expected, rtol=1e-5, atol=1e-6)
    added = model.posterior(rows, observation_noise=True).variance - latent.variance
    assert_close(predictor.noise(rows, predictor(rows)).T, added, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", ["list", "multi-task", "forest"])
def test_packed_rows_are_predicted_as_their_values(name):
    predictor, counts = Predictor({**FAST, **GENERAL}[name]()), torch.randint(3, (300, 2))
    found, expected = predictor(PackedRows(counts.byte())), predictor(counts.double())
    assert torch.equal(found.mean, expected.mean)
    assert torch.equal(found.std, expected.std)


def test_followed_deviations_are_those_given_the_pending_rows():
    predictor, rows = Predictor(model_list(X, Y)), torch.rand(90, 2, dtype=torch.double)
    pending, before = predictor.pending_rows(80), predictor(rows).std
    followed = pending.follow(rows)
    followed.make_pending(0)
    some = followed.subset(torch.arange(80, 90))
    assert_close(followed.shrunk(before)[:, 1:], predictor(rows[1:], rows[:1]).std)
    pending.add(rows[1:70])
    expected = predictor(rows[80:], rows[:70]).std
    for each in (some, pending.follow(rows[80:])):
        assert_close(each.shrunk(before[:, 80:]), expected, rtol=1e-4, atol=0)
    assert Predictor(multi_task(X, Y)).pending_rows(2) is None


@pytest.mark.parametrize("name", FAST)
def test_cautious_deviations_are_never_too_small_and_a_sample_brings_them_closer(name):
    predictor, rows = Predictor(FAST[name]()), torch.rand(2000, 2, dtype=torch.double)
    rows = torch.cat([rows, X])
    exact, predict = predictor(rows), predictor.cautious()
    (prior, _), (closer, doubt) = predict(rows, None), predict(rows, rows[:50])
    assert ((closer.mean - exact.mean).abs() <= (doubt + 1e-9) * closer.std).all()
    assert doubt.median() < 0.2
    assert (closer.std >= exact.std).all()
    assert (prior.std >= exact.std).all()
    assert closer.std.mean() < 0.9 * prior.std.mean()


@pytest.mark.parametrize(("noise", "is_single"), [(1e-2, True), (1e-9, False)])
@pytest.mark.filterwarnings("ignore:Very small noise")
def test_single_precision_is_taken_where_it_errs_little_and_its_errors_are_bounded(
    noise, is_single
):
    X, rows = torch.rand(3100, 4, dtype=torch.double).split([100, 3000])
    Y = X[:, :2].sin() + 0.1 * torch.randn_like(X[:, :2])
    model = single_task(X, Y, train_Yvar=torch.full_like(Y, noise))
    model.covar_module.lengthscale = 1.5
    rows = torch.cat([rows, X, rows * 10, rows * 1e4])
    exact, (found, doubt) = Predictor(model)(rows), Predictor(model).cautious()(rows, rows[:200])
    assert doubt.any() == is_single
    assert ((found.mean - exact.mean).abs() <= (doubt + 1e-6) * found.std).all()
    assert (found.std >= exact.std).all()


def test_a_general_model_has_no_cautious_way():
    assert Predictor(multi_task(X, Y)).cautious() is None


class Slope(Mean):
    def __init__(self):
        super().__init__()
        self.register_buffer("slope", torch.ones(2, dtype=torch.double))
        self.settings = {"offset": 0.0}

    def forward(self, x):
        return x @ self.slope + self.settings["offset"]


CHANGES = {
    "a mean's buffer": lambda gps: gps[0].mean_module.slope.mul_(-3),
    "a mean's dictionary": lambda gps: gps[0].mean_module.settings.update(offset=2.0),
    "a new mean": lambda gps: setattr(gps[0], "mean_module", LinearMean(2).double()),
    "an inner kernel's attribute": lambda gps: setattr(gps[0].covar_module.base_kernel, "nu", 0.5),
    "the noise": lambda gps: setattr(gps[0].likelihood, "noise", 0.5),
    "a target": lambda gps: gps[0].train_targets[0].add_(1),
    "a member": lambda gps: gps.__setitem__(0, single_task(X, -Y[:, :1])),
    "a member of another kind": lambda gps: gps.__setitem__(0, multi_task(X, Y, [1])),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_the_model_is_followed(change):
    first = single_task(X, Y[:, :1], covar_module=ScaleKernel(MaternKernel()), mean_module=Slope())
    model, rows = ModelListGP(first, single_task(X, Y[:, 1:2])), X + 0.1
    predictor, fast = Predictor(model), FastPosteriorModel(model)
    before = predictor(rows).mean.T
    assert_close(fast.posterior(rows).mean, before)
    CHANGES[change](model.models)
    expected = model.posterior(rows).mean
    assert not torch.allclose(expected, before)
    assert_close(predictor(rows).mean.T, expected, rtol=1e-6, atol=1e-6)
    assert_close(fast.posterior(rows).mean, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", FAST)
def test_a_model_that_stays_as_it_is_is_factorised_once(name, monkeypatch):
    model = FAST[name]()
    Predictor(model)(X)
    model.posterior(X)
    monkeypatch.delattr("botorch_pareto_shell.posterior.exact_gp.ExactPosterior._factorise")
    assert len(Predictor(model)(X)) == len(X)


class Ensemble(SingleTaskGP):
    _is_ensemble = True

    def posterior(self, X, **options):
        return super().posterior(X.unsqueeze(-3), **options)


def test_stock_criteria_average_an_ensemble_through_the_fast_model():
    model, rows = Ensemble(X.expand(3, -1, -1), Y.T[..., None]), X[:5, None] + 0.1
    fast, stock = (LogExpectedImprovement(m, 40)(rows) for m in (FastPosteriorModel(model), model))
    assert fast.shape == (5,)
    assert_close(fast, stock)


def test_the_knowledge_gradient_fantasises_through_the_fast_model():
    model, batches = FAST["one output"](), torch.rand(3, 5, 2, dtype=torch.double)
    fast, stock = (
        qKnowledgeGradient(m, 4, SobolQMCNormalSampler(torch.Size([4]), seed=0))(batches)
        for m in (FastPosteriorModel(model), model)
    )
    assert_close(fast, stock)


def test_perturbed_inputs_are_refused_with_advice_that_holds():
    model = single_task(X, Y, input_transform=InputPerturbation(0.01 * X[:3]))
    with pytest.raises(InexactPosteriorError, match=r"InputPerturbation turns.*risk measure"):
        Predictor(model)(X)
    acq = qLogNoisyExpectedHypervolumeImprovement(
        model, Y.amin(0), X[:4], objective=MultiOutputExpectation(3), cache_root=False
    )
    assert acq(X[4:6, None]).isfinite().all()
