"""Replicates as one candidate, and how sure its true values are."""

from collections.abc import Callable
from dataclasses import replace

import torch
from botorch.models import ModelListGP
from torch import Tensor

from ..evidence import Evidence
from ..pareto import is_non_dominated
from ..posterior.exact_gp import ExactPosterior
from ..tables.goals import Goal
from ..tables.replicates import settled

#: ``fit_gp`` with the pool's layout and the seed filled in.
FitGP = Callable[..., ModelListGP]

# Beside a candidate's own replicates, the stated or the pooled noise counts as so many more.
_PRIOR_REPLICATES = 6
_DRAWS, _FEWEST_DRAWS = 1000, 50
#: A table that is only being summed up gets a GP of at most so many candidates.
MOST_SMOOTHED = 2000


def with_bounds_settled(evidence: Evidence) -> Evidence:
    """The evidence with each bound ``settled`` by the exact replicates of its candidate."""
    if evidence.censored is None:
        return evidence
    parts = (x.numpy(force=True) for x in (evidence.Y, evidence.censored, evidence.candidates))
    Y, sides = map(evidence.Y.new_tensor, settled(*parts))
    return replace(evidence, Y=Y, censored=sides if sides.any() else None)


def merged(evidence: Evidence, goal: Goal) -> Evidence:
    """One line for each candidate, with the mean of its values and the variance of that mean.

    The noise of a value is its own ``Yvar``, or else the goal's, or else that of all replicates,
    or else the mean of those stated. A mean that a bound remains part of is censored too.
    """
    evidence = with_bounds_settled(evidence)
    at, Y = evidence.candidates, evidence.Y
    n_candidates = len(at.unique())
    if n_candidates == len(Y) and evidence.Yvar is None and not goal.noise:
        return evidence

    def total(values: Tensor) -> Tensor:
        return Y.new_zeros(n_candidates, Y.shape[-1]).index_add(0, at, values.to(Y).nan_to_num())

    counts, order = total(~Y.isnan()), torch.arange(len(at), device=at.device)
    # Taken from the least value, so that the mean of equal values is that value exactly.
    least = total(Y).scatter_reduce(
        0, at[:, None].expand_as(Y), Y.nan_to_num(torch.inf), "amin", include_self=False
    )
    mean = least + total(Y - least[at]) / counts
    sides = total(torch.zeros_like(Y) if evidence.censored is None else evidence.censored).sign()
    squares, degrees = total((Y - mean[at]).square()) * (sides == 0), (counts - 1).relu()
    degrees = degrees * (sides == 0)
    pooled = squares.sum(0) / degrees.sum(0)
    stated = torch.full_like(Y, torch.nan) if evidence.Yvar is None else evidence.Yvar
    declared = Y.new_tensor([goal.noise.get(name, torch.nan) for name in goal.outcomes]).square()
    for usual in (declared, pooled.where(pooled > 0, torch.nan), stated.nanmean(0)):
        stated = stated.where(~stated.isnan(), usual)
    prior = total(stated.where(~Y.isnan(), 0.0)) / counts
    Yvar = (_PRIOR_REPLICATES * prior + squares) / (_PRIOR_REPLICATES + degrees) / counts
    Yvar[:, stated.isnan().all(0) | evidence.is_known] = torch.nan
    first = order.new_zeros(n_candidates).scatter_reduce(0, at, order, "amin", include_self=False)
    return replace(
        evidence[first],
        Y=mean,
        Yvar=None if Yvar.isnan().all() else Yvar,
        censored=sides if sides.any() else None,
    )


def found_chances(candidates: Evidence, goal: Goal, fit: FitGP, seed: int) -> Tensor:
    """The chance that each candidate's true values are on the front of them all, or are a hit.

    A mean ``y`` is the true value plus noise of variance ``V``. Under a GP that gives the means
    the covariance ``K``, the true values are ``N(y - V K^-1 (y - prior mean), V - V K^-1 V)``.
    """
    X, Y, Yvar = candidates.X, candidates.Y, candidates.Yvar
    if Yvar is None or not (Yvar > 0).any():
        return goal.found(Y).to(Y)
    S = max(_FEWEST_DRAWS, min(_DRAWS, _DRAWS * MOST_SMOOTHED // len(Y)))
    draws, generator = Y.repeat(S, 1, 1), torch.Generator(Y.device).manual_seed(seed)
    for i in (Yvar > 0).any(0).nonzero()[:, 0].tolist():
        at = ~Y[:, i].isnan()
        y, V = Y[at, i], Yvar[at, i]
        normals = torch.randn(S, len(y), generator=generator, dtype=y.dtype, device=y.device)
        if len(y.unique()) < goal.min_observations or len(y) > MOST_SMOOTHED:
            draws[:, at, i] = y + normals * V.sqrt()
            continue
        gp = ExactPosterior(fit(X[at], y[:, None], V[:, None]).models[0])
        precision, alpha = (part[0] for part in gp.precision())
        weights = V / gp.scale[0]
        variances, directions = torch.linalg.eigh(V.diag() - weights.outer(weights) * precision)
        errors = (normals * variances.relu().sqrt()) @ directions.T * (V > 0)
        draws[:, at, i] = y - weights * alpha + errors
    if (written := candidates.written) is not None:
        # However its neighbours lie, a censored value stays beyond its bound.
        draws = draws.where((written == Y) | ((draws - written) * (Y - written) > 0), Y)
    for i, ends in goal.output_ranges.items():
        draws[..., i].clamp_(*ends)
    feasible = goal.feasible(draws)
    if not goal.seeks_hits:
        values = goal.objective(draws).masked_fill(~feasible[..., None], -torch.finfo(Y.dtype).max)
        feasible &= is_non_dominated(values)
    return feasible.to(Y).mean(0)
