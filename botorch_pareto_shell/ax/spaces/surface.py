"""A planner's models over the coordinates of a search space, for our search and for Ax's cards."""

from collections.abc import Callable, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from ax.core.search_space import SearchSpaceDigest
from ax.generators.torch.botorch_modular.generator import BoTorchGenerator
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior
from botorch.utils.sampling import draw_sobol_samples
from gpytorch.distributions import MultivariateNormal
from linear_operator.operators import DiagLinearOperator
from torch import Tensor

from ...posterior.marginals import MarginalModel, Predictor
from ...support.rows import Rows
from .parameters import ParameterSpace


class Surface(MarginalModel):
    """Some outputs of a model of features, by default all, as a model of coordinates."""

    def __init__(
        self, model: Model, space: ParameterSpace, outputs: Sequence[int] | None = None
    ) -> None:
        super().__init__()
        self.model, self._space = model, space
        self._outputs = list(range(model.num_outputs) if outputs is None else outputs)

    @property
    def num_outputs(self) -> int:
        return len(self._outputs)

    def subset_output(self, idcs: list[int]) -> "Surface":
        return Surface(self.model, self._space, [self._outputs[i] for i in idcs])

    def marginals(self, X: Rows, pending: Tensor | None, noisy: bool) -> tuple[Tensor, Tensor]:
        waiting = None if pending is None else self._space.features(pending)
        mean, std = Predictor(self.model)(self._space.features(X[:]), waiting, noisy).moments()
        return mean[self._outputs].T, std[self._outputs].T.square()

    def posterior(self, X: Tensor, *args: Any, **kwargs: Any) -> GPyTorchPosterior:
        """For Ax's sensitivities: of one output, with each of ``n x d`` points on its own.

        It is standardised, as Ax's own models are. Its estimates drown in noise under an offset.
        """
        (mean,), (variance,) = (moment.T for moment in self.marginals(X.double(), None, False))
        spread, centre = self._spread_and_centre
        variance = DiagLinearOperator(variance / spread**2)
        return GPyTorchPosterior(MultivariateNormal((mean - centre) / spread, variance))

    @cached_property
    def _spread_and_centre(self) -> tuple[float, float]:
        points = draw_sobol_samples(self._space.bounds, 256, 1, seed=0)[:, 0]
        means = self.marginals(points, None, False)[0].detach()
        return float(means.std()) or 1.0, float(means.mean())


class SurfaceGenerator(BoTorchGenerator):
    """What Ax's sensitivity card reads of a generator.

    ``find`` gives the space, a model and its metrics when they are first needed, or says why not.
    """

    def __init__(self, find: Callable[[], tuple[ParameterSpace, Model, list[str]]]) -> None:
        super().__init__(refit_on_cv=True)
        self._find = find

    @property
    def search_space_digest(self) -> SearchSpaceDigest:
        axes = self._find()[0].axes
        # Ax goes on to draw each feature that has a parameter's name, and fails without an order.
        return SearchSpaceDigest(
            [axis.name if axis.is_ordered else f"{axis.name} (choice)" for axis in axes],
            [(axis.low, axis.high) for axis in axes],
            categorical_features=[i for i, axis in enumerate(axes) if axis.is_category],
        )

    @property
    def surrogate(self) -> Any:
        space, model, metrics = self._find()
        return SimpleNamespace(model=Surface(model, space), outcomes=metrics)
