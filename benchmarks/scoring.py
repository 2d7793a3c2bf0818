"""Time to pick one row of a pool, beside stock BoTorch, and the memory that takes.

    python benchmarks/scoring.py [--rows 20000] [--objectives 2 3 4]

Every time includes building the criterion, on a model that is already fitted. The stock criteria
get the fastest of several chunk sizes. qLogNEHVI takes minutes, so it is timed on 64 rows and
scaled to the pool.
"""

import argparse
import multiprocessing
import resource
import time
import warnings
from functools import partial

import torch
from botorch.acquisition.multi_objective import (
    ExpectedHypervolumeImprovement,
    qLogNoisyExpectedHypervolumeImprovement,
)
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf_discrete
from botorch.test_functions import DTLZ2
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
from gpytorch.mlls import ExactMarginalLogLikelihood

from botorch_pareto_shell import acquisition as ours
from botorch_pareto_shell import optimize_acqf_pool


def problem(rows, M, features=10, observed=100):
    torch.manual_seed(M)
    X = torch.rand(rows + observed, features, dtype=torch.double)
    Y = DTLZ2(features, M, negate=True)(X[:observed])
    model = SingleTaskGP(X[:observed], Y)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model, X[:observed], Y, X[observed:]


def seconds(run, repeats):
    """The median of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return sorted(times)[repeats // 2]


def discrete(build, pool, repeats=3, rows=None):
    """Through stock optimize_acqf_discrete, with the fastest of several chunk sizes.

    With ``rows``, only that many are scored, and their time is scaled up to the whole pool.
    """
    acq, part = build(), pool[:rows]
    optimize_acqf_discrete(acq, 1, pool[:8])
    scoring = min(
        seconds(partial(optimize_acqf_discrete, acq, 1, part, size), repeats)
        for size in ((128, 512, 2048) if rows is None else (8, rows))
    )
    return seconds(build, repeats) + scoring * len(pool) / len(part)


def compare(rows, M):
    model, X, Y, pool = problem(rows, M)
    ref = Y.amin(0)

    def ehvi(source):
        return ExpectedHypervolumeImprovement(
            source, ref.tolist(), FastNondominatedPartitioning(ref, Y)
        )

    def nehvi():
        return qLogNoisyExpectedHypervolumeImprovement(model, ref, X, prune_baseline=True)

    pnd = ours.ProbabilityNonDominated
    # A front that no row is sure to beat: the search cannot stop early at a probability of 1.
    harder = Y + Y.std(0)
    times = {
        "PND, optimize_acqf_pool": seconds(lambda: optimize_acqf_pool(pnd(model, Y), pool), 51),
        "  with no certain row": seconds(lambda: optimize_acqf_pool(pnd(model, harder), pool), 15),
        "stock EHVI": discrete(lambda: ehvi(model), pool),
        "stock qLogNEHVI": discrete(nehvi, pool, 1, rows=64),
        "stock EHVI on our posterior": discrete(
            lambda: ehvi(ours.FastPosteriorModel(model)), pool, 1
        ),
    }
    for name, build in {
        "PND": lambda: pnd(model, Y),
        "PJE": lambda: ours.ProbabilityOfJointExceedance(model, Y),
        "HPI": lambda: ours.HyperplaneProbabilityOfImprovement(model, Y),
        "SCV": lambda: ours.SumOfCoefficientsOfVariation(model),
        "Monte Carlo PND": lambda: ours.qProbabilityNonDominated(model, Y),
    }.items():
        times[f"{name}, optimize_acqf_discrete"] = discrete(
            build, pool, 1 if "Monte" in name else 5
        )
    print(f"\n{M} objectives, {len(pnd(model, Y).front)} on the front")
    print(f"{'':42}{'seconds':>9}{'x EHVI':>9}{'x qLogNEHVI':>13}")
    for name, t in times.items():
        ratios = f"{times['stock EHVI'] / t:9.1f}{times['stock qLogNEHVI'] / t:13.1f}"
        print(f"{name:42}{t:9.4f}{ratios}", flush=True)


def peak_memory(rows, M):
    """Megabytes above the imports for fitting, then picking through both optimisers."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    model, _, Y, pool = problem(rows, M)
    optimize_acqf_pool(ours.ProbabilityNonDominated(model, Y), pool)
    optimize_acqf_discrete(ours.ProbabilityNonDominated(model, Y), 1, pool)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--objectives", type=int, nargs="+", default=[2, 3, 4])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    # First, and each in a new process, as a process's peak never falls.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for M in args.objectives:
            print(f"{M} objectives: {fresh.apply(peak_memory, (args.rows, M)):.0f} MB")
    for M in args.objectives:
        compare(args.rows, M)
