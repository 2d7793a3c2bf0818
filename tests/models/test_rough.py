import gc

import numpy as np
import pytest
import torch
from botorch.models import SingleTaskGP

from botorch_pareto_shell import optimize_acqf_pool
from botorch_pareto_shell.acquisition import ProbabilityOfHit
from botorch_pareto_shell.features.storage import PackedRows
from botorch_pareto_shell.models import fit_gp, fit_gp_classifier
from botorch_pareto_shell.models.gp import rough, similarities
from botorch_pareto_shell.models.hits.gaussian import GaussianHits, as_hit_model
from botorch_pareto_shell.models.layout import Block
from botorch_pareto_shell.posterior.known import KnownOutcomes

ONE = (Block("a", "fingerprint", 0, 120), Block("a", "descriptors", 120, 126))
TWO = (
    *(Block("a", "fingerprint", 0, 60), Block("a", "descriptors", 60, 63)),
    *(Block("b", "fingerprint", 63, 123), Block("b", "descriptors", 123, 126)),
)


@pytest.fixture(autouse=True)
def _bound_small_pools(monkeypatch):
    monkeypatch.setattr(rough, "_FEWEST", 0)


def library(layout, rows=1500):
    """A pool and two outcomes of its rows. With no layout it has six plain numbers."""
    torch.manual_seed(0)
    if layout is None:
        X = torch.rand(rows, 6, dtype=torch.double)
    else:
        counts = torch.poisson(torch.full((rows, 126), 0.08))
        for block in layout:
            span = counts[:, block.start : block.stop]
            span += torch.randint(250, span.shape) * (block.kind == "descriptors")
        counts[-5:] = counts[:5]
        X = PackedRows(counts.byte(), layout)
    dense = X[:]
    Y = dense @ torch.randn(dense.shape[1], 2, dtype=torch.double) + (5 * dense[:, -2:]).sin()
    return X, (Y - Y.mean(0)) / Y.std(0)


@pytest.mark.parametrize("layout", [None, ONE, ONE[:1], TWO])
@pytest.mark.parametrize("noisy", [False, True])
def test_the_bracket_holds_the_models_own_posterior_closely(layout, noisy):
    X, Y = library(layout)
    model = fit_gp(X[:60], 3 * Y[:60] + 7, None, layout)
    posterior = model.posterior(X[:300], observation_noise=noisy)
    low, high = (end[:300] for end in rough.bracket(model, X, noisy))
    mean, std = posterior.mean.T, posterior.variance.sqrt().T
    assert ((low.mean <= mean) & (mean <= high.mean)).all()
    assert ((low.std <= std + 1e-9) & (std <= high.std)).all()
    assert ((low.mean + high.mean) / 2 - mean).abs().max() < 1e-3
    assert (high.mean - low.mean).median() < 0.3
    for i, part in enumerate(model.models):
        prior = part.covar_module(X[:300], diag=True) + noisy * part.likelihood.noise
        torch.testing.assert_close(high.std[i], part.outcome_transform.stdvs[0] * prior.sqrt())


@pytest.mark.parametrize("layout", [None, ONE, TWO])
@pytest.mark.parametrize(
    "threshold",
    [None, {0: (1.5, None)}, {1: (None, -6)}, {0: (0.5, 0.7)}, {0: (1, None), 1: (None, 0)}],
)
def test_greedy_picks_the_rows_that_scoring_every_row_picks(layout, threshold):
    X, Y = library(layout)
    if threshold is None:
        model = fit_gp_classifier(X[:60], (Y[:60, :1] > 1).double(), layout)
    else:
        model = fit_gp(X[:60], Y[:60], None, layout)
    hits = as_hit_model(model, threshold, True)
    p = hits.hit_probability(X)
    assert (hits.probability_bounds(X) >= p).all()
    acq = ProbabilityOfHit(model, threshold, observation_noise=True)
    # More rows become eligible, so the leaders of the first picks do not serve the others.
    later = torch.arange(len(X)) % 2 == 0
    picks, values = optimize_acqf_pool(
        acq, X, 20, exclude=range(60), eligible=lambda picks: ~later | (len(picks) >= 3)
    )
    ranks = p.where(p > 1e-250, hits.log_hit_probability(X))
    order = 60 + ranks[60:].argsort(descending=True, stable=True)
    first = order[~later[order]][:3]
    assert picks.tolist() == [*first.tolist(), *order[~torch.isin(order, first)][:17].tolist()]
    torch.testing.assert_close(values, p[picks], rtol=1e-6, atol=0)


def test_most_rows_are_never_scored(monkeypatch):
    X, Y = library(ONE)
    scored, exact = [], GaussianHits.hit_probability
    monkeypatch.setattr(
        GaussianHits, "hit_probability", lambda hits, X: scored.append(len(X)) or exact(hits, X)
    )
    model = fit_gp(X[:150], Y[:150, :1], None, ONE)
    optimize_acqf_pool(ProbabilityOfHit(model, 1.0, observation_noise=True), X)
    assert 0 < sum(scored) < len(X) / 3


def test_known_values_and_logarithms_are_bounded_too():
    X, Y = library(ONE)
    model = KnownOutcomes(fit_gp(X[:60], Y[:60].exp(), None, ONE, logs=[0]), [0, 1], [1], {})
    rows = model.widen(X, Y.exp().masked_fill(torch.arange(len(X))[:, None] % 2 == 0, torch.nan))
    hits = as_hit_model(model, {0: (3.0, None), 1: (None, 1.0)}, True)
    bounds = hits.probability_bounds(rows)
    assert (bounds >= hits.hit_probability(rows)).all()
    assert (bounds[1::2][Y[1::2, 1] > 0] == 0).all()


def test_other_models_and_molecules_in_a_tensor_have_no_bracket():
    X, Y = library(ONE)
    assert rough.bracket(SingleTaskGP(X[:20][:, -6:], Y[:20]), X[:][:, -6:], True) is None
    assert rough.bracket(fit_gp(X[:20], Y[:20], None, ONE), X[:], True) is None


@pytest.mark.parametrize("room", [0, 25, 1000])
def test_kept_similarities_change_nothing_and_stay_within_their_memory(room, monkeypatch):
    (X, Y), computed, to = library(TWO), [], similarities._Molecules._to
    monkeypatch.setattr(similarities, "MAX_BYTES", room * 2 * 4 * len(X))
    monkeypatch.setattr(
        similarities._Molecules, "_to", lambda m, new: computed.append(len(new)) or to(m, new)
    )
    for rows in (slice(40), slice(20, 60), slice(20, 61)):
        model = fit_gp(X[rows], Y[rows, :1], None, TWO)
        fresh = rough.bracket(model, library(TWO)[0], True)[1]
        computed.clear()
        assert rough.bracket(model, X, True)[1].mean.equal(fresh.mean)
        assert all(len(part._kept) <= room for part in similarities._pools[X].values())
    assert sum(computed) == 2 * max(1, 41 - room)
    gc.collect()
    pools = len(similarities._pools)
    del X
    assert len(similarities._pools) == pools - 1


@pytest.mark.parametrize("columns", [slice(61, 125), torch.tensor([0, 60, 62, 63, 125])])
def test_some_columns_of_packed_rows_unpack_as_all_do(columns):
    X = library(TWO)[0]
    np.testing.assert_array_equal(X.columns(columns)[5:9], X[5:9][:, columns])
