import pytest
import torch
from scipy.interpolate import make_interp_spline
from torch.testing import assert_close

from botorch_pareto_shell.posterior.interpolation import interpolate

STEPS = torch.linspace(-3, 3, 60, dtype=torch.double)
KNOTS = {
    "two": STEPS[[0, -1]],
    "three": STEPS[[0, 9, -1]],
    "even": STEPS,
    "a few close": torch.cat([STEPS, STEPS[30] + 1e-6 * STEPS[:4]]).sort().values,
    "crowded": (8 * STEPS).exp(),
}


@pytest.mark.parametrize("size", [20, 3000])
@pytest.mark.parametrize("name", KNOTS)
def test_it_is_scipys_spline_of_degree_one(name, size):
    knots = KNOTS[name]
    images = torch.rand_like(knots).cumsum(0)
    between = knots[:-1].lerp(knots[1:], torch.rand(len(knots) - 1).double())
    x = torch.cat([knots, between, 3 * torch.randn(size).double()]).expand(2, -1).T
    x = x.clone().requires_grad_()
    spline, found = make_interp_spline(knots, images, k=1), interpolate(x, knots, images)
    assert_close(found.detach(), torch.tensor(spline(x.detach())))
    slopes = torch.autograd.grad(found.sum(), x)[0][len(knots) :]
    assert_close(slopes, torch.tensor(spline(x.detach()[len(knots) :], nu=1)))


def test_what_is_not_finite_stays_so():
    x = torch.tensor([torch.nan, torch.inf, -torch.inf, 1.0]).double().repeat(2000)
    assert_close(interpolate(x, STEPS, 2 * STEPS), 2 * x, equal_nan=True)
