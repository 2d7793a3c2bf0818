"""The values of rows that are too far down a pool to be drawn, from a sample of their like."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import isotonic_regression
from torch import Tensor

from ...posterior.interpolation import interpolate
from ...support.rows import Rows
from .drawn import DrawnRows
from .shortlist import thinned

# The pool is judged from one row in so many, but from at least so many.
_EVERY, _FEWEST = 16, 4096
# The sample is so many groups of so many rows. Each group gives the curve a point.
_GROUPS, _GROUP_SIZE = 16, 12


class Outsiders:
    """All but about ``kept`` of a pool's ``rows``: those with the least ``promise``, from 0.

    Attributes:
        sample: Some of them, as ``draw`` gives them. They lie closest where values are highest.
    """

    @torch.no_grad()
    def __init__(
        self,
        X_pool: Rows,
        rows: Tensor,
        kept: int,
        promise: Callable[[Tensor], Tensor],
        draw: Callable[[Tensor], DrawnRows],
    ) -> None:
        some = thinned(rows, max(_FEWEST, len(rows) // _EVERY))
        promises = torch.cat([promise(X_pool[at]) for at in some.split(_FEWEST)])
        ranks = np.geomspace(max(1, kept * len(some) / len(rows)), len(some), _GROUPS * _GROUP_SIZE)
        at = promises.argsort(descending=True, stable=True)[[round(rank) - 1 for rank in ranks]]
        self._promises, self.sample = promises[at], draw(X_pool[some[at]])

    def include(self, promise: Tensor) -> Tensor:
        """Whether rows with this promise are outsiders."""
        return promise <= self._promises[0]

    def mean_at(self, promise: Tensor, values: Tensor) -> Tensor:
        """The mean value at each promise, given the sample's ``values``.

        The curve runs through the groups' means, never rises as the promise falls, and ends at 0.
        """
        x, y = torch.stack([self._promises, values]).view(2, _GROUPS, -1).mean(-1).numpy(force=True)
        x, y = np.append(0.0, x[::-1]), np.append(0.0, isotonic_regression(y[::-1].clip(0)).x)
        # Points too close to tell apart count as one. Past the last of them the curve is level.
        kept = np.diff(x, prepend=-1.0) > 1e-12
        knots, images = np.append(x[kept], 2 * x[-1] + 1), np.append(y[kept], y[kept][-1])
        return interpolate(promise, torch.from_numpy(knots), torch.from_numpy(images))
