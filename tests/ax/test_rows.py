"""The strategy on an experiment whose parameters are the table's columns."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, DerivedParameterConfig, RangeParameterConfig
from ax.exceptions.core import SearchSpaceExhausted

from botorch_pareto_shell import CandidatePool
from botorch_pareto_shell.ax import pool_parameters, pool_strategy

U, V = (RangeParameterConfig(name, (0.0, 1.0), "float") for name in "uv")
KIND = ChoiceParameterConfig("kind", ["a", "b"], "str", is_ordered=False)


def measure(p):
    return {"zest": 100 + 10 * p["u"], "alpha": 1 + p["u"] ** 2 + p["v"]}


def client_of(table, parameters, constraints=None, features=None):
    client = Client()
    client.configure_experiment(parameters, constraints)
    client.configure_optimization("zest, -alpha")
    client.set_generation_strategy(pool_strategy(CandidatePool(table, features or list(table))))
    return client


def all_proposals(client, **options):
    with pytest.warns(UserWarning, match="are left"):
        points = list(client.get_next_trials(1000, **options).values())
    with pytest.raises(SearchSpaceExhausted):
        client.get_next_trials(1, **options)
    return pd.DataFrame(points)


@pytest.fixture
def grid():
    return pd.DataFrame(product([0.1, 0.3, 0.7], [0.0, 0.5], "ab"), columns=["u", "v", "kind"])


def test_columns_as_parameters_give_the_rows_that_the_row_parameter_gives(make_lab, table):
    rows = make_lab(table).run(5, 1, 3)
    client, points = client_of(table[["u", "v"]], [V, U]), []
    for n in (5, 1, 3):
        for trial, point in client.get_next_trials(n).items():
            client.complete_trial(trial, measure(point))
            points.append(point)
    assert points == table.iloc[rows][["u", "v"]].to_dict("records")


def test_an_experiment_under_way_goes_on_with_rows_of_the_table_and_keeps_its_data(table):
    client = Client(random_seed=0)
    client.configure_experiment([U, V])
    client.configure_optimization("zest, -alpha")
    client.configure_generation_strategy(method="random_search")
    for trial, point in client.get_next_trials(8).items():
        client.complete_trial(trial, measure(point))
    best = {"u": 1.0, "v": 0.0}
    client.complete_trial(client.attach_trial(best), measure(best))
    strategy = pool_strategy(CandidatePool(table, ["u", "v"]))
    client.set_generation_strategy(strategy)
    assert strategy.evidence.rows.tolist() == [-1] * 9
    assert best in [point for point, *_ in client.get_pareto_frontier()]
    elsewhere = {"u": 0.4, "v": 0.6}
    assert client.predict([elsewhere])[0]["zest"][0] == pytest.approx(104, abs=0.5)
    proposed = pd.DataFrame(client.get_next_trials(4).values())
    assert len(proposed.merge(table)) == 4
    assert proposed.v.mean() < 0.25


def test_each_row_is_proposed_once_and_a_rounding_error_does_not_hide_a_trial(grid):
    client = client_of(pd.concat([grid, grid[:2]]), [U, V, KIND])
    client.attach_trial({"u": 0.1 + 0.2, "v": -0.0, "kind": "b"})
    proposed = all_proposals(client)
    assert len(proposed) == len(proposed.drop_duplicates().merge(grid)) == 11
    assert proposed.query("u == 0.3 and v == 0 and kind == 'b'").empty


def test_bounds_choices_and_parameter_constraints_narrow_the_rows(grid):
    narrow = RangeParameterConfig("u", (0.2, 1.0), "float")
    client = client_of(
        grid, [narrow, V, ChoiceParameterConfig("kind", ["a"], "str")], ["u + v <= 1"]
    )
    expected = grid.query("u >= 0.2 and u + v <= 1 and kind == 'a'")
    assert sorted(all_proposals(client).to_numpy().tolist()) == expected.to_numpy().tolist()


def test_fixed_parameters_narrow_the_rows(grid):
    proposed = all_proposals(
        client_of(grid, [U, V, KIND]), fixed_parameters={"kind": "b", "u": 0.3}
    )
    assert sorted(proposed.to_numpy().tolist()) == [[0.3, 0.0, "b"], [0.3, 0.5, "b"]]


def test_grids_integers_booleans_constants_and_derived_parameters_keep_axs_types():
    table = pd.DataFrame({"u": [0.3, 0.6, 0.7], "n": [1, 2, 2.5], "hot": [True, False, True]})
    parameters = [
        RangeParameterConfig("u", (0.0, 1.0), "float", step_size=0.1),
        RangeParameterConfig("n", (0, 5), "int"),
        ChoiceParameterConfig("hot", [True, False], "bool", is_ordered=True),
        ChoiceParameterConfig("site", ["north"], "str"),
        DerivedParameterConfig("twice", "2 * n", "int"),
    ]
    client = client_of(table, parameters)
    points = sorted(client.get_next_trials(2).values(), key=lambda p: p["n"])
    assert points[0] == {"u": pytest.approx(0.3), "n": 1, "hot": True, "site": "north", "twice": 2}
    assert all(map(client._experiment.search_space.check_membership, points))
    with pytest.raises(SearchSpaceExhausted):
        client.get_next_trials(1)


def test_a_column_named_row_does_not_displace_the_position(grid):
    table = grid.assign(row=np.arange(12) % 3 + 50)
    client = client_of(table, pool_parameters(CandidatePool(table, ["u"])))
    assert sorted(all_proposals(client).row) == list(range(12))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ([U, V, KIND, RangeParameterConfig("w", (0.0, 1.0), "float")], "no column 'w'"),
        ([U, V], "do not tell row 0 from row 1"),
        ([RangeParameterConfig("u", (2.0, 3.0), "float"), V, KIND], "No row of the table lies"),
        ([RangeParameterConfig("row", (0, 12), "int")], "made for a different table"),
        (
            [
                U,
                V,
                ChoiceParameterConfig("kind", ["a", "b"], "str", False, {"a": ["u"], "b": ["v"]}),
            ],
            "'kind', as it is a hierarchical",
        ),
    ],
)
def test_a_search_space_that_does_not_fit_the_table_is_refused_by_name(grid, parameters, message):
    with pytest.raises(ValueError, match=message):
        client_of(grid, parameters).get_next_trials(1)


def test_a_trial_in_a_category_that_the_table_lacks_is_named(grid):
    client = client_of(grid, [U, V, ChoiceParameterConfig("kind", list("abc"), "str", False)])
    client.attach_trial({"u": 0.1, "v": 0.0, "kind": "c"})
    with pytest.raises(ValueError, match="Trial 0"):
        client.get_next_trials(1)
