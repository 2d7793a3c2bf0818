"""Times beside stock BoTorch and Ax, other packages, and the bare matrix products."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import torch
from botorch.models.model import Model
from botorch.optim import optimize_acqf_discrete
from botorch.test_functions import DTLZ2
from torch import Tensor
from typer.testing import CliRunner

from botorch_pareto_shell import acquisition as ours
from botorch_pareto_shell import optimize_acqf_pool, score_pool, simulate
from botorch_pareto_shell.cli import app

from . import hits, scale, stock
from .harness import ROOT, Run, in_new_process, peak_megabytes, seconds, timed, walled
from .problems import REAL, Problem, library, measure
from .replay import AxReplay, Replay, started, step_seconds


def scoring(run: Run) -> None:
    """one of 20,000 rows with a fitted model, on the wall clock, building the criterion included"""
    rows, counts = run.size((20_000, (2, 3, 4)), (200, (2,)))
    for M in counts:
        print(f"{M} objectives: {in_new_process(_scoring_megabytes, rows, M):.0f} MB")
    for M in counts:
        times = _scoring_seconds(*_fitted(rows, M))
        print(f"\n{f'{M} objectives':42}{'seconds':>9}{'x EHVI':>9}{'x qLogNEHVI':>13}")
        for name, t in times.items():
            ratios = f"{times['stock EHVI'] / t:9.1f}{times['stock qLogNEHVI'] / t:13.1f}"
            print(f"{name:42}{t:9.4f}{ratios}")


def _fitted(rows: int, M: int) -> tuple[Model, Tensor, Tensor, Tensor]:
    """A stock GP on 100 observations of 10 features, those observations, and a pool."""
    torch.manual_seed(M)
    X, pool = torch.rand(100 + rows, 10, dtype=torch.double).split([100, rows])
    Y = DTLZ2(10, M, negate=True)(X)
    return stock.fit(X, Y), X, Y, pool


def _scoring_megabytes(rows: int, M: int) -> float:
    """Above the imports, for fitting and then picking through both optimisers."""
    before = peak_megabytes()
    model, _, Y, pool = _fitted(rows, M)
    optimize_acqf_pool(ours.ProbabilityNonDominated(model, Y), pool)
    optimize_acqf_discrete(ours.ProbabilityNonDominated(model, Y), 1, pool)
    return peak_megabytes() - before


def _scoring_seconds(model: Model, X: Tensor, Y: Tensor, pool: Tensor) -> dict[str, float]:
    def pruned(baseline: Tensor, repeats: int) -> float:
        pnd = partial(ours.ProbabilityNonDominated, model, baseline)
        return seconds(lambda: optimize_acqf_pool(pnd(), pool), repeats, perf_counter)

    discrete = partial(stock.pick_seconds, pool=pool, chunks=(128, 512, 2048), clock=perf_counter)
    times = {
        "PND, optimize_acqf_pool": pruned(Y, 51),
        # A front that no row is sure to beat: the search cannot stop early at a probability of 1.
        "  with no certain row": pruned(Y + Y.std(0), 15),
        "stock EHVI": discrete(partial(stock.ehvi, model, Y), repeats=3),
        "stock qLogNEHVI": discrete(partial(stock.nehvi, model, X, Y), chunks=(8, 64), rows=64),
        "stock EHVI on our posterior": discrete(
            lambda: stock.ehvi(ours.FastPosteriorModel(model), Y)
        ),
    }
    for name, build, repeats in (
        ("PND", partial(ours.ProbabilityNonDominated, model, Y), 5),
        ("PJE", partial(ours.ProbabilityOfJointExceedance, model, Y), 5),
        ("HPI", partial(ours.HyperplaneProbabilityOfImprovement, model, Y), 5),
        ("SCV", partial(ours.SumOfCoefficientsOfVariation, model), 5),
        ("Monte Carlo PND", partial(ours.qProbabilityNonDominated, model, Y), 1),
    ):
        times[f"{name}, optimize_acqf_discrete"] = discrete(build, repeats=repeats)
    return times


def steps(run: Run) -> None:
    """a whole step of a default campaign of 100 steps, beside the stock loop at five of them"""
    torch.manual_seed(0)
    picks, compared_at = run.size((100, (10, 30, 50, 70, 90)), (2, (1,)))
    for name in run.size(list(REAL), ["qm9"]):
        problem = REAL[name](run.data)
        replay, X, theirs = Replay(problem, range(10)), problem.plain().pool.X, []
        for step in range(picks):
            if step in compared_at:
                seen = replay.campaign.evidence
                theirs.append(
                    stock.loop_seconds(X[seen.rows], seen.Y * problem.signs, X[seen.free])
                )
            replay.step()
        (fit, ehvi, nehvi), mean = np.mean(theirs, 0), np.mean(replay.seconds)
        print(
            f"{name}: ours {mean:.3f}; stock fit {fit:.2f}, with EHVI {ehvi:.2f} "
            f"({ehvi / mean:.1f}x), with qLogNEHVI {nehvi:.1f} ({nehvi / mean:.0f}x)"
        )
        if "smiles" in problem.table:
            mean = np.mean(Replay(problem.plain(), range(10)).run(picks).seconds)
            print(f"  on stock's features: ours {mean:.3f}, qLogNEHVI {nehvi / mean:.0f}x")


def products(run: Run) -> None:
    """PND of 20,000 rows for two objectives, beside k(train, x), the mean and V as bare products"""
    for d, n in run.size(((16, 50), (16, 100), (16, 200), (16, 1000), (256, 200)), ((16, 50),)):
        campaign = started(library(run.size(20_000, 2000), d), n, 2)
        seen, X = campaign.evidence, campaign.pool.X
        acq = ours.ProbabilityNonDominated(campaign.planner.fit(seen), seen.Y)
        bare = partial(_bare_products, X, seen.X, torch.rand(n + 1, n, dtype=torch.double))
        repeats = 1 if n > 200 else 5
        least = min(seconds(partial(bare, size), repeats) for size in (512, 2048))
        every, best = (
            seconds(partial(f, acq, X), repeats) for f in (score_pool, optimize_acqf_pool)
        )
        print(
            f"{d} features, {n} measured: products {least:.3f}, score_pool {every:.3f} "
            f"({every / least:.1f}x), optimize_acqf_pool {best:.3f} ({best / least:.1f}x)"
        )


def _bare_products(X: Tensor, train: Tensor, root: Tensor, size: int) -> None:
    for block in 2 * X.split(size):
        root @ (train @ block.T)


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


CASES = [
    scoring,
    steps,
    products,
    interfaces,
    command,
    trials,
    hits.pruning,
    scale.million,
    scale.molecules,
    scale.shapes,
    scale.observations,
    scale.stream,
    scale.workers,
    scale.search,
]
_BY_NAME = {case.__name__: case for case in CASES}


def speed(run: Run, cases: tuple[str, ...] = tuple(_BY_NAME), *, threads: int = 1) -> None:
    """Time every feature through every interface, small and large, beside the stock ways.

    Each case runs in a new process. Times are CPU seconds unless they say "wall".
    """
    if unknown := set(cases) - set(_BY_NAME):
        raise SystemExit(f"There is no case {unknown.pop()!r}. Expected {', '.join(_BY_NAME)}.")
    os.environ.update(OMP_NUM_THREADS=str(threads), PYTHONUNBUFFERED="1")
    for case in map(_BY_NAME.get, cases):
        print(f"\n== {case.__name__}: {case.__doc__}", flush=True)
        in_new_process(case, run)


def peers(run: Run, *, physbo: Path | None = None, baybe: Path | None = None) -> None:
    """CPU seconds on one thread beside other packages, on 20,000 rows with 100 measured.

    Each option is the Python of an environment that has that package in it.
    """
    os.environ["OMP_NUM_THREADS"] = "1"
    table = library(run.size(20_000, 500), 10)
    times = in_new_process(_own_seconds, table)
    print("ours:", ", ".join(f"{what} {spent:.3f}" for what, spent in times.items()))
    with TemporaryDirectory() as folder:
        file = Path(folder, "problem.npz")
        np.savez(file, X=table.to_numpy(), Y=measure(table[:100], 2).to_numpy())
        for peer, python in (("physbo", physbo), ("baybe", baybe)):
            if python:
                words = [python.absolute(), "-m", "benchmarks.peer", peer, file]
                theirs = json.loads(subprocess.check_output(words, cwd=ROOT).splitlines()[-1])
                for what, spent in theirs.items():
                    print(f"{peer}: {what} {spent:.3f} ({spent / times[what]:.1f}x)")


def _own_seconds(table: pd.DataFrame) -> dict[str, float]:
    campaign = started(table, 100, 2)
    seen, X = campaign.evidence, campaign.pool.X
    pnd = partial(ours.ProbabilityNonDominated, campaign.planner.fit(seen), seen.Y)
    return {
        "whole step": step_seconds(table, 100, 2, repeats=5),
        "scoring": seconds(lambda: score_pool(pnd(), X), 7),
        "finding the best row": seconds(lambda: optimize_acqf_pool(pnd(), X), 7),
    }
