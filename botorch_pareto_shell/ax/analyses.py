"""Cards for ``client.compute_analyses``: the strata, the progress, and the two errors."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from ax.adapter.base import Adapter
from ax.analysis.analysis import Analysis
from ax.analysis.plotly.plotly_analysis import PlotlyAnalysisCard, create_plotly_analysis_card
from ax.core.experiment import Experiment
from ax.generation_strategy.generation_strategy import GenerationStrategy

from ..plots import plot_errors, plot_progress, plot_strata
from ..support.choices import Aim
from ..tracking import ShellTracker, true_outcomes
from .strategy import PoolStrategy

_Card = tuple[str, str, pd.DataFrame, go.Figure]


class _ShellAnalysis(Analysis):
    """A card over a pool strategy's measurements.

    Args:
        truth: The true outcomes of every row, as for ``ShellTracker``. Without them the card shows
            what the measured rows allow, and says so.
        shell: How many strata make the shell.
    """

    serves: Collection[Aim] = (Aim.FRONT,)

    def __init__(self, truth: pd.DataFrame | None = None, *, shell: int = 3) -> None:
        self.truth, self.shell = truth, shell

    def validate_applicable_state(
        self,
        experiment: Experiment | None = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Adapter | None = None,
    ) -> str | None:
        if not isinstance(generation_strategy, PoolStrategy):
            return "This card needs a generation strategy from pool_strategy."
        if not generation_strategy.evidence.complete.any():
            return "This card needs a completely measured trial."
        if generation_strategy.planner.goal.aim not in self.serves:
            return "A search for hits has no strata."
        return None

    def compute(
        self,
        experiment: Experiment | None = None,
        generation_strategy: Any = None,
        adapter: Adapter | None = None,
    ) -> PlotlyAnalysisCard:
        title, subtitle, df, figure = self._card(generation_strategy)
        if self.truth is None:
            # Nobody knows yet whether these rows are on the table's front.
            found = {"title_text": "Front rows found"}
            figure.update_yaxes(title_text="Size of the measured front", selector=found)
        return create_plotly_analysis_card(type(self).__name__, title, subtitle, df, figure)

    @abstractmethod
    def _card(self, strategy: PoolStrategy) -> _Card:
        """The title, the subtitle, the data and the figure."""

    def _history(self, strategy: PoolStrategy, n_fits: int) -> pd.DataFrame:
        tracker = ShellTracker(self.truth, shell=self.shell)
        tracker.replay(strategy, n_fits)
        return tracker.history

    @property
    def _scope(self) -> str:
        return "the measured rows only" if self.truth is None else "the whole table"


class StrataAnalysis(_ShellAnalysis):
    """The front and its shells in objective space. ``df`` has each trial's ``stratum``."""

    def _card(self, strategy: PoolStrategy) -> _Card:
        planner, evidence = strategy.planner, strategy.evidence
        assert evidence.trials is not None
        goal, measured = planner.goal, evidence.Y.cpu()
        rows, trials = evidence.rows.cpu(), evidence.trials.cpu()
        if self.truth is None:
            Y, labels, picks, strata = measured, trials, None, goal.strata(measured)
        else:
            Y, labels = true_outcomes(self.truth, planner).cpu(), None
            picks, strata = rows[rows >= 0].tolist(), goal.strata(Y)[rows] * (rows >= 0)
        drawn = pd.DataFrame(Y.numpy(), None if labels is None else labels.numpy(), goal.outcomes)
        figure = plot_strata(
            drawn, goal.objectives, constraints=goal.conditions(), shell=self.shell, picks=picks
        )
        about = pd.DataFrame({"trial": trials, "row": rows, "stratum": strata})
        df = pd.concat([about, pd.DataFrame(measured.numpy(), columns=goal.outcomes)], axis=1)
        rings = "" if self.truth is None else " Rings mark the rows that were measured."
        subtitle = f"Stratum 1 is the Pareto front, and each later one lies behind it.{rings}"
        return f"Strata of {self._scope}", subtitle, df.sort_values("trial"), figure


class ProgressAnalysis(_ShellAnalysis):
    """The number of front rows and the mean stratum, or the number of hits, trial by trial."""

    serves = tuple(Aim)

    def _card(self, strategy: PoolStrategy) -> _Card:
        df = self._history(strategy, n_fits=1).drop(columns=["global_error", "shell_error"])
        if "n_hits" in df:
            return "Hits found", "The hits among the rows measured so far.", df, plot_progress(df)
        subtitle = (
            "The size of the measured front, and the mean stratum among the rows measured so far."
            if self.truth is None
            else "The rows found of the true front, and the mean true stratum. Lower is nearer."
        )
        return f"Progress against {self._scope}", subtitle, df, plot_progress(df)


class ShellErrorAnalysis(_ShellAnalysis):
    """Shell error against global error, from models refitted at up to 10 points of the run."""

    def _card(self, strategy: PoolStrategy) -> _Card:
        df = self._history(strategy, n_fits=10)
        source = "Cross-validated error" if self.truth is None else "The error"
        subtitle = (
            f"{source} over all rows, and over the {self.shell}-shell, where discoveries are made. "
            "0 is exact, and 1 is no better than the mean of those rows."
        )
        return f"Shell and global error on {self._scope}", subtitle, df, plot_errors(df)


def shell_analyses(truth: pd.DataFrame | None = None, *, shell: int = 3) -> list[Analysis]:
    """All three cards, for ``client.compute_analyses``."""
    kinds = (StrataAnalysis, ProgressAnalysis, ShellErrorAnalysis)
    return [kind(truth, shell=shell) for kind in kinds]
