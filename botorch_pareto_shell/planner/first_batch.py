"""Rows to measure when there is no criterion to choose them."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..acquisition.terms import Terms
from ..evidence import Evidence
from ..features.pool import CandidatePool
from ..features.promise import favoured, merits_of
from ..support.rows import blocks
from ..tables.goals import Goal

_MOST_LEVELS = 200
# A row may cost this many times the median. No level is worth covering at any price.
_DEAREST = 1.3


def at_random(
    pool: CandidatePool, evidence: Evidence, n: int, seed: int, terms: Terms | None = None
) -> Tensor:
    """The first ``n`` free rows that can be paid for, in a random order that the seed fixes."""
    # A stream of its own: rows that the caller drew with the same seed must not bias it.
    # Sorted keys keep their order when repeats are appended to the table, unlike a shuffle.
    order = np.random.default_rng([seed, 1]).random(len(pool)).argsort()
    shuffled = torch.as_tensor(order, device=evidence.free.device)
    rows = shuffled[evidence.free[shuffled]]
    return rows[:n] if terms is None else terms.afforded(rows, n)


def spread_out(
    pool: CandidatePool,
    evidence: Evidence,
    n: int,
    seed: int,
    terms: Terms | None = None,
    goal: Goal | None = None,
) -> Tensor:
    """Cover each factor's levels as evenly as can be, and the rest of the table by distance.

    Among the rows whose levels are the least used, each is drawn in proportion to its squared
    distance from those taken, as k-means++ does. That does not run to the table's outliers, as the
    farthest rows would. Groups are one more factor, and with costs the cheaper rows are drawn.
    A pool's trends narrow the rows to those that promise most for the goal.
    """
    merits = merits_of(pool, goal) if goal else None
    X, free, factors = pool.rows, evidence.free.numpy(force=True).copy(), _factors(pool)
    factors += [] if evidence.groups is None else [pd.factorize(evidence.groups.cpu().numpy())[0]]
    nearest = evidence.X.new_full((len(X),), torch.inf)
    new = torch.cat([evidence.X, evidence.X_pending])
    prices = np.ones(1) if terms is None else terms.prices.numpy(force=True)
    picks: list[int] = []
    taken = [row for row in torch.cat([evidence.rows, evidence.pending_rows]).tolist() if row >= 0]
    size = max(256, 2**20 // X.shape[-1])
    for spent in range(evidence.n_spent, evidence.n_spent + n):
        among = free
        if terms is not None:
            if not (among := free & terms.affordable(picks).numpy(force=True)).any():
                break
            among &= prices <= _DEAREST * np.median(prices[among])
        for block, near in zip(blocks(X, size), nearest.split(size), strict=True):
            for rows in new.split(16) if len(new) else ():
                near.clamp_(max=torch.cdist(block, rows).amin(-1).square())
        used = np.zeros(len(X))
        for levels in factors:
            counts = np.bincount(levels[taken + picks], minlength=levels.max() + 1)
            used += (counts * len(counts))[levels]  # A level's count, over its even share.
        rng = np.random.default_rng([seed, 2, spent])
        among = among if merits is None else favoured(merits, among, spent, rng)
        least_used = among & (used == used[among].min())
        weights = (nearest.nan_to_num(posinf=1.0) + 1e-12).numpy(force=True) * least_used / prices
        picks.append(int(rng.choice(len(X), p=weights / weights.sum())))
        free[picks[-1]], new = False, X[picks[-1:]]
    return torch.tensor(picks, dtype=torch.long, device=X.device)


def _factors(pool: CandidatePool) -> list[np.ndarray]:
    """Each row's level, for each feature that is a factor.

    That is text that repeats, or a number that was set to a few values about equally often.
    """
    factors = []
    numbers = {block.name for block in pool.layout if block.kind == "number"}
    for name in pool.features:
        cells = pd.factorize(pool.table[name], use_na_sentinel=False)[0]
        if cells.max() >= min(_MOST_LEVELS, len(cells) / 2):
            continue
        # Levels are told apart by their features, so that a stray spelling is none.
        own = [i for b in pool.layout if b.name == str(name) for i in range(b.start, b.stop)]
        features = pool.take(np.unique(cells, return_index=True)[1])[:, own].numpy(force=True)
        levels = np.unique(features, axis=0, return_inverse=True)[1].ravel()[cells]
        counts = np.bincount(levels)
        if str(name) not in numbers or 4 * counts.min() >= counts.mean():
            factors.append(levels)
    return factors
