import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.report.timeline import UnorderedError, in_order, timeline
from tests.lab import OBJECTIVES, blanked, reactions

TABLE = blanked(reactions(), 12)
TABLE.loc[12:14, list(OBJECTIVES)] = "pending"
DATES = ["2024-01-30", "2024-02-05", "2024-02-12", "2024-03-01", "2024-03-04"]


def filled(rounds, rest=None):
    """Three rows a round, of which the fifth is pending."""
    return pd.Series([*np.repeat(rounds, 3).tolist(), *[rest] * (len(TABLE) - 15)])


@pytest.mark.parametrize(
    "cells",
    [
        [0, 2, 10],
        [-1.0, 0.5, 2.0],
        ["1", "2", "10"],
        ["R1", "R2", "R10"],
        ["plate 9", "Plate 10", "plate 11"],
        ["initial", "1", "round 2", "R2b", "Round-10"],
        ["seed", "BO1", "BO2", "BO10"],
        ["A", "B", "C"],
        ["A2", "A10", "B1"],
        ["2023-12-30", "2024-1-2", "2024-01-10"],
        ["28/01/2024", "04/02/2024", "01/03/2024"],
        ["01/28/2024", "02/04/2024", "03/01/2024"],
        ["28/01/24", "04/02/24", "01/03/24"],
        ["25/01/28", "25/02/04", "25/03/01"],
        ["05.01.2024", "01.02.2024", "2.2.24"],
        ["01/02/2024", "01/03/2024", "02/03/2024"],  # Either reading gives this order.
        ["30 Dec 2023", "Jan 2nd, 2024", "3-Feb-24", "Sept. 5 2024"],
        ["December 2023", "Jan 2024", "Feb 2024"],
        [20231230, 20240102],
    ],
)
def test_rounds_are_put_in_order_wherever_they_stand(cells):
    at = np.random.default_rng(0).permutation(2 * len(cells)) % len(cells)
    found = in_order(pd.Series([*(cells[i] for i in at), None], name="when"))
    assert found.step.tolist() == [*at, -1]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ([2.0, np.nan, 1.0], ["1", "2"]),
        (["R2", " r2", "-", "", "n/a", "R1"], ["R1", "R2"]),
        ([45323, 45322.75], ["2024-01-31", "2024-02-01"]),
        (pd.to_datetime(["2024-02-01 09:00", "2024-02-01 17:30", None]), ["2024-02-01"]),
        (pd.Categorical(["tune", None, "scout"], ["scout", "x", "tune"], True), ["scout", "tune"]),
    ],
)
def test_a_round_has_one_label_and_a_blank_has_none(cells, labels):
    assert in_order(pd.Series(cells, name="when")).labels == labels


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "02/01/2024"], "day or the month"),
        (["5/1/24", "12/1/24", "2/2/24"], "day or the month"),
        # A spreadsheet took 5 January for 1 May, and could do nothing with the 19th.
        (["2024-05-01", "19/01/2024"], "day or the month"),
        (["13/01/2024", "01/14/2024"], "Expected numbered rounds"),
        (["28/12", "03/01"], "with their year"),
        (["28 Dec", "3 Jan"], "with their year"),
        (["first", "second", "fourth"], "Expected numbered rounds"),
        (["screen 1", "opt 1"], "Expected numbered rounds"),
        (["2024-01-05", "2024-02-30"], "Expected numbered rounds"),
    ],
)
def test_an_order_in_doubt_is_refused(cells, message):
    with pytest.raises(UnorderedError, match=message):
        in_order(pd.Series(cells, name="when"))


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("round", filled([0, 1, 2, 3, 4])),
        ("BO Round #", filled([1, 2, 3, 4, 5], "-")),
        ("Batch no.", filled([1, 2, 3, 4, 5])),
        ("plate", filled(["P1", "P2", "P3", "P10", "P11"])),
        ("stage", filled([f"plate {i}" for i in range(8, 13)])),
        ("Date", filled([45321, 45327, 45334, 45352, 45355])),
        ("measured on", filled(DATES)),
        ("when", pd.to_datetime(filled(DATES))),
    ],
)
def test_the_column_is_found_and_is_no_feature(name, column):
    campaign = Campaign(TABLE.assign(**{name: column}), OBJECTIVES)
    found = timeline(campaign)
    assert (found.column, found.step.tolist()) == (name, np.repeat(range(4), 3).tolist())
    assert campaign.pool.features == ["temp", "conc", "solvent"]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("batch size", filled([1, 2, 3, 4, 5])),
        ("reactor", filled(["R1", "R2", "R1", "R2", "R1"])),
        ("peak area", filled([45321, 45327, 45334, 45352, 45355])),
        ("plate", np.arange(len(TABLE)) % 4),
        ("expiry date", np.resize(DATES, len(TABLE))),
        ("round", filled([1, 1, 1, 1, 2])),
    ],
)
def test_other_columns_and_a_single_round_give_no_timeline(name, column):
    assert timeline(Campaign(TABLE.assign(**{name: column}), OBJECTIVES)) is None


def test_rounds_go_before_dates_unless_those_are_named():
    campaign = Campaign(TABLE.assign(date=filled(DATES), round=filled(range(5))), OBJECTIVES)
    assert timeline(campaign).column == "round"
    assert timeline(campaign, "Date").labels == DATES[:4]
    with pytest.raises(ValueError, match="Did you mean 'round'"):
        timeline(campaign, "rounds")


def test_numbered_cycles_of_all_rows_are_rounds_only_if_they_were_measured_in_turn():
    table = pd.DataFrame({"x": np.arange(30), "y": np.where(np.arange(30) < 20, 1.0, np.nan)})
    planned = Campaign(table.assign(cycle=table["x"] // 10 + 1), {"y": "max"})
    assert timeline(planned).labels == ["1", "2"]
    assert timeline(Campaign(table.assign(cycle=table["x"] % 3 + 1), {"y": "max"})) is None
