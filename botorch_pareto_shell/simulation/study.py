"""``simulate``: many repeats of several methods, in parallel and resumable."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import astuple
from functools import partial
from inspect import isclass, isroutine
from os import PathLike
from pkgutil import resolve_name
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from botorch.acquisition import AcquisitionFunction
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ..campaign import Campaign
from ..features.pool import CandidatePool
from ..learning.choice import within_limits
from ..methods import BASELINES
from ..planner import MethodChoice, ModelChoice
from ..support.choices import check_whole, repeatable
from ..support.errors import listed
from ..tables.goals import Goal, Hit
from ..tables.reading.cells import check_table
from ..tracking import Scorecard
from .baselines import stock
from .checkpoint import Checkpoint
from .judges import FrontJudge, HitJudge
from .replay import Protocol, Replay
from .starts import given_starts

Entry = MethodChoice | type[AcquisitionFunction]
_DEFAULT_STEPS, _DEFAULT_REPEATS = 100, 20


def simulate(
    table: pd.DataFrame,
    objectives: Mapping[Any, str | float] | None = None,
    *,
    methods: Entry | Iterable[Entry] | Mapping[str, Entry] | None = None,
    n_initial: int = 10,
    initial_hits: int = 1,
    initial: Iterable[Any] | None = None,
    keep_initial: bool = False,
    n_steps: int | None = None,
    repeats: int | None = None,
    batch_size: int = 1,
    shell: int = 3,
    error_every: int | None = 1,
    timing: bool = False,
    seed: int = 0,
    n_jobs: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool = True,
    constraints: Iterable[str] | str | None = None,
    hit: Hit | None = None,
    budget: int | None = None,
    known: Iterable[Hashable] = (),
    bounds: Mapping[Any, tuple[float | None, float | None]] | None = None,
    noise: Mapping[Any, float] | None = None,
    levels: Mapping[Any, Sequence[object]] | None = None,
    on: Hashable | None = None,
    features: Iterable[Hashable] | CandidatePool | None = None,
    ignore: Iterable[Hashable] = (),
    kinds: Mapping[Any, str] | None = None,
    zero_if_blank: Iterable[Hashable] = (),
    method: Entry | None = None,
    model: ModelChoice = "auto",
    device: str | torch.device | None = None,
    callbacks: Iterable[Callable[[Campaign], object]] = (),
) -> pd.DataFrame:
    """Replay campaigns on a table whose outcomes are all known.

    Each repeat hides the outcomes, reveals those of some random rows, and then reveals each row
    that a ``Campaign`` suggests. Within a repeat all methods have the same initial rows and seed.

    Args:
        table: Every outcome cell holds a value, a bound or ``"failed"``. A candidate with
            replicates is judged by their mean, and a pick reveals one of them at random.
        objectives: As for ``Campaign``.
        methods: Names, BoTorch acquisition classes (see ``stock``) or functions of a
            ``Situation``; a mapping labels them. By default ``auto`` and ``random``.
        n_initial: How many random rows a repeat starts from.
        initial_hits: In a search for hits, at least this many of those rows are hits.
        initial: Your own rows to start from, in place of random ones: index labels or a mask, or
            a list of such lists with one for each repeat.
        keep_initial: Add a line for each initial row, with ``step`` 0.
        n_steps: How many rows it then picks. By default the rest of ``budget``, or else 100.
        repeats: How many runs of each method: by default 20, or one for each list in ``initial``.
        batch_size: How many rows are picked before their outcomes are revealed.
        shell: The shell error is taken over this many strata.
        error_every: The errors are taken at every so many steps and at the last, or never.
        timing: Add ``seconds``, the campaign's CPU time so far: the one column that varies
            between equal calls.
        seed: Fixes the initial rows and every other random choice.
        n_jobs: Repeats to run at once; -1 for all cores. By default ``joblib.parallel_config``
            decides, which also sends the repeats to a Dask cluster.
        checkpoint: A folder that keeps each finished repeat, for the same call to go on from.
        progress: Show a progress bar, in a terminal or a notebook.
        budget: As for ``Campaign``, and by default ``n_initial + n_steps``.
        known: The outcomes that a campaign is given for every row from the start, such as a price.
        constraints, hit, bounds, noise, levels, on, features, ignore, kinds, zero_if_blank, method,
            model, device, callbacks: As for ``Campaign``.

    Returns:
        One line a pick: ``method``, ``repeat`` (from 0), ``step`` (from 1), ``row`` (its index
        label), ``stratum``, ``n_front``, ``mean_stratum``, ``hypervolume``, ``global_error`` and
        ``shell_error``; for hits, ``hit`` and ``n_hits`` in place of the last six. The counts
        cover the picks, not the initial rows. ``n_left`` is the front rows or hits still to find.
    """
    starts = () if initial is None else given_starts(check_table(table).index, initial)
    if repeats is None:
        repeats = len(starts) if len(starts) > 1 else _DEFAULT_REPEATS
    check_whole(1, repeats=repeats, batch_size=batch_size, shell=shell)
    if 1 < len(starts) < repeats:
        raise ValueError(f"Expected initial rows for {repeats} repeats, got {len(starts)} lists.")
    n_initial = max(map(len, starts), default=n_initial)
    check_whole(
        0, n_initial=n_initial, initial_hits=initial_hits, seed=seed, error_every=error_every or 0
    )
    if methods is not None and method is not None:
        raise ValueError("Expected either method or methods, got both.")
    entries = _labelled((method or ["auto", "random"]) if methods is None else methods)
    constraints, hit, known, callbacks = map(repeatable, (constraints, hit, known, callbacks))
    options: dict[str, Any] = {"objectives": objectives, "constraints": constraints, "hit": hit}
    options |= {"known": known, "bounds": bounds, "noise": noise, "levels": levels}
    goal = Goal.parse(columns=check_table(table).columns, budget=budget, **options)
    _require_outcomes(table, goal)
    blank = table.copy()
    blank[goal.measured] = np.nan
    options |= {"on": on, "model": model, "device": device, "callbacks": callbacks}
    columns: dict[str, Any] = {"ignore": ignore, "kinds": kinds, "zero_if_blank": zero_if_blank}
    start = Campaign(blank, features=features, **columns, **options)
    pool = options["features"] = start.pool
    # The campaign's goal has the known limits of a search as screens.
    evidence, first, cells = start.evidence, start.candidates, start.goal.read(table)
    is_open = (evidence.free & pool.usable).numpy(force=True)
    if evidence.known is not None:
        is_open &= within_limits(evidence.known, start.goal).numpy(force=True)
    Y, side = torch.from_numpy(cells.values), torch.from_numpy(cells.side)
    screened = start.goal.screened(table)
    card = Scorecard(Y, start.goal, shell, candidates=first, side=side, screened=screened)
    judge = HitJudge(card) if goal.seeks_hits else FrontJudge(card)
    n_steps = _steps_that_fit(n_steps, n_initial, int(is_open.sum()), goal.budget)
    options["budget"] = goal.budget or n_initial + n_steps
    # A campaign for each method refuses a wrong name now, and not after hours of the others.
    planners = [Campaign(blank, method=entry, **options).planner for entry in entries.values()]
    # Found once, before the pool is copied to workers. A wrong guess costs only time.
    if planners[0].surrogate(Y[: n_initial + n_steps]).needs_graph:
        _ = pool.graph
    hits = initial_hits if goal.seeks_hits else 0
    protocol = Protocol(n_initial, hits, n_steps, batch_size, error_every, seed, starts)
    replay = Replay(blank, table[goal.measured], first, is_open, options, judge, protocol)

    store = None
    if checkpoint is not None:
        stated = {**options, "features": [pool.fingerprint, pool.kinds, pool.zero_if_blank]}
        stated["callbacks"] = None
        data = [cells, first, is_open]
        store = Checkpoint(checkpoint, [data, shell, astuple(protocol), sorted(stated.items())])
    finished = _run_all(replay, entries, repeats, n_jobs, store, progress)
    ordered = {(name, i): finished[name, i] for name in entries for i in range(repeats)}
    runs = pd.concat(ordered, names=["method", "repeat"]).reset_index(["method", "repeat"])
    if not keep_initial:
        runs = runs[runs["step"] > 0].copy()
    runs["row"] = table.index.to_flat_index()[runs["row"]]
    return runs.drop(columns=[] if timing else "seconds").reset_index(drop=True)


def _run_all(
    replay: Replay,
    entries: dict[str, MethodChoice],
    repeats: int,
    n_jobs: int | None,
    store: Checkpoint | None,
    progress: bool,
) -> dict[tuple[str, int], pd.DataFrame]:
    # Repeat by repeat, so that an interrupted study has about as many of each method.
    tasks = [(name, repeat) for repeat in range(repeats) for name in entries]
    saved = {(name, i): store.load(name, entries[name], i) for name, i in tasks} if store else {}
    finished = {task: lines for task, lines in saved.items() if lines is not None}
    calls = [
        delayed(_run_one)(replay, name, entries[name], repeat)
        for name, repeat in tasks
        if (name, repeat) not in finished
    ]
    console = Console(stderr=True)
    seen = progress and (console.is_terminal or console.is_jupyter)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=not seen, transient=True) as bar:
        task = bar.add_task("Repeats", total=len(tasks), completed=len(finished))
        # Batches of one: joblib would otherwise hold finished repeats back until their batch ends.
        parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        for name, repeat, lines in parallel(calls):
            if store:
                store.save(name, entries[name], repeat, lines)
            finished[name, repeat] = lines
            bar.advance(task)
    return finished


def _run_one(
    replay: Replay, name: str, method: MethodChoice, repeat: int
) -> tuple[str, int, pd.DataFrame]:
    return name, repeat, replay.run(method, repeat)


def _labelled(methods: Entry | Iterable[Entry] | Mapping[str, Entry]) -> dict[str, MethodChoice]:
    if not isinstance(methods, Mapping):
        entries = [methods] if isinstance(methods, str) or callable(methods) else list(methods)
        methods = {_label(entry): entry for entry in entries}
        if len(methods) < len(entries):
            raise ValueError(
                f"Expected methods of distinct names, got {listed(map(_label, entries))}. "
                "Label them in a dict."
            )
    if not methods:
        raise ValueError("Expected at least one method, got none.")
    return {str(name): _as_method(entry) for name, entry in methods.items()}


def _label(entry: Entry) -> str:
    # What stock() returns is a partial call whose first argument is the class.
    named = next(iter(entry.args), entry.func) if isinstance(entry, partial) else entry
    return named.__name__ if isclass(named) or isroutine(named) else str(named)


def _as_method(entry: Entry) -> MethodChoice:
    if isinstance(entry, str) and entry in BASELINES:
        entry = resolve_name(BASELINES[entry])
    if isinstance(entry, type) and issubclass(entry, AcquisitionFunction):
        return stock(entry)
    return cast(MethodChoice, entry)


def _require_outcomes(table: pd.DataFrame, goal: Goal) -> None:
    cells = goal.read(table)
    unknown = np.isnan(cells.values) & ~cells.failed.any(1, keepdims=True)
    if unknown.any():
        column = int(unknown.any(0).argmax())
        raise ValueError(
            f"A replay needs every outcome, but {goal.outcomes[column]!r} has no value in row "
            f"{listed(table.index[unknown[:, column]])}. Keep only the measured rows."
        )


def _steps_that_fit(n_steps: int | None, n_initial: int, n_rows: int, budget: int | None) -> int:
    within_budget = budget is not None and budget < n_rows
    left = min(n_rows, budget or n_rows) - n_initial
    if left < 1:
        limit = f"the budget of {budget}" if within_budget else f"the table's {n_rows} rows"
        raise ValueError(f"Expected n_initial below {limit}, got {n_initial}.")
    if n_steps is None:
        return left if budget else min(_DEFAULT_STEPS, left)
    check_whole(1, n_steps=n_steps)
    if n_steps > left:
        source = "budget" if within_budget else "table"
        message = f"After {n_initial} initial rows the {source} leaves {left} of {n_steps} steps."
        warnings.warn(message, stacklevel=3)
    return min(n_steps, left)
