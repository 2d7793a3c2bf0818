import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from ax.api.client import Client
from ax.api.configs import StorageConfig
from ax.api.protocols.metric import IMetric
from ax.storage.sqa_store import db
from botorch.models import SingleTaskGP
from pandas.testing import assert_frame_equal

from botorch_pareto_shell import CandidatePool
from botorch_pareto_shell.ax import load_client, sqlite_storage
from tests.ax.robot import Robot

EXAMPLE = Path(__file__).with_name("saved_v1.json")
GO_ON = """
import pandas as pd
from botorch_pareto_shell import CandidatePool
from botorch_pareto_shell.ax import load_client
from botorch_pareto_shell.ax import sqlite_storage

pool = CandidatePool(pd.read_csv("table.csv"), ["u", "v"])
stored = load_client("lab", pool, storage_config=sqlite_storage("lab.db"))
for client in (load_client("run.json", pool), stored):
    print(sorted(p["row"] for p, *_ in client.get_pareto_frontier(False)))
    print([p["row"] for p in client.get_next_trials(3).values()])
"""


def unfitted_gp(X, Y):
    return SingleTaskGP(X, Y)


def next_rows(client, n=2):
    return [p["row"] for p in client.get_next_trials(n).values()]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.json"


def test_a_new_process_goes_on_from_json_and_from_sqlite_as_this_one_would(
    make_lab, table, tmp_path, path
):
    lab = make_lab(table, storage=sqlite_storage(tmp_path / "lab.db"), method="hpi", seed=7)
    twin = make_lab(table, method="hpi", seed=7)
    for each in (lab, twin):
        rows = each.run(5, 1)
        (failed, _), taken = zip(*each.ask(2).items(), strict=True)
        each.client.mark_trial_failed(failed)
    lab.client.save_to_json_file(path)
    table.to_csv(tmp_path / "table.csv")
    done = subprocess.run(
        [sys.executable, "-c", GO_ON], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    expected = [sorted(twin.true_front(rows)), next_rows(twin.client, 3)]
    assert list(map(json.loads, done.stdout.splitlines())) == expected * 2
    # The other process has written its trials to the database.
    again = load_client("lab", lab.pool, storage_config=sqlite_storage(tmp_path / "lab.db"))
    assert not set(next_rows(again)) & {*rows, *taken, *expected[1]}
    assert len(again.summarize()) == 13


def test_the_seed_survives_a_reload_during_the_random_start(make_lab, table, path):
    lab = make_lab(table, seed=11)
    lab.client.save_to_json_file(path)
    rows = next_rows(load_client(path, lab.pool), 4)
    assert rows == lab.run(4) != make_lab(table, seed=0).run(4)


def test_a_loaded_client_predicts_at_once_and_can_be_saved_again(lab, path):
    lab.run(6)
    lab.client.save_to_json_file(path)
    load_client(path, lab.pool).save_to_json_file(path)
    loaded, point = load_client(path, lab.pool), [{"row": 0}]
    assert loaded.predict(point)[0]["zest"] == pytest.approx(lab.client.predict(point)[0]["zest"])
    assert {p["row"] for p, *_ in loaded.get_pareto_frontier()} == lab.front(predicted=True)


def test_tiny_values_keep_their_digits_in_both_stores(make_lab, table, tmp_path, path):
    storage = sqlite_storage(tmp_path / "lab.db")
    lab = make_lab(table.assign(alpha=table.alpha * 1e-13), storage=storage)
    lab.run(4)
    lab.client.save_to_json_file(path)
    for loaded in (
        load_client(path, lab.pool),
        load_client("lab", lab.pool, storage_config=storage),
    ):
        assert loaded._generation_strategy.evidence.Y.allclose(lab.strategy.evidence.Y, 1e-12, 0)


def test_attached_values_keep_their_digits_through_axs_own_loader_too(lab, path):
    lab.client.complete_trial(lab.client.attach_trial({"row": 0}), {"zest": 1.5e-13, "alpha": 1})
    lab.client.save_to_json_file(path)
    Client.load_from_json_file(path).save_to_json_file(path)
    assert load_client(path, lab.pool).summarize().zest[0] == pytest.approx(1.5e-13, 1e-12, 0)


@pytest.mark.parametrize("threads", [1, 2])
def test_clients_of_two_files_keep_to_their_own(make_lab, table, tmp_path, threads):
    files = [tmp_path / "first.db", tmp_path / "second.db"]
    labs = [
        make_lab(table.assign(zest=table.zest + seed), storage=sqlite_storage(file), seed=seed)
        for seed, file in enumerate(files)
    ]
    with ThreadPoolExecutor(threads) as executor:
        for rows in ([0, 1], [2]):
            list(executor.map(lambda lab, rows=rows: lab.attach(rows), labs))
    for lab, n in zip(labs, (2, 1), strict=True):
        lab.run(n)
    for lab, file in zip(labs, files, strict=True):
        with closing(sqlite3.connect(file)) as connection:
            (count,) = connection.execute("SELECT count(*) FROM trial_v2").fetchone()
        loaded = load_client("lab", lab.pool, storage_config=sqlite_storage(file))
        assert count == len(lab.client.summarize())
        assert_frame_equal(loaded.summarize(), lab.client.summarize(), check_like=True)


def test_a_client_on_axs_own_connection_stays_there(make_lab, table, tmp_path, monkeypatch):
    monkeypatch.setattr(db, "SESSION_FACTORY", None)
    stock = StorageConfig(url=f"sqlite:///{tmp_path / 'stock.db'}")
    db.init_engine_and_session_factory(stock.url)
    db.create_all_tables(db.get_engine())
    first = make_lab(table, storage=stock)
    second = make_lab(table, storage=(ours := sqlite_storage(tmp_path / "ours.db")))
    second.attach([5])
    first.attach([1, 2])
    for storage, rows in ((stock, [1, 2]), (ours, [5])):
        loaded = load_client("lab", first.pool, storage_config=storage)
        assert loaded.summarize().row.tolist() == rows


def test_the_clients_seed_is_saved_before_it_is_used(make_lab, table, path):
    lab = make_lab(table, random_seed=11)
    lab.client.save_to_json_file(path)
    assert next_rows(load_client(path, lab.pool), 4) == make_lab(table, seed=11).run(4)


class Reading(IMetric):
    def fetch(self, trial_index, trial_metadata):
        return 0, float(trial_metadata["row"])


def test_run_trials_goes_on_from_sqlite_with_its_runner(make_lab, table, tmp_path, monkeypatch):
    monkeypatch.setattr("ax.orchestration.orchestrator.sleep", lambda _: None)
    storage = sqlite_storage(tmp_path / "lab.db", [Robot, Reading])
    lab = make_lab(table, "zest", storage=storage)
    lab.client.configure_runner(Robot())
    lab.client.configure_metrics([Reading("zest")])
    lab.client.run_trials(3)
    loaded = load_client("lab", lab.pool, storage_config=storage)
    sqlite_storage(tmp_path / "other.db")
    loaded.run_trials(2)
    loaded = load_client("lab", lab.pool, storage_config=storage)
    assert loaded.summarize().zest.nunique() == 5


def test_a_custom_model_loads_and_goes_on(make_lab, table, path):
    lab = make_lab(table, model=unfitted_gp)
    lab.run(6)
    lab.client.save_to_json_file(path)
    loaded = load_client(path, lab.pool)
    assert loaded._generation_strategy.planner.model is unfitted_gp
    assert next_rows(loaded) == lab.run(2)


def test_a_custom_model_says_that_it_does_not_get_the_known_noise(make_lab, table, warns):
    lab = make_lab(table, model=unfitted_gp)
    lab.client.complete_trial(*lab.ask(), {"zest": (1.0, 0.1), "alpha": 1.0})
    with warns("sem"):
        lab.ask()


def test_a_lambda_saves_and_is_asked_for_again(make_lab, table, path):
    lab = make_lab(table, model=lambda X, Y: unfitted_gp(X, Y))
    lab.run(6)
    lab.client.save_to_json_file(path)
    with pytest.raises(ValueError, match=r"load_client\(\.\.\., model="):
        load_client(path, lab.pool)
    assert next_rows(load_client(path, lab.pool, model=unfitted_gp)) == lab.run(2)


def test_a_strategy_that_cannot_generate_still_saves(make_lab, table, path):
    lab = make_lab(table, "zest + alpha")
    lab.attach([1, 2])
    lab.client.save_to_json_file(path)
    assert len(load_client(path, lab.pool).summarize()) == 2


def test_a_different_table_is_refused_but_newly_filled_outcomes_are_not(lab, path):
    lab.client.save_to_json_file(path)
    table = lab.table
    for other in (table[::-1], table[:-1], table.assign(u=table.u.shift(fill_value=0))):
        with pytest.raises(ValueError, match="different table"):
            load_client(path, CandidatePool(other, ["u", "v"]))
    assert next_rows(load_client(path, CandidatePool(table.assign(zest=0), ["u", "v"])))


def test_axs_own_loader_gives_the_measured_front_and_points_to_ours(lab, path):
    rows = lab.run(5)
    lab.client.save_to_json_file(path)
    client = Client.load_from_json_file(path)
    assert {p["row"] for p, *_ in client.get_pareto_frontier(False)} == lab.true_front(rows)
    for call in (client.get_pareto_frontier, lambda: client.get_next_trials(1)):
        with pytest.raises(ValueError, match="load_client"):
            call()


def test_a_snapshot_does_not_grow_with_the_pool(make_lab, make_table, path):
    sizes = []
    for n in (100, 100_000):
        lab = make_lab(make_table(n))
        lab.run(4, 1)
        lab.client.save_to_json_file(path)
        sizes.append(path.stat().st_size)
    assert sizes[1] < 1.02 * sizes[0]


def test_the_saved_example_of_version_1_still_loads(lab):
    client = load_client(EXAMPLE, lab.pool)
    planner, before = client._generation_strategy.planner, client.summarize()
    assert (planner.seed, planner.model, len(before)) == (4, "gp", 5)
    assert not set(next_rows(client)) & set(before.row)


def test_a_later_version_is_refused_by_number(lab, path):
    path.write_text(EXAMPLE.read_text().replace('"version": 1', '"version": 99'))
    with pytest.raises(ValueError, match="version 99"):
        load_client(path, lab.pool)
