import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.deciding import predictions
from botorch_pareto_shell.support.progress import listener

pytest.importorskip("rdkit")

ROWS = np.arange(40)
SIZE, POLAR = 1 + ROWS // 4, ROWS % 4
TABLE = pd.DataFrame(
    {"smiles": ["C" * n + ["", "O", "N", "Cl"][k] for n, k in zip(SIZE, POLAR, strict=True)]}
)
TABLE = TABLE.assign(y=np.where(ROWS % 3, None, SIZE + np.sin(POLAR)), price=np.cos(ROWS))
TABLE.loc[1, "y"] = "failed"


@pytest.mark.parametrize(
    "options",
    [
        {"objectives": {"y": "max", "price": "min"}},
        {"objectives": {"y": "max"}, "method": "random"},
        {"hit": ["y >= 6", "price <= 0.5"], "budget": 25},
        {"hit": "y >= 6", "model": "neighbors"},
    ],
)
def test_predictions_in_blocks_are_those_of_all_rows_at_once(options, monkeypatch):
    campaign, heard = Campaign(TABLE, features=["smiles"], **options), []
    whole = campaign.predict()
    monkeypatch.setattr(predictions, "_BLOCK_VALUES", 16 * campaign.pool.rows.shape[-1])
    token = listener.set(lambda *report: heard.append(report))
    try:
        pd.testing.assert_frame_equal(campaign.predict(), whole)
    finally:
        listener.reset(token)
    assert [done for task, done, _ in heard if task == "Predicting"] == [0, 16, 32]
    pd.testing.assert_frame_equal(campaign.predict(ROWS[::-2]), whole[::-2], check_index_type=False)
