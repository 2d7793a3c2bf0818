"""The greedy policy of active search: the rows that are likeliest to be hits."""

from functools import cached_property

import torch
from botorch.acquisition import AcquisitionFunction
from botorch.models.model import Model
from botorch.utils.transforms import t_batch_mode_transform
from torch import Tensor

from ...models.hits.beliefs import HitModel
from ...models.hits.gaussian import as_hit_model
from ...objectives import Bounds
from ...support.rows import Rows
from ...support.top_k import lazy_top_k, top_k
from ..protocol import Contenders, PoolScores

Threshold = float | Tensor | Bounds | None

# Below this, probabilities are about to become equal zeros.
UNDERFLOW = 1e-250
# The fewest and the most rows whose bounds give way to their probabilities at a time.
_FIRST_SCORED, _MOST_SCORED = 48, 4096


class ProbabilityOfHit(AcquisitionFunction):
    """The greedy policy: ``P(x is a hit)``.

    Expected hits add up, so the best last batch is the likeliest rows, whatever is pending.

    Args:
        model: A classifier (one of ours, or a GP with a ``BernoulliLikelihood``), or a regression
            model with a Gaussian posterior.
        threshold: For a regression, a hit is ``f(x) >= threshold``. With several outputs give one
            for each, or ``{output: (lower, upper)}`` with ``None`` for an open end.
        observation_noise: Whether the threshold applies to a measurement rather than to ``f``.
    """

    pool_chunk_size = 2**15

    def __init__(
        self, model: Model, threshold: Threshold = None, *, observation_noise: bool = False
    ) -> None:
        super().__init__(model)
        self.set_X_pending(None)
        self._threshold, self._noisy = threshold, observation_noise
        self._hits()  # Refuses a threshold that does not suit the model.

    def _hits(self) -> HitModel:
        return as_hit_model(self.model, self._threshold, self._noisy)

    @t_batch_mode_transform(expected_q=1)
    def forward(self, X: Tensor) -> Tensor:
        """Score ``batch_shape x 1 x d`` rows, giving a ``batch_shape`` tensor."""
        return self._hits().hit_probability(X.squeeze(-2).flatten(0, -2)).view(X.shape[:-2]).to(X)

    def pool_scores(self, choices: Rows, q: int) -> PoolScores:
        """Its scores for a batch of ``q`` among ``N x d`` choices."""
        return _Likeliest(self, choices, self._hits(), q)


class _Likeliest(PoolScores):
    """Hit probabilities, which no pick changes. A bound stands for each until it is needed."""

    def __init__(self, acq: ProbabilityOfHit, choices: Rows, hits: HitModel, q: int) -> None:
        super().__init__(acq, choices, self._likeliest)
        self._hits, self._q, bounds = hits, q, hits.probability_bounds(choices)
        self._p = hits.hit_probability(choices) if bounds is None else bounds
        self._is_exact = torch.full_like(self._p, bounds is None, dtype=torch.bool)
        # The leaders are the likeliest among the rows that have been eligible.
        self._among = torch.zeros_like(self._is_exact)
        self._leaders = torch.empty(0, dtype=torch.long, device=choices.device)

    def add_pending(self, row: int) -> None:
        pass

    @cached_property
    def _log_p(self) -> Tensor:
        return self._hits.log_hit_probability(self.choices)

    def _likeliest(self, choices: Rows, eligible: Tensor) -> Contenders:
        if not self._among.equal(among := self._among | eligible):
            self._among, self._leaders = among, self._leaders[:0]
        while len(row := self._leaders[eligible[self._leaders]][:1]) == 0:
            self._leaders = self._best(max(self._q, 4 * len(self._leaders)))
        if self._p[row] <= UNDERFLOW:
            rows = eligible.nonzero().squeeze(-1)
            row = rows[top_k(self._log_p[rows], 1)]
        return Contenders(row, self._exact(row))

    def _best(self, k: int) -> Tensor:
        rows = self._among.nonzero().squeeze(-1)
        score = None if self._is_exact.all() else lambda at: self._exact(rows[at])
        return rows[lazy_top_k(self._p[rows], score, k, first=_FIRST_SCORED)[0]]

    def _exact(self, rows: Tensor) -> Tensor:
        if len(new := rows[~self._is_exact[rows]]):
            for some in new.split(_MOST_SCORED):
                self._p[some] = self._hits.hit_probability(self.choices[some])
            self._is_exact[new] = True
        return self._p[rows]
