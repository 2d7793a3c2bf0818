"""Stock BoTorch and Ax, as the parts set them beside ours."""

from collections.abc import Callable
from functools import partial
from time import process_time
from typing import Any

from botorch.acquisition import AcquisitionFunction
from botorch.acquisition.multi_objective import (
    ExpectedHypervolumeImprovement,
    qLogNoisyExpectedHypervolumeImprovement,
)
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.model import Model
from botorch.optim import optimize_acqf_discrete
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
from botorch.utils.multi_objective.hypervolume import infer_reference_point
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch import Tensor

from botorch_pareto_shell import strata
from botorch_pareto_shell.acquisition import PoolExpectedHypervolumeImprovement
from botorch_pareto_shell.methods import Situation

from .harness import Clock, seconds, timed
from .replay import AxReplay

_last_fit: list[Tensor] = []


def fit(X: Tensor, Y: Tensor) -> SingleTaskGP:
    model = SingleTaskGP(X, Y)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


class StockGP:
    """Fits when the number of rows is a multiple of 10, and otherwise keeps the last fit."""

    def __call__(self, X: Tensor, Y: Tensor) -> SingleTaskGP:
        if len(X) % 10 == 0:
            _last_fit[:] = [parameter.detach() for parameter in fit(X, Y).parameters()]
        model = SingleTaskGP(X, Y)
        for parameter, value in zip(model.parameters(), _last_fit, strict=True):
            parameter.data = value
        return model


def ehvi(model: Model, Y: Tensor) -> AcquisitionFunction:
    ref = Y.amin(0)
    return ExpectedHypervolumeImprovement(model, ref.tolist(), FastNondominatedPartitioning(ref, Y))


def nehvi(model: Model, X: Tensor, Y: Tensor) -> AcquisitionFunction:
    return qLogNoisyExpectedHypervolumeImprovement(model, Y.amin(0), X, prune_baseline=True)


def ehvi_inferred(s: Situation) -> AcquisitionFunction:
    """EHVI with the reference point that BoTorch infers from the measured front."""
    values = s.objective(s.Y_baseline)
    ref = infer_reference_point(values[strata(values) == 1])
    return PoolExpectedHypervolumeImprovement(s.model, s.Y_baseline, ref_point=ref, **s.options)


def pick_seconds(
    build: Callable[[], AcquisitionFunction],
    pool: Tensor,
    chunks: tuple[int, ...],
    rows: int | None = None,
    repeats: int = 1,
    clock: Clock = process_time,
) -> float:
    """To build a criterion and pick by ``optimize_acqf_discrete``, with the fastest chunk size.

    With ``rows``, only that many are scored, and their time is scaled up to the whole pool.
    """
    acq, part = build(), pool[:rows]
    optimize_acqf_discrete(acq, 1, pool[:4])
    picks = (partial(optimize_acqf_discrete, acq, 1, part, size) for size in chunks)
    scoring = min(seconds(pick, repeats, clock) for pick in picks)
    return seconds(build, repeats, clock) + scoring * len(pool) / len(part)


def loop_seconds(X: Tensor, Y: Tensor, pool: Tensor) -> tuple[float, float, float]:
    """To fit; to fit and pick by EHVI; and to fit and pick by qLogNEHVI."""
    fitting, model = timed(fit, X, Y)
    by_ehvi = pick_seconds(partial(ehvi, model, Y), pool, (64, 512), 512)
    by_nehvi = pick_seconds(partial(nehvi, model, X, Y), pool, (4, 32), 32)
    return fitting, fitting + by_ehvi, fitting + by_nehvi


class StockAxReplay(AxReplay):
    """Ax's default strategy, with the row as a ``ChoiceParameter`` that ``is_ordered`` or not."""

    def configure(self, **options: Any) -> None:
        from ax.api.configs import ChoiceParameterConfig

        rows = ChoiceParameterConfig("row", list(range(len(self.answers))), "int", **options)
        self.client.configure_experiment([rows])
        self.client.configure_optimization(self.objective)
        self.client.configure_generation_strategy(initialize_with_center=False)
