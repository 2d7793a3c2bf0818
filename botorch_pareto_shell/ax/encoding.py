"""The stored form of a strategy, registered with Ax. The table is never written."""

import sys
from dataclasses import dataclass, fields
from inspect import isfunction
from typing import Any

from ax.storage.json_store.encoders import generation_strategy_to_dict
from ax.storage.json_store.registry import CORE_DECODER_REGISTRY, CORE_ENCODER_REGISTRY

from .engine import Settings
from .strategy import PoolNode, PoolStrategy

#: Raise this when the stored form of ``Settings`` changes, and keep reading the earlier ones.
VERSION = 1


@dataclass(frozen=True)
class _SavedFunction:
    """Stands for a user's function until ``load_client`` finds it."""

    module: str
    name: str


def _stored(choice: Any) -> Any:
    if isinstance(choice, _SavedFunction):
        return vars(choice)
    if callable(choice):
        name = getattr(choice, "__qualname__", type(choice).__name__)
        return {"module": getattr(choice, "__module__", ""), "name": name}
    return choice


def restored(option: str, choice: Any) -> Any:
    """A saved method or model: its name, or the function that it stands for."""
    if not isinstance(choice, _SavedFunction):
        return choice
    # A file must not be able to make us import anything.
    function = getattr(sys.modules.get(choice.module), "__dict__", {}).get(choice.name)
    if not isfunction(function):
        raise ValueError(
            f"The strategy was saved with the {option} {choice.module}.{choice.name}, which is not "
            f"a function of an imported module. Give it again: load_client(..., {option}=...)."
        )
    return function


def _node_to_dict(node: PoolNode) -> dict[str, Any]:
    settings = {f.name: _stored(getattr(node.settings, f.name)) for f in fields(Settings)}
    return {"__type": "ParetoShellNode", "version": VERSION, **settings}


def _node_from_dict(version: int, **settings: Any) -> PoolNode:
    if version != VERSION:
        raise ValueError(
            f"Expected a strategy stored in version {VERSION}, got version {version}. "
            "Upgrade botorch-pareto-shell."
        )
    for option in ("method", "model"):
        if isinstance(settings[option], dict):
            settings[option] = _SavedFunction(**settings[option])
    return PoolNode(Settings(**settings))


def _strategy_to_dict(strategy: PoolStrategy) -> dict[str, Any]:
    return generation_strategy_to_dict(strategy) | {"__type": "GenerationStrategy"}


CORE_ENCODER_REGISTRY.update({PoolNode: _node_to_dict, PoolStrategy: _strategy_to_dict})
CORE_DECODER_REGISTRY["ParetoShellNode"] = _node_from_dict
