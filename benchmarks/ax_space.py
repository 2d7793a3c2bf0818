"""``space_strategy`` beside Ax's default strategy, on BoTorch's test problems."""

import json
import logging
from functools import partial
from typing import Any

import moocore
import numpy as np
import torch
from botorch.test_functions.multi_objective import BraninCurrin, VehicleSafety

from .harness import Run, timed, with_error

_PROBLEMS = {"branin_currin": BraninCurrin, "vehicle_safety": VehicleSafety}
# Ax's default takes this many trials without a model. Neither side's time covers them.
_START = 5


def ax_space(
    run: Run, *, trials: int = 20, sides: tuple[str, ...] = ("default", "space_strategy")
) -> None:
    """Hypervolume and CPU time a trial of space_strategy, and of Ax's default strategy.

    Each starts from a fresh experiment, with the problem's reference point as its objective
    thresholds. The hypervolume is a share of the greatest possible. Each run is kept in a file.
    """
    trials, results = run.size(trials, _START + 1), {}
    for seed in range(run.repeats(10)):
        for name in _PROBLEMS:
            for side in sides:
                file = run.folder / f"ax_space-{name}-{side}-{trials}-{seed}.json"
                if not file.exists():
                    file.write_text(json.dumps(_optimise(name, side, trials, seed)))
                results.setdefault((name, side), []).append(json.loads(file.read_text()))
    for (name, side), runs in sorted(results.items()):
        # The median, since the first trial of a process also compiles and imports.
        seconds = with_error((np.median(r["seconds"][_START:]) for r in runs), 3)
        share = with_error((r["hypervolume"] for r in runs), 3)
        median = np.median([r["hypervolume"] for r in runs])
        print(f"{name}, {side}: hypervolume {share} (median {median:.3f}), {seconds} s a trial")


def _optimise(name: str, side: str, trials: int, seed: int) -> dict[str, Any]:
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig
    from ax.utils.common.logger import set_ax_logger_levels

    set_ax_logger_levels(logging.ERROR)
    problem = _PROBLEMS[name]()
    ranges = {f"x{i}": tuple(ends) for i, ends in enumerate(problem.bounds.T.tolist())}
    limits = {f"y{i}": limit for i, limit in enumerate(problem.ref_point.tolist())}
    client = Client(random_seed=seed)
    client.configure_experiment([RangeParameterConfig(x, ranges[x], "float") for x in ranges])
    client.configure_optimization(
        ", ".join(f"-{y}" for y in limits), [f"{y} <= {limit}" for y, limit in limits.items()]
    )
    if side == "default":
        client.configure_generation_strategy(initialization_random_seed=seed)
    else:
        from botorch_pareto_shell.ax import space_strategy

        client.set_generation_strategy(space_strategy())
    seconds, Y = [], []
    for _ in range(trials):
        asking, asked = timed(client.get_next_trials, 1)
        ((trial, point),) = asked.items()
        Y.append(problem(torch.tensor([point[x] for x in ranges], dtype=torch.double)).tolist())
        tell = partial(client.complete_trial, trial, dict(zip(limits, Y[-1], strict=True)))
        seconds.append(asking + timed(tell)[0])
    volume = moocore.hypervolume(Y, ref=list(limits.values()))
    return {"hypervolume": volume / problem.max_hv, "seconds": seconds}
