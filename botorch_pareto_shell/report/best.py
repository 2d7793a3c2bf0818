"""Which is best: the recommended rows, and the whole front or all the hits."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from ..campaign import Campaign
from ..deciding.recommendation import Recommendation
from ..findings import Standings
from ..plots.points import pairs_of
from ..tables.goals import Goal
from ..tables.wording import counted, short
from .batches import Batches
from .charts import Charts
from .figures import SUGGESTED, UNDER_WAY, front_figure
from .rows import LONGEST_NAME, Table, descriptions, measured_table, names_of

# The pairs of five objectives.
_MOST_PANELS = 10


class Best(NamedTuple):
    summary: list[str]
    found: pd.Index  # the labels of the front's rows, or of the hits
    recommended: Table
    whole: Table | None  # unless the recommendation has all of it
    near_misses: Table
    groups: str
    is_noisy: bool
    has_ties: bool
    front: Charts | None
    n_pairs: int

    @classmethod
    def of(cls, campaign: Campaign, batches: Batches, shell: int) -> "Best":
        standings = campaign.standings()
        choice = Recommendation.of(campaign.goal, standings)
        found, grouping = _sorted(standings.front(), campaign.goal), campaign.grouping
        has_more = not found.rows.index.isin(choice.rows.index).all()
        return cls(
            _summary(campaign, choice, standings),
            found.rows.index,
            measured_table(campaign, choice.standings, choice.cells()),
            measured_table(campaign, found) if has_more else None,
            measured_table(campaign, standings.near_misses()),
            grouping.summary(found.rows) if grouping and len(found.rows) else "",
            standings.p_front is not None,
            any(map(len, choice.ties)),
            _front(campaign, standings, batches, shell),
            len(pairs_of(campaign.goal)) if campaign.goal.objectives else 0,
        )


def _sorted(found: Standings, goal: Goal) -> Standings:
    """A front from the best of its first objective on. Hits have their order already."""
    if not goal.objectives:
        return found
    merit = goal.objective(torch.from_numpy(found.assured))[:, 0].numpy()
    return found.at(np.argsort(-merit, kind="stable"))


def _summary(campaign: Campaign, choice: Recommendation, standings: Standings) -> list[str]:
    """A line for each objective's best and for the balanced row, or for the best hit."""
    goal, count = campaign.goal, len(standings.front().rows)
    if not len(standings.rows):
        return ["Nothing is measured yet."]
    if not count and goal.seeks_hits:
        return ["No hit so far."]
    if not count:
        within = " and is within the limits" if goal.bounds else ""
        return [f"No row has all of its results{within} yet."]
    hits = f"{counted(count, 'hit')} among {counted(len(standings.rows), 'measured row')}."
    if goal.labels:
        return [hits]
    lines = []
    shown, names = list(goal.objectives or goal.outcomes), descriptions(campaign, choice.rows)
    for i, (name, why) in enumerate(zip(names, choice.why, strict=True)):
        values = ", ".join(f"{outcome} {short(choice.rows[outcome].iloc[i])}" for outcome in shown)
        row = f"row {choice.rows.index[i]}"
        row = f"{name} ({row})" if 0 < len(name) <= LONGEST_NAME else row
        lines.append(f"{why[0].upper()}{why[1:]}: {row}, with {values}.")
        if why == "balanced" or len(goal.objectives) < 2:
            break
    return [hits, *lines] if goal.seeks_hits else lines


def _front(campaign: Campaign, standings: Standings, batches: Batches, shell: int) -> Charts | None:
    goal = campaign.goal
    means = pd.DataFrame(standings.means, names_of(campaign, standings.rows), goal.outcomes)
    is_complete = means.notna().all(axis=1).to_numpy()
    if not goal.objectives or not is_complete.any():
        return None
    forecasts = {
        name: batch.forecast.at(slice(None), names_of(campaign, batch.forecast.rows))
        for name, batch in {UNDER_WAY: batches.pending, SUGGESTED: batches.picks}.items()
        if batch and batch.forecast.median[goal.measured].notna().any(axis=None)
    }
    means, strata = means[is_complete], standings.stratum[is_complete]
    figures = [
        front_figure(means, strata, goal, pair, shell, forecasts)
        for pair in pairs_of(goal)[:_MOST_PANELS]
    ]
    return Charts.of("front", figures, 440 if len(figures) == 1 else 320)
