"""``pareto-shell simulate``."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option, echo

from ..methods import BASELINES
from ..tables.wording import short
from . import options
from .console import is_terminal, note, show
from .output import check_outputs
from .source import Plan, Source, grouped

if TYPE_CHECKING:
    import pandas as pd

_METHODS = (
    f"A method to replay, as for suggest, or {' or '.join(BASELINES)}. "
    "Repeatable; by default auto and random."
)
_INITIAL = "Start from these rows, not random ones: row numbers, or names with --id. Repeatable."
_REACH = "Report the picks needed to find so many front rows or hits: 1, 50% or all."


@grouped
def simulate(
    source: Source,
    budget: options.Budget = None,
    features: options.Features = None,
    ignore: options.Ignore = None,
    categories: options.Categories = None,
    kinds: options.Kinds = None,
    zero_if_blank: options.ZeroIfBlank = None,
    methods: Annotated[list[str] | None, Option("--method", metavar="NAME", help=_METHODS)] = None,
    model: options.Model = "auto",
    n_initial: Annotated[int, Option(min=0, help="Random rows to start from.")] = 10,
    initial_hits: Annotated[int, Option(min=0, help="In a search, the least hits in those.")] = 1,
    initial: Annotated[list[str] | None, Option(metavar="ROW,ROW", help=_INITIAL)] = None,
    keep_initial: Annotated[
        bool, Option("--keep-initial", help="Write the initial rows to -o too, as step 0.")
    ] = False,
    n_steps: Annotated[
        int | None, Option(min=1, help="Rows to pick: by default the rest of the budget, or 100.")
    ] = None,
    batch_size: Annotated[int, Option(min=1, help="Rows picked at a time.")] = 1,
    repeats: Annotated[int, Option(min=1, help="Sets of initial rows.")] = 20,
    reach: Annotated[str | None, Option(metavar="N|N%|all", help=_REACH)] = None,
    shell: Annotated[int, Option(min=1, help="Strata that the shell error covers.")] = 3,
    timing: Annotated[bool, Option("--timing", help="Report CPU seconds too.")] = False,
    seed: options.Seed = 0,
    device: options.Device = "cpu",
    jobs: Annotated[int, Option(help="Repeats to run at once; -1 for all cores.")] = -1,
    scheduler: options.Scheduler = None,
    checkpoint: Annotated[
        Path | None,
        Option(file_okay=False, help="Keep finished repeats in this folder, to resume."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", dir_okay=False, help="Write every pick here.")
    ] = None,
    plot: Annotated[
        Path | None, Option(dir_okay=False, help="Write the discovery curves to this HTML file.")
    ] = None,
) -> None:
    """Compare methods by replaying campaigns on a table whose outcomes are all known."""
    source.protect(output, "-o")
    source.protect(plot, "--plot")
    for path in filter(None, (output, plot)):
        if not path.parent.is_dir():
            raise BadParameter(f"there is no folder {path.parent} to write {path.name} in")

    import joblib

    from .. import simulation
    from ..support.errors import import_extra

    check_outputs(output)
    target = None if reach is None else _target(reach)
    plan = Plan(None, features, ignore, categories, kinds, zero_if_blank, device=device)
    known = source.campaign(plan)
    pool = known.pool
    columns: dict[str, Any] = {"features": pool}
    if len(known.table) > len(pool):
        # Repeats among the results are further rows of the table, which the pool lacks.
        columns = {"features": pool.features, "kinds": pool.kinds}
        columns |= {"zero_if_blank": pool.zero_if_blank}
    with ExitStack() as stack:
        if scheduler:
            stack.enter_context(import_extra("distributed", "cluster").Client(scheduler))
            stack.enter_context(joblib.parallel_config(backend="dask"))
        runs = simulation.simulate(
            known.table,
            **source.goal,
            budget=budget,
            on=source.identifier,
            **columns,
            methods=[name.strip() for names in methods or () for name in names.split(",")] or None,
            model=model,
            n_initial=n_initial,
            initial_hits=initial_hits,
            initial=_labels(known.table, initial, source.identifier) if initial else None,
            keep_initial=keep_initial,
            n_steps=n_steps,
            batch_size=batch_size,
            repeats=repeats,
            shell=shell,
            timing=timing,
            seed=seed,
            n_jobs=jobs,
            checkpoint=checkpoint,
        )
    pages = []
    if plot:
        from ..files.replace import Draft
        from ..plots import plot_progress

        page = plot_progress(runs).to_html().encode()
        pages.append(Draft(plot, lambda file: file.write(page)))
    source.write(runs, output, *pages)
    summary = simulation.summarize(runs, target=target)
    note(f"Mean and standard error after {runs['step'].max()} picks, over {repeats} repeats:")
    if is_terminal():
        show(_readable(summary))
    else:
        echo(summary.to_csv(), nl=False)


def _target(text: str) -> int | float | str:
    """``--reach`` as ``summarize`` takes it, checked before the study and not after."""
    from ..simulation.summary import check_target

    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else None
        target = text if text == "all" else share or int(text)
        check_target(target)
    except ValueError:
        raise BadParameter(f"expected 1, 50% or all, got {text!r}", param_hint="--reach") from None
    return target


def _labels(table: "pd.DataFrame", texts: list[str], identifier: str | None) -> list[Any]:
    """The index labels of the rows that ``--initial`` names. One that is unknown stays as it is."""
    from ..tables.identifiers import identifiers

    names = table.index.astype(str) if identifier is None else identifiers(table, identifier)
    labels = dict(zip(names, table.index, strict=True))
    # A name may have commas of its own, as 1,4-dioxane has.
    given = [part for text in texts for part in ([text] if text in labels else text.split(","))]
    return [labels.get(name.strip(), name) for name in given]


def _readable(summary: "pd.DataFrame") -> "pd.DataFrame":
    """A line a metric and a column a method, which fits a terminal."""
    metrics = [name for name in summary if f"{name}_se" in summary]
    cells = summary[[*metrics, *summary.filter(["picks_median"])]].map(short)
    for name in metrics:
        cells[name] += [f" ± {se:.2g}" if se == se else "" for se in summary[f"{name}_se"]]
    return cells.T.reset_index(names="")
