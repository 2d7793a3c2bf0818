import numpy as np
import pytest
import torch

from botorch_pareto_shell.assessment import assess
from botorch_pareto_shell.learning.censoring import uncensored
from botorch_pareto_shell.learning.replicates import merged
from tests.learning.campaigns import HITS, MOST, POOL, YIELD, fixed_gp, state

ROWS = np.arange(40)


def below(limit, goal=MOST, rows=ROWS, **options):
    y = YIELD[rows]
    return state(rows, np.maximum(y, limit), goal, censored=-1.0 * (y < limit)[:, None], **options)


def test_the_moments_are_those_of_draws_that_keep_the_bounds():
    fitted = []

    def fit(X, Y, shell):
        fitted.append(fixed_gp(X, Y))
        return fitted[0]

    evidence = merged(below(45, rows=ROWS[:24])[1], MOST)
    found, at = uncensored(evidence, fit), evidence.censored[:, 0] != 0
    gp = fitted[0].models[0]
    K = gp.covar_module(evidence.X).to_dense() + gp.likelihood.noise.diag()
    K, centre = K * gp.outcome_transform.stdvs**2, gp.outcome_transform.means[0]
    gain = torch.linalg.solve(K[~at][:, ~at], K[~at][:, at]).T
    mean, rest = centre + gain @ (evidence.Y[~at, 0] - centre), K[at][:, at] - gain @ K[~at][:, at]
    draws = mean + torch.randn(200_000, len(mean)).double() @ torch.linalg.cholesky(rest).T
    draws = draws[(draws < 45).all(1)]
    assert len(mean) >= 3
    assert len(draws) > 2000
    torch.testing.assert_close(found.Y[at, 0], draws.mean(0), atol=0.5, rtol=0)
    torch.testing.assert_close(found.Yvar[at, 0].sqrt(), draws.std(0), atol=0, rtol=0.1)
    assert found.Y[~at].equal(evidence.Y[~at])


@pytest.mark.parametrize("model", ["auto", "forest"])
def test_rows_among_censored_ones_are_predicted_beyond_the_bound(model):
    planner, evidence = below(55, model=model)
    assert planner.predict(evidence, POOL.X).median[YIELD < 40].max() < 53
    assert assess(planner, evidence).skill == {"yield": True}


def test_a_loose_bound_is_not_taken_for_the_value():
    best = YIELD[ROWS].argmax()
    loose = 1.0 * (best == ROWS)
    planner, evidence = state(ROWS, np.where(loose, 5, YIELD[ROWS]), censored=loose[:, None])
    assert planner.predict(evidence, POOL.X[[best]]).median == pytest.approx(YIELD[best], rel=0.1)


def test_a_campaign_goes_on_when_every_value_is_censored():
    planner, evidence = state(ROWS, np.full(40, 5.0), HITS, censored=-np.ones((40, 1)))
    assert len(planner.suggest(evidence, 3)[0]) == 3
    assert planner.predict(evidence, POOL.X).high.isinf().all()
