"""What in a ledger's measurements the user should look at again, in sentences."""

import numpy as np

from ..support.errors import listed
from .extremes import far_sides
from .ledger import Ledger
from .reading.cells import as_text
from .replicates import disagreeing, settled

# So many rows with a value of one outcome alone look like a list, and not like results under way.
_FEWEST_LISTED = 3


class DoubtWarning(UserWarning):
    """Some measurements may be wrong, or may not mean what they are taken to."""


def doubts(ledger: Ledger, outliers: np.ndarray) -> list[str]:
    """``outliers`` marks values of the measured rows that are far from all that is expected."""
    goal, cells, at = ledger.goal, ledger.cells, np.flatnonzero(ledger.cells.measured)
    candidate, sd = ledger.candidate_at(at), ledger.sd_at(at)
    exact = np.where((cells.side[at] == 0) & ~cells.known[at], cells.values[at], np.nan)
    telling = settled(cells.values[at], cells.side[at], candidate)[0]
    telling[cells.known[at]] = np.nan
    apart: list[str] = []
    far: list[str] = []
    impossible: list[str] = []
    for i, name in enumerate(goal.outcomes):

        def written(rows: np.ndarray, name: object = name) -> str:
            return listed(as_text(ledger.rows(rows)[name]))

        groups = disagreeing(telling[:, i], cells.side[at, i], sd[:, i], candidate)
        apart += [
            f"{name} of {named(ledger, at[group])} is {written(at[group])}" for group in groups
        ]
        low, high = goal.ranges.get(name, (-np.inf, np.inf))
        # Noise may carry a measurement a little past a bound.
        slack = 3 * np.nan_to_num(sd[:, i])
        is_past = (exact[:, i] < low - slack) | (exact[:, i] > high + slack)
        is_far = outliers[:, i] & ~is_past
        is_far[[line for group in groups for line in group]] = False
        for cases, marks in ((impossible, is_past), (far, is_far)):
            cases += [f"{name} of {named(ledger, r)} is {written(r)}" for r in at[marks, None]]
    sentences = {
        "Replicates disagree": apart,
        "Outside the bounds given": impossible,
        "Far from all other values, so check for a typing error": far,
    }
    return _perhaps_known(ledger, at) + [
        f"{what}: {'; '.join(cases[:4])}{f'; and {len(cases) - 4} more' if cases[4:] else ''}."
        for what, cases in sentences.items()
        if cases
    ]


def stands_apart(ledger: Ledger) -> bool:
    """Whether some measured value is far from the others."""
    columns = ledger.cells.values.T[ledger.goal.outputs(ledger.goal.measured)]
    return any(far_sides(column).any() for column in columns)


def _perhaps_known(ledger: Ledger, measured: np.ndarray) -> list[str]:
    """A sentence for an outcome that looks like a list of prices with gaps."""
    cells, outputs = ledger.cells.at(measured), ledger.goal.outputs(ledger.goal.measured)
    if len(outputs) < 2:
        return []
    has_value = ~np.isnan(cells.values[~(cells.pending | cells.failed).any(1)][:, outputs])
    alone = has_value[has_value.sum(1) == 1].sum(0)
    return [
        f"{count:,} rows have a value of {name} and of no other outcome, so they count as measured "
        f"and are not suggested. If {name} is known beforehand, give known=[{name!r}], or "
        f"--known {name}."
        for name, count in zip(ledger.goal.measured, alone.tolist(), strict=True)
        if count >= _FEWEST_LISTED and count > 2 * (alone.sum() - count)
    ]


def named(ledger: Ledger, rows: np.ndarray) -> str:
    """Rows of one candidate: ``R051 (rows 53, 62)``, or without an identifier ``row 53``."""
    labels = f"row{'s' * (len(rows) > 1)} {listed(ledger.index[rows], 4)}"
    if ledger.identifier is None:
        return labels
    return f"{ledger.table[ledger.identifier].iloc[ledger.place[rows[0]]]} ({labels})"
