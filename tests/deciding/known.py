"""Small tables with known structure, for the tests of explanations."""

import numpy as np
import pandas as pd
from botorch.models.deterministic import GenericDeterministicModel

from botorch_pareto_shell import Campaign

LIGANDS = {"A": 0.0, "B": 1.0, "C": 2.0, "D": 4.0}
AMINES = ["N" + "C" * k + end for k in range(2, 12) for end in ("", "O")]


def uniform(columns, rows=600, seed=0):
    """Numbers from 0 to 1, with both ends, so that they are encoded as they are."""
    values = np.random.default_rng(seed).random((rows, len(columns)))
    values[-2:] = [[0], [1]]
    return pd.DataFrame(values, columns=list(columns))


def drawn(levels, rows=600, seed=1):
    return np.random.default_rng(seed).choice(list(levels), rows)


def state(table, n=60, outcomes=("y",), **options):
    """The planner and the evidence, with the first ``n`` rows measured."""
    table = table.assign(**{name: table[name][:n] for name in outcomes})
    if "hit" not in options:
        options.setdefault("objectives", dict.fromkeys(outcomes, "max"))
    campaign = Campaign(table, **options)
    return campaign.planner, campaign.evidence


def exactly(function):
    """A model that is this function of the encoded columns, whatever is measured."""
    return lambda X, Y: GenericDeterministicModel(lambda x: function(*x.unbind(-1))[..., None])
