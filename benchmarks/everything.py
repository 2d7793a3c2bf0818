"""Time every feature through every interface, small and large, beside the stock ways.

    python benchmarks/everything.py DATA [PART ...] [--physbo PYTHON] [--baybe PYTHON]

DATA holds the real tables. By default all parts run, each in a new process and on one thread.
Times are CPU seconds unless they say "wall". PYTHON is that of an environment with the peer in it.
"""

import argparse
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from speed import large, stock

PARTS = {
    "steps": stock.steps,
    "peers": stock.peers,
    "products": stock.products,
    "interfaces": stock.interfaces,
    "million": large.million,
    "molecules": large.molecules,
    "shapes": large.shapes,
    "observations": large.observations,
    "stream": large.stream,
    "search": large.search,
}


def run(part: str, arguments: argparse.Namespace) -> None:
    warnings.simplefilter("ignore")
    print(f"\n== {part}: {PARTS[part].__doc__}")
    PARTS[part](arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--physbo", metavar="PYTHON")
    parser.add_argument("--baybe", metavar="PYTHON")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    os.environ.update(OMP_NUM_THREADS="1", PYTHONUNBUFFERED="1")
    # A process's peak memory never falls.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for part in arguments.parts or PARTS:
            fresh.submit(run, part, arguments).result()
