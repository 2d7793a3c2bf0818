"""How much each of the user's columns matters to each outcome.

The measure is the total effect ``E[(f(x) - f(x'))^2] / 2`` on the model's predictions, where ``x``
is a row of the pool and ``x'`` is that row with one cell taken from another. It counts all that a
column does, alone and with others.

A model of few rows gives some effect to every column. So each effect is weighed by the chance that
it is real, judged by how well measurements are predicted, when held out, with and without it.
"""

from collections.abc import Sequence
from copy import copy
from math import ceil

import numpy as np
import pandas as pd
from scipy.special import expit

from ..evidence import Evidence
from ..features.trends import InformedPool
from ..planner import Planner
from .swaps import Columns, Swaps

# The pairs of rows for an effect. Of many groups, the leading ones get more than the rest.
_FEWEST_PAIRS, _MOST_PAIRS, _LEADING = 8, 2048, 24
_FOLDS, _MOST_HELD_OUT, _DONORS = 5, 200, 12
# The odds that an effect is real, before any measurement. With side data they are even.
_PRIOR_ODDS = 1 / 10
# Values are cut off this share of their range beyond the second most extreme measurements.
_MARGIN = 0.5
# Logarithms are taken of positive values whose mean is this many times their median.
_LONG_TAIL = 2


def importance(planner: Planner, evidence: Evidence) -> pd.DataFrame:
    """A line for each feature column and a column for each outcome, of shares that sum to 1.

    Interactions count for every column that takes part. Columns that follow from one another,
    such as a name and its SMILES string, divide one share. In a search by labels it is the chance
    of a hit that is explained. An outcome that is known for every row, or has had only one value,
    is left out. The model is fitted up to five more times, to hold measurements out.

    Raises:
        ValueError: If there is no model yet, or no outcome has varied.
    """
    return shares_of(Swaps(planner, evidence))


def shares_of(swaps: Swaps) -> pd.DataFrame:
    """``importance``, for a model that is at hand."""
    families, features = swaps.families, swaps.pool.features
    totals = np.ones((1, len(swaps.outputs)))
    if len(families) > 1:
        totals = total_effects(swaps, families)
        leading = _leading(totals)
        log_odds = np.zeros_like(totals)
        log_odds[leading] = _log_odds(swaps, [families[i] for i in leading])
        prior = 0.0 if isinstance(swaps.pool, InformedPool) else np.log(_PRIOR_ODDS)
        totals *= expit(prior + log_odds.clip(-30))  # Never all 0.
    shares = np.empty((len(features), len(swaps.outputs)))
    related = [column for family in families if len(family) > 1 for column in family]
    alone = np.ones_like(shares)
    if related:
        alone[related] = total_effects(swaps, [[column] for column in related])
    for family, total in zip(families, totals, strict=True):
        shares[family] = total * _normalised(alone[family])
    index = pd.Index(features, name="feature", tupleize_cols=False)
    return pd.DataFrame(_normalised(shares), index, pd.Index(swaps.outcomes, tupleize_cols=False))


def total_effects(swaps: Swaps, groups: Sequence[Columns]) -> np.ndarray:
    """``g x m`` total effects, by Jansen's estimator, before they are weighed."""
    pairs = int(np.clip(swaps.affordable // len(groups), _FEWEST_PAIRS, _MOST_PAIRS))
    rows = np.resize(swaps.sample, pairs)
    donors = swaps.random().permutation(np.resize(swaps.sample[::-1], pairs))
    Y = _tamed(swaps, swaps.predict(rows, donors, [[], *groups]))
    totals = np.square(Y[1:] - Y[0]).mean(1) / 2
    if pairs < _MOST_PAIRS and len(leading := _leading(totals)) < len(groups):
        totals[leading] = total_effects(swaps, [groups[i] for i in leading])
    return totals


def _leading(totals: np.ndarray) -> np.ndarray:
    """The groups with the largest share of any outcome."""
    return np.argsort(-_normalised(totals).max(1), kind="stable")[:_LEADING]


def _log_odds(swaps: Swaps, groups: Sequence[Columns]) -> np.ndarray:
    """``g x m``: how much likelier held-out measurements are with each group than without.

    Without it means averaged over its cells in other measured rows. With normal errors of unknown
    size, the log of the likelihood ratio is ``n / 2 log(error without / error with)``.
    """
    seen, evidence, random = swaps.lessons.candidates, swaps.evidence, swaps.random()
    listed = (seen.rows >= 0).numpy(force=True)
    rows, Y = seen.rows.numpy(force=True)[listed], seen.Y.numpy(force=True)[listed]
    Y, tried = _tamed(swaps, Y[:, swaps.outputs]), evidence.rows.numpy(force=True)
    odds = np.zeros((len(groups), len(swaps.outputs)))
    if not len(rows):
        return odds
    errors, spreads = [], []
    held_out = random.permutation(np.argsort(rows))[:_MOST_HELD_OUT]
    size = ceil(len(rows) / _FOLDS)
    for fold in (held_out[start : start + size] for start in range(0, len(held_out), size)):
        blind = copy(swaps)
        blind.planner, blind.evidence = copy(swaps.planner), evidence[~np.isin(tried, rows[fold])]
        donors = random.choice(np.sort(rows), len(fold) * _DONORS)
        predicted = _tamed(swaps, blind.predict(rows[fold].repeat(_DONORS), donors, [[], *groups]))
        predicted = predicted.reshape(1 + len(groups), len(fold), _DONORS, -1).swapaxes(0, 1)
        errors.append(Y[fold, None] - predicted.mean(2))
        spreads.append(predicted.var(2, ddof=1) / _DONORS)  # what so few donors add to an error
    error, spread = np.concatenate(errors), np.concatenate(spreads)
    for i in range(len(swaps.outputs)):
        has = ~np.isnan(error[:, 0, i])
        if has.sum() > 2:
            squares = (error[has, :, i].var(0) - spread[has, :, i].mean(0)).clip(1e-12)
            odds[:, i] = has.sum() / 2 * np.log(squares[1:] / squares[0])
    return odds


def _tamed(swaps: Swaps, Y: np.ndarray) -> np.ndarray:
    """``... x m`` values on a scale that the measured ones span, with none far beyond them."""
    Y = Y.copy()
    for at, output in enumerate(swaps.outputs):
        y, seen = Y[..., at], np.sort(swaps.values[output])
        if seen[0] > 0 and seen[:-1].mean() > _LONG_TAIL * np.median(seen):
            y, seen = np.log(y.clip(seen[0] / 2)), np.log(seen)
        low, high = seen[[1, -2]] if seen[1] < seen[-2] else seen[[0, -1]]
        Y[..., at] = ((y - low) / (high - low)).clip(-_MARGIN, 1 + _MARGIN)
    return Y


def _normalised(values: np.ndarray) -> np.ndarray:
    """Each column as shares of its sum. They are equal if all values are 0."""
    values = np.where(values.sum(0) > 0, values, 1.0)
    return values / values.sum(0)
