"""Seconds a trial through Ax, through Campaign and through stock Ax, and the size of a snapshot.

OMP_NUM_THREADS=1 python benchmarks/ax_speed.py
"""

import tempfile
import time
import timeit
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig
from ax_discovery import AxLoop, CampaignLoop

from botorch_pareto_shell import CandidatePool

GOAL = {"gain": "max", "cost": "min"}
MEASURED = 50


class StockLoop(AxLoop):
    """Ax's default strategy, with the row as a ChoiceParameter."""

    def __init__(self, pool: CandidatePool, is_ordered: bool) -> None:
        self.results, self.client = pool.table[list(GOAL)], Client(random_seed=0)
        rows = ChoiceParameterConfig("row", list(range(len(pool))), "int", is_ordered)
        self.client.configure_experiment([rows])
        self.client.configure_optimization("gain, -cost")
        self.client.configure_generation_strategy(initialize_with_center=False)


def make_pool(n_rows: int, n_features: int) -> CandidatePool:
    X = np.random.default_rng(0).random((n_rows, n_features))
    table = pd.DataFrame(X).add_prefix("x")
    outcomes = {"gain": np.sin(3 * X[:, 0]) + X[:, 1], "cost": X[:, 1] ** 2 + X[:, 2]}
    return CandidatePool(pd.concat([table, pd.DataFrame(outcomes)], axis=1), list(table))


def seconds_a_trial(loop: AxLoop | CampaignLoop, steps: int) -> float:
    """The median CPU time to ask for a row and enter its result, after one step to warm up."""
    loop.start(np.arange(MEASURED))
    loop.step()
    return float(
        np.median(timeit.repeat(loop.step, timer=time.process_time, number=1, repeat=steps))
    )


def main() -> None:
    warnings.simplefilter("ignore")
    for n_rows, n_features in ((1_000, 8), (100_000, 8), (10_000, 2_048)):
        pool = make_pool(n_rows, n_features)
        loop = AxLoop(pool, GOAL)
        ours, campaign = seconds_a_trial(loop, 10), seconds_a_trial(CampaignLoop(pool, GOAL), 10)
        with tempfile.TemporaryDirectory() as folder:
            loop.client.save_to_json_file(path := Path(folder, "run.json"))
            size = path.stat().st_size
        print(
            f"{n_rows} x {n_features}: Ax {ours:.3f} s, Campaign {campaign:.3f} s, "
            f"snapshot {size} bytes",
            flush=True,
        )
        for is_ordered in (True, False) if n_rows == 1_000 else ():
            stock = StockLoop(pool, is_ordered)
            seconds = seconds_a_trial(stock, 3 if is_ordered else 1)
            source = stock.client._generation_strategy.last_generator_run._generator_key
            print(
                f"  stock, {is_ordered=}: {seconds:.2f} s ({source}), {seconds / ours:.0f} times",
                flush=True,
            )


if __name__ == "__main__":
    main()
