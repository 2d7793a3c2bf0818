"""Campaigns on a table whose outcomes are known: one step by step, or many by ``simulate``."""

import logging
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd

from botorch_pareto_shell import Campaign, simulate

from .harness import Run, timed
from .problems import Problem, measure


class Replay:
    """A ``Campaign`` that is told the outcomes of the ``initial`` rows, and then of its picks.

    Rows are positions in the problem's table, whose index must count from 0.

    Attributes:
        picks: The rows picked so far.
        seconds: The CPU time of each step: asking for rows, and entering their results.
    """

    def __init__(self, problem: Problem, initial: Iterable[int] = (), **options: Any) -> None:
        self.problem, self.answers = problem, problem.table[problem.outcomes]
        self.picks: list[int] = []
        self.seconds: list[float] = []
        self._pending: list[int] = []
        self.open(**options)
        if rows := [int(row) for row in initial]:
            self.tell(rows)

    @classmethod
    def from_a_hit(cls, problem: Problem, seed: int, picks: int, **options: Any) -> Self:
        """A search that knows one random hit, and may pick so many more rows."""
        first = np.random.default_rng(seed).choice(np.flatnonzero(problem.wanted))
        return cls(problem, [first], budget=picks + 1, seed=seed, **options)

    def open(self, **options: Any) -> None:
        problem = self.problem
        blank = problem.table.copy()
        blank[problem.outcomes] = np.nan
        self.campaign = Campaign(blank, features=problem.pool, **problem.goal, **options)

    def ask(self, n: int) -> list[int]:
        return self.campaign.suggest(n).index.tolist()

    def tell(self, rows: list[int]) -> None:
        self.campaign.observe(self.answers.iloc[rows])

    def step(self, n: int = 1, pending: bool = False) -> list[int]:
        """Pick ``n`` rows. If they stay ``pending``, their results come with the next step's."""
        spent, rows = timed(self.ask, n)
        self._pending += rows
        if not pending:
            spent += timed(self.tell, self._pending)[0]
            self._pending = []
        self.picks += rows
        self.seconds.append(spent)
        return rows

    def run(self, picks: int, batch: int = 1) -> Self:
        """Pick so many more rows."""
        for done in range(0, picks, batch):
            self.step(min(batch, picks - done))
        return self


class AxReplay(Replay):
    """The same through Ax's ``Client``, with a ``pool_strategy``."""

    def open(self, **options: Any) -> None:
        from ax.api.client import Client
        from ax.utils.common.logger import set_ax_logger_levels

        set_ax_logger_levels(logging.ERROR)
        self.client, self._trials = Client(random_seed=options.get("seed", 0)), {}
        self.configure(**options)

    def configure(self, **options: Any) -> None:
        from botorch_pareto_shell.ax import pool_parameters, pool_strategy

        pool, hit = self.problem.pool, self.problem.hit
        self.client.configure_experiment(pool_parameters(pool))
        self.client.configure_optimization(self.objective)
        self.client.set_generation_strategy(pool_strategy(pool, hit=hit, **options))

    @property
    def objective(self) -> str:
        ways = self.problem.objectives or dict.fromkeys(self.problem.outcomes, "max")
        return ", ".join(name if way == "max" else f"-{name}" for name, way in ways.items())

    def ask(self, n: int) -> list[int]:
        asked = {point["row"]: trial for trial, point in self.client.get_next_trials(n).items()}
        self._trials |= asked
        return list(asked)

    def tell(self, rows: list[int]) -> None:
        for row in rows:
            if row not in self._trials:
                self._trials[row] = self.client.attach_trial({"row": row})
            self.client.complete_trial(self._trials.pop(row), self.answers.iloc[row].to_dict())


def study(run: Run, name: str, problem: Problem, **options: Any) -> pd.DataFrame:
    """``simulate``, kept under a name. One that is stopped goes on from its finished repeats."""
    settings = {"n_steps": 100, "repeats": 20, "error_every": None} | options
    settings["repeats"] = run.repeats(settings["repeats"])
    settings["n_steps"] = run.size(settings["n_steps"], 4)
    shared = {"timing": True, "n_jobs": run.jobs, "checkpoint": run.folder / "repeats" / name}
    runs = simulate(problem.table, features=problem.features, **problem.goal, **shared, **settings)
    runs.to_csv(run.folder / f"{name}.csv.gz", index=False)
    return runs


def saved(run: Run, *patterns: str) -> pd.DataFrame:
    """The runs of the studies whose names match."""
    files = [file for each in patterns for file in sorted(run.folder.glob(f"{each}.csv.gz"))]
    if not files:
        raise SystemExit(f"{run.folder} has no runs of {', '.join(patterns)}. Make those first.")
    return pd.concat(map(pd.read_csv, files), ignore_index=True)


def started(table: pd.DataFrame, measured: int, M: int, **options: Any) -> Campaign:
    """A campaign on a ``library`` whose first rows are measured, in ``M`` objectives."""
    results = measure(table[:measured], M)
    return Campaign(table, dict.fromkeys(results, "max"), results=results, **options)


def step_seconds(
    table: pd.DataFrame, measured: int, M: int, batch: int = 1, repeats: int = 3, **options: Any
) -> float:
    """The median time to fit, score, pick and predict, on a campaign that has fitted nothing."""
    pool = started(table, measured, M).pool
    fresh = (started(table, measured, M, features=pool, **options) for _ in range(repeats))
    return float(np.median([timed(campaign.preview, batch)[0] for campaign in fresh]))
