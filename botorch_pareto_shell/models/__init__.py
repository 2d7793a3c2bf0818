"""BoTorch models, and the one table from a model's name to how it is fitted."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from botorch.models.model import Model

from .forest import fit_forest
from .gp import fit_gp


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

__all__ = ["MODELS", "Surrogate", "fit_forest", "fit_gp"]
