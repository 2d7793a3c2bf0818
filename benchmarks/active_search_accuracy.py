"""What each approximation in active search costs.

python benchmarks/active_search_accuracy.py DATA
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import torch
from active_search import Task, with_error

from botorch_pareto_shell import NoSkillWarning, optimize_acqf_pool, score_pool
from botorch_pareto_shell.acquisition import BatchRollout, ProbabilityOfHit
from botorch_pareto_shell.models import GPClassifier, NeighborClassifier

DOCKED = {"threshold": {0: (None, -9.5)}, "observation_noise": True}


def states(task: Task, picks: int, batch: int, seeds: int, model: str):
    """The evidence, the model and the free rows at two moments of each of some greedy searches."""
    for seed in range(100, 100 + seeds):
        campaign = task.start(seed, picks, method="greedy", model=model)
        for _ in range(2):
            task.search(campaign, picks // 4, batch)
            evidence = campaign.evidence
            yield evidence, campaign.planner.fit(evidence), task.pool.X[evidence.free]


def regret(quick: BatchRollout, careful: BatchRollout, rows: torch.Tensor) -> tuple[float, float]:
    """The expected hits that the quick pick gives up against the best row, and its score."""
    index, _ = optimize_acqf_pool(quick, rows)
    scores = score_pool(careful, rows)
    return float(scores.max() - scores[index]), float(scores.max())


def report(name: str, regrets: list[tuple[float, float]]) -> None:
    lost, best = np.transpose(regrets)
    print(f"{name}: {with_error(lost, 3)} of {best.mean():.0f} expected hits lost", flush=True)


def gp_regression(task: Task) -> None:
    single, batch, errors = [], [], []
    for evidence, model, X in states(task, 600, 50, 2, "gp"):
        left = 600 - evidence.n_spent
        likeliest = X[score_pool(ProbabilityOfHit(model, **DOCKED), X).argsort(descending=True)]
        for regrets, pending, considered in ((single, 0, 512), (batch, 20, 64)):
            options = {**DOCKED, "X_pending": likeliest[:pending]}
            quick = BatchRollout(model, X, left, **options)
            careful = BatchRollout(model, X, left, shortlist=None, **options)
            regrets.append(regret(quick, careful, likeliest[pending : pending + considered]))
        pool = likeliest[:400]
        scores = score_pool(BatchRollout(model, pool, 50, **DOCKED), pool[:10])
        errors += (scores / fine_rollout(model, pool, 50, 10) - 1).abs().tolist()
    report("Shortlist, against the 512 likeliest rows with every row updated", single)
    report("Shortlist with 20 rows pending, against the 64 likeliest", batch)
    print(f"Quadrature against 4,000 nodes: relative error at most {max(errors):.1e}")


def fine_rollout(model, pool: torch.Tensor, budget: int, first: int) -> torch.Tensor:
    posterior = model.posterior(pool, observation_noise=True)
    margin, K = -9.5 - posterior.mean[:, 0], posterior.distribution.covariance_matrix
    z = torch.special.ndtri((torch.arange(4000.0).double() + 0.5) / 4000)[:, None]
    scores = torch.special.ndtr(margin / K.diag().sqrt())[:first]
    for i in range(first):
        others = torch.arange(len(pool)) != i
        u = K[i, others] / K[i, i].sqrt()
        after = torch.special.ndtr((margin[others] - z * u) / (K.diag()[others] - u * u).sqrt())
        scores[i] += after.topk(budget - 1).values.sum(1).mean()
    return scores


def imagined_labels(task: Task, name: str, picks: int) -> None:
    """An imagined hit against a new fit: the largest error and the largest change of any row."""
    errors, changes = [], []
    for evidence, model, X in states(task, picks, 10, 4, name):
        beliefs, points = model.beliefs(X, np.ones(len(X), bool), len(X))
        row = int(beliefs.p[points].argmax())
        more = torch.cat([evidence.X, X[[row]]]), torch.cat([evidence.Y, torch.ones(1, 1)])
        if name == "gp":
            refit = GPClassifier(*more, model.covar_module, float(model.mean_module.constant))
        else:
            refit = NeighborClassifier(*more, model.graph)
        p = np.delete(refit.hit_probability(X).numpy(), row)
        others = np.delete(points, row)
        errors.append(np.abs(p - beliefs.after(points[row], 0).p[others]).max())
        changes.append(np.abs(p - beliefs.p[others]).max())
    error, change = (with_error(np.array(values), 3) for values in (errors, changes))
    print(f"An imagined hit, {name}: off by {error}, of a change of {change}", flush=True)


def sampled_labels(task: Task) -> None:
    regrets = []
    for evidence, model, X in states(task, 500, 25, 3, "neighbors"):
        left = 500 - evidence.n_spent
        pending, _ = optimize_acqf_pool(BatchRollout(model, X, left), X, 20)
        quick = BatchRollout(model, X, left, X_pending=X[pending])
        careful = BatchRollout(model, X, left, X_pending=X[pending], n_samples=128, seed=1)
        rows = X[[optimize_acqf_pool(a, X, exclude=pending)[0].item() for a in (quick, careful)]]
        regrets.append(regret(quick, careful, rows))
    report("8 samples of 20 pending labels, against 128", regrets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    warnings.simplefilter("ignore", NoSkillWarning)
    imagined_labels(Task(folder, "thermoelectrics"), "gp", 80)
    citeseer = Task(folder, "citeseer")
    imagined_labels(citeseer, "neighbors", 400)
    sampled_labels(citeseer)
    gp_regression(Task(folder, "enamine10k"))


if __name__ == "__main__":
    main()
