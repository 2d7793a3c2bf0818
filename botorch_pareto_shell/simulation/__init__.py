"""Replay campaigns on a table whose outcomes are known, to compare methods before using one."""

from .baselines import stock
from .study import simulate
from .summary import summarize

__all__ = ["simulate", "stock", "summarize"]
