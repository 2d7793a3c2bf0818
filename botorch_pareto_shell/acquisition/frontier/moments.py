"""Any model, objective and constraints, in the form that the closed forms need."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import torch
from botorch.acquisition.objective import MCAcquisitionObjective
from botorch.models.model import Model
from botorch.utils.sampling import draw_sobol_normal_samples
from botorch.utils.transforms import match_batch_shape
from torch import Tensor

from ...objectives import Bounds, as_bounds
from ...posterior.draws import seeded_sampler
from ...posterior.marginals import (
    InexactPosteriorError,
    MarginalModel,
    Predictor,
    refuse_one_to_many,
    unwarp,
)
from ...support.rows import Rows, blocks

_DRAWS = 32
_CHUNK_SIZE = 256


class ObjectiveMoments(MarginalModel):
    """The objectives, and after them what is constrained, as independent Gaussians.

    Their means and variances come from fixed draws of the model's outputs, and are exact for linear
    functions of independent Gaussians. ``probe`` is one point, as ``1 x d``.

    Attributes:
        objectives: Which of its outputs are the objectives.
        bounds: The constraints, on the others.
    """

    def __init__(
        self,
        model: Model,
        objective: MCAcquisitionObjective,
        constraints: Sequence[Callable[[Tensor], Tensor]] | Bounds,
        probe: Tensor,
    ) -> None:
        super().__init__()
        refuse_one_to_many(model)
        self.model, self.objective, m = model, objective, model.num_outputs
        self._limited: list[Callable[..., Tensor]]
        if isinstance(constraints, Mapping):
            bounds = as_bounds(constraints, m)
            self._limited = [lambda Y, i=i: Y[..., i] for i in bounds]
            limits = list(bounds.values())
        else:
            self._limited, limits = list(constraints), [(-torch.inf, 0.0)] * len(constraints)
        self.objectives = list(range(objective(probe.new_zeros(1, 1, m), X=probe).shape[-1]))
        self.bounds = dict(enumerate(limits, len(self.objectives)))
        self._dtype = probe.dtype
        try:
            marginals = Predictor(model)(probe)
            self._is_independent = marginals.gaussian and marginals.correlation is None
        except InexactPosteriorError:
            self._is_independent = False
        half = draw_sobol_normal_samples(m, max(_DRAWS // 2, 2 * m), probe.device, torch.double, 0)
        # Opposite pairs with a covariance of exactly 1.
        normals = torch.cat([half, -half])
        self._normals = torch.linalg.qr(normals).Q * len(normals) ** 0.5

    @property
    def num_outputs(self) -> int:
        return len(self.objectives) + len(self.bounds)

    def posterior(self, X: Tensor, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("ObjectiveMoments predicts each row on its own: use marginals.")

    def marginals(self, X: Rows, pending: Tensor | None, noisy: bool) -> tuple[Tensor, Tensor]:
        """Means and variances (``N x m``), were the pending rows seen at their means."""
        X = X[:].to(self._dtype)
        pending = X[:0] if pending is None else pending.to(X)
        if self._is_independent:
            latent = Predictor(self.model)(X, pending, noisy)
            Y = unwarp(latent.mean.T + latent.std.T * self._normals[:, None], latent.warps)
        else:
            Y = torch.cat([self._draws(x, pending, noisy) for x in blocks(X, _CHUNK_SIZE)], 1)
        limited = [function(Y)[..., None] for function in self._limited]
        objectives = self.objective(Y, X=X).reshape(*Y.shape[:-1], len(self.objectives))
        values = torch.cat([objectives, *limited], -1)
        mean = values.mean(0)
        return mean, (values - mean).square().mean(0)

    def _draws(self, X: Tensor, pending: Tensor, noisy: bool) -> Tensor:
        """``S x N x m`` draws from the model, less what those of the pending rows explain."""
        X = X.unsqueeze(-2)
        options: dict[str, Any] = {"observation_noise": True} if noisy else {}
        joint = torch.cat([match_batch_shape(pending, X), X], -2)
        posterior = self.model.posterior(joint, **options)
        samples = seeded_sampler(posterior, 4 * max(_DRAWS, len(pending)), 0)(posterior).double()
        # The members of an ensemble count as further draws: N x m x S x (p + 1).
        samples = samples.movedim(1, -3).flatten(0, -4).permute(1, 3, 0, 2)
        known, own = (samples - samples.mean(-2, keepdim=True)).split([len(pending), 1], -1)
        explained = known @ (known.pinverse(1e-6) @ own)
        return (samples[..., -1:] - explained)[..., 0].permute(2, 0, 1)
