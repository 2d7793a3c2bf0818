"""The boxes beyond a front, and the bounds by which rows are passed over."""

import torch
from hypothesis import given
from hypothesis import strategies as st

from botorch_pareto_shell.acquisition import LogProbabilityNonDominated
from botorch_pareto_shell.acquisition.frontier.boxes import staircase
from botorch_pareto_shell.pareto import pareto_front
from tests.oracles import Stated, stated_pnd, stated_rows, tied_outcomes


@given(tied_outcomes(objectives=(1, 5)), st.sampled_from(["afresh", "grown", "shrunk"]))
def test_a_point_lies_in_one_box_if_nothing_dominates_it_and_otherwise_in_none(Y, way):
    stairs = None
    for earlier in {"afresh": [], "grown": [Y[:k] for k in range(len(Y))], "shrunk": [Y + 1]}[way]:
        stairs = staircase(pareto_front(earlier), stairs)
    stairs = staircase(pareto_front(Y), stairs)
    low, high = (stairs.edges.gather(1, corner).T for corner in stairs.boxes)
    points = Y.min() - 1 + (Y.max() - Y.min() + 2) * torch.rand(300, 1, Y.shape[-1]).double()
    inside = ((low < points) & (points < high)).all(-1).sum(-1)
    assert torch.equal(inside, 1 - (points <= Y).all(-1).any(-1).long())


@given(tied_outcomes(objectives=(2, 5)), st.floats(-30, 3), st.booleans())
def test_the_chance_of_escaping_the_nearest_point_bounds_pnd(baseline, centre, constrained):
    M = baseline.shape[-1]
    acq = stated_pnd(baseline, constrained)
    marginals = acq.marginals(stated_rows(200, M, centre), None)
    scores = acq.scores(marginals)
    assert (acq.escape_bound(marginals) >= scores * (1 + 1e-9) - 1e-12).all()


def test_with_one_measurement_that_bound_is_pnd_itself():
    acq = LogProbabilityNonDominated(Stated(3), torch.zeros(1, 3).double())
    marginals = acq.marginals(stated_rows(200, 3, 0.0), None)
    torch.testing.assert_close(
        acq.escape_bound(marginals), acq.scores(marginals), atol=1e-6, rtol=0
    )
