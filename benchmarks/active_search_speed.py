"""The time and memory of a rollout step on CiteSeer, with pruning and without.

python benchmarks/active_search_speed.py DATA
"""

import argparse
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import torch
from active_search import Task, with_error

from botorch_pareto_shell import Campaign, NoSkillWarning, optimize_acqf_pool, score_pool
from botorch_pareto_shell.acquisition import BatchRollout
from botorch_pareto_shell.models.hits.beliefs import Beliefs
from botorch_pareto_shell.planner import Planner

PICKS = 500
COMPARED_AT = (50, 150, 250, 350, 450)


def dense_scores(beliefs: Beliefs, points: np.ndarray, horizon: int) -> np.ndarray:
    """The formula as it is written: after each label of each row, the best of all other rows."""
    scores, p = np.empty(len(points)), beliefs.p.copy()
    for row, point in enumerate(points):
        weights, moved, after = beliefs.outcomes(point)
        scores[row] = p[point]
        for weight, values in zip(weights, after, strict=True):
            p[moved] = values
            others = p[points]
            others[row] = 0
            others.partition(-horizon)
            scores[row] += weight * others[-horizon:].sum()
        p[moved] = beliefs.p[moved]
    return scores


def compare(campaign: Campaign, dense: bool) -> tuple[float, float, float]:
    """Given the model, seconds to find the best row: pruned, by ``score_pool``, and densely."""
    evidence, X = campaign.evidence, campaign.pool.X
    model, free = campaign.planner.fit(evidence), evidence.free
    left, marks = PICKS + 1 - evidence.n_spent, [time.perf_counter()]
    index, value = optimize_acqf_pool(
        BatchRollout(model, X, left, unobserved=free), X, exclude=~free
    )
    marks.append(time.perf_counter())
    scores = score_pool(BatchRollout(model, X, left, unobserved=free), X[free])
    marks.append(time.perf_counter())
    assert index == free.nonzero()[scores.argmax()], "pruning changed the pick"
    if dense:
        beliefs, points = model.beliefs(X, free.numpy(), len(X))
        assert np.isclose(dense_scores(beliefs, points[free.numpy()], left - 1).max(), value.item())
    return tuple(np.diff([*marks, time.perf_counter() if dense else np.nan]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore", NoSkillWarning)
    began = time.perf_counter()
    task = Task(args.data, "citeseer")
    print(f"{len(task.pool.graph)} distinct rows, set up in {time.perf_counter() - began:.1f} s")
    print(f"{torch.get_num_threads()} threads")
    engine, whole, compared = [], [], []
    for seed in range(100, 100 + args.seeds):
        campaign = task.start(seed, PICKS)
        # A planner of its own, so that the campaign's step does not find its model fitted.
        planner, times = Planner(task.pool, campaign.goal, seed=seed), []
        for step in range(PICKS):
            evidence, began = campaign.evidence, time.perf_counter()
            planner.suggest(evidence, 1)
            planned = time.perf_counter()
            task.search(campaign, 1, 1)
            times.append((planned - began, time.perf_counter() - planned))
            if step in COMPARED_AT:
                compared.append(compare(campaign, dense=step == COMPARED_AT[2 * seed % 5]))
        engine.append(np.mean(times, 0)[0])
        whole.append(np.mean(times, 0)[1])
    pruned, unpruned, dense = np.transpose(compared)
    print(f"Planner.suggest, which refits the model: {with_error(1e3 * np.array(engine), 2)} ms")
    print(f"Campaign.suggest and observe: {with_error(1e3 * np.array(whole), 2)} ms")
    print(f"Given the model, pruned: {with_error(1e3 * pruned, 2)} ms")
    for name, seconds in (("score_pool", unpruned), ("the dense formula", dense)):
        timed = ~np.isnan(seconds)
        ratio = with_error((seconds / pruned)[timed], 0)
        print(f"Unpruned, by {name}: {with_error(seconds[timed], 2)} s, {ratio} times as long")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
