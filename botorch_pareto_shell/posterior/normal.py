"""The probability that a normal variable lies in an interval, precise in both tails."""

from botorch.utils.probability.utils import ndtr
from torch import Tensor
from torch.special import log_ndtr


def normal_within(depth: Tensor, other: Tensor | None = None, *, log: bool = False) -> Tensor:
    """``P(low < y < high)``, from how many standard deviations the mean lies inside each end.

    The depths are ``(mean - low) / std`` and ``(high - mean) / std``, in either order. An interval
    with an open end has only one.
    """
    cdf = log_ndtr if log else ndtr
    if other is None:
        return cdf(depth)
    # Mirrored into the lower tail, where the CDF keeps its digits.
    near, far = cdf(depth.minimum(other)), cdf(-depth.maximum(other))
    return log_difference(near, far) if log else near - far


def log_difference(log_a: Tensor, log_b: Tensor) -> Tensor:
    """``log(a - b)``, finite and with a finite gradient even where ``a == b``."""
    return log_a + (-(log_b - log_a).clamp_max(-1e-150).expm1()).log()
