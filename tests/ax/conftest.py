import logging
import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from ax.api.client import Client
from ax.utils.common.logger import set_ax_logger_levels

from botorch_pareto_shell import CandidatePool
from botorch_pareto_shell.ax import pool_parameters, pool_strategy

set_ax_logger_levels(logging.WARNING)


class Lab:
    """A client over a table whose outcomes are known, and the means to measure its rows."""

    def __init__(
        self,
        table,
        objective="zest, -alpha",
        limits=None,
        storage=None,
        random_seed=None,
        **options,
    ):
        self.table, self.metrics = table, ["zest", "alpha"]
        self.pool = CandidatePool(table, [c for c in ("u", "v", "smiles") if c in table])
        self.client = Client(storage_config=storage, random_seed=random_seed)
        self.client.configure_experiment(pool_parameters(self.pool), name="lab")
        self.client.configure_optimization(objective, limits)
        self.client.set_generation_strategy(pool_strategy(self.pool, **options))

    @property
    def strategy(self):
        return self.client._generation_strategy

    def result(self, row):
        return self.table.iloc[row][self.metrics].astype(float).to_dict()

    def ask(self, n=1, **options):
        return {t: p["row"] for t, p in self.client.get_next_trials(n, **options).items()}

    def run(self, *batches):
        rows = []
        for n in batches:
            for trial, row in self.ask(n).items():
                self.client.complete_trial(trial, self.result(row))
                rows.append(row)
        return rows

    def attach(self, rows):
        for row in rows:
            self.client.complete_trial(self.client.attach_trial({"row": row}), self.result(row))

    def front(self, predicted=False):
        return {p["row"] for p, *_ in self.client.get_pareto_frontier(predicted)}

    def true_front(self, rows):
        Y = self.table.iloc[list(rows)][["zest", "alpha"]].to_numpy() * [1, -1]
        beaten = [((y <= Y).all(1) & (y < Y).any(1)).any() for y in Y]
        return {row for row, lost in zip(rows, beaten, strict=True) if not lost}


@pytest.fixture
def warns():
    """As ``pytest.warns``, which would turn off the filters of Ax's own warnings."""

    @contextmanager
    def expect(pattern):
        with warnings.catch_warnings(record=True) as seen:
            warnings.filterwarnings("always", f".*{pattern}", UserWarning)
            yield
        assert seen, f"Expected a warning like {pattern!r}."

    return expect


@pytest.fixture
def make_table():
    def make(n=60):
        """The metrics' names are out of alphabetical order, and the index is not the position."""
        u, v = np.random.default_rng(0).random((2, n))
        outcomes = {"zest": 100 + 10 * u, "alpha": 1 + u**2 + v, "mass": 3 + u - v}
        return pd.DataFrame({"u": u, "v": v} | outcomes, index=np.arange(n)[::-1] + 1000)

    return make


@pytest.fixture
def table(make_table):
    return make_table()


@pytest.fixture
def make_lab():
    return Lab


@pytest.fixture
def lab(table):
    return Lab(table)
