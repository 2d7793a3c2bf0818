"""Input constructors: each frontier criterion as a ``botorch_acqf_class`` in any search space."""

import math
from functools import partial
from inspect import isclass, signature
from typing import Any

import torch
from ax.adapter.adapter_utils import extract_objective_thresholds
from ax.core.outcome_constraint import ScalarizedOutcomeConstraint
from ax.core.parameter import ParameterType, RangeParameter
from ax.storage.botorch_modular_registry import register_acquisition_function
from botorch.acquisition.input_constructors import ACQF_INPUT_CONSTRUCTOR_REGISTRY
from botorch.acquisition.multi_objective.base import (
    MultiObjectiveAnalyticAcquisitionFunction,
    MultiObjectiveMCAcquisitionFunction,
)
from botorch.acquisition.multi_objective.objective import (
    IdentityMCMultiOutputObjective,
    MCMultiOutputObjective,
)
from botorch.models.model import Model
from botorch.utils.constraints import get_outcome_constraint_transforms
from botorch.utils.datasets import SupervisedDataset
from botorch.utils.sampling import draw_sobol_samples
from torch import Tensor

from .. import acquisition
from ..objectives import as_axes, constraint_functions
from .goals import narrow, refuse_sums
from .workarounds import caller

_BASES = (MultiObjectiveAnalyticAcquisitionFunction, MultiObjectiveMCAcquisitionFunction)
#: Every frontier criterion that the acquisition package exports.
CRITERIA = [c for c in vars(acquisition).values() if isclass(c) and issubclass(c, _BASES)]
# The Sobol points that stand for the search space where a criterion needs a pool of rivals.
_RIVALS = 512
# For the others a reference point that Ax inferred would act as a constraint.
_NEEDS_REF_POINT = acquisition.PoolExpectedHypervolumeImprovement


def construct_inputs(
    criterion: type,
    model: Model,
    training_data: SupervisedDataset | dict[Any, SupervisedDataset],
    *,
    bounds: list[tuple[float, float]] | None = None,
    X_baseline: Tensor | None = None,
    objective: MCMultiOutputObjective | None = None,
    constraints: Any = None,
    constraints_tuple: tuple[Tensor, Tensor] | None = None,
    ref_point: Tensor | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The arguments of ``criterion``, from what Ax passes. ``options`` go through unchanged.

    The baseline is the posterior mean at the measured points, as for BoTorch's qEHVI. The outcomes
    in ``training_data`` would not do: Ax drops and reorders the model's outputs.
    """
    takes = signature(criterion.__init__).parameters  # type: ignore[misc]
    datasets = list(training_data.values()) if isinstance(training_data, dict) else [training_data]
    if issubclass(criterion, acquisition.SumOfCoefficientsOfVariation):
        _refuse_standardized(datasets)
    X = torch.cat([d.X for d in datasets]).unique(dim=0) if X_baseline is None else X_baseline
    with torch.no_grad():
        Y = model.posterior(X).mean
    Y = Y.reshape(-1, *Y.shape[-2:]).mean(0)  # An ensemble has a mean for each member.
    objective = IdentityMCMultiOutputObjective() if objective is None else objective
    if constraints_tuple is not None:
        constraints = get_outcome_constraint_transforms(constraints_tuple)
    limits: dict[int, tuple[float, float]] = {}
    if (given := _thresholds(ref_point, objective(Y))) is not None:
        axes = as_axes(objective, {}, Y.shape[-1])
        # Ax gives a user's threshold the sign of its objective's weight, but not the size.
        given = given * given.new_tensor([abs(axis.weight) for axis in axes])
        if issubclass(criterion, _NEEDS_REF_POINT) and ref_point is not None:
            options["ref_point"] = ref_point.where(given.isnan(), given)
        for axis, threshold in zip(axes, given.tolist(), strict=True):
            if not math.isnan(threshold):
                narrow(limits, axis.output, -axis.weight, -threshold)
    if issubclass(criterion, MultiObjectiveMCAcquisitionFunction):
        constraints = [*(constraints or []), *constraint_functions(limits)] or None
    elif constraints_tuple is not None or constraints is None:
        constraints = _as_limits(constraints_tuple, limits)
    # X_baseline alone gives PND its margin of improvement.
    known = {"X_baseline": X} if _is_continuous() else {"X_baseline": X, "Y_baseline": Y}
    if "X_pool" in takes and "X_pool" not in options and bounds is not None:
        known["X_pool"] = draw_sobol_samples(X.new_tensor(bounds).T, _RIVALS, 1).squeeze(-2)
    wanted = {name: value for name, value in known.items() if name in takes}
    return {"model": model, "objective": objective, "constraints": constraints} | wanted | options


def _is_continuous() -> bool:
    """Whether Ax is calling for a search space in which a step can be as small as it likes."""
    adapter = caller("TorchAdapter").get("self")
    return adapter is not None and any(
        isinstance(parameter, RangeParameter) and parameter.parameter_type is ParameterType.FLOAT
        for parameter in adapter._search_space.parameters.values()
    )


def _thresholds(ref_point: Tensor | None, seen: Tensor) -> Tensor | None:
    """The objective thresholds that the user gave, NaN where there is none. Refuses sums.

    Ax's arguments do not tell: it infers a ``ref_point``, even in the place of a threshold that no
    trial meets, passes the terms of a sum as objectives, and cuts a constraint to its first metric.
    """
    if not (adapter := caller("TorchAdapter")):
        return ref_point
    config, outcomes = adapter["optimization_config"], adapter["self"].outcomes
    cut = [c for c in config.outcome_constraints if not isinstance(c, ScalarizedOutcomeConstraint)]
    refuse_sums(config.objective, cut)
    values = extract_objective_thresholds(config.objective_thresholds, config.objective, outcomes)
    given = seen.new_tensor([math.nan] * seen.shape[-1] if values is None else values)
    if caller("Acquisition")["botorch_acqf_options"].get("ref_point") is not None:
        return given.fmax(torch.as_tensor(ref_point))
    if ref_point is not None:
        # With no feasible trial Ax leaves gaps in this tensor, and later fails on them.
        ref_point.copy_(ref_point.where(~ref_point.isnan(), seen.amin(0)))
    return given


def _as_limits(
    inequalities: tuple[Tensor, Tensor] | None, limits: dict[int, tuple[float, float]]
) -> dict[int, tuple[float, float]]:
    """Add ``A y <= b`` to limits on single outputs, which is what the closed forms take."""
    for weights, bound in zip(*inequalities or (), strict=True):
        outputs = weights.nonzero().flatten().tolist()
        if len(outputs) != 1:
            raise ValueError(
                "A closed-form criterion cannot honour a scalarized outcome constraint. "
                "Use qProbabilityNonDominated."
            )
        narrow(limits, outputs[0], float(weights[outputs[0]]), float(bound))
    return limits


def _refuse_standardized(datasets: list[SupervisedDataset]) -> None:
    if all((d.Y.mean(0).abs() <= 1e-9 * d.Y.abs().amax(0)).all() for d in datasets):
        raise ValueError(
            "SumOfCoefficientsOfVariation divides by the mean, and StandardizeY has moved that to "
            "0. Add 'transforms': MBM_X_trans (from ax.adapter.registry) to the generator_kwargs."
        )


for _criterion in CRITERIA:
    # BoTorch's decorator would refuse every option that the constructor does not name.
    ACQF_INPUT_CONSTRUCTOR_REGISTRY[_criterion] = partial(construct_inputs, _criterion)
    register_acquisition_function(_criterion)
