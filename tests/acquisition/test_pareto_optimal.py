import pickle
from copy import deepcopy

import pytest
import torch
from torch.testing import assert_close

from botorch_pareto_shell import optimize_acqf_pool, score_pool
from botorch_pareto_shell.acquisition import (
    ProbabilityNonDominated,
    ProbabilityParetoOptimal,
    TargetObjective,
)
from botorch_pareto_shell.models import fit_forest, fit_gp
from tests.oracles import multi_task, ranked_gp, share_non_dominated, single_task, trade_off

X, Y = trade_off(n=8, m=3)
POOL = torch.rand(25, 2, dtype=torch.double, generator=torch.Generator().manual_seed(3))
MODELS = {
    "stock": single_task,
    "warped": ranked_gp,
    "correlated": multi_task,
    "forest": fit_forest,
}


def by_counting(model, rows, objective=lambda y: y, feasible=lambda y: y[..., 0] < 1e9):
    """How often each row is feasible and undominated, in joint draws of them all."""
    samples = model.posterior(rows).rsample(torch.Size([6000])).detach()
    everything = torch.cat([samples, Y.expand(len(samples), -1, -1)], 1)
    values = objective(everything).masked_fill(~feasible(everything)[..., None], -1e9)
    wins = share_non_dominated(values[:, : len(rows)], values[:, None])
    return (wins * feasible(samples)).mean(0)


@pytest.mark.parametrize("name", MODELS)
def test_it_is_the_share_of_joint_draws_on_the_front(name):
    model, objective = (
        MODELS[name](X, Y),
        TargetObjective(torch.tensor([-1.0, 1]), [None, 0.5], [0, 1]),
    )
    acq = ProbabilityParetoOptimal(
        model, Y, POOL, objective=objective, constraints={2: (0.0, None)}, n_samples=4000
    )
    expected = by_counting(model, POOL, objective, lambda y: y[..., 2] >= 0)
    assert expected.max() > 0.3
    assert_close(score_pool(acq, POOL), expected, atol=0.04, rtol=0)


def test_a_new_point_competes_with_the_whole_pool_and_has_a_gradient():
    model, new = single_task(X, Y), (POOL[:4] + 0.02).requires_grad_()
    acq = ProbabilityParetoOptimal(model, Y, POOL, n_samples=4000)
    values = acq(new[:, None])
    expected = [by_counting(model, torch.cat([x[None].detach(), POOL]))[0] for x in new]
    assert_close(values.detach(), torch.stack(expected), atol=0.04, rtol=0)
    assert torch.autograd.grad(values.sum(), new)[0].norm(dim=-1).min() > 0


def test_it_is_never_above_pnd_and_the_best_row_is_found_through_a_shortlist():
    model, pool = single_task(X, Y), torch.rand(300, 2, dtype=torch.double)
    acq = ProbabilityParetoOptimal(model, Y, pool, shortlist=100)
    scores = score_pool(acq, pool)
    assert (scores <= score_pool(ProbabilityNonDominated(model, Y), pool) + 1e-12).all()
    for choices in (pool, pool.clone()):
        index, value = optimize_acqf_pool(acq, choices)
        assert value.item() == pytest.approx(scores[index].item())
        assert value >= scores.quantile(0.99)


def test_with_one_objective_the_chances_add_up_to_at_most_one():
    model = single_task(X, Y[:, :1])
    total = score_pool(ProbabilityParetoOptimal(model, Y[:, :1], POOL), POOL).sum()
    assert 0.5 < total < 1.05


def test_duplicates_share_a_place_but_not_a_batch():
    model, twice = single_task(X, Y), torch.cat([POOL, POOL])
    acq = ProbabilityParetoOptimal(model, Y, twice)
    assert_close(score_pool(acq, POOL), score_pool(ProbabilityParetoOptimal(model, Y, POOL), POOL))
    assert len(set((optimize_acqf_pool(acq, twice, 6)[0] % len(POOL)).tolist())) == 6


def test_a_batch_can_be_larger_than_the_shortlist():
    acq = ProbabilityParetoOptimal(single_task(X, Y), Y, POOL, shortlist=3)
    assert len(optimize_acqf_pool(acq, POOL, 8)[0].unique()) == 8
    assert acq.X_pending is None


def test_hopeless_rows_stay_in_the_order_of_pnd():
    model = single_task(X, Y)
    scores = score_pool(ProbabilityParetoOptimal(model, Y + 8, POOL), POOL)
    pnd = score_pool(ProbabilityNonDominated(model, Y + 8), POOL)
    assert optimize_acqf_pool(ProbabilityParetoOptimal(model, Y + 8, POOL), POOL)[0] == pnd.argmax()
    assert torch.equal(scores.argsort(), pnd.argsort())


def test_a_point_that_is_never_feasible_has_a_finite_gradient():
    model, new = single_task(X, Y), (POOL[:4] + 0.02).requires_grad_()
    acq = ProbabilityParetoOptimal(model, Y, POOL, constraints={2: (1e3, None)})
    assert torch.autograd.grad(acq(new[:, None]).sum(), new)[0].isfinite().all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("unobserved", torch.tensor([1, 2, 3])),
        ("unobserved", torch.ones(3).bool()),
        ("X_pending", POOL[0]),
        ("X_pending", POOL[:1] * torch.nan),
    ],
)
def test_a_wrong_mask_or_pending_row_is_refused(name, value):
    with pytest.raises(ValueError, match=name):
        ProbabilityParetoOptimal(single_task(X, Y), Y, POOL, **{name: value})


def test_no_rows_get_no_scores():
    assert ProbabilityParetoOptimal(single_task(X, Y), Y, POOL)(POOL[:0, None]).shape == (0,)


def test_a_copy_of_a_used_criterion_is_free_of_the_original():
    model = fit_gp(X, Y)
    acq = ProbabilityParetoOptimal(model, Y, POOL, shortlist=8)
    expected = score_pool(acq, POOL)
    copies = [deepcopy(acq), pickle.loads(pickle.dumps(acq))]
    model.load_state_dict(fit_gp(X.sqrt(), Y).state_dict())
    for copy in copies:
        assert_close(score_pool(copy, POOL), expected)


def test_with_pending_rows_the_pick_still_has_the_highest_score():
    pool = torch.rand(600, 2, dtype=torch.double, generator=torch.Generator().manual_seed(0))
    acq = ProbabilityParetoOptimal(single_task(X, Y), Y, pool, shortlist=12)
    picks = optimize_acqf_pool(acq, pool, 9)[0]
    acq.set_X_pending(pool[picks[:8]])
    assert score_pool(acq, pool).index_fill(0, picks[:8], 0).argmax() == picks[8]
