"""What plates cost in discoveries, and what prices and groups gain."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from botorch_pareto_shell import Campaign, PoolExhaustedError

from .harness import Run, with_error
from .problems import FRONTS, HITS, Problem


def plates(run: Run, *, size: int = 12, rounds: int = 5) -> None:
    """Discoveries on the direct arylation with one temperature a batch, beside free batches.

    The table is ../suite/arylation.csv.gz from DATA. Each campaign starts from nothing.
    """
    table = pd.read_csv(run.data / ".." / "suite" / "arylation.csv.gz")
    front = Problem(table, {"yield": "max", "cost": "min"})
    single = Problem(table.drop(columns="cost"), {"yield": "max"})
    best = (table["yield"].rank(pct=True) > 0.95).to_numpy()
    picks, seeds = size * run.size(rounds, 2), run.repeats(16)
    for name, problem, wanted in (("front rows", front, front.wanted), ("top 5%", single, best)):
        play = partial(_played, problem, [], size, budget=picks)
        found = [
            [wanted[play(same, seed=seed)].sum() for seed in range(seeds)]
            for same in ([], ["temperature"])
        ]
        _compare(f"{name} of {wanted.sum()}, free and on plates", *found)


def money(
    run: Run,
    table: str,
    *,
    budget: float = 600,
    batch: int = 20,
    methods: tuple[str, ...] = ("auto",),
) -> None:
    """Hits or front rows for the same money, blind to the prices and with them.

    Prices are log-uniform from 1 to 10, and unrelated to the rows. The table is one of `hits`, or
    front:NAME for one of `discovery`. A search starts from one known hit, a front from 10 rows.
    The blind campaign gets as many rows as the money buys on average, and its finds are scaled to
    the exact budget.
    """
    kind, _, name = table.rpartition(":")
    problem, budget = (FRONTS if kind else HITS)[name](run.data), run.size(budget, 80)
    for method in methods:
        blind, priced = [], []
        for seed in range(100, 100 + run.repeats(8)):
            rng = np.random.default_rng(seed)
            prices, first = 10 ** rng.random(len(problem.table)), _start(problem, rng)
            options = {"method": method, "seed": seed}
            rows = len(first) + round(budget / prices.mean())
            picks = _played(problem, first, batch, budget=rows, **options)
            blind.append(problem.wanted[picks].sum() * budget / prices[picks].sum())
            options |= {"cost": "price", "budget": budget + prices[first].sum()}
            picks = _played(problem, first, batch, columns={"price": prices}, **options)
            assert prices[picks].sum() <= budget + 1e-9, "overspent"
            priced.append(problem.wanted[picks].sum())
        _compare(f"{table}, {method}: blind and priced", blind, priced)


def scaffolds(run: Run, *, table: str = "hiv", picks: int = 500, batch: int = 25) -> None:
    """Hits and their distinct Murcko scaffolds, without and with diverse="scaffold"."""
    problem, picks = HITS[table](run.data), run.size(picks, batch)
    whole = Campaign(problem.table, features=problem.pool, hit=problem.hit, diverse="scaffold")
    groups, found = whole.evidence.groups.numpy(), []
    for seed in range(100, 100 + run.repeats(16)):
        first = _start(problem, np.random.default_rng(seed))
        for diverse in (None, "scaffold"):
            rows = _played(problem, first, batch, budget=picks + 1, diverse=diverse, seed=seed)
            hits = rows[problem.wanted[rows]]
            found.append((len(hits), len(set(groups[hits]))))
    for name, counts in zip(("hits", "scaffolds"), np.transpose(found), strict=True):
        _compare(f"{table}, {name}: plain and diverse", counts[::2], counts[1::2])


def _start(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    if problem.hit:
        return rng.choice(np.flatnonzero(problem.wanted), 1)
    return rng.choice(np.flatnonzero(~problem.wanted), 10, replace=False)


def _played(
    problem: Problem, first: Any, batch: int, same: Any = (), columns: Any = (), **options: Any
) -> np.ndarray:
    """The rows that a campaign picks after the first ones, until its budget is spent."""
    answers, picks = problem.table[problem.outcomes], []
    blank = problem.table.assign(**dict(columns))
    blank[problem.outcomes] = answers.iloc[first].astype(float)
    campaign = Campaign(blank, features=problem.pool, **problem.goal, **options)
    with suppress(PoolExhaustedError):
        while True:
            rows = campaign.plan(batch, same=same).rows.index
            campaign.observe(answers.loc[rows])
            picks += rows.tolist()
    return np.array(picks)


def _compare(name: str, before: Any, after: Any) -> None:
    """Paired runs, and the ratio of their means with its standard error by the delta method."""
    before, after = np.array(before, float), np.array(after, float)
    ratio = after.mean() / before.mean()
    times = with_error(ratio + (after - ratio * before) / before.mean(), 2)
    figures = f"{with_error(before)} and {with_error(after)}, {times} times"
    print(f"{name}, {len(before)} seeds: {figures}", flush=True)
