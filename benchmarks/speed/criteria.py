"""The criteria on a fitted model, beside stock BoTorch and the bare matrix products."""

from functools import partial
from time import perf_counter

import torch
from botorch.models.model import Model
from botorch.optim import optimize_acqf_discrete
from botorch.test_functions import DTLZ2
from torch import Tensor

from botorch_pareto_shell import acquisition as ours
from botorch_pareto_shell import optimize_acqf_pool, score_pool

from .. import stock
from ..harness import Run, in_new_process, peak_megabytes, seconds
from ..problems import library
from ..replay import started


def scoring(run: Run) -> None:
    """one of 20,000 rows with a fitted model, on the wall clock, building the criterion included"""
    rows, counts = run.size((20_000, (2, 3, 4)), (200, (2,)))
    for M in counts:
        print(f"{M} objectives: {in_new_process(_scoring_megabytes, rows, M):.0f} MB")
    for M in counts:
        times = _scoring_seconds(*_fitted(rows, M))
        print(f"\n{f'{M} objectives':42}{'seconds':>9}{'x EHVI':>9}{'x qLogNEHVI':>13}")
        for name, t in times.items():
            ratios = f"{times['stock EHVI'] / t:9.1f}{times['stock qLogNEHVI'] / t:13.1f}"
            print(f"{name:42}{t:9.4f}{ratios}")


def _fitted(rows: int, M: int) -> tuple[Model, Tensor, Tensor, Tensor]:
    """A stock GP on 100 observations of 10 features, those observations, and a pool."""
    torch.manual_seed(M)
    X, pool = torch.rand(100 + rows, 10, dtype=torch.double).split([100, rows])
    Y = DTLZ2(10, M, negate=True)(X)
    return stock.fit(X, Y), X, Y, pool


def _scoring_megabytes(rows: int, M: int) -> float:
    """Above the imports, for fitting and then picking through both optimisers."""
    before = peak_megabytes()
    model, _, Y, pool = _fitted(rows, M)
    optimize_acqf_pool(ours.ProbabilityNonDominated(model, Y), pool)
    optimize_acqf_discrete(ours.ProbabilityNonDominated(model, Y), 1, pool)
    return peak_megabytes() - before


def _scoring_seconds(model: Model, X: Tensor, Y: Tensor, pool: Tensor) -> dict[str, float]:
    def pruned(baseline: Tensor, repeats: int) -> float:
        pnd = partial(ours.ProbabilityNonDominated, model, baseline)
        return seconds(lambda: optimize_acqf_pool(pnd(), pool), repeats, perf_counter)

    discrete = partial(stock.pick_seconds, pool=pool, chunks=(128, 512, 2048), clock=perf_counter)
    times = {
        "PND, optimize_acqf_pool": pruned(Y, 51),
        # A front that no row is sure to beat: the search cannot stop early at a probability of 1.
        "  with no certain row": pruned(Y + Y.std(0), 15),
        "stock EHVI": discrete(partial(stock.ehvi, model, Y), repeats=3),
        "stock qLogNEHVI": discrete(partial(stock.nehvi, model, X, Y), chunks=(8, 64), rows=64),
        "stock EHVI on our posterior": discrete(
            lambda: stock.ehvi(ours.FastPosteriorModel(model), Y)
        ),
    }
    for name, build, repeats in (
        ("PND", partial(ours.ProbabilityNonDominated, model, Y), 5),
        ("PJE", partial(ours.ProbabilityOfJointExceedance, model, Y), 5),
        ("HPI", partial(ours.HyperplaneProbabilityOfImprovement, model, Y), 5),
        ("SCV", partial(ours.SumOfCoefficientsOfVariation, model), 5),
        ("Monte Carlo PND", partial(ours.qProbabilityNonDominated, model, Y), 1),
    ):
        times[f"{name}, optimize_acqf_discrete"] = discrete(build, repeats=repeats)
    return times


def products(run: Run) -> None:
    """PND of 20,000 rows for two objectives, beside k(train, x), the mean and V as bare products"""
    for d, n in run.size(((16, 50), (16, 100), (16, 200), (16, 1000), (256, 200)), ((16, 50),)):
        campaign = started(library(run.size(20_000, 2000), d), n, 2)
        seen, X = campaign.evidence, campaign.pool.X
        acq = ours.ProbabilityNonDominated(campaign.planner.fit(seen), seen.Y)
        bare = partial(_bare_products, X, seen.X, torch.rand(n + 1, n, dtype=torch.double))
        repeats = 1 if n > 200 else 5
        least = min(seconds(partial(bare, size), repeats) for size in (512, 2048))
        every, best = (
            seconds(partial(f, acq, X), repeats) for f in (score_pool, optimize_acqf_pool)
        )
        print(
            f"{d} features, {n} measured: products {least:.3f}, score_pool {every:.3f} "
            f"({every / least:.1f}x), optimize_acqf_pool {best:.3f} ({best / least:.1f}x)"
        )


def _bare_products(X: Tensor, train: Tensor, root: Tensor, size: int) -> None:
    for block in 2 * X.split(size):
        root @ (train @ block.T)


CASES = [scoring, products]
