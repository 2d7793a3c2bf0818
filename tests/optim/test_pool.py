import pytest
import torch
from botorch.acquisition import AcquisitionFunction, PosteriorMean
from botorch.sampling import SobolQMCNormalSampler
from hypothesis import given
from hypothesis import strategies as st

from botorch_pareto_shell import PoolExhaustedError, optimize_acqf_pool, score_pool
from botorch_pareto_shell.acquisition import (
    BatchRollout,
    HyperplaneProbabilityOfImprovement,
    LogProbabilityNonDominated,
    LogProbabilityOfJointExceedance,
    ProbabilityNonDominated,
    ProbabilityOfHit,
    ProbabilityParetoOptimal,
    qProbabilityNonDominated,
)
from botorch_pareto_shell.acquisition.base import ClosedFormCriterion
from botorch_pareto_shell.features.storage import PackedRows
from botorch_pareto_shell.posterior.known import KnownOutcomes
from botorch_pareto_shell.support.progress import listener
from tests.oracles import Stated, single_task, stated_pnd, stated_rows, tied_outcomes, trade_off

X, Y = trade_off()


class LogOfFirst(AcquisitionFunction):
    """NaN for a negative first feature. It records the most rows that it was given at once."""

    def __init__(self):
        super().__init__(model=None)
        self.X_pending, self.most = None, 0

    def forward(self, X):
        self.most = max(self.most, len(X))
        return X[:, 0, 0].log()


def column(*values):
    return torch.tensor(values, dtype=torch.double)[:, None]


@given(tied_outcomes(objectives=(2, 4)), st.floats(-30, 3), st.booleans())
def test_pruning_finds_the_best_score(baseline, centre, constrained):
    M = baseline.shape[-1]
    acq = stated_pnd(baseline, constrained)
    rows = stated_rows(400, M, centre)
    scores = score_pool(acq, rows)
    index, value = optimize_acqf_pool(acq, rows)
    assert scores[index].item() == pytest.approx(scores.max().item(), abs=1e-11)
    assert value.item() == pytest.approx(scores.max().item(), abs=1e-11)


@pytest.mark.parametrize("lift", [0.0, 0.4, 5.0])
@pytest.mark.parametrize("criterion", [LogProbabilityNonDominated, LogProbabilityOfJointExceedance])
def test_screening_a_large_pool_by_its_means_finds_the_best_score(criterion, lift):
    acq = criterion(single_task(X, Y), Y + lift, X_pending=X[:2] / 2)
    rows = torch.rand(6000, 2, dtype=torch.double)
    scores = score_pool(acq, rows)
    top = scores.topk(3)
    _, value = optimize_acqf_pool(acq, rows, exclude=top.indices[:2])
    assert value.item() == pytest.approx(top.values[2].item())


@pytest.mark.parametrize("known", [False, True])
def test_where_no_row_is_likely_few_need_their_variance_and_the_best_is_found(known, monkeypatch):
    X, rows = torch.rand(6060, 3, dtype=torch.double).split([60, 6000])
    Y = torch.stack([X.sum(-1).sin(), X[:, 0] - X[:, 1] ** 2], -1)
    model = single_task(X, Y)
    model.covar_module.lengthscale = 1.2
    if known:
        model = KnownOutcomes(model, [0, 1], [1], {})
        rows = model.widen(rows, rows[:, :2].where(rows[:, 2:] < 0.5, torch.nan) - 1)
    acq, sizes = LogProbabilityNonDominated(model, Y + 0.3 * Y.std(0)), []
    scores, predict = score_pool(acq, rows), acq.marginals
    monkeypatch.setattr(acq, "marginals", lambda X, p: sizes.append(len(X)) or predict(X, p))
    index, value = optimize_acqf_pool(acq, rows)
    assert (index, value.item()) == (scores.argmax(), pytest.approx(scores.max().item()))
    assert sum(sizes) < len(rows) / 2


def test_among_certain_rows_the_one_clearest_of_the_front_wins():
    rows = torch.tensor([[50.0, 0, 1, 1], [90, 0, 1, 1], [70, 0, 1, 1]], dtype=torch.double)
    assert optimize_acqf_pool(ProbabilityNonDominated(Stated(2), Y), rows, 1)[0].tolist() == [1]


def test_duplicates_stay_separate_candidates():
    indices, _ = optimize_acqf_pool(LogOfFirst(), column(5, 1, 5, 5), 3, exclude=[0])
    assert indices.tolist() == [2, 3, 1]


def test_a_nan_is_never_chosen_but_minus_infinity_may_be():
    with pytest.warns(UserWarning, match="Only 2 of the 4"):
        indices, _ = optimize_acqf_pool(LogOfFirst(), column(-1, 0, torch.nan, 2), 4)
    assert indices.tolist() == [3, 1]


def test_a_row_with_a_nan_feature_spoils_no_other():
    acq, rows = ProbabilityNonDominated(single_task(X, Y), Y), 1 - X
    expected = score_pool(acq, rows)
    rows[expected.argmax(), 0] = torch.nan
    assert score_pool(acq, rows).isnan().sum() == 1
    assert optimize_acqf_pool(acq, rows)[0] == expected.argsort()[-2]


def test_an_exhausted_pool_is_a_named_error():
    with pytest.raises(PoolExhaustedError):
        optimize_acqf_pool(LogOfFirst(), column(1, -1), exclude=torch.tensor([True, False]))


def test_rows_are_scored_in_chunks():
    acq, rows = LogOfFirst(), torch.rand(5000, 1, dtype=torch.double)
    assert torch.equal(score_pool(acq, rows), rows[:, 0].log())
    assert acq.most <= 512


def test_scoring_several_chunks_reports_its_progress():
    heard = []
    token = listener.set(lambda *said: heard.append(said))
    score_pool(LogOfFirst(), column(1, 2), chunk_size=2)
    score_pool(LogOfFirst(), column(1, 2, 3), chunk_size=2)
    listener.reset(token)
    assert heard == [("Scoring rows", 0, 3), ("Scoring rows", 2, 3)]


def test_each_pick_is_the_best_given_those_before_and_pending_points_are_restored():
    acq, rows = (
        ProbabilityNonDominated(single_task(X, Y), Y, X_pending=X[:1] / 2),
        torch.rand(99, 2).double(),
    )
    indices, values = optimize_acqf_pool(acq, rows, 3)
    assert torch.equal(acq.X_pending, X[:1] / 2)
    acq.set_X_pending(torch.cat([X[:1] / 2, rows[indices[:2]]]))
    assert values[2].item() == pytest.approx(score_pool(acq, rows).max().item())


def test_a_batch_can_take_every_row():
    acq = ProbabilityNonDominated(single_task(X, Y), Y)
    indices, _ = optimize_acqf_pool(acq, torch.rand(80, 2).double(), 80)
    assert sorted(indices.tolist()) == list(range(80))


def test_a_batch_is_refused_to_a_criterion_that_ignores_pending_points():
    with pytest.raises(ValueError, match="PosteriorMean cannot account for pending"):
        optimize_acqf_pool(PosteriorMean(single_task(X, Y[:, :1])), X, 2)


@pytest.mark.parametrize(
    ("choices", "options", "message"),
    [
        (torch.ones(3), {}, "N x d"),
        (column(1, torch.inf), {}, "infinity in row 1, column 0"),
        (column(1, 2), {"q": 0}, "q of at least 1"),
        (column(1, 2), {"exclude": [2]}, "indices from 0 to 1"),
        (column(1, 2), {"exclude": [True]}, "2 booleans"),
        (column(1, 2), {"eligible": lambda picks: [0, 1]}, "eligible to be 2 booleans"),
        (column(1, torch.nan), {"eligible": lambda picks: [True]}, "eligible to be 2 booleans"),
        (column(1, 2).numpy(), {}, "float tensor, got ndarray"),
        (column(1, 2).long(), {}, "float tensor, got Tensor torch.int64"),
    ],
)
def test_bad_arguments_are_named(choices, options, message):
    with pytest.raises(ValueError, match=message):
        optimize_acqf_pool(LogOfFirst(), choices, **options)


def test_refused_pending_rows_leave_the_criterion_as_it_was():
    acq = LogProbabilityNonDominated(single_task(X, Y), Y, X_pending=X[:2] / 2)
    before = score_pool(acq, 1 - X)
    with pytest.raises(ValueError, match="X_pending"):
        acq.set_X_pending(X[:1] * torch.nan)
    assert torch.equal(score_pool(acq, 1 - X), before)


def test_a_subclass_that_treats_pending_rows_its_own_way_sees_each_one():
    counts = []

    class Counting(ProbabilityNonDominated):
        def set_X_pending(self, X_pending=None):
            counts.append(0 if X_pending is None else len(X_pending))
            super().set_X_pending(X_pending)

    optimize_acqf_pool(Counting(single_task(X, Y), Y), 1 - X, 4)
    assert counts == [0, 1, 2, 3, 0]


def criterion_on(name, pool, X=X):
    torch.manual_seed(0)
    model, single = single_task(X, Y), single_task(X, Y[:, :1])
    sampler = SobolQMCNormalSampler(torch.Size([16]), seed=0)
    return {
        "pnd": lambda: LogProbabilityNonDominated(model, Y + 0.3),
        "hpi": lambda: HyperplaneProbabilityOfImprovement(model, Y),
        "sampled": lambda: qProbabilityNonDominated(model, Y, sampler),
        "ppo": lambda: ProbabilityParetoOptimal(model, Y, pool, shortlist=len(pool)),
        "greedy": lambda: ProbabilityOfHit(single, 1.5),
        "rollout": lambda: BatchRollout(single, pool, 12, 1.5, n_samples=2),
    }[name]()


KINDS = ["pnd", "hpi", "sampled", "ppo", "greedy", "rollout"]


@pytest.mark.parametrize("name", KINDS)
def test_each_pick_is_the_best_of_the_rows_that_are_eligible_by_then(name):
    pool = torch.rand(40 if name == "rollout" else 400, 2, dtype=torch.double)
    acq, plate = criterion_on(name, pool), torch.arange(len(pool)) % 4

    def plates_of_three(picks):
        """The mask narrows once a plate is begun, and widens again when it is full."""
        return plate == plate[picks[-1]] if len(picks) % 3 else plate >= 0

    indices, values = optimize_acqf_pool(acq, pool, 7, eligible=plates_of_three)
    for k, index in enumerate(indices):
        acq.set_X_pending(pool[indices[:k]] if k else None)
        allowed = plates_of_three(indices[:k]).index_fill(0, indices[:k], False)
        scores = score_pool(acq, pool)
        assert allowed[index]
        assert values[k].item() == pytest.approx(scores[allowed].max().item(), rel=1e-5, abs=1e-9)
        assert values[k].item() == pytest.approx(scores[index].item(), rel=1e-5, abs=1e-9)


def test_a_batch_ends_where_no_row_is_eligible_and_rows_keep_their_index_beside_a_nan():
    rows, cost = column(torch.nan, 9, 8, 7, 6), torch.tensor([0, 5, 4, 2, 2])
    with pytest.warns(UserWarning, match="Only 2 of the 4"):
        indices, _ = optimize_acqf_pool(
            LogOfFirst(), rows, 4, eligible=lambda picks: cost <= 8 - cost[picks].sum()
        )
    assert indices.tolist() == [1, 3]


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.filterwarnings("ignore:Data .input features. is not contained")  # They are counts.
def test_packed_rows_give_the_picks_of_a_tensor(name):
    counts = torch.randint(4, (5000 if name == "pnd" else 60, 2), dtype=torch.uint8)
    found = [
        optimize_acqf_pool(criterion_on(name, pool, 3 * X), pool, 3)
        for pool in (counts.double(), PackedRows(counts))
    ]
    torch.testing.assert_close(*found)


def test_an_acquisition_function_with_its_own_argmax_finds_its_own_rows():
    class Last(LogOfFirst):
        def argmax(self, choices, free):
            index = int(free.nonzero().max())
            return index, choices[index, 0]

    indices, values = optimize_acqf_pool(Last(), column(9, 2, 3, 4), 2, exclude=[3])
    assert (indices.tolist(), values.tolist()) == ([2, 1], [3, 2])


def test_a_closed_form_needs_only_a_score():
    class Spread(ClosedFormCriterion):
        def _score(self, marginals):
            return marginals.std.sum(0)

    model, pool = single_task(X, Y), torch.rand(50, 2, dtype=torch.double)
    indices, _ = optimize_acqf_pool(Spread(model, Y), pool, 2)
    assert indices[0] == model.posterior(pool).variance.sqrt().sum(-1).argmax()
    assert indices[1] == score_pool(Spread(model, Y, X_pending=pool[indices[:1]]), pool).argmax()
