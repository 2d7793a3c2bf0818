"""What Ax leaves no other way to do. None of it changes an experiment that does not use us."""

import json
import sys
from collections.abc import Callable
from functools import partial
from logging import LogRecord, getLogger
from traceback import walk_stack
from typing import Any

from ax.core.data import Data
from ax.core.experiment import Experiment
from ax.core.multi_type_experiment import MultiTypeExperiment
from ax.exceptions.analysis import AnalysisNotApplicableStateError
from ax.storage.json_store.encoders import data_to_dict
from ax.storage.json_store.registry import CORE_ENCODER_REGISTRY

#: Names our strategy and its generator runs, and marks its experiment's properties.
NAME = "ParetoShell"


def caller(name: str) -> dict[str, Any]:
    """The variables of the nearest running function of Ax with this name, or method of this class.

    They hold what Ax does not pass on to its plug-ins. Empty if Ax is not calling from there.
    """
    for frame, _ in walk_stack(sys._getframe()):
        in_ax = frame.f_globals.get("__name__", "").startswith("ax.")
        if in_ax and f"{frame.f_code.co_qualname}.".startswith(f"{name}."):
            return dict(frame.f_locals)
    return {}


def ax_seed() -> int:
    """The seed of the client or benchmark that is calling, or else 0."""
    if client := caller("Client.set_generation_strategy").get("self"):
        return client._random_seed or 0
    return caller("run_optimization_with_orchestrator").get("seed") or 0


class _NotApplicableError(AnalysisNotApplicableStateError):
    """Tells our refusals from Ax's own."""


def not_applicable(reason: str) -> AnalysisNotApplicableStateError:
    """The error that makes a card say that it does not apply. Ax would log it as a failure."""
    getLogger("ax.analysis.analysis").addFilter(_is_news)
    return _NotApplicableError(reason)


def _is_news(record: LogRecord) -> bool:
    return not isinstance(sys.exception(), _NotApplicableError)


def exact_json(data: Data) -> str:
    """Ax's form of its data, but with every digit. Its own keeps 10 decimals, so 1e-12 is lost."""
    columns = json.loads(data.full_df.to_json())
    for name in ("mean", "sem"):
        # As text, which Ax casts exactly. pandas would read the last digit of a number wrongly.
        columns[name] = {str(i): repr(float(v)) for i, v in data.full_df[name].items()}
    return json.dumps(columns)


def _with_digits(encode: Callable[[Any], dict[str, Any]], experiment: Experiment) -> dict[str, Any]:
    """Ax's snapshot of an experiment, with exact data if one of our strategies has had it."""
    stored = encode(experiment)
    runs = (run for trial in experiment.trials.values() for run in trial.generator_runs)
    if NAME in experiment._properties or any(run._generator_key == NAME for run in runs):
        for by_time in stored["data_by_trial"].values():
            for time, data in by_time.items():
                exact = {"__type": "DataFrame", "value": exact_json(data)}
                by_time[time] = data_to_dict(data) | {"df": exact}
    return stored


# A client takes its encoders from this registry, or from a copy made before it has a strategy.
for _kind in (Experiment, MultiTypeExperiment):
    CORE_ENCODER_REGISTRY[_kind] = partial(_with_digits, CORE_ENCODER_REGISTRY[_kind])
