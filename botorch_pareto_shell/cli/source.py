"""The files and the goal that a command works on, from the options that all of them take."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from typer import BadParameter

from ..support.progress import report_progress
from ..tables.wording import counted
from . import options
from .console import note

if TYPE_CHECKING:
    import pandas as pd

    from ..campaign import Campaign
    from ..files.replace import Draft
    from ..files.sheet import Sheet


@dataclass
class Source:
    table: options.Table
    maximise: options.Maximise = None
    minimise: options.Minimise = None
    targets: options.Targets = None
    constraints: options.Constraints = None
    hit: options.Hit = None
    known: options.Known = None
    bounds: options.Bounds = None
    noise: options.Noise = None
    levels: options.Levels = None
    cost: options.Cost = None
    diverse: options.Diverse = None
    results: options.Results = None
    identifier: options.Identifier = None
    sheet: options.Sheet = None
    decimal: options.Decimal = None
    encoding: options.Encoding = "utf-8"

    #: Whether its campaign holds every candidate, and so can tell what is left to find.
    is_whole: ClassVar = True

    def __post_init__(self) -> None:
        objectives = options.objectives_from(self.maximise, self.minimise, self.targets)
        if not objectives and not self.hit:
            raise BadParameter(
                "name at least one objective with --max, --min or --target, or a --hit"
            )
        if objectives and self.hit:
            raise BadParameter("give objectives or --hit, not both")
        if self.results and not self.identifier:
            raise BadParameter("--results needs --id, the column that both files have")
        self.goal: dict[str, Any] = {
            "objectives": objectives,
            "constraints": self.constraints,
            "hit": self.hit or None,
        }
        declared = {
            "known": self.known,
            "bounds": options.assigned(self.bounds, "--bounds", "LOW,HIGH", options.ends),
            "noise": options.assigned(self.noise, "--noise", "SD", float),
            "levels": options.assigned(self.levels, "--levels", "A,B,C", options.grades),
            "cost": self.cost,
            "diverse": self.diverse,
        }
        self.goal |= {name: value for name, value in declared.items() if value}
        #: Whether a results file that does not exist yet is about to be written.
        self.starts_results = False
        #: The columns whose cells are not numbers, whatever they look like.
        self.labels = [*filter(None, [self.identifier]), *self.goal.get("levels", ())]
        self._read: list[pd.DataFrame] = []
        self._earlier: list[Path] = []
        #: The columns that are no features, once it is known that all the others are.
        self._unused: list[str] | None = None

    def protect(self, path: Path | None, option: str) -> None:
        """Refuse to write over an input."""
        earlier = [(given, "earlier campaign") for given in self._earlier]
        for given, what in ((self.table, "table"), (self.results, "results"), *earlier):
            if same_file(path, given):
                raise BadParameter(f"that would replace the {what}", param_hint=option)

    @cached_property
    def library(self) -> "Sheet":
        return self.read(self.table, self.sheet, self._unused)

    @cached_property
    def log(self) -> "Sheet | None":
        """The results file, once there is one."""
        if self.results is None or (self.starts_results and not self.results.exists()):
            return None
        if not self.results.exists():
            raise ValueError(
                f"There is no file {self.results}. To start it, run suggest with "
                f"--save-table {self.results}."
            )
        return self.read(self.results)

    def read(
        self, path: Path, sheet: str | None = None, unused: list[str] | None = None
    ) -> "Sheet":
        from ..files.sheet import read_sheet

        report_progress(f"Reading {path.name}")
        wanted = [*self._outcomes, *filter(None, [self.identifier])]
        decimal = {None: None, "point": ".", "comma": ","}[self.decimal]
        found = read_sheet(
            path,
            wanted=wanted,
            labels=self.labels,
            sheet=sheet,
            decimal=decimal,
            encoding=self.encoding,
            unused=unused,
        )
        self._read.append(found.table)
        return found

    def write(self, rows: "pd.DataFrame", output: Path | None, *others: "Draft") -> None:
        """Write the rows to ``-o``, and the other files: all or none, and over no result."""
        from ..files.replace import replace_files
        from ..files.results import refuse_erasing
        from ..files.sheet import table_draft, without_formulas

        report_progress("Writing")
        if output is None:
            replace_files(*others)
            return
        self.protect(output, "-o")
        draft = table_draft(without_formulas(rows, output), output, self.labels, self._outcomes)
        refuse_erasing(output, [*self._read, rows], self._outcomes, self.identifier)
        replace_files(draft, *others)
        note(f"Wrote {counted(len(rows), 'row')} to {output}.")

    def campaign(self, plan: "Plan") -> "Campaign":
        """The campaign that the files hold. Says which columns it uses."""
        from ..tables.reading.cells import find_column

        kinds = options.assigned(plan.kinds, "--kind", "KIND")
        self.labels += [*(plan.categories or ()), *(n for n in kinds if kinds[n] == "category")]
        estimates: dict[str, list[str]] = {}
        for text in plan.estimates or ():
            [(name, column)] = options.assigned([text], "--estimate", "OTHER").items()
            estimates.setdefault(name, []).append(column)
        if not plan.features:
            estimated = [column for columns in estimates.values() for column in columns]
            named = filter(None, [self.identifier, self.cost])
            self._unused = [*self._outcomes, *(plan.ignore or ()), *named, *estimated]
        table = self.library.table
        from ..campaign import Campaign  # only now, so that a bad file is refused sooner

        categories = [find_column(name, table.columns) for name in plan.categories or ()]
        self._earlier = plan.earlier or []
        campaign = Campaign(
            table.astype(dict.fromkeys(categories, "category")) if categories else table,
            **self._options(plan),
            estimates=estimates,
            earlier={str(path): self.read(path).table for path in self._earlier},
        )
        note(campaign.pool.report)
        for line in campaign.trust():
            note(str(line))
        return campaign

    def _options(self, plan: "Plan") -> dict[str, Any]:
        budget = plan.budget
        return {
            **self.goal,
            "budget": int(budget) if budget and budget.is_integer() else budget,
            "results": self._results(),
            "on": self.identifier,
            "features": plan.features or None,
            "ignore": plan.ignore or (),
            "kinds": options.assigned(plan.kinds, "--kind", "KIND"),
            "zero_if_blank": plan.zero_if_blank or (),
            "method": plan.method,
            "model": plan.model,
            "seed": plan.seed,
            "device": plan.device,
        }

    @cached_property
    def _outcomes(self) -> list[str]:
        from ..tables.goals import Goal
        from ..tables.reading.cells import name_key

        # Two options may spell one column differently, and a new results file must have it once.
        return list({name_key(name): name for name in Goal.parse(**self.goal).outcomes}.values())

    def _results(self) -> "pd.DataFrame | None":
        import pandas as pd

        if self.log is not None:
            return self.log.table
        return pd.DataFrame(columns=[self.identifier, *self._outcomes]) if self.results else None


@dataclass
class Plan:
    """How rows are modelled and chosen."""

    budget: options.Funds = None
    features: options.Features = None
    ignore: options.Ignore = None
    categories: options.Categories = None
    kinds: options.Kinds = None
    zero_if_blank: options.ZeroIfBlank = None
    method: options.Method = "auto"
    model: options.Model = "auto"
    seed: options.Seed = 0
    device: options.Device = "cpu"
    estimates: options.Estimates = None
    earlier: options.Earlier = None


@dataclass
class Round:
    """What holds for one batch."""

    remeasure: options.Remeasure = 0
    same: options.Same = None
    where: options.Where = None


def same_file(a: Path | None, b: Path | None) -> bool:
    if a is None or b is None:
        return False
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Have Typer see the fields of an argument such as a ``Source`` as options of their own."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [p for name in own for p in (fields[name].values() if name in groups else [own[name]])]

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in fields[name]})
        command(**given)

    keywords = [p.replace(kind=p.KEYWORD_ONLY) for p in flat]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in flat}
    return run
