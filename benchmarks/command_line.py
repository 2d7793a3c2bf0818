"""Time the command line: its start, a suggestion on redoxmers, and tables at scale.

    python benchmarks/command_line.py DATA [start] [large] [shapes]

DATA holds redoxmers.csv. Each run is a process of its own, timed on the wall clock.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

COMMAND = str(Path(sys.executable).with_name("pareto-shell"))
ENCODE = """
import sys, time
from botorch_pareto_shell import Campaign, read_table
start = time.perf_counter()
Campaign(read_table(sys.argv[1]), {"y0": "max", "y1": "max"})
print(f"  of which reading and encoding: {time.perf_counter() - start:.1f} s")
"""
# Rows, features, measured rows, objectives and batch size.
SHAPES = [
    (20_000, 2_048, 200, 2, 8),
    (20_000, 16, 5_000, 2, 8),
    (5_000, 16, 100, 8, 8),
    (20_000, 16, 100, 3, 384),
]


def run(*arguments: object, status: int = 0) -> tuple[float, float, str]:
    """The seconds and the peak gigabytes of one process, and its output."""
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, arguments)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    output = process.stdout.read()
    _, code, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(code) != status:
        raise SystemExit(output)
    return time.perf_counter() - start, usage.ru_maxrss / 1e6, output


def synthetic(rows: int, features: int, measured: int, objectives: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    X = rng.random((rows, features))
    if features > 100:
        X = (X < 0.1).astype(np.int8)
    Y = np.full((rows, objectives), np.nan)
    Y[:measured] = np.sin(X[:measured, :8] @ rng.normal(size=(8, objectives)))
    Y[:measured] += rng.normal(scale=0.05, size=(measured, objectives))
    return pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(Y).add_prefix("y"))


def start(data: Path, folder: Path) -> None:
    table, outcomes = pd.read_csv(data / "redoxmers.csv"), ["abs_lam_diff", "ered", "gsol"]
    table.loc[50:, outcomes] = np.nan
    table.to_csv(path := folder / "redoxmers.csv", index=False)
    goal = [f"--min={name}" for name in outcomes]
    cases = {
        "--help": ([COMMAND, "--help"], 0),
        "a usage error": ([COMMAND, "suggest", path], 2),
        "import botorch": ([sys.executable, "-c", "import botorch"], 0),
        "suggest -n 8, 50 rows measured": ([COMMAND, "suggest", path, *goal, "-n", 8], 0),
    }
    # The cases take turns, so that a busy spell falls on all of them.
    rounds = [[run(*words, status=code)[0] for words, code in cases.values()] for _ in range(5)]
    for name, seconds in zip(cases, np.transpose(rounds), strict=True):
        print(f"{name}: median {np.median(seconds):.2f} s, at most {seconds.max():.2f} s")


def large(_: Path, folder: Path) -> None:
    table = synthetic(1_000_000, 16, 100, 2)
    csv.write_csv(pa.table(table), folder / "large.csv")
    table.to_parquet(folder / "large.parquet")
    del table
    for path in (folder / "large.csv", folder / "large.parquet"):
        seconds, peak, output = run(sys.executable, "-c", ENCODE, path)
        print(f"{path.name}, {path.stat().st_size / 1e6:.0f} MB: {seconds:.1f} s, {peak:.2f} GB")
        print(output, end="")
        seconds, peak, _ = run(COMMAND, "suggest", path, "--max=y0", "--max=y1", "-n", 8)
        print(f"  suggest -n 8: {seconds:.1f} s, {peak:.2f} GB", flush=True)


def shapes(_: Path, folder: Path) -> None:
    for *shape, n in SHAPES:
        synthetic(*shape).to_parquet(path := folder / "shape.parquet")
        goal = [f"--max=y{i}" for i in range(shape[-1])]
        seconds, peak, _ = run(COMMAND, "suggest", path, *goal, "-n", n)
        words = "{:,} rows, {:,} features, {:,} measured, {} objectives".format(*shape)
        print(f"{words}, -n {n}: {seconds:.1f} s, {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, large, shapes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.parts or parts:
            parts[name](options.data, Path(scratch))
