"""The tables of methods and of models: a line in one is all that a new choice needs."""

import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from botorch.acquisition import AcquisitionFunction
from botorch.models.deterministic import GenericDeterministicModel

from botorch_pareto_shell import Campaign, acquisition, simulate
from botorch_pareto_shell.assessment import hidden_front
from botorch_pareto_shell.methods import METHODS, Method, frontier
from botorch_pareto_shell.models import MODELS, Surrogate, fit_forest
from botorch_pareto_shell.support.choices import Aim

x = np.random.default_rng(0).random(40)
TRUTH = pd.DataFrame({"x": x, "y": 3 * x})
TABLE = TRUTH.assign(y=TRUTH.y.head(8))
BOTH = {"objectives": {"y": "max"}, "features": ["x"]}


class Lowest(AcquisitionFunction):
    def __init__(self, model, Y_baseline, **options):
        super().__init__(model)

    def forward(self, X):
        return -self.model.posterior(X).mean.flatten()


class Recalling(Surrogate):
    """Reads a field of the evidence that no fitting function takes."""

    def learn(self, evidence, task):
        return self.fit(lambda X: X * 0 + evidence.rows.sum())


def test_a_criterion_is_one_class_and_one_line(monkeypatch):
    monkeypatch.setattr(acquisition, "Lowest", Lowest, raising=False)
    monkeypatch.setitem(METHODS, "lowest", Method(frontier("Lowest")))
    assert Campaign(TABLE, method="lowest", **BOTH).suggest().index[0] == 8 + x[8:].argmin()
    runs = simulate(TRUTH, methods="lowest", n_steps=2, repeats=1, error_every=None, **BOTH)
    assert (x[runs.row] < np.quantile(x, 0.2)).all()


def test_a_model_is_one_class_and_one_line(monkeypatch):
    monkeypatch.setitem(MODELS, "recall", Recalling(GenericDeterministicModel, serves=[Aim.FRONT]))
    campaign = Campaign(TABLE, model="recall", **BOTH)
    assert campaign.planner.fit(campaign.evidence)(campaign.pool.X[:1]) == sum(range(8))
    with pytest.raises(ValueError, match="'recall' is not for hits"):
        Campaign(TABLE, hit="y > 1", model="recall")


def test_a_function_on_tensors_is_a_model_with_no_class(monkeypatch):
    monkeypatch.setitem(MODELS, "trees", Surrogate(fit_forest))
    ours, known = (Campaign(TABLE, model=name, **BOTH).suggest(2) for name in ("trees", "forest"))
    assert ours.equals(known)


ADDED = """
import sys
from botorch_pareto_shell.support.choices import Aim
from botorch_pareto_shell.methods import METHODS, Method, frontier
from botorch_pareto_shell.models import MODELS, Surrogate

METHODS["lowest"] = Method(frontier("Lowest"), help="the least mean")
MODELS["recall"] = Surrogate(print, help="from memory", serves=[Aim.FRONT])

from botorch_pareto_shell.cli import app

app(["suggest", "--help"], standalone_mode=False)
assert "torch" not in sys.modules
"""


def test_the_help_follows_the_tables_without_loading_pytorch():
    result = subprocess.run([sys.executable, "-c", ADDED], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    text = " ".join(result.stdout.split())
    assert "lowest (the least mean)" in text
    assert "recall (from memory)" in text
    assert re.search(r"Not for hits: [\w, ]*recall\.", text)


@pytest.mark.parametrize("method", [*METHODS, "hpi>pnd"])
def test_a_planner_can_be_sent_to_another_process(method):
    campaign = Campaign(TABLE, method=method, budget=20, **BOTH)
    copied = pickle.loads(pickle.dumps(campaign.planner))
    ours, theirs = (p.suggest(campaign.evidence, 1)[0] for p in (campaign.planner, copied))
    assert ours.equal(theirs)


def test_only_a_function_is_given_the_molecules_as_one_tensor():
    pytest.importorskip("rdkit")
    chains = [f"{'C' * n}{end}" for n in range(1, 8) for end in ("O", "N", "Cl")]
    table = pd.DataFrame({"smiles": chains}).assign(y=pd.Series(x[:6]))
    for method in METHODS:
        campaign = Campaign(table, {"y": "max"}, method=method)
        campaign.suggest(2)
        assert 0 <= hidden_front(campaign.planner, campaign.evidence).value <= 15
        assert "X" not in vars(campaign.pool)

    def lowest(s):
        assert s.X.mean(0).shape == s.X_baseline.shape[1:]
        return Lowest(s.model, s.Y_baseline)

    assert len(Campaign(table, {"y": "max"}, method=lowest).suggest()) == 1
