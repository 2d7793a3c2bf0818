import pytest
import torch
from torch.testing import assert_close

from botorch_pareto_shell.features.storage import PackedRows
from botorch_pareto_shell.models import fit_correlated, fit_gp
from botorch_pareto_shell.posterior.draws import PoolDraws, seeded_sampler
from botorch_pareto_shell.posterior.fast_model import FastPosteriorModel
from botorch_pareto_shell.posterior.known import KnownOutcomes
from botorch_pareto_shell.posterior.marginals import Predictor

X = torch.rand(30, 2, generator=torch.Generator().manual_seed(0)).double()
Y = torch.stack([X.sum(1), X[:, 0].exp()], 1)[:8]
# Output 0 is given for all rows, 1 for none, and 2 for every second row.
KNOWN = torch.stack([X[:, 1].round(), X[:, 0] * torch.nan, X[:, 0].exp()], 1)
KNOWN[::2, 2] = torch.nan
GIVEN = ~KNOWN.isnan()


def known_model(fit=fit_gp, ranges=None, **options):
    model = KnownOutcomes(fit(X[:8], Y, **options), [1, 2], [0, 2], ranges or {})
    return model, model.widen(X, KNOWN)


@pytest.mark.parametrize("fit", [fit_gp, fit_correlated])
def test_marginals_are_exact_where_given_and_botorch_s_elsewhere(fit):
    model, rows = known_model(fit)
    found, inner = Predictor(model)(rows), model.model.posterior(X)
    assert found.mean.T[GIVEN].equal(KNOWN[GIVEN])
    assert found.std.T[GIVEN].max() < 1e-50
    rest = ~GIVEN[:, 1:]
    assert_close(found.mean.T[:, 1:][rest], inner.mean[rest])
    assert_close(found.std.T[:, 1:][rest] ** 2, inner.variance[rest], atol=1e-7, rtol=1e-4)
    assert found.are_correlated([1], [2]) == (fit is fit_correlated)
    assert not found.are_correlated([0], [1, 2])


def test_a_given_value_passes_through_the_warp():
    model, rows = known_model(shell=torch.ones(8, dtype=torch.bool))
    assert_close(Predictor(model)(rows).quantile(2.0)[GIVEN], KNOWN[GIVEN])


def test_every_way_of_drawing_keeps_given_values_and_physical_bounds():
    model, rows = known_model(ranges={1: (0.5, 1.5)}, shell=torch.ones(8, dtype=torch.bool))
    draws = PoolDraws(model, rows, 64, 0, observation_noise=True)
    posteriors = model.posterior(rows), FastPosteriorModel(model).posterior(rows)
    sampled = [seeded_sampler(posterior, 64, 0)(posterior) for posterior in posteriors]
    for values in (draws.values, draws.at(rows), draws.at(rows, together=True), *sampled):
        assert values[:, GIVEN].equal(KNOWN[GIVEN].expand(64, -1))
        assert (values[..., 1].min(), values[..., 1].max()) == (0.5, 1.5)
        assert (values[:, 8::2, 2].std(0) > 0).all()


def test_a_given_value_covaries_with_nothing():
    model, rows = known_model()
    found = Predictor(model).covariance_with(rows[8:12])(rows[8:])
    expected = Predictor(model.model).covariance_with(X[8:12])(X[8:])
    assert_close(found[1], expected[0])
    assert_close(found[2, ::2, ::2], expected[1, ::2, ::2])
    assert not (found[0].any())
    assert not (found[2, 1::2].any())
    assert not (found[2, :, 1::2].any())


def test_rows_kept_as_bytes_are_widened_without_unpacking():
    model, _ = known_model()
    packed = PackedRows((2 * X).byte(), ())
    wide, dense = model.widen(packed, KNOWN), model.widen(packed[:], KNOWN)
    assert (wide.shape, wide[3:9].tolist()) == (dense.shape, dense[3:9].tolist())
    assert_close(Predictor(model)(wide).mean, Predictor(model)(dense).mean)
