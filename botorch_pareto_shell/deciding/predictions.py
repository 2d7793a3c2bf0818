"""What the model expects of any number of rows, worked out in bounded memory."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..evidence import Evidence
from ..planner import Planner, Prediction
from ..support.progress import report_progress
from ..support.rows import Rows

# So many values of the features are unpacked at a time.
_BLOCK_VALUES = 2**22


class Expected(NamedTuple):
    """The figures of ``n`` rows, but for their scores."""

    prediction: Prediction
    p_hit: Tensor | None  # in a search for hits
    p_success: Tensor | None  # once a run has failed

    @classmethod
    def of(
        cls, planner: Planner, evidence: Evidence, X: Tensor, known: Tensor | None
    ) -> "Expected":
        """Of ``n x d`` rows, with their ``n x m`` known values."""
        return cls(
            planner.predict(evidence, X, known),
            planner.hit_probability(evidence, X, known) if planner.goal.seeks_hits else None,
            planner.success_probability(evidence, X) if len(X) else None,
        )


def scored(
    planner: Planner, evidence: Evidence, X: Tensor, known: Tensor | None
) -> tuple[Tensor, Expected]:
    """The scores and the other figures of ``n x d`` rows."""
    scores = planner.score(evidence, X, known) if len(X) else X.new_empty(0)
    return scores, Expected.of(planner, evidence, X, known)


def scored_in_pool(planner: Planner, evidence: Evidence, at: np.ndarray) -> tuple[Tensor, Expected]:
    """``scored`` for the pool's rows at these positions, which are never unpacked all at once."""
    rows: Rows = planner.pool.rows
    size = max(1, _BLOCK_VALUES // rows.shape[-1])
    if len(at) <= size:
        return scored(planner, evidence, rows[at], evidence.known_at(at))
    # In one call, so that the criterion is built once.
    scores, parts = planner.score(evidence, rows, evidence.known)[at], []
    for start in range(0, len(at), size):
        report_progress("Predicting", start, len(at))
        block = at[start : start + size]
        parts.append(Expected.of(planner, evidence, rows[block], evidence.known_at(block)))
    predictions, *chances = zip(*parts, strict=True)
    prediction = Prediction(*map(torch.cat, zip(*predictions, strict=True)))
    p_hit, p_success = (None if each[0] is None else torch.cat(each) for each in chances)
    return scores, Expected(prediction, p_hit, p_success)
