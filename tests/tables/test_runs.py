import io

import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.report.timeline import timeline

X = np.linspace(0, 1, 30)
LIBRARY = pd.DataFrame({"id": [f"m{i}" for i in range(30)], "x": X, "z": np.cos(9 * X)})
Y, GOAL = pd.Series(np.sin(5 * X)), {"y": "max"}
DAYS = pd.date_range("2025-03-01", periods=3)


def results(rows, **cells):
    return pd.DataFrame({"y": Y[rows], **cells})


@pytest.mark.parametrize(
    ("name", "before", "cells"),
    [
        ("round", None, [1, 2, 3]),
        ("Round", np.nan, ["R1", "R2", "R3"]),
        ("round", 0, [1, 2, 3]),
        ("round", np.arange(30) // 10 + 1, [1, 2, 3]),
        ("cycle", 0, [1, 2, 3]),
        ("plate_id", None, [1, 2, 3]),
        ("date", np.nan, list(DAYS)),
        ("made", None, list(DAYS.date)),
        ("made", "", list(DAYS.strftime("%d.%m.%Y"))),
    ],
)
def test_a_round_or_date_stays_with_its_result_and_changes_nothing_else(name, before, cells):
    table = LIBRARY.assign(y=np.nan, **({} if before is None else {name: before}))
    campaign, plain = Campaign(table, GOAL), Campaign(LIBRARY.assign(y=np.nan), GOAL)
    pool, rows = campaign.pool, [[0, 29], [8, 14], [3, 21]]
    for at, cell in zip(rows, cells, strict=True):
        campaign.observe(results(at, **{name: cell}))
        plain.observe(results(at))
    assert campaign.table.loc[np.ravel(rows), name].tolist() == np.repeat(cells, 2).tolist()
    assert campaign.pool is pool
    assert (pool.features, campaign.notes, len(campaign.table)) == (["x", "z"], [], 30)
    assert timeline(campaign).step.tolist() == [0, 2, 1, 1, 2, 0]
    again = Campaign(pd.read_csv(io.StringIO(campaign.table.to_csv(index=False))), GOAL)
    assert again.pool.features == ["x", "z"]
    assert campaign.preview(2).index.equals(plain.preview(2).index)
    assert again.preview(2).index.equals(plain.preview(2).index)


@pytest.mark.parametrize("blank", [{}, {"round": np.nan}])
def test_each_repeat_in_a_log_has_its_own_round(blank):
    log = pd.DataFrame(
        {"id": ["m1", "m9", "m1", "m4"], "y": [1, 5, 1.1, 3], "round": [1, 1, 2, None]}
    )
    with pytest.warns(UserWarning, match="kept as replicates"):
        campaign = Campaign(LIBRARY.assign(**blank), GOAL, results=log, on="id")
    found = campaign.measured[["id", "round"]].fillna(0).to_numpy().tolist()
    assert found == [["m1", 1], ["m4", 0], ["m9", 1], ["m1", 2]]
    assert campaign.pool.features == ["x", "z"]
    assert campaign.counts == Campaign(campaign.table, GOAL, on="id").counts
    assert campaign.counts["measured"] == 3
    assert campaign.suggest(1, remeasure=1)["round"].isna().all()
    assert campaign.pending["round"].isna().all()


def test_an_old_result_that_comes_again_keeps_its_round():
    campaign = Campaign(LIBRARY.assign(y=np.nan), GOAL)
    campaign.observe(results([0, 1], round=[1, None]))
    campaign.observe(results([0, 1, 2], round=2))
    assert campaign.measured["round"].tolist() == [1, 2, 2]


def test_rounds_outlast_results_that_change_the_candidates():
    campaign = Campaign(LIBRARY.assign(y=np.nan), GOAL)
    campaign.observe(results([0, 1], round=1))
    campaign.observe(results([0], round=2).assign(y=0.01))
    with pytest.warns(UserWarning, match="Made at other settings"):
        campaign.observe(results([1, 5], round=3, x=[0.5, X[5]]))
    assert campaign.measured["round"].to_dict() == {0: 1, 1: 1, 5: 3, 30: 2, 31: 3}
    assert (campaign.pool.features, campaign.counts["measured"]) == (["x", "z"], 4)


def test_a_feature_of_such_a_name_is_a_setting_and_other_columns_are_dropped():
    table = LIBRARY.assign(y=np.nan, cycle=np.arange(30) % 3 * 50)
    campaign = Campaign(table, GOAL)
    with pytest.warns(UserWarning, match="cycle 75, not 0"):
        campaign.observe(results([0], cycle=75, operator="Kim"))
    assert (campaign.records, list(campaign.table)) == ([], list(table))
