"""A strategy's settings and its pool, if it has one, applied to an experiment as it now stands."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd
from ax.core.experiment import Experiment

from ..features.pool import CandidatePool
from ..planner import MethodChoice, ModelChoice, Planner
from ..rounds import Stakes
from ..support.errors import listed
from ..tables.goals import Goal, Hit
from .goals import goal_of, hit_goal
from .rows import RowSpace
from .spaces.parameters import ParameterSpace

Space = RowSpace | ParameterSpace

#: Raise this when the stored form of ``Settings`` changes, and keep reading the earlier ones.
VERSION = 2


@dataclass(frozen=True)
class Settings:
    """All that is stored of a strategy. The rest follows from the pool and the trials."""

    fingerprint: str | None = None  # of the pool, if there is one
    method: MethodChoice = "ehvi"
    model: ModelChoice = "auto"
    seed: int | None = None
    hit: Hit | None = None
    budget: float | None = None
    #: The columns declared as known. With None, as in version 1, no column is ever read as one.
    known: list[str] | None = None
    cost: Hashable | None = None
    diverse: Hashable | None = None
    #: Of the stored form. In 1 the fingerprint is of the encoded features, in 2 of their cells.
    version: int = VERSION


class Engine:
    """Keeps the space and the planners, with their fits, while the experiment suits them."""

    def __init__(self, pool: CandidatePool | None, settings: Settings) -> None:
        self.pool, self.settings = pool, settings
        self._seed = 0 if settings.seed is None else settings.seed
        self._space: Space | None = None
        self._tracking: dict[str, Planner] = {}
        self._known: dict[tuple[str, ...], pd.DataFrame] = {}
        # A stand-in for the experiment's goal, so that a bad setting is refused at once.
        objectives = _unnamed_goal().objectives if settings.hit is None else None
        goal = Goal.parse(
            objectives,
            hit=settings.hit,
            budget=settings.budget,
            cost=settings.cost,
            diverse=settings.diverse,
        )
        self.stakes = None if pool is None else Stakes.of(pool.table, goal, pool)
        self._asked, self._planner = goal, None if pool is None else self._plan(pool, goal)

    def space(self, experiment: Experiment) -> Space:
        """The experiment's search space, or the pool within it."""
        asked = experiment.search_space
        if self._space is None or self._space.search_space != asked:
            self._space = ParameterSpace(asked) if self.pool is None else RowSpace(self.pool, asked)
            self._tracking.clear()
        return self._space

    def planner(self, experiment: Experiment) -> Planner:
        """The planner of the experiment's goal."""
        goal, known = self._goal(experiment), self.known(experiment)
        if len(known.columns):
            table = known.reindex(columns=goal.outcomes)
            goal = replace(goal, known=tuple(known)).for_table(table)
        unknown = [name for name in goal.measured if name not in experiment.metrics]
        if unknown and experiment.completed_trials:
            raise ValueError(
                f"The hit names {unknown[0]!r}, which no completed trial has reported. If its "
                "values come later, declare it with configure_tracking_metrics."
            )
        asked = self._asked
        goal = replace(goal, budget=asked.budget, cost=asked.cost, funds=asked.funds)
        pool, last = self.space(experiment).pool, self._planner
        if not last or (last.pool, last.goal, last.goal.outcomes) != (pool, goal, goal.outcomes):
            last = self._planner = self._plan(pool, goal)
        return last

    def known(self, experiment: Experiment) -> pd.DataFrame:
        """The values that the pool gives beforehand, with a column for each such metric."""
        if self.pool is None or self.settings.known is None:
            return pd.DataFrame()
        goal = self._goal(experiment, absolute=False)
        if (key := tuple(goal.outcomes)) not in self._known:
            self._known[key] = _known_columns(self.pool, goal, self.settings.known)
        return self._known[key]

    def tracking_planner(self, experiment: Experiment, metric: str) -> Planner:
        """A planner that only predicts one metric outside the goal."""
        pool = self.space(experiment).pool
        if metric not in self._tracking:
            self._tracking[metric] = Planner(pool, _unnamed_goal(), seed=self._seed)
        return self._tracking[metric]

    def _goal(self, experiment: Experiment, absolute: bool = True) -> Goal:
        goal, hit = goal_of(experiment, absolute), self.settings.hit
        return goal if hit is None else hit_goal(goal, hit)

    def _plan(self, pool: CandidatePool, goal: Goal) -> Planner:
        return Planner(pool, goal, self.settings.method, self.settings.model, self._seed)


def _known_columns(pool: CandidatePool, goal: Goal, declared: list[str]) -> pd.DataFrame:
    """The outcomes that are declared or are features, and those that a ``Campaign`` would find.

    So a table that holds every outcome of every row, as in a trial run, gives none away.
    """
    table = pool.table.reindex(columns=goal.outcomes).reset_index(drop=True)
    names = [name for name in goal.outcomes if name in declared or name in pool.features]
    if names == goal.outcomes:
        raise ValueError(
            f"Expected a metric to measure, but each is known: {listed(map(repr, names))}. "
            "If one is measured, name the pool's features without it."
        )
    with suppress(ValueError):  # The other columns were never offered, and may hold anything.
        found = replace(goal, known=tuple(names)).for_table(table)
        names += [name for name in (*found.known, *found.screens) if name not in pool.outcomes]
    goal = replace(goal, known=tuple(name for name in goal.outcomes if name in names))
    return pd.DataFrame(goal.read_known(table), columns=goal.outcomes)[list(goal.known)]


def _unnamed_goal() -> Goal:
    return Goal({object(): "max"})
