"""Lets long loops report how far they are, to whoever listens. By default nobody does."""

from collections.abc import Callable
from contextvars import ContextVar

#: Called with what is being done, how much of it is done, and how much there is.
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


def report_progress(task: str, done: int = 0, total: int = 0) -> None:
    """Say what is being done. A ``total`` of 0 means that its length is not known."""
    if (listen := listener.get()) is not None:
        listen(task, done, total)
