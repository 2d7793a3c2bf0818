"""BoTorch models, how they are fitted, and the table of their names."""

from typing import TYPE_CHECKING

from ..support.lazy import exports

if TYPE_CHECKING:
    from .forest import fit_forest as fit_forest
    from .gp.correlated import fit_correlated as fit_correlated
    from .gp.fit import fit_gp as fit_gp
    from .gp.tanimoto import TanimotoKernel as TanimotoKernel
    from .hits.classifier import GPClassifier as GPClassifier
    from .hits.classifier import fit_gp_classifier as fit_gp_classifier
    from .hits.graph import NeighborGraph as NeighborGraph
    from .hits.neighbors import NeighborClassifier as NeighborClassifier
    from .hits.neighbors import NeighborSettings as NeighborSettings
    from .table import MODELS as MODELS
    from .table import Surrogate as Surrogate

__all__, __getattr__, __dir__ = exports(__name__)
