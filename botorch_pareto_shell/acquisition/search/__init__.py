"""Criteria for the most hits within a budget."""
