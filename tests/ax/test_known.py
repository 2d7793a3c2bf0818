"""Known columns, repeats and noise, in Ax."""

import json
import logging

import numpy as np
import pytest
from ax.api.client import Client
from ax.api.configs import RangeParameterConfig
from ax.api.protocols.metric import IMetric
from ax.core.observation import ObservationFeatures

from botorch_pareto_shell import Campaign, CandidatePool, ShellTracker
from botorch_pareto_shell.ax import (
    StrataAnalysis,
    load_client,
    pool_parameters,
    pool_strategy,
    sqlite_storage,
)
from tests.ax.robot import Robot

START = [0, 1, 2, 3, 4, 5]


@pytest.fixture
def priced(make_lab, table):
    """A lab whose table has alpha beforehand, and whose trials report zest alone."""

    def make(*args, given=None, **options):
        lab = make_lab(table[["u", "v", "alpha"]] if given is None else given, *args, **options)
        lab.table, lab.metrics = table, ["zest"]
        return lab

    return make


def campaign_of(table, *args, **options):
    seen = table.assign(zest=table.zest.where(np.isin(np.arange(len(table)), START)))
    return Campaign(seen.reset_index(drop=True), *args, features=["u", "v"], **options)


def test_a_known_objective_is_exact_and_shown_without_being_reported(priced, table, caplog):
    lab = priced(method="pnd")
    lab.attach(START)
    assert not [r for r in caplog.records if r.levelno >= logging.WARNING]
    assert lab.client.summarize().alpha.tolist() == table.alpha.iloc[START].tolist()
    assert lab.front() == lab.true_front(START)
    for p, values, *_ in lab.client.get_pareto_frontier():
        assert values["alpha"] == (table.alpha.iloc[p["row"]], 0)
    assert lab.client.predict([{"row": 40}])[0]["alpha"] == (table.alpha.iloc[40], 0)
    assert lab.strategy.planner.fit(lab.strategy.evidence).num_outputs == 1
    campaign = campaign_of(table, {"zest": "max", "alpha": "min"}, method="pnd")
    score = lab.strategy.adapter.evaluate_acquisition_function
    assert score([ObservationFeatures({"row": 40})]) == pytest.approx(
        campaign.predict([40]).acq_value.tolist()
    )
    assert lab.run(3) == campaign.plan(3).table.index.tolist()
    lab.client.compute_analyses(display=False)
    assert "Failed to compute" not in caplog.text


@pytest.mark.parametrize("hit", [None, "zest >= 105"])
def test_a_known_limit_narrows_the_rows(priced, table, hit, warns):
    lab = priced("zest", ["alpha <= 1.4"], hit=hit)
    within = set(np.flatnonzero(table.alpha <= 1.4))
    dear = int(table.zest.argmax())
    lab.attach([dear])
    rows = lab.run(4, 2)
    assert lab.client.get_best_parameterization()[0]["row"] in within
    assert lab.client.predict([{"row": dear}])[0]["alpha"] == (table.alpha.iloc[dear], 0)
    for tracker in (ShellTracker(), ShellTracker(table[["zest"]])):
        tracker(lab.client)
        assert tracker.history.stratum[0] == 0
    with warns("left"):
        assert {*rows, *lab.ask(60).values()} == within


def test_a_table_of_all_outcomes_gives_none_away_unless_it_is_declared(make_lab, table):
    assert make_lab(table).strategy.planner.goal.known == ()
    assert make_lab(table, known="alpha").strategy.planner.goal.known == ("alpha",)
    assert make_lab(table, "zest, -u").strategy.planner.goal.known == ("u",)
    with pytest.raises(ValueError, match="Did you mean 'alpha'"):
        make_lab(table, known=["alpah"])


def test_a_column_with_gaps_is_exact_where_it_is_given_or_reported(priced, table):
    given = table[["u", "v"]].assign(alpha=table.alpha.where(np.arange(60) < 30))
    lab = priced(given=given, known=["alpha"])
    lab.attach(START)
    for row, alpha in ((7, 9.0), (40, 1.5)):
        trial = lab.client.attach_trial({"row": row})
        lab.client.complete_trial(trial, {"zest": 101.0, "alpha": alpha})
    at_7, at_40, at_20, at_50 = lab.client.predict([{"row": row} for row in (7, 40, 20, 50)])
    assert (at_7["alpha"], at_40["alpha"]) == ((9, 0), (1.5, 0))
    assert at_20["alpha"] == (table.alpha.iloc[20], 0)
    assert at_50["alpha"][1] > 0


def test_earlier_trials_outside_the_table_have_the_known_value_of_their_parameter(table):
    client = Client()
    client.configure_experiment([RangeParameterConfig(n, (0.0, 1.0), "float") for n in "uv"])
    client.configure_optimization("zest, -u")
    for u in (0.2, 0.5, 0.7):
        client.complete_trial(client.attach_trial({"u": u, "v": 0.5}), {"zest": 10 * u})
    client.set_generation_strategy(pool_strategy(CandidatePool(table[["u", "v"]])))
    assert sorted(values["u"][0] for _, values, *_ in client.get_pareto_frontier()) == [
        0.2,
        0.5,
        0.7,
    ]
    assert len(client.get_next_trials(2)) == 2


def test_run_trials_needs_no_metric_for_a_known_column(table):
    class Zest(IMetric):
        def fetch(self, trial_index, trial_metadata):
            return 0, float(table.zest.iloc[trial_metadata["row"]])

    pool, client = CandidatePool(table[["u", "v", "alpha"]]), Client()
    client.configure_experiment(pool_parameters(pool))
    client.set_generation_strategy(pool_strategy(pool))
    client.configure_optimization("zest, -alpha")
    client.configure_runner(Robot())
    client.configure_metrics([Zest("zest")])
    client.run_trials(5, initial_seconds_between_polls=0)
    trials = client.summarize()
    assert trials.trial_status.tolist() == ["COMPLETED"] * 5
    assert np.array_equal(trials[["zest", "alpha"]], table[["zest", "alpha"]].iloc[trials.row])


@pytest.mark.parametrize("store", ["json", "db"])
def test_known_columns_survive_saving(priced, table, tmp_path, store):
    path = tmp_path / f"run.{store}"
    lab = priced(
        given=table, known=["alpha"], storage=sqlite_storage(path) if store == "db" else None
    )
    lab.attach(START)
    ((trial, row),) = lab.ask().items()
    if store == "json":
        lab.client.save_to_json_file(str(path))
        lab.client = load_client(path, lab.pool)
    else:
        lab.client = load_client("lab", lab.pool, storage_config=sqlite_storage(path))
    lab.client.complete_trial(trial, lab.result(row))
    assert lab.strategy.planner.goal.known == ("alpha",)
    assert lab.client.summarize().alpha.tolist() == table.alpha.iloc[[*START, row]].tolist()


def test_a_snapshot_from_before_known_columns_goes_on_measuring_them(priced, tmp_path):
    lab, path = priced(), tmp_path / "run.json"
    lab.client.save_to_json_file(str(path))
    assert load_client(path, lab.pool)._generation_strategy.planner.goal.known == ("alpha",)
    earlier = json.loads(path.read_text(), object_hook=lambda d: (d.pop("known", None), d)[1])
    path.write_text(json.dumps(earlier))
    load_client(path, lab.pool).save_to_json_file(str(path))
    assert load_client(path, lab.pool)._generation_strategy.planner.goal.known == ()


def test_repeats_of_a_row_are_one_candidate_with_their_mean(make_lab, table):
    lab = make_lab(table)
    runs = [(0, 95, 1), (1, 60, 1), (0, 19, 1), (0, 21, 1), (2, 70, 2), (2, 72, 2), (3, 10, 3)]
    for row, zest, alpha in runs:
        trial = lab.client.attach_trial({"row": row})
        lab.client.complete_trial(trial, {"zest": (float(zest), 2.0), "alpha": float(alpha)})
    front = {p["row"]: values["zest"] for p, values, *_ in lab.client.get_pareto_frontier(False)}
    assert front == {1: (60, 4), 2: (71, pytest.approx(2))}
    tracker = ShellTracker()
    tracker(lab.client)
    assert tracker.history.n_front.tolist() == [1, 1, 1, 1, 2, 2, 2]
    strata = lab.client.compute_analyses([StrataAnalysis()], display=False)[0].df
    assert strata.stratum.tolist() == [2, 1, 2, 2, 1, 1, 3]
    taught = lab.strategy.planner.learn(lab.strategy.evidence).lessons.taught
    assert taught.rows.tolist() == [0, 1, 2, 3]
    assert taught.Yvar[1, 0] == pytest.approx(4)


def test_a_relative_limit_may_be_on_a_known_column(priced, table):
    lab = priced("zest", ["alpha <= 0.9 * baseline"])
    lab.client.complete_trial(lab.client.attach_baseline({"row": 0}), lab.result(0))
    assert (table.alpha.iloc[lab.run(5)] <= 0.9 * table.alpha.iloc[0]).all()
