"""What every part is given, and the clocks. It needs only Python, so that ``peer`` can use it."""

import resource
import statistics
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from math import nan
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter, process_time
from typing import Any, TypeVar

T = TypeVar("T")
Clock = Callable[[], float]
ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Run:
    """The options that all parts share."""

    data: Path = ROOT.parent / "shared" / "data"
    results: Path = ROOT / "build" / "benchmarks"
    seeds: int | None = None
    jobs: int = 1
    quick: bool = False

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def repeats(self, usual: int) -> int:
        return self.seeds or self.size(usual, min(usual, 2))

    @property
    def folder(self) -> Path:
        """Where runs are kept. Quick ones never mix with the others."""
        folder = self.size(self.results, self.results / "quick")
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def timed(call: Callable[..., T], *arguments: Any, clock: Clock = process_time) -> tuple[float, T]:
    """The seconds that a call takes, by default of CPU time, and what it returns."""
    start = clock()
    result = call(*arguments)
    return clock() - start, result


def walled(call: Callable[..., T], *arguments: Any) -> tuple[float, T]:
    """As ``timed``, on the wall clock, for work that other threads or processes share."""
    return timed(call, *arguments, clock=perf_counter)


def seconds(call: Callable[[], object], repeats: int = 1, clock: Clock = process_time) -> float:
    """The median time of several calls."""
    return statistics.median(timed(call, clock=clock)[0] for _ in range(repeats))


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def peak() -> str:
    return f"peak {peak_megabytes() / 1000:.2f} GB"


def in_new_process(call: Callable[..., T], *arguments: Any) -> T:
    """For a call whose memory is measured: a process's peak never falls."""
    with ProcessPoolExecutor(1, get_context("spawn"), warnings.simplefilter, ("ignore",)) as fresh:
        return fresh.submit(call, *arguments).result()


def with_error(values: Iterable[float], digits: int = 1) -> str:
    """The mean and its standard error."""
    numbers = [float(value) for value in values]
    error = statistics.stdev(numbers) / len(numbers) ** 0.5 if len(numbers) > 1 else nan
    return f"{statistics.fmean(numbers) if numbers else nan:.{digits}f} ± {error:.{digits}f}"
