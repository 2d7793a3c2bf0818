import io

import pandas as pd
import pytest
from typer.testing import CliRunner

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.cli import app
from botorch_pareto_shell.datasets import synthetic

GOAL = ["--max", "y1", "--max", "y2"]


def suggest(*arguments):
    return CliRunner().invoke(app, ["suggest", *map(str, arguments)])


def as_text(source):
    return pd.read_csv(source, dtype=str, na_filter=False)


@pytest.fixture
def path(tmp_path):
    table = synthetic("circular", 60).round(4)
    table.loc[10:, ["y1", "y2"]] = None
    table.insert(0, "id", [f"{i:03}" for i in range(60)])
    table.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_a_pipe_gets_the_rows_that_campaign_picks_as_csv(path):
    result = suggest(
        path, "--max", "y1", "--target", "y2=0.5", "--constraint", "y1 <= 0.9", "-n", 3
    )
    campaign = Campaign(pd.read_csv(path), {"y1": "max", "y2": 0.5}, constraints="y1 <= 0.9")
    expected = [f"{i:03}" for i in campaign.suggest(3).index]
    assert as_text(io.StringIO(result.stdout)).id.tolist() == expected
    assert "id (an identifier)" in result.stderr


def test_the_saved_table_differs_only_in_its_pending_cells(path):
    before = as_text(path)
    suggest(path, *GOAL, "-n", 3, "-o", path.with_name("next.csv"), "--save-table", path)
    picked = as_text(path.with_name("next.csv")).id
    before.loc[before.id.isin(picked), ["y1", "y2"]] = "pending"
    assert len(picked) == 3
    assert as_text(path).equals(before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--max", "y3"], "no column 'y3'"),
        (["--max", "y1", "--min", "y1"], "two different objectives"),
        (["--target", "y1"], "expected COL=VALUE"),
        ([], "at least one objective"),
        ([*GOAL, "-o", "{}"], "would replace the table"),
    ],
)
def test_an_error_is_one_message_and_changes_nothing(path, arguments, message):
    before = path.read_bytes()
    result = suggest(path, *(argument.format(path) for argument in arguments))
    assert isinstance(result.exception, SystemExit)
    assert message in result.stderr
    assert (result.stdout, path.read_bytes()) == ("", before)


def test_the_thermoelectrics_get_eight_unmeasured_rows(real_table, tmp_path):
    table, outcomes = real_table("thermoelectrics.csv"), ["seebeck_sq", "resistivity", "kappa"]
    table.loc[20:, outcomes] = None
    table.to_csv(tmp_path / "t.csv", index=False)
    goal = ["--max", "seebeck_sq", "--min", "resistivity", "--min", "kappa"]
    picks = pd.read_csv(io.StringIO(suggest(tmp_path / "t.csv", *goal, "-n", 8).stdout))
    assert len(picks) == 8
    assert picks[outcomes].isna().all(axis=None)
    assert picks[["acq_value", "kappa_pred"]].notna().all(axis=None)
