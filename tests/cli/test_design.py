import itertools
import sys

import pandas as pd
import pytest

from botorch_pareto_shell import read_table, write_table
from tests.lab import command, printed

FACTORS = ["--factor", "lot=007,1.10,2", "--factor", "temp=0.1 to 0.3 step 0.1"]


def test_typed_levels_come_out_as_typed():
    levels = ["--factor", "my solvent= C=O, '1,4-dioxane',-OH", "--factor", "v=1.10,007"]
    table = printed("design", *levels, "--forbid", "my solvent == -OH and v == 007")
    expected = list(itertools.product(["C=O", "1,4-dioxane", "-OH"], ["1.10", "007"]))
    assert list(zip(table["my solvent"], table.v, strict=True)) == expected[:-1]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_sheet_of_levels_becomes_a_table_that_suggest_takes(tmp_path, suffix):
    sheet, plan = tmp_path / f"levels{suffix}", tmp_path / f"plan{suffix}"
    levels = {"base": ["KOH", "none", "NaH"], "eq": ["1.10", "2.5"], "load": ["5%", "10%"]}
    columns = {name: pd.Series(its) for name, its in levels.items()}
    write_table(pd.DataFrame({**columns, "T": {0: "20 to 40 step 20"}}), sheet, labels=["eq"])
    arguments = ["design", sheet, "--outcome", "y", "--id", "name", "-o", plan]
    assert "24 rows" in command(*arguments).stderr
    assert read_table(plan)["eq"].unique().tolist() == ["1.10", "2.5"]
    before = plan.stat().st_mtime_ns
    assert command(*arguments).exit_code == 0
    assert plan.stat().st_mtime_ns == before
    result = command("suggest", plan, "--max", "y", "-n", 3, "--save-table", plan)
    assert len(result.stdout.splitlines()) == 4
    assert "name (an identifier)" in result.stderr
    saved = plan.read_bytes()
    assert "other than this design" in command(*arguments).stderr
    assert plan.read_bytes() == saved


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b,c\nx,5%,1\ny,10%\nz\n", [["x", "y", "z"], ["5%", "10%"], ["1"]]),
        ("a,b,c\nx,1,p\n,2,q\n,,r\n", [["x"], ["1", "2"], ["p", "q", "r"]]),
        ("a,b,c\nx,1,p\ny,2,q\nz,3\n", [["x", "y", "z"], ["1", "2", "3"], ["p", "q"]]),
        ("a;b\n0,5;x\n1,25;\n", [["0.5", "1.25"], ["x"]]),
        ("a,b\nmax,1\nmean,2\nsum,3\n", [["max", "mean", "sum"], ["1", "2", "3"]]),
        ("a,b\nrt,x\n40,1\n60,2\n", [["rt", "40", "60"], ["x", "1", "2"]]),
    ],
)
def test_a_sheet_gives_every_level(tmp_path, text, expected):
    (sheet := tmp_path / "levels.csv").write_text(text)
    table = printed("design", sheet)
    assert [cells.unique().tolist() for _, cells in table.items()] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c,\n1,2,3,4\n", "Column 4 has no name"),
        ("a,a\n1,2\n", "repeat"),
        ("a,b\n1,\n", "Factor 'b': expected levels"),
        ("a,b\n", "Factor 'a': expected levels"),
        ("", "empty"),
    ],
)
def test_a_bad_sheet_is_named(tmp_path, text, message):
    (sheet := tmp_path / "levels.csv").write_text(text)
    assert message in command("design", sheet).stderr


def test_a_sample_is_announced():
    result = command("design", *FACTORS, "--mixture", "a + b = 1 step 0.5", "--max-rows", 5)
    assert "There are 27 combinations, so the table is an even sample of 5" in result.stderr
    assert len(result.stdout.splitlines()) == 6


def test_a_terminal_shows_every_digit(monkeypatch):
    monkeypatch.setattr(sys.modules["botorch_pareto_shell.cli.design"], "is_terminal", lambda: True)
    result = command("design", "--factor", "x=1.0001 to 1.0002 step 0.0001", "--outcome", "y")
    assert "1.0002" in result.stdout
    assert "nan" not in result.stdout


@pytest.mark.parametrize("content", [b"notes\n", b"\xff\x00", b"lot,temp\n7,0.1\n"])
def test_no_file_is_replaced(tmp_path, content):
    (path := tmp_path / "plan.csv").write_bytes(content)
    result = command("design", *FACTORS, "-o", path)
    assert (result.exit_code, path.read_bytes()) == (1, content)
    assert "other than this design" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "at least one factor"),
        (["--factor", "temp"], "expected COL=A,B,C"),
        (["--factor", "temp=1,,2"], "expected COL=A,B,C"),
        (["--factor", "solvent=THF,1,4-dioxane"], "in quotes"),
        (["--factor", "temp=20..100"], "a range such as"),
        ([*FACTORS, "--factor", "lot=3"], "levels twice"),
        ([*FACTORS, "--forbid", "tmp > 1"], "Did you mean 'temp'"),
    ],
)
def test_an_error_writes_nothing(tmp_path, arguments, message):
    result = command("design", *arguments, "-o", tmp_path / "plan.csv")
    assert result.exit_code != 0
    assert message in result.stderr
    assert not list(tmp_path.iterdir())
