"""Campaigns whose measurements are known beforehand, fail, are noisy or are censored."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import torch

from botorch_pareto_shell.evidence import Evidence
from botorch_pareto_shell.learning.replicates import merged
from botorch_pareto_shell.planner import Planner
from botorch_pareto_shell.tables.goals import Goal

from .harness import Run, with_error
from .problems import Problem, library

INITIAL, BATCH = 10, 5


@dataclass
class Lab:
    """A campaign from random rows, in batches. ``measure`` gives rows' values, NaN for a failure.

    ``known`` names objectives that are given for every row. A value worse than its ``limit``
    is reported as that bound. If it does not ``learn``, a failure is only a spent row.
    """

    problem: Problem
    seed: int
    measure: Callable[[np.ndarray], np.ndarray] | None = None
    known: tuple[str, ...] = ()
    limit: np.ndarray | None = None
    noise: dict[str, float] = field(default_factory=dict)
    learns: bool = True

    def __post_init__(self) -> None:
        problem = self.problem
        self.goal = replace(Goal.parse(**problem.goal), known=self.known, noise=self.noise)
        self.planner = Planner(problem.pool, self.goal, seed=self.seed)
        self.truth = problem.table[self.goal.outcomes].to_numpy(float)
        self.rows, self.Y = np.empty(0, int), self.truth[:0]
        self.tell(np.random.default_rng(self.seed).choice(len(self.truth), INITIAL, replace=False))

    @property
    def evidence(self) -> Evidence:
        Y, nothing = self.Y, np.zeros(len(self.rows), bool)
        options = {} if self.learns else {"failed": nothing}
        if self.known:
            options["known"] = np.where(np.isin(self.goal.outcomes, self.known), self.truth, np.nan)
        if self.limit is not None:
            signs = self.problem.signs.numpy()
            beyond = signs * Y < signs * self.limit
            Y, options["censored"] = np.where(beyond, self.limit, Y), -1.0 * signs * beyond
        return Evidence.of(self.problem.pool.rows, self.rows, Y, nothing, **options)

    @property
    def found(self) -> int:
        """The rows of the true front that have given a result."""
        return int(self.problem.wanted[np.unique(self.rows[~np.isnan(self.Y[:, 0])])].sum())

    def tell(self, rows: np.ndarray) -> None:
        values = self.truth[rows] if self.measure is None else self.measure(rows)
        self.rows, self.Y = np.append(self.rows, rows), np.vstack([self.Y, values])

    def run(self, picks: int, repeats: int = 0) -> Self:
        """Pick so many more rows, of which ``repeats`` in each batch are measured again."""
        for _ in range(picks // BATCH):
            self.tell(self.planner.suggest(self.evidence, BATCH, repeats)[0].numpy())
        return self

    def picks_to_find(self, count: int, most: int) -> int:
        """The picks until so many rows of the front are found, or ``most``."""
        while self.found < count and len(self.rows) - INITIAL < most:
            self.run(BATCH)
        reached = np.flatnonzero(self.problem.wanted[self.rows].cumsum() >= count)
        return max(0, reached[0] + 1 - INITIAL) if len(reached) else most


def suite(run: Run, *names: str) -> Iterator[tuple[str, Problem]]:
    """These tables of the discovery suite, or all."""
    folder = run.data.parent / "suite"
    index = json.loads((folder / "index.json").read_text())
    for name in names or index:
        table = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False)
        yield name, Problem(table, index[name]["objectives"])


def _with_feature(problem: Problem, name: str) -> Problem:
    """With an objective among the features too, as a ``Campaign`` takes a known one."""
    return replace(problem, table=problem.table.assign(**{f"given {name}": problem.table[name]}))


def known(run: Run) -> None:
    ((_, problem),) = suite(run, "arylation")
    front, most = int(problem.wanted.sum()), run.size(400, 5)
    for case, table, given in (
        ("measured", problem, ()),
        ("known", _with_feature(problem, "cost"), ("cost",)),
        ("known, but no feature", problem, ("cost",)),
    ):
        labs = [Lab(table, seed, known=given) for seed in range(run.repeats(10))]
        for count in (front, front - 1):
            picks = with_error(lab.picks_to_find(count, most) for lab in labs)
            print(f"arylation, cost {case}: {count} of {front} front rows in {picks} picks")


def each_known(run: Run) -> None:
    print("Table | Known | Front rows | Picks if measured | Picks if known")
    for name, problem in suite(run, *run.size((), ("arylation",))):
        last, most, lines = list(problem.objectives)[-1], run.size(50, 5), []
        given = _with_feature(problem, last)
        for seed in range(run.repeats(3)):
            lab = Lab(problem, seed).run(most)
            other = Lab(given, seed, known=(last,)).picks_to_find(lab.found, 2 * most)
            lines.append((lab.found, lab.picks_to_find(lab.found, most), other))
        print(name, last, *map(with_error, zip(*lines, strict=True)), sep=" | ", flush=True)


def _edges() -> Iterator[tuple[str, Problem, np.ndarray]]:
    """Tables of which a quarter fails, where the outcome is best, and which rows those are."""
    grid = pd.MultiIndex.from_product([range(20), range(20)], names=["x0", "x1"]).to_frame(False)
    grid, cloud = grid / 19, library(2000, 4)
    for name, table, heat in (
        ("a 20 x 20 grid", grid, grid.x0),
        ("2,000 rows in 4 features, oblique edge", cloud, cloud.x0 + cloud.x1 * cloud.x2),
    ):
        y = heat - (table.iloc[:, -1] - 0.6) ** 2
        yield name, Problem(table.assign(y=y), {"y": "max"}), (heat.rank(pct=True) > 0.76).values


def _failing(problem: Problem, fails: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    truth = problem.table[problem.outcomes].to_numpy(float)
    return lambda rows: np.where(fails[rows, None], np.nan, truth[rows])


def failures(run: Run) -> None:
    picks, seeds = run.size(100, 5), range(run.repeats(10))
    for name, problem, fails in _edges():
        ranks = problem.table.y.mask(fails).rank(ascending=False)
        for learns in (False, True):
            measure = _failing(problem, fails)
            labs = [Lab(problem, seed, measure, learns=learns).run(picks) for seed in seeds]
            failed = with_error(100 * fails[lab.rows[INITIAL:]].mean() for lab in labs)
            best = [ranks[lab.rows].min() for lab in labs]
            print(
                f"{name}, {learns=}: {failed}% fail. The best workable row is found in "
                f"{best.count(1)} of {len(labs)} runs; the best found ranks {with_error(best)}"
            )


def random_failures(run: Run) -> None:
    for name, problem in suite(run, "redoxmers"):
        pairs = []
        for seed in range(run.repeats(10)):
            fails = np.random.default_rng([seed, 1]).random(len(problem.table)) < 0.25
            labs = (Lab(problem, seed, _failing(problem, fails), learns=x) for x in (False, True))
            pairs.append([lab.run(run.size(60, 5)).found for lab in labs])
        ignored, learned = np.transpose(pairs)
        print(
            f"{name}, a quarter failing at random: {with_error(ignored)} front rows if ignored, "
            f"{with_error(learned)} if learned, a difference of {with_error(learned - ignored)}"
        )


def noise(run: Run) -> None:
    ((_, problem),) = suite(run, "redoxmers")
    truth = problem.table[problem.outcomes].to_numpy(float)
    spread, picks = 0.2 * truth.std(0), run.size(100, 5)
    stated = dict(zip(problem.outcomes, spread, strict=True))
    plans = {
        "no repeats": [(picks, 0)],
        "one repeat in each batch": [(picks, 1)],
        "the last fifth as repeats": [(picks * 4 // 5, 0), (picks // 5, BATCH)],
    }
    for name, phases in plans.items():
        lines, verdicts = [], []
        for seed in range(run.repeats(10)):
            rng = np.random.default_rng([seed, 1])

            def measure(rows: np.ndarray, rng: np.random.Generator = rng) -> np.ndarray:
                return rng.normal(truth[rows], spread)

            lab = Lab(problem, seed, measure, noise=stated)
            for phase in phases:
                lab.run(*phase)
            evidence = lab.evidence
            seen = merged(evidence, lab.goal)
            shown, true = (lab.goal.found(Y) for Y in (seen.Y, torch.tensor(truth[seen.rows])))
            chances = lab.planner.front_probability(evidence)
            p = seen.Y[:, 0].index_copy(0, evidence.candidates, chances)
            counts = [shown, shown & ~true, p >= 0.5, (p >= 0.5) & ~true]
            lines.append([*(int(mask.sum()) for mask in counts), lab.found])
            verdicts.append(pd.DataFrame({"p_front": p, "on the front": true.double()}))
        figures = map(with_error, zip(*lines, strict=True))
        text = "{} shown, {} false; {} with p_front >= 0.5, {} false; {} of the table's front"
        print(f"{name}: {text.format(*figures)}")
        verdicts = pd.concat(verdicts)
        bins = verdicts.groupby(pd.cut(verdicts.p_front, [-1, 0.1, 0.3, 0.5, 0.7, 0.9, 1]))
        print(bins.agg(["mean", "sem"]).assign(rows=bins.size()).round(3))


def censoring(run: Run) -> None:
    for name, problem in suite(run, *run.size(("redoxmers", "arylation"), ("arylation",))):
        limit = np.full(len(problem.outcomes), np.nan)
        limit[0] = problem.table[problem.outcomes[0]].median()
        exact, bounded = (
            np.array([Lab(problem, seed, limit=x).run(run.size(60, 5)).found for seed in seeds])
            for seeds in [range(run.repeats(10))]
            for x in (None, limit)
        )
        print(
            f"{name}, the worst half of {problem.outcomes[0]} censored: {with_error(bounded)} "
            f"front rows against {with_error(exact)}, {with_error(100 * bounded / exact.mean())}%"
        )


CASES = {
    case.__name__: case for case in (known, each_known, failures, random_failures, noise, censoring)
}


def measurements(run: Run, *, cases: tuple[str, ...] = tuple(CASES)) -> None:
    """Discovery with outcomes that are known beforehand, fail, are noisy or are censored.

    Each run starts from 10 random rows and picks in batches of 5. The discovery suite is read from
    the folder ``suite`` beside the real tables.
    """
    for name in cases:
        CASES[name](run)
