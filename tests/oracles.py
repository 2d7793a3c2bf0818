"""Slow, plain versions of what the package computes, and the models that the tests share."""

import itertools

import numpy as np
import torch
from botorch.models import ModelListGP, MultiTaskGP, SingleTaskGP
from botorch.models.model import Model
from botorch.models.transforms import Normalize
from botorch.posteriors import GPyTorchPosterior
from gpytorch.distributions import MultitaskMultivariateNormal
from hypothesis import strategies as st
from linear_operator.operators import DiagLinearOperator
from scipy.stats import norm

from botorch_pareto_shell.acquisition import LogProbabilityNonDominated, TargetObjective
from botorch_pareto_shell.models.gp.warp import rank_warp


def peel(Y):
    """Stratum numbers, by comparing every pair and removing one front at a time."""
    left, numbers, s = set(range(len(Y))), [0] * len(Y), 0
    while left:
        s += 1
        front = {i for i in left if not any(all(Y[j] >= Y[i]) and any(Y[j] > Y[i]) for j in left)}
        for i in front:
            numbers[i] = s
        left -= front
    return numbers


def pnd_on_grid(mean, std, baseline):
    """P(non-dominated), summed over every cell of the grid that the baseline's values make."""
    baseline = np.asarray(baseline)
    edges = [np.concatenate([[-np.inf], np.unique(column), [np.inf]]) for column in baseline.T]
    total = np.zeros(len(mean))
    for cell in itertools.product(*(itertools.pairwise(e) for e in edges)):
        low, high = np.array(cell).T
        if not (baseline >= high).all(1).any():
            total += (norm.cdf(high, mean, std) - norm.cdf(low, mean, std)).prod(1)
    return total


def share_non_dominated(samples, baseline):
    """Equation 13 by counting ``S x N x M`` samples."""
    y = samples.unsqueeze(-2)
    return (~((baseline >= y).all(-1) & (baseline > y).any(-1)).any(-1)).double()


@st.composite
def tied_outcomes(draw, max_rows=8, objectives=(1, 4)):
    """Small matrices on a coarse grid: full of ties, duplicates and constant columns."""
    M, levels = draw(st.integers(*objectives)), draw(st.integers(0, 4))
    row = st.lists(st.integers(0, levels), min_size=M, max_size=M)
    return torch.tensor(draw(st.lists(row, min_size=1, max_size=max_rows)), dtype=torch.double)


class Stated(Model):
    """Reads a row as ``m`` means and ``m`` standard deviations of independent Gaussians."""

    batch_shape = torch.Size()

    def __init__(self, m):
        super().__init__()
        self.m = m

    @property
    def num_outputs(self):
        return self.m

    def posterior(self, X, **options):
        mean, std = X.chunk(2, dim=-1)
        covariance = DiagLinearOperator(std.square().flatten(-2))
        return GPyTorchPosterior(MultitaskMultivariateNormal(mean, covariance))


def stated_rows(n, m, centre=1.0):
    mean = centre + 1.5 * torch.randn(n, m, dtype=torch.double)
    return torch.cat([mean, 0.2 + torch.rand(n, m, dtype=torch.double)], -1)


def trade_off(n=14, m=2, dtype=torch.double):
    """Points in the unit square, and ``m`` outcomes that conflict."""
    X = torch.rand(n, 2, dtype=torch.double, generator=torch.Generator().manual_seed(1))
    angles = torch.arange(m) * 2.1
    Y = torch.cos(3 * X[:, :1] + angles) + X[:, 1:] * (1 + angles / 5)
    return X.to(dtype), Y.to(dtype)


def single_task(X, Y, **options):
    model = SingleTaskGP(X, Y, **options)
    if "covar_module" not in options:
        model.covar_module.lengthscale = 0.25 + 0.1 * torch.rand_like(
            model.covar_module.lengthscale
        )
    return model.eval()


def ranked_gp(X, Y):
    """Each output modelled by its rank."""
    return ModelListGP(*(single_task(X, y[:, None], outcome_transform=rank_warp(y)) for y in Y.T))


def model_list(X, Y):
    """Each output on rows of its own, with its own input transform."""
    return ModelListGP(
        *(
            single_task(X[i:], Y[i:, i : i + 1], input_transform=Normalize(X.shape[-1]))
            for i in range(Y.shape[-1])
        )
    )


def multi_task(X, Y, output_tasks=None):
    tasks = [torch.cat([X, torch.full_like(X[:, :1], i)], -1) for i in range(Y.shape[-1])]
    return MultiTaskGP(torch.cat(tasks), Y.T.reshape(-1, 1), -1, output_tasks=output_tasks).eval()


def stated_pnd(baseline, constrained):
    """Log PND on a ``Stated`` model: plain, or with a target and two constraints."""
    M = baseline.shape[-1]
    options = {
        "objective": TargetObjective(torch.ones(M - 1), [1.0] + [None] * (M - 2)),
        "constraints": {0: (0.5, None), M - 1: (None, 2.0)},
    }
    return LogProbabilityNonDominated(Stated(M), baseline, **(options if constrained else {}))
