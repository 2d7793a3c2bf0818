"""SQLite files for Ax's SQL store. Only this module needs SQLAlchemy."""

from collections.abc import Sequence
from typing import Any

from ax.api.configs import StorageConfig
from ax.core.data import Data
from ax.core.metric import Metric
from ax.core.runner import Runner
from ax.storage.metric_registry import CORE_METRIC_REGISTRY
from ax.storage.registry_bundle import RegistryBundle
from ax.storage.sqa_store import db
from ax.storage.sqa_store.encoder import Encoder
from ax.storage.sqa_store.sqa_config import SQAConfig
from sqlalchemy import Connection, Engine, create_engine
from sqlalchemy.orm import Session

from ..workarounds import caller, exact_json


class _FileEncoder(Encoder):
    """Keeps every digit, and knows its own file."""

    def __init__(self, config: SQAConfig, url: str) -> None:
        super().__init__(config)
        self.file = create_engine(url)
        db.create_all_tables(self.file)

    def data_to_sqa(self, data: Data, *args: Any, **kwargs: Any) -> Any:
        stored = super().data_to_sqa(data, *args, **kwargs)
        stored.data_json = exact_json(data)
        return stored


def _own_file(session: Session, *args: Any, **kwargs: Any) -> Engine | Connection:
    """The file of the client that is saving or loading. Ax has one connection for them all."""
    client = caller("WithDBSettingsBase").get("self")
    if client and isinstance(encoder := client.db_settings.encoder, _FileEncoder):
        return encoder.file
    return Session.get_bind(session, *args, **kwargs)


def connect(url: str, classes: Sequence[type]) -> StorageConfig:
    """The configuration of this database, with the tables that it lacked."""
    bundle = RegistryBundle(
        metric_clss={**CORE_METRIC_REGISTRY, **{c: None for c in classes if issubclass(c, Metric)}},
        runner_clss={c: None for c in classes if issubclass(c, Runner)},
    )
    bundle._encoder = _FileEncoder(bundle.sqa_config, url)
    db.init_engine_and_session_factory(url=url)  # Does nothing if Ax is connected already.
    # Each of SQLAlchemy's factories has a subclass of its own, so this reaches Ax's alone.
    type(db.get_session()).get_bind = _own_file  # type: ignore[assignment]
    return StorageConfig(url=url, registry_bundle=bundle)
