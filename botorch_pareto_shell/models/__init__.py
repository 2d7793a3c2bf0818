"""BoTorch models, and the one table from a model's name to how it is fitted."""

from collections.abc import Callable
from typing import NamedTuple

from botorch.models.model import Model

from .forest import fit_forest
from .gp.correlated import fit_correlated
from .gp.fit import fit_gp
from .gp.tanimoto import TanimotoKernel
from .hits.classifier import GPClassifier, fit_gp_classifier
from .hits.graph import NeighborGraph
from .hits.neighbors import NeighborClassifier, NeighborSettings


class Surrogate(NamedTuple):
    """How to fit a model: ``fit(X, Y, Yvar, layout, seed) -> Model``, in the outcomes' units."""

    fit: Callable[..., Model]
    #: Whether ``fit`` takes the measured ``shell``, to choose a scale for each outcome by it.
    chooses_scale: bool = False


MODELS = {
    "auto": Surrogate(fit_gp, chooses_scale=True),
    "gp": Surrogate(fit_gp),
    "correlated": Surrogate(fit_correlated, chooses_scale=True),
    "forest": Surrogate(fit_forest),
}

__all__ = [
    "MODELS",
    "GPClassifier",
    "NeighborClassifier",
    "NeighborGraph",
    "NeighborSettings",
    "Surrogate",
    "TanimotoKernel",
    "fit_correlated",
    "fit_forest",
    "fit_gp",
    "fit_gp_classifier",
]
