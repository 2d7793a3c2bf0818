"""True front rows found in 100 trials through Ax, and through Campaign with the same settings.

python benchmarks/ax_discovery.py DATA --seeds 5
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from ax.api.client import Client
from ax.utils.common.logger import set_ax_logger_levels

from botorch_pareto_shell import Campaign, CandidatePool
from botorch_pareto_shell.ax import pool_parameters, pool_strategy

GOALS = {
    "redoxmers": {"abs_lam_diff": "min", "ered": "min", "gsol": "min"},
    "dye_lasers": {"peak_score": "max", "spectral_overlap": "min", "fluo_rate": "max"},
}


class AxLoop:
    """Trials through Ax's Client, with results read from the pool's own table."""

    def __init__(self, pool: CandidatePool, goal: dict[str, str], **options: object) -> None:
        set_ax_logger_levels(logging.ERROR)
        self.results, self.client = pool.table[list(goal)], Client()
        self.client.configure_experiment(pool_parameters(pool))
        signed = (name if way == "max" else f"-{name}" for name, way in goal.items())
        self.client.configure_optimization(", ".join(signed))
        self.client.set_generation_strategy(pool_strategy(pool, **options))

    def start(self, rows: np.ndarray) -> None:
        for row in rows.tolist():
            trial = self.client.attach_trial({"row": row})
            self.client.complete_trial(trial, self.results.iloc[row].dropna().to_dict())

    def step(self) -> int:
        ((trial, point),) = self.client.get_next_trials(1).items()
        self.client.complete_trial(trial, self.results.iloc[point["row"]].dropna().to_dict())
        return point["row"]


class CampaignLoop:
    """The same through a Campaign."""

    def __init__(self, pool: CandidatePool, goal: dict[str, str], **options: object) -> None:
        self.results = pool.table[list(goal)]
        blank = pool.table.assign(**dict.fromkeys(goal, np.nan))
        self.campaign = Campaign(blank, goal, features=pool, **options)

    def start(self, rows: np.ndarray) -> None:
        self.campaign.observe(self.results.iloc[rows].fillna("failed"))

    def step(self) -> int:
        picks = self.campaign.suggest(1).index
        self.start(picks)
        return picks[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--method", default="pnd")
    parser.add_argument("--model", default="gp")
    args = parser.parse_args()
    for name, goal in GOALS.items():
        table = pd.read_csv(args.data / f"{name}.csv")
        pool = CandidatePool(table, outcomes=goal)
        front = Campaign(table, goal, features=pool).front().index
        picks = {AxLoop: [], CampaignLoop: []}
        for seed in range(args.seeds):
            for kind, runs in picks.items():
                loop = kind(pool, goal, method=args.method, model=args.model, seed=seed)
                loop.start(np.random.default_rng(seed).choice(len(table), 10, replace=False))
                runs.append([loop.step() for _ in range(100)])
        for kind, runs in picks.items():
            found = pd.Series(np.isin(runs, front).sum(1))
            print(f"{name} {kind.__name__}: {found.mean():.1f} ± {found.sem():.1f} of {len(front)}")
        same = np.equal(*picks.values())
        print(f"{name}: the same row at {same.sum()} of {same.size} steps", flush=True)


if __name__ == "__main__":
    main()
