"""BoTorch's own acquisition functions as methods."""

from collections.abc import Callable
from functools import partial
from inspect import Parameter, signature
from typing import Any

import torch
from botorch.acquisition import AcquisitionFunction
from botorch.acquisition.monte_carlo import SampleReducingMCAcquisitionFunction
from botorch.acquisition.multi_objective import (
    MultiObjectiveAnalyticAcquisitionFunction,
    MultiObjectiveMCAcquisitionFunction,
)
from botorch.acquisition.multi_objective.parego import qLogNParEGO
from botorch.acquisition.objective import GenericMCObjective, PosteriorTransform
from botorch.posteriors import Posterior, TransformedPosterior
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
from torch import Tensor

from ..methods import Builder, Situation
from ..objectives import TargetObjective, constraint_functions, is_feasible
from ..posterior.fast_model import FastPosteriorModel
from ..support.errors import listed

_MULTI_OBJECTIVE = (
    MultiObjectiveAnalyticAcquisitionFunction,
    MultiObjectiveMCAcquisitionFunction,
    qLogNParEGO,
)
_SAMPLING = (SampleReducingMCAcquisitionFunction, MultiObjectiveMCAcquisitionFunction)
# A caller who gives one of these means it in the outcomes' own units.
_IN_UNITS = {"ref_point", "best_f", "partitioning", "objective", "posterior_transform"}


def stock(acquisition: type[AcquisitionFunction], **arguments: Any) -> Builder:
    """Make a method of a BoTorch class, for ``simulate`` or ``Campaign``.

    What its constructor names is filled in at each step: ``model``, ``X_baseline``, ``X_pending``,
    ``objective`` or ``posterior_transform``, ``constraints``, ``best_f``, ``partitioning`` and
    ``ref_point``, which is the worst measured value of each objective. ``arguments`` add to these
    or replace them, as in ``stock(qUpperConfidenceBound, beta=2.0)``.
    """
    return partial(_build, acquisition, **arguments)


def _build(
    acquisition: type[AcquisitionFunction], situation: Situation, /, **given: Any
) -> AcquisitionFunction:
    parameters = signature(acquisition).parameters
    _refuse_mismatch(acquisition, situation, set(parameters), set(given))
    objective, Y = situation.objective, situation.Y_baseline
    # BoTorch's smoothing temperatures are absolute, and made for standardised outcomes.
    if not _IN_UNITS & given.keys():
        weights = objective.get_buffer("weights") / _spread(objective(Y))
        objective = TargetObjective(weights, objective.targets)
    constraints = [_scaled(excess, Y) for excess in constraint_functions(situation.constraints)]
    values, feasible = objective(Y), is_feasible(Y, constraints)
    ref_point = torch.as_tensor(given.get("ref_point", values.amin(0))).to(values)
    known: dict[str, Any] = {
        "model": situation.model,
        "X_baseline": situation.X_baseline,
        "X_pending": situation.X_pending,
        "constraints": constraints or None,
        "ref_point": ref_point.tolist(),
        "best_f": values[feasible].max() if feasible.any() else values.min(),
        "prune_baseline": True,
    }
    if "objective" not in parameters:
        known["posterior_transform"] = _Maximised(objective)
    elif "posterior_transform" not in given:
        single = GenericMCObjective(lambda samples, X=None: objective(samples)[..., 0])
        known["objective"] = objective if issubclass(acquisition, _MULTI_OBJECTIVE) else single
    if "partitioning" in parameters:
        known["partitioning"] = FastNondominatedPartitioning(ref_point, values[feasible])
    if issubclass(acquisition, _SAMPLING):
        # The same distribution as the model's own, without a copy of the training set a row.
        known |= {"model": FastPosteriorModel(situation.model), "cache_root": False}
    arguments = {name: value for name, value in known.items() if name in parameters} | given
    missing = [
        name
        for name, parameter in parameters.items()
        if parameter.default is Parameter.empty
        and parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        and name not in arguments
    ]
    if missing:
        name = acquisition.__name__
        raise ValueError(f"{name} needs {listed(missing)}: pass stock({name}, {missing[0]}=...).")
    return acquisition(**arguments)


def _scaled(excess: Callable[[Tensor], Tensor], Y: Tensor) -> Callable[[Tensor], Tensor]:
    unit = _spread(excess(Y))
    return lambda samples: excess(samples) / unit


def _spread(values: Tensor) -> Tensor:
    deviation = values.std(0, correction=0)
    return deviation.where(deviation > 0, 1.0)


def _refuse_mismatch(
    acquisition: type, situation: Situation, parameters: set[str], given: set[str]
) -> None:
    """Refuse a class that would quietly pursue another goal than the user's."""
    name, M = acquisition.__name__, len(situation.objective.targets)
    if M == 0:
        raise ValueError(f"{name} is for objectives. For hits, pass a function of a Situation.")
    if situation.constraints and "constraints" not in parameters:
        raise ValueError(f"{name} takes no constraints. Use a class that does, such as qLogNEHVI.")
    if given & {"objective", "posterior_transform"}:
        return
    takes_signs = parameters & {"objective", "posterior_transform"}
    if M > 1 and takes_signs and not issubclass(acquisition, _MULTI_OBJECTIVE):
        raise ValueError(
            f"{name} is for one objective, got {M}. Give stock() an objective or a "
            "posterior_transform that makes one of them."
        )
    if "objective" not in parameters and any(t is not None for t in situation.objective.targets):
        raise ValueError(f"{name} cannot aim at a target. Use its Monte Carlo version.")
    if not takes_signs and (situation.objective.get_buffer("weights") < 0).any():
        raise ValueError(f"{name} can only maximise. Negate the columns to minimise.")


class _Maximised(PosteriorTransform):
    """Gives an analytic class the moments of the objectives, which all point upwards."""

    def __init__(self, objective: TargetObjective) -> None:
        super().__init__()
        self.objective = objective

    def evaluate(self, Y: Tensor, X: Tensor | None = None) -> Tensor:
        return self.objective(Y)

    def forward(self, posterior: Posterior, X: Tensor | None = None) -> Posterior:
        return TransformedPosterior(
            posterior,
            self.objective,
            lambda mean, variance: self.objective(mean),
            lambda mean, variance: self.objective(variance.sqrt()).square(),
        )
