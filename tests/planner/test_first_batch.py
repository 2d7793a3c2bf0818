from itertools import product

import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import Campaign

LEVELS = {
    "ligand": [f"ligand {i}" for i in range(12)],
    "solvent": ["water", "ethanol", "toluene", "acetone"],
    "temp": [90, 105, 120],
}


def factorial():
    table = pd.DataFrame(product(*LEVELS.values(), range(4)), columns=[*LEVELS, "ratio"])
    return table.assign(ratio=np.random.default_rng(0).random(len(table)), y=np.nan)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sizes", [[12], [5, 7], [30]])
def test_each_factors_levels_are_covered_evenly(sizes, seed):
    campaign = Campaign(factorial(), {"y": "max"}, seed=seed)
    picks = pd.concat([campaign.suggest(n) for n in sizes])
    for name, levels in LEVELS.items():
        assert np.ptp(picks[name].value_counts().reindex(levels, fill_value=0)) <= 1


def test_the_rare_values_of_a_count_are_no_levels_to_cover():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((2000, 5))).assign(rings=rng.poisson(1, 2000), y=np.nan)
    assert Campaign(table, {"y": "max"}).suggest(6)["rings"].nunique() < 6


@pytest.mark.parametrize(
    ("objectives", "constraints"), [({"y": "max", "z": "min"}, None), ({"z": "min"}, "y >= 0.5")]
)
def test_while_an_outcome_has_never_moved_every_other_pick_looks_elsewhere(objectives, constraints):
    x = np.linspace(0, 1, 200)
    seen = pd.DataFrame({"y": 0.0, "z": x}).iloc[10:50:8]
    campaign = Campaign(pd.DataFrame({"x": x}).join(seen), objectives, constraints=constraints)
    picks = pd.concat([campaign.suggest(n) for n in (6, 1, 1)])
    assert picks.acq_value.isna().sum() == 4
    assert picks.x.max() > 0.7
