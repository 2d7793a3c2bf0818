"""Made-up tables: the paper's four fronts, and a map of islands for active search."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

from ..support.errors import unknown_name

_Outcomes = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def _polar(radius: np.ndarray, angle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return radius * np.cos(angle), radius * np.sin(angle)


# Equations A1 to A4: the upper ends of the two uniform inputs, and the two outcomes.
_CASES: dict[str, tuple[tuple[float, float], _Outcomes]] = {
    "linear": ((1, 1), lambda x1, x2: (x1 - x2, x1 + x2)),
    "circular": ((1, np.pi / 2), _polar),
    "hyperbolic": ((10, 10), lambda x1, x2: (1 / x1, 1 / x2)),
    "bat": ((1, np.pi / 2), lambda x1, x2: _polar(x1 + 2 * abs(x2 - np.pi / 4), x2)),
}
SYNTHETIC = tuple(_CASES)

# The centre and the radius of each island. Their sizes differ, so that finding one is not enough.
_ISLANDS = np.array(
    [
        [0.22, 0.76, 0.075],
        [0.74, 0.27, 0.065],
        [0.80, 0.82, 0.050],
        [0.17, 0.20, 0.045],
        [0.48, 0.50, 0.035],
    ]
)


def synthetic(name: str, n_rows: int = 1000, seed: int = 0) -> pd.DataFrame:
    """One of the paper's cases: features ``x1`` and ``x2``, and ``y1`` and ``y2`` to maximise.

    ``name`` is ``linear``, ``circular`` (a convex front), ``hyperbolic`` (a sparse one) or ``bat``
    (a concave one).
    """
    if name not in _CASES:
        raise unknown_name("synthetic case", name, _CASES)
    upper, outcomes = _CASES[name]
    x1, x2 = (_unit_square(n_rows, np.random.default_rng(seed)) * upper).T
    y1, y2 = outcomes(x1, x2)
    return pd.DataFrame({"x1": x1, "x2": x2, "y1": y1, "y2": y2})


def islands(n_rows: int = 2500, seed: int = 0) -> pd.DataFrame:
    """An active search case: features ``x1`` and ``x2``, and a label ``hit`` of 0 or 1.

    About one row in twenty is a hit. Hits gather on five islands with ragged shores.
    """
    rng = np.random.default_rng(seed)
    X = _unit_square(n_rows, rng)
    radii_away = np.linalg.norm(X[:, None] - _ISLANDS[:, :2], axis=-1) / _ISLANDS[:, 2]
    chance = 0.9 * expit(6 * (1 - radii_away.min(axis=1)))
    hit = (rng.random(n_rows) < chance).astype(int)
    return pd.DataFrame({"x1": X[:, 0], "x2": X[:, 1], "hit": hit})


def _unit_square(n_rows: int, rng: np.random.Generator) -> np.ndarray:
    if n_rows < 1:
        raise ValueError(f"Expected n_rows of at least 1, got {n_rows}.")
    # Reflected to leave out 0, where the hyperbolic case divides.
    return 1 - rng.random((n_rows, 2))
