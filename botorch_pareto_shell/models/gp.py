"""A GP for each outcome: a Matern 3/2 kernel plus a linear trend, and Tanimoto for molecules."""

import numpy as np
from botorch.models import ModelListGP, SingleTaskGP
from botorch.models.transforms.outcome import OutcomeTransform, Standardize
from gpytorch.constraints import GreaterThan
from gpytorch.kernels import Kernel
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood, GaussianLikelihood
from torch import Tensor

from .kernel import MaternTrendKernel
from .layout import Layout, fingerprint_spans, numeric_layout, plain_columns
from .likelihood import MIN_NOISE, MarginalLikelihood
from .tanimoto import FingerprintKernel, fingerprint_terms
from .warp import rank_warp

# Hyperparameters come from at most this many rows. Predictions use them all.
MAX_FIT_ROWS = 400


def fit_gp(
    X: Tensor,
    Y: Tensor,
    Yvar: Tensor | None = None,
    layout: Layout | None = None,
    seed: int = 0,
    *,
    warp: bool = False,
) -> ModelListGP:
    """Fit a GP to each column of ``Y``, on the rows where it is not NaN.

    Args:
        X: ``n x d`` features, scaled to about the unit cube.
        Y: ``n x m`` outcomes in their own units, which are also those of the predictions.
        Yvar: Known noise variances. An outcome with a NaN among them has its noise fitted.
        layout: The columns of one category share a length scale. By default all are numbers.
        seed: Chooses the rows for the hyperparameters, past ``MAX_FIT_ROWS``.
        warp: Whether to model each outcome on a scale that makes it roughly Gaussian.
    """
    layout = numeric_layout(X.shape[-1]) if layout is None else layout
    models = []
    for i, measured in enumerate(~Y.isnan().T):
        noise = None if Yvar is None else Yvar[measured, i : i + 1]
        known = None if noise is None or noise.isnan().any() else noise
        models.append(_fit_one(X[measured], Y[measured, i : i + 1], known, layout, seed, warp))
    return ModelListGP(*models).eval().requires_grad_(False)


def _fit_one(
    X: Tensor, Y: Tensor, Yvar: Tensor | None, layout: Layout, seed: int, warp: bool
) -> SingleTaskGP:
    varies = bool((Y[0] != Y).any())
    transform: OutcomeTransform = (
        rank_warp(Y[:, 0]) if warp and varies else Standardize(1, min_stdv=0.0 if varies else 1.0)
    )
    targets, known = transform(Y, Yvar)
    rows = np.sort(np.random.default_rng(seed).permutation(len(X))[:MAX_FIT_ROWS])
    spans, columns = fingerprint_spans(layout), plain_columns(layout)
    widths = [block.stop - block.start for block in layout if block.kind != "fingerprint"]
    centre = X[:, columns].mean(0)
    centred = (X[rows][:, columns] - centre).numpy(force=True)
    # The trend's variance is fitted as that of the outcome which it explains.
    spread = centred.var(0).sum() or 1.0
    similarities = [K.numpy(force=True) for K in fingerprint_terms(X[rows], X[rows], spans)]
    best = MarginalLikelihood(
        X=centred,
        feature=np.repeat(np.arange(len(widths)), widths),
        grams=np.stack([centred @ centred.T / spread, *similarities]),
        y=targets[rows, 0].numpy(force=True),
        known_noise=None if known is None else known[rows, 0].numpy(force=True),
    ).maximise()

    kernel: Kernel = MaternTrendKernel(
        centre,
        X.new_tensor(best.lengthscales),
        best.amplitude,
        best.variances[0] / spread,
        active_dims=columns.tolist() if spans else None,
    )
    if spans:
        molecular = FingerprintKernel(spans, best.variances[1:].tolist())
        # Over no column the Matern kernel is a constant, for which the fitted mean stands in.
        kernel = kernel + molecular if widths else molecular
    if known is None:
        likelihood = GaussianLikelihood(noise_constraint=GreaterThan(0.0, transform=None))
    else:
        likelihood = FixedNoiseGaussianLikelihood(known[:, 0] + MIN_NOISE)
    model = SingleTaskGP(
        X, Y, likelihood=likelihood, covar_module=kernel, outcome_transform=transform
    )
    model.mean_module.raw_constant.data.fill_(best.mean)
    if known is None:
        likelihood.raw_noise.data.fill_(best.noise)
    return model
