"""Criteria for a Pareto front."""
