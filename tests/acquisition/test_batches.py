"""A closed form's batch, against scoring the whole pool afresh for each pick."""

from dataclasses import replace

import pytest
import torch
from botorch.sampling import IIDNormalSampler

from botorch_pareto_shell import optimize_acqf_pool, score_pool
from botorch_pareto_shell.acquisition import (
    HyperplaneProbabilityOfImprovement,
    LogProbabilityNonDominated,
    LogProbabilityOfJointExceedance,
    PoolExpectedHypervolumeImprovement,
    SumOfCoefficientsOfVariation,
    TargetObjective,
    qProbabilityNonDominated,
)
from botorch_pareto_shell.acquisition.frontier import batches
from botorch_pareto_shell.posterior import pending
from botorch_pareto_shell.posterior.known import KnownOutcomes
from tests.oracles import Stated, model_list, single_task, stated_rows, trade_off
from tests.pretend_gpu import PretendGPU

X, Y = trade_off()
CRITERIA = {
    "pnd": LogProbabilityNonDominated,
    "pje": LogProbabilityOfJointExceedance,
    "hpi": HyperplaneProbabilityOfImprovement,
    "ehvi": PoolExpectedHypervolumeImprovement,
    "scv": lambda model, Y, **options: SumOfCoefficientsOfVariation(model, **options),
}
OPTIONS = {
    "plain": {},
    "pending": {"X_pending": X[:2] / 2},
    "constrained": {"constraints": {1: (None, float(Y[:, 1].median()))}},
    "none feasible": {"constraints": {1: (float(Y[:, 1].max()) + 0.01, None)}},
    "target": {"objective": TargetObjective(torch.tensor([2.0, -1.0]), [0.5, None])},
    "reference": {"ref_point": Y.median(0).values},
}


@pytest.fixture(autouse=True)
def few_rows_followed(monkeypatch):
    for name, size in (("_FOLLOWED", 6), ("_KEPT", 2), ("_FIRST_SCORED", 2)):
        monkeypatch.setattr(batches, name, size)


def assert_each_pick_is_the_best(acq, rows, q):
    own = rows[:0] if acq.X_pending is None else acq.X_pending
    indices, values = optimize_acqf_pool(acq, rows, q)
    for k, index in enumerate(indices):
        acq.set_X_pending(torch.cat([own, rows[indices[:k]]]))
        scores = score_pool(acq, rows).index_fill(0, indices[:k], -torch.inf)
        assert values[k].item() == pytest.approx(scores.max().item(), rel=1e-5, abs=1e-9)
        assert values[k].item() == pytest.approx(scores[index].item(), rel=1e-5, abs=1e-9)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", CRITERIA)
def test_a_long_batch_equals_scoring_the_pool_afresh_for_each_row(name, options):
    acq = CRITERIA[name](single_task(X, Y), Y + 0.5 * (options == "pending"), **OPTIONS[options])
    assert_each_pick_is_the_best(acq, torch.rand(700, 2).double(), 20)


@pytest.mark.parametrize("most_values", [2**12, 0])
@pytest.mark.parametrize("name", CRITERIA)
def test_it_does_so_where_memory_holds_few_rows_or_none(name, most_values, monkeypatch):
    monkeypatch.setattr(pending, "_FOLLOWED_VALUES", most_values)
    acq = CRITERIA[name](model_list(X, Y), Y)
    assert_each_pick_is_the_best(acq, torch.rand(700, 2).double(), 12)


@pytest.mark.parametrize("name", ["pnd", "ehvi"])
def test_it_does_so_in_four_objectives_of_which_some_are_known(name):
    (X, Y), features = trade_off(m=4), torch.rand(300, 2).double()
    known = torch.rand(300, 4).double()
    known[::2, 1] = torch.nan
    model = KnownOutcomes(single_task(X, Y[:, 1:]), [1, 2, 3], [0, 1], {})
    assert_each_pick_is_the_best(CRITERIA[name](model, Y), model.widen(features, known), 12)


def test_it_does_so_where_a_pick_lowers_the_reference_point():
    worst_in_first = Y[:, 0] < Y[:, 0].median()
    acq = PoolExpectedHypervolumeImprovement(single_task(X, Y), Y[~worst_in_first])
    rows, before = torch.rand(300, 2).double(), acq.footing
    assert_each_pick_is_the_best(acq, rows, 20)
    assert acq.footing != before


@pytest.mark.parametrize("options", [name for name in OPTIONS if name != "pending"])
@pytest.mark.parametrize("name", CRITERIA)
def test_no_smaller_variance_or_pending_row_lifts_a_score_past_its_bounds(name, options):
    acq, rows = CRITERIA[name](Stated(2), Y, **OPTIONS[options]), stated_rows(2000, 2, 0.0)
    before = acq.marginals(rows, None)
    ceilings, scores, footing = acq.ceilings(before), acq.scores(before), acq.footing
    acq.add_pending(rows[:1], replace(before[:1], mean=Y[None, Y.sum(-1).argmax()].T + 0.001))
    after = replace(before, std=before.std * torch.rand_like(before.std) ** 0.3)
    assert acq.footing == footing
    assert (acq.scores(after) <= ceilings + 1e-9).all()
    if (drift := acq.drift(before)) is not None:
        assert (acq.scores(after) - acq.drift(after) <= scores - drift + 1e-9).all()


@pytest.mark.parametrize("name", ["pnd", "ehvi"])
def test_where_scores_are_costly_a_pick_scores_a_small_part_of_the_pool(name, monkeypatch):
    monkeypatch.setattr(batches, "_FOLLOWED", 50)
    acq, scored = CRITERIA[name](single_task(X, Y), Y), []
    score = acq._score
    acq._score = lambda marginals: scored.append(len(marginals)) or score(marginals)
    optimize_acqf_pool(acq, torch.rand(3000, 2).double(), 20)
    assert sum(scored) < 20 * 3000 / 5


@pytest.mark.parametrize(
    "build",
    [
        lambda model, Y: LogProbabilityNonDominated(model, Y + 1),
        PoolExpectedHypervolumeImprovement,
        lambda model, Y: qProbabilityNonDominated(model, Y, IIDNormalSampler(torch.Size([8]), 0)),
    ],
)
def test_a_large_pool_gives_on_a_device_the_batch_that_it_gives_on_the_cpu(build):
    (X, Y), rows = trade_off(m=4), torch.rand(4200, 2).double()

    def batch(device):
        torch.manual_seed(0)
        model = single_task(X.to(device), Y.to(device))
        return optimize_acqf_pool(build(model, Y.to(device)), rows.to(device), 3)[0].tolist()

    with PretendGPU():
        there = batch("cuda")
    assert there == batch("cpu")


def test_a_score_that_rounding_puts_past_its_bound_is_still_picked(monkeypatch):
    acq, rows = CRITERIA["ehvi"](single_task(X, Y), Y), torch.rand(700, 2).double()
    expected, scores = optimize_acqf_pool(acq, rows, 6)[0], type(acq).scores
    monkeypatch.setattr(type(acq), "ceilings", lambda own, known: scores(own, known) - 1e-9)
    assert optimize_acqf_pool(acq, rows, 6)[0].equal(expected)
