"""A small lab table, and the command line, for the tests that work on files."""

import io
import warnings

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from botorch_pareto_shell.cli import app

OBJECTIVES = {"yield": "max", "cost": "min"}
OUTCOMES = list(OBJECTIVES)
GOAL = ["--max", "yield", "--min", "cost"]


def reactions(n=60):
    """Rows whose outcomes are all known."""
    rng = np.random.default_rng(0)
    temp, conc = rng.integers(300, 1500, n), rng.random(n).round(3)
    solvent = rng.choice(["water", "1,4-dioxane", "Äther"], n)
    columns = {"id": [f"{i:03}" for i in range(n)], "temp": temp, "conc": conc, "solvent": solvent}
    gain = (temp / 20 + 30 * conc + 8 * (solvent == "water")).round(2)
    return pd.DataFrame({**columns, "yield": gain, "cost": (temp * (1 + 2 * conc**2)).round(1)})


def blanked(table, measured=12, outcomes=OUTCOMES):
    table = table.astype(dict.fromkeys(outcomes, object))
    table.loc[table.index[measured:], outcomes] = None
    return table


def command(*arguments):
    """As in a process of its own, where a warning is a line on standard error."""
    with warnings.catch_warnings(action="default", category=UserWarning):
        return CliRunner().invoke(app, list(map(str, arguments)))


def texts(source, **options):
    return pd.read_csv(source, dtype=str, na_filter=False, **options)


def printed(*arguments):
    """The rows that a command prints, which must succeed."""
    result = command(*arguments)
    assert result.exit_code == 0, result.stderr
    return texts(io.StringIO(result.stdout))
