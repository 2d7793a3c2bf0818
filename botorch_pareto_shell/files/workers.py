"""Dask's workers at the speed of one's own process, with none of their settings changed."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from threading import Event, get_ident
from typing import Any

import numpy as np

# The bytes that a thread reuses, and a size that glibc always takes from its heap.
_GAP, _SMALL_BLOCK = 2**27, 120_000
# For each thread, the block that holds its gap open.
_ends: dict[int, np.ndarray] = {}
# Set between passes, when a task that is left over from a failed one must open no gap.
_idle = Event()


@contextmanager
def prepared(client: Any, module: str) -> Iterator[None]:
    """Have the workers import a module, and afterwards give back the memory that they reused."""
    # All at once. Otherwise each worker would wait for the first to import PyTorch, and then do so.
    client.run(_begin, module, on_error="ignore")
    try:
        yield
    finally:
        client.run(_give_back, on_error="ignore")


def reuse_memory() -> None:
    """Keep a gap in this thread's heap for large temporaries, until ``prepared`` ends.

    Dask has glibc map each block of 128 kB or more afresh, and unmap it when it is freed, which
    takes longer than the arithmetic on it. But glibc first looks for a gap, and a heap shrinks only
    from its end. So small blocks are taken untouched, and all but the last are let go.
    """
    if get_ident() not in _ends and not _idle.is_set():
        blocks = [np.empty(_SMALL_BLOCK, np.uint8) for _ in range(_GAP // _SMALL_BLOCK)]
        _ends[get_ident()] = blocks[-1]


def _begin(module: str) -> None:
    _idle.clear()
    _import_quickly(module)


def _give_back() -> None:
    _idle.set()
    _ends.clear()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _import_quickly(module: str) -> None:
    """Without the garbage collector, whose rounds would find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        import_module(module)
    finally:
        if was_enabled:
            gc.enable()
