import numpy as np
import pandas as pd
import pytest
import torch

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.deciding.reasons import _for_front
from botorch_pareto_shell.tables.goals import Goal

FRONT = [[10.0, 90.0], [1.0, 10.0], [5.0, 80.0], [2.0, 95.0]]
YIELD_AND_COST = {"yield": "max", "cost": "min"}


def reason(median, reach, Y=FRONT, objectives=YIELD_AND_COST, constraints=None):
    median, reach = torch.tensor([median]).double(), torch.tensor([reach]).double()
    goal, Y = Goal.parse(objectives, constraints), torch.tensor(Y).double()
    return _for_front(goal, Y, median, median - reach, median + reach)[0]


@pytest.mark.parametrize(
    ("median", "reach", "expected"),
    [
        ([11, 99], [1, 1], "expected best yield"),
        ([0.5, 5], [1, 1], "expected best cost"),
        ([9.9, 99], [1, 1], "near the best yield"),
        ([4, 40], [1, 1], "fills a gap"),
        ([4, 89], [1, 1], "explores"),  # Beaten, unless it is very lucky.
        ([4, 40], [9, 90], "explores"),  # Next to nothing is known of it.
        ([9.9, 91], [0, 0], "near the front"),
    ],
)
def test_a_reason_follows_the_prediction(median, reach, expected):
    assert reason(median, reach) == expected


def test_the_best_for_a_target_is_the_nearest():
    options = {"Y": [[0.0], [3.0], [9.0]], "objectives": {"gap": 2}}
    assert reason([2.5], [0.1], **options) == "expected best gap"
    assert reason([12.0], [0.1], **options) == "explores"


def test_a_row_that_should_break_a_limit_is_not_expected_to_be_best():
    options = {"objectives": {"yield": "max"}, "constraints": "cost <= 85"}
    assert reason([7, 50], [1, 1], **options) == "expected best yield"
    assert reason([11, 99], [1, 1], **options) == "explores"
    options["constraints"] = "cost <= 5"
    assert reason([1, 2], [1, 1], **options) == "expected within limits"


def slope(measured=range(0, 60, 4)):
    x = np.linspace(0, 1, 101)
    return pd.DataFrame({"x": x, "y": pd.Series(x).where(np.isin(range(101), measured))})


def test_suggestions_have_reasons_and_predictions_have_none():
    campaign = Campaign(slope(), {"y": "max"}, noise={"y": 0.01})
    assert campaign.suggest(2, remeasure=1).reason.tolist() == ["expected best y", "measures again"]
    assert "reason" not in campaign.predict()


@pytest.mark.parametrize("options", [{"measured": []}, {"method": "random"}])
def test_rows_that_no_criterion_chose_explore(options):
    table = slope(options.get("measured", range(0, 60, 4)))
    picks = Campaign(table, {"y": "max"}, method=options.get("method", "auto")).suggest(3)
    assert set(picks.reason) == {"explores"}


def test_a_column_named_reason_stays_the_users():
    picks = Campaign(slope().assign(reason="mine"), {"y": "max"}).suggest()
    assert (picks.reason.item(), picks.reason_.item()) == ("mine", "expected best y")


def test_hits_are_likely_or_the_best_there_is():
    assert Campaign(slope(), hit="y >= 0.5").suggest().reason.item() == "likely hit"
    noisy = slope().assign(y=lambda t: t.y + 0.2 * np.sin(999 * t.x))
    assert Campaign(noisy, hit="y >= 1.1").suggest().reason.item() == "expected best"
    assert Campaign(slope(), hit="y >= 50").suggest().reason.item() == "explores"


def test_a_search_among_molecules_gives_reasons_too():
    smiles = [f"{'C' * k}{end}" for k in range(1, 21) for end in ("O", "N", "Cl")]
    table = pd.DataFrame({"smiles": smiles, "hit": [1, 0, 0, 0, 0, 0] + [None] * 54})
    picks = Campaign(table, hit="hit", budget=30, method="rollout").suggest(3)
    assert picks.p_hit.min() < 0.5
    assert set(picks.reason) <= {"likely hit", "expected best", "explores"}


def test_a_search_explores_where_it_passes_over_far_likelier_hits():
    x = np.random.default_rng(0).random((600, 2))
    truth = pd.DataFrame(x, columns=["a", "b"]).assign(hit=(np.abs(x - 0.3).max(1) < 0.08) * 1.0)
    table = truth.assign(hit=truth.hit[[truth.hit.idxmax()]])
    campaign, seen = Campaign(table, hit="hit", budget=150, method="rollout"), set()
    for _ in range(40):
        best = campaign.predict(campaign.table.index[campaign.table.hit.isna()]).p_hit.max()
        pick = campaign.suggest().iloc[0]
        assert (pick.reason == "explores") == (pick.p_hit < min(0.5, best / 2))
        seen.add(pick.reason)
        campaign.observe(truth.loc[[pick.name]])
    assert "explores" in seen
    assert len(seen) > 1
