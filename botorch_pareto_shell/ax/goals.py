"""An experiment's optimization config as a ``Goal``. What has no counterpart is refused."""

import math

from ax.adapter.base import Adapter
from ax.adapter.transforms.utils import derelativize_optimization_config_with_raw_status_quo
from ax.core.experiment import Experiment
from ax.core.optimization_config import OptimizationConfig, PreferenceOptimizationConfig
from ax.core.types import ComparisonOp
from ax.exceptions.generation_strategy import OptimizationConfigRequired
from ax.generators.random.uniform import UniformGenerator

from ..errors import listed
from ..tables.goals import Goal, Hit


def goal_of(experiment: Experiment) -> Goal:
    """The objectives, with outcome constraints and objective thresholds both as bounds."""
    config = _config(experiment)
    if any(constraint.relative for constraint in config.all_constraints):
        reader = Adapter(experiment=experiment, generator=UniformGenerator(), fit_on_init=False)
        config = derelativize_optimization_config_with_raw_status_quo(config, reader)
    objective = config.objective
    if len(objective.metric_names) > len(objective._parsed[1]):
        raise _not_one_metric("objective", objective.expression)
    weights = zip(objective.metric_names, objective.metric_weights, strict=True)
    directions = {name: "max" if weight > 0 else "min" for name, (_, weight) in weights}
    bounds: dict[str, tuple[float, float]] = {}
    for constraint in config.all_constraints:
        if len(constraint.metric_names) > 1:
            raise _not_one_metric("constraint", constraint.expression)
        (name,), limit = constraint.metric_names, constraint.bound
        low, high = bounds.get(name, (-math.inf, math.inf))
        is_upper = constraint.op == ComparisonOp.LEQ
        bounds[name] = (low, min(high, limit)) if is_upper else (max(low, limit), high)
    return Goal(directions, bounds)


def hit_goal(asked: Goal, hit: Hit) -> Goal:
    """A search for hits, of which the experiment's bounds are further conditions."""
    goal = Goal.parse(None, conditions(asked), hit=hit)
    if others := [name for name in asked.objectives if name not in goal.outcomes]:
        raise ValueError(
            f"A search for hits cannot honour the objective {listed(map(repr, others))}. "
            f"Expected a metric that the hit names: {listed(map(repr, goal.outcomes))}."
        )
    return goal


def conditions(goal: Goal) -> list[str]:
    """A goal's bounds, as users write them."""
    return [
        f"{name} {operator} {float(end)!r}"
        for name, ends in goal.bounds.items()
        for operator, end in zip((">=", "<="), ends, strict=True)
        if math.isfinite(end)
    ]


def _config(experiment: Experiment) -> OptimizationConfig:
    config = experiment.optimization_config
    if config is None:
        raise OptimizationConfigRequired("Expected objectives: call configure_optimization first.")
    if isinstance(config, PreferenceOptimizationConfig):
        raise ValueError("A pool strategy cannot honour a PreferenceOptimizationConfig.")
    if config.pruning_target_parameterization is not None:
        raise ValueError(
            "A pool strategy cannot honour pruning_target_parameterization, as a row of the table "
            "cannot be moved towards it."
        )
    return config


def _not_one_metric(kind: str, expression: str) -> ValueError:
    return ValueError(
        f"A pool strategy cannot honour the scalarized {kind} {expression!r}. "
        "Report the weighted sum as a metric of its own."
    )
