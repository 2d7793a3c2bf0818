import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.report.progress import Progress
from botorch_pareto_shell.report.timeline import timeline
from tests.lab import OBJECTIVES, blanked, reactions

TRUTH = reactions()


def progress_of(table, **goal):
    campaign = Campaign(table, **goal)
    return Progress.of(campaign, timeline(campaign))


@pytest.mark.parametrize(
    "goal",
    [
        {"objectives": OBJECTIVES, "constraints": "cost <= 1500"},
        {"objectives": {"yield": 60.0}},
        {"hit": "yield >= 70"},
    ],
)
def test_each_round_has_what_a_campaign_had_found_by_then(goal):
    rng = np.random.default_rng(0)
    repeats = TRUTH[:8].assign(**{"yield": TRUTH["yield"][:8] + rng.normal(0, 3, 8)})
    table = blanked(pd.concat([repeats, TRUTH], ignore_index=True), 38)
    table["round"] = pd.Series(rng.integers(1, 5, 38))
    progress = progress_of(table, **goal)
    fronts = [
        Campaign(table[~(table["round"] > last)], **goal).standings().front().rows
        for last in range(1, 5)
    ]
    if "hit" in goal:
        assert progress.found.tolist() == list(map(len, fronts))
    elif "constraints" in goal:
        assert progress.best.to_numpy().tolist() == [
            [front["yield"].max(), front.cost.min()] for front in fronts
        ]
        first_seen = table.groupby("id")["round"].min()[fronts[-1].id]
        assert progress.found.tolist() == [(first_seen <= last).sum() for last in range(1, 5)]
    else:
        assert progress.best["yield"].tolist() == [front["yield"].iloc[0] for front in fronts]


def test_rows_without_a_round_count_only_at_the_end_and_bounds_only_if_certain():
    table = blanked(TRUTH.drop(columns="cost"), 0, ["yield"])
    table.loc[:4, "yield"] = [95, "<99", ">90", 91, "failed"]
    table["round"] = pd.Series([None, "R1", "R2", "R10", "R11"])
    progress = progress_of(table, hit="yield >= 90")
    assert dict(zip(progress.labels, progress.found, strict=True)) == {
        "R1": 0,
        "R2": 1,
        "R10": 2,
        "(blank)": 3,
    }


def test_of_many_rounds_some_are_drawn_and_every_row_counts():
    truth = reactions(300)
    table = blanked(truth, 250).assign(round=pd.Series(range(250)))
    progress = progress_of(table, hit="yield >= 70")
    hits = (truth["yield"] >= 70).cumsum()
    assert (len(progress.labels), progress.labels[-1]) == (100, "249")
    assert progress.found.tolist() == hits[list(map(int, progress.labels))].tolist()
