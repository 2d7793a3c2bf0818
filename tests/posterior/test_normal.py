import mpmath
import pytest
import torch

from botorch_pareto_shell.posterior.normal import normal_within


@pytest.mark.parametrize("low", [-60.0, -9.0, -0.5, 0.0, 9.0, 60.0])
@pytest.mark.parametrize("width", [1e-3, 1.0, 30.0, None])
def test_an_interval_keeps_its_digits_in_both_tails(low, width):
    ends = [-low] if width is None else [-low, low + width]
    # Of the two mirror images, the one in the lower tail needs the fewest digits.
    with mpmath.workdps(50):
        high = mpmath.inf if width is None else ends[1]
        a, b = (-high, -low) if low + high > 0 else (low, high)
        exact = mpmath.ncdf(b) - mpmath.ncdf(a)
        logarithm = float(mpmath.log(exact))
    depths = torch.tensor(ends, dtype=torch.double)
    assert float(normal_within(*depths)) == pytest.approx(float(exact), rel=1e-9, abs=0)
    assert float(normal_within(*depths, log=True)) == pytest.approx(logarithm, rel=1e-9)
