"""Active search: what it finds, what its approximations cost, and what pruning saves."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from botorch.models.model import Model
from torch import Tensor

from botorch_pareto_shell import Campaign, optimize_acqf_pool, score_pool
from botorch_pareto_shell.acquisition import BatchRollout, ProbabilityOfHit
from botorch_pareto_shell.models import GPClassifier, NeighborClassifier
from botorch_pareto_shell.planner import Evidence

from .harness import Run, peak, walled, with_error
from .problems import HITS, Problem
from .replay import Replay

DOCKED = {"threshold": {0: (None, -9.5)}, "observation_noise": True}


def _seeds(run: Run, usual: int) -> range:
    return range(100, 100 + run.repeats(usual))


def hits(
    run: Run,
    table: str,
    *,
    picks: int = 500,
    batch: tuple[int, ...] = (1,),
    methods: tuple[str, ...] = ("greedy", "lookahead", "rollout", "random"),
    models: tuple[str, ...] = ("auto",),
) -> None:
    """Hits found on a real table by each policy, from one known hit.

    The tables are citeseer, search_toy, enamine10k and hiv; and redoxmers, thermoelectrics and
    dye_lasers, with the best 6% of one outcome as their hits.
    """
    problem, seeds, picks = HITS[table](run.data), _seeds(run, 10), run.size(picks, 5)
    marks = np.unique((picks * np.array([2, 5, 10, 20, 40, 60, 80, 100]) // 100).clip(1))
    print(f"{table}: {problem.wanted.sum()} hits in {len(problem.table)} rows, {len(seeds)} seeds")
    for model, size in itertools.product(models, batch):
        found = {}
        for method in methods:
            curves, seconds = [], []
            for seed in seeds:
                replay = Replay.from_a_hit(problem, seed, picks, method=method, model=model)
                curves.append(problem.wanted[replay.run(picks, size).picks].cumsum())
                seconds.append(sum(replay.seconds))
            found[method] = np.array(curves)[:, -1]
            line = f"{model}, batches of {size}, {method}: {with_error(found[method])} hits"
            if "greedy" in found:
                line += f", {with_error(found[method] - found['greedy'])} over greedy"
            print(f"{line}, {np.mean(seconds):.1f} s a run")
            print(f"  after {marks} picks: {np.mean(curves, 0)[marks - 1].round(1)}")
            print(f"  by seed: {found[method].tolist()}", flush=True)
    print(peak())


def approximations(run: Run) -> None:
    """What each approximation in active search costs, at two moments of some greedy searches."""
    _imagined_labels(run, HITS["thermoelectrics"](run.data), "gp", 80)
    large = HITS[run.size("citeseer", "search_toy")](run.data)
    _imagined_labels(run, large, "neighbors", 400)
    _sampled_labels(run, large)
    docked = HITS["enamine10k"](run.data)
    _gp_regression(run, run.size(docked, Problem(docked.table[:700], hit=docked.hit)))


def _states(
    run: Run, problem: Problem, picks: int, batch: int, seeds: int, model: str
) -> Iterator[tuple[Evidence, Any, Tensor]]:
    """The evidence, the model and the free rows after a quarter and a half of the picks."""
    for seed in _seeds(run, run.size(seeds, 1)):
        replay = Replay.from_a_hit(problem, seed, picks, method="greedy", model=model)
        for _ in range(run.size(2, 1)):
            evidence = replay.run(run.size(picks // 4, batch), batch).campaign.evidence
            yield evidence, replay.campaign.planner.fit(evidence), problem.pool.X[evidence.free]


def _regret(quick: BatchRollout, careful: BatchRollout, rows: Tensor) -> tuple[float, float]:
    """The expected hits that the quick pick gives up against the best row, and its score."""
    index, _ = optimize_acqf_pool(quick, rows)
    scores = score_pool(careful, rows)
    return float(scores.max() - scores[index]), float(scores.max())


def _report(name: str, regrets: list[tuple[float, float]]) -> None:
    lost, best = np.transpose(regrets)
    print(f"{name}: {with_error(lost, 3)} of {best.mean():.0f} expected hits lost", flush=True)


def _gp_regression(run: Run, problem: Problem) -> None:
    single, batch, errors = [], [], []
    for evidence, model, X in _states(run, problem, 600, 50, 2, "gp"):
        left = 600 - evidence.n_spent
        likeliest = X[score_pool(ProbabilityOfHit(model, **DOCKED), X).argsort(descending=True)]
        for regrets, pending, considered in ((single, 0, 512), (batch, 20, 64)):
            options = {**DOCKED, "X_pending": likeliest[:pending]}
            quick = BatchRollout(model, X, left, **options)
            careful = BatchRollout(model, X, left, shortlist=None, **options)
            rows = likeliest[pending : pending + run.size(considered, 4)]
            regrets.append(_regret(quick, careful, rows))
        pool = likeliest[:400]
        scores = score_pool(BatchRollout(model, pool, 50, **DOCKED), pool[:10])
        errors += (scores / _fine_rollout(model, pool, 50, 10) - 1).abs().tolist()
    _report("Shortlist, against the 512 likeliest rows with every row updated", single)
    _report("Shortlist with 20 rows pending, against the 64 likeliest", batch)
    print(f"Quadrature against 4,000 nodes: relative error at most {max(errors):.1e}")


def _fine_rollout(model: Model, pool: Tensor, budget: int, first: int) -> Tensor:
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


def _imagined_labels(run: Run, problem: Problem, name: str, picks: int) -> None:
    """An imagined hit against a new fit: the largest error and the largest change of any row."""
    errors, changes = [], []
    for evidence, model, X in _states(run, problem, picks, 10, 4, name):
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
    error, change = (with_error(values, 3) for values in (errors, changes))
    print(f"An imagined hit, {name}: off by {error}, of a change of {change}", flush=True)


def _sampled_labels(run: Run, problem: Problem) -> None:
    regrets = []
    for evidence, model, X in _states(run, problem, 500, 25, 3, "neighbors"):
        left = 500 - evidence.n_spent
        pending, _ = optimize_acqf_pool(BatchRollout(model, X, left), X, run.size(20, 4))
        quick = BatchRollout(model, X, left, X_pending=X[pending])
        careful = BatchRollout(model, X, left, X_pending=X[pending], n_samples=128, seed=1)
        rows = X[[optimize_acqf_pool(a, X, exclude=pending)[0].item() for a in (quick, careful)]]
        regrets.append(_regret(quick, careful, rows))
    _report("8 samples of 20 pending labels, against 128", regrets)


def pruning(run: Run) -> None:
    """a rollout step on CiteSeer over searches of 500 picks, pruned and not, on the wall clock"""
    picks, compared_at = run.size((500, (50, 150, 250, 350, 450)), (8, (1, 2, 3, 4, 5)))
    reading, problem = walled(HITS[run.size("citeseer", "search_toy")], run.data)
    linking, graph = walled(lambda: problem.pool.graph)
    print(f"{len(graph.neighbors)} distinct rows, set up in {reading + linking:.1f} s")
    print(f"Of that, finding the neighbours, which falls to a first step: {linking:.1f} s")
    means, compared = [], []
    for seed in _seeds(run, 3):
        replay, times = Replay.from_a_hit(problem, seed, picks), []
        # A planner of its own, so that the campaign's step does not find its model fitted.
        planner = Replay.from_a_hit(problem, seed, picks).campaign.planner
        for step in range(picks):
            planning = walled(planner.suggest, replay.campaign.evidence, 1)[0]
            times.append((planning, walled(replay.step)[0]))
            if step in compared_at:
                dense = step == compared_at[2 * seed % 5]
                compared.append(_best_row_seconds(replay.campaign, picks, dense))
        means.append(np.mean(times, 0))
    (engine, whole), (pruned, unpruned, formula) = np.transpose(means), np.transpose(compared)
    print(f"Planner.suggest, which refits the model: {with_error(1e3 * engine, 2)} ms")
    print(f"Campaign.suggest and observe: {with_error(1e3 * whole, 2)} ms")
    print(f"Given the model, pruned: {with_error(1e3 * pruned, 2)} ms")
    for name, seconds in (("score_pool", unpruned), ("the dense formula", formula)):
        known = ~np.isnan(seconds)
        ratio = with_error((seconds / pruned)[known], 0)
        print(f"Unpruned, by {name}: {with_error(seconds[known], 2)} s, {ratio} times as long")
    print(peak())


def _best_row_seconds(campaign: Campaign, picks: int, dense: bool) -> tuple[float, float, float]:
    """Given the model, the time to find the best row: pruned, by ``score_pool``, and densely."""
    evidence, X = campaign.evidence, campaign.pool.X
    model, free, left = campaign.planner.fit(evidence), evidence.free, picks + 1 - evidence.n_spent
    rollout = partial(BatchRollout, model, X, left, unobserved=free)
    pruned, (index, value) = walled(lambda: optimize_acqf_pool(rollout(), X, exclude=~free))
    unpruned, scores = walled(lambda: score_pool(rollout(), X[free]))
    assert index == free.nonzero()[scores.argmax()], "pruning changed the pick"
    if not dense:
        return pruned, unpruned, np.nan
    beliefs, points = model.beliefs(X, free.numpy(), len(X))
    formula, scores = walled(_dense_scores, beliefs, points[free.numpy()], left - 1)
    assert np.isclose(scores.max(), value.item()), "pruning changed the score"
    return pruned, unpruned, formula


def _dense_scores(beliefs: Any, points: np.ndarray, horizon: int) -> np.ndarray:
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
