"""How far samples lie beyond a set of points, which is most of the cost of sampled PND.

A sample ``y`` leads a point ``p`` by ``max_k (y_k - p_k) / temperature_k``, and leads the set by
the least of these. It is dominated where that is negative.

``S`` samples of ``b`` batches of ``q`` points in ``M`` objectives are ``M x b x q x S``: a pass is
quickest with the longest dimension last. Rivals and temperatures broadcast against that.
"""

from functools import reduce

import torch
from torch import Tensor

# A z-score that is as good as infinite, and whose square is finite in single precision too.
FAR = 1e12
# Comparisons held at a time: few enough to stay in the processor's cache.
_BLOCK = 2**18


def soft_step(x: Tensor) -> Tensor:
    """From 0 to 1 around 0, with polynomial tails: BoTorch's ``fatmoid``, in half the passes."""
    sign, tail = _sign_and_tail(x.clamp(-FAR, FAR))
    return sign.relu().add(tail, alpha=-2 / 3)


def _sign_and_tail(x: Tensor) -> tuple[Tensor, Tensor]:
    """The sign ``s``, which is never 0, and ``s / (1 + (|x| + 3^-1/2)^2)``."""
    one = x.new_ones(())
    sign = one.copysign(x.detach())
    beyond = x.add(sign, alpha=3**-0.5)
    return sign, sign / torch.addcmul(one, beyond, beyond)


def pair_leads(Y: Tensor, rivals: Tensor, temperature: Tensor) -> Tensor:
    """Each point's largest lead over each rival (``b x q x r x S``); ``-inf`` where they are equal.

    An objective in which they tie is passed over: it neither gives a lead nor takes one away.
    """
    return _largest((Y.unsqueeze(3) - rivals.unsqueeze(2)) * temperature.unsqueeze(3).reciprocal())


def _largest(leads: Tensor) -> Tensor:
    largest = leads.amax(0)
    return leads.masked_fill(leads == 0, -torch.inf).amax(0) if _has_zero(largest) else largest


def _has_zero(values: Tensor) -> bool:
    return values.numel() > 0 and not values.detach().abs().amin() > 0


def least_leads(Y: Tensor, rivals: Tensor, temperature: Tensor) -> Tensor:
    """The least of the ``pair_leads`` (``b x q x S``). A rival that is equal does not count."""
    with torch.no_grad():
        points = rivals.unsqueeze(2) / temperature.unsqueeze(3)
        sides = map(torch.sub, (Y / temperature).unsqueeze(3), points)
        pairs = reduce(lambda most, lead: torch.maximum(most, lead, out=most), sides)
    if _has_zero(pairs):
        leads = pair_leads(Y, rivals, temperature)
        return leads.masked_fill(leads.isneginf(), torch.inf).amin(2)
    if not Y.requires_grad:
        return pairs.amin(2)
    # Only the nearest rival has a part in the gradient.
    nearest = pairs.min(2).indices.expand_as(Y)
    rival = rivals.expand(*Y.shape[:2], -1, Y.shape[-1]).gather(2, nearest)
    return ((Y - rival) * temperature.reciprocal()).amax(0)


def share_beyond(draws: Tensor, points: Tensor) -> Tensor:
    """The mean ``soft_step`` of the least lead, for ``N`` rows that share their ``M x S`` draws.

    The ``M x P x N`` points are as each row sees them: less its mean, and in its temperature. So
    single precision, at twice the speed, errs by a ten-thousandth of a temperature.
    """
    draws, points = draws.float().contiguous(), points.float()
    N, S = points.shape[-1], draws.shape[-1]
    counted = _within_reach(draws, points).T.contiguous()
    counts = counted.sum(-1, dtype=torch.int32)
    ends, (counts, order) = counts.cumsum(0), counts.sort(descending=True)
    # Each row's points in turn, and their places there. A row with fewer repeats its last.
    rows, which = counted.nonzero().T
    listed = points.flatten(1).index_select(1, which * N + rows)
    back = torch.arange(1, int(counts[0]) + 1, device=points.device)[:, None].minimum(counts)
    places = ends[order] - back
    others, least, start = (draws[1:] - draws[0]).unbind(), draws.new_empty(N, S), 0
    while start < N:
        most = int(counts[start])
        block = slice(start, start := start + max(1, _BLOCK // (most * S)))
        at = places[:most, block]
        first, *rest = listed.index_select(1, at.flatten()).view(-1, *at.shape, 1)
        # The first objective's draws are the same for all points, and are added afterwards.
        lags = first.expand(-1, -1, S)
        for draw, point in zip(others, rest, strict=True):
            lag = point - draw
            lags = torch.minimum(lags, lag, out=lag)
        torch.amax(lags, 0, out=least[block])
    sums = [
        torch.stack([part.sum(-1) for part in _sign_and_tail(draws[0] - lags)])
        for lags in least.split(_BLOCK // (2 * S) + 1)
    ]
    # Apart until now, so that the tails keep rows in order whose samples all lie beyond.
    signs, tails = torch.cat(sums, -1).double() / S
    return torch.empty_like(signs).index_copy_(0, order, (signs + 1) / 2 - 2 / 3 * tails)


def _within_reach(draws: Tensor, points: Tensor) -> Tensor:
    """Which points may be the nearest to one of a row's samples (``P x N``): usually a few.

    A point never is if, whatever the draw, it is led by more in objective ``k`` alone than some
    other point is in any objective.
    """
    gaps = (draws - draws[:, None]).amax(-1).clamp_min(0)  # k x j: the most that j is above k
    least = torch.stack([(points - gap[:, None, None]).amin(0).amax(0) for gap in gaps])
    return ~((points - least.unsqueeze(1)).amin(0) < 0)


def largest_leads(Y: Tensor, rivals: Tensor, temperature: Tensor) -> Tensor:
    """``pair_leads`` (``b x q x r``) of ``b x q x M`` points over ``b x r x M`` rivals."""
    return pair_leads(*(t.movedim(-1, 0).contiguous() for t in (Y, rivals, temperature)))
