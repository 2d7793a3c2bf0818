import itertools
import math

import numpy as np
import pytest
import torch
from botorch.models import ModelListGP, SingleTaskGP, SingleTaskVariationalGP
from botorch.models.model import Model
from botorch.models.transforms import Log, Normalize
from botorch.posteriors import GPyTorchPosterior
from gpytorch.distributions import MultivariateNormal
from gpytorch.likelihoods import BernoulliLikelihood
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from botorch_pareto_shell import optimize_acqf_pool, score_pool
from botorch_pareto_shell.acquisition import BatchRollout, Lookahead, ProbabilityOfHit
from botorch_pareto_shell.acquisition.search.policies import expected_best, expected_best_bounds
from botorch_pareto_shell.models import (
    NeighborClassifier,
    NeighborGraph,
    NeighborSettings,
    fit_gp_classifier,
)
from botorch_pareto_shell.models.hits.gaussian import as_hit_model
from tests.oracles import ranked_gp

FIXED = NeighborSettings(rate=0.1, strength=1.0, decay=0.5, regional=False)


class TabulatedNormal(Model):
    """A joint normal over the rows 0, 1, 2, ..., observed without noise."""

    num_outputs = 1

    def __init__(self, mean, covariance):
        super().__init__()
        self.mean, self.covariance = torch.tensor(mean), torch.tensor(covariance)

    def posterior(self, X, **options):
        rows = X[:, 0].long()
        covariance = self.covariance[rows][:, rows] + 1e-12 * torch.eye(len(rows))
        return GPyTorchPosterior(MultivariateNormal(self.mean[rows], covariance))


def regression(n=8, m=1, **options):
    X = torch.rand(n, 2, dtype=torch.double)
    Y = torch.sin(5 * X[:, :m]) + X[:, 1:] * 3 + 10
    return SingleTaskGP(X, Y, **options).eval().requires_grad_(False)


def rollout_by_refitting(graph, X, Y, pool, budget, floor=0.0):
    """The definition: a new model for each label of each row."""
    p = NeighborClassifier(X, Y, graph, FIXED).hit_probability(pool)
    scores = p.clone()
    for i, label in itertools.product(range(len(pool)), (0.0, 1.0)):
        more = torch.cat([X, pool[[i]]]), torch.cat([Y, Y.new_tensor([[label]])])
        after = NeighborClassifier(*more, graph, FIXED).hit_probability(pool)
        best = after[torch.arange(len(pool)) != i].sort(descending=True).values[: budget - 1]
        scores[i] += (p[i] if label else 1 - p[i]) * best.clamp_min(floor).sum()
    return scores


def optimum_by_refitting(graph, X, Y, pool, steps):
    p = NeighborClassifier(X, Y, graph, FIXED).hit_probability(pool)
    scores = p.clone()
    for i, label in itertools.product(range(len(pool)), (0.0, 1.0)):
        if steps > 1 and len(pool) > 1:
            more = torch.cat([X, pool[[i]]]), torch.cat([Y, Y.new_tensor([[label]])])
            rest = pool[torch.arange(len(pool)) != i]
            future = optimum_by_refitting(graph, *more, rest, steps - 1).max()
            scores[i] += (p[i] if label else 1 - p[i]) * future
    return scores


def dense_rollout(mean, K, noise, threshold, budget, i):
    """Rollout for row i of a joint normal, on a fine grid over its measurement."""
    z = norm.ppf((np.arange(4000) + 0.5) / 4000)
    u = K[i] / math.sqrt(K[i, i] + noise)
    after = norm.cdf((mean + z[:, None] * u - threshold) / np.sqrt(K.diagonal() - u * u))
    best = -np.sort(-np.delete(after, i, 1))[:, : budget - 1]
    return norm.cdf((mean[i] - threshold) / math.sqrt(K[i, i])) + best.sum(1).mean()


def moments(model, X):
    posterior = model.posterior(X)
    noise = model.posterior(X[:1], observation_noise=True).variance - posterior.variance[:1]
    return posterior.mean[:, 0].numpy(), posterior.covariance_matrix.numpy(), float(noise)


@st.composite
def grid_searches(draw, rows=(2, 90)):
    """Rows on a coarse grid, where ties and duplicates abound, with some of them labelled."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    n, N = draw(st.integers(0, 12)), draw(st.integers(*rows))
    X = torch.tensor(rng.integers(draw(st.sampled_from([2, 5, 14])), size=(n + N, 2))).double()
    Y = torch.tensor(rng.random((n, 1)) < 0.4).double()
    return NeighborGraph(X), X[:n], Y, X[n:]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    grid_searches(rows=(3, 60)), st.sampled_from([3, 6, 30, 200]), st.sampled_from([0.05, 0.3, 1.0])
)
def test_rollout_with_a_floor_follows_its_definition_and_is_pruned_exactly(search, budget, floor):
    graph, X, Y, pool = search
    model, pending, rest = NeighborClassifier(X, Y, graph, FIXED), pool[:1], pool[1:]
    p, expected = model.hit_probability(pending), model.hit_probability(rest)
    for label, chance in ((1.0, p), (0.0, 1 - p)):
        more = torch.cat([X, pending]), torch.cat([Y, Y.new_tensor([[label]])])
        own = NeighborClassifier(*more, graph, FIXED).hit_probability(rest)
        expected += chance * (rollout_by_refitting(graph, *more, rest, budget - 1, floor) - own)
    acq = BatchRollout(model, pool, budget, X_pending=pending, floor=floor)
    scores = score_pool(acq, rest)
    torch.testing.assert_close(scores, expected)
    assert optimize_acqf_pool(acq, pool, exclude=[0]) == (1 + scores.argmax(), scores.max())


def test_three_points_greedy_expects_one_hit_and_looking_ahead_a_little_more():
    mean = norm.ppf([0.01, 0.01, 0.99])
    model = TabulatedNormal(mean, np.array([[1.0, 1, 0], [1, 1, 0], [0, 0, 1]]))
    X = torch.arange(3.0).double()[:, None]
    first, _ = optimize_acqf_pool(ProbabilityOfHit(model, 0.0), X)
    for acq in (Lookahead(model, X, 2, 0.0), BatchRollout(model, X, 2, 0.0)):
        scores = score_pool(acq, X)
        assert scores.tolist() == pytest.approx([1.0001, 1.0001, 1.0], abs=1e-7)
        assert scores[first].item() == pytest.approx(1.0, abs=1e-7)
        assert optimize_acqf_pool(acq, X)[0].tolist() == [0]


@settings(max_examples=25)
@given(grid_searches(rows=(2, 70)), st.integers(1, 80))
def test_neighbor_rollout_equals_refitting_for_every_label(search, budget):
    graph, X, Y, pool = search
    acq = BatchRollout(NeighborClassifier(X, Y, graph, FIXED), pool, budget)
    expected = rollout_by_refitting(graph, X, Y, pool, budget)
    torch.testing.assert_close(score_pool(acq, pool), expected, rtol=1e-9, atol=0)


@settings(max_examples=150)
@given(grid_searches(rows=(6, 250)), st.integers(1, 60), st.integers(0, 5), st.booleans())
def test_pruning_picks_what_scoring_every_row_picks(search, budget, n_pending, learned):
    graph, X, Y, pool = search
    model = NeighborClassifier(X, Y, graph, None if learned else FIXED)
    acq = BatchRollout(model, pool, budget + n_pending, X_pending=pool[:n_pending])
    scores = score_pool(acq, pool)[n_pending:]
    index, value = optimize_acqf_pool(acq, pool, exclude=range(n_pending))
    assert index.item() == n_pending + scores.argmax().item()
    assert value.item() == scores.max().item()


@given(grid_searches(), st.integers(1, 100))
def test_the_bound_is_never_below_the_value(search, horizon):
    graph, X, Y, pool = search
    beliefs, _ = NeighborClassifier(X, Y, graph).beliefs(pool, np.ones(len(pool), bool), 0)
    bounds = expected_best_bounds(beliefs, horizon)
    assert all(expected_best(beliefs, i, horizon) <= bounds[i] + 1e-12 for i in beliefs.ranking)


def test_pruning_scores_few_rows_of_a_large_pool(monkeypatch):
    pool = torch.rand(4000, 4, dtype=torch.double)
    model = NeighborClassifier(pool[:40], (pool[:40, :1] > 0.8).double(), pool[40:])
    scored = []
    monkeypatch.setattr(
        "botorch_pareto_shell.acquisition.search.criteria.expected_best",
        lambda *args: scored.append(1) or expected_best(*args),
    )
    optimize_acqf_pool(BatchRollout(model, pool[40:], 100), pool[40:])
    assert 1 <= len(scored) < 100


@settings(max_examples=10)
@given(grid_searches(rows=(1, 5)), st.integers(1, 4))
def test_lookahead_equals_the_optimal_policy(search, steps):
    graph, X, Y, pool = search
    acq = Lookahead(NeighborClassifier(X, Y, graph, FIXED), pool, steps)
    expected = optimum_by_refitting(graph, X, Y, pool, steps)
    torch.testing.assert_close(score_pool(acq, pool), expected, rtol=1e-9, atol=0)
    assert optimize_acqf_pool(acq, pool)[1].item() == pytest.approx(expected.max().item())


def test_a_deep_lookahead_on_a_large_pool_is_refused():
    model, pool = regression(), torch.rand(200, 2, dtype=torch.double)
    with pytest.raises(ValueError, match="3 steps ahead over 200 rows"):
        Lookahead(model, pool, 3, 12.0)


def test_three_gp_steps_are_worth_at_least_the_rollout_that_does_not_adapt():
    model, pool = regression(), torch.rand(5, 2, dtype=torch.double)
    deep = score_pool(Lookahead(model, pool, 3, 12.0), pool)
    rollout = score_pool(BatchRollout(model, pool, 3, 12.0), pool)
    assert (deep >= rollout - 1e-6).all()
    assert (deep > rollout + 1e-4).any()


def test_few_pending_labels_are_averaged_exactly():
    rows = torch.rand(40, 2, dtype=torch.double)
    graph, X, Y = NeighborGraph(rows), rows[:4], torch.tensor([[1.0], [0], [0], [1]]).double()
    pending, pool = rows[4:6], rows[6:]
    model = NeighborClassifier(X, Y, graph, FIXED)
    expected = model.hit_probability(pool)
    for labels in itertools.product((0.0, 1.0), repeat=2):
        seen, known, weight = X, Y, 1.0
        for x, label in zip(pending, labels, strict=True):
            p = NeighborClassifier(seen, known, graph, FIXED).hit_probability(x[None])
            weight = weight * (p if label else 1 - p)
            seen, known = torch.cat([seen, x[None]]), torch.cat([known, Y.new_tensor([[label]])])
        now = NeighborClassifier(seen, known, graph, FIXED).hit_probability(pool)
        expected += weight * (rollout_by_refitting(graph, seen, known, pool, 6) - now)
    for X_pool in (pool, rows[4:]):
        acq = BatchRollout(model, X_pool, 8, X_pending=pending)
        torch.testing.assert_close(score_pool(acq, pool), expected)


@pytest.mark.parametrize("budget", [2, 7, 60])
@pytest.mark.parametrize("way", ["exact", "general"])
def test_gp_rollout_matches_a_fine_grid(budget, way):
    class Subclass(SingleTaskGP):
        def forward(self, x):
            return super().forward(x)

    model, pool = regression(input_transform=Normalize(2)), torch.rand(40, 2, dtype=torch.double)
    if way == "general":
        model.__class__ = Subclass
    expected = [dense_rollout(*moments(model, pool), 12.5, budget, i) for i in range(40)]
    acq = BatchRollout(model, pool, budget, 12.5)
    scores = score_pool(acq, pool)
    assert scores.tolist() == pytest.approx(expected, rel=1e-3)
    assert optimize_acqf_pool(acq, pool)[0] == scores.argmax()


def test_a_point_outside_the_pool_takes_no_row_and_a_duplicate_stays():
    model, rows = regression(), torch.rand(12, 2, dtype=torch.double)
    inside = score_pool(BatchRollout(model, rows, 4, 12.0), rows[:1])
    outside = score_pool(BatchRollout(model, rows[1:], 4, 12.0), rows[:1])
    torch.testing.assert_close(inside, outside)
    twins = torch.cat([rows[:1], rows[:1]])
    p = score_pool(ProbabilityOfHit(model, 12.0), twins)
    torch.testing.assert_close(score_pool(BatchRollout(model, twins, 5, 12.0), twins), 2 * p)


@pytest.mark.parametrize("reach", [30, 10])
def test_imagined_measurements_update_a_gp_as_conditioning_does(reach):
    model, pool = regression(), torch.rand(30, 2, dtype=torch.double)
    hits = as_hit_model(model, 12.0)
    beliefs, _ = hits.beliefs(pool, np.ones(30, bool), reach)
    order, (mean, K, noise) = beliefs.ranking, moments(model, pool)
    for point, outcome in ((order[2], 3), (order[14], 20), (order[12], 9), (order[0], 15)):
        z = beliefs._nodes(mean[[point]], np.sqrt(K[point, [point]] + noise))[1][0, outcome]
        u = K[point] / math.sqrt(K[point, point] + noise)
        beliefs, mean, K = beliefs.after(point, outcome), mean + z * u, K - np.outer(u, u)
    expected = norm.cdf((mean - 12.0) / np.sqrt(K.diagonal()))
    np.testing.assert_allclose(beliefs.p[order[:reach]], expected[order[:reach]], atol=1e-7)


def test_the_shortlist_loses_little_and_can_be_lifted():
    model, pool = regression(), torch.rand(600, 2, dtype=torch.double)
    exact = BatchRollout(model, pool, 20, 13.0, shortlist=None)
    scores = score_pool(exact, pool)
    assert optimize_acqf_pool(exact, pool)[0] == scores.argmax()
    index, _ = optimize_acqf_pool(BatchRollout(model, pool, 20, 13.0), pool)
    assert scores[index] > 0.97 * scores.max()


def test_probability_of_hit_is_the_normal_tail_and_has_a_gradient():
    model, X = regression(), torch.rand(3, 4, 1, 2, dtype=torch.double, requires_grad=True)
    values = ProbabilityOfHit(model, 12.0)(X)
    posterior = model.posterior(X)
    z = (posterior.mean - 12.0) / posterior.variance.sqrt()
    torch.testing.assert_close(values, torch.special.ndtr(z)[..., 0, 0])
    assert torch.autograd.grad(values.sum(), X)[0].abs().sum() > 0


def test_several_thresholds_multiply_and_roll_out_as_sampling_does():
    first, second = regression(), regression()
    pool, bounds = torch.rand(15, 2, dtype=torch.double), {0: (11.5, None), 1: (11.0, 12.5)}
    (m0, K0, n0), (m1, K1, n1) = moments(first, pool), moments(second, pool)

    def p(m0, v0, m1, v1):
        between = norm.cdf(12.5, m1, np.sqrt(v1)) - norm.cdf(11.0, m1, np.sqrt(v1))
        return norm.sf(11.5, m0, np.sqrt(v0)) * between

    model, now = ModelListGP(first, second), p(m0, K0.diagonal(), m1, K1.diagonal())
    np.testing.assert_allclose(score_pool(ProbabilityOfHit(model, bounds), pool), now, atol=1e-8)
    z = np.random.default_rng(0).normal(size=(2, 20_000, 1))
    u0, u1 = K0[0] / math.sqrt(K0[0, 0] + n0), K1[0] / math.sqrt(K1[0, 0] + n1)
    after = p(m0 + z[0] * u0, K0.diagonal() - u0**2, m1 + z[1] * u1, K1.diagonal() - u1**2)
    expected = now[0] + np.sort(after[:, 1:])[:, -3:].sum(1).mean()
    score = score_pool(BatchRollout(model, pool, 4, bounds), pool[:1]).item()
    assert score == pytest.approx(expected, rel=0.01)


def test_a_threshold_is_mapped_through_a_warp():
    X = torch.rand(20, 2, dtype=torch.double)
    model, pool = ranked_gp(X, (4 * X[:, :1]).exp()), torch.rand(6, 2, dtype=torch.double)
    pool[:, 0] = torch.linspace(0.55, 0.65, 6)
    draws = model.models[0].posterior(pool).rsample(torch.Size([20_000]))[..., 0]
    expected = (draws >= 11.0).double().mean(0)
    scores = score_pool(ProbabilityOfHit(model, 11.0), pool)
    torch.testing.assert_close(scores, expected, atol=0.015, rtol=0)


def test_a_variational_classifier_needs_no_threshold():
    X = torch.rand(10, 2, dtype=torch.double)
    model = SingleTaskVariationalGP(X, (X[:, :1] > 0.5).double(), BernoulliLikelihood()).eval()
    pool = torch.rand(9, 2, dtype=torch.double)
    expected = model.likelihood(model.posterior(pool).distribution).probs.detach()
    torch.testing.assert_close(score_pool(ProbabilityOfHit(model), pool), expected)
    assert (score_pool(BatchRollout(model, pool, 3), pool) > expected).all()


@pytest.fixture(params=["regression", "classifier", "neighbors"])
def search(request):
    """A model, its threshold and a pool."""
    X, pool = torch.rand(60, 2, dtype=torch.double).split([15, 45])
    Y = (X[:, :1] > 0.6).double()
    if request.param == "regression":
        return regression(), 12.5, pool
    if request.param == "classifier":
        return fit_gp_classifier(X, Y), None, pool
    return NeighborClassifier(X, Y, pool), None, pool


def test_with_a_budget_of_one_rollout_is_greedy(search):
    model, threshold, pool = search
    greedy = score_pool(ProbabilityOfHit(model, threshold), pool)
    assert torch.equal(score_pool(BatchRollout(model, pool, 1, threshold), pool), greedy)
    assert torch.equal(score_pool(Lookahead(model, pool, 1, threshold), pool), greedy)


def test_the_last_batch_is_the_likeliest_rows(search):
    model, threshold, pool = search
    greedy = score_pool(ProbabilityOfHit(model, threshold), pool)
    indices, _ = optimize_acqf_pool(BatchRollout(model, pool, 6, threshold), pool, 6)
    assert indices.tolist() == greedy.argsort(descending=True, stable=True)[:6].tolist()


def test_a_batch_is_each_best_row_given_those_before_it(search):
    model, threshold, pool = search
    acq = BatchRollout(model, pool, 20, threshold)
    indices, values = optimize_acqf_pool(acq, pool, 6)
    assert acq.X_pending is None
    for k in (0, 2, 5):
        fresh = BatchRollout(model, pool, 20, threshold, X_pending=pool[indices[:k]])
        scores = score_pool(fresh, pool).index_fill(0, indices[:k], -1)
        assert (scores.argmax(), scores.max()) == (indices[k], values[k])
    assert optimize_acqf_pool(acq, pool.clone())[0] == indices[0]


def test_a_batch_explores_two_clusters_where_greedy_stays_in_one():
    groups = np.repeat(np.eye(3), 6, axis=0)
    covariance = 0.99 * groups @ groups.T + 0.01 * np.eye(18)
    model = TabulatedNormal(groups @ [-0.5, -0.55, -0.6], covariance)
    X = torch.arange(18.0).double()[:, None]
    greedy, _ = optimize_acqf_pool(ProbabilityOfHit(model, 0.0), X, 2)
    rollout, _ = optimize_acqf_pool(BatchRollout(model, X, 7, 0.0), X, 2)
    assert (greedy // 6).tolist() == [0, 0]
    assert len(set((rollout // 6).tolist())) == 2


def test_a_far_threshold_still_ranks_the_rows():
    model, pool = regression(), torch.rand(30, 2, dtype=torch.double)
    p = score_pool(ProbabilityOfHit(model, 22.0), pool)
    assert 0 < p.max() < 1e-15
    assert score_pool(BatchRollout(model, pool, 2, 22.0), pool).unique().numel() > 1


@pytest.mark.parametrize("bounds", [(1e3, None), (None, -1e3), (1e3, 1e3 + 1)])
def test_where_probabilities_underflow_the_nearest_row_is_chosen(bounds):
    model, pool = regression(), torch.rand(30, 2, dtype=torch.double)
    posterior, threshold = model.posterior(pool), {0: bounds}
    gap = (posterior.mean - (bounds[0] or bounds[1])).abs() / posterior.variance.sqrt()
    for acq in (ProbabilityOfHit(model, threshold), BatchRollout(model, pool, 9, threshold)):
        assert optimize_acqf_pool(acq, pool, 2)[0].tolist() == gap[:, 0].argsort()[:2].tolist()


def test_a_row_with_a_nan_is_never_the_likeliest():
    model, pool = regression(), torch.rand(9, 2, dtype=torch.double)
    order = score_pool(ProbabilityOfHit(model, 12.0), pool).argsort(descending=True)
    pool[order[0], 0] = torch.nan
    assert optimize_acqf_pool(ProbabilityOfHit(model, 12.0), pool, 3)[0].equal(order[1:4])


def test_single_precision_goes_in_and_comes_out():
    model, pool = regression().float(), torch.rand(10, 2)
    assert optimize_acqf_pool(BatchRollout(model, pool, 5, 12.0), pool, 2)[1].dtype == torch.float


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda pool: ProbabilityOfHit(regression()), "Expected a threshold"),
        (lambda pool: ProbabilityOfHit(regression(), math.nan), "lower < upper"),
        (lambda pool: ProbabilityOfHit(regression(m=2), 1.0), "each of the model's 2 outputs"),
        (lambda pool: ProbabilityOfHit(NeighborClassifier(pool, pool[:, :1], pool), 1), "takes no"),
        (lambda pool: BatchRollout(regression(), pool, 0, 1.0), "budget to be a whole number"),
        (lambda pool: Lookahead(regression(), pool, 1.5, 1.0), "steps to be a whole number"),
        (lambda pool: BatchRollout(regression(), pool[0], 3, 1.0), "X_pool of shape N x d"),
        (
            lambda pool: ProbabilityOfHit(regression(outcome_transform=Log()), 1.0)(pool[:, None]),
            "Gaussian posterior",
        ),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make(torch.rand(5, 2, dtype=torch.double))
