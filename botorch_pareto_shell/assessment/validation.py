"""How well the model predicts measurements that it was fitted without."""

from copy import copy
from dataclasses import replace
from math import isnan, nan, sqrt
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import scipy
import torch
from torch import Tensor

from ..evidence import Evidence
from ..metrics import UndefinedMetricError, mnde
from ..planner import Planner, Prediction
from ..tables.goals import in_shell

_FOLDS = 5
#: Fewer held-out values than this cannot tell a model with skill from one without.
MIN_ROWS_FOR_SKILL = 15
# The check for skill takes at most this many rows, and is repeated when they have grown so much.
_SKILL_ROWS, _SKILL_GROWTH = 300, 1.5
# More rows seldom undo a clear skill, so with that in every outcome they have to grow more.
_CLEAR_GROWTH = 4
# The true shell holds the rows that surprise the model, and is harder to predict than the measured
# one. The ends of its interval are multiplied by these factors, and then moved out by the slack.
_SHELL_WIDENING, SHELL_SLACK = (0.9, 1.6), 0.14
# An outcome has skill if it beats the mean by so many standard errors.
_SKILLED = 0.5
#: And clearly so by this many, which noise hardly ever reaches.
CLEAR_SKILL = 1.5
# A handful of hits among the labels is as little to go by as a handful of rows.
FEWEST_UNUSUAL = 5


class Estimate(NamedTuple):
    """A value and a 90% interval. NaN where it is undefined."""

    value: float = nan
    low: float = nan
    high: float = nan


class Assessment(NamedTuple):
    """How well a model predicts measurements that it was fitted without."""

    held_out: Prediction  # each n x m, for evidence.Y
    global_error: Estimate
    shell_error: Estimate
    skill: dict[Any, bool | None]  # for each outcome; None with too few rows to tell
    coverage: float  # the share of the values that lie in their 90% interval


def assess(planner: Planner, evidence: Evidence, shell: int = 3) -> Assessment | None:
    """Cross-validate the planner's model. The shell is that of the measured rows.

    The interval of the shell error is widened to hold the error on the whole table's shell too.
    Here and below, ``Planner.outliers`` are left out. Known outcomes have no verdict on skill.
    """
    if planner.fit(evidence) is None:
        return None
    goal, evidence = planner.goal, planner.trusted(evidence)
    prediction = _held_out_once(planner, evidence)
    Y = _as_scored(evidence, prediction.median)
    true, predicted = goal.compared(Y), goal.compared(prediction.median)
    known = ~(true + predicted).isnan().any(-1)
    near = known & in_shell(goal.strata(Y), shell)
    exact = ~(Y + prediction.low).isnan() & ~evidence.is_known & ~_is_censored(evidence)
    inside = ((prediction.low <= Y) & (prediction.high >= Y))[exact]
    margins = _margins(goal.outcomes, evidence, prediction.median)
    return Assessment(
        prediction,
        _bootstrapped_error(true[known], predicted[known]),
        _for_the_true_shell(_bootstrapped_error(true[near], predicted[near])),
        {name: None if isnan(margin) else margin > _SKILLED for name, margin in margins.items()},
        float(inside.double().mean()) if goal.quantities else nan,
    )


class Check(NamedTuple):
    """Some of the measurements, as predicted without them."""

    evidence: Evidence
    prediction: Prediction
    #: By how many standard errors each outcome's predictions beat its mean. NaN if too few tell.
    margins: dict[Any, float]


def checked(planner: Planner, evidence: Evidence) -> Check | None:
    """The check for skill, or None with too few rows for one."""
    if len(evidence.Y) < MIN_ROWS_FOR_SKILL:
        return None
    evidence = planner.trusted(in_order(evidence))
    evidence = evidence[~evidence.Y[:, ~evidence.is_known].isnan().all(1)]
    order = np.random.default_rng(planner.seed).permutation(len(evidence.Y))
    evidence = evidence[np.sort(order[:_SKILL_ROWS])]
    prediction = _held_out_once(planner, evidence)
    return Check(evidence, prediction, _margins(planner.goal.outcomes, evidence, prediction.median))


_warned: WeakKeyDictionary[Planner, tuple[int, float, list[Any]]] = WeakKeyDictionary()


def unskilled(planner: Planner, evidence: Evidence) -> list[Any]:
    """The outcomes that the model predicts no better than their mean, on held-out rows.

    This takes several fits, so a planner keeps its answer until the rows have grown by half, or
    fourfold if the skill was clear.
    """
    n = len(evidence.Y)
    if n < MIN_ROWS_FOR_SKILL:
        return []
    last, growth, names = _warned.get(planner, (0, 0.0, []))
    if not last <= n < growth * last and (check := checked(planner, evidence)):
        names = [name for name, margin in check.margins.items() if margin <= _SKILLED]
        is_clear = all(check.margins[name] > CLEAR_SKILL for name in planner.goal.measured)
        _warned[planner] = (n, _CLEAR_GROWTH if is_clear else _SKILL_GROWTH, names)
    return names


_last: WeakKeyDictionary[Planner, tuple[Evidence, Prediction]] = WeakKeyDictionary()


def _held_out_once(planner: Planner, evidence: Evidence) -> Prediction:
    """``held_out``, whose fits the warning, the outlook and the assessment of one state share."""
    if planner not in _last or not evidence.measures_as(_last[planner][0]):
        _last[planner] = (evidence, held_out(planner, evidence))
    return Prediction(*(part.clone() for part in _last[planner][1]))


def held_out(planner: Planner, evidence: Evidence) -> Prediction:
    """Each measurement as predicted by a model that was fitted without its fold."""
    # A copy, so that the planner keeps the fit that it will need for the next suggestion.
    planner, parts = copy(planner), evidence.Y.new_empty(3, *evidence.Y.shape)
    for fold in folds(evidence.X):
        known = evidence.Y[fold].where(evidence.is_known, torch.nan)
        prediction = planner.predict(evidence[~fold], evidence.X[fold], known)
        parts[:, fold] = torch.stack(prediction).to(parts)
    return Prediction(*parts)


def folds(X: Tensor) -> list[Tensor]:
    """Masks that split ``n x d`` points for cross-validation. Repeats of one stay together."""
    points = X.unique(dim=0, return_inverse=True)[1]
    order = torch.randperm(int(points.max()) + 1, generator=torch.Generator().manual_seed(0))
    fold = order.to(points.device)[points] % _FOLDS
    return [fold == k for k in fold.unique()]


def in_order(evidence: Evidence) -> Evidence:
    """The evidence in the table's order, whatever that of measuring. The same object if it is."""
    keys = [*evidence.Y.T.numpy(force=True), evidence.rows.numpy(force=True)]
    order, waiting = np.lexsort(keys), evidence.pending_rows.argsort(stable=True)
    if (np.diff(order) > 0).all() and (waiting.diff() > 0).all():
        return evidence
    X, rows = evidence.X_pending[waiting], evidence.pending_rows[waiting]
    return replace(evidence[order], X_pending=X, pending_rows=rows)


def _is_censored(evidence: Evidence) -> Tensor:
    sides = torch.zeros_like(evidence.Y) if evidence.censored is None else evidence.censored
    return sides.abs() > 0


def _as_scored(evidence: Evidence, predicted: Tensor) -> Tensor:
    """The values, with the prediction in place of a bound that it is rightly beyond."""
    if evidence.censored is None:
        return evidence.Y
    return predicted.where((predicted - evidence.Y) * evidence.censored > 0, evidence.Y)


def _margins(outcomes: list[Any], evidence: Evidence, predicted: Tensor) -> dict[Any, float]:
    Y = evidence.Y.masked_fill(evidence.is_known, nan)
    columns = zip(outcomes, Y.T.numpy(force=True), predicted.T.numpy(force=True), strict=True)
    return {name: _margin(y, guess) for name, y, guess in columns}


def _margin(y: np.ndarray, guess: np.ndarray) -> float:
    """By how many standard errors the squared error is below the mean's.

    Values are compared as ranks, so that one outlier of a skewed outcome does not decide.
    """
    known = ~np.isnan(y + guess)
    y, guess = y[known], guess[known]
    if len(y) < MIN_ROWS_FOR_SKILL:
        return nan
    if len(y) - np.unique(y, return_counts=True)[1].max() < FEWEST_UNUSUAL:
        return nan
    ranks, guessed = as_ranks(y, guess)
    gain = (ranks - ranks.mean()) ** 2 - (ranks - guessed) ** 2
    return float(gain.mean() / max(gain.std(ddof=1) / sqrt(len(y)), 1e-9))


def as_ranks(y: np.ndarray, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranks of values, and those that their predictions would have among them."""
    ranks, order = scipy.stats.rankdata(y), y.argsort()
    return ranks, np.interp(guess, y[order], ranks[order])


def error_or_nan(true: Tensor, predicted: Tensor) -> float:
    """MNDE, or NaN if it is undefined or a prediction is missing."""
    try:
        return nan if predicted.isnan().any() else mnde(true, predicted)
    except UndefinedMetricError:
        return nan


def _bootstrapped_error(true: Tensor, predicted: Tensor) -> Estimate:
    """MNDE, and its spread when the rows are drawn again with replacement."""
    n = len(true)
    if np.isnan(value := error_or_nan(true, predicted)):
        return Estimate()
    draws = np.random.default_rng(0).integers(n, size=(200, n))
    errors = [error_or_nan(true[rows], predicted[rows]) for rows in draws]
    low, high = np.nanquantile([value, *errors], [0.05, 0.95]).tolist()
    return Estimate(value, min(low, value), max(high, value))


def _for_the_true_shell(error: Estimate) -> Estimate:
    low, high = np.multiply(error[1:], _SHELL_WIDENING)
    return Estimate(error.value, float((low - SHELL_SLACK).clip(0)), float(high + SHELL_SLACK))
