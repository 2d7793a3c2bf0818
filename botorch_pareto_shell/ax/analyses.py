"""Cards for ``client.compute_analyses``: the strata, the progress, the errors and the rows."""

from abc import abstractmethod
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import torch
from ax.adapter.base import Adapter
from ax.analysis.analysis import Analysis
from ax.analysis.plotly.plotly_analysis import PlotlyAnalysisCard, create_plotly_analysis_card
from ax.analysis.summary import Summary
from ax.core.analysis_card import AnalysisCard
from ax.core.experiment import Experiment
from ax.generation_strategy.generation_strategy import GenerationStrategy

from ..plots import plot_errors, plot_progress, plot_strata
from ..support.choices import Aim
from ..tables.reading.cells import find_column, with_columns
from ..tracking import ShellTracker, View
from .strategy import REASONS
from .views import engine_of, view

_Card = tuple[str, str, pd.DataFrame, go.Figure]


def lacks_objectives(experiment: Experiment | None) -> str | None:
    """What to say if a card that needs objectives has none."""
    if experiment is None or experiment.optimization_config is None:
        return "This card needs an experiment with objectives."
    return None


def lacks_pool(strategy: GenerationStrategy | None) -> str | None:
    """What to say if a card that needs a table has none."""
    if engine_of(strategy).pool is None:
        return "This card needs a generation strategy from pool_strategy."
    return None


class _ShellAnalysis(Analysis):
    """A card over an experiment's measurements, whatever its strategy.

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
        experiment: Any = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Adapter | None = None,
    ) -> str | None:
        if reason := lacks_objectives(experiment):
            return reason
        seen = view(experiment, generation_strategy, None)
        if not seen.evidence.complete.any():
            return "This card needs a completely measured trial."
        if seen.planner.goal.aim not in self.serves:
            return "A search for hits has no strata."
        return None

    def compute(
        self,
        experiment: Any = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Adapter | None = None,
    ) -> PlotlyAnalysisCard:
        title, subtitle, df, figure = self._card(view(experiment, generation_strategy, self.truth))
        if self.truth is None:
            # Nobody knows yet whether these rows are on the table's front.
            found = {"title_text": "Front rows found"}
            figure.update_yaxes(title_text="Size of the measured front", selector=found)
        return create_plotly_analysis_card(type(self).__name__, title, subtitle, df, figure)

    @abstractmethod
    def _card(self, seen: View) -> _Card:
        """The title, the subtitle, the data and the figure."""

    def _history(self, seen: View, n_fits: int) -> pd.DataFrame:
        tracker = ShellTracker(self.truth, shell=self.shell)
        tracker.replay(seen, n_fits)
        return tracker.history

    @property
    def _scope(self) -> str:
        return "the measured rows only" if self.truth is None else "the whole table"


class StrataAnalysis(_ShellAnalysis):
    """The front and its shells in objective space. ``df`` has each trial's ``stratum``."""

    def _card(self, seen: View) -> _Card:
        evidence, goal = seen.evidence, seen.planner.goal
        assert evidence.trials is not None
        measured, rows, trials = evidence.Y.cpu(), seen.rows.cpu(), evidence.trials.cpu()
        if self.truth is None:
            card = seen.observed(list(range(len(rows))))
            shown, picks, strata = card.first.unique().cpu(), None, card.strata.cpu()
            Y, labels = card.Y.cpu()[shown], trials[shown]
        else:
            card, outside = seen.true(self.truth), rows < 0
            strata = rows.new_tensor([*map(card.stratum_of, rows.tolist(), measured)])
            # Trials outside the table are drawn after its rows.
            Y, labels = torch.cat([card.Y.cpu(), measured[outside]]), None
            picks = [*rows[~outside].tolist(), *range(len(card.Y), len(Y))]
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

    def _card(self, seen: View) -> _Card:
        df = self._history(seen, n_fits=1).drop(columns=["global_error", "shell_error"])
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

    def _card(self, seen: View) -> _Card:
        df = self._history(seen, n_fits=10)
        source = "Cross-validated error" if self.truth is None else "The error"
        subtitle = (
            f"{source} over all rows, and over the {self.shell}-shell, where discoveries are made. "
            "0 is exact, and 1 is no better than the mean of those rows."
        )
        return f"Shell and global error on {self._scope}", subtitle, df, plot_errors(df)


class RowSummary(Analysis):
    """Ax's summary of the trials of a pool strategy, with each row's columns and its reason.

    Args:
        columns: By default the rows' identifiers and features.
    """

    def __init__(self, columns: Iterable[str] | None = None) -> None:
        self.columns = [columns] if isinstance(columns, str) else list(columns or ())

    def validate_applicable_state(
        self,
        experiment: Any = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Adapter | None = None,
    ) -> str | None:
        if reason := lacks_pool(generation_strategy):
            return reason
        return None if experiment.trials else "This card needs a trial."

    def compute(
        self,
        experiment: Any = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Adapter | None = None,
    ) -> AnalysisCard:
        space = engine_of(generation_strategy).space(experiment)
        card = Summary().compute(experiment, generation_strategy, adapter)
        trials, table = card.df, space.pool.table.reset_index(drop=True)
        names = [find_column(name, table.columns) for name in self.columns] or space.pool.describing
        arms = [experiment.arms_by_name[name].parameters for name in trials["arm_name"]]
        cells = table[[name for name in names if name not in trials]].reindex(space.locate(arms))
        df = trials.join(cells.set_axis(trials.index))
        why = {
            (index, arm.name): reason
            for index, trial in experiment.trials.items()
            for run in trial.generator_runs
            for arm, reason in zip(
                run.arms, (run.gen_metadata or {}).get(REASONS, ()), strict=False
            )
        }
        keys = zip(trials["trial_index"], trials["arm_name"], strict=True)
        df = with_columns(df, {"reason": np.array([why.get(key) for key in keys], object)})
        return self._create_analysis_card(title=card.title, subtitle=card.subtitle, df=df)


def shell_analyses(truth: pd.DataFrame | None = None, *, shell: int = 3) -> list[Analysis]:
    """All three cards, for ``client.compute_analyses``."""
    kinds = (StrataAnalysis, ProgressAnalysis, ShellErrorAnalysis)
    return [kind(truth, shell=shell) for kind in kinds]
