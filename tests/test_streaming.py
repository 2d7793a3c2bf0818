import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from botorch_pareto_shell import Campaign, screen_dataset, streaming
from tests.lab import GOAL, OBJECTIVES, OUTCOMES, command, printed, reactions, texts

pytestmark = pytest.mark.filterwarnings("ignore::botorch_pareto_shell.NoSkillWarning")

KNOWN = reactions(6000)
KNOWN.loc[5990, "solvent"] = "rare"
LIBRARY, RESULTS = KNOWN.drop(columns=OUTCOMES), KNOWN.loc[:5000:250, ["id", *OUTCOMES]]
FRONT = {"objectives": OBJECTIVES, "results": RESULTS, "on": "id"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    for part in range(2):
        rows = LIBRARY[3000 * part : 3000 * (part + 1)]
        rows.to_parquet(folder / f"{part}.parquet", index=False, row_group_size=1600)
    return folder


@pytest.mark.parametrize(
    ("options", "n"),
    [
        (FRONT, 4),
        (FRONT | {"method": "pnd", "constraints": "cost <= 2000"}, 1),
        (FRONT | {"method": "ehvi", "results": RESULTS[OUTCOMES], "on": None}, 1),
        ({"hit": "yield >= 100", "results": RESULTS, "on": "id", "method": "greedy"}, 4),
    ],
)
def test_streaming_picks_what_a_campaign_on_the_whole_table_picks(folder, options, n):
    campaign = screen_dataset(folder, keep=320, **options)
    assert len(campaign.pool) < 0.75 * len(LIBRARY)
    picks, expected = campaign.suggest(n), Campaign(LIBRARY, **options).suggest(n)
    assert_frame_equal(picks, expected, check_dtype=False)


@pytest.mark.parametrize("column", ["dose", "smiles"])
def test_the_kept_rows_are_encoded_as_the_streamed_ones_were(tmp_path, monkeypatch, column):
    monkeypatch.setattr(streaming, "_SAMPLE", 40)
    monkeypatch.setattr(streaming, "MAX_LEVELS", 2)
    size = np.arange(1, 301)
    cells = size**1.5
    if column == "smiles":
        pytest.importorskip("rdkit")
        ends = ["O", "N", "Cl", "c1ccccc1", "C(=O)O", "S", "C#N", "F", "Br", "C1CC1"]
        cells = ["C" * (1 + i // 10) + ends[i % 10] for i in range(300)]
    pd.DataFrame({column: cells}).to_parquet(path := tmp_path / "library.parquet")
    results = pd.DataFrame({"y": size * 1.0})[::30]
    streamed = screen_dataset(path, {"y": "max"}, results=results, method="random").pool
    kept = screen_dataset(path, {"y": "max"}, results=results, keep=100).pool
    assert len(kept) > 2 * len(streamed)
    assert kept.X.equal(streamed.encode(kept.table))


def test_rows_that_would_fail_take_no_place_among_the_kept(folder):
    tried = KNOWN[:60]
    results = tried[["id", "yield"]].astype(object)
    results.loc[tried.temp > 1100, "yield"] = "failed"
    options = {"objectives": {"yield": "max"}, "results": results, "on": "id", "method": "pnd"}
    picks = screen_dataset(folder, keep=20, **options).suggest(1)
    assert_frame_equal(picks, Campaign(LIBRARY, **options).suggest(1), check_dtype=False)
    assert picks.temp.item() < 1150


def test_outcomes_in_the_dataset_and_columns_in_folder_names_are_read(tmp_path):
    table = KNOWN.copy()
    table.loc[~table.index.isin(RESULTS.index), OUTCOMES] = np.nan
    table.to_parquet(tmp_path, partition_cols=["solvent"], index=False)
    campaign = screen_dataset(tmp_path, OBJECTIVES, keep=50)
    assert set(campaign.measured["id"]) == set(RESULTS["id"])
    assert set(campaign.table["solvent"]) == set(KNOWN["solvent"])


def test_the_command_starts_a_results_file_and_then_avoids_its_rows(folder, tmp_path):
    log = tmp_path / "results.csv"
    arguments = ["stream", folder, *GOAL, "--results", log, "--id", "id", "--save-table", log]
    first = printed(*arguments, "-n", 8)["id"]
    assert list(texts(log)["id"]) == list(first)
    KNOWN.loc[KNOWN["id"].isin(first), ["id", *OUTCOMES]].to_csv(log, index=False)
    second = printed(*arguments, "-n", 3)
    assert (second["yield_pred"] != "").all()
    assert texts(log)["id"].nunique() == 11
    assert "part of the dataset" in command(*arguments, "-o", folder / "next.parquet").stderr


def test_dask_workers_give_the_same_picks_when_one_is_lost(folder):
    distributed = pytest.importorskip("distributed")
    from botorch_pareto_shell.support.progress import listener

    options = {"processes": False, "n_workers": 2, "threads_per_worker": 1}
    with distributed.Client(dashboard_address=None, **options) as client:
        workers = list(client.cluster.workers.values())

        def lose_one(task, done, total):
            if task == "Scoring rows" and len(workers) == 2:
                client.sync(workers.pop().close)

        token = listener.set(lose_one)
        try:
            remote = screen_dataset(folder, keep=100, client=client, **FRONT)
        finally:
            listener.reset(token)
        assert len(client.nthreads()) == 1
        assert workers[0].state.executed_count > 0
    assert_frame_equal(remote.suggest(3), screen_dataset(folder, keep=100, **FRONT).suggest(3))


def test_bad_input_is_named(folder, tmp_path):
    def refused(match, path=tmp_path, **changes):
        with pytest.raises(ValueError, match=match):
            screen_dataset(path, **FRONT | changes)

    refused("no file or folder", tmp_path / "absent")
    refused("at least one row")
    refused("keep", folder, keep=0)
    refused("'nobody'", folder, results=pd.DataFrame({"id": ["nobody"], "yield": 1, "cost": 1}))
    refused("whole pool", folder, model="neighbors")
    LIBRARY[:5].to_parquet(tmp_path / "a.parquet")
    LIBRARY[5:9].drop(columns="temp").to_parquet(tmp_path / "b.parquet")
    refused("lacks the column 'temp'")
    (tmp_path / "c.csv").write_text("a,b\n1,2\n")
    refused("Expected Parquet files")


def test_results_are_not_matched_by_position_to_rows_saved_with_another_index(tmp_path):
    LIBRARY.sample(frac=1, random_state=0).to_parquet(tmp_path / "shuffled.parquet")
    with pytest.raises(ValueError, match="Name an identifier column"):
        screen_dataset(tmp_path / "shuffled.parquet", OBJECTIVES, results=RESULTS[OUTCOMES])


def test_constraints_may_be_an_iterator(folder):
    assert "cost" in screen_dataset(folder, constraints=iter(["cost <= 2000"]), **FRONT).goal.bounds
