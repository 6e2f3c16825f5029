"""Drift, and comparisons of two versions."""
