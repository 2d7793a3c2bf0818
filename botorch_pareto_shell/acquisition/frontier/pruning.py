"""Bounds that spare a closed-form criterion on exact GPs most of a pool's variances and scores.

For a probability that is at most PND, a row whose mean is dominated stays below the bound from any
larger variance. While some means beat the front, the prior's variance rules out the others. Later,
when none does, it takes a closer one.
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
# From this many rows on, it pays to rule most out by bounds on their variances.
_SCREEN_FROM = 4096
# So many rows stand for the pool.
_SAMPLE = 192
# The rows that give a score to beat, where the prior's variance or a closer one ranks them.
_HOPEFUL_BY_PRIOR, _HOPEFUL = 256, 32
_COPIED_VALUES = 2**24


def screened(acq: "ClosedFormCriterion", choices: Rows, eligible: Tensor) -> Contenders:
    """The contenders, with variances, the costly part, only where a bound leaves a chance."""
    rows = eligible.nonzero().squeeze(-1)
    screens = acq.is_screened and len(rows) >= _SCREEN_FROM
    if not screens or (predict := acq.predictor.cautious()) is None:
        return acq.contenders(rows, marginals_of(acq, choices, rows))
    sample = choices[rows[:: len(rows) // _SAMPLE]]
    is_early = bool(acq.clearance(predict(sample, None)[0]).max() > 0)
    cautious, doubt = predict(choices, None if is_early else sample)
    hope = (acq.clearance(cautious) + doubt)[rows]
    hopeful = hope.topk(_HOPEFUL_BY_PRIOR if is_early else _HOPEFUL).indices.sort().values
    first = rows[hopeful]
    leader, score = acq.contenders(first, marginals_of(acq, choices, first)).top(1)
    if score >= -TIE:
        return Contenders(leader, score)
    # Too large a variance overstates the clearance of a dominated mean, but not of others.
    # The bound rises with the clearance, so a grid finds the least with a chance.
    grid = -torch.linspace(0, 6, 512).to(hope).square()
    hopeless = grid.where(log_pnd_bound(grid, len(acq.axes)) <= score, -torch.inf).max()
    rows = torch.cat([leader, rows[~(hope <= hopeless).index_fill(0, hopeful, True)]])
    return acq.contenders(rows, marginals_of(acq, choices, rows), float(score))


def marginals_of(acq: "ClosedFormCriterion", choices: Rows, rows: Tensor) -> Marginals:
    """Of some rows, given the pending ones. Many are not copied, as a pool may be packed."""
    if len(rows) <= min(len(choices) // 2, _COPIED_VALUES // choices.shape[-1]):
        return acq.marginals(choices[rows], acq.X_pending)
    return acq.marginals(choices, acq.X_pending)[rows]
