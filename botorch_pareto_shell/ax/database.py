"""A connection for Ax's SQL store. Only this module needs SQLAlchemy."""

from collections.abc import Sequence
from typing import Any

from ax.api.configs import StorageConfig
from ax.core.data import Data
from ax.core.metric import Metric
from ax.core.runner import Runner
from ax.storage.metric_registry import CORE_METRIC_REGISTRY
from ax.storage.registry_bundle import RegistryBundle
from ax.storage.sqa_store.db import create_all_tables, get_engine, init_engine_and_session_factory
from ax.storage.sqa_store.encoder import Encoder

from .encoding import exact_json


class _ExactEncoder(Encoder):
    def data_to_sqa(self, data: Data, *args: Any, **kwargs: Any) -> Any:
        stored = super().data_to_sqa(data, *args, **kwargs)
        stored.data_json = exact_json(data.full_df)
        return stored


def connect(url: str, classes: Sequence[type]) -> StorageConfig:
    """Point Ax at this database, and make the tables that it lacks."""
    init_engine_and_session_factory(url=url, force_init=True)
    create_all_tables(get_engine())
    bundle = RegistryBundle(
        metric_clss={**CORE_METRIC_REGISTRY, **{c: None for c in classes if issubclass(c, Metric)}},
        runner_clss={c: None for c in classes if issubclass(c, Runner)},
    )
    bundle._encoder = _ExactEncoder(bundle.sqa_config)
    return StorageConfig(url=url, registry_bundle=bundle)
