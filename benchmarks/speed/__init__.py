"""Times beside stock BoTorch and Ax, other packages, and the bare matrix products."""

import os

from ..harness import Run, in_new_process
from . import campaigns, criteria, doors, large
from .packages import peers

__all__ = ["CASES", "peers", "speed"]

CASES = [*criteria.CASES, *campaigns.CASES, *doors.CASES, *large.CASES]
_BY_NAME = {case.__name__: case for case in CASES}


def speed(run: Run, cases: tuple[str, ...] = tuple(_BY_NAME), *, threads: int = 1) -> None:
    """Time every feature through every interface, small and large, beside the stock ways.

    Each case runs in a new process. Times are CPU seconds unless they say "wall".
    """
    if unknown := set(cases) - set(_BY_NAME):
        raise SystemExit(f"There is no case {unknown.pop()!r}. Expected {', '.join(_BY_NAME)}.")
    os.environ.update(OMP_NUM_THREADS=str(threads), PYTHONUNBUFFERED="1")
    for case in map(_BY_NAME.get, cases):
        print(f"\n== {case.__name__}: {case.__doc__}", flush=True)
        in_new_process(case, run)
