"""The criteria of a whole pool, where it is too large to draw and where batches are long."""

import pytest
import torch
from torch.testing import assert_close

from botorch_pareto_shell import optimize_acqf_pool, score_pool
from botorch_pareto_shell.acquisition import (
    ExpectedFrontGain,
    ProbabilityNonDominated,
    ProbabilityParetoOptimal,
)
from botorch_pareto_shell.acquisition.frontier import pareto_optimal
from botorch_pareto_shell.acquisition.frontier.shortlist import Shortlister
from botorch_pareto_shell.models import fit_correlated, fit_gp
from botorch_pareto_shell.posterior.draws import PoolDraws
from tests.oracles import share_non_dominated
from tests.pretend_gpu import PretendGPU

GENERATOR = torch.Generator().manual_seed(0)
X, POOL = torch.rand(1515, 5, dtype=torch.double, generator=GENERATOR).split([15, 1500])
Y, Y_POOL = (
    torch.stack([x[:, 0], 1 - x[:, 0]], 1) - (x[:, 1:] - 0.5).square().sum(1, keepdim=True)
    for x in (X, POOL)
)
MODEL = fit_gp(X, Y)
both = pytest.mark.parametrize("criterion", [ExpectedFrontGain, ProbabilityParetoOptimal])


def counted(monkeypatch, owner, name, size):
    """The ``size`` of the arguments of each call of a method."""
    sizes, method = [], getattr(owner, name)

    def recording(self, *arguments, **options):
        sizes.append(size(*arguments))
        return method(self, *arguments, **options)

    monkeypatch.setattr(owner, name, recording)
    return sizes


@both
def test_few_rows_are_drawn_and_the_others_get_about_what_drawing_gives(criterion, monkeypatch):
    drawn = counted(monkeypatch, PoolDraws, "at", len)
    quick = score_pool(criterion(MODEL, Y, POOL, shortlist=60), POOL)
    assert sum(drawn) < 400
    monkeypatch.setattr(pareto_optimal, "_MOST_DRAWN", len(POOL))
    slow = score_pool(criterion(MODEL, Y, POOL, shortlist=60), POOL)
    estimated, best = ~quick.isclose(slow), slow.topk(20).indices
    assert estimated.sum() > 1000
    assert_close(quick[best], slow[best])
    assert_close(quick[estimated].mean(), slow[estimated].mean(), atol=0, rtol=0.15)
    assert torch.stack([quick, slow])[:, estimated].corrcoef()[0, 1] > 0.7


@both
@pytest.mark.parametrize("fit", [fit_gp, fit_correlated])
def test_a_rows_value_does_not_depend_on_the_others_asked_about(criterion, fit):
    model, pool = fit(X, Y), POOL[:300]
    every = score_pool(criterion(model, Y, pool, shortlist=20), pool)
    acq = criterion(model, Y, pool, shortlist=20)
    assert_close(score_pool(acq, pool[::25], chunk_size=1), every[::25], atol=1e-5, rtol=0)


def test_the_pools_best_value_is_that_of_the_pick_though_a_new_row_may_have_more(monkeypatch):
    def first_rows(self, X, free, k):
        return torch.arange(k), self.pnd(X[:k])

    monkeypatch.setattr(Shortlister, "near_front", first_rows)  # It misses the best rows.
    acq = ExpectedFrontGain(MODEL, Y, POOL, shortlist=5)
    (row, value), scores = optimize_acqf_pool(acq, POOL), score_pool(acq, POOL)
    assert scores.argmax() == row
    assert_close(scores[row], value)
    assert score_pool(acq, POOL + 1e-9).max() > value


@both
def test_an_outsider_has_a_gradient(criterion):
    acq, rows = criterion(MODEL, Y, POOL, shortlist=20), (POOL[:9, None] + 0.01).requires_grad_()
    slopes = torch.autograd.grad(acq(rows).sum(), rows)[0][:, 0, 1]
    step = torch.eye(5).double()[1] * 1e-5
    assert_close(slopes, (acq(rows + step) - acq(rows - step)).detach() / 2e-5, atol=0.02, rtol=0.1)


@both
@pytest.mark.parametrize("is_own", [True, False])
def test_each_value_of_a_long_batch_is_what_its_row_scores_afresh(criterion, is_own):
    pool = POOL[:88]
    acq = criterion(MODEL, Y, pool, shortlist=30)
    rows, values = optimize_acqf_pool(acq, pool if is_own else pool.clone(), 80)
    assert len(rows.unique()) == 80
    for i in (10, 29, 31, 40, 79):
        acq.set_X_pending(None)
        acq.set_X_pending(pool[rows[:i]])
        assert_close(score_pool(acq, pool[rows[i : i + 1]])[0], values[i], atol=1e-6, rtol=0)


def test_past_the_shortlist_a_short_batch_goes_by_pnd_given_its_rows():
    acq = ExpectedFrontGain(MODEL, Y, POOL, shortlist=20)
    rows = optimize_acqf_pool(acq, POOL, 5, exclude=acq._rows)[0]
    expected = optimize_acqf_pool(ProbabilityNonDominated(MODEL, Y), POOL, 5, exclude=acq._rows)[0]
    assert torch.equal(rows, expected)


def test_a_long_batch_draws_each_row_once_and_seldom_searches_the_pool(monkeypatch):
    acq = ExpectedFrontGain(MODEL, Y, POOL, shortlist=40, n_samples=16)
    drawn = counted(monkeypatch, PoolDraws, "at", len)
    believed = counted(monkeypatch, Shortlister, "__call__", lambda *given: len(given[-1]))
    assert len(optimize_acqf_pool(acq, POOL, 300)[0].unique()) == 300
    assert sum(drawn) <= 1.5 * 300
    assert len(believed) < 8
    assert max(believed) <= 128


def test_pending_rows_that_are_not_drawn_jointly_are_rivals_too(monkeypatch):
    rows = POOL[Y_POOL[:400].sum(1).argsort(descending=True)]
    pool, pending = rows[:20], rows[20:].flip(0)  # The strongest rivals come last.
    anchors = counted(monkeypatch, PoolDraws, "__init__", lambda model, rows, *_: len(rows))
    acq = ProbabilityParetoOptimal(MODEL, Y, pool, shortlist=20, X_pending=pending, n_samples=600)
    assert anchors == [148]
    samples = MODEL.posterior(rows).rsample(torch.Size([600]))
    everything = torch.cat([samples, Y.expand(600, -1, -1)], 1)
    expected = share_non_dominated(samples[:, :20], everything[:, None]).mean(0)
    among_anchors = share_non_dominated(samples[:, :20], samples[:, None, :148]).mean(0)
    assert (among_anchors - expected).max() > 0.1
    assert_close(acq._draws_at(pool)[1].mean(0), expected, atol=0.06, rtol=0)


def test_a_large_pool_and_a_long_batch_stay_on_the_device(monkeypatch):
    def results(device):
        x, y, pool = (each.to(device) for each in (X, Y, POOL[:240]))
        pool, pending = pool.split([90, 150])
        acq = ExpectedFrontGain(fit_gp(x, y), y, pool, X_pending=pending, shortlist=3)
        return [score_pool(acq, pool).cpu(), optimize_acqf_pool(acq, pool, 5)[0].cpu()]

    expected, generator = results("cpu"), torch.Generator
    monkeypatch.setattr(torch, "Generator", lambda device=None: generator())
    with PretendGPU():
        found = results("cuda")
    assert_close(found, expected)
