"""The stored form of a strategy, which never holds the table, and loading an experiment."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from inspect import isfunction
from os import PathLike, fspath
from typing import Any

from ax.api.client import Client
from ax.api.configs import StorageConfig
from ax.storage.json_store.encoders import generation_strategy_to_dict
from ax.storage.json_store.registry import CORE_DECODER_REGISTRY, CORE_ENCODER_REGISTRY

from ...features.pool import CandidatePool
from ...features.released import had_fingerprint
from ...planner import MethodChoice, ModelChoice
from ...support.errors import import_extra
from ..engine import VERSION, Settings
from ..rows import check_pool
from ..spaces.space import SpaceStrategy
from ..strategy import PoolStrategy, ShellNode, ShellStrategy


def load_client(
    source: str | PathLike[str],
    pool: CandidatePool | None = None,
    *,
    storage_config: StorageConfig | None = None,
    method: MethodChoice | None = None,
    model: ModelChoice | None = None,
) -> Client:
    """Load a client that ran ``pool_strategy`` or ``space_strategy``, to go on where it stopped.

    Args:
        source: A file from ``save_to_json_file``, or with ``storage_config`` an experiment's name.
        pool: For a pool strategy, the same candidates: the same features and order of rows.
        storage_config: The database to load from and go on saving to.
        method: Replaces the saved method.
        model: Replaces the saved model. A function is saved by its name alone, and must be given
            here unless it is at the top level of a module that has been imported.
    """
    fingerprint = None if pool is None else check_pool(pool).fingerprint
    if storage_config is None:
        client = Client.load_from_json_file(fspath(source))
    else:
        client = Client.load_from_database(fspath(source), storage_config)
    saved = client._maybe_generation_strategy
    if saved is None or not isinstance(node := saved.current_node, ShellNode):
        raise ValueError(
            f"{fspath(source)!r} was saved without a pool strategy or a space strategy. Load it "
            "with Ax's Client, then call set_generation_strategy."
        )
    if problem := _mismatch(node.settings, pool):
        raise ValueError(f"{fspath(source)!r} was saved with {problem}.")
    if pool is None and method is not None:
        raise ValueError(f"A space strategy takes no method, got {method!r}.")
    settings = replace(
        node.settings,
        fingerprint=fingerprint,
        version=VERSION,
        method=method or _restored("method", node.settings.method),
        model=model or _restored("model", node.settings.model),
    )
    strategy = (SpaceStrategy if pool is None else PoolStrategy)(pool, settings)
    strategy._generator_runs, strategy._db_id = saved._generator_runs, saved._db_id
    client.set_generation_strategy(strategy)
    return client


def sqlite_storage(path: str | PathLike[str], classes: Sequence[type] = ()) -> StorageConfig:
    """The ``storage_config`` of a SQLite file, which is made if it is not there.

    ``classes`` are your own runner and metric classes, which Ax must know to store them.
    Clients of several such files can run side by side.
    """
    for module in ("sqlalchemy", "tabulate"):
        import_extra(module, "sql")
    from .database import connect

    return connect(f"sqlite:///{fspath(path)}", classes)


def _mismatch(saved: Settings, pool: CandidatePool | None) -> str | None:
    """What the strategy was saved with, if that is not this pool."""
    if saved.fingerprint is None:
        return None if pool is None else "a space strategy, which takes no pool"
    if pool is None:
        return "a pool strategy. Give its pool again: load_client(source, pool)"
    digest = saved.fingerprint
    if had_fingerprint(pool, digest) if saved.version == 1 else digest == pool.fingerprint:
        return None
    return (
        "a different table: the pool's features, their values or the order of the rows have changed"
    )


def _stored(value: Any) -> Any:
    """A setting, or for a function its module and name."""
    if not callable(value):
        return value
    name = getattr(value, "__qualname__", type(value).__name__)
    return {"module": getattr(value, "__module__", ""), "name": name}


def _restored(option: str, choice: Any) -> Any:
    """A stored method or model: its name, or the function that it stands for."""
    if not isinstance(choice, dict):
        return choice
    module, name = choice["module"], choice["name"]
    # A file must not be able to make us import anything.
    function = vars(sys.modules[module]).get(name) if module in sys.modules else None
    if not isfunction(function):
        raise ValueError(
            f"The strategy was saved with the {option} {module}.{name}, which is not a function "
            f"of an imported module. Give it again: load_client(..., {option}=...)."
        )
    return function


def _node_to_dict(node: ShellNode) -> dict[str, Any]:
    settings = {name: _stored(value) for name, value in vars(node.settings).items()}
    return {"__type": "ParetoShellNode", **settings}


def _node_from_dict(version: int, **settings: Any) -> ShellNode:
    if version not in range(1, VERSION + 1):
        raise ValueError(
            f"Expected a strategy stored in a version up to {VERSION}, got version {version}. "
            "Upgrade botorch-pareto-shell."
        )
    return ShellNode(Settings(version=version, **settings))


def _strategy_to_dict(strategy: ShellStrategy) -> dict[str, Any]:
    return generation_strategy_to_dict(strategy) | {"__type": "GenerationStrategy"}


CORE_ENCODER_REGISTRY.update(dict.fromkeys([PoolStrategy, SpaceStrategy], _strategy_to_dict))
CORE_ENCODER_REGISTRY[ShellNode] = _node_to_dict
CORE_DECODER_REGISTRY["ParetoShellNode"] = _node_from_dict
