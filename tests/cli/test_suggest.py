import io
import re

import pandas as pd
import pytest

from botorch_pareto_shell import Campaign, read_table, write_table
from botorch_pareto_shell.datasets import synthetic
from botorch_pareto_shell.methods import HIT_METHODS, METHODS
from botorch_pareto_shell.models import MODELS
from tests.lab import GOAL as LAB
from tests.lab import OUTCOMES, blanked, command, printed, reactions, texts

GOAL = ["--max", "y1", "--max", "y2"]


def suggest(*arguments):
    return command("suggest", *arguments)


@pytest.fixture
def path(tmp_path):
    table = synthetic("circular", 60).round(4)
    table.loc[10:, ["y1", "y2"]] = None
    table.insert(0, "id", [f"{i:03}" for i in range(60)])
    table.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_a_pipe_gets_the_rows_that_campaign_picks_as_csv(path):
    result = suggest(
        path, "--max", "y1", "--target", "y2=0.5", "--constraint", "y1 <= 0.9", "-n", 3
    )
    campaign = Campaign(pd.read_csv(path), {"y1": "max", "y2": 0.5}, constraints="y1 <= 0.9")
    expected = [f"{i:03}" for i in campaign.suggest(3).index]
    assert texts(io.StringIO(result.stdout)).id.tolist() == expected
    assert "id (an identifier)" in result.stderr


def test_the_saved_table_differs_only_in_its_pending_cells(path):
    before = texts(path)
    suggest(path, *GOAL, "-n", 3, "-o", path.with_name("next.csv"), "--save-table", path)
    picked = texts(path.with_name("next.csv")).id
    before.loc[before.id.isin(picked), ["y1", "y2"]] = "pending"
    assert len(picked) == 3
    assert texts(path).equals(before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--max", "y3"], "no column 'y3'"),
        (["--max", "y1", "--min", "y1"], "two different objectives"),
        (["--target", "y1"], "expected COL=VALUE"),
        ([], "at least one objective"),
        ([*GOAL, "-o", "{}"], "would replace the table"),
    ],
)
def test_an_error_is_one_message_and_changes_nothing(path, arguments, message):
    before = path.read_bytes()
    result = suggest(path, *(argument.format(path) for argument in arguments))
    assert isinstance(result.exception, SystemExit)
    assert message in result.stderr
    assert (result.stdout, path.read_bytes()) == ("", before)


def test_the_thermoelectrics_get_eight_unmeasured_rows(real_table, tmp_path):
    table, outcomes = real_table("thermoelectrics.csv"), ["seebeck_sq", "resistivity", "kappa"]
    table.loc[20:, outcomes] = None
    table.to_csv(tmp_path / "t.csv", index=False)
    goal = ["--max", "seebeck_sq", "--min", "resistivity", "--min", "kappa"]
    picks = pd.read_csv(io.StringIO(suggest(tmp_path / "t.csv", *goal, "-n", 8).stdout))
    assert len(picks) == 8
    assert picks[outcomes].isna().all(axis=None)
    assert picks[["acq_value", "kappa_pred"]].notna().all(axis=None)


@pytest.fixture
def library(tmp_path):
    reactions().drop(columns=OUTCOMES).to_parquet(tmp_path / "library.parquet")
    return tmp_path / "library.parquet"


@pytest.mark.parametrize("name", ["results.csv", "results.xlsx", "results.parquet"])
def test_a_results_file_is_started_and_grows_while_the_library_stays(library, name):
    before, results = library.read_bytes(), library.with_name(name)
    options = [library, *LAB, "--results", results, "--id", "id", "-n", 3, "--save-table", results]
    picked = [label for _ in range(2) for label in printed("suggest", *options).id]
    log = read_table(results)
    assert (log.id.tolist(), len(set(picked))) == (picked, 6)
    assert (log[OUTCOMES] == "pending").all(axis=None)
    assert library.read_bytes() == before


def test_results_keep_their_dialect_and_a_listed_row_is_marked_on_its_line(library):
    lines = [f"{i:03};{i},5;2\r\n" for i in range(58)]
    before = "".join(["Week 3\r\nID;Yield;Cost\r\n", *lines])
    (results := library.with_name("results.csv")).write_bytes(f"{before}058;;".encode())
    printed(
        "suggest",
        library,
        *LAB,
        "--results",
        results,
        "--id",
        "id",
        "-n",
        2,
        "--save-table",
        results,
    )
    assert (
        results.read_bytes().decode() == before + "058;pending;pending\r\n059;pending;pending\r\n"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--results", "r.csv"], "--results needs --id"),
        (["--results", "r.csv", "--id", "id"], "no file r.csv. To start it"),
        (["--results", "r.csv", "--id", "id", "--save-table", "table.csv"], "not the library"),
        (["-o", "a.csv", "--save-table", "a.csv"], "the same file"),
        (["-o", "a.csv", "--save-table", "no/b.csv"], "there is no folder no"),
        (["-o", "a.xls"], "Expected a .csv"),
        (["--encoding", "klingon"], "unknown encoding"),
        (["--hit", "y1 > 0"], "not both"),
    ],
)
def test_options_that_cannot_work_write_nothing(path, monkeypatch, arguments, message):
    monkeypatch.chdir(path.parent)
    result = suggest(path, *GOAL, *arguments)
    assert result.exit_code != 0
    assert message in result.stderr
    assert list(path.parent.iterdir()) == [path]


def test_columns_can_be_ignored_or_read_as_labels(path):
    texts(path).assign(ligand=["1", "2", "3a"] * 20).to_csv(path, index=False)
    assert "'ligand', row 4: expected a number, got '3a'" in suggest(path, *GOAL).stderr
    said = suggest(path, *GOAL, "--category", "Ligand", "--ignore", "x2").stderr
    assert "x1 (as number); ligand (as category)" in said
    assert "x2 (as asked)" in said


@pytest.mark.parametrize(("width", "n_tables"), [(200, 1), (50, 3)])
def test_a_terminal_gets_every_setting_and_interval_within_its_width(
    tmp_path, monkeypatch, width, n_tables
):
    table = blanked(reactions()).assign(solvent=lambda t: "[red]\x1b[2J" + t.solvent)
    table.to_csv(tmp_path / "t.csv", index=False)
    pick = printed("suggest", tmp_path / "t.csv", *LAB).iloc[0]
    monkeypatch.setattr("botorch_pareto_shell.cli.output.is_terminal", lambda: True)
    monkeypatch.setenv("COLUMNS", str(width))
    shown = suggest(tmp_path / "t.csv", *LAB).stdout
    assert max(map(len, shown.splitlines())) <= width
    assert shown.count(" row ") == n_tables
    assert pick.solvent.replace("\x1b", "?") in shown
    assert f"({float(pick.cost_low):.0f} to {float(pick.cost_high):.0f})" in shown


def test_long_work_reports_its_progress_to_a_log(path, monkeypatch):
    monkeypatch.setattr("botorch_pareto_shell.cli.console._SECONDS_BETWEEN_LINES", -1)
    assert "Encoding the features: 1 of 2..." in suggest(path, *GOAL).stderr


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("form", ["1.{}", "2E{}", "3,{}", "4 1{:02}"])
def test_identifiers_that_look_like_numbers_come_out_as_they_went_in(tmp_path, form, ending):
    names = [form.format(i) for i in range(1, 13)]
    table = reactions(12).drop(columns="id").assign(sample=names)
    blanked(table, 0).to_csv(source := tmp_path / "t.csv", index=False)
    picks, copy, log = (tmp_path / f"{name}.{ending}" for name in ("next", "copy", "log"))
    suggest(source, *LAB, "--id", "Sample", "-n", 12, "-o", picks, "--save-table", copy)
    suggest(source, *LAB, "--id", "Sample", "-n", 12, "--results", log, "--save-table", log)
    read = {"csv": texts, "xlsx": lambda p: pd.read_excel(p, dtype=object)}
    for written in (picks, copy, log):
        assert sorted(read.get(ending, pd.read_parquet)(written)["sample"]) == sorted(names)


def test_categories_that_look_like_numbers_keep_their_commas(tmp_path):
    table = blanked(reactions(12), 0).assign(isomer=["2,4", "3,5"] * 6)
    table.to_csv(source := tmp_path / "t.csv", index=False)
    picks = printed("suggest", source, *LAB, "--category", "isomer", "-n", 12)
    assert set(picks.isomer) == {"2,4", "3,5"}


def test_a_new_results_file_has_an_outcome_once_however_it_is_spelt(tmp_path):
    reactions(12).drop(columns=OUTCOMES).to_csv(library := tmp_path / "t.csv", index=False)
    files = ["--id", "id", "--results", log := tmp_path / "log.csv", "--save-table", log]
    suggest(library, "--max", "Yield", "--constraint", "yield >= \N{MINUS SIGN}3", *files)
    assert texts(log).columns.str.lower().tolist() == ["id", "yield"]


def test_a_limit_on_a_feature_narrows_the_rows(path):
    result = suggest(path, "--max", "y1", "--constraint", "x1 <= 0.5", "-n", 5)
    assert (pd.read_csv(io.StringIO(result.stdout)).x1 <= 0.5).tolist() == [True] * 5
    assert "Features: x1, x2" in result.stderr


def test_a_columns_kind_and_its_blanks_can_be_declared(path):
    texts(path).assign(dose=["", "1", "100"] * 20).to_csv(path, index=False)
    told = suggest(path, *GOAL, "--kind", "x1=category", "--zero-if-blank", "dose").stderr
    assert "x1 (as category)" in told
    assert "Blanks read as 0: dose" in told
    assert "expected COL=KIND" in suggest(path, *GOAL, "--kind", "x1").stderr


def test_the_help_names_every_method_and_model():
    words = set(re.findall(r"[\w>]+", suggest("--help").stdout))
    assert words >= {*METHODS, *HIT_METHODS, *MODELS, "neighbors", "hpi>pnd"}


def test_the_hits_are_listed_with_the_tables_own_labels(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,active\n1,Yes\n2,No\n3,\n")
    assert printed("front", path, "--hit", "active").active.tolist() == ["Yes"]


def test_text_that_would_start_a_formula_is_defused_in_a_csv_of_suggestions(path):
    texts(path).assign(**{"=note": "=1+13", "group": "-OH", "shift": "-1.5"}).to_csv(
        path, index=False
    )
    suggest(path, *GOAL, "-o", path.with_name("next.csv"))
    row = texts(path.with_name("next.csv")).iloc[0]
    assert row[["'=note", "group", "shift"]].tolist() == ["'=1+13", "'-OH", "-1.5"]


def test_rows_between_two_stray_quotes_are_not_lost_in_silence(path):
    lines = path.read_text().splitlines()
    lines[2], lines[5] = '"' + lines[2], '"' + lines[5]
    path.write_text("\n".join(lines))
    assert "a quote in row 3 is closed only on a later line" in suggest(path, *GOAL).stderr


def typed(path, row, **results):
    table = read_table(path).astype(object)
    table.loc[row, list(results)] = list(results.values())
    write_table(table, path)
    return table.loc[row]


@pytest.mark.parametrize("name", ["work.csv", "work.xlsx"])
def test_a_saved_table_is_not_replaced_from_the_table_that_it_came_from(path, name):
    suggest(path, *GOAL, "--save-table", work := path.with_name(name))
    typed(work, 30, y1=0.5, y2=0.25)
    before, picks = work.read_bytes(), path.with_name("next.csv")
    result = suggest(path, *GOAL, "-o", picks, "--save-table", work)
    assert f"pareto-shell suggest {work} ... --save-table {work}" in result.stderr
    assert (result.exit_code, work.read_bytes(), picks.exists()) == (1, before, False)


@pytest.mark.parametrize(("name", "ids"), [("next.csv", ["id"]), ("next.xlsx", [])])
def test_results_among_the_suggestions_are_kept_until_the_table_has_them(path, name, ids):
    texts(path)[[*ids, "x1", "x2", "y1", "y2"]].to_csv(path, index=False)
    options = [path, *GOAL, "--method", "random", "-o", picks := path.with_name(name)]
    assert [suggest(*options).exit_code for _ in range(2)] == [0, 0]
    # The table has this value, but for another row.
    results = {"y1": texts(path).y1[0], "y2": "failed"}
    pick, before = typed(picks, 2, **results), picks.read_bytes()
    assert "holds results that the table lacks: y1 in row 2" in suggest(*options).stderr
    assert picks.read_bytes() == before
    typed(path, read_table(path).x1.eq(pick.x1).idxmax(), **results)
    assert suggest(*options).exit_code == 0


def test_an_edit_while_the_rows_are_chosen_leaves_no_file_written(path, monkeypatch):
    monkeypatch.setattr(Campaign, "check_skill", lambda _: typed(path, 30, y1=0.5, y2=0.25))
    result = suggest(path, *GOAL, "-o", path.with_name("next.csv"), "--save-table", path)
    assert "has changed since it was read" in result.stderr
    assert (list(path.parent.iterdir()), read_table(path).y2[30]) == ([path], "0.25")


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_a_table_saved_in_another_format_keeps_its_cells_and_reads_alike(path, ending):
    kept = {"lot": "1.{}0", "well": "{}E2", "share": "{}5%", "isomer": "2,{}"}
    kept = {name: [form.format(1 + i % 5) for i in range(60)] for name, form in kept.items()}
    texts(path).assign(**kept).to_csv(path, index=False)
    options = [*GOAL, "--ignore", "isomer", "--method", "random"]
    suggest(path, *options, "--save-table", copy := path.with_name(f"copy.{ending}"))
    stored = pd.read_parquet(copy) if ending == "parquet" else pd.read_excel(copy, dtype=object)
    assert stored[list(kept)].to_dict("list") == kept
    assert stored.x1.tolist() == pd.read_csv(path).x1.tolist()
    assert read_table(copy)[list(kept)].to_dict("list") == read_table(path)[list(kept)].to_dict(
        "list"
    )


def test_a_file_that_another_command_starts_meanwhile_is_not_replaced(path, monkeypatch):
    work = path.with_name("work.csv")
    monkeypatch.setattr(Campaign, "check_skill", lambda _: work.write_text("theirs"))
    assert "work.csv has changed" in suggest(path, *GOAL, "--save-table", work).stderr
    assert work.read_text() == "theirs"


def test_results_as_run_and_from_outside_the_library_last_through_the_rounds(library):
    made = reactions()[:8].assign(id=[*reactions().id[:7], "paper"], temp=lambda t: t.temp + 1)
    made.to_csv(results := library.with_name("results.csv"), index=False)
    before, front = results.read_text(), library.with_name("front.csv")
    options = [library, *LAB, "--results", results, "--id", "id"]
    for row in (10, 11):
        assert "paper" in suggest(*options, "--save-table", results).stderr
        typed(results, row, cost=row, **{"yield": 90 + row})
        assert command("front", *options, "--shells", 99, "-o", front).exit_code == 0
    assert results.read_text().startswith(before)
    found = texts(front).set_index("id")
    assert found.temp[made.id].astype(float).tolist() == made.temp.tolist()
    assert len(found) == 10


def test_predictions_for_measured_rows_of_ones_own_can_be_written_again(path):
    synthetic("circular", 5, seed=1).to_csv(own := path.with_name("own.csv"), index=False)
    options = ["predict", path, *GOAL, "-o", path.with_name("out.xlsx")]
    assert [command(*options, "--rows", own).exit_code for _ in range(2)] == [0, 0]
    assert "holds results that the table lacks" in command(*options).stderr
