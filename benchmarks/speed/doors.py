"""The same work through Campaign, Ax, the command line and simulate."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch
from typer.testing import CliRunner

from botorch_pareto_shell import Campaign, simulate
from botorch_pareto_shell.cli import app

from .. import stock
from ..harness import Run, timed, walled
from ..problems import REAL, Problem, library, measure
from ..replay import AxReplay, Replay


def interfaces(run: Run) -> None:
    """one pick from 10 features and 30 measurements; the command reads its file and checks skill"""
    for rows in run.size((1000, 20_000), (200,)):
        table = library(rows, 10)
        front = Problem(table.join(measure(table, 2)), {"y0": "max", "y1": "max"})
        search = Problem(front.table.drop(columns="y1"), hit="y0 >= -0.5")
        X = torch.tensor(table.to_numpy())
        _, ehvi, nehvi = stock.loop_seconds(X[:30], front.Y[:30], X[30:])
        print(f"{rows} rows: stock BoTorch with EHVI {ehvi:.2f}, qLogNEHVI {nehvi:.1f}")
        AxReplay(replace(front, table=front.table[:99]), range(30)).step()  # Imports are not timed.
        print(f"{'':12}{'Campaign':>10}{'Ax':>10}{'command':>10}{'simulate':>10}")
        for problem, options in (
            *((front, {"method": name}) for name in ("auto", "pnd", "hpi", "pje", "scv", "ehvi")),
            *((front, {"model": name}) for name in ("forest", "correlated")),
            *((search, {"method": n, "budget": 100}) for n in ("greedy", "lookahead", "rollout")),
        ):
            once = {"n_initial": 30, "n_steps": 1, "repeats": 1, "error_every": None}
            settings = {"method": "auto", "timing": True} | once | problem.goal | options
            times = (
                timed(Replay(problem, range(30), **options).campaign.preview)[0],
                timed(AxReplay(problem, range(30), **options).ask, 1)[0],
                _command_seconds(problem, 30, options),
                simulate(problem.table, **settings)["seconds"].item(),
            )
            name = options.get("model") or options["method"]
            print(f"{name:12}" + "".join(f"{each:10.3f}" for each in times))


def _suggest(problem: Problem, measured: int, file: Path) -> list[str]:
    """The words of a command on a file, written here, in which the first rows are measured."""
    table = problem.table.copy()
    table.loc[measured:, problem.outcomes] = np.nan
    (table.to_parquet if file.suffix == ".parquet" else table.to_csv)(file, index=False)
    goal = [f"--{way}={name}" for name, way in (problem.objectives or {}).items()]
    return ["suggest", str(file), *(goal or [f"--hit={problem.hit}"])]


def _command_seconds(problem: Problem, measured: int, options: dict[str, Any]) -> float:
    with TemporaryDirectory() as folder:
        words = _suggest(problem, measured, Path(folder, "table.parquet"))
        words += [f"--{name}={value}" for name, value in options.items()]
        spent, done = timed(CliRunner().invoke, app, words)
    assert done.exit_code == 0, done.stderr
    return spent


def answers(run: Run) -> None:
    """each question of a new campaign, on 10 features with two objectives and 100 rows measured"""
    for rows in run.size((1000, 20_000, 200_000), (200,)):
        table = library(rows, 10)
        problem = Problem(table.join(measure(table, 2)), {"y0": "max", "y1": "max"})
        print(f"{f'{rows:,} rows':14}{'Campaign':>10}{'Ax':>10}{'command':>10}")
        with TemporaryDirectory() as folder:
            _, *source = _suggest(problem, 100, Path(folder, "table.parquet"))
            for name, (call, ask, words) in _questions(Path(folder)).items():
                if rows <= 1000:  # Imports are not timed.
                    _answer_seconds(problem, call, ask, [name, *source, *words])
                times = _answer_seconds(problem, call, ask, [name, *source, *words])
                print(f"{name:14}" + "".join(f"{each:10.3f}" for each in times), flush=True)


def _questions(folder: Path) -> dict[str, tuple[Callable, Callable | None, list[str]]]:
    """For each command: the call on a campaign, that on Ax's client, and its further words."""
    from botorch_pareto_shell.ax import ImportanceAnalysis, OutlookAnalysis
    from botorch_pareto_shell.report import write_report

    def card(analysis: object) -> Callable:
        return lambda client: client.compute_analyses([analysis], display=False)

    page = folder / "report.html"
    return {
        "suggest": (lambda c: c.suggest(10), lambda client: client.get_next_trials(10), ["-n10"]),
        "predict": (Campaign.predict, None, []),
        "outlook": (Campaign.outlook, card(OutlookAnalysis()), []),
        "explain": (Campaign.explain, card(ImportanceAnalysis()), []),
        "recommend": (Campaign.recommend, None, []),
        "report": (lambda campaign: write_report(campaign, page), None, ["-o", str(page)]),
    }


def _answer_seconds(
    problem: Problem, call: Callable, ask: Callable | None, words: list[str]
) -> tuple[float, float, float]:
    spent, done = timed(CliRunner().invoke, app, words)
    assert done.exit_code == 0, done.stderr
    through_ax = timed(ask, AxReplay(problem, range(100)).client)[0] if ask else np.nan
    return timed(call, Replay(problem, range(100)).campaign)[0], through_ax, spent


def command(run: Run) -> None:
    """the command line's start and a suggestion on redoxmers, as processes on the wall clock"""

    def process(words: list[str], status: int) -> float:
        spent, done = walled(lambda: subprocess.run(words, capture_output=True, text=True))
        assert done.returncode == status, done.stderr
        return spent

    program = str(Path(sys.executable).with_name("pareto-shell"))
    with TemporaryDirectory() as folder:
        suggest = _suggest(REAL["redoxmers"](run.data), 50, Path(folder, "redoxmers.csv"))
        cases = {
            "--help": ([program, "--help"], 0),
            "a usage error": ([program, *suggest[:2]], 2),
            "import botorch": ([sys.executable, "-c", "import botorch"], 0),
            "suggest -n 8, 50 rows measured": ([program, *suggest, "-n", "8"], 0),
        }
        # The cases take turns, so that a busy spell falls on all of them.
        rounds = [[process(*case) for case in cases.values()] for _ in range(run.size(5, 1))]
    for name, times in zip(cases, np.transpose(rounds), strict=True):
        print(f"{name}: median {np.median(times):.2f} s, at most {times.max():.2f} s")


def trials(run: Run) -> None:
    """a trial after 50 others through Ax, Campaign and stock Ax, and the size of a snapshot"""

    def median(replay: Replay, steps: int) -> float:
        """After one step to warm up."""
        return float(np.median(replay.run(1 + run.size(steps, 1)).seconds[1:]))

    measured = range(run.size(50, 8))
    for rows, features in run.size(((1000, 8), (100_000, 8), (10_000, 2048)), ((30, 3),)):
        x = library(rows, features)
        outcomes = pd.DataFrame({"gain": np.sin(3 * x.x0) + x.x1, "cost": x.x1**2 + x.x2})
        problem = Problem(x.join(outcomes), {"gain": "max", "cost": "min"}, features=list(x))
        replay = AxReplay(problem, measured)
        ax, campaign = median(replay, 10), median(Replay(problem, measured), 10)
        with TemporaryDirectory() as folder:
            replay.client.save_to_json_file(path := Path(folder, "run.json"))
            size = path.stat().st_size
        print(f"{rows} x {features}: Ax {ax:.3f}, Campaign {campaign:.3f}, snapshot {size} bytes")
        for is_ordered, steps in ((True, 3), (False, 1)) if rows <= 1000 else ():
            theirs = stock.StockAxReplay(problem, measured, is_ordered=is_ordered)
            spent, node = median(theirs, steps), theirs.client.summarize().generation_node.iloc[-1]
            print(f"  stock, {is_ordered=}: {spent:.2f} ({node}), {spent / ax:.0f} times")


CASES = [interfaces, answers, command, trials]
