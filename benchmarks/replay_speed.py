"""Time a study on one worker and on two, and measure how well the forest is calibrated.

python benchmarks/replay_speed.py speed --method pnd --model auto --jobs 1 2
python benchmarks/replay_speed.py forest DATA
"""

import argparse
import time
from pathlib import Path

import pandas as pd
import torch
from studies import PAPER_CASES, case

from botorch_pareto_shell import CandidatePool, simulate
from botorch_pareto_shell.datasets import synthetic
from botorch_pareto_shell.models import fit_forest


def speed(method: str, model: str, jobs: list[int]) -> None:
    """Wall time of 30 repeats of 100 steps on 1,000 rows, the workers' start included."""
    table, objectives = synthetic("bat"), {"y1": "max", "y2": "max"}
    for n_jobs in jobs:
        start = time.perf_counter()
        simulate(table, objectives, methods=method, model=model, repeats=30, n_jobs=n_jobs)
        print(f"{method}, {model}, {n_jobs} workers: {time.perf_counter() - start:.1f} s")


def forest(data: Path) -> None:
    """The share of unmeasured rows within the 90% interval, over 20 random training sets."""
    lines = []
    for name in PAPER_CASES:
        problem = case(name, data)
        table, outcomes = problem["table"], list(problem["objectives"])
        X = CandidatePool(table, problem.get("features"), outcomes=outcomes).X
        Y = torch.tensor(table[outcomes].to_numpy())
        for n in (10, 100):
            for seed in range(20):
                order = torch.randperm(len(X), generator=torch.Generator().manual_seed(seed))
                seen, rest = order[:n], order[n:]
                mean, variance = fit_forest(X[seen], Y[seen], seed=seed).marginals(X[rest])
                within = (Y[rest] - mean).abs() <= 1.645 * variance.sqrt()
                lines.append((name, n, float(within.double().mean())))
    shares = pd.DataFrame(lines, columns=["case", "measured", "covered"])
    print(shares.groupby(["measured", "case"])["covered"].agg(["mean", "sem"]).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    timed = commands.add_parser("speed")
    timed.add_argument("--method", default="pnd")
    timed.add_argument("--model", default="auto")
    timed.add_argument("--jobs", type=int, nargs="+", default=[1, 2])
    timed.set_defaults(run=speed)
    calibrated = commands.add_parser("forest")
    calibrated.add_argument("data", type=Path)
    calibrated.set_defaults(run=forest)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)
