"""``pareto-shell suggest``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option, echo

from . import options
from .console import is_terminal, note, short, show

if TYPE_CHECKING:
    import pandas as pd

    from ..campaign import Campaign


def suggest(
    table: options.Table,
    maximise: options.Maximise = None,
    minimise: options.Minimise = None,
    targets: options.Targets = None,
    constraints: options.Constraints = None,
    hit: options.Hit = None,
    budget: options.Budget = None,
    n: Annotated[int, Option("-n", min=1, help="How many rows to suggest.")] = 1,
    features: options.Features = None,
    method: Annotated[
        str,
        Option(
            help="auto, pnd, hpi, pje, scv, ehvi or random; "
            "for hits auto, greedy, lookahead, rollout or random."
        ),
    ] = "auto",
    model: options.Model = "auto",
    seed: options.Seed = 0,
    output: Annotated[
        Path | None, Option("--output", "-o", dir_okay=False, help="Write the suggestions here.")
    ] = None,
    save_table: Annotated[
        Path | None,
        Option(dir_okay=False, help="Write the whole table here, with the suggestions pending."),
    ] = None,
) -> None:
    """Suggest the rows to measure next. A row with empty outcome cells is a candidate."""
    objectives = options.objectives_from(maximise, minimise, targets)
    if not objectives and not hit:
        raise BadParameter("name at least one objective with --max, --min or --target, or a --hit")
    if output and output.exists() and output.samefile(table):
        raise BadParameter("that would replace the table with the suggestions", param_hint="-o")

    from ..campaign import Campaign
    from ..tables.files import read_table, write_table

    campaign = Campaign(
        read_table(table),
        objectives,
        constraints=constraints,
        hit=hit or None,
        budget=budget,
        features=features or None,
        method=method,
        model=model,
        seed=seed,
    )
    note(campaign.pool.report)
    if hit:
        note(_progress(campaign))
    picks = campaign.suggest(n)
    if campaign.planner.fit(campaign.evidence) is None:
        note("There are too few measurements for a model, so these rows have no predictions.")
    if output:
        write_table(picks, output)
    if save_table:
        write_table(campaign.table, save_table)
    if is_terminal():
        show(_readable(picks, campaign))
    elif not output:
        echo(picks.to_csv(index=False), nl=False)


def _progress(campaign: "Campaign") -> str:
    spent, budget = campaign.evidence.n_spent, campaign.goal.budget
    found = f"Hits so far: {len(campaign.front())}, with {spent} rows measured, pending or failed"
    if budget is None:
        return f"{found}. Give --budget to plan for the whole search."
    return f"{found} of a budget of {budget}."


def _readable(picks: "pd.DataFrame", campaign: "Campaign") -> "pd.DataFrame":
    """What fits a terminal: what tells the rows apart, the score and the predictions."""
    pool = campaign.pool
    names = [name for name, why in pool.left_out.items() if "identifier" in why or "label" in why]
    shown = picks[names[:1] + pool.features[: 4 if len(pool.features) <= 4 else 1]].copy()
    shown.insert(0, "row", picks.index, allow_duplicates=True)
    added = picks.iloc[:, len(pool.table.columns) :].to_numpy()
    shown.insert(shown.shape[1], "score", added[:, 0], allow_duplicates=True)
    if campaign.goal.seeks_hits:
        if not campaign.goal.labels:
            shown.insert(shown.shape[1], "P(hit)", added[:, 1], allow_duplicates=True)
        added = added[:, 1:]
    for i, name in enumerate(campaign.goal.outcomes):
        shown[f"{name}\n(90% interval)"] = [
            f"{short(median)}\n({short(low)}, {short(high)})" if short(median) else ""
            for median, low, high in added[:, 1 + 3 * i : 4 + 3 * i]
        ]
    return shown
