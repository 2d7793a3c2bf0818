"""What a criterion declares, so that ``optim`` can find its best rows in a large pool."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction
from botorch.exceptions import UnsupportedError
from torch import Tensor

from ..support.progress import report_progress
from ..support.rows import Rows
from ..support.top_k import Scorer, lazy_top_k
from .terms import Terms, worth_of

# BoTorch's own classes repeat the training set for each row that they are given.
CHUNK_SIZE = 256


class Contenders(NamedTuple):
    """Rows that may be the best, of which the earlier wins a tie, and ``lazy_top_k``'s inputs."""

    rows: Tensor
    bounds: Tensor
    score: Scorer | None = None  # None where the bounds are the scores
    first: int = 1
    tighten: Scorer | None = None
    precision: float = 0.0

    def top(self, k: int) -> tuple[Tensor, Tensor]:
        """The best ``k`` rows in order, and their scores."""
        rows, bounds, score, first, tighten, precision = self
        if score is None and len(rows) == 1:
            return rows, bounds
        best, scores = lazy_top_k(
            bounds, score, k, first=first, tighten=tighten, precision=precision
        )
        return rows[best], scores


class PoolScores:
    """A criterion's scores of one pool, for as long as one batch is picked from it.

    Args:
        acq: The criterion. Each pick joins its pending rows, until ``restore``.
        choices: The pool.
        contenders: From the pool and the mask of its eligible rows to those that may be the best.
        value: From a score to the acquisition value.
    """

    def __init__(
        self,
        acq: AcquisitionFunction,
        choices: Rows,
        contenders: Callable[[Rows, Tensor], Contenders],
        value: Callable[[Tensor], Tensor] = lambda score: score,
    ) -> None:
        self.acq, self.choices, self.value, self._contenders = acq, choices, value, contenders
        # BoTorch's analytic criteria have no such attribute.
        self._own = getattr(acq, "X_pending", None)
        self._pending: list[int] = []

    def contenders(self, eligible: Tensor) -> Contenders:
        """Those of the eligible rows that may be the best, given the pending ones."""
        return self._contenders(self.choices, eligible)

    def weighed(self, eligible: Tensor, terms: Terms, picks: list[int]) -> tuple[Tensor, Tensor]:
        """The eligible row whose worth times its weight is the largest, and its score.

        No row is worth more than the best, so only one with more weight can beat it. The best of
        those is found in turn, which leaves a criterion all its ways to prune.
        """
        weights, (row, score) = terms.weights(picks), self.contenders(eligible).top(1)
        if (worth := self._worth(score)) < 0:
            raise ValueError(
                f"The best value of {type(self.acq).__name__} is {worth:.3g}. To be weighed by "
                "costs or groups, a criterion must give amounts from 0, or set _log and give "
                "their logarithms, as BoTorch's log criteria do."
            )
        best, most = (row, score), worth * float(weights[row])
        while (eligible := eligible & (worth * weights > most)).any():
            row, score = self.contenders(eligible).top(1)
            if (worth := self._worth(score)) * float(weights[row]) > most:
                best, most = (row, score), worth * float(weights[row])
        return best

    def _worth(self, score: Tensor) -> float:
        return float(worth_of(self.acq, self.value(score)))

    def add_pending(self, row: int) -> None:
        """Count the row that was just picked as pending."""
        picked = self.choices[[*self._pending, row]]
        try:
            self.acq.set_X_pending(
                picked if self._own is None else torch.cat([self._own, picked], -2)
            )
        except UnsupportedError as error:
            raise ValueError(
                f"{type(self.acq).__name__} cannot account for pending points, so a batch would "
                "be near-copies. Choose with q=1, or take its Monte Carlo version."
            ) from error
        self._pending.append(row)

    def restore(self) -> None:
        """Give the criterion its own pending rows back."""
        if self._pending:
            self.acq.set_X_pending(self._own)


@runtime_checkable
class TakesChunks(Protocol):
    """An acquisition function that knows how many rows it can score in bounded memory."""

    @property
    def pool_chunk_size(self) -> int:
        """How many rows ``forward`` may be given at once."""


@runtime_checkable
class PoolCriterion(TakesChunks, Protocol):
    """An acquisition function whose best row can be found without scoring every row."""

    def pool_scores(self, choices: Rows, q: int) -> PoolScores:
        """Its scores and bounds for a batch of ``q`` among ``N x d`` choices."""


def check_pool(X: Rows, name: str) -> None:
    """Refuse all but ``N x d`` rows of floating-point numbers."""
    if len(shape := np.shape(X)) != 2:
        raise ValueError(f"Expected {name} of shape N x d, got {tuple(shape)}.")
    if not isinstance(none := X[:0], Tensor) or not none.is_floating_point():
        got = f"{type(X).__name__} {getattr(X, 'dtype', '')}"
        raise ValueError(f"Expected {name} as a float tensor, got {got}.")


def as_mask(mask: Tensor | None, X: Rows, name: str) -> Tensor:
    """Check and copy a boolean for each row. ``None`` marks them all."""
    if mask is None:
        return torch.ones(len(X), dtype=torch.bool, device=X.device)
    mask = torch.as_tensor(mask, device=X.device)
    if mask.dtype != torch.bool or mask.shape != (len(X),):
        raise ValueError(
            f"Expected {name} to be {len(X)} booleans, "
            f"got {mask.dtype} of shape {tuple(mask.shape)}."
        )
    return mask.clone()


def chunk_size_of(acq: AcquisitionFunction) -> int:
    """How many rows a criterion may be given at once."""
    return acq.pool_chunk_size if isinstance(acq, TakesChunks) else CHUNK_SIZE


def score_rows(
    acq: AcquisitionFunction,
    choices: Rows,
    rows: Tensor,
    chunk_size: int | None = None,
    task: str | None = None,
) -> Tensor:
    """The values of these rows of the choices, each on its own, a chunk at a time.

    Progress through several chunks is reported under the name ``task``, if there is one.
    """
    size = chunk_size_of(acq) if chunk_size is None else chunk_size
    if size < 1:
        raise ValueError(f"Expected a chunk_size of at least 1, got {size}.")
    scores = choices[:0].new_empty(len(rows))
    for start in range(0, len(rows), size):
        if task is not None and len(rows) > size:
            report_progress(task, start, len(rows))
        scores[start : start + size] = acq(choices[rows[start : start + size]].unsqueeze(-2))
    return scores


def every_row(
    acq: AcquisitionFunction, choices: Rows, eligible: Tensor, chunk_size: int | None = None
) -> Contenders:
    """The contenders where no bound is known: all eligible rows, scored."""
    rows = eligible.nonzero().squeeze(-1)
    return Contenders(rows, score_rows(acq, choices, rows, chunk_size))
