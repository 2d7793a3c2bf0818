"""Any Ax experiment, whatever its strategy, as the tracker and the cards see it."""

from typing import Protocol, runtime_checkable

import pandas as pd
import torch
from ax.api.client import Client
from ax.core.experiment import Experiment
from ax.generation_strategy.generation_strategy import GenerationStrategy

from ..tracking import SOURCES, Truth, View
from .adapter import NOT_LOADED
from .engine import Engine, Settings
from .rows import Points
from .spaces.parameters import ParameterSpace
from .strategy import ShellNode
from .trials import TrialLog


@runtime_checkable
class _Loop(Protocol):
    """An ``Orchestrator``, or the older ``AxClient``."""

    experiment: Experiment
    generation_strategy: GenerationStrategy


def view_of(source: object, truth: Truth | None) -> View:
    """The view of a client, an orchestrator, a strategy or an experiment."""
    match source:
        case Client():
            return view(source._experiment, source._maybe_generation_strategy, truth)
        case _Loop():
            return view(source.experiment, source.generation_strategy, truth)
        case GenerationStrategy():
            return view(source.experiment, source, truth)
        case Experiment():
            return view(source, None, truth)
    raise ValueError(f"Expected {SOURCES}, got {type(source).__name__}.")


def engine_of(strategy: GenerationStrategy | None) -> Engine:
    """That of a strategy of ours. Any other is seen through the model of ``space_strategy``."""
    if strategy is None or not isinstance(node := strategy.current_node, ShellNode):
        return Engine(None, Settings())
    if node.engine is None:
        raise ValueError(NOT_LOADED)
    return node.engine


def view(experiment: Experiment, strategy: GenerationStrategy | None, truth: Truth | None) -> View:
    """Without a pool, trials are found among the rows of ``truth`` by their parameters."""
    engine, log = engine_of(strategy), TrialLog(experiment)
    planner, space = engine.planner(experiment), engine.space(experiment)
    evidence = log.state(engine, experiment)
    if not isinstance(space, ParameterSpace):
        return View(planner, evidence, evidence.rows, candidates=space.first)
    if truth is None:
        return View(planner, evidence, evidence.rows)
    table = truth if isinstance(truth, pd.DataFrame) else pd.DataFrame(index=range(len(truth)))
    points = Points(table, space.search_space)
    measured = pd.notna(log.values(planner.goal.outcomes)[0]).any(1)
    rows = torch.from_numpy(points.locate(log.points)[measured])
    X = space.features(space.coordinates(points.frame.to_dict("records")))
    return View(planner, evidence, rows, X, points.first)
