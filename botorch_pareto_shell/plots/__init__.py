"""Plotly figures over DataFrames. Each function returns a figure to show or save."""

from .curves import plot_advantage, plot_errors, plot_progress
from .effects import plot_effects, plot_importance
from .maps import plot_search_map, plot_selection_density, plot_strata

__all__ = [
    "plot_advantage",
    "plot_effects",
    "plot_errors",
    "plot_importance",
    "plot_progress",
    "plot_search_map",
    "plot_selection_density",
    "plot_strata",
]
