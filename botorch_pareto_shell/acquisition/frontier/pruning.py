"""Bounds that spare a closed-form criterion on exact GPs most of a pool's variances and scores.

For a probability that is at most PND, a row whose mean is dominated stays below the bound from any
larger variance.
"""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ...posterior.marginals import Marginals
from ...support.rows import Rows
from ..protocol import Contenders
from .probability import log_pnd_bound

if TYPE_CHECKING:
    from ..base import ClosedFormCriterion

# Scores this close differ by rounding alone.
TIE = 1e-12
# From this many rows on, it pays to rule most out by their means alone.
_SCREEN_FROM = 4096


def screened(acq: "ClosedFormCriterion", choices: Rows, eligible: Tensor) -> Contenders:
    """The contenders, with variances, the costly part, only where the mean leaves a chance."""
    rows, pending = eligible.nonzero().squeeze(-1), acq.X_pending
    screens = acq.is_below_pnd and len(rows) >= _SCREEN_FROM
    if not screens or (cautious := acq.predictor.cautious(choices)) is None:
        return acq.contenders(rows, marginals_of(acq, choices, rows))
    hope = acq.clearance(cautious)[rows]
    hopeful = hope.topk(_SCREEN_FROM // 16, sorted=False).indices.sort().values
    first = rows[hopeful]
    leader, score = acq.contenders(first, acq.marginals(choices[first], pending)).top(1)
    # Too large a variance overstates the clearance of a dominated mean, but not of others.
    # The bound rises with the clearance, so a coarse grid finds the least with a chance.
    grid = -torch.linspace(0, 6, 64).to(hope).square()
    hopeless = grid.where(log_pnd_bound(grid, len(acq.axes)) <= score, -torch.inf).max()
    rows = rows[(hope > hopeless).index_fill(0, hopeful, False)]
    if score >= -TIE or len(rows) == 0:
        return Contenders(leader, score)
    rows = torch.cat([leader, rows])
    return acq.contenders(rows, acq.marginals(choices[rows], pending), float(score))


def marginals_of(acq: "ClosedFormCriterion", choices: Rows, rows: Tensor) -> Marginals:
    """Of some rows, given the pending ones. Many are not copied, as a pool may be packed."""
    if len(rows) <= _SCREEN_FROM:
        return acq.marginals(choices[rows], acq.X_pending)
    return acq.marginals(choices, acq.X_pending)[rows]
