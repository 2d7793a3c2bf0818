from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import Campaign, CandidatePool, read_table, write_table
from botorch_pareto_shell.support import limits


def table(rows, measured):
    x = np.linspace(0, 1, rows)
    return pd.DataFrame({"x": x, "y": np.where(np.arange(rows) < measured, x, np.nan)})


def wide(columns, rows=3):
    return pd.DataFrame(
        np.broadcast_to(np.arange(rows, dtype="i1")[:, None], (rows, columns)), copy=False
    )


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Campaign(wide(2, 5_000_001), {1: "max"}), "5,000,000 rows, got 5,000,001"),
        (lambda: CandidatePool(wide(10_001)), "10,000 features"),
        (lambda: CandidatePool(wide(9_000, 60_000)), "500,000,000 feature values"),
        (lambda: Campaign(wide(14), dict.fromkeys(range(13), "max")), "12 objectives, got 13"),
        (lambda: Campaign(table(10_005, 10_001), {"y": "max"}).suggest(), "10,000 measured rows"),
        (lambda: Campaign(table(2_000, 5), {"y": "max"}).suggest(1_537), "1,536 rows in one batch"),
    ],
)
def test_input_past_a_limit_is_refused_with_both_numbers(attempt, message):
    with pytest.raises(ValueError, match=f"Expected at most {message}"):
        attempt()


def test_the_front_of_more_rows_than_a_model_takes_is_listed():
    assert Campaign(table(20_000, 20_000), {"y": "max"}).front().index.tolist() == [19_999]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_file_of_too_many_rows_is_refused_as_it_is_read(tmp_path, monkeypatch, name):
    write_table(table(11, 5), tmp_path / name)
    monkeypatch.setattr(limits, "ROWS", limits.ROWS._replace(most=10))
    with pytest.raises(ValueError, match="at most 10 rows"):
        read_table(tmp_path / name)


def test_the_manual_states_each_limit():
    page = (Path(__file__).parents[2] / "docs" / "reference" / "limits.md").read_text()
    stated = [limit for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    assert [f"| {limit.most:,} |" in page for limit in stated] == [True] * 7
