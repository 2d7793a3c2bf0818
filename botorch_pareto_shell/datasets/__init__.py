"""Tables whose outcomes are all known, to replay campaigns on."""

from .synthetic_cases import SYNTHETIC, islands, synthetic

__all__ = ["SYNTHETIC", "islands", "synthetic"]
