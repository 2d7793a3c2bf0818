"""BoTorch's multi-objective tutorial, with its acquisition step replaced by ours."""

from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import moocore
import torch
from botorch.acquisition import AcquisitionFunction
from botorch.acquisition.multi_objective import (
    IdentityMCMultiOutputObjective,
    qLogNoisyExpectedHypervolumeImprovement,
)
from botorch.fit import fit_gpytorch_mll
from botorch.models import ModelListGP, SingleTaskGP
from botorch.optim import optimize_acqf
from botorch.sampling import SobolQMCNormalSampler
from botorch.test_functions import multi_objective as functions
from botorch.utils.transforms import unnormalize
from gpytorch.mlls import SumMarginalLogLikelihood
from torch import Tensor
from torch.quasirandom import SobolEngine

from botorch_pareto_shell import optimize_acqf_pool, optimize_front
from botorch_pareto_shell.acquisition import (
    ExpectedFrontGain,
    ProbabilityNonDominated,
    qProbabilityNonDominated,
)
from botorch_pareto_shell.objectives import constraint_functions
from botorch_pareto_shell.optim.domain import Domain
from botorch_pareto_shell.pareto import is_non_dominated

from .harness import Run, timed, with_error

BATCH = 4


class Space(NamedTuple):
    """A test function on the unit cube. Its constraints are further outputs, feasible from 0 up."""

    function: Any
    noise: tuple[float, ...] | None = None  # standard deviations, which the model is told

    @property
    def cube(self) -> Tensor:
        return torch.tensor([[0.0], [1.0]], dtype=torch.double).expand(2, self.function.dim)

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments that state the problem to a criterion."""
        M, limits = self.function.num_objectives, getattr(self.function, "num_constraints", 0)
        return {
            "ref_point": self.function.ref_point.double(),
            "objective": IdentityMCMultiOutputObjective(list(range(M))),
            "constraints": dict.fromkeys(range(M, M + limits), (0.0, torch.inf)),
        }

    def truth(self, X: Tensor) -> Tensor:
        X = unnormalize(X, self.function.bounds.double())
        slack = [self.function.evaluate_slack(X)] if self.options["constraints"] else []
        return torch.cat([self.function(X), *slack], -1)

    def measure(self, X: Tensor) -> Tensor:
        Y = self.truth(X)
        return Y + torch.randn_like(Y) * Y.new_tensor(self.noise or 0.0)

    def fit(self, X: Tensor, Y: Tensor) -> ModelListGP:
        def gp(i: int) -> SingleTaskGP:
            y = Y[:, i : i + 1]
            return SingleTaskGP(X, y, self.noise and torch.full_like(y, self.noise[i] ** 2))

        model = ModelListGP(*map(gp, range(Y.shape[-1])))
        fit_gpytorch_mll(SumMarginalLogLikelihood(model.likelihood, model))
        return model

    def hypervolume(self, X: Tensor) -> float:
        """Of the true values of the feasible points."""
        Y, M = self.truth(X), self.function.num_objectives
        feasible = Y[(Y[:, M:] >= 0).all(-1), :M]
        return moocore.hypervolume(-feasible.numpy(), ref=-self.function.ref_point.numpy())


SPACES = {
    "branin-currin": Space(functions.BraninCurrin(negate=True), (15.19, 0.63)),
    "c2-dtlz2": Space(functions.C2DTLZ2(4, negate=True)),
    "dtlz2": Space(functions.DTLZ2(6, negate=True)),
    "zdt1": Space(functions.ZDT1(4, negate=True)),
    "vehicle-safety": Space(functions.VehicleSafety(negate=True)),
}


def _optimized(acq: AcquisitionFunction, space: Space, **options: int) -> Tensor:
    return optimize_acqf(acq, space.cube, BATCH, 10, 512, options=options, sequential=True)[0]


def _qlognehvi(model: ModelListGP, space: Space, X: Tensor) -> Tensor:
    options = space.options
    options["constraints"] = constraint_functions(options["constraints"]) or None
    sampler = SobolQMCNormalSampler(torch.Size([128]))
    acq = qLogNoisyExpectedHypervolumeImprovement(
        model, X_baseline=X, sampler=sampler, prune_baseline=True, **options
    )
    return _optimized(acq, space, batch_limit=5, maxiter=200)


def _swapped(criterion: Callable[..., Any], model: ModelListGP, space: Space, X: Tensor) -> Tensor:
    """With fewer iterations than the tutorial's, in larger blocks, to save time."""
    acq = criterion(model, X_baseline=X, **space.options)
    return _optimized(acq, space, init_batch_limit=128, maxiter=20)


def _optimize_front(model: ModelListGP, space: Space, X: Tensor) -> Tensor:
    return optimize_front(model, space.cube, X, BATCH, **space.options)


def _front_gain(model: ModelListGP, space: Space, X: Tensor) -> Tensor:
    """The default criterion of tables, with most weight on hypervolume, on one fresh pool."""
    domain = Domain(space.cube, [], [], {}, {}, {})
    front = X[is_non_dominated(space.options["objective"](model.posterior(X).mean.detach()))]
    pool = torch.cat([domain.spread(1024), domain.around(front, 3072, 2.0)])
    acq = ExpectedFrontGain(model, X_pool=pool, X_baseline=X, weight=1e3, **space.options)
    return pool[optimize_acqf_pool(acq, pool, BATCH)[0]]


STEPS: dict[str, Callable[[ModelListGP, Space, Tensor], Tensor]] = {
    "qlognehvi": _qlognehvi,
    "optimize_front": _optimize_front,
    "front_gain": _front_gain,
    "pnd": partial(_swapped, ProbabilityNonDominated),
    "qpnd": partial(_swapped, partial(qProbabilityNonDominated, prune_baseline=True)),
}


def loop(run: Run, method: str, problem: str, seed: int, batches: int) -> tuple[float, float]:
    """The hypervolume after so many batches, and the seconds to choose one. It resumes."""
    space, path = SPACES[problem], run.folder / f"continuous-{method}-{problem}-{seed}.pt"
    first = 2 * (space.function.dim + 1)
    torch.manual_seed(seed)
    X = SobolEngine(space.function.dim, scramble=True, seed=seed).draw(first, dtype=torch.double)
    X, Y, seconds = torch.load(path) if path.exists() else (X, space.measure(X), [])
    for batch in range(len(seconds), batches):
        torch.manual_seed(1000 * (seed + 1) + batch)
        spent, new = timed(STEPS[method], space.fit(X, Y), space, X)
        X, Y, seconds = torch.cat([X, new]), torch.cat([Y, space.measure(new)]), [*seconds, spent]
        torch.save((X, Y, seconds), path)
    return space.hypervolume(X[: first + BATCH * batches]), fmean(seconds[:batches])


def continuous(
    run: Run,
    *,
    methods: tuple[str, ...] = tuple(STEPS),
    problems: tuple[str, ...] = tuple(SPACES),
    batches: int = 4,
) -> None:
    """Hypervolume on continuous problems, beside qLogNEHVI with the settings of BoTorch's tutorial.

    Each run starts from 2(d + 1) Sobol points and takes batches of 4. The times are CPU seconds to
    choose a batch, without the fit that all methods share. Shares are of the first method's mean.
    """
    found: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for seed in range(run.repeats(10)):
        for problem in problems:
            for method in methods:
                result = loop(run, method, problem, seed, run.size(batches, 1))
                found.setdefault((problem, method), []).append(result)
    print("| Problem | Method | Hypervolume | Share | Least | Seconds |\n|---|---|---|---|---|---|")
    for (problem, method), results in found.items():
        volumes, seconds = zip(*results, strict=True)
        stock = fmean(volume for volume, _ in found[problem, methods[0]])
        share = f"{fmean(volumes) / stock:.1%}" if stock else ""
        cells = with_error(volumes, 3), share, f"{min(volumes):.3f}", with_error(seconds, 3)
        print("|", " | ".join([problem, method, *cells]), "|")
