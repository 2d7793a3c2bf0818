import pytest
import torch
from hypothesis import given

from botorch_pareto_shell import shell_mask, strata
from botorch_pareto_shell.pareto import dominates, is_non_dominated, pareto_front
from tests.oracles import peel, tied_outcomes


@given(tied_outcomes(max_rows=15, objectives=(1, 5)))
def test_strata_and_shells_agree_with_peeling(Y):
    expected = peel(Y)
    assert strata(Y).tolist() == expected
    assert shell_mask(Y, 2).tolist() == [s <= 2 for s in expected]
    assert {tuple(y.tolist()) for y in pareto_front(Y)} == {
        tuple(y.tolist()) for y, s in zip(Y, expected, strict=True) if s == 1
    }


@given(tied_outcomes())
def test_the_front_is_what_nothing_dominates(Y):
    assert torch.equal(~dominates(Y[:, None], Y).any(0), shell_mask(Y, 1))


def test_no_rows_have_no_strata():
    assert strata(torch.empty(0, 3)).shape == (0,)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_value_that_is_not_finite_is_named(bad):
    with pytest.raises(ValueError, match="row 1, column 0"):
        strata(torch.tensor([[1.0, 2.0], [bad, 0.0]]))


def test_wrong_shapes_and_shells_are_refused():
    with pytest.raises(ValueError, match=r"N x M, got \(3,\)"):
        strata(torch.ones(3))
    with pytest.raises(ValueError, match="at least 1, got 0"):
        shell_mask(torch.ones(3, 2), 0)


@pytest.mark.parametrize("levels", [3, 40, 10**9])
@pytest.mark.parametrize("M", [2, 3])
def test_many_sets_at_once_have_the_fronts_that_nothing_dominates(levels, M):
    sets = torch.randint(levels, (300, 12, M)).double()
    expected = ~dominates(sets[:, :, None], sets[:, None]).any(1)
    assert torch.equal(is_non_dominated(sets), expected)


def test_two_objectives_that_tie_only_in_the_first_have_the_same_fronts():
    sets = torch.stack([torch.randint(5, (300, 12)), torch.rand(300, 12)], -1).double()
    expected = ~dominates(sets[:, :, None], sets[:, None]).any(1)
    assert torch.equal(is_non_dominated(sets), expected)
    assert is_non_dominated(sets[:, :1]).all()
