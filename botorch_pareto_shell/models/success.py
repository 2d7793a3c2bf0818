"""The chance that a run gives a result, learned from the runs that did and those that failed."""

import torch
from torch import Tensor
from torch.special import ndtr

from ..posterior.exact_gp import ExactPosterior
from ..posterior.marginals import Predictor
from ..support.rows import Rows
from .gp.fit import fit_gp
from .layout import Layout

# The log odds against a pattern before any run. They also make up for the held-out score's
# optimism, as the hyperparameters have seen every run.
_DOUBT = 2.0
# No one run counts for or against the pattern by more than a surprise of this chance.
_LEAST_CHANCE = 0.02
# A pattern with less weight than this is not looked up.
_NEGLIGIBLE = 0.05


class Success:
    """A GP on 1 for a result and 0 for a failure, averaged with one rate for all rows.

    The two are weighted by how well they predict each run from the others. Failures at random
    therefore give every row the same chance.

    Args:
        X_measured: The ``n x d`` runs that gave a result.
        X_failed: The ``f x d`` runs that did not.
        layout, seed: As for ``fit_gp``.
    """

    def __init__(self, X_measured: Tensor, X_failed: Tensor, layout: Layout, seed: int) -> None:
        X, n = torch.cat([X_measured, X_failed]), len(X_measured)
        worked = torch.arange(len(X), device=X.device) < n
        self.rate, self.weight = (n + 0.5) / (len(X) + 1), 0.0
        if n == 0 or n == len(X):
            return
        y = worked.to(X)
        self._model = fit_gp(X, y[:, None], layout=layout, seed=seed)
        gp = ExactPosterior(self._model.models[0])
        precision, alpha = (part[0] for part in gp.precision())
        std = gp.scale[0] * precision.diagonal().rsqrt()
        held_out = ndtr((y - gp.scale[0] * alpha / precision.diagonal() - 0.5) / std)
        pattern, rate = (
            p.where(worked, 1 - p).clamp_min(_LEAST_CHANCE).log().sum()
            for p in (held_out, (n - y + 0.5) / len(X))
        )
        self.weight = float((pattern - rate - _DOUBT).sigmoid())

    def __call__(self, X: Rows) -> Tensor:
        """The chance of each of ``N x d`` rows."""
        if self.weight < _NEGLIGIBLE:
            return X[:0].new_full((len(X),), self.rate)
        marginals = Predictor(self._model)(X, observation_noise=True)
        pattern = ndtr((marginals.mean[0] - 0.5) / marginals.std[0])
        return self.weight * pattern + (1 - self.weight) * self.rate
