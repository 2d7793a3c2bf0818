import html
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from lxml.html import fromstring

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.report import write_report
from tests.lab import GOAL, OBJECTIVES, blanked, command, printed, reactions

TRUTH = reactions(100)
MARKUP = "</script><img src=x onerror=document.title='ran'><b>"
# Runs in the page: hovers over the first point of each named series, and reports what is drawn.
PROBE = """<script>addEventListener("load", () => setTimeout(() => {
  const seen = {title: document.title, images: document.images.length, plots: {}};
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


def test_a_browser_draws_the_front_and_shows_labels_as_text(tmp_path):
    table = blanked(TRUTH, 30).assign(id=MARKUP + TRUTH.id)
    table.loc[30, ["yield", "cost"]] = "pending"
    table.to_csv(path := tmp_path / "t.csv", index=False)
    assert command("report", path, *GOAL, "-n", 4, "-o", tmp_path / "r.html").exit_code == 0
    seen = in_chromium(tmp_path / "r.html")
    front = seen["plots"]["front"]
    assert (seen["title"], seen["images"]) == ("Campaign report: t.csv", 0)
    assert {name: plot["points"] for name, plot in seen["plots"].items()} == {
        "front": 30 + 1 + 4,
        "held-out": 2 * 30,
        "errors": 2,
    }
    assert front["bars"] == 5
    assert printed("suggest", path, *GOAL, "-n", 4).id[0] in front["labels"]["Suggested"]
    assert printed("front", path, *GOAL).id[0] in front["labels"]["Front"]


def test_a_browser_draws_a_search_for_hits(tmp_path):
    page(Campaign(blanked(TRUTH, 30), hit="yield >= 80", budget=50), tmp_path)
    plots = in_chromium(tmp_path / "report.html")["plots"]
    assert plots["held-out"]["points"] == 30
    assert "hits after 0 more rows" in plots["outlook"]["labels"]["The likeliest rows"]


def test_the_page_lists_the_campaigns_rows_and_leaves_it_as_it_was(tmp_path):
    campaign = Campaign(blanked(TRUTH, 30), OBJECTIVES, constraints="cost < 3000")
    tree = page(campaign, tmp_path, n=3)
    assert tree.xpath("//*[@id='best']//td[2]/text()") == campaign.front().id.tolist()
    assert tree.xpath("//*[@id='picks']//td[2]/text()") == campaign.suggest(3).id.tolist()
    assert words(tree, "verdict").startswith("The model has learned from")
    assert re.match(r"About \d+ of the rows not yet measured", words(tree, "hidden"))
    assert tree.xpath("//*[@src or @href]") == []


@pytest.mark.parametrize(
    ("measured", "noisy", "headline"),
    [
        (0, [], "There is no model yet"),
        (5, [], "too early to judge"),
        (40, ["cost"], "trusted only in part"),
        (40, ["yield", "cost"], "learned nothing"),
    ],
)
def test_the_verdict_follows_what_the_model_has_learned(tmp_path, measured, noisy, headline):
    noise = dict.fromkeys(noisy, np.random.default_rng(1).normal(size=len(TRUTH)))
    campaign = Campaign(blanked(TRUTH.assign(**noise), measured), OBJECTIVES)
    assert headline in words(page(campaign, tmp_path, n=1), "verdict")


@pytest.mark.parametrize("hit", ["yield >= 80", "good"])
def test_the_hits_expected_are_those_of_the_likeliest_rows_in_the_budget(tmp_path, hit):
    table = TRUTH.drop(columns="cost").assign(good=np.where(TRUTH["yield"] >= 80, "yes", "no"))
    campaign = Campaign(blanked(table, 30, ["yield", "good"]), hit=hit, budget=50)
    expected = campaign.predict().p_hit[30:].nlargest(20).sum()
    said = words(page(campaign, tmp_path), "expected")
    assert f"20 rows left in the budget of 50 should bring about {expected:.1f} more hits" in said


@pytest.mark.parametrize("goal", [{"objectives": {"yield": 60.0}}, {"hit": "yield > 80"}])
def test_a_finished_campaign_has_a_report_too(tmp_path, goal):
    tree = page(Campaign(TRUTH[:20], **goal), tmp_path)
    assert "No row is left to choose" in tree.body.text_content()
