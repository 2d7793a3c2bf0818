import pytest
from botorch.acquisition import UpperConfidenceBound
from pandas.testing import assert_frame_equal

from botorch_pareto_shell import simulate, stock
from botorch_pareto_shell.datasets import synthetic
from botorch_pareto_shell.models import fit_forest

TABLE = synthetic("bat", 40).drop(columns="y2").rename(index="{:03}".format)


def study(folder, *, stop_at=None, table=TABLE, **options):
    """The runs, and how many campaigns had to be run for them."""
    campaigns = set()

    def watch(campaign):
        campaigns.add(campaign)
        if len(campaigns) == stop_at:
            raise KeyboardInterrupt

    defaults = {"objectives": {"y1": "max"}, "n_steps": 3, "repeats": 3}
    runs = simulate(table, checkpoint=folder, callbacks=[watch], **defaults | options)
    return runs, len(campaigns)


def test_an_interrupted_study_runs_only_the_rest_and_gives_the_same_table(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        study(tmp_path, stop_at=5)
    resumed, n_run = study(tmp_path)
    assert n_run == 2
    assert_frame_equal(resumed, study(None)[0], check_exact=True)


def test_more_repeats_or_methods_reuse_what_is_there(tmp_path):
    study(tmp_path, methods=["pnd"], repeats=2)
    assert study(tmp_path, methods=["hpi", "pnd"], repeats=3)[1] == 4


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"n_steps": 4},
        {"shell": 2},
        {"model": "forest"},
        {"objectives": {"y1": "min"}},
        {"constraints": "y1 <= 1"},
        {"table": TABLE.assign(y1=TABLE["y1"] ** 2)},
        {"table": TABLE.assign(x1=TABLE["x1"] ** 2)},
    ],
)
def test_other_data_or_settings_reuse_nothing(tmp_path, change):
    study(tmp_path, repeats=1)
    assert study(tmp_path, repeats=1, **change)[1] == 2


def test_functions_are_told_apart_by_their_code_and_values(tmp_path):
    def n_run(n_trees, beta):
        methods = {"ucb": stock(UpperConfidenceBound, beta=beta)}
        model = lambda X, Y: fit_forest(X, Y, n_trees=n_trees)  # noqa: E731
        return study(tmp_path, repeats=1, methods=methods, model=model)[1]

    assert [n_run(8, 1.0), n_run(8, 1.0), n_run(9, 1.0), n_run(8, 2.0)] == [1, 0, 1, 1]
