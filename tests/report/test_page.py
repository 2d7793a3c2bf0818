import base64
import html
import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from lxml.html import fromstring

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.report import write_report
from tests.lab import GOAL, OBJECTIVES, blanked, command, printed, reactions

TRUTH = reactions(100)
MARKUP = "</script><img src=x onerror=document.title='ran'><b>"
# Runs in the page: hovers over the first point of each named series, and reports what is drawn.
PROBE = """<script>addEventListener("load", () => setTimeout(() => {
  const seen = {title: document.title, plots: {}};
  seen.images = [...document.images].map((image) => image.naturalWidth);
  seen.overflow = document.documentElement.scrollWidth - innerWidth;
  for (const plot of document.querySelectorAll(".js-plotly-plot")) {
    const labels = {};
    plot.data.forEach((trace, curveNumber) => {
      if (!trace.name || labels[trace.name] || !plot._fullData[curveNumber]._length) return;
      const axes = (trace.xaxis || "x") + (trace.yaxis || "y");
      Plotly.Fx.hover(plot, [{curveNumber, pointNumber: 0}], axes);
      labels[trace.name] = plot.querySelector(".hoverlayer").textContent;
      Plotly.Fx.unhover(plot);
    });
    const count = (kind) => plot.querySelectorAll(".scatterlayer " + kind).length;
    seen.plots[plot.id] = {labels, points: count(".point"), bars: count(".yerror")};
  }
  document.documentElement.innerHTML = "<pre></pre>";
  document.querySelector("pre").textContent = JSON.stringify(seen);
}, 300));</script>"""


def in_chromium(path):
    if (browser := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("chromium is not on PATH")
    (probed := path.with_name("probed.html")).write_text(path.read_text("utf-8") + PROBE, "utf-8")
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    options += ["--enable-logging=stderr", "--virtual-time-budget=5000", "--dump-dom"]
    options += ["--window-size=500,900"]
    profile = f"--user-data-dir={path.parent / 'profile'}"
    run = subprocess.run(
        [browser, *options, profile, probed.as_uri()], capture_output=True, text=True, timeout=120
    )
    # A script error would be logged here, and so would a request that the page's policy blocks.
    assert [line for line in run.stderr.splitlines() if ":CONSOLE" in line] == []
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", run.stdout)[1]))


def page(campaign, folder, **options):
    write_report(campaign, folder / "report.html", **options)
    return fromstring((folder / "report.html").read_bytes())


def words(tree, name):
    return " ".join(tree.get_element_by_id(name).text_content().split())


def column(tree, name, title):
    cells = tree.xpath("//*[@id=$name]//td[@data-title=$title]", name=name, title=title)
    return [cell.text_content() for cell in cells]


def shown(count):
    """A count is given by its value, or by its range if that starts from none."""
    return f"{count.value or count.high:.0f}"


def ids(tree):
    return tree.xpath("//body//@id")


def test_a_browser_draws_the_page_and_shows_the_users_text_as_text(tmp_path):
    table = blanked(TRUTH, 30).assign(id=MARKUP + TRUTH.id, solvent=MARKUP + TRUTH.solvent)
    table.loc[30, ["yield", "cost"]] = "pending"
    table[f"{MARKUP} round"] = pd.Series(np.arange(30) // 10)
    table.rename(columns={"temp": f"{MARKUP}temp"}).to_csv(path := tmp_path / "t.csv", index=False)
    assert command("report", path, *GOAL, "-n", 4, "-o", tmp_path / "r.html").exit_code == 0
    seen = in_chromium(tmp_path / "r.html")
    plots, front = seen["plots"], seen["plots"]["front-0"]
    assert (seen["title"], seen["images"]) == ("Campaign report: t.csv", [])
    assert seen["overflow"] <= 0
    points = {"front-0": 30 + 1 + 4, "held-out-0": 30, "held-out-1": 30, "errors-0": 2}
    points |= {"progress-0": 30 + 3, "progress-1": 30 + 3, "progress-2": 3}
    assert {name: plots[name]["points"] for name in points} == points
    assert (front["bars"], plots["effects-0"]["points"] > 30) == (5, True)
    assert printed("suggest", path, *GOAL, "-n", 4).id[0] in front["labels"]["Suggested"]
    assert printed("front", path, *GOAL).id[0] in front["labels"]["Front"]


def test_a_browser_draws_molecules_in_a_search_for_hits(tmp_path):
    pytest.importorskip("rdkit")
    smiles = [f"{'C' * n}{end}" for end in ("O", "N", "c1ccccc1") for n in range(1, 13)]
    # An atom's label is the user's text too.
    smiles[11] = "CCCCCCCCCCCC* |$" + ";" * 12 + "<script>x</script>$|"
    table = pd.DataFrame({"smiles": smiles, "size": np.tile(np.arange(12.0), 3)})
    campaign = Campaign(blanked(table, 26, ["size"]), hit="size >= 8", budget=50)
    campaign.suggest(2)
    tree = page(campaign, tmp_path, n=3)
    counts = {"pending": 2, "picks": 3, "recommended": 4, "best": 8}
    assert {name: len(tree.xpath(f"//*[@id='{name}']//img")) for name in counts} == counts
    assert column(tree, "best", "size") == ["11", "11", "10", "10", "9", "9", "8", "8"]
    sources = tree.xpath("//@src")
    assert not any(b"<script" in base64.b64decode(src.partition(",")[2]) for src in sources)
    seen = in_chromium(tmp_path / "report.html")
    assert seen["images"] == [190] * len(sources)
    assert seen["plots"]["held-out-0"]["points"] == 26


def test_a_long_table_draws_only_its_first_structures(tmp_path):
    pytest.importorskip("rdkit")
    smiles = [f"{'C' * a}O{'C' * b}N" for a in range(1, 13) for b in range(1, 13)]
    table = pd.DataFrame({"smiles": smiles, "active": "yes"})
    tree = page(Campaign(table, hit="active"), tmp_path)
    assert column(tree, "best", "smiles") == smiles
    assert len(tree.xpath("//*[@id='best']//img")) == 100


def test_the_page_answers_in_order_and_leaves_the_campaign_as_it_was(tmp_path):
    campaign = Campaign(blanked(TRUTH, 30), OBJECTIVES, constraints="cost < 3000")
    tree = page(campaign, tmp_path, n=3)
    order = ["summary", "matters", "next", "which", "stop", "diagnostics"]
    assert [name for name in ids(tree) if name in order] == order
    shares, choice, outlook = campaign.explain(), campaign.recommend(), campaign.outlook(3)
    summary = words(tree, "summary")
    assert f"For yield: temp ({shares['yield']['temp']:.0%})" in summary
    assert f"Best yield: id {choice.id.iloc[0]} (row {choice.index[0]}), with yield" in summary
    assert column(tree, "recommended", "why") == choice.why.tolist()
    assert column(tree, "best", "id") == campaign.front().sort_values("yield").id.tolist()[::-1]
    assert outlook.reason in words(tree, "advice")
    assert f"{shown(outlook.hidden)} still hidden" in words(tree, "outlook")
    assert f"{shown(outlook.gain)} expected from 3 more rows" in words(tree, "outlook")
    picks = campaign.suggest(3)
    assert column(tree, "picks", "id") == picks.id.tolist()
    assert column(tree, "picks", "why") == picks.reason.tolist()
    assert words(tree, "verdict").startswith("The model has learned from")
    assert "Progress" not in words(tree, "stop")
    assert tree.xpath("//@src") == []
    assert set(tree.xpath("//@href")) <= {f"#{name}" for name in order}


def test_only_the_diagnostics_use_the_methods_own_words(tmp_path):
    table = blanked(TRUTH, 30).assign(round=pd.Series(np.arange(30) // 10))
    page(Campaign(table, OBJECTIVES, noise={"yield": 5.0}), tmp_path, n=2)
    body = (tmp_path / "report.html").read_text("utf-8").rpartition("<body>")[2]
    above, below = body.split('id="diagnostics"')
    private = re.compile(r"\b(strat(?:um|a)|shell|mnde|acq|p_front|hypervolume)\b", re.I)
    assert private.findall(above) == []
    assert "MNDE" in private.findall(below)


def test_pending_rows_are_the_plate_under_way_and_more_follow_only_if_asked_for(tmp_path):
    campaign = Campaign(blanked(TRUTH, 30), OBJECTIVES)
    plate = campaign.suggest(4).sort_index()
    tree = page(campaign, tmp_path)
    assert column(tree, "pending", "id") == plate.id.tolist()
    assert column(tree, "pending", "why") == plate.reason.tolist()
    assert "picks" not in ids(tree)
    assert "4 more rows after those under way" in words(tree, "outlook")
    tree = page(campaign, tmp_path, n=2)
    assert ids(tree).index("pending") < ids(tree).index("afterwards")
    assert column(tree, "afterwards", "id") == campaign.preview(2).id.tolist()


def test_doubtful_values_come_before_the_summary(tmp_path):
    table = blanked(TRUTH, 20)
    table.loc[3, "yield"] = 9000
    tree = page(Campaign(table, OBJECTIVES), tmp_path, n=1)
    assert "yield of 003 (row 3) is 9000" in words(tree, "doubts")
    assert ids(tree).index("doubts") < ids(tree).index("summary")


@pytest.mark.parametrize(
    ("measured", "noisy", "headline", "matters"),
    [
        (0, [], "There is no model yet", "too few or too alike"),
        (5, [], "too early to judge", "For yield, cost it is too early"),
        (40, ["cost"], "trusted only in part", "For cost it is too early"),
        (40, ["yield", "cost"], "learned nothing", "For yield, cost it is too early"),
    ],
)
def test_the_answers_follow_what_the_model_has_learned(
    tmp_path, measured, noisy, headline, matters
):
    noise = dict.fromkeys(noisy, np.random.default_rng(1).normal(size=len(TRUTH)))
    tree = page(Campaign(blanked(TRUTH.assign(**noise), measured), OBJECTIVES), tmp_path, n=1)
    assert headline in words(tree, "verdict")
    assert matters in words(tree, "summary")
    assert words(tree, "advice").startswith("It is too uncertain")


@pytest.mark.parametrize("hit", ["yield >= 80", "good"])
def test_a_spent_budget_still_says_what_one_more_plate_would_find(tmp_path, hit):
    table = TRUTH.drop(columns="cost").assign(good=np.where(TRUTH["yield"] >= 80, "yes", "no"))
    campaign = Campaign(blanked(table, 30, ["yield", "good"]), hit=hit, budget=30)
    tree = page(campaign, tmp_path)
    assert "Spent: 30 of a budget of 30 rows" in words(tree, "counts")
    assert "budget" in words(tree, "next")
    assert f"{shown(campaign.outlook(8).gain)} expected from 8 more" in words(tree, "outlook")


@pytest.mark.parametrize("goal", [{"objectives": {"yield": 60.0}}, {"hit": "yield > 80"}])
def test_a_finished_campaign_has_a_report_too(tmp_path, goal):
    tree = page(Campaign(TRUTH[:20], **goal), tmp_path)
    assert "No row is left to choose" in words(tree, "next")
    assert words(tree, "advice").startswith("Yes.")


def test_five_objectives_have_a_panel_for_each_pair(tmp_path):
    more = {"a": TRUTH.conc**2, "b": np.sin(TRUTH.temp / 300), "c": TRUTH.temp * TRUTH.conc}
    goal = OBJECTIVES | {"a": "max", "b": 0.5, "c": "min"}
    tree = page(Campaign(blanked(TRUTH.assign(**more), 8, list(goal)), goal), tmp_path, n=1)
    assert sum(name.startswith("front-") for name in ids(tree)) == 10
    assert "A dashed line is a target" in words(tree, "which")


def test_dates_in_doubt_are_not_drawn_and_are_an_error_if_named(tmp_path):
    table = blanked(TRUTH, 2).assign(date=pd.Series(["01/02/2024", "02/01/2024"]))
    campaign = Campaign(table, OBJECTIVES)
    tree = page(campaign, tmp_path)
    assert "day or the month" in words(tree, "progress-note")
    assert "progress-0" not in ids(tree)
    with pytest.raises(ValueError, match="day or the month"):
        page(campaign, tmp_path, rounds="date")
