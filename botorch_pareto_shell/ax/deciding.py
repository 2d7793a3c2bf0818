"""Whether to stop, and which columns matter, for an experiment on a table of candidates."""

from typing import Any

import pandas as pd
from ax.adapter.base import Adapter
from ax.analysis.analysis import Analysis
from ax.analysis.plotly.plotly_analysis import PlotlyAnalysisCard, create_plotly_analysis_card
from ax.core.analysis_card import AnalysisCard
from ax.core.experiment import Experiment
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.global_stopping.strategies.base import BaseGlobalStoppingStrategy

from ..assessment import MIN_ROWS_FOR_SKILL, Outlook, outlook, unskilled
from ..deciding.importance import importance
from ..deciding.swaps import NothingToExplainError, Swaps
from ..plots import plot_importance
from ..support.choices import check_whole
from ..support.errors import listed
from .analyses import lacks_objectives, lacks_pool
from .views import engine_of, view


def _outlook(experiment: Experiment, strategy: GenerationStrategy | None, n: int) -> Outlook:
    seen = view(experiment, strategy, None)
    return outlook(seen.planner, seen.evidence, n)


class OutlookStoppingStrategy(BaseGlobalStoppingStrategy):
    """Stops an ``Orchestrator`` or an ``AxClient`` once the outlook's advice is "stop".

    It never stops while the advice is "unsure". Ax's ``Client`` takes no stopping strategy: there,
    ask ``PoolStrategy.outlook``.

    Args:
        strategy: The experiment's, from ``pool_strategy``.
        min_trials: With fewer completed trials than this, it does not stop.
        inactive_when_pending_trials: Whether to wait for running trials before stopping.
    """

    def __init__(
        self,
        strategy: GenerationStrategy,
        min_trials: int = MIN_ROWS_FOR_SKILL,
        inactive_when_pending_trials: bool = True,
    ) -> None:
        if not isinstance(strategy, GenerationStrategy) or engine_of(strategy).pool is None:
            raise ValueError(
                "Expected a generation strategy from pool_strategy: only a table has rows to count."
            )
        check_whole(0, min_trials=min_trials)
        super().__init__(min_trials, inactive_when_pending_trials)
        self.strategy = strategy

    def __repr__(self) -> str:
        return f"{type(self).__name__}(min_trials={self.min_trials})"

    def _should_stop_optimization(self, experiment: Experiment) -> tuple[bool, str]:
        found = _outlook(experiment, self.strategy, 1)
        return found.advice == "stop", str(found)


class _PoolAnalysis(Analysis):
    def validate_applicable_state(
        self,
        experiment: Experiment | None = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Adapter | None = None,
    ) -> str | None:
        return lacks_pool(generation_strategy) or lacks_objectives(experiment)


class OutlookAnalysis(_PoolAnalysis):
    """What ``n`` more trials are expected to add, what is still hidden, and whether to stop.

    ``df`` has the lines ``hidden`` and ``gain``, each with its 90% interval and the ``advice``.
    """

    def __init__(self, n: int = 10) -> None:
        check_whole(1, n=n)
        self.n = n

    def compute(
        self,
        experiment: Any = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Adapter | None = None,
    ) -> AnalysisCard:
        found = _outlook(experiment, generation_strategy, self.n)
        df = pd.DataFrame([found.hidden, found.gain]).assign(advice=found.advice)
        df.insert(0, "count", ["hidden", "gain"])
        title = f"Outlook: {found.advice}"
        return self._create_analysis_card(title=title, subtitle=str(found), df=df)


class ImportanceAnalysis(_PoolAnalysis):
    """How much each of the pool's features matters to each metric, as in ``Campaign.explain``."""

    def validate_applicable_state(
        self,
        experiment: Any = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Adapter | None = None,
    ) -> str | None:
        if reason := super().validate_applicable_state(experiment, generation_strategy, adapter):
            return reason
        seen = view(experiment, generation_strategy, None)
        try:
            Swaps(seen.planner, seen.evidence)
        except NothingToExplainError as error:
            return str(error)
        return None

    def compute(
        self,
        experiment: Any = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Adapter | None = None,
    ) -> PlotlyAnalysisCard:
        seen = view(experiment, generation_strategy, None)
        shares = importance(seen.planner, seen.evidence)
        subtitle = (
            "Each column's share of what the model predicts, interactions included. A share near 0 "
            "means that no effect has shown yet."
        )
        if names := unskilled(seen.planner, seen.evidence):
            subtitle += f" It has learned nothing about {listed(names)}: ignore those shares."
        df = shares.reset_index(names="column", allow_duplicates=True)
        figure = plot_importance(shares)
        return create_plotly_analysis_card(
            type(self).__name__, "What matters", subtitle, df, figure
        )
