"""What cheap estimates and earlier campaigns save, and what misleading ones cost."""

import json
import subprocess
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from botorch_pareto_shell import Campaign

from .harness import ROOT, Run, with_error
from .transfer_peer import BATCH, PICKS

#: The file, the column whose levels are campaigns, the earlier one and the present one.
PAIRS = {
    "90 to 105": ("direct_arylation", "temp_c", 90, 105),
    "120 to 105": ("direct_arylation", "temp_c", 120, 105),
    "ArCl to ArI": (
        *("aryl_halides", "aryl_halide"),
        *("1-chloro-4-(trifluoromethyl)benzene", "1-iodo-4-methoxybenzene"),
    ),
    "PyI to PyCl": ("aryl_halides", "aryl_halide", "2-iodopyridine", "3-chloropyridine"),
    "PyBr to PyI": ("aryl_halides", "aryl_halide", "3-bromopyridine", "3-iodopyridine"),
    "ArBr to ArBr": (
        *("aryl_halides", "aryl_halide"),
        *("1-bromo-4-ethylbenzene", "1-bromo-4-(trifluoromethyl)benzene"),
    ),
}
#: The outcome and its estimate.
ESTIMATED = {"solvation": ("measured", "simulated"), "absorption": ("measured_nm", "stda_nm")}
KINDS = ("none", "related", "unrelated", "reversed")


def side_data(
    run: Run,
    *,
    problems: tuple[str, ...] = (*PAIRS, "solvation"),
    goals: tuple[str, ...] = ("max", "hits"),
    kinds: tuple[str, ...] = KINDS,
    baybe: Path | None = None,
) -> None:
    """Rows of the top 5% among the first picks, in batches of 5 from no measurement.

    The side data is a fifth of a related campaign, or estimates for 40% of the rows. The goal is to
    maximise, or hits in the top 5%. The tables are in ``campaigns``, beside the data folder.
    ``--baybe`` is the Python of an environment with ``baybe[chem]``.
    """
    folder, seeds = run.folder / "transfer", range(run.repeats(10))
    folder.mkdir(exist_ok=True)
    pooled: dict[str, list[np.ndarray]] = defaultdict(list)
    for name in problems:
        if not _file(run, name).exists():
            print(f"{name}: there is no {_file(run, name)}")
            continue
        table, outcome, _ = _problem(run, name, "none", 0)
        runs = {}
        for goal, kind in product(goals, kinds):
            runs[f"{goal}, {kind}"] = [folder / f"{name} {goal} {kind} {s}.json" for s in seeds]
            for seed, file in enumerate(runs[f"{goal}, {kind}"]):
                if not file.exists():
                    file.write_text(json.dumps(_picked(run, name, goal, kind, seed)))
        if name in PAIRS:
            runs["BayBE"] = [folder / f"{name} {seed}.json" for seed in seeds]
            if baybe:
                _run_baybe(run, name, runs["BayBE"], baybe)
        for title, files in runs.items():
            if values := [json.loads(file.read_text()) for file in files if file.exists()]:
                tops = np.array(values) >= table[outcome].quantile(0.95)
                best = with_error(max(each[:PICKS]) for each in values)
                print(f"{name}, {title} {_counts(tops)}; best of {PICKS}: {best}", flush=True)
                pooled[title] += [tops] if name in PAIRS else []
    for title, parts in pooled.items():
        if parts:
            common = min(map(len, parts))
            mean = np.mean([tops[:common] for tops in parts], axis=0)
            print(f"Mean of {len(parts)} pairs, {title} {_counts(mean)}")


def _file(run: Run, name: str) -> Path:
    return run.data.parent / "campaigns" / f"{PAIRS[name][0] if name in PAIRS else name}.csv.gz"


def _problem(run: Run, name: str, kind: str, seed: int) -> tuple[pd.DataFrame, str, dict[str, Any]]:
    """The table with its answers, its outcome, and the options that give the side data."""
    rows, rng = pd.read_csv(_file(run, name)), np.random.default_rng(seed)
    sign = -1 if kind == "reversed" else 1
    if name in ESTIMATED:
        outcome, column = ESTIMATED[name]
        values = rng.permutation(rows[column]) if kind == "unrelated" else rows[column]
        if kind == "none":
            return rows.drop(columns=column), outcome, {}
        rows[column] = sign * pd.Series(values).sample(frac=0.4, random_state=seed)
        return rows, outcome, {"estimates": {outcome: column}}
    _, column, before, now = PAIRS[name]
    earlier = rows[rows[column] == before].sample(frac=0.2, random_state=seed)
    earlier["yield"] *= sign
    if kind == "unrelated":
        # Shuffled yields would be seen as noise. Swapped levels are confidently wrong.
        for factor in earlier.columns.drop("yield"):
            levels = earlier[factor].unique()
            earlier[factor] = earlier[factor].map(
                dict(zip(levels, rng.permutation(levels), strict=True))
            )
    return rows[rows[column] == now], "yield", {} if kind == "none" else {"earlier": [earlier]}


def _picked(run: Run, name: str, goal: str, kind: str, seed: int) -> list[float]:
    table, outcome, side = _problem(run, name, kind, seed)
    hit = f"{outcome} >= {table[outcome].quantile(0.95)}"
    aim: dict[str, Any] = {"hit": hit} if goal == "hits" else {"objectives": {outcome: "max"}}
    campaign = Campaign(table.assign(**{outcome: np.nan}), **aim, **side, seed=seed)
    values: list[float] = []
    while len(values) < run.size(2 * PICKS, 2 * BATCH):
        results = table.loc[campaign.plan(BATCH).rows.index, [outcome]]
        campaign.observe(results)
        values += results[outcome].tolist()
    return values


def _run_baybe(run: Run, name: str, files: list[Path], python: Path) -> None:
    lacking = {s: file.with_suffix(".csv") for s, file in enumerate(files) if not file.exists()}
    for seed, file in lacking.items():
        table, _, side = _problem(run, name, "related", seed)
        both = pd.concat([side["earlier"][0].assign(task="earlier"), table.assign(task="now")])
        both.drop(columns=PAIRS[name][1]).to_csv(file, index=False)
    words = [python.absolute(), "-m", "benchmarks.transfer_peer"]
    subprocess.check_call([*words, *(file.absolute() for file in lacking.values())], cwd=ROOT)


def _counts(tops: np.ndarray) -> str:
    """From ``seeds x picks``, the top rows after every second batch."""
    ends = range(2 * BATCH, tops.shape[1] + 1, 2 * BATCH)
    counts = ", ".join(f"{n}: {with_error(tops[:, :n].sum(1))}" for n in ends)
    return f"({len(tops)} seeds) {counts}"
