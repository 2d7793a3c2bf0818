"""Times beside other packages."""

import json
import os
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from botorch_pareto_shell import acquisition as ours
from botorch_pareto_shell import (
    optimize_acqf_pool,
    score_pool,
)

from ..harness import ROOT, Run, in_new_process, seconds
from ..problems import library, measure
from ..replay import started, step_seconds


def peers(run: Run, *, physbo: Path | None = None, baybe: Path | None = None) -> None:
    """CPU seconds on one thread beside other packages, on 20,000 rows with 100 measured.

    Each option is the Python of an environment that has that package in it.
    """
    os.environ["OMP_NUM_THREADS"] = "1"
    table = library(run.size(20_000, 500), 10)
    times = in_new_process(_own_seconds, table)
    print("ours:", ", ".join(f"{what} {spent:.3f}" for what, spent in times.items()))
    with TemporaryDirectory() as folder:
        file = Path(folder, "problem.npz")
        np.savez(file, X=table.to_numpy(), Y=measure(table[:100], 2).to_numpy())
        for peer, python in (("physbo", physbo), ("baybe", baybe)):
            if python:
                words = [python.absolute(), "-m", "benchmarks.peer", peer, file]
                theirs = json.loads(subprocess.check_output(words, cwd=ROOT).splitlines()[-1])
                for what, spent in theirs.items():
                    print(f"{peer}: {what} {spent:.3f} ({spent / times[what]:.1f}x)")


def _own_seconds(table: pd.DataFrame) -> dict[str, float]:
    campaign = started(table, 100, 2)
    seen, X = campaign.evidence, campaign.pool.X
    pnd = partial(ours.ProbabilityNonDominated, campaign.planner.fit(seen), seen.Y)
    return {
        "whole step": step_seconds(table, 100, 2, repeats=5),
        "scoring": seconds(lambda: score_pool(pnd(), X), 7),
        "finding the best row": seconds(lambda: optimize_acqf_pool(pnd(), X), 7),
    }
