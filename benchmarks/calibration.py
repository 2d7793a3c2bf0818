"""Whether the intervals and estimates hold in replays: the figures of docs/trust.md.

    python benchmarks/calibration.py DATA RESULTS [--tables real aside]

It stops the default runs that discovery.py left in RESULTS after 20, 50 and 100 picks.
"""

import argparse
import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from discovery import GROUPS, load

from botorch_pareto_shell import Campaign, CandidatePool
from botorch_pareto_shell.assessment import assess, hidden_front
from botorch_pareto_shell.tracking import Scorecard


def check(table, objectives, pool, rows):
    names = list(objectives)
    campaign = Campaign(table.assign(**dict.fromkeys(names, np.nan)), objectives, features=pool)
    campaign.observe(table.iloc[rows])
    planner, evidence = campaign.planner, campaign.evidence
    Y, free = torch.tensor(table[names].to_numpy()), evidence.free
    truth = Scorecard(Y, campaign.goal)
    median, low, high = planner.predict(evidence, pool.X)
    hidden, guess = int((truth.strata[free] == 1).sum()), hidden_front(planner, evidence)
    error, estimate = truth.errors(median)["shell_error"], assess(planner, evidence).shell_error
    return {
        "coverage": float(((low <= Y) & (high >= Y))[free].double().mean()),
        "hidden": hidden,
        "hidden_estimate": guess.value,
        "hidden_low": guess.low,
        "hidden_high": guess.high,
        "hidden_covered": guess.low <= hidden <= guess.high,
        "shell_error": error,
        "shell_estimate": estimate.value,
        "shell_covered": estimate.low <= error <= estimate.high,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--tables", nargs="+", default=["real"])
    parser.add_argument("--repeats", type=int, default=20)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    lines = []
    for name in itertools.chain(*(GROUPS.get(name, [name]) for name in args.tables)):
        table, objectives = load(name, args.data)
        pool = CandidatePool(table, outcomes=objectives)
        runs = pd.read_csv(args.results / f"{name}.1.auto-auto.csv.gz")
        for repeat, run in itertools.islice(runs.groupby("repeat"), args.repeats):
            # The initial rows, drawn as simulate draws them.
            rng = np.random.default_rng([0, repeat])
            rng.integers(2**31)
            initial = rng.permutation(len(table))[:10]
            assert not np.isin(initial, run.row).any()
            for picks in (20, 50, 100):
                rows = [*initial, *run.row[:picks]]
                lines.append({"table": name, "picks": picks} | check(table, objectives, pool, rows))
    frame = pd.DataFrame(lines)
    frame.to_csv(args.results / f"calibration-{'-'.join(args.tables)}.csv", index=False)
    rates = ["coverage", "hidden_covered", "shell_covered"]
    groups = frame.groupby(["table", "picks"], sort=False)
    print(groups.median().assign(**groups[rates].mean()).round(2).to_string())
    print(frame.groupby("table", sort=False)[rates].mean().round(3).to_string())
    print("Rank correlation of shell error and its estimate:", end=" ")
    print(round(frame.shell_error.corr(frame.shell_estimate, method="spearman"), 2))


if __name__ == "__main__":
    main()
