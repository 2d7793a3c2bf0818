"""``optimize_front``, against dense grids and the constraints' own definitions."""

import itertools

import pytest
import torch
from botorch.acquisition.multi_objective import ExpectedHypervolumeImprovement
from botorch.models import SingleTaskGP
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning

from botorch_pareto_shell import PoolExhaustedError, optimize_front

REF = torch.tensor([-1.0, -1.0], dtype=torch.double)


def cube(d):
    return torch.tensor([[0.0] * d, [1.0] * d], dtype=torch.double)


def truth(X):
    return -torch.stack([(X - 0.2).square().mean(-1), (X - 0.8).square().mean(-1)], -1)


def measured(d, n=12):
    X = torch.quasirandom.SobolEngine(d, scramble=True, seed=0).draw(n, dtype=torch.double)
    return SingleTaskGP(X, truth(X)), X


def linear(indices, coefficients, rhs):
    return torch.tensor(indices), torch.tensor(coefficients, dtype=torch.double), rhs


def test_the_pick_is_as_good_as_the_best_of_a_grid_by_botorchs_ehvi():
    model, X = measured(2)
    front = FastNondominatedPartitioning(REF, model.posterior(X).mean.detach())
    oracle = ExpectedHypervolumeImprovement(model, REF.tolist(), front)
    grid = torch.cartesian_prod(*[torch.linspace(0, 1, 40, dtype=torch.double)] * 2)
    pick = optimize_front(model, cube(2), X, 1, REF, seed=0)
    with torch.no_grad():
        assert oracle(pick[None]) >= 0.995 * oracle(grid[:, None]).max()


def test_points_keep_every_kind_of_constraint_at_once():
    model, X = measured(7)
    picks = optimize_front(
        model,
        cube(7),
        X,
        6,
        equality_constraints=[linear([0, 1, 2, 3], [1, 1, 1, 1], 1.0)],
        inequality_constraints=[linear([0, 4], [-1, -1], -0.3), linear([1, 6], [1, 1], 0.6)],
        discrete_dims={3: [0.0, 0.1, 0.5]},
        cat_dims={5: [0.0, 0.5, 1.0]},
        fixed_features={6: 0.25},
        seed=0,
    )
    assert picks.unique(dim=0).shape == (6, 7)
    assert ((picks >= 0) & (picks <= 1)).all()
    assert (picks[:, :4].sum(-1) - 1).abs().max() < 1e-10
    assert (picks[:, 0] + picks[:, 4]).max() < 0.3 + 1e-10
    assert picks[:, 1].min() > 0.35 - 1e-10
    assert set(picks[:, 3].tolist()) <= {0.0, 0.1, 0.5}
    assert set(picks[:, 5].tolist()) <= {0.0, 0.5, 1.0}
    assert (picks[:, 6] == 0.25).all()


def test_a_finite_space_gives_each_point_once_and_then_runs_out():
    every = torch.tensor(list(itertools.product([0.0, 0.5, 1.0], repeat=2)), dtype=torch.double)
    model = SingleTaskGP(every[:4], truth(every[:4]))
    levels = dict.fromkeys(range(2), (0.0, 0.5, 1.0))
    with pytest.warns(UserWarning, match="Only 3 of the 4"):
        picks = optimize_front(
            model, cube(2), every[:4], X_pending=every[4:6], discrete_dims=levels
        )
    assert sorted(picks.tolist()) == every[6:].tolist()
    with pytest.raises(PoolExhaustedError):
        optimize_front(model, cube(2), every[:4], X_pending=every[4:], discrete_dims=levels)
