"""Situations that users bring, each through ``Campaign`` and through the command line."""

import io
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from botorch.models import SingleTaskGP
from torch.profiler import ProfilerActivity, profile

from botorch_pareto_shell import Campaign, NoSkillWarning, PoolExhaustedError, read_table
from botorch_pareto_shell import write_table as write
from botorch_pareto_shell.features.kinds import molecules
from tests.lab import OBJECTIVES, OUTCOMES, blanked, command, reactions
from tests.oracles import peel

TRUTH = reactions(120)


class Python:
    """Each call starts from the table alone, and ``said`` is what it told the user."""

    def __init__(self, folder):
        self.path, self.said = folder / "table.csv", ""

    def suggest(self, table, n, objectives=OBJECTIVES, constraints=()):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            campaign = Campaign(table, objectives, constraints=constraints)
            picks = campaign.suggest(n)
        self.said = "\n".join(str(warning.message) for warning in caught)
        write(campaign.table, self.path)
        return picks

    def front(self, table, shells=1, objectives=OBJECTIVES, constraints=()):
        return Campaign(table, objectives, constraints=constraints).front(shells)

    def predict(self, table, rows):
        return Campaign(table, OBJECTIVES).predict(rows)


class CommandLine(Python):
    def suggest(self, table, n, objectives=OBJECTIVES, constraints=()):
        options = ["-n", n, "--save-table", self.path]
        return self._run("suggest", table, objectives, constraints, *options)

    def front(self, table, shells=1, objectives=OBJECTIVES, constraints=()):
        return self._run("front", table, objectives, constraints, "--shells", shells)

    def predict(self, table, rows):
        write(rows, path := self.path.with_name("rows.csv"))
        return self._run("predict", table, OBJECTIVES, (), "--rows", path)

    def _run(self, name, table, objectives, constraints, *options):
        write(table, self.path)
        goal = [
            f"--{way}={column}" if isinstance(way, str) else f"--target={column}={way}"
            for column, way in objectives.items()
        ]
        goal += [f"--constraint={text}" for text in constraints]
        result = command(name, self.path, *goal, *options)
        self.said = result.stderr
        if result.exit_code:
            raise ValueError(result.stderr)
        return pd.read_csv(io.StringIO(result.stdout), dtype={"id": str})


@pytest.fixture(params=[Python, CommandLine])
def lab(request, tmp_path):
    return request.param(tmp_path)


def truth_of(rows):
    return TRUTH.set_index("id").loc[rows.id]


def cloud(n, objectives, measured):
    rng = np.random.default_rng(0)
    X = rng.random((n, 4))
    Y = pd.DataFrame(np.sin(2 * X @ rng.normal(size=(4, objectives)))).add_prefix("y")
    table = pd.DataFrame(X).add_prefix("x").join(Y).assign(id=[f"r{i}" for i in range(n)])
    return blanked(table, measured, list(Y)), dict.fromkeys(Y, "max")


def largest_allocation(work):
    """The result, and the most bytes that PyTorch took at once or that NumPy and Python held."""
    tracemalloc.start()
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as recorded:
        result = work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    events = recorded.profiler.kineto_results.events()
    return result, max(peak, *(event.nbytes() for event in events))


def test_every_suggestion_is_a_row_of_the_table_and_needs_no_reference_point(lab):
    picks, features = lab.suggest(blanked(TRUTH), 5), ["temp", "conc", "solvent"]
    assert picks[features].to_numpy().tolist() == truth_of(picks)[features].to_numpy().tolist()


def test_rows_of_ones_own_get_a_score_and_an_interval_in_ones_units(lab):
    own = TRUTH[80:].drop(columns=["id", *OUTCOMES])
    found = lab.predict(blanked(TRUTH[:80], 30), own).set_axis(own.index)
    assert found.acq_value.notna().all()
    assert TRUTH.cost[80:].between(found.cost_low, found.cost_high).mean() > 0.7
    assert (found.cost_pred / TRUTH.cost[80:] - 1).abs().median() < 0.1


def test_no_row_is_suggested_twice_and_the_last_ones_come_with_a_notice(lab):
    table = blanked(TRUTH[:18])
    table.loc[12, OUTCOMES], table.loc[13, "cost"] = "Pending", " FAILED"
    assert sorted(lab.suggest(table, 9).id) == ["014", "015", "016", "017"]
    assert "Only 4 of the 9 rows" in lab.said
    error = PoolExhaustedError if type(lab) is Python else ValueError
    with pytest.raises(error, match="No row is left"):
        lab.suggest(read_table(lab.path), 1)


def test_a_plate_of_96_spreads_along_the_front(lab):
    rng = np.random.default_rng(0)
    angle, radius = rng.random(1200) * np.pi / 2, rng.random(1200)
    table = pd.DataFrame({"angle": angle, "radius": radius})
    table = table.assign(a=radius * np.cos(angle), b=radius * np.sin(angle))
    picks = lab.suggest(blanked(table, 30, ["a", "b"]), 96, {"a": "max", "b": "max"})
    assert picks.angle.nunique() == 96
    assert picks.radius.median() > 0.9
    assert np.histogram(picks.angle, 4, (0, np.pi / 2))[0].min() >= 10


def test_50_000_rows_need_no_matrix_of_all_pairs(lab):
    table, objectives = cloud(50_000, 2, 10)
    picks, size = largest_allocation(lambda: lab.suggest(table, 1, objectives))
    assert len(picks) == 1
    assert 1e6 < size < 50_000**2 / 5


def test_eight_objectives_run(lab):
    table, objectives = cloud(300, 8, 14)
    picks = lab.suggest(table, 2, objectives)
    assert picks.id.nunique() == 2
    assert picks.y7_pred.notna().all()


@pytest.mark.filterwarnings("ignore:57 rows have a value of yield")
def test_a_partly_measured_row_trains_its_outcome_and_is_on_no_front(lab):
    sparse, own = blanked(TRUTH, 4), TRUTH[100:].drop(columns=OUTCOMES)
    partly = sparse.copy()
    partly.loc[4:60, "yield"] = TRUTH["yield"]
    before, after = (lab.predict(table, own) for table in (sparse, partly))
    misses = [
        np.abs(p.yield_pred.to_numpy() - TRUTH["yield"][100:]).mean() for p in (before, after)
    ]
    assert misses[1] < misses[0] / 3
    assert set(lab.front(partly, 99).id) == set(TRUTH.id[:4])


def test_a_failed_experiment_is_given_no_outcome(lab):
    table, own = blanked(TRUTH), TRUTH[100:].drop(columns=OUTCOMES)
    failed = table.copy()
    failed.loc[table.id == lab.suggest(table, 1).id.item(), OUTCOMES] = "failed"
    assert lab.predict(failed, own).cost_pred.equals(lab.predict(table, own).cost_pred)
    assert lab.suggest(failed, 1).id.item() != lab.suggest(table, 1).id.item()


def test_a_target_draws_the_picks_to_its_value(lab):
    picks = lab.suggest(blanked(TRUTH, 30), 3, {"yield": 60.0})
    distance = (TRUTH["yield"] - 60).abs()
    assert (truth_of(picks)["yield"] - 60).abs().median() < distance.quantile(0.2)


@pytest.mark.parametrize("objectives", [{"yield": "max"}, OBJECTIVES], ids=["other", "objective"])
def test_a_constraint_bounds_the_picks_and_the_front(lab, objectives):
    table, options = blanked(TRUTH, 30), (objectives, ["cost <= 1200"])
    assert truth_of(lab.suggest(table, 1, *options)).cost.item() < 1300
    assert set(lab.front(table, 99, *options).id) == set(TRUTH.id[:30][TRUTH.cost[:30] <= 1200])


def test_replicates_both_count_and_twins_keep_their_identity(lab):
    twins = TRUTH[[i in (0, 20) for i in TRUTH.index]].assign(id=["again", "twin"])
    twins[OUTCOMES] = [[TRUTH["yield"][0] + 20, TRUTH.cost[0]], [np.nan, np.nan]]
    table = pd.concat([blanked(TRUTH[:21], 20), twins], ignore_index=True)
    assert sorted(lab.suggest(table, 2).id) == ["020", "twin"]
    assert {"000", "again"} <= set(lab.front(table, 99).id)
    own = TRUTH[:1].drop(columns=OUTCOMES)
    once, twice = (lab.predict(t, own).yield_pred.item() for t in (table.drop(index=21), table))
    assert once + 1 < twice < once + 19


def test_fingerprints_are_computed_once_and_a_bad_smiles_is_set_aside(lab, monkeypatch):
    pytest.importorskip("rdkit")
    smiles = ["C" * (1 + i // 2) + "ON"[i % 2] for i in range(19)] + ["C1CC(("]
    table = blanked(pd.DataFrame({"smiles": smiles, "y": np.arange(20.0)}), 16, ["y"])
    computed, original = [], molecules._describe
    monkeypatch.setattr(molecules, "_describe", lambda s: computed.extend(s) or original(s))
    assert sorted(lab.suggest(table, 4, {"y": "max"}).smiles) == sorted(smiles[16:19])
    assert "('C1CC((')" in lab.said
    assert computed == smiles


def test_a_campaign_with_a_custom_model_goes_on_from_its_file(tmp_path):
    campaign = Campaign(blanked(TRUTH), OBJECTIVES, model=SingleTaskGP)
    campaign.suggest(2)
    write(campaign.table, tmp_path / "saved.xlsx")
    resumed = Campaign(read_table(tmp_path / "saved.xlsx"), OBJECTIVES, model=SingleTaskGP)
    assert resumed.suggest(2).id.tolist() == campaign.suggest(2).id.tolist()


def test_the_file_alone_carries_a_campaign_through_the_weeks(lab):
    table, steady = blanked(TRUTH, 0), Campaign(blanked(TRUTH, 0), OBJECTIVES)
    for _ in range(3):
        rows = steady.suggest(4).index
        assert lab.suggest(table, 4).id.tolist() == TRUTH.id[rows].tolist()
        # The last result of each week is still awaited.
        steady.observe(TRUTH.loc[rows[:3]])
        table = read_table(lab.path).set_axis(TRUTH.index)
        table.loc[rows[:3], OUTCOMES] = TRUTH.loc[rows[:3], OUTCOMES].astype(str)


def test_a_model_that_has_learned_nothing_is_called_out(lab):
    noise = np.random.default_rng(1).normal(size=len(TRUTH))
    lab.suggest(blanked(TRUTH.assign(cost=noise), 40), 1)
    assert "learned nothing about cost:" in lab.said
    lab.suggest(blanked(TRUTH, 40), 1)
    assert "learned nothing" not in lab.said


def test_the_warning_has_a_class_and_the_assessment_behind_it_is_open():
    table = blanked(TRUTH.assign(cost=np.random.default_rng(1).normal(size=len(TRUTH))), 40)
    campaign = Campaign(table, OBJECTIVES)
    with pytest.warns(NoSkillWarning):
        campaign.suggest()
    assessment = campaign.assess()
    assert assessment.skill == {"yield": True, "cost": False}
    assert np.corrcoef(assessment.held_out.median[:, 0], campaign.measured["yield"])[0, 1] > 0.9


def test_the_front_comes_with_its_shells_and_their_numbers(lab):
    numbers = pd.Series(peel(TRUTH[OUTCOMES][:50].to_numpy() * [1, -1]), TRUTH.id[:50])
    front = lab.front(blanked(TRUTH, 50), 3)
    assert dict(zip(front.id, front.stratum, strict=True)) == numbers[numbers <= 3].to_dict()
    assert front.stratum.is_monotonic_increasing
