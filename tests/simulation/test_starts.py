import pytest
from pandas.testing import assert_frame_equal

from botorch_pareto_shell import simulate, strata
from botorch_pareto_shell.datasets import synthetic

TABLE = synthetic("circular", 40).rename(index="r{}".format)
ON_FRONT = TABLE.index[strata(TABLE[["y1", "y2"]]).numpy() == 1]


def run(**options):
    options = {"methods": "pnd", "n_steps": 3, "error_every": None} | options
    return simulate(TABLE, {"y1": "max", "y2": "max"}, **options)


def starts(runs):
    return runs.query("step == 0").groupby("repeat")["row"].agg(list).tolist()


def test_the_returned_initial_rows_give_the_same_study_again():
    runs = run(repeats=2, n_initial=5, keep_initial=True)
    assert [len(rows) for rows in starts(runs)] == [5, 5]
    assert_frame_equal(run(initial=starts(runs), keep_initial=True), runs)
    assert_frame_equal(run(repeats=2, n_initial=5), runs.query("step > 0").reset_index(drop=True))


def test_labels_and_masks_are_the_only_rows_that_each_repeat_starts_from():
    mask = TABLE["x1"] > TABLE["x1"].median()
    rows = TABLE.index[mask].tolist()
    for initial in (rows, iter(rows), mask, mask.to_numpy()):
        seen = []
        runs = run(
            initial=initial, repeats=2, n_steps=1, keep_initial=True, callbacks=[seen.append]
        )
        assert starts(runs) == [rows, rows]
        assert set(seen[0].measured.index) == set(runs.query("repeat == 0")["row"])


def test_what_is_left_to_find_counts_down_from_what_the_start_left():
    runs = run(initial=[ON_FRONT[0]], repeats=1, methods="random", n_steps=39)
    assert set(runs["n_front"] + runs["n_left"]) == {len(ON_FRONT) - 1}
    assert runs["n_left"].iloc[-1] == 0


def test_a_checkpoint_tells_starts_and_kinds_apart(tmp_path):
    for options in ({"initial": ["r1"]}, {"initial": ["r2"]}, {}, {"kinds": {"x1": "category"}}):
        run(repeats=1, methods="random", checkpoint=tmp_path, **options)
    assert len(list(tmp_path.glob("*.npy"))) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initial": ["r1", "s2"]}, "no initial row 's2'"),
        ({"initial": [True, False]}, "mask of 40"),
        ({"initial": TABLE[:3]}, "got a DataFrame"),
        ({"initial": [["r1"], ["r2"]], "repeats": 3}, "for 3 repeats, got 2"),
    ],
)
def test_bad_initial_rows_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        run(**options)
