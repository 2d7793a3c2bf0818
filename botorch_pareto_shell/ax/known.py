"""Known columns in an experiment's own data, from which Ax takes its fronts and summaries."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from ax.core.data import MAP_KEY, Data
from ax.core.experiment import Experiment
from ax.core.map_metric import MapMetric
from ax.core.metric import Metric

from .engine import Engine, Space
from .rows import Point

_ARM = ["trial_index", "arm_name"]


def known_at(space: Space, columns: pd.DataFrame, points: Sequence[Point]) -> pd.DataFrame:
    """The pool's known ``columns`` at these points. One outside it has those of its parameters."""
    own = pd.DataFrame(list(points), range(len(points))).reindex(columns=columns.columns)
    values = columns.reindex(space.locate(points)).set_axis(own.index)
    return values.fillna(own.apply(pd.to_numeric, errors="coerce"))


def show_known(experiment: Experiment, engine: Engine) -> None:
    """Add the known values to the trials that have data, now and whenever more are attached.

    Ax calls no strategy between ``complete_trial`` and ``summarize``, so two methods are replaced
    on this one experiment. Neither is saved with it.
    """
    hooks = {"attach_data": _Attach, "_fetch_metrics_by_class": _Fetch}
    # Objectives that are set later may have a known column.
    is_early = experiment.optimization_config is None and engine.settings.known is not None
    is_needed = is_early or bool(_names(experiment, engine))
    for name, hook in hooks.items():
        vars(experiment).pop(name, None)
        if is_needed:
            setattr(experiment, name, hook(experiment, engine))
    _fill(experiment, engine)


@dataclass
class _Hook:
    # Ax compares experiments attribute by attribute.
    experiment: Experiment = field(compare=False)
    engine: Engine = field(compare=False)


class _Attach(_Hook):
    def __call__(self, data: Data, **options: Any) -> None:
        type(self.experiment).attach_data(self.experiment, data, **options)
        _fill(self.experiment, self.engine)


class _Fetch(_Hook):
    """Leaves out known metrics that have no class of their own, which Ax would fail to fetch."""

    def __call__(self, trials: list[Any], metrics: list[Metric], **options: Any) -> Any:
        known = _names(self.experiment, self.engine)
        metrics = [m for m in metrics if m.name not in known or type(m) not in (Metric, MapMetric)]
        fetch = type(self.experiment)._fetch_metrics_by_class
        return fetch(self.experiment, trials, metrics, **options)


def _names(experiment: Experiment, engine: Engine) -> list[str]:
    """The known metrics. A goal that cannot be read is refused when a trial is asked for."""
    if experiment.optimization_config is not None:
        with suppress(ValueError):
            return [name for name in engine.known(experiment) if name in experiment.metrics]
    return []


def _fill(experiment: Experiment, engine: Engine) -> None:
    if not (names := _names(experiment, engine)) or (data := experiment.lookup_data()).empty:
        return
    have = data.full_df.dropna(subset="mean")
    arms = have[_ARM].drop_duplicates(ignore_index=True)
    by_name = experiment.arms_by_name
    points = [by_name[name].parameters for name in arms["arm_name"]]
    values = known_at(engine.space(experiment), engine.known(experiment)[names], points)
    keys = [*_ARM, "metric_name"]
    new = values.set_axis(pd.MultiIndex.from_frame(arms)).stack().dropna().rename_axis(keys)
    new = new[~new.index.isin(pd.MultiIndex.from_frame(have[keys]))].reset_index(name="mean")
    if len(new):
        signatures = [experiment.metrics[name].signature for name in new["metric_name"]]
        step = {MAP_KEY: np.nan} if MAP_KEY in have else {}
        new = new.assign(sem=0.0, metric_signature=signatures, **step)
        type(experiment).attach_data(experiment, Data(df=new))
