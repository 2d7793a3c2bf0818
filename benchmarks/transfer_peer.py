"""BayBE's transfer learning, in its own environment: ``python -m benchmarks.transfer_peer FILE...``

Each CSV file holds a table's yields and those of an earlier campaign, told apart by ``task``. The
yields that BayBE picks are written beside it, as JSON.
"""

import json
import sys
from pathlib import Path

import pandas as pd

BATCH, PICKS = 5, 20


def picked(rows: pd.DataFrame, seed: int) -> list[float]:
    """With a ``TaskParameter``, molecules as substances, and BayBE's defaults for all else."""
    from baybe import Campaign, Settings
    from baybe.parameters import NumericalDiscreteParameter, SubstanceParameter, TaskParameter
    from baybe.searchspace import SubspaceDiscrete
    from baybe.targets import NumericalTarget

    Settings(random_seed=seed).activate()
    parameters = [TaskParameter("task", ["earlier", "now"], active_values=["now"])]
    for name in rows.columns.drop(["task", "yield"]):
        levels = sorted(set(rows[name]))
        if name.endswith("smiles"):
            parameters.append(SubstanceParameter(name, {level: level for level in levels}))
        else:
            parameters.append(NumericalDiscreteParameter(name, levels))
    now, yields = rows[rows["task"] == "now"], []
    space = SubspaceDiscrete.from_dataframe(now.drop(columns="yield"), parameters)
    campaign = Campaign(
        space.to_searchspace(),
        NumericalTarget("yield").to_objective(),
        allow_recommending_already_measured=False,
        allow_recommending_already_recommended=False,
    )
    campaign.add_measurements(rows[rows["task"] == "earlier"])
    while len(yields) < PICKS:
        results = campaign.recommend(BATCH).merge(now)
        campaign.add_measurements(results)
        yields += results["yield"].tolist()
    return yields


if __name__ == "__main__":
    for file in map(Path, sys.argv[1:]):
        yields = picked(pd.read_csv(file), int(file.stem.split()[-1]))
        file.with_suffix(".json").write_text(json.dumps(yields))
