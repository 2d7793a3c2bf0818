from operator import ge

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.assessment import folds
from botorch_pareto_shell.metrics import global_error, shell_error
from botorch_pareto_shell.tables.goals import Goal
from botorch_pareto_shell.tracking import Scorecard, ShellTracker

OBJECTIVES = {"gain": "max", "cost": "min"}
SIGNS = torch.tensor([1.0, -1.0])


def peel(Y):
    points = [tuple(row) for row in Y.tolist()]
    numbers, left = {}, set(points)
    while left:
        beaten = {p for p in left for q in left - {p} if all(map(ge, q, p))}
        numbers |= dict.fromkeys(left - beaten, max(numbers.values(), default=0) + 1)
        left = beaten
    return torch.tensor([numbers[point] for point in points])


@pytest.fixture
def truth():
    x = np.random.default_rng(0).random((60, 2))
    columns = {"u": x[:, 0], "v": x[:, 1], "gain": x[:, 0], "cost": x[:, 0] ** 2 + x[:, 1]}
    return pd.DataFrame(columns, index=[f"s{i}" for i in range(60)])


def run(truth, tracker, batches=(8, 4), **options):
    table = truth.assign(gain=np.nan, cost=np.nan)
    campaign = Campaign(table, OBJECTIVES, callbacks=[tracker], **options)
    for n in batches:
        campaign.observe(truth.loc[campaign.suggest(n).index])
    return campaign


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=6, max_size=6),
    st.lists(st.integers(0, 5), min_size=1, max_size=8),
)
def test_a_plain_loop_counts_as_peeling_does_with_ties_and_repeats(points, rows):
    Y = torch.tensor(points).double()
    informed, blind = ShellTracker(Y), ShellTracker()
    informed.update(rows)
    blind.update(Y=Y[rows])
    for n in range(1, len(rows) + 1):
        for tracker, found in (
            (informed, peel(Y)[list(set(rows[:n]))]),
            (blind, peel(Y[rows[:n]])),
        ):
            line = tracker.history.iloc[n - 1]
            assert line.n_front == (found == 1).sum()
            assert line.mean_stratum == pytest.approx(found.double().mean())


def test_a_plain_loop_gets_the_papers_errors_on_the_last_line_of_each_call():
    Y = torch.rand(50, 2).double()
    Y_pred = Y + 0.1 * torch.randn(50, 2)
    tracker = ShellTracker(Y, shell=2, initial=[0, 1])
    for _ in range(2):
        tracker.update([0, 1, 7, 9], Y_pred=Y_pred)
    history = tracker.history
    assert history.row.tolist() == [7, 9]
    assert history.mean_stratum[1] == peel(Y)[[7, 9]].double().mean()
    assert np.isnan(history.global_error[0])
    assert history.global_error[1] == pytest.approx(global_error(Y, Y_pred))
    assert history.shell_error[1] == pytest.approx(shell_error(Y, Y_pred, 2))


def test_an_undefined_error_is_nan_and_never_zero():
    Y = torch.arange(5.0)[:, None].expand(5, 2)
    errors = Scorecard(Y, shell=1).errors(Y + 1)
    assert np.isnan(errors["shell_error"])
    assert errors["global_error"] > 0


def test_an_infeasible_pick_ranks_behind_the_last_stratum():
    goal = Goal.parse({"a": "max"}, "b <= 1")
    scorecard = Scorecard(torch.tensor([[3.0, 2], [2, 0], [1, 0]]), goal)
    assert scorecard.discovery([0]) == {"n_front": 0, "mean_stratum": 3}


def test_a_campaign_with_the_truth_reports_the_papers_metrics(truth):
    tracker = ShellTracker(truth.iloc[::-1])
    campaign = run(truth, tracker)
    Y = torch.tensor(truth[["gain", "cost"]].to_numpy()) * SIGNS
    Y_pred = torch.tensor(campaign.predict()[["gain_pred", "cost_pred"]].to_numpy()) * SIGNS
    history = tracker.history
    assert history.step.tolist() == list(range(1, 13))
    assert set(history.basis) == {"truth"}
    assert history.stratum.tolist() == peel(Y)[history.row.tolist()].tolist()
    assert history.n_front.tolist() == (history.stratum == 1).cumsum().tolist()
    assert history.global_error.iloc[-1] == pytest.approx(global_error(Y, Y_pred))
    assert history.shell_error.iloc[-1] == pytest.approx(shell_error(Y, Y_pred, 3))


def test_without_the_truth_it_reports_the_measured_front_and_says_so(truth):
    tracker = ShellTracker()
    campaign = run(truth, tracker)
    last = tracker.history.iloc[-1]
    assert last.basis == "observed"
    assert last.n_front == len(campaign.front())
    assert 0 < last.global_error < 0.5


def test_observed_errors_are_held_out_so_pure_noise_looks_like_noise(truth):
    noise = np.random.default_rng(1).random((60, 2))
    tracker = ShellTracker()
    run(truth.assign(gain=noise[:, 0], cost=noise[:, 1]), tracker, [30], model="forest")
    assert tracker.history.global_error.iloc[-1] > 0.9


def test_repeats_of_a_row_are_held_out_together_and_get_their_own_line(truth):
    tracker = ShellTracker()
    campaign = run(truth, tracker, [8])
    campaign.observe(campaign.front().iloc[:1].assign(gain=0.123))
    assert tracker.history.row.duplicated().tolist() == [False] * 8 + [True]
    evidence = campaign.evidence
    masks = folds(evidence.X)
    assert sum(masks).tolist() == [1] * 9
    for mask in masks:
        assert not set(evidence.rows[mask].tolist()) & set(evidence.rows[~mask].tolist())


def test_tracking_does_not_change_the_suggestions(truth):
    tracked, plain = run(truth, ShellTracker()), run(truth, lambda _: None)
    assert tracked.table.equals(plain.table)


def test_bad_input_is_named(truth):
    Y = torch.rand(5, 2)
    for call, message in [
        (lambda: ShellTracker(shell=0), "shell"),
        (lambda: ShellTracker(Y).update([5]), "below 5"),
        (lambda: ShellTracker(Y).update([-1]), "from 0"),
        (lambda: ShellTracker(Y).update(Y[:, 0] > 0), "positions"),
        (lambda: ShellTracker(Y).update([1], Y_pred=Y[:2]), "shape"),
        (lambda: ShellTracker().update([1]), "measured Y"),
        (lambda: ShellTracker(truth).update([1]), "tensor"),
        (lambda: ShellTracker()(truth), "Campaign"),
        (lambda: run(truth, ShellTracker(truth.iloc[1:]), [1]), "lacks s0"),
        (lambda: run(truth, ShellTracker(truth[["gain"]]), [1]), "cost"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_partial_measurement_gets_its_stratum_once_it_is_complete(truth):
    tracker = ShellTracker()
    campaign = run(truth, tracker, [5])
    first, second = campaign.suggest(2).index
    campaign.observe(pd.DataFrame({"gain": [9.0], "cost": "pending"}, [first]))
    campaign.observe(truth.loc[[second]])
    assert tracker.history.stratum[5] == 0
    campaign.observe(pd.DataFrame({"gain": [9.0], "cost": -1.0}, [first]))
    history = tracker.history
    assert history.step.tolist() == list(range(1, 8))
    assert history.row.iloc[-1] == truth.index.get_loc(first)
    assert history.stratum.iloc[-1] == history.n_front.iloc[-1] == 1


def test_a_loop_that_passes_only_its_newest_rows_is_refused():
    tracker = ShellTracker(torch.eye(3))
    tracker.update([2])
    with pytest.raises(ValueError, match="missing: 2"):
        tracker.update([0])


def test_a_mask_is_not_read_as_the_initial_positions_0_and_1():
    with pytest.raises(ValueError, match="positions"):
        ShellTracker(torch.eye(3), initial=torch.tensor([False, False, True]))


def test_a_row_from_outside_the_table_gets_the_stratum_of_its_measurement(truth):
    tracker, plain = ShellTracker(truth), ShellTracker(truth)
    campaign = run(truth, tracker, [8])
    outside = {"u": [1.0, 0.0], "v": [0.0, 1.0], "gain": [1.0, 0.0], "cost": [1.0, 2.0]}
    with pytest.warns(UserWarning, match="added to it"):
        campaign.observe(pd.DataFrame(outside, ["strong", "weak"]))
    campaign.observe(truth.loc[campaign.suggest(1).index])
    Y = torch.tensor(truth[["gain", "cost"]].to_numpy()) * SIGNS
    history = tracker.history
    assert history.stratum[8:10].tolist() == [1, peel(Y).max() + 1]
    assert history.n_front.tolist() == (history.stratum == 1).cumsum().tolist()
    predicted = campaign.predict().loc[truth.index, ["gain_pred", "cost_pred"]].to_numpy()
    expected = global_error(Y, torch.tensor(predicted) * SIGNS)
    assert history.global_error.iloc[-1] == pytest.approx(expected)
    plain(campaign)
    assert sorted(plain.history.stratum) == sorted(history.stratum)


@pytest.mark.parametrize("knows_truth", [True, False])
def test_a_molecule_that_does_not_parse_is_left_out_of_the_errors(truth, knows_truth):
    pytest.importorskip("rdkit")
    truth = truth[:20].assign(smiles=["C(("] + ["C" * n + "O" for n in range(1, 20)])
    tracker = ShellTracker(truth if knows_truth else None)
    with pytest.warns(UserWarning, match="does not parse"):
        campaign = Campaign(truth[["u", "v", "smiles"]], OBJECTIVES, results=truth[:14])
    tracker(campaign)
    assert tracker.history[["global_error", "shell_error"]].iloc[-1].notna().all()
