"""The fronts of joint draws, and what other rows' draws have to pass. All are maximised."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .leads import largest_leads

# The objectives of an infeasible draw, which anything feasible dominates.
INFEASIBLE = -1e150
# Comparisons held at a time: few enough to stay in the processor's cache.
_BLOCK = 2**17
# The step from dominated to not takes this share of a row's standard deviation each way.
_BAND = 0.03
# Standardised values are cut off here, so that single precision rounds a lead by less than this.
_FAR, _ROUNDING = 1e3, 1e-3


class Covers(NamedTuple):
    """``p`` pending rows' draws (``M x S x p``), and how far around them each covers."""

    values: Tensor
    reach: Tensor  # M x p

    @classmethod
    def of(cls, values: Tensor, reach: Tensor) -> "Covers":
        """From ``S x p x M`` draws and ``p x M`` margins. An infeasible draw covers nothing."""
        return cls(values.masked_fill(values == INFEASIBLE, torch.inf).permute(2, 0, 1), reach.T)


@dataclass
class DrawnRows:
    """``N`` rows in ``S`` draws. Pending rows replace its tensors, and never write into them."""

    values: Tensor  # S x N x M objectives
    wins: Tensor  # S x N: how far each is on the front, and apart from the pending rows
    pnd: Tensor  # N
    seen: int = 0  # how many groups of pending rows ``wins`` allows for
    gains: tuple[Tensor, Tensor] | None = None  # ``S x N`` in hypervolume, and over what

    @cached_property
    def _columns(self) -> Tensor:
        return self.values.detach().permute(2, 0, 1).contiguous()

    def catch_up(self, pending: list[Covers]) -> None:
        """Drop the wins whose draw is within the margin of a pending row's."""
        if not (new := pending[self.seen :]):
            return
        centres, reach = (torch.cat(parts, -1) for parts in zip(*new, strict=True))
        apart = torch.ones_like(self.wins, dtype=torch.bool)
        for some in _draw_blocks(len(apart), apart.shape[1] * reach.shape[1]):
            # By how much each is outside each pending row's box.
            outside = reduce(
                Tensor.clamp_min_,
                (
                    (y[some, None] - centre[some, :, None]).abs_().sub_(margin[:, None])
                    for y, centre, margin in zip(self._columns, centres, reach, strict=True)
                ),
            )
            apart[some] = outside.amin(1) > 0
        self.wins, self.seen = self.wins * apart, len(pending)


class DrawnFronts:
    """The front of each of ``S x L x M`` draws, with ``P x M`` measurements."""

    def __init__(self, values: Tensor, on_front: Tensor, measured: Tensor) -> None:
        S, _, M = values.shape
        order = on_front.byte().argsort(dim=1, descending=True, stable=True)
        order = order[:, : max(1, int(on_front.sum(1).max()))]
        fronts = values.gather(1, order[..., None].expand(-1, -1, M))
        self._points = torch.cat([fronts, measured.expand(S, -1, -1)], 1)
        self._centre, spread = _feasible_moments(self._points.flatten(0, 1))
        self._scale = spread.where(spread > 1e-100, 1.0)
        self._rough_points = self._rough(self._points)

    def escaped(self, values: Tensor) -> Tensor:
        """Whether ``S x N x M`` draws escape each front, smoothed to have a gradient."""
        band = _BAND * _feasible_moments(values)[1]
        with torch.no_grad():
            lead, feasible = self._rough_leads(values), values[..., 0] > INFEASIBLE
            doubt = (band / self._scale).amax(-1) + _ROUNDING
            pairs = ((lead.abs() <= doubt) & feasible).nonzero()
        leads = [
            largest_leads(values[draw, row, None], self._points[draw], band[row, None]).amin(-1)
            for draw, row in (part.T for part in pairs.split(_BLOCK // self._points.shape[1] + 1))
        ]
        t = (torch.cat(leads)[:, 0].clamp(-1, 1) + 1) / 2
        return ((lead > 0) & feasible).to(t).index_put(tuple(pairs.T), t * t * (3 - 2 * t))

    def _rough(self, values: Tensor) -> Tensor:
        """Standardised, as ``M x S x N`` floats. Cutting them off only makes a lead smaller."""
        standard = ((values - self._centre) / self._scale).clamp(-_FAR, _FAR)
        return standard.float().permute(2, 0, 1).contiguous()

    def _rough_leads(self, values: Tensor) -> Tensor:
        """``S x N``: the least, over a front's points, of the largest lead in any objective."""
        ours, found = self._rough(values), torch.empty_like(values[..., 0], dtype=torch.float)
        for some in _draw_blocks(len(found), found.shape[1] * self._points.shape[1]):
            pairs = zip(ours, self._rough_points, strict=True)
            leads = (y[some, None] - points[some, :, None] for y, points in pairs)
            found[some] = reduce(Tensor.clamp_min_, leads).amin(1)
        return found


def ranked(values: Tensor, rank: int) -> Tensor:
    """The value of this rank, from 0, among the draws. NumPy sorts five times as fast."""
    return values.new_tensor(np.sort(values.numpy(force=True), 0)[rank])


def _draw_blocks(S: int, width: int) -> Iterator[slice]:
    """``S`` draws, a few at a time, each of which takes so many comparisons."""
    size = max(1, _BLOCK // max(1, width))
    return (slice(start, start + size) for start in range(0, S, size))


def _feasible_moments(values: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the standard deviation, over the first dimension, of the feasible draws."""
    feasible = values[..., :1] > INFEASIBLE
    count = feasible.sum(0).clamp_min(1)
    mean = values.where(feasible, 0.0).sum(0) / count
    variance = (values - mean).where(feasible, 0.0).square().sum(0) / count
    # Where there is no spread, the slope by the band would overflow into NaN.
    return mean, (variance.where(variance > 0, 0.0) + 1e-200).sqrt()
