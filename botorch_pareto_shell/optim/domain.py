"""A continuous or mixed search space, and random points in it."""

from collections.abc import Mapping, Sequence

import torch
from botorch.utils.sampling import draw_sobol_samples
from torch import Tensor

#: BoTorch's ``(indices, coefficients, rhs)``, for ``sum(coefficients * x[indices])`` and ``rhs``.
Linear = Sequence[tuple[Tensor, Tensor, float]]
Levels = Mapping[int, Sequence[float]]

# A linear constraint may be missed by this share of the most that its sum can change.
_ROUNDING = 1e-12
# The shortest step, as a share of the longest.
_SHORTEST = 0.03


class Domain:
    """A box with linear constraints, some of whose dimensions take listed values only.

    The arguments are those of ``optimize_front``. Points are ``N x d``.
    Random numbers come from PyTorch's global generator.
    """

    def __init__(
        self,
        bounds: Tensor | Sequence[Sequence[float]],
        inequality_constraints: Linear,
        equality_constraints: Linear,
        discrete_dims: Levels,
        cat_dims: Levels,
        fixed_features: Mapping[int, float],
    ) -> None:
        if not isinstance(bounds, Tensor):
            bounds = torch.tensor(bounds, dtype=torch.double)
        if bounds.ndim != 2 or len(bounds) != 2:
            raise ValueError(f"Expected bounds of shape 2 x d, got {tuple(bounds.shape)}.")
        if not (bounds.isfinite().all() and (bounds[0] <= bounds[1]).all()):
            raise ValueError(
                f"Expected finite bounds, the lower ones first, got {bounds.tolist()}."
            )
        for given in (discrete_dims, cat_dims):
            if not isinstance(given, Mapping):
                raise ValueError(
                    f"Expected discrete_dims and cat_dims as {{dimension: values}}, got {given}."
                )
        self.bounds, d = bounds.detach().double().clone(), bounds.shape[1]
        fixed = {i: [value] for i, value in fixed_features.items()}
        self.levels: dict[int, Tensor] = {}
        for i, listed in (*discrete_dims.items(), *cat_dims.items(), *fixed.items()):
            values = torch.as_tensor(listed, dtype=torch.double, device=bounds.device).unique()
            if not (-d <= i < d and len(values) and values.isfinite().all()):
                raise ValueError(
                    f"Expected finite values for one of {d} dimensions, got {listed} for {i}."
                )
            if i not in fixed:
                values = values[
                    (bounds[0, i] <= values.to(bounds)) & (values.to(bounds) <= bounds[1, i])
                ]
            if len(values) == 0:
                raise ValueError(
                    f"Expected values within the bounds of dimension {i}, got {listed}."
                )
            self.levels[i % d], self.bounds[:, i] = values, values[[0, -1]]
        self.categories = [i % d for i in cat_dims]
        self.width = self.bounds[1] - self.bounds[0]
        constraints = [*inequality_constraints, *equality_constraints]
        self.A = self.bounds.new_zeros(len(constraints), d)
        for row, (indices, coefficients, _) in zip(self.A, constraints, strict=True):
            at, weights = torch.as_tensor(indices), torch.as_tensor(coefficients, dtype=row.dtype)
            if at.ndim != 1 or at.shape != weights.shape or ((at < -d) | (at >= d)).any():
                raise ValueError(
                    f"Expected a linear constraint on one point's {d} dimensions, with a "
                    f"coefficient for each index, got {at.tolist()} and {weights.tolist()}."
                )
            row.index_add_(0, at.to(row).long() % d, weights.to(row))
        self.b = self.bounds.new_tensor([float(rhs) for *_, rhs in constraints])
        self.is_equality = torch.arange(len(self.b)).to(self.b) >= len(inequality_constraints)

    def spread(self, n: int) -> Tensor:
        """At most ``n`` points all over the space."""
        X = draw_sobol_samples(self.bounds, n, 1).squeeze(-2)
        for i, values in self.levels.items():
            X[:, i] = values[torch.randint(len(values), (n,))]
        return self._repaired(X)

    def around(self, centres: Tensor, n: int, longest: float) -> Tensor:
        """At most ``n`` random steps from the centres, of up to about ``longest`` widths.

        Some move a single dimension, some all. A step past a bound stops on it.
        """
        X = centres.double()[torch.randint(len(centres), (n,))]
        size = longest * _SHORTEST ** torch.rand_like(X[:, :1])
        lot = torch.rand_like(X).masked_fill(self.width == 0, 1.0)
        moves = (lot < torch.rand_like(size)) | (lot == lot.amin(-1, keepdim=True))
        stepped = X + moves * size * self.width * torch.randn_like(X)
        for i in self.categories:
            other = self.levels[i][torch.randint(len(self.levels[i]), (n,))]
            stepped[:, i] = other.where(torch.rand_like(other) < size[:, 0].sqrt(), X[:, i])
        return self._repaired(stepped).to(centres)

    def _repaired(self, X: Tensor) -> Tensor:
        """A point of the space near each point, where one is found."""
        X = self._projected(X, self.width)
        for i, values in self.levels.items():
            # Up or down at random, so that a step shorter than the gap is sometimes taken.
            above = torch.searchsorted(values, X[:, i].contiguous())
            low, high = values[(above - 1).clamp_min(0)], values[above]
            X[:, i] = high.where(torch.rand_like(low) * (high - low) <= X[:, i] - low, low)
        continuous = self.width.clone()
        continuous[list(self.levels)] = 0
        X = self._projected(X, continuous)
        return X[~self._violated(X).any(-1)]

    def _projected(self, X: Tensor, reach: Tensor) -> Tensor:
        """The shortest move, in units of ``reach``, onto the constraints that a point violates.

        A constraint or bound that is met on the way holds from then on, so each round adds one.
        """
        X = X.clamp(*self.bounds)
        reach, held = reach.repeat(len(X), 1), self.is_equality.repeat(len(X), 1)
        for _ in range(sum(self.A.shape)):
            violated = self._violated(X)
            if not (rows := violated.any(-1)).any():
                break
            held |= violated
            A = self.A * held[rows, :, None] * reach[rows, None]
            moved = (
                X[rows] + reach[rows] * (A.pinverse() @ self._missing(X[rows])[..., None])[..., 0]
            )
            X[rows] = moved.clamp(*self.bounds)
            reach[rows] *= X[rows] == moved
        return X

    def _missing(self, X: Tensor) -> Tensor:
        return self.b - X @ self.A.T

    def _violated(self, X: Tensor) -> Tensor:
        missing, scale = self._missing(X), self.A.abs() @ self.bounds.abs().amax(0)
        return missing.abs().where(self.is_equality, missing) > _ROUNDING * scale
