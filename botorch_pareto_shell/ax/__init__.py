"""Ax over a table or any search space. Importing this registers our criteria and storage."""

from . import constructors as constructors
from .analyses import (
    ProgressAnalysis,
    RowSummary,
    ShellErrorAnalysis,
    StrataAnalysis,
    shell_analyses,
)
from .deciding import ImportanceAnalysis, OutlookAnalysis, OutlookStoppingStrategy
from .rows import pool_parameters
from .saving.storage import load_client, sqlite_storage
from .spaces.space import SpaceStrategy, space_strategy
from .strategy import PoolStrategy, pool_strategy

__all__ = [
    "ImportanceAnalysis",
    "OutlookAnalysis",
    "OutlookStoppingStrategy",
    "PoolStrategy",
    "ProgressAnalysis",
    "RowSummary",
    "ShellErrorAnalysis",
    "SpaceStrategy",
    "StrataAnalysis",
    "load_client",
    "pool_parameters",
    "pool_strategy",
    "shell_analyses",
    "space_strategy",
    "sqlite_storage",
]
