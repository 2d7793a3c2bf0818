"""Choose which rows of a candidate table to measure next."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .campaign import Campaign as Campaign
    from .campaign import NoSkillWarning as NoSkillWarning
    from .errors import PoolExhaustedError as PoolExhaustedError
    from .features.compositions import composition_features as composition_features
    from .features.pool import CandidatePool as CandidatePool
    from .files.sheet import read_table as read_table
    from .files.sheet import write_table as write_table
    from .metrics import shell_error as shell_error
    from .optim.pool import optimize_acqf_pool as optimize_acqf_pool
    from .optim.pool import score_pool as score_pool
    from .pareto import shell_mask as shell_mask
    from .pareto import strata as strata
    from .simulation import simulate as simulate
    from .simulation import stock as stock
    from .simulation import summarize as summarize
    from .streaming import screen_dataset as screen_dataset
    from .tracking import ShellTracker as ShellTracker

# Names load on first use, so that the command line answers without waiting for PyTorch.
_HOMES = {
    "Campaign": "campaign",
    "CandidatePool": "features.pool",
    "NoSkillWarning": "campaign",
    "PoolExhaustedError": "errors",
    "ShellTracker": "tracking",
    "composition_features": "features.compositions",
    "optimize_acqf_pool": "optim.pool",
    "read_table": "files.sheet",
    "score_pool": "optim.pool",
    "screen_dataset": "streaming",
    "shell_error": "metrics",
    "shell_mask": "pareto",
    "simulate": "simulation",
    "stock": "simulation",
    "strata": "pareto",
    "write_table": "files.sheet",
    "summarize": "simulation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
