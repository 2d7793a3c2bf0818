import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.stats import binomtest

from botorch_pareto_shell import optimize_acqf_pool, score_pool
from botorch_pareto_shell.acquisition import BatchRollout
from botorch_pareto_shell.acquisition.search.policies import expected_best_bounds
from botorch_pareto_shell.features.storage import PackedRows
from botorch_pareto_shell.models import NeighborClassifier, NeighborGraph, NeighborSettings
from botorch_pareto_shell.models.hits.graph import _smallest
from botorch_pareto_shell.models.hits.labels import default_hit_model, soft_labels
from botorch_pareto_shell.models.layout import Block


def test_unit_weights_give_the_share_of_hits_among_the_fifty_nearest():
    X = torch.rand(300, 3, dtype=torch.double)
    y = (torch.rand(80, 1) < 0.3).double()
    model = NeighborClassifier(X[:80], y, X[80:], NeighborSettings(0.05 / 1.05, 1.05, 0, False))
    nearest = cdist(X[80:], X).argsort(1)[:, 1:51]
    labels = np.pad(y[:, 0].numpy(), (0, 220))
    expected = (0.05 + labels[nearest].sum(1)) / (1.05 + (nearest < 80).sum(1))
    np.testing.assert_allclose(model.hit_probability(X[80:]), expected)


@pytest.mark.parametrize("n_numbers", [0, 2])
def test_fingerprints_are_compared_by_tanimoto_similarity(n_numbers):
    counts = torch.poisson(torch.full((150, 40), 0.7)).double()
    X = torch.cat([counts, torch.rand(150, n_numbers).double()], 1)
    numbers = [Block(str(i), "number", 40 + i, 41 + i) for i in range(n_numbers)]
    graph = NeighborGraph(X, (Block("smiles", "fingerprint", 0, 40), *numbers))
    roots = torch.cat([counts[:, :-1].sqrt(), counts[:, -1:]], 1)
    shared = roots @ roots.T
    similarity = shared / (shared.diag()[:, None] + shared.diag() - shared)
    squares = (2 - 2 * similarity + (X[:, None, 40:] - X[:, 40:]).square().sum(-1)).numpy()
    found = np.take_along_axis(squares, graph.neighbors, 1)
    np.testing.assert_allclose(found, np.sort(squares)[:, :51], atol=1e-5)
    assert graph.locate(X[[7]] + torch.eye(1, X.shape[1])).tolist() == [7]


@pytest.mark.parametrize("n_counts", [0, 40])
def test_a_block_of_descriptors_counts_alike_at_any_width(n_counts):
    counts = torch.poisson(torch.full((1003, n_counts), 0.7)).double()
    X = torch.cat([counts, torch.rand(1003, 4).double()], 1)
    layout = [Block("a", "fingerprint", 0, n_counts)] * (n_counts > 0)
    layout.append(Block("t", "number", n_counts, n_counts + 1))
    narrow, wide = (
        NeighborGraph(
            torch.cat([X, *[X[:, -3:]] * (copies - 1)], 1),
            (*layout, Block("a", "descriptors", n_counts + 1, n_counts + 1 + 3 * copies)),
        )
        for copies in (1, 20)
    )
    assert (narrow.neighbors == wide.neighbors).mean() > 0.995


@pytest.mark.parametrize("rows", [7, 16, 1003])
def test_the_smallest_found_by_groups_are_those_of_a_sort(rows):
    values = torch.rand(rows, 9)
    found, at = _smallest(values, 5)
    assert torch.equal(found, values.T.sort().values[:, :5])
    assert torch.equal(found, values.T.gather(1, at))


def test_equal_rows_share_a_point_and_a_new_row_takes_the_nearest():
    graph = NeighborGraph(torch.tensor([[0.0], [1.0], [-0.0], [3.0]]))
    assert graph.points.tolist() == [0, 1, 0, 2]
    assert graph.locate(torch.tensor([[2.6], [1.0]])).tolist() == [2, 1]


def test_a_far_row_counts_for_less_with_its_neighbours_than_they_do_with_each_other():
    X = torch.cat([torch.rand(200, 2), torch.tensor([[9.0, 9.0]])])
    tiers = NeighborGraph(X).tiers
    assert tiers[-1, 1] > np.median(tiers[:-1, 1]) + 2


def test_the_settings_follow_the_labels():
    X = torch.rand(1500, 2, dtype=torch.double)
    graph = NeighborGraph(X)
    rare, noise, patches = (
        NeighborClassifier(X[:600], y.double()[:, None], graph).settings
        for y in (torch.rand(600) < 0.01, torch.rand(600) < 0.2, (12 * X[:600]).sin().prod(1) > 0.4)
    )
    assert rare.rate < 0.03 < 0.12 < noise.rate
    assert noise.strength > 4 * patches.strength


def test_the_regional_prior_reaches_beyond_the_neighbours():
    X = torch.linspace(0, 1, 1000).double()[:, None]
    model = NeighborClassifier(X[:3], torch.ones(3, 1), X[3:])
    beyond, far = model.hit_probability(X[[60, 900]])
    assert beyond > 2 * far
    assert far == pytest.approx(model.settings.rate)


def test_the_order_of_the_observations_does_not_matter():
    X = torch.randint(8, (200, 2)).double()
    y, order, graph = (torch.rand(60, 1) < 0.3).double(), torch.randperm(60), NeighborGraph(X)
    one, other = NeighborClassifier(X[:60], y, graph), NeighborClassifier(X[order], y[order], graph)
    assert torch.equal(one.hit_probability(X), other.hit_probability(X))


def test_the_posterior_has_botorch_shapes_and_the_probability_as_its_mean():
    X = torch.rand(30, 2, dtype=torch.double)
    model = NeighborClassifier(X[:6], (X[:6, :1] > 0.5).double(), X[6:])
    posterior = model.posterior(X.view(5, 6, 2))
    assert posterior.rsample(torch.Size([4])).shape == (4, 5, 6, 1)
    torch.testing.assert_close(posterior.mean.flatten(), model.hit_probability(X))


def test_the_interval_is_wilsons():
    X = torch.zeros(9, 1, dtype=torch.double)
    model = NeighborClassifier(X, torch.eye(9, 1), X, NeighborSettings(1 - 1e-12, 1, 0, False))
    ends = [model.probability_quantile(X[:1], share).item() for share in (0.05, 0.95)]
    assert ends == pytest.approx(binomtest(2, 10).proportion_ci(0.9, "wilson"))


def test_bad_labels_features_and_sizes_are_named(monkeypatch):
    X = torch.rand(9, 2)
    with pytest.raises(ValueError, match=r"labels from 0 to 1, got -1\.0 in row 0"):
        NeighborClassifier(X[:1], -torch.ones(1, 1), X)
    with pytest.raises(ValueError, match="finite features"):
        NeighborGraph(X / 0)
    monkeypatch.setattr("botorch_pareto_shell.models.hits.graph.MAX_APPROXIMATE_POINTS", 8)
    with pytest.raises(ValueError, match="at most 8 distinct rows"):
        NeighborGraph(X)


def test_a_large_pool_gets_approximate_neighbours_and_an_honest_recall(monkeypatch):
    X = torch.rand(4000, 6, dtype=torch.double)
    X[0] = 9
    exact = NeighborGraph(X)
    monkeypatch.setattr("botorch_pareto_shell.models.hits.graph.MAX_POINTS", 100)
    graph = NeighborGraph(X)
    found = graph.neighbors[:, 1:, None] == exact.neighbors[:, None, 1:]
    assert 0.88 < found.any(-1).mean() == pytest.approx(graph.recall, abs=0.02)
    assert exact.recall == 1 > graph.recall
    assert graph.neighbors.min() == 0
    assert all(len(set(row)) == 51 for row in graph.neighbors.tolist())
    assert (graph.neighbors == NeighborGraph(X).neighbors).all()


@pytest.mark.parametrize("budget", [2, 6, 40])
def test_pruning_stays_exact_where_labels_reach_little_of_the_pool(monkeypatch, budget):
    X = torch.rand(2500, 2, dtype=torch.double)
    X[1] = X[2]
    model = NeighborClassifier(X[:2], torch.tensor([[0.0], [1.0]]), NeighborGraph(X))
    free = torch.arange(len(X)) >= 2
    scores = score_pool(BatchRollout(model, X, budget, unobserved=free), X[free])
    monkeypatch.setattr("botorch_pareto_shell.models.hits.beliefs._SPARE", 3)
    beliefs, points = model.beliefs(X, free.numpy(), len(X))
    bounds = (beliefs.p + expected_best_bounds(beliefs, budget - 1))[points[2:]]
    assert (bounds >= scores.numpy() * (1 - 1e-9)).all()
    assert (bounds < scores.max().item()).mean() > 0.9
    acq = BatchRollout(model, X, budget, unobserved=free)
    index, value = optimize_acqf_pool(acq, X, exclude=~free)
    assert (index, value) == (2 + scores.argmax(), scores.max())


def test_a_near_miss_counts_for_more_than_a_far_one():
    Y = torch.tensor([[5.0], [4.9], [3.0], [0.0], [torch.nan]])
    hit, near, middling, far, unknown = soft_labels(Y, {0: (5.0, torch.inf)})[:, 0]
    assert hit == 1 > 0.5 > near > middling > far
    assert unknown == 0.5


def test_the_default_model_follows_the_size_and_the_kind_of_the_table():
    few, many = torch.ones(10, 1), torch.ones(10_000, 1)
    assert default_hit_model(40_000, few, labels=True) == "neighbors"
    assert default_hit_model(100, few, labels=True) == "gp"
    assert default_hit_model(100, 0 * few, labels=True) == "neighbors"
    assert default_hit_model(40_000, few, labels=False) == "gp"
    assert default_hit_model(40_000, many, labels=False) == "neighbors"
    assert default_hit_model(1_000_000, many, labels=True) == "gp"


def test_a_graph_of_packed_rows_is_that_of_their_values():
    counts = torch.poisson(torch.full((1100, 40), 0.5)).byte()
    layout = (Block("a", "fingerprint", 0, 39), Block("t", "number", 39, 40))
    packed, plain = (NeighborGraph(X, layout) for X in (PackedRows(counts), counts.double()))
    assert (packed.neighbors == plain.neighbors).all()
    assert (packed.locate(PackedRows(counts[:9] + 1)) == plain.locate(counts[:9] + 1.0)).all()
