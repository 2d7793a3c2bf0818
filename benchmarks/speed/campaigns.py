"""Whole steps of a campaign for a front, from small tables to a million rows."""

import os
import pickle
from functools import partial
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from joblib import parallel_config

from botorch_pareto_shell import CandidatePool, simulate

from .. import stock
from ..harness import Run, in_new_process, peak, timed, walled, with_error
from ..problems import REAL, Problem, library
from ..replay import Replay, started, step_seconds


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
        fives = np.mean(Replay(problem, range(10)).run(picks, 5).seconds)
        print(f"  in batches of 5: ours {fives:.3f}, qLogNEHVI's single pick {nehvi / fives:.0f}x")
        if "smiles" in problem.table:
            mean = np.mean(Replay(problem.plain(), range(10)).run(picks).seconds)
            print(f"  on stock's features: ours {mean:.3f}, qLogNEHVI {nehvi / mean:.0f}x")


def million(run: Run) -> None:
    """one default suggestion from 16 features and 200 measurements, with two objectives"""
    for rows in run.size((125_000, 250_000, 500_000, 1_000_000), (1000,)):
        reading, campaign = timed(started, library(rows, 16), 200, 2)
        seconds = timed(campaign.suggest)[0]
        print(f"{rows:,} rows: encode {reading:.2f}, suggest {seconds:.2f}, {peak()}")
        del campaign


def molecules(run: Run) -> None:
    """all of QM9 from SMILES, in batches of 100 after 100 random rows"""
    table = pd.read_csv(run.data / "qm9.csv.gz", nrows=run.size(None, 500))
    problem = Problem(table, {"homo": "max", "lumo": "min"})
    with TemporaryDirectory() as cache, parallel_config("sequential"):
        os.environ["PARETO_SHELL_CACHE"] = cache
        alone = walled(CandidatePool, table, ["smiles"])[0]
        seconds, pool = walled(CandidatePool, table, ["smiles"])
    print(f"The pool: {alone:.1f} wall on one core, {seconds:.1f} once it is cached")
    print(f"They take {(len(pickle.dumps(pool)) - len(pickle.dumps(table))) / 1e6:.0f} MB")
    settings = {"n_initial": 100, "n_steps": run.size(1200, 200), "batch_size": 100}
    settings |= {"methods": "auto", "repeats": run.repeats(4), "error_every": None, "timing": True}
    runs = simulate(table, problem.objectives, features=pool, **settings)
    for step, lines in runs[runs["step"] % 200 == 0].groupby("step"):
        print(
            f"{100 + step} measured ({(100 + step) / len(table):.2%}): "
            f"{with_error(lines['n_front'])} of {(problem.strata == 1).sum()} front rows, "
            f"{lines['seconds'].mean():.1f} so far"
        )
    print(peak())


def shapes(run: Run) -> None:
    """a whole step on rows of 16 features with 100 measured"""
    sizes = {20_000: ("auto", "pnd", "ehvi", "hpi", "scv"), 200_000: ("auto", "pnd")}
    for rows, methods in run.size(sizes, {400: ("pnd",)}).items():
        for method in methods:
            step = partial(step_seconds, library(rows, 16), 100, method=method)
            one, batch = step(3), step(3, 96)
            line = f"{rows:,} rows, {method}: {one:.3f}; 96 rows {batch:.3f} ({batch / one:.1f}x)"
            if method in ("auto", "pnd"):
                line += f"; 8 objectives {(eight := step(8)):.3f} ({eight / one:.1f}x)"
            print(line)
    rows, features = run.size((10_000, 2048), (200, 32))
    wide = step_seconds(library(rows, features), 100, 2, repeats=1)
    print(f"{rows:,} rows of {features:,} features, two objectives: {wide:.2f}")


def predictions(run: Run) -> None:
    """predict on every row of 16 features beside one suggestion: 100 measured, three objectives"""
    started(library(200, 16), 100, 3).predict()  # Imports are not timed.
    for rows in run.size((5000, 20_000, 200_000), (1200,)):
        pool = started(table := library(rows, 16), 100, 3).pool
        for method in ("auto", "ppo"):
            options = {"features": pool, "method": method}
            one = step_seconds(table, 100, 3, method=method)
            fresh = (started(table, 100, 3, **options) for _ in range(3))
            every = np.median([timed(campaign.predict)[0] for campaign in fresh])
            print(f"{rows:,} rows, {method}: one {one:.3f}; all {every:.3f} ({every / one:.1f}x)")


def _batches(rows: int, M: int, method: str, sizes: tuple[int, ...]) -> str:
    table, lines = library(rows, 16), []
    started(table, 100, M, method=method).preview()  # Imports are not timed.
    for size in sizes:
        seconds, picks = timed(started(table, 100, M, method=method).preview, size)
        waiting = started(table, 100, M, method=method)
        waiting.observe(pd.DataFrame("pending", picks.index, waiting.goal.outcomes))
        more = timed(waiting.preview, sizes[0])[0]
        lines.append(
            f"  {size:,} picks {seconds:.2f} ({1000 * seconds / size:.1f} ms each); "
            f"{sizes[0]} more with those pending {more:.2f}; {peak()}"
        )
    return "\n".join(lines)


def long_batches(run: Run) -> None:
    """batches up to the limit, from 5,000 rows of 16 features with 100 measured"""
    rows, sizes = run.size((5000, (96, 384, 1536)), (300, (4,)))
    for method, M in run.size(list(product(("auto", "ppo"), (2, 3, 5))), [("auto", 2)]):
        print(f"{method}, {M} objectives:\n{in_new_process(_batches, rows, M, method, sizes)}")


def observations(run: Run) -> None:
    """a batch of 8 from 20,000 rows of 16 features with 5,000 measured, two objectives"""
    rows, measured = run.size((20_000, 5000), (400, 100))
    print(f"{timed(started(library(rows, 16), measured, 2).suggest, 8)[0]:.1f}, {peak()}")


CASES = [steps, million, molecules, shapes, predictions, long_batches, observations]
