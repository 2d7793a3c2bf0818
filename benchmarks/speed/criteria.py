"""The criteria on a fitted model, beside stock BoTorch and the bare matrix products."""

from collections.abc import Callable
from functools import partial
from statistics import fmean
from time import perf_counter

import torch
from botorch.acquisition import AcquisitionFunction
from botorch.models.model import Model
from botorch.optim import optimize_acqf, optimize_acqf_discrete
from botorch.sampling import SobolQMCNormalSampler
from botorch.test_functions import DTLZ2, BraninCurrin
from torch import Tensor

from botorch_pareto_shell import acquisition as ours
from botorch_pareto_shell import optimize_acqf_pool, score_pool

from .. import stock
from ..harness import Run, in_new_process, peak, peak_megabytes, seconds, timed
from ..problems import library
from ..replay import started, step_seconds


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
    ):
        times[f"{name}, optimize_acqf_discrete"] = discrete(build, repeats=repeats)
    sampled = partial(ours.qProbabilityNonDominated, model, Y)
    times["Monte Carlo PND, optimize_acqf_discrete"] = discrete(sampled, chunks=(2048,), repeats=5)
    times["Monte Carlo PND, optimize_acqf_pool"] = seconds(
        lambda: optimize_acqf_pool(sampled(), pool), 5, perf_counter
    )
    return times


def gradients(run: Run) -> None:
    """optimize_acqf with 10 restarts and 512 raw samples: Monte Carlo PND beside qLogNEHVI"""
    problems = [(BraninCurrin(negate=True), 20), (DTLZ2(6, 2, negate=True), 30)]
    problems.append((DTLZ2(10, 2, negate=True), 100))
    for function, n in run.size(problems, problems[:1]):
        torch.manual_seed(0)
        X = torch.rand(n, function.dim, dtype=torch.double)
        model, bounds = stock.fit(X, Y := function(X)), function.bounds.double()
        sampled, theirs = (
            partial(ours.qProbabilityNonDominated, model, Y),
            partial(stock.nehvi, model, X, Y),
        )
        # Fresh samples and sharp comparisons judge what was found.
        judge = sampled(SobolQMCNormalSampler(torch.Size([4096]), seed=1), tau=1e-3)
        for q in run.size((1, 4), (1,)):
            # qLogNEHVI's batches take most of the time, so they are found once.
            slow = fmean(_optimised(theirs, bounds, q, s)[0] for s in range(run.repeats(4 // q)))
            times, batches = zip(
                *(_optimised(sampled, bounds, q, s) for s in range(run.repeats(4))), strict=True
            )
            print(
                f"{type(function).__name__}, {function.dim} features, {n} measured, q = {q}: "
                f"qLogNEHVI {slow:.2f}, PND {fmean(times):.2f} ({slow / fmean(times):.1f}x), "
                f"which finds {judge(torch.stack(batches)).mean():.3f} non-dominated points"
            )


def _optimised(
    build: Callable[[], AcquisitionFunction], bounds: Tensor, q: int, seed: int
) -> tuple[float, Tensor]:
    torch.manual_seed(seed)
    return timed(lambda: optimize_acqf(build(), bounds, q, num_restarts=10, raw_samples=512)[0])


def batches(run: Run) -> None:
    """a step by each closed form, from one pick to the limit: 100 measured, three objectives"""
    shapes = {20_000: (96,), 5000: (96, 384, 1536)}
    for rows, sizes in run.size(shapes, {300: (4,)}).items():
        step = partial(step_seconds, library(rows, 16), 100, 3)
        for method in ("pnd", "pje", "hpi", "scv", "ehvi"):
            one = step(method=method)
            line = f"{rows:,} rows, {method}: {one:.3f}"
            for size in sizes:
                batch = step(size, 3 if size < 100 else 1, method=method)
                ratios = f"{batch / one:.1f}x, {1000 * batch / size:.1f} ms each"
                line += f"; {size:,} picks {batch:.2f} ({ratios})"
            print(line)
    print(peak())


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


CASES = [scoring, gradients, batches, products]
