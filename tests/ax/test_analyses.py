import pytest
from ax.core.analysis_card import NotApplicableStateAnalysisCard

from botorch_pareto_shell import ShellTracker
from botorch_pareto_shell.ax import StrataAnalysis, shell_analyses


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
