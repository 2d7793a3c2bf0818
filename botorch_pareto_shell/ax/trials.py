"""What an experiment's trials say: which rows are taken, and what has been measured."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from ax.core.data import MAP_KEY, Data
from ax.core.experiment import Experiment
from ax.core.trial_status import TrialStatus
from torch import Tensor

from ..evidence import Evidence
from ..tables.goals import Goal
from .engine import Engine, Space

_ARM = ["trial_index", "arm_name"]
_FINISHED = (TrialStatus.COMPLETED, TrialStatus.EARLY_STOPPED)


class TrialLog:
    """The arms of an experiment's trials, and the values that count as their measurements.

    Those are a finished trial's latest values, and a running trial's that have no progression.
    A failed, abandoned or stale trial has none, but its row stays taken. Only a failed one says
    anything about the chance that others fail.

    Attributes:
        arms: The ``(trial index, arm name)`` of each.
        points: Their parameters.
        data: The values that count, in Ax's long form.
    """

    def __init__(self, experiment: Experiment, data: Data | None = None) -> None:
        entries = [
            (trial, arm, TrialStatus.ABANDONED if arm in abandoned else trial.status)
            for trial in experiment.trials.values()
            for abandoned in [trial.abandoned_arms]
            for arm in trial.arms
        ]
        self.arms = pd.MultiIndex.from_tuples(
            [(trial.index, arm.name) for trial, arm, _ in entries], names=_ARM
        )
        self.points = [arm.parameters for _, arm, _ in entries]
        self._open = np.array([not status.is_terminal for *_, status in entries], bool)
        self._failed = np.array([status.is_failed for *_, status in entries], bool)
        finished = np.array([status in _FINISHED for *_, status in entries], bool)
        long = (experiment.lookup_data() if data is None else data).full_df
        long = long if MAP_KEY in long else long.assign(**{MAP_KEY: np.nan})
        # Ax takes a value without a progression as the last, and sorting puts NaN there.
        long = long.dropna(subset="mean").sort_values(MAP_KEY, kind="stable")
        long = long.drop_duplicates([*_ARM, "metric_name"], keep="last")
        arm_of = pd.MultiIndex.from_frame(long[_ARM])
        final = arm_of.isin(self.arms[self._open]) & long[MAP_KEY].isna().to_numpy()
        counts = arm_of.isin(self.arms[finished]) | final
        self.data = long.loc[counts, [*_ARM, "metric_name", "metric_signature", "mean", "sem"]]
        self._arm_of = self.arms.get_indexer(arm_of[counts])

    @cached_property
    def pooled(self) -> pd.DataFrame:
        """``data``, in which each repeat of an arm has the mean of them all, and its ``sem``."""
        repeats = self.data.assign(sem=self.data["sem"] ** 2).groupby(["arm_name", "metric_name"])
        means, variances = repeats["mean"], repeats["sem"]
        n = means.transform("size")
        # Rounding must not take the mean of equal values past a limit that each of them meets.
        mean = means.transform("mean").clip(means.transform("min"), means.transform("max"))
        sem = (variances.transform("mean") / n) ** 0.5
        return self.data.assign(mean=mean, sem=sem.where(n > 1, self.data["sem"]))

    def values(self, metrics: Sequence[str], pooled: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The means and variances of these metrics for each arm, NaN where there is none."""
        data = self.pooled if pooled else self.data
        mean, sem = np.full((2, len(self.arms), len(metrics)), np.nan)
        column = pd.Index(metrics).get_indexer(self.data["metric_name"])
        at = self._arm_of[column >= 0], column[column >= 0]
        mean[at], sem[at] = data[["mean", "sem"]].to_numpy(float)[column >= 0].T
        return mean, sem**2

    def known(self, space: Space, columns: pd.DataFrame) -> pd.DataFrame:
        """The pool's known ``columns``, in which a value that a trial has reported takes over."""
        if columns.empty:
            return columns
        rows, values = space.locate(self.points), columns.to_numpy(copy=True)
        reported = self.values(list(columns))[0]
        arm, metric = np.nonzero(~np.isnan(reported) & (rows >= 0)[:, None])
        values[rows[arm], metric] = reported[arm, metric]
        return pd.DataFrame(values, columns=columns.columns)

    def state(self, engine: Engine, experiment: Experiment) -> Evidence:
        """The ``evidence`` for the engine's own planner, with the rows' costs and groups."""
        space, stakes = engine.space(experiment), engine.stakes
        evidence = self.evidence(space, engine.planner(experiment).goal, engine.known(experiment))
        if stakes is None or (stakes.costs is None and stakes.groups is None):
            return evidence
        return stakes.on(evidence, space.locate(self.points))

    def evidence(
        self, space: Space, goal: Goal, columns: pd.DataFrame, without: np.ndarray | None = None
    ) -> Evidence:
        """The state for a planner of this goal, ``without`` the values of some arms.

        ``columns`` are those that the pool gives beforehand.
        """
        Y, Yvar = self.values(goal.outcomes)
        if (wrong := goal.invalid(Y)).any():
            arm, metric = np.argwhere(wrong)[0]
            raise ValueError(
                f"Expected {goal.expected} for {goal.outcomes[metric]!r} in trial "
                f"{self.arms[arm][0]}, got {Y[arm, metric]}. Replace it with attach_data."
            )
        pending = self._open & np.isnan(Y[:, goal.outputs(goal.measured)]).any(1)
        if without is not None:
            Y[without] = np.nan
        rows, trials = space.locate(self.points), self.arms.get_level_values(0).to_numpy(int)
        # In the table's order, as in a Campaign, so that both fit the same model.
        order = rows.argsort(kind="stable")

        def features(at: np.ndarray) -> Tensor:
            arms = order[at]
            names = [f"Trial {trial}" for trial in trials[arms]]
            try:
                return space.encode([self.points[i] for i in arms], rows[arms], names)
            except ValueError as error:
                raise ValueError(
                    f"{error} To go on without a trial, abandon it: "
                    "client._experiment.trials[index].mark_abandoned(unsafe=True)."
                ) from None

        allowed, known = space.allowed, self.known(space, columns)
        if goal.screens:
            allowed = allowed & ~goal.screened(known)
        Yvar[:, goal.outputs(goal.known)] = np.nan
        return Evidence.of(
            space.pool.rows,
            rows[order],
            Y[order],
            pending[order],
            allowed=allowed,
            known=known.reindex(columns=goal.outcomes).to_numpy() if goal.known else None,
            encode=features,
            failed=self._failed[order],
            Yvar=Yvar[order],
            trials=trials[order],
        )
