"""``optimize_front``, against dense grids and the constraints' own definitions."""

import itertools

import pytest
import torch
from botorch.acquisition.multi_objective import (
    ExpectedHypervolumeImprovement,
    IdentityMCMultiOutputObjective,
    WeightedMCMultiOutputObjective,
)
from botorch.acquisition.objective import GenericMCObjective
from botorch.models import ModelListGP, SingleTaskGP
from botorch.models.map_saas import EnsembleMapSaasSingleTaskGP
from botorch.models.transforms import Bilog, Normalize
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning

from botorch_pareto_shell import PoolExhaustedError, optimize_front
from botorch_pareto_shell.models import fit_forest
from tests.oracles import Stated, model_list, multi_task, ranked_gp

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


def test_integers_keep_a_sum():
    X = 9 * measured(4)[1]
    model = SingleTaskGP(X, truth(X / 9), input_transform=Normalize(4))
    picks = optimize_front(
        model,
        9 * cube(4),
        X,
        equality_constraints=[linear([0, 1, 2, 3], [1, 1, 1, 1], 11.0)],
        discrete_dims=dict.fromkeys(range(4), range(100)),
    )
    assert torch.equal(picks, picks.round().clamp(0, 9))
    assert picks.sum(-1).tolist() == [11] * 4


def test_a_seed_fixes_the_points_and_leaves_the_global_generator_alone():
    model, X = measured(2)
    state = torch.get_rng_state()
    first, again, other = (optimize_front(model, cube(2), X, 2, seed=seed) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("constraints", [{2: (None, 0.4)}, [lambda Y: Y[..., 2] - 0.4]])
def test_an_outcome_constraint_holds_in_either_form(constraints):
    X = measured(2, 24)[1]
    model = SingleTaskGP(X, torch.cat([truth(X), X[:, :1]], -1))
    objective = IdentityMCMultiOutputObjective([0, 1])
    free, held = (
        optimize_front(model, cube(2), X, 4, REF, objective=objective, constraints=c, seed=0)
        for c in (None, constraints)
    )
    assert held[:, 0].max() < 0.45 < free[:, 0].max()


def test_a_reference_point_given_in_part_steers_the_points():
    model, X = measured(2, 24)
    picks = optimize_front(model, cube(2), X, 2, [torch.nan, -0.05], seed=0)
    assert truth(picks)[:, 1].min() > -0.05


def test_one_objective_is_simply_maximised():
    X = measured(2, 24)[1]
    pick = optimize_front(SingleTaskGP(X, truth(X)[:, :1]), cube(2), X, 1, seed=0)
    assert (pick - 0.2).abs().max() < 0.15


def test_a_single_output_objective_stops_at_an_outcome_constraint():
    X = measured(2, 24)[1]
    model = SingleTaskGP(X, torch.cat([truth(X), X[:, :1]], -1))
    second = GenericMCObjective(lambda Y, X=None: Y[..., 1])
    pick = optimize_front(
        model, cube(2), X, 1, objective=second, constraints={2: (None, 0.4)}, seed=0
    )
    assert pick[0].tolist() == pytest.approx([0.4, 0.8], abs=0.1)


def test_the_units_of_the_bounds_and_the_sign_of_an_objective_change_nothing():
    model, X = measured(2)
    bounds = [[-500.0, 1e-4], [1500.0, 3e-4]]
    low, high = ends = X.new_tensor(bounds)
    raw = low + X * (high - low)
    costs = SingleTaskGP(raw, -truth(X), input_transform=Normalize(2, bounds=ends))
    least = WeightedMCMultiOutputObjective(-torch.ones(2))
    picks = optimize_front(costs, bounds, raw, objective=least, seed=0)
    assert torch.allclose((picks - low) / (high - low), optimize_front(model, cube(2), X, seed=0))


def test_with_nothing_feasible_yet_the_points_go_where_something_may_be():
    X = measured(2)[1] * torch.tensor([0.8, 1.0])
    model = SingleTaskGP(X, torch.cat([truth(X), X[:, :1]], -1))
    objective = IdentityMCMultiOutputObjective([0, 1])
    picks = optimize_front(
        model, cube(2), X, 2, objective=objective, constraints={2: (0.85, None)}, seed=0
    )
    assert picks[:, 0].min() > 0.85


def bilog(X, Y):
    return SingleTaskGP(X, Y, outcome_transform=Bilog())


def ensemble(X, Y):
    return ModelListGP(*(EnsembleMapSaasSingleTaskGP(X, y[:, None], num_taus=2) for y in Y.T))


@pytest.mark.parametrize(
    "build", [SingleTaskGP, model_list, ranked_gp, multi_task, bilog, ensemble, fit_forest]
)
def test_any_model_keeps_a_batch_apart_and_away_from_pending_points(build):
    X = measured(2)[1]
    model = build(X, truth(X))
    first = optimize_front(model, cube(2), X, 1, REF, seed=0)
    others = optimize_front(model, cube(2), X, 2, REF, X_pending=first, seed=0)
    assert torch.pdist(torch.cat([first, others])).min() > 0.03


@pytest.mark.filterwarnings("ignore:The model inputs are of type")
def test_single_precision_carries_through():
    X = measured(2)[1].float()
    picks = optimize_front(SingleTaskGP(X, truth(X)), cube(2).float(), X, 2)
    assert (picks.shape, picks.dtype) == ((2, 2), torch.float)


def test_a_front_too_large_for_ehvi_still_gets_a_point_beyond_it():
    front = torch.nn.functional.normalize(torch.rand(60, 8, dtype=torch.double))
    X = torch.cat([front, torch.full_like(front, 0.01)], -1)
    fixed = dict.fromkeys(range(8, 16), 0.01)
    pick = optimize_front(Stated(8), cube(16), X, 1, X_pending=X[:1], fixed_features=fixed, seed=0)
    assert (pick[:, :8] > front).any(-1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"q": 0}, "q that is a whole number"),
        ({"q": REF}, "q that is a whole number"),
        ({"cat_dims": [1]}, "dimension: values"),
        ({"bounds": cube(2).flip(0)}, "the lower ones first"),
        ({"bounds": cube(3)}, "3 columns"),
        ({"ref_point": [0.0]}, "ref_point of 2 values"),
        ({"discrete_dims": {2: [0.0]}}, "one of 2 dimensions"),
        ({"discrete_dims": {0: [3.0]}}, "within the bounds"),
        ({"equality_constraints": [linear([0, 5], [1, 1], 1.0)]}, "linear constraint"),
    ],
)
def test_bad_input_is_named(options, message):
    model, X = measured(2)
    with pytest.raises(ValueError, match=message):
        optimize_front(model, X_baseline=X, **{"bounds": cube(2)} | options)


def test_constraints_that_no_point_keeps_are_an_error():
    model, X = measured(2)
    with pytest.raises(PoolExhaustedError, match="breaks a constraint"):
        optimize_front(model, cube(2), X, inequality_constraints=[linear([0, 1], [1, 1], 3.0)])
