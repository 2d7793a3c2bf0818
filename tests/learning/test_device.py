import pandas as pd
import pytest

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.assessment import hidden_front
from tests.lab import OBJECTIVES, reactions
from tests.test_device import gpu  # noqa: F401


@pytest.mark.filterwarnings("ignore::UserWarning:botorch_pareto_shell", "ignore:Far from all")
@pytest.mark.usefixtures("gpu")
def test_imperfect_measurements_stay_on_the_device():
    table = reactions().astype({"yield": object})
    table.loc[table.temp > 1200, "yield"] = "failed"
    table.loc[30:, "yield"] = None
    table.loc[[1, 2], "yield"] = "<70", 1e6
    table = pd.concat([table, table.loc[[3, 40]]], ignore_index=True)
    table.loc[60, "yield"] += 1
    campaign = Campaign(table, OBJECTIVES, known=["cost"], device="cuda")
    assert campaign.preview(3, remeasure=1).p_success.notna().all()
    assert campaign.front().p_front.max() > 0.5
    assert hidden_front(campaign.planner, campaign.evidence).high > 0
