"""``pareto-shell stream``."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from typer import Argument, BadParameter, Option

from . import options
from .console import note
from .source import Plan, Round, Source, grouped
from .suggest import run_suggest

if TYPE_CHECKING:
    from ..campaign import Campaign

_DATASET = "A Parquet file, or a folder of them: one row for each candidate."
_SAVE = "Write the results here, with the suggestions added as pending."


@dataclass
class Stream(Source):
    table: Annotated[Path, Argument(exists=True, metavar="DATASET", help=_DATASET)]
    keep: Annotated[int, Option(min=1, help="How many of the best rows to choose among.")] = 1024
    scheduler: options.Scheduler = None

    is_whole: ClassVar = False

    def campaign(self, plan: Plan) -> "Campaign":
        from ..streaming import screen_dataset
        from ..support.errors import import_extra

        if plan.estimates or plan.earlier:
            raise BadParameter("--estimate and --earlier need the table in memory: use suggest")
        address = self.scheduler
        cluster = import_extra("distributed", "cluster").Client(address) if address else None
        with cluster or nullcontext():
            campaign = screen_dataset(
                self.table,
                keep=self.keep,
                categories=plan.categories or (),
                client=cluster,
                **self._options(plan),
            )
        note(campaign.pool.report)
        note(f"Kept {len(campaign.pool):,} rows of the dataset to choose among.")
        return campaign


@grouped
def stream(
    source: Stream,
    plan: Plan,
    n: options.Count = 1,
    remeasure: options.Remeasure = 0,
    output: options.Output = None,
    save_table: Annotated[Path | None, Option(dir_okay=False, help=_SAVE)] = None,
) -> None:
    """Suggest rows of a Parquet dataset that is too large for memory. It is only read."""
    if save_table and not source.results:
        raise BadParameter("the dataset is only read, so give --results", param_hint="--save-table")
    if source.cost or source.diverse:
        raise BadParameter("--cost and --diverse need the whole table in memory: use suggest")
    if n > source.keep:
        raise BadParameter(f"expected at least the {n} rows to suggest", param_hint="--keep")
    for path in filter(None, (output, save_table)):
        if source.table.resolve() in path.resolve().parents:
            raise BadParameter(f"{path} would become part of the dataset")
    run_suggest(source, plan, n, output, save_table, Round(remeasure))
