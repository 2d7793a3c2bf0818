import numpy as np
import pytest
import torch
from botorch.models import ModelListGP
from scipy.stats import norm

from botorch_pareto_shell.models import fit_forest
from botorch_pareto_shell.models.hits import gaussian
from botorch_pareto_shell.models.hits.gaussian import as_hit_model
from tests.oracles import multi_task, single_task, trade_off

X, Y = trade_off()
MEMBERS = {
    "exact": lambda: single_task(X, Y[:, :1]),
    "general": lambda: multi_task(X, Y, [0]),
}


@pytest.mark.parametrize("kind", [*MEMBERS, "forest"])
def test_beliefs_stay_current_while_they_are_used(kind):
    model = fit_forest(X, Y[:, :1]) if kind == "forest" else MEMBERS[kind]()
    beliefs, _ = as_hit_model(model, 0.5).beliefs(X + 0.1, np.ones(len(X), bool), 8)
    assert not beliefs.after(0, 0).is_stale()


@pytest.mark.parametrize("kind", MEMBERS)
def test_hits_follow_a_swapped_member_and_earlier_beliefs_say_that_they_are_stale(kind):
    model = ModelListGP(MEMBERS[kind]())
    hits = as_hit_model(model, 0.5)
    beliefs, _ = hits.beliefs(X + 0.1, np.ones(len(X), bool), 8)
    model.models[0] = other = single_task(X, Y[:, 1:])
    assert beliefs.is_stale()
    expected = as_hit_model(other, 0.5).hit_probability(X + 0.1)
    assert hits.hit_probability(X + 0.1).equal(expected)


@pytest.mark.parametrize("reach", [15, 40])
def test_a_long_run_of_imagined_measurements_follows_the_dense_update(reach, monkeypatch):
    monkeypatch.setattr(gaussian, "_STEPS", 4)
    monkeypatch.setattr(gaussian, "_LATEST", 3)
    model, rows = MEMBERS["exact"](), torch.rand(40, X.shape[1], dtype=X.dtype)
    latent, noisy = (model.posterior(rows, observation_noise=noise) for noise in (False, True))
    mean, K = latent.mean[:, 0].detach().numpy(), latent.covariance_matrix.detach().numpy()
    noise = (noisy.variance - latent.variance)[0].item()
    beliefs, _ = as_hit_model(model, 0.5, True).beliefs(rows, np.ones(40, bool), reach)
    followed, rng = beliefs.ranking[:reach], np.random.default_rng(0)
    for point in rng.permutation(40)[:22]:
        for asked in rng.choice(followed[:5], 2):
            beliefs.outcomes(asked)
        beliefs.after(point, 0)  # Another future, which must leave this one alone.
        s = np.sqrt(K[point, point] + noise)
        z, u = beliefs._nodes(mean[[point]], s[None])[1][0, 13], K[point] / s
        beliefs, mean, K = beliefs.after(point, 13), mean + z * u, K - np.outer(u, u)
        expected = norm.cdf((mean - 0.5) / np.sqrt(K.diagonal() + noise))
        np.testing.assert_allclose(beliefs.p[followed], expected[followed], atol=1e-6)
    point, variance = followed[np.argmax(beliefs.counts[followed])], K.diagonal() + noise
    z = beliefs._nodes(mean[[point]], np.sqrt(variance[[point]]))[1].T
    u, after = K[point] / np.sqrt(variance[point]), beliefs.outcomes(point)
    expected = norm.cdf((mean + z * u - 0.5) / np.sqrt(variance - u * u))[:, after.points]
    np.testing.assert_allclose(after.p, expected, atol=1e-3)


@pytest.mark.parametrize("k", [1, 7, 30, 200])
def test_the_leaders_are_the_head_of_the_ranking(k, monkeypatch):
    monkeypatch.setattr("botorch_pareto_shell.models.hits.beliefs._SPARE", 2)
    rows = torch.rand(20, X.shape[1], dtype=X.dtype).repeat(5, 1)
    for unobserved in (np.arange(100) % 3 > 0, np.arange(100) < 4):
        beliefs, _ = as_hit_model(MEMBERS["exact"](), 0.5).beliefs(rows, unobserved, 0)
        for size in (1, k):
            leaders = beliefs.leaders(size)
            assert unobserved[leaders].all()
            assert beliefs.p[leaders].tolist() == sorted(beliefs.p[unobserved])[::-1][:size]
