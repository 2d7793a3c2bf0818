"""Run the studies behind docs/reproduction.md and docs/choosing-a-method.md.

    python benchmarks/studies.py DATA RESULTS ["qm9.*" "*.search" ...] [--jobs 2] [--repeats 150]

DATA holds the real tables. Studies are named CASE.MODEL.TOPIC, and by default all run. One that
is stopped goes on from RESULTS, where ``study_report.py`` then finds the runs.
"""

import argparse
import fnmatch
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from botorch.acquisition.multi_objective import qLogNoisyExpectedHypervolumeImprovement
from botorch.sampling import SobolQMCNormalSampler
from botorch.utils.multi_objective.hypervolume import infer_reference_point

from botorch_pareto_shell import strata
from botorch_pareto_shell.acquisition import PoolExpectedHypervolumeImprovement
from botorch_pareto_shell.datasets import SYNTHETIC, figure_of_merit, islands, synthetic
from botorch_pareto_shell.simulation import simulate, stock

REAL = {
    "thermoelectrics": (
        "thermoelectrics.csv",
        {"seebeck_sq": "max", "resistivity": "min", "kappa": "min"},
    ),
    "qm9": ("qm9_25strata.csv.gz", {"homo": "max", "lumo": "min"}),
    "redoxmers": ("redoxmers.csv", {"abs_lam_diff": "min", "ered": "min", "gsol": "min"}),
    "dye_lasers": (
        "dye_lasers.csv",
        {"peak_score": "max", "spectral_overlap": "min", "fluo_rate": "max"},
    ),
}
PAPER_CASES = (*SYNTHETIC, "thermoelectrics", "qm9")
PAPER_METHODS = ("pnd", "hpi", "pje", "scv", "random")
GP_STEPS = {"thermoelectrics": 100, "qm9": 60}
KAPPA_LIMIT = "kappa <= 2"

#: The name of a file of runs, and the arguments of simulate that make it.
Job = tuple[str, dict[str, Any]]


def case(name: str, data: Path) -> dict[str, Any]:
    """A table with its objectives and features."""
    if name in SYNTHETIC:
        return {"table": synthetic(name), "objectives": {"y1": "max", "y2": "max"}}
    file, objectives = REAL[name]
    table = pd.read_csv(data / file)
    features = [column for column in table if column.startswith("x_")]
    if not features:
        features = list(table.columns.drop(list(objectives)))
        # Relabelled, so that fragments are categories whatever their text looks like.
        table[features] = table[features].apply(lambda c: c.factorize()[0]).astype("category")
    return {"table": table, "objectives": objectives, "features": features}


def paper(data: Path) -> Iterator[Job]:
    """The paper's six cases, with its forest and with a GP."""
    for model in ("forest", "gp"):
        for name in PAPER_CASES:
            settings = {"methods": PAPER_METHODS, "model": model, "repeats": 30, "error_every": 5}
            settings["shell"] = 1 if name == "qm9" else 3  # As in the paper's figure 9.
            settings["n_steps"] = GP_STEPS.get(name, 30) if model == "gp" else 100
            yield f"{name}.{model}.paper", case(name, data) | settings


def ehvi_inferred(situation):
    """EHVI with the reference point that BoTorch infers from the measured front."""
    values = situation.objective(situation.Y_baseline)
    front = values[strata(values) == 1]
    return PoolExpectedHypervolumeImprovement(
        situation.model,
        situation.Y_baseline,
        ref_point=infer_reference_point(front),
        **situation.options,
    )


def methods(data: Path) -> Iterator[Job]:
    """EHVI with two reference points, and the paper's criteria where ``paper`` lacks them."""
    for name in REAL:
        entries = ["ehvi", ehvi_inferred, *(() if name in PAPER_CASES else PAPER_METHODS)]
        settings = {"methods": entries, "model": "gp", "repeats": 10, "n_steps": 60}
        yield f"{name}.gp.methods", case(name, data) | settings


def qlognehvi(situation):
    """With 32 Sobol samples: BoTorch's 128 take 3 to 10 seconds a pick on these tables."""
    sampler = SobolQMCNormalSampler(torch.Size([32]), seed=situation.seed)
    return stock(qLogNoisyExpectedHypervolumeImprovement, sampler=sampler)(situation)


def sampled(data: Path) -> Iterator[Job]:
    """BoTorch's Monte Carlo criteria, which are too slow for many repeats."""
    for name in REAL:
        settings = {
            "methods": ["qlognparego", qlognehvi],
            "model": "gp",
            "repeats": 2,
            "n_steps": 30,
        }
        yield f"{name}.gp.sampled", case(name, data) | settings


def alternatives(data: Path) -> Iterator[Job]:
    """What the paper proposes on the thermoelectrics: zT alone, and kappa as a constraint."""
    three = case("thermoelectrics", data) | {"methods": ["pnd"], "repeats": 30, "n_steps": 60}
    table = three["table"]
    scalar = {"table": table.join(figure_of_merit(table)), "objectives": {"zT": "max"}}
    # With one objective PND is the probability of improvement, and EHVI the expected improvement.
    yield "thermoelectrics.gp.scalar", three | scalar | {"model": "gp", "methods": ["pnd", "ehvi"]}
    two = {"objectives": {"seebeck_sq": "max", "resistivity": "min"}, "constraints": KAPPA_LIMIT}
    yield "thermoelectrics.gp.constrained", three | two | {"model": "gp"}


def search(data: Path) -> Iterator[Job]:
    """Jiang et al.'s toy problem and our islands, from one random hit."""
    settings = {"hit": "hit", "model": "neighbors", "n_initial": 1, "repeats": 30}
    settings["methods"] = ["rollout", "lookahead", "greedy"]
    toy = pd.read_csv(data / "search_toy.csv")
    yield "toy.neighbors.search", settings | {"table": toy, "n_steps": 200}
    settings["table"] = islands()
    for n_steps in (100, 250):
        yield f"islands{n_steps}.neighbors.search", settings | {"n_steps": n_steps}
    yield "islands.neighbors.map", settings | {"n_steps": 500, "repeats": 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--repeats", type=int, help="in place of each study's own number")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    shared = {
        "n_initial": 10,
        "n_steps": 100,
        "error_every": None,
        "timing": True,
        "n_jobs": arguments.jobs,
        "checkpoint": arguments.results / "repeats",
    }
    topics = (paper, search, alternatives, methods, sampled)
    jobs = dict(job for topic in topics for job in topic(arguments.data))
    more = {"repeats": arguments.repeats} if arguments.repeats else {}
    for pattern in arguments.patterns:
        for name in fnmatch.filter(jobs, pattern):
            runs = simulate(**shared | jobs[name] | more)
            runs.to_csv(arguments.results / f"{name}.csv.gz", index=False)
            print(name, flush=True)


if __name__ == "__main__":
    main()
