import pytest
import torch
from botorch.acquisition.multi_objective.objective import WeightedMCMultiOutputObjective
from botorch.models.deterministic import GenericDeterministicModel
from botorch.models.transforms import Log
from botorch.sampling import SobolQMCNormalSampler
from botorch.utils.safe_math import fatmoid
from hypothesis import given
from torch.testing import assert_close

from botorch_pareto_shell import score_pool
from botorch_pareto_shell.acquisition import (
    ProbabilityNonDominated,
    qProbabilityNonDominated,
    qProbabilityOfJointExceedance,
)
from botorch_pareto_shell.acquisition.frontier.leads import soft_step
from tests.oracles import (
    Stated,
    multi_task,
    pnd_on_grid,
    share_non_dominated,
    single_task,
    stated_rows,
    tied_outcomes,
    trade_off,
)

X, Y = trade_off()


def sampler(n=4096):
    return SobolQMCNormalSampler(torch.Size([n]), seed=0)


def draws(model, rows):
    return model.posterior(rows).rsample(torch.Size([30_000])).detach()


def known(m):
    return GenericDeterministicModel(lambda x: x, num_outputs=m)


@given(tied_outcomes())
def test_one_point_agrees_with_the_grid_oracle(baseline):
    M = baseline.shape[-1]
    rows = stated_rows(4, M)
    found = score_pool(qProbabilityNonDominated(Stated(M), baseline, sampler()), rows)
    assert found.numpy() == pytest.approx(
        pnd_on_grid(rows[:, :M], rows[:, M:], baseline), abs=0.015
    )


@pytest.mark.parametrize("kind", ["correlated", "log-normal"])
def test_any_posterior_and_constraint_agrees_with_counting(kind):
    values = Y.exp()
    model = (
        multi_task(X, values)
        if kind == "correlated"
        else single_task(X, values, outcome_transform=Log())
    )
    rows, limit = 1 - X[:8], [lambda Z: Z.sum(-1) - 5]
    samples, baseline = draws(model, rows), values[values.sum(-1) <= 5]
    for criterion, event in [
        (qProbabilityNonDominated, share_non_dominated(samples, baseline)),
        (qProbabilityOfJointExceedance, (samples > baseline.amax(0)).all(-1).double()),
    ]:
        found = score_pool(criterion(model, values, sampler(), constraints=limit), rows)
        assert_close(found, (event * (samples.sum(-1) <= 5)).mean(0), atol=0.015, rtol=0)


def test_a_batch_counts_the_points_that_nothing_dominates():
    model, points = single_task(X, Y), torch.rand(5, 2, dtype=torch.double) * 0.5 + 0.5
    samples = draws(model, points)
    rivals = torch.cat([Y.expand(len(samples), -1, -1), samples], 1).unsqueeze(1)
    expected = share_non_dominated(samples[:, :3], rivals).sum(-1).mean().item()
    acq = qProbabilityNonDominated(model, Y, sampler(), X_pending=points[3:], margin=0)
    assert 0.5 < expected < 2.5
    assert acq(points[:3]).item() == pytest.approx(expected, abs=0.03)


@given(tied_outcomes(max_rows=6))
def test_known_outcomes_are_counted_exactly_with_ties_once(values):
    baseline, batch = values[: len(values) // 2], values[len(values) // 2 :]
    expected = share_non_dominated(batch.unique(dim=0), values).sum().item()
    acq = qProbabilityNonDominated(known(values.shape[-1]), baseline, margin=0)
    assert acq(batch).item() == pytest.approx(expected, abs=1e-6)


def test_a_near_copy_adds_little_to_a_batch():
    acq = qProbabilityNonDominated(single_task(X, Y), Y, sampler(512))
    best = torch.tensor([[0.3, 1.0]], dtype=torch.double)
    alone = acq(best).item()
    assert alone > 0.3
    assert acq(torch.cat([best, best + torch.tensor([1e-3, 0])])).item() < 1.05 * alone


def test_a_noisy_baseline_is_drawn_with_the_candidates():
    model, rows = single_task(X, Y, train_Yvar=torch.full_like(Y, 0.2)), 1 - X[:6]
    samples = draws(model, torch.cat([rows, X]))
    expected = share_non_dominated(samples[:, :6], samples[:, None, 6:]).mean(0)
    acq = qProbabilityNonDominated(model, Y, sampler(), X_baseline=X)
    assert_close(score_pool(acq, rows), expected, atol=0.02, rtol=0)


def test_a_batch_of_models_gives_a_batch_of_values():
    models = single_task(X.expand(3, -1, -1), Y.expand(3, -1, -1))
    assert qProbabilityNonDominated(models, Y)(torch.rand(5, 1, 2, 2).double()).shape == (5, 3)


def by_the_formula(acq, rows):
    """Equation 13, smoothed: every sample against every point of the front."""
    Y = acq.objective(acq.sampler(acq.model.posterior(rows.unsqueeze(-2))))
    temperature = max(0.01, 0.7 / len(Y) ** 0.5) * Y.std(0, correction=0)
    return fatmoid(((Y - acq.front) / temperature).amax(-1).amin(-1)).mean(0)


@pytest.mark.parametrize("lift", [-3.0, 0.0, 30.0])
@pytest.mark.parametrize(
    ("m", "weights"), [(1, None), (2, None), (3, None), (5, None), (3, [-1e4, 1e-3])]
)
def test_a_pool_that_shares_its_draws_gets_the_values_of_the_formula(m, weights, lift):
    (X, Y), rows = trade_off(40, m), torch.rand(300, 2, dtype=torch.double) * 1.2
    objective = weights and WeightedMCMultiOutputObjective(torch.tensor(weights), [2, 0])
    acq = qProbabilityNonDominated(single_task(X, Y), Y + lift, sampler(128), objective=objective)
    found = score_pool(acq, rows)
    assert acq.pool_chunk_size > len(rows)
    expected = by_the_formula(acq, rows).detach()
    assert_close(found, expected, rtol=1e-4, atol=0)
    assert_close(1 - found, 1 - expected, rtol=1e-4, atol=0)
    assert_close(score_pool(acq, rows, chunk_size=50), expected, rtol=1e-6, atol=0)


def test_the_gradient_is_that_of_the_formula():
    acq = qProbabilityNonDominated(single_task(X, Y), Y, sampler(128))
    rows = torch.rand(70, 2, dtype=torch.double, requires_grad=True)
    values = acq(rows.unsqueeze(-2)), by_the_formula(acq, rows)
    assert_close(*(torch.autograd.grad(v.sum(), rows)[0] for v in values), rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"X_pending": X[:2] / 2}, {"X_baseline": X[:5]}])
def test_a_batch_has_the_gradient_of_finite_differences(options):
    acq = qProbabilityNonDominated(single_task(X, Y), Y, sampler(16), **options)
    batch = (0.5 + torch.rand(2, 3, 2, dtype=torch.double) / 2).requires_grad_()
    assert torch.autograd.gradcheck(acq, batch, eps=1e-7, atol=1e-4)


def test_the_default_temperature_errs_no_more_than_a_sharp_one():
    model, rows = single_task(X, Y), torch.rand(2000, 2, dtype=torch.double)
    exact = score_pool(ProbabilityNonDominated(model, Y), rows)

    def error(**options):
        samplers = (SobolQMCNormalSampler(torch.Size([128]), seed=seed) for seed in range(8))
        criteria = (qProbabilityNonDominated(model, Y, each, **options) for each in samplers)
        return torch.stack([score_pool(acq, rows) - exact for acq in criteria]).norm()

    assert error() <= error(tau=0.01)


def test_the_soft_step_is_botorch_s_with_its_gradient():
    x = torch.tensor([-1e9, -30, -1, -0.0, 0, 1e-9, 2, 500], dtype=torch.double).requires_grad_()
    ours, theirs = soft_step(x), fatmoid(x)
    assert_close(ours, theirs, rtol=1e-12, atol=0)
    assert_close(*(torch.autograd.grad(y.sum(), x)[0] for y in (ours, theirs)), rtol=1e-12, atol=0)
