"""A GP for each outcome: a Matern 3/2 kernel plus a linear trend, and its like for molecules."""

import numpy as np
import torch
from botorch.models import ModelListGP, SingleTaskGP
from botorch.models.transforms.outcome import OutcomeTransform, Standardize
from gpytorch.constraints import GreaterThan
from gpytorch.kernels import Kernel
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood, GaussianLikelihood
from torch import Tensor

from ..layout import Layout, fingerprint_spans, numeric_layout, plain_columns
from .kernel import MaternTrendKernel
from .likelihood import MIN_NOISE, Hyperparameters, MarginalLikelihood
from .tanimoto import FingerprintKernel, FingerprintTerms
from .warp import rank_warp

# Hyperparameters come from at most this many rows. Predictions use them all.
MAX_FIT_ROWS = 400
# Values replace ranks if their error is lower by this factor, on a shell of at least so many rows.
_CLEARLY, _FEWEST_IN_SHELL = 1.2, 5


def fit_gp(
    X: Tensor,
    Y: Tensor,
    Yvar: Tensor | None = None,
    layout: Layout | None = None,
    seed: int = 0,
    *,
    shell: Tensor | None = None,
) -> ModelListGP:
    """Fit a GP to each column of ``Y``, on the rows where it is not NaN.

    Args:
        X: ``n x d`` features, scaled to about the unit cube.
        Y: ``n x m`` outcomes in their own units, which are also those of the predictions.
        Yvar: Known noise variances. An outcome with a NaN among them has its noise fitted.
        layout: The columns of one category share a length scale. By default all are numbers.
        seed: Chooses the rows for the hyperparameters, past ``MAX_FIT_ROWS``.
        shell: ``n`` booleans. If given, each outcome is modelled by its rank unless its plain value
            predicts these rows clearly better. By default it is modelled by its value.
    """
    layout = numeric_layout(X.shape[-1]) if layout is None else layout
    models, design = [], None
    for i, measured in enumerate(~Y.isnan().T):
        if design is None or not torch.equal(design.measured, measured):
            design = _Design(X, measured, layout, seed)
        noise = None if Yvar is None else Yvar[measured, i : i + 1]
        known = None if noise is None or noise.isnan().any() else noise
        models.append(_fit_one(design, Y[measured, i : i + 1], known, shell))
    return ModelListGP(*models).eval().requires_grad_(False)


class _Design:
    """What the likelihood needs of the features, for all outcomes measured on the same rows."""

    def __init__(self, X: Tensor, measured: Tensor, layout: Layout, seed: int) -> None:
        self.X, self.measured = X[measured], measured
        self.rows = np.sort(np.random.default_rng(seed).permutation(len(self.X))[:MAX_FIT_ROWS])
        self.columns = plain_columns(layout)
        self.molecules = FingerprintTerms(fingerprint_spans(layout), self.X)
        widths = [block.stop - block.start for block in layout if block.kind != "fingerprint"]
        self.centre, some = self.X[:, self.columns].mean(0), self.X[self.rows]
        centred = (some[:, self.columns] - self.centre).numpy(force=True)
        # The trend's variance is fitted as that of the outcome which it explains.
        self.spread = centred.var(0).sum() or 1.0
        similarities = [K.numpy(force=True) for K in self.molecules(some, some)]
        grams = np.stack([centred @ centred.T / self.spread, *similarities])
        self._features = (centred, np.repeat(np.arange(len(widths)), widths), grams)

    def likelihood(self, targets: Tensor, known: Tensor | None) -> MarginalLikelihood:
        noise = None if known is None else known[self.rows, 0].numpy(force=True)
        return MarginalLikelihood(*self._features, targets[self.rows, 0].numpy(force=True), noise)


def _choose_scale(
    design: _Design, Y: Tensor, Yvar: Tensor | None, shell: Tensor | None
) -> tuple[OutcomeTransform, Hyperparameters]:
    """Values or ranks, by the leave-one-out error on the shell, with the best hyperparameters."""
    varies = bool((Y[0] != Y).any())
    plain = Standardize(1, min_stdv=0.0 if varies else 1.0)
    values = design.likelihood(*plain(Y, Yvar))
    if shell is None or not varies:
        return plain, values.maximise()
    warp = rank_warp(Y[:, 0])
    ranks = design.likelihood(*warp(Y, Yvar))
    best = ranks.maximise()
    near = shell[design.measured][design.rows].numpy(force=True)
    near = near if near.sum() >= _FEWEST_IN_SHELL else np.ones_like(near)
    order = ranks.y.argsort()

    def error(scale: MarginalLikelihood) -> float:
        """In normal scores, where no outlier decides. One fit's covariance serves both scales."""
        predicted = np.interp(best.held_out(scale.y), scale.y[order], ranks.y[order])
        return float(np.square(predicted - ranks.y)[near].sum())

    return (plain, values.maximise()) if _CLEARLY * error(values) < error(ranks) else (warp, best)


def _fit_one(design: _Design, Y: Tensor, Yvar: Tensor | None, shell: Tensor | None) -> SingleTaskGP:
    transform, best = _choose_scale(design, Y, Yvar, shell)
    X, spans, known = design.X, design.molecules.spans, transform(Y, Yvar)[1]
    kernel: Kernel = MaternTrendKernel(
        design.centre,
        X.new_tensor(best.lengthscales),
        best.amplitude,
        best.variances[0] / design.spread,
        active_dims=design.columns.tolist() if spans else None,
    )
    if spans:
        molecular = FingerprintKernel(design.molecules, best.variances[1:].tolist())
        # Over no column the Matern kernel is a constant, for which the fitted mean stands in.
        kernel = kernel + molecular if len(design.columns) else molecular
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
