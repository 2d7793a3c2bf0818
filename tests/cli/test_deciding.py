import io

import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.datasets import synthetic
from botorch_pareto_shell.support import limits
from tests.lab import command

GOAL, OBJECTIVES = ["--max", "y1", "--max", "y2"], {"y1": "max", "y2": "max"}


@pytest.fixture
def path(tmp_path):
    table = synthetic("circular", 120).round(4)
    table.loc[30:, ["y1", "y2"]] = None
    table.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def campaign(path):
    return Campaign(pd.read_csv(path), OBJECTIVES)


def piped(*words):
    result = command(*words)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


def test_outlook_and_suggest_give_the_campaigns_outlook(path):
    expected = str(campaign(path).outlook(5))
    assert command("outlook", path, *GOAL, "-n", 5).stdout.strip() == expected
    assert expected in command("suggest", path, *GOAL, "-n", 5).stderr


def test_suggest_says_whether_more_would_pay_once_the_budget_is_spent(path):
    result = command("suggest", path, *GOAL, "-n", 5, "--budget", 30)
    assert result.exit_code == 1
    assert "New in the next 5 picks" in result.stderr


def test_a_batch_under_conditions_gets_no_forecast_made_for_a_free_one(path):
    said = command("suggest", path, *GOAL, "--where", "x1 <= 0.5").stderr
    assert "Still hidden" in said
    assert "New in the next" not in said


def test_explain_gives_the_shares_or_one_columns_effect(path):
    shares = piped("explain", path, *GOAL).set_index("column").sort_index()
    assert shares.to_numpy() == pytest.approx(campaign(path).explain().to_numpy())
    effect = piped("explain", path, *GOAL, "--effect", "X1")
    expected = [each.table.predicted for each in campaign(path).effects(["x1"])]
    assert effect.predicted.to_numpy() == pytest.approx(np.concatenate(expected))


def test_recommend_gives_the_campaigns_rows(path):
    rows, expected = piped("recommend", path, *GOAL), campaign(path).recommend()
    assert rows[["x1", "why"]].to_numpy().tolist() == expected[["x1", "why"]].to_numpy().tolist()


@pytest.mark.parametrize("name", ["front", "recommend"])
def test_the_options_of_suggest_serve_for_listing_too(path, name):
    words = ["--budget", 50, "--ignore", "x2", "--seed", 3]
    assert piped(name, path, *GOAL, *words).equals(piped(name, path, *GOAL))
    assert "no column 'x9'" in command(name, path, *GOAL, "--ignore", "x9").stderr


@pytest.mark.parametrize("name", ["suggest", "recommend", "explain"])
def test_a_command_replaces_what_it_wrote_before_the_last_results(path, name):
    words = [name, path, *GOAL, "-o", path.with_name("out.csv")]
    assert command(*words).exit_code == 0
    table = pd.read_csv(path)
    pd.concat([table, table[:30].assign(y1=table.y1[:30] + 0.01)]).to_csv(path, index=False)
    for _ in range(2):
        assert (result := command(*words)).exit_code == 0, result.stderr


@pytest.mark.parametrize("name", ["suggest", "predict", "front", "recommend"])
def test_a_terminal_gets_one_table_of_120_columns_with_distinct_headings(
    tmp_path, monkeypatch, name
):
    x = np.random.default_rng(0).random((30, 2)).round(3)
    texts = ["酸化物" * 12, "polyethylene-glycol-dimethacrylate-" * 2]
    columns = {"Row": x[:, 0], "why": x[:, 1], "additive": texts * 15}
    outcomes = pd.DataFrame({"score": x.sum(1), "acq_value": x[:, 0] * 1e9, "n": x[:, 1] / 1e9})
    pd.DataFrame(columns).join(outcomes[:12]).to_csv(path := tmp_path / "t.csv", index=False)
    monkeypatch.setattr("botorch_pareto_shell.cli.output.is_terminal", lambda: True)
    monkeypatch.setenv("COLUMNS", "120")
    words = ["--max", "score", "--min", "acq_value", "--min", "n"]
    lines = command(name, path, *words).stdout.splitlines()
    assert max(len(line) + sum(c in "酸化物" for c in line) for line in lines) <= 120
    [rule] = [k for k, line in enumerate(lines) if "──" in line]
    headings = lines[rule - 1].lower().replace(" (", "(").split()
    assert len(headings) == len(set(headings))
    assert {"score", "acq_value", "n", "additive"} <= set(headings)
    assert len(headings) >= 7


@pytest.mark.parametrize("goal", [GOAL, ["--hit", "y1 >= 0.5"]])
def test_each_command_replaces_the_output_of_the_one_before(path, goal):
    table = pd.read_csv(path).assign(reason="", n=1)
    pd.concat([table, table[:30].assign(y1=table["y1"] + 0.05)]).to_csv(path, index=False)
    effect = ["explain", "--effect", table.columns[0]]
    for name, *more in (["suggest", "-n", 12], ["recommend"], ["explain"], effect, ["front"]):
        result = command(name, path, *goal, *more, "-o", path.with_name("out.csv"))
        assert result.exit_code == 0, result.stderr


def test_too_many_columns_are_refused_before_the_rows_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FEATURES", limits.FEATURES._replace(most=2))
    (path := tmp_path / "wide.csv").write_text("a,b,c,y\n1,2,3,\n2,1,3,,,\n")
    assert "at most 2 features" in command("suggest", path, "--max", "y").stderr
    path.write_text("a,b,c,y\n1,2,3,\n2,1,4,\n")
    for fewer in (["--ignore", "c"], ["--feature", "a"], ["--estimate", "y=c"], ["--cost", "c"]):
        assert command("suggest", path, "--max", "y", *fewer).exit_code == 0


def test_the_rounds_of_a_results_file_reach_the_report_and_the_front(tmp_path):
    table = synthetic("circular", 60).round(4).assign(id=[f"c{i}" for i in range(60)])
    library, log, page = (tmp_path / name for name in ("library.csv", "log.csv", "report.html"))
    table.drop(columns=["y1", "y2"]).to_csv(library, index=False)
    results = table[:18][["id", "y1", "y2"]].assign(round=np.repeat(["R1", "R2", "R77"], 6))
    results.to_csv(log, index=False)
    files = [library, *GOAL, "--results", log, "--id", "id"]
    front = piped("front", *files).set_index("id")
    assert front["round"].equals(results.set_index("id")["round"][front.index])
    result = command("report", *files, "-o", page)
    assert "round (given with the results)" in result.stderr
    assert '"R1","R2","R77"' in page.read_text()
