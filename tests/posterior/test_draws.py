import pytest
import torch
from botorch.models import ModelListGP
from botorch.models.transforms import Log
from botorch.posteriors import PosteriorList
from scipy.stats import norm

from botorch_pareto_shell.posterior.draws import PoolDraws, seeded_sampler
from tests.oracles import share_non_dominated, single_task, trade_off

X, Y = trade_off()
Y = ((Y - Y.mean(0)) / Y.std(0)).exp()
ROW = torch.tensor([[0.5, 1.3]], dtype=torch.double)


def logged():
    return ModelListGP(*(single_task(X, y[:, None], outcome_transform=Log()) for y in Y.T))


@pytest.mark.parametrize("way", ["sampler", "pool"])
def test_the_members_of_a_list_are_drawn_independently(way):
    model = logged()
    posterior = model.posterior(ROW)
    # Each output exceeds this point with the same probability. Drawn in step, so would either.
    latents = [member._posterior for member in posterior.posteriors]
    point = torch.cat([p.mean + norm.ppf(0.57) * p.variance.sqrt() for p in latents], -1).exp()
    if way == "sampler":
        draws = seeded_sampler(posterior, 8192, seed=0)(posterior)
    else:
        draws = PoolDraws(model, X[:2], 8192, seed=0).at(ROW)
    assert share_non_dominated(draws, point).mean() == pytest.approx(1 - 0.57**2, abs=0.02)


def test_a_seed_repeats_the_draws_of_nested_lists_which_stay_independent():
    inner = logged().posterior(ROW)
    posterior = PosteriorList(inner, inner)
    draws, again, other = (seeded_sampler(posterior, 4096, s)(posterior) for s in (1, 1, 2))
    assert torch.equal(draws, again)
    assert not torch.equal(draws, other)
    assert (draws[:, 0].log().T.corrcoef() - torch.eye(4)).abs().max() < 0.06
