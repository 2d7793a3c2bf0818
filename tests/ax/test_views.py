"""The tracker and the cards with strategies that are not ours, and without a pool."""

import warnings

import numpy as np
import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig as Choice
from ax.api.configs import RangeParameterConfig as Range

from botorch_pareto_shell import ShellTracker
from botorch_pareto_shell.ax import shell_analyses, space_strategy

SQUARE = [Range(name, (0.0, 1.0), "float") for name in "uv"]


def run(parameters, measure, n=14, strategy=None):
    client = Client(random_seed=0)
    client.configure_experiment(parameters)
    client.configure_optimization("zest, -alpha")
    if strategy is None:
        client.configure_generation_strategy("random_search", initialization_random_seed=0)
    else:
        client.set_generation_strategy(strategy)
    for trial, point in client.get_next_trials(n).items():
        client.complete_trial(trial, measure(point))
    return client


def trade_off(p):
    return {"zest": 100 + 10 * p["u"], "alpha": 1 + p["u"] ** 2 + p.get("v", 0.5)}


def maximised(table):
    return table[["zest", "alpha"]].to_numpy() * [1, -1]


def depth(y, Y):
    """The stratum of ``y`` among ``Y``, by peeling."""
    for stratum in range(1, len(Y) + 2):
        if not ((y <= Y).all(1) & (y < Y).any(1)).any():
            return stratum
        Y = Y[[((z <= Y).all(1) & (z < Y).any(1)).any() for z in Y]]


@pytest.mark.parametrize("ours", [False, True])
@pytest.mark.parametrize("knows_truth", [False, True])
def test_a_continuous_space_is_judged_by_its_trials_or_by_known_points(table, ours, knows_truth):
    client = run(SQUARE, trade_off, strategy=space_strategy() if ours else None)
    before, truth = client._to_json_snapshot(), table if knows_truth else None
    tracker, Y = ShellTracker(truth), maximised(client.summarize())
    tracker(client)
    tracker(client._experiment)
    strata = [depth(y, maximised(table) if knows_truth else Y) for y in Y]
    last = tracker.history.iloc[-1]
    assert tracker.history.trial.tolist() == list(range(14))
    assert (last.n_front, last.mean_stratum) == pytest.approx((strata.count(1), np.mean(strata)))
    assert 0 < last.global_error < 0.2
    cards = client.compute_analyses(shell_analyses(truth), display=False)
    assert cards[0].df.stratum.tolist() == strata
    assert cards[1].df.n_front.iloc[-1] == last.n_front
    assert cards[2].df.shell_error.iloc[-1] == pytest.approx(last.shell_error)
    assert client._to_json_snapshot() == before


def test_stock_ax_over_row_numbers_is_judged_as_a_pool_strategy_is(lab, table):
    rows = Choice("row", list(range(60)), "int", is_ordered=False)
    client = run([rows], lambda p: lab.result(p["row"]), 8)
    lab.attach(client.summarize().row.tolist())
    theirs, ours = ShellTracker(table), ShellTracker(table)
    theirs(client)
    ours(lab.client)
    counts = ["row", "stratum", "n_front", "mean_stratum"]
    assert theirs.history[counts].equals(ours.history[counts])


def test_a_hierarchical_space_is_tracked_with_the_parameters_that_each_trial_has():
    tree = Choice("kind", ["a", "b", "c"], "str", False, {"a": ["v"]})
    client = run([tree, *SQUARE], trade_off)
    assert client.summarize().v.isna().any()
    for truth in (None, client.summarize()):
        tracker = ShellTracker(truth)
        tracker(client)
        assert tracker.history.global_error.iloc[-1] < 0.6
    assert tracker.history.row.tolist() == list(range(14))


def test_a_truth_without_a_parameter_is_named(table):
    with pytest.raises(ValueError, match="no column 'v'"):
        ShellTracker(table.drop(columns="v"))(run(SQUARE, trade_off, 2))


def test_the_older_client_is_tracked_too():
    with warnings.catch_warnings(action="ignore"):  # All of it is deprecated.
        from ax.service.ax_client import AxClient, ObjectiveProperties

        client = AxClient(verbose_logging=False)
        client.create_experiment(
            [{"name": name, "type": "range", "bounds": [0.0, 1.0]} for name in "uv"],
            objectives={"zest": ObjectiveProperties(False), "alpha": ObjectiveProperties(True)},
        )
        point, trial = client.get_next_trial()
        client.complete_trial(trial, trade_off(point))
    tracker = ShellTracker()
    tracker(client)
    assert tracker.history.n_front.tolist() == [1]
