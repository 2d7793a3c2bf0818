import io

import pytest

from botorch_pareto_shell import Campaign
from tests.lab import command, texts
from tests.test_rounds import lab

TERMS = ["--hit", "y >= 1.1", "--cost", "price", "--diverse", "ligand"]


@pytest.fixture
def path(tmp_path):
    table = lab().drop(columns="z")
    table.assign(price=table.price.map("${:.2f}".format)).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_suggest_picks_as_campaign_does_and_shows_the_money(path):
    table = lab().drop(columns="z")
    campaign = Campaign(table, hit="y >= 1.1", cost="price", diverse="ligand", budget=99.5)
    rows = campaign.preview(3, same="temp", where="ligand != A")
    batch = ["-n", 3, "--same", "temp", "--where", "ligand != A", "--save-table", path]
    result = command("suggest", path, *TERMS, "--budget", 99.5, *batch)
    assert texts(io.StringIO(result.stdout)).x.astype(float).tolist() == rows.x.tolist()
    said, spent, cost = " ".join(result.stderr.split()), table.price[:12].sum(), rows.price.sum()
    assert f"Spent: {spent:g} of a budget of 99.5." in said
    assert f"These rows cost {cost:g}, which leaves {99.5 - spent - cost:g} of 99.5." in said
    result = command("suggest", path, *TERMS, "--budget", spent + cost + 0.5)
    assert result.exit_code != 0
    assert "0.5 is left of the budget" in " ".join(result.stderr.split())


def test_a_file_of_suggestions_with_their_total_is_replaced_by_the_next(path):
    output = path.with_name("next.csv")
    for options, total in ((TERMS, True), (TERMS, True), (TERMS[:2], False)):
        result = command("suggest", path, *options, "-n", 2, "-o", output)
        assert (result.exit_code, "batch_cost" in texts(output)) == (0, total), result.stderr


def test_front_and_report_count_by_group(path):
    table, page = lab(), path.with_name("report.html")
    groups = f"in {table.ligand[table.y >= 1.1].nunique()} groups"
    assert groups in command("front", path, *TERMS).stderr
    result = command("report", path, *TERMS, "--budget", 80, "--same", "temp", "-n", 2, "-o", page)
    assert result.exit_code == 0, result.stderr
    for words in (groups, "These rows cost", "of a budget of 80"):
        assert words in page.read_text()


def test_a_stream_refuses_costs_and_a_budget_of_rows_is_whole(path):
    assert "use suggest" in " ".join(command("stream", path, *TERMS).stderr.split())
    assert "whole number" in command("suggest", path, "--max", "y", "--budget", 20.5).stderr
