import pytest
import torch

from botorch_pareto_shell.acquisition import BatchRollout
from botorch_pareto_shell.acquisition.search import matching
from botorch_pareto_shell.acquisition.search.matching import EqualRows
from botorch_pareto_shell.models import NeighborClassifier


@pytest.mark.parametrize("dtype", [torch.float, torch.double])
@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e17])
def test_the_rows_found_are_those_that_comparing_every_pair_finds(dtype, scale):
    X = torch.randint(-2, 3, (1500, 4)).to(dtype) / 3
    X[:, 0] *= scale
    near = X[:5].nextafter(X.new_tensor(torch.inf))
    equal = EqualRows(X)
    for rows in (X[7:8], -X[:40], near, X[:0], X):
        assert equal(rows) == [(row == X).all(1).nonzero()[:, 0].tolist() for row in rows]


def test_rows_of_another_width_are_refused():
    with pytest.raises(ValueError, match="Expected 3 features, got 2"):
        EqualRows(torch.rand(5, 3))(torch.rand(1, 2))


def test_pending_rows_are_found_without_a_digest_of_the_pool_and_may_change(monkeypatch):
    X = torch.rand(300, 2, dtype=torch.double)
    model = NeighborClassifier(X[:2], torch.tensor([[0.0], [1.0]]), X)
    keyed, keys = [], matching.row_keys
    monkeypatch.setattr(matching, "row_keys", lambda rows: keyed.append(len(rows)) or keys(rows))
    acq = BatchRollout(model, X, 20)
    for pending in ([5], [5, 9], [5, 9, 5], [9, 5], [9]):
        acq.set_X_pending(X[pending])
        fresh = BatchRollout(model, X, 20, X_pending=X[pending])
        assert acq(X[4:7, None]).equal(fresh(X[4:7, None]))
    assert 0 < sum(keyed) < len(X) / 2
