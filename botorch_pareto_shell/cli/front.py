"""``pareto-shell front`` and ``recommend``, which list measured rows."""

import warnings
from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Option

from ..support.errors import listed
from ..tables.wording import counted
from . import options
from .console import note, working
from .output import check_outputs, display
from .source import Plan, Source, grouped

if TYPE_CHECKING:
    from ..features.groups import Grouping
    from ..features.pool import CandidatePool
    from ..findings import Standings
    from ..planner import Planner
    from ..tables.ledger import Ledger


class _Measured(NamedTuple):
    """What the measurements alone amount to."""

    ledger: "Ledger"
    standings: "Standings"
    grouping: "Grouping | None"
    names: list[Hashable]  # the columns by which people know a row


@grouped
def front(
    source: Source,
    plan: Plan,
    shells: Annotated[int, Option(min=1, help="How many strata to list. The front is 1.")] = 1,
    output: options.Output = None,
) -> None:
    """List the measured front and its shells, or the hits, best first."""
    source.protect(output, "-o")
    with working():
        check_outputs(output)
        ledger, standings, grouping, names = _measured(source, plan)
        goal, best = ledger.goal, standings.front(shells)
        note(_summary(ledger, best, shells, standings.near_misses()))
        if grouping:
            note(f"They are in {grouping.summary(standings.front().rows)}.")
        rows = best.table(goal.outcomes)
        source.write(rows := grouping.labelled(rows) if grouping else rows, output)
    display(rows, output, [best.cells(goal.outcomes, ranked=not goal.seeks_hits)], names)


@grouped
def recommend(source: Source, plan: Plan, output: options.Output = None) -> None:
    """List a few measured rows that sum up the front, or the best hits."""
    source.protect(output, "-o")
    with working():
        from ..deciding.recommendation import Recommendation

        check_outputs(output)
        ledger, standings, grouping, names = _measured(source, plan)
        note(_summary(ledger, standings.front(), 1, standings.near_misses()))
        best = Recommendation.of(ledger.goal, standings)
        source.write(rows := grouping.labelled(best.table) if grouping else best.table, output)
    display(rows, output, [best.cells()], names)


def _opened(source: Source, plan: Plan) -> tuple["Ledger", "Planner | None"]:
    """Unless an option says how to model the rows, they are listed without being encoded."""
    if plan != Plan():
        campaign = source.campaign(plan)
        return campaign.ledger, campaign.planner
    from ..findings import identify_unencoded, settings_of
    from ..tables.goals import Goal
    from ..tables.ledger import open_ledger

    on = source.identifier
    ledger = open_ledger(
        source.library.table,
        source.log.table if source.log else None,
        on,
        find=lambda ledger: settings_of(_pool(ledger, on)),
        parse=partial(Goal.parse, **source.goal),
    )
    identify_unencoded(ledger, on)
    return ledger, _planner(ledger, on)


def _measured(source: Source, plan: Plan) -> _Measured:
    from ..features.groups import Grouping
    from ..findings import Standings, doubts_of

    (ledger, planner), on = _opened(source, plan), source.identifier
    goal, standings = ledger.goal, Standings.of(ledger, planner)
    for sentence in doubts_of(ledger, planner):
        warnings.warn(sentence, stacklevel=1)
    # Labels as the table writes them, such as "yes", and not as the number 1.
    if goal.labels and (words := ledger.notations[0].words):
        rows = standings.rows.replace({goal.outcomes[0]: {1.0: words[1]}})
        standings = standings._replace(rows=rows)
    names = [name for name in ledger.table.columns if name not in goal.outcomes]
    names.sort(key=lambda name: not (on and name == ledger.identifier))
    return _Measured(ledger, standings, Grouping.of(ledger.table, goal, {}), names)


def _summary(ledger: "Ledger", best: "Standings", shells: int, near: "Standings") -> str:
    from ..tables.doubts import named

    measured, first = counted(ledger.counts["measured"], "measured row"), (best.stratum == 1).sum()
    if ledger.goal.seeks_hits:
        line = f"{counted(len(best.rows), 'hit')} among {measured}."
    else:
        behind = f", and {len(best.rows) - first:,} in the shells behind it" if shells > 1 else ""
        line = f"Of {measured}, {first:,} on the front{behind}."
    if near.p_front is None or not len(near.rows):
        return line
    cases = zip(ledger.positions(near.rows.index)[:, None], near.p_front, strict=True)
    misses = listed(f"{named(ledger, row)} {p:.0%}" for row, p in cases)
    return f"{line}\nNear misses, with the chance that each belongs there: {misses}."


def _pool(ledger: "Ledger", on: str | None) -> "CandidatePool":
    from ..features.pool import CandidatePool
    from ..findings import pool_options

    outcomes, gappy = pool_options(ledger)
    return CandidatePool(ledger.table, outcomes=outcomes, ignore=gappy, identifier=on)


def _planner(ledger: "Ledger", on: str | None) -> "Planner | None":
    """A model takes seconds to load, so only noise or a value that stands apart calls for one."""
    from ..tables.doubts import stands_apart

    if not ledger.is_noisy and not stands_apart(ledger):
        return None
    from ..planner import Planner

    try:
        pool = _pool(ledger, on)
    except (ValueError, ModuleNotFoundError) as error:
        note(f"The values are not checked against a model, as there can be none. {error}")
        return None
    return Planner(pool, ledger.goal)
