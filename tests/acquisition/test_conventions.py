"""Every frontier criterion behaves as BoTorch's own acquisition functions do."""

import pytest
import torch
from botorch.optim import optimize_acqf, optimize_acqf_discrete
from botorch.sampling import SobolQMCNormalSampler
from torch.testing import assert_close

from botorch_pareto_shell import acquisition, optimize_acqf_pool, score_pool
from tests.oracles import Stated, model_list, single_task, trade_off

SCV = "SumOfCoefficientsOfVariation"
NAMES = [
    "HyperplaneProbabilityOfImprovement",
    "LogProbabilityNonDominated",
    "LogProbabilityOfJointExceedance",
    "PoolExpectedHypervolumeImprovement",
    "ProbabilityNonDominated",
    "ProbabilityOfJointExceedance",
    "qProbabilityNonDominated",
    "qProbabilityOfJointExceedance",
    SCV,
]
X, Y = trade_off()
Y = Y + 3
POOL = torch.rand(200, 2, dtype=torch.double, generator=torch.Generator().manual_seed(2))
pytestmark = pytest.mark.parametrize("name", NAMES)


def build(name, model, Y, **options):
    if name.startswith("q"):
        options["sampler"] = SobolQMCNormalSampler(torch.Size([64]), seed=0)
    return getattr(acquisition, name)(model, *([] if name == SCV else [Y]), **options)


@pytest.mark.parametrize("dtype", [torch.float, torch.double])
@pytest.mark.filterwarnings("ignore:The model inputs are of type")
def test_batch_shapes_and_dtype_carry_through(name, dtype):
    acq = build(name, single_task(X.to(dtype), Y.to(dtype)), Y.to(dtype))
    rows = POOL[:6].to(dtype)
    values = acq(rows.view(2, 3, 1, 2))
    assert (values.shape, values.dtype) == ((2, 3), dtype)
    assert_close(acq(rows[4:5]), values[1, 1:2], rtol=1e-2, atol=1e-4)


def test_it_can_be_cast_with_its_pending_points(name):
    acq = build(name, single_task(X, Y), Y, X_pending=POOL[:1])
    expected = score_pool(acq, POOL[1:9]).float()
    assert_close(score_pool(acq.float(), POOL[1:9].float()), expected, rtol=0.02, atol=1e-3)


def test_gradients_match_finite_differences(name):
    acq = build(name, model_list(X, Y), Y, X_pending=POOL[:1], constraints={0: (2.0, 5.0)})
    assert torch.autograd.gradcheck(acq, POOL[1:4, None].clone().requires_grad_(), rtol=1e-2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_stock_optimisers_work(name):
    acq, bounds = build(name, single_task(X, Y), Y), torch.tensor([[0.0, 0], [1, 1]]).double()
    scores = score_pool(acq, POOL)
    chosen, _ = optimize_acqf_discrete(acq, 2, POOL)
    assert torch.equal(chosen[0], POOL[scores.argmax()])
    _, values = optimize_acqf(
        acq, bounds, 2, num_restarts=2, raw_samples=64, sequential=True, options={"maxiter": 20}
    )
    assert values[0] >= scores.quantile(0.95)
    assert acq.X_pending is None


@pytest.mark.parametrize("baseline", [Y, Y[:1], torch.stack([Y[:, 0], 0 * Y[:, 1]], 1)])
def test_units_change_no_ranking(name, baseline):
    scale = torch.tensor([1e-6, 1e7], dtype=torch.double)
    offset = 0 if name == SCV else 273 * scale
    batches = []
    for convert in (lambda y: y, lambda y: scale * y + offset):
        torch.manual_seed(0)
        acq = build(name, single_task(X, convert(Y)), convert(baseline))
        batches.append(optimize_acqf_pool(acq, POOL, 3)[0].tolist())
    assert batches[0] == batches[1]


def test_the_best_of_hopeless_rows_is_still_found(name):
    distance = torch.tensor([[90.0], [70], [50], [80]], dtype=torch.double)
    rows = torch.cat([-distance.expand(4, 2), torch.ones(4, 2)], 1)
    acq = build(name, Stated(2), Y)
    assert optimize_acqf_pool(acq, rows)[0].tolist() == [2]
    if not name.startswith(("Probability", "Pool")):
        assert score_pool(acq, rows).argsort(descending=True).tolist() == [2, 1, 3, 0]


def test_with_nothing_feasible_yet_likely_feasible_rows_come_first(name):
    rows = torch.tensor([[9, 5, 1, 1], [9, 9, 1, 1], [9, 7, 1, 1]], dtype=torch.double)
    acq = build(name, Stated(2), Y, constraints={1: (10, None)})
    assert score_pool(acq, rows).argsort().tolist() == [0, 2, 1]


def test_a_batch_holds_no_near_copies(name):
    copies = (POOL[:40, None] + 1e-4 * torch.randn(40, 4, 2)).flatten(0, 1)
    indices, _ = optimize_acqf_pool(build(name, single_task(X, Y), Y), copies, 4)
    assert len(set((indices // 4).tolist())) == 4
