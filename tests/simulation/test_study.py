import joblib
import moocore
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from botorch_pareto_shell import Campaign, shell_error, simulate, strata
from botorch_pareto_shell.datasets import islands, synthetic
from botorch_pareto_shell.metrics import global_error
from botorch_pareto_shell.models import fit_forest

BOTH = {"y1": "max", "y2": "max"}
OUTCOMES = list(BOTH)
SMALL = {"n_initial": 5, "n_steps": 6, "repeats": 2}


@pytest.fixture
def table():
    return synthetic("circular", 120).rename(index="r{}".format)


def spied(table, objectives=BOTH, **options):
    """The runs, and for each campaign the tables that it held after each observation."""
    seen = {}

    def spy(campaign):
        seen.setdefault(campaign, []).append(campaign.table)

    return simulate(table, objectives, callbacks=[spy], **SMALL | options), seen


def measured(table):
    return table.dropna().index.tolist()


def test_the_picks_are_those_of_a_campaign_run_by_hand(table):
    runs, seen = spied(table, methods="pnd", repeats=1)
    ((replayed, (start, *_)),) = seen.items()
    campaign = Campaign(start, BOTH, method="pnd", seed=replayed.planner.seed)
    for row in runs["row"]:
        assert campaign.suggest(1).index.tolist() == [row]
        campaign.observe(table.loc[[row]])


def test_the_metrics_are_the_papers(table):
    runs, seen = spied(table, methods="hpi", repeats=1, shell=2, model="gp")
    ((campaign, tables),) = seen.items()
    Y = table[OUTCOMES]
    stratum = pd.Series(strata(Y), table.index)[runs["row"]]
    assert runs["step"].tolist() == [1, 2, 3, 4, 5, 6]
    assert runs["stratum"].tolist() == stratum.tolist()
    assert runs["n_front"].tolist() == (stratum == 1).cumsum().tolist()
    np.testing.assert_allclose(runs["mean_stratum"], stratum.expanding().mean())
    front = Y[strata(Y).numpy() == 1]
    reference = front.min() - 0.1 * (front.max() - front.min())

    def volume(rows):
        return moocore.hypervolume(-rows.to_numpy(), ref=-reference.to_numpy())

    for line, held in zip(runs.itertuples(), tables[1:], strict=True):
        again = Campaign(held, BOTH, model="gp", seed=campaign.planner.seed)
        predicted = again.predict()[["y1_pred", "y2_pred"]]
        assert line.global_error == pytest.approx(global_error(Y, predicted))
        assert line.shell_error == pytest.approx(shell_error(Y, predicted, 2))
        assert line.hypervolume == pytest.approx(volume(held[OUTCOMES].dropna()) / volume(front))


def test_a_campaign_holds_only_the_outcomes_that_it_asked_for(table):
    runs, seen = spied(table, methods="pnd", repeats=1)
    ((campaign, tables),) = seen.items()
    assert campaign.pool.table[OUTCOMES].isna().all(axis=None)
    assert len(initial := measured(tables[0])) == 5
    for step, held in enumerate(tables):
        assert set(held[OUTCOMES].dropna(how="all").index) == {*initial, *runs["row"][:step]}


@pytest.mark.parametrize("method", ["pnd", "hpi", "pje", "scv", "ehvi"])
def test_outcomes_that_were_not_asked_for_cannot_change_a_pick(table, method):
    runs, seen = spied(table, methods=method, repeats=1)
    unasked = table.index.difference(measured(*(tables[-1] for tables in seen.values())))
    table.loc[unasked, OUTCOMES] = np.random.default_rng(0).normal(0, 100, (len(unasked), 2))
    scrambled, _ = spied(table, methods=method, repeats=1)
    assert scrambled["row"].tolist() == runs["row"].tolist()
    assert scrambled["stratum"].tolist() != runs["stratum"].tolist()


def test_methods_share_initial_rows_and_seeds_within_a_repeat(table):
    _, seen = spied(table, methods=["pje", "random"])
    starts = [(campaign.planner.seed, measured(tables[0])) for campaign, tables in seen.items()]
    assert starts[0] == starts[1] != starts[2] == starts[3]


@pytest.mark.parametrize("model", ["gp", "forest"])
def test_every_criterion_that_seeks_the_front_beats_random(model):
    methods = ["pnd", "hpi", "ehvi", "random"]
    runs = simulate(
        synthetic("linear", 400), BOTH, methods=methods, model=model, n_steps=20, repeats=2
    )
    depth = runs[runs["step"] == 20].groupby("method")["mean_stratum"].mean()
    assert (2 * depth.drop("random") < depth["random"]).all()


def test_the_front_is_taken_over_the_feasible_rows(table):
    runs = simulate(table, BOTH, constraints=["y1 <= 0.4"], n_steps=15, repeats=1)
    feasible = table[table["y1"] <= 0.4]
    expected = pd.Series(strata(feasible[OUTCOMES]), feasible.index)
    assert runs["stratum"].tolist() == expected.reindex(runs["row"], fill_value=0).tolist()
    wasted = (runs["stratum"] == 0).groupby(runs["method"]).sum()
    assert wasted["auto"] < wasted["random"]


@settings(max_examples=15)
@given(st.integers(0, 4), st.integers(1, 9), st.integers(1, 4), st.integers(1, 4))
def test_any_protocol_gives_distinct_picks_and_errors_when_due(n_initial, n_steps, batch, every):
    runs = simulate(
        synthetic("bat", 30),
        BOTH,
        methods="pje",
        n_initial=n_initial,
        n_steps=n_steps,
        batch_size=batch,
        error_every=every,
        repeats=1,
    )
    assert runs["row"].nunique() == len(runs) == n_steps
    revealed = [*range(batch, n_steps, batch), n_steps]
    due = {min(s for s in revealed if s >= k) for k in (*range(every, n_steps, every), n_steps)}
    assert set(runs.dropna(subset="global_error")["step"]) == {s for s in due if n_initial + s >= 3}


def test_a_failed_row_fails_again_and_is_in_no_stratum():
    table = synthetic("linear", 12).astype({"y1": object})
    table.loc[:5, "y1"] = "failed"
    runs = simulate(table, BOTH, methods="pnd", n_initial=2, repeats=1)
    assert len(runs) == 10
    assert (runs["stratum"] == 0).tolist() == (runs["row"] <= 5).tolist()


def test_one_objective_has_the_best_row_for_its_front(table):
    runs = simulate(table.drop(columns="y2"), {"y1": "min"}, methods="pnd", n_steps=15, repeats=1)
    assert runs.loc[runs["stratum"] == 1, "row"].tolist() == [table["y1"].idxmin()]
    assert runs["hypervolume"].iloc[-1] == pytest.approx(1)


def test_a_search_starts_from_a_hit_counts_only_picks_and_spends_its_budget():
    table = islands()
    options = {"hit": "hit", "budget": 31, "n_initial": 1, "n_steps": None, "model": "neighbors"}
    runs, seen = spied(table, None, methods=["greedy", "rollout", "random"], **options)
    assert all(tables[0]["hit"].dropna().tolist() == [1] for tables in seen.values())
    assert runs["hit"].tolist() == (table["hit"][runs["row"]] == 1).tolist()
    assert runs["n_hits"].equals(runs.groupby(["method", "repeat"])["hit"].cumsum())
    found = runs[runs["step"] == 30].groupby("method")["n_hits"].mean()
    assert runs["step"].max() == 30
    assert (found.drop("random") > 2 * found["random"]).all()


@pytest.mark.parametrize("hit", ["hit", "hit >= 1"])
def test_a_search_runs_with_the_default_model_and_methods(hit):
    runs = simulate(islands(300).assign(x3=range(300)), hit=hit, ignore=["x3"], **SMALL)
    assert runs.groupby("method").size().to_dict() == {"auto": 12, "random": 12}


def test_a_molecule_that_does_not_parse_is_neither_initial_nor_picked():
    smiles = ["C", "CC", "CCO", "no such", "CCN", "CCCC", "CO"]
    table = pd.DataFrame({"smiles": smiles, "score": range(7)})
    with pytest.warns(UserWarning, match="no such"):
        _, seen = spied(table, None, hit="score >= 3", n_initial=3, n_steps=None, repeats=3)
    assert all(measured(tables[-1]) == [0, 1, 2, 4, 5, 6] for tables in seen.values())


def test_more_steps_than_rows_gives_the_rest_with_a_notice(table):
    with pytest.warns(UserWarning, match="leaves 110 of 500 steps"):
        runs = simulate(table, BOTH, methods="random", n_steps=500, repeats=1, error_every=None)
    assert len(runs) == 110


def test_time_is_reported_only_when_asked_for(table):
    assert "seconds" not in simulate(table, BOTH, methods="random", **SMALL)
    seconds = simulate(table, BOTH, methods="pnd", timing=True, **SMALL)["seconds"][:6]
    assert (seconds.diff().fillna(seconds) > 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["pnd", "ehiv"]}, "Did you mean 'ehvi'"),
        ({"methods": ["pnd", "pnd"]}, "distinct names"),
        ({"methods": []}, "at least one method"),
        ({"methods": "pnd", "method": "hpi"}, "got both"),
        ({"repeats": 0}, "repeats"),
        ({"n_steps": 2.5}, "n_steps"),
        ({"n_initial": 120}, "table's 120 rows"),
        ({"budget": 10}, "budget of 10"),
        ({"constraints": "y1 >= 9"}, "meets the constraints"),
        ({"objectives": None, "hit": "y1 >= 9"}, "is a hit"),
        ({"features": ["x1", "y1"]}, "cannot be a feature"),
    ],
)
def test_bad_settings_are_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        simulate(table, **{"objectives": BOTH} | options)


def test_an_unknown_outcome_is_named(table):
    table.loc["r7", "y2"] = None
    with pytest.raises(ValueError, match="'y2' has no value in row r7"):
        simulate(table, BOTH)


def test_workers_and_a_dask_cluster_give_the_same_numbers(table):
    distributed = pytest.importorskip("distributed")

    def noisy(X, Y):
        return fit_forest(X, Y + 0.1 * torch.randn_like(Y))

    options = {"methods": ["pnd", "random"], "model": noisy, **SMALL, "repeats": 4}
    serial = simulate(table, BOTH, **options)
    assert not serial.equals(simulate(table, BOTH, seed=1, **options))
    assert_frame_equal(simulate(table, BOTH, n_jobs=2, **options), serial, check_exact=True)
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        distributed.Client(cluster),
        distributed.get_task_stream() as stream,
        joblib.parallel_config(backend="dask"),
    ):
        assert_frame_equal(simulate(table, BOTH, **options), serial, check_exact=True)
    assert len(stream.data) >= 8


def test_constraints_from_an_iterator_hold_in_every_campaign(table):
    once, listed = (
        simulate(table, BOTH, methods="pnd", constraints=kind(["y1 <= 0.3"]), **SMALL)
        for kind in (iter, list)
    )
    assert_frame_equal(once, listed)


def test_results_that_a_method_never_asked_for_are_refused(table):
    with pytest.raises(TypeError, match="results"):
        simulate(table, BOTH, results=table[OUTCOMES][:30], budget=100, **SMALL)
