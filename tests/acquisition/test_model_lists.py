"""The members of a list of posteriors are drawn independently, in every path that samples."""

import pandas as pd
import pytest
import torch
from botorch.models import ModelListGP
from botorch.models.transforms import Log
from torch.testing import assert_close

from botorch_pareto_shell import Campaign, score_pool
from botorch_pareto_shell.acquisition import (
    ProbabilityNonDominated,
    ProbabilityParetoOptimal,
    qProbabilityNonDominated,
)
from botorch_pareto_shell.acquisition.frontier.monte_carlo import exact_or_sampled
from tests.oracles import pnd_on_grid, single_task

pytestmark = pytest.mark.filterwarnings("ignore::botorch.exceptions.InputDataWarning")

X = torch.tensor([[0.0, 0], [0.1, 0], [0, 0.1], [0.1, 0.1]], dtype=torch.double)
Y = torch.tensor([[0.15, 0.15], [-1, -0.5], [-0.5, -1], [-1, -1]], dtype=torch.double).exp()
FAR = torch.full((1, 2), 9.0, dtype=torch.double)


def log_normal(X, y):
    return single_task(X, y, outcome_transform=Log())


def by_the_grid(model, rows):
    """PND on the log scale, where the outputs are independent Gaussians."""
    latent = [member(rows) for member in model.models]
    mean, std = (torch.stack([getattr(f, name) for f in latent], -1) for name in ("mean", "stddev"))
    return torch.tensor(pnd_on_grid(mean.detach(), std.detach(), Y.log()))


@pytest.mark.parametrize(
    "build",
    [
        lambda model: qProbabilityNonDominated(model, Y),
        lambda model: exact_or_sampled(
            ProbabilityNonDominated, qProbabilityNonDominated, model, Y, FAR, 0
        ),
        lambda model: ProbabilityParetoOptimal(model, Y, FAR, n_samples=2048),
        lambda model: ProbabilityParetoOptimal(model, Y, X[3:], n_samples=2048),
    ],
    ids=["default sampler", "a method's sampler", "in the pool", "outside the pool"],
)
def test_pnd_of_a_list_of_log_normal_outputs(build):
    """Drawn with correlation 1, it would be 0.44."""
    model = ModelListGP(*(log_normal(X, y[:, None]) for y in Y.T))
    assert by_the_grid(model, FAR).item() == pytest.approx(0.68, abs=0.01)
    assert_close(score_pool(build(model), FAR), by_the_grid(model, FAR), atol=0.08, rtol=0)


@pytest.mark.filterwarnings("ignore::botorch_pareto_shell.NoSkillWarning")
def test_the_chance_of_the_front_with_a_partly_measured_row():
    rows = torch.cat([X, X[3:] / 2, FAR])
    outcomes = torch.cat([Y, Y.new_tensor([[0.5, torch.nan], [torch.nan, torch.nan]])])
    table = pd.DataFrame(torch.cat([rows, outcomes], -1).numpy(), columns=["u", "v", "a", "b"])
    campaign = Campaign(table, {"a": "max", "b": "max"}, method="ppo", model=log_normal)
    value = campaign.suggest()["acq_value"].item()
    model = campaign.planner.fit(campaign.evidence)
    expected = by_the_grid(model, campaign.pool.X[-1:]).item()
    assert 0.6 < expected < 0.75
    assert value == pytest.approx(expected, abs=0.08)
    # The default adds at most 100 for the hypervolume, though the measured front has next to none.
    default = Campaign(table, {"a": "max", "b": "max"}, model=log_normal).suggest()["acq_value"]
    assert default.item() == pytest.approx(100 + expected, abs=0.1)
