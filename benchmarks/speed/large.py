"""Datasets on disk, several workers, and searches for hits in large pools."""

import os
import signal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer

import numpy as np
import pandas as pd
import torch
from sklearn.neighbors import NearestNeighbors

from botorch_pareto_shell import screen_dataset, simulate

from .. import hits
from ..harness import Run, peak, timed, walled
from ..problems import Problem, library, measure, paper_case
from ..replay import Replay


def stream(run: Run) -> None:
    """a batch of 8 from 10 million rows of 8 features in 40 files, with 50 measured"""
    from distributed import Client

    cluster = partial(Client, n_workers=2, threads_per_worker=1, dashboard_address=None)
    files, rows = run.size((40, 250_000), (4, 2000))
    with TemporaryDirectory() as folder:
        for part in range(files):
            file = Path(folder, f"{part:02}.parquet")
            library(rows, 8, part).to_parquet(file, use_dictionary=False, compression=None)
        results = measure(library(50, 8), 2)

        def batch(client: Client | None = None) -> pd.Index:
            objectives = dict.fromkeys(results, "max")
            return (
                screen_dataset(folder, objectives, results=results, client=client).suggest(8).index
            )

        seconds, picks = walled(batch)
        print(f"One process: {seconds:.1f} wall, {peak()}")
        with cluster() as client:
            print(f"Two workers, as Dask sets them up: {walled(batch, client)[0]:.1f} wall")
        os.environ.update(MALLOC_MMAP_THRESHOLD_="33554432", MALLOC_TRIM_THRESHOLD_="134217728")
        with cluster() as client:
            print(f"Two workers that keep their memory: {walled(batch, client)[0]:.1f} wall")
            seconds = walled(batch, client)[0]  # Now without the workers' imports.
            before = list(client.run(os.getpid).values())
            killing = Timer(seconds / 3, os.kill, (before[0], signal.SIGKILL))
            killing.start()
            seconds, remote = walled(batch, client)
            killing.cancel()
            print(f"Two workers, one of them killed: {seconds:.1f} wall")
            killed = set(before) - set(client.run(os.getpid).values())
            print(f"Workers killed: {len(killed)}. Same picks: {remote.equals(picks)}")
            print("Workers:", ", ".join(client.run(peak).values()))


def workers(run: Run) -> None:
    """30 repeats of 100 steps of pnd on 1,000 rows, on the wall clock, with the workers' start"""
    bat = paper_case("bat")
    settings = {"methods": "pnd", "repeats": run.repeats(30), "n_steps": run.size(100, 2)}
    for n_jobs in (1, 2):
        study = partial(simulate, bat.table, bat.objectives, n_jobs=n_jobs, **settings)
        print(f"{n_jobs} workers: {walled(study)[0]:.1f} wall")


def search(run: Run) -> None:
    """100 picks from one hit, on a million rows of 8 features with hits in 40 balls"""
    table = library(run.size(1_000_000, 2000), 8)
    centres = NearestNeighbors(n_neighbors=1).fit(library(40, 8, 1))
    problem = Problem(table.assign(hit=centres.kneighbors(table)[0][:, 0] < 0.33), hit="hit")
    pool, labels = problem.pool, problem.table["hit"]
    seconds, graph = timed(lambda: pool.graph)
    rows = np.random.default_rng(1).choice(len(table), 500, replace=False)
    true = [torch.cdist(x, pool.X).topk(51, largest=False)[1] for x in pool.X[rows].split(20)]
    found = graph.neighbors[rows, 1:, None] == torch.cat(true).numpy()[:, None, 1:]
    print(f"Graph: {seconds:.0f}, recall of 50 neighbours on 500 rows {found.any(-1).mean():.3f}")
    print(f"Hits: {labels.mean():.1%} of the rows")
    for method in ("greedy", "lookahead", "rollout"):
        replay = Replay(problem, [labels.idxmax()], budget=500, model="neighbors", method=method)
        times = 1e3 * np.array(replay.run(run.size(100, 3)).seconds)
        print(
            f"{method}: mean {times.mean():.0f} ms a step, median {np.median(times):.0f} ms, "
            f"{labels[replay.picks].sum()} hits"
        )
    print(peak())


CASES = [stream, workers, search, hits.pruning]
