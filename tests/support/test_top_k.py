import math

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from botorch_pareto_shell.support.top_k import lazy_top_k, top_k

SCORES = st.lists(st.sampled_from([-math.inf, -1.0, 0.0, 0.5, 2.0, math.inf, math.nan]))


def by_sorting(scores, k):
    def key(i):
        return (1, 0, i) if math.isnan(scores[i]) else (0, -scores[i], i)

    return sorted(range(len(scores)), key=key)[:k]


@given(SCORES, st.integers(1, 9))
def test_the_largest_come_first_ties_in_order_and_nan_last(scores, k):
    assert top_k(torch.tensor(scores), k).tolist() == by_sorting(scores, k)


@given(SCORES, st.integers(1, 9), st.integers(1, 5), st.integers(0, 999))
def test_any_valid_bounds_give_what_scoring_everything_gives(values, k, first, seed):
    rng = np.random.default_rng(seed)
    scores = torch.tensor(rng.permutation(np.repeat(values, rng.integers(1, 40))))
    loose, close = scores + torch.tensor(rng.choice([0, 0.5, 3, np.nan], (2, len(scores))))
    scored = []

    def score(positions):
        scored.extend(positions.tolist())
        return scores[positions]

    best, found = lazy_top_k(loose, score, k, first=first, tighten=close.__getitem__)
    assert best.tolist() == by_sorting(scores.tolist(), k)
    np.testing.assert_array_equal(found, scores[best])
    assert len(set(scored)) == len(scored)


def test_close_bounds_spare_nearly_every_score():
    scores, scored = torch.tensor(np.random.default_rng(0).random(10_000)), []

    def score(positions):
        scored.extend(positions.tolist())
        return scores[positions]

    best, _ = lazy_top_k(scores + 0.5, score, 3, tighten=lambda at: scores[at] + 1e-3)
    assert best.tolist() == by_sorting(scores.tolist(), 3)
    assert len(scored) < 30


def test_scores_that_round_alike_tie_and_keep_their_digits():
    scores = torch.tensor([0.25, 0.75, 1.25])
    for score in (scores.__getitem__, None):
        best, found = lazy_top_k(scores, score, precision=1.0)
        assert (best.tolist(), found.tolist()) == ([1], [0.75])
