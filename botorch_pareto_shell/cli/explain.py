"""``pareto-shell explain``."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..support.progress import report_progress
from . import options
from .console import note, working
from .output import check_outputs, display_table
from .source import Plan, Source, grouped

if TYPE_CHECKING:
    import pandas as pd

    from ..campaign import Campaign

_EFFECT = "In place of the shares, give the predictions by the level or value of this column."


@grouped
def explain(
    source: Source,
    plan: Plan,
    effect: Annotated[str | None, Option(metavar="COLUMN", help=_EFFECT)] = None,
    output: options.Output = None,
) -> None:
    """Say how much each column matters to each outcome. The report plots it."""
    source.protect(output, "-o")
    with working():
        check_outputs(output)
        campaign = source.campaign(plan)
        campaign.check_values()
        report_progress("Weighing the columns")
        table, cells = _shares(campaign) if effect is None else _effects(campaign, effect)
        source.write(table, output)
    display_table(table, output, cells)
    if effect is None:
        note("A share near 0 means that no effect has shown yet, and not that there is none.")


def _shares(campaign: "Campaign") -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """The shares, the foremost column first, as numbers and as text."""
    shares = campaign.explain()
    shares = shares.iloc[(-shares.max(axis=1)).argsort(kind="stable")].add_suffix("_share")
    table = shares.rename_axis("column").reset_index()
    return table, shares.map("{:.0%}".format).rename_axis("column").reset_index()


def _effects(campaign: "Campaign", column: str) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    import pandas as pd

    parts = [effect.table.assign(outcome=effect.outcome) for effect in campaign.effects([column])]
    campaign.check_skill()
    table = pd.concat(parts, ignore_index=True)[["outcome", "value", "predicted", "n"]]
    return table, table.rename(columns={"n": "rows measured"})
