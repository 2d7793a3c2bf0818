"""Measurements as they come, through Campaign, the command line and the report."""

import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from botorch_pareto_shell import (
    Campaign,
    CandidatePool,
    DoubtWarning,
    PoolExhaustedError,
    planner,
    read_table,
    screen_dataset,
    write_table,
)
from botorch_pareto_shell.assessment import hidden_front
from botorch_pareto_shell.findings import identify, identify_unencoded
from botorch_pareto_shell.report import write_report
from botorch_pareto_shell.tables.goals import Goal
from botorch_pareto_shell.tables.ledger import Ledger
from tests.lab import GOAL, OBJECTIVES, blanked, command, printed, reactions, texts
from tests.oracles import peel

TRUTH = reactions()
YIELD = {"yield": "max"}
PRICED = blanked(TRUTH, outcomes=["yield"])
YIELDS = PRICED.drop(columns="cost")
BEST, WORST = TRUTH["yield"][:12].idxmax(), TRUTH["yield"][:12].idxmin()


def saved(table, path):
    write_table(table, path)
    return path


def replicated(row, values, table=YIELDS):
    copies = table.loc[[row] * len(values)].assign(**{"yield": values})
    return pd.concat([table, copies], ignore_index=True)


def page_of(campaign, tmp_path):
    write_report(campaign, tmp_path / "report.html", n=2)
    return (tmp_path / "report.html").read_text("utf-8").rpartition("<body>")[2]


def test_a_column_that_every_row_has_is_known_exact_and_never_marked(tmp_path):
    campaign = Campaign(PRICED, OBJECTIVES)
    assert campaign.counts == {"measured": 12, "pending": 0, "failed": 0, "open": 48}
    picks = campaign.suggest(3)
    assert picks.cost_low.tolist() == picks.cost_high.tolist() == picks.cost.tolist()
    assert campaign.table.cost.equals(TRUTH.cost)
    campaign.observe(TRUTH.loc[picks.index, ["yield"]])
    seen = TRUTH.loc[campaign.measured.index]
    on_front = np.array(peel(seen[["yield", "cost"]].to_numpy() * [1, -1])) == 1
    assert campaign.front().index.tolist() == seen.index[on_front].tolist()
    page = page_of(campaign, tmp_path)
    assert "used as given: cost" in page
    assert "judge it on cost" not in page

    before = texts(path := saved(PRICED, tmp_path / "t.csv"))
    rows = printed("suggest", path, *GOAL, "-n", 3, "--save-table", path)
    assert rows.id.tolist() == picks.id.tolist()
    before.loc[picks.index, "yield"] = "pending"
    assert texts(path).equals(before)


@pytest.mark.parametrize("cell", [1.0, "failed", ">50"])
def test_nothing_is_known_in_a_table_without_an_open_row(cell):
    table = TRUTH.astype({"yield": object})
    table.loc[3, "yield"] = cell
    assert Campaign(table, OBJECTIVES).goal.known == ()


def test_a_library_gives_the_known_column_and_the_results_the_rest(tmp_path):
    library, log = saved(TRUTH.drop(columns="yield"), tmp_path / "l.csv"), tmp_path / "r.csv"
    options = ["suggest", library, *GOAL, "--id", "id", "--results", log, "--save-table", log]
    first, second = printed(*options), printed(*options)
    assert texts(log).to_numpy().tolist() == [[rows.id[0], "pending"] for rows in (first, second)]


def test_prices_for_some_open_rows_are_named_or_declared():
    table = PRICED.assign(cost=TRUTH.cost[:40])
    with pytest.warns(DoubtWarning, match="28 rows have a value of cost.*--known cost"):
        Campaign(table, OBJECTIVES).preview()
    campaign = Campaign(table, OBJECTIVES, known=["cost"])
    assert (campaign.counts["open"], "cost" in campaign.pool.features) == (48, False)
    assert "cost (known for only some rows)" in campaign.pool.report
    given, predicted = campaign.predict([20, 50]).eval("cost_high - cost_low")
    assert given == 0 < predicted
    campaign.observe(TRUTH.loc[[20, 50], ["yield", "cost"]])
    campaign.observe(TRUTH.loc[[51], ["cost"]].assign(**{"yield": None}))
    assert (campaign.counts["measured"], campaign.notes) == (14, [])
    assert campaign.table.cost.dropna().equals(TRUTH.cost[[*range(40), 50, 51]])


def test_a_result_with_another_known_value_counts_as_made():
    campaign = Campaign(PRICED, OBJECTIVES)
    with pytest.warns(UserWarning, match="20 .cost 1.0, not"):
        campaign.observe(pd.DataFrame({"yield": [5.0], "cost": [1.0]}, [20]))
    assert campaign.front().cost[20] == campaign.evidence.known[20, 1] == 1


@pytest.mark.parametrize("goal", [{"objectives": YIELD}, {"hit": "yield > 40"}, {"hit": "good"}])
def test_a_limit_on_a_known_column_narrows_the_rows_and_what_is_found(goal):
    table = YIELDS.assign(good=TRUTH["yield"][:12] > 40)
    campaign = Campaign(table, **goal, constraints="temp <= 900")
    assert "temp" in campaign.pool.features
    assert 0 < len(campaign.front()) == (campaign.front().temp <= 900).sum()
    within = TRUTH[12:].query("temp <= 900").index
    assert sorted(campaign.suggest(len(within)).index) == list(within)
    with pytest.raises(PoolExhaustedError, match="limit on"):
        campaign.suggest()


def test_a_stream_reads_a_known_column(tmp_path):
    table = blanked(reactions(2500), outcomes=["yield"]).astype({"yield": float})
    table.to_parquet(tmp_path / "t.parquet")
    campaign = screen_dataset(tmp_path / "t.parquet", OBJECTIVES, keep=8)
    assert (campaign.goal.known, campaign.counts["measured"]) == (("cost",), 12)
    assert len(campaign.pool) < len(table)


def test_a_lucky_replicate_is_not_the_front_and_is_named(tmp_path):
    low = TRUTH["yield"][WORST]
    table = replicated(WORST, [150, low - 1, low + 1])
    table["date"] = ["2024-01-05"] * 60 + ["2024-02-06"] * 3
    campaign, named = Campaign(table, YIELD), f"Replicates disagree: yield of {TRUTH.id[WORST]}"
    with pytest.warns(DoubtWarning, match=named):
        every = campaign.front(99)
    assert (every.index[0], len(every), campaign.counts["measured"]) == (BEST, 12, 12)
    assert every.loc[WORST, ["yield", "n"]].tolist() == pytest.approx([(3 * low + 150) / 4, 4])
    assert named in page_of(campaign, tmp_path)
    result = command("front", saved(table, tmp_path / "t.csv"), "--max", "yield")
    assert named in result.stderr
    assert texts(io.StringIO(result.stdout)).id.tolist() == [TRUTH.id[BEST]]


@pytest.mark.parametrize("dropped", [[], ["id"], ["temp", "conc", "solvent"]])
def test_equal_replicates_are_one_hit(dropped, tmp_path):
    top = TRUTH["yield"][BEST]
    path = saved(replicated(BEST, [top, top]).drop(columns=dropped), tmp_path / "t.csv")
    assert printed("front", path, "--hit", f"yield >= {top}").n.tolist() == ["3"]


@pytest.mark.parametrize("on", [None, "id"])
@pytest.mark.parametrize("dropped", [[], ["note"], ["id"]])
def test_candidates_are_the_same_with_and_without_a_pool(dropped, on):
    table = replicated(0, [1.0, 2.0, 3.0, None]).assign(note=["a"] + [None] * 63)
    table.loc[61, "id"], table.loc[62, "temp"] = "new", 301
    table, on = table.drop(columns=dropped), None if "id" in dropped else on
    identify_unencoded(ledger := Ledger(table, Goal.parse(YIELD)), on)
    pool = CandidatePool(table, outcomes=["yield"], identifier=on)
    identify(encoded := Ledger(table, ledger.goal), pool, on)
    expected = [0, 0 if "id" in dropped else 61, 62, 0]
    assert ledger.same[60:].tolist() == encoded.same[60:].tolist() == expected


@pytest.mark.parametrize(
    ("name", "cells", "options", "measured"),
    [
        ("date", ["2024-01-05"] * 60 + ["2024-02-06"], {}, 12),
        ("date", ["2024-01-05"] * 60 + ["2024-02-06"], {"features": ["temp", "conc"]}, 12),
        ("note", [None] * 20 + ["order it"] + [None] * 39 + ["again"], {}, 12),
        ("purity", [*range(12), *[None] * 48, 99], {}, 12),
        ("purity", [*range(14), *[None] * 46, 99], {}, 12),
        ("additive", [None] * 58 + [1, 2, 1], {}, 13),
        ("lab", ["a"] * 60 + ["b"], {"ignore": ["lab"]}, 13),
    ],
)
def test_without_identifiers_only_what_is_run_tells_rows_apart(name, cells, options, measured):
    table = replicated(0, [50.0]).drop(columns="id").assign(**{name: cells})
    assert Campaign(table, YIELD, **options).counts["measured"] == measured


@pytest.mark.parametrize(
    ("cells", "goal", "is_found", "is_named"),
    [
        ([194, "<5", 195, 196], ["--max", "yield"], True, True),
        ([194, "<10000"], ["--max", "yield"], True, False),
        ([194, "<5"], ["--hit", "yield >= 90"], False, True),
        ([1, ">10000", 1.2, 1.1], ["--hit", "yield <= 2"], False, True),
        (["<5", "<500"], ["--hit", "yield <= 500"], True, False),
    ],
)
def test_a_bound_among_replicates_is_named_if_they_contradict_it(
    cells, goal, is_found, is_named, tmp_path
):
    table = replicated(20, cells)
    result = command("front", saved(table, tmp_path / "t.csv"), *goal)
    assert (TRUTH.id[20] in texts(io.StringIO(result.stdout)).id.tolist()) == is_found
    assert (f"Replicates disagree: yield of {TRUTH.id[20]}" in result.stderr) == is_named


def test_rows_that_have_only_a_price_may_be_hidden_front_rows():
    campaign = Campaign(PRICED.assign(cost=TRUTH.cost[:59]), OBJECTIVES)
    assert hidden_front(campaign.planner, campaign.evidence).value > 1


def test_a_pool_without_the_identifiers_does_not_merge_twins():
    table = replicated(20, [None]).assign(id=[f"x{i}" for i in range(61)])
    pool = CandidatePool(table[["temp", "conc"]])
    assert Campaign(table, YIELD, features=pool).counts["open"] == 49


def test_noise_gives_each_place_a_chance_and_shows_the_near_misses(tmp_path):
    table = YIELDS.copy()
    table.loc[20] = table.loc[BEST]
    table.loc[20, ["id", "yield"]] = "twin", TRUTH["yield"][BEST] - 0.1
    assert "p_front" not in Campaign(table, YIELD).front()
    campaign = Campaign(table, YIELD, noise={"yield": 3.0})
    assert campaign.front(99).p_front.sum() >= 1 - 1e-9
    assert (campaign.front().index.tolist(), campaign.near_misses().index[0]) == ([BEST], 20)
    assert '<table id="near">' in page_of(campaign, tmp_path)
    path = saved(table, tmp_path / "t.csv")
    assert "twin (row 22)" in command("front", path, "--max", "yield", "--noise", "yield=3").stderr


@pytest.mark.parametrize("on", [None, "id"])
def test_a_row_that_is_measured_again_keeps_both_values_even_if_they_agree(on):
    campaign = Campaign(YIELDS, YIELD, noise={"yield": 5.0}, on=on)
    picks = campaign.suggest(3, remeasure=1)
    assert (picks.index < 12).tolist() == [False, False, True]
    assert picks["yield"].isna().all()
    reopened = Campaign(campaign.table, YIELD, noise={"yield": 5.0}, on=on)
    for each in (campaign, reopened):
        assert each.pending.id.tolist()[-1] == picks.id.iloc[-1]
        each.observe(TRUTH.loc[picks.index, ["id", "yield"]], on)
        assert (len(each.pending), each.evidence.n_spent, each.counts["measured"]) == (0, 15, 14)
        assert each.front(99).n[picks.index[-1]] == 2


@pytest.mark.parametrize(
    ("source", "target"), [("t.csv",) * 2, ("t.xlsx",) * 2, ("t.parquet",) * 2, ("t.csv", "u.xlsx")]
)
def test_a_repeat_is_saved_as_a_pending_copy_of_its_row(source, target, tmp_path):
    table = PRICED.assign(purity=TRUTH.conc[:12] + 90, date=pd.Series(["2024-01-05"] * 12))
    path, target = saved(table, tmp_path / source), tmp_path / target
    options = [*GOAL, "--noise", "yield=5", "--remeasure", 1, "--save-table", target]
    name = printed("suggest", path, *options).id[0]
    first, again = (row for _, row in read_table(target).query("id == @name").iterrows())
    assert (float(first["yield"]), again["yield"]) == (TRUTH["yield"][int(name)], "pending")
    of_the_run = ["yield", "purity", "date"]
    assert first.drop(of_the_run).equals(again.drop(of_the_run))
    assert float(first.purity) == pytest.approx(table.purity[int(name)])
    assert all(pd.isna(cell) or cell == "" for cell in again[["purity", "date"]])


def test_a_repeat_in_a_campaign_starts_without_the_other_results_of_its_row():
    table = YIELDS.drop(columns="id").assign(purity=TRUTH.conc[:12] + 90)
    campaign = Campaign(table, YIELD, noise={"yield": 5.0})
    assert campaign.suggest(1, remeasure=1).purity.isna().all()
    assert (len(campaign.table), campaign.table.purity.count()) == (61, 12)
    assert Campaign(campaign.table, YIELD).counts == campaign.counts


def test_a_repeat_is_a_further_pending_line_of_a_results_file(tmp_path):
    library = saved(TRUTH.drop(columns=["yield", "cost"]), tmp_path / "l.csv")
    log = saved(TRUTH.loc[:11, ["id", "yield"]], tmp_path / "r.csv")
    options = ["--max", "yield", "--id", "id", "--results", log, "--save-table", log]
    names = [
        printed("suggest", library, *options, "--noise", "yield=5", "--remeasure", 1).id[0]
        for _ in "ab"
    ]
    assert names[0] != names[1]
    assert texts(log)[12:].to_numpy().tolist() == [[name, "pending"] for name in names]


def test_bounds_noise_and_units_last_through_a_saved_table(tmp_path):
    table = YIELDS.assign(**{"yield": TRUTH["yield"][:12].map("{} mg".format)})
    campaign = Campaign(table, YIELD)
    campaign.observe(pd.DataFrame({"yield": ["<30", "50 ± 2", "40"]}, [20, 21, 22]))
    assert campaign.table["yield"][20:23].tolist() == ["<30 mg", "50 ± 2 mg", "40 mg"]
    assert campaign.evidence.censored[-3:, 0].tolist() == [-1, 0, 0]
    assert campaign.evidence.Yvar[-2, 0] == 4
    later = Campaign(read_table(saved(campaign.table, tmp_path / "t.xlsx")), YIELD)
    assert later.preview(2).id.tolist() == campaign.preview(2).id.tolist()
    with pytest.raises(ValueError, match="in g in the results, but in mg in the table"):
        campaign.observe(pd.DataFrame({"yield": ["1 g"]}, [23]))


def test_a_bound_is_a_hit_only_if_it_is_certain_and_is_shown_as_a_bound(tmp_path):
    table = YIELDS.copy()
    table.loc[:11, "yield"] = [">90", ">50", "<99", 95, *range(30, 38)]
    campaign = Campaign(table, hit="yield >= 90")
    assert campaign.front()["yield"].to_dict() == {0: ">90", 3: 95}
    assert "&gt;90" in page_of(campaign, tmp_path)


def test_yes_no_limits_and_grades_keep_their_words(tmp_path):
    grade = pd.cut(TRUTH["yield"], 3, labels=["poor", "fair", "good"]).astype(str)
    answers = pd.DataFrame({"grade": grade, "stable": np.where(TRUTH.conc < 0.6, "Yes", "No")})
    table = YIELDS.drop(columns="yield").join(answers[:12])
    options = {"constraints": "stable", "levels": {"grade": ["poor", "fair", "good"]}}
    campaign = Campaign(table, {"grade": "max"}, **options)
    campaign.observe(answers[12:20].assign(stable=answers.stable == "Yes"))
    assert_frame_equal(campaign.table[list(answers)][:20], answers[:20], check_dtype=False)
    expected = answers[:20].query("grade == 'good' and stable == 'Yes'")
    assert_frame_equal(campaign.front()[list(answers)], expected, check_dtype=False)
    assert campaign.predict().grade_high.max() <= 2
    assert "chance of stable" in page_of(campaign, tmp_path)
    goal = ["--max", "grade", "--constraint", "stable", "--levels", "grade=poor,fair,good"]
    rows = printed("front", saved(campaign.table, tmp_path / "t.csv"), *goal)
    assert rows.id.tolist() == TRUTH.id[expected.index].tolist()


def test_the_chance_of_success_is_shown_once_a_run_has_failed(tmp_path):
    table = blanked(TRUTH, 30, ["yield"]).drop(columns="cost")
    assert "p_success" not in Campaign(table, YIELD).preview()
    table.loc[table[:30].query("temp > 1100").index, "yield"] = "failed"
    chances = (campaign := Campaign(table, YIELD)).predict().p_success
    assert chances[table.temp > 1300].max() < 0.5 < chances[table.temp < 900].min()
    assert "chance of success" in page_of(campaign, tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Far from all other"),
        (["--bounds", "yield=0,"], "Far from"),
        (["--bounds", "yield=0,200"], "Outside the bounds"),
    ],
)
def test_a_typing_error_is_named(options, message, tmp_path):
    table = YIELDS.copy()
    table.loc[5, "yield"] = 19100
    for name in ("front", "suggest"):
        told = command(name, saved(table, tmp_path / "t.csv"), "--max", "yield", *options).stderr
        assert message in told
        assert "yield of 005 (row 7) is 19100" in told


def test_a_pool_that_is_made_again_keeps_the_given_ones_kinds():
    table = YIELDS.assign(additive=[None, 1.0, 2.0] * 20)
    kinds = {"temp": "log"}
    pool = CandidatePool(table, outcomes=["yield"], kinds=kinds, zero_if_blank=["additive"])
    campaign = Campaign(table, YIELD, features=pool)
    with pytest.warns(UserWarning, match="Made at other settings"):
        campaign.observe(pd.DataFrame({"temp": [555], "yield": [50.0]}, [20]))
    assert campaign.pool is not pool
    assert (campaign.pool.kinds, campaign.pool.zero_if_blank) == (pool.kinds, ["additive"])


def test_the_front_of_a_large_measured_table_fits_no_gp_of_it_all(monkeypatch):
    sizes, fit_gp = [], planner.learner.fit_gp
    monkeypatch.setattr(
        planner.learner, "fit_gp", lambda X, *a, **k: sizes.append(len(X)) or fit_gp(X, *a, **k)
    )
    rng = np.random.default_rng(0)
    x = np.r_[np.linspace(0, 1, 2500), 1.0]
    y = (x + 0.01 * rng.normal(size=len(x))).astype(object)
    y[3], y[5] = "<0.1", -1000.0
    with pytest.warns(DoubtWarning, match="-1000"):
        front = Campaign(pd.DataFrame({"x": x, "y": y}), {"y": "max"}).front()
    assert front.x.item() > 0.95
    assert 0 < front.p_front.item() < 1
    assert max(sizes) <= 2000


def test_failed_in_one_cell_ends_a_row_that_has_no_value():
    a, b = [1, 2, 3, "failed", "failed", None], [3, 1, 2, "pending", "pending", None]
    campaign = Campaign(pd.DataFrame({"t": range(6), "a": a, "b": b}), {"a": "max", "b": "min"})
    assert campaign.counts == {"measured": 3, "pending": 0, "failed": 2, "open": 1}
    campaign.observe(pd.DataFrame({"a": [None], "b": [2.5]}, [3]))
    assert campaign.counts == {"measured": 4, "pending": 0, "failed": 1, "open": 1}
    assert campaign.table.loc[3, ["a", "b"]].tolist() == ["failed", 2.5]


def test_a_heading_with_a_unit_is_offered_for_its_bare_name():
    with pytest.raises(ValueError, match=r"Did you mean 'Yield \(%\)'"):
        Campaign(pd.DataFrame({"t": range(3), "Yield (%)": None}), {"yield": "max"})
