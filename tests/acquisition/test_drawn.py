import pytest
import torch

from botorch_pareto_shell.acquisition.frontier.drawn import (
    INFEASIBLE,
    Covers,
    DrawnFronts,
    DrawnRows,
)
from botorch_pareto_shell.acquisition.frontier.pareto_optimal import on_front


def draws(S, N, M):
    values = torch.randn(S, N, M, dtype=torch.double)
    return values.masked_fill(torch.rand(S, N, 1) < 0.2, INFEASIBLE)


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("M", [1, 2, 4])
def test_a_draw_escapes_a_front_as_all_pairs_in_double_precision_say(M, known):
    rivals, measured, values = draws(40, 30, M), torch.randn(3, M).double(), draws(40, 200, M)
    for each in (rivals, measured[None], values):
        if known:  # The same in every draw: levels that tie, or differ by a hair.
            levels, hairs = torch.randint(3, (2, each.shape[1])).double()
            each[..., 0] = (levels + hairs * 2**-40).where(each[..., 0] > INFEASIBLE, INFEASIBLE)
        each[..., 1:] = (1e6 + 1e-3 * each[..., 1:]).where(each[..., :1] > INFEASIBLE, INFEASIBLE)
    found = DrawnFronts(rivals, on_front(rivals, measured), measured).escaped(values)
    everything = torch.cat([rivals, measured.expand(40, -1, -1)], 1)

    def escapes(y):
        return ~(everything[:, None] >= y[:, :, None]).all(-1).any(-1)

    band = values.new_tensor([0.0 if known else 0.06] + [6e-5] * (M - 1))
    feasible = values[..., 0] > INFEASIBLE
    surely, maybe = escapes(values - band) & feasible, escapes(values + band) & feasible
    assert (found[surely] == 1).all()
    assert (found[~maybe] == 0).all()
    assert torch.equal(found > 0.5, escapes(values) & feasible)


def test_wins_near_a_pending_draw_are_dropped_however_the_pending_rows_came():
    values, pending, reach = draws(50, 400, 2), draws(50, 9, 2), torch.rand(9, 2).double() / 3
    wins = torch.rand(50, 400).double() * (values[..., 0] > INFEASIBLE)
    near = ((values[:, :, None] - pending[:, None]).abs() <= reach).all(-1).any(-1)
    covers = [Covers.of(*each) for each in zip(pending.split(4, 1), reach.split(4), strict=True)]
    for stops in ([3], [1, 1, 2, 3]):
        rows = DrawnRows(values, wins, wins[0])
        for stop in stops:
            rows.catch_up(covers[:stop])
        assert torch.equal(rows.wins, wins * ~near)
    assert (wins * near).any()
