import numpy as np
import pytest
from botorch.models import ModelListGP

from botorch_pareto_shell.models import fit_forest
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
