"""Side data as a trend: ``y = weight * t(x) + f(x)``, with the weight integrated out.

The weight's prior mean becomes the GP's mean function, and its variance a linear kernel. That
variance is fitted under a wide prior, so a few measurements can undo the weight or reverse it.
"""

from gpytorch.kernels import Kernel
from gpytorch.means import LinearMean
from torch import Tensor

from ..layout import TREND_SPREAD, Layout
from .kernel import MaternTrendKernel

# The correlation with the outcome that side data is taken to have, before any measurement.
_TRUST = 0.8


class Trends:
    """The trends among ``n x d`` training rows, for one output.

    Those of other outputs have a weight too, which is expected to be 0.
    """

    def __init__(self, X: Tensor, layout: Layout, output: int) -> None:
        blocks = [block for block in layout if block.kind == "trend"]
        self.columns = [block.start for block in blocks]
        self._X, self._centre = X, X[:, self.columns].mean(0)
        self.values = (X[:, self.columns] - self._centre) / TREND_SPREAD
        own = X.new_tensor([block.output == output for block in blocks])
        shares = own / own.sum().clamp_min(1)
        # Outcomes are standardised over the measured rows, where the trend may hardly vary.
        spread = (self.values @ shares).square().mean()
        self.weights = shares * _TRUST * (_TRUST**2 * spread + 1 - _TRUST**2).rsqrt()

    @property
    def expected(self) -> Tensor:
        """What the trends add to the prior mean of each training row."""
        return self.values @ self.weights

    def mean(self, constant: float) -> LinearMean:
        """The prior mean at any row."""
        mean, slopes = LinearMean(self._X.shape[-1]).to(self._X), self.weights / TREND_SPREAD
        mean.weights.data.zero_()[self.columns, 0] = slopes
        mean.bias.data.fill_(constant - slopes @ self._centre)
        return mean

    def kernel(self, variances: list[float]) -> Kernel:
        """The covariance that comes of weights with these variances."""
        scales = TREND_SPREAD * self._centre.new_tensor(variances).rsqrt()
        return MaternTrendKernel(self._centre, scales, 0.0, 1.0, active_dims=self.columns)
