import numpy as np
import pytest

from botorch_pareto_shell.assessment.calibration import Belief, Correction, Count, estimate


@pytest.mark.parametrize("belief", [Belief(-3.0, 0.5, 500), Belief(0.8, 0.7, 10), Belief(0, 1, 1)])
def test_a_belief_is_that_of_rounded_draws(belief):
    odds = np.exp(np.random.default_rng(0).normal(belief.centre, belief.spread, 200_000))
    # The k for which (k + 1) / (most - k + 1) has these odds.
    counts = ((odds * (belief.most + 1) - 1) / (odds + 1)).round().clip(0, belief.most)
    for k in (-1, 0, 1, 7, 25, belief.most):
        assert belief.chance_up_to(k) == pytest.approx((counts <= k).mean(), abs=0.005)
    value, low, high = estimate([belief])
    assert value == pytest.approx(np.median(counts), abs=1 if belief.most == 1 else 0)
    assert max((counts < low).mean(), (counts > high).mean()) < 0.055
    assert min((counts <= low).mean(), (counts >= high).mean()) > 0.045


def test_without_a_correction_a_belief_is_the_models_own():
    belief = Correction().belief(Count(400.0, 100.0, 5000))
    assert estimate([belief]) == pytest.approx((400, 400 - 16.45, 400 + 16.45), abs=1)


def test_the_interval_allows_for_every_reading():
    one, other = Belief(-1.0, 0.1, 100), Belief(-3.0, 0.1, 100)
    assert estimate([one, other]) == estimate([one])._replace(low=estimate([other]).low)
