"""Scoring a pool, and choosing rows from it."""
