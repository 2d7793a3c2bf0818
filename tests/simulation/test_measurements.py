"""Replays of tables with known columns, replicates, bounds, grades and answers."""

import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import simulate

BOTH = {"gain": "max", "price": "min"}


@pytest.fixture
def line():
    x = np.arange(12.0)
    return pd.DataFrame({"id": [f"R{i}" for i in range(12)], "x": x, "gain": 10 * x})


def everything(table, objectives=None, n=12, **options):
    """The lines of one replay that goes through all ``n`` candidates, by the rows' names."""
    options = {"methods": "random", "error_every": None, "repeats": 1} | options
    runs = simulate(table, objectives, n_initial=2, budget=n, keep_initial=True, **options)
    assert len(runs) == n * options["repeats"]
    assert runs.n_left.iloc[-1] == 0
    return runs.set_index(table.id[runs.row].to_numpy())


def test_known_columns_stay_visible_and_their_limits_narrow_the_rows(line):
    line["price"], seen = line.x % 4, []
    options = {"known": ["price"], "constraints": ["price <= 2"], "methods": "pnd"}
    runs = everything(line, BOTH, 9, callbacks=[lambda c: seen.append(c.table)], **options)
    assert seen[0].price.equals(line.price)
    assert seen[0].gain.count() == 2
    assert set(runs.index[runs.stratum == 1]) == {"R8", "R9", "R10"}
    search = everything(line, None, 9, hit=["gain >= 60", "price <= 2"], known=["price"])
    assert set(search.index[search.hit]) == {"R6", "R8", "R9", "R10"}
    given = simulate(
        line,
        hit=["gain >= 60", "price <= 2"],
        known=["price"],
        initial=[11, 10],
        keep_initial=True,
        n_steps=1,
        repeats=1,
        methods="random",
    )
    assert given.hit[:2].tolist() == [False, True]


def test_replicates_are_judged_by_their_mean_and_a_pick_reveals_one(line):
    again = line.iloc[[2, 2, 11]].assign(gain=[200.0, 23.0, 108.0])
    table, seen = pd.concat([line, again], ignore_index=True), set()

    def spy(campaign):
        seen.update(campaign.measured.query("id == 'R2'").gain)

    runs = everything(table, {"gain": "max"}, repeats=8, callbacks=[spy])
    assert (runs.index.value_counts() == 8).all()
    assert set(runs.stratum["R11"]) == {1}
    assert set(runs.stratum["R2"]) == {4}
    assert seen == {20, 200, 23}
    search = everything(table, hit="gain >= 100", initial=[14, 13], initial_hits=0)
    assert search.hit[:2].tolist() == [True, False]
    assert (search.n_left.iloc[0], search.n_hits.iloc[-1]) == (1, 1)


def test_a_bound_counts_only_as_far_as_it_is_certain(line):
    line["gain"] = [">100", "<50", "<5", "failed", *range(40, 120, 10)]
    search = everything(line, hit="gain <= 45")
    assert set(search.index[search.hit]) == {"R2", "R4"}
    line["price"] = [0, *range(11, 0, -1)]
    runs = everything(line, {"gain": "min", "price": "min"}, methods="pnd", error_every=100)
    assert runs.stratum[["R0", "R1", "R2", "R3"]].tolist() == [1, 2, 1, 0]
    assert runs.hypervolume.iloc[-1] == pytest.approx(1)
    assert runs.hypervolume.iloc[0] < 0.9
    assert runs.hypervolume.is_monotonic_increasing
    assert 0 < runs.global_error.iloc[-1] < 1


def test_grades_and_answers_replay(line):
    line["gain"] = np.repeat(["poor", "fair", "good"], 4)
    line["stable"] = ["yes", "no"] * 6
    options = {"levels": {"gain": ["poor", "fair", "good"]}, "constraints": ["stable"]}
    runs = everything(line, {"gain": "max"}, methods="pnd", **options)
    assert set(runs.index[runs.stratum == 1]) == {"R8", "R10"}
    assert runs.stratum["R11"] == 0
