"""Experiments that release 0.1.0 saved still open and go on. See ``version_1/make.py``."""

import gzip
from pathlib import Path

import pandas as pd
import pytest
from ax.api.client import Client

from botorch_pareto_shell import CandidatePool
from botorch_pareto_shell.ax import load_client, sqlite_storage

SAVED = Path(__file__).with_name("version_1")
OUTCOMES = ["gain", "leak"]
EDITS = {
    "smiles": {"smiles": "CCCCCCBr"},
    "logarithmic": {"dose": 3e-5, "minutes": 300},
    "gaps": {"solvent": "toluene", "temperature": 55.0},
}


class Saved:
    """A copy of one saved experiment, and its table."""

    def __init__(self, name, store, folder):
        self.name, self.path = name, folder / f"{name}.{store}"
        self.path.write_bytes(gzip.decompress((SAVED / f"{self.path.name}.gz").read_bytes()))
        self.table = pd.read_csv(SAVED / f"{name}.csv")

    def open(self, table):
        pool = CandidatePool(table, list(table.columns.drop(OUTCOMES)))
        if self.path.suffix == ".json":
            return load_client(self.path, pool)
        return load_client(self.name, pool, storage_config=sqlite_storage(self.path))


@pytest.fixture(params=["json", "db"])
def store(request):
    return request.param


@pytest.fixture(params=list(EDITS))
def saved(request, store, tmp_path):
    if request.param == "smiles":
        pytest.importorskip("rdkit")
    return Saved(request.param, store, tmp_path)


def test_it_opens_whole(saved):
    client = saved.open(saved.table)
    trials, planner = client.summarize(), client._generation_strategy.planner
    assert trials.trial_status.tolist() == [*["COMPLETED"] * 7, "FAILED", "RUNNING"]
    assert trials.row[:6].tolist() == list(range(6))
    measured = saved.table[OUTCOMES].to_numpy()[trials.row[:7]]
    assert trials[OUTCOMES][:7].to_numpy() == pytest.approx(measured, rel=1e-12, abs=0)
    assert (planner.seed, planner.goal.budget) == (4, 20)
    assert planner.goal.objectives == {"gain": "max", "leak": "min"}
    assert client._generation_strategy.evidence.pending_rows.tolist() == [trials.row[8]]


def test_it_refuses_a_changed_table(saved):
    changed = [saved.table[::-1], saved.table[:-1]]
    for column, value in EDITS[saved.name].items():
        changed.append(saved.table.copy())
        changed[-1].loc[20, column] = value
    for table in changed:
        with pytest.raises(ValueError, match="different table"):
            saved.open(table)


def test_it_goes_on_and_opens_again(saved):
    client = saved.open(saved.table)
    results = saved.table[OUTCOMES].to_dict("records")
    client.complete_trial(8, results[client.summarize().row[8]])
    for trial, parameters in client.get_next_trials(2).items():
        client.complete_trial(trial, results[parameters["row"]])
    if saved.path.suffix == ".json":
        client.save_to_json_file(saved.path)
    trials = saved.open(saved.table).summarize()
    assert trials.row.nunique() == 11
    done = trials[trials.trial_status == "COMPLETED"]
    assert len(done) == 10
    assert done.leak.tolist() == pytest.approx(saved.table.leak[done.row].tolist(), 1e-12, 0)


def test_it_is_saved_again_with_the_digest_of_the_cells(tmp_path):
    saved = Saved("logarithmic", "json", tmp_path)
    # Without the table Ax has no other digest to write than the one that it read.
    Client.load_from_json_file(str(saved.path)).save_to_json_file(saved.path)
    assert '"version": 1' in saved.path.read_text()
    client = saved.open(saved.table)
    client.save_to_json_file(saved.path)
    text = saved.path.read_text()
    assert '"version": 2' in text
    assert client._generation_strategy.planner.pool.fingerprint in text
