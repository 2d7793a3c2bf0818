"""The cases of ``speed`` with millions of rows, large batches and many measurements."""

import os
import pickle
import signal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer

import numpy as np
import pandas as pd
import torch
from joblib import parallel_config
from sklearn.neighbors import NearestNeighbors

from botorch_pareto_shell import CandidatePool, screen_dataset, simulate

from .harness import Run, peak, timed, walled, with_error
from .problems import Problem, library, measure, paper_case
from .replay import Replay, started, step_seconds


def million(run: Run) -> None:
    """one default suggestion from 16 features and 200 measurements, with two objectives"""
    for rows in run.size((125_000, 250_000, 500_000, 1_000_000), (1000,)):
        reading, campaign = timed(started, library(rows, 16), 200, 2)
        seconds = timed(campaign.suggest)[0]
        print(f"{rows:,} rows: encode {reading:.2f}, suggest {seconds:.2f}, {peak()}")
        del campaign


def molecules(run: Run) -> None:
    """all of QM9 from SMILES, in batches of 100 after 100 random rows"""
    table = pd.read_csv(run.data / "qm9.csv.gz", nrows=run.size(None, 500))
    problem = Problem(table, {"homo": "max", "lumo": "min"})
    with parallel_config("sequential"):
        alone = walled(CandidatePool, table, ["smiles"])[0]
    seconds, pool = walled(CandidatePool, table, ["smiles"])
    print(f"Fingerprints: {alone:.1f} wall on one core, {seconds:.1f} on all")
    print(f"They take {(len(pickle.dumps(pool)) - len(pickle.dumps(table))) / 1e6:.0f} MB")
    settings = {"n_initial": 100, "n_steps": run.size(1200, 200), "batch_size": 100}
    settings |= {"methods": "auto", "repeats": run.repeats(4), "error_every": None, "timing": True}
    runs = simulate(table, problem.objectives, features=pool, **settings)
    for step, lines in runs[runs["step"] % 200 == 0].groupby("step"):
        print(
            f"{100 + step} measured ({(100 + step) / len(table):.2%}): "
            f"{with_error(lines['n_front'])} of {(problem.strata == 1).sum()} front rows, "
            f"{lines['seconds'].mean():.1f} so far"
        )
    print(peak())


def shapes(run: Run) -> None:
    """a whole step on rows of 16 features with 100 measured"""
    sizes = {20_000: ("auto", "pnd", "ehvi"), 200_000: ("auto", "pnd")}
    for rows, methods in run.size(sizes, {400: ("pnd",)}).items():
        for method in methods:
            step = partial(step_seconds, library(rows, 16), 100, method=method)
            one, batch = step(3), step(3, 96)
            line = f"{rows:,} rows, {method}: {one:.3f}; 96 rows {batch:.3f} ({batch / one:.1f}x)"
            if method != "ehvi":
                line += f"; 8 objectives {(eight := step(8)):.3f} ({eight / one:.1f}x)"
            print(line)
    rows, features = run.size((10_000, 2048), (200, 32))
    wide = step_seconds(library(rows, features), 100, 2, repeats=1)
    print(f"{rows:,} rows of {features:,} features, two objectives: {wide:.2f}")


def observations(run: Run) -> None:
    """a batch of 8 from 20,000 rows of 16 features with 5,000 measured, two objectives"""
    rows, measured = run.size((20_000, 5000), (400, 100))
    print(f"{timed(started(library(rows, 16), measured, 2).suggest, 8)[0]:.1f}, {peak()}")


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
