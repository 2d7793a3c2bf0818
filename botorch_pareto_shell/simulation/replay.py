"""One repeat of the paper's protocol: a Campaign that is told only what it asks for."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import thread_time
from typing import Any

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from ..campaign import Campaign
from ..planner import MethodChoice
from .judges import Judge

_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Protocol:
    """The numbers that every method and repeat of a study share."""

    n_initial: int
    initial_hits: int
    n_steps: int
    batch_size: int
    error_every: int | None
    seed: int
    starts: tuple[list[int], ...] = ()  # given initial rows: for all repeats, or for each


@dataclass(frozen=True)
class Replay:
    """A study's table, split into what a campaign may see and what it must ask for."""

    blank: pd.DataFrame  # the table with its outcome cells emptied
    answers: pd.DataFrame  # those cells
    first: np.ndarray  # for each row, the position of the first of its candidate
    is_open: np.ndarray  # marks the rows that a campaign could ever pick
    options: dict[str, Any]  # for Campaign
    judge: Judge
    protocol: Protocol

    def run(self, method: MethodChoice, repeat: int) -> pd.DataFrame:
        """One line an initial row, with ``step`` 0, and one a pick.

        ``row`` is a position, and ``seconds`` the CPU time so far.
        """
        protocol = self.protocol
        rng = np.random.default_rng([protocol.seed, repeat])
        seed = int(rng.integers(2**31))
        with _alone():
            campaign = Campaign(self.blank, method=method, seed=seed, **self.options)
            initial = self._initial_rows(repeat, rng)
            answers = self._one_each(rng)
            if len(initial):
                # Rows that the user names give their own results.
                campaign.observe((self.answers if protocol.starts else answers).iloc[initial])
            rows: list[int] = []
            seconds: list[float] = []
            errors = {}
            while len(rows) < protocol.n_steps:
                n, start = min(protocol.batch_size, protocol.n_steps - len(rows)), thread_time()
                # The rows of campaign.suggest, without the predictions that it adds for people.
                picks = campaign.planner.suggest(campaign.evidence, n)[0].numpy(force=True)
                spent = thread_time() - start
                # Only now, so that the fit which the errors share is charged to the method.
                if self._errors_due(len(rows)):
                    errors[len(rows)] = self.judge.errors(campaign)
                start = thread_time()
                campaign.observe(answers.iloc[picks])
                seconds += [spent + thread_time() - start] + [0.0] * (len(picks) - 1)
                rows += picks.tolist()
            if protocol.error_every:
                errors[len(rows)] = self.judge.errors(campaign)
        steps = np.maximum(np.arange(-len(initial), len(rows)) + 1, 0)
        measured = np.append(initial, rows)
        lines = pd.DataFrame({"step": steps, "row": measured})
        lines = lines.join(self.judge.discovery(measured, steps))
        lines.update(pd.DataFrame(errors.values(), [len(initial) + step - 1 for step in errors]))
        left = self.judge.wanted & self.is_open
        left[self.first[initial]] = False
        lines["n_left"] = left.sum() - left[measured].cumsum()
        return lines.assign(seconds=np.cumsum([0.0] * len(initial) + seconds))

    def _initial_rows(self, repeat: int, rng: np.random.Generator) -> np.ndarray:
        if starts := self.protocol.starts:
            return np.array(starts[repeat % len(starts)], int)
        order = rng.permutation(np.flatnonzero(self.is_open))
        hits = order[self.judge.wanted[order]][: self.protocol.initial_hits]
        return np.concatenate([hits, order[~np.isin(order, hits)]])[: self.protocol.n_initial]

    def _one_each(self, rng: np.random.Generator) -> pd.DataFrame:
        """The answers, with any one of its replicates for each candidate: a pick is one run."""
        order = rng.permutation(len(self.first))
        candidates, at = np.unique(self.first[order], return_index=True)
        drawn = np.arange(len(order))
        drawn[candidates] = order[at]
        return self.answers.iloc[drawn].set_axis(self.answers.index)

    def _errors_due(self, step: int) -> bool:
        every = self.protocol.error_every
        return bool(step and every and step // every > (step - self.protocol.batch_size) // every)


@contextmanager
def _alone() -> Iterator[None]:
    """Give the same numbers on any worker.

    Sums depend on the number of threads, and the threads of a Dask worker would draw from one
    global PyTorch generator.
    """
    with _ONE_AT_A_TIME:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with threadpool_limits(1):
                yield
        finally:
            torch.set_num_threads(threads)
