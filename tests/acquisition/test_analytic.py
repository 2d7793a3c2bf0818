"""Each closed form against an oracle that shares no code with it."""

import mpmath
import numpy as np
import pytest
import torch
from botorch.acquisition import ExpectedImprovement
from botorch.acquisition.analytic import LogProbabilityOfFeasibility
from botorch.acquisition.multi_objective import (
    ExpectedHypervolumeImprovement,
    WeightedMCMultiOutputObjective,
)
from botorch.acquisition.multi_objective.objective import FeasibilityWeightedMCMultiOutputObjective
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from botorch.models.transforms import Log
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
from hypothesis import given
from scipy.stats import foldnorm, norm
from sklearn.decomposition import PCA
from torch.testing import assert_close

from botorch_pareto_shell import optimize_acqf_pool, score_pool
from botorch_pareto_shell.acquisition import (
    HyperplaneProbabilityOfImprovement,
    InexactPosteriorError,
    LogProbabilityNonDominated,
    LogProbabilityOfJointExceedance,
    PoolExpectedHypervolumeImprovement,
    ProbabilityNonDominated,
    ProbabilityOfJointExceedance,
    SumOfCoefficientsOfVariation,
    TargetObjective,
)
from botorch_pareto_shell.acquisition.frontier import boxes
from botorch_pareto_shell.acquisition.frontier.hyperplane import fit_plane
from botorch_pareto_shell.models import fit_forest
from botorch_pareto_shell.pareto import pareto_front
from tests.oracles import (
    Stated,
    multi_task,
    pnd_on_grid,
    ranked_gp,
    share_non_dominated,
    single_task,
    stated_rows,
    tied_outcomes,
    trade_off,
)
from tests.pretend_gpu import PretendGPU


def double(values):
    return torch.tensor(values, dtype=torch.double)


def sphere(n, M):
    return torch.nn.functional.normalize(torch.rand(n, M, dtype=torch.double), dim=-1)


@given(tied_outcomes())
def test_pnd_is_the_mass_of_the_undominated_grid_cells(Y):
    M = Y.shape[-1]
    rows = stated_rows(6, M)
    expected = pnd_on_grid(rows[:, :M].numpy(), rows[:, M:].numpy(), Y)
    found = score_pool(ProbabilityNonDominated(Stated(M), Y), rows)
    assert found.numpy() == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("M", [2, 3, 4, 5])
def test_pnd_on_a_large_front_agrees_with_botorchs_boxes(M):
    Y, rows = sphere(25, M), stated_rows(8, M, centre=0.0) / 4
    low, high = FastNondominatedPartitioning(Y.new_full((M,), -50), Y).get_hypercell_bounds()
    mean, std = rows[:, None].chunk(2, -1)
    expected = (norm.cdf(high, mean, std) - norm.cdf(low, mean, std)).prod(-1).sum(-1)
    found = score_pool(ProbabilityNonDominated(Stated(M), Y), rows)
    assert found.numpy() == pytest.approx(expected, abs=1e-12)


def test_sampling_past_the_box_budget_is_close_and_keeps_the_tail_in_order(monkeypatch):
    Y, rows = sphere(20, 5), stated_rows(50, 5, centre=1.0) / 8
    far = double([[-z] * 5 + [0.1] * 5 for z in (2, 5, 20)])
    exact = LogProbabilityNonDominated(Stated(5), Y, constraints={0: (None, 2.0)})
    monkeypatch.setattr(boxes, "MAX_BOXES", 10)
    sampled = LogProbabilityNonDominated(Stated(5), Y, constraints={0: (None, 2.0)})
    error = (score_pool(sampled, rows).exp() - score_pool(exact, rows).exp()).abs().max()
    assert 0 < error < 0.01
    assert_close(score_pool(sampled, far), score_pool(exact, far), rtol=0.01, atol=0)
    with pytest.raises(InexactPosteriorError, match="qProbabilityNonDominated"):
        sampled(rows[:1].requires_grad_())


@pytest.mark.parametrize("z", [3, 30, 300])
def test_log_pnd_keeps_its_digits_in_the_far_tail(z):
    Y, row = double([[0, 1], [1, 0]]), double([[-z, -z, 1, 1]]).requires_grad_()
    with mpmath.workdps(50):
        near, far = mpmath.ncdf(-z), mpmath.ncdf(-z - 1)
        expected = float(mpmath.log(2 * far - far**2 + (near - far) ** 2))
    found = LogProbabilityNonDominated(Stated(2), Y)(row)
    assert found.item() == pytest.approx(expected, rel=1e-10)
    assert (torch.autograd.grad(found, row)[0] > 0).all()


@pytest.mark.parametrize(
    "bounds", [{}, {3: (0.0, 2.0)}, {0: (None, 1.2), 1: (0.1, None), 2: (0.5, 1.4)}, {3: (9, None)}]
)
def test_directions_targets_and_constraints_agree_with_counting(bounds):
    Y, rows = stated_rows(12, 4)[:, :4], stated_rows(10, 4)
    objective = TargetObjective(double([-2, 1, 0.5]), [None, 0.8, None], outcomes=[2, 0, 1])

    def by_hand(y):
        feasible = torch.ones(y.shape[:-1], dtype=torch.bool)
        for i, (low, high) in bounds.items():
            feasible &= (y[..., i] >= (-99 if low is None else low)) & (y[..., i] <= (high or 99))
        return torch.stack([-y[..., 2], -(y[..., 0] - 0.8).abs(), y[..., 1]], -1), feasible

    draws, ok = by_hand(rows[:, :4] + rows[:, 4:] * torch.randn(40_000, 1, 4))
    values, feasible = by_hand(Y)
    baseline = torch.cat([values[feasible], double([[-99] * 3])])
    for criterion, event in [
        (ProbabilityNonDominated, share_non_dominated(draws, baseline)),
        (ProbabilityOfJointExceedance, (draws > baseline.amax(0)).all(-1).double()),
    ]:
        found = score_pool(criterion(Stated(4), Y, objective=objective, constraints=bounds), rows)
        assert_close(found, (event * ok).mean(0), atol=0.01, rtol=0)


def test_pnd_stays_exact_under_a_warp():
    X, Y = trade_off()
    Y, rows = Y.exp(), torch.rand(8, 2, dtype=torch.double)
    model, objective = ranked_gp(X, Y), TargetObjective(double([1, 1]), [None, 1.5])
    draws = model.posterior(rows).rsample(torch.Size([40_000]))
    expected = share_non_dominated(objective(draws), objective(Y)).mean(0)
    found = score_pool(ProbabilityNonDominated(model, Y, objective=objective), rows)
    assert_close(found, expected, atol=0.01, rtol=0)


@given(tied_outcomes(objectives=(2, 4)))
def test_pje_is_botorchs_probability_of_feasibility(Y):
    M = Y.shape[-1]
    rows = stated_rows(5, M)
    rows[0, :M] = -60
    oracle = LogProbabilityOfFeasibility(Stated(M), {i: (b, None) for i, b in enumerate(Y.amax(0))})
    found = score_pool(LogProbabilityOfJointExceedance(Stated(M), Y), rows)
    assert_close(found, oracle(rows[:, None]))


@pytest.mark.parametrize("correlated", [False, True])
def test_hpi_is_the_z_score_beyond_the_pca_plane(correlated):
    X, Y = trade_off(n=30, m=3)
    model, rows = (multi_task if correlated else single_task)(X, Y), X[:6] * 0.9
    signs = double([1, 1, -1])
    baseline = (sphere(20, 3) * double([1, 50, 0.1]) + 0.3) * signs
    front = (baseline * signs).numpy()
    w = np.abs(PCA().fit(front / front.std(0)).components_[-1]) / front.std(0)
    posterior = model.posterior(rows[:, None])
    mean = (posterior.mean[:, 0] * signs).detach().numpy()
    covariance = (posterior.covariance_matrix * signs * signs[:, None]).detach().numpy()
    expected = (mean - front.mean(0)) @ w / np.sqrt(covariance @ w @ w)
    objective = WeightedMCMultiOutputObjective(signs)
    found = score_pool(
        HyperplaneProbabilityOfImprovement(model, baseline, objective=objective), rows
    )
    assert found.numpy() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("front", "normal"),
    [
        ([[1, 2, 3]], [1, 1, 1]),
        ([[0, 1, 1], [1, 0, 0]], [1.5, 0.75, 0.75]),
        ([[0, 2, 2], [1, 1, 1], [2, 0, 0]], [1.5, 0.75, 0.75]),
        ([[0, 1, 7], [1, 0, 7]], [1, 1, 1]),
    ],
)
def test_a_degenerate_front_gets_the_plane_nearest_equal_weights(front, normal):
    assert_close(fit_plane(double(front), double(front)).normal, double(normal))


@given(tied_outcomes())
def test_hpi_never_rewards_a_worse_mean(Y):
    M = Y.shape[-1]
    rows = stated_rows(3, M).requires_grad_()
    values = HyperplaneProbabilityOfImprovement(Stated(M), Y)(rows[:, None])
    slopes = torch.autograd.grad(values.sum(), rows)[0][:, :M]
    assert (slopes >= 0).all()
    assert (slopes.sum(-1) > 0).all()


def test_hpi_with_a_target_and_a_constraint():
    Y, row = double([[1.5, 0.0], [3.0, 0.0]]), double([[0.7, 0.2, 0.5, 1.0]])
    objective = TargetObjective(double([1]), [1.0], outcomes=[0])
    distance = foldnorm(0.3 / 0.5, scale=0.5)
    z = (0.5 - distance.mean()) / distance.std()
    acq = HyperplaneProbabilityOfImprovement(
        Stated(2), Y, objective=objective, constraints={1: (None, 0.5)}
    )
    assert acq(row).item() == pytest.approx(norm.ppf(norm.cdf(z) * norm.cdf(0.3)))


@pytest.mark.parametrize("options", [{}, {"outcome_transform": Log()}])
def test_scv_is_the_sum_of_std_over_mean(options):
    X, Y = trade_off()
    model = single_task(X, Y.exp(), **options)
    posterior = model.posterior(1 - X)
    expected = (posterior.variance.sqrt() / posterior.mean.abs()).sum(-1)
    assert_close(score_pool(SumOfCoefficientsOfVariation(model), 1 - X), expected)


@pytest.mark.parametrize("M", [2, 3])
def test_ehvi_is_botorchs(M):
    X, Y = trade_off(m=M)
    model, ref = single_task(X, Y), Y.amin(0)
    stock = ExpectedHypervolumeImprovement(
        model, ref.tolist(), FastNondominatedPartitioning(ref, Y)
    )
    found = score_pool(PoolExpectedHypervolumeImprovement(model, Y), 1 - X)
    assert_close(found, stock(1 - X[:, None]), atol=1e-6, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:ExpectedImprovement has known")
def test_ehvi_of_one_objective_is_expected_improvement():
    X, Y = trade_off(m=1)
    model = single_task(X, Y)
    found = score_pool(PoolExpectedHypervolumeImprovement(model, Y), 1 - X)
    assert_close(found, ExpectedImprovement(model, Y.max())(1 - X[:, None]))


def test_ehvi_refuses_a_front_that_is_too_costly():
    with pytest.raises(ValueError, match="Use the probability of being non-dominated"):
        PoolExpectedHypervolumeImprovement(Stated(8), sphere(60, 8))


def test_a_posterior_transform_comes_first():
    X, Y = trade_off()
    model, weights = single_task(X, Y), double([1, -2])
    transform = ScalarizedPosteriorTransform(weights)
    posterior = model.posterior(1 - X, posterior_transform=transform)
    z = (posterior.mean - (Y @ weights).max()) / posterior.variance.sqrt()
    acq = ProbabilityNonDominated(model, Y @ weights[:, None], posterior_transform=transform)
    assert_close(score_pool(acq, 1 - X), torch.special.ndtr(z[:, 0]))


def test_a_pending_row_joins_the_front_with_its_margin():
    Y, pending, rows = sphere(5, 2), double([[0.9, 0.9, 0.1, 0.1]]), stated_rows(6, 2)
    covered = pending[:, :2] + 0.1 * (pending[:, :2] - Y).abs().median(0).values
    acq = ProbabilityNonDominated(Stated(2), Y, X_pending=pending, margin=0.1)
    expected = pnd_on_grid(rows[:, :2], rows[:, 2:], torch.cat([Y, covered]))
    assert score_pool(acq, rows).numpy() == pytest.approx(expected)
    acq.set_X_pending(None)
    assert torch.equal(acq.front, pareto_front(Y))


@pytest.mark.parametrize("criterion", [ProbabilityNonDominated, ProbabilityOfJointExceedance])
def test_what_has_no_closed_form_names_the_class_to_use(criterion):
    X, Y = trade_off()
    plain = single_task(X, Y)
    weighted = FeasibilityWeightedMCMultiOutputObjective(plain, X, [1])
    for model, options in [
        (multi_task(X, Y), {}),
        (single_task(X, Y.exp(), outcome_transform=Log()), {}),
        (single_task(X.expand(3, -1, -1), Y.expand(3, -1, -1)), {}),
        (plain, {"constraints": [lambda Z: Z.sum(-1)]}),
        (plain, {"objective": weighted}),
    ]:
        with pytest.raises(InexactPosteriorError, match="qProbabilityNonDominated"):
            criterion(model, Y, **options)(X[:, None])


@pytest.mark.parametrize(
    ("Y", "options", "message"),
    [
        (torch.ones(4, 3), {}, "model's 2 outputs, got shape"),
        (double([[1, torch.inf]]), {}, "Y_baseline.*row 0, column 1"),
        (torch.ones(4, 2), {"constraints": {2: (0, 1)}}, "got output 2"),
        (torch.ones(4, 2), {"constraints": {0: (1, 0)}}, "lower < upper"),
        (torch.ones(4, 2), {"X_pending": torch.ones(4)}, "X_pending of shape"),
    ],
)
def test_bad_arguments_are_named(Y, options, message):
    with pytest.raises(ValueError, match=message):
        ProbabilityNonDominated(Stated(2), Y, **options)


def test_a_measurement_on_a_bound_is_feasible_in_single_precision():
    Y = torch.tensor([[0.1, 1.0], [0.05, 0.0]])
    acq = ProbabilityNonDominated(Stated(2), Y, constraints={0: (None, 0.1)})
    assert torch.equal(acq.front.float(), Y[:1])


def test_loading_a_state_rebuilds_the_front():
    Y, rows = sphere(5, 2), stated_rows(4, 2)
    saved, other = (ProbabilityNonDominated(Stated(2), baseline) for baseline in (Y, Y - 1))
    other.load_state_dict(saved.state_dict())
    assert torch.equal(score_pool(other, rows), score_pool(saved, rows))


def test_scv_of_a_model_without_parameters_stays_on_the_device_in_a_batch():
    (X, Y), rows = trade_off(), torch.rand(30, 2, dtype=torch.double)
    expected = optimize_acqf_pool(SumOfCoefficientsOfVariation(fit_forest(X, Y)), rows, 2)[0]
    with PretendGPU():
        acq = SumOfCoefficientsOfVariation(fit_forest(X.to("cuda"), Y.to("cuda")))
        assert optimize_acqf_pool(acq, rows.to("cuda"), 2)[0].tolist() == expected.tolist()
