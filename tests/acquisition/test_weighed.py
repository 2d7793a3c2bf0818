import numpy as np
import pytest
import torch
from botorch.models import SingleTaskGP
from scipy.optimize import linprog

from botorch_pareto_shell import acquisition, score_pool
from botorch_pareto_shell.acquisition import BatchRollout, Lookahead, WeighedRollout
from botorch_pareto_shell.acquisition.terms import Terms
from botorch_pareto_shell.models import NeighborClassifier
from botorch_pareto_shell.optim.pool import choose_rows

N = 30
EVERY = torch.ones(N, dtype=torch.bool)


@pytest.fixture
def search():
    X, pool = torch.rand(12 + N, 2).double().split([12, N])
    return NeighborClassifier(X, (X[:, :1] > 0.6).double(), pool), pool


@pytest.mark.parametrize(
    ("name", "worth"),
    [
        ("ProbabilityNonDominated", lambda values: values),
        ("LogProbabilityNonDominated", torch.exp),
        ("PoolExpectedHypervolumeImprovement", lambda values: values),
        ("HyperplaneProbabilityOfImprovement", torch.special.ndtr),
    ],
)
def test_a_pruned_batch_is_that_of_scoring_every_row_for_its_cost(name, worth):
    X, pool = torch.rand(310, 2).double().split([10, 300])
    Y = torch.stack([X[:, 0] + (9 * X[:, 1]).sin(), X[:, 1] - X[:, 0] ** 2], 1)
    acq = getattr(acquisition, name)(SingleTaskGP(X, Y).eval(), Y)
    # The rows that look best cost the most.
    costs = 0.2 + torch.rand(300).double() + 9 * score_pool(acq, pool).argsort().argsort() / 300
    picks = choose_rows(acq, pool, 8, costs > 0, terms=Terms(costs))[0].tolist()
    expected = []
    for _ in range(8):
        acq.set_X_pending(pool[expected] if expected else None)
        ratios = worth(score_pool(acq, pool)) / costs
        ratios[expected] = -1
        expected.append(int(ratios.argmax()))
    assert picks == expected


@pytest.mark.parametrize("budget", [4, 9])
@pytest.mark.parametrize("floor", [0.0, 0.3])
def test_with_equal_costs_it_is_rollout(search, budget, floor):
    terms = Terms(torch.full((N,), 2.0).double(), 2.0 * budget)
    ours = WeighedRollout(*search, budget, shortlist=None, floor=floor)
    rows, values = choose_rows(ours, search[1], 4, EVERY, terms=terms)
    for step, (row, value) in enumerate(zip(rows, values, strict=True)):
        # A batch that spends the last of the budget is the likeliest rows.
        plan = (
            {"budget": 1}
            if budget == 4
            else {"budget": budget, "X_pending": search[1][rows[:step]]}
        )
        scores = score_pool(BatchRollout(*search, **plan, floor=floor), search[1])
        best = scores.index_fill(0, rows[:step], 0).max()
        assert [float(value), float(scores[row])] == pytest.approx([float(best)] * 2)


def test_with_equal_costs_and_two_steps_it_is_lookahead(search):
    ours, terms = WeighedRollout(*search, None, 2, shortlist=None), Terms(torch.ones(N).double())
    values = choose_rows(ours, search[1], 3, EVERY, terms=terms)[1]
    assert values.allclose(choose_rows(Lookahead(*search, 2), search[1], 3, EVERY)[1])


@pytest.mark.parametrize("n_groups", [4, N])
def test_a_score_is_the_hit_and_the_best_use_of_the_money_left(search, n_groups):
    model, pool = search
    costs, groups = 10 ** torch.rand(N).double(), torch.arange(N) % n_groups
    held = torch.arange(N).double() % 3
    terms = Terms(costs, 25.0, 5.0, groups, held)
    beliefs, points = model.beliefs(pool, EVERY.numpy(), N)
    costs, groups, scores = costs.numpy(), groups.numpy(), []
    for row, point in enumerate(points):
        others, finds = np.delete(np.arange(N), row), held.numpy().copy()
        score = beliefs.p[point] / (1 + 4 * finds[groups[row]])
        finds[groups[row]] += beliefs.p[point]
        for outcome, weight in enumerate(beliefs.outcomes(point).weights):
            p, gains, expected = beliefs.after(point, outcome).p[points], np.zeros(N), finds.copy()
            for i in sorted(others, key=lambda i: -p[i] / costs[i]):
                gains[i] = p[i] / (1 + 4 * expected[groups[i]])
                expected[groups[i]] += p[i]
            score -= weight * linprog(-gains, [costs], [20 - costs[row]], bounds=(0, 1)).fun
        scores.append(score)
    rows, values = choose_rows(WeighedRollout(model, pool, 9), pool, 1, EVERY, terms=terms)
    assert (rows.item(), values.item()) == (np.argmax(scores), pytest.approx(max(scores)))
