"""The strategy in a search for hits."""

import numpy as np
import pandas as pd
import pytest
from ax.core.analysis_card import ErrorAnalysisCard
from ax.exceptions.core import SearchSpaceExhausted

from botorch_pareto_shell import Campaign, ShellTracker
from botorch_pareto_shell.ax import load_client, shell_analyses
from botorch_pareto_shell.methods import HIT_METHODS

HIT = "alpha <= 1.5"


@pytest.fixture
def table(make_table):
    return make_table().eval(f"active = {HIT}")


@pytest.mark.parametrize("hit", [HIT, "active"])
@pytest.mark.parametrize(
    "options", [*({"method": name} for name in HIT_METHODS), {"model": "neighbors"}], ids=str
)
def test_every_method_picks_what_a_campaign_picks(make_lab, table, hit, options):
    options = options | {"hit": hit, "budget": 9}
    lab = make_lab(table, "active" if hit == "active" else "-alpha", **options)
    lab.metrics = [hit.split()[0]]
    campaign = Campaign(table.assign(alpha=np.nan, active=np.nan), features=lab.pool, **options)
    for n in (4, 1, 2, 2):
        picks = campaign.suggest(n).index
        campaign.observe(table.loc[picks])
        assert table.index[lab.run(n)].equals(picks)
    predicted = lab.client.predict([{"row": 0}])[0][lab.metrics[0]]
    assert predicted[0] == pytest.approx(campaign.predict()[f"{lab.metrics[0]}_pred"].iloc[0])
    assert predicted[1] >= 0


def test_every_trial_counts_against_the_budget_also_after_a_reload(
    make_lab, table, tmp_path, warns
):
    lab = make_lab(table, "-alpha", hit=HIT, budget=9)
    lab.attach(range(4))
    failed, abandoned, _ = lab.ask(3)
    lab.client.mark_trial_failed(failed)
    lab.client.mark_trial_abandoned(abandoned)
    lab.client.save_to_json_file(tmp_path / "run.json")
    lab.client = load_client(tmp_path / "run.json", lab.pool)
    assert lab.strategy.planner.goal.conditions() == ["alpha ≤ 1.5"]
    with warns("Only 2 of the 5"):
        assert len(lab.ask(5)) == 2
    with pytest.raises(SearchSpaceExhausted, match="budget of 9"):
        lab.ask()


def test_outcome_constraints_are_further_conditions_of_a_hit(make_lab, table):
    lab = make_lab(table, "-alpha", ["zest >= 103"], hit=HIT, budget=14)
    lab.attach(range(10))
    assert table.iloc[lab.run(4)].eval(f"{HIT} and zest >= 103").sum() >= 3


# Ax's own diagnostics divide by each measured value, and a label may be 0.
@pytest.mark.filterwarnings("ignore:divide by zero:RuntimeWarning:ax.utils.stats.model_fit_stats")
def test_the_tracker_and_the_cards_count_hits(make_lab, table):
    lab = make_lab(table, "active", hit="active", budget=20)
    lab.metrics = ["active"]
    found = table.active.iloc[lab.run(6, 2, 2)].cumsum().tolist()
    for tracker in (ShellTracker(), ShellTracker(table)):
        tracker(lab.client)
        assert tracker.history.n_hits.tolist() == found
    cards = lab.client.compute_analyses(shell_analyses(), display=False)
    assert not any(isinstance(card, ErrorAnalysisCard) for card in cards)
    assert cards[1].df.n_hits.tolist() == found
    assert table.active.iloc[lab.client.get_best_parameterization()[0]["row"]]


def test_a_bad_label_an_unrelated_objective_and_a_misspelt_metric_are_named(make_lab, table):
    lab = make_lab(table, "active", hit="active")
    lab.client.complete_trial(*lab.ask(), {"active": 0.7})
    with pytest.raises(ValueError, match="0 or 1 for 'active' in trial 0"):
        lab.ask()
    with pytest.raises(ValueError, match="cannot honour the objective 'zest'"):
        make_lab(table, "zest", hit=HIT).ask()
    with pytest.raises(ValueError, match="names 'zets', which no completed trial"):
        make_lab(table, "-alpha", hit=[HIT, "zets > 1"]).run(1, 1)


def test_a_smiles_string_that_does_not_parse_is_set_aside(make_lab, warns):
    pytest.importorskip("rdkit")
    smiles = ["C" * n + "O" for n in range(1, 7)] + ["C(("]
    table = pd.DataFrame({"smiles": smiles, "zest": range(7), "alpha": np.arange(7.0)})
    with warns(r"C\(\("):
        lab = make_lab(table, "-alpha", hit=HIT)
    assert sorted(lab.run(3, 3)) == list(range(6))
    with pytest.raises(SearchSpaceExhausted):
        lab.ask()


def test_costs_and_groups_pick_as_a_campaign_does_and_survive_a_reload(make_lab, table, tmp_path):
    table = table.assign(price=np.resize([1.5, 4, 9], 60), kind=np.resize(list("abcd"), 60))
    options = {"hit": HIT, "cost": "Price", "diverse": "kind", "budget": 14.5}
    lab = make_lab(table, "-alpha", **options)
    campaign = Campaign(table.assign(alpha=np.nan), features=lab.pool, **options)
    for n in (4, 2):
        picks = campaign.suggest(n).index
        campaign.observe(table.loc[picks])
        assert table.index[lab.run(n)].equals(picks)
    lab.client.save_to_json_file(str(tmp_path / "lab.json"))
    lab.client = load_client(tmp_path / "lab.json", lab.pool)
    assert lab.strategy.evidence.paid == campaign.spent
    with pytest.raises(SearchSpaceExhausted, match=r"is left of the budget of 14\.5"):
        lab.run(*[1] * 9)
    assert 13 < lab.strategy.evidence.paid <= 14.5
