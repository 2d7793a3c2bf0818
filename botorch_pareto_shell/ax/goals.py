"""An experiment's optimization config as a ``Goal``. What has no counterpart is refused."""

import math
from collections.abc import Iterable
from typing import Any

from ax.adapter.base import Adapter
from ax.adapter.transforms.utils import derelativize_optimization_config_with_raw_status_quo
from ax.core.experiment import Experiment
from ax.core.objective import Objective
from ax.core.optimization_config import OptimizationConfig, PreferenceOptimizationConfig
from ax.core.outcome_constraint import OutcomeConstraint
from ax.core.types import ComparisonOp
from ax.exceptions.generation_strategy import OptimizationConfigRequired
from ax.generators.random.uniform import UniformGenerator

from ..support.errors import listed
from ..tables.goals import Goal, Hit


def goal_of(experiment: Experiment, absolute: bool = True) -> Goal:
    """The objectives, with outcome constraints and objective thresholds both as bounds.

    Unless ``absolute``, a relative bound stays a percentage, and needs no data of the baseline.
    """
    config = _config(experiment)
    if absolute and any(constraint.relative for constraint in config.all_constraints):
        reader = Adapter(experiment=experiment, generator=UniformGenerator(), fit_on_init=False)
        config = derelativize_optimization_config_with_raw_status_quo(config, reader)
    refuse_sums(config.objective, config.all_constraints)
    objective = config.objective
    weights = zip(objective.metric_names, objective.metric_weights, strict=True)
    directions = {name: "max" if weight > 0 else "min" for name, (_, weight) in weights}
    bounds: dict[str, tuple[float, float]] = {}
    for constraint in config.all_constraints:
        sign = 1 if constraint.op == ComparisonOp.LEQ else -1
        narrow(bounds, constraint.metric_names[0], sign, sign * constraint.bound)
    return Goal(directions, bounds)


def narrow(bounds: dict[Any, tuple[float, float]], key: Any, weight: float, limit: float) -> None:
    """Add ``weight * y[key] <= limit`` to the bounds."""
    low, high = bounds.get(key, (-math.inf, math.inf))
    edge = limit / weight
    bounds[key] = (low, min(high, edge)) if weight > 0 else (max(low, edge), high)


def hit_goal(asked: Goal, hit: Hit) -> Goal:
    """A search for hits, of which the experiment's bounds are further conditions."""
    goal = Goal.parse(None, asked.conditions(), hit=hit)
    if goal.units:
        raise ValueError(f"Expected the hit's limits without units, as metrics have none: {hit!r}.")
    if others := [name for name in asked.objectives if name not in goal.outcomes]:
        raise ValueError(
            f"A search for hits cannot honour the objective {listed(map(repr, others))}. "
            f"Expected a metric that the hit names: {listed(map(repr, goal.outcomes))}."
        )
    return goal


def _config(experiment: Experiment) -> OptimizationConfig:
    config = experiment.optimization_config
    if config is None:
        raise OptimizationConfigRequired("Expected objectives: call configure_optimization first.")
    if isinstance(config, PreferenceOptimizationConfig):
        raise ValueError("Cannot honour a PreferenceOptimizationConfig.")
    return config


def refuse_sums(objective: Objective, constraints: Iterable[OutcomeConstraint]) -> None:
    """Raise for an objective or a constraint that is a weighted sum of metrics."""
    sums = [("constraint", c.metric_names) for c in constraints if len(c.metric_names) > 1]
    if len(objective.metric_names) > len(objective._parsed[1]):
        sums.append(("objective", objective.metric_names))
    if sums:
        kind, names = sums[0]
        raise ValueError(
            f"Cannot honour the scalarized {kind} of {listed(map(repr, names))}. "
            "Report the weighted sum as a metric of its own."
        )
