"""Whether to trust the model, and when to stop: all from the measured rows alone."""

from .advice import Outlook, hidden_front, outlook
from .validation import (
    MIN_ROWS_FOR_SKILL,
    Assessment,
    Estimate,
    assess,
    error_or_nan,
    folds,
    held_out,
    unskilled,
)

__all__ = [
    "MIN_ROWS_FOR_SKILL",
    "Assessment",
    "Estimate",
    "Outlook",
    "assess",
    "error_or_nan",
    "folds",
    "held_out",
    "hidden_front",
    "outlook",
    "unskilled",
]
