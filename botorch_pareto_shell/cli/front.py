"""``pareto-shell front``."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..tables.wording import counted
from . import options
from .console import note, working
from .output import check_outputs, display
from .source import Source, grouped

if TYPE_CHECKING:
    from ..tables.ledger import Ledger
    from ..tables.settings import Settings


@grouped
def front(
    source: Source,
    shells: Annotated[int, Option(min=1, help="How many strata to list. The front is 1.")] = 1,
    output: options.Output = None,
) -> None:
    """List the measured front and its shells, or the hits."""
    source.protect(output, "-o")
    with working():
        from ..tables.cells import find_column
        from ..tables.forecast import in_full
        from ..tables.ledger import open_ledger

        check_outputs(output)
        results = source.log.table if source.log else None
        find = partial(_settings, on=source.identifier)
        ledger = open_ledger(
            source.library.table, results, source.identifier, find=find, **source.goal
        )
        goal, rows = ledger.goal, ledger.front(shells)
        strata, measured = ledger.strata(shells), counted(ledger.counts["measured"], "measured row")
        if goal.seeks_hits:
            note(f"{counted(len(rows), 'hit')} among {measured}.")
        else:
            behind = f", and {(strata > 1).sum():,} in the shells behind it" if shells > 1 else ""
            note(f"Of {measured}, {(strata == 1).sum():,} on the front{behind}.")
        # Labels as the table writes them, such as "yes", and not as the number 1.
        words = [name for name in goal.outcomes if name not in goal.quantities]
        rows[words] = ledger.rows(ledger.positions(rows.index))[words]
        source.write(rows, output)
        names = [name for name in ledger.table.columns if name not in goal.outcomes]
        if source.identifier:
            names.insert(0, names.pop(names.index(find_column(source.identifier, names))))
    figures = in_full(rows[goal.outcomes])
    display(
        rows, output, [figures if goal.seeks_hits else figures.join(strata, rsuffix="_")], names
    )


def _settings(ledger: "Ledger", on: str | None) -> "Settings":
    from ..campaign import settings_of
    from ..features.pool import CandidatePool

    return settings_of(CandidatePool(ledger.table, outcomes=ledger.goal.outcomes, identifier=on))
