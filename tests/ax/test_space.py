import logging
from itertools import product

import numpy as np
import pytest
from ax.analysis.plotly.sensitivity import SensitivityAnalysisPlot
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig as Choice
from ax.api.configs import DerivedParameterConfig
from ax.api.configs import RangeParameterConfig as Range
from ax.core.analysis_card import ErrorAnalysisCard
from ax.core.parameter import ParameterType, RangeParameter
from ax.core.parameter_constraint import ParameterConstraint
from ax.core.search_space import SearchSpace
from ax.exceptions.core import SearchSpaceExhausted
from botorch.models import SingleTaskGP

from botorch_pareto_shell.ax import load_client, space_strategy, sqlite_storage
from botorch_pareto_shell.ax.spaces.parameters import ParameterSpace

SQUARE = [Range(name, (0.0, 1.0), "float") for name in "uv"]
MIXED = [
    *SQUARE,
    Range("dose", (1e-6, 1.0), "float", scaling="log"),
    Range("layers", (1, 12), "int"),
    Range("cycles", (1, 10**6), "int", scaling="log"),
    Choice("solvent", ["water", "acetone", "toluene"], "str", is_ordered=False),
    Choice("heat", ["low", "medium", "high"], "str", is_ordered=True),
    Choice("minutes", [10, 15, 30], "int", is_ordered=True),
    Choice("stirred", [False, True], "bool", is_ordered=False),
    Choice("vessel", ["glass"], "str"),
    DerivedParameterConfig("rest", "1 - u", "float"),
]


def trade_off(p):
    """The front is where v is 0."""
    return {"zest": 100 + 10 * p["u"], "alpha": 1 + p["u"] ** 2 + p["v"]}


def start(parameters=SQUARE, objective="zest, -alpha", limits=None, sums=None, **options):
    client = Client(storage_config=options.pop("storage", None))
    client.configure_experiment(parameters, name="space")
    client._experiment.search_space.set_parameter_constraints(
        [ParameterConstraint(**{"equality" if "==" in s else "inequality": s}) for s in sums or ()]
    )
    client.configure_optimization(objective, limits)
    client.set_generation_strategy(space_strategy(**options))
    return client


def run(client, *batches, measure=trade_off, **options):
    points = []
    for n in batches:
        for trial, point in client.get_next_trials(n, **options).items():
            client.complete_trial(trial, measure(point))
            points.append(point)
    return points


def test_it_spreads_along_the_front_between_the_thresholds():
    points = run(start(limits=["zest >= 103", "alpha <= 1.64"]), 6, 2, 4)[-6:]
    u, v = np.array([[p["u"], p["v"]] for p in points]).T
    assert v.max() < 0.05
    assert 0.3 < u.min() < 0.45
    assert 0.65 < u.max() < 0.82


def test_one_objective_stops_at_an_outcome_constraint():
    client = start(objective="zest", limits=["alpha <= 1.25"])
    run(client, 6, 1, 1, 1, 1, 1)
    assert client.get_best_parameterization(False)[0]["u"] == pytest.approx(0.5, abs=0.03)


def test_it_finds_the_best_of_a_log_scale_and_of_a_category():
    def measure(p):
        return {"zest": 3 * (p["solvent"] == "acetone") - (np.log10(p["dose"]) + 4) ** 2}

    client = start([MIXED[2], MIXED[5]], "zest")
    first = run(client, 6, *[1] * 7, measure=measure)[:6]
    assert sum(p["dose"] < 1e-2 for p in first) >= 3
    assert len({p["solvent"] for p in first}) == 3
    best = client.get_best_parameterization(False)[0]
    assert best["solvent"] == "acetone"
    assert 3e-5 < best["dose"] < 3e-4


@pytest.mark.parametrize("sums", [["u + v <= 0.7", "2*layers >= minutes"], ["u + 2*v == 1"]])
def test_every_point_of_a_mixed_space_is_one_of_axs(sums):
    client = start(MIXED, sums=sums)
    fixed = {"dose": 3e-4, "solvent": "toluene", "layers": 8}
    points = run(client, 2, fixed_parameters=fixed) + run(client, 6, 3)
    points += run(client, 2, fixed_parameters=fixed)
    for point in points:
        client._experiment.search_space.validate_membership(point)
    assert all(fixed.items() <= point.items() for point in points[:2] + points[-2:])
    assert len({str(point) for point in points}) == 13
    assert min(point["cycles"] for point in points[:8]) < 1000


def test_coordinates_and_features_are_on_each_parameters_scale():
    share = RangeParameter("share", ParameterType.FLOAT, 0.01, 0.99, logit_scale=True, digits=2)
    known = start(MIXED)._experiment.search_space.parameters
    space = ParameterSpace(SearchSpace([*known.values(), share]))
    point = {"u": 0.25, "v": 1.0, "dose": 1e-3, "layers": 12, "cycles": 100, "solvent": "acetone"}
    point |= {"heat": "medium", "minutes": 15, "stirred": True, "share": 0.5}
    (z,) = space.coordinates([point])
    expected = [0.25, 1, 0.5, 1, 1 / 3, 0, 1, 0, 0.5, 0.25, 1, 0.5]
    assert space.features(z).tolist() == pytest.approx(expected)
    assert [b.stop - b.start for b in space.pool.layout] == [1] * 5 + [3] + [1] * 4
    assert space.parameters(z, {}) == pytest.approx(point | {"vessel": "glass", "rest": 0.75})


@pytest.mark.parametrize("measured", [0, 6])
def test_a_small_space_is_used_up_with_no_point_twice(measured, warns):
    client = start([Range("u", (0, 3), "int"), Range("v", (0, 2), "int")], sums=["u + v <= 4"])
    points = run(client, *[1] * measured)
    for trial, point in client.get_next_trials(2).items():
        client.mark_trial_failed(trial)
        points.append(point)
    with warns("are left"):
        points += client.get_next_trials(20).values()
    assert sorted((p["u"], p["v"]) for p in points) == list(product(range(4), range(3)))[:-1]
    with pytest.raises(SearchSpaceExhausted):
        client.get_next_trials(1)


@pytest.mark.parametrize("fails", [False, True])
def test_the_next_point_keeps_away_from_a_running_or_failed_one(fails):
    client = start()
    run(client, 8)
    ((trial, first),) = client.get_next_trials(1).items()
    if fails:
        client.mark_trial_failed(trial)
    (second,) = client.get_next_trials(1).values()
    assert abs(first["u"] - second["u"]) > 0.1


def test_reported_noise_sets_the_error_of_a_prediction():
    errors = []
    for sem in (0.0, 2.0):
        client = start()
        noisy = lambda p, sem=sem: {k: (y, sem) for k, y in trade_off(p).items()}  # noqa: E731
        (point, *_) = run(client, 8, 1, measure=noisy)
        errors.append(client.predict([point])[0]["zest"][1])
    assert errors[0] < 0.05 < 0.5 < errors[1] < 2


def test_predictions_and_fronts_are_in_the_users_units():
    client = start()
    points = run(client, 10, 4)
    (predicted,) = client.predict([{"u": 0.4, "v": 0.6}])
    assert [predicted[y][0] for y in ("zest", "alpha")] == pytest.approx([104, 1.76], abs=0.05)
    Y = np.array([list(trade_off(p).values()) for p in points]) * [1, -1]
    front = {i for i, y in enumerate(Y) if (y <= Y).all(1).sum() == 1}
    for use_model in (False, True):
        assert {trial for *_, trial, _ in client.get_pareto_frontier(use_model)} == front


@pytest.mark.parametrize(
    ("objective", "limits", "n"),
    [("zest, -alpha", None, 2), ("zest, -alpha", None, 12), ("zest", ["alpha <= 2"], 12)],
)
def test_axs_own_overview_works_with_its_sensitivities(objective, limits, n, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ax.analysis.analysis"), "handlers", [caplog.handler])
    client = start([*SQUARE, MIXED[5], MIXED[9]], objective, limits)
    run(client, n)
    cards = client.compute_analyses(display=False)[0].flatten()
    assert not [(c.name, c.subtitle) for c in cards if isinstance(c, ErrorAnalysisCard)]
    assert "Failed to compute" not in caplog.text
    if n > 2:
        shares = next(c.df for c in cards if "Sensitivity" in c.name and "zest" in c.title)
        assert shares.set_index("parameter_name").sensitivity["u"] > 0.8
        assert "SlicePlot" in {card.name for card in cards}


# Ax's SQL store forgets how it sorted the values of a choice.
@pytest.mark.filterwarnings("ignore:`sort_values` is not specified")
@pytest.mark.parametrize("store", ["json", "db"])
def test_a_loaded_client_goes_on_as_the_saved_one_with_every_digit(store, tmp_path):
    def measure(p):
        return {name: value * 1e-12 for name, value in trade_off(p).items()}

    path = tmp_path / f"run.{store}"
    storage = sqlite_storage(path) if store == "db" else None
    saved, kept = start(MIXED, seed=3, storage=storage), start(MIXED, seed=3)
    assert run(saved, 6, 1, measure=measure) == run(kept, 6, 1, measure=measure)
    if store == "json":
        saved.save_to_json_file(path)
    loaded = load_client("space" if storage else path, storage_config=storage)
    assert loaded.summarize().alpha.tolist() == kept.summarize().alpha.tolist()
    assert loaded.get_next_trials(2) == kept.get_next_trials(2)


def test_the_seed_matters():
    assert run(start(seed=1), 2) != run(start(seed=2), 2)


def test_what_it_cannot_do_is_named(lab, tmp_path):
    start().save_to_json_file(tmp_path / "space.json")
    lab.client.save_to_json_file(tmp_path / "pool.json")
    tree = Choice("kind", ["a", "b"], "str", False, {"a": ["u"], "b": ["v"]})
    for call, message in [
        (lambda: space_strategy(model="gq"), "no model 'gq'"),
        (lambda: space_strategy(seed=-1), "seed"),
        (lambda: run(start(), 1, fixed_parameters={"w": 0.5}), "no parameter 'w'"),
        (lambda: run(start(), 1, fixed_parameters={"u": 1.5}), "Cannot fix 'u' at 1.5"),
        (lambda: run(start([tree, *SQUARE]), 1), "hierarchical"),
        (lambda: run(start(objective="zest + alpha"), 1), "scalarized"),
        (lambda: load_client(tmp_path / "space.json", lab.pool), "takes no pool"),
        (lambda: load_client(tmp_path / "pool.json"), "Give its pool"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def plain_gp(X, Y):
    return SingleTaskGP(X, Y)


@pytest.mark.parametrize("model", ["forest", "correlated", plain_gp])
def test_other_models_choose_and_show_their_sensitivities(model):
    client = start(model=model)
    assert np.mean([p["v"] for p in run(client, 40, 3)[-3:]]) < 0.15
    (card,) = client.compute_analyses([SensitivityAnalysisPlot("zest", "first")], display=False)
    if model == "forest":
        assert "has no gradient" in card.blob
    else:
        assert card.df.set_index("parameter_name").sensitivity["u"] > 0.8


def test_it_follows_a_search_space_that_changes():
    client = start()
    run(client, 6)
    added = RangeParameter("w", ParameterType.FLOAT, 0.0, 4.0, backfill_value=1.0)
    client._experiment.search_space.add_parameters([added])
    client._experiment.search_space.disable_parameters({"v": 0.25})
    assert [p["v"] for p in run(client, 2)] == [0.25, 0.25]
    assert client._generation_strategy.evidence.X[:6, 2].tolist() == [0.25] * 6
