"""Time the command line's start, and a suggestion on redoxmers.

    python benchmarks/command_line.py DATA

DATA holds redoxmers.csv. Each run is a process of its own, timed on the wall clock.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

COMMAND = str(Path(sys.executable).with_name("pareto-shell"))


def run(*arguments: object, status: int) -> float:
    """The seconds that one process takes."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=False)
    if done.returncode != status:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start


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
    rounds = [[run(*words, status=code) for words, code in cases.values()] for _ in range(5)]
    for name, seconds in zip(cases, np.transpose(rounds), strict=True):
        print(f"{name}: median {np.median(seconds):.2f} s, at most {seconds.max():.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        start(parser.parse_args().data, Path(scratch))
