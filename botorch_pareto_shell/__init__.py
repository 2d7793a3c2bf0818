"""Choose which rows of a candidate table to measure next."""

from typing import TYPE_CHECKING

from .support.lazy import exports

if TYPE_CHECKING:
    from .campaign import Campaign as Campaign
    from .campaign import NoSkillWarning as NoSkillWarning
    from .design.table import design_table as design_table
    from .features.compositions import composition_features as composition_features
    from .features.pool import CandidatePool as CandidatePool
    from .files.sheet import read_table as read_table
    from .files.sheet import write_table as write_table
    from .metrics import shell_error as shell_error
    from .optim.pool import optimize_acqf_pool as optimize_acqf_pool
    from .optim.pool import score_pool as score_pool
    from .optim.space import optimize_front as optimize_front
    from .pareto import shell_mask as shell_mask
    from .pareto import strata as strata
    from .simulation import simulate as simulate
    from .simulation import stock as stock
    from .simulation import summarize as summarize
    from .streaming import screen_dataset as screen_dataset
    from .support.errors import PoolExhaustedError as PoolExhaustedError
    from .tables.doubts import DoubtWarning as DoubtWarning
    from .tracking import ShellTracker as ShellTracker

__all__, __getattr__, __dir__ = exports(__name__)
