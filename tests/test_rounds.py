"""Plates, conditions for a round, money and groups, through ``Campaign``."""

import numpy as np
import pandas as pd
import pytest
import torch
from botorch.acquisition import AcquisitionFunction

from botorch_pareto_shell import Campaign, CandidatePool, PoolExhaustedError
from botorch_pareto_shell.methods import HIT_METHODS, METHODS

FRONT = {"objectives": {"y": "max", "z": "min"}}
HITS = {"hit": "y >= 1.1"}
EVERY_METHOD = [
    *({**FRONT, "method": name} for name in [*METHODS, "hpi>pnd"]),
    *({**HITS, "method": name, "model": "neighbors"} for name in HIT_METHODS),
    {**HITS, "method": "lookahead", "model": "gp"},
]


def lab(measured=12, n=72):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(n).round(3), "temp": np.resize([90, 105, 120], n)})
    table["ligand"] = rng.choice(list("ABCD"), n)
    table["price"] = (10 ** rng.random(n)).round(2)
    table["y"] = table.x + (table.temp - 90) / 60 + 0.1 * (table.ligand == "A")
    table["z"] = 1 + table.x**2 + 0.1 * rng.random(n)
    table.loc[measured:, ["y", "z"]] = np.nan
    return table


class Listed(AcquisitionFunction):
    """Gives each row of the pool a fixed value."""

    def __init__(self, s, values, log):
        super().__init__(s.model)
        self.X, self.values, self._log, self.X_pending = s.X, torch.tensor(values), log, None

    def forward(self, X):
        return self.values[(X == self.X).all(-1).int().argmax(-1)].double()


def scored(values, log=False, options=(), **columns):
    """A campaign with three free measured rows, whose open rows have these values and columns."""
    table = pd.DataFrame({"value": values, **columns}, range(3, 3 + len(values)))
    first = table.iloc[[0, 0, 0]].set_axis(range(3)).assign(y=[1.0, 2.0, 4.0])
    table = pd.concat([first.assign(**{"price": 0} if "price" in table else {}), table])
    table["x"] = np.arange(len(table))

    def method(s):
        return Listed(s, table.value.to_numpy(), log)

    return Campaign(table, {"y": "max"}, features=["x"], method=method, **dict(options))


def picked(campaign, n, **options):
    return (campaign.preview(n, **options).index - 3).tolist()


@pytest.mark.parametrize("measured", [0, 12])
@pytest.mark.parametrize("goal", EVERY_METHOD, ids=lambda goal: goal["method"])
def test_every_method_keeps_to_a_plate_the_conditions_and_the_budget(goal, measured):
    table = lab(measured)
    budget = table.price[:measured].sum() + 30
    campaign = Campaign(table, **goal, cost="price", budget=budget, diverse="ligand")
    rows = campaign.preview(3, same=["temp"], where=["temp <= 105", "ligand != A"])
    assert (len(rows), rows.temp.nunique(), rows.index.is_unique) == (3, 1, True)
    assert rows.temp.max() <= 105
    assert "A" not in set(rows.ligand)
    assert rows.batch_cost.tolist() == pytest.approx([rows.price.sum()] * 3)
    with pytest.warns(UserWarning, match="the cheapest costs .* is left of the budget"):
        rows = campaign.plan(40).rows
    assert 0 <= 30 - rows.price.sum() + 1e-9 < table.price[measured:].drop(rows.index).min()
    assert "price" not in campaign.pool.features


@pytest.mark.parametrize("others", [0, 20])
def test_the_plate_is_that_of_the_best_batch_and_not_of_the_best_row(others):
    values = [9, 1, 1, 5, 5, 4, 20, 20, *[2] * 3 * others]
    plates = [*"aaabbbcc", *map(str, np.repeat(range(others), 3))]
    campaign = scored(values, plate=plates)
    assert picked(campaign, 3, same="plate") == [3, 4, 5]
    assert picked(campaign, 2, same="plate") == [6, 7]
    assert picked(campaign, 3, same="plate", where="plate != b") == [0, 1, 2]
    assert picked(campaign, 3) == [6, 7, 0]


def test_logarithms_are_added_up_as_amounts():
    campaign = scored(np.log([0.9, 1e-9, 0.2, 0.2]), log=True, plate=list("aabb"))
    assert picked(campaign, 2, same="plate") == [0, 1]


def test_a_batch_that_no_plate_can_fill_says_so():
    with pytest.warns(UserWarning, match="Only 2 of the 3 .* shares the batch's values"):
        assert picked(scored([1, 1, 3, 2], plate=list("aabb")), 3, same="plate") == [2, 3]


def test_a_plate_is_chosen_for_its_money_and_can_be_paid_for():
    columns = {"plate": list("aabbcc"), "price": [10, 10, 2, 2, 1, 1]}
    campaign = scored([8, 8, 4, 4, 1, 1], options={"cost": "price"}, **columns)
    assert picked(campaign, 2, same="plate") == [2, 3]
    campaign = scored([8, 8, 4, 4, 1, 1], options={"cost": "price", "budget": 3}, **columns)
    assert picked(campaign, 2, same="plate") == [4, 5]


def test_first_plates_are_full_and_take_the_levels_in_turn():
    table = lab(0)
    table.loc[:1, "temp"] = 60
    campaign = Campaign(table, **FRONT, ignore="price", kinds={"temp": "category"})
    plates = [campaign.suggest(4, same="temp").temp.tolist() for _ in range(3)]
    assert sorted(plates) == [[90] * 4, [105] * 4, [120] * 4]


def test_a_plate_whose_runs_fail_is_not_chosen():
    table = lab(24).astype({"y": object, "z": object})
    table.loc[(table.index < 24) & (table.temp == 120), ["y", "z"]] = "failed"
    campaign = Campaign(table, {"y": "max"}, ignore=["price", "z"])
    assert set(campaign.preview(4, same="temp").temp) == {105}


@pytest.mark.parametrize("remeasure", [1, 3])
def test_repeats_keep_to_the_plate_and_the_conditions(remeasure):
    campaign = Campaign(lab(18), **FRONT, ignore="price")
    rows = campaign.preview(3, remeasure=remeasure, same="temp", where="temp < 120")
    assert (rows.temp.nunique(), (rows.index < 18).sum()) == (1, remeasure)
    assert rows.temp.max() < 120


def test_rows_ruled_out_for_a_round_stay_rivals_and_come_back():
    campaign = Campaign(lab(), {"y": "max"}, ignore=["price", "z"], method="ppo")
    before = campaign.preview(2)
    assert campaign.preview(1, where="temp == 90").acq_value.item() < 0.05
    assert campaign.preview(2).equals(before)
    with pytest.raises(PoolExhaustedError, match="no open row meets the conditions"):
        campaign.preview(1, where="temp > 500")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"same": ["tmep"]}, "Did you mean 'temp'"),
        ({"same": ["y"]}, "same to name .* outcome 'y'"),
        ({"where": ["y > 1"]}, "where to name .* outcome 'y'"),
        ({"where": ["ligand != E"]}, "no ligand of 'E'"),
    ],
)
def test_a_bad_round_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Campaign(lab(0), **FRONT).suggest(2, **options)


@pytest.mark.parametrize("log", [False, True])
def test_rows_are_taken_by_worth_for_their_cost(log):
    values, prices = np.random.default_rng(1).random((2, 40)) + 0.01
    campaign = scored(np.log(values) if log else values, log, {"cost": "price"}, price=prices)
    assert picked(campaign, 10) == np.argsort(-values / prices)[:10].tolist()


def test_a_criterion_that_is_negative_is_not_divided_by_a_cost():
    with pytest.raises(ValueError, match="best value of Listed is -1"):
        picked(scored([-1.0, -2.0], options={"cost": "price"}, price=[1, 9]), 1)


def test_free_rows_come_first_unless_hopeless_and_outlast_the_budget():
    options = {"cost": "price", "budget": 0.3}
    campaign = scored([1, 1, 1, 0.5, 1e-6, 0.9], options=options, price=[0.1, 0.1, 0.1, 0, 0, 0.1])
    with pytest.warns(UserWarning, match="Only 5 of the 6"):
        assert picked(campaign, 6) == [3, 0, 1, 2, 4]


def test_a_retry_of_a_failed_row_in_the_results_is_paid_for():
    table = lab(0).drop(columns=["y", "z"]).assign(price=40, id=[f"r{i}" for i in range(72)])
    results = pd.DataFrame({"id": ["r1", "r1", "r2", "r2"], "y": ["failed", "failed", "failed", 2]})
    campaign = Campaign(table, {"y": "max"}, results=results, on="id", cost="price")
    assert (campaign.spent, campaign.counts["measured"], campaign.counts["failed"]) == (160, 1, 1)


def test_pending_failed_and_repeated_rows_are_paid_for():
    table = lab(0).drop(columns="z").assign(price=10)
    campaign = Campaign(table, {"y": "max"}, cost="price", budget=75)
    first = campaign.suggest(5).index
    campaign.observe(pd.DataFrame({"y": [1.0, 1.2, 1.5, "failed"]}, first[:4]))
    campaign.observe(pd.DataFrame({"y": [1.01]}, first[:1]))
    assert campaign.spent == 60
    with pytest.warns(UserWarning, match="Only 1 of the 3 .* 5 is left of the budget of 75"):
        assert campaign.suggest(3, remeasure=2).index[0] in first
    for same in (campaign, Campaign(campaign.table, {"y": "max"}, cost="price", budget=75)):
        assert same.spent == 70
        with pytest.raises(PoolExhaustedError, match="the cheapest costs 10"):
            same.suggest(2, remeasure=1, same="temp")


def test_the_price_that_a_result_gives_is_the_one_charged():
    campaign = Campaign(lab(0), **FRONT, cost="price")
    with pytest.warns(UserWarning, match="price 99"):
        campaign.observe(pd.DataFrame({"y": 1.0, "z": 1.0, "price": 99}, [4]))
    assert campaign.spent == 99


def test_a_condition_on_the_cost_reads_its_currency():
    campaign = scored([9, 1, 2], options={"cost": "price"}, price=["$1,200", "$900", "$950"])
    assert picked(campaign, 2, where="price < 1000") == [2, 1]


@pytest.mark.parametrize(
    ("prices", "where"),
    [
        (["$1,200", "$900", "$950"], "price < $1,000"),
        (["$1,200", "$900", "$950"], "$900 <= price <= $950"),
        (["$1,200", "$900", "$950"], "price != $1,200"),
        (["$1,200", "$900", "$950"], "price in ($900, 950)"),
        (["1.200,50 €", "900 €", "950 €"], "price < 1.000 €"),
        (["12 h", "8 h", "9 h"], "price <= 9 h"),
    ],
)
def test_a_limit_on_the_cost_may_be_written_as_the_costs_are(prices, where):
    campaign = scored([9, 1, 2], options={"cost": "price"}, price=prices)
    assert picked(campaign, 2, where=where) == [2, 1]


def test_a_limit_in_another_currency_is_refused():
    campaign = scored([9, 1, 2], options={"cost": "price"}, price=["$12", "$9", "$8"])
    with pytest.raises(ValueError, match=r"such as '\$12', got '10 €'"):
        campaign.preview(where="price < 10 €")


def test_a_recipe_is_bought_where_it_is_cheapest():
    table = pd.concat([lab(0, 6), lab(0, 6).assign(price=0.5)], ignore_index=True)
    assert set(Campaign(table, **FRONT, cost="price").preview(6).index) == set(range(6, 12))


def test_a_cost_may_be_an_objective_too():
    campaign = Campaign(lab(), {"y": "max", "price": "min"}, cost="price", ignore="z")
    assert campaign.pool.features == ["x", "temp", "ligand"]
    assert campaign.preview(2).price.max() < 3


def test_a_first_batch_is_cheap_and_covers_the_groups():
    table = lab(0).assign(family=np.resize(list("pqrstuvw"), 72))
    rows = Campaign(table, **HITS, features=["x"], diverse="family").preview(8)
    assert rows.family.nunique() == 8
    rows = Campaign(table, **HITS, cost="price").preview(8)
    assert rows.price.mean() < 0.7 * table.price.mean()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": "prize"}, "Did you mean 'price'"),
        ({"cost": ["price"]}, "cost to name one column"),
        ({"cost": "y"}, "row 12: expected a cost"),
        ({"cost": "price", "budget": 0}, "budget above 0"),
        ({"cost": "price", "budget": "50"}, "budget above 0"),
        ({"budget": 20.5}, "whole number"),
        ({"cost": "price", "features": ["x", "price"]}, "cannot be a feature"),
        ({"cost": "price", "features": CandidatePool(lab(), ["price"])}, "cannot be a feature"),
        ({"diverse": "scaffold"}, "a column of SMILES"),
        ({"diverse": True}, "diverse to name one column"),
        ({"diverse": "y"}, "outcome 'y'"),
    ],
)
def test_bad_terms_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Campaign(lab(), **FRONT, **options)


def test_a_group_gives_less_after_its_finds_its_pending_rows_and_within_a_batch():
    # The measured rows are in group a, and one of them is the front.
    campaign = scored([20, 9, 8, 7, 6, 3.4], options={"diverse": "kind"}, kind=list("aabbcd"))
    assert picked(campaign, 6) == [2, 4, 0, 5, 3, 1]
    campaign.observe(pd.DataFrame({"y": ["pending"]}, [5]))
    assert picked(campaign, 3) == [4, 0, 5]
    assert campaign.found_by_group().to_dict() == {"a": 1}


def test_hits_are_weighed_by_those_expected_of_their_group():
    table = lab(20).drop(columns=["z", "price"])
    campaign = Campaign(table, **HITS, diverse="ligand")
    p = campaign.predict().p_hit[20:]
    held = table.ligand[table.y >= 1.1].value_counts().reindex(list("ABCD"), fill_value=0) + 0.0
    expected = []
    for _ in range(12):
        expected.append(row := (p / (1 + 4 * table.ligand.map(held))).drop(expected).idxmax())
        held[table.ligand[row]] += p[row]
    assert campaign.preview(12).index.tolist() == expected


def test_hits_are_counted_by_scaffold():
    pytest.importorskip("rdkit")
    smiles = ["Cc1ccccc1", "OCCc1ccccc1", "CC1CCCCC1", "CCO", "Nc1ccccc1", "Cc1ccncc1", "CCCN"]
    table = pd.DataFrame({"smiles": smiles, "active": [1, 1, 1, 0, None, None, None]})
    campaign = Campaign(table, hit="active", diverse="Scaffold")
    assert campaign.found_by_group().to_dict() == {"c1ccccc1": 2, "C1CCCCC1": 1}
    assert campaign.front().scaffold.tolist() == ["c1ccccc1", "c1ccccc1", "C1CCCCC1"]
    assert campaign.evidence.groups.tolist() == [0, 0, 2, 3, 0, 5, 3]
    assert campaign.preview(1).index[0] == 5
