"""Ax reads a table's columns as ``Campaign`` does, and with its own log scales."""

import numpy as np
import pandas as pd
import pytest
from ax.api.client import Client
from ax.api.configs import RangeParameterConfig

from botorch_pareto_shell import Campaign, CandidatePool
from botorch_pareto_shell.ax import load_client, pool_parameters, pool_strategy


def client_of(parameters, pool):
    client = Client()
    client.configure_experiment(parameters)
    client.configure_optimization("y")
    client.set_generation_strategy(pool_strategy(pool))
    return client


@pytest.mark.parametrize(
    ("scaling", "kinds", "scale"),
    [("log", None, np.log), ("linear", None, np.asarray), ("log", {"dose": "linear"}, np.asarray)],
)
def test_a_log_parameter_is_modelled_by_its_logarithm_unless_overruled(scaling, kinds, scale):
    doses = np.linspace(1, 20, 20)  # Even steps, which by themselves call for no logarithm.
    pool = CandidatePool(pd.DataFrame({"dose": doses}), kinds=kinds)
    client = client_of([RangeParameterConfig("dose", (1, 20), "float", scaling=scaling)], pool)
    tried = np.array([2.5, 1.0, 7.0, 20.0])  # The first is not in the table.
    for dose in tried.tolist():
        client.complete_trial(client.attach_trial({"dose": dose}), {"y": dose})
    strategy, (low, high) = client._generation_strategy, scale([1.0, 20.0])
    for X, values in ((strategy.evidence.X, tried), (strategy.planner.pool.X, doses)):
        assert X[:, 0].numpy() == pytest.approx((scale(values) - low) / (high - low))
    assert pool.X[:, 0].numpy() == pytest.approx((doses - 1) / 19)


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("formula", [f"{a}{n}O3" for a in ("Fe", "Al", "Ti", "Cr", "Mn") for n in range(1, 5)]),
        ("sequence", [f"MKTAY{a}AKQRQ{b}SFVK" for a in "ILVDE" for b in "GWKS"]),
    ],
)
def test_formulas_and_sequences_give_a_campaigns_rows_also_after_a_reload(kind, cells, tmp_path):
    table, y = pd.DataFrame({"thing": cells, "y": np.nan}), np.arange(20.0) % 7
    pool = CandidatePool(table, ["thing"])
    assert pool.kinds == {"thing": kind}
    client = client_of(pool_parameters(pool), pool)
    for row in range(0, 20, 3):
        client.complete_trial(client.attach_trial({"row": row}), {"y": y[row]})
        table.loc[row, "y"] = y[row]
    client.save_to_json_file(tmp_path / "run.json")
    asked = load_client(tmp_path / "run.json", pool).get_next_trials(2).values()
    assert [p["row"] for p in asked] == Campaign(table, {"y": "max"}).suggest(2).index.tolist()
