"""Millions of rows, large batches, many objectives and many measurements."""

import os
import signal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from joblib import parallel_config
from sklearn.neighbors import NearestNeighbors

from botorch_pareto_shell import Campaign, CandidatePool, screen_dataset, simulate, strata
from botorch_pareto_shell.progress import listener

from .tools import library, measure, peak, started, step_seconds, timed, walled


def million(arguments):
    """one default suggestion from 16 features and 200 measurements, with two objectives"""
    for rows in (125_000, 250_000, 500_000, 1_000_000):
        reading, campaign = timed(started, library(rows, 16), 200, 2)
        seconds = timed(campaign.suggest)[0]
        print(f"{rows:,} rows: encode {reading:.2f}, suggest {seconds:.2f}, {peak()}")
        del campaign


def molecules(arguments):
    """all of QM9 from SMILES, in batches of 100 after 100 random rows, over 4 seeds"""
    table, objectives = pd.read_csv(arguments.data / "qm9.csv.gz"), {"homo": "max", "lumo": "min"}
    with parallel_config("sequential"):
        alone = walled(CandidatePool, table, ["smiles"])[0]
    seconds, pool = walled(CandidatePool, table, ["smiles"])
    print(f"Fingerprints: {alone:.1f} wall on one core, {seconds:.1f} on all")
    print(f"They take {pool.packed.nbytes / 1e6:.0f} MB")
    on_front = (strata(table[list(objectives)].to_numpy() * [1, -1]) == 1).sum()
    settings = {"n_initial": 100, "n_steps": 1200, "batch_size": 100, "error_every": None}
    runs = simulate(
        table, objectives, features=pool, methods="auto", repeats=4, timing=True, **settings
    )
    for step, lines in runs[runs["step"] % 200 == 0].groupby("step"):
        found, share = lines["n_front"], (100 + step) / len(table)
        print(
            f"{100 + step} measured ({share:.2%}): {found.mean():.1f} ± {found.sem():.1f} of "
            f"{on_front} front rows, {lines['seconds'].mean():.1f} so far"
        )
    print(peak())


def shapes(arguments):
    """a whole step on rows of 16 features with 100 measured"""
    for rows, methods in ((20_000, ("auto", "pnd", "ehvi")), (200_000, ("auto", "pnd"))):
        for method in methods:
            step = partial(step_seconds, library(rows, 16), 100, method=method)
            one, batch = step(3), step(3, 96)
            line = f"{rows:,} rows, {method}: {one:.3f}; 96 rows {batch:.3f} ({batch / one:.1f}x)"
            if method != "ehvi":
                line += f"; 8 objectives {(eight := step(8)):.3f} ({eight / one:.1f}x)"
            print(line)
    wide = step_seconds(library(10_000, 2048), 100, 2, repeats=1)
    print(f"10,000 rows of 2,048 features, two objectives: {wide:.2f}")


def observations(arguments):
    """a batch of 8 from 20,000 rows of 16 features with 5,000 measured, two objectives"""
    print(f"{timed(started(library(20_000, 16), 5000, 2).suggest, 8)[0]:.1f}, {peak()}")


def stream(arguments):
    """a batch of 8 from 10 million rows of 8 features in 40 files, with 50 measured"""
    from distributed import Client

    def cluster():
        return Client(n_workers=2, threads_per_worker=1, dashboard_address=None)

    with TemporaryDirectory() as folder:
        for part in range(40):
            file = Path(folder, f"{part:02}.parquet")
            library(250_000, 8, part).to_parquet(file, use_dictionary=False, compression=None)
        results = measure(library(50, 8), 2)
        screen = partial(screen_dataset, folder, dict.fromkeys(results, "max"), results=results)
        seconds, picks = walled(lambda: screen().suggest(8))
        print(f"One process: {seconds:.1f} wall, {peak()}")
        with cluster() as client:
            seconds = walled(lambda: screen(client=client).suggest(8))[0]
            print(f"Two workers, as Dask sets them up: {seconds:.1f} wall")
        os.environ.update(MALLOC_MMAP_THRESHOLD_="33554432", MALLOC_TRIM_THRESHOLD_="134217728")
        with cluster() as client:
            seconds = walled(lambda: screen(client=client).suggest(8))[0]
            print(f"Two workers that keep their memory: {seconds:.1f} wall")
            before = list(client.run(os.getpid).values())
            victims = before[:1]

            def kill_one(task, done, total):
                if task == "Scoring rows" and done > total / 3 and victims:
                    os.kill(victims.pop(), signal.SIGKILL)

            listener.set(kill_one)
            seconds, remote = walled(lambda: screen(client=client).suggest(8))
            print(f"Two workers, one of them killed: {seconds:.1f} wall")
            killed = set(before) - set(client.run(os.getpid).values())
            print(f"Workers killed: {len(killed)}. Same picks: {remote.index.equals(picks.index)}")
            print("Workers:", ", ".join(client.run(peak).values()))


def search(arguments):
    """100 picks from one hit, on a million rows of 8 features with hits in 40 balls"""
    table = library(1_000_000, 8)
    centres = NearestNeighbors(n_neighbors=1).fit(library(40, 8, 1))
    labels = pd.DataFrame({"hit": centres.kneighbors(table)[0][:, 0] < 0.33})
    pool = CandidatePool(table)
    seconds, graph = timed(lambda: pool.graph)
    rows = np.random.default_rng(1).choice(len(table), 500, replace=False)
    true = [torch.cdist(x, pool.X).topk(51, largest=False)[1] for x in pool.X[rows].split(20)]
    found = graph.neighbors[rows, 1:, None] == torch.cat(true).numpy()[:, None, 1:]
    print(f"Graph: {seconds:.0f}, recall of 50 neighbours on 500 rows {found.any(-1).mean():.3f}")
    print(f"Hits: {labels['hit'].mean():.1%} of the rows")
    first = labels.loc[[labels["hit"].idxmax()]]
    for method in ("greedy", "lookahead", "rollout"):
        options = {"hit": "hit", "budget": 500, "model": "neighbors", "method": method}
        campaign, times = Campaign(table, features=pool, results=first, **options), []
        for _ in range(100):
            seconds, picks = timed(campaign.suggest)
            times.append(seconds + timed(campaign.observe, labels.loc[picks.index])[0])
        print(
            f"{method}: mean {1e3 * np.mean(times):.0f} ms a step, median "
            f"{1e3 * np.median(times):.0f} ms, {len(campaign.front()) - 1} hits"
        )
    print(peak())
