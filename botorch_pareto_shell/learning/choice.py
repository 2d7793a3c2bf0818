"""Which of the open rows a batch is chosen among, and which rows are worth measuring again."""

import torch
from torch import Tensor

from ..evidence import Evidence
from ..features.pool import CandidatePool
from ..support.top_k import top_k
from ..tables.goals import Goal

# From step to step, the least chance of success that a row needs is spread evenly between these
# shares of the best chance.
_BOLDEST, _SAFEST = 0.5, 0.9
_GOLDEN = (5**0.5 - 1) / 2


def within_limits(known: Tensor, goal: Goal) -> Tensor:
    """Which of ``N x m`` rows break no limit with a value that is known."""
    within = torch.ones(len(known), dtype=torch.bool, device=known.device)
    for i, (low, high) in goal.constraints.items():
        within &= ~((known[:, i] < low) | (known[:, i] > high))
    return within


def new_recipes(pool: CandidatePool, evidence: Evidence, goal: Goal) -> Tensor:
    """The first, or the cheapest, free row of each recipe that has not been tried.

    Where rows of a recipe differ in a known objective, it is the best of them that counts, even if
    a worse one has been tried.
    """
    recipe, everyone = pool.recipe, torch.arange(len(pool), device=evidence.free.device)
    if recipe.equal(everyone):
        return evidence.free
    failed = everyone[:0] if evidence.failed_rows is None else evidence.failed_rows
    tried = torch.cat([evidence.rows, evidence.pending_rows, failed])
    tried, free = tried[tried >= 0], evidence.free
    if evidence.known is not None and (given := evidence.is_known[: len(goal.objectives)]).any():
        values = goal.objective(evidence.known)[:, given].nan_to_num(-torch.inf)
        rivals = torch.cat([everyone[free], tried])
        at = recipe[rivals, None].expand(-1, values.shape[1])
        best = values.scatter_reduce(0, at, values[rivals], "amax", include_self=False)
        free = free & (values == best[recipe]).any(1)
        recipe = torch.cat([recipe[:, None], values], 1).unique(dim=0, return_inverse=True)[1]
    rows = everyone[free & ~torch.isin(recipe, recipe[tried])]
    turn = everyone if evidence.costs is None else evidence.costs.argsort(stable=True).argsort()
    first = torch.full_like(everyone, len(pool)).scatter_reduce(0, recipe[rows], turn[rows], "amin")
    return first[recipe] == turn


def caution(evidence: Evidence) -> float:
    """The share of the best chance of success that a row needs at this step.

    The likelier a row is to succeed, the more steps it takes part in. Unlike a factor on the
    criterion, that serves any criterion, and keeps doomed rows from being rivals for the front.
    """
    runs = len(evidence.X) + (0 if evidence.X_failed is None else len(evidence.X_failed))
    return _BOLDEST + (_SAFEST - _BOLDEST) * (runs * _GOLDEN % 1)


def likely(free: Tensor, chances: Tensor, least: float, n: int) -> Tensor:
    """The free rows with at least this chance, or the ``n`` likeliest if those are fewer."""
    own = chances[free]
    return free & (chances >= min(least, float(own[top_k(own, n)[-1]])))


def doubtful(
    candidates: Evidence, chances: Tensor, found: Tensor, counts: Tensor, k: int
) -> Tensor:
    """The positions of up to ``k`` measured rows whose verdict a repeat is likeliest to change.

    ``chances`` are those of being on the front or a hit, ``found`` is what the means say, and
    ``counts`` are the replicates. Where nothing is in doubt yet, the found rows come first.
    """
    wrong = torch.where(found, 1 - chances, chances)
    worth = (wrong * (1 - wrong / 2) + 1e-3 * (found + 1e-3)) / counts
    rows = candidates.rows
    allowed = (rows >= 0) & ~torch.isin(rows, candidates.pending_rows)
    return rows[allowed][top_k(worth[allowed], k)]
