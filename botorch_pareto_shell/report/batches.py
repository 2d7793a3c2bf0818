"""Why these: the plate under way, and the rows to measure next."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from ..campaign import Campaign
from ..deciding.reasons import reasons
from ..rounds import Conditions, Names
from ..support.errors import PoolExhaustedError
from ..tables.forecast import Forecast
from ..tables.wording import batch_cost, counted
from .rows import Table, forecast_table

#: How many rows are suggested, if none is pending and the user does not say.
USUAL_SIZE = 8


class Batch(NamedTuple):
    """Rows whose results are to come."""

    forecast: Forecast
    table: Table
    cost: str

    @classmethod
    def of(cls, campaign: Campaign, forecast: Forecast) -> "Batch":
        cost, funds = forecast.cost, campaign.goal.funds
        words = "" if cost is None else batch_cost(cost, campaign.spent, funds)
        return cls(forecast, forecast_table(campaign, forecast), words)

    @property
    def size(self) -> int:
        return len(self.forecast.rows)

    @property
    def tally(self) -> str:
        """``expected best yield (2), explores (6)``"""
        counts = Counter(self.forecast.reasons or ()).most_common()
        return ", ".join(f"{reason} ({count})" for reason, count in counts)


class Batches(NamedTuple):
    pending: Batch | None
    picks: Batch | None
    exhausted: str = ""  # why there are no picks, if they were wanted

    @classmethod
    def of(
        cls, campaign: Campaign, n: int | None, remeasure: int, same: Names, where: Conditions
    ) -> "Batches":
        """While rows are pending, further ones are suggested only if they are asked for."""
        pending = _under_way(campaign)
        if pending and n is None and not (remeasure or same or where):
            return cls(pending, None)
        try:
            size = USUAL_SIZE if n is None else n
            picks = campaign.plan(size, remeasure=remeasure, same=same, where=where)
        except PoolExhaustedError as error:
            return cls(pending, None, str(error))
        return cls(pending, Batch.of(campaign, picks))

    @property
    def summary(self) -> str:
        if self.pending:
            then = f" Then {self.picks.size:,} more are suggested." if self.picks else ""
            return (
                f"{counted(self.pending.size, 'row')} under way. Why: {self.pending.tally}.{then}"
            )
        if self.picks:
            return f"{counted(self.picks.size, 'row')} to measure. Why: {self.picks.tally}."
        return self.exhausted


def _under_way(campaign: Campaign) -> Batch | None:
    """The pending rows, each with the reason that it would have if it were picked now."""
    if (rows := campaign.pending).empty:
        return None
    forecast, evidence = campaign.forecast(rows.index), campaign.evidence
    free = evidence.free.clone()
    free[evidence.pending_rows] = True
    free[evidence.rows[evidence.complete]] = False
    assert forecast.score is not None
    unpicked = replace(evidence, free=free)
    why = reasons(campaign.planner, unpicked, evidence.pending_rows, forecast.score)
    return Batch.of(campaign, replace(forecast, reasons=why))
