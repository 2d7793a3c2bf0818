from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from botorch_pareto_shell.evidence import Evidence

POOL = torch.arange(12.0).double().view(6, 2)
# Measured, partly measured and awaited, failed, pending, and a repeat of the first.
ROWS = np.array([4, 1, 2, 0, 4])
Y = np.array([[1, 2], [3, np.nan], [np.nan] * 2, [np.nan] * 2, [5, 6]])
PENDING = np.array([False, True, False, True, False])


def test_attempts_are_sorted_into_measured_pending_and_spent():
    evidence = Evidence.of(POOL, ROWS, Y, PENDING, Yvar=Y * np.nan)
    assert evidence.rows.tolist() == [4, 1, 4]
    assert evidence.X.tolist() == [[8, 9], [2, 3], [8, 9]]
    assert evidence.complete.tolist() == [True, False, True]
    assert evidence.pending_rows.tolist() == [1, 0]
    assert evidence.X_pending.tolist() == [[2, 3], [0, 1]]
    assert evidence.free.nonzero()[:, 0].tolist() == [3, 5]
    assert (evidence.n_spent, evidence.Yvar) == (5, None)


def test_a_point_outside_the_pool_is_encoded_and_takes_no_row():
    points, allowed = -POOL[:5], np.arange(6) != 3
    rows = np.array([-1, 1, 2, 0, 4])
    evidence = Evidence.of(POOL, rows, Y, PENDING, allowed=allowed, encode=lambda at: points[at])
    assert evidence.X.equal(points[[0, 1, 4]])
    assert evidence.free.nonzero()[:, 0].tolist() == [5]
    assert allowed.sum() == 5


@dataclass(frozen=True)
class Censored(Evidence):
    upper: torch.Tensor | None = None


@pytest.mark.parametrize("at", [[1, 2], slice(1, None), torch.tensor([False, True, True])], ids=str)
def test_a_field_of_one_line_is_built_sliced_and_compared_with_the_rest(at):
    evidence = Censored.of(POOL, ROWS, Y, PENDING, upper=np.arange(5.0))
    some = evidence[at]
    assert (some.rows.tolist(), some.upper.tolist()) == ([1, 4], [1, 4])
    assert (some.n_spent, some.pending_rows.tolist()) == (5, [1, 0])
    assert some.measures_as(replace(evidence, free=~evidence.free)[at])
    for other in (evidence, replace(some, upper=None), replace(some, upper=some.upper + 1)):
        assert not some.measures_as(other)
