from math import inf

import pytest
import torch
from ax.adapter.registry import Generators, MBM_X_trans
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.generation_strategy.generation_node import GenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.generation_strategy.generator_spec import GeneratorSpec
from botorch.acquisition.input_constructors import get_acqf_input_constructor
from botorch.models import SingleTaskGP
from botorch.utils.datasets import SupervisedDataset

from botorch_pareto_shell.acquisition import (
    LogProbabilityNonDominated,
    ProbabilityNonDominated,
    SumOfCoefficientsOfVariation,
    qProbabilityNonDominated,
)
from botorch_pareto_shell.ax.constructors import CRITERIA

RANGES = [RangeParameterConfig(name, (0.0, 1.0), "float") for name in "uv"]
KIND = ChoiceParameterConfig("kind", ["a", "b", "c"], "str", is_ordered=False)
QUICK = {"optimizer_kwargs": {"num_restarts": 1, "raw_samples": 32, "options": {"maxiter": 3}}}


def client_with(criterion, table, limits=None, mixed=False, raw=True, **options):
    client = Client(random_seed=0)
    client.configure_experiment([*RANGES, KIND] if mixed else RANGES)
    client.configure_optimization("zest, -alpha", limits)
    for i, row in enumerate(table[:10].to_dict("records")):
        point = {"u": row["u"], "v": row["v"]} | ({"kind": "abc"[i % 3]} if mixed else {})
        # "aside" sorts between the objectives, so the model's outputs are not the data's columns.
        result = {name: row[name] for name in ("zest", "alpha", "mass")} | {"aside": 9.0 + i}
        if i == 9:
            del result["alpha"]
        client.complete_trial(client.attach_trial(point), result)
    settings = {"botorch_acqf_class": criterion, "botorch_acqf_options": options}
    settings |= {"transforms": MBM_X_trans} if raw else {}
    use(client, settings)
    return client


def use(client, settings, effort=QUICK):
    spec = GeneratorSpec(Generators.BOTORCH_MODULAR, settings, {"model_gen_options": effort})
    node = GenerationNode("ours", [spec], fallback_specs={})
    client.set_generation_strategy(GenerationStrategy(nodes=[node]))


def built(client):
    return client._generation_strategy.adapter.generator._acquisition.acqf


@pytest.mark.parametrize("criterion", CRITERIA, ids=lambda c: c.__name__)
def test_every_criterion_generates_in_a_mixed_space_and_saves(criterion, table, tmp_path):
    raw = criterion is SumOfCoefficientsOfVariation
    client = client_with(criterion, table, mixed=True, raw=raw)
    first, second = client.get_next_trials(2).values()
    assert first != second
    assert type(built(client)) is criterion
    assert len(built(client).X_pending) >= 1
    client.save_to_json_file(tmp_path / "run.json")
    spec = Client.load_from_json_file(
        tmp_path / "run.json"
    )._generation_strategy._curr.generator_spec
    assert spec.generator_kwargs["botorch_acqf_class"] is criterion


@pytest.mark.parametrize("criterion", [ProbabilityNonDominated, qProbabilityNonDominated])
@pytest.mark.parametrize(
    ("limits", "scores"),
    [
        (None, [1, 1, 0]),
        (["mass <= 3.5"], [1, 0, 0]),
        (["zest >= 105"], [0, 1, 0]),
        (["zest >= 101", "alpha <= 1.5"], [1, 0, 0]),
    ],
    ids=str,
)
def test_signs_constraints_and_given_thresholds_reach_the_criterion(
    criterion, table, limits, scores
):
    client = client_with(criterion, table, limits, margin=0.0)
    client.get_next_trials(1)
    acq = built(client)
    acq.set_X_pending(None)
    X = torch.tensor([[[0.2, 0.0]], [[0.95, 0.0]], [[0.1, 1.0]]], dtype=torch.double)
    assert acq.margin == 0
    assert acq(X).tolist() == pytest.approx(scores, abs=0.15)


@pytest.mark.parametrize("criterion", [ProbabilityNonDominated, qProbabilityNonDominated])
@pytest.mark.parametrize("kind", [float, int])
def test_pnd_has_its_margin_of_improvement_only_in_a_continuous_space(criterion, kind):
    client = Client(random_seed=0)
    client.configure_experiment([RangeParameterConfig("u", (0, 100), kind.__name__)])
    client.configure_optimization("zest, -alpha")
    for u in map(kind, range(0, 101, 20)):
        client.complete_trial(client.attach_trial({"u": u}), {"zest": 1.0 * u, "alpha": 2.0 * u})
    use(client, {"botorch_acqf_class": criterion}, QUICK if kind is float else {})
    client.get_next_trials(1)
    acq = built(client)
    acq.set_X_pending(None)
    # Every point is on the front, and this one clears its neighbours by a tenth of the extent.
    value = acq(torch.tensor([[[50.0]]], dtype=torch.double)).item()
    assert value == pytest.approx(0.08 if kind is float else 1.0, abs=0.03)


def test_a_reference_point_that_ax_inferred_does_not_bind(table):
    client = client_with(LogProbabilityNonDominated, table, raw=False)
    client.get_next_trials(1)
    assert built(client).bounds == {}


def test_scv_refuses_standardized_outcomes(table):
    with pytest.raises(ValueError, match="StandardizeY"):
        client_with(SumOfCoefficientsOfVariation, table, raw=False).get_next_trials(1)


def test_a_constructor_works_without_ax_too():
    X, Y = torch.rand(6, 2).double(), torch.rand(6, 2).double()
    model, data = (
        SingleTaskGP(X, Y, 1e-5 + 0 * Y),
        SupervisedDataset(X, Y, feature_names=["u", "v"], outcome_names=["a", "b"]),
    )
    construct = get_acqf_input_constructor(ProbabilityNonDominated)
    with pytest.raises(ValueError, match="scalarized"):
        construct(model, data, constraints_tuple=(torch.ones(1, 2), torch.ones(1, 1)))
    inputs = construct(model=model, training_data=data)
    Z = torch.rand(5, 1, 2).double()
    expected = ProbabilityNonDominated(model, Y)(Z)
    assert torch.allclose(ProbabilityNonDominated(**inputs)(Z), expected, atol=0.02)


def test_the_weight_of_an_objective_does_not_move_its_threshold(table):
    client = client_with(LogProbabilityNonDominated, table)
    client.configure_optimization("2*zest, -0.5*alpha", ["zest >= 103", "alpha <= 1.8"])
    client.get_next_trials(1)
    assert built(client).bounds == {0: (-torch.inf, 1.8), 1: (103, torch.inf)}


@pytest.mark.parametrize("criterion", [LogProbabilityNonDominated, qProbabilityNonDominated])
@pytest.mark.parametrize("others", [[], ["mass <= 0"]], ids=["feasible", "infeasible"])
@pytest.mark.parametrize(
    ("objective", "limits", "kind"),
    [
        ("zest - alpha", [], "objective"),
        ("zest + aside, -alpha", [], "objective"),
        ("zest, -alpha", ["mass + aside <= 15"], "constraint"),
        ("zest, -alpha", ["aside - 2*mass >= 5"], "constraint"),
    ],
)
def test_a_sum_is_refused_whether_or_not_a_trial_is_feasible(
    criterion, table, others, objective, limits, kind
):
    client = client_with(criterion, table, raw=criterion is qProbabilityNonDominated)
    client.configure_optimization(objective, limits + others)
    with pytest.raises(ValueError, match=f"scalarized {kind}"):
        client.get_next_trials(1)


@pytest.mark.parametrize(
    ("limits", "bounds"),
    [
        (["zest >= 109.9"], {1: (109.9, inf)}),
        (["zest >= 200"], {1: (200, inf)}),
        (["alpha <= 0.5"], {0: (-inf, 0.5)}),
        (["zest >= 200", "alpha <= 2"], {0: (-inf, 2), 1: (200, inf)}),
        (["mass <= 0"], {1: (-inf, 0)}),
        (["zest >= 200", "mass <= 0"], {1: (-inf, 0), 2: (200, inf)}),
    ],
    ids=str,
)
def test_a_threshold_binds_while_no_trial_meets_it(table, limits, bounds):
    client = client_with(LogProbabilityNonDominated, table, limits)
    client.get_next_trials(1)
    assert built(client).bounds == bounds


def test_an_unmet_threshold_and_a_weighted_constraint_are_standardized_with_the_data(table):
    client = client_with(
        LogProbabilityNonDominated, table, ["zest >= 200", "2*mass <= 7"], raw=False
    )
    client.get_next_trials(1)
    scales = client._generation_strategy.adapter.transforms["StandardizeY"]
    zest, mass = (
        (limit - scales.Ymean[name]) / scales.Ystd[name]
        for name, limit in [("zest", 200), ("mass", 3.5)]
    )
    assert built(client).bounds == {1: (-inf, pytest.approx(mass)), 2: (pytest.approx(zest), inf)}


def test_a_reference_point_among_the_options_binds_beside_the_thresholds(table):
    own = torch.tensor([101.0, -2.5], dtype=torch.double)
    client = client_with(LogProbabilityNonDominated, table, ["zest >= 103"], ref_point=own)
    client.get_next_trials(1)
    assert built(client).bounds == {0: (-inf, 2.5), 1: (103, inf)}
