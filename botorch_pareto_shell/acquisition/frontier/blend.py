"""A weighted mix of two criteria, as del Rosario et al. propose for the phases of a campaign."""

import torch
from botorch.acquisition import AcquisitionFunction
from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor


class RankBlend(AcquisitionFunction):
    """``(1 - weight) * first + weight * second``, each as a row's rank within ``X_pool``.

    Ranks, from 0 to 1, put a z-score and a probability on one scale that is free of units.
    """

    def __init__(
        self, first: AcquisitionFunction, second: AcquisitionFunction, weight: float, X_pool: Tensor
    ) -> None:
        if not 0 <= weight <= 1:
            raise ValueError(f"Expected a weight from 0 to 1, got {weight}.")
        super().__init__(first.model)
        self.criteria = torch.nn.ModuleList([first, second])
        self.weights, self.X_pool = (1 - weight, weight), X_pool
        self.X_pending = getattr(first, "X_pending", None)
        self.pool_chunk_size = min(getattr(acq, "pool_chunk_size", 512) for acq in (first, second))
        self._sorted: list[Tensor] = []

    @t_batch_mode_transform(expected_q=1)
    @torch.no_grad()
    def forward(self, X: Tensor) -> Tensor:
        """Score ``batch_shape x 1 x d`` rows, giving a ``batch_shape`` tensor with no gradient."""
        if not self._sorted:
            chunks = self.X_pool.unsqueeze(-2).split(self.pool_chunk_size)
            self._sorted = [
                torch.cat(list(map(acq, chunks))).sort().values for acq in self.criteria
            ]
        terms = zip(self.weights, self.criteria, self._sorted, strict=True)
        ranks = sum(weight * torch.bucketize(acq(X), pool).to(X) for weight, acq, pool in terms)
        return torch.as_tensor(ranks) / len(self.X_pool)

    def set_X_pending(self, X_pending: Tensor | None = None) -> None:
        super().set_X_pending(X_pending)
        acq: AcquisitionFunction
        for acq in self.criteria:
            acq.set_X_pending(X_pending)
        self._sorted = []
