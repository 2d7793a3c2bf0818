"""What a campaign has discovered, and how far off a model is. Every column is maximised."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .pareto import as_outcomes, shell_mask, strata

__all__ = [
    "UndefinedMetricError",
    "global_error",
    "mean_stratum",
    "mnde",
    "n_non_dominated",
    "nde",
    "shell_error",
]


class UndefinedMetricError(ValueError):
    """The metric has no value on these rows."""


def n_non_dominated(Y: Tensor, picked: Tensor | Sequence[int]) -> int:
    """How many of the ``picked`` rows (indices or a mask) lie on the front of all of ``Y``."""
    return int((_picked_strata(Y, picked) == 1).sum())


def mean_stratum(Y: Tensor, picked: Tensor | Sequence[int]) -> float:
    """The mean stratum number of the ``picked`` rows, with strata taken over all of ``Y``."""
    numbers = _picked_strata(Y, picked)
    if len(numbers) == 0:
        raise UndefinedMetricError("The mean stratum number is undefined: no row was picked.")
    return float(numbers.double().mean())


def nde(Y_true: Tensor, Y_pred: Tensor) -> Tensor:
    """Equation 6: the non-dimensional error ``sqrt(1 - R^2)`` of each of the ``M`` columns."""
    Y_true, Y_pred = _pair(Y_true, Y_pred)
    if len(Y_true) < 2:
        raise UndefinedMetricError(f"NDE is undefined: it needs 2 rows or more, got {len(Y_true)}.")
    constant = (Y_true == Y_true[0]).all(0)
    if constant.any():
        raise UndefinedMetricError(
            f"NDE is undefined: column {int(constant.nonzero()[0])} is constant "
            f"over these {len(Y_true)} rows."
        )
    return (Y_true - Y_pred).norm(dim=0) / (Y_true - Y_true.mean(0)).norm(dim=0)


def mnde(Y_true: Tensor, Y_pred: Tensor) -> float:
    """Equation 7: the mean of the columns' non-dimensional errors."""
    return float(nde(Y_true, Y_pred).mean())


def global_error(Y_true: Tensor, Y_pred: Tensor) -> float:
    """MNDE over every row."""
    return mnde(Y_true, Y_pred)


def shell_error(Y_true: Tensor, Y_pred: Tensor, s: int) -> float:
    """MNDE over the ``s``-shell of ``Y_true``."""
    Y_true, Y_pred = _pair(Y_true, Y_pred)
    shell = shell_mask(Y_true, s)
    try:
        return mnde(Y_true[shell], Y_pred[shell])
    except UndefinedMetricError as error:
        raise UndefinedMetricError(f"On the {s}-shell, {error} Try a larger s.") from None


def _picked_strata(Y: Tensor, picked: Tensor | Sequence[int]) -> Tensor:
    numbers = strata(Y)
    return numbers[torch.as_tensor(picked, device=numbers.device)] if len(picked) else numbers[:0]


def _pair(Y_true: Tensor, Y_pred: Tensor) -> tuple[Tensor, Tensor]:
    Y_true, Y_pred = as_outcomes(Y_true, "Y_true"), as_outcomes(Y_pred, "Y_pred")
    if Y_true.shape != Y_pred.shape:
        raise ValueError(
            f"Expected Y_pred to have the shape of Y_true, {tuple(Y_true.shape)}, "
            f"got {tuple(Y_pred.shape)}."
        )
    return Y_true.detach().double(), Y_pred.detach().double()
