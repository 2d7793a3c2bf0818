"""Piecewise-linear maps of many values."""

import torch
from torch import Tensor

# A grid pays from so many values, and has so many cells for each knot.
_GRID_FROM, _CELLS = 4096, 16
# A search is quicker where a cell of the grid holds more knots than this.
_MOST_IN_CELL = 6


def interpolate(x: Tensor, knots: Tensor, images: Tensor) -> Tensor:
    """The map of increasing ``knots`` to their ``images``, continued straight beyond the ends."""
    knots, images, flat = knots.to(x), images.to(x), x.reshape(-1)
    piece = _pieces(flat.detach(), knots[1:-1])
    start, image, slope = (
        each.index_select(0, piece) for each in (knots, images, images.diff() / knots.diff())
    )
    return image.addcmul(slope, flat - start).view(x.shape)


def _pieces(x: Tensor, knots: Tensor) -> Tensor:
    """``torch.bucketize``, whose search costs most of a draw, by a look-up in an even grid."""
    if len(x) < _GRID_FROM or len(knots) < 2:
        return torch.bucketize(x.contiguous(), knots)
    last = _CELLS * len(knots)

    def cell(values: Tensor) -> Tensor:
        # It never falls as the value rises, so only the knots of a value's own cell are in doubt.
        shares = (values - knots[0]).mul_(last / (knots[-1] - knots[0]))
        return shares.clamp_(0, last).nan_to_num_().int()

    counts = cell(knots).bincount(minlength=last + 1)
    if (most := int(counts.max())) > _MOST_IN_CELL:
        return torch.bucketize(x.contiguous(), knots)
    piece = (counts.cumsum(0) - counts).int().index_select(0, cell(x))
    ends = torch.nn.functional.pad(knots, (0, 1), value=torch.inf)
    for _ in range(most):
        piece += x > ends.index_select(0, piece)
    return piece
