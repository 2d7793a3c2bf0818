"""Rows to measure when there is no criterion to choose them."""

import numpy as np
import torch
from torch import Tensor

from .evidence import Evidence
from .features.pool import CandidatePool
from .support.rows import blocks


def at_random(pool: CandidatePool, evidence: Evidence, n: int, seed: int) -> Tensor:
    """The first ``n`` free rows, in a random order that the seed fixes."""
    # A stream of its own: rows that the caller drew with the same seed must not bias it.
    # Sorted keys keep their order when repeats are appended to the table, unlike a shuffle.
    order = np.random.default_rng([seed, 1]).random(len(pool)).argsort()
    shuffled = torch.as_tensor(order, device=evidence.free.device)
    return shuffled[evidence.free[shuffled]][:n]


def spread_out(pool: CandidatePool, evidence: Evidence, n: int, seed: int) -> Tensor:
    """Draw each row in proportion to its squared distance from those taken, as k-means++ does.

    That covers the table without running to its outliers, as the farthest rows would.
    """
    X, free = pool.rows, evidence.free.clone()
    nearest = evidence.X.new_full((len(X),), torch.inf)
    new, picks = torch.cat([evidence.X, evidence.X_pending]), []
    size = max(256, 2**20 // X.shape[-1])
    for spent in range(evidence.n_spent, evidence.n_spent + n):
        for block, near in zip(blocks(X, size), nearest.split(size), strict=True):
            for rows in new.split(16) if len(new) else ():
                near.clamp_(max=torch.cdist(block, rows).amin(-1).square())
        weights = ((nearest.nan_to_num(posinf=1.0) + 1e-12) * free).numpy(force=True)
        rng = np.random.default_rng([seed, 2, spent])
        picks.append(int(rng.choice(len(X), p=weights / weights.sum())))
        free[picks[-1]], new = False, X[picks[-1:]]
    return torch.tensor(picks, device=X.device)
