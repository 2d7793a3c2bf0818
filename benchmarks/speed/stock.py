"""Beside stock BoTorch and Ax, the peers, and the bare matrix products."""

import json
import logging
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from botorch.acquisition.multi_objective import (
    ExpectedHypervolumeImprovement,
    qLogNoisyExpectedHypervolumeImprovement,
)
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf_discrete
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
from gpytorch.mlls import ExactMarginalLogLikelihood
from studies import REAL, case
from typer.testing import CliRunner

from botorch_pareto_shell import Campaign, CandidatePool, optimize_acqf_pool, score_pool, simulate
from botorch_pareto_shell.acquisition import ProbabilityNonDominated
from botorch_pareto_shell.cli import app

from .tools import cpu, library, measure, started, step_seconds, timed

STOCK_STEPS = (10, 30, 50, 70, 90)


def stock_fit(X, Y):
    model = SingleTaskGP(X, Y)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def stock_step(X, Y, pool):
    """Seconds to fit, then to pick by EHVI, and by qLogNEHVI.

    Each scores a part of the pool with the faster of two chunk sizes, and that time is scaled up.
    """
    fit, model = timed(stock_fit, X, Y)
    ref = Y.amin(0)

    def pick(build, rows, sizes):
        building, acq = timed(build)
        optimize_acqf_discrete(acq, 1, pool[:4])
        scoring = min(cpu(partial(optimize_acqf_discrete, acq, 1, pool[:rows], s)) for s in sizes)
        return building + scoring * len(pool) / rows

    def ehvi():
        boxes = FastNondominatedPartitioning(ref, Y)
        return ExpectedHypervolumeImprovement(model, ref.tolist(), boxes)

    nehvi = partial(qLogNoisyExpectedHypervolumeImprovement, model, ref, X, prune_baseline=True)
    return fit, pick(ehvi, 512, (64, 512)), pick(nehvi, 32, (4, 32))


def own_step(campaign, answers):
    seconds, picks = timed(campaign.suggest)
    return seconds + timed(campaign.observe, answers.loc[picks.index])[0]


def steps(arguments):
    """a whole step of a default campaign of 100 steps, beside the stock loop at five of them"""
    torch.manual_seed(0)
    for name, (file, objectives) in REAL.items():
        table, plain = pd.read_csv(arguments.data / file), case(name, arguments.data)
        X = CandidatePool(plain["table"], plain["features"]).X
        answers = table[list(objectives)]
        campaign = Campaign(table.drop(columns=answers.columns), objectives, results=answers[:10])
        ours, theirs = [], []
        for step in range(100):
            if step in STOCK_STEPS:
                seen = campaign.evidence
                theirs.append(
                    stock_step(X[seen.rows], campaign.goal.objective(seen.Y), X[seen.free])
                )
            ours.append(own_step(campaign, answers))
        (fit, ehvi, nehvi), mean = np.mean(theirs, 0), np.mean(ours)
        print(
            f"{name}: ours {mean:.3f}; stock fit {fit:.2f}, with EHVI {fit + ehvi:.2f} "
            f"({(fit + ehvi) / mean:.1f}x), with qLogNEHVI {fit + nehvi:.1f} "
            f"({(fit + nehvi) / mean:.0f}x)"
        )
        if "smiles" in table:
            alike = Campaign(table[plain["features"]], objectives, results=answers[:10])
            mean = np.mean([own_step(alike, answers) for _ in range(100)])
            print(f"  on stock's features: ours {mean:.3f}, qLogNEHVI {(fit + nehvi) / mean:.0f}x")


def peers(arguments):
    """20,000 rows of 10 features, 100 of them measured, two objectives"""
    table = library(20_000, 10)
    campaign = started(table, 100, 2)
    seen, X = campaign.evidence, campaign.pool.X
    pnd = partial(ProbabilityNonDominated, campaign.planner.fit(seen), seen.Y)
    ours = {
        "whole step": step_seconds(table, 100, 2, repeats=5),
        "scoring": cpu(lambda: score_pool(pnd(), X), 7),
        "finding the best row": cpu(lambda: optimize_acqf_pool(pnd(), X), 7),
    }
    print("ours:", ", ".join(f"{what} {seconds:.3f}" for what, seconds in ours.items()))
    with TemporaryDirectory() as folder:
        np.savez(file := Path(folder, "problem.npz"), X=table.to_numpy(), Y=seen.Y.numpy())
        for peer in ("physbo", "baybe"):
            if python := getattr(arguments, peer):
                command = [python, Path(__file__).with_name("peer.py"), peer, file]
                times = json.loads(subprocess.check_output(command).splitlines()[-1])
                for what, seconds in times.items():
                    print(f"{peer}: {what} {seconds:.3f} ({seconds / ours[what]:.1f}x)")


def products(arguments):
    """PND of 20,000 rows for two objectives, beside k(train, x), the mean and V as bare products"""
    for d, n in ((16, 50), (16, 100), (16, 200), (16, 1000), (256, 200)):
        campaign = started(library(20_000, d), n, 2)
        seen, X = campaign.evidence, campaign.pool.X
        acq = ProbabilityNonDominated(campaign.planner.fit(seen), seen.Y)
        root = torch.rand(n + 1, n, dtype=torch.double)

        def bare(size, X=X, train=seen.X, root=root):
            for block in 2 * X.split(size):
                root @ (train @ block.T)

        repeats = 1 if n > 200 else 5
        least = min(cpu(partial(bare, size), repeats) for size in (512, 2048))
        every, best = (cpu(partial(f, acq, X), repeats) for f in (score_pool, optimize_acqf_pool))
        print(
            f"{d} features, {n} measured: products {least:.3f}, score_pool {every:.3f} "
            f"({every / least:.1f}x), optimize_acqf_pool {best:.3f} ({best / least:.1f}x)"
        )


def ax_step(table, results, method):
    from ax.api.client import Client

    from botorch_pareto_shell.ax import pool_parameters, pool_strategy

    pool, client = CandidatePool(table), Client()
    client.configure_experiment(parameters=pool_parameters(pool))
    client.configure_optimization(objective="y0" if "hit" in method else "y0, y1")
    client.set_generation_strategy(pool_strategy(pool, **method))
    for row, values in results.iterrows():
        client.complete_trial(client.attach_trial({"row": row}), values.to_dict())
    return timed(client.get_next_trials, 1)[0]


def command_step(table, results, method):
    goal = [] if "hit" in method else ["--max=y0", "--max=y1"]
    options = [f"--{name}={value}" for name, value in method.items()]
    with TemporaryDirectory() as folder:
        table.join(results).to_parquet(file := Path(folder, "table.parquet"))
        seconds, done = timed(CliRunner().invoke, app, ["suggest", str(file), *goal, *options])
    assert done.exit_code == 0, done.stderr
    return seconds


def interfaces(arguments):
    """one pick from 10 features and 30 measurements; the command reads its file and checks skill"""
    logging.disable(logging.WARNING)
    hits = {"hit": "y0 >= -0.5", "budget": 100}
    methods = [
        *({"method": name} for name in ("auto", "pnd", "hpi", "pje", "scv", "ehvi")),
        *({"method": "auto", "model": name} for name in ("forest", "correlated")),
        *(hits | {"method": name} for name in ("greedy", "lookahead", "rollout")),
    ]
    for rows in (1000, 20_000):
        table = library(rows, 10)
        known = measure(table, 2)
        X, Y = torch.tensor(table.to_numpy()), torch.tensor(known[:30].to_numpy())
        fit, ehvi, nehvi = stock_step(X[:30], Y, X[30:])
        print(f"{rows} rows: stock BoTorch with EHVI {fit + ehvi:.2f}, qLogNEHVI {fit + nehvi:.1f}")
        ax_step(table[:99], known[:30], {})  # Imports are not timed.
        print(f"{'':12}{'Campaign':>10}{'Ax':>10}{'command':>10}{'simulate':>10}")
        for method in methods:
            answers = known[["y0"]] if "hit" in method else known
            goal = (
                method if "hit" in method else method | {"objectives": {"y0": "max", "y1": "max"}}
            )
            replay = {"n_initial": 30, "n_steps": 1, "repeats": 1, "error_every": None}
            times = (
                timed(Campaign(table, results=answers[:30], **goal).preview)[0],
                ax_step(table, answers[:30], method),
                command_step(table, answers[:30], method),
                simulate(table.join(answers), timing=True, **replay, **goal)["seconds"].item(),
            )
            name = method.get("model") or method["method"]
            print(f"{name:12}" + "".join(f"{seconds:10.3f}" for seconds in times))
