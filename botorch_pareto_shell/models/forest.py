"""The paper's surrogate: a random forest for each outcome, with calibrated uncertainty.

With ``s2(x)`` the variance of the trees' predictions, an outcome is Gaussian with their mean and
the variance ``scale * (s2(x) + floor)``. The spread of the trees ranks the errors well but has the
wrong size, so ``scale`` is fitted to the rows that each tree did not see.
"""

from dataclasses import dataclass
from math import ceil, sqrt
from statistics import NormalDist

import numpy as np
import sklearn
import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.posteriors import GPyTorchPosterior
from gpytorch.distributions import MultitaskMultivariateNormal, MultivariateNormal
from linear_operator.operators import (
    BlockDiagLinearOperator,
    DiagLinearOperator,
    RootLinearOperator,
)
from sklearn.tree import DecisionTreeRegressor
from torch import Tensor

from ..posterior.marginals import MarginalModel
from ..support.rows import Rows

_COVERAGE = 0.9  # That of the intervals which users see.
_Z = NormalDist().inv_cdf((1 + _COVERAGE) / 2)
# Trees that all agree can still be wrong, so this share of the typical variance is always added.
_FLOOR = 0.05
# Rows predicted at once, which bounds the memory for the trees' separate predictions.
_CHUNK = 8192


@dataclass(frozen=True)
class _Forest:
    """The trees of one outcome, which predict it standardised, and their calibration."""

    trees: list[DecisionTreeRegressor]
    centre: float
    unit: float
    scale: float
    floor: float
    noise: float

    def members(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean (``N``) and a root (``N x trees``) of the covariance, the floor left out."""
        each = _predict_each(self.trees, X)
        mean = each.mean(0)
        each -= mean
        each *= self.unit * sqrt(self.scale / (len(each) - 1))
        return self.centre + self.unit * mean, each.T

    def explained_by(self, X: np.ndarray) -> np.ndarray:
        """``E`` such that seeing these rows lowers the variance of another by ``|root E|^2``.

        With ``R = U S V^T`` their root, ``E E^T = R^T (R R^T + floor I)^-1 R``.
        """
        _, S, Vt = np.linalg.svd(self.members(X)[1], full_matrices=False)
        return Vt.T * (S / np.sqrt(S * S + self.floor))


class ForestModel(MarginalModel):
    """Independent random forests with a Gaussian posterior. ``fit_forest`` makes one.

    Two points covary as their trees' predictions do. The posterior is a step function of ``X``,
    so it has no gradient: score rows with it, and do not pass it to ``optimize_acqf``.
    """

    def __init__(self, forests: list[_Forest], low: Tensor, span: Tensor) -> None:
        super().__init__()
        self._forests, self._low, self._span = forests, low, span

    @property
    def num_outputs(self) -> int:
        return len(self._forests)

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def subset_output(self, idcs: list[int]) -> "ForestModel":
        return ForestModel([self._forests[i] for i in idcs], self._low, self._span)

    def marginals(
        self, X: Rows, pending: Tensor | None = None, noisy: bool = False
    ) -> tuple[Tensor, Tensor]:
        mean, variance = np.empty((2, len(X), self.num_outputs))
        seen = None if pending is None else _tree_features(pending, self._low, self._span)
        explained = [None if seen is None else f.explained_by(seen) for f in self._forests]
        for start in range(0, len(X), _CHUNK):
            rows = slice(start, start + _CHUNK)
            features = _tree_features(X[rows], self._low, self._span)
            for j, forest in enumerate(self._forests):
                mean[rows, j], root = forest.members(features)
                variance[rows, j] = np.einsum("nt,nt->n", root, root) + forest.floor
                if explained[j] is not None:
                    variance[rows, j] -= np.square(root @ explained[j]).sum(1)
        if noisy:
            variance += [forest.noise for forest in self._forests]
        return torch.from_numpy(mean).to(X[:0]), torch.from_numpy(variance).to(X[:0])

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> GPyTorchPosterior:
        """The joint posterior, ``batch_shape x q x m``, at ``batch_shape x q x d`` points."""
        X = self.transform_inputs(X)
        forests = [self._forests[i] for i in output_indices or range(self.num_outputs)]
        features = _tree_features(X.flatten(end_dim=-2), self._low, self._span)
        means, roots = zip(*(forest.members(features) for forest in forests), strict=True)
        mean = torch.from_numpy(np.stack(means, 1)).to(X).unflatten(0, X.shape[:-1])
        root = torch.from_numpy(np.stack(roots, 1)).to(X).unflatten(0, X.shape[:-1])
        own = X.new_tensor([forest.floor for forest in forests])
        if isinstance(observation_noise, Tensor):
            own = own + observation_noise
        elif observation_noise:
            own = own + X.new_tensor([forest.noise for forest in forests])
        root, own = root.transpose(-3, -2), own.expand_as(mean).transpose(-2, -1)
        blocks = RootLinearOperator(root) + DiagLinearOperator(own)
        if len(forests) == 1:
            normal = MultivariateNormal(mean[..., 0], blocks[..., 0, :, :])
        else:
            covariance = BlockDiagLinearOperator(blocks)
            normal = MultitaskMultivariateNormal(mean, covariance, interleaved=False)
        posterior = GPyTorchPosterior(normal)
        return posterior_transform(posterior=posterior, X=X) if posterior_transform else posterior


def fit_forest(
    X: Tensor,
    Y: Tensor,
    Yvar: Tensor | None = None,
    layout: object = None,
    seed: int = 0,
    *,
    n_trees: int = 32,
) -> ForestModel:
    """Fit a forest to each column of ``Y`` (``n x m``, NaN where unmeasured) on ``X`` (``n x d``).

    ``Yvar`` holds known noise variances, and noisier rows then weigh less. Trees split every kind
    of feature alike, so ``layout`` is taken only to match the other models.
    """
    if X.ndim != 2 or Y.ndim != 2 or len(X) != len(Y):
        raise ValueError(
            f"Expected X of shape n x d and Y of shape n x m, "
            f"got {tuple(X.shape)} and {tuple(Y.shape)}."
        )
    if Y.isinf().any():
        raise ValueError("Expected finite numbers or NaN in Y, got an infinity.")
    if (empty := Y.isnan().all(0)).any():
        raise ValueError(f"Expected a measurement in column {int(empty.nonzero()[0])} of Y.")
    if n_trees < 8:
        raise ValueError(f"Expected n_trees of at least 8, to calibrate on, got {n_trees}.")
    low, high = X.detach().double().cpu().aminmax(dim=0)
    span = torch.where(high > low, high - low, 1.0)
    features = _tree_features(X, low, span)
    outcomes = Y.double().numpy(force=True)
    noises = np.zeros_like(outcomes) if Yvar is None else np.nan_to_num(Yvar.numpy(force=True))
    forests = []
    for y, noise in zip(outcomes.T, noises.T, strict=True):
        seen = ~np.isnan(y)
        forests.append(_grow(features[seen], y[seen], noise[seen], n_trees, seed))
    return ForestModel(forests, low, span)


def _grow(X: np.ndarray, y: np.ndarray, noise: np.ndarray, n_trees: int, seed: int) -> _Forest:
    n, d = X.shape
    varies = np.ptp(y) > 0
    # scikit-learn stops splitting at an absolute impurity, which small units would reach at once.
    centre, unit = float(np.median(y)), float(y.std() if varies else abs(y[0]) or 1)
    y, noise = (y - centre) / unit, noise / unit**2
    # The 0.1 stands for the model's own error, and keeps one exact row from taking all the weight.
    weights = 1 / (noise + 0.1) if np.ptp(noise) else None
    # With few features, leaving some out of a split only blurs the trees.
    n_tried = max(min(d, 5), ceil(sqrt(d)))
    # One generator for all trees: seeding a new one costs more than growing a small tree.
    rng = np.random.RandomState(np.random.PCG64(seed))
    bags = rng.randint(n, size=(n_trees, n))
    # RandomForestRegressor spends far longer checking and cloning such trees than growing them.
    with sklearn.config_context(skip_parameter_validation=True):
        trees = [
            DecisionTreeRegressor(max_features=n_tried, random_state=rng).fit(
                X[bag], y[bag], None if weights is None else weights[bag], check_input=False
            )
            for bag in bags
        ]
    unseen = np.ones((n_trees, n), dtype=bool)
    np.put_along_axis(unseen, bags, False, axis=1)
    scale, floor = _calibrate(_predict_each(trees, X), unseen, y, noise)
    return _Forest(trees, centre, unit, scale, floor * unit**2, float(noise.mean()) * unit**2)


def _calibrate(
    each: np.ndarray, unseen: np.ndarray, y: np.ndarray, noise: np.ndarray
) -> tuple[float, float]:
    """The least ``scale`` whose out-of-bag intervals cover enough rows, and the scaled floor."""
    usable = unseen.sum(0) >= 2
    each, unseen, y, noise = each[:, usable], unseen[:, usable], y[usable], noise[usable]
    variance = each.var(0, ddof=1, where=unseen) if usable.any() else np.empty(0)
    disagree = variance > 1e-24
    if not disagree.any():
        # Nothing to calibrate on, as with one or two rows: admit to a whole unit of doubt.
        return 1.0, 1.0
    floor = _FLOOR * float(np.median(variance[disagree]))
    residual = y - each.mean(0, where=unseen)
    needed = np.sort(((residual / _Z) ** 2 - noise) / (variance + floor))
    # The conformal rank: a new row is covered as often as asked, even with few rows to go by.
    rank = min(ceil(_COVERAGE * (len(y) + 1)), len(y))
    # Where noise explains every residual, the trees' mean is still only an estimate.
    scale = max(float(needed[rank - 1]), 0.1)
    return scale, scale * floor


def _predict_each(trees: list[DecisionTreeRegressor], X: np.ndarray) -> np.ndarray:
    return np.stack([tree.tree_.value.ravel().take(tree.tree_.apply(X)) for tree in trees])


def _tree_features(X: Tensor, low: Tensor, span: Tensor) -> np.ndarray:
    """Trees work in float32 with an absolute tolerance, so the features are scaled first."""
    if X.shape[-1] != len(low):
        raise ValueError(f"Expected {len(low)} features, got {X.shape[-1]}.")
    features = (X.detach().cpu() - low).div_(span).float().contiguous().numpy()
    if not np.isfinite(features).all():
        raise ValueError("Expected finite numbers in X, got NaN or an infinity.")
    return features
