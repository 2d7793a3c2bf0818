"""Whether a change to the package has changed a pick, or the time of a step."""

import hashlib
import itertools
import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

import botorch_pareto_shell
from botorch_pareto_shell.acquisition import InexactPosteriorError

from .harness import ROOT, Run
from .problems import HITS, REAL, Problem
from .replay import Replay

#: The steps of each replay: how many rows each picks, and whether they stay pending.
STEPS = {
    "one row": (1, False),
    "a second row": (1, False),
    "a batch": (3, True),
    "a batch with rows pending": (2, False),
}
FRONT_METHODS = ("auto", "pnd", "ppo", "hpi", "pje", "scv", "ehvi", "hpi>pnd", "random")
FRONT_MODELS = ("auto", "gp", "forest", "correlated")
HIT_METHODS = ("auto", "greedy", "lookahead", "rollout", "random")
HIT_MODELS = ("auto", "gp", "forest", "neighbors")
LABEL_MODELS = ("auto", "gp", "neighbors")
_ONE_THREAD = {"OMP_NUM_THREADS": "1"}
# This folder's code, on the other checkout's package.
_SIDE = (
    "import sys, benchmarks; sys.path.insert(0, sys.argv[1]); "
    "from benchmarks.same import record; record(*sys.argv[1:])"
)

#: For each seed and step, its ``picks`` and ``seconds``; or else the ``error`` that was raised.
Result = dict[str, Any]


class Case(NamedTuple):
    problem: Problem
    method: str
    model: str
    measured: int


def cases(data: Path) -> Iterator[tuple[str, Case]]:
    """Every method with every model for each kind of goal, and each once on the other tables."""

    def grid(name, problem, methods, models, measured=25):
        for method, model in itertools.product(methods, models):
            if method != "random" or model == "auto":
                yield f"{name}/{method}/{model}", Case(problem, method, model, measured)

    def cross(name, problem, methods, models):
        yield from grid(name, problem, methods, models[:1])
        yield from grid(name, problem, methods[:1], models[1:])

    redoxmers, thermo, dyes = (
        REAL[n](data) for n in ("redoxmers", "thermoelectrics", "dye_lasers")
    )
    two = {"seebeck_sq": "max", "resistivity": "min"}
    limited = replace(thermo, objectives=two, constraints="kappa <= 2")
    target = replace(redoxmers, objectives=redoxmers.objectives | {"ered": 2.0})
    condition = Problem(thermo.table, hit="kappa <= 1").plain()
    docked = HITS["enamine10k"](data)
    docked = replace(docked, table=docked.table[:2000])
    yield from grid("front", redoxmers, FRONT_METHODS, FRONT_MODELS)
    yield from grid("constrained", limited.plain(), FRONT_METHODS, FRONT_MODELS)
    yield from grid("target", target, ("auto", "pnd", "ehvi"), ("auto",))
    yield from grid("from-nothing", redoxmers, ("auto",), ("auto",), measured=0)
    yield from cross("molecules", dyes, FRONT_METHODS, FRONT_MODELS)
    yield from grid("descriptors", REAL["qm9"](data), ("auto",), ("auto",))
    yield from grid("condition", condition, HIT_METHODS, HIT_MODELS)
    yield from grid("labels", HITS["search_toy"](data), HIT_METHODS, LABEL_MODELS)
    yield from grid("citeseer", HITS["citeseer"](data), ("auto", "greedy"), ("auto",))
    yield from cross("molecule-hits", docked, HIT_METHODS, HIT_MODELS)


def start(case: Case, seed: int) -> Replay:
    problem = case.problem
    order = np.random.default_rng(seed).permutation(len(problem.table))
    if problem.hit:  # A search starts with a hit among its rows.
        order = np.roll(order, -problem.wanted[order].argmax())
    options = {"method": case.method, "model": case.model, "budget": 60, "seed": seed}
    return Replay(problem, order[: case.measured], **options)


def play(case: Case, seeds: int) -> Result:
    replays = [start(case, seed) for seed in range(seeds)]
    picks = [[replay.step(*step) for step in STEPS.values()] for replay in replays]
    return {"picks": picks, "seconds": [replay.seconds for replay in replays]}


def record(checkout: str, data: str, file: str, seeds: str, *names: str) -> None:
    """Play the named cases on the package that has been imported, and add them to a file."""
    if not Path(botorch_pareto_shell.__file__).is_relative_to(checkout):
        raise SystemExit(
            f"Expected the package of {checkout}, got {botorch_pareto_shell.__file__}."
        )
    warnings.simplefilter("ignore")
    known, results, warm = dict(cases(Path(data))), _read(Path(file)), set()
    for name in names:
        try:
            # A model's first step on a table pays for imports and neighbours, so it is not timed.
            if (kind := (name.split("/")[0], known[name].model)) not in warm:
                warm.add(kind)
                start(known[name], 0).step()
            results[name] = play(known[name], int(seeds))
        except Exception as error:
            results[name] = {"error": f"{type(error).__name__}: {error}"}
    Path(file).write_text(json.dumps(results))


def _refused(result: Result) -> bool:
    """Whether the method has no closed form for the model, and said so."""
    return result.get("error", "").startswith(InexactPosteriorError.__name__)


def difference(ours: Result, theirs: Result) -> str | None:
    """Where two results first part ways. An error is a difference, unless both refuse the case."""
    if _refused(ours) and _refused(theirs):
        return None
    for side, result in (("this checkout", ours), ("the other", theirs)):
        if "error" in result:
            return f"{side} raised {result['error']}"
    for seed, steps in enumerate(zip(ours["picks"], theirs["picks"], strict=True)):
        for name, here, there in zip(STEPS, *steps, strict=True):
            if here != there:
                return f"seed {seed}, {name}: {here} in place of {there}"
    return None


def same(run: Run, checkout: Path, *, only: tuple[str, ...] = ("*",)) -> None:
    """Whether this checkout picks the rows that another does, and its CPU time over the other's.

    Cases are named TABLE/METHOD/MODEL, and --only takes patterns such as "*/forest". Each side
    runs in its own process, on one thread. The other's results are kept until its source changes.
    The exit status is 1 if any case differs.
    """
    checkout, seeds = checkout.resolve(), run.repeats(2)
    if not (sources := sorted(checkout.glob("botorch_pareto_shell/**/*.py"))):
        raise SystemExit(f"Expected a checkout with botorch_pareto_shell in it, got {checkout}.")
    names = [name for name, _ in cases(run.data) if any(fnmatch(name, each) for each in only)]
    if not (names := run.size(names, names[::40])):
        raise SystemExit(f"No case matches {', '.join(only)}.")
    digest = hashlib.sha256(repr((STEPS, seeds)).encode())
    for source in sources:
        digest.update(source.read_bytes())
    kept, fresh = run.folder / f"same-{digest.hexdigest()[:12]}.json", run.folder / "same-here.json"
    fresh.unlink(missing_ok=True)
    played = {name for name, result in _read(kept).items() if "picks" in result or _refused(result)}
    missing = [name for name in names if name not in played]

    def side(folder: Path, file: Path, wanted: list[str]) -> subprocess.Popen:
        words = [
            sys.executable,
            "-c",
            _SIDE,
            folder,
            run.data.resolve(),
            file.resolve(),
            str(seeds),
        ]
        return subprocess.Popen([*words, *wanted], cwd=ROOT, env=os.environ | _ONE_THREAD)

    # At once, so that other work on the machine slows both alike.
    sides = [side(ROOT, fresh, names), *([side(checkout, kept, missing)] if missing else [])]
    statuses = [process.wait() for process in sides]
    if any(statuses):
        raise SystemExit("A side stopped before it had played its cases.")
    if len(missing) < len(names):
        print(f"The other's times are from an earlier run. To time both at once, delete {kept}.")
    if _compare(_read(fresh), _read(kept)):
        raise SystemExit(1)


def _compare(ours: dict[str, Result], theirs: dict[str, Result]) -> int:
    """Print a line a case, and the time ratio by table, method and model. Counts what differs."""
    ratios, differing = {}, 0
    print(f"{'':36}{'ms a step':>10}{'ratio':>7}")
    for name, result in ours.items():
        change, times = difference(result, theirs[name]), " " * 17
        differing += change is not None
        if "seconds" in result and "seconds" in theirs[name]:
            here, there = (np.mean(side["seconds"]) for side in (result, theirs[name]))
            ratios[name] = here / there
            times = f"{1000 * here:10.1f}{here / there:7.2f}"
        print(f"{name:36}{times}  {change or ('both refuse' if _refused(result) else 'same')}")
    for position, title in enumerate(("table", "method", "model")):
        groups: dict[str, list[float]] = {}
        for name, ratio in ratios.items():
            groups.setdefault(name.split("/")[position], []).append(ratio)
        means = (f"{group} {geometric_mean(values):.2f}" for group, values in groups.items())
        print(f"Ratio by {title}: {', '.join(means)}")
    if ratios:
        print(f"A step takes {geometric_mean(ratios.values()):.2f} times the other's CPU time.")
    print(f"The same picks in {len(ours) - differing} of {len(ours)} cases.")
    return differing


def _read(file: Path) -> dict[str, Result]:
    return json.loads(file.read_text()) if file.exists() else {}
