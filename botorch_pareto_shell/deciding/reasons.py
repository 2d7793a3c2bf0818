"""Why each row of a batch is worth measuring, in a few words."""

import math

import torch
from torch import Tensor

from ..evidence import Evidence
from ..pareto import pareto_front
from ..planner import Planner
from ..tables.goals import Goal
from .predictions import Expected

_EXPLORES = "explores"
# What a row may well reach: this share of the way to an end of its 90% interval, which is half a
# standard deviation. A row that needs more luck than that was picked for its uncertainty.
_LUCK = 0.3
# So was one whose intervals are, on average, this share of the range of 90% of the measurements.
_UNKNOWN = 0.9
# But a prediction within this share of that range of the front is near it, however sure it is.
_CLOSE = 0.05
# A row is among the likeliest hits if it has this share of the chance that greedy picks have.
_NEAR_GREEDY = 0.5
# With less chance than this, no hit is expected of it at all.
_HOPELESS = 0.001


def reasons(
    planner: Planner,
    evidence: Evidence,
    rows: Tensor,
    scores: Tensor,
    expected: Expected | None = None,
) -> list[str]:
    """A reason for each of the ``rows`` that ``Planner.suggest`` gave, with these ``scores``.

    It is read off what is ``expected`` of the rows, so it serves every method and model.
    """
    if expected is None:
        expected = Expected.of(planner, evidence, planner.pool.take(rows), evidence.known_at(rows))
    if (fit := planner.learn(evidence)) is None:
        words = [_EXPLORES] * len(rows)
    elif expected.p_hit is not None:
        words = _for_hits(planner, evidence, rows, expected.p_hit, scores)
    else:
        Y = fit.lessons.candidates.Y
        words = _for_front(planner.goal, Y, *(part.to(Y) for part in expected.prediction))
    cases = zip(words, evidence.free[rows].tolist(), scores.isnan().tolist(), strict=True)
    return [
        "measures again" if not is_new else _EXPLORES if is_unscored else reason
        for reason, is_new, is_unscored in cases
    ]


def _for_front(goal: Goal, Y: Tensor, median: Tensor, low: Tensor, high: Tensor) -> list[str]:
    """From ``n x m`` measurements, and ``q x m`` predictions with their intervals."""
    usual = Y.nanquantile(Y.new_tensor([0.05, 0.95]), 0).diff(dim=0)
    measured = goal.measured_objectives
    is_unknown = ((high - low) / usual)[:, measured].nanmean(1) >= _UNKNOWN
    low, high = (median + _LUCK * (end - median).nan_to_num(0, 0, 0) for end in (low, high))
    may_pass = ~median.isnan().any(1)
    for i, (least, most) in goal.constraints.items():
        may_pass &= (high[:, i] >= least) & (low[:, i] <= most)
    passes = goal.feasible(median)
    if not (feasible := goal.feasible(Y)).any():
        return ["expected within limits" if yes else _EXPLORES for yes in passes.tolist()]
    ends = {"max": math.inf, "min": -math.inf}
    ideal = [ends[way] if isinstance(way, str) else way for way in goal.objectives.values()]
    lucky = goal.objective(Y.new_tensor(ideal).clamp(low[:, : len(ideal)], high[:, : len(ideal)]))
    front = pareto_front(goal.objective(Y[feasible]))
    best, names = front.amax(0), list(goal.objectives)
    scale = goal.objective(Y[feasible]).std(0, correction=0).clamp_min(torch.finfo(Y.dtype).tiny)
    expected, possible = (
        ((values - best) / scale).max(1) for values in (goal.objective(median), lucky)
    )
    nearly = goal.objective(median) + _CLOSE * usual[:, : len(names)]
    is_beaten, is_far = ((front >= each[:, None]).all(2).any(1) for each in (lucky, nearly))

    def reason(k: int) -> str:
        if not may_pass[k] or (is_beaten[k] and is_far[k]):
            return _EXPLORES
        if passes[k] and expected.values[k] > 0:
            return f"expected best {names[expected.indices[k]]}"
        if is_unknown[k]:
            return _EXPLORES
        if possible.values[k] > 0:
            return f"near the best {names[possible.indices[k]]}"
        if is_beaten[k]:
            return "near the front" if len(names) > 1 else f"near the best {names[0]}"
        return "fills a gap"

    return [reason(k) for k in range(len(median))]


def _for_hits(
    planner: Planner, evidence: Evidence, rows: Tensor, p_hit: Tensor, score: Tensor
) -> list[str]:
    is_likely, least = p_hit >= 0.5, 0.0
    # A score that is the chance itself is greedy's, whose picks are the likeliest there are.
    if not (is_likely | score.isnan() | score.isclose(p_hit)).all():
        chances = planner.hit_probability(evidence, planner.pool.rows, evidence.known)
        chances = chances[evidence.free].nan_to_num()
        least = _NEAR_GREEDY * float(chances.topk(min(len(rows), len(chances))).values[-1])
    costs = evidence.costs
    is_cheap = torch.zeros_like(is_likely) if costs is None else costs[rows] < costs.median()
    tests = {
        "likely hit": is_likely,
        "expected best": p_hit >= max(least, _HOPELESS),
        "cheap to try": is_cheap,
    }
    holds = torch.stack([*tests.values(), torch.ones_like(is_likely)], 1)
    return [[*tests, _EXPLORES][first] for first in holds.int().argmax(1).tolist()]
