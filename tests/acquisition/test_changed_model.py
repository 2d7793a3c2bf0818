"""A criterion follows its model as BoTorch's own do, whatever it has kept from it."""

import pytest
import torch
from torch.testing import assert_close

from botorch_pareto_shell import acquisition, optimize_acqf_pool, score_pool
from botorch_pareto_shell.acquisition.frontier.blend import RankBlend
from botorch_pareto_shell.models import NeighborClassifier
from tests.acquisition.test_conventions import NAMES, build
from tests.oracles import model_list, trade_off

X, Y = trade_off()
POOL = torch.rand(12, 2, dtype=torch.double, generator=torch.Generator().manual_seed(4))
PENDING, HIT = POOL[:1], {1: (0.5, None)}
CRITERIA = {
    **{name: lambda model, name=name: build(name, model, Y, X_pending=PENDING) for name in NAMES},
    "ppo": lambda model: acquisition.ProbabilityParetoOptimal(model, Y, POOL, X_pending=PENDING),
    "blend": lambda model: RankBlend(*(build(name, model, Y) for name in NAMES[:2]), 0.5, POOL),
    "greedy": lambda model: acquisition.ProbabilityOfHit(model, HIT),
    "rollout": lambda model: acquisition.BatchRollout(model, POOL, 5, HIT),
    "lookahead": lambda model: acquisition.Lookahead(model, POOL, 2, HIT),
}


@pytest.mark.parametrize("read", [score_pool, optimize_acqf_pool])
@pytest.mark.parametrize("change", ["model", "member", "parameter"])
@pytest.mark.parametrize("name", CRITERIA)
def test_a_changed_model_gives_what_a_new_criterion_gives(name, change, read):
    acq, other = CRITERIA[name](model_list(X, Y)), model_list(X, 1.5 - Y.flip(0))
    before = score_pool(acq, POOL)
    if change == "model":
        acq.model = other
    elif change == "member":
        acq.model.models[1] = other.models[1]
    else:
        acq.model.models[1].covar_module.lengthscale = 0.05
    fresh = CRITERIA[name](acq.model)
    assert_close(read(acq, POOL), read(fresh, POOL))
    assert not torch.allclose(score_pool(fresh, POOL), before)


def test_a_rollout_follows_a_new_classifier():
    first, second = (NeighborClassifier(X, (y[:, None] > 1).double(), POOL) for y in Y.T)
    acq = acquisition.BatchRollout(first, POOL, 5)
    before = score_pool(acq, POOL)
    acq.model = second
    assert_close(score_pool(acq, POOL), score_pool(acquisition.BatchRollout(second, POOL, 5), POOL))
    assert not torch.allclose(score_pool(acq, POOL), before)
