"""A stand-in for a model, through which BoTorch's own criteria get the fast posterior."""

from typing import Any

import torch
from botorch.models.model import Model
from botorch.posteriors import Posterior
from botorch.utils.transforms import is_ensemble
from torch import Tensor

from .dense import DensePosterior
from .known import KnownOutcomes
from .marginals import Predictor, warped_posterior


class FastPosteriorModel(Model):
    """Gives any acquisition function the fast posterior of an exact GP, or of a list of them.

    Other models, and calls with options, are passed to the model's own ``posterior``.
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    @property
    def num_outputs(self) -> int:
        return self.model.num_outputs

    @property
    def batch_shape(self) -> torch.Size:
        return self.model.batch_shape

    @property
    def _is_ensemble(self) -> bool:
        return is_ensemble(self.model)

    def fantasize(self, *args: Any, **options: Any) -> Model:
        return self.model.fantasize(*args, **options)

    def condition_on_observations(self, *args: Any, **options: Any) -> Model:
        return self.model.condition_on_observations(*args, **options)

    def posterior(self, X: Tensor, *args: Any, **options: Any) -> Posterior:
        asked = any(value is not None and value is not False for value in options.values())
        if isinstance(known := self.model, KnownOutcomes) and not (args or asked):
            return known.completed(FastPosteriorModel(known.model).posterior(known.features(X)), X)
        if args or asked or not (gps := Predictor(self.model).exact()):
            return self.model.posterior(X, *args, **options)
        mean, covariance = (
            moment.reshape(*X.shape[:-2], *moment.shape[1:]).to(X) for moment in gps.joint(X)
        )
        # Samples are drawn on the standardised scale, where a Cholesky jitter is free of units.
        latent = DensePosterior(mean, covariance)
        return warped_posterior(latent, gps.warps, gps.shift.T.to(X), gps.scale.T.to(X))
