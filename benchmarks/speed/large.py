"""Large files and tables, several workers, and searches for hits in large pools."""

import os
import resource
import signal
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer
from time import process_time
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from sklearn.neighbors import NearestNeighbors

from botorch_pareto_shell import Campaign, CandidatePool, screen_dataset, simulate, write_table
from botorch_pareto_shell.features.kinds.sequences import AMINO_ACIDS
from botorch_pareto_shell.files.replace import replace_files
from botorch_pareto_shell.files.sheet import read_sheet
from botorch_pareto_shell.models.hits.gaussian import GaussianHits
from botorch_pareto_shell.support import limits

from .. import hits
from ..harness import Run, peak, timed, walled
from ..problems import HITS, Problem, library, measure, paper_case
from ..replay import Replay


def stream(run: Run) -> None:
    """a batch of 8 from 10 million rows of 8 features in 40 files, with 50 measured"""
    from distributed import Client

    files, rows = run.size((40, 250_000), (4, 2000))
    with TemporaryDirectory() as folder:
        for part in range(files):
            file = Path(folder, f"{part:02}.parquet")
            library(rows, 8, part).to_parquet(file, use_dictionary=False, compression=None)
        results = measure(library(50, 8), 2)

        # It is sent whole, so that the workers do not import this module, and with it the package.
        def usage() -> np.ndarray:
            return np.array(resource.getrusage(resource.RUSAGE_SELF))[[0, 1, 6]]

        def batch(client: Client | None = None) -> pd.Index:
            objectives = dict.fromkeys(results, "max")
            return (
                screen_dataset(folder, objectives, results=results, client=client).suggest(8).index
            )

        start, (alone, picks) = usage(), walled(batch)
        print(f"One process: {alone:.1f} wall, {_used(usage() - start)}, {peak()}")
        with Client(n_workers=2, dashboard_address=None) as client:
            for state in ("which have yet to import PyTorch", "again"):
                start = sum(client.run(usage).values())
                seconds, remote = walled(batch, client)
                used = _used(sum(client.run(usage).values()) - start)
                print(
                    f"Two workers, {state}: {seconds:.1f} wall, {alone / seconds:.2f} times as fast"
                )
                print(f"  together {used}. Same picks: {remote.equals(picks)}")
            before = list(client.run(os.getpid).values())
            killing = Timer(seconds / 3, os.kill, (before[0], signal.SIGKILL))
            killing.start()
            seconds, remote = walled(batch, client)
            killing.cancel()
            print(f"Two workers, one of them killed: {seconds:.1f} wall")
            killed = set(before) - set(client.run(os.getpid).values())
            print(f"Workers killed: {len(killed)}. Same picks: {remote.equals(picks)}")
            print("Workers:", ", ".join(client.run(peak).values()))


def _used(usage: np.ndarray) -> str:
    return "{:.1f} user, {:.1f} system, {:,.0f} page faults".format(*usage)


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


def greedy(run: Run) -> None:
    """a default step for hits among 50,000 of QM9's molecules, with 200 measured"""
    table = pd.read_csv(run.data / "qm9.csv.gz").sample(run.size(50_000, 300), random_state=0)
    table = table[["smiles", "homo"]].reset_index(drop=True)
    least = table["homo"].quantile(0.96)
    values = Problem(table, hit=f"homo >= {least}")
    labels = Problem(table[["smiles"]].assign(hit=table["homo"] >= least), hit="hit")
    for name, problem, model in (("A condition", values, "auto"), ("Labels", labels, "gp")):
        start, steps = partial(Replay, problem, range(200), model=model), run.size(10, 2)
        with patch.object(GaussianHits, "probability_bounds", return_value=None):
            plain = start().run(steps)
        pruned = start().run(steps)
        before, after = (np.median(each.seconds) for each in (plain, pruned))
        print(f"{name}, GP: {after:.3f} a step, and {pruned.seconds[0]:.2f} for the first")
        print(f"  scoring every row: {before:.3f}, {before / after:.1f} times as long", end=". ")
        print(f"Same picks: {plain.picks == pruned.picks}")
    seconds = Replay(labels, range(200)).run(run.size(10, 2)).seconds
    print(
        f"Labels, by default: {np.median(seconds):.3f} a step, and {seconds[0]:.1f} for the first"
    )
    print(peak())


def hit_batches(run: Run) -> None:
    """ms a pick in batches for hits on CiteSeer, with 200 measured of a budget of 2,000"""
    problem = HITS[run.size("citeseer", "search_toy")](run.data)
    print(f"Finding the neighbours, once: {timed(lambda: problem.pool.graph)[0]:.1f} s")
    measured = np.random.default_rng(0).choice(len(problem.table), run.size(200, 20), False)
    for model, method in product(("neighbors", "gp"), ("greedy", "lookahead", "rollout")):
        times = []
        for n in run.size((96, 1536 if method == "greedy" else 384), (2, 3)):
            replay = Replay(problem, measured, budget=2000, model=model, method=method)
            times.append(f"{1e3 * timed(replay.ask, n)[0] / n:.1f} in a batch of {n:,}")
        print(f"{model}, {method}: {', '.join(times)}")


def wide(run: Run) -> None:
    """tables of 200 rows and thousands of features, beside pandas' reading of their file"""
    most = limits.FEATURES.most
    for width in run.size((2000, most, most + 1), (20,)):
        table = library(200, width).round(4)
        table = table.join(measure(table.iloc[:20, :8], 2))
        with TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder, "table.csv"), index=False)
            calls = {
                "CandidatePool": partial(CandidatePool, table, outcomes=["y0", "y1"]),
                "Campaign": partial(Campaign, table, {"y0": "max", "y1": "max"}),
                "the command's reading": partial(read_sheet, path, unused=["y0", "y1"]),
                "pandas.read_csv as text": partial(pd.read_csv, path, dtype=str),
            }
            times = [f"{name} {_answered(call)}" for name, call in calls.items()]
        print(f"{width:,} features: {', '.join(times)}")


def _answered(call: Callable[[], object]) -> str:
    start, verdict = process_time(), ""
    try:
        call()
    except ValueError:
        verdict = " to refuse"
    return f"{process_time() - start:.2f}{verdict}"


def tall(run: Run) -> None:
    """a pool from 100,000 cells of each kind, and files of 100,000 rows of 8 numbers"""
    n, rng = run.size(100_000, 200), np.random.default_rng(0)

    def drawn(*parts: Sequence[object]) -> pd.Series:
        columns = (rng.choice(np.array(part, str), n).tolist() for part in parts)
        return pd.Series(map("".join, zip(*columns, strict=True)))

    acids, counts = list(AMINO_ACIDS), range(1, 30)
    sites = [f"{old}{at}" for at, old in enumerate(rng.choice(acids, 60), 1)]
    kinds = {
        "numbers": pd.Series(rng.random(n)),
        "numbers with a unit": drawn(range(1, 1000), ["."], range(1000), [" mg"]),
        "200 categories": drawn(["level "], range(200 if n > 200 else 9)),
        "formulas": drawn(["Li", "Na", "Mg"], counts, ["Fe", "Co", "Ti"], counts, ["O"], counts),
        "peptides of 20 residues": drawn(*[acids] * 20),
        "double mutants at 60 sites": drawn(sites[:30], acids, ["/"], sites[30:], acids),
    }
    for name, column in kinds.items():
        seconds, shape = timed(lambda cells: CandidatePool(cells).X.shape, column.to_frame("x"))
        print(f"{name}: {seconds:.2f} for {shape[1]:,} features")
    table = library(n, 8).round(5).assign(y=np.nan)
    readers = {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": pd.read_excel}
    with TemporaryDirectory() as folder:
        for suffix, plain in readers.items():
            writing = timed(write_table, table, path := Path(folder, f"table.{suffix}"))[0]
            reading, sheet = timed(read_sheet, path)
            edits = {row: {"y": "pending"} for row in sheet.table.index[:96]}
            saving = timed(replace_files, sheet.draft(path, edits))[0]
            print(f"{suffix}: writing {writing:.2f}, marking 96 rows {saving:.2f}", end=", ")
            print(f"reading {reading:.2f}, where pandas takes {timed(plain, path)[0]:.2f}")


CASES = [stream, workers, search, hits.pruning, greedy, hit_batches, wide, tall]
