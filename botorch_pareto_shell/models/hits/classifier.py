"""A GP classifier: a probit link, with the posterior found by expectation propagation."""

import math

import numpy as np
import torch
from botorch.models import SingleTaskGP
from gpytorch.kernels import Kernel
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood
from gpytorch.means import ConstantMean, Mean
from scipy.special import ndtri
from torch import Tensor

from ...posterior.cross_covariance import covariance
from ...support.rows import Rows
from ..gp.fit import MAX_FIT_ROWS, column_priors
from ..gp.kernel import MaternTrendKernel
from ..gp.likelihood import MarginalLikelihood
from ..gp.tanimoto import FingerprintKernel, FingerprintTerms
from ..gp.trend import Trends
from ..layout import DESCRIPTOR_SPREAD, Layout, fingerprint_spans, numeric_layout, plain_columns
from .beliefs import Beliefs, HitModel
from .gaussian import GaussianHits
from .neighbors import as_labels
from .propagation import expectation_propagation

# Before any label, hits are taken to be this rare, with the weight of so many labels.
_PRIOR_RATE, _PRIOR_LABELS = 0.05, 10
_LATENT_VARIANCE = (1.0, 9.0)
_WEIGHT_VARIANCE = 1.0  # of a trend's weight, which a few labels cannot fit
_LEAST_DISTANCE = 2.5  # in length scales


class GPClassifier(SingleTaskGP, HitModel):
    """``P(hit) = Phi(f(x))`` with a GP prior on ``f``. ``fit_gp_classifier`` makes one.

    Expectation propagation replaces each label by a noisy measurement of ``f``, so this is an
    exact GP over those, and ``posterior`` is that of ``f``.

    Args:
        train_X: ``n x d`` observed rows.
        train_Y: ``n x 1`` labels, 1 for a hit and 0 for a miss.
        covar_module: The prior covariance of ``f``, which is not fitted further.
        mean: Its prior mean: a constant, or a module.
    """

    def __init__(
        self, train_X: Tensor, train_Y: Tensor, covar_module: Kernel, mean: float | Mean = 0.0
    ) -> None:
        y = as_labels(train_X, train_Y)
        if (y % 1).any():
            raise ValueError(f"Expected labels of 0 or 1, got {y[(y % 1).argmax()]}.")
        K = covariance(covar_module.to(train_X), train_X).numpy(force=True)
        if not isinstance(mean, Mean):
            constant, mean = mean, ConstantMean().to(train_X)
            mean.raw_constant.data.fill_(constant)
        sites = expectation_propagation(K, 2 * y - 1, mean(train_X).numpy(force=True))
        values, variances = map(train_X.new_tensor, sites)
        super().__init__(
            train_X,
            values[:, None],
            likelihood=FixedNoiseGaussianLikelihood(variances),
            covar_module=covar_module,
            mean_module=mean,
            outcome_transform=None,
        )
        self.eval().requires_grad_(False)

    @property
    def _hits(self) -> GaussianHits:
        return GaussianHits(self, {0: (0.0, math.inf)}, probit=True)

    def hit_probability(self, X: Rows) -> Tensor:
        return self._hits.hit_probability(X)

    def probability_bounds(self, X: Rows) -> Tensor | None:
        return self._hits.probability_bounds(X)

    def probability_quantile(self, X: Rows, share: float) -> Tensor:
        """A quantile of ``Phi(f(x))`` at each of ``n x d`` rows."""
        return torch.special.ndtr(self._hits.predictor(X).quantile(float(ndtri(share)))[:, 0])

    def beliefs(self, X: Rows, unobserved: np.ndarray, reach: int) -> tuple[Beliefs, np.ndarray]:
        return self._hits.beliefs(X, unobserved, reach)


def fit_gp_classifier(
    X: Tensor, Y: Tensor, layout: Layout | None = None, seed: int = 0
) -> GPClassifier:
    """Fit a classifier to ``n x 1`` labels on ``n x d`` features, scaled as for ``fit_gp``.

    The kernel is Matern 3/2, plus Tanimoto for molecules, with the hyperparameters of a regression
    on the labels. Its ratio of signal to noise becomes the variance of ``f``, and its mean, in
    which a cluster of rows counts about once, the hit rate.
    """
    y = as_labels(X, Y)
    layout = numeric_layout(X.shape[-1]) if layout is None else layout
    spans, columns = fingerprint_spans(layout), plain_columns(layout)
    weights, feature, factor_spread = column_priors(layout)
    rows = np.random.default_rng(seed).permutation(len(X))[:MAX_FIT_ROWS]
    molecules, some = FingerprintTerms(spans), X[rows]
    similarities = [K.numpy(force=True) for K in molecules(some, some)]
    best = MarginalLikelihood(
        X=some[:, columns].numpy(force=True) * weights,
        feature=feature,
        grams=np.reshape(similarities, (-1, len(rows), len(rows))),
        y=(y[rows] - y.mean()) / (y.std() or 1.0),
        factor_spread=factor_spread,
    ).maximise()

    amplitude = best.amplitude if len(columns) else 0.0
    signal = amplitude + best.variances.sum()
    variance = float(np.clip(signal / best.noise, *_LATENT_VARIANCE))
    terms: list[Kernel] = []
    if spans:
        terms.append(FingerprintKernel(molecules, (best.variances * variance / signal).tolist()))
    if len(columns):
        # A run of misses is best explained by one long length scale, which would rule out all but
        # the table's edges. Hits are local, so two random rows are kept far enough apart.
        fitted = best.lengthscales / weights
        distance = math.sqrt(_mean_squared_gaps(layout) @ fitted**-2)
        lengthscales = X.new_tensor(fitted * min(1.0, distance / _LEAST_DISTANCE))
        centre, scale = X[:, columns].mean(0), amplitude * variance / signal
        terms.append(
            MaternTrendKernel(centre, lengthscales, scale, 0, active_dims=columns.tolist())
        )
    rate = np.clip(y.mean() + y.std() * best.mean, y.mean() / 4, y.mean())
    rate = (len(y) * rate + _PRIOR_LABELS * _PRIOR_RATE) / (len(y) + _PRIOR_LABELS)
    kernel = terms[0] if len(terms) == 1 else terms[0] + terms[1]
    mean, trends = float(ndtri(rate)) * math.sqrt(1 + variance), Trends(X, layout, 0)
    if not trends.columns:
        return GPClassifier(X, Y, kernel, mean)
    kernel += trends.kernel([_WEIGHT_VARIANCE] * len(trends.columns))
    return GPClassifier(X, Y, kernel, trends.mean(mean))


def _mean_squared_gaps(layout: Layout) -> np.ndarray:
    """The squared difference to expect between two random rows, in each plain column."""
    gaps: list[float] = []
    for block in layout:
        width = block.stop - block.start
        if block.kind == "descriptors":
            gaps += [2 * DESCRIPTOR_SPREAD**2] * width
        elif block.kind != "fingerprint":
            gaps += [1 / 6 if width == 1 else 2 / width] * width
    return np.array(gaps)
