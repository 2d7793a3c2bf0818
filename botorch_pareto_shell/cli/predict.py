"""``pareto-shell predict``."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from ..support.progress import report_progress
from . import options
from .console import working
from .output import check_outputs, display_forecast
from .source import Plan, Source, grouped, same_file

_ROWS = "Rows of your own, with the feature columns. By default, those of the table."


@grouped
def predict(
    source: Source,
    plan: Plan,
    rows: Annotated[Path | None, Option(exists=True, dir_okay=False, help=_ROWS)] = None,
    output: options.Output = None,
) -> None:
    """Give the score, the prediction and its interval for each row."""
    source.protect(output, "-o")
    if same_file(output, rows):
        raise BadParameter("that would replace the rows", param_hint="-o")
    with working():
        check_outputs(output)
        campaign = source.campaign(plan)
        report_progress("Fitting the model")
        if campaign.planner.fit(campaign.evidence) is None:
            raise ValueError("There are too few measurements for a model, so nothing is predicted.")
        campaign.check_values()
        report_progress("Predicting")
        forecast = campaign.forecast(source.read(rows).table if rows else None)
        source.write(forecast.table, output)
    names = [name for name in campaign.pool.describing if name in forecast.rows.columns]
    display_forecast(forecast, output, names)
