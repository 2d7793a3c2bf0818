import logging

import numpy as np
import pytest
from ax.adapter.cross_validation import cross_validate
from ax.analysis.healthcheck.predictable_metrics import PredictableMetricsAnalysis
from ax.core.analysis_card import ErrorAnalysisCard
from ax.exceptions.core import UnsupportedError

from botorch_pareto_shell import Campaign


def predictions(lab, rows, metric):
    return np.array([p[metric] for p in lab.client.predict([{"row": row} for row in rows])])


def test_the_front_is_right_at_every_stage(lab):
    trials = lab.ask(2)
    assert lab.front() == set()
    for trial, row in trials.items():
        lab.client.complete_trial(trial, lab.result(row))
    rows = list(trials.values())
    assert lab.front() == lab.front(predicted=True) == lab.true_front(rows)
    rows += [row for row in range(20) if row not in rows]
    lab.attach(rows[2:])
    assert lab.front() == lab.front(predicted=True) == lab.true_front(rows)
    rows += lab.run(4)
    assert lab.front() == lab.true_front(rows)


def test_the_front_carries_the_measurements_and_their_variances(lab):
    lab.client.complete_trial(
        lab.client.attach_trial({"row": 3}), {"zest": (5, 2), "alpha": (1, 3)}
    )
    assert lab.client.get_pareto_frontier(False) == [
        ({"row": 3}, {"zest": (5, 4), "alpha": (1, 9)}, 0, "0_0")
    ]


def test_no_inferred_threshold_drops_a_row_of_the_front(lab):
    lab.attach(range(15))
    lab.client.complete_trial(lab.client.attach_trial({"row": 20}), {"zest": -1e3, "alpha": 0.9})
    assert lab.front() == lab.true_front(range(15)) | {20}


@pytest.mark.parametrize(
    "limits", [["alpha <= 1.8"], ["alpha <= 1.8", "zest >= 103"], ["mass <= 3.3"]], ids=str
)
@pytest.mark.parametrize("predicted", [False, True])
def test_the_front_keeps_to_thresholds_and_constraints(make_lab, table, limits, predicted):
    lab = make_lab(table, limits=limits)
    lab.metrics.append("mass")
    lab.attach(range(30))
    feasible = np.flatnonzero(table[:30].eval(" and ".join(limits))).tolist()
    assert lab.front(predicted) == lab.true_front(feasible) != lab.true_front(range(30))


def test_a_partly_measured_trial_trains_its_output_but_is_not_on_the_front(lab):
    lab.attach(range(6))
    best = int(lab.table.zest.argmax())
    before = predictions(lab, [best], "zest")[0, 1]
    lab.client.complete_trial(
        lab.client.attach_trial({"row": best}), {"zest": lab.table.zest.max()}
    )
    assert predictions(lab, [best], "zest")[0, 1] < before
    assert best not in lab.front() | lab.front(predicted=True)


def test_predictions_are_a_campaigns_and_never_stale(lab):
    with pytest.raises(UnsupportedError, match="not predictive"):
        predictions(lab, [0], "zest")
    blank = lab.table.assign(zest=np.nan, alpha=np.nan)
    campaign = Campaign(blank, {"zest": "max", "alpha": "min"}, features=lab.pool)
    for n in (5, 1):
        campaign.observe(lab.table.iloc[lab.run(n)])
        for metric in lab.metrics:
            expected = campaign.predict()[f"{metric}_pred"].to_numpy()
            assert predictions(lab, range(60), metric)[:, 0] == pytest.approx(expected)


def test_known_noise_sets_the_standard_error(make_lab, table):
    errors = {}
    for sem in (0.0, 0.001, 2.0):
        lab = make_lab(table, model="gp")
        for row in range(10):
            noisy = {name: (value, sem) for name, value in lab.result(row).items()}
            lab.client.complete_trial(lab.client.attach_trial({"row": row}), noisy)
        errors[sem] = predictions(lab, range(10), "zest")[:, 1].mean()
    assert errors[0.0] <= errors[0.001] < 0.05
    assert 2 / 10**0.5 < errors[2.0] < 2


def test_tracking_metrics_are_predicted_and_change_no_choice(make_lab, table):
    tracked, plain = make_lab(table), make_lab(table)
    tracked.metrics += ["mass", "u"]
    rows = tracked.run(10, 2)
    assert rows == plain.run(10, 2)
    tracked.client.attach_data(0, {"rare": 4.0})
    assert np.corrcoef(predictions(tracked, range(60), "mass")[:, 0], table.mass)[0, 1] > 0.95
    assert tracked.front() == tracked.true_front(rows)
    assert tracked.front(predicted=True) == plain.front(predicted=True)


@pytest.mark.parametrize("n", [1, 2, 3, 20])
@pytest.mark.parametrize("predicted", [False, True])
def test_the_best_row_of_one_objective_is_feasible(make_lab, table, n, predicted):
    lab = make_lab(table, "-alpha", ["zest >= 102"])
    lab.attach(range(n))
    best = lab.client.get_best_parameterization(predicted)[0]["row"]
    assert table.index[best] == table[:n].query("zest >= 102").alpha.idxmin()


def test_cross_validation_never_sees_the_row_it_predicts(make_lab, table):
    table = table.assign(zest=np.random.default_rng(1).normal(size=60))
    lab = make_lab(table, model="forest")
    lab.attach([*range(15), *range(15)])
    for folds in (-1, 3):
        results = cross_validate(lab.strategy.adapter, folds=folds)
        seen, said = np.array([[r.observed.data.means, r.predicted.means] for r in results]).T[1]
        assert len(seen) == 30
        assert np.square(seen - said).mean() > 0.8 * seen.var()


@pytest.mark.parametrize(
    ("objective", "limits", "n"),
    [("zest, -alpha", None, 2), ("zest, -alpha", None, 12), ("zest", ["alpha <= 2"], 12)],
)
def test_axs_own_overview_has_no_error_card(
    make_lab, table, objective, limits, n, caplog, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("ax.analysis.analysis"), "handlers", [caplog.handler])
    lab = make_lab(table, objective, limits)
    lab.run(n)
    (overview,) = lab.client.compute_analyses(display=False)
    cards = overview.flatten()
    assert not [(c.name, c.subtitle) for c in cards if isinstance(c, ErrorAnalysisCard)]
    assert "no surface" in next(c.blob for c in cards if c.name == "TopSurfacesAnalysis")
    assert "Failed to compute" not in caplog.text


@pytest.mark.parametrize("learns", [True, False])
def test_axs_health_check_says_when_the_model_has_learned_nothing(make_lab, table, learns):
    noise = np.random.default_rng(1).normal(size=60)
    lab = make_lab(table if learns else table.assign(zest=noise))
    lab.attach(range(20))
    (card,) = lab.client.compute_analyses([PredictableMetricsAnalysis()], display=False)
    assert ("Warning" in card.title) != learns


@pytest.mark.parametrize("objective", ["2*zest, -3*alpha", "-0.5*alpha, 0.1*zest"])
@pytest.mark.parametrize("predicted", [False, True])
def test_the_weight_of_an_objective_does_not_move_its_threshold(
    make_lab, table, objective, predicted
):
    limits = ["alpha <= 1.8", "zest >= 103"]
    lab = make_lab(table, objective, limits)
    lab.attach(range(30))
    feasible = np.flatnonzero(table[:30].eval(" and ".join(limits))).tolist()
    assert lab.front(predicted) == lab.true_front(feasible)


def test_an_infinite_tracking_value_is_named_with_its_trial(lab):
    lab.metrics.append("mass")
    lab.attach(range(4))
    lab.client.attach_data(2, {"mass": np.inf})
    assert lab.ask()
    with pytest.raises(ValueError, match="'mass' in trial 2"):
        predictions(lab, [0], "zest")
