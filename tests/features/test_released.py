import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import CandidatePool
from botorch_pareto_shell.features.released import had_fingerprint

pytest.importorskip("rdkit")

ROWS = np.arange(24)
TABLE = pd.DataFrame(
    {
        "dose": 10.0 ** (ROWS % 4),
        "gap": np.where(ROWS % 7, ROWS, np.nan),
        "smiles": ["C" * (1 + i % 5) + "O" if i % 6 else "" for i in ROWS],
        "formula": [f"Fe{i + 2}Ni{40 - i}" for i in ROWS],
        "metal": np.resize(["Fe", "Co", "Ni"], 24),
        "loading": [f"{10 + i} mg" for i in ROWS],
        "round": np.where(ROWS < 12, "first", np.resize(["second", "third"], 24)),
        **{name: np.where(i == ROWS % 3, 100, np.nan) for i, name in enumerate("ABC")},
        "y": np.where(ROWS < 12, 1.0, np.nan),
    }
)
# What version 0.1 gave for its default features, and for the named ones.
DEFAULT, NAMED = [
    "4e15917f2e68a67710e035b5af122d2f796fb72df40296f6940e734855db6eae",
    "45a684271274ae588c4506c142f64ee7d34e5d72ec1cbeed9e915c89aea1990c",
]


@pytest.mark.parametrize(
    ("features", "saved"), [(None, DEFAULT), (["formula", "A", "dose"], NAMED)]
)
def test_a_released_fingerprint_is_recognised_although_the_features_have_changed(features, saved):
    assert had_fingerprint(CandidatePool(TABLE, features, outcomes=["y"]), saved)
    for other in (TABLE[::-1], TABLE.assign(dose=TABLE.dose.replace(10, 20))):
        assert not had_fingerprint(CandidatePool(other, features, outcomes=["y"]), saved)


LATER = pd.DataFrame(
    {
        "x": ROWS,
        "solvent": ["CC(C)O", "CC(=O)O", "c1ccccc1", "none"] * 6,
        "time": ["30 min", "1 h", "2 h"] * 8,
        "stage": ["done", "to do"] * 12,
    }
)


def test_columns_that_were_labels_are_digested_as_labels_whatever_they_are_now():
    saved = "11b424002da8a948237510fec4a303f50646eb62ffb9635a40ecfe1fd45d24c4"
    pool = CandidatePool(LATER, kinds={"time": "category"})
    assert (pool.kinds["solvent"], pool.left_out) == ("molecule", {"stage": "a status"})
    assert had_fingerprint(pool, saved)


def test_a_round_that_was_a_feature_is_digested_as_one():
    table = pd.DataFrame({"x": ROWS, "round": ROWS // 6, "y": np.where(ROWS < 12, 1.0, np.nan)})
    saved = "8e34b070b6cbdaf15990c398ce41cd935e357dd6d144e4e4f14d5cd1f9549d98"
    assert (pool := CandidatePool(table, outcomes=["y"])).features == ["x"]
    assert had_fingerprint(pool, saved)
    assert not had_fingerprint(CandidatePool(table.assign(round=ROWS // 8), outcomes=["y"]), saved)
