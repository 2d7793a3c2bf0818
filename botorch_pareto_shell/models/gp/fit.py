"""A GP for each outcome: a Matern 3/2 kernel plus a linear trend, and its like for molecules."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from botorch.models import ModelListGP, SingleTaskGP
from botorch.models.transforms.outcome import OutcomeTransform, Standardize
from gpytorch.constraints import GreaterThan
from gpytorch.kernels import Kernel
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood, GaussianLikelihood
from torch import Tensor

from ..layout import DESCRIPTOR_SPREAD, Layout, fingerprint_spans, numeric_layout, plain_columns
from .kernel import MaternTrendKernel
from .likelihood import (
    FACTOR_SPREAD,
    Hyperparameters,
    MarginalLikelihood,
    maximise_together,
)
from .tanimoto import FingerprintKernel, FingerprintTerms
from .trend import Trends
from .warp import LogScale, rank_warp

# Hyperparameters come from at most this many rows. Predictions use them all.
MAX_FIT_ROWS = 400
# Plain values win if their error is lower by this factor, on a shell of at least so many rows.
_CLEARLY, _FEWEST_IN_SHELL = 1.2, 5
# The standard deviation of a number with a few levels on [0, 1].
_NUMBER_SPREAD = 0.1**0.5
_DESCRIPTOR_FACTOR_SPREAD = 0.4


def fit_gp(
    X: Tensor,
    Y: Tensor,
    Yvar: Tensor | None = None,
    layout: Layout | None = None,
    seed: int = 0,
    *,
    shell: Tensor | None = None,
    logs: Collection[int] = (),
) -> ModelListGP:
    """Fit a GP to each column of ``Y``, on the rows where it is not NaN.

    Args:
        X: ``n x d`` features, scaled to about the unit cube.
        Y: ``n x m`` outcomes in their own units, which are also those of the predictions.
        Yvar: Known noise variances. Unless all are 0, what the features do not explain is fitted as
            further noise. An outcome with a NaN among them has all its noise fitted.
        layout: The columns of one category share a length scale. By default all are numbers.
        seed: Chooses the rows for the hyperparameters, past ``MAX_FIT_ROWS``.
        shell: ``n`` booleans. If given, each outcome is modelled halfway between its rank and its
            value, unless the value alone predicts these rows clearly better. By default it is
            modelled by its value.
        logs: The columns of ``Y`` whose logarithm takes the place of their value.
    """
    if (Y[:, list(logs)] <= 0).any():
        raise ValueError(f"Expected positive values in the columns {list(logs)}, given as logs.")
    layout = numeric_layout(X.shape[-1]) if layout is None else layout
    measured = ~Y.isnan().T
    models: dict[int, SingleTaskGP] = {}
    for first, rows in enumerate(measured):
        if first not in models:
            alike = (measured == rows).all(-1).nonzero()[:, 0].tolist()
            design = _Design(X[rows], layout, seed)
            outcomes = [
                _Outcome.of(Y, Yvar, rows, i, Trends(design.X, layout, i), i in logs) for i in alike
            ]
            near = None if shell is None else shell[rows]
            fitted = _fit_together(design, outcomes, near)
            models.update(zip(alike, fitted, strict=True))
    return ModelListGP(*(models[i] for i in range(len(models)))).eval().requires_grad_(False)


class _Outcome(NamedTuple):
    Y: Tensor  # n x 1
    Yvar: Tensor | None
    trends: Trends
    is_log: bool

    @classmethod
    def of(
        cls, Y: Tensor, Yvar: Tensor | None, rows: Tensor, i: int, trends: Trends, is_log: bool
    ) -> "_Outcome":
        noise = None if Yvar is None else Yvar[rows, i : i + 1]
        noise = None if noise is None or noise.isnan().any() else noise
        return cls(Y[rows, i : i + 1], noise, trends, is_log)

    @property
    def varies(self) -> bool:
        return bool((self.Y[0] != self.Y).any())

    def plain(self) -> OutcomeTransform:
        if self.is_log and self.varies:
            return LogScale(self.Y)
        return Standardize(1, min_stdv=0.0 if self.varies else 1.0)


def column_priors(layout: Layout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The plain columns' weights and features, and how freely each feature's length scale varies.

    A category is one feature. Descriptors are one each, but are held close together, and ``w`` of
    them weigh as much as ``sqrt(w)`` numbers.
    """
    weights: list[float] = []
    features: list[int] = []
    spreads: list[float] = []
    for block in layout:
        width = block.stop - block.start
        if block.kind == "descriptors":
            weights += [_NUMBER_SPREAD / DESCRIPTOR_SPREAD / width**0.25] * width
            features += range(len(spreads), len(spreads) + width)
            spreads += [_DESCRIPTOR_FACTOR_SPREAD] * width
        elif block.kind != "fingerprint":
            weights += [1.0] * width
            features += [len(spreads)] * width
            spreads += [FACTOR_SPREAD]
    return np.array(weights), np.array(features, dtype=int), np.array(spreads)


class _Design:
    """What the likelihood needs of the features, for all outcomes measured on the same rows."""

    def __init__(self, X: Tensor, layout: Layout, seed: int) -> None:
        self.X, self.columns = X, plain_columns(layout)
        self.rows = np.sort(np.random.default_rng(seed).permutation(len(X))[:MAX_FIT_ROWS])
        self.molecules = FingerprintTerms(fingerprint_spans(layout), X)
        self.weights, features, self._spreads = column_priors(layout)
        self.centre, some = X[:, self.columns].mean(0), X[self.rows]
        centred = (some[:, self.columns] - self.centre).numpy(force=True)
        grams = [K.numpy(force=True) for K in self.molecules(some, some)]
        shape = (-1, len(some), len(some))
        self._features = (centred * self.weights, features, np.reshape(grams, shape))

    def likelihood(self, transform: OutcomeTransform, outcome: _Outcome) -> MarginalLikelihood:
        Y, Yvar = transform(outcome.Y, outcome.Yvar)
        y = Y[self.rows, 0].numpy(force=True)
        noise = None if Yvar is None else Yvar[self.rows, 0].numpy(force=True)
        X, features, grams = self._features
        if not outcome.trends.columns:
            return MarginalLikelihood(X, features, grams, y, noise, True, self._spreads)
        t, expected = (
            values[self.rows].numpy(force=True)
            for values in (outcome.trends.values, outcome.trends.expected)
        )
        grams = np.concatenate([grams, np.einsum("ik,jk->kij", t, t)])
        return MarginalLikelihood(X, features, grams, y, noise, True, self._spreads, expected)


def _fit_together(
    design: _Design, outcomes: list[_Outcome], shell: Tensor | None
) -> list[SingleTaskGP]:
    """Fit on the warped scale if there is a shell, then again where values are clearly better."""
    transforms = [
        rank_warp(outcome.Y[:, 0]) if shell is not None and outcome.varies else outcome.plain()
        for outcome in outcomes
    ]
    likelihoods = list(map(design.likelihood, transforms, outcomes))
    models = []
    for outcome, transform, warped, best in zip(
        outcomes, transforms, likelihoods, maximise_together(likelihoods), strict=True
    ):
        if shell is not None and outcome.varies:
            values = design.likelihood(plain := outcome.plain(), outcome)
            if _is_clearly_better(values.y, warped, best, shell[design.rows].numpy(force=True)):
                transform, best = plain, values.maximise()
        models.append(_model(design, outcome, transform, best))
    return models


def _is_clearly_better(
    values: np.ndarray, likelihood: MarginalLikelihood, fit: Hyperparameters, shell: np.ndarray
) -> bool:
    """Whether plain values predict the shell's rows better, when each is left out."""
    warped, expected = likelihood.y, likelihood.expected
    near, order = shell if shell.sum() >= _FEWEST_IN_SHELL else slice(None), warped.argsort()

    def error(y: np.ndarray) -> float:
        """On the warped scale, where no outlier decides. One fit's covariance serves both."""
        predicted = np.interp(fit.held_out(y - expected) + expected, y[order], warped[order])
        return float(np.square(predicted - warped)[near].sum())

    return _CLEARLY * error(values) < error(warped)


def _model(
    design: _Design, outcome: _Outcome, transform: OutcomeTransform, best: Hyperparameters
) -> SingleTaskGP:
    X, spans, (Y, Yvar, trends, _) = design.X, design.molecules.spans, outcome
    known, variances = transform(Y, Yvar)[1], best.variances.tolist()
    molecules = len(variances) - len(trends.columns)
    kernel: Kernel = MaternTrendKernel(
        design.centre,
        X.new_tensor(best.lengthscales / design.weights),
        best.amplitude,
        best.slope,
        active_dims=design.columns.tolist() if spans else None,
    )
    if spans:
        molecular = FingerprintKernel(design.molecules, variances[:molecules])
        # Over no column the Matern kernel is a constant, for which the fitted mean stands in.
        kernel = kernel + molecular if len(design.columns) else molecular
    if trends.columns:
        kernel += trends.kernel(variances[molecules:])
    if known is None:
        likelihood = GaussianLikelihood(noise_constraint=GreaterThan(0.0, transform=None))
    else:
        likelihood = FixedNoiseGaussianLikelihood(known[:, 0] + best.noise)
    model = SingleTaskGP(
        X, Y, likelihood=likelihood, covar_module=kernel, outcome_transform=transform
    )
    if trends.columns:
        model.mean_module = trends.mean(best.mean)
    else:
        model.mean_module.raw_constant.data.fill_(best.mean)
    if known is None:
        likelihood.raw_noise.data.fill_(best.noise)
    return model
