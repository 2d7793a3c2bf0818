"""Tables whose outcomes are all known, to replay campaigns on."""

from ..features.compositions import composition_features
from .published import figure_of_merit, qm9, thermoelectrics
from .synthetic_cases import SYNTHETIC, islands, synthetic

__all__ = [
    "SYNTHETIC",
    "composition_features",
    "figure_of_merit",
    "islands",
    "qm9",
    "synthetic",
    "thermoelectrics",
]
