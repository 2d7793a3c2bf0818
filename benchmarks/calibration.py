"""Whether the outlook and the intervals hold in replays, and the fit of their constants."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize

from botorch_pareto_shell.assessment import advice, assess, error_or_nan
from botorch_pareto_shell.assessment.calibration import (
    FRONT,
    HITS,
    Belief,
    Correction,
    Corrections,
    Count,
    lasting,
)
from botorch_pareto_shell.assessment.prospects import Prospects
from botorch_pareto_shell.assessment.record import UNTESTED, Record, record
from botorch_pareto_shell.assessment.validation import SHELL_SLACK, checked

from . import problems
from .harness import Run, with_error
from .problems import FRONTS, SUITE, Loader, Problem, best_row, expand, top_rows
from .replay import Replay

_INITIAL, _BATCH = 10, 10
# Even and odd seeds are stopped after so many picks.
_STOPS = ((20, 50, 100, 160), (30, 70, 130, 200))
# The sizes of the batches that are forecast. Each is the start of the largest.
_SIZES = (5, 10, 20, 40)
# No one state weighs more in a fit than if it had this chance.
_LEAST_CHANCE = 1e-4
# The shell error's slack is the least with which its interval holds in this share of the states.
_SHELL_COVERAGE = 0.88
# A shell error is taken of at least so many new rows.
_FEWEST_IN_SHELL = 5
_WHERE_DEFINED = ["inside", "picks_inside", "true_shell", "next_shell"]

_SEARCHES: dict[str, Loader] = {
    **{f"top_{name}": lambda data, of=of: top_rows(of(data), 0.05) for name, of in SUITE.items()},
    **{f"hits_{name}": load for name, load in problems.HITS.items()},
}
_SINGLE: dict[str, Loader] = {
    f"best_{name}": lambda data, of=of: best_row(of(data)) for name, of in SUITE.items()
}
_GROUPS = {"searches": _SEARCHES, "single": _SINGLE}
_FITTED_TO = ("suite", "synthetic", "vehicle", "penicillin", "car_side", "qm9_wide_gap", "docking")


def calibration(run: Run, *, tables: tuple[str, ...] = _FITTED_TO, first: int = 0) -> None:
    """Whether the outlook, the predictions' intervals and the shell error hold in replays.

    Default campaigns take 10 random rows and batches of 10, and are stopped four times between 20
    and 200 picks. Seeds count from FIRST: four for a table of the suite, and two for any other.
    Tables are those of `discovery`, and the groups single (the suite with one objective) and
    searches (its best 5%, and the tables of `hits`).

    It prints the figures with the package's constants, the constants that fit these tables best,
    and the figures when each table is forecast with constants fitted to the others. Picks and
    states are kept under RESULTS/calibration: delete them after a change to the model or method.
    """
    loaders = FRONTS | _SEARCHES | _SINGLE
    names = [name for each in expand(tables) for name in _GROUPS.get(each, [each])]
    states = pd.DataFrame([s for name in names for s in _states(run, name, loaders[name], first)])
    states = states.reindex(columns=states.columns.union(_WHERE_DEFINED, sort=False))
    for seeks_hits, own in states.groupby("seeks_hits"):
        _report(own.reset_index(drop=True), HITS if seeks_hits else FRONT)


def _kept(file: Path, make: Callable[[], Any]) -> Any:
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(make(), default=lambda number: number.item()))
    return json.loads(file.read_text())


def _states(run: Run, name: str, load: Loader, first: int) -> list[dict[str, Any]]:
    problem, folder, states = load(run.data), run.folder / "calibration", []
    for seed in range(first, first + run.repeats(4 if name in SUITE else 2)):
        picks = run.size(220, 40)
        rows = _kept(folder / f"{name}.{seed}.json", partial(_replayed, problem, seed, picks))
        for stop in run.size(_STOPS[seed % 2], (20,)):
            make = partial(_state, problem, rows, _INITIAL + stop, seed)
            state = _kept(folder / f"{name}.{seed}.{stop}.json", make)
            states += [{"table": name, "seed": seed, "picks": stop, **state}] if state else []
    return states


def _replayed(problem: Problem, seed: int, picks: int) -> list[int]:
    """A campaign's rows in their order. One with labels starts with a hit among its random rows."""
    rng = np.random.default_rng(seed)
    rows = rng.choice(len(problem.table), _INITIAL, replace=False).tolist()
    if problem.hit in problem.table and not problem.wanted[rows].any():
        rows[0] = int(rng.choice(np.flatnonzero(problem.wanted)))
    replay = Replay(problem, rows, seed=seed)
    for _ in range(picks // _BATCH):
        rows += replay.campaign.preview(_BATCH).index.tolist()
        replay.tell(rows[-_BATCH:])
    return rows


def _state(problem: Problem, order: list[int], measured: int, seed: int) -> dict[str, Any]:
    """What a campaign believes before any correction, beside the truth. Empty without a model."""
    rows, campaign = order[:measured], Replay(problem, order[:measured], seed=seed).campaign
    planner, evidence, goal = campaign.planner, campaign.evidence, campaign.goal
    prospects, check = Prospects(planner, evidence), checked(planner, evidence)
    if prospects.fit is None:
        return {}
    Y, picks = torch.tensor(goal.read(problem.table).values), prospects.picks(_SIZES[-1])

    def new(later: list[int]) -> int:
        return int(goal.found(Y[rows + later])[measured:].sum())

    batches = [
        {
            "counts": prospects.gain(picks[:n]),
            "at_once": new(picks[:n].tolist()),
            "in_rounds": new(order[measured:][:n]) if measured + n <= len(order) else None,
            "of_true_front": problem.wanted[picks[:n]].sum(),
        }
        for n in _SIZES
    ]
    state = {
        "seeks_hits": goal.seeks_hits,
        "hidden": problem.wanted[evidence.free.numpy()].sum(),
        "counts": prospects.hidden(),
        **record(goal, check, seed)._asdict(),
        "little": advice.little(goal, prospects.found),
        "little_truly": advice.little(goal, int(problem.wanted[rows].sum())),
        "unsure": bool(advice.doubt(goal, check)),
        "batches": batches,
    }
    if not goal.quantities:
        return state
    median, low, high = planner.predict(evidence, problem.pool.X)
    inside = ((low <= Y) & (high >= Y)).double()
    state |= {"inside": inside[evidence.free].mean(), "picks_inside": inside[picks[:20]].mean()}
    if len(goal.objectives) < 2:
        return state
    true, predicted, is_near = goal.objective(Y), goal.objective(median), goal.strata(Y) <= 3
    joining = picks[:20][goal.strata(Y[rows + picks[:20].tolist()])[measured:] <= 3]
    error = assess(planner, evidence).shell_error
    truths = {"true_shell": error_or_nan(true[is_near], predicted[is_near])}
    if len(joining) >= _FEWEST_IN_SHELL:
        truths["next_shell"] = error_or_nan(true[joining], predicted[joining])
    # For each, the least slack with which the interval would hold it.
    return state | {k: max(error.low - e, e - error.high) + SHELL_SLACK for k, e in truths.items()}


def _report(states: pd.DataFrame, constants: Corrections) -> None:
    batches = states[["table", "seed", "batches"]].explode("batches", ignore_index=True)
    batches = batches.join(pd.DataFrame(batches.pop("batches").tolist()))
    batches = batches.assign(**UNTESTED._asdict())
    fit = partial(_fitted, like=constants)
    print(f"\n{len(states)} states of {states.table.nunique()} tables, with our constants")
    _print(_figures(states, batches, constants, SHELL_SLACK))
    print(f"Share of new rows that last: {batches.of_true_front.sum() / batches.at_once.sum():.2f}")
    best, slack = fit(states, batches)
    for name, correction in best._asdict().items():
        parts = (f"{key} {value:.2f}" for key, value in correction._asdict().items() if value)
        print(f"The best fit for {name}: {', '.join(parts)}")
    print(f"The best slack for the shell error: {slack:.2f}")
    if states.table.nunique() > 1:
        print("\nWith constants fitted to the other tables")
        parts = []
        for table, own in states.groupby("table", sort=False):
            others = fit(states[states.table != table], batches[batches.table != table])
            parts.append(_figures(own, batches[batches.table == table], *others))
        _print(pd.concat(parts))


def _belief(lines: pd.DataFrame, correction: Correction, reading: int = 0) -> Belief:
    count = Count(*np.array([counts[reading] for counts in lines.counts]).T)
    return correction.belief(count, Record(lines.shortfall.to_numpy(), lines.error.to_numpy()))


def _fitted(
    states: pd.DataFrame, batches: pd.DataFrame, like: Corrections
) -> tuple[Corrections, float]:
    """The likeliest corrections, and the shell's slack. What is 0 in ``like`` stays so."""

    def likeliest(lines: pd.DataFrame, truth: np.ndarray, start: Correction) -> Correction:
        is_free = np.array(start) != 0

        def surprise(constants: np.ndarray) -> float:
            belief = _belief(lines, Correction(*constants * is_free))
            chances = belief.chance_up_to(truth) - belief.chance_up_to(truth - 1)
            return -np.log(chances + _LEAST_CHANCE).sum()

        return Correction(*minimize(surprise, start).x * is_free)

    hidden = likeliest(states, states.hidden.to_numpy(), like.hidden)
    gain = likeliest(batches, batches.at_once.to_numpy(), like.gain)
    slack = states.true_shell.quantile(_SHELL_COVERAGE)
    return Corrections(hidden, gain), slack


def _interval(lines: pd.DataFrame, correction: Correction) -> tuple[np.ndarray, np.ndarray]:
    (_, low, high), (_, lower, higher) = (_belief(lines, correction, i).ends() for i in (0, -1))
    return np.minimum(low, lower), np.maximum(high, higher)


def _figures(
    states: pd.DataFrame, batches: pd.DataFrame, constants: Corrections, slack: float
) -> pd.DataFrame:
    """A line for each state and for each batch, with NaN where a figure does not apply."""
    low, high = _interval(states, constants.hidden)
    beliefs = [_belief(states, constants.hidden, reading) for reading in (0, -1)]
    stops = advice.is_enough(beliefs, states.little.to_numpy()) & ~states.unsure
    may_stop = states.hidden <= states.little_truly
    figures = {
        "hidden holds": states.hidden.between(low, high),
        "hidden high - low": high - low,
        "hidden log2 of (high + 1) / (low + 1)": np.log2((high + 1) / (low + 1)),
        "unsure": states.unsure,
        "stop is right": may_stop[stops],
        "stop is said if right": stops[may_stop],
        "predictions hold": states.inside,
        "predictions of the picks hold": states.picks_inside,
    }
    for truth in ("true_shell", "next_shell"):
        figures[f"{truth} holds"] = states[truth].dropna() <= slack
    low, high = _interval(batches, constants.gain)
    low = np.where(batches.table.isin(FRONTS), lasting(low), low)
    sizes = batches.counts.index.map(lambda line: _SIZES[line % len(_SIZES)])
    gains = {f"gain of {n} holds": batches.at_once.between(low, high)[sizes == n] for n in _SIZES}
    for truth in ("in_rounds", "of_true_front"):
        gains[f"gain holds {truth}"] = batches[truth].between(low, high)[batches[truth].notna()]
    return pd.concat(
        pd.DataFrame(own, lines.index).astype(float).assign(table=lines.table)
        for own, lines in ((figures, states), (gains, batches))
    )


def _print(figures: pd.DataFrame) -> None:
    """Means over the states. A table's states err together, so the errors are by table."""
    figures = figures.dropna(axis=1, how="all")
    groups = figures.groupby("table", sort=False)
    print(groups.mean().round(2).to_string())
    for name, mean in figures.drop(columns="table").mean().items():
        counts = groups[name].count()
        shares = mean + (groups[name].sum() - mean * counts) / counts.mean()
        print(f"{name}: {with_error(shares, 3)} of {counts.sum()}", flush=True)
