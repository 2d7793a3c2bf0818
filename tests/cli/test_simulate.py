import io
from importlib import import_module

import pandas as pd
import pytest
from typer.testing import CliRunner

from botorch_pareto_shell import simulate, summarize
from botorch_pareto_shell.cli import app
from botorch_pareto_shell.datasets import islands, synthetic

TABLE = synthetic("circular", 60).round(4)
SMALL = "--max y1 --min y2 --n-steps 4 --repeats 2"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("known.csv", index=False)


def run(arguments):
    return CliRunner().invoke(app, ["simulate", "known.csv", "--jobs", "1", *arguments.split()])


def test_it_prints_the_summary_and_writes_the_runs_of_the_library(tmp_path):
    result = run(f"{SMALL} --method pnd,hpi --method random -o runs.csv --plot curves.html")
    methods, objectives = ["pnd", "hpi", "random"], {"y1": "max", "y2": "min"}
    runs = simulate(TABLE, objectives, methods=methods, n_steps=4, repeats=2)
    # The command numbers rows as a spreadsheet does.
    pd.testing.assert_frame_equal(pd.read_csv("runs.csv"), runs.assign(row=runs["row"] + 2))
    printed = pd.read_csv(io.StringIO(result.stdout), index_col=0)
    pd.testing.assert_frame_equal(printed, summarize(runs))
    assert "Front rows found" in (tmp_path / "curves.html").read_text()


@pytest.mark.parametrize("rows", ["--initial 2,5 --initial 9", "--id name --initial s0,s3,s7"])
def test_own_rows_kinds_and_a_target_are_those_of_the_library(rows):
    table = TABLE.assign(name=[f"s{i}" for i in range(60)], x1=TABLE["x1"].abs().mask(TABLE.x2 > 0))
    table.to_csv("known.csv", index=False)
    more = "--keep-initial --reach 10% --kind x1=log --zero-if-blank x1 --method pnd -o runs.csv"
    result = run(f"{SMALL} {rows} {more}")
    options = {"kinds": {"x1": "log"}, "zero_if_blank": ["x1"], "initial": [0, 3, 7]}
    options |= {"methods": "pnd", "n_steps": 4, "repeats": 2, "keep_initial": True}
    runs = simulate(table, {"y1": "max", "y2": "min"}, **options)
    pd.testing.assert_frame_equal(pd.read_csv("runs.csv"), runs.assign(row=runs["row"] + 2))
    printed = pd.read_csv(io.StringIO(result.stdout), index_col=0)
    pd.testing.assert_frame_equal(printed, summarize(runs, target=0.1))


def test_a_known_outcome_is_not_hidden_and_its_limit_narrows_the_rows():
    limit = TABLE["y2"].nsmallest(20).max()
    more = f"--known y2 --constraint y2<={limit} --noise y1=0.01 --bounds y1=-99,99 -o runs.csv"
    assert run(f"{SMALL} {more} --method random --keep-initial").exit_code == 0
    runs = pd.read_csv("runs.csv")
    assert TABLE["y2"][runs["row"] - 2].max() <= limit
    assert runs.query("step > 0")["global_error"].notna().all()


def test_a_terminal_gets_means_with_their_errors(monkeypatch):
    command = import_module("botorch_pareto_shell.cli.simulate")
    monkeypatch.setattr(command, "is_terminal", lambda: True)
    (line,) = [line for line in run(SMALL).stdout.splitlines() if "mean_stratum" in line]
    assert line.count("±") == 2


def test_a_search_takes_yes_and_no_and_spends_its_budget():
    table = islands(400)
    table.assign(hit=table["hit"].map({0: "no", 1: "yes"})).to_csv("known.csv", index=False)
    result = run("--hit hit --budget 20 --repeats 2 -o runs.csv")
    assert "n_hits_se" in result.stdout
    assert pd.read_csv("runs.csv")["step"].max() == 10


def test_it_reads_what_the_other_commands_read():
    plain = run(SMALL).stdout
    TABLE.assign(leak=TABLE["y1"]).to_csv("known.csv", index=False, sep=";")
    assert run(f"{SMALL} --ignore leak").stdout == plain != ""


def test_it_runs_on_a_dask_scheduler_that_is_named():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        result = run(f"{SMALL} --jobs -1 --scheduler {cluster.scheduler_address}")
        assert cluster.workers[0].state.executed_count >= 4
    assert result.stdout == run(SMALL).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "at least one objective"),
        (f"{SMALL} -o known.csv", "replace the table"),
        (f"{SMALL} -o nowhere/runs.csv", "no folder"),
        (f"{SMALL} --method pdn", "'pnd'"),
        (f"{SMALL} --reach 0.5", "50%"),
        (f"{SMALL} --initial 2,999", "no initial row '999'"),
    ],
)
def test_mistakes_are_refused_before_any_repeat_runs(arguments, message):
    result = run(arguments)
    assert result.exit_code != 0
    assert message in result.stderr
