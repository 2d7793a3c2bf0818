"""Censored values, each replaced by what a GP believes of it given that it is beyond its bound."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..evidence import Evidence
from ..models.gp.warp import LogScale
from ..models.hits.propagation import expectation_propagation
from ..posterior.exact_gp import ExactPosterior
from .replicates import FitGP

# A bound is a probit step of this width, in standard deviations of the outcome.
_STEP = 0.03


def uncensored(evidence: Evidence, fit: FitGP, logs: Collection[int] = ()) -> Evidence:
    """The evidence with the posterior mean and variance in place of each bound.

    This is the expectation step for a likelihood with bounds, so every model can learn from them.
    The outcomes in ``logs`` are inferred on a log scale, and so stay positive.
    """
    if evidence.censored is None:
        return evidence
    Y, sides = evidence.Y.clone(), evidence.censored
    Yvar = torch.full_like(Y, torch.nan) if evidence.Yvar is None else evidence.Yvar.clone()
    for i in sides.any(0).nonzero()[:, 0].tolist():
        at = ~Y[:, i].isnan()
        X, y, side = evidence.X[at], Y[at, i], sides[at, i]
        if i in logs and len(y.unique()) > 1:
            scale = LogScale(y)
            guess, doubt = scale.untransform(*_beyond(X, scale.to_latent(y), side, fit))
            Y[at, i] = guess.where(side != 0, y)
        else:
            Y[at, i], doubt = _beyond(X, y, side, fit)
        assert doubt is not None
        Yvar[at, i] = Yvar[at, i].nan_to_num().maximum(doubt)
    # Strictly beyond, so that a value and what was written tell on which side its bound is.
    Y = Y.where(
        (sides == 0) | ((Y - evidence.Y) * sides > 0), evidence.Y.nextafter(sides * torch.inf)
    )
    return replace(evidence, Y=Y, Yvar=Yvar, censored=None, written=evidence.Y)


def _beyond(X: Tensor, y: Tensor, sides: Tensor, fit: FitGP) -> tuple[Tensor, Tensor]:
    """The means and variances of ``n`` values, of which those with a side are bounds."""
    at, guess = sides != 0, y.clone()
    bounds, sides = y[at], sides[at]
    spread = float(y.std(correction=0)) or float(y[0].abs()) / 2 or 1.0
    # The first GP is fitted to a guess: the mean of the values beyond the bound, if there are any.
    further = (y[~at] - bounds[:, None]) * sides[:, None] > 0
    typical = further.to(y) @ y[~at] / further.sum(1)
    guess[at] = typical.where(further.any(1), bounds + sides * spread)
    if len(guess.unique()) < 2:
        return guess, at * spread**2
    model = fit(X, guess[:, None], shell=torch.ones_like(at)).models[0]
    transform, (precision, alpha) = model.outcome_transform, ExactPosterior(model).precision()
    # Given the exact values alone, the censored ones are N(mean, K) on the GP's scale.
    K = precision[0][at][:, at].inverse()
    mean = model.train_targets[at] - K @ alpha[0][at]
    margins = (mean - transform(bounds[:, None])[0][:, 0]) / _STEP
    prior, signs, means = (x.numpy(force=True) for x in (K / _STEP**2, sides, margins))
    sites = expectation_propagation(prior, signs, means)
    values, variances = y.new_tensor(np.array(sites))
    gain = torch.linalg.solve(K + (variances * _STEP**2).diag(), K).T
    mean, variance = mean + gain @ (values - margins) * _STEP, (K - gain @ K).diagonal().relu()
    mean, variance = (x[:, 0] for x in transform.untransform(mean[:, None], variance[:, None]))
    guess[at] = mean.where((mean - bounds) * sides > 0, bounds)
    return guess, torch.zeros_like(y).masked_scatter(at, variance)
