"""Clocks, and a synthetic table of any size."""

import resource
from time import perf_counter, process_time

import numpy as np
import pandas as pd
import torch
from botorch.test_functions import DTLZ2

from botorch_pareto_shell import Campaign


def timed(run, *arguments, **options):
    """The CPU seconds of a call, and what it returns."""
    start = process_time()
    result = run(*arguments, **options)
    return process_time() - start, result


def walled(run, *arguments):
    """As ``timed``, on the wall clock, for work that other processes share."""
    start = perf_counter()
    result = run(*arguments)
    return perf_counter() - start, result


def cpu(run, repeats=1):
    """The median CPU seconds of several calls."""
    return float(np.median([timed(run)[0] for _ in range(repeats)]))


def peak():
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB"


def library(rows, features, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((rows, features))).add_prefix("x")


def measure(rows, M):
    """DTLZ2's ``M`` objectives, to be maximised."""
    Y = DTLZ2(rows.shape[1], M, negate=True)(torch.tensor(rows.to_numpy()))
    return pd.DataFrame(Y.numpy(), rows.index).add_prefix("y")


def started(table, measured, M, **options):
    """A campaign on a library whose first rows are measured."""
    results = measure(table[:measured], M)
    return Campaign(table, dict.fromkeys(results, "max"), results=results, **options)


def step_seconds(table, measured, M, batch=1, repeats=3, **options):
    """The median time to fit, score, pick and predict, on a campaign that has fitted nothing."""
    pool = started(table, measured, M).pool
    fresh = (started(table, measured, M, features=pool, **options) for _ in range(repeats))
    return float(np.median([timed(campaign.preview, batch)[0] for campaign in fresh]))
