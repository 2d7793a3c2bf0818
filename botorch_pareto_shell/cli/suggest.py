"""``pareto-shell suggest``."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from ..support.errors import PoolExhaustedError, listed
from ..support.progress import report_progress
from ..tables.wording import amount, batch_cost, counted
from . import options
from .console import note, working
from .output import check_outputs, display_forecast
from .source import Plan, Round, Source, grouped, same_file

if TYPE_CHECKING:
    import pandas as pd

    from ..campaign import Campaign
    from ..files.replace import Draft, Stamp

_SAVE = "Write the table here, with the suggestions pending. With --results, write those."


@grouped
def suggest(
    source: Source,
    plan: Plan,
    batch: Round,
    n: options.Count = 1,
    output: options.Output = None,
    save_table: Annotated[Path | None, Option(dir_okay=False, help=_SAVE)] = None,
) -> None:
    """Suggest the rows to measure next. A row with empty outcome cells is a candidate."""
    run_suggest(source, plan, n, output, save_table, batch)


def run_suggest(
    source: Source, plan: Plan, n: int, output: Path | None, save_table: Path | None, batch: Round
) -> None:
    source.protect(output, "-o")
    if same_file(output, save_table):
        raise BadParameter("-o and --save-table name the same file")
    if source.results and same_file(save_table, source.table):
        raise BadParameter(
            "with --results it is the results that are saved, not the library",
            param_hint="--save-table",
        )
    source.starts_results = same_file(save_table, source.results)
    with working():
        check_outputs(output, save_table)
        stamp = _claim(source, save_table) if save_table else None
        campaign = source.campaign(plan)
        note(standing(campaign))
        report_progress("Fitting the model and choosing rows")
        campaign.check_values()
        try:
            picks = campaign.plan(n, remeasure=batch.remeasure, same=batch.same, where=batch.where)
        except PoolExhaustedError:
            _advise(source, campaign, n, batch)
            raise
        campaign.check_skill()
        if campaign.planner.fit(campaign.evidence) is None:
            note("There are too few measurements for a model, so these rows have no predictions.")
        if again := picks.rows.index.intersection(campaign.measured.index).tolist():
            note(f"To be measured again: {'row' if len(again) == 1 else 'rows'} {listed(again)}.")
        if picks.cost is not None:
            note(batch_cost(picks.cost, campaign.spent, campaign.goal.funds))
        _advise(source, campaign, len(picks.rows), batch)
        saves = [_marked(source, picks.rows, campaign, stamp)] if stamp else []
        source.write(picks.table, output, *saves)
        if save_table:
            note(f"Marked {counted(len(picks.rows), 'row')} as pending in {save_table}.")
    display_forecast(picks, output, campaign.pool.describing)


def standing(campaign: "Campaign") -> str:
    """How far the campaign is, in a line."""
    counts, goal = campaign.counts, campaign.goal
    line = f"Rows: {', '.join(f'{n:,} {state}' for state, n in counts.items() if n)}."
    if known := [*goal.known, *goal.screens]:
        line += f" Known beforehand: {listed(known)}."
    if goal.seeks_hits or campaign.grouping:
        found = campaign.standings().front().rows
        line += f" {'Hits' if goal.seeks_hits else 'Front rows'} so far: {len(found)}"
        line += f", in {campaign.grouping.summary(found)}." if campaign.grouping else "."
    if goal.funds is not None:
        return f"{line} Spent: {amount(campaign.spent)} of a budget of {amount(goal.funds)}."
    if goal.cost is not None:
        line += f" Spent: {amount(campaign.spent)}."
    if goal.budget is not None:
        return f"{line} Spent: {campaign.evidence.n_spent} of a budget of {goal.budget}."
    return f"{line} Give --budget to plan for the whole search." if goal.seeks_hits else line


def _advise(source: Source, campaign: "Campaign", n: int, batch: Round) -> None:
    """Say whether to go on. Once the budget is spent, that is whether more of it would pay."""
    from ..assessment import Estimate

    if source.is_whole and campaign.planner.fit(campaign.evidence) is not None:
        report_progress("Estimating what is left to find")
        outlook = campaign.outlook(n)
        # The forecast is of picks that are new and free of conditions.
        is_free = not (batch.remeasure or batch.same or batch.where)
        note(outlook if is_free else replace(outlook, gain=Estimate()))


def _claim(source: Source, path: Path) -> "Stamp":
    """Only an input may be saved over: the table knows nothing of what another file holds."""
    from ..files.replace import Stamp

    stamp, is_input = Stamp.of(path), same_file(path, source.results or source.table)
    if path.exists() and path.stat().st_size and not is_input:
        read = f"with --results {path}" if source.results else f"on it: pareto-shell suggest {path}"
        raise ValueError(
            f"{path} exists and is not the input, so what it holds would be lost. To go on from "
            f"it, run the command {read} ... --save-table {path}. To start again, delete it or "
            "give another name."
        )
    return stamp


def _marked(source: Source, picks: "pd.DataFrame", campaign: "Campaign", stamp: "Stamp") -> "Draft":
    """The table, or else the results, with these rows pending."""
    from ..files.sheet import table_draft
    from ..tables.identifiers import identifiers
    from ..tables.reading.cells import PENDING, find_column

    outcomes, features = campaign.goal.measured, campaign.pool.features
    marks = dict.fromkeys(outcomes, PENDING)
    if not source.results:
        # A row that is to be measured again keeps its result, and is copied to a new line
        # without what tells of the old run.
        again = picks.index[campaign.goal.read(source.library.table.loc[picks.index]).taken]
        copies = dict(zip(count(source.library.next_row), again))
        edits = dict.fromkeys(picks.index.difference(again), marks)
        edits |= dict.fromkeys(copies, dict.fromkeys(campaign.records, "") | marks)
        draft = source.library.draft(stamp.path, edits, outcomes, features, copies)
    elif (log := source.log) is None:
        lines = identifiers(picks, source.identifier).to_frame().assign(**marks)
        draft = table_draft(lines, stamp.path, source.labels, outcomes)
    else:
        marks = {find_column(name, log.table.columns): PENDING for name in outcomes}
        # A row that is listed without a result is marked on its line. The others get new lines.
        blank = identifiers(log.table, source.identifier)[~campaign.goal.read(log.table).taken]
        rows, new_rows = dict(zip(blank, blank.index, strict=True)), count(log.next_row)
        edits = {}
        for name in identifiers(picks, source.identifier):
            if name in rows:
                edits[rows[name]] = marks
            else:
                edits[next(new_rows)] = {blank.name: name, **marks}
        draft = log.draft(stamp.path, edits, outcomes, features)
    return draft.unless_changed(stamp)
