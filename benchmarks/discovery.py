"""Front rows found by the defaults, beside stock EHVI: the figures of docs/defaults.md.

    python benchmarks/discovery.py DATA RESULTS [--tables ...] [--entries ...] [--batch 10]

Each run is 100 picks after 10 random rows. Finished repeats are kept in RESULTS; empty it after
changing the package.

Stock EHVI is BoTorch's default SingleTaskGP on min-max scaled, one-hot features, refitted every
10 picks, with analytic EHVI. It runs with two reference points, and counts with the better.
"""

import argparse
import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from gpytorch.mlls import ExactMarginalLogLikelihood
from held_aside import CHEMISTRY, HELD_ASIDE
from studies import REAL, case, ehvi_inferred

from botorch_pareto_shell.acquisition import ProbabilityNonDominated
from botorch_pareto_shell.datasets import SYNTHETIC
from botorch_pareto_shell.simulation import simulate, summarize

GROUPS = {"real": list(REAL), "synthetic": list(SYNTHETIC), "aside": list(HELD_ASIDE)}
GROUPS["chemistry"] = list(CHEMISTRY)


class StockGP:
    """Fits when the number of rows is a multiple of 10, and otherwise keeps the last fit."""

    def __call__(self, X, Y):
        model = SingleTaskGP(X, Y)
        if len(X) % 10 == 0:
            fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
            _last_fit[:] = [parameter.detach() for parameter in model.parameters()]
        for parameter, value in zip(model.parameters(), _last_fit, strict=True):
            parameter.data = value
        return model


_last_fit = []


def pnd_without_margin(situation):
    """The method "unspaced", which shows what the margin around a pending row costs."""
    model, Y = situation.model, situation.Y_baseline
    return ProbabilityNonDominated(model, Y, margin=0.0, **situation.options)


def load(name, data):
    """A table as a user has it, and its objectives."""
    if name in REAL:
        return pd.read_csv(data / REAL[name][0]), REAL[name][1]
    return HELD_ASIDE[name](data) if name in HELD_ASIDE else tuple(case(name, data).values())


def settings(entry, name, data):
    """The arguments of simulate for "METHOD/MODEL", "worst/stock" or "inferred/stock".

    "METHOD/MODEL/plain" has only the features that stock gets, and so no fingerprints.
    """
    method, model, *plain = entry.split("/")
    table, objectives = load(name, data)
    chosen = {"table": table, "objectives": objectives}
    if model == "stock" or plain:
        described = chosen | {"features": [column for column in table if column.startswith("x_")]}
        chosen = described if name in HELD_ASIDE else case(name, data)
    special = {"worst": "ehvi", "inferred": ehvi_inferred, "unspaced": pnd_without_margin}
    methods = {entry: special.get(method, method)}
    return chosen | {"methods": methods, "model": StockGP() if model == "stock" else model}


def report(results, names, batch):
    """Print every entry that has been run on these tables, and its ratio to stock EHVI."""
    ratios = []
    for name in names:
        summary = summarize(pd.concat(map(pd.read_csv, sorted(results.glob(f"{name}.{batch}.*")))))
        print(f"\n{name}\n{summary.to_string(float_format='{:.4g}'.format)}")
        stock = summary.index.str.endswith("stock")
        if stock.any():
            found, error = summary.n_front, summary.n_front_se / summary.n_front
            best = found[stock].idxmax()
            columns = {"log": np.log(found / found[best]), "se": np.hypot(error, error[best])}
            ratios.append(pd.DataFrame(columns)[~stock])
    for entry, rows in pd.concat(ratios).groupby(level=0) if ratios else ():
        ratio, error = np.exp(rows.log.mean()), np.linalg.norm(rows.se) / len(rows)
        print(f"{entry}: {ratio:.2f} ± {ratio * error:.2f} times stock, on {len(rows)} tables")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--tables", nargs="+", default=["real"], help=f"names, or {list(GROUPS)}")
    entries = ["worst/stock", "inferred/stock", "auto/auto"]
    parser.add_argument("--entries", nargs="*", default=entries, help="none, to report only")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    shared = {"n_steps": 100, "budget": 110, "batch_size": args.batch, "repeats": args.repeats}
    shared |= {"error_every": None, "timing": True, "n_jobs": args.jobs}
    names = list(itertools.chain(*(GROUPS.get(name, [name]) for name in args.tables)))
    for name, entry in itertools.product(names, args.entries):
        label = entry.replace("/", "-")
        runs = simulate(
            **shared, **settings(entry, name, args.data), checkpoint=args.results / label
        )
        runs.to_csv(args.results / f"{name}.{args.batch}.{label}.csv.gz", index=False)
    report(args.results, names, args.batch)


if __name__ == "__main__":
    main()
