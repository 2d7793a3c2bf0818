import pytest
import torch
from botorch.acquisition import (
    LogExpectedImprovement,
    UpperConfidenceBound,
    qLogExpectedImprovement,
    qLogNoisyExpectedImprovement,
)
from botorch.acquisition.multi_objective import (
    ExpectedHypervolumeImprovement,
    qLogExpectedHypervolumeImprovement,
)
from botorch.acquisition.multi_objective.parego import qLogNParEGO
from botorch.sampling import SobolQMCNormalSampler

from botorch_pareto_shell import simulate, stock
from botorch_pareto_shell.datasets import synthetic

TABLE = synthetic("circular", 80)
BOTH = {"y1": "max", "y2": "max"}
SMALL = {"n_steps": 5, "repeats": 1, "error_every": None, "model": "gp"}


@pytest.fixture(autouse=True)
def _no_compiler(monkeypatch):
    # BoTorch would spend 20 seconds building a faster kernel for the same numbers.
    monkeypatch.setattr("botorch.acquisition.multi_objective.logei._load_attempted", True)


def picks(table, objectives, method, **options):
    return simulate(table, objectives, methods=method, **SMALL | options)["row"].tolist()


def test_botorchs_own_ehvi_picks_what_ours_does():
    turned, objectives = TABLE.assign(y2=-TABLE["y2"]), {"y1": "max", "y2": "min"}
    assert picks(turned, objectives, ExpectedHypervolumeImprovement) == picks(TABLE, BOTH, "ehvi")


@pytest.mark.parametrize("model", ["gp", "forest"])
@pytest.mark.parametrize("method", ["qlognehvi", "qlognparego", qLogExpectedHypervolumeImprovement])
def test_multi_objective_classes_seek_the_feasible_front_in_batches(method, model):
    table = synthetic("linear", 200).assign(y2=lambda rows: -1e-9 * rows["y2"])
    options = SMALL | {"constraints": "y1 <= 0.5", "batch_size": 2, "n_steps": 6, "model": model}
    runs = simulate(table, {"y1": "max", "y2": "min"}, methods=[method, "random"], **options)
    theirs, random = runs.groupby("method", sort=False)["mean_stratum"].last()
    assert theirs < random


@pytest.mark.parametrize(
    "method",
    [
        LogExpectedImprovement,
        qLogExpectedImprovement,
        qLogNoisyExpectedImprovement,
        stock(UpperConfidenceBound, beta=1.0),
    ],
)
def test_single_objective_classes_minimise_when_asked_to(method):
    table = synthetic("linear", 80).drop(columns="y1")
    assert table["y2"].idxmin() in picks(table, {"y2": "min"}, method)


def test_a_given_reference_point_is_in_the_outcomes_own_units():
    scaled = TABLE.assign(y1=1000 * TABLE["y1"])
    method = stock(ExpectedHypervolumeImprovement, ref_point=[600.0, 0.0])
    assert (scaled["y1"][picks(scaled, BOTH, method)] > 600).all()


def test_a_class_is_labelled_by_its_name():
    sampler = SobolQMCNormalSampler(torch.Size([8]), seed=0)
    methods = [ExpectedHypervolumeImprovement, stock(qLogNParEGO, sampler=sampler)]
    runs = simulate(TABLE, BOTH, methods=methods, **SMALL | {"n_steps": 1})
    assert runs["method"].tolist() == ["ExpectedHypervolumeImprovement", "qLogNParEGO"]


@pytest.mark.parametrize(
    ("method", "objectives", "options", "message"),
    [
        (LogExpectedImprovement, BOTH, {}, "one objective, got 2"),
        (UpperConfidenceBound, {"y1": "max"}, {}, "needs beta"),
        (LogExpectedImprovement, {"y1": 0.5}, {}, "target"),
        (ExpectedHypervolumeImprovement, BOTH, {"constraints": "y1 < 0.5"}, "no constraints"),
        (qLogExpectedImprovement, None, {"hit": "y1 > 0.5"}, "for objectives"),
    ],
)
def test_a_class_that_would_pursue_another_goal_is_refused(method, objectives, options, message):
    with pytest.raises(ValueError, match=message):
        picks(TABLE, objectives, method, **options)
