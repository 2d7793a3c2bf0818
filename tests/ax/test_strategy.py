from contextlib import suppress

import numpy as np
import pytest
import torch
from ax.api.client import Client
from ax.api.protocols.metric import IMetric
from ax.api.protocols.runner import IRunner, TrialStatus
from ax.benchmark.benchmark import benchmark_replication
from ax.benchmark.benchmark_method import BenchmarkMethod
from ax.benchmark.benchmark_problem import BenchmarkProblem, get_soo_opt_config
from ax.benchmark.benchmark_test_function import BenchmarkTestFunction
from ax.core.observation import ObservationFeatures
from ax.exceptions.core import SearchSpaceExhausted
from ax.orchestration.orchestrator import Orchestrator, OrchestratorOptions
from botorch.acquisition import PosteriorMean
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from botorch_pareto_shell import Campaign, CandidatePool, ShellTracker
from botorch_pareto_shell.ax import pool_parameters, pool_strategy
from botorch_pareto_shell.methods import METHODS, Method
from botorch_pareto_shell.models import MODELS
from botorch_pareto_shell.support.choices import Aim

OBJECTIVES = {"zest": "max", "alpha": "min"}
FRONT_MODELS = [name for name, model in MODELS.items() if Aim.FRONT in model.serves]


def campaign_rows(lab, batches, objectives=OBJECTIVES, **options):
    blank = lab.table.assign(zest=np.nan, alpha=np.nan, mass=np.nan)
    campaign, rows = Campaign(blank, objectives, features=lab.pool, **options), []
    for n in batches:
        picks = campaign.suggest(n).index
        campaign.observe(lab.table.loc[picks])
        rows.extend(lab.table.index.get_indexer(picks))
    return rows


@pytest.mark.parametrize(
    "options",
    [*({"method": name} for name in METHODS), *({"model": name} for name in FRONT_MODELS)],
    ids=str,
)
def test_every_method_and_model_picks_what_a_campaign_picks(make_lab, table, options):
    lab = make_lab(table, seed=3, **options)
    assert lab.run(5, 1, 3) == campaign_rows(lab, [5, 1, 3], seed=3, **options)


def test_a_method_added_to_the_table_needs_nothing_more(make_lab, table, monkeypatch):
    first = ScalarizedPosteriorTransform(torch.tensor([1.0, 0.0]).double())
    monkeypatch.setitem(METHODS, "high", Method(lambda s: PosteriorMean(s.model, first), True))
    lab = make_lab(table, method="high")
    lab.attach(table.zest.to_numpy().argsort()[5:50:4].tolist())
    assert table.zest.iloc[lab.run(1)[0]] > table.zest.quantile(0.9)


@pytest.mark.parametrize(
    ("objective", "limits", "objectives", "constraints"),
    [
        ("-alpha", None, {"alpha": "min"}, None),
        ("-2*alpha, 0.5*zest", None, {"alpha": "min", "zest": "max"}, None),
        ("zest, -alpha", ["mass >= 3.1", "2*mass <= 7"], OBJECTIVES, ["3.1 <= mass <= 3.5"]),
        ("zest, -alpha", ["-mass >= -3.2"], OBJECTIVES, ["mass <= 3.2"]),
        ("zest, -alpha", ["alpha <= 1.5"], OBJECTIVES, ["alpha <= 1.5"]),
    ],
)
def test_signs_constraints_and_thresholds_mean_what_they_do_in_a_campaign(
    make_lab, table, objective, limits, objectives, constraints
):
    lab = make_lab(table, objective, limits)
    lab.metrics.append("mass")
    assert lab.run(6, 3) == campaign_rows(lab, [6, 3], objectives, constraints=constraints)


def test_a_constraint_relative_to_the_baseline_takes_its_measured_value(make_lab, table):
    lab = make_lab(table, limits=["mass <= 1.1 * baseline"])
    lab.metrics.append("mass")
    lab.client.complete_trial(lab.client.attach_baseline({"row": 4}), lab.result(4))
    assert lab.strategy.planner.goal.bounds["mass"][1] == pytest.approx(1.1 * table.mass.iloc[4])


def test_a_value_near_a_target_is_found_through_its_distance(make_lab, table):
    lab = make_lab(table.assign(alpha=(table.zest - 104).abs()), "-alpha")
    assert lab.table.alpha.iloc[lab.run(5, *[1] * 6)].min() <= lab.table.alpha.nsmallest(2).max()


def test_a_goal_that_changes_midway_is_followed(lab):
    lab.run(8)
    lab.client.configure_optimization("zest")
    assert lab.strategy.planner.goal.objectives == {"zest": "max"}
    assert lab.table.zest.iloc[lab.run(1)[0]] > lab.table.zest.quantile(0.8)


@settings(
    max_examples=8,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.sampled_from("cfapre"), min_size=9, max_size=9), st.integers(1, 4))
def test_no_row_comes_twice_whatever_becomes_of_the_trials(make_lab, make_table, fates, n):
    lab, rows = make_lab(make_table(9)), []
    client = lab.client
    with suppress(SearchSpaceExhausted):
        for _ in range(10):
            for trial, row in lab.ask(min(n, max(1, 9 - len(rows)))).items():
                rows.append(row)
                match fates[trial]:
                    case "c":
                        client.complete_trial(trial, lab.result(row))
                    case "f":
                        client.mark_trial_failed(trial)
                    case "a":
                        client.mark_trial_abandoned(trial)
                    case "p":
                        client.complete_trial(trial, {"zest": lab.result(row)["zest"]})
                    case "e":
                        client.complete_trial(trial)
    assert sorted(rows) == list(range(9))


def test_the_last_rows_come_with_a_notice_and_then_the_space_is_exhausted(make_lab, make_table):
    lab = make_lab(make_table(7))
    lab.run(5)
    with pytest.warns(UserWarning, match="Only 2 of the 4"):
        assert len(lab.ask(4)) == 2
    with pytest.raises(SearchSpaceExhausted):
        lab.ask()


def test_only_values_that_count_reach_the_model(lab):
    client = lab.client
    (failed, abandoned, partial, learning, stopped, _), rows = zip(*lab.ask(6).items(), strict=True)
    for trial in (failed, abandoned, learning, stopped):
        client.attach_data(trial, {"zest": -1.0, "alpha": -1.0}, progression=1)
    client.attach_data(stopped, {"zest": 7.0}, progression=2)
    client.mark_trial_failed(failed)
    client.mark_trial_abandoned(abandoned)
    client.mark_trial_early_stopped(stopped)
    client.complete_trial(partial, {"alpha": 2.0, "zest": float("nan")})
    evidence = lab.strategy.evidence
    values = dict(zip(evidence.trials.tolist(), evidence.Y.nan_to_num(99).tolist(), strict=True))
    assert values == {partial: [99, 2], stopped: [7, -1]}
    assert set(evidence.pending_rows.tolist()) == {rows[3], rows[5]}
    assert (evidence.n_spent, int(evidence.free.sum())) == (6, 54)


def test_an_outlier_reaches_the_model_unclipped(lab):
    lab.attach(range(8))
    lab.client.complete_trial(lab.client.attach_trial({"row": 8}), {"zest": 1e6, "alpha": 1.0})
    assert lab.strategy.evidence.Y.max() == 1e6
    assert 8 in lab.front()


def test_a_row_measured_twice_counts_twice_and_twins_keep_their_identity(make_lab, table):
    lab = make_lab(table.iloc[[0, 0, 1, 2, 3]].reset_index(drop=True))
    lab.attach([0, 0, 2, 3])
    assert lab.strategy.evidence.rows.tolist() == [0, 0, 2, 3]
    assert sorted(lab.run(2)) == [1, 4]


@pytest.mark.filterwarnings("ignore:Parameterization")
@pytest.mark.parametrize("row", [-1, 60])
def test_an_attached_row_outside_the_table_is_named_and_can_be_abandoned(lab, row, tmp_path):
    trial = lab.client.attach_trial({"row": row})
    lab.client.complete_trial(trial, lab.result(0))
    with pytest.raises(ValueError, match=rf"Trial 0, {{'row': {row}}}, is none of"):
        lab.ask()
    lab.client.save_to_json_file(tmp_path / "run.json")
    lab.client._experiment.trials[trial].mark_abandoned(unsafe=True)
    assert len(lab.ask()) == 1


def test_fixed_parameters_are_applied(lab):
    assert lab.ask(fixed_parameters={"row": 17}) == {0: 17}
    with pytest.raises(SearchSpaceExhausted, match="'row': 17"):
        lab.ask(fixed_parameters={"row": 17})
    with pytest.raises(ValueError, match="no parameter 'u'"):
        lab.ask(fixed_parameters={"u": 0.5})


def test_a_plate_of_96_from_50000_rows_spreads_along_the_front(make_lab, make_table, monkeypatch):
    lab = make_lab(make_table(50_000))
    monkeypatch.setattr(lab.pool, "encode", None)  # The features are never computed again.
    lab.attach(range(10))
    plate = lab.table.iloc[list(lab.ask(96).values())]
    assert plate.index.nunique() == 96
    assert np.histogram(plate.u, bins=4, range=(0, 1))[0].min() >= 5
    assert plate.v.median() < 0.25


def test_six_objectives_need_no_reference_point(make_lab, table):
    names = [f"y{i}" for i in range(6)]
    columns = {name: np.cos(i) * table.u + np.sin(i) * table.v for i, name in enumerate(names)}
    lab = make_lab(table.assign(**columns), ", ".join(names))
    lab.metrics = names
    assert len(set(lab.run(6, 2))) == 8
    assert lab.strategy.last_generator_run.gen_metadata["expected_acquisition_value"][0] > 0


def test_the_score_that_chose_a_row_is_kept_and_can_be_asked_for(lab):
    lab.run(6)
    points = [ObservationFeatures({"row": row}) for row in range(60)]
    scores = lab.strategy.adapter.evaluate_acquisition_function(points)
    (row,) = lab.ask().values()
    (kept,) = lab.strategy.last_generator_run.gen_metadata["expected_acquisition_value"]
    assert kept == pytest.approx(scores[row])


def test_a_batch_trial_gets_distinct_rows_and_an_abandoned_arm_is_not_pending(lab):
    experiment = lab.client._experiment
    ((run,),) = lab.strategy.gen(experiment, n=4)
    trial = experiment.new_batch_trial(run).mark_running(no_runner_required=True)
    trial.mark_arm_abandoned(trial.arms[0].name)
    evidence = lab.strategy.evidence
    assert (len(evidence.pending_rows), int(evidence.free.sum())) == (3, 56)


def automate(lab):
    class Robot(IRunner):
        def run_trial(self, trial_index, parameterization):
            return lab.result(parameterization["row"])

        def poll_trial(self, trial_index, trial_metadata):
            return TrialStatus.FAILED if trial_index == 2 else TrialStatus.COMPLETED

    class Reading(IMetric):
        def fetch(self, trial_index, trial_metadata):
            return 0, trial_metadata[self.name]

    lab.client.configure_runner(Robot())
    lab.client.configure_metrics([Reading(name) for name in lab.metrics])


def test_run_trials_goes_through_the_pool_once_and_stops(make_lab, make_table, monkeypatch):
    monkeypatch.setattr("ax.orchestration.orchestrator.sleep", lambda _: None)
    lab = make_lab(make_table(9))
    automate(lab)
    lab.client.run_trials(20, parallelism=3, initial_seconds_between_polls=0)
    rows = lab.client.summarize().row.tolist()
    assert sorted(rows) == list(range(9))
    assert lab.front() == lab.true_front(rows[:2] + rows[3:])


def test_the_orchestrator_calls_the_tracker_and_gets_one_line_a_trial(lab, monkeypatch):
    monkeypatch.setattr("ax.orchestration.orchestrator.sleep", lambda _: None)
    automate(lab)
    tracker, options = ShellTracker(lab.table), OrchestratorOptions(max_pending_trials=2)
    Orchestrator(lab.client._experiment, lab.strategy, options).run_n_trials(
        9, idle_callback=tracker
    )
    history = tracker.history
    assert history.trial.tolist() == [0, 1, 3, 4, 5, 6, 7, 8]
    assert history.n_front.iloc[-1] == len(set(history.row) & lab.true_front(range(60)))
    assert 0 < history.global_error.iloc[-1] < 0.5


def test_a_client_loop_calls_the_tracker(lab):
    tracker, rows = ShellTracker(), []
    for _ in range(7):
        tracker(lab.client)
        rows += lab.run(1)
        tracker(lab.client)
    assert tracker.history.row.tolist() == rows
    assert tracker.history.n_front.iloc[-1] == len(lab.true_front(rows))


def test_a_given_seed_comes_first_then_the_clients_and_then_0(make_lab, table):
    def rows(**seeds):
        return make_lab(table, **seeds).run(4)

    assert rows(random_seed=5) == rows(seed=5) == rows(seed=5, random_seed=6) != rows()
    assert rows() == rows(seed=0) == rows(seed=0, random_seed=5)


def test_replications_of_axs_benchmark_follow_their_seeds_unless_one_is_given(make_lab, table):
    class Lookup(BenchmarkTestFunction):
        def evaluate_true(self, params):
            return torch.tensor([[table.zest.iloc[params["row"]]]])

    lab = make_lab(table)
    config, metrics = get_soo_opt_config(outcome_names=["zest"], lower_is_better=False)
    problem = BenchmarkProblem(
        name="table",
        search_space=lab.client._experiment.search_space,
        optimization_config=config,
        opt_config_metrics=metrics,
        test_function=Lookup(outcome_names=["zest"]),
        num_trials=3,
        optimal_value=110.0,
        baseline_value=100.0,
    )

    def rows(strategy, seed):
        result = benchmark_replication(problem, BenchmarkMethod(generation_strategy=strategy), seed)
        return [trial.arm.parameters["row"] for trial in result.experiment.trials.values()]

    given = pool_strategy(lab.pool, seed=1)
    assert rows(lab.strategy, 1) == rows(given, 2) == rows(given, 3) != rows(lab.strategy, 2)


def test_a_clone_starts_afresh_with_the_same_settings(make_lab, table):
    first, second = make_lab(table, seed=5), make_lab(table)
    rows = first.run(4, 1)
    second.client.set_generation_strategy(first.strategy.clone_reset())
    assert second.run(4, 1) == rows


@pytest.mark.parametrize(
    ("objective", "limits", "message"),
    [
        ("zest - 2*alpha", None, "scalarized objective"),
        ("zest + mass, -alpha", None, "scalarized objective"),
        ("zest", ["alpha + mass <= 4"], "scalarized constraint"),
        ("v, -u", None, "each is known: 'v', 'u'"),
    ],
)
def test_a_goal_that_cannot_be_honoured_is_refused_by_name(
    make_lab, table, objective, limits, message
):
    with pytest.raises(ValueError, match=message):
        make_lab(table, objective, limits).ask()


def test_bad_settings_and_values_are_named(lab):
    with pytest.raises(ValueError, match="Did you mean 'pnd'"):
        pool_strategy(lab.pool, method="pdn")
    with pytest.raises(ValueError, match="Expected a CandidatePool"):
        pool_strategy(lab.table)
    lab.client.complete_trial(*lab.ask(), {"zest": float("inf"), "alpha": 1.0})
    with pytest.raises(ValueError, match="finite number for 'zest' in trial 0"):
        lab.ask()
    lab.client.configure_optimization("zest", pruning_target_parameterization={"row": 1})
    with pytest.raises(ValueError, match="pruning_target_parameterization"):
        lab.ask()


def test_a_table_of_one_row_works(table):
    pool, client = CandidatePool(table[:1], ["u"]), Client()
    client.configure_experiment(pool_parameters(pool))
    client.configure_optimization("zest")
    client.set_generation_strategy(pool_strategy(pool))
    assert client.get_next_trials(1) == {0: {"row": 0}}


def test_only_a_failed_trial_teaches_which_rows_fail(lab):
    (failed, row), (abandoned, _) = lab.ask(2).items()
    lab.client.mark_trial_failed(failed)
    lab.client.mark_trial_abandoned(abandoned)
    assert lab.strategy.evidence.failed_rows.tolist() == [row]
