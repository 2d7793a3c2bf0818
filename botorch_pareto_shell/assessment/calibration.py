"""From the model's own counts to beliefs that hold in replays of real tables.

A count ``k`` of at most ``n`` is normal on the scale ``log((k + 1) / (n - k + 1))``, and then
rounded. ``python -m benchmarks calibration`` fits the constants, and so all but ``estimate`` also
take arrays.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri

from .record import UNTESTED, Record
from .validation import Estimate

# Keeps a belief from dividing by 0 where the model has no doubt.
_LEAST_SPREAD = 1e-3
# In replays, this share of the picks that join the measured front are on the whole table's.
_LASTING = 0.67


class Count(NamedTuple):
    """How many of at ``most`` so many rows the model itself expects to be finds."""

    mean: float
    variance: float
    most: int


class Belief(NamedTuple):
    """The distribution of a count. Each unrounded end of its interval cuts off ``tail``."""

    centre: float
    spread: float
    most: int
    tail: float = 0.05

    def chance_up_to(self, k: Any) -> Any:
        """The chance that the count is at most ``k``."""
        edge = _scaled(np.clip(k + 0.5, 0, self.most), self.most)
        return np.select([k < 0, k >= self.most], [0, 1], ndtr((edge - self.centre) / self.spread))

    def ends(self) -> tuple[Any, Any, Any]:
        """The median and a 90% interval, as whole numbers."""
        levels = ndtri([0.5, self.tail, 1 - self.tail])
        shares = (expit(self.centre + self.spread * z) for z in levels)
        counts = (np.floor((self.most + 2) * share - 0.5) for share in shares)
        value, low, high = (np.clip(count, 0, self.most) for count in counts)
        return value, low, high


class Correction(NamedTuple):
    """How the truth differs from the model's own count, on the scale of a ``Belief``.

    Attributes:
        shift: Moves the count by so many standard deviations.
        spread: A standard deviation for what the model does not know that it lacks.
        stretch: The model's own standard deviation is larger by this share.
        shared: The standard deviation of an error in the log-odds that all rows' chances of a hit
            share. It moves their sum by ``sum(p (1 - p))``, which is the model's own variance.
        by_shortfall, by_error: Raise the power of the count with these parts of the ``Record``.
        tail: That of the belief. It is not fitted, but chosen for whole numbers, whose intervals
            hold more than they were cut for.
    """

    shift: float = 0.0
    spread: float = 0.0
    stretch: float = 0.0
    shared: float = 0.0
    by_shortfall: float = 0.0
    by_error: float = 0.0
    tail: float = 0.05

    def belief(self, count: Count, record: Record = UNTESTED) -> Belief:
        mean, variance, most = count
        slope = 1 / (mean + 1) + 1 / (most - mean + 1)
        own = slope * np.hypot((1 + self.stretch) * np.sqrt(variance), self.shared * variance)
        spread = np.hypot(own, self.spread) + _LEAST_SPREAD
        power = self.by_shortfall * record.shortfall + self.by_error * record.error
        centre = _scaled(mean, most) + self.shift * spread + power * np.log1p(mean)
        return Belief(centre, spread, most, self.tail)


class Corrections(NamedTuple):
    hidden: Correction
    gain: Correction


FRONT = Corrections(
    hidden=Correction(shift=-0.39, spread=0.3, by_shortfall=0.23, by_error=0.12, tail=0.09),
    gain=Correction(shift=-0.27, stretch=0.3, tail=0.11),
)
HITS = Corrections(
    hidden=Correction(shift=-0.23, shared=1.03),
    gain=Correction(shift=-0.18, spread=0.79, tail=0.08),
)


def lasting(joined: Any) -> Any:
    """Of so many rows that join a measured front of trade-offs, how many no later row displaces."""
    return np.floor(_LASTING * joined)


def estimate(beliefs: Sequence[Belief]) -> Estimate:
    """The median of the first belief, with an interval that allows for each of them."""
    values, lows, highs = zip(*(belief.ends() for belief in beliefs), strict=True)
    return Estimate(float(values[0]), float(min(lows)), float(max(highs)))


def _scaled(k: Any, most: Any) -> Any:
    return np.log((k + 1) / (most - k + 1))
