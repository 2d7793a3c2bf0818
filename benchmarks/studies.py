"""The papers' studies and the comparison of methods: their runs, tables and figures."""

import fnmatch
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from botorch_pareto_shell import summarize
from botorch_pareto_shell.datasets import islands

from .harness import Run, with_error
from .problems import FRONTS, HITS, PAPER_CASES, REAL, Problem
from .replay import saved, study

CRITERIA = ["pnd", "hpi", "pje"]
PAPER_METHODS = [*CRITERIA, "scv", "random"]
MODELS = ["forest", "gp"]
GP_STEPS = {"thermoelectrics": 100, "qm9": 60}
COMPARED = ["auto", "ppo", "pnd", "hpi", "pje", "ehvi", "random"]

#: The name of a study, its problem, and the arguments of simulate.
Job = tuple[str, Problem, dict[str, Any]]


def studies(run: Run, *, only: tuple[str, ...] = ("*",)) -> None:
    """Run the studies that reproduce the papers and compare the methods, for `report`.

    They are named CASE.MODEL.TOPIC, and --only takes patterns such as "qm9.*" or "*.search".
    """
    for topic in (_paper, _search, _methods):
        for name, problem, settings in topic(run.data):
            if any(fnmatch.fnmatch(name, pattern) for pattern in only):
                study(run, name, problem, **{"repeats": 30, "model": name.split(".")[1]} | settings)
                print(name, flush=True)


def report(
    run: Run,
    *,
    topics: tuple[str, ...] = ("paper", "search", "methods"),
    figures: Path | None = None,
) -> None:
    """Print the tables of the runs that `studies` has made, and draw the papers' figures.

    --figures names a folder, and needs kaleido and a Chromium browser.
    """
    tables = {
        "paper": [paper_tables, spread_table],
        "search": [search_table],
        "methods": [methods_tables],
    }
    for topic in topics:
        for table in tables[topic]:
            table(run)
    if figures:
        draw(run, figures)


def _paper(data: Path) -> Iterator[Job]:
    """The paper's six cases, with its forest and with a GP."""
    for name in PAPER_CASES:
        problem = FRONTS[name](data).plain()
        # The shells are those of the paper's figure 9.
        settings = {"methods": PAPER_METHODS, "error_every": 5, "shell": 1 if name == "qm9" else 3}
        yield f"{name}.forest.paper", problem, settings
        yield f"{name}.gp.paper", problem, settings | {"n_steps": GP_STEPS.get(name, 30)}


def _methods(data: Path) -> Iterator[Job]:
    """Each method with the default model, on the real tables without their added descriptors."""
    settings = {"methods": COMPARED, "repeats": 8, "n_steps": 60, "batch_size": 5}
    for name, load in REAL.items():
        problem = load(data)
        table = problem.table.rename(columns={"x_temperature": "temperature"})
        bare = Problem(table.filter(regex="^(?!x_)"), problem.objectives)
        yield f"{name}.auto.methods", bare, settings


def _search(data: Path) -> Iterator[Job]:
    """Jiang et al.'s toy problem and our islands, from one random hit."""
    settings = {"methods": ["rollout", "lookahead", "greedy"], "n_initial": 1}
    yield "toy.neighbors.search", HITS["search_toy"](data), settings | {"n_steps": 200}
    problem = Problem(islands(), hit="hit")
    for n_steps in (100, 250):
        yield f"islands{n_steps}.neighbors.search", problem, settings | {"n_steps": n_steps}
    yield "islands.neighbors.map", problem, settings | {"n_steps": 500, "repeats": 1}


def cells(summary: pd.DataFrame, metric: str, digits: int = 1) -> pd.Series:
    text = f"{{:.{digits}f}} ± {{:.{digits}f}}".format
    return summary[metric].combine(summary[f"{metric}_se"], text)


def show(title: str, rows: dict) -> None:
    print(f"\n{title}\n")
    table = pd.DataFrame(rows).T
    print("| | " + " | ".join(table.columns) + " |\n|" + "---|" * (table.shape[1] + 1))
    for name, line in table.iterrows():
        print(f"| {name} | " + " | ".join(map(str, line)) + " |")


def paper_tables(run: Run) -> None:
    found, depth, errors = {}, {}, {}
    for model in MODELS:
        for name in PAPER_CASES:
            runs, label = saved(run, f"{name}.{model}.paper"), f"{name}, {model}"
            last, early = summarize(runs), summarize(runs, run.size(20, 2))
            found[label] = {"Front": FRONTS[name](run.data).wanted.sum(), **cells(last, "n_front")}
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


def spread_table(run: Run) -> None:
    """Figure 10 in numbers: how much of the front is visited, and how many picks stray."""
    rows = {}
    for model in MODELS:
        for name in ("circular", "bat"):
            runs = saved(run, f"{name}.{model}.paper")
            table = FRONTS[name](run.data).table
            angle = np.arctan2(table["y2"], table["y1"])[runs["row"]].to_numpy()
            runs["sector"] = (angle / (np.pi / 20)).astype(int)
            repeats = runs.groupby(["method", "repeat"])
            crowded = repeats["sector"].agg(lambda s: s.value_counts().iloc[:2].sum() / len(s))
            astray = repeats["stratum"].agg(lambda s: (s > 10).mean())
            rows[f"{name}, {model}"] = {
                f"{method}, {measure}": with_error(100 * shares[method])
                for measure, shares in (("busiest", crowded), ("astray", astray))
                for method in CRITERIA
            }
    show("Percent of picks in the two busiest of ten sectors, and beyond stratum 10", rows)


def search_table(run: Run) -> None:
    rows = {}
    for name in ("toy", "islands100", "islands250"):
        runs = saved(run, f"{name}.neighbors.search")
        rows[name] = dict(cells(summarize(runs), "n_hits"))
        for other in ("lookahead", "greedy"):
            for step in runs["step"].max() // np.array([4, 2, 1]):
                lead = cells(summarize(runs, step, versus=other), "n_hits")["rollout"]
                rows[name][f"rollout - {other}, {step / runs['step'].max():.0%}"] = lead
    show("Hits found", rows)


def methods_tables(run: Run) -> None:
    last = {name: summarize(saved(run, f"{name}.auto.methods")) for name in REAL}
    for title, metric, digits in (
        ("Front rows found", "n_front", 1),
        ("Share of the hypervolume", "hypervolume", 2),
        ("Mean stratum", "mean_stratum", 1),
    ):
        show(title, {name: cells(summary, metric, digits) for name, summary in last.items()})


def draw(run: Run, folder: Path) -> None:
    import plotly.io
    from PIL import Image

    from botorch_pareto_shell import plots

    def cases(model: str, *names: str) -> pd.DataFrame:
        return pd.concat(saved(run, f"{name}.{model}.paper").assign(case=name) for name in names)

    def density(runs: pd.DataFrame, name: str) -> Any:
        problem = FRONTS[name](run.data)
        return plots.plot_selection_density(runs, problem.table, problem.objectives)

    def criteria(*names: str) -> pd.DataFrame:
        return cases("forest", *names).query("method in @CRITERIA")

    scopes = ["global_error", "shell_error", "mean_stratum"]
    drawn = {
        "paper-1": plots.plot_progress(criteria("thermoelectrics"), ["global_error", "n_front"]),
        **{
            f"paper-7-{m}": plots.plot_progress(cases(m, *PAPER_CASES), "n_front", by="case")
            for m in MODELS
        },
        "paper-8": plots.plot_progress(criteria("hyperbolic")),
        "paper-9": plots.plot_progress(criteria("linear", "qm9"), scopes, by="case"),
        **{f"paper-10-{name}": density(criteria(name), name) for name in ("circular", "bat")},
        "search-3": plots.plot_advantage(saved(run, "islands250.neighbors.search")),
        "search-4": plots.plot_search_map(saved(run, "*.map"), islands(), "x1", "x2", hit="hit"),
    }
    paths = [folder / f"{name}.png" for name in drawn]
    heights = [figure.layout.height for figure in drawn.values()]
    plotly.io.write_images(list(drawn.values()), paths, width=1000, height=heights)
    for path in paths:
        Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path)
