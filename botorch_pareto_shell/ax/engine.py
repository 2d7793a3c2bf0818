"""A strategy's settings and its pool, if it has one, applied to an experiment as it now stands."""

from dataclasses import dataclass, replace

from ax.core.experiment import Experiment

from ..features.pool import CandidatePool
from ..planner import MethodChoice, ModelChoice, Planner
from ..tables.goals import Goal, Hit
from .goals import goal_of, hit_goal
from .parameters import ParameterSpace
from .rows import RowSpace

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
    budget: int | None = None
    #: Of the stored form. In 1 the fingerprint is of the encoded features, in 2 of their cells.
    version: int = VERSION


class Engine:
    """Keeps the space and the planners, with their fits, while the experiment suits them."""

    def __init__(self, pool: CandidatePool | None, settings: Settings) -> None:
        self.pool, self.settings = pool, settings
        self._seed = 0 if settings.seed is None else settings.seed
        self._space: Space | None = None
        self._tracking: dict[str, Planner] = {}
        # A stand-in for the experiment's goal, so that a bad setting is refused at once.
        objectives = _unnamed_goal().objectives if settings.hit is None else None
        goal = Goal.parse(objectives, hit=settings.hit, budget=settings.budget)
        self._budget, self._planner = goal.budget, None if pool is None else self._plan(pool, goal)

    def space(self, experiment: Experiment) -> Space:
        """The experiment's search space, or the pool within it."""
        asked = experiment.search_space
        if self._space is None or self._space.search_space != asked:
            self._space = ParameterSpace(asked) if self.pool is None else RowSpace(self.pool, asked)
            self._tracking.clear()
        return self._space

    def planner(self, experiment: Experiment) -> Planner:
        """The planner of the experiment's goal."""
        goal, hit = goal_of(experiment), self.settings.hit
        goal = goal if hit is None else hit_goal(goal, hit)
        unknown = [name for name in goal.outcomes if name not in experiment.metrics]
        if unknown and experiment.completed_trials:
            raise ValueError(
                f"The hit names {unknown[0]!r}, which no completed trial has reported. If its "
                "values come later, declare it with configure_tracking_metrics."
            )
        goal = replace(goal, budget=self._budget)
        pool, last = self.space(experiment).pool, self._planner
        if not last or (last.pool, last.goal, last.goal.outcomes) != (pool, goal, goal.outcomes):
            last = self._planner = self._plan(pool, goal)
        return last

    def tracking_planner(self, experiment: Experiment, metric: str) -> Planner:
        """A planner that only predicts one metric outside the goal."""
        pool = self.space(experiment).pool
        if metric not in self._tracking:
            self._tracking[metric] = Planner(pool, _unnamed_goal(), seed=self._seed)
        return self._tracking[metric]

    def _plan(self, pool: CandidatePool, goal: Goal) -> Planner:
        return Planner(pool, goal, self.settings.method, self.settings.model, self._seed)


def _unnamed_goal() -> Goal:
    return Goal({object(): "max"})
