"""Print the tables, and draw the figures, of the runs that ``studies.py`` has made.

    python benchmarks/study_report.py DATA RESULTS [--figures docs/figures]

The figures need kaleido and a Chromium browser.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.io
import torch
from PIL import Image
from studies import KAPPA_LIMIT, PAPER_CASES, REAL, case

from botorch_pareto_shell import plots, summarize
from botorch_pareto_shell.datasets import figure_of_merit, islands
from botorch_pareto_shell.tables.goals import Goal

CRITERIA = ["pnd", "hpi", "pje"]
MODELS = ["forest", "gp"]


def read(*patterns: str) -> pd.DataFrame:
    files = [file for each in patterns for file in sorted(arguments.results.glob(f"{each}.csv.gz"))]
    return pd.concat([pd.read_csv(file) for file in files], ignore_index=True)


def cells(summary: pd.DataFrame, metric: str, digits: int = 1) -> pd.Series:
    text = f"{{:.{digits}f}} ± {{:.{digits}f}}".format
    return summary[metric].combine(summary[f"{metric}_se"], text)


def mean_and_error(values: pd.Series, digits: int = 1) -> str:
    return f"{values.mean():.{digits}f} ± {values.sem():.{digits}f}"


def show(title: str, rows: dict) -> None:
    print(f"\n{title}\n")
    table = pd.DataFrame(rows).T
    print("| | " + " | ".join(table.columns) + " |\n|" + "---|" * (table.shape[1] + 1))
    for name, line in table.iterrows():
        print(f"| {name} | " + " | ".join(map(str, line)) + " |")


def true_strata(name: str) -> np.ndarray:
    problem = case(name, arguments.data)
    goal = Goal.parse(problem["objectives"])
    return goal.strata(torch.tensor(problem["table"][goal.outcomes].to_numpy())).numpy()


def paper_tables() -> None:
    found, depth, errors = {}, {}, {}
    for model in MODELS:
        for name in PAPER_CASES:
            runs, label = read(f"{name}.{model}.paper"), f"{name}, {model}"
            last, early = summarize(runs), summarize(runs, 20)
            found[label] = {"Front": (true_strata(name) == 1).sum(), **cells(last, "n_front")}
            for better, worse in pairwise(CRITERIA):
                lead = cells(summarize(runs, versus=worse), "n_front")[better]
                found[label][f"{better} - {worse}"] = lead
            depth[label] = {
                f"{method}, {when}": cells(summary, "mean_stratum")[method]
                for when, summary in (("20", early), ("end", last))
                for method in CRITERIA
            }
            errors[label] = {
                f"{method}, {scope}": cells(last, f"{scope}_error", 2)[method]
                for scope in ("global", "shell")
                for method in CRITERIA
            }
            for metric in ("global_error", "shell_error", "mean_stratum"):
                errors[label][f"least {metric}"] = last[metric][CRITERIA].idxmin()
    show("Front rows found", found)
    show("Mean stratum after 20 picks and at the end", depth)
    show("Errors at the end", errors)


def spread_table() -> None:
    """Figure 10 in numbers: how much of the front is visited, and how many picks stray."""
    rows = {}
    for model in MODELS:
        for name in ("circular", "bat"):
            runs = read(f"{name}.{model}.paper")
            table = case(name, arguments.data)["table"]
            angle = np.arctan2(table["y2"], table["y1"])[runs["row"]].to_numpy()
            runs["sector"] = (angle / (np.pi / 20)).astype(int)
            repeats = runs.groupby(["method", "repeat"])
            crowded = repeats["sector"].agg(lambda s: s.value_counts().iloc[:2].sum() / len(s))
            astray = repeats["stratum"].agg(lambda s: (s > 10).mean())
            rows[f"{name}, {model}"] = {
                f"{method}, {measure}": mean_and_error(100 * shares[method])
                for measure, shares in (("busiest", crowded), ("astray", astray))
                for method in CRITERIA
            }
    show("Percent of picks in the two busiest of ten sectors, and beyond stratum 10", rows)


def search_table() -> None:
    rows = {}
    for name in ("toy", "islands100", "islands250"):
        runs = read(f"{name}.neighbors.search")
        rows[name] = dict(cells(summarize(runs), "n_hits"))
        for other in ("lookahead", "greedy"):
            for step in runs["step"].max() // np.array([4, 2, 1]):
                lead = cells(summarize(runs, step, versus=other), "n_hits")["rollout"]
                rows[name][f"rollout - {other}, {step / runs['step'].max():.0%}"] = lead
    show("Hits found", rows)


def methods_table() -> None:
    rows = {}
    for name in REAL:
        runs = read(*(f"{name}.gp.{topic}" for topic in ("paper", "methods", "sampled")))
        early, late = summarize(runs, 30), summarize(runs, 60)
        for method in early.index:
            rows[f"{name} | {method}"] = {
                "Repeats": early["repeats"][method],
                "Front rows": cells(early, "n_front")[method],
                "Mean stratum": cells(early, "mean_stratum")[method],
                "Hypervolume": cells(early, "hypervolume", 2)[method],
                "ms a pick": f"{early['seconds'][method] * 1000 / 30:.0f}",
                "Front rows at 60": cells(late, "n_front").get(method, ""),
            }
    show("The methods after 30 picks", rows)


def alternative_runs() -> pd.DataFrame:
    frontier = read("thermoelectrics.gp.paper").query("method in @CRITERIA and step <= 60")
    scalar = read("thermoelectrics.gp.scalar").replace({"pnd": "zT, PI", "ehvi": "zT, EI"})
    constrained = read("thermoelectrics.gp.constrained").assign(method="constrained")
    return pd.concat([frontier, scalar, constrained], ignore_index=True)


def alternatives_table() -> None:
    """Every way of posing the problem, judged on the three objectives, on zT and on the limit."""
    table, stratum = (
        case("thermoelectrics", arguments.data)["table"],
        true_strata("thermoelectrics"),
    )
    zT, runs, rows = figure_of_merit(table), alternative_runs(), {}
    goal = Goal.parse({"seebeck_sq": "max", "resistivity": "min"}, KAPPA_LIMIT)
    limited = goal.strata(torch.tensor(table[goal.outcomes].to_numpy())).numpy()
    for method, own in runs.groupby("method", sort=False):
        picks = own.pivot(index="repeat", columns="step", values="row")
        best = picks == zT.idxmax()
        steps = best.idxmax(axis=1).where(best.any(axis=1), np.inf)
        rows[method] = {
            "Front rows": mean_and_error(pd.Series((stratum[picks] == 1).sum(1))),
            "Mean stratum": mean_and_error(pd.Series(stratum[picks].mean(1)), 2),
            "Picks within the limit": mean_and_error(pd.Series((limited[picks] > 0).sum(1))),
            "Limited front rows": mean_and_error(pd.Series((limited[picks] == 1).sum(1))),
            "Best zT": mean_and_error(pd.Series(zT.to_numpy()[picks].max(1)), 2),
            "Picked the best row": f"{best.any(axis=1).sum()} of {len(best)}",
            "Median steps to it": steps.median(),
            "Mean steps where picked": mean_and_error(steps[np.isfinite(steps)], 0),
        }
    show(f"Best zT {zT.max():.2f}; limited front of {(limited == 1).sum()} rows", rows)


def figures(folder: Path) -> None:
    def cases(model, *names):
        return pd.concat(read(f"{name}.{model}.paper").assign(case=name) for name in names)

    def density(runs, name):
        problem = case(name, arguments.data)
        return plots.plot_selection_density(runs, problem["table"], problem["objectives"])

    def criteria(*names):
        return cases("forest", *names).query("method in @CRITERIA")

    scopes = ["global_error", "shell_error", "mean_stratum"]
    posed = alternative_runs().query("method in ['pnd', 'zT, EI', 'constrained']")
    drawn = {
        "paper-1": plots.plot_progress(criteria("thermoelectrics"), ["global_error", "n_front"]),
        **{
            f"paper-7-{m}": plots.plot_progress(cases(m, *PAPER_CASES), "n_front", by="case")
            for m in MODELS
        },
        "paper-8": plots.plot_progress(criteria("hyperbolic")),
        "paper-9": plots.plot_progress(criteria("linear", "qm9"), scopes, by="case"),
        **{f"paper-10-{name}": density(criteria(name), name) for name in ("circular", "bat")},
        "search-3": plots.plot_advantage(read("islands250.neighbors.search")),
        "search-4": plots.plot_search_map(read("*.map"), islands(), "x1", "x2", hit="hit"),
        "alternatives": density(posed, "thermoelectrics"),
    }
    paths = [folder / f"{name}.png" for name in drawn]
    heights = [figure.layout.height for figure in drawn.values()]
    plotly.io.write_images(list(drawn.values()), paths, width=1000, height=heights)
    for path in paths:
        Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--figures", type=Path)
    arguments = parser.parse_args()
    for report in (paper_tables, spread_table, search_table, methods_table, alternatives_table):
        report()
    if arguments.figures:
        figures(arguments.figures)
