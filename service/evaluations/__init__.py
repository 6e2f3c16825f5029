"""Evaluations: whether a version still works."""
