"""Hits found on a real table by each active search policy, from one known hit.

python benchmarks/active_search.py DATA citeseer --picks 500 --batch 1 --seeds 20
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from botorch_pareto_shell import Campaign, CandidatePool, NoSkillWarning
from botorch_pareto_shell.models import NeighborClassifier, NeighborGraph, NeighborSettings

TABLES = {
    "citeseer": ("citeseer.csv.gz", "hit"),
    "search_toy": ("search_toy.csv", "hit"),
    "enamine10k": ("enamine10k.csv.gz", "score <= -9.5"),
    "hiv": ("hiv.csv.gz", "hit"),
}
# Small tables, in which the best 6% of one outcome are labelled as the hits.
LABELLED = {
    "redoxmers": ("redoxmers.csv", "^r.$", "ered", 1),
    "thermoelectrics": ("thermoelectrics.csv", "^x_", "kappa", 1),
    "dye_lasers": ("dye_lasers.csv", "^frag_", "peak_score", -1),
}


class Task:
    """A fully measured table, with its outcome hidden from the campaigns."""

    def __init__(self, folder: Path, name: str) -> None:
        if name in TABLES:
            file, self.hit = TABLES[name]
            self.table = pd.read_csv(folder / file)
        else:
            file, features, outcome, sign = LABELLED[name]
            table, self.hit = pd.read_csv(folder / file), "hit"
            labels = (sign * table[outcome]).rank(pct=True) <= 0.06
            self.table = pd.concat([table.filter(regex=features), labels.rename("hit")], axis=1)
        self.outcome = self.hit.split()[0]
        with warnings.catch_warnings(action="ignore"):
            self.pool = CandidatePool(self.table, outcomes=[self.outcome])
        hits = Campaign(self.table, hit=self.hit, features=self.pool).front().index
        self.is_hit = self.table.index.isin(hits) & self.pool.usable.numpy()

    def start(self, seed: int, picks: int, **options: object) -> Campaign:
        """A campaign that knows one random hit, and may pick so many more rows."""
        blank = self.table.copy()
        blank[self.outcome] = np.nan
        campaign = Campaign(
            blank, hit=self.hit, budget=picks + 1, features=self.pool, seed=seed, **options
        )
        first = np.random.default_rng(seed).choice(np.flatnonzero(self.is_hit))
        campaign.observe(self.table.iloc[[first]])
        return campaign

    def search(self, campaign: Campaign, picks: int, batch: int) -> np.ndarray:
        """The number of hits after each pick."""
        rows: list[int] = []
        while len(rows) < picks:
            chosen = campaign.suggest(min(batch, picks - len(rows))).index
            campaign.observe(self.table.loc[chosen])
            rows += list(chosen)
        return self.is_hit[rows].cumsum()

    def fixed_model(self) -> Callable[..., NeighborClassifier]:
        """The fixed prior and unit weights of Jiang et al. (2017), on unscaled features."""
        graph = NeighborGraph(torch.tensor(self.table[self.pool.features].to_numpy(float)))
        # Rows are looked up by their scaled features, and keep their unscaled neighbours.
        graph.locate = self.pool.graph.locate
        return partial(
            NeighborClassifier, pool=graph, settings=NeighborSettings(0.05 / 1.05, 1.05, 0, False)
        )


def with_error(values: np.ndarray, digits: int = 1) -> str:
    return f"{values.mean():.{digits}f} ± {values.std(ddof=1) / len(values) ** 0.5:.{digits}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("table", choices=[*TABLES, *LABELLED])
    parser.add_argument("--picks", type=int, default=500)
    parser.add_argument("--batch", type=int, nargs="+", default=[1])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument(
        "--methods", nargs="+", default=["greedy", "lookahead", "rollout", "random"]
    )
    parser.add_argument("--models", nargs="+", default=["auto"], help="a model's name, or fixed")
    args = parser.parse_args()
    warnings.simplefilter("ignore", NoSkillWarning)
    task = Task(args.data, args.table)
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    marks = args.picks * np.array([2, 5, 10, 20, 40, 60, 80, 100]) // 100
    print(f"{args.table}: {task.is_hit.sum()} hits in {len(task.table)} rows, {args.seeds} seeds")
    for name in args.models:
        model = task.fixed_model() if name == "fixed" else name
        for batch in args.batch:
            found = {}
            for method in args.methods:
                began = time.process_time()
                runs = (task.start(s, args.picks, method=method, model=model) for s in seeds)
                curves = np.array([task.search(run, args.picks, batch) for run in runs])
                found[method] = curves[:, -1]
                lead = found[method] - found.get("greedy", np.nan)
                print(
                    f"{name}, batches of {batch}, {method}: {with_error(found[method])} hits, "
                    f"{with_error(lead)} over greedy, "
                    f"{(time.process_time() - began) / args.seeds:.1f} s a run\n"
                    f"  after {marks} picks: {curves[:, marks - 1].mean(0).round(1)}\n"
                    f"  by seed: {found[method].tolist()}",
                    flush=True,
                )
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
