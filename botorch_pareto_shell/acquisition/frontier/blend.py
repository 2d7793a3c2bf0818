"""A weighted mix of two criteria, as del Rosario et al. propose for the phases of a campaign."""

from functools import partial

import torch
from botorch.acquisition import AcquisitionFunction
from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor

from ...posterior.snapshot import Snapshot
from ...support.rows import Rows
from ..protocol import PoolScores, chunk_size_of, every_row, score_rows


class RankBlend(AcquisitionFunction):
    """``(1 - weight) * first + weight * second``, each as a row's rank within ``X_pool``.

    Ranks, from 0 to 1, put a z-score and a probability on one scale that is free of units.
    The two criteria share one model.
    """

    def __init__(
        self, first: AcquisitionFunction, second: AcquisitionFunction, weight: float, X_pool: Rows
    ) -> None:
        if not 0 <= weight <= 1:
            raise ValueError(f"Expected a weight from 0 to 1, got {weight}.")
        super().__init__(first.model)
        self.criteria = torch.nn.ModuleList([first, second])
        self.weights, self.X_pool = (1 - weight, weight), X_pool
        self.X_pending = getattr(first, "X_pending", None)
        self._sorted: list[Tensor] = []
        self._snapshot: Snapshot | None = None

    @property
    def pool_chunk_size(self) -> int:
        """How many rows ``forward`` may be given at once."""
        return min(map(chunk_size_of, self.criteria))

    @t_batch_mode_transform(expected_q=1)
    @torch.no_grad()
    def forward(self, X: Tensor) -> Tensor:
        """Score ``batch_shape x 1 x d`` rows, giving a ``batch_shape`` tensor with no gradient."""
        if self._snapshot is None or not self._snapshot.matches(self.model):
            for acq in self.criteria:
                acq.model = self.model
            rows = torch.arange(len(self.X_pool), device=X.device)
            self._sorted = [score_rows(acq, self.X_pool, rows).sort()[0] for acq in self.criteria]
            self._snapshot = Snapshot(self.model)
        terms = zip(self.weights, self.criteria, self._sorted, strict=True)
        ranks = sum(weight * torch.bucketize(acq(X), pool).to(X) for weight, acq, pool in terms)
        return torch.as_tensor(ranks) / len(self.X_pool)

    def worth(self, values: Tensor) -> Tensor:
        """Ranks have no scale to divide by a cost, so the ``k``-th best row counts as ``1 / k``."""
        return 1 / ((1 - values) * len(self.X_pool)).clamp_min(1)

    def set_X_pending(self, X_pending: Tensor | None = None) -> None:
        super().set_X_pending(X_pending)
        acq: AcquisitionFunction
        for acq in self.criteria:
            acq.set_X_pending(X_pending)
        self._snapshot = None

    def pool_scores(self, choices: Rows, q: int) -> PoolScores:
        """Ranks have no bounds, so every row is scored."""
        return PoolScores(self, choices, partial(every_row, self))
