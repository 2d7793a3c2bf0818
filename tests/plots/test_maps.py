import pandas as pd
import pytest

from botorch_pareto_shell.plots import plot_search_map, plot_selection_density, plot_strata

TABLE = pd.DataFrame(
    {"gain": [3, 2, 1, 9, "pending"], "cost": [1, 2, 3, 900, None], "gap": [1, 2, 3, 4, 5]},
    index=list("abcde"),
)
GOAL = {"gain": "max", "cost": "min"}
RUNS = pd.DataFrame({"method": "pnd", "repeat": [0, 0, 1, 1], "row": list("abac")})


def drawn(figure):
    return {trace.name: "".join(trace.text) for trace in figure.data}


def test_strata_follow_the_directions_and_constraints():
    figure = plot_strata(TABLE, GOAL, constraints=["gap <= 3"], shell=2, picks=["c"])
    assert drawn(figure) == {
        "Front": "a",
        "Stratum 2": "b",
        "Beyond the 2-shell": "c",
        "Infeasible": "d",
        "Picked": "c",
    }


def test_an_axis_is_logarithmic_only_where_an_outlier_would_squash_it():
    layout = plot_strata(TABLE, GOAL).layout
    assert (layout.xaxis.type, layout.yaxis.type) == (None, "log")


@pytest.mark.parametrize(("objectives", "n_panels"), [({"gap": 2.2}, 1), (GOAL | {"gap": 2}, 3)])
def test_there_is_a_panel_for_each_pair(objectives, n_panels):
    assert len({trace.xaxis for trace in plot_strata(TABLE, objectives).data}) == n_panels


def test_density_is_the_share_of_repeats():
    (picked,) = plot_selection_density(RUNS, TABLE, GOAL).select_traces({"name": "Picked"})
    assert dict(zip(picked.text, picked.marker.color, strict=True)) == {"a": 1, "b": 0.5, "c": 0.5}


def test_the_search_map_tells_hits_from_misses_in_one_repeat():
    rows = drawn(plot_search_map(RUNS, TABLE, "gap", "cost", hit="gain >= 3", repeat=1))
    assert (rows["Hits in the table"], rows["Picked, a hit"]) == ("ad", "a")
    assert rows["Picked, a miss"] == "c"


def test_picks_from_another_table_are_named():
    with pytest.raises(ValueError, match="got z"):
        plot_strata(TABLE, GOAL, picks=["z"])


def test_density_leaves_out_a_pick_that_failed():
    table = TABLE.assign(gain=[3, "failed", 1, 9, 2])
    assert drawn(plot_selection_density(RUNS, table, GOAL))["Picked"] == "ca"


def test_a_row_with_only_a_bound_is_not_called_infeasible():
    table = pd.DataFrame({"ic": ["3", ">10000"]}, list("ab"))
    assert drawn(plot_strata(table, {"ic": "min"})) == {"Front": "a", "Only a bound": "b"}
