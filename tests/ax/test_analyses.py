import pytest
from ax.api.client import Client
from ax.core.analysis_card import NotApplicableStateAnalysisCard

from botorch_pareto_shell import CandidatePool, ShellTracker
from botorch_pareto_shell.ax import (
    RowSummary,
    StrataAnalysis,
    pool_parameters,
    pool_strategy,
    shell_analyses,
)


@pytest.mark.parametrize("knows_truth", [True, False])
def test_the_cards_show_the_trackers_numbers_and_say_what_they_rest_on(lab, knows_truth):
    rows, truth = lab.run(6, 4), lab.table if knows_truth else None
    tracker = ShellTracker(truth)
    tracker(lab.client)
    strata, progress, errors = cards = lab.client.compute_analyses(shell_analyses(truth), False)
    front = lab.true_front(range(60) if knows_truth else rows) & set(rows)
    assert set(strata.df.query("stratum == 1").row) == front
    assert progress.df.n_front.iloc[-1] == len(front)
    assert errors.df.shell_error.iloc[-1] == pytest.approx(tracker.history.shell_error.iloc[-1])
    assert errors.df.global_error.count() > 3
    for card in cards:
        assert ("measured rows only" in card.title) != knows_truth
        assert card.get_figure().data
    assert ("measured front" in progress.get_figure().layout.yaxis.title.text) != knows_truth


def test_the_strata_card_keeps_equal_rows_and_marks_infeasible_ones(make_lab, table):
    lab = make_lab(table.iloc[[2, 2, 0]], limits=["alpha <= 1.5"])
    lab.table = lab.table.assign(alpha=[1.0, 1.0, 2.0])
    lab.attach(range(3))
    (card,) = lab.client.compute_analyses([StrataAnalysis()], display=False)
    assert card.df.stratum.tolist() == [1, 1, 0]


def test_the_cards_wait_for_a_measurement(lab):
    lab.ask(2)
    for card in lab.client.compute_analyses(shell_analyses(), display=False):
        assert isinstance(card, NotApplicableStateAnalysisCard)


def test_the_summary_card_shows_each_trials_row(lab):
    rows = [*lab.run(3), *lab.ask().values()]
    cards = lab.client.compute_analyses([RowSummary(), RowSummary(["mass"])], display=False)
    assert cards[0].df[["u", "v"]].values.tolist() == lab.table[["u", "v"]].values[rows].tolist()
    assert cards[1].df.mass.tolist() == lab.table.mass.iloc[rows].tolist()


def test_columns_as_parameters_are_in_axs_own_summary_and_change_no_choice(lab, table):
    shown = {"name": [f"s{i}" for i in range(60)], "lot": 7, "gaps": table.u.mask(table.v > 0.5)}
    pool, client = CandidatePool(table.assign(**shown), ["u", "v"]), Client()
    client.configure_experiment(pool_parameters(pool, ["u", *shown]))
    client.configure_optimization("zest, -alpha")
    client.set_generation_strategy(pool_strategy(pool))
    for n in (6, 2):
        for trial, point in client.get_next_trials(n).items():
            client.complete_trial(trial, lab.result(point["row"]))
    summary, rows = client.summarize(), lab.run(6, 2)
    assert summary.row.tolist() == rows
    assert summary.name.tolist() == [f"s{row}" for row in rows]
    assert summary.u.tolist() == table.u.iloc[rows].tolist()
    assert int(client._generation_strategy.evidence.free.sum()) == 52


def test_a_column_with_too_many_choices_for_ax_is_named(make_table):
    pool = CandidatePool(make_table(1001).assign(name=[f"s{i}" for i in range(1001)]), ["u"])
    with pytest.raises(ValueError, match=r"'name' has 1,001.*RowSummary"):
        pool_parameters(pool, ["name"])
