import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.features import trends
from botorch_pareto_shell.models import NeighborClassifier
from botorch_pareto_shell.posterior.marginals import Predictor
from botorch_pareto_shell.report import write_report
from tests.lab import command

MAX = {"y": "max"}


@pytest.fixture(scope="module")
def truth():
    """Effects of levels, which a few measurements cannot find and a related table can."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(product(range(12), range(8), [20, 40, 60]), columns=["a", "b", "temp"])
    y, z = (rng.normal(size=12)[rows.a] + rng.normal(size=8)[rows.b] for _ in range(2))
    rows = rows.assign(y=y + rows.temp / 40, z=z - rows.temp / 40)
    return rows.assign(a="ligand " + rows.a.astype(str), b="base " + rows.b.astype(str))


def blank(truth, outcomes=("y",)):
    return truth[["a", "b", "temp"]].assign(**dict.fromkeys(outcomes, np.nan))


def fifth(truth):
    return truth.sample(frac=0.2, random_state=0)


def play(campaign, truth, rounds):
    for _ in range(rounds):
        campaign.observe(truth.loc[campaign.plan(5).rows.index, campaign.goal.measured])
    return campaign


def agreement(campaign, values):
    return pd.Series(campaign.pool.levels[:, 0].numpy()).corr(values.reset_index(drop=True))


@pytest.mark.parametrize(
    ("goal", "merit"),
    [
        ({"objectives": MAX}, lambda y: y),
        ({"objectives": {"y": "min"}}, lambda y: -y),
        ({"objectives": {"y": 1.0}}, lambda y: -(y - 1).abs()),
        ({"hit": "y <= -1000"}, lambda y: -y),
        ({"hit": ["y >= 0.5", "y <= 1.5"]}, lambda y: -(y - 1).abs()),
    ],
)
def test_side_data_chooses_the_first_batch_but_for_one_control(truth, goal, merit):
    table = blank(truth).assign(guess=truth.y)
    picks = Campaign(table, **goal, estimates={"y": "guess"}).suggest(6).index
    ranks = merit(truth.y).rank(pct=True)[picks].to_numpy()
    assert np.delete(ranks, 2).min() > 0.9
    assert ranks[2] < 0.3


def test_a_target_that_the_side_data_does_not_span_is_in_other_units(truth):
    table = blank(truth).assign(guess=1000 + truth.y)
    picks = Campaign(table, {"y": 1.0}, estimates={"y": "guess"}).suggest(8).index
    assert 0.25 < truth.y.rank(pct=True)[picks].median() < 0.75


def test_the_first_batch_is_near_the_front_and_within_the_limits(truth):
    table, both = blank(truth, "yz"), {"y": "max", "z": "max"}
    picks = Campaign(table, both, earlier=truth).suggest(8).index.delete(2)
    beaten = [((truth.y > truth.y[i]) & (truth.z > truth.z[i])).sum() for i in picks]
    assert max(beaten) < 10
    picks = Campaign(table, MAX, constraints="z >= 0", earlier=truth).suggest(8).index.delete(2)
    assert truth.z[picks].min() > truth.z.quantile(0.35)


def test_it_counts_in_no_front_or_budget_and_is_no_feature(truth):
    table = blank(truth).assign(guess=fifth(truth).y)
    campaign = Campaign(table, MAX, budget=5, estimates={"y": "guess"}, earlier=[truth])
    assert campaign.pool.features == ["a", "b", "temp"]
    assert (campaign.counts["measured"], len(campaign.front())) == (0, 0)
    assert [(each.source, each.n) for each in campaign.trust()] == [
        ("guess", 58),
        ("earlier campaign 1", 288),
    ]
    assert "taken at its word" in str(campaign.trust()[0])
    assert len(play(campaign, truth, 1).measured) == 5


@pytest.mark.parametrize("goal", [{"objectives": MAX}, {"hit": "y >= 2.5"}])
def test_a_related_campaign_in_other_units_finds_more(truth, goal):
    earlier = fifth(truth).assign(y=lambda rows: 500 + 30 * rows.y)
    found = [
        (play(Campaign(blank(truth), **goal, earlier=side), truth, 2).measured.y >= 2.5).sum()
        for side in (None, earlier)
    ]
    assert found[1] >= max(7, found[0] + 3)


@pytest.mark.parametrize(
    ("guess", "verdict"),
    [
        (lambda y: y, "is trusted"),
        (lambda y: -y, "is read in reverse"),
        (lambda y: np.random.default_rng(0).permutation(y), "is set aside"),
    ],
)
def test_the_weight_is_learned(truth, guess, verdict):
    table = blank(truth).assign(guess=guess(truth.y))
    campaign = play(Campaign(table, MAX, estimates={"y": "guess"}), truth, 6)
    assert verdict in str(campaign.trust()[0])
    assert campaign.measured.y.max() > truth.y.quantile(0.98)


@pytest.mark.parametrize("source", ["estimates", "earlier"])
def test_labels_follow_side_data_also_before_the_first_hit(truth, source):
    truth = truth.assign(active=truth.y >= 2, guess=truth.y)
    side = {"estimates": {"active": "guess"}} if source == "estimates" else {"earlier": truth[::2]}
    table = blank(truth, ["active"]).assign(guess=truth.guess).astype({"active": object})
    table.loc[truth.y.nsmallest(2).index, "active"] = False
    campaign = Campaign(table, hit="active", ignore="guess", **side)
    assert play(campaign, truth, 2).measured.active.sum() >= 8  # of which chance would give 1


def test_a_search_leaves_side_data_that_has_given_ten_misses(truth):
    table = blank(truth, ["active"]).assign(guess=-truth.y)
    campaign = Campaign(table, hit="active", estimates={"active": "guess"})
    labels = truth.assign(active=truth.y >= 2)
    campaign.observe(labels.nsmallest(10, "y")[["active"]])
    assert isinstance(campaign.planner.fit(campaign.evidence), NeighborClassifier)
    assert play(campaign, labels, 4).measured.active.sum() >= 3


@pytest.mark.parametrize("options", [{"same": ["temp"]}, {"where": ["temp < 60"]}])
def test_the_first_batch_keeps_to_the_terms_of_the_round(truth, options):
    table = blank(truth).assign(price=1.0 + truth.index % 3)
    picks = Campaign(table, MAX, earlier=truth, cost="price", budget=30).suggest(5, **options)
    assert picks.temp.nunique() == 1 if "same" in options else picks.temp.max() < 60
    assert truth.y.rank(pct=True)[picks.index].median() > 0.85


def test_a_related_campaign_finds_more_of_a_front(truth):
    front = [i for i in truth.index if not ((truth.y > truth.y[i]) & (truth.z > truth.z[i])).any()]
    both, found = {"y": "max", "z": "max"}, []
    for side in (None, fifth(truth)):
        campaign = play(Campaign(blank(truth, "yz"), both, earlier=side), truth, 3)
        found.append(campaign.measured.index.isin(front).sum())
    assert found[1] >= max(5, 2 * found[0])


def test_a_trend_is_for_its_own_outcome_when_another_is_known(truth):
    table = blank(truth).assign(z=truth.z, guess=truth.y)
    table.loc[:2, "y"] = [1.0, 1.0, 1.01]
    campaign = Campaign(table, {"z": "min", "y": "max"}, estimates={"y": "guess"})
    assert campaign.goal.known == ("z",)
    assert campaign.trust()[0].correlation > 0.9


def test_the_fast_posterior_is_botorchs_and_the_model_is_the_one_fitted(truth):
    table = blank(truth, "yz").assign(guess=fifth(truth).y)
    campaign = Campaign(table, {"y": "max", "z": "min"}, estimates={"y": "guess"}, model="gp")
    model, X = play(campaign, truth, 2).planner.fit(campaign.evidence), campaign.pool.X[:30]
    fast, slow = Predictor(model)(X), model.posterior(X[:, None])
    assert Predictor(model).exact()
    torch.testing.assert_close(fast.mean.T, slow.mean[:, 0])
    torch.testing.assert_close(fast.std.T.square(), slow.variance[:, 0])
    for gp in model.models:  # At the best constant mean, these weights sum to 0.
        prior = gp.likelihood(gp.forward(gp.train_inputs[0]))
        weights = torch.linalg.solve(prior.covariance_matrix, gp.train_targets - prior.mean)
        assert abs(weights.sum()) < 1e-6


def test_an_earlier_table_may_differ_in_rows_levels_columns_and_cells(truth):
    now = truth[truth.a != "ligand 0"]
    earlier = truth[truth.a != "ligand 1"].drop(columns=["z", "temp"]).sample(90, random_state=0)
    earlier = earlier.astype({"y": object}).rename(columns={"y": "Y"}).assign(operator="Kim")
    earlier.iloc[:4, 2] = ["failed", "pending", None, "<-2"]
    earlier.index = [0] * 90
    campaign = Campaign(blank(now, "yz"), {"y": "max", "z": "max"}, earlier={"2024": earlier})
    assert [each[:3] for each in campaign.trust()] == [("y", "2024", 87)]
    assert agreement(campaign, now.y) > 0.8


def test_a_column_that_is_constant_here_says_which_earlier_rows_are_alike(truth):
    some = truth.sample(120, random_state=0)
    earlier = pd.concat([some.assign(metal="Pd"), some.assign(metal="Ni", y=some.z)])
    for metal, values in (("Pd", truth.y), ("Ni", truth.z)):
        campaign = Campaign(blank(truth).assign(metal=metal), MAX, earlier=earlier)
        assert agreement(campaign, values) > 0.9
        torch.testing.assert_close(campaign.pool.encode(blank(truth)), campaign.pool.X)


def test_new_rows_carry_their_own_estimates_or_are_given_predicted_ones(truth):
    table = blank(truth).assign(guess=fifth(truth).y)
    pool, given = (
        Campaign(table, MAX, estimates={"y": ["guess"]}).pool,
        table.guess.notna().tolist(),
    )
    torch.testing.assert_close(pool.encode(table), pool.X)
    gaps = (pool.encode(table.drop(columns="guess")) - pool.X)[:, -1].abs()
    assert gaps[given].min() > 0
    assert gaps[~np.array(given)].max() < 1e-12


def test_a_large_source_is_modelled_from_some_of_its_rows(truth, monkeypatch):
    monkeypatch.setattr(trends, "_MOST_ROWS", 60)
    campaign = Campaign(blank(truth), MAX, earlier=truth)
    assert len(campaign.pool.trends[0]._model.parts[0].model.train_targets) == 60
    assert agreement(campaign, truth.y) > 0.9


def test_a_saved_table_goes_on_alike_also_after_a_result_from_outside_it(truth):
    table, side = blank(truth).assign(guess=fifth(truth).y), {"estimates": {"y": "guess"}}
    campaign = play(Campaign(table, MAX, **side, earlier=fifth(truth)), truth, 1)
    with pytest.warns(UserWarning, match="added"):
        campaign.observe(truth.iloc[[0], :4].assign(temp=50).set_axis([999]))
    again = Campaign(campaign.table, MAX, **side, earlier=fifth(truth))
    pd.testing.assert_frame_equal(again.preview(3), campaign.preview(3))


@pytest.mark.parametrize("options", [{}, {"bounds": {"y": (0, None)}}, {"model": "forest"}])
def test_molecules_stay_packed(options):
    pytest.importorskip("rdkit")
    smiles = ["C" * n + end for n in range(1, 11) for end in ("O", "N", "Cl", "F")]
    truth = pd.DataFrame({"smiles": smiles, "y": [float(len(s)) for s in smiles]})
    table = truth.assign(y=np.nan, guess=truth.y[::2])
    campaign = Campaign(table, MAX, estimates={"y": "guess"}, earlier=truth[1::3], **options)
    assert campaign.pool.packed.dtype == torch.uint8
    assert (play(campaign, truth, 2).measured.y >= truth.y.quantile(0.9)).sum() >= 3
    torch.testing.assert_close(campaign.pool.encode(table), campaign.pool.X)


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ({"estimates": "guess"}, "Expected estimates such as"),
        ({"estimates": {"guess": "y"}}, "as {outcome: column}, for 'y'"),
        ({"estimates": {"y": "gues"}}, "gues"),
        ({"estimates": {"y": "y"}}, "is measured"),
        ({"estimates": {"y": "a"}}, "a number"),
        ({"estimates": {"y": "guess"}, "features": ["a", "guess"]}, "cannot be a feature"),
        ({"earlier": "old.csv"}, "earlier campaign 1 as a pandas DataFrame"),
        ({"earlier": pd.DataFrame({"a": [1]})}, "campaign 1: Expected a column for an outcome"),
        ({"earlier": pd.DataFrame({"y": [1, 2]})}, "at least 3 measured rows, got 2"),
        ({"earlier": pd.DataFrame({"y": [1, 2, 3], "c": [1, 2, 3]})}, "vary in a feature"),
        ({"earlier": pd.DataFrame({"y": [1, 2, 3], "temp": [1, 2, "hot"]})}, "campaign 1: .*hot"),
    ],
)
def test_bad_side_data_is_refused_by_name(truth, side, message):
    with pytest.raises(ValueError, match=message):
        Campaign(blank(truth).assign(guess=truth.y), MAX, **side)


def test_estimates_that_say_nothing_change_nothing(truth):
    with pytest.warns(UserWarning, match="Nothing is learned of y from guess"):
        campaign = Campaign(blank(truth).assign(guess=1.0), MAX, estimates={"y": "guess"})
    assert campaign.suggest(5).index.equals(Campaign(blank(truth), MAX).suggest(5).index)


def test_ax_takes_the_campaigns_pool(truth):
    client = pytest.importorskip("ax.api.client").Client()
    from botorch_pareto_shell.ax import pool_parameters, pool_strategy

    campaign = Campaign(blank(truth), MAX, earlier=fifth(truth))
    client.configure_experiment(parameters=pool_parameters(campaign.pool))
    client.configure_optimization(objective="y")
    client.set_generation_strategy(pool_strategy(campaign.pool, seed=0))
    for _ in range(2):
        rows = {trial: point["row"] for trial, point in client.get_next_trials(4).items()}
        assert list(rows.values()) == campaign.suggest(4).index.tolist()
        campaign.observe(truth.loc[list(rows.values()), ["y"]])
        for trial, row in rows.items():
            client.complete_trial(trial, {"y": truth.y[row]})


def test_the_command_line_and_the_report(truth, tmp_path):
    path, old = tmp_path / "table.csv", tmp_path / "old.csv"
    table = blank(truth).assign(y=truth.y[::40], guess=truth.y[::3]).round(3)
    table.assign(id=[f"r{i}" for i in table.index]).to_csv(path, index=False)
    fifth(truth).round(3).to_csv(old, index=False)
    words = ["suggest", path, "--max", "y", "--estimate", "y=guess", "--earlier", old, "-n", 3]
    campaign = Campaign(table, MAX, estimates={"y": "guess"}, earlier=pd.read_csv(old))
    result, before = command(*words), old.read_bytes()
    expected = [f"r{i}" for i in campaign.preview(3).index]
    assert pd.read_csv(io.StringIO(result.stdout)).id.tolist() == expected
    assert "guess (96 values) is trusted" in result.stderr
    assert command(*words, "-o", old).exit_code == 2
    assert old.read_bytes() == before
    write_report(campaign, tmp_path / "report.html")
    assert str(campaign.trust()[1]) in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("ours", "theirs"), [("{}", "{} °C"), ("{} °C", "{}")])
def test_an_earlier_table_is_read_in_the_tables_spelling(truth, ours, theirs):
    table = blank(truth).assign(temp=truth.temp.map(ours.format))
    rows = fifth(truth)
    alike = rows.assign(temp=rows.temp.map(ours.format))
    unlike = rows.assign(a=rows.a.str.upper(), temp=rows.temp.map(theirs.format))
    expected, found = (Campaign(table, MAX, earlier=e).pool.levels for e in (alike, unlike))
    torch.testing.assert_close(found, expected)
