"""Whether to trust the model, and when to stop: all from the measured rows alone."""

from copy import copy
from dataclasses import replace
from math import nan, sqrt
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor

from .acquisition.frontier.pareto_optimal import feasible_objectives, on_front
from .acquisition.frontier.shortlist import Shortlister
from .evidence import Evidence
from .learning.replicates import merged
from .metrics import UndefinedMetricError, mnde
from .objectives import constraint_functions
from .pareto import pareto_front
from .planner import Planner, Prediction
from .posterior.draws import PoolDraws
from .tables.goals import in_shell

_FOLDS = 5
#: Fewer held-out values than this cannot tell a model with skill from one without.
MIN_ROWS_FOR_SKILL = 15
# The check for skill takes at most this many rows, and is repeated when they have grown so much.
_SKILL_ROWS, _SKILL_GROWTH = 300, 1.5
# Hidden front rows are counted among this many candidates, of which the first are drawn jointly.
_CONTENDERS, _ANCHORS, _DRAWS = 20_000, 1000, 100
# In replays the true front is larger than the model draws it, and the true shell is harder to
# predict than the measured one. The ends of the two intervals are multiplied by these factors.
_HIDDEN_WIDENING, _SHELL_WIDENING = (0.8, 2.3), (0.9, 1.6)
# A value is common if so many of an outcome's measurements, and this share of them, have it.
_FEWEST_TIES, _TIED_SHARE = 3, 0.1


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

    Here and below, ``Planner.outliers`` are left out. Known outcomes have no verdict on skill.
    """
    if planner.fit(evidence) is None:
        return None
    goal, evidence = planner.goal, _trusted(planner, evidence)
    prediction = held_out(planner, evidence)
    Y = _as_scored(evidence, prediction.median)
    true, predicted = goal.compared(Y), goal.compared(prediction.median)
    known = ~(true + predicted).isnan().any(-1)
    near = known & in_shell(goal.strata(Y), shell)
    exact = ~(Y + prediction.low).isnan() & ~evidence.is_known & ~_is_censored(evidence)
    inside = ((prediction.low <= Y) & (prediction.high >= Y))[exact]
    return Assessment(
        prediction,
        _bootstrapped_error(true[known], predicted[known]),
        _bootstrapped_error(true[near], predicted[near], _SHELL_WIDENING),
        _skill(goal.outcomes, evidence, prediction.median),
        float(inside.double().mean()) if goal.quantities else nan,
    )


_checked: WeakKeyDictionary[Planner, tuple[int, list[Any]]] = WeakKeyDictionary()


def unskilled(planner: Planner, evidence: Evidence) -> list[Any]:
    """The outcomes that the model predicts no better than their mean, on held-out rows.

    This takes several fits, so a planner keeps its answer until the rows have grown by half.
    """
    n = len(evidence.Y)
    if n < MIN_ROWS_FOR_SKILL:
        return []
    last, names = _checked.get(planner, (0, []))
    if not last <= n < _SKILL_GROWTH * last:
        some = np.sort(np.random.default_rng(planner.seed).permutation(n)[:_SKILL_ROWS])
        evidence = _trusted(planner, evidence)[some]
        skill = _skill(planner.goal.outcomes, evidence, held_out(planner, evidence).median)
        names = [name for name, skilled in skill.items() if skilled is False]
        _checked[planner] = (n, names)
    return names


@torch.no_grad()
def hidden_front(planner: Planner, evidence: Evidence) -> Estimate:
    """How many of the free, pending and partly measured rows are on the front of the whole table.

    Their measurements are drawn from the model, some failing if runs have failed, and the front is
    counted in each draw. It is NaN while the outcomes have hardly varied.
    """
    goal, pool = planner.goal, planner.pool
    if goal.seeks_hits:
        raise ValueError("A search for hits has no front: sum the rows' p_hit instead.")
    unmeasured = evidence.free.clone()
    begun, candidates = torch.cat([evidence.pending_rows, evidence.rows]), merged(evidence, goal)
    unmeasured[begun[begun >= 0]] = True
    unmeasured[candidates.rows[candidates.complete & (candidates.rows >= 0)]] = False
    unmeasured &= pool.usable
    if not unmeasured.any():
        return Estimate(0.0, 0.0, 0.0)
    if (trusted := _trusted(planner, evidence)) is not evidence:
        planner = copy(planner)
    if (fit := planner.learn(trusted)) is None or fit.lessons.show_too_little:
        return Estimate()
    model, X, Y = fit.whole, fit.inputs(pool.rows, evidence.known), fit.baseline[1]
    Y = Y[goal.feasible(Y)]
    options = {"objective": goal.objective, "constraints": goal.constraints}
    rows = Shortlister(model, Y, X[:1], planner.seed, **options)(X, unmeasured, _CONTENDERS)[0]
    draws = PoolDraws(model, X[rows[:_ANCHORS]], _DRAWS, planner.seed, observation_noise=True)
    others = [draws.at(X[chunk], together=True) for chunk in rows.split(_ANCHORS)[1:]]
    samples = torch.cat([draws.values, *others], 1)
    constraints, measured = constraint_functions(goal.constraints), pareto_front(goal.objective(Y))
    if (chances := planner.success_probability(evidence, pool.take(rows))) is not None:
        luck = chances.new_tensor(np.random.default_rng(planner.seed).random(samples.shape[:2]))
        constraints.append(lambda _: luck - chances)

    def counted(outcomes: Tensor) -> list[float]:
        values = feasible_objectives(outcomes, goal.objective, constraints)
        counts = on_front(values, measured).sum(1).double()
        return counts.quantile(counts.new_tensor([0.5, 0.05, 0.95])).tolist()

    middle, low, high = counted(samples)
    seen = fit.lessons.candidates.Y.masked_fill(evidence.is_known, torch.nan)
    if not torch.equal(tied := _with_ties(samples, seen), samples):
        # A common value may be a ceiling or only the best so far, so the interval allows both.
        middle, *ends = counted(tied)
        low, high = min(low, ends[0]), max(high, ends[1])
    high = min(np.ceil(high * _HIDDEN_WIDENING[1]), int(unmeasured.sum()))
    return Estimate(middle, float(np.floor(low * _HIDDEN_WIDENING[0])), float(high))


def _with_ties(samples: Tensor, Y: Tensor) -> Tensor:
    """Move each draw whose nearest measurement is a common value onto that value.

    Continuous draws never tie, but grades and yields of 100% do, and equal rows share the front.
    """
    tied = samples.clone()
    for i, y in enumerate(Y.T):
        levels, counts = y[~y.isnan()].unique(return_counts=True)
        common = counts >= max(_FEWEST_TIES, _TIED_SHARE * int(counts.sum()))
        if common.any():
            nearest = torch.bucketize(samples[..., i].contiguous(), (levels[1:] + levels[:-1]) / 2)
            tied[..., i] = levels[nearest].where(common[nearest], samples[..., i])
    return tied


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


def _trusted(planner: Planner, evidence: Evidence) -> Evidence:
    """The evidence without its outliers, or the same object if it has none."""
    outliers = planner.outliers(evidence)
    return (
        replace(evidence, Y=evidence.Y.masked_fill(outliers, nan)) if outliers.any() else evidence
    )


def _is_censored(evidence: Evidence) -> Tensor:
    sides = torch.zeros_like(evidence.Y) if evidence.censored is None else evidence.censored
    return sides.abs() > 0


def _as_scored(evidence: Evidence, predicted: Tensor) -> Tensor:
    """The values, with the prediction in place of a bound that it is rightly beyond."""
    if evidence.censored is None:
        return evidence.Y
    return predicted.where((predicted - evidence.Y) * evidence.censored > 0, evidence.Y)


def _skill(outcomes: list[Any], evidence: Evidence, predicted: Tensor) -> dict[Any, bool | None]:
    Y = evidence.Y.masked_fill(evidence.is_known, nan)
    columns = zip(outcomes, Y.T.numpy(force=True), predicted.T.numpy(force=True), strict=True)
    return {name: _beats_the_mean(y, guess) for name, y, guess in columns}


def _beats_the_mean(y: np.ndarray, guess: np.ndarray) -> bool | None:
    """Whether the squared error is below the mean's, by more than half its standard error.

    Values are compared as ranks, so that one outlier of a skewed outcome does not decide.
    """
    known = ~np.isnan(y + guess)
    y, guess = y[known], guess[known]
    # A handful of hits among the labels is as little to go by as a handful of rows.
    if len(y) < MIN_ROWS_FOR_SKILL or len(y) - np.unique(y, return_counts=True)[1].max() < 5:
        return None
    ranks, order = rankdata(y), y.argsort()
    gain = (ranks - ranks.mean()) ** 2 - (ranks - np.interp(guess, y[order], ranks[order])) ** 2
    return bool(gain.mean() > 0.5 * gain.std(ddof=1) / sqrt(len(y)))


def error_or_nan(true: Tensor, predicted: Tensor) -> float:
    """MNDE, or NaN if it is undefined or a prediction is missing."""
    try:
        return nan if predicted.isnan().any() else mnde(true, predicted)
    except UndefinedMetricError:
        return nan


def _bootstrapped_error(
    true: Tensor, predicted: Tensor, widening: tuple[float, float] = (1, 1)
) -> Estimate:
    """MNDE, and its spread when the rows are drawn again with replacement."""
    n = len(true)
    if np.isnan(value := error_or_nan(true, predicted)):
        return Estimate()
    draws = np.random.default_rng(0).integers(n, size=(200, n))
    errors = [error_or_nan(true[rows], predicted[rows]) for rows in draws]
    low, high = np.nanquantile([value, *errors], [0.05, 0.95]).tolist()
    return Estimate(value, min(low, value) * widening[0], max(high, value) * widening[1])
