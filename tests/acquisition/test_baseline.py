"""The reference point, the noisy baseline and the margin of improvement."""

import pytest
import torch
from botorch.acquisition.multi_objective import (
    IdentityMCMultiOutputObjective,
    WeightedMCMultiOutputObjective,
)
from botorch.exceptions import UnsupportedError
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from botorch.sampling import SobolQMCNormalSampler
from torch.testing import assert_close

from botorch_pareto_shell import acquisition, optimize_acqf_pool, score_pool
from botorch_pareto_shell.acquisition import ProbabilityNonDominated, qProbabilityNonDominated
from botorch_pareto_shell.acquisition.frontier.baseline import widest_margin
from botorch_pareto_shell.acquisition.frontier.moments import ObjectiveMoments
from tests.oracles import (
    Stated,
    multi_task,
    share_non_dominated,
    single_task,
    stated_rows,
    trade_off,
)

X, Y = trade_off()
POOL = torch.rand(60, 2, dtype=torch.double, generator=torch.Generator().manual_seed(2))
FRONT = torch.tensor([[0.5, 2.0], [1.0, 1.5], [2.0, 0.5]], dtype=torch.double)
REF = torch.tensor([0.2, 0.0], dtype=torch.double)
OF_POOL = ["ExpectedFrontGain", "ProbabilityParetoOptimal"]
CLOSED = [
    "HyperplaneProbabilityOfImprovement",
    "PoolExpectedHypervolumeImprovement",
    "ProbabilityNonDominated",
    "ProbabilityOfJointExceedance",
]
SAMPLED = ["qProbabilityNonDominated", "qProbabilityOfJointExceedance"]


def build(name, model, Y=None, pool=POOL, **options):
    if name in SAMPLED:
        options["sampler"] = SobolQMCNormalSampler(torch.Size([2048]), seed=0)
    return getattr(acquisition, name)(model, Y, *([pool] if name in OF_POOL else []), **options)


def draws(rows):
    return rows[:, :2] + rows[:, 2:] * torch.randn(40_000, len(rows), 2, dtype=torch.double)


@pytest.mark.parametrize("name", ["ProbabilityNonDominated", "qProbabilityNonDominated"])
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_with_no_margin_it_is_the_papers_probability_beyond_the_reference_point(name, sign):
    rows, weights = stated_rows(8, 2), torch.tensor([sign, 1.0], dtype=torch.double)
    objective, ref = WeightedMCMultiOutputObjective(weights), [min(0.2, 3 * sign), 0.7]
    acq = build(name, Stated(2), FRONT, ref_point=ref, objective=objective, margin=0.0)
    values = draws(rows) * weights
    expected = share_non_dominated(values, FRONT * weights) * (values > torch.tensor(ref)).all(-1)
    assert_close(score_pool(acq, rows), expected.mean(0), atol=0.015, rtol=0)


@pytest.mark.parametrize("name", ["ProbabilityNonDominated", "qProbabilityNonDominated"])
def test_the_margin_is_drawn_evenly_up_to_the_widest(name):
    rows = stated_rows(8, 2)
    values = draws(rows) - torch.rand(40_000, 1, 1) * widest_margin(FRONT, FRONT)
    expected = share_non_dominated(values, FRONT) * (values > REF).all(-1)
    acq = build(name, Stated(2), FRONT, ref_point=REF)
    assert_close(score_pool(acq, rows), expected.mean(0), atol=0.015, rtol=0)


@pytest.mark.parametrize("criterion", [ProbabilityNonDominated, qProbabilityNonDominated])
def test_a_likely_stride_beats_a_sure_tiny_step_only_with_the_margin(criterion):
    rows = torch.tensor([[1.001, 1.501, 1e-5, 1e-5], [1.5, 1.5, 0.7, 0.7]], dtype=torch.double)
    for options, best in ({}, 0), ({"ref_point": REF, "margin": 0.0}, 0), ({"ref_point": REF}, 1):
        assert score_pool(criterion(Stated(2), FRONT, **options), rows).argmax() == best


def test_a_sampled_batch_counts_a_copy_of_an_earlier_or_pending_point_as_nothing():
    rows = torch.tensor([[1.6, 1.4, 1e-6, 1e-6], [0.7, 2.9, 1e-6, 1e-6]], dtype=torch.double)

    def value(batch, **options):
        return build(SAMPLED[0], Stated(2), FRONT, ref_point=REF, **options)(batch).item()

    alone = [value(row[None]) for row in rows]
    assert min(alone) > 0.1
    assert value(rows) == pytest.approx(sum(alone), abs=0.01)
    assert value(rows[[0, 0]]) == pytest.approx(alone[0], abs=0.01)
    assert value(rows[:1], X_pending=rows[:1]) < 0.01


def test_pruned_picks_with_a_margin_are_those_of_scoring_every_row():
    pool, picks = torch.rand(5000, 2, dtype=torch.double), []
    acq = acquisition.LogProbabilityNonDominated(single_task(X, Y), X_baseline=X)
    found = optimize_acqf_pool(acq, pool, 3)[0].tolist()
    for _ in range(3):
        acq.set_X_pending(pool[picks])
        scores = score_pool(acq, pool)
        scores[picks] = -torch.inf
        picks.append(int(scores.argmax()))
    assert found == picks


@pytest.mark.parametrize("name", [*CLOSED, *SAMPLED, *OF_POOL])
def test_no_criterion_picks_a_row_short_of_the_reference_point(name):
    rows = torch.tensor([[9.0, -1.0, 0.1, 0.1], [2.0, 2.0, 0.1, 0.1]], dtype=torch.double)
    acq = build(name, Stated(2), FRONT, rows, ref_point=REF)
    short, beyond = score_pool(acq, rows)
    assert short < 1e-3 < beyond
    with pytest.raises(ValueError, match="ref_point of 2 values"):
        build(name, Stated(2), FRONT, rows, ref_point=[0.0, torch.nan])
    with pytest.raises(ValueError, match="got neither"):
        build(name, Stated(2), pool=rows)


@pytest.mark.parametrize("name", [*CLOSED, *OF_POOL])
def test_measured_points_alone_stand_for_the_means_of_the_current_model(name):
    acq = build(name, single_task(X, Y), X_baseline=X, margin=0.05)
    acq.model = noisy = SingleTaskGP(X, Y, torch.full_like(Y, 0.3))
    expected = build(name, noisy, noisy.posterior(X).mean)
    assert_close(score_pool(acq, POOL), score_pool(expected, POOL), atol=1e-6, rtol=1e-4)


def test_pruning_the_baseline_keeps_the_values():
    model = single_task(X, Y)
    full, pruned = (build(SAMPLED[0], model, X_baseline=X, prune_baseline=p) for p in (False, True))
    assert len(pruned.X_baseline) < len(X)
    assert_close(score_pool(pruned, POOL[:9]), score_pool(full, POOL[:9]), atol=0.005, rtol=0)


@pytest.mark.parametrize("criterion", [ProbabilityNonDominated, qProbabilityNonDominated])
def test_the_margin_has_true_gradients(criterion):
    acq = criterion(single_task(X, Y), X_baseline=X, ref_point=[-1.0, -1.0], X_pending=POOL[:1])
    assert torch.autograd.gradcheck(acq, POOL[1:4, None].clone().requires_grad_(), rtol=1e-2)


@pytest.mark.parametrize("name", [CLOSED[2], OF_POOL[0]])
def test_a_joint_batch_is_refused_with_what_to_pass(name):
    bounds = torch.tensor([[0.0, 0.0], [1.0, 1.0]], dtype=torch.double)
    with pytest.raises(UnsupportedError, match="sequential=True"):
        optimize_acqf(build(name, single_task(X, Y), Y), bounds, 2, 1, 4)


@pytest.mark.parametrize(("make", "tolerance"), [(single_task, 1e-5), (multi_task, 0.1)])
def test_moments_of_a_linear_constraint_are_those_of_the_conditioned_posterior(make, tolerance):
    model, weights = make(X, Y), torch.tensor([1.0, -2.0], dtype=torch.double)
    objective = IdentityMCMultiOutputObjective()
    moments = ObjectiveMoments(model, objective, [lambda Y: Y @ weights], X[:1])
    mean, variance = moments.marginals(POOL[:1], None, False)
    normal = model.posterior(POOL[:1]).distribution
    assert_close(mean[0, 2], normal.mean[0] @ weights, atol=tolerance / 10, rtol=0)
    expected = weights @ normal.covariance_matrix @ weights
    assert_close(variance[0, 2], expected, atol=0, rtol=tolerance)
    assert (moments.marginals(POOL[:1] + 1e-4, POOL[:1], False)[1] < 0.01 * variance).all()
