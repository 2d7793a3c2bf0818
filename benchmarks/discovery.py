"""What the defaults find."""

import itertools

import numpy as np
import pandas as pd
import torch

from botorch_pareto_shell import summarize
from botorch_pareto_shell.models import fit_forest

from .harness import Run, with_error
from .problems import FRONTS, PAPER_CASES, Problem, expand, paper_case
from .replay import AxReplay, Replay, saved, study
from .stock import StockGP, ehvi_inferred

_METHODS = {"worst": "ehvi", "inferred": ehvi_inferred}


def _study(run: Run, name: str, problem: Problem, entry: str, batch: int) -> pd.DataFrame:
    method, model, *plain = entry.split("/")
    return study(
        run,
        f"{name}.{batch}.{entry.replace('/', '-')}",
        problem.plain() if plain or model == "stock" else problem,
        methods={entry: _METHODS.get(method, method)},
        model=StockGP() if model == "stock" else model,
        budget=110,
        batch_size=batch,
    )


def discovery(
    run: Run,
    *,
    tables: tuple[str, ...] = ("real",),
    entries: tuple[str, ...] = ("worst/stock", "inferred/stock", "auto/auto"),
    batch: int = 1,
) -> None:
    """Front rows found beside stock EHVI, in 100 picks after 10 random rows.

    Tables are names, or the groups real, aside, chemistry, synthetic and suite. An entry is
    METHOD/MODEL, and METHOD/MODEL/plain has only the features that stock gets. With no entries,
    the runs that are there are reported.

    Stock is BoTorch's default SingleTaskGP on min-max scaled, one-hot features, refitted every 10
    picks, with analytic EHVI. It runs with two reference points, and counts with the better.
    """
    ratios = []
    for name in expand(tables):
        problem = FRONTS[name](run.data)
        for entry in entries:
            _study(run, name, problem, entry, batch)
        summary = summarize(saved(run, f"{name}.{batch}.*"))
        print(f"\n{name}\n{summary.to_string(float_format='{:.4g}'.format)}", flush=True)
        if (stock := summary.index.str.endswith("stock")).any():
            found, error = summary.n_front, summary.n_front_se / summary.n_front
            best = found[stock].idxmax()
            columns = {"log": np.log(found / found[best]), "se": np.hypot(error, error[best])}
            ratios.append(pd.DataFrame(columns)[~stock])
    for entry, rows in pd.concat(ratios).groupby(level=0) if ratios else ():
        ratio, error = np.exp(rows.log.mean()), np.linalg.norm(rows.se) / len(rows)
        print(f"{entry}: {ratio:.2f} ± {ratio * error:.2f} times stock, on {len(rows)} tables")


def arylation(run: Run, *, methods: tuple[str, ...] = ("auto", "random")) -> None:
    """The best yield of the direct arylation of Shields et al. (2021), from nothing.

    Reactions are run in batches of 5. The table is ../campaigns/direct_arylation.csv.gz from DATA.
    """
    table = pd.read_csv(run.data / ".." / "campaigns" / "direct_arylation.csv.gz")
    problem, marks = Problem(table, {"yield": "max"}), run.size((20, 30, 50), (5, 10))
    seeds = range(run.repeats(50))
    for method in methods:
        picks = [Replay(problem, method=method, seed=s).run(marks[-1], 5).picks for s in seeds]
        yields = table["yield"].to_numpy()[picks]
        best = (f"{with_error(yields[:, :mark].max(1))} after {mark}" for mark in marks)
        print(f"{method}, {len(seeds)} seeds: {', '.join(best)}", flush=True)


def demo(run: Run, *, cases: tuple[str, ...] = ("bat",), steps: int = 40) -> None:
    """The default beside ehvi as `pareto-shell demo` runs them, over its seeds from 0."""
    for name in cases:
        found: dict[str, list[np.ndarray]] = {"auto": [], "ehvi": []}
        for seed in range(run.repeats(20)):
            problem = paper_case(name, seed)
            initial = problem.table.sample(10, random_state=seed).index
            for method, lines in found.items():
                replay = Replay(problem, initial, method=method, seed=seed).run(run.size(steps, 3))
                strata = problem.strata[replay.picks]
                lines.append(np.array([(strata == 1).sum(), strata.mean()]))
        found["auto less ehvi"] = list(np.subtract(found["auto"], found["ehvi"]))
        for label, lines in found.items():
            front, stratum = (with_error(column, 2) for column in np.transpose(lines))
            print(f"{name}, {label}: {front} front rows, mean stratum {stratum}", flush=True)


def ax(run: Run, *, method: str = "pnd", model: str = "gp") -> None:
    """Front rows found in 100 trials through Ax, and through Campaign with the same settings."""
    for name in run.size(("redoxmers", "dye_lasers"), ("redoxmers",)):
        problem = FRONTS[name](run.data)
        picks: dict[str, list[list[int]]] = {"Ax": [], "Campaign": []}
        for seed in range(run.repeats(5)):
            initial = np.random.default_rng(seed).choice(len(problem.table), 10, replace=False)
            for runs, kind in zip(picks.values(), (AxReplay, Replay), strict=True):
                replay = kind(problem, initial, method=method, model=model, seed=seed)
                runs.append(replay.run(run.size(100, 3)).picks)
        for interface, runs in picks.items():
            found = with_error(problem.wanted[runs].sum(1))
            print(f"{name}, {interface}: {found} of {problem.wanted.sum()}")
        same = np.equal(*picks.values())
        print(f"{name}: the same row at {same.sum()} of {same.size} steps", flush=True)


def forest(run: Run) -> None:
    """The share of unmeasured rows within the forest's 90% interval, after random rows."""
    for name in run.size(PAPER_CASES, PAPER_CASES[:1]):
        problem = FRONTS[name](run.data).plain()
        X, Y, shares = problem.pool.X, problem.Y, {10: [], 100: []}
        for n, seed in itertools.product(shares, range(run.repeats(20))):
            order = torch.randperm(len(X), generator=torch.Generator().manual_seed(seed))
            seen, rest = order[:n], order[n:]
            posterior = fit_forest(X[seen], Y[seen], seed=seed).posterior(X[rest, None])
            within = (Y[rest, None] - posterior.mean).abs() <= 1.645 * posterior.variance.sqrt()
            shares[n].append(within.double().mean())
        print(f"{name}:", ", ".join(f"{with_error(s, 3)} after {n}" for n, s in shares.items()))
