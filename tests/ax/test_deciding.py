import warnings

import pytest
from ax.api.protocols.metric import IMetric
from ax.exceptions.core import OptimizationShouldStop
from ax.orchestration.orchestrator import Orchestrator, OrchestratorOptions
from ax.service.ax_client import AxClient, ObjectiveProperties

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.ax import (
    ImportanceAnalysis,
    OutlookAnalysis,
    OutlookStoppingStrategy,
    RowSummary,
    pool_strategy,
    space_strategy,
)
from tests.ax.robot import Robot

GOAL = {"zest": "max", "alpha": "min"}


def twin(lab, rows):
    table = lab.table[["u", "v"]].join(lab.table[list(GOAL)].iloc[list(rows)])
    return Campaign(table, GOAL)


def test_the_cards_and_the_strategy_say_what_a_campaign_says(lab):
    lab.attach(range(20))
    campaign = twin(lab, range(20))
    expected = campaign.outlook(5)
    assert lab.strategy.outlook(5) == expected
    ahead, matters = lab.client.compute_analyses(
        [OutlookAnalysis(5), ImportanceAnalysis()], display=False
    )
    assert ahead.subtitle == str(expected)
    counts = ahead.df.set_index("count")[["value", "low", "high"]]
    assert [tuple(counts.loc[n]) for n in ("hidden", "gain")] == [expected.hidden, expected.gain]
    assert matters.df.set_index("column").to_numpy() == pytest.approx(campaign.explain().to_numpy())


def test_the_summary_gives_the_reason_for_each_pick(lab):
    lab.attach(range(12))
    lab.ask(3)
    [card] = lab.client.compute_analyses([RowSummary()], display=False)
    assert card.df.reason[:12].isna().all()
    assert card.df.reason[12:].tolist() == twin(lab, range(12)).suggest(3).reason.tolist()


def test_an_orchestrator_stops_early_with_most_of_the_front(make_lab, make_table, monkeypatch):
    lab = make_lab(make_table(200))

    class Lookup(IMetric):
        def fetch(self, trial_index, trial_metadata):
            return 0, lab.result(trial_metadata["row"])[self.name]

    monkeypatch.setattr("ax.orchestration.orchestrator.sleep", lambda _: None)
    lab.client.configure_runner(Robot())
    lab.client.configure_metrics([Lookup(name) for name in GOAL])
    stopping, experiment = OutlookStoppingStrategy(lab.strategy), lab.client._experiment
    options = OrchestratorOptions(max_pending_trials=5, global_stopping_strategy=stopping)
    Orchestrator(experiment, lab.strategy, options).run_n_trials(100)
    rows = {trial.arm.parameters["row"] for trial in experiment.trials.values()}
    front = lab.true_front(range(200))
    assert 15 <= len(rows) < 60
    assert len(front - rows) <= max(1, len(front) / 5)


def test_the_older_client_is_told_to_stop_and_why(lab):
    strategy = pool_strategy(lab.pool)
    with warnings.catch_warnings(action="ignore"):
        client = AxClient(strategy, global_stopping_strategy=OutlookStoppingStrategy(strategy))
        client.create_experiment(
            [{"name": "row", "type": "range", "bounds": [0, 59]}],
            objectives={name: ObjectiveProperties(way == "min") for name, way in GOAL.items()},
        )

        def run():
            for _ in range(40):
                point, trial = client.get_next_trial()
                client.complete_trial(trial, lab.result(point["row"]))

        with pytest.raises(OptimizationShouldStop, match="Advice: stop"):
            run()


def test_it_does_not_stop_a_model_without_skill(make_lab, table):
    noise = table[list(GOAL)].sample(frac=1, random_state=0).set_axis(table.index)
    lab = make_lab(table.assign(**noise))
    lab.attach(range(56))
    stop, why = OutlookStoppingStrategy(lab.strategy).should_stop_optimization(
        lab.client._experiment
    )
    assert not stop
    assert "unsure" in why


def test_without_a_table_there_is_nothing_to_count(lab):
    with pytest.raises(ValueError, match="from pool_strategy"):
        OutlookStoppingStrategy(space_strategy())
    assert "pool_strategy" in OutlookAnalysis().validate_applicable_state(lab.client._experiment)
    early = ImportanceAnalysis().validate_applicable_state(lab.client._experiment, lab.strategy)
    assert "measure" in early
