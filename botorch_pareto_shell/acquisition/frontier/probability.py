"""Equations 11 and 13 for independent Gaussian outputs, in logarithms.

Everything is built from the survival table ``S[k, e, i]``: the probability that row ``i`` has
objective ``k`` above edge ``e``, with that objective's output within its bounds.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, reduce

import numpy as np
import torch
from botorch.utils.safe_math import log1mexp
from torch import Tensor
from torch.special import log_ndtr

from ...objectives import Axis
from ...posterior.marginals import Marginals
from ...posterior.normal import log_difference, normal_within
from .boxes import Staircase

# Stands in for an infinite z-score, whose gradient would be NaN.
_FAR = 1e100
# Below this a sum of products is near underflow, and is taken in logarithms.
_TINY = 1e-280
_SOBOL_POINTS = 4096
# The average over margins is the midpoint rule on these intervals, as shares of the widest.
_MARGIN_STEPS = (0.0, 1 / 128, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)


def z_scores(marginals: Marginals, output: int, values: Tensor, sign: int = 1) -> Tensor:
    """``sign * (value - mean) / std`` for ``E`` values of an output and each row (``E x N``)."""
    finite = values.isfinite()
    if not finite.any():
        return (values.sign() * sign * _FAR)[:, None].expand(-1, len(marginals))
    latent = values.where(finite, values[finite][0])
    if warp := marginals.warps[output]:
        latent = warp.to_latent(latent)
    z = (latent[:, None] - marginals.mean[output]).mul_(sign / marginals.std[output])
    if not finite.all():
        z[~finite] = (values[~finite].sign() * sign * _FAR)[:, None]
    return z


def between(
    marginals: Marginals, output: int, low: Tensor, high: Tensor, log: bool = True
) -> Tensor:
    """``P(low < output < high)`` for ``E`` intervals (``E x N``), precise in both tails."""
    depths = _inside(marginals, output, low, high)
    within = normal_within(*depths, log=log)
    if len(depths) == 1:
        return within
    return within.masked_fill((low >= high)[:, None], -(_FAR**2) if log else 0.0)


def _inside(marginals: Marginals, output: int, low: Tensor, high: Tensor) -> list[Tensor]:
    """How many standard deviations the means lie inside ``E`` intervals' closed ends."""
    if high.isposinf().all():
        return [z_scores(marginals, output, low, -1)]
    below = z_scores(marginals, output, high)
    return [below] if low.isneginf().all() else [below, z_scores(marginals, output, low, -1)]


def log_feasible(marginals: Marginals, bounds: Mapping[int, tuple[float, float]]) -> Tensor:
    """The log probability (``N``) that each output lies within its bounds."""
    total = torch.zeros_like(marginals.mean[0])
    for output, limits in bounds.items():
        total = total + between(marginals, output, *total.new_tensor(limits)[:, None])[0]
    return total


def log_feasible_ceiling(marginals: Marginals, bounds: Mapping[int, tuple[float, float]]) -> Tensor:
    """A bound on ``log_feasible`` that also holds for any smaller variances."""
    total = torch.zeros_like(marginals.mean[0])
    for output, limits in bounds.items():
        depths = _inside(marginals, output, *total.new_tensor(limits)[:, None])
        total += log_ndtr(lasting_z(reduce(torch.minimum, depths)))[0]
    return total


def lasting_z(z: Tensor) -> Tensor:
    """The most that a z-score can become as variances fall: a negative one only falls."""
    return z.masked_fill(z > 0, _FAR)


def survival(
    marginals: Marginals, axes: Sequence[Axis], edges: Tensor, log: bool = True
) -> list[Tensor]:
    """The survival table of ``M x E`` edges: an ``E x N`` tensor for each objective."""
    return [
        between(marginals, axis.output, *axis.better_than(values), log)
        for axis, values in zip(axes, edges, strict=True)
    ]


def log_pje(marginals: Marginals, axes: Sequence[Axis], front: Tensor) -> Tensor:
    """Equation 11: the log probability of exceeding the best value of every objective."""
    return torch.cat(survival(marginals, axes, _best(front))).sum(0)


def log_pje_ceiling(marginals: Marginals, axes: Sequence[Axis], front: Tensor) -> Tensor:
    """A bound on ``log_pje`` that also holds for any smaller variances."""
    return log_ndtr(lasting_z(torch.cat(list(_depths(marginals, axes, _best(front).T))))).sum(0)


def _best(front: Tensor) -> Tensor:
    """The best value of each objective, as ``M x 1`` edges."""
    return front.amax(0)[:, None] if len(front) else front.new_full((front.shape[1], 1), -math.inf)


def log_pnd(marginals: Marginals, axes: Sequence[Axis], stairs: Staircase) -> Tensor:
    """Equation 13: the log probability that no point of the front dominates the row."""
    if stairs.boxes is None:
        return _log_beyond(survival(marginals, axes, stairs.edges), stairs)
    # The region is closed upwards, so the sum is at least each box's product of S[lower]:
    # a difference that loses its own digits cannot cost the sum any.
    sides = zip(survival(marginals, axes, stairs.edges, log=False), *stairs.boxes, strict=True)
    widths = (S.index_select(0, low).sub_(S.index_select(0, high)) for S, low, high in sides)
    total = reduce(torch.mul, widths).sum(0)
    result = total.clamp(_TINY, 1.0).log()
    if (tail := total < _TINY).any():
        logs = _log_beyond(survival(marginals[tail], axes, stairs.edges), stairs)
        result = result.masked_scatter(tail, logs)
    return result


def log_pnd_with_margin(
    marginals: Marginals, axes: Sequence[Axis], stairs: Staircase, widest: Tensor
) -> Tensor:
    """Log PND of the row less a margin, averaged over margins from 0 to the ``M`` widest.

    Where large steps are likely they decide, and otherwise small ones do.
    """
    ends = widest.new_tensor(_MARGIN_STEPS)
    edges = stairs.edges[..., None] + widest[:, None, None] * (ends[:-1] + ends[1:]) / 2
    # Each margin and row is a column of one table.
    table = survival(marginals, axes, edges.flatten(1))
    logs = _log_beyond([S.reshape(edges.shape[1], -1) for S in table], stairs)
    return (logs.view(edges.shape[2], -1) + ends.diff().log()[:, None]).logsumexp(0)


def _log_beyond(table: Sequence[Tensor], stairs: Staircase) -> Tensor:
    """The log probability of the region beyond the front, from a survival table in logarithms."""
    if stairs.boxes is None:
        return _sampled_log_pnd(torch.stack(list(table)), stairs.points)
    sides = zip(table, *stairs.boxes, strict=True)
    logs = (log_difference(S[low], S[high]) for S, low, high in sides)
    return reduce(torch.add, logs).logsumexp(0)


def clearance(marginals: Marginals, axes: Sequence[Axis], points: Tensor) -> Tensor:
    """By how many standard deviations each row escapes the nearest of ``P x M`` points.

    That point dominates the row with probability at least ``Phi(-clearance)^M``, which bounds PND
    without a single CDF for each point.
    """
    if len(points) == 0:
        return torch.full_like(marginals.mean[0], _FAR)
    return reduce(torch.maximum, _depths(marginals, axes, points)).amin(0)


def log_escape_bound(
    marginals: Marginals, axes: Sequence[Axis], points: Tensor, lasting: bool = False
) -> Tensor:
    """An upper bound on log PND: the chance of escaping the nearest of ``P x M`` points.

    A ``lasting`` one also holds for any smaller variances.
    """
    if len(points) == 0:
        return torch.zeros_like(marginals.mean[0])
    depths = list(_depths(marginals, axes, points))
    nearest = reduce(torch.maximum, depths).min(0, keepdim=True).indices
    z = torch.cat([depth.gather(0, nearest) for depth in depths])
    z = lasting_z(z) if lasting else z
    return torch.where(z.amax(0) < -5, log_ndtr(z).logsumexp(0), log1mexp(log_ndtr(-z).sum(0)))


def _depths(marginals: Marginals, axes: Sequence[Axis], points: Tensor) -> Iterator[Tensor]:
    for axis, values in zip(axes, points.T, strict=True):
        yield reduce(torch.minimum, _inside(marginals, axis.output, *axis.better_than(values)))


def log_pnd_bound(clear: Tensor, M: int) -> Tensor:
    """An upper bound on log PND from the ``clearance``."""
    union = math.log(M) + log_ndtr(clear)
    return torch.where(clear < -5, union, log1mexp(M * log_ndtr(-clear)))


def _sampled_log_pnd(table: Tensor, points: Tensor) -> Tensor:
    """PND by Sobol points, held between exact bounds that keep both tails in order."""
    log_within = table[:, 0]
    log_beats = table.gather(1, points[..., None].expand(-1, -1, table.shape[-1]))
    log_beats = (log_beats - log_within[:, None]).clamp_max(0)  # M x P x N, given feasibility
    beats = log_beats.exp()
    # A sample with coordinate u beats the point in that objective if u < beats. The samples that
    # fail to are a set of bits, looked up by their number; a point dominates where all sets meet.
    counts = (beats * _SOBOL_POINTS).round().long().numpy(force=True)
    masks = _failing_samples(len(table))
    dominated = masks[0][counts[0]]
    for mask, count in zip(masks[1:], counts[1:], strict=True):
        dominated &= mask[count]
    share = np.bitwise_count(np.bitwise_or.reduce(dominated)).sum(-1) / _SOBOL_POINTS
    estimate = torch.as_tensor(1 - share).to(table).log()
    escapes = torch.maximum(log1mexp((-beats).log1p().sum(0)), log_beats.amax(0))  # P x N
    # Escaping one point makes escaping another more likely (Harris's inequality), and beating the
    # best value of one objective escapes them all.
    least = torch.maximum(escapes.sum(0), log_beats.amin(1).amax(0))
    return estimate.clamp(least, escapes.amin(0)) + log_within.sum(0)


@cache
def _failing_samples(M: int) -> np.ndarray:
    """For each objective and count ``c``, the bits of the samples not among its ``c`` lowest."""
    sobol = torch.quasirandom.SobolEngine(M, scramble=True, seed=0).draw(_SOBOL_POINTS)
    counts = np.arange(_SOBOL_POINTS + 1)[:, None]
    ranks = sobol.T.argsort().argsort().numpy()
    return np.stack([np.packbits(rank >= counts, axis=-1).view(np.uint64) for rank in ranks])


def probit(log_p: Tensor) -> Tensor:
    """The z-score whose normal CDF has this logarithm, also where ``p`` or ``1 - p`` underflows."""
    lower_half = log_p < -math.log(2)
    log_tail = torch.where(lower_half, log_p, log1mexp(log_p.clamp(-1.0, -1e-300)))
    far = -2 * log_tail.clamp_max(-600)
    asymptote = -(far - (2 * math.pi * far).log()).sqrt()
    z = torch.where(log_tail < -600, asymptote, torch.special.ndtri(log_tail.clamp_min(-600).exp()))
    return torch.where(lower_half, z, -z)
