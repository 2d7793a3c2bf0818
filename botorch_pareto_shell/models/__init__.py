"""BoTorch models, and the one table from a model's name to how it is fitted."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from botorch.models.model import Model

from .classifier import GPClassifier, fit_gp_classifier
from .forest import fit_forest
from .gp import fit_gp
from .graph import NeighborGraph
from .neighbors import NeighborClassifier, NeighborSettings
from .tanimoto import TanimotoKernel


class Surrogate(NamedTuple):
    """Two ways to fit, each ``(X, Y, Yvar, layout, seed) -> Model`` in the outcomes' own units."""

    fit: Callable[..., Model]
    #: For criteria that need a posterior that is Gaussian in those units.
    fit_gaussian: Callable[..., Model]


MODELS = {
    "auto": Surrogate(partial(fit_gp, warp=True), fit_gp),
    "gp": Surrogate(fit_gp, fit_gp),
    "forest": Surrogate(fit_forest, fit_forest),
}

__all__ = [
    "MODELS",
    "GPClassifier",
    "NeighborClassifier",
    "NeighborGraph",
    "NeighborSettings",
    "Surrogate",
    "TanimotoKernel",
    "fit_forest",
    "fit_gp",
    "fit_gp_classifier",
]
