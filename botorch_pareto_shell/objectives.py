"""How a model's outputs become objectives to maximise, and which values are feasible."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from botorch.acquisition.multi_objective.objective import (
    IdentityMCMultiOutputObjective,
    MCMultiOutputObjective,
    WeightedMCMultiOutputObjective,
)
from torch import Tensor

from .pareto import as_outcomes
from .posterior.marginals import InexactPosteriorError

Bounds = Mapping[int, tuple[float | None, float | None]]

#: A pending row covers this share of its median distance to the observed values, in each objective.
DEFAULT_MARGIN = 0.05


class TargetObjective(WeightedMCMultiOutputObjective):
    """Like BoTorch's weighted objective, but ``weight * -|y - target|`` where a target is given.

    Args:
        weights: ``M`` weights: negative to minimise an outcome, positive for one with a target.
        targets: ``M`` targets, ``None`` where an outcome is simply maximised or minimised.
        outcomes: The ``M`` model outputs to use. By default, all of them.
    """

    def __init__(
        self,
        weights: Tensor,
        targets: Sequence[float | None],
        outcomes: Sequence[int] | None = None,
    ) -> None:
        super().__init__(weights=weights)
        outcomes = range(len(weights)) if outcomes is None else outcomes
        if not len(weights) == len(targets) == len(outcomes):
            raise ValueError(
                f"Expected a target and an outcome for each of {len(weights)} weights, "
                f"got {len(targets)} and {len(outcomes)}."
            )
        if any(t is not None and w <= 0 for w, t in zip(weights, targets, strict=True)):
            raise ValueError(f"Expected a positive weight for each target, got {weights.tolist()}.")
        self.targets = tuple(targets)
        self.register_buffer("outcomes", torch.tensor(list(outcomes)))

    def forward(self, samples: Tensor, X: Tensor | None = None) -> Tensor:
        columns = [
            samples[..., i] if target is None else -(samples[..., i] - target).abs()
            for i, target in zip(self.outcomes.tolist(), self.targets, strict=True)
        ]
        return torch.stack(columns, -1) * self.weights.to(samples)


class Axis(NamedTuple):
    """One objective as a function of one output, which is what the closed forms need."""

    output: int
    weight: float
    target: float | None
    lower: float
    upper: float

    def better_than(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The ends of the interval of feasible outputs whose objective exceeds each value."""
        edge, far = values / self.weight, torch.full_like(values, math.inf)
        if self.target is not None:
            low, high = self.target + edge, self.target - edge
        else:
            low, high = (edge, far) if self.weight > 0 else (-far, edge)
        return low.clamp_min(self.lower), high.clamp_max(self.upper)


def as_axes(
    objective: MCMultiOutputObjective, bounds: Mapping[int, tuple[float, float]], m: int
) -> list[Axis]:
    """Read an objective as one ``Axis`` for each of its columns."""
    known = (IdentityMCMultiOutputObjective, WeightedMCMultiOutputObjective, TargetObjective)
    if type(objective) not in known:
        raise InexactPosteriorError(
            f"No closed form is known for a {type(objective).__name__}. Use an identity, weighted "
            "or target objective, or qProbabilityNonDominated."
        )
    outputs = objective.outcomes.tolist() if hasattr(objective, "outcomes") else list(range(m))
    weights = objective.weights.tolist() if hasattr(objective, "weights") else [1.0] * len(outputs)
    if len(weights) != len(outputs) or not all(0 <= i < m for i in outputs):
        raise ValueError(
            f"Expected an objective over the model's {m} outputs, "
            f"got {len(weights)} weights for the outputs {outputs}."
        )
    if len(set(outputs)) < len(outputs) or 0 in weights:
        raise InexactPosteriorError(
            "Closed forms need each objective on an output of its own, with a weight other than 0. "
            "Use qProbabilityNonDominated."
        )
    targets = getattr(objective, "targets", [None] * len(outputs))
    return [
        Axis(i, weight, target, *bounds.get(i, (-math.inf, math.inf)))
        for i, weight, target in zip(outputs, weights, targets, strict=True)
    ]


def as_bounds(constraints: Bounds | None, m: int) -> dict[int, tuple[float, float]]:
    """Check ``{output: (lower, upper)}``, and write an open end as an infinity."""
    if constraints and not isinstance(constraints, Mapping):
        raise InexactPosteriorError(
            "Closed forms take constraints as {output: (lower, upper)}. "
            "For constraint functions use qProbabilityNonDominated."
        )
    bounds = {}
    for output, (lower, upper) in (constraints or {}).items():
        low = -math.inf if lower is None else float(lower)
        high = math.inf if upper is None else float(upper)
        if not 0 <= output < m:
            raise ValueError(f"Expected a constraint on one of {m} outputs, got output {output}.")
        if not low < high:
            raise ValueError(f"Expected lower < upper for output {output}, got {lower}, {upper}.")
        bounds[output] = (low, high)
    return bounds


def constraint_functions(
    bounds: Mapping[int, tuple[float, float]],
) -> list[Callable[[Tensor], Tensor]]:
    """Bounds in the form of BoTorch's Monte Carlo classes: a value of at most 0 is feasible."""

    def excess(output: int, sign: int, limit: float) -> Callable[[Tensor], Tensor]:
        return lambda Y: sign * (Y[..., output] - limit)

    return [
        excess(output, sign, limit)
        for output, limits in bounds.items()
        for sign, limit in zip((-1, 1), limits, strict=True)
        if math.isfinite(limit)
    ]


def as_functions(
    constraints: Sequence[Callable[[Tensor], Tensor]] | Bounds | None, m: int
) -> Sequence[Callable[[Tensor], Tensor]] | None:
    """Constraints on ``m`` outputs, given in either form, as the Monte Carlo classes take them."""
    if isinstance(constraints, Mapping):
        return constraint_functions(as_bounds(constraints, m))
    return constraints


def is_feasible(Y: Tensor, constraints: Sequence[Callable[[Tensor], Tensor]]) -> Tensor:
    """Which of ``... x m`` outcomes satisfy every constraint function."""
    feasible = torch.ones(Y.shape[:-1], dtype=torch.bool, device=Y.device)
    for constraint in constraints:
        feasible = feasible & (constraint(Y) <= 0)
    return feasible


def as_baseline(Y_baseline: Tensor, m: int | None) -> Tensor:
    """Check the measurements against the model's ``m`` outputs, and copy them."""
    Y = as_outcomes(Y_baseline, "Y_baseline")
    if m is not None and Y.shape[-1] != m:
        raise ValueError(
            f"Expected Y_baseline with a column for each of the model's {m} outputs, "
            f"got shape {tuple(Y.shape)}."
        )
    return Y.detach().clone() if Y.is_floating_point() else Y.double()


def as_pending(X_pending: Tensor | None) -> Tensor | None:
    """Check the pending points, and copy them."""
    return None if X_pending is None else as_outcomes(X_pending, "X_pending").detach().clone()


def margins(values: Tensor, observed: Tensor, share: float) -> Tensor:
    """How far beyond themselves ``... x M`` predicted values cover, given ``n x M`` observed ones.

    The median distance is a spread that one outlier cannot inflate, and that is not 0 when only
    one row has been observed.
    """
    if share < 0:
        raise ValueError(f"Expected a margin of at least 0, got {share}.")
    if len(observed) == 0:
        return torch.zeros_like(values)
    return share * (values.unsqueeze(-2) - observed).abs().median(-2).values
