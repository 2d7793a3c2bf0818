"""Ax over a table of candidates. Importing this also registers our criteria and storage with Ax."""

from . import constructors as constructors
from .analyses import ProgressAnalysis, ShellErrorAnalysis, StrataAnalysis, shell_analyses
from .rows import pool_parameters
from .storage import load_client, sqlite_storage
from .strategy import PoolStrategy, pool_strategy

__all__ = [
    "PoolStrategy",
    "ProgressAnalysis",
    "ShellErrorAnalysis",
    "StrataAnalysis",
    "load_client",
    "pool_parameters",
    "pool_strategy",
    "shell_analyses",
    "sqlite_storage",
]
